/* Operators that pick elements. */
#include "cures/slicing.h"

/* The sizes that the indices count in, ready to be added to them; or NULL. */
static Value *build_index_bounds(Builder *b, const Node *node) {
    Value *data = node_input(node, 0);
    if (node->op != OP_GatherND && node->op != OP_ScatterND)
        return front_axis_of(node) < 0 ? NULL : build_scalar_size(b, data, front_axis_of(node));
    int64_t batch = node_int(node, "batch_dims", 0), length = tuple_length(node);
    if (!length || batch < 0 || batch > in_rank(node, 0) - length)
        return NULL;
    return build_sizes_between(b, data, (int)batch, (int)(batch + length));
}

static bool count_indices_from_front(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *indices = node_input(node, 1);
    if (!target_has(attempt->target, op_name(node->op)) || is_never_negative(indices))
        return false;
    Value *bounds = build_index_bounds(&b, node);
    if (bounds)
        node_set_input(node, 1, build_from_front(&b, indices, bounds));
    return bounds != NULL;
}

/* Gives what was picked by a flat list of indices their shape. */
static Value *shape_like_indices(Builder *b, Value *picked, const Node *gather) {
    Pieces sizes = {0};
    add_sizes(b, &sizes, node_input(gather, 1), 0, in_rank(gather, 1));
    return reshape_replacing_axis(b, picked, node_input(gather, 0), front_axis_of(gather),
                                  values_of_pieces(sizes));
}

static Value *build_flat_indices(Builder *b, Value *indices) {
    return reshape_to_counts(b, indices, VALUES(count_along(b, indices, 0, indices->type.rank)));
}

static bool has_ranks(const Node *gather) {
    return front_axis_of(gather) >= 0 && in_rank(gather, 1) >= 0;
}

static bool flatten_indices(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    if (!target_has(attempt->target, "Gather") || !has_ranks(node) || in_rank(node, 1) == 1)
        return false;
    Value *indices = build_flat_indices(&b, node_input(node, 1));
    Value *picked = build_gather(&b, node_input(node, 0), indices, front_axis_of(node));
    return replace_node(node, shape_like_indices(&b, picked, node));
}

static Ints read_constant_indices(const Node *gather) {
    return has_ranks(gather) ? constant_positions(node_input(gather, 1)) : (Ints){0};
}

static bool replace_by_picked(Builder *b, Node *gather, Value *picked) {
    if (picked && !in_rank(gather, 1) && !type_is_static(&picked->type, NULL))
        return replace_node(gather, build_squeeze(b, picked, INTS(front_axis_of(gather))));
    return picked && replace_node(gather, shape_like_indices(b, picked, gather));
}

static bool gather_to_slices(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Ints at = read_constant_indices(node);
    return at.items &&
           replace_by_picked(&b, node,
                             pick_by_slices(&b, node_input(node, 0), front_axis_of(node), at));
}

/* Variant 0 is a Slice with a step. Before opset 10 that is written as this Gather, so the others
 * go straight on to a form without steps. */
static bool gather_to_strided_slice(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Ints at = read_constant_indices(node);
    int64_t step = at.count > 2 ? common_step(at) : 0;
    if (!step || step == 1 || (!attempt->variant && attempt->goal.opset < 10))
        return false;
    int64_t end = at.items[at.count - 1] + (step > 0 ? 1 : -1);
    Value *picked =
        build_slice(&b, node_input(node, 0), INTS(at.items[0]), INTS(end < 0 ? INT64_MIN : end),
                    INTS(front_axis_of(node)), INTS(step));
    Node *slice = picked->producer;
    return !slice->fault && replace_by_picked(&b, node, picked) &&
           (!attempt->variant || remove_steps(slice, attempt->variant - 1));
}

static bool gather_along_first_axis(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    int axis = front_axis_of(node);
    if (!target_has(attempt->target, "Gather") || !has_ranks(node) || !axis)
        return false;
    Value *x = move_axis(&b, node_input(node, 0), axis, 0);
    x = build_gather(&b, x, build_flat_indices(&b, node_input(node, 1)), 0);
    return replace_node(node, shape_like_indices(&b, move_axis(&b, x, 0, axis), node));
}

static bool gather_in_view(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (!target_has(attempt->target, "Gather") || !has_ranks(node) ||
        is_viewed_around(x, front_axis_of(node)))
        return false;
    x = view_around(&b, x, front_axis_of(node));
    x = build_gather(&b, x, build_flat_indices(&b, node_input(node, 1)), VIEWED_AXIS);
    return replace_node(node, shape_like_indices(&b, x, node));
}

