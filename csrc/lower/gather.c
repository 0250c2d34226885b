/* Operators that pick elements, or find which to pick. */
#include "lower/positions.h"

#define NEEDS_RANKS "the ranks of its inputs must be known"

static const char *gather_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int64_t axis = node_int(node, "axis", 0);
    if (axis < -MAX_RANK || axis > MAX_RANK)
        return "its axis is out of range";
    if (!is_never_negative(node_input(node, 1))) {
        Value *size = build_scalar_size(&b, node_input(node, 0), (int)axis);
        node_set_input(node, 1, build_from_front(&b, node_input(node, 1), size));
    }
    return NULL;
}

static const char *decompose_gather_elements(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *data = node_input(node, 0);
    int axis = axis_within(node_int(node, "axis", 0), in_rank(node, 1));
    if (axis < 0)
        return NEEDS_RANKS;
    Value *offsets = build_element_offsets(&b, data, node_input(node, 1), axis);
    return replace_outputs(node,
                           VALUES(build_gather(&b, build_reshape(&b, data, INTS(-1)), offsets, 0)));
}

static const char *decompose_gather_nd(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *data = node_input(node, 0);
    int length = tuple_length(node), rank = in_rank(node, 0);
    if (!length)
        return NEEDS_TUPLES;
    Value *count = build_size(&b, data, 0);
    for (int i = 1; i < length; i++)
        count = BUILD(&b, Mul, count, build_size(&b, data, i));
    Value *shape = build_concat(&b, VALUES(count, build_sizes_between(&b, data, length, rank)), 0);
    Value *offsets = build_tuple_offsets(&b, data, node_input(node, 1), length);
    Value *rows = length > 1 ? build_reshape_exactly(&b, data, shape) : data;
    return replace_outputs(node, VALUES(build_gather(&b, rows, offsets, 0)));
}

/* Each index tuple gets its position along the batch axes in front. */
static const char *batch_dims_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *indices = node_input(node, 1), *parts[MAX_RANK];
    int64_t batch = node_int(node, "batch_dims", 0);
    int rank = in_rank(node, 1);
    if (!batch)
        return NULL;
    if (batch < 0 || batch >= rank)
        return NEEDS_RANKS;
    Value *leading = build_sizes_between(&b, indices, 0, rank - 1);
    Value *shape = build_concat(&b, VALUES(leading, build_ints(&b, INTS(1))), 0);
    for (int i = 0; i < batch; i++)
        parts[i] = BUILD(&b, Expand, build_positions(&b, indices, i), shape);
    parts[batch] = indices;
    node_set_input(node, 1, build_concat(&b, (Values){parts, (int)batch + 1}, rank - 1));
    node_remove_attr(node, "batch_dims");
    return NULL;
}

static const char *int32_indices_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    node_set_input(node, 1, build_cast(&b, node_input(node, 1), DT_INT64));
    return NULL;
}

static const char *last_index_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t axis = node_int(node, "axis", 0);
    bool wants_last = node_int(node, "select_last_index", 0);
    node_remove_attr(node, "select_last_index");
    if (!wants_last)
        return NULL;
    if (axis < -MAX_RANK || axis > MAX_RANK)
        return "its axis is out of range";
    Value *reversed = build_slice(&b, x, INTS(-1), INTS(INT64_MIN), INTS(axis), INTS(-1));
    Value *from_end = build_value(&b, node->op, VALUES(reversed), attrs_of(node));
    Value *size = build_scalar_size(&b, x, (int)axis);
    Value *last = BUILD(&b, Sub, size, build_int(&b, 1));
    return replace_outputs(node, VALUES(BUILD(&b, Sub, last, from_end)));
}

static const char *one_hot_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *indices = node_input(node, 0);
    if (!indices->type.dtype)
        return "the type of its indices must be known";
    if (!is_never_negative(indices) && !dtype_is_unsigned(indices->type.dtype)) {
        Value *depth = build_cast(&b, node_input(node, 1), DT_INT64);
        depth = build_reshape(&b, depth, (Ints){(int64_t[]){0}, 0});
        Value *wrapped = build_from_front(&b, indices, depth);
        /* What is still negative is out of range, and a runtime must not wrap it once more. */
        Value *outside = BUILD(&b, Less, wrapped, build_int(&b, 0));
        wrapped = BUILD(&b, Where, outside, depth, wrapped);
        bool is_wide = indices->type.dtype == DT_INT32 || indices->type.dtype == DT_FLOAT;
        node_set_input(node, 0, build_cast(&b, wrapped, is_wide ? indices->type.dtype : DT_INT64));
    }
    int rank = in_rank(node, 0);
    return node_int(node, "axis", -1) == -1
               ? NULL
               : count_axes_from_front(node, "axis", rank < 0 ? -1 : rank + 1);
}

