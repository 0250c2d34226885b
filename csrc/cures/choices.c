/* Where, for targets that lack it. */
#include <math.h>

#include "cures/cures.h"
#include "cures/intervals.h"
#include "lower/coordinates.h"

static bool is_finite_tensor(const Tensor *tensor) {
    for (int64_t i = 0; i < tensor->count; i++)
        if (!isfinite(tensor_double(tensor, i)))
            return false;
    return true;
}

/* `x` where the mask is 1, and 0 elsewhere. An infinity in a constant is written as 1 / 0, and NaN
 * as 0 / 0, where the mask decides whether the divisor is 0. */
static Value *build_masked(Builder *b, Value *x, Value *mask) {
    const Tensor *given = inspectable_tensor(x);
    if (!given || is_finite_tensor(given))
        return BUILD(b, Mul, mask, x);
    Tensor *dividend = tensor_new(b->ir->space.scratch, given->dtype, given->rank, given->dims);
    Tensor *lacking = tensor_new(b->ir->space.scratch, given->dtype, given->rank, given->dims);
    for (int64_t i = 0; i < given->count; i++) {
        double number = tensor_double(given, i);
        tensor_set_double(dividend, i, isfinite(number) ? number : (number > 0) - (number < 0));
        tensor_set_double(lacking, i, isfinite(number) ? 0 : -1);
    }
    Value *divisor = plus_number(b, BUILD(b, Mul, mask, build_constant(b, lacking)), 1);
    return BUILD(b, Div, BUILD(b, Mul, mask, build_constant(b, dividend)), divisor);
}

static bool replace_by_products(Node *node) {
    Builder b = dialect_at(node);
    int dtype = node->outputs[0]->type.dtype;
    if (!dtype_is_float(dtype) && dtype != DT_INT32 && dtype != DT_INT64)
        return false;
    Value *mask = build_cast_or_source(&b, node_input(node, 0), dtype);
    Value *inverse = BUILD(&b, Sub, build_scalar(&b, dtype, 1), mask);
    Value *first = build_masked(&b, node_input(node, 1), mask);
    return replace_node(node,
                        BUILD(&b, Add, first, build_masked(&b, node_input(node, 2), inverse)));
}

static bool can_be_masked(const Value *x) {
    return inspectable_tensor(x) || interval_of(x).is_known;
}

static bool by_exact_products(Node *node, const Attempt *attempt) {
    (void)attempt;
    return can_be_masked(node_input(node, 1)) && can_be_masked(node_input(node, 2)) &&
           replace_by_products(node);
}

static bool divides_safely(const Node *node) {
    double divisor;
    return value_scalar(node_input(node, 1), &divisor) && divisor != 0 && isfinite(divisor);
}

/* Whether the element-wise steps that lead to a value make or look for Inf or NaN. A model often
 * has a Where for the very purpose of discarding those. */
static bool deals_in_infinities(const Value *value, int *visits) {
    static const bool unbounded[OP_COUNT] = {
        [OP_Acos] = true,       [OP_Acosh] = true, [OP_Asin] = true, [OP_Atanh] = true,
        [OP_Cosh] = true,       [OP_Div] = true,   [OP_Exp] = true,  [OP_IsInf] = true,
        [OP_IsNaN] = true,      [OP_Log] = true,   [OP_Mod] = true,  [OP_Pow] = true,
        [OP_Reciprocal] = true, [OP_Sinh] = true,  [OP_Sqrt] = true};
    const Tensor *tensor = inspectable_tensor(value);
    const Node *node = value->producer;
    if (tensor || !node)
        return tensor && !is_finite_tensor(tensor);
    /* The node may be what is left of one that has been cured. */
    const Pb__Node *origin = node->origin;
    Op first = origin && origin->op_type ? op_named("", origin->op_type) : node->op;
    if ((*visits)-- <= 0 || (node->op == OP_Div ? !divides_safely(node) : unbounded[node->op]) ||
        (first != OP_Div && unbounded[first]) ||
        (node->op == OP_Equal && node_input(node, 0) == node_input(node, 1)))
        return true;
    bool passes_on = node_has_flag(node, RULE_ELEMENTWISE | RULE_MOVES | RULE_RESHAPES) ||
                     node->op == OP_Softmax || node->op == OP_LogSoftmax;
    for (int i = 0; passes_on && i < node->input_count; i++)
        if (node_input(node, i) && deals_in_infinities(node_input(node, i), visits))
            return true;
    return false;
}

/* Inf or NaN on the side that is not chosen gives NaN. */
static bool by_products(Node *node, const Attempt *attempt) {
    enum { MOST_VISITS = 256 };
    int visits = MOST_VISITS;
    for (int i = 0; i < node->input_count; i++)
        if ((i == 0 || !can_be_masked(node_input(node, i))) &&
            deals_in_infinities(node_input(node, i), &visits))
            return false;
    return effect_on(attempt->target, node) > ON_CPU && replace_by_products(node);
}

/* Where each element of `x` lies once it is flattened, in the shape of `x`. */
static Value *build_offsets(Builder *b, Value *x, Value *count) {
    Value *shape = build_sizes_between(b, x, 0, x->type.rank);
    return build_reshape_exactly(b, positions_below(b, count), shape);
}

/* Both sides go into one list. The arithmetic on the indices does the broadcasting. */
static bool by_gather(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (unfit_for_formula(node, 3) || !dtype_is_float(in_type(node, 1)->dtype))
        return false;
    Builder b = dialect_at(node);
    Value *lists[2], *offsets[2], *counts[2];
    for (int i = 0; i < 2; i++) {
        Value *side = node_input(node, 2 - i);
        counts[i] = count_along(&b, side, 0, side->type.rank);
        offsets[i] = build_offsets(&b, side, counts[i]);
        lists[i] = build_reshape(&b, side, INTS(-1));
    }
    Value *second = BUILD(&b, Add, offsets[1], element_at(&b, counts[0], 0));
    Value *mask = build_cast(&b, node_input(node, 0), DT_INT64);
    Value *jump = BUILD(&b, Mul, mask, BUILD(&b, Sub, second, offsets[0]));
    Value *indices = BUILD(&b, Add, offsets[0], jump);
    return replace_node(node,
                        build_gather(&b, build_concat(&b, (Values){lists, 2}, 0), indices, 0));
}

const Cure choices_cures[] = {
    {OP_Where, "where-to-arithmetic", by_exact_products, 0},
    {OP_Where, "where-to-gather", by_gather, 0},
    {OP_Where, "where-to-arithmetic", by_products, 0},
    {0},
};
