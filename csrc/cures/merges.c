/* Nodes that absorb the nodes before them, where the target objects to those. */
#include <math.h>

#include "cures/mosaic.h"
#include "cures/sequences.h"
#include "passes/passes.h"

static int64_t kernel_size(const Node *node, int i) {
    return node->op == OP_Conv ? fixed_size(node_input(node, 1), i + 2)
                               : ints_at(node_ints(node, "kernel_shape"), i, -1);
}

static bool is_modest(int64_t number) {
    return number >= 0 && number <= INT16_MAX;
}

/* The padding that `auto_pad` and `ceil_mode` come to, as `pads`. False if it depends on a size. */
static bool spell_out_padding(Node *node, int spatial, int64_t *pads) {
    const char *automatic = node_string(node, "auto_pad", "NOTSET");
    bool is_same = after_prefix(automatic, "SAME") != NULL;
    Ints own = same_string(automatic, "NOTSET") ? node_ints(node, "pads") : (Ints){0};
    for (int i = 0; i < spatial; i++) {
        int64_t *begin = &pads[i], *end = &pads[spatial + i], total;
        int64_t kernel = kernel_size(node, i), stride = ints_at(node_ints(node, "strides"), i, 1);
        int64_t dilation = ints_at(node_ints(node, "dilations"), i, 1);
        *begin = ints_at(own, i, 0);
        *end = ints_at(own, spatial + i, 0);
        if (!is_modest(kernel) || !is_modest(stride) || !is_modest(dilation) ||
            !is_modest(*begin) || !is_modest(*end))
            return false;
        if (!is_same && !node_int(node, "ceil_mode", 0))
            continue;
        const Type *output = &node->outputs[0]->type;
        Dim windows = type_has_rank(output, spatial + 2) ? output->dims[i + 2] : NULL;
        Dim reach = dim_add_int(dim_mul_int(windows, stride), (kernel - 1) * dilation + 1 - stride);
        total = (kernel - 1) * dilation;
        if (stride > 1 && !dim_value(dim_sub(reach, in_dim(node, 0, i + 2)), &total))
            return false;
        if (is_same) {
            /* Runtimes disagree on a total below 0. */
            if (!is_modest(total) || dilation > 1)
                return false;
            *begin = (total + same_string(automatic, "SAME_LOWER")) / 2;
            *end = total - *begin;
        } else if (stride > 1 && total - *begin > *end) {
            /* An average does not count what overhangs the padding. */
            if (node->op != OP_MaxPool)
                return false;
            *end = total - *begin;
        }
    }
    node_remove_attr(node, "auto_pad");
    node_remove_attr(node, "ceil_mode");
    node_set_attr(node, attr_ints(node_ir(node), "pads", (Ints){pads, 2 * spatial}));
    return true;
}

/* For each weight of one filter over the image, the weight over the mosaic that it is. */
static Ints enlarged_filter(Builder *b, const Mosaic *mosaic, const int64_t *kernel, int64_t groups) {
    int64_t channels = mosaic->channels / groups, taps = 1;
    for (int i = 0; i < mosaic->spatial; i++)
        taps *= kernel[i];
    if (!taps || taps > MAX_TABLE_ELEMENTS / channels)
        return (Ints){0};
    /* All groups share the filter's layout, so each must hold the same order of its own part. */
    for (int64_t i = 0; i < mosaic->channels; i++)
        if (mosaic->places[i] - i / channels * channels != mosaic->places[i % channels] ||
            mosaic->places[i % channels] >= channels)
            return (Ints){0};
    int64_t *sources = NEW_ARRAY(b->ir->space.scratch, int64_t, channels * taps);
    for (int64_t from = 0; from < channels * taps; from++) {
        int64_t place = mosaic->places[from / taps], tap = from % taps, to = 0, scale = 1;
        for (int i = mosaic->spatial - 1; i >= 0; i--) {
            to += (tap % kernel[i] * mosaic->block[i] + place % mosaic->block[i]) * scale;
            scale *= kernel[i] * mosaic->block[i];
            tap /= kernel[i];
            place /= mosaic->block[i];
        }
        sources[to + place * scale] = from;
    }
    return (Ints){sources, (int)(channels * taps)};
}

