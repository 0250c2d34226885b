/* Nodes that absorb the nodes before them, where the target objects to those. */
#include <math.h>

#include "cures/mosaic.h"
#include "cures/sequences.h"
#include "cures/windows.h"
#include "passes/passes.h"

/* For each weight of one filter over the image, the weight over the mosaic that it is. */
static Ints enlarged_filter(Builder *b, const Mosaic *mosaic, const int64_t *kernel,
                            int64_t groups) {
    int64_t channels = mosaic->channels / groups, taps = 1;
    for (int i = 0; i < mosaic->spatial; i++)
        if (kernel[i] < 1 || !checked_mul(taps, kernel[i], &taps))
            return (Ints){0};
    if (taps > MAX_TABLE_ELEMENTS / channels)
        return (Ints){0};
    /* All groups share the filter's layout, so each must hold the same order of its own part. */
    for (int64_t i = 0; i < mosaic->channels; i++)
        if (mosaic->places[i] - i / channels * channels != mosaic->places[i % channels] ||
            mosaic->places[i % channels] >= channels)
            return (Ints){0};
    int64_t count = channels * taps, *sources = NEW_ARRAY(b->ir->space.scratch, int64_t, count);
    for (int64_t from = 0; from < count; from++) {
        int64_t place = mosaic->places[from / taps], tap = from % taps, to = 0, scale = 1;
        for (int i = mosaic->spatial; i-- > 0;) {
            to += (tap % kernel[i] * mosaic->block[i] + place % mosaic->block[i]) * scale;
            scale *= kernel[i] * mosaic->block[i];
            tap /= kernel[i];
            place /= mosaic->block[i];
        }
        sources[to + place * scale] = from;
    }
    return (Ints){sources, (int)count};
}

/* A Conv over blocks is a Conv over their pixels, with kernel, strides and pads that much larger.
 */
static bool merge_mosaic(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *weights = node_input(node, 1);
    Mosaic mosaic;
    Pool pool;
    int64_t shape[MAX_RANK] = {0};
    int64_t groups = node_int(node, "group", 1), *kernel = shape + 2;
    if (!read_mosaic(attempt->target, node_input(node, 0), &mosaic) || !mosaic.is_in_the_way ||
        !type_has_rank(in_type(node, 1), mosaic.spatial + 2) ||
        !type_is_static(in_type(node, 1), shape) || shape[0] < 1 || groups < 1 ||
        mosaic.channels / mosaic.area % groups || shape[1] != mosaic.channels / groups ||
        !read_windows(node, &pool) || pool.is_dilated)
        return false;
    int spatial = mosaic.spatial;
    Ints sources = enlarged_filter(&b, &mosaic, kernel, groups);
    if (!sources.items)
        return false;
    shape[1] /= mosaic.area;
    for (int i = 0; i < spatial; i++) {
        Window *window = &pool.axes[i];
        /* Without padding after it, no window reaches into a last, partial block. */
        if (mosaic.end[i] < 0 && !window->reach)
            mosaic.end[i] = INT64_MAX;
        if (max_int(window->stride, max_int(window->before, window->reach)) > INT32_MAX)
            return false;
        window->kernel = kernel[i] *= mosaic.block[i];
        window->stride *= mosaic.block[i];
        window->before *= mosaic.block[i];
        window->reach *= mosaic.block[i];
    }
    weights = build_reshape(&b, weights, INTS(shape[0], sources.count));
    weights =
        build_reshape(&b, pick_by_gather(&b, weights, 1, sources), (Ints){shape, spatial + 2});
    node_set_input(node, 0, build_covered_part(&b, &mosaic));
    node_set_input(node, 1, weights);
    write_windows(node, &pool);
    return true;
}

static bool is_dilated(const Node *conv) {
    Ints dilations = node_ints(conv, "dilations");
    for (int i = 0; i < dilations.count; i++)
        if (dilations.items[i] != 1)
            return true;
    return false;
}

static bool feeds_only_plain_convs(const Value *value) {
    FOR_USES (use, value)
        if (use->node->op != OP_Conv || use != use->node->inputs || is_dilated(use->node) ||
            node_int(use->node, "group", 1) != 1)
            return false;
    return true;
}

/* Only where no Conv can take the Slices in, which is better. */
static bool mosaic_to_space_to_depth(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Mosaic mosaic;
    if (!target_has(attempt->target, "SpaceToDepth") || feeds_only_plain_convs(node->outputs[0]) ||
        !read_mosaic(attempt->target, node->outputs[0], &mosaic) || !mosaic.is_in_the_way ||
        mosaic.spatial != 2 || mosaic.block[0] != mosaic.block[1] ||
        mosaic.image->type.dtype != DT_FLOAT)
        return false;
    Attr block = attr_int(b.ir, "blocksize", mosaic.block[0]);
    Value *y = BUILD_WITH(&b, SpaceToDepth, ATTRS(block), build_covered_part(&b, &mosaic));
    int64_t depth = mosaic.channels / mosaic.area;
    for (int64_t i = 0; i < mosaic.channels; i++)
        mosaic.places[i] = mosaic.places[i] % mosaic.area * depth + mosaic.places[i] / mosaic.area;
    Ints order = {mosaic.places, (int)mosaic.channels};
    Value *ordered = pick_by_slices(&b, y, 1, order);
    return replace_node(node, ordered ? ordered : pick_by_gather(&b, y, 1, order));
}

