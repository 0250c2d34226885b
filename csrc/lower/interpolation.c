/* Each pixel that a point mixes is one GatherElements over the flattened planes. Zero padding is a
 * real border of zeros: it is cheaper than masks, and an infinite edge pixel stays out of it. */
#include "lower/interpolation.h"

enum { MAX_TAPS = 4, MAX_GATHERS = 256 };
static const int tap_counts[] = {[SAMPLE_LINEAR] = 2, [SAMPLE_NEAREST] = 1, [SAMPLE_CUBIC] = 4};

/* Along one axis. */
typedef struct Taps {
    Value *offsets[MAX_TAPS]; /* into the flattened plane */
    Value *weights[MAX_TAPS]; /* NULL for nearest */
} Taps;

bool can_interpolate(Sampling sampling, int spatial_rank) {
    int gathers = 1;
    for (int i = 0; i < spatial_rank && gathers <= MAX_GATHERS; i++)
        gathers *= tap_counts[sampling.mode];
    return gathers <= MAX_GATHERS;
}

Value *as_points(Builder *b, Value *x) {
    return build_unsqueeze(b, BUILD(b, Flatten, x), INTS(1));
}

/* The mirrors stand on the outer pixels' centers with align_corners, and else on their edges. */
static Value *reflected(Builder *b, Value *x, Value *size, Sampling sampling) {
    double margin = sampling.align_corners ? 0 : 0.5;
    Value *period = times_number(b, at_least(b, offset_by(b, size, 2 * margin - 1), 1), 2);
    x = BUILD(b, Abs, offset_by(b, x, margin));
    x = BUILD(b, Sub, x, BUILD(b, Mul, rounded_down(b, BUILD(b, Div, x, period)), period));
    return offset_by(b, BUILD(b, Min, x, BUILD(b, Sub, period, x)), -margin);
}

/* Brings a place near enough for its pixels to be integers, without changing what it reads.
 * Runtimes differ in what Max does with NaN, so a comparison sends it to the low end. */
static Value *bounded_place(Builder *b, Value *x, Value *size, Sampling sampling) {
    if (sampling.padding == OUTSIDE_REFLECTION)
        x = reflected(b, x, size, sampling);
    bool pads_taps = sampling.padding == OUTSIDE_ZEROS || sampling.mode == SAMPLE_CUBIC;
    double margin = pads_taps ? MAX_TAPS : 0;
    Value *low = build_number_like(b, x, 0 - margin);
    x = BUILD(b, Where, BUILD(b, Greater, x, low), x, low);
    return BUILD(b, Min, x, offset_by(b, size, margin - 1));
}

/* The position in the image as it is gathered from, which for zeros includes the border. */
static Value *stored_pixel(Builder *b, Value *first, int tap, Value *size, Sampling sampling) {
    Value *zero = build_number_like(b, first, 0);
    if (sampling.padding == OUTSIDE_ZEROS)
        return clamped(b, offset_by(b, first, tap + 1), zero, offset_by(b, size, 1));
    Value *pixel = offset_by(b, first, tap);
    if (sampling.mode != SAMPLE_CUBIC)
        return tap ? BUILD(b, Min, pixel, offset_by(b, size, -1)) : pixel;
    if (sampling.padding == OUTSIDE_REFLECTION)
        pixel = reflected(b, pixel, size, sampling);
    return clamped(b, pixel, zero, offset_by(b, size, -1));
}

/* `stride` is NULL for 1. */
static Taps find_taps(Builder *b, Value *x, Value *size, Value *stride, int index_type,
                      Sampling sampling) {
    static const double a = -0.75;
    Taps taps = {0};
    x = bounded_place(b, x, size, sampling);
    Value *first = sampling.mode == SAMPLE_NEAREST ? BUILD(b, Round, x) : rounded_down(b, x);
    if (sampling.mode != SAMPLE_NEAREST) {
        Value *past = BUILD(b, Sub, x, first);
        Value *short_of = BUILD(b, Sub, build_number_like(b, x, 1), past);
        taps.weights[0] = short_of;
        taps.weights[1] = past;
        if (sampling.mode == SAMPLE_CUBIC) {
            taps.weights[0] = far_cubic_weight(b, offset_by(b, past, 1), a);
            taps.weights[1] = near_cubic_weight(b, past, a);
            taps.weights[2] = near_cubic_weight(b, short_of, a);
            taps.weights[3] = far_cubic_weight(b, offset_by(b, short_of, 1), a);
            first = offset_by(b, first, -1);
        }
    }
    for (int i = 0; i < tap_counts[sampling.mode]; i++) {
        Value *pixel = build_cast(b, stored_pixel(b, first, i, size, sampling), index_type);
        taps.offsets[i] = stride ? BUILD(b, Mul, pixel, stride) : pixel;
    }
    return taps;
}

typedef struct Mixer {
    Builder *b;
    Value *planes, *for_each_channel, *sum;
    const Taps *axes;
    int axis_count, tap_count;
} Mixer;

