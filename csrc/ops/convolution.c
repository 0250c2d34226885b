/* Operators that slide a window. */
#include <math.h>

#include "ops/ops.h"

/* Checks the lists that shape the window, so that the arithmetic below cannot overflow. */
static bool has_sound_window(Node *node, int spatial_rank) {
    static const struct {
        const char *name;
        int per_axis;
        int64_t lowest;
    } lists[] = {{"kernel_shape", 1, 1},
                 {"strides", 1, 1},
                 {"dilations", 1, 1},
                 {"output_padding", 1, 0},
                 {"pads", 2, -INT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Ints list = node_ints(node, lists[i].name);
        bool sound = !list.count || list.count == lists[i].per_axis * spatial_rank;
        for (int j = 0; j < list.count; j++)
            sound &= list.items[j] >= lists[i].lowest && list.items[j] <= INT32_MAX;
        if (!sound)
            shape_conflict(node, arena_format(node_ir(node)->space.scratch,
                                              "'%s' does not suit the input", lists[i].name));
    }
    return !node->fault;
}

static bool pads_to_same(const Node *node) {
    return after_prefix(node_string(node, "auto_pad", ""), "SAME") != NULL;
}

static Dim window_extent(const Node *node, int axis, Dim kernel) {
    int64_t dilation = ints_at(node_ints(node, "dilations"), axis, 1);
    return dim_add_int(dim_mul_int(dim_add_int(kernel, -1), dilation), 1);
}

/* How many windows fit, where `room` is what the first leaves. The standard gives none for a
 * window a little larger than its input, and onnxruntime's pools give one. */
static Dim count_pooled(const Node *node, Dim room, int64_t stride) {
    Dim standard = dim_add_int(dim_div_int(room, stride), 1);
    if (dim_at_most(room, -1) && dim_at_least(room, 1 - stride))
        return NULL;
    if (node_ir(node)->dims->smallest_input || stride == 1 || dim_at_least(room, 0))
        return standard;
    return dim_max(standard, dim_less(dim_of(node, -stride), room));
}

Dim window_output(Node *node, int axis, int spatial_rank, Dim size, Dim kernel) {
    if (!has_sound_window(node, spatial_rank))
        return NULL;
    int64_t stride = ints_at(node_ints(node, "strides"), axis, 1);
    bool pools = node->input_count == 1 || node->op == OP_MsQLinearAveragePool;
    Dim extent = window_extent(node, axis, kernel);
    if (pads_to_same(node)) {
        /* onnxruntime pads a dilated pool as if it were not, so no rewrite may rely on its size. */
        bool is_disputed = pools && extent != kernel && !node_ir(node)->dims->smallest_input;
        return is_disputed ? NULL : dim_div_int(dim_add_int(size, stride - 1), stride);
    }
    Ints pads = node_string_is(node, "auto_pad", "", "VALID") ? (Ints){0} : node_ints(node, "pads");
    int64_t before = ints_at(pads, axis, 0), after = ints_at(pads, spatial_rank + axis, 0);
    Dim room = dim_sub(dim_add_int(size, before + after), extent);
    if (!node_int(node, "ceil_mode", 0))
        return pools ? count_pooled(node, room, stride) : dim_add_int(dim_div_int(room, stride), 1);
    /* The last window may overhang, but it must start before the padding at the end. */
    Dim last_start = dim_min(dim_add_int(room, stride - 1), dim_add_int(size, before - 1));
    return dim_add_int(dim_div_int(last_start, stride), 1);
}

static int window_rank(Node *node, int weight_index) {
    int kernel = node_ints(node, "kernel_shape").count;
    int rank = in_rank(node, 0) >= 0 ? in_rank(node, 0) : in_rank(node, weight_index);
    if (rank < 0 && kernel && kernel <= MAX_RANK - 2)
        rank = kernel + 2;
    if (rank < 0)
        return -1;
    require_rank(node, 0, 3, MAX_RANK);
    require_rank(node, weight_index, (int)max_int(rank, 3), rank);
    return !node->fault && has_sound_window(node, rank - 2) ? rank : -1;
}

static Dim kernel_size(const Node *node, int weight_index, int axis) {
    Ints kernel = node_ints(node, "kernel_shape");
    return kernel.count ? dim_of(node, kernel.items[axis]) : in_dim(node, weight_index, axis + 2);
}

void infer_convolution(Node *node, int weight_index) {
    int rank = window_rank(node, weight_index);
    if (rank < 0)
        return;
    merge_dims(node, in_dim(node, 0, 1),
               dim_mul_int(in_dim(node, weight_index, 1), node_int(node, "group", 1)),
               "the weight is for another number of channels");
    Dim *dims = out_dims(node, 0, rank);
    dims[0] = in_dim(node, 0, 0);
    dims[1] = in_dim(node, weight_index, 0);
    for (int i = 2; i < rank; i++) {
        dims[i] = window_output(node, i - 2, rank - 2, in_dim(node, 0, i),
                                kernel_size(node, weight_index, i - 2));
        if (!node_ir(node)->speculation && !pads_to_same(node))
            dim_assume_at_least(dims[i], 1);
    }
}

static void infer_conv(Node *node) {
    infer_convolution(node, 1);
}

/* Adds one weight times the pixels under it to a plane of the output. */
static void add_tap(float *to, const float *from, float weight, const int64_t *out,
                    const int64_t *in, const int64_t *strides, const int64_t *shift) {
    for (int64_t y = 0; y < out[0]; y++) {
        int64_t row = y * strides[0] + shift[0];
        for (int64_t x = 0; row >= 0 && row < in[0] && x < out[1]; x++) {
            int64_t column = x * strides[1] + shift[1];
            if (column >= 0 && column < in[1])
                to[y * out[1] + x] += weight * from[row * in[1] + column];
        }
    }
}

/* For images in float32, such as the zero flow that an iterative model starts from. */
static bool evaluate_conv(Eval *eval) {
    const Node *node = eval->node;
    const Tensor *x = eval->in[0], *w = eval->in[1],
                 *bias = node->input_count > 2 ? eval->in[2] : NULL;
    Tensor *y = eval->out[0];
    int64_t channels = y->dims[1], groups = node_int(node, "group", 1);
    if (y->dtype != DT_FLOAT || y->rank != 4 || !w->count ||
        !node_string_is(node, "auto_pad", "NOTSET", "NOTSET") || groups < 1 || channels % groups ||
        (bias && bias->count != channels) || w->count / channels > MAX_FOLD_STEPS / 16 / y->count)
        return false;
    eval->scratch->trap->work += (uint64_t)(w->count / channels * y->count * 16);
    Ints pads = node_ints(node, "pads"), dilations = node_ints(node, "dilations");
    int64_t strides[2], taps = span_of(w, 2, 4), plane = span_of(y, 2, 4);
    for (int i = 0; i < 2; i++) {
        strides[i] = ints_at(node_ints(node, "strides"), i, 1);
        if (ints_at(node_ints(node, "kernel_shape"), i, w->dims[2 + i]) != w->dims[2 + i])
            return false;
    }
    for (int64_t at = 0; at < y->dims[0] * channels; at++) {
        int64_t c = at % channels,
                first = at / channels * x->dims[1] + c / (channels / groups) * w->dims[1];
        float *to = (float *)y->data + at * plane;
        for (int64_t i = 0; bias && i < plane; i++)
            to[i] = ((const float *)bias->data)[c];
        for (int64_t k = 0; k < w->dims[1] * taps; k++) {
            float weight = ((const float *)w->data)[c * w->dims[1] * taps + k];
            int64_t shift[] = {k % taps / w->dims[3] * ints_at(dilations, 0, 1) -
                                   ints_at(pads, 0, 0),
                               k % w->dims[3] * ints_at(dilations, 1, 1) - ints_at(pads, 1, 0)};
            if (!isfinite(weight)) /* runtimes differ on whether it meets the padding */
                return false;
            add_tap(to, (const float *)x->data + (first + k / taps) * span_of(x, 2, 4), weight,
                    y->dims + 2, x->dims + 2, strides, shift);
        }
    }
    return true;
}

static Dim transposed_output(const Node *node, int axis, int spatial_rank) {
    Ints shape = node_ints(node, "output_shape"), pads = node_ints(node, "pads");
    if (shape.count >= spatial_rank)
        return dim_of(node, shape.items[shape.count - spatial_rank + axis]);
    Dim size = in_dim(node, 0, axis + 2);
    int64_t stride = ints_at(node_ints(node, "strides"), axis, 1);
    int64_t extra = ints_at(node_ints(node, "output_padding"), axis, 0);
    Dim full = dim_add(dim_add_int(dim_mul_int(size, stride), extra - stride),
                       window_extent(node, axis, kernel_size(node, 1, axis)));
    if (pads_to_same(node)) /* where the window is shorter than the stride, runtimes differ */
        return dim_le(dim_mul_int(size, stride), full) ? dim_mul_int(size, stride) : NULL;
    if (node_string_is(node, "auto_pad", "", "VALID"))
        return full;
    return dim_add_int(full, -ints_at(pads, axis, 0) - ints_at(pads, spatial_rank + axis, 0));
}

static void infer_conv_transpose(Node *node) {
    int rank = window_rank(node, 1);
    if (rank < 0)
        return;
    merge_dims(node, in_dim(node, 0, 1), in_dim(node, 1, 0),
               "the weight is for another number of channels");
    Dim *dims = out_dims(node, 0, rank);
    dims[0] = in_dim(node, 0, 0);
    dims[1] = dim_mul_int(in_dim(node, 1, 1), node_int(node, "group", 1));
    for (int i = 2; i < rank; i++)
        dims[i] = transposed_output(node, i - 2, rank - 2);
}

enum { NO_WEIGHT = INT32_MAX };

static void infer_pool(Node *node) {
    int rank = window_rank(node, NO_WEIGHT);
    if (rank < 0)
        return;
    /* A pool fails on an empty image. */
    for (int i = 2; i < rank && !node_ir(node)->speculation; i++)
        dim_assume_at_least(in_dim(node, 0, i), 1);
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank; i++)
        dims[i] = i < 2 ? in_dim(node, 0, i)
                        : window_output(node, i - 2, rank - 2, in_dim(node, 0, i),
                                        kernel_size(node, NO_WEIGHT, i - 2));
    out_shape_like(node, 1, &node->outputs[0]->type);
}

