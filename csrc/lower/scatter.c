/* Scatters. Old ones only overwrite, so updates with the same target are combined beforehand. */
#include "lower/scatter.h"

/* What ScatterElements' indices are expanded from, if they move whole slices along `axis`, as in
 * index_add. Then only one index for each slice has to be sorted. */
static Value *slice_indices(const Node *node, int axis) {
    const Node *expand = value_made_by(node_input(node, 1), OP_Expand);
    int rank = in_rank(node, 1);
    if (!expand || in_rank(expand, 0) < 0 || in_rank(node, 2) != rank)
        return NULL;
    for (int i = 0; i < rank; i++) {
        bool is_spread = rank - i > in_rank(expand, 0) || dim_is(in_dim(expand, 0, i - rank), 1);
        if (i != axis && !(is_spread && dim_equal(in_dim(node, 1, i), in_dim(node, 0, i))))
            return NULL;
    }
    return node_input(expand, 0);
}

const char *scatter_as_rows(Builder *b, Node *node, RowScatter *rows) {
    Value *data = node_input(node, 0), *indices = node_input(node, 1), *offsets;
    Value *updates = node_input(node, 2);
    int data_axes = in_rank(node, 0), index_axes = in_rank(node, 1);
    rows->moved_axis = 0;
    if (node->op == OP_ScatterND) {
        data_axes = tuple_length(node);
        if (!data_axes)
            return NEEDS_TUPLES;
        offsets = build_tuple_offsets(b, data, indices, data_axes);
        index_axes--;
    } else {
        int axis = axis_within(node_int(node, "axis", 0), index_axes);
        if (axis < 0 || data_axes != index_axes)
            return "the ranks of its inputs must be known";
        Value *slices = slice_indices(node, axis);
        if (slices) {
            slices = build_reshape(b, slices, INTS(-1));
            slices = BUILD(b, Expand, slices, build_size(b, updates, axis));
            offsets = build_from_front(b, slices, build_scalar_size(b, data, axis));
            data = move_axis(b, data, axis, 0);
            updates = move_axis(b, updates, axis, 0);
            data_axes = index_axes = 1;
            rows->moved_axis = axis;
        } else {
            offsets = build_element_offsets(b, data, indices, axis);
        }
    }
    rows->data = build_matrix(b, data, data_axes);
    rows->updates = build_matrix(b, updates, index_axes);
    rows->targets = build_reshape(b, offsets, INTS(-1, 1));
    return NULL;
}

const char *replace_by_rows(Builder *b, Node *node, Value *rows, int moved_axis) {
    Value *data = move_axis(b, node_input(node, 0), moved_axis, 0);
    Value *shape = build_sizes_between(b, data, 0, data->type.rank);
    Value *result = build_reshape_exactly(b, build_cast(b, rows, data->type.dtype), shape);
    return replace_outputs(node, VALUES(moved_axis ? move_axis(b, result, 0, moved_axis) : result));
}

static void sort_by_target(Builder *b, RowScatter *rows, Goal goal) {
    /* TopK took only floats at first, and float64 holds any offset. */
    Value *keys = build_cast(b, rows->targets, goal.opset < 11 ? DT_DOUBLE : DT_INT64);
    Node *sorted = build_node(b, OP_TopK, VALUES(keys, build_size(b, keys, 0)),
                              ATTRS(attr_int(b->ir, "axis", 0)), 2);
    rows->targets = build_cast(b, sorted->outputs[0], DT_INT64);
    rows->updates =
        build_gather(b, rows->updates, build_squeeze(b, sorted->outputs[1], INTS(1)), 0);
}

/* Combines the first or the last update of each run of equal targets with its row of the data. The
 * others go to spare rows. */
static Value *build_run_ends(Builder *b, Op op, RowScatter rows, bool last) {
    Value *present = build_gather(b, rows.data, build_squeeze(b, rows.targets, INTS(1)), 0);
    Value *totals = build_value(b, op, VALUES(present, rows.updates), NO_ATTRS);

    Value *no_target = build_reshape(b, build_int(b, -1), INTS(1, 1));
    Value *neighbours =
        last ? build_span(b, build_concat(b, VALUES(rows.targets, no_target), 0), 0, 1, INT64_MAX)
             : build_span(b, build_concat(b, VALUES(no_target, rows.targets), 0), 0, 0, -1);
    Value *goes_on = BUILD(b, Equal, rows.targets, neighbours);
    Value *height = build_size(b, rows.data, 0);
    Value *steps = build_range(b, build_scalar_size(b, rows.targets, 0));
    Value *spare = BUILD(b, Add, build_unsqueeze(b, steps, INTS(1)), height);
    Value *targets = BUILD(b, Where, goes_on, spare, rows.targets);
    Value *extended = build_concat(b, VALUES(rows.data, totals), 0);
    Value *written = BUILD(b, ScatterND, extended, targets, totals);
    return BUILD(b, Slice, written, build_ints(b, INTS(0)), height, build_ints(b, INTS(0)));
}

