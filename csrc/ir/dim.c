/* Interning, addition and multiplication of dimensions. */
#include <math.h>

#include "base/checked.h"
#include "base/limits.h"
#include "ir/dim_internal.h"

DimPool *dim_pool(Arena *arena, int smallest_input) {
    DimPool *pool = NEW(arena, DimPool);
    pool->arena = arena;
    pool->smallest_input = smallest_input;
    pool->next_id = 1;
    return pool;
}

static bool same_monomial(const void *entry, const void *key) {
    const Monomial *a = entry, *b = key;
    return a->degree == b->degree && memcmp((const void *)a->atoms, (const void *)b->atoms,
                                            (size_t)a->degree * sizeof(Atom *)) == 0;
}

const Monomial *monomial_of(DimPool *pool, Atom *const *atoms, int degree) {
    if (!degree)
        return NULL;
    Monomial key = {degree, (Atom **)atoms};
    uint64_t hash = 0;
    for (int i = 0; i < degree; i++)
        hash = hash_mix(hash, atoms[i]->id);
    Monomial *monomial = table_find(&pool->monomials, hash, same_monomial, &key);
    if (!monomial) {
        monomial = NEW(pool->arena, Monomial);
        *monomial = (Monomial){degree, COPY_ARRAY(pool->arena, Atom *, atoms, degree)};
        table_add(pool->arena, &pool->monomials, hash, monomial);
    }
    return monomial;
}

static bool monomial_multiply(DimPool *pool, const Monomial *a, const Monomial *b,
                              const Monomial **result) {
    if (!a || !b) {
        *result = a ? a : b;
        return true;
    }
    if (a->degree + b->degree > MAX_DEGREE)
        return false;
    Atom *atoms[MAX_DEGREE];
    int i = 0, j = 0, degree = 0;
    while (i < a->degree || j < b->degree) {
        bool from_a = j == b->degree || (i < a->degree && a->atoms[i]->id <= b->atoms[j]->id);
        atoms[degree++] = from_a ? a->atoms[i++] : b->atoms[j++];
    }
    *result = monomial_of(pool, atoms, degree);
    return true;
}

bool monomial_divide(DimPool *pool, const Monomial *a, const Monomial *b, const Monomial **result) {
    if (!a || !b) {
        *result = a;
        return !b;
    }
    Atom *atoms[MAX_DEGREE];
    int matched = 0, degree = 0;
    for (int i = 0; i < a->degree; i++) {
        if (matched < b->degree && a->atoms[i] == b->atoms[matched])
            matched++;
        else
            atoms[degree++] = a->atoms[i];
    }
    if (matched < b->degree)
        return false;
    *result = monomial_of(pool, atoms, degree);
    return true;
}

static bool sorts_before(const Monomial *a, const Monomial *b) {
    if (a->degree != b->degree)
        return a->degree > b->degree;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id < b->atoms[i]->id;
    return false;
}

void sum_add_term(Sum *sum, int64_t coefficient, const Monomial *monomial) {
    if (!monomial) {
        sum->failed |= !checked_add(sum->constant, coefficient, &sum->constant);
        return;
    }
    if (!coefficient)
        return;
    int at = 0;
    while (at < sum->count && sorts_before(sum->terms[at].monomial, monomial))
        at++;
    Term *term = &sum->terms[at];
    if (at < sum->count && term->monomial == monomial) {
        sum->failed |= !checked_add(term->coefficient, coefficient, &term->coefficient);
        if (!term->coefficient)
            memmove(term, term + 1, (size_t)(--sum->count - at) * sizeof *term);
    } else if (sum->count == MAX_TERMS) {
        sum->failed = true;
    } else {
        memmove(term + 1, term, (size_t)(sum->count++ - at) * sizeof *term);
        *term = (Term){coefficient, monomial};
    }
}

static void sum_add_product(Sum *sum, Term a, Term b) {
    int64_t coefficient;
    const Monomial *monomial;
    if (checked_mul(a.coefficient, b.coefficient, &coefficient) &&
        monomial_multiply(sum->pool, a.monomial, b.monomial, &monomial))
        sum_add_term(sum, coefficient, monomial);
    else
        sum->failed = true;
}

static void sum_add_multiple(Sum *sum, Dim dim, Term factor) {
    if (!dim) {
        sum->failed = true;
        return;
    }
    for (int i = 0; i < dim->count; i++)
        sum_add_product(sum, dim->terms[i], factor);
    sum_add_product(sum, (Term){dim->constant, NULL}, factor);
}

