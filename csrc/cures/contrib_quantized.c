/* onnxruntime's quantized operators, which it defines as an operator on dequantized values. */
#include "cures/contrib.h"

enum { MOST_PARTS = 256 };

/* Input `index` with the scale and the zero point that follow it. */
static Value *dequantized(Builder *b, const Node *node, int index) {
    return BUILD(b, DequantizeLinear, node_input(node, index), node_input(node, index + 1),
                 node_input(node, index + 2));
}

/* With the scale at `index`, and the zero point after it. */
static Value *quantized(Builder *b, const Node *node, Value *y, int index) {
    Value *zero = node_input(node, index + 1);
    int dtype = node->outputs[0]->type.dtype;
    if (!dtype_is_integer(dtype))
        return NULL;
    return BUILD(b, QuantizeLinear, y, node_input(node, index),
                 zero ? zero : build_scalar(b, dtype, 0));
}

static Value *conversion(Builder *b, Node *node) {
    Op op = node->op == OP_MsQuantizeLinear ? OP_QuantizeLinear : OP_DequantizeLinear;
    Values inputs = VALUES(node_input(node, 0), node_input(node, 1), node_input(node, 2));
    return build_value(b, op, inputs, attrs_for(b, node, op));
}

static Value *binary(Builder *b, Node *node) {
    Value *left = dequantized(b, node, 0), *right = dequantized(b, node, 3);
    Op op = node->op == OP_MsQLinearAdd ? OP_Add : OP_Mul;
    return quantized(b, node, build_value(b, op, VALUES(left, right), NO_ATTRS), 6);
}

static Value *activation(Builder *b, Node *node) {
    Op op = node->op == OP_MsQLinearSigmoid ? OP_Sigmoid : OP_LeakyRelu;
    Value *y = build_value(b, op, VALUES(dequantized(b, node, 0)), attrs_for(b, node, op));
    return quantized(b, node, y, 3);
}

static Value *softmax(Builder *b, Node *node) {
    enum { SINGLE_AXIS_SINCE = 13 };
    Builder defined = *b;
    if (node_int(node, "opset", SINGLE_AXIS_SINCE) < SINGLE_AXIS_SINCE)
        defined.opset = SINGLE_AXIS_SINCE - 1;
    Attrs attrs = ATTRS(attr_int(b->ir, "axis", node_int(node, "axis", -1)));
    return quantized(b, node, BUILD_WITH(&defined, Softmax, attrs, dequantized(b, node, 0)), 3);
}

static Value *average(Builder *b, Node *node) {
    Op op = node->op == OP_MsQLinearAveragePool ? OP_AveragePool : OP_GlobalAveragePool;
    int channels = node_int(node, "channels_last", 0) ? in_rank(node, 0) - 1 : 1;
    Value *x = move_axis(b, dequantized(b, node, 0), channels, 1);
    Value *y = build_value(b, op, VALUES(x), attrs_for(b, node, op));
    return quantized(b, node, move_axis(b, y, 1, channels), 3);
}

static Value *concatenation(Builder *b, Node *node) {
    Value *parts[MOST_PARTS];
    int count = node->input_count / 3;
    if (count > MOST_PARTS)
        return NULL;
    for (int i = 0; i < count; i++)
        parts[i] = dequantized(b, node, 2 + 3 * i);
    Attrs attrs = attrs_for(b, node, OP_Concat);
    return quantized(b, node, build_value(b, OP_Concat, (Values){parts, count}, attrs), 0);
}

static Value *selection(Builder *b, Node *node) {
    Value *chosen = dequantized(b, node, 1), *other = dequantized(b, node, 4);
    return quantized(b, node, BUILD(b, Where, node_input(node, 0), chosen, other), 7);
}

static Value *convolution(Builder *b, Node *node) {
    enum { INPUTS = 9 };
    Value *inputs[INPUTS];
    int channels = node_int(node, "channels_last", 0) ? in_rank(node, 0) - 1 : 1;
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = i ? node_input(node, i) : move_axis(b, node_input(node, 0), channels, 1);
    Attrs attrs = attrs_for(b, node, OP_QLinearConv);
    return move_axis(b, build_value(b, OP_QLinearConv, (Values){inputs, INPUTS}, attrs), 1,
                     channels);
}