static bool is_dilated(const Node *conv) {
    Ints dilations = node_ints(conv, "dilations");
    for (int i = 0; i < dilations.count; i++)
        if (dilations.items[i] != 1)
            return true;
    return false;
}

/* A Conv over blocks is a Conv over their pixels, with kernel, strides and pads that much larger. */
static bool merge_mosaic(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *weights = node_input(node, 1);
    Mosaic mosaic;
    int64_t pads[2 * MAX_SPATIAL], strides[MAX_SPATIAL], shape[MAX_SPATIAL + 2];
    int64_t groups = node_int(node, "group", 1), *kernel = shape + 2;
    if (!read_mosaic(attempt->target, node_input(node, 0), &mosaic) || !mosaic.is_in_the_way ||
        !type_has_rank(&weights->type, mosaic.spatial + 2) ||
        !type_is_static(&weights->type, shape) || shape[0] < 1 || groups < 1 ||
        mosaic.channels / mosaic.area % groups || shape[1] != mosaic.channels / groups ||
        is_dilated(node) || !spell_out_padding(node, mosaic.spatial, pads))
        return false;
    int spatial = mosaic.spatial;
    Ints sources = enlarged_filter(&b, &mosaic, kernel, groups);
    if (!sources.items)
        return false;
    shape[1] /= mosaic.area;
    for (int i = 0; i < spatial; i++) {
        /* Without padding after it, no window reaches into a last, partial block. */
        if (mosaic.end[i] < 0 && !pads[spatial + i])
            mosaic.end[i] = INT64_MAX;
        kernel[i] *= mosaic.block[i];
        strides[i] = ints_at(node_ints(node, "strides"), i, 1) * mosaic.block[i];
        pads[i] *= mosaic.block[i];
        pads[spatial + i] *= mosaic.block[i];
    }
    weights = build_reshape(&b, weights, INTS(shape[0], sources.count));
    weights = build_reshape(&b, pick_by_gather(&b, weights, 1, sources), (Ints){shape, spatial + 2});
    node_set_input(node, 0, build_covered_part(&b, &mosaic));
    node_set_input(node, 1, weights);
    node_set_attr(node, attr_ints(b.ir, "kernel_shape", (Ints){kernel, spatial}));
    node_set_attr(node, attr_ints(b.ir, "strides", (Ints){strides, spatial}));
    node_set_attr(node, attr_ints(b.ir, "pads", (Ints){pads, 2 * spatial}));
    return true;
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
static bool copies_are_idle(const Node *pool, const Node *pad, Ints added, const int64_t *own) {
    int spatial = added.count / 2 - 2;
    bool reflects = node_string_is(pad, "mode", "", "reflect");
    for (int i = 0; reflects && i < 2 * spatial; i++) {
        int64_t amount = added.items[i + (i < spatial ? 2 : 4)];
        if (2 * amount + own[i] >= kernel_size(pool, i % spatial))
            return false;
    }
    return pool->op == OP_MaxPool && dtype_is_float(in_type(pad, 0)->dtype) &&
           (reflects || node_string_is(pad, "mode", "", "edge"));
}

/* Brings both nodes into the form that simplification merges: explicit pads, and a constant Pad
 * that only adds pixels. */
static bool merge_pad(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Node *pad = value_made_by(node_input(node, 0), OP_Pad);
    Dim begins[MAX_RANK], ends[MAX_RANK];
    int64_t own[2 * MAX_RANK], added[2 * MAX_RANK];
    int rank = in_rank(node, 0);
    if (!pad || rank < 3 || effect_on(attempt->target, pad) == EFFECT_NONE ||
        !pad_amounts(pad, begins, ends) || !spell_out_padding(node, rank - 2, own))
        return false;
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
        if (!copies_are_idle(node, pad, (Ints){added, 2 * rank}, own))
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

const Cure merges[] = {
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
