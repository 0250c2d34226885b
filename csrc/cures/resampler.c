#include "cures/resampler.h"

#include <math.h>

enum { LONGEST_AXIS = 1 << 16, MOST_TAPS = 1 << 18, LARGEST_FACTOR = 1024 };

static const char *const filters[] = {"nearest", "linear", "cubic"};
static const char *const placements[] = {
    "half_pixel",           "asymmetric",           "pytorch_half_pixel", "align_corners",
    "half_pixel_symmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
static const char *const roundings[] = {"round_prefer_floor", "floor", "round_prefer_ceil", "ceil"};
static const char PLACEMENT[] = "coordinate_transformation_mode";

/* The first word is the default. `count` if it is none of them. */
static int read_word(const Node *node, const char *attribute, const char *const *words, int count) {
    int index = 0;
    while (index < count && !node_string_is(node, attribute, words[0], words[index]))
        index++;
    return index;
}

static void write_word(Node *node, const char *attribute, const char *const *words, int index) {
    if (!node_string_is(node, attribute, words[0], words[index]))
        node_set_attr(node, attr_string(node_ir(node), attribute, words[index]));
}

void write_method(Node *node, Method method) {
    write_word(node, "mode", filters, method.filter);
    write_word(node, PLACEMENT, placements, method.placement);
    if (method.filter == NEAREST)
        write_word(node, "nearest_mode", roundings, method.rounding);
}

Node *as_modern_resize(Node *node) {
    const Node *end = node->next;
    while (node->op == OP_Upsample || (node->op == OP_Resize && node->opset < 11)) {
        if (step_up(node, (Goal){.opset = 11}))
            return NULL;
        node = end->previous;
    }
    return node->op == OP_Resize ? node : NULL;
}

/* A scale that the model computes as the quotient of two sizes. */
static bool is_quotient_of_sizes(const Node *node, int index, const ResizedAxis *axis) {
    const Tensor *scales = value_elements(resize_scales(node));
    if (!scales || scales->dtype != DT_SYMBOLIC || index >= scales->count)
        return false;
    Sym scale = ((const Sym *)scales->data)[index];
    Dim wanted = scale.divisor ? dim_mul(axis->to, scale.divisor) : axis->to;
    return dim_equal(dim_mul(axis->from, scale.value), wanted);
}

static void read_region(const Node *node, int index, int listed, ResizedAxis *axis) {
    const Tensor *roi = value_tensor(node_input(node, RESIZE_ROI));
    bool is_known = roi && roi->count == 2 * (int64_t)listed;
    axis->start = is_known ? (float)tensor_double(roi, index) : NAN;
    axis->end = is_known ? (float)tensor_double(roi, listed + index) : NAN;
    axis->is_kept &= axis->start == 0 && axis->end == 1;
}

static ResizedAxis read_axis(const Resampler *r, int along) {
    const Node *node = r->node;
    int index = resize_list_index(node, along), listed = node_ints(node, "axes").count;
    ResizedAxis axis = {.from = in_dim(node, 0, along),
                        .to = node->outputs[0]->type.dims[along],
                        .scale = (float)exact_scale(node, along),
                        .end = 1,
                        .is_kept = leaves_alone(node, along)};
    if (index >= 0 && r->method.placement == CROP)
        read_region(node, index, listed ? listed : r->rank, &axis);
    axis.scale_is_ratio =
        axis.scale != 0 || resize_sizes(node) || is_quotient_of_sizes(node, index, &axis);
    int64_t before = fixed_size(node_input(node, 0), along);
    int64_t after = fixed_size(node->outputs[0], along);
    bool is_static = min_int(before, after) > 0 && max_int(before, after) <= LONGEST_AXIS;
    const Tensor *scales = value_tensor(resize_scales(node));
    if (scales && index >= 0 && index < scales->count)
        axis.scale = (float)tensor_double(scales, index);
    else if (is_static && resize_sizes(node))
        axis.scale = (float)after / (float)before;
    /* Where the length stays, some runtimes resample the axis and some copy it. */
    if (is_static && axis.scale > 0 && before != after && isfinite(axis.end - axis.start)) {
        axis.before = before;
        axis.after = after;
    }
    return axis;
}

bool read_resampler(Node *node, Resampler *r) {
    node = as_modern_resize(node);
    if (!node || unfit_for_formula(node, 1) || resize_keeps_aspect_ratio(node) ||
        (!resize_sizes(node) && !resize_scales(node)))
        return false;
    r->node = node;
    r->rank = in_rank(node, 0);
    r->method.filter = read_word(node, "mode", filters, FILTER_COUNT);
    r->method.placement = read_word(node, PLACEMENT, placements, PLACEMENT_COUNT);
    r->method.rounding = read_word(node, "nearest_mode", roundings, ROUNDING_COUNT);
    r->method.antialiases = r->method.filter != NEAREST && node_int(node, "antialias", 0);
    if (r->method.filter == FILTER_COUNT || r->method.placement == PLACEMENT_COUNT ||
        r->method.rounding == ROUNDING_COUNT || !type_has_rank(&node->outputs[0]->type, r->rank))
        return false;
    for (int axis = 0; axis < r->rank; axis++)
        r->axes[axis] = read_axis(r, axis);
    return true;
}

/* In float32, as runtimes do it, since that decides ties. */
static float source_of(Placement placement, const ResizedAxis *axis, int64_t index) {
    float x = (float)index, last = (float)axis->before - 1, steps = (float)axis->after - 1;
    float centered = (x + 0.5F) / axis->scale - 0.5F;
    switch (placement) {
    case ASYMMETRIC:
        return x / axis->scale;
    case PYTORCH_HALF_PIXEL:
        return steps > 0 ? centered : 0;
    case ALIGN_CORNERS:
        return steps > 0 ? x * last / steps : 0;
    case HALF_PIXEL_SYMMETRIC:
        return centered + ((float)axis->before - (float)axis->after / axis->scale) / 2;
    case TF_HALF_PIXEL:
        return (x + 0.5F) / axis->scale;
    case CROP:
        return steps > 0 ? axis->start * last + x * (axis->end - axis->start) * last / steps
                         : (axis->start + axis->end) * last / 2;
    default:
        return centered;
    }
}

static double within(const ResizedAxis *axis, double x) {
    return fmin(fmax(x, 0), (double)axis->before - 1);
}

/* Whether float32 may have moved the source off a multiple of one half. */
static bool is_near_step(double x) {
    return fabs(x - round(2 * x) / 2) < 1e-6;
}

/* The source, in a form that is equal wherever the result is. NaN where it is extrapolated. */
static double position_of(Method method, const ResizedAxis *axis, int64_t index) {
    double x = source_of(method.placement, axis, index);
    if (method.placement == CROP && within(axis, x) != x)
        return (double)NAN;
    if (method.filter == NEAREST) {
        double snapped = is_near_step(x) ? round(2 * x) / 2 : x; /* as onnxruntime finds ties */
        const double rounded[] = {ceil(snapped - 0.5), floor(x), floor(snapped + 0.5), ceil(x)};
        return within(axis, rounded[method.rounding]);
    }
    return method.filter == LINEAR && !method.antialiases ? within(axis, x) : x;
}

static bool positions_agree(Method a, const ResizedAxis *x, Method b, const ResizedAxis *y) {
    const double rounding_error = 3e-7;
    if (a.antialiases && fabs((double)x->scale / y->scale - 1) > rounding_error)
        return false;
    bool rounds_anew =
        b.filter == NEAREST && (a.placement != b.placement || a.rounding != b.rounding);
    for (int64_t i = 0; i < x->after; i++) {
        double position = position_of(a, x, i), source = source_of(b.placement, y, i);
        /* Runtimes differ on a tie that float32 misses, so no new method may depend on one. */
        bool is_halfway = fabs(source - round(source)) > 0.25;
        if (rounds_anew &&
            is_halfway == (b.rounding == PREFER_FLOOR || b.rounding == PREFER_CEIL) &&
            is_near_step(source) && 2 * source != round(2 * source))
            return false;
        if (!(fabs(position - position_of(b, y, i)) <= rounding_error * (fabs(position) + 1)))
            return false;
    }
    return true;
}

/* With a whole scale most placements repeat for each pixel, so a short axis stands for any. */
static bool find_period(Method method, const ResizedAxis *axis, ResizedAxis *sample) {
    enum { SAMPLE_LENGTH = 4 };
    if (method.placement == ALIGN_CORNERS || method.placement == CROP || !(axis->scale >= 2) ||
        axis->scale > LARGEST_FACTOR || axis->scale != floorf(axis->scale))
        return false;
    *sample = *axis;
    sample->before = SAMPLE_LENGTH;
    sample->after = SAMPLE_LENGTH * (int64_t)axis->scale;
    return true;
}

/* PyTorch's differs only where several pixels become one. */
static Placement plainest_placement(Placement placement, const ResizedAxis *axis) {
    bool is_plain = axis->scale >= 1 || dim_at_least(axis->to, 2) || dim_le(axis->from, axis->to);
    return placement == PYTORCH_HALF_PIXEL && is_plain ? HALF_PIXEL : placement;
}

static bool axes_agree(Method a, const ResizedAxis *x, Method b, const ResizedAxis *y,
                       bool same_scales) {
    ResizedAxis sample;
    if (x->is_kept && y->is_kept)
        return true;
    if (x->after && y->after)
        return x->after == y->after && positions_agree(a, x, b, y);
    same_scales |= x->scale_is_ratio && y->scale_is_ratio;
    if (same_scales && find_period(a, x, &sample) && find_period(b, x, &sample))
        return positions_agree(a, &sample, b, &sample);
    return (same_scales || (a.placement == ALIGN_CORNERS && !a.antialiases)) &&
           a.filter == b.filter && (a.filter != NEAREST || a.rounding == b.rounding) &&
           plainest_placement(a.placement, x) == plainest_placement(b.placement, x);
}

bool samples_alike(const Resampler *a, const Resampler *b, bool same_scales) {
    bool may_pick = a->method.filter == LINEAR && !a->method.antialiases;
    if (a->method.filter != b->method.filter && !(may_pick && b->method.filter == NEAREST))
        return false;
    for (int i = 0; i < a->rank; i++)
        if (!axes_agree(a->method, &a->axes[i], b->method, &b->axes[i], same_scales))
            return false;
    return true;
}

int64_t repeat_count(const Resampler *r, int along) {
    ResizedAxis axis = r->axes[along];
    if (axis.is_kept)
        return 1;
    if (r->method.filter == CUBIC || r->method.antialiases ||
        (!axis.after && !find_period(r->method, &r->axes[along], &axis)) ||
        axis.after % axis.before)
        return 0;
    int64_t count = axis.after / axis.before;
    for (int64_t i = 0; i < axis.after; i++)
        if (position_of(r->method, &axis, i) != (double)floor_div(i, count))
            return 0;
    return count;
}

static double weight_at(const Resampler *r, double distance) {
    if (r->method.filter != CUBIC)
        return fmax(1 - distance, 0);
    return distance < 2 ? cubic_weight(distance, node_float(r->node, "cubic_coeff_a", -0.75)) : 0;
}

bool tabulate_taps(const Resampler *r, int along, TapTable *table) {
    const ResizedAxis *axis = &r->axes[along];
    if (!axis->after)
        return false;
    double squeeze = r->method.antialiases ? fmin(axis->scale, 1) : 1;
    int64_t reach = (int64_t)fmin(ceil((r->method.filter == CUBIC ? 2 : 1) / squeeze), MOST_TAPS);
    int64_t count = r->method.filter == NEAREST ? 1 : 2 * reach;
    if (count > MOST_TAPS / axis->after)
        return false;
    Arena *scratch = node_ir(r->node)->space.scratch;
    *table = (TapTable){count, NEW_ARRAY(scratch, int64_t, count * axis->after),
                        NEW_ARRAY(scratch, double, count * axis->after),
                        NEW_ARRAY(scratch, bool, axis->after)};
    bool excludes_outside = node_int(r->node, "exclude_outside", 0);
    for (int64_t i = 0; i < axis->after; i++) {
        double x = position_of(r->method, axis, i), total = 0;
        double *weights = table->weights + i * count;
        table->is_outside[i] = isnan(x);
        for (int64_t tap = 0; tap < count && !isnan(x); tap++) {
            double pixel = floor(x) + (double)(tap + 1 - reach), inside = within(axis, pixel);
            table->pixels[i * count + tap] = (int64_t)inside;
            if (pixel == inside || !excludes_outside)
                weights[tap] = weight_at(r, fabs(pixel - x) * squeeze);
            total += weights[tap];
        }
        for (int64_t tap = 0; tap < count && total != 0; tap++)
            weights[tap] /= total;
    }
    return true;
}