static Value *build_combined_rows(Builder *b, Op op, RowScatter rows) {
    int dtype = rows.updates->type.dtype;
    if (op == OP_Add && (dtype == DT_INT32 || dtype == DT_INT64)) {
        /* Integers lose nothing when a run's total is taken as a difference of running sums. */
        Value *through = BUILD(b, CumSum, rows.updates, build_int(b, 0));
        rows.updates = BUILD(b, Sub, through, rows.updates);
        rows.data = build_run_ends(b, OP_Sub, rows, false);
        rows.updates = through;
    } else {
        Dim count = rows.targets->type.dims ? rows.targets->type.dims[0] : NULL;
        rows.updates = build_running(b, op, rows.updates, rows.targets, 0, count);
    }
    return build_run_ends(b, op, rows, true);
}

static const char *reduction_down(Node *node, Goal goal) {
    static const struct {
        const char *name;
        int since;
        Op of_numbers, of_truths;
    } reductions[] = {{"add", 16, OP_Add, OP_Or},
                      {"mul", 16, OP_Mul, OP_And},
                      {"max", 18, OP_Max, OP_Or},
                      {"min", 18, OP_Min, OP_And}};
    int dtype = in_type(node, 0)->dtype;
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        if (!node_string_is(node, "reduction", "none", reductions[i].name) ||
            reductions[i].since < node->schema->since)
            continue;
        if (!dtype_is_arithmetic(dtype))
            return "its reduction needs a known numeric type";
        Builder b = dialect_at(node);
        RowScatter rows;
        const char *problem = scatter_as_rows(&b, node, &rows);
        if (problem)
            return problem;
        sort_by_target(&b, &rows, goal);
        Op op = dtype == DT_BOOL ? reductions[i].of_truths : reductions[i].of_numbers;
        return replace_by_rows(&b, node, build_combined_rows(&b, op, rows), rows.moved_axis);
    }
    return NULL;
}

static Value *build_scatter_like(Builder *b, Node *node, Value *data, Value *updates) {
    return build_value(b, node->op, VALUES(data, node_input(node, 1), updates), attrs_of(node));
}

static Value *build_ones_like(Builder *b, Value *x) {
    return BUILD(b, Expand, build_number_like(b, x, 1), BUILD(b, Shape, x));
}

static const char *mean_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int dtype = in_type(node, 0)->dtype;
    if (node->op == OP_ScatterND)
        node_set_input(node, 1, build_cast(&b, node_input(node, 1), DT_INT64));
    if (!node_string_is(node, "reduction", "none", "mean"))
        return NULL;
    /* The sum must not overflow where the mean does not. */
    int wide = dtype_is_integer(dtype) ? DT_INT64 : dtype == DT_FLOAT16 ? DT_FLOAT : DT_DOUBLE;
    if (dtype == DT_BOOL || !dtype_fits_in(dtype, wide))
        return "before opset 29, a mean needs a known float type, or integers that fit in int64";
    Value *data = build_cast(&b, node_input(node, 0), wide);
    Value *updates = build_cast(&b, node_input(node, 2), wide);
    node_set_attr(node, attr_string(b.ir, "reduction", "add"));
    Value *total = build_scatter_like(&b, node, data, updates);
    Value *ones = build_ones_like(&b, data);
    Value *count = build_scatter_like(&b, node, ones, build_ones_like(&b, updates));
    if (wide == DT_INT64)
        total = BUILD(&b, Sub, total, BUILD(&b, Mod, total, count));
    return replace_outputs(node, VALUES(build_cast(&b, BUILD(&b, Div, total, count), dtype)));
}

static const char *decompose_scatter_nd(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    RowScatter rows;
    const char *problem = in_type(node, 0)->dtype ? scatter_as_rows(&b, node, &rows)
                                                  : "its element type must be known";
    if (problem)
        return problem;
    Value *targets = BUILD(&b, Expand, rows.targets, BUILD(&b, Shape, rows.updates));
    return replace_by_rows(&b, node, BUILD(&b, ScatterElements, rows.data, targets, rows.updates),
                           0);
}

static const char *scatter_elements_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    int64_t axis = node_int(node, "axis", 0);
    if (axis < -MAX_RANK || axis > MAX_RANK)
        return "its axis is out of range";
    Value *size = build_scalar_size(&b, node_input(node, 0), (int)axis);
    node_set_input(node, 1, build_from_front(&b, node_input(node, 1), size));
    node_set_op(node, OP_Scatter, 10);
    return NULL;
}

static const char *scatter_up(Node *node, Goal goal) {
    (void)goal;
    node_set_op(node, OP_ScatterElements, 11);
    return NULL;
}

#define COMBINED "known ranks and at most 2^31 updates; below opset 10, a fixed number of them"

const Lowering scatter_lowerings[] = {
    {OP_Scatter, 11, NULL, scatter_up, 0, NULL},
    {OP_ScatterElements, 11, scatter_elements_down, NULL, 9, NULL},
    {OP_ScatterElements, 16, reduction_down, NULL, 0, "`add` and `mul` need " COMBINED},
    {OP_ScatterElements, 18, reduction_down, NULL, 0, "`max` and `min` need " COMBINED},
    {OP_ScatterElements, 29, mean_down, NULL, 0, "no `mean` of uint64"},
    {OP_ScatterND, 11, decompose_scatter_nd, NULL, 9, KNOWN_TUPLES},
    {OP_ScatterND, 16, reduction_down, NULL, 0, "`add` and `mul` need " COMBINED},
    {OP_ScatterND, 18, reduction_down, NULL, 0, "`max` and `min` need " COMBINED},
    {OP_ScatterND, 29, mean_down, NULL, 0, "no `mean` of uint64"},
    {0},
};
