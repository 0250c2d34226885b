/* RoiAlign's half_pixel mode.
 *
 * Shifting the boxes is not enough, because opset 10 also widens each box to one pixel. So every
 * bin, or with a fixed sampling ratio every sample, becomes a box of its own. An empty box is
 * widened to one pixel and sampled at its middle, which reads any single point.
 */
#include <float.h>

#include "lower/coordinates.h"

static const char MODE[] = "coordinate_transformation_mode";
enum { MAX_SAMPLES = 1 << 16 }; /* of one box */

/* Along one axis, for each box and each of its small boxes. */
typedef struct Span {
    Value *start, *end;
} Span;

typedef struct Layout {
    int64_t bins[2]; /* along x and y */
    int64_t ratio;   /* small boxes along each axis of a bin */
    bool is_adaptive;
} Layout;

/* Where the middles of the small boxes lie, in bins. Rows come first, then columns, then samples.
 */
static Value *middles_along(Builder *b, Layout layout, int axis, int dtype) {
    int64_t samples = layout.ratio * layout.ratio;
    int64_t count = layout.bins[0] * layout.bins[1] * samples;
    Tensor *middles = tensor_new(b->ir->space.scratch, dtype, 1, &count);
    for (int64_t i = 0; i < count; i++) {
        int64_t bin = axis ? i / samples / layout.bins[0] : i / samples % layout.bins[0];
        int64_t sample = axis ? i % samples / layout.ratio : i % layout.ratio;
        tensor_set_double(middles, i, (double)bin + ((double)sample + 0.5) / (double)layout.ratio);
    }
    return build_constant(b, middles);
}

/* A bin gets as many samples as its width rounded up. The runtime finds that width again by a
 * subtraction, so it is kept a rounding error away from whole numbers. */
static Span adaptive_span(Builder *b, Value *middles, Value *width) {
    int dtype = width->type.dtype;
    Value *zero = build_scalar(b, dtype, 0), *one = build_scalar(b, dtype, 1);
    Value *samples = rounded_up(b, width), *has_many = BUILD(b, Greater, width, one);
    Value *magnitude = BUILD(b, Add, BUILD(b, Abs, middles), samples);
    Value *margin =
        times_number(b, magnitude, dtype == DT_DOUBLE ? DBL_EPSILON : (double)FLT_EPSILON);
    Value *least = BUILD(b, Add, offset_by(b, samples, -1), margin);
    Value *safe = clamped(b, width, least, BUILD(b, Sub, samples, margin));
    Value *start =
        BUILD(b, Sub, middles, times_number(b, BUILD(b, Where, has_many, safe, one), 0.5));
    /* A bin without samples gives 0, as does a point outside the image. */
    Value *has_any = BUILD(b, Greater, width, zero);
    start = BUILD(b, Where, has_any, start, build_scalar(b, dtype, -4));
    return (Span){start, BUILD(b, Add, start, BUILD(b, Where, has_many, safe, zero))};
}

static Span span_along(Builder *b, Value *boxes, Layout layout, int axis) {
    int dtype = boxes->type.dtype;
    Value *first = build_span(b, boxes, 1, axis, axis + 1);
    Value *last = build_span(b, boxes, 1, axis + 2, axis + 3);
    Value *bins = build_scalar(b, dtype, (double)layout.bins[axis]);
    Value *width = BUILD(b, Div, BUILD(b, Sub, last, first), bins);
    Value *middles = BUILD(b, Mul, width, middles_along(b, layout, axis, dtype));
    middles = BUILD(b, Add, first, middles);
    if (layout.is_adaptive)
        return adaptive_span(b, middles, width);
    Value *start = offset_by(b, middles, -0.5);
    return (Span){start, start};
}

static Value *align_small_boxes(Builder *b, const Node *node, Value *x, Value *boxes,
                                Layout layout) {
    int64_t samples = layout.ratio * layout.ratio;
    Span across = span_along(b, boxes, layout, 0), down = span_along(b, boxes, layout, 1);
    Value *corners[] = {across.start, down.start, across.end, down.end};
    for (size_t i = 0; i < COUNT_OF(corners); i++)
        corners[i] = build_reshape(b, corners[i], INTS(-1, 1));
    Value *small = build_concat(b, (Values){corners, COUNT_OF(corners)}, 1);
    Value *images = with_trailing_axes(b, node_input(node, 2), 1, 1);
    images =
        BUILD(b, Tile, images, build_ints(b, INTS(1, layout.bins[0] * layout.bins[1] * samples)));
    Attrs attrs = ATTRS(node_attr(node, "mode"), attr_string(b->ir, MODE, "output_half_pixel"),
                        attr_int(b->ir, "sampling_ratio", !layout.is_adaptive));
    Value *y = BUILD_WITH(b, RoiAlign, attrs, x, small, build_reshape(b, images, INTS(-1)));

    Value *shape = build_ints(b, INTS(-1, layout.bins[1], layout.bins[0], samples));
    y = BUILD(b, Reshape, y, build_concat(b, VALUES(shape, build_size(b, x, 1)), 0));
    Op reduction = node_string_is(node, "mode", "avg", "max") ? OP_ReduceMax : OP_ReduceMean;
    y = samples > 1 ? build_reduce(b, reduction, y, INTS(3), false) : build_squeeze(b, y, INTS(3));
    return build_transpose(b, y, INTS(0, 3, 1, 2));
}

static const char *roi_align_down(Node *node, Goal goal) {
    (void)goal;
    if (node_string_is(node, MODE, "half_pixel", "output_half_pixel")) {
        node_remove_attr(node, MODE);
        return NULL;
    }
    int dtype = in_type(node, 0)->dtype, precise = working_float(dtype);
    int64_t ratio = node_int(node, "sampling_ratio", 0), count = 1;
    Layout layout = {{node_int(node, "output_width", 1), node_int(node, "output_height", 1)},
                     max_int(ratio, 1),
                     ratio <= 0};
    if (!dtype_is_float(dtype))
        return "the element type of its input must be known";
    const int64_t factors[] = {layout.bins[0], layout.bins[1], layout.ratio, layout.ratio};
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        if (factors[i] < 1 || !checked_mul(count, factors[i], &count) || count > MAX_SAMPLES)
            return "before opset 16, 'half_pixel' needs from 1 to 65536 samples in a box";

    Builder b = dialect_at(node);
    Value *x = build_cast(&b, node_input(node, 0), precise);
    Value *boxes = build_cast(&b, node_input(node, 1), precise);
    boxes = offset_by(&b, times_number(&b, boxes, node_float(node, "spatial_scale", 1)), -0.5);
    Value *y = align_small_boxes(&b, node, x, boxes, layout);
    return replace_outputs(node, VALUES(build_cast(&b, y, dtype)));
}

static const char *roi_align_up(Node *node, Goal goal) {
    (void)goal;
    node_set_attr(node, attr_string(node_ir(node), MODE, "output_half_pixel"));
    return NULL;
}

const Lowering roi_align_lowerings[] = {
    {OP_RoiAlign, 16, roi_align_down, roi_align_up, 0, NULL},
    {0},
};
