/* onnxruntime's fused and quantized forms of standard operators. */
#include "ops/ops.h"

static void infer_fused_conv(Node *node) {
    infer_convolution(node, 1);
}

static void infer_fused_gemm(Node *node) {
    infer_gemm_of(node, 1);
}

static void infer_quantized_gemm(Node *node) {
    enum { RIGHT = 3, OUTPUT_ZERO_POINT = 8 };
    infer_gemm_of(node, RIGHT);
    if (!node_input(node, OUTPUT_ZERO_POINT))
        out_dtype(node, 0, DT_FLOAT);
}

/* `batch` moves the first axis behind the batch axes; `flip` then swaps the last two. */
static Type transposed_input(Node *node, int index, const char *flip, const char *batch) {
    Type type = *in_type(node, index);
    if (!type.dims || type.rank < 2)
        return type;
    Dim *dims = COPY_ARRAY(node_ir(node)->space.scratch, Dim, type.dims, type.rank);
    int row = type.rank - 2;
    for (int i = 0; node_int(node, batch, 0) && i <= row; i++)
        dims[i] = type.dims[i < row ? i + 1 : 0];
    if (node_int(node, flip, 0)) {
        dims[row + 1] = dims[row];
        dims[row] = type.dims[row + 1];
    }
    return tensor_type(type.dtype, type.rank, dims);
}

static void infer_fused_matmul(Node *node) {
    Type a = transposed_input(node, 0, "transA", "transBatchA");
    Type b = transposed_input(node, 1, "transB", "transBatchB");
    infer_product_of(node, &a, &b);
}

static void infer_packed_matmul(Node *node) {
    bool flipped = node->op == OP_MsMatMulBnb4 && !node_int(node, "transB", 1);
    merge_dims(node, in_dim(node, 0, -1), attr_dim(node, flipped ? "N" : "K"),
               "the inner dimensions differ");
    out_resized(node, 0, -1, attr_dim(node, flipped ? "K" : "N"));
}

static void infer_gather_blocks(Node *node) {
    const Type *data = in_type(node, 0);
    int64_t bits = node_int(node, "bits", 4), axis = node_int(node, "gather_axis", 0);
    DimList dims = out_gathered(node, axis);
    /* Bytes hold several elements of the last axis each. */
    if (!dims.count || (data->dtype && data->dtype != DT_UINT8))
        return;
    Dim *last = &dims.items[dims.count - 1];
    bool is_kept = axis != -1 && axis != data->rank - 1;
    *last = data->dtype && bits > 0 && bits <= 8 && is_kept ? dim_mul_int(*last, 8 / bits) : NULL;
}

static void infer_quantized_binary(Node *node) {
    Type type = broadcast_types(node, in_type(node, 0), in_type(node, 3));
    out_shape_like(node, 0, &type);
}

static void infer_quantized_where(Node *node) {
    Type type = broadcast_types(node, in_type(node, 0), in_type(node, 1));
    type = broadcast_types(node, &type, in_type(node, 4));
    out_shape_like(node, 0, &type);
}

static void infer_quantized_concat(Node *node) {
    infer_concat_of(node, 2, 3);
}

/* Where the spatial axes start. */
static int first_spatial(const Node *node) {
    return node_int(node, "channels_last", 0) ? 1 : 2;
}

/* Convolution and pooling with the channels second or last. */
static void infer_quantized_window(Node *node) {
    enum { WEIGHT = 3 };
    if (!require_rank(node, 0, 3, MAX_RANK))
        return;
    int rank = in_rank(node, 0), first = first_spatial(node), channels = first == 1 ? rank - 1 : 1;
    bool convolves = node->op == OP_MsQLinearConv;
    Ints kernel = node_ints(node, "kernel_shape");
    Dim *dims = out_dims(node, 0, rank);
    dims[0] = in_dim(node, 0, 0);
    dims[channels] = convolves ? in_dim(node, WEIGHT, 0) : in_dim(node, 0, channels);
    for (int i = 0; i < rank - 2; i++) {
        Dim extent = i < kernel.count ? dim_of(node, kernel.items[i])
                                      : in_dim(node, WEIGHT, convolves ? i + 2 : MAX_RANK);
        dims[first + i] =
            node->op == OP_MsQLinearGlobalAveragePool
                ? dim_of(node, 1)
                : window_output(node, i, rank - 2, in_dim(node, 0, first + i), extent);
    }
}

static void infer_split_gelu(Node *node) {
    out_resized(node, 0, -1, dim_div_int(in_dim(node, 0, -1), 2));
}

static void infer_skip_layer_normalization(Node *node) {
    enum { SUM = 3 };
    infer_like_input(node);
    for (int i = 1; i < SUM; i++) {
        out_dtype(node, i, DT_FLOAT);
        out_resized(node, i, -1, dim_of(node, 1));
    }
    out_shape_like(node, SUM, in_type(node, 0));
}

