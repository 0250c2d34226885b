/* Formulas that give up something at the edges: the last digits of a result near 0, or what becomes
 * of Inf or NaN. Every other cure is tried first. */
#include <math.h>

#include "cures/formulas.h"
#include "cures/infinities.h"

/* x + Relu(y - x) would lose `y` beside a large `x`. An infinite operand gives NaN here. */
static Value *extreme_by_step(Builder *b, const Node *node, Value *x) {
    if (node->input_count != 2 || deals_in_infinities(x) ||
        deals_in_infinities(node_input(node, 1)))
        return NULL;
    Value *y = node_input(node, 1);
    Value *lead = node->op == OP_Max ? BUILD(b, Sub, x, y) : BUILD(b, Sub, y, x);
    Value *wins = step_above_zero(b, lead), *loses = plus_number(b, negated(b, wins), 1);
    Value *first = BUILD(b, Mul, wins, x);
    return BUILD(b, Add, first, BUILD(b, Mul, loses, y));
}

/* x - bias where x > bound, else 0. */
static Value *part_above(Builder *b, Value *x, double bound, double bias) {
    Value *passes = step_above_zero(b, plus_number(b, x, -bound));
    Value *kept = clipped(b, x, bound, HUGE_VAL);
    return BUILD(b, Mul, bias != 0 ? plus_number(b, kept, -bias) : kept, passes);
}

static Value *threshold_by_step(Builder *b, const Node *node, Value *x) {
    double bound = node_float(node, "alpha", 1);
    return isfinite(bound) ? part_above(b, x, bound, 0) : NULL;
}

static Value *shrink_by_steps(Builder *b, const Node *node, Value *x) {
    double bound = node_float(node, "lambd", 0.5), bias = node_float(node, "bias", 0);
    if (!isfinite(bound) || bound < 0)
        return NULL;
    if (bias == bound)
        return BUILD(b, Sub, x, clipped(b, x, -bound, bound));
    Value *above = part_above(b, x, bound, bias);
    return BUILD(b, Sub, above, part_above(b, negated(b, x), bound, bias));
}

static Value *sigmoid_by_tanh(Builder *b, const Node *node, Value *x) {
    (void)node;
    return plus_number(b, times_number(b, BUILD(b, Tanh, times_number(b, x, 0.5)), 0.5), 0.5);
}

static Value *tanh_by_sigmoid(Builder *b, const Node *node, Value *x) {
    (void)node;
    return plus_number(b, times_number(b, BUILD(b, Sigmoid, times_number(b, x, 2)), 2), -1);
}

/* Halving an angle is exact, and adding pi / 2 to a large one is not. */
static Value *cos_by_sin(Builder *b, const Node *node, Value *x) {
    (void)node;
    Value *sine = BUILD(b, Sin, times_number(b, x, 0.5));
    return plus_number(b, times_number(b, BUILD(b, Mul, sine, sine), -2), 1);
}

/* Runtimes compute Erf by a polynomial too. This one is a minimax fit of atanh(erf(x)) / x in x * x
 * up to 4, where float32 has reached 1. The result is within two epsilons at every magnitude. */
static Value *erf_by_tanh(Builder *b, const Node *node, Value *x) {
    static const double terms[] = {1.4185207e-07,   -5.66847257e-06, 8.76373015e-05, -0.00061978458,
                                   -0.000191830914, 0.102769054,     1.12837923};
    (void)node;
    if (x->type.dtype != DT_FLOAT)
        return NULL;
    Value *near = clipped(b, x, -4, 4), *square = BUILD(b, Mul, near, near);
    Value *sum = plus_number(b, times_number(b, square, terms[0]), terms[1]);
    for (size_t i = 2; i < COUNT_OF(terms); i++)
        sum = plus_number(b, BUILD(b, Mul, sum, square), terms[i]);
    return BUILD(b, Tanh, BUILD(b, Mul, near, sum));
}

static const Formula formulas[] = {
    {OP_Cos, FOR_WIDE_FLOATS, cos_by_sin},
    {OP_Erf, FOR_WIDE_FLOATS, erf_by_tanh},
    {OP_Max, FOR_FLOATS, extreme_by_step},
    {OP_Min, FOR_FLOATS, extreme_by_step},
    {OP_Shrink, FOR_WIDE_FLOATS, shrink_by_steps},
    {OP_Sigmoid, FOR_WIDE_FLOATS, sigmoid_by_tanh},
    {OP_Tanh, FOR_WIDE_FLOATS, tanh_by_sigmoid},
    {OP_ThresholdedRelu, FOR_WIDE_FLOATS, threshold_by_step},
    {0},
};

static bool decompose(Node *node, const Attempt *attempt) {
    return apply_formula(node, formulas, attempt->variant);
}

const Cure last_resorts_cures[] = {
    {ANY_CURED_OP, "decompose", decompose, 0},
    {0},
};
