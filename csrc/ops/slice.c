/* Operators that cut a tensor or pad it. */
#include "ops/ops.h"

/* Exporters write "to the end" as a number near the limits of int64. */
static const int64_t FAR = (int64_t)1 << 61;

/* Counts a negative index from the end, and clamps it to [low, size + low]. */
static Dim clamp_index(Dim index, Dim size, int64_t low, Dim high) {
    if (!index || !size)
        return NULL;
    if (dim_is_constant(index) && dim_at_least(index, FAR))
        return high;
    if (dim_is_constant(index) && dim_at_most(index, -FAR))
        return dim_min_int(high, low);
    if (dim_at_least(index, 0))
        return dim_is(index, 0) && high == size ? index : dim_min(index, high);
    /* -n with n possibly 0 is either an index from the end or the very start. */
    Dim from_end = dim_min(dim_max_int(dim_add(index, size), low), high);
    if (dim_at_most(index, -1))
        return from_end;
    Dim from_start = dim_min(index, high), is_negative = dim_less(index, dim_sub(index, index));
    return dim_choose(is_negative, from_end, from_start);
}

/* An index counted from the start, without clamping; NULL if its sign is not known. */
static Dim plain_index(Dim index, Dim size) {
    if (dim_is_constant(index) && (dim_at_least(index, FAR) || dim_at_most(index, -FAR)))
        return dim_at_least(index, 0) ? size : dim_sub(size, size);
    if (dim_at_least(index, 0))
        return index;
    return dim_at_most(index, -1) ? dim_add(index, size) : NULL;
}

/* How much of [start, end) lies in [0, size). This is shorter than clamping each end. */
static Dim overlap(Dim start, Dim end, Dim size) {
    Dim from_zero = dim_min(end, size);
    if (dim_is(start, 0))
        return dim_max_int(from_zero, 0);
    Dim from_start = dim_min(dim_sub(end, start), dim_sub(size, start));
    return dim_max_int(dim_at_least(start, 0) ? from_start : dim_min(from_start, from_zero), 0);
}

static SliceAxis slice_one(Dim size, Dim start, Dim end, Dim step_dim) {
    int64_t step;
    if (!dim_value(step_dim, &step) || !step || step == INT64_MIN)
        return (SliceAxis){0};
    Dim high = step > 0 ? size : dim_add_int(size, -1);
    /* Going backward, onnxruntime reads the largest integers as "to the start". */
    if (step < 0 && dim_is_constant(end) && dim_at_least(end, INT32_MAX))
        return (SliceAxis){NULL, NULL, step};
    Dim first = clamp_index(start, size, 0, high);
    Dim distance =
        step > 0 ? overlap(plain_index(start, size), plain_index(end, size), size) : NULL;
    if (!distance) {
        Dim last = clamp_index(end, size, step > 0 ? 0 : -1, high);
        distance = dim_max_int(step > 0 ? dim_sub(last, first) : dim_sub(first, last), 0);
    }
    int64_t stride = min_int(step > 0 ? step : -step, FAR);
    return (SliceAxis){first, dim_div_int(dim_add_int(distance, stride - 1), stride), step};
}

