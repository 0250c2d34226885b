/* A Resize as another Resize: with other options, other operands, or on other axes. */
#include <math.h>

#include "cures/resampler.h"

enum { PLANAR_RANK = 4 };

/* Says with older options what those of opsets 18 and 19 say, where that takes no decomposition. */
static void use_plain_options(Node *node, Goal goal) {
    for (int version = 19; version >= 18; version--) {
        Trial trial = trial_open(node);
        if (find_lowering(OP_Resize, version)->down(node, goal) || !node->graph)
            trial_undo(&trial);
        else
            trial_keep(&trial);
        infer_node(node);
    }
}

static void drop_unread_options(Node *node, Method method) {
    if (method.filter != NEAREST)
        node_remove_attr(node, "nearest_mode");
    if (method.filter != CUBIC)
        node_remove_attr(node, "cubic_coeff_a");
    if (method.filter != CUBIC && !method.antialiases)
        node_remove_attr(node, "exclude_outside");
    if (method.placement != CROP)
        node_remove_attr(node, "extrapolation_value");
}

static void write_unread_operands(Node *node, Method method, bool as_empty) {
    Builder b = builder_at(node);
    Value *nothing = as_empty || node->opset < 13 ? repeated(&b, DT_FLOAT, 0, 0) : NULL;
    if (method.placement != CROP)
        node_set_input(node, RESIZE_ROI, nothing);
    if (resize_sizes(node)) {
        node_set_input(node, RESIZE_SCALES, nothing);
    } else {
        node_set_input(node, RESIZE_SIZES, NULL);
        node_set_input_count(node, RESIZE_SIZES);
    }
}

static bool try_method(Node *node, Method method, const Target *target, Effect wanted) {
    for (int as_empty = 0; as_empty < 2; as_empty++) {
        Trial trial = trial_open(node);
        write_method(node, method);
        drop_unread_options(node, method);
        write_unread_operands(node, method, as_empty);
        if (effect_on(target, node) <= wanted) {
            trial_keep(&trial);
            return true;
        }
        trial_undo(&trial);
    }
    return false;
}

/* Gives the node the first method that samples as `original` did and is no worse than `wanted`. */
static bool choose_method(const Resampler *original, bool same_scales, const Target *target,
                          Effect wanted) {
    Resampler r;
    if (!read_resampler(original->node, &r))
        return false;
    Method own = r.method;
    if (samples_alike(original, &r, same_scales) && try_method(r.node, own, target, wanted))
        return true;
    for (int picks = own.filter == NEAREST; picks < 2; picks++)
        for (int placement = 0; placement <= ALIGN_CORNERS; placement++)
            for (int rounding = 0; rounding < (picks ? ROUNDING_COUNT : 1); rounding++) {
                r.method =
                    (Method){picks ? NEAREST : own.filter, placement, rounding, own.antialiases};
                if (samples_alike(original, &r, same_scales) &&
                    try_method(r.node, r.method, target, wanted))
                    return true;
            }
    return false;
}

/* The size or the scale of an axis, as a vector of one element. */
static Value *entry_for(Builder *b, const Resampler *r, int axis, bool as_size) {
    int64_t size = fixed_size(r->node->outputs[0], axis);
    if (as_size && size >= 0)
        return count_of(b, size);
    if (r->axes[axis].is_kept)
        return as_size ? build_size(b, node_input(r->node, 0), axis) : repeated(b, DT_FLOAT, 1, 1);
    Stretch stretch = build_stretch(b, r->node, axis);
    return with_trailing_axes(b, as_size ? stretch.size : stretch.scale, 0, 1);
}

static bool use_sizes(const Resampler *r) {
    Builder b = dialect_at(r->node);
    Value *sizes[MAX_RANK];
    if (resize_sizes(r->node) || r->method.placement == CROP)
        return false;
    for (int axis = 0; axis < r->rank; axis++) {
        /* Computed sizes would only hide from the target that it resizes such an axis. */
        if (value_tensor(resize_scales(r->node)) && axis < max_int(r->rank - 2, 2) &&
            !r->axes[axis].is_kept && !dim_is_constant(r->axes[axis].to))
            return false;
        sizes[axis] = entry_for(&b, r, axis, true);
    }
    Value *list = as_constant_if_known(&b, build_concat(&b, (Values){sizes, r->rank}, 0));
    node_set_input(r->node, RESIZE_SIZES, list);
    node_set_input(r->node, RESIZE_SCALES, NULL);
    return true;
}

