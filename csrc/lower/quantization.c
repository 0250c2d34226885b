/* Quantization. What an older version cannot say becomes the arithmetic that defines it. */
#include "lower/positions.h"

enum { SCALE = 1, ZERO_POINT = 2 };

static bool is_per_tensor(const Node *node) {
    return type_count(in_type(node, SCALE)) == 1;
}

/* The scale or the zero point, in a shape that broadcasts against the data. */
static Value *build_parameter(Builder *b, Node *node, int index, int axis) {
    Value *parameter = build_cast(b, node_input(node, index), DT_FLOAT);
    int64_t block = node_int(node, "block_size", 0), later[MAX_RANK];
    if (is_per_tensor(node))
        return build_reshape(b, parameter, (Ints){later, 0});
    if (block > 0) {
        Value *steps = build_range(b, build_scalar_size(b, node_input(node, 0), axis));
        return build_gather(b, parameter, BUILD(b, Div, steps, build_int(b, block)), axis);
    }
    int count = in_rank(node, 0) - axis - 1;
    for (int i = 0; i < count; i++)
        later[i] = i + 1;
    return count ? build_unsqueeze(b, parameter, (Ints){later, count}) : parameter;
}

static Value *build_quantized(Builder *b, Value *x, Value *scale, Value *zero_point, int dtype) {
    double levels = 1 << dtype_bits(dtype), least = dtype_is_signed(dtype) ? -levels / 2 : 0;
    Value *steps = BUILD(b, Round, BUILD(b, Div, x, scale));
    steps = zero_point ? BUILD(b, Add, steps, zero_point) : steps;
    Value *lowest = build_scalar(b, DT_FLOAT, least);
    return BUILD(b, Clip, steps, lowest, build_scalar(b, DT_FLOAT, least + levels - 1));
}

Value *build_linear_quantization(Builder *b, Node *node, Value *x) {
    int axis = axis_within(node_int(node, "axis", 1), in_rank(node, 0));
    if (!is_per_tensor(node) && (axis < 0 || in_rank(node, SCALE) < 1))
        return NULL;
    x = build_cast(b, x, DT_FLOAT);
    Value *scale = build_parameter(b, node, SCALE, axis);
    Value *zero = node_input(node, ZERO_POINT) ? build_parameter(b, node, ZERO_POINT, axis) : NULL;
    if (node->op == OP_QuantizeLinear)
        return build_quantized(b, x, scale, zero, node->outputs[0]->type.dtype);
    return BUILD(b, Mul, zero ? BUILD(b, Sub, x, zero) : x, scale);
}

static const char *decompose_linear(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    bool quantizes = node->op == OP_QuantizeLinear;
    int dtype = node->outputs[0]->type.dtype, stored = quantizes ? dtype : in_type(node, 0)->dtype;
    if (!dtype || !dtype_is_integer(stored) || (quantizes && dtype_bits(stored) > 16))
        return "it has no exact form there, unless it works on integers of 8 bits or more";
    Value *result = build_linear_quantization(&b, node, node_input(node, 0));
    if (!result)
        return "the rank of its input and that of its scale must be known";
    return replace_outputs(node, VALUES(build_cast(&b, result, dtype)));
}

static const char *per_axis_down(Node *node, Goal goal) {
    if (!is_per_tensor(node))
        return decompose_linear(node, goal);
    Builder b = dialect_at(node);
    for (int i = SCALE; i <= ZERO_POINT; i++)
        if (in_rank(node, i) > 0)
            node_set_input(node, i, build_squeeze(&b, node_input(node, i), INTS(0)));
    node_remove_attr(node, "axis");
    return NULL;
}

static const char *saturate_down(Node *node, Goal goal) {
    (void)goal;
    if (dtype_is_integer(node->outputs[0]->type.dtype))
        node_remove_attr(node, "saturate");
    return NULL;
}

/* At opsets 19 to 22, the data and the scale have one type. */
static const char *one_type_up(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    node_set_input(node, 0, build_cast(&b, node_input(node, 0), DT_FLOAT));
    return NULL;
}

