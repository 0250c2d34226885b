/* Operators that rescale a tensor and keep its shape. */
#include "ops/ops.h"

static void infer_per_channel(Node *node) {
    infer_like_input(node);
    if (!node_int(node, "spatial", 1))
        return;
    for (int i = 1; i < node->input_count && in_rank(node, 0) > 1; i++)
        if (require_rank(node, i, 1, 1))
            merge_dims(node, in_dim(node, 0, 1), in_dim(node, i, 0),
                       "a parameter is for another number of channels");
    for (int i = 1; i < node->output_count; i++)
        out_shape_like(node, i, in_type(node, 3));
}

void infer_layer_normalization(Node *node) {
    int rank = in_rank(node, 0);
    int axis = rank < 0 ? -1 : resolve_axis(node, node_int(node, "axis", -1), rank);
    infer_like_input(node);
    for (int output = 1; output < node->output_count; output++) {
        out_dtype(node, output, node_int(node, "stash_type", DT_FLOAT));
        Dim *dims = axis < 0 ? NULL : out_dims(node, output, rank);
        for (int i = 0; dims && i < rank; i++)
            dims[i] = i < axis ? in_dim(node, 0, i) : dim_of(node, 1);
    }
}

static void infer_along_axis(Node *node) {
    if (in_rank(node, 0) >= 0 && node_attr(node, "axis"))
        resolve_axis(node, node_int(node, "axis", 0), in_rank(node, 0));
    infer_like_input(node);
}

const OpRule normalization_rules[] = {
    {OP_BatchNormalization, 0, infer_per_channel, NULL, NULL},
    {OP_InstanceNormalization, 0, infer_per_channel, NULL, NULL},
    {OP_LayerNormalization, 0, infer_layer_normalization, NULL, NULL},
    {OP_RMSNormalization, 0, infer_along_axis, NULL, NULL},
    {OP_GroupNormalization, 0, infer_like_input, NULL, NULL},
    {OP_MeanVarianceNormalization, 0, infer_like_input, NULL, NULL},
    {OP_LRN, 0, infer_like_input, NULL, NULL},
    {OP_LpNormalization, 0, infer_along_axis, NULL, NULL},
    {OP_Softmax, 0, infer_along_axis, NULL, NULL},
    {OP_LogSoftmax, 0, infer_along_axis, NULL, NULL},
    {OP_Hardmax, 0, infer_along_axis, NULL, NULL},
    {0},
};