static bool use_scales(const Resampler *r) {
    Builder b = dialect_at(r->node);
    Tensor *scales = tensor_new(b.ir->space.scratch, DT_FLOAT, 1, (int64_t[]){r->rank});
    if (!resize_sizes(r->node) || r->method.placement == CROP)
        return false;
    for (int i = 0; i < r->rank; i++) {
        const ResizedAxis *axis = &r->axes[i];
        /* The size is rounded down, so the product must not fall short. */
        bool is_short = (double)axis->scale * (double)axis->before < (double)axis->after;
        if (!(axis->scale > 0))
            return false;
        tensor_set_double(scales, i, is_short ? nextafterf(axis->scale, HUGE_VALF) : axis->scale);
    }
    node_set_input(r->node, RESIZE_SCALES, build_constant(&b, scales));
    node_set_input(r->node, RESIZE_SIZES, NULL);
    return true;
}

/* The options depend on one another, so they are settled together, and the target is asked. */
static bool respell_with(Node *node, const Attempt *attempt, bool (*convert)(const Resampler *r)) {
    Effect effect = effect_on(attempt->target, node);
    Resampler original;
    if (node->opset < 11 || effect == EFFECT_NONE)
        return false;
    use_plain_options(node, attempt->goal);
    if (!read_resampler(node, &original) || (convert && !convert(&original)))
        return false;
    if (convert)
        node_remove_attr(node, "axes");
    return choose_method(&original, !convert, attempt->target, EFFECT_NONE) ||
           (effect > ON_CPU && choose_method(&original, !convert, attempt->target, ON_CPU));
}

static bool respell(Node *node, const Attempt *attempt) {
    return respell_with(node, attempt, NULL);
}

static bool scales_to_sizes(Node *node, const Attempt *attempt) {
    return respell_with(node, attempt, use_sizes);
}

static bool sizes_to_scales(Node *node, const Attempt *attempt) {
    return respell_with(node, attempt, use_scales);
}

/* Resizes the planes of an image as the node resizes two of its axes. -1 stands for no axis. */
static Value *resize_planes(const Resampler *r, const Attempt *attempt, Value *image, int rows,
                            int columns) {
    Builder b = dialect_at(r->node), own = builder_at(r->node);
    bool has_sizes = resize_sizes(r->node);
    const int sources[PLANAR_RANK] = {-1, -1, rows, columns};
    Value *entries[PLANAR_RANK];
    for (int i = 0; i < PLANAR_RANK; i++)
        entries[i] = sources[i] >= 0 ? entry_for(&b, r, sources[i], has_sizes)
                     : has_sizes     ? build_size(&b, image, i)
                                     : repeated(&b, DT_FLOAT, 1, 1);
    Value *list = as_constant_if_known(&b, build_concat(&b, (Values){entries, PLANAR_RANK}, 0));
    Value *nothing = own.opset < 13 ? repeated(&b, DT_FLOAT, 0, 0) : NULL;
    Values inputs = VALUES(image, nothing, has_sizes ? nothing : list, has_sizes ? list : NULL);
    Node *part = build_node(&own, OP_Resize, inputs, attrs_of(r->node), 1);
    node_remove_attr(part, "axes");
    infer_node(part);
    /* Left to the driver, this second step would lose to a decomposition that takes one. */
    Trial trial = trial_open(part);
    if (own.opset == attempt->goal.opset && !part->fault && respell(part, attempt))
        trial_keep(&trial);
    else
        trial_undo(&trial);
    return part->outputs[0];
}

/* Resizes `count` neighbouring axes, one or two, with all others merged around them. */
static Value *resize_merged(const Resampler *r, const Attempt *attempt, Value *x, int first,
                            int count) {
    Builder b = dialect_at(r->node);
    int outer = first > 1;
    Value *planes = x, *sizes[MAX_RANK];
    if (r->rank != PLANAR_RANK || first != 2)
        planes = regroup(&b, x, 0,
                         VALUES(count_along(&b, x, 0, outer), count_along(&b, x, outer, first),
                                build_size(&b, x, first), count_along(&b, x, first + 1, r->rank)));
    Value *y = resize_planes(r, attempt, planes, first, count == 2 ? first + 1 : -1);
    for (int axis = 0; axis < r->rank; axis++)
        sizes[axis] = axis >= first && axis < first + count ? build_size(&b, y, 2 + axis - first)
                                                            : build_size(&b, x, axis);
    return planes == x ? y : regroup(&b, y, 0, (Values){sizes, r->rank});
}

