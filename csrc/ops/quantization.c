/* Quantized operators. None has an evaluator, so that no weight is ever dequantized. */
#include "ops/ops.h"

static void infer_quantize(Node *node) {
    enum { ZERO_POINT = 2 };
    int64_t dtype = node_int(node, "output_dtype", 0);
    infer_like_input(node);
    if (!node_input(node, ZERO_POINT))
        out_dtype(node, 0, dtype ? dtype : DT_UINT8);
}

static void infer_dequantize(Node *node) {
    int64_t dtype = node_int(node, "output_dtype", 0);
    infer_like_input(node);
    out_dtype(node, 0, dtype ? dtype : in_type(node, 1)->dtype);
}

static void infer_dynamic_quantize(Node *node) {
    infer_like_input(node);
    out_dims(node, 1, 0);
    out_dims(node, 2, 0);
}

static void infer_dequantize_packed(Node *node) {
    DimList shape = node_dim_list(node, "shape", 1);
    out_dtype(node, 0, node_int(node, "output_dtype", DT_FLOAT));
    out_shape(node, 0, shape.count, shape.items);
}

/* The bits that one group of codes takes, or 0 if the attributes do not say. */
static int64_t group_bits(const Node *node) {
    int64_t radix = node_int(node, "radix", 0), states = 1, bits = 0;
    if (radix < 2)
        return node_int(node, "bits", 0);
    for (int64_t i = node_int(node, "group_size", 0); i > 0; i--)
        if (!checked_mul(states, radix, &states))
            return 0;
    for (states--; states; states /= 2)
        bits++;
    return bits;
}

static void infer_pack(Node *node) {
    int64_t dtype = node_int(node, "output_type", DT_UINT8), bits = group_bits(node);
    int64_t group = node_int(node, "group_size", 1);
    out_dtype(node, 0, dtype);
    if (bits < 1 || group < 1 || (dtype != DT_UINT8 && dtype != DT_UINT32)) {
        node_fault(node, FAULT_SIGNATURE, "its attributes describe no packing");
        return;
    }
    int rank = in_rank(node, 0);
    int axis = rank < 0 ? -1 : resolve_axis(node, node_int(node, "axis", -1), rank);
    Dim groups = dim_ceil_div(in_dim(node, 0, axis), dim_of(node, group));
    out_resized(node, 0, axis,
                dim_ceil_div(dim_mul_int(groups, bits), dim_of(node, dtype_bits((int)dtype))));
}

static void infer_unpack(Node *node) {
    out_resized(node, 0, node_int(node, "axis", -1), in_scalar(node, 1));
}

static void infer_integer_conv(Node *node) {
    infer_convolution(node, node->op == OP_QLinearConv ? 3 : 1);
}

static void infer_integer_matmul(Node *node) {
    infer_product_of(node, in_type(node, 0), in_type(node, node->op == OP_QLinearMatMul ? 3 : 1));
}

const OpRule quantization_rules[] = {
    {OP_QuantizeLinear, RULE_QUANTIZES, infer_quantize, NULL, NULL},
    {OP_MsQuantizeLinear, RULE_QUANTIZES, infer_quantize, NULL, NULL},
    {OP_DequantizeLinear, RULE_QUANTIZES, infer_dequantize, NULL, NULL},
    {OP_MsDequantizeLinear, RULE_QUANTIZES, infer_dequantize, NULL, NULL},
    {OP_DynamicQuantizeLinear, RULE_QUANTIZES, infer_dynamic_quantize, NULL, NULL},
    {OP_DequantizePacked, RULE_QUANTIZES, infer_dequantize_packed, NULL, NULL},
    {OP_Pack, RULE_QUANTIZES, infer_pack, NULL, NULL},
    {OP_Unpack, RULE_QUANTIZES, infer_unpack, NULL, NULL},
    {OP_ConvInteger, RULE_QUANTIZES, infer_integer_conv, NULL, NULL},
    {OP_QLinearConv, RULE_QUANTIZES, infer_integer_conv, NULL, NULL},
    {OP_MatMulInteger, RULE_QUANTIZES, infer_integer_matmul, NULL, NULL},
    {OP_QLinearMatMul, RULE_QUANTIZES, infer_integer_matmul, NULL, NULL},
    {OP_MsMatMulIntegerToFloat, RULE_QUANTIZES, infer_integer_matmul, NULL, NULL},
    {OP_MsDynamicQuantizeMatMul, RULE_QUANTIZES, infer_integer_matmul, NULL, NULL},
    {0},
};
