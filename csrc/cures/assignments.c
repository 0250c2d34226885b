/* Scatters whose targets are known, such as PyTorch's `x[:, 2:4] = y`, and one scatter as another.
 */
#include "cures/scatters.h"
#include "passes/passes.h"

enum { MAX_TRACED_NODES = 16, NO_AXIS = -1 };

const Combination *read_combination(const Node *scatter) {
    static const Combination all[] = {{"none", OP_Identity, OP_Identity, 0},
                                      {"add", OP_Add, OP_ReduceSum, 16},
                                      {"mul", OP_Mul, OP_ReduceProd, 16},
                                      {"max", OP_Max, OP_ReduceMax, 18},
                                      {"min", OP_Min, OP_ReduceMin, 18}};
    int dtype = in_type(scatter, 0)->dtype;
    size_t count = dtype_is_float(dtype) || dtype_is_integer(dtype) ? COUNT_OF(all) : 1;
    for (size_t i = 0; i < count; i++)
        if (node_string_is(scatter, "reduction", "none", all[i].name))
            return &all[i];
    return NULL;
}

/* Indices that change along one axis of their tensor at most. */
typedef struct Line {
    int axis; /* or NO_AXIS, if there is one position */
    Dim length;
    Ints positions; /* if absent, they count up from `start` */
    int64_t start;
} Line;

