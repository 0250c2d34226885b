/* Slice and Split, whose sizes were attributes once. */
#include "lower/positions.h"

/* Each part but the last has the size that is rounded up. */
static Value *build_part_sizes(Builder *b, Value *size, int count) {
    int64_t *chunks = NEW_ARRAY(b->ir->space.scratch, int64_t, count);
    int64_t *wholes = NEW_ARRAY(b->ir->space.scratch, int64_t, count);
    for (int i = 0; i < count; i++) {
        wholes[i] = i == count - 1;
        chunks[i] = wholes[i] ? 1 - count : 1;
    }
    Value *padded = BUILD(b, Add, size, build_int(b, count - 1));
    Value *chunk = BUILD(b, Div, padded, build_int(b, count));
    Value *of_chunks = BUILD(b, Mul, chunk, build_ints(b, (Ints){chunks, count}));
    return BUILD(b, Add, of_chunks, BUILD(b, Mul, size, build_ints(b, (Ints){wholes, count})));
}

static const char *split_count_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int64_t axis = node_int(node, "axis", 0);
    if (axis < -MAX_RANK || axis > MAX_RANK)
        return "its axis is out of range";
    Dim remainder = dim_mod(in_dim(node, 0, (int)axis), dim_of(node, node->output_count));
    node_remove_attr(node, "num_outputs");
    if (!node_input(node, 1) && !dim_is(remainder, 0)) {
        Value *size = build_size(&b, node_input(node, 0), (int)axis);
        node_set_input(node, 1, build_part_sizes(&b, size, node->output_count));
    }
    return NULL;
}

static const char *split_count_up(Node *node, Goal goal) {
    (void)goal;
    if (!node_input(node, 1))
        node_set_attr(node, attr_int(node_ir(node), "num_outputs", node->output_count));
    return NULL;
}

static const char *split_sizes_down(Node *node, Goal goal) {
    (void)goal;
    Value *sizes = node_input(node, 1);
    if (!sizes || value_ints(sizes).items)
        return input_to_attribute(node, 1, "split");
    Builder b = dialect_at(node);
    Value **parts = NEW_ARRAY(b.ir->space.scratch, Value *, node->output_count);
    Value *axes = build_ints(&b, INTS(node_int(node, "axis", 0)));
    Value *start = build_ints(&b, INTS(0));
    for (int i = 0; i < node->output_count; i++) {
        Value *end = BUILD(&b, Add, start, build_span(&b, sizes, 0, i, i + 1));
        parts[i] = BUILD(&b, Slice, node_input(node, 0), start, end, axes);
        start = end;
    }
    return replace_outputs(node, (Values){parts, node->output_count});
}

static const char *split_sizes_up(Node *node, Goal goal) {
    (void)goal;
    return attribute_to_input(node, "split", 1);
}

static const char *slice_axes_down(Node *node, Goal goal) {
    (void)goal;
    Value *given = node_input(node, 3);
    if (!given || is_never_negative(given))
        return NULL;
    Builder b = dialect_at(node);
    Value *rank = BUILD(&b, Size, BUILD(&b, Shape, node_input(node, 0)));
    node_set_input(node, 3, build_cast(&b, build_from_front(&b, given, rank), given->type.dtype));
    return given->type.dtype ? NULL : "the type of its axes must be known";
}

static Value *build_bound(Builder *b, Value *bounds, int index, Value *size, int64_t least,
                          int64_t beyond_size) {
    Value *bound = build_from_front(b, build_gather(b, bounds, build_int(b, index), 0), size);
    Value *most = BUILD(b, Add, size, build_int(b, beyond_size));
    return BUILD(b, Min, BUILD(b, Max, bound, build_int(b, least)), most);
}

static Value *build_slice_by_gather(Builder *b, Node *node, Value *x, int index, int axis,
                                    int64_t step) {
    Value *size = build_scalar_size(b, x, axis);
    int64_t backward = step < 0;
    Value *start = build_bound(b, node_input(node, 1), index, size, 0, -backward);
    Value *end = build_bound(b, node_input(node, 2), index, size, -backward, -backward);
    /* No axis is that long, and the count of steps then cannot overflow. */
    int64_t longest = (int64_t)1 << 60;
    Value *stride = build_int(b, max_int(min_int(step, longest), -longest));
    return build_gather(b, x, BUILD(b, Range, start, end, stride), axis);
}

/* ONNX gives nothing for it, and onnxruntime everything down to the start. */
static bool goes_back_to_largest(const Node *node, Ints steps) {
    Ints ends = value_ints(node_input(node, 2));
    for (int i = 0; i < ends.count; i++)
        if (ints_at(steps, i, 1) < 0 && (ends.items[i] == INT32_MAX || ends.items[i] == INT64_MAX))
            return true;
    return false;
}

static const char *slice_down(Node *node, Goal goal) {
    (void)goal;
    DimList starts = value_list(node_input(node, 1));
    Ints axes = value_ints(node_input(node, 3)), steps = value_ints(node_input(node, 4));
    if (!starts.items || (node_input(node, 3) && !axes.items) ||
        (node_input(node, 4) && !steps.items))
        return "before opset 10, 'axes' and 'steps' must be constant";
    if (goes_back_to_largest(node, steps))
        return "runtimes disagree on a backward slice that ends at the largest integer";
    bool is_plain = value_ints(node_input(node, 1)).items && value_ints(node_input(node, 2)).items;
    for (int i = 0; i < steps.count; i++)
        is_plain &= steps.items[i] == 1;
    if (is_plain && starts.count) {
        node_set_input(node, 4, NULL);
        input_to_attribute(node, 1, "starts");
        input_to_attribute(node, 2, "ends");
        return input_to_attribute(node, 3, "axes");
    }
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    for (int i = 0; i < starts.count; i++) {
        int axis = axis_within(ints_at(axes, i, i), MAX_RANK);
        if (axis < 0 || ints_at(axes, i, i) < 0)
            return "its axis is out of range";
        x = build_slice_by_gather(&b, node, x, i, axis, ints_at(steps, i, 1));
    }
    return replace_outputs(node, VALUES(x));
}

static const char *slice_up(Node *node, Goal goal) {
    (void)goal;
    attribute_to_input(node, "starts", 1);
    attribute_to_input(node, "ends", 2);
    return attribute_to_input(node, "axes", 3);
}

const Lowering slicing_lowerings[] = {
    {OP_Slice, 10, slice_down, slice_up, 0,
     "`axes` and `steps` must be constant; no backward slice that ends at the largest integer"},
    {OP_Slice, 11, slice_axes_down, NULL, 0, NULL},
    {OP_Split, 13, split_sizes_down, split_sizes_up, 0, NULL},
    {OP_Split, 18, split_count_down, split_count_up, 0, NULL},
    {0},
};
