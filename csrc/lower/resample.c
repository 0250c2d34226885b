#include "lower/resample.h"

int resize_list_index(const Node *node, int axis) {
    Ints axes = node_ints(node, "axes");
    for (int i = 0; i < axes.count; i++)
        if (axes.items[i] == axis || axes.items[i] == axis - in_rank(node, 0))
            return i;
    return axes.count ? -1 : axis;
}

static Value *input_length(Builder *b, const Node *node, int axis, int dtype) {
    return build_cast(b, build_scalar_size(b, node_input(node, 0), axis), dtype);
}

/* An empty axis counts as 1, so that the ratio is finite. */
static Value *size_ratio(Builder *b, const Node *node, int axis) {
    Value *size = element_at(b, resize_sizes(node), resize_list_index(node, axis));
    Value *after = at_least(b, build_cast(b, size, DT_FLOAT), 1);
    return BUILD(b, Div, after, at_least(b, input_length(b, node, axis, DT_FLOAT), 1));
}

static Value *common_scale(Builder *b, const Node *node) {
    Op choice =
        node_string_is(node, "keep_aspect_ratio_policy", "", "not_larger") ? OP_Min : OP_Max;
    Value *scale = NULL;
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        if (resize_list_index(node, axis) < 0)
            continue;
        Value *ratio = size_ratio(b, node, axis);
        scale = scale ? build_value(b, choice, VALUES(scale, ratio), NO_ATTRS) : ratio;
    }
    return scale;
}

Stretch build_stretch(Builder *b, const Node *node, int axis) {
    int index = resize_list_index(node, axis);
    bool is_rounded = resize_keeps_aspect_ratio(node);
    if (resize_sizes(node) && !is_rounded) {
        Value *size = element_at(b, resize_sizes(node), index);
        return (Stretch){size_ratio(b, node, axis), size};
    }
    Value *scale = is_rounded ? common_scale(b, node) : element_at(b, resize_scales(node), index);
    Value *length = BUILD(b, Mul, scale, input_length(b, node, axis, DT_FLOAT));
    return (Stretch){scale, build_cast(b, offset_by(b, length, is_rounded ? 0.5 : 0), DT_INT64)};
}

/* Scalars of the type in which coordinates are computed, and the positions in the output. */
typedef struct Ruler {
    Value *before, *after, *scale, *targets;
} Ruler;

static Value *asymmetric(Builder *b, Ruler ruler) {
    return BUILD(b, Div, ruler.targets, ruler.scale);
}

static Value *pixel_centers(Builder *b, Ruler ruler) {
    return BUILD(b, Div, offset_by(b, ruler.targets, 0.5), ruler.scale);
}

static Value *half_pixel(Builder *b, Ruler ruler) {
    return offset_by(b, pixel_centers(b, ruler), -0.5);
}

static Value *pytorch_half_pixel(Builder *b, Ruler ruler) {
    Value *is_long = BUILD(b, Greater, ruler.after, build_number_like(b, ruler.after, 1));
    Value *factor = build_cast(b, is_long, ruler.after->type.dtype);
    return BUILD(b, Mul, half_pixel(b, ruler), factor);
}

static Value *half_pixel_symmetric(Builder *b, Ruler ruler) {
    Value *uncovered = BUILD(b, Sub, ruler.before, BUILD(b, Div, ruler.after, ruler.scale));
    Value *margin = times_number(b, uncovered, 0.5);
    return BUILD(b, Add, half_pixel(b, ruler), margin);
}

/* A scale of 1 leaves the axis alone, where the formula would shift it. */
static Value *tf_half_pixel_for_nn(Builder *b, Ruler ruler) {
    Value *is_kept = BUILD(b, Equal, ruler.scale, build_number_like(b, ruler.scale, 1));
    return BUILD(b, Where, is_kept, ruler.targets, pixel_centers(b, ruler));
}

static Value *align_corners(Builder *b, Ruler ruler) {
    Value *stretched = BUILD(b, Mul, ruler.targets, offset_by(b, ruler.before, -1));
    return BUILD(b, Div, stretched, at_least(b, offset_by(b, ruler.after, -1), 1));
}

typedef Value *(*Transform)(Builder *b, Ruler ruler);

