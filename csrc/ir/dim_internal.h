/* The representation that the dim*.c files share: polynomials over atoms. */
#pragma once

#include "ir/dim.h"

enum { MAX_TERMS = 32, MAX_DEGREE = MAX_FACTORS, MAX_OPERANDS = 8 };

typedef enum AtomKind {
    ATOM_INPUT,
    ATOM_FRESH,
    ATOM_DIV,
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BROADCAST
} AtomKind;

/* Doubles, because they saturate where integers would overflow. */
typedef struct Bounds {
    double low, high;
} Bounds;

typedef struct Atom {
    AtomKind kind;
    uint32_t id;
    uint32_t newest_fresh; /* the id of the last fresh atom inside, or 0 */
    int size, count;
    const Dim *operands;
    Bounds bounds;
    const char *name;       /* as the input spells it; NULL if it has none */
    const char *alias;      /* the seed of `identifier` */
    const char *identifier; /* as expressions spell it; chosen when first printed */
} Atom;

/* A product of atoms, sorted by id. */
typedef struct Monomial {
    int degree;
    Atom **atoms;
} Monomial;

typedef struct Term {
    int64_t coefficient;
    const Monomial *monomial;
} Term;

/* Terms are in graded lexicographic order, which polynomial division needs. */
typedef struct Expr {
    DimPool *pool;
    uint32_t id, newest_fresh;
    int size, count;
    const Term *terms;
    int64_t constant;
    double assumed_low;
    const char *text;
} Expr;

/* An expression under construction. */
typedef struct Sum {
    DimPool *pool;
    bool failed;
    int count;
    int64_t constant;
    Term terms[MAX_TERMS];
} Sum;

/* A NULL monomial stands for 1. */
void sum_add_term(Sum *sum, int64_t coefficient, const Monomial *monomial);
void sum_add(Sum *sum, Dim dim, int64_t factor);
Dim sum_finish(const Sum *sum);

const Monomial *monomial_of(DimPool *pool, Atom *const *atoms, int degree);
/* Divides if it can. */
bool monomial_divide(DimPool *pool, const Monomial *a, const Monomial *b, const Monomial **result);

Dim dim_of_term(DimPool *pool, int64_t coefficient, const Monomial *monomial);
Dim dim_of_operation(AtomKind kind, const Dim *operands, int count);
/* The atom, if the expression is exactly one. */
Atom *dim_atom(Dim dim);

/* Simplifies a sum such as min(n, 3) + max(n - 3, 0), whose kinks cancel. */
Dim cancel_kinks(Dim dim);

Bounds dim_bounds(Dim dim);
Bounds atom_bounds(AtomKind kind, const Dim *operands, int count);
