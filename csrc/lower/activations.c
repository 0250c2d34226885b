/* Activations and gated units, in the forms that runtimes recognise and fuse again. */
#include "lower/formula.h"

#include <math.h>

/* NULL if the node's attributes make no sense. */
typedef Value *(*Activation)(Builder *b, const Node *node, Value *x);

static Value *gelu(Builder *b, const Node *node, Value *x) {
    Value *curve;
    if (node_string_is(node, "approximate", "none", "none")) {
        curve = BUILD(b, Erf, over_number(b, x, sqrt(2)));
    } else if (node_string_is(node, "approximate", "none", "tanh")) {
        Value *cube = BUILD(b, Pow, x, build_number_like(b, x, 3));
        Value *inner = BUILD(b, Add, x, times_number(b, cube, 0.044715));
        curve = BUILD(b, Tanh, times_number(b, inner, sqrt(2 / PI)));
    } else {
        return NULL;
    }
    /* Halving first keeps the largest numbers from overflowing. */
    Value *gate = plus_number(b, curve, 1);
    return BUILD(b, Mul, times_number(b, x, 0.5), gate);
}

static Value *hard_swish(Builder *b, const Node *node, Value *x) {
    (void)node;
    if (x->type.dtype != DT_DOUBLE)
        return BUILD(b, Mul, x,
                     BUILD_WITH(b, HardSigmoid, ATTRS(attr_float(b->ir, "alpha", 1.0 / 6)), x));
    /* An attribute holds a sixth only in single precision. */
    Value *ramp = BUILD(b, Relu, plus_number(b, over_number(b, x, 6), 0.5));
    return BUILD(b, Mul, x, BUILD(b, Min, ramp, build_number_like(b, x, 1)));
}

static Value *mish(Builder *b, const Node *node, Value *x) {
    (void)node;
    return BUILD(b, Mul, x, BUILD(b, Tanh, BUILD(b, Softplus, x)));
}

static Value *swish(Builder *b, const Node *node, Value *x) {
    return BUILD(b, Mul, x, BUILD(b, Sigmoid, times_number(b, x, node_float(node, "alpha", 1))));
}

static Value *celu(Builder *b, const Node *node, Value *x) {
    double alpha = node_float(node, "alpha", 1);
    if (alpha == 1 && x->type.dtype != DT_DOUBLE)
        return BUILD(b, Elu, x);
    Value *below = BUILD(b, Min, x, build_number_like(b, x, 0));
    Value *curve = plus_number(b, BUILD(b, Exp, over_number(b, below, alpha)), -1);
    curve = times_number(b, curve, alpha);
    return BUILD(b, Add, BUILD(b, Relu, x), curve);
}

static Value *thresholded_relu(Builder *b, const Node *node, Value *x) {
    Value *passes = BUILD(b, Greater, x, build_number_like(b, x, node_float(node, "alpha", 1)));
    return BUILD(b, Where, passes, x, build_number_like(b, x, 0));
}

/* Below this magnitude, adding or subtracting 1 loses digits, and a short series does not. */
static const double SERIES_RADIUS = 0.25;

static Value *near_zero_or(Builder *b, Value *x, Value *near, Value *far) {
    Value *magnitude = BUILD(b, Abs, x);
    Value *is_far = BUILD(b, Greater, magnitude, build_number_like(b, x, SERIES_RADIUS));
    return BUILD(b, Where, is_far, far, near);
}

static Value *exp_minus_one(Builder *b, const Node *node, Value *x) {
    (void)node;
    int terms = x->type.dtype == DT_DOUBLE ? 13 : 7;
    Value *series = build_number_like(b, x, 1 / tgamma(terms + 1));
    for (int n = terms - 1; n >= 1; n--)
        series = plus_number(b, BUILD(b, Mul, series, x), 1 / tgamma(n + 1));
    Value *near = BUILD(b, Mul, x, series);
    return near_zero_or(b, x, near, plus_number(b, BUILD(b, Exp, x), -1));
}

/* Near zero, it is 2 atanh(s) with s = x / (2 + x). */
static Value *log_one_plus(Builder *b, const Node *node, Value *x) {
    (void)node;
    int terms = x->type.dtype == DT_DOUBLE ? 10 : 5;
    Value *divisor = plus_number(b, x, 2), *s = BUILD(b, Div, x, divisor);
    Value *square = BUILD(b, Mul, s, s), *series = build_number_like(b, x, 2.0 / (2 * terms - 1));
    for (int n = terms - 1; n >= 1; n--)
        series = plus_number(b, BUILD(b, Mul, series, square), 2.0 / (2 * n - 1));
    Value *near = BUILD(b, Mul, x, BUILD(b, Div, series, divisor));
    return near_zero_or(b, x, near, BUILD(b, Log, plus_number(b, x, 1)));
}

static const struct {
    Activation apply;
    bool needs_single_precision;
} formulas[OP_COUNT] = {
    [OP_Celu] = {celu, true},
    [OP_Expm1] = {exp_minus_one, true},
    [OP_GeGLU] = {gelu, true},
    [OP_Gelu] = {gelu, false},
    [OP_HardSwish] = {hard_swish, false},
    [OP_Log1p] = {log_one_plus, true},
    [OP_Mish] = {mish, false},
    [OP_SwiGLU] = {swish, false},
    [OP_Swish] = {swish, false},
    [OP_ThresholdedRelu] = {thresholded_relu, false},
};

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    int dtype = in_type(node, 0)->dtype;
    int working = formulas[node->op].needs_single_precision ? working_float(dtype) : dtype;
    Value *y = formulas[node->op].apply(&b, node, build_cast(&b, node_input(node, 0), working));
    if (!y)
        return "its approximation is unknown";
    if (node_input(node, 1))
        y = BUILD(&b, Mul, y, build_cast(&b, node_input(node, 1), working));
    return replace_outputs(node, VALUES(build_cast(&b, y, dtype)));
}

/* Before opset 28, Celu takes only float32. */
static const char *celu_down(Node *node, Goal goal) {
    return in_type(node, 0)->dtype == DT_DOUBLE ? decompose(node, goal) : NULL;
}

const Lowering activations_lowerings[] = {
    {OP_Celu, 12, decompose, NULL, 9, NULL},
    {OP_Celu, 28, celu_down, NULL, 0, NULL},
    {OP_Expm1, 29, decompose, NULL, 9, NULL},
    {OP_GeGLU, 29, decompose, NULL, 9, NULL},
    {OP_Gelu, 20, decompose, NULL, 9, NULL},
    {OP_HardSwish, 14, decompose, NULL, 9, NULL},
    {OP_Log1p, 29, decompose, NULL, 9, NULL},
    {OP_Mish, 18, decompose, NULL, 9, NULL},
    {OP_SwiGLU, 28, decompose, NULL, 9, NULL},
    {OP_Swish, 24, decompose, NULL, 9, NULL},
    {OP_ThresholdedRelu, 10, decompose, NULL, 9, NULL},
    {0},
};
