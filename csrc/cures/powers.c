/* Pow, Sqrt and Exp. */
#include <math.h>

#include "cures/formulas.h"

/* A power by squaring gathers half a rounding error for each factor. */
enum { MOST_FACTORS = 32, MOST_ROOTS = 2 };

static Value *pow_by_products(Builder *b, const Node *node, Value *x) {
    double exponent;
    if (!acts_as_number(node_input(node, 1), x, &exponent))
        return NULL;
    if (exponent == 0)
        return BUILD(b, Expand, build_number_like(b, x, 1), BUILD(b, Shape, x));
    bool is_float = dtype_is_float(x->type.dtype);
    for (int i = 0; i < MOST_ROOTS && is_float && exponent != floor(exponent); i++) {
        x = BUILD(b, Sqrt, x);
        exponent *= 2;
    }
    if (exponent != floor(exponent) || fabs(exponent) > MOST_FACTORS || (exponent < 0 && !is_float))
        return NULL;
    return build_whole_power(b, exponent < 0 ? number_over(b, 1, x) : x, (int64_t)fabs(exponent));
}

static Value *pow_by_reciprocal(Builder *b, const Node *node, Value *x) {
    double exponent;
    if (!acts_as_number(node_input(node, 1), x, &exponent) || !(exponent < 0))
        return NULL;
    return number_over(b, 1,
                       BUILD(b, Pow, x, build_number_like(b, node_input(node, 1), -exponent)));
}

static Value *exp_of_product(Builder *b, Value *logarithm, Value *exponent) {
    return BUILD(b, Exp, BUILD(b, Mul, build_cast(b, exponent, logarithm->type.dtype), logarithm));
}

static Value *pow_of_constant(Builder *b, const Node *node, Value *x) {
    const Tensor *base = value_tensor(node_input(node, 0));
    if (!base || is_rounded_next(node))
        return NULL;
    Tensor *logarithm = tensor_new(b->ir->space.scratch, x->type.dtype, base->rank, base->dims);
    for (int64_t i = 0; i < base->count; i++) {
        double number = log(tensor_double(base, i));
        if (!isfinite(number) || number == 0)
            return NULL;
        tensor_set_double(logarithm, i, number);
    }
    return exp_of_product(b, build_constant(b, logarithm), node_input(node, 1));
}

/* Such a power of a negative number is NaN, as its logarithm is. */
static Value *pow_to_fraction(Builder *b, const Node *node, Value *x) {
    const Tensor *exponent = value_tensor(node_input(node, 1));
    if (!exponent || is_rounded_next(node))
        return NULL;
    for (int64_t i = 0; i < exponent->count; i++)
        if (!(tensor_double(exponent, i) > floor(tensor_double(exponent, i))))
            return NULL;
    return exp_of_product(b, BUILD(b, Log, x), node_input(node, 1));
}

static Value *is_whole(Builder *b, Value *x) {
    return BUILD(b, Equal, x, BUILD(b, Floor, x));
}

static Value *pow_by_cases(Builder *b, const Node *node, Value *x) {
    /* A cast must not make an odd exponent even. */
    if (!dtype_fits_in(in_type(node, 1)->dtype, x->type.dtype) || is_rounded_next(node))
        return NULL;
    Value *y = build_cast(b, node_input(node, 1), x->type.dtype);
    Value *zero = build_number_like(b, x, 0), *logarithm = BUILD(b, Log, BUILD(b, Abs, x));
    /* Either factor being 0 gives 1, even if the other is infinite or NaN. */
    Value *factor = BUILD(b, Where, BUILD(b, Equal, logarithm, zero), zero, y);
    logarithm = BUILD(b, Where, BUILD(b, Equal, y, zero), zero, logarithm);
    Value *size = exp_of_product(b, logarithm, factor);
    Value *is_even = is_whole(b, times_number(b, y, 0.5));
    Value *of_negative = BUILD(b, Where, is_even, size, negated(b, size));
    Value *undefined = build_number_like(b, x, NAN);
    of_negative = BUILD(b, Where, is_whole(b, y), of_negative, undefined);
    return BUILD(b, Where, BUILD(b, Less, x, zero), of_negative, size);
}

static Value *sqrt_by_power(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Pow, x, build_number_like(b, x, 0.5));
}

static Value *exp_by_power(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Pow, build_number_like(b, x, exp(1)), x);
}

static const Formula formulas[] = {
    {OP_Exp, FOR_WIDE_FLOATS, exp_by_power},      {OP_Pow, FOR_ANY_TYPE, pow_by_products},
    {OP_Pow, FOR_WIDE_FLOATS, pow_by_reciprocal}, {OP_Pow, FOR_WIDE_FLOATS, pow_of_constant},
    {OP_Pow, FOR_WIDE_FLOATS, pow_to_fraction},   {OP_Pow, FOR_WIDE_FLOATS, pow_by_cases},
    {OP_Sqrt, FOR_FLOATS, sqrt_by_power},         {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

const Cure powers_cures[] = {
    {ANY_CURED_OP, "decompose", decompose, MOST_FORMULAS},
    {0},
};