static Value *rescaled(Builder *b, Value *sums, Value *left_scale, Value *right_scale) {
    Value *scale = BUILD(b, Mul, left_scale, right_scale);
    return BUILD(b, Mul, build_cast(b, sums, scale->type.dtype), scale);
}

static Value *integer_product(Builder *b, Node *node) {
    enum { LEFT, RIGHT, LEFT_SCALE, RIGHT_SCALE, LEFT_ZERO, RIGHT_ZERO, BIAS };
    if (type_count(in_type(node, LEFT_SCALE)) != 1 || in_type(node, LEFT_SCALE)->dtype != DT_FLOAT)
        return NULL;
    Value *sums = BUILD(b, MatMulInteger, node_input(node, LEFT), node_input(node, RIGHT),
                        node_input(node, LEFT_ZERO), node_input(node, RIGHT_ZERO));
    Value *y = rescaled(b, sums, node_input(node, LEFT_SCALE), node_input(node, RIGHT_SCALE));
    return plus_optional(b, y, node_input(node, BIAS));
}

static Value *dynamic_product(Builder *b, Node *node) {
    enum { LEFT, RIGHT, RIGHT_SCALE, RIGHT_ZERO, BIAS };
    Values input = VALUES(node_input(node, LEFT));
    Value **left = build_node(b, OP_DynamicQuantizeLinear, input, NO_ATTRS, 3)->outputs;
    Value *sums = BUILD(b, MatMulInteger, left[0], node_input(node, RIGHT), left[2],
                        node_input(node, RIGHT_ZERO));
    Value *y = rescaled(b, sums, left[1], node_input(node, RIGHT_SCALE));
    return plus_optional(b, y, node_input(node, BIAS));
}

static Value *gemm(Builder *b, Node *node) {
    enum { LEFT, LEFT_SCALE, LEFT_ZERO, RIGHT, RIGHT_SCALE, RIGHT_ZERO, BIAS, SCALE, ZERO };
    if (in_rank(node, LEFT) != 2 || in_rank(node, RIGHT) != 2 ||
        !node_input(node, SCALE) != !node_input(node, ZERO))
        return NULL;
    Value *left = move_axis(b, node_input(node, LEFT), 0, node_int(node, "transA", 0) != 0);
    Value *right = move_axis(b, node_input(node, RIGHT), 0, node_int(node, "transB", 0) != 0);
    Value *sums = BUILD(b, MatMulInteger, left, right, node_input(node, LEFT_ZERO),
                        node_input(node, RIGHT_ZERO));
    Value *scale = times_number(b, node_input(node, LEFT_SCALE), node_float(node, "alpha", 1));
    sums = plus_optional(b, sums, node_input(node, BIAS));
    Value *y = rescaled(b, sums, scale, node_input(node, RIGHT_SCALE));
    return node_input(node, SCALE) ? quantized(b, node, y, SCALE) : y;
}

#define FORMULAS(ROW)                                                                              \
    ROW(MsDequantizeLinear, 0, conversion)                                                         \
    ROW(MsDynamicQuantizeMatMul, 0, dynamic_product)                                               \
    ROW(MsMatMulIntegerToFloat, 0, integer_product)                                                \
    ROW(MsQGemm, 4, gemm)                                                                          \
    ROW(MsQLinearAdd, 0, binary)                                                                   \
    ROW(MsQLinearAveragePool, 1, average)                                                          \
    ROW(MsQLinearConcat, 0, concatenation)                                                         \
    ROW(MsQLinearConv, 1, convolution)                                                             \
    ROW(MsQLinearGlobalAveragePool, 1, average)                                                    \
    ROW(MsQLinearLeakyRelu, 0, activation)                                                         \
    ROW(MsQLinearMul, 0, binary)                                                                   \
    ROW(MsQLinearSigmoid, 0, activation)                                                           \
    ROW(MsQLinearSoftmax, 0, softmax)                                                              \
    ROW(MsQLinearWhere, 0, selection)                                                              \
    ROW(MsQuantizeLinear, 0, conversion)

static bool unfuse(Node *node, const Attempt *attempt) {
    (void)attempt;
    static const Formula formulas[] = {FORMULAS(FORMULA_ROW)};
    return replace_by_formula(node, formulas);
}

const Cure contrib_quantized_cures[] = {
    FORMULAS(CURE_ROW){0},
};