static const char *blocks_down(Node *node, Goal goal) {
    bool quantizes = node->op == OP_QuantizeLinear;
    int stored = quantizes ? node->outputs[0]->type.dtype : in_type(node, 0)->dtype;
    if (node_int(node, "block_size", 0) || dtype_bits(stored) == 16)
        return decompose_linear(node, goal);
    if (!node_int(node, "output_dtype", 0))
        return NULL;
    if (!node_input(node, ZERO_POINT) && stored != DT_UINT8) {
        Builder b = dialect_at(node);
        Value *shape = BUILD(&b, Shape, node_input(node, SCALE));
        Value *zeros = BUILD(&b, ConstantOfShape, shape);
        node_set_input(node, ZERO_POINT, build_cast(&b, zeros, stored));
    }
    node_remove_attr(node, "output_dtype");
    return NULL;
}

/* The attribute that names the type of the arithmetic, which otherwise is the scale's. */
static const char *precision_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    bool quantizes = node->op == OP_QuantizeLinear;
    const char *attribute = quantizes ? "precision" : "output_dtype";
    int64_t given = node_int(node, attribute, 0),
            dtype = given ? given : in_type(node, SCALE)->dtype;
    if (dtype <= 0 || dtype >= DT_COUNT)
        return "the type of its scale must be known";
    for (int i = quantizes ? 0 : SCALE; i <= SCALE; i++)
        node_set_input(node, i, build_cast(&b, node_input(node, i), (int)dtype));
    node_remove_attr(node, attribute);
    return NULL;
}

static const char *decompose_dynamic(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *zero = build_scalar(&b, DT_FLOAT, 0);
    Attrs to_scalar = ATTRS(attr_int(b.ir, "keepdims", 0));
    Value *least = BUILD(&b, Min, BUILD_WITH(&b, ReduceMin, to_scalar, x), zero);
    Value *most = BUILD(&b, Max, BUILD_WITH(&b, ReduceMax, to_scalar, x), zero);
    Value *range = BUILD(&b, Sub, most, least);
    Value *scale = BUILD(&b, Div, range, build_scalar(&b, DT_FLOAT, UINT8_MAX));
    /* All zeros would give no scale; onnxruntime then takes 1. */
    Value *has_range = BUILD(&b, Greater, range, zero);
    scale = BUILD(&b, Where, has_range, scale, build_scalar(&b, DT_FLOAT, 1));
    Value *zero_point = build_quantized(&b, BUILD(&b, Neg, least), scale, NULL, DT_UINT8);
    zero_point = build_cast(&b, zero_point, DT_UINT8);
    Value *result = BUILD(&b, QuantizeLinear, x, scale, zero_point);
    return replace_outputs(node, VALUES(result, scale, zero_point));
}

static const char *decompose_integer_product(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *sides[2];
    for (int i = 0; i < 2; i++) {
        Value *zero_point = node_input(node, i + 2);
        sides[i] = build_cast(&b, node_input(node, i), DT_INT32);
        if (!zero_point)
            continue;
        if (!zero_point->type.dims)
            return "the ranks of its zero points must be known";
        /* A vector has an entry for each row of the left side, or each column of the right. */
        if (!i && zero_point->type.rank == 1)
            zero_point = type_count(&zero_point->type) == 1
                             ? zero_point
                             : build_unsqueeze(&b, zero_point, INTS(1));
        sides[i] = BUILD(&b, Sub, sides[i], build_cast(&b, zero_point, DT_INT32));
    }
    return replace_outputs(node, VALUES(BUILD(&b, MatMul, sides[0], sides[1])));
}

#define PER_AXIS "scales per axis become arithmetic"
#define BLOCKS "blocks and 16-bit integers become arithmetic; no 4-bit types"

const Lowering quantization_lowerings[] = {
    {OP_DequantizeLinear, 10, decompose_linear, NULL, 7, NULL},
    {OP_DequantizeLinear, 13, per_axis_down, NULL, 0, PER_AXIS},
    {OP_DequantizeLinear, 21, blocks_down, NULL, 0, BLOCKS},
    {OP_DequantizeLinear, 23, precision_down, NULL, 0, NULL},
    {OP_DynamicQuantizeLinear, 11, decompose_dynamic, NULL, 9, NULL},
    {OP_MatMulInteger, 10, decompose_integer_product, NULL, 9, NULL},
    {OP_QuantizeLinear, 10, decompose_linear, NULL, 9, NULL},
    {OP_QuantizeLinear, 13, per_axis_down, NULL, 0, PER_AXIS},
    {OP_QuantizeLinear, 19, saturate_down, one_type_up, 0, NULL},
    {OP_QuantizeLinear, 21, blocks_down, NULL, 0, BLOCKS},
    {OP_QuantizeLinear, 23, precision_down, NULL, 0, NULL},
    {0},
};
