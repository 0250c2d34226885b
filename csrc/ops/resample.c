/* Resize of constants, such as a table of positions, one axis at a time. */
#include <math.h>

#include "ops/resize.h"

enum { MAX_TAPS = 4 };

typedef struct Axis {
    int64_t before, after;
    double scale;
} Axis;

/* The input positions that one output position mixes. */
typedef struct Taps {
    int count;
    int64_t first;
    double weights[MAX_TAPS];
} Taps;

typedef struct Method {
    const char *mode, *coordinates, *rounding;
    double cubic;
    bool excludes_outside;
} Method;

/* NaN where runtimes differ. */
static double source_of(const Method *method, Axis axis, int64_t index) {
    double x = (double)index, centered = (x + 0.5) / axis.scale - 0.5;
    if (same_string(method->coordinates, "asymmetric"))
        return x / axis.scale;
    if (same_string(method->coordinates, "half_pixel"))
        return centered;
    if (same_string(method->coordinates, "pytorch_half_pixel") && axis.after > 1)
        return centered;
    /* The standard goes by the output's length before it is rounded down. */
    bool is_whole = fabs(axis.scale * (double)axis.before - (double)axis.after) < 1e-4;
    if (same_string(method->coordinates, "align_corners") && is_whole)
        return axis.after > 1 ? x * (double)(axis.before - 1) / (double)(axis.after - 1) : 0;
    return (double)NAN;
}

static double round_nearest(const Method *method, double x) {
    if (same_string(method->rounding, "floor"))
        return floor(x);
    if (same_string(method->rounding, "ceil"))
        return ceil(x);
    return same_string(method->rounding, "round_prefer_ceil") ? floor(x + 0.5) : ceil(x - 0.5);
}

/* Runtimes work in float32, so next to a step they may land on either side, unless the arithmetic
 * is exact. */
static bool is_near_step(const Method *method, Axis axis, double x) {
    double slack = 1e-6 * (fabs(x) + 1);
    bool is_exact = axis.scale * 256 == floor(axis.scale * 256) && x * 256 == floor(x * 256);
    return x != 0 && !is_exact &&
           round_nearest(method, x - slack) != round_nearest(method, x + slack);
}

double cubic_weight(double distance, double a) {
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/* No taps where runtimes differ. */
static Taps taps_at(const Method *method, Axis axis, int64_t index) {
    double x = source_of(method, axis, index), base = floor(x), total = 0;
    if (isnan(x))
        return (Taps){0};
    if (same_string(method->mode, "nearest"))
        return (Taps){!is_near_step(method, axis, x), (int64_t)round_nearest(method, x), {1}};
    if (same_string(method->mode, "linear"))
        return (Taps){2, (int64_t)base, {1 - (x - base), x - base}};
    Taps taps = {same_string(method->mode, "cubic") ? MAX_TAPS : 0, (int64_t)base - 1, {0}};
    for (int i = 0; i < taps.count; i++) {
        int64_t at = taps.first + i;
        if (!method->excludes_outside || (at >= 0 && at < axis.before))
            taps.weights[i] = cubic_weight(fabs(x - (double)at), method->cubic);
        total += taps.weights[i];
    }
    for (int i = 0; i < taps.count; i++)
        taps.weights[i] /= total;
    return taps;
}

/* NULL if it declines. */
static Tensor *resample(Arena *scratch, const Method *method, const Tensor *in, int along,
                        Axis axis) {
    int64_t dims[MAX_RANK], inner = span_of(in, along + 1, in->rank), outer = span_of(in, 0, along);
    if (axis.after > MAX_FOLD_BYTES / 32 / (outer * inner))
        return NULL;
    memcpy(dims, in->dims, (size_t)in->rank * sizeof *dims);
    dims[along] = axis.after;
    Tensor *out = tensor_new(scratch, DT_DOUBLE, in->rank, dims);
    for (int64_t index = 0; index < axis.after; index++) {
        Taps taps = taps_at(method, axis, index);
        if (!taps.count)
            return NULL;
        for (int i = 0; i < taps.count; i++) {
            int64_t from = min_int(max_int(taps.first + i, 0), axis.before - 1);
            for (int64_t block = 0; block < outer; block++)
                for (int64_t at = 0; at < inner; at++)
                    ((double *)out->data)[(block * axis.after + index) * inner + at] +=
                        taps.weights[i] *
                        tensor_double(in, (block * axis.before + from) * inner + at);
        }
    }
    return out;
}

bool evaluate_resize(Eval *eval) {
    const Node *node = eval->node;
    const Tensor *image = eval->in[0];
    const Tensor *scales = resize_scales(node) ? value_tensor(resize_scales(node)) : NULL;
    Tensor *out = eval->out[0];
    if (node->opset < 11 || !dtype_is_float(image->dtype) || !image->count ||
        node_int(node, "antialias", 0) || (scales && node_attr(node, "axes")) ||
        !node_string_is(node, "keep_aspect_ratio_policy", "stretch", "stretch"))
        return false;
    Method method = {node_string(node, "mode", "nearest"),
                     node_string(node, "coordinate_transformation_mode", "half_pixel"),
                     node_string(node, "nearest_mode", ""),
                     node_float(node, "cubic_coeff_a", -0.75),
                     node_int(node, "exclude_outside", 0)};
    if (same_string(method.coordinates, "tf_crop_and_resize"))
        return false;
    for (int i = 0; image && i < out->rank; i++) {
        Axis axis = {image->dims[i], out->dims[i], (double)out->dims[i] / (double)image->dims[i]};
        if (scales)
            axis.scale = tensor_double(scales, i);
        if (axis.before != axis.after)
            image = resample(eval->scratch, &method, image, i, axis);
        else if (axis.scale != 1)
            return false; /* some runtimes resample this axis, and some copy it */
    }
    for (int64_t at = 0; image && at < out->count; at++) {
        if (!isfinite(tensor_double(image, at)))
            return false;
        tensor_set_double(out, at, tensor_double(image, at));
    }
    return image != NULL;
}
