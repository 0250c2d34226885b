/* Dimensions as integer expressions over named sizes.
 *
 * Expressions are simplified and interned, so equal pointers mean equal sizes. NULL means unknown
 * and is contagious; it is also the result of overflow and of passing MAX_EXPRESSION_SIZE.
 */
#pragma once

#include "base/table.h"
#include "base/text.h"

typedef const struct Expr *Dim;

typedef struct DimPool {
    Arena *arena;
    Table exprs, atoms, monomials;
    Map symbols;     /* input dimensions by name */
    Map identifiers; /* every name that may appear in text */
    uint32_t next_id, fresh_names;
    int smallest_input; /* 0 where a rewrite will rely on the result, 1 for annotation */
} DimPool;

DimPool *dim_pool(Arena *arena, int smallest_input);

Dim dim_constant(DimPool *pool, int64_t value);
/* An input dimension. Equal names give the same dimension. */
Dim dim_symbol(DimPool *pool, const char *name);
Dim dim_find_symbol(const DimPool *pool, const char *name);
/* An input dimension without a name, equal to no other. `alias` suggests what to call it. */
Dim dim_unnamed(DimPool *pool, const char *alias);
/* A size that depends on data, or that no rule gives. `alias` may be NULL. */
Dim dim_fresh(DimPool *pool, const char *alias);
/* Keeps generated names away from `name`. */
void dim_reserve_name(DimPool *pool, const char *name);

Dim dim_add(Dim a, Dim b);
Dim dim_sub(Dim a, Dim b);
Dim dim_mul(Dim a, Dim b);
Dim dim_add_int(Dim a, int64_t b);
Dim dim_mul_int(Dim a, int64_t b);
/* Division rounds down, and the remainder has the divisor's sign, as in Python. */
Dim dim_div(Dim a, Dim b);
Dim dim_div_int(Dim a, int64_t b);
Dim dim_ceil_div(Dim a, Dim b);
Dim dim_truncating_div(Dim a, Dim b);
Dim dim_mod(Dim a, Dim b);
Dim dim_min(Dim a, Dim b);
Dim dim_max(Dim a, Dim b);
Dim dim_min_int(Dim a, int64_t b);
Dim dim_max_int(Dim a, int64_t b);
/* The size after broadcasting, provided that the two can be broadcast. */
Dim dim_broadcast(Dim a, Dim b);
/* 1 where a < b, else 0. */
Dim dim_less(Dim a, Dim b);
/* `a` where `condition` is 1, and `b` where it is 0. */
Dim dim_choose(Dim condition, Dim a, Dim b);
Dim dim_product(DimPool *pool, const Dim *dims, int count);

/* Splits off what can make it 0: the factors of a product, or else the whole. Returns how many. */
enum { MAX_FACTORS = 16 };
int dim_factors(Dim dim, Dim *factors);

bool dim_value(Dim dim, int64_t *value);
bool dim_is(Dim dim, int64_t value);
bool dim_is_constant(Dim dim);
/* Known, and free of fresh dimensions: a function of the input dimensions alone. */
bool dim_is_resolved(Dim dim);
/* Whether it holds a fresh dimension made after the pool's `next_id` was `mark`. */
bool dim_is_fresh_since(Dim dim, uint32_t mark);

/* These answer true only with a proof. False means "not known". */
bool dim_at_least(Dim dim, int64_t bound);
bool dim_at_most(Dim dim, int64_t bound);
bool dim_le(Dim a, Dim b);
bool dim_equal(Dim a, Dim b);
bool dim_differs(Dim a, Dim b);
/* Whether `dim` is 0 whenever `factor` is. */
bool dim_vanishes_with(Dim dim, Dim factor);

/* Lets an input dimension be 0 whatever the pool assumes. Call it before the dimension is used. */
void dim_allow_empty(Dim dim);
/* Records what holds in every run that does not fail. */
void dim_assume_at_least(Dim dim, int64_t bound);

/* A Python expression, or an input dimension's own name. "?" for NULL. */
const char *dim_text(Dim dim);