static bool compress_to_gather(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *condition = node_input(node, 1);
    const Tensor *known = value_tensor(condition);
    int axis = node_attr(node, "axis") ? front_axis_of(node) : 0;
    if (axis < 0 || in_rank(node, 1) != 1 || (known && known->count > MAX_TABLE_ELEMENTS))
        return false;
    if (!node_attr(node, "axis"))
        x = build_reshape(&b, x, INTS(-1));
    int64_t size = fixed_size(x, axis);
    if (!known) {
        condition = size < 0 ? condition : cut_span(&b, condition, 0, 0, size);
        Value *chosen = build_squeeze(&b, BUILD(&b, NonZero, condition), INTS(0));
        return replace_node(node, build_gather(&b, x, chosen, axis));
    }
    int64_t *chosen = NEW_ARRAY(b.ir->space.scratch, int64_t, known->count + 1);
    int count = 0;
    for (int64_t i = 0; i < known->count && i != size; i++)
        if (tensor_int(known, i))
            chosen[count++] = i;
    return replace_node(node, pick_by_gather(&b, x, axis, (Ints){chosen, count}));
}

/* Variant 0 chooses between the two values with Where, and variant 1 with Gather. */
static bool one_hot_by_comparing(Node *node, const Attempt *attempt) {
    Builder b = dialect_at(node);
    Value *indices = node_input(node, 0), *values = node_input(node, 2);
    int rank = in_rank(node, 0) + 1, axis = axis_within(node_int(node, "axis", -1), rank);
    if (axis < 0 || unfit_for_formula(node, 0) || !dtype_is_arithmetic(values->type.dtype) ||
        in_rank(node, 2) != 1)
        return false;
    Value *depth = count_from(&b, node_input(node, 1)), *classes = positions_below(&b, depth);
    if (axis < rank - 1)
        classes = build_unsqueeze(&b, classes, axes_between(&b, 1, rank - axis));
    bool may_wrap = !is_never_negative(indices) && !dtype_is_unsigned(indices->type.dtype);
    indices = build_unsqueeze(&b, build_cast(&b, indices, DT_INT64), INTS(axis));
    Value *is_hot = BUILD(&b, Equal, indices, classes);
    if (may_wrap)
        is_hot = BUILD(&b, Or, is_hot, BUILD(&b, Equal, indices, BUILD(&b, Sub, classes, depth)));
    const Tensor *known = value_tensor(values);
    if (known && known->count == 2 && tensor_double(known, 0) == 0 &&
        tensor_double(known, 1) == 1 && !attempt->variant)
        return replace_node(node, build_cast(&b, is_hot, values->type.dtype));
    if (attempt->variant)
        return replace_node(node, build_gather(&b, values, build_cast(&b, is_hot, DT_INT32), 0));
    Value *off = cut_span(&b, values, 0, 0, 1), *on = cut_span(&b, values, 0, 1, 2);
    return replace_node(node, select_where(&b, is_hot, on, off));
}

static bool reverse_equal_lengths(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Ints lengths = value_ints(node_input(node, 1));
    int axis = axis_within(node_int(node, "time_axis", 0), in_rank(node, 0));
    for (int i = 0; i < lengths.count; i++)
        if (lengths.items[i] != lengths.items[0] || lengths.items[i] < 1)
            return false;
    if (axis < 0 || !lengths.count)
        return false;
    int64_t length = lengths.items[0];
    Value *y = build_slice(&b, x, INTS(length - 1), INTS(INT64_MIN), INTS(axis), INTS(-1));
    if (fixed_size(x, axis) != length)
        y = build_concat(&b, VALUES(y, cut_span(&b, x, axis, length, INT64_MAX)), axis);
    return replace_node(node, y);
}

const Cure indexing_cures[] = {
    {OP_Gather, "count-indices-from-front", count_indices_from_front, 0},
    {OP_GatherElements, "count-indices-from-front", count_indices_from_front, 0},
    {OP_GatherND, "count-indices-from-front", count_indices_from_front, 0},
    {OP_ScatterElements, "count-indices-from-front", count_indices_from_front, 0},
    {OP_ScatterND, "count-indices-from-front", count_indices_from_front, 0},
    {OP_Gather, "flatten-indices", flatten_indices, 0},
    {OP_Gather, "gather-to-slices", gather_to_strided_slice, 1 + WAYS_WITHOUT_STEPS},
    {OP_Gather, "gather-to-slices", gather_to_slices, 0},
    {OP_Gather, "merge-axes", gather_in_view, 0},
    {OP_Gather, "gather-along-first-axis", gather_along_first_axis, 0},
    {OP_Compress, "compress-to-gather", compress_to_gather, 0},
    {OP_OneHot, "decompose", one_hot_by_comparing, 2},
    {OP_ReverseSequence, "reverse-by-slice", reverse_equal_lengths, 0},
    {0},
};