static void infer_global_pool(Node *node) {
    if (!require_rank(node, 0, 2, MAX_RANK))
        return;
    Dim *dims = out_dims(node, 0, in_rank(node, 0));
    for (int i = 0; i < in_rank(node, 0); i++)
        dims[i] = i < 2 ? in_dim(node, 0, i) : dim_of(node, 1);
}

static void infer_max_unpool(Node *node) {
    int rank = window_rank(node, NO_WEIGHT);
    if (rank < 0 || !node_ints(node, "kernel_shape").count)
        return;
    DimList shape = value_list(node_input(node, 2));
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank; i++) {
        if (i < 2)
            dims[i] = in_dim(node, 0, i);
        else if (!node_input(node, 2))
            dims[i] = transposed_output(node, i - 2, rank - 2);
        else if (shape.count == rank)
            dims[i] = shape.items[i];
    }
}

static void infer_causal_conv(Node *node) {
    require_rank(node, 0, 3, 3);
    require_rank(node, 1, 3, 3);
    Dim channels = merge_dims(node, in_dim(node, 0, 1), in_dim(node, 1, 0),
                              "the weight is for another number of channels");
    Dim history = dim_mul_int(dim_add_int(in_dim(node, 1, 2), -1), node_int(node, "dilation", 1));
    OUT_SHAPE(node, 0, in_dim(node, 0, 0), channels, in_dim(node, 0, 2));
    OUT_SHAPE(node, 1, in_dim(node, 0, 0), channels, history);
}

