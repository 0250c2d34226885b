/* Operators that rescale a tensor and keep its shape. */
#include <math.h>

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

static bool evaluate_layer_normalization(Eval *eval) {
    const Node *node = eval->node;
    const Tensor *in = eval->in[0], *bias = node->input_count > 2 ? eval->in[2] : NULL;
    Tensor *out = eval->out[0];
    if (node->output_count > 1 || !broadcasts_to(eval->in[1], out) ||
        (bias && !broadcasts_to(bias, out)))
        return false;
    const Tensor *scale = broadcast_elements(eval->scratch, eval->in[1], out);
    bias = bias ? broadcast_elements(eval->scratch, bias, out) : NULL;
    int axis = resolve_axis(eval->node, node_int(node, "axis", -1), in->rank);
    int64_t size = span_of(in, axis, in->rank);
    for (int64_t first = 0; first < in->count; first += size) {
        double mean = 0, variance = 0;
        for (int64_t at = first; at < first + size; at++)
            mean += tensor_double(in, at);
        mean /= (double)size;
        for (int64_t at = first; at < first + size; at++)
            variance += pow(tensor_double(in, at) - mean, 2) / (double)size;
        double deviation = sqrt(variance + node_float(node, "epsilon", 1e-5));
        for (int64_t at = first; at < first + size; at++)
            tensor_set_double(out, at,
                              (tensor_double(in, at) - mean) / deviation *
                                      tensor_double(scale, at % scale->count) +
                                  (bias ? tensor_double(bias, at % bias->count) : 0));
    }
    return true;
}

static bool evaluate_softmax(Eval *eval) {
    const Tensor *in = eval->in[0];
    /* Before opset 13, it spans all axes from `axis` on. */
    bool flattens = eval->node->opset < 13;
    int64_t given = node_int(eval->node, "axis", flattens ? 1 : -1);
    /* In 16 bits, the result depends on where a runtime rounds. */
    if (given < -in->rank || given >= in->rank || dtype_bits(in->dtype) < 32)
        return false;
    int axis = resolve_axis(eval->node, given, in->rank), end = flattens ? in->rank : axis + 1;
    int64_t size = span_of(in, axis, end), inner = span_of(in, end, in->rank);
    for (int64_t row = 0; row < in->count / size; row++) {
        int64_t first = row / inner * size * inner + row % inner, stop = first + size * inner;
        double largest = -HUGE_VAL, total = 0;
        for (int64_t at = first; at < stop; at += inner)
            largest = fmax(largest, tensor_double(in, at));
        for (int64_t at = first; at < stop; at += inner)
            total += exp(tensor_double(in, at) - largest);
        if (isnan(total))
            return false;
        for (int64_t at = first; at < stop; at += inner)
            tensor_set_double(eval->out[0], at, exp(tensor_double(in, at) - largest) / total);
    }
    return true;
}

const OpRule normalization_rules[] = {
    {OP_BatchNormalization, 0, infer_per_channel, NULL, NULL},
    {OP_InstanceNormalization, 0, infer_per_channel, NULL, NULL},
    {OP_LayerNormalization, 0, infer_layer_normalization, evaluate_layer_normalization, NULL},
    {OP_RMSNormalization, 0, infer_along_axis, NULL, NULL},
    {OP_GroupNormalization, 0, infer_like_input, NULL, NULL},
    {OP_MeanVarianceNormalization, 0, infer_like_input, NULL, NULL},
    {OP_LRN, 0, infer_like_input, NULL, NULL},
    {OP_LpNormalization, 0, infer_along_axis, NULL, NULL},
    {OP_Softmax, 0, infer_along_axis, evaluate_softmax, NULL},
    {OP_LogSoftmax, 0, infer_along_axis, NULL, NULL},
    {OP_Hardmax, 0, infer_along_axis, NULL, NULL},
    {0},
};