/* At most two axes change, and the rank is at most 4. */
static Value *resize_transposed(const Resampler *r, const Attempt *attempt) {
    Builder b = dialect_at(r->node);
    int added = PLANAR_RANK - r->rank, first_added = r->rank == 3 ? 2 : 0, count = 0;
    int sources[PLANAR_RANK];
    int64_t order[PLANAR_RANK], inverse[PLANAR_RANK];
    for (int i = 0; i < PLANAR_RANK; i++)
        sources[i] = i < first_added ? i : i < first_added + added ? -1 : i - added;
    for (int changes = 0; changes < 2; changes++)
        for (int i = 0; i < PLANAR_RANK; i++)
            if ((sources[i] >= 0 && !r->axes[sources[i]].is_kept) == changes) {
                inverse[i] = count;
                order[count++] = i;
            }
    Ints units = axes_between(&b, first_added, first_added + added);
    Value *x = node_input(r->node, 0);
    x = reorder_axes(&b, added ? build_unsqueeze(&b, x, units) : x, (Ints){order, PLANAR_RANK});
    x = resize_planes(r, attempt, x, sources[order[2]], sources[order[3]]);
    x = reorder_axes(&b, x, (Ints){inverse, PLANAR_RANK});
    return added ? build_squeeze(&b, x, units) : x;
}

static bool through_planes(Node *node, const Attempt *attempt) {
    Resampler r;
    if (!read_resampler(node, &r) || r.method.placement == CROP ||
        (r.rank == PLANAR_RANK && r.axes[0].is_kept && r.axes[1].is_kept))
        return false;
    int changed = 0, rest = r.rank;
    for (int axis = 0; axis < r.rank; axis++)
        changed += !r.axes[axis].is_kept;
    if (changed <= 2 && r.rank <= PLANAR_RANK)
        return replace_node(r.node, resize_transposed(&r, attempt));
    Value *x = node_input(r.node, 0);
    /* Integers would be rounded after each pass. */
    if (r.method.filter != NEAREST && !dtype_is_float(x->type.dtype))
        return false;
    if (!r.axes[rest - 1].is_kept) {
        rest -= 2;
        x = resize_merged(&r, attempt, x, rest, 2);
    }
    while (rest--)
        if (!r.axes[rest].is_kept)
            x = resize_merged(&r, attempt, x, rest, 1);
    return replace_node(r.node, x);
}

/* NPUs limit the factor. Variant 0 goes by up to 8 at a time, and the others by up to 4 and 2. */
static bool repeat_in_steps(Node *node, const Attempt *attempt) {
    Resampler r;
    if (!read_resampler(node, &r) || r.rank != PLANAR_RANK || r.method.filter != NEAREST)
        return false;
    Builder b = dialect_at(r.node);
    Value *x = node_input(r.node, 0);
    int64_t left[PLANAR_RANK];
    for (int axis = 0; axis < r.rank; axis++)
        if (!(left[axis] = repeat_count(&r, axis)) || (axis < 2 && left[axis] > 1))
            return false;
    int steps = 0;
    for (; left[2] > 1 || left[3] > 1; steps++) {
        Tensor *scales = tensor_new(b.ir->space.scratch, DT_FLOAT, 1, (int64_t[]){r.rank});
        for (int axis = 0; axis < r.rank; axis++) {
            int64_t factor = 8 >> attempt->variant;
            while (left[axis] % factor)
                factor--;
            if (factor == 1 && left[axis] > 1)
                return false;
            left[axis] /= factor;
            tensor_set_int(scales, axis, factor);
        }
        x = BUILD(&b, Resize, x, NULL, build_constant(&b, scales));
    }
    return steps > 1 && replace_node(r.node, x);
}

const Cure resizing_cures[] = {
    {OP_Resize, "respell-resize", respell, 0},
    {OP_Resize, "resize-scales-to-sizes", scales_to_sizes, 0},
    {OP_Resize, "resize-sizes-to-scales", sizes_to_scales, 0},
    {OP_Resize, "resize-through-planes", through_planes, 0},
    {OP_Upsample, "resize-through-planes", through_planes, 0},
    {OP_Resize, "resize-in-steps", repeat_in_steps, 3},
    {OP_Upsample, "resize-in-steps", repeat_in_steps, 3},
    {0},
};