static Transform find_transform(const Node *node) {
    static const struct {
        const char *name;
        Transform apply;
    } transforms[] = {{"asymmetric", asymmetric},
                      {"half_pixel", half_pixel},
                      {"pytorch_half_pixel", pytorch_half_pixel},
                      {"half_pixel_symmetric", half_pixel_symmetric},
                      {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                      {"align_corners", align_corners}};
    for (size_t i = 0; i < COUNT_OF(transforms); i++)
        if (resize_transform_is(node, transforms[i].name))
            return transforms[i].apply;
    return NULL;
}

static Value *nearest_pixels(Builder *b, const Node *node, Value *sources) {
    const char *rounding = node_string(node, "nearest_mode", "round_prefer_floor");
    if (same_string(rounding, "floor"))
        return rounded_down(b, sources);
    if (same_string(rounding, "ceil"))
        return rounded_up(b, sources);
    /* Dividing by a rounded scale may just miss a tie. onnxruntime allows for as much. */
    const double half = 0.5 + 1e-6;
    if (same_string(rounding, "round_prefer_ceil"))
        return rounded_down(b, offset_by(b, sources, half));
    return rounded_up(b, offset_by(b, sources, -half));
}

static Value *within_axis(Builder *b, Value *pixels, Ruler ruler) {
    Value *first = build_number_like(b, pixels, 0);
    return clamped(b, pixels, first, offset_by(b, ruler.before, -1));
}

static Value *filter_weights(Builder *b, const Node *node, Value *distances) {
    Value *one = build_number_like(b, distances, 1);
    if (resize_mode_is(node, "linear"))
        return at_least(b, BUILD(b, Sub, one, distances), 0);
    /* Each piece is 0 where the other applies. */
    double a = node_float(node, "cubic_coeff_a", -0.75);
    Value *near = near_cubic_weight(b, BUILD(b, Min, distances, one), a);
    Value *beyond = clamped(b, distances, one, build_number_like(b, distances, 2));
    return BUILD(b, Add, near, far_cubic_weight(b, beyond, a));
}

/* Pixels and weights are [output size, taps]. The taps grow as the output shrinks, so the gathered
 * tensor stays a small multiple of the larger of input and output. */
static Value *filter_axis(Builder *b, const Node *node, Value *x, int axis, Ruler ruler,
                          Value *sources) {
    int dtype = sources->type.dtype;
    Value *reach = build_scalar(b, dtype, resize_mode_is(node, "linear") ? 1 : 2), *squeeze = NULL;
    if (node_int(node, "antialias", 0)) {
        squeeze = BUILD(b, Min, ruler.scale, build_scalar(b, dtype, 1));
        reach = rounded_up(b, BUILD(b, Div, reach, squeeze));
    }
    Value *taps = positions(b, build_cast(b, times_number(b, reach, 2), DT_INT64), dtype);
    taps = BUILD(b, Sub, taps, offset_by(b, reach, -1));
    sources = with_trailing_axes(b, sources, 1, 1);
    Value *pixels = BUILD(b, Add, rounded_down(b, sources), taps);
    Value *distances = BUILD(b, Abs, BUILD(b, Sub, pixels, sources));
    if (squeeze)
        distances = BUILD(b, Mul, distances, squeeze);
    Value *weights = filter_weights(b, node, distances), *inside = within_axis(b, pixels, ruler);
    if (node_int(node, "exclude_outside", 0)) {
        Value *moved = BUILD(b, Abs, BUILD(b, Sub, pixels, inside));
        Value *is_inside = BUILD(b, Less, moved, build_scalar(b, dtype, 0.5));
        weights = BUILD(b, Mul, weights, build_cast(b, is_inside, dtype));
    }
    weights = BUILD(b, Div, weights, build_reduce(b, OP_ReduceSum, weights, INTS(1), true));
    weights = with_trailing_axes(b, weights, 2, in_rank(node, 0) - 1 - axis);
    Value *gathered = build_gather(b, x, build_cast(b, inside, DT_INT64), axis);
    return build_reduce(b, OP_ReduceSum, BUILD(b, Mul, gathered, weights), INTS(axis + 1), false);
}

bool leaves_alone(const Node *node, int axis) {
    int index = resize_list_index(node, axis);
    if (index < 0)
        return true;
    const Tensor *scales = value_tensor(resize_scales(node));
    DimList sizes = value_list(resize_sizes(node));
    if (scales)
        return index < scales->count && tensor_double(scales, index) == 1;
    return index < sizes.count && !resize_keeps_aspect_ratio(node) &&
           dim_equal(sizes.items[index], in_dim(node, 0, axis));
}

const char *decompose_resize(Node *node) {
    const char *problem = unfit_for_formula(node, 1);
    if (problem)
        return problem;
    Transform transform = find_transform(node);
    int dtype = in_type(node, 0)->dtype, precise = working_float(dtype);
    bool is_nearest = resize_mode_is(node, "nearest");
    if (!resize_sizes(node) && !resize_scales(node))
        return "it has neither scales nor sizes";
    if (!transform)
        return REASON(node, "with these options, '%s' has no exact form there",
                      node_string(node, "coordinate_transformation_mode", ""));
    if (!is_nearest && !resize_mode_is(node, "linear") && !resize_mode_is(node, "cubic"))
        return "its mode is unknown";
    if (!is_nearest && !dtype_is_float(dtype))
        return "with these options it needs floats, because runtimes round integers differently";

    Builder b = dialect_at(node);
    Value *x = build_cast(&b, node_input(node, 0), is_nearest ? dtype : precise);
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        if (leaves_alone(node, axis))
            continue;
        Stretch stretch = build_stretch(&b, node, axis);
        Ruler ruler = {.before = input_length(&b, node, axis, precise)};
        ruler.after = build_cast(&b, stretch.size, precise);
        ruler.scale = build_cast(&b, stretch.scale, precise);
        ruler.targets = positions(&b, stretch.size, precise);
        Value *sources = transform(&b, ruler);
        if (is_nearest) {
            Value *pixels = within_axis(&b, nearest_pixels(&b, node, sources), ruler);
            x = build_gather(&b, x, build_cast(&b, pixels, DT_INT64), axis);
        } else {
            x = filter_axis(&b, node, x, axis, ruler, sources);
        }
    }
    return replace_outputs(node, VALUES(build_cast(&b, x, dtype)));
}