bool slice_axes(Node *node, SliceAxis *result) {
    int rank = in_rank(node, 0);
    DimList starts = node_dim_list(node, "starts", 1), ends = node_dim_list(node, "ends", 2);
    DimList steps = value_list(node_input(node, 4));
    Ints axes = node_list(node, "axes", 3);
    if (rank < 0 || (node_has_list(node, "axes", 3) ? !axes.items : !starts.items))
        return false;
    int count = axes.items ? axes.count : starts.count;
    if ((starts.items && starts.count != count) || (ends.items && ends.count != count) ||
        (steps.items && steps.count != count)) {
        shape_conflict(node, "starts, ends, axes and steps differ in length");
        return false;
    }
    bool seen[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        result[i] = (SliceAxis){dim_of(node, 0), in_dim(node, 0, i), 1};
    for (int i = 0; i < count; i++) {
        int axis = resolve_axis(node, ints_at(axes, i, i), rank);
        if (axis < 0 || seen[axis])
            return false;
        seen[axis] = true;
        Dim step = steps.items ? steps.items[i] : node_input(node, 4) ? NULL : dim_of(node, 1);
        result[axis] = slice_one(in_dim(node, 0, axis), starts.items ? starts.items[i] : NULL,
                                 ends.items ? ends.items[i] : NULL, step);
    }
    return true;
}

static void infer_slice(Node *node) {
    SliceAxis axes[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank < 0)
        return;
    Dim *dims = out_dims(node, 0, rank);
    if (slice_axes(node, axes))
        for (int i = 0; i < rank; i++)
            dims[i] = axes[i].length;
}

static bool evaluate_slice(Eval *eval) {
    Tensor *out = eval->out[0];
    SliceAxis axes[MAX_RANK] = {0};
    int64_t strides[MAX_RANK], offset = 0, start;
    if (!slice_axes(eval->node, axes))
        return false;
    contiguous_strides(eval->in[0], strides);
    for (int i = 0; i < out->rank; i++) {
        if (!dim_value(axes[i].start, &start))
            return false;
        offset += start * strides[i];
        strides[i] *= out->dims[i] > 1 ? axes[i].step : 1;
    }
    copy_strided(out, eval->in[0], offset, out->rank, out->dims, strides);
    return true;
}

static Dim even_part(Node *node, Dim size, int index) {
    Dim parts = dim_of(node, node->output_count);
    if (!node_attr(node, "num_outputs")) {
        if (dim_is_constant(size) && !dim_is(dim_mod(size, parts), 0))
            shape_conflict(node, "the axis does not divide evenly among the outputs");
        return dim_div(size, parts);
    }
    Dim part = dim_ceil_div(size, parts);
    return index + 1 < node->output_count ? part : dim_sub(size, dim_mul_int(part, index));
}

static void infer_split(Node *node) {
    const Type *input = in_type(node, 0);
    int axis = input->dims ? resolve_axis(node, node_int(node, "axis", 0), input->rank) : -1;
    if (axis < 0)
        return;
    DimList sizes = node_dim_list(node, "split", 1);
    bool is_even = !node_has_list(node, "split", 1) || (sizes.items && !sizes.count);
    if (node_int(node, "num_outputs", node->output_count) != node->output_count ||
        (!is_even && sizes.items && sizes.count != node->output_count)) {
        shape_conflict(node, "the number of parts is not the number of outputs");
        return;
    }
    Dim total = dim_of(node, 0);
    for (int i = 0; i < node->output_count; i++) {
        Dim *dims = out_dims(node, i, input->rank);
        memcpy((void *)dims, (const void *)input->dims, (size_t)input->rank * sizeof(Dim));
        dims[axis] = is_even       ? even_part(node, input->dims[axis], i)
                     : sizes.items ? sizes.items[i]
                                   : NULL;
        total = dim_add(total, dims[axis]);
    }
    merge_dims(node, total, input->dims[axis], "the parts do not add up to the axis");
}

static bool evaluate_split(Eval *eval) {
    const Tensor *in = eval->in[0];
    int axis = resolve_axis(eval->node, node_int(eval->node, "axis", 0), in->rank);
    int64_t strides[MAX_RANK], start = 0;
    contiguous_strides(in, strides);
    for (int i = 0; i < eval->node->output_count; i++) {
        Tensor *out = eval->out[i];
        copy_strided(out, in, start * strides[axis], out->rank, out->dims, strides);
        start += out->dims[axis];
    }
    return true;
}

bool pad_amounts(Node *node, Dim *begins, Dim *ends) {
    int rank = in_rank(node, 0);
    DimList pads = node_dim_list(node, "pads", 1);
    Ints axes = value_ints(node_input(node, 3));
    if (rank < 0 || (node_input(node, 3) && !axes.items))
        return false;
    int count = axes.items ? axes.count : rank;
    if (pads.items && pads.count != 2 * count) {
        shape_conflict(node, "'pads' needs two entries for each axis");
        return false;
    }
    for (int i = 0; i < rank; i++)
        begins[i] = ends[i] = dim_of(node, 0);
    for (int i = 0; i < count; i++) {
        int axis = resolve_axis(node, ints_at(axes, i, i), rank);
        if (axis < 0)
            return false;
        begins[axis] = pads.items ? pads.items[i] : NULL;
        ends[axis] = pads.items ? pads.items[count + i] : NULL;
    }
    return true;
}

static void infer_pad(Node *node) {
    Dim begins[MAX_RANK], ends[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank < 0)
        return;
    Dim *dims = out_dims(node, 0, rank);
    if (pad_amounts(node, begins, ends))
        for (int i = 0; i < rank; i++)
            dims[i] = dim_add(in_dim(node, 0, i), dim_add(begins[i], ends[i]));
}

static bool evaluate_pad(Eval *eval) {
    Node *node = eval->node;
    const Tensor *in = eval->in[0], *fill = node->input_count > 2 ? eval->in[2] : NULL;
    Tensor *out = eval->out[0];
    Dim begins[MAX_RANK] = {0}, ends[MAX_RANK];
    int64_t shifts[MAX_RANK], strides[MAX_RANK];
    int rank = in->rank;
    if (rank < 0 || rank > MAX_RANK || !node_string_is(node, "mode", "constant", "constant") ||
        (fill && fill->count != 1) || !dtype_is_arithmetic(in_type(node, 0)->dtype) ||
        !pad_amounts(node, begins, ends))
        return false;
    for (int i = 0; i < rank; i++)
        if (!dim_value(begins[i], &shifts[i]) || shifts[i] < -in->dims[i] ||
            shifts[i] > out->dims[i])
            return false;
    if (!fill) {
        Tensor *zero = tensor_new(eval->scratch, out->dtype, 0, NULL);
        if (out->dtype != DT_SYMBOLIC)
            tensor_set_double(zero, 0, node_float(node, "value", 0));
        else if (node_float(node, "value", 0) == 0)
            ((Sym *)zero->data)->value = dim_of(node, 0);
        fill = zero;
    }
    contiguous_strides(in, strides);
    for (int64_t at = 0; at < out->count; at++) {
        int64_t source = 0, rest = at;
        for (int i = rank - 1; i >= 0 && source >= 0; rest /= out->dims[i--]) {
            int64_t index = rest % out->dims[i] - shifts[i];
            source = index >= 0 && index < in->dims[i] ? source + index * strides[i] : -1;
        }
        copy_elements(out, at, source < 0 ? fill : in, max_int(source, 0), 1);
    }
    return true;
}

static void infer_center_crop_pad(Node *node) {
    int rank = in_rank(node, 0);
    if (rank < 0)
        return;
    DimList shape = value_list(node_input(node, 1));
    Ints axes = node_ints(node, "axes");
    int count = axes.items ? axes.count : rank;
    Dim *dims = out_dims(node, 0, rank);
    for (int i = 0; i < rank; i++)
        dims[i] = in_dim(node, 0, i);
    for (int i = 0; i < count; i++) {
        int axis = resolve_axis(node, ints_at(axes, i, i), rank);
        if (axis >= 0)
            dims[axis] = shape.count == count ? shape.items[i] : NULL;
    }
}

const OpRule slice_rules[] = {
    {OP_Slice, RULE_MOVES, infer_slice, evaluate_slice, NULL},
    {OP_Split, RULE_MOVES, infer_split, evaluate_split, NULL},
    {OP_Pad, RULE_MOVES, infer_pad, evaluate_pad, NULL},
    {OP_CenterCropPad, 0, infer_center_crop_pad, NULL, NULL},
    {0},
};
