/* Fourier transforms, and the windows and filters that go with them. */
#include <math.h>

#include "ops/ops.h"

static Dim unique_bins(Dim length) {
    return dim_add_int(dim_div_int(length, 2), 1);
}

static void infer_dft(Node *node) {
    enum { LENGTH = 1, AXIS = 2 };
    if (!require_rank(node, 0, 2, MAX_RANK))
        return;
    bool onesided = node_int(node, "onesided", 0);
    bool to_real = onesided && node_int(node, "inverse", 0);
    int rank = in_rank(node, 0);
    int64_t given = node->opset < 20 ? node_int(node, "axis", 1) : -2;
    bool is_known = !node_input(node, AXIS) || dim_value(in_scalar(node, AXIS), &given);
    int axis = is_known ? resolve_axis(node, given, rank) : -1;
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank && (is_known || !(onesided || node_input(node, LENGTH))); i++)
        dims[i] = in_dim(node, 0, i);
    if (axis >= 0) {
        Dim whole = to_real ? dim_mul_int(dim_add_int(dims[axis], -1), 2) : dims[axis];
        Dim length = node_input(node, LENGTH) ? in_scalar(node, LENGTH) : whole;
        dims[axis] = onesided && !to_real ? unique_bins(length) : length;
    }
    dims[rank - 1] = dim_of(node, to_real ? 1 : 2);
}

static void infer_stft(Node *node) {
    enum { STEP = 1, WINDOW = 2, LENGTH = 3 };
    Dim samples = in_dim(node, 0, 1);
    Dim length = node_input(node, WINDOW) || node_input(node, LENGTH)
                     ? merge_dims(node, in_dim(node, WINDOW, 0), in_scalar(node, LENGTH),
                                  "the window is not as long as a frame")
                     : samples;
    Dim frames = dim_add_int(dim_div(dim_sub(samples, length), in_scalar(node, STEP)), 1);
    OUT_SHAPE(node, 0, in_dim(node, 0, 0), frames,
              node_int(node, "onesided", 1) ? unique_bins(length) : length, dim_of(node, 2));
}

static void infer_window(Node *node) {
    out_dtype(node, 0, node_int(node, "output_datatype", DT_FLOAT));
    OUT_SHAPE(node, 0, in_scalar(node, 0));
}

/* a - b cos(t) + c cos(2t) */
static bool fill_window(Eval *eval, double a, double b, double c) {
    Tensor *out = eval->out[0];
    int64_t period = out->count - !node_int(eval->node, "periodic", 1);
    if (!period || !dtype_is_float(out->dtype))
        return false;
    for (int64_t i = 0; i < out->count; i++) {
        double angle = 2 * acos(-1) * (double)i / (double)period;
        tensor_set_double(out, i, a - b * cos(angle) + c * cos(2 * angle));
    }
    return true;
}

static bool evaluate_hann(Eval *eval) {
    return fill_window(eval, 0.5, 0.5, 0);
}

static bool evaluate_hamming(Eval *eval) {
    if (eval->node->opset < 29)
        return fill_window(eval, 25.0 / 46, 21.0 / 46, 0);
    return fill_window(eval, node_float(eval->node, "alpha", 0.54),
                       node_float(eval->node, "beta", 0.46), 0);
}

static bool evaluate_blackman(Eval *eval) {
    return fill_window(eval, 0.42, 0.5, 0.08);
}

static void infer_mel_weights(Node *node) {
    out_dtype(node, 0, node_int(node, "output_datatype", DT_FLOAT));
    OUT_SHAPE(node, 0, unique_bins(in_scalar(node, 1)), in_scalar(node, 0));
}

const OpRule signal_rules[] = {
    {OP_DFT, 0, infer_dft, NULL, NULL},
    {OP_STFT, 0, infer_stft, NULL, NULL},
    {OP_HannWindow, 0, infer_window, evaluate_hann, NULL},
    {OP_HammingWindow, 0, infer_window, evaluate_hamming, NULL},
    {OP_BlackmanWindow, 0, infer_window, evaluate_blackman, NULL},
    {OP_MelWeightMatrix, 0, infer_mel_weights, NULL, NULL},
    {0},
};