void sum_add(Sum *sum, Dim dim, int64_t factor) {
    sum_add_multiple(sum, dim, (Term){factor, NULL});
}

static bool same_expr(const void *entry, const void *key) {
    const Expr *a = entry, *b = key;
    if (a->constant != b->constant || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++)
        if (a->terms[i].coefficient != b->terms[i].coefficient ||
            a->terms[i].monomial != b->terms[i].monomial)
            return false;
    return true;
}

static Dim intern(DimPool *pool, const Term *terms, int count, int64_t constant) {
    Expr key = {.pool = pool, .size = 1, .count = count, .terms = terms, .constant = constant};
    uint64_t hash = hash_mix(1, (uint64_t)constant);
    for (int i = 0; i < count; i++) {
        /* Keeping these away from INT64_MIN lets the rest of the code negate them. */
        if (terms[i].coefficient == INT64_MIN || constant == INT64_MIN)
            return NULL;
        hash = hash_mix(hash, (uint64_t)terms[i].coefficient);
        for (int j = 0; j < terms[i].monomial->degree; j++) {
            const Atom *atom = terms[i].monomial->atoms[j];
            hash = hash_mix(hash, atom->id);
            key.size += atom->size;
            if (atom->newest_fresh > key.newest_fresh)
                key.newest_fresh = atom->newest_fresh;
        }
    }
    if (key.size > MAX_EXPRESSION_SIZE)
        return NULL;
    Expr *expr = table_find(&pool->exprs, hash, same_expr, &key);
    if (!expr) {
        expr = COPY_ARRAY(pool->arena, Expr, &key, 1);
        expr->terms = COPY_ARRAY(pool->arena, Term, terms, count);
        expr->id = pool->next_id++;
        expr->assumed_low = -HUGE_VAL;
        table_add(pool->arena, &pool->exprs, hash, expr);
    }
    return expr;
}

Dim sum_finish(const Sum *sum) {
    return sum->failed ? NULL : intern(sum->pool, sum->terms, sum->count, sum->constant);
}

Dim dim_constant(DimPool *pool, int64_t value) {
    return intern(pool, NULL, 0, value);
}

Dim dim_of_term(DimPool *pool, int64_t coefficient, const Monomial *monomial) {
    if (!monomial || !coefficient)
        return dim_constant(pool, coefficient);
    return intern(pool, &(Term){coefficient, monomial}, 1, 0);
}

static Dim dim_of_atom(DimPool *pool, Atom *atom) {
    return dim_of_term(pool, 1, monomial_of(pool, &atom, 1));
}

Atom *dim_atom(Dim dim) {
    bool single = dim && dim->count == 1 && !dim->constant && dim->terms[0].coefficient == 1 &&
                  dim->terms[0].monomial->degree == 1;
    return single ? dim->terms[0].monomial->atoms[0] : NULL;
}

static bool same_operation(const void *entry, const void *key) {
    const Atom *a = entry, *b = key;
    return a->kind == b->kind && a->count == b->count &&
           memcmp((const void *)a->operands, (const void *)b->operands,
                  (size_t)a->count * sizeof(Dim)) == 0;
}

Dim dim_of_operation(AtomKind kind, const Dim *operands, int count) {
    Atom key = {.kind = kind, .size = 1, .count = count, .operands = operands};
    uint64_t hash = kind;
    for (int i = 0; i < count; i++) {
        if (!operands[i])
            return NULL;
        hash = hash_mix(hash, operands[i]->id);
        key.size += operands[i]->size;
        if (operands[i]->newest_fresh > key.newest_fresh)
            key.newest_fresh = operands[i]->newest_fresh;
    }
    DimPool *pool = operands[0]->pool;
    Atom *atom = table_find(&pool->atoms, hash, same_operation, &key);
    if (!atom) {
        atom = COPY_ARRAY(pool->arena, Atom, &key, 1);
        atom->operands = COPY_ARRAY(pool->arena, Dim, operands, count);
        atom->id = pool->next_id++;
        atom->bounds = atom_bounds(kind, operands, count);
        table_add(pool->arena, &pool->atoms, hash, atom);
    }
    if (atom->bounds.low == atom->bounds.high && fabs(atom->bounds.low) < 1e15)
        return dim_constant(pool, (int64_t)atom->bounds.low);
    return dim_of_atom(pool, atom);
}

