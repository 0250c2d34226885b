/* Boolean operators and comparisons, each in terms of the others or of arithmetic. */
#include "cures/cures.h"
#include "cures/intervals.h"

static Value *as_number(Builder *b, const Node *node, int index) {
    return build_cast_or_source(b, node_input(node, index), DT_FLOAT);
}

/* The thresholds lie halfway between the possible sums, so they survive quantization. */
static bool logic_by_arithmetic(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = as_number(&b, node, 0);
    Value *threshold = build_scalar(&b, DT_FLOAT, node->op == OP_And ? 1.5 : 0.5);
    if (node->op == OP_Not)
        return replace_node(node, BUILD(&b, Less, x, threshold));
    Value *y = as_number(&b, node, 1);
    if (node->op != OP_Xor)
        return replace_node(node, BUILD(&b, Greater, BUILD(&b, Add, x, y), threshold));
    Value *difference = BUILD(&b, Sub, x, y);
    return replace_node(node,
                        BUILD(&b, Greater, BUILD(&b, Mul, difference, difference), threshold));
}

static bool not_by_constant(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *constant = build_scalar(&b, DT_BOOL, attempt->variant == 0);
    Op op = attempt->variant == 0 ? OP_Xor : OP_Equal;
    return target_has(attempt->target, op_name(op)) &&
           replace_node(node, build_value(&b, op, VALUES(node_input(node, 0), constant), NO_ATTRS));
}

static bool by_de_morgan(Node *node, const Attempt *attempt) {
    Op dual = node->op == OP_And ? OP_Or : OP_And;
    if (!target_has(attempt->target, op_name(dual)))
        return false;
    Builder b = dialect_at(node);
    Value *x = BUILD(&b, Not, node_input(node, 0)), *y = BUILD(&b, Not, node_input(node, 1));
    return replace_node(node, BUILD(&b, Not, build_value(&b, dual, VALUES(x, y), NO_ATTRS)));
}

static bool xor_by_logic(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *y = node_input(node, 1), *either = BUILD(&b, Or, x, y);
    return replace_node(node, BUILD(&b, And, either, BUILD(&b, Not, BUILD(&b, And, x, y))));
}

static bool equal_by_xor(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *y = node_input(node, 1);
    return x->type.dtype == DT_BOOL && replace_node(node, BUILD(&b, Not, BUILD(&b, Xor, x, y)));
}

static bool swap_sides(Node *node, const Attempt *attempt) {
    static const Op mirrored[OP_COUNT] = {[OP_Equal] = OP_Equal,
                                          [OP_Greater] = OP_Less,
                                          [OP_GreaterOrEqual] = OP_LessOrEqual,
                                          [OP_Less] = OP_Greater,
                                          [OP_LessOrEqual] = OP_GreaterOrEqual};
    Builder b = builder_at(node);
    Values sides = VALUES(node_input(node, 1), node_input(node, 0));
    Value *y = build_value(&b, mirrored[node->op], sides, NO_ATTRS);
    return effect_on(attempt->target, y->producer) < effect_on(attempt->target, node) &&
           replace_node(node, y);
}

static bool has_order(const Node *node) {
    return dtype_is_integer(in_type(node, 0)->dtype) || dtype_is_float(in_type(node, 0)->dtype);
}

/* Both comparisons are false for NaN, as are Equal, Less and Greater. */
static bool by_weak_order(Node *node, const Attempt *attempt) {
    if (!has_order(node) || attempt->goal.opset < op_since(OP_LessOrEqual) ||
        !target_has(attempt->target, "LessOrEqual"))
        return false;
    Builder b = dialect_at(node);
    Value *x = node_input(node, node->op == OP_Greater);
    Value *y = node_input(node, node->op != OP_Greater);
    Value *at_most = BUILD(&b, LessOrEqual, x, y), *at_least = BUILD(&b, LessOrEqual, y, x);
    if (node->op != OP_Equal)
        at_least = BUILD(&b, Not, at_least);
    return replace_node(node, BUILD(&b, And, at_most, at_least));
}

/* Floats, which may be NaN, have a row among the retypings. */
static bool equal_by_strict_order(Node *node, const Attempt *attempt) {
    (void)attempt;
    Value *x = node_input(node, 0), *y = node_input(node, 1);
    if (!dtype_is_integer(x->type.dtype) &&
        !(has_order(node) && interval_of(x).is_known && interval_of(y).is_known))
        return false;
    Builder b = dialect_at(node);
    Value *less = BUILD(&b, Less, x, y);
    return replace_node(node, BUILD(&b, Not, BUILD(&b, Or, less, BUILD(&b, Less, y, x))));
}

/* NaN alone differs from itself, and is neither below 1 nor above 0. */
static bool is_nan_by_comparison(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (!has_order(node))
        return false;
    if (attempt->variant == 0)
        return target_has(attempt->target, "Equal") &&
               replace_node(node, BUILD(&b, Not, BUILD(&b, Equal, x, x)));
    Value *low = BUILD(&b, Less, x, build_number_like(&b, x, 1));
    Value *high = BUILD(&b, Greater, x, build_number_like(&b, x, 0));
    return replace_node(node, BUILD(&b, Not, BUILD(&b, Or, low, high)));
}

const Cure logic_cures[] = {
    {OP_And, "logic-to-arithmetic", logic_by_arithmetic, 0},
    {OP_Not, "logic-to-arithmetic", logic_by_arithmetic, 0},
    {OP_Or, "logic-to-arithmetic", logic_by_arithmetic, 0},
    {OP_Xor, "decompose", xor_by_logic, 0},
    {OP_Xor, "logic-to-arithmetic", logic_by_arithmetic, 0},
    {OP_And, "decompose", by_de_morgan, 0},
    {OP_Or, "decompose", by_de_morgan, 0},
    {OP_Not, "decompose", not_by_constant, 2},
    {OP_Equal, "swap-comparison", swap_sides, 0},
    {OP_Greater, "swap-comparison", swap_sides, 0},
    {OP_GreaterOrEqual, "swap-comparison", swap_sides, 0},
    {OP_Less, "swap-comparison", swap_sides, 0},
    {OP_LessOrEqual, "swap-comparison", swap_sides, 0},
    {OP_Equal, "decompose", equal_by_xor, 0},
    {OP_Equal, "decompose", by_weak_order, 0},
    {OP_Equal, "decompose", equal_by_strict_order, 0},
    {OP_Greater, "decompose", by_weak_order, 0},
    {OP_Less, "decompose", by_weak_order, 0},
    {OP_IsNaN, "decompose", is_nan_by_comparison, 2},
    {0},
};