static const char *smallest_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int dtype = x->type.dtype;
    node_remove_attr(node, "sorted");
    if (node_int(node, "largest", 1)) {
        node_remove_attr(node, "largest");
        return node_int(node, "axis", -1) == -1
                   ? NULL
                   : count_axes_from_front(node, "axis", in_rank(node, 0));
    }
    if (!dtype_fits_in(dtype, DT_DOUBLE))
        return "before opset 11, its elements must fit in float64";
    node_remove_attr(node, "largest");
    if (!dtype_is_float(dtype))
        x = build_cast(&b, x, dtype_fits_in(dtype, DT_FLOAT) ? DT_FLOAT : DT_DOUBLE);
    Node *top =
        build_node(&b, OP_TopK, VALUES(BUILD(&b, Neg, x), node_input(node, 1)), attrs_of(node), 2);
    Value *values = build_cast(&b, BUILD(&b, Neg, top->outputs[0]), dtype);
    return replace_outputs(node, VALUES(values, top->outputs[1]));
}

static const char *count_down(Node *node, Goal goal) {
    (void)goal;
    int64_t count;
    if (!dim_value(in_scalar(node, 1), &count) || count < 1)
        return "before opset 10, 'K' must be a positive constant";
    node_set_attr(node, attr_int(node_ir(node), "k", count));
    node_set_input(node, 1, NULL);
    return NULL;
}

static const char *count_up(Node *node, Goal goal) {
    (void)goal;
    Builder b = builder_at(node);
    node_set_input(node, 1, build_ints(&b, INTS(node_int(node, "k", 0))));
    node_remove_attr(node, "k");
    return NULL;
}

static const char *decompose_reverse_sequence(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t time = node_int(node, "time_axis", 0), others[MAX_RANK];
    int rank = in_rank(node, 0);
    if (rank < 2 || time < 0 || time > 1)
        return NEEDS_RANK;
    for (int i = 0; i < rank - 1; i++)
        others[i] = i ? i + 1 : time;
    Value *lengths = build_unsqueeze(&b, node_input(node, 1), (Ints){others, rank - 1});
    Value *steps = build_positions(&b, x, (int)time);
    Value *mirrored = BUILD(&b, Sub, BUILD(&b, Sub, lengths, build_int(&b, 1)), steps);
    Value *source = BUILD(&b, Where, BUILD(&b, Less, steps, lengths), mirrored, steps);
    source = BUILD(&b, Expand, source, build_sizes_between(&b, x, 0, rank));
    Attr axis = attr_int(b.ir, "axis", time);
    return replace_outputs(node, VALUES(BUILD_WITH(&b, GatherElements, ATTRS(axis), x, source)));
}

const Lowering gather_lowerings[] = {
    {OP_ArgMax, 12, last_index_down, NULL, 0, NULL},
    {OP_ArgMin, 12, last_index_down, NULL, 0, NULL},
    {OP_Gather, 11, gather_down, NULL, 0, NULL},
    {OP_GatherElements, 11, decompose_gather_elements, NULL, 9, "the rank must be known"},
    {OP_GatherND, 11, decompose_gather_nd, NULL, 8, KNOWN_TUPLES},
    {OP_GatherND, 12, batch_dims_down, NULL, 0, "with `batch_dims`, the rank must be known"},
    {OP_GatherND, 29, int32_indices_down, NULL, 0, NULL},
    {OP_OneHot, 11, one_hot_down, NULL, 0, NULL},
    {OP_ReverseSequence, 10, decompose_reverse_sequence, NULL, 9, "the rank must be known"},
    {OP_TopK, 10, count_down, count_up, 0, "`K` must be a positive constant"},
    {OP_TopK, 11, smallest_down, NULL, 0, "no 64-bit integers"},
    {0},
};