/* A copy of a pixel changes no maximum if each window that holds it also holds the pixel. */
static bool copies_are_idle(const Node *pad, const Pool *pool, const int64_t *added) {
    bool reflects = node_string_is(pad, "mode", "", "reflect");
    for (int i = 0; reflects && i < pool->count; i++) {
        const Window *window = &pool->axes[i];
        if (2 * added[i + 2] >= window->kernel - window->before ||
            2 * added[pool->count + i + 4] >= window->kernel - window->reach)
            return false;
    }
    return dtype_is_float(in_type(pad, 0)->dtype) &&
           (reflects || node_string_is(pad, "mode", "", "edge"));
}

/* Brings both nodes into the form that simplification merges: explicit pads, and a constant Pad
 * that only adds pixels. */
static bool merge_pad(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Node *pad = value_made_by(node_input(node, 0), OP_Pad);
    Dim begins[MAX_RANK], ends[MAX_RANK];
    int64_t added[2 * MAX_RANK] = {0};
    Pool pool;
    int rank = in_rank(node, 0);
    if (!pad || rank < 3 || effect_on(attempt->target, pad) == EFFECT_NONE ||
        !pad_amounts(pad, begins, ends) || !read_windows(node, &pool) || pool.may_drop)
        return false;
    /* An average does not count what overhangs the padding. */
    if (pool.overhangs && node->op != OP_MaxPool)
        return false;
    write_windows(node, &pool);
    Value *x = node_input(pad, 0);
    for (int i = 0; i < rank; i++) {
        int64_t *begin = &added[i], *end = &added[rank + i];
        if (!dim_value(begins[i], begin) || !dim_value(ends[i], end) ||
            min_int(*begin, *end) < -INT32_MAX || max_int(*begin, *end) > INT16_MAX)
            return false;
        x = cut_span(&b, x, i, max_int(-*begin, 0), *end < 0 ? *end : INT64_MAX);
        *begin = max_int(*begin, 0);
        *end = max_int(*end, 0);
    }
    double fill = node_float(pad, "value", 0);
    if (!node_string_is(pad, "mode", "constant", "constant")) {
        if (node->op != OP_MaxPool || !copies_are_idle(pad, &pool, added))
            return false;
        fill = -HUGE_VAL;
    } else if (node_input(pad, 2) && !value_scalar(node_input(pad, 2), &fill)) {
        return false;
    }
    /* Channels of zeros need no weights. */
    if (node->op == OP_Conv && node_int(node, "group", 1) == 1 && (added[1] || added[rank + 1])) {
        int64_t end = added[rank + 1] ? -added[rank + 1] : INT64_MAX;
        node_set_input(node, 1, cut_span(&b, node_input(node, 1), 1, added[1], end));
        added[1] = added[rank + 1] = 0;
    }
    if (!dtype_is_arithmetic(x->type.dtype))
        return false;
    Value *amounts = build_ints(&b, (Ints){added, 2 * rank});
    node_set_input(node, 0, BUILD(&b, Pad, x, amounts, build_number_like(&b, x, fill)));
    for (const Rewrite *row = pad_rewrites; row->apply; row++)
        if (row->op == node->op)
            return row->apply(node);
    return false;
}

static bool unpack_optional(Node *node, const Attempt *attempt) {
    Builder b = builder_at(node);
    Node *maker = value_made_by(node_input(node, 0), OP_Optional);
    if (!maker || (!effect_on(attempt->target, maker) && !effect_on(attempt->target, node)))
        return false;
    Value *content = node_input(maker, 0);
    if (node->op == OP_OptionalHasElement)
        content = build_scalar(&b, DT_BOOL, content != NULL);
    return content && replace_node(node, content);
}

const Cure merges[] = {
    {OP_OptionalGetElement, "decompose", unpack_optional, 0},
    {OP_OptionalHasElement, "decompose", unpack_optional, 0},
    {OP_Conv, "absorb-pad", merge_pad, 0},
    {OP_AveragePool, "absorb-pad", merge_pad, 0},
    {OP_MaxPool, "absorb-pad", merge_pad, 0},
    {OP_Conv, "merge-blocks-into-conv", merge_mosaic, 0},
    {OP_Concat, "slices-to-space-to-depth", mosaic_to_space_to_depth, 0},
    {OP_SequenceAt, "unpack-sequence", unpack_objected_sequence, 0},
    {OP_SequenceLength, "unpack-sequence", unpack_objected_sequence, 0},
    {OP_ConcatFromSequence, "unpack-sequence", unpack_objected_sequence, 0},
    {0},
};
