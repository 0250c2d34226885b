/* Floor division, brought to a form in which equal quotients usually look equal. */
#include "base/checked.h"
#include "ir/dim_internal.h"

static Dim divide_reduced(Dim a, int64_t divisor);

Dim dim_div_int(Dim a, int64_t b) {
    if (!a || b == 0 || b == INT64_MIN)
        return NULL;
    if (b < 0)
        return dim_div_int(dim_mul_int(a, -1), -b);
    if (b == 1)
        return a;

    /* Whole multiples of the divisor move out of the quotient. */
    Sum whole = {.pool = a->pool, .constant = floor_div(a->constant, b)};
    Sum rest = {.pool = a->pool, .constant = a->constant % b + (a->constant % b < 0 ? b : 0)};
    int64_t common = b;
    for (int i = 0; i < a->count; i++) {
        Term term = a->terms[i];
        sum_add_term(term.coefficient % b ? &rest : &whole,
                     term.coefficient % b ? term.coefficient : term.coefficient / b, term.monomial);
        common = gcd_int(common, term.coefficient);
    }
    if (!rest.count)
        return sum_finish(&whole);
    for (int i = 0; i < rest.count; i++)
        rest.terms[i].coefficient /= common;
    rest.constant /= common;
    return dim_add(sum_finish(&whole), divide_reduced(sum_finish(&rest), b / common));
}

static Dim divide_reduced(Dim a, int64_t divisor) {
    if (!a)
        return NULL;
    /* (-p) // c == -((p + c - 1) // c) */
    if (a->terms[0].coefficient < 0)
        return dim_mul_int(dim_div_int(dim_add_int(dim_mul_int(a, -1), divisor - 1), divisor), -1);

    /* (p // b + k) // c == (p + b * k) // (b * c) */
    const Atom *inner = a->count == 1 ? dim_atom(dim_add_int(a, -a->constant)) : NULL;
    int64_t first, both, shift;
    if (inner && inner->kind == ATOM_DIV && dim_value(inner->operands[1], &first) &&
        checked_mul(first, divisor, &both) && checked_mul(first, a->constant, &shift))
        return dim_div_int(dim_add_int(inner->operands[0], shift), both);
    return dim_of_operation(ATOM_DIV, (Dim[]){a, dim_constant(a->pool, divisor)}, 2);
}

/* Polynomial long division; NULL if a remainder is left. */
static Dim divide_exactly(Dim a, Dim b) {
    Dim quotient = dim_constant(a->pool, 0);
    Term lead = b->terms[0];
    for (int step = 0; a && a->count && step < MAX_TERMS; step++) {
        const Monomial *monomial;
        if (a->terms[0].coefficient % lead.coefficient ||
            !monomial_divide(a->pool, a->terms[0].monomial, lead.monomial, &monomial))
            return NULL;
        Dim part = dim_of_term(a->pool, a->terms[0].coefficient / lead.coefficient, monomial);
        quotient = dim_add(quotient, part);
        a = dim_sub(a, dim_mul(part, b));
    }
    return dim_is(a, 0) ? quotient : NULL;
}

/* Cancels one factor that both share, if there is one. */
static bool cancel_factor(Dim *a, Dim *b) {
    DimPool *pool = (*a)->pool;
    const Monomial *lead = (*b)->terms[0].monomial;
    for (int i = 0; i < lead->degree; i++) {
        Dim factor = dim_of_term(pool, 1, monomial_of(pool, &lead->atoms[i], 1));
        Dim top = factor ? divide_exactly(*a, factor) : NULL;
        Dim bottom = top ? divide_exactly(*b, factor) : NULL;
        if (bottom) {
            *a = top;
            *b = bottom;
            return true;
        }
    }
    return false;
}

/* The largest number that divides every coefficient. */
static int64_t content_of(Dim dim) {
    int64_t content = dim->constant;
    for (int i = 0; i < dim->count; i++)
        content = gcd_int(content, dim->terms[i].coefficient);
    return content;
}

/* The divisor is taken to be nonzero, since the model would otherwise fail. */
Dim dim_div(Dim a, Dim b) {
    if (!a || !b)
        return NULL;
    if (!b->count)
        return dim_div_int(a, b->constant);
    int64_t content = content_of(b);
    Dim primitive = dim_div_int(b, content);
    Dim quotient = primitive ? divide_exactly(a, primitive) : NULL;
    if (quotient)
        return dim_div_int(quotient, content);
    if (cancel_factor(&a, &b))
        return dim_div(a, b);
    int64_t common = a->constant == INT64_MIN ? 1 : gcd_int(content_of(a), content);
    return dim_of_operation(ATOM_DIV, (Dim[]){dim_div_int(a, common), dim_div_int(b, common)}, 2);
}

bool dim_vanishes_with(Dim dim, Dim factor) {
    if (!dim || !factor || !factor->count)
        return dim_is(dim, 0);
    Dim primitive = dim_div_int(factor, content_of(factor));
    if (primitive && divide_exactly(dim, primitive))
        return true;
    /* A size that is at most the factor, such as min(n, 512), vanishes with it too. */
    Dim parts[MAX_FACTORS];
    for (int i = dim_factors(dim, parts); i-- > 0;)
        if (dim_at_least(parts[i], 0) && dim_le(parts[i], factor))
            return true;
    return false;
}

Dim dim_ceil_div(Dim a, Dim b) {
    return dim_mul_int(dim_div(dim_mul_int(a, -1), b), -1);
}

Dim dim_truncating_div(Dim a, Dim b) {
    if (dim_at_most(b, -1))
        return dim_truncating_div(dim_mul_int(a, -1), dim_mul_int(b, -1));
    if (!dim_at_least(b, 0))
        return NULL;
    Dim down = dim_div(a, b);
    if (dim_at_least(a, 0) || (down && dim_mul(down, b) == a))
        return down;
    return dim_add(dim_div(dim_max_int(a, 0), b), dim_ceil_div(dim_min_int(a, 0), b));
}

Dim dim_mod(Dim a, Dim b) {
    return dim_sub(a, dim_mul(b, dim_div(a, b)));
}
