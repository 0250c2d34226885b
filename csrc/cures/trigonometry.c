/* Trigonometric and hyperbolic functions and their inverses, in forms that neither overflow early
 * nor cancel near 0. */
#include <math.h>

#include "cures/formulas.h"

static Value *tan_by_quotient(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *sine = BUILD(b, Sin, x);
    return BUILD(b, Div, sine, BUILD(b, Cos, x));
}

static Value *squared(Builder *b, Value *x) {
    return BUILD(b, Mul, x, x);
}

/* 1 + sqrt(1 + t^2): dividing a tangent by it halves the angle. */
static Value *halving_divisor(Builder *b, Value *square) {
    return plus_number(b, BUILD(b, Sqrt, plus_number(b, square, 1)), 1);
}

/* Three halvings bring the tangent below 0.2, where the series ends within a rounding error. */
static Value *atan_by_halving(Builder *b, const Node *node, Value *x) {
    (void)node;
    /* x is rise / run, and neither is above 1. */
    Value *rise = clipped(b, x, -1, 1);
    Value *run = number_over(b, 1, clipped(b, BUILD(b, Abs, x), 1, HUGE_VAL));
    Value *rise_squared = squared(b, rise);
    Value *radius = BUILD(b, Sqrt, BUILD(b, Add, rise_squared, squared(b, run)));
    Value *divisor = BUILD(b, Add, run, radius);
    for (int i = 0; i < 2; i++) {
        Value *square = squared(b, BUILD(b, Div, rise, divisor));
        divisor = BUILD(b, Mul, divisor, halving_divisor(b, square));
    }
    int terms = x->type.dtype == DT_DOUBLE ? 11 : 5;
    Value *square = negated(b, squared(b, BUILD(b, Div, rise, divisor)));
    Value *series = build_number_like(b, x, 8.0 / (2 * terms - 1));
    for (int n = terms - 1; n >= 1; n--)
        series = plus_number(b, BUILD(b, Mul, square, series), 8.0 / (2 * n - 1));
    return BUILD(b, Mul, rise, BUILD(b, Div, series, divisor));
}

static Value *one_minus(Builder *b, Value *x) {
    return plus_number(b, negated(b, x), 1);
}

static Value *asin_by_atan(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *below = one_minus(b, x);
    Value *cosine = BUILD(b, Sqrt, BUILD(b, Mul, below, plus_number(b, x, 1)));
    return times_number(b, BUILD(b, Atan, BUILD(b, Div, x, plus_number(b, cosine, 1))), 2);
}

static Value *acos_by_atan(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *below = one_minus(b, x);
    Value *tangent = BUILD(b, Sqrt, BUILD(b, Div, below, plus_number(b, x, 1)));
    return times_number(b, BUILD(b, Atan, tangent), 2);
}

/* exp(x) itself overflows before its half does. */
static Value *cosh_by_exp(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *root = BUILD(b, Exp, times_number(b, x, 0.5));
    Value *rising = BUILD(b, Mul, times_number(b, root, 0.5), root);
    return BUILD(b, Add, rising, BUILD(b, Div, number_over(b, 0.5, root), root));
}

static Value *sinh_by_tanh(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *cosine = BUILD(b, Cosh, x);
    return BUILD(b, Mul, BUILD(b, Tanh, x), cosine);
}

/* With m = max(|x|, 1), the logarithm of m is split off, so that nothing large is squared. */
static Value *asinh_by_log(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *size = BUILD(b, Abs, x), *large = clipped(b, size, 1, HUGE_VAL);
    Value *small = clipped(b, size, 0, 1), *square = squared(b, BUILD(b, Div, small, large));
    Value *rest = BUILD(b, Add, small, BUILD(b, Div, square, halving_divisor(b, square)));
    rest = log_of_one_plus(b, rest);
    Value *result = BUILD(b, Add, BUILD(b, Log, large), rest);
    return BUILD(b, Mul, result, BUILD(b, Sign, x));
}

/* log(x) + log(1 + sqrt(1 - 1 / x^2)), where the root no longer changes past the Clip. */
static Value *acosh_by_log(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *near = clipped(b, x, 0, x->type.dtype == DT_DOUBLE ? 0x1p27 : 0x1p13);
    Value *below = BUILD(b, Div, plus_number(b, near, -1), near);
    Value *above = BUILD(b, Div, plus_number(b, near, 1), near);
    Value *rest = log_of_one_plus(b, BUILD(b, Sqrt, BUILD(b, Mul, below, above)));
    return BUILD(b, Add, BUILD(b, Log, x), rest);
}

static Value *atanh_by_log(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *above = log_of_one_plus(b, x), *below = log_of_one_plus(b, negated(b, x));
    return times_number(b, BUILD(b, Sub, above, below), 0.5);
}

static Value *tanh_by_exp(Builder *b, const Node *node, Value *x) {
    (void)node;
    const double saturated = 20; /* also in float64 */
    Value *twice = times_number(b, clipped(b, x, -saturated, saturated), 2);
    Builder newest = {b->ir, b->before, NEWEST_OPSET};
    Value *excess = BUILD(&newest, Expm1, twice);
    return BUILD(b, Div, excess, plus_number(b, excess, 2));
}

static const Formula formulas[] = {
    {OP_Acos, FOR_WIDE_FLOATS, acos_by_atan},
    {OP_Acosh, FOR_WIDE_FLOATS, acosh_by_log},
    {OP_Asin, FOR_WIDE_FLOATS, asin_by_atan},
    {OP_Asinh, FOR_WIDE_FLOATS, asinh_by_log},
    {OP_Atan, FOR_WIDE_FLOATS, atan_by_halving},
    {OP_Atanh, FOR_WIDE_FLOATS, atanh_by_log},
    {OP_Cosh, FOR_WIDE_FLOATS, cosh_by_exp},
    {OP_Sinh, FOR_WIDE_FLOATS, sinh_by_tanh},
    {OP_Tan, FOR_WIDE_FLOATS, tan_by_quotient},
    {OP_Tanh, FOR_WIDE_FLOATS, tanh_by_exp},
    {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

const Cure trigonometry_cures[] = {
    {ANY_CURED_OP, "decompose", decompose, 0},
    {0},
};