static Dim new_size(DimPool *pool, AtomKind kind, const char *name, const char *alias) {
    Atom *atom = NEW(pool->arena, Atom);
    *atom = (Atom){.kind = kind, .id = pool->next_id++, .size = 1, .name = name, .alias = alias};
    atom->newest_fresh = kind == ATOM_FRESH ? atom->id : 0;
    atom->bounds = (Bounds){kind == ATOM_FRESH ? 0 : pool->smallest_input, INT32_MAX};
    return dim_of_atom(pool, atom);
}

void dim_reserve_name(DimPool *pool, const char *name) {
    *map_slot(pool->arena, &pool->identifiers, name) = pool;
}

Dim dim_symbol(DimPool *pool, const char *name) {
    void **slot = map_slot(pool->arena, &pool->symbols, name);
    if (!*slot) {
        *slot = (void *)new_size(pool, ATOM_INPUT, name, name);
        dim_reserve_name(pool, name);
    }
    return *slot;
}

Dim dim_find_symbol(const DimPool *pool, const char *name) {
    return map_get(&pool->symbols, name);
}

Dim dim_unnamed(DimPool *pool, const char *alias) {
    return new_size(pool, ATOM_INPUT, NULL, alias);
}

Dim dim_fresh(DimPool *pool, const char *alias) {
    return new_size(pool, ATOM_FRESH, NULL, alias);
}

static Sum empty_sum(DimPool *pool) {
    Sum sum; /* the terms stay uninitialised: this is the hottest path of inference */
    sum.pool = pool;
    sum.failed = false;
    sum.count = 0;
    sum.constant = 0;
    return sum;
}

static Dim combine(Dim a, Dim b, int64_t factor) {
    if (!a)
        return NULL;
    Sum sum = empty_sum(a->pool);
    sum_add(&sum, a, 1);
    sum_add(&sum, b, factor);
    Dim result = sum_finish(&sum);
    return result && a->count && b->count ? cancel_kinks(result) : result;
}

Dim dim_add(Dim a, Dim b) {
    return combine(a, b, 1);
}

Dim dim_sub(Dim a, Dim b) {
    return combine(a, b, -1);
}

Dim dim_mul(Dim a, Dim b) {
    if (!a || !b)
        return NULL;
    Sum sum = empty_sum(a->pool);
    for (int i = 0; i < b->count; i++)
        sum_add_multiple(&sum, a, b->terms[i]);
    sum_add(&sum, a, b->constant);
    return sum_finish(&sum);
}

Dim dim_add_int(Dim a, int64_t b) {
    int64_t constant;
    if (!a || !checked_add(a->constant, b, &constant))
        return NULL;
    return intern(a->pool, a->terms, a->count, constant);
}

Dim dim_mul_int(Dim a, int64_t b) {
    return a ? dim_mul(a, dim_constant(a->pool, b)) : NULL;
}

Dim dim_product(DimPool *pool, const Dim *dims, int count) {
    Dim product = dim_constant(pool, 1);
    for (int i = 0; i < count; i++)
        product = dim_mul(product, dims[i]);
    return product;
}

Dim dim_choose(Dim condition, Dim a, Dim b) {
    return a == b ? a : dim_add(b, dim_mul(condition, dim_sub(a, b)));
}

int dim_factors(Dim dim, Dim *factors) {
    if (!dim || dim->count != 1 || dim->constant) {
        factors[0] = dim;
        return 1;
    }
    const Monomial *monomial = dim->terms[0].monomial;
    for (int i = 0; i < monomial->degree; i++)
        factors[i] = dim_of_atom(dim->pool, monomial->atoms[i]);
    return monomial->degree;
}

bool dim_is_constant(Dim dim) {
    return dim && !dim->count;
}

bool dim_value(Dim dim, int64_t *value) {
    if (!dim_is_constant(dim))
        return false;
    *value = dim->constant;
    return true;
}

bool dim_is(Dim dim, int64_t value) {
    return dim_is_constant(dim) && dim->constant == value;
}

bool dim_is_resolved(Dim dim) {
    return dim && !dim->newest_fresh;
}

bool dim_is_fresh_since(Dim dim, uint32_t mark) {
    return !dim || dim->newest_fresh >= mark;
}
