/* What can be proved about the order of dimensions, and the operations that rest on it. */
#include <math.h>

#include "base/checked.h"
#include "ir/dim_internal.h"

enum { PROOF_STEPS = 48 };

/* Past 2^53 doubles round, so such a bound is pushed outward. */
static Bounds widen(Bounds bounds) {
    const double exact = 0x1p52, largest = 1e30;
    if (fabs(bounds.low) > exact)
        bounds.low = bounds.low > 0 ? fmin(bounds.low, largest) * 0.999 : bounds.low * 1.001;
    if (fabs(bounds.high) > exact)
        bounds.high = bounds.high < 0 ? fmax(bounds.high, -largest) * 0.999 : bounds.high * 1.001;
    return bounds;
}

static double times(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

static Bounds multiply(Bounds a, Bounds b) {
    double w = times(a.low, b.low), x = times(a.low, b.high);
    double y = times(a.high, b.low), z = times(a.high, b.high);
    return widen((Bounds){fmin(fmin(w, x), fmin(y, z)), fmax(fmax(w, x), fmax(y, z))});
}

static Bounds exactly(int64_t value) {
    return widen((Bounds){(double)value, (double)value});
}

Bounds dim_bounds(Dim dim) {
    Bounds total = exactly(dim->constant);
    for (int i = 0; i < dim->count; i++) {
        Bounds term = exactly(dim->terms[i].coefficient);
        for (int j = 0; j < dim->terms[i].monomial->degree; j++)
            term = multiply(term, dim->terms[i].monomial->atoms[j]->bounds);
        total = widen((Bounds){total.low + term.low, total.high + term.high});
    }
    total.low = fmax(total.low, dim->assumed_low);
    return total;
}

static Bounds quotient_bounds(Bounds a, Bounds b) {
    if (b.low < 0 || b.high < 1)
        return (Bounds){-HUGE_VAL, HUGE_VAL};
    double smallest = fmax(b.low, 1);
    return widen((Bounds){floor(a.low / (a.low < 0 ? smallest : b.high)),
                          a.high < 0 ? -1 : floor(a.high / smallest)});
}

Bounds atom_bounds(AtomKind kind, const Dim *operands, int count) {
    Bounds all = dim_bounds(operands[0]);
    if (kind == ATOM_DIV)
        return quotient_bounds(all, dim_bounds(operands[1]));
    for (int i = 1; i < count; i++) {
        Bounds next = dim_bounds(operands[i]);
        all.low = kind == ATOM_MAX ? fmax(all.low, next.low) : fmin(all.low, next.low);
        all.high = kind == ATOM_MIN ? fmin(all.high, next.high) : fmax(all.high, next.high);
    }
    if (kind == ATOM_BROADCAST)
        all.low = fmax(all.low, 0);
    return all;
}

/* Whether the term is a bound that some operand gives, rather than a case for each operand. */
static bool one_operand_suffices(const Term *term) {
    return term->monomial->atoms[0]->kind == (term->coefficient > 0 ? ATOM_MAX : ATOM_MIN);
}

/* An operation that occurs as a term by itself. Splitting into cases loses nothing, so that comes
 * first; otherwise it is the outermost. */
static const Term *term_to_eliminate(Dim dim) {
    const Term *outermost = NULL;
    for (int i = dim->count - 1; i >= 0 && dim->terms[i].monomial->degree == 1; i--) {
        const Term *term = &dim->terms[i];
        const Atom *atom = term->monomial->atoms[0];
        if (atom->count && atom->kind != ATOM_DIV && !one_operand_suffices(term))
            return term;
        if (atom->count && !outermost)
            outermost = term;
    }
    return outermost;
}

static bool prove_nonnegative(Dim dim, int *steps);

/* f * q + c is at least low(f) * q + c, if neither factor is negative. */
static bool prove_by_factor(Dim dim, int *steps) {
    const Monomial *last = dim->terms[dim->count - 1].monomial;
    for (int i = 0; i < last->degree && --*steps >= 0; i++) {
        double low = fmin(last->atoms[i]->bounds.low, INT32_MAX);
        const Monomial *factor = monomial_of(dim->pool, &last->atoms[i], 1), *rest;
        Sum sum = {.pool = dim->pool, .failed = low < 0};
        for (int j = 0; j < dim->count && !sum.failed; j++) {
            sum.failed = !monomial_divide(dim->pool, dim->terms[j].monomial, factor, &rest);
            sum_add_term(&sum, dim->terms[j].coefficient, sum.failed ? NULL : rest);
        }
        Dim quotient = sum_finish(&sum);
        if (prove_nonnegative(quotient, steps) &&
            prove_nonnegative(dim_add_int(dim_mul_int(quotient, (int64_t)low), dim->constant),
                              steps))
            return true;
    }
    return false;
}

/* Where intervals do not show that dim >= 0, replaces one operation by what bounds it. */
static bool prove_nonnegative(Dim dim, int *steps) {
    if (!dim)
        return false;
    Bounds bounds = dim_bounds(dim);
    if (bounds.low >= 0)
        return true;
    if (bounds.high < 0 || !dim->count || --*steps < 0)
        return false;
    const Term *term = term_to_eliminate(dim);
    if (!term)
        return dim->count > 1 && dim->terms[0].monomial->degree > 1 && prove_by_factor(dim, steps);
    const Atom *atom = term->monomial->atoms[0];
    int64_t factor = term->coefficient, divisor;
    Dim rest = dim_sub(dim, dim_of_term(dim->pool, factor, term->monomial));

    if (atom->kind == ATOM_DIV) {
        /* c * (p // c) lies between p - c + 1 and p, and an integer above -1 is not negative. */
        if (!dim_value(atom->operands[1], &divisor))
            return false;
        Dim worst = dim_add_int(atom->operands[0], factor > 0 ? 1 - divisor : 0);
        Dim scaled = dim_add(dim_mul_int(worst, factor), dim_mul_int(rest, divisor));
        return prove_nonnegative(dim_add_int(scaled, divisor - 1), steps);
    }
    /* The atom equals one of its operands. In one direction each is also a bound. */
    bool one_suffices = one_operand_suffices(term);
    for (int i = 0; i < atom->count; i++)
        if (prove_nonnegative(dim_add(rest, dim_mul_int(atom->operands[i], factor)), steps) ==
            one_suffices)
            return one_suffices;
    return !one_suffices;
}

static bool is_nonnegative(Dim dim) {
    int steps = PROOF_STEPS;
    return prove_nonnegative(dim, &steps);
}

bool dim_at_least(Dim dim, int64_t bound) {
    if (!dim || !dim->count)
        return dim && dim->constant >= bound;
    return dim_bounds(dim).low >= exactly(bound).high ||
           (bound != INT64_MIN && is_nonnegative(dim_add_int(dim, -bound)));
}

bool dim_at_most(Dim dim, int64_t bound) {
    if (!dim || !dim->count)
        return dim && dim->constant <= bound;
    return dim_bounds(dim).high <= exactly(bound).low ||
           is_nonnegative(dim_add_int(dim_mul_int(dim, -1), bound));
}

bool dim_le(Dim a, Dim b) {
    if (!a || !b || a == b)
        return a && b;
    if (!a->count)
        return dim_at_least(b, a->constant);
    if (!b->count)
        return dim_at_most(a, b->constant);
    return is_nonnegative(dim_sub(b, a));
}

bool dim_equal(Dim a, Dim b) {
    return dim_le(a, b) && dim_le(b, a);
}

bool dim_differs(Dim a, Dim b) {
    if (a == b || !a || !b)
        return false;
    if (!a->count && !b->count)
        return true;
    return dim_le(dim_add_int(a, 1), b) || dim_le(dim_add_int(b, 1), a);
}

void dim_allow_empty(Dim dim) {
    Atom *atom = dim_atom(dim);
    if (atom && atom->kind == ATOM_INPUT)
        atom->bounds.low = 0;
}

void dim_assume_at_least(Dim dim, int64_t bound) {
    if (!dim || !dim->count || dim_bounds(dim).low >= (double)bound)
        return;
    ((Expr *)dim)->assumed_low = (double)bound;
    const Term *term = &dim->terms[0];
    int64_t needed, divisor;
    if (dim->count > 1 || term->monomial->degree > 1 || term->coefficient < 0 ||
        !checked_add(bound, -dim->constant, &needed) || needed == INT64_MIN)
        return;
    Atom *atom = term->monomial->atoms[0];
    needed = -floor_div(-needed, term->coefficient);
    if ((double)needed >= atom->bounds.high)
        return;
    atom->bounds.low = fmax(atom->bounds.low, exactly(needed).low);
    if (atom->kind == ATOM_DIV && dim_value(atom->operands[1], &divisor) &&
        checked_mul(needed, divisor, &needed))
        dim_assume_at_least(atom->operands[0], needed);
}

/* Whether `a` makes `b` redundant among the operands of `kind`. */
static bool absorbs(AtomKind kind, Dim a, Dim b) {
    if (kind != ATOM_BROADCAST)
        return kind == ATOM_MIN ? dim_le(a, b) : dim_le(b, a);
    if (dim_equal(a, b))
        return true;
    /* b is `a` cut to some length above 1, such as a table of positions: it is 1 only if a is. */
    return dim_le(b, a) && dim_le(dim_min_int(a, 2), b);
}

/* Min, max and broadcast are associative, commutative and idempotent, so they act on sets. */
static Dim join(AtomKind kind, Dim a, Dim b) {
    if (!a || !b)
        return NULL;
    if (absorbs(kind, a, b))
        return a;
    if (absorbs(kind, b, a))
        return b;
    Dim sides[2] = {a, b}, set[2 * MAX_OPERANDS];
    int count = 0;
    for (int side = 0; side < 2; side++) {
        const Atom *atom = dim_atom(sides[side]);
        bool nested = atom && atom->kind == kind;
        for (int i = 0; i < (nested ? atom->count : 1); i++) {
            Dim next = nested ? atom->operands[i] : sides[side];
            int at = count++;
            for (; at > 0 && set[at - 1]->id > next->id; at--)
                set[at] = set[at - 1];
            set[at] = next;
        }
    }
    for (int i = count - 1; i >= 0; i--)
        for (int j = 0; j < count; j++)
            if (j != i && absorbs(kind, set[j], set[i])) {
                memmove((void *)&set[i], (const void *)&set[i + 1],
                        (size_t)(--count - i) * sizeof(Dim));
                break;
            }
    if (count == 1)
        return set[0];
    return count <= MAX_OPERANDS ? dim_of_operation(kind, set, count) : NULL;
}

/* The min or max of two that the term is a multiple of, or NULL. */
static const Atom *kink_of(Term term) {
    const Atom *atom = term.monomial->atoms[0];
    bool is_extreme = atom->kind == ATOM_MIN || atom->kind == ATOM_MAX;
    return term.monomial->degree == 1 && is_extreme && atom->count == 2 ? atom : NULL;
}

/* max(a, b) is b + max(a - b, 0), and min(a, b) is a - max(a - b, 0). */
static int64_t kink_slope(Term term) {
    return kink_of(term)->kind == ATOM_MAX ? term.coefficient : -term.coefficient;
}

static void straighten(Sum *sum, Term term, int first) {
    const Atom *atom = kink_of(term);
    sum_add_term(sum, -term.coefficient, term.monomial);
    sum_add(sum, atom->operands[first ^ (atom->kind == ATOM_MAX)], term.coefficient);
}

static bool bend_together(const Atom *a, const Atom *b, int first) {
    Sum gap = {.pool = a->operands[0]->pool};
    for (int i = 0; i < 2; i++) {
        sum_add(&gap, a->operands[i], i ? -1 : 1);
        sum_add(&gap, b->operands[i ^ first], i ? 1 : -1);
    }
    return !gap.failed && !gap.count && !gap.constant;
}

Dim cancel_kinks(Dim dim) {
    for (int i = 0; i < dim->count; i++)
        for (int j = 0; kink_of(dim->terms[i]) && j < i; j++) {
            Term a = dim->terms[i], b = dim->terms[j];
            for (int first = 0; kink_of(b) && kink_slope(a) == -kink_slope(b) && first < 2; first++)
                if (bend_together(kink_of(a), kink_of(b), first)) {
                    Sum sum = {.pool = dim->pool};
                    sum_add(&sum, dim, 1);
                    straighten(&sum, a, 0);
                    straighten(&sum, b, first);
                    return sum_finish(&sum);
                }
        }
    return dim;
}

Dim dim_min(Dim a, Dim b) {
    return join(ATOM_MIN, a, b);
}

Dim dim_max(Dim a, Dim b) {
    return join(ATOM_MAX, a, b);
}

Dim dim_min_int(Dim a, int64_t b) {
    return a ? dim_min(a, dim_constant(a->pool, b)) : NULL;
}

Dim dim_max_int(Dim a, int64_t b) {
    return a ? dim_max(a, dim_constant(a->pool, b)) : NULL;
}

Dim dim_broadcast(Dim a, Dim b) {
    if (a == b || dim_is(b, 1) || (dim_is_constant(a) && !dim_is(a, 1)))
        return a;
    if (dim_is(a, 1) || dim_is_constant(b))
        return b;
    /* A side that cannot be 1 is the result. */
    if (dim_at_least(a, 2) || dim_at_least(b, 2))
        return dim_at_least(a, 2) ? a : b;
    /* Otherwise it is the larger, except that 0 beats 1. */
    return join(dim_at_least(a, 1) && dim_at_least(b, 1) ? ATOM_MAX : ATOM_BROADCAST, a, b);
}

Dim dim_less(Dim a, Dim b) {
    if (dim_is_constant(a) && dim_is_constant(b))
        return dim_constant(a->pool, a->constant < b->constant);
    return dim_min_int(dim_max_int(dim_sub(b, a), 0), 1);
}