static void infer_skip_group_norm(Node *node) {
    infer_like_input(node);
    out_shape_like(node, 1, in_type(node, 0));
}

static void infer_embedding(Node *node) {
    enum { WORDS = 2 };
    require_rank(node, 0, 2, 2);
    require_rank(node, WORDS, 2, 2);
    for (int i = 0; i <= 2; i += 2)
        OUT_SHAPE(node, i, in_dim(node, 0, 0), in_dim(node, 0, 1), in_dim(node, WORDS, 1));
    out_dtype(node, 1, DT_INT32);
    OUT_SHAPE(node, 1, in_dim(node, 0, 0));
}

const OpRule microsoft_rules[] = {
    {OP_MsBiasAdd, 0, infer_like_input, NULL, NULL},
    {OP_MsBiasGelu, 0, infer_like_input, NULL, NULL},
    {OP_MsBiasSoftmax, 0, infer_like_input, NULL, NULL},
    {OP_MsBiasSplitGelu, 0, infer_split_gelu, NULL, NULL},
    {OP_MsEmbedLayerNormalization, 0, infer_embedding, NULL, NULL},
    {OP_MsFastGelu, 0, infer_like_input, NULL, NULL},
    {OP_MsFusedConv, 0, infer_fused_conv, NULL, NULL},
    {OP_MsFusedGemm, 0, infer_fused_gemm, NULL, NULL},
    {OP_MsFusedMatMul, 0, infer_fused_matmul, NULL, NULL},
    {OP_MsGelu, 0, infer_like_input, NULL, NULL},
    {OP_MsGemmFastGelu, 0, infer_fused_matmul, NULL, NULL},
    {OP_MsGroupNorm, 0, infer_like_input, NULL, NULL},
    {OP_MsInverse, 0, infer_like_input, NULL, NULL},
    {OP_MsMoE, 0, infer_like_input, NULL, NULL},
    {OP_MsQuickGelu, 0, infer_like_input, NULL, NULL},
    {OP_MsSimplifiedLayerNormalization, 0, infer_layer_normalization, NULL, NULL},
    {OP_MsSkipGroupNorm, 0, infer_skip_group_norm, NULL, NULL},
    {OP_MsSkipLayerNormalization, 0, infer_skip_layer_normalization, NULL, NULL},
    {OP_MsSkipSimplifiedLayerNormalization, 0, infer_skip_layer_normalization, NULL, NULL},
    {OP_MsTransposeMatMul, 0, infer_fused_matmul, NULL, NULL},
    {OP_MsTrilu, 0, infer_like_input, NULL, NULL},

    {OP_MsDynamicQuantizeLSTM, RULE_QUANTIZES, infer_recurrent, NULL, NULL},
    {OP_MsGatherBlockQuantized, RULE_QUANTIZES, infer_gather_blocks, NULL, NULL},
    {OP_MsMatMulBnb4, RULE_QUANTIZES, infer_packed_matmul, NULL, NULL},
    {OP_MsMatMulNBits, RULE_QUANTIZES, infer_packed_matmul, NULL, NULL},
    {OP_MsQEmbedLayerNormalization, RULE_QUANTIZES, infer_embedding, NULL, NULL},
    {OP_MsQGemm, RULE_QUANTIZES, infer_quantized_gemm, NULL, NULL},
    {OP_MsQLinearAdd, RULE_QUANTIZES, infer_quantized_binary, NULL, NULL},
    {OP_MsQLinearAveragePool, RULE_QUANTIZES, infer_quantized_window, NULL, NULL},
    {OP_MsQLinearConcat, RULE_QUANTIZES, infer_quantized_concat, NULL, NULL},
    {OP_MsQLinearConv, RULE_QUANTIZES, infer_quantized_window, NULL, NULL},
    {OP_MsQLinearGlobalAveragePool, RULE_QUANTIZES, infer_quantized_window, NULL, NULL},
    {OP_MsQLinearLeakyRelu, RULE_QUANTIZES, infer_like_input, NULL, NULL},
    {OP_MsQLinearMul, RULE_QUANTIZES, infer_quantized_binary, NULL, NULL},
    {OP_MsQLinearSigmoid, RULE_QUANTIZES, infer_like_input, NULL, NULL},
    {OP_MsQLinearSoftmax, RULE_QUANTIZES, infer_like_input, NULL, NULL},
    {OP_MsQLinearWhere, RULE_QUANTIZES, infer_quantized_where, NULL, NULL},
    {OP_MsQMoE, RULE_QUANTIZES, infer_like_input, NULL, NULL},
    {0},
};