/* Adds every combination of taps from `axis` on. `offset` and `weight` cover the axes before it. */
static void mix(Mixer *mixer, int axis, Value *offset, Value *weight) {
    Builder *b = mixer->b;
    if (axis == mixer->axis_count) {
        Value *indices = BUILD(b, Expand, offset, mixer->for_each_channel);
        Attrs along_plane = ATTRS(attr_int(b->ir, "axis", 2));
        Value *term = BUILD_WITH(b, GatherElements, along_plane, mixer->planes, indices);
        if (weight)
            term = BUILD(b, Mul, term, weight);
        mixer->sum = mixer->sum ? BUILD(b, Add, mixer->sum, term) : term;
        return;
    }
    const Taps *taps = &mixer->axes[axis];
    for (int i = 0; i < mixer->tap_count; i++) {
        Value *next = offset ? BUILD(b, Add, offset, taps->offsets[i]) : taps->offsets[i];
        mix(mixer, axis + 1, next,
            weight ? BUILD(b, Mul, weight, taps->weights[i]) : taps->weights[i]);
    }
}

static Value *with_zero_border(Builder *b, Value *image, int rank) {
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 2; i < rank; i++)
        pads[i] = pads[rank + i] = 1;
    return BUILD(b, Pad, image, build_ints(b, (Ints){pads, 2 * rank}));
}

/* The indices are as large as the output, so half their size is much of the time. */
static int index_type_for(const Value *image, int rank) {
    if (!type_has_rank(&image->type, rank))
        return DT_INT64;
    Dim plane = dim_product(image->graph->ir->dims, image->type.dims + 2, rank - 2);
    return dim_at_most(plane, INT32_MAX) ? DT_INT32 : DT_INT64;
}

Value *interpolate(Builder *b, Value *image, Values places, Sampling sampling) {
    int rank = places.count + 2;
    Value *stored = sampling.padding == OUTSIDE_ZEROS ? with_zero_border(b, image, rank) : image;
    int index_type = index_type_for(stored, rank);
    Taps *axes = NEW_ARRAY(b->ir->space.scratch, Taps, places.count);
    Value *stride = NULL;
    for (int i = places.count - 1; i >= 0; i--) {
        Value *size =
            build_cast(b, build_scalar_size(b, image, i + 2), places.items[i]->type.dtype);
        Value *step = stride ? build_cast(b, stride, index_type) : NULL;
        axes[i] = find_taps(b, places.items[i], size, step, index_type, sampling);
        Value *length = build_size(b, stored, i + 2);
        stride = stride ? BUILD(b, Mul, stride, length) : length;
    }
    Mixer mixer = {b, .axes = axes, .axis_count = places.count};
    mixer.tap_count = tap_counts[sampling.mode];
    Value *flat = build_concat(b, VALUES(build_ints(b, INTS(0, 0)), stride), 0);
    mixer.planes = BUILD(b, Reshape, stored, flat);
    Value *channels = build_size(b, image, 1);
    mixer.for_each_channel = build_concat(b, VALUES(channels, build_ints(b, INTS(1))), 0);
    mix(&mixer, 0, NULL, NULL);
    return mixer.sum;
}

/* From -1..1 to pixels, in PyTorch's order of operations, which decides ties. */
static Value *place_in_pixels(Builder *b, Value *place, Value *size, Sampling sampling) {
    Value *half = times_number(b, offset_by(b, size, sampling.align_corners ? -1 : 0), 0.5);
    place = BUILD(b, Mul, offset_by(b, place, 1), half);
    return offset_by(b, place, sampling.align_corners ? 0 : -0.5);
}

/* [N, C, P] as [N, C, the grid's sizes...]. */
static Value *shaped_like_grid(Builder *b, Value *points, Value *grid, int rank) {
    Value *sizes[MAX_RANK];
    for (int axis = 1; axis < rank - 1; axis++)
        sizes[axis - 1] = build_size(b, grid, axis);
    return regroup(b, points, 2, (Values){sizes, rank - 2});
}

const char *decompose_grid_sample(Node *node, Sampling sampling) {
    int rank = in_rank(node, 0) >= 0 ? in_rank(node, 0) : in_rank(node, 1);
    int dtype = in_type(node, 0)->dtype, precise = working_float(in_type(node, 1)->dtype);
    bool is_nearest = sampling.mode == SAMPLE_NEAREST;
    if (rank < 3 || rank > MAX_RANK || !dtype)
        return "to decompose it, the rank and element type of its input must be known";
    if (!is_nearest && !dtype_is_float(dtype))
        return "it can be decomposed only for floats, or in nearest mode";
    if (!can_interpolate(sampling, rank - 2))
        return "it has too many spatial axes to decompose";
    if (dtype == DT_DOUBLE)
        precise = DT_DOUBLE;

    Builder b = dialect_at(node);
    Value *image = build_cast(&b, node_input(node, 0), is_nearest ? dtype : precise);
    Value *grid = node_input(node, 1), *places[MAX_RANK];
    int64_t order[MAX_RANK] = {0, rank - 1};
    for (int i = 2; i < rank; i++)
        order[i] = i - 1;
    Value *planar = build_transpose(&b, build_cast(&b, grid, precise), (Ints){order, rank});
    for (int axis = 2; axis < rank; axis++) { /* the grid lists the last axis first */
        Value *size = build_cast(&b, build_scalar_size(&b, image, axis), precise);
        Value *place = build_gather(&b, planar, build_int(&b, rank - 1 - axis), 1);
        place = as_points(&b, place);
        places[axis - 2] = place_in_pixels(&b, place, size, sampling);
    }
    Value *points = interpolate(&b, image, (Values){places, rank - 2}, sampling);
    Value *result = shaped_like_grid(&b, build_cast(&b, points, dtype), grid, rank);
    ir_note_change(b.ir, "decompose-grid-sample");
    return replace_outputs(node, VALUES(result));
}