/* Every `spacing`th element of a constant, from `offset` on, in the shape of `rank` of its axes. */
static bool read_constant_line(Ir *ir, const Tensor *tensor, int rank, int offset, Line *line) {
    int64_t spacing = span_of(tensor, rank, tensor->rank), strides[MAX_RANK];
    if (!tensor->count || !dtype_is_integer(tensor->dtype))
        return false;
    contiguous_strides(tensor, strides);
    *line = (Line){.axis = NO_AXIS};
    for (int axis = 0; axis < rank; axis++)
        if (tensor->dims[axis] > 1 &&
            tensor_int(tensor, offset + strides[axis]) != tensor_int(tensor, offset))
            line->axis = axis;
    int64_t count = line->axis < 0 ? 1 : tensor->dims[line->axis];
    int64_t stride = line->axis < 0 ? 1 : strides[line->axis];
    if (count > MAX_TABLE_ELEMENTS)
        return false;
    int64_t *positions = NEW_ARRAY(ir->space.scratch, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        positions[i] = tensor_int(tensor, offset + i * stride);
    for (int64_t at = 0; at < tensor->count; at += spacing)
        if (tensor_int(tensor, at + offset) != positions[at / stride % count])
            return false;
    line->positions = (Ints){positions, (int)count};
    line->length = dim_constant(ir->dims, count);
    return true;
}

static const Tensor *load_constant(const Value *value) {
    return value->constant && tensor_is_loadable(value->constant)
               ? tensor_load(value->graph->ir->space, value->constant)
               : value_tensor(value);
}

/* Where a reshape puts the line's axis, if it only adds and drops axes of size 1. */
static bool follow_reshape(const Type *from, const Type *to, Line *line) {
    int old = line->axis;
    for (int i = 0, j = 0; old != NO_AXIS; i++, j++) {
        while (i < from->rank && i != old && dim_is(from->dims[i], 1))
            i++;
        while (j < to->rank && dim_is(to->dims[j], 1))
            j++;
        if (j == to->rank || !dim_equal(from->dims[i], to->dims[j]))
            return false;
        line->axis = j;
        if (i == old)
            break;
    }
    return true;
}

static bool follow_slice(Node *slice, Line *line) {
    Ints starts = node_list(slice, "starts", 1);
    SliceAxis cut;
    int64_t start = ints_at(starts, 0, -1), count;
    if (in_rank(slice, 0) != 1 || line->axis || line->positions.items || !slice_axes(slice, &cut) ||
        (!dim_value(cut.start, &start) && start < 0) || start > INT32_MAX || cut.step < 1)
        return false;
    line->start += start;
    line->length = slice->outputs[0]->type.dims[0];
    if (cut.step == 1)
        return true;
    if (!dim_value(cut.length, &count) || count > MAX_TABLE_ELEMENTS || cut.step > INT32_MAX)
        return false;
    int64_t *positions = NEW_ARRAY(node_ir(slice)->space.scratch, int64_t, count + 1);
    for (int64_t i = 0; i < count; i++)
        positions[i] = line->start + i * cut.step;
    line->positions = (Ints){positions, (int)count};
    return true;
}

static bool trace_line(const Value *value, int steps_left, Line *line) {
    const Tensor *tensor = value->type.dims ? load_constant(value) : NULL;
    Node *maker = value->producer;
    if (tensor)
        return read_constant_line(value->graph->ir, tensor, tensor->rank, 0, line);
    if (!maker || maker->fault || !steps_left || !value->type.dims || in_rank(maker, 0) < 0)
        return false;
    if (maker->op == OP_Range) {
        *line = (Line){.axis = 0, .length = value->type.dims[0]};
        return dim_value(in_scalar(maker, 0), &line->start) && line->start >= 0 &&
               line->start <= INT32_MAX && dim_is(in_scalar(maker, 2), 1);
    }
    if (!trace_line(node_input(maker, 0), steps_left - 1, line))
        return false;
    if (reshaping_producer(value))
        return follow_reshape(in_type(maker, 0), &value->type, line);
    if (maker->op == OP_Expand && line->axis != NO_AXIS) {
        line->axis += value->type.rank - in_rank(maker, 0);
        return dim_equal(value->type.dims[line->axis], line->length);
    }
    return maker->op == OP_Expand || (maker->op == OP_Cast && value->type.dtype == DT_INT64) ||
           (maker->op == OP_Slice && follow_slice(maker, line));
}

/* A line for each item of the tuples, if the tuples are all their combinations in order. */
static bool read_grid(const Node *scatter, int count, Line *lines) {
    const Value *tuples = node_input(scatter, 1);
    const Tensor *tensor = load_constant(tuples);
    const Node *concat = value_made_by(tuples, OP_Concat);
    int rank = tuples->type.rank - 1, axis = 0;
    if (concat && (concat->input_count != count ||
                   axis_within(node_int(concat, "axis", 0), rank + 1) != rank))
        concat = NULL;
    for (int i = 0; i < count; i++) {
        const Value *column = concat ? node_input(concat, i) : count == 1 ? tuples : NULL;
        if (tensor ? !read_constant_line(node_ir(scatter), tensor, rank, i, &lines[i])
                   : !column || fixed_size(column, rank) != 1 ||
                         !trace_line(column, MAX_TRACED_NODES, &lines[i]))
            return false;
        if (lines[i].axis == NO_AXIS || dim_is(lines[i].length, 1))
            continue;
        while (axis < lines[i].axis && fixed_size(tuples, axis) == 1)
            axis++;
        if (lines[i].axis != axis++)
            return false;
    }
    while (axis < rank && fixed_size(tuples, axis) == 1)
        axis++;
    return axis == rank;
}

/* Listed positions that count up become a start, which also serves an axis of unknown size. */
static bool settle_line(Builder *b, Line *line, int64_t size) {
    Ints listed = line->positions;
    if (!listed.count)
        return !listed.items;
    int64_t *positions = COPY_ARRAY(b->ir->space.scratch, int64_t, listed.items, listed.count);
    bool counts_up = true;
    for (int i = 0; i < listed.count; i++) {
        positions[i] += positions[i] < 0 && size >= 0 ? size : 0;
        if (positions[i] < -INT32_MAX || positions[i] >= (size < 0 ? INT32_MAX : size) ||
            (size >= 0 && positions[i] < 0))
            return false;
        counts_up &= positions[i] == positions[0] + i && (positions[i] < 0) == (positions[0] < 0);
    }
    line->start = positions[0];
    line->positions = counts_up ? (Ints){0} : (Ints){positions, listed.count};
    return counts_up || (size >= 0 && size <= MAX_TABLE_ELEMENTS);
}

typedef struct Assignment {
    Builder *b;
    const Line *lines;
    int count;
    Value *updates; /* with an axis for each line */
    Op op;
} Assignment;

static Value *assign_from(const Assignment *assignment, Value *data, int axis);

static Value *assign_span(const Assignment *assignment, Value *data, int axis) {
    Builder *b = assignment->b;
    const Line *line = &assignment->lines[axis];
    if (!line->start && dim_equal(line->length, data->type.dims[axis]))
        return assign_from(assignment, data, axis + 1);
    Value *start = count_of(b, line->start);
    Value *end = count_sum(b, build_size(b, assignment->updates, axis), line->start);
    bool reaches_end = dim_is(dim_add_int(line->length, line->start), 0) ||
                       dim_equal(dim_add_int(line->length, line->start), data->type.dims[axis]);
    Value *part = slice_between(b, data, axis, start, reaches_end ? NULL : end);
    Pieces pieces = {0};
    if (!(part = assign_from(assignment, part, axis + 1)))
        return NULL;
    if (line->start)
        add_piece(b, &pieces, cut_span(b, data, axis, 0, line->start));
    add_piece(b, &pieces, part);
    if (!reaches_end)
        add_piece(b, &pieces, slice_between(b, data, axis, end, NULL));
    return join_pieces(b, pieces, axis);
}

static Value *assign_listed(const Assignment *assignment, Value *data, int axis) {
    Builder *b = assignment->b;
    Ints positions = assignment->lines[axis].positions;
    int size = (int)fixed_size(data, axis);
    if (size < 0)
        return NULL;
    int64_t *sources = (int64_t *)axes_between(b, 0, size).items;
    for (int i = 0; i < positions.count; i++) {
        if (sources[positions.items[i]] >= size && assignment->op != OP_Identity)
            return NULL;
        sources[positions.items[i]] = (int64_t)size + i;
    }
    Value *part = assign_from(assignment, pick_by_gather(b, data, axis, positions), axis + 1);
    return part ? pick_by_gather(b, build_concat(b, VALUES(data, part), axis), axis,
                                 (Ints){sources, size})
                : NULL;
}

/* `data` has been cut down to the targets along the axes before `axis`. */
static Value *assign_from(const Assignment *assignment, Value *data, int axis) {
    if (!data->type.dims)
        return NULL;
    if (axis < assignment->count)
        return (assignment->lines[axis].positions.items ? assign_listed : assign_span)(assignment,
                                                                                       data, axis);
    if (assignment->op == OP_Identity)
        return assignment->updates;
    return build_value(assignment->b, assignment->op, VALUES(data, assignment->updates), NO_ATTRS);
}

static bool scatter_to_concat(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *data = node_input(node, 0);
    const Combination *combination = read_combination(node);
    Line lines[MAX_RANK];
    Pieces sizes = {0};
    int count = tuple_length(node);
    if (!combination || !count || !read_grid(node, count, lines))
        return false;
    for (int i = 0; i < count; i++) {
        if (!settle_line(&b, &lines[i], fixed_size(data, i)))
            return false;
        add_piece(&b, &sizes,
                  lines[i].axis == NO_AXIS ? count_of(&b, 1)
                  : dim_equal(lines[i].length, in_dim(node, 0, i))
                      ? build_size(&b, data, i)
                      : build_size(&b, node_input(node, 2), lines[i].axis));
    }
    add_sizes(&b, &sizes, data, count, in_rank(node, 0));
    Value *updates = reshape_to_counts(&b, node_input(node, 2), values_of_pieces(sizes));
    Assignment assignment = {&b, lines, count, updates, combination->of_two};
    return replace_if_built(node, assign_from(&assignment, data, 0));
}

/* Replaces the node by a ScatterND on the rows of a matrix, and returns that; or NULL. */
static Node *write_as_rows(Node *node) {
    Builder b = dialect_at(node);
    RowScatter rows;
    bool has_rows = node->op == OP_ScatterND && in_rank(node, 0) == 2 && in_rank(node, 1) == 2 &&
                    tuple_length(node) == 1;
    if (has_rows || !in_type(node, 0)->dtype || scatter_as_rows(&b, node, &rows))
        return NULL;
    Value *written = BUILD_WITH(&b, ScatterND, ATTRS(node_attr(node, "reduction")), rows.data,
                                rows.targets, rows.updates);
    replace_by_rows(&b, node, written, rows.moved_axis);
    return written->producer;
}

static bool scatter_to_rows(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "ScatterND") && write_as_rows(node);
}

/* As numbers of rows, any constant targets are a grid. */
static bool scatter_rows_to_concat(Node *node, const Attempt *attempt) {
    Trial parts = {.graph = node->graph, .previous = node->previous};
    if (!load_constant(node_input(node, 1)) || !(parts.end = write_as_rows(node)))
        return false;
    FOR_TRIAL_NODES (part, &parts)
        if (!part->fault)
            fold_node(part);
    return !parts.end->fault && scatter_to_concat(parts.end, attempt);
}

const Cure assignments_cures[] = {
    {OP_ScatterND, "scatter-to-concat", scatter_to_concat, 0},
    {OP_ScatterND, "scatter-rows", scatter_to_rows, 0},
    {OP_ScatterElements, "scatter-rows", scatter_to_rows, 0},
    {OP_ScatterND, "scatter-to-concat", scatter_rows_to_concat, 0},
    {OP_ScatterElements, "scatter-to-concat", scatter_rows_to_concat, 0},
    {OP_Scatter, "scatter-to-concat", scatter_rows_to_concat, 0},
    {0},
};
