/* Other ways to compute an operator, for element types that no wider one can stand in for. */
#include "lower/positions.h"

static bool replace(Node *node, Value *value) {
    return !replace_outputs(node, VALUES(value));
}

static bool fits_in_float(const Node *node) {
    return dtype_fits_in(in_type(node, 0)->dtype, DT_FLOAT);
}

Value *build_clip_by_extremes(Builder *b, const Node *clip) {
    Value *x = node_input(clip, 0), *least = node_input(clip, 1), *most = node_input(clip, 2);
    x = least ? BUILD(b, Max, x, least) : x;
    return most ? BUILD(b, Min, x, most) : x;
}

static bool clip_by_extremes(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    return !fits_in_float(node) && replace(node, build_clip_by_extremes(&b, node));
}

static bool relu_by_max(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    return !fits_in_float(node) && replace(node, BUILD(&b, Max, x, build_number_like(&b, x, 0)));
}

static bool extreme_by_choice(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *best = node_input(node, 0);
    if (fits_in_float(node))
        return false;
    for (int i = 1; i < node->input_count; i++) {
        Value *next = node_input(node, i);
        Op beats = node->op == OP_Max ? OP_Greater : OP_Less;
        best = BUILD(&b, Where, build_value(&b, beats, VALUES(next, best), NO_ATTRS), next, best);
    }
    return replace(node, best);
}

/* uint64 has the sums, products and equalities of the int64 with the same bits, and its order once
 * the top bit is flipped. */
static bool through_int64(Node *node, Goal goal) {
    (void)goal;
    if (in_type(node, 0)->dtype != DT_UINT64)
        return false;
    Builder b = dialect_at(node);
    Value *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = build_cast(&b, node_input(node, i), DT_INT64);
        if (node->op == OP_Less || node->op == OP_Greater)
            sides[i] = BUILD(&b, Add, sides[i], build_int(&b, INT64_MIN));
    }
    Value *result = build_value(&b, node->op, (Values){sides, 2}, NO_ATTRS);
    return replace(node, build_cast(&b, result, node->outputs[0]->type.dtype));
}

static bool or_equal_by_less(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Op opposite = node->op == OP_LessOrEqual ? OP_Greater : OP_Less;
    Values sides = VALUES(node_input(node, 0), node_input(node, 1));
    return in_type(node, 0)->dtype == DT_UINT64 &&
           replace(node, BUILD(&b, Not, build_value(&b, opposite, sides, NO_ATTRS)));
}

static bool equal_by_order(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *y = node_input(node, 1);
    if (!dtype_is_float(x->type.dtype))
        return false;
    Value *differs = BUILD(&b, Less, x, y);
    differs = BUILD(&b, Or, differs, BUILD(&b, Greater, x, y));
    differs = BUILD(&b, Or, differs, BUILD(&b, IsNaN, x));
    differs = BUILD(&b, Or, differs, BUILD(&b, IsNaN, y));
    return replace(node, BUILD(&b, Not, differs));
}

static bool where_by_logic(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *condition = node_input(node, 0), *x = node_input(node, 1), *y = node_input(node, 2);
    if (x->type.dtype == DT_UINT64) {
        x = build_cast(&b, x, DT_INT64);
        Value *chosen = BUILD(&b, Where, condition, x, build_cast(&b, y, DT_INT64));
        return replace(node, build_cast(&b, chosen, DT_UINT64));
    }
    if (x->type.dtype != DT_BOOL)
        return false;
    Value *first = BUILD(&b, And, condition, x);
    return replace(node, BUILD(&b, Or, first, BUILD(&b, And, BUILD(&b, Not, condition), y)));
}

/* An empty reduction gives the wider type's extreme, which a plain cast back would wrap. */
static bool reduce_in_float(Node *node, Goal goal) {
    (void)goal;
    int dtype = in_type(node, 0)->dtype;
    if (dtype_bits(dtype) != 8 || !dtype_is_arithmetic(dtype))
        return false;
    Builder same = builder_at(node), b = dialect_at(node);
    Value *x = build_cast(&b, node_input(node, 0), DT_FLOAT);
    Value *extreme = build_value(&same, node->op, VALUES(x, node_input(node, 1)), attrs_of(node));
    if (dtype == DT_BOOL)
        return replace(node, BUILD(&b, Greater, extreme, build_scalar(&b, DT_FLOAT, 0)));
    double least = dtype == DT_INT8 ? INT8_MIN : 0;
    Value *lowest = build_scalar(&b, DT_FLOAT, least);
    extreme = BUILD(&b, Clip, extreme, lowest, build_scalar(&b, DT_FLOAT, least + UINT8_MAX));
    return replace(node, build_cast(&b, extreme, dtype));
}

/* Among equal elements TopK takes the first, as ArgMax does. */
static bool position_by_top(Node *node, Goal goal) {
    if (goal.opset < 11 || in_type(node, 0)->dtype != DT_INT64 ||
        node_int(node, "select_last_index", 0))
        return false;
    Builder b = dialect_at(node);
    int64_t axis = node_int(node, "axis", 0);
    Attrs attrs =
        ATTRS(attr_int(b.ir, "axis", axis), attr_int(b.ir, "largest", node->op == OP_ArgMax));
    Node *top =
        build_node(&b, OP_TopK, VALUES(node_input(node, 0), build_ints(&b, INTS(1))), attrs, 2);
    Value *position = top->outputs[1];
    return replace(node, node_int(node, "keepdims", 1) ? position
                                                       : build_squeeze(&b, position, INTS(axis)));
}

/* Narrowing keeps NaN, and makes none. */
static bool is_nan_in_float(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    return in_type(node, 0)->dtype != DT_FLOAT &&
           replace(node, BUILD(&b, IsNaN, build_cast(&b, node_input(node, 0), DT_FLOAT)));
}

static bool bypass(Node *node, Goal goal) {
    (void)goal;
    return !value_replace_needs_identity(node->outputs[0], node_input(node, 0)) &&
           replace(node, node_input(node, 0));
}

const Retyping retypings[] = {
    {OP_Add, through_int64},
    {OP_ArgMax, position_by_top},
    {OP_ArgMin, position_by_top},
    {OP_Clip, clip_by_extremes},
    {OP_Equal, through_int64},
    {OP_Equal, equal_by_order},
    {OP_Greater, through_int64},
    {OP_GreaterOrEqual, or_equal_by_less},
    {OP_Identity, bypass},
    {OP_IsNaN, is_nan_in_float},
    {OP_Less, through_int64},
    {OP_LessOrEqual, or_equal_by_less},
    {OP_Max, extreme_by_choice},
    {OP_Min, extreme_by_choice},
    {OP_Mul, through_int64},
    {OP_ReduceMax, reduce_in_float},
    {OP_ReduceMin, reduce_in_float},
    {OP_Relu, relu_by_max},
    {OP_Sub, through_int64},
    {OP_Where, where_by_logic},
    {0},
};