static void infer_col2im(Node *node) {
    DimList image = value_list(node_input(node, 1)), block = value_list(node_input(node, 2));
    int spatial_rank = image.items ? image.count : block.count;
    require_rank(node, 0, 3, 3);
    if (!spatial_rank)
        return;
    Dim *dims = out_dims(node, 0, spatial_rank + 2);
    dims[0] = in_dim(node, 0, 0);
    if (block.items)
        dims[1] =
            dim_div(in_dim(node, 0, 1), dim_product(node_ir(node)->dims, block.items, block.count));
    for (int i = 0; image.items && i < image.count; i++)
        dims[i + 2] = image.items[i];
}

const OpRule convolution_rules[] = {
    {OP_Conv, 0, infer_conv, evaluate_conv, NULL},
    {OP_DeformConv, 0, infer_conv, NULL, NULL},
    {OP_ConvTranspose, 0, infer_conv_transpose, NULL, NULL},
    {OP_MaxPool, 0, infer_pool, NULL, NULL},
    {OP_AveragePool, 0, infer_pool, NULL, NULL},
    {OP_LpPool, 0, infer_pool, NULL, NULL},
    {OP_GlobalAveragePool, 0, infer_global_pool, NULL, NULL},
    {OP_GlobalMaxPool, 0, infer_global_pool, NULL, NULL},
    {OP_GlobalLpPool, 0, infer_global_pool, NULL, NULL},
    {OP_MaxUnpool, 0, infer_max_unpool, NULL, NULL},
    {OP_CausalConvWithState, 0, infer_causal_conv, NULL, NULL},
    {OP_Col2Im, 0, infer_col2im, NULL, NULL},
    {0},
};
