/* Slice from other operators, or from Slices without steps. */
#include "cures/slicing.h"

/* No axis is this long, and sums of such numbers cannot overflow. */
static const int64_t LONGEST = (int64_t)1 << 60;

/* What a Slice does to one axis. */
typedef struct Cut {
    int axis;
    int64_t step;
    Dim start, end;             /* as written; NULL if unknown */
    Value *start_at, *end_at;   /* the same, as counts */
    int64_t size, first, count; /* after clamping; `count` is -1 unless all are numbers */
} Cut;

typedef struct Cuts {
    Cut items[MAX_RANK];
    int count, strided;
} Cuts;

/* Returns NULL if it cannot make the cut. */
typedef Value *(*Cutter)(Builder *b, Value *x, const Cut *cut);

static Value *build_bound(Builder *b, Dim bound, Value *list, int index) {
    int64_t number;
    if (dim_value(bound, &number))
        return count_of(b, number);
    return cut_span(b, build_cast(b, list, DT_INT64), 0, index, index + 1);
}

static bool read_cuts(Builder *b, Node *node, Cuts *cuts) {
    SliceAxis clamped[MAX_RANK];
    DimList starts = node_dim_list(node, "starts", 1), ends = node_dim_list(node, "ends", 2);
    Ints axes = node_list(node, "axes", 3);
    cuts->count = cuts->strided = 0;
    if (!starts.items || !ends.items || !slice_axes(node, clamped))
        return false;
    for (int i = 0; i < starts.count; i++) {
        int axis = axis_within(ints_at(axes, i, i), in_rank(node, 0));
        Cut cut = {axis, max_int(min_int(clamped[axis].step, LONGEST), -LONGEST), starts.items[i],
                   ends.items[i], .size = fixed_size(node_input(node, 0), axis)};
        /* Runtimes disagree on a backward slice that ends at the largest integer. */
        if (!cut.step || (cut.step < 0 && dim_at_least(cut.end, INT32_MAX)) || cut.size > LONGEST)
            return false;
        if (cut.size < 0 || !dim_value(clamped[axis].start, &cut.first) ||
            !dim_value(clamped[axis].length, &cut.count))
            cut.count = -1;
        if (cut.count == 0 || cut.count == 1) {
            cut.step = 1;
            cut.first *= cut.count;
        }
        if (cut.step == 1 && dim_equal(clamped[axis].length, in_dim(node, 0, axis)))
            continue;
        cut.start_at = build_bound(b, cut.start, node_input(node, 1), i);
        cut.end_at = build_bound(b, cut.end, node_input(node, 2), i);
        cuts->strided += cut.step != 1;
        cuts->items[cuts->count++] = cut;
    }
    return true;
}

/* The stretch whose first element, or last if the step is negative, is the first one taken. */
static Value *cut_window(Builder *b, Value *x, const Cut *cut) {
    int64_t start, end;
    if (cut->count >= 0) {
        int64_t beyond = cut->first + cut->count * cut->step;
        return cut->step > 0 ? cut_span(b, x, cut->axis, cut->first, beyond)
                             : cut_span(b, x, cut->axis, max_int(beyond + 1, 0), cut->first + 1);
    }
    if (!dim_value(cut->start, &start) || !dim_value(cut->end, &end))
        return cut->step > 0 ? slice_between(b, x, cut->axis, cut->start_at, cut->end_at) : NULL;
    if (cut->step > 0)
        return cut_span(b, x, cut->axis, start, end >= LONGEST ? INT64_MAX : end);
    /* Going backward, a start before the axis still takes its first element. */
    if (end == -1 || (start < -1 && !dim_at_least(dim_add_int(x->type.dims[cut->axis], start), 0)))
        return NULL;
    return cut_span(b, x, cut->axis, end <= -LONGEST ? 0 : end + 1,
                    start == -1 || start >= LONGEST ? INT64_MAX : start + 1);
}

/* The cuts without a step come first, since they leave less to do. */
static bool cut_each_axis(Node *node, Cutter plain, Cutter strided) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    Cuts cuts;
    if (!read_cuts(&b, node, &cuts) || (plain == cut_window && !cuts.strided))
        return false;
    for (int has_step = 0; has_step < 2; has_step++)
        for (const Cut *cut = cuts.items; x && cut < cuts.items + cuts.count; cut++)
            if ((cut->step != 1) == has_step)
                x = x->type.dims ? (has_step ? strided : plain)(&b, x, cut) : NULL;
    return replace_if_built(node, x);
}

static Value *cut_by_slice(Builder *b, Value *x, const Cut *cut) {
    if (cut->step == 1)
        return cut_window(b, x, cut);
    Value *axis = count_of(b, cut->axis), *step = count_of(b, cut->step);
    return BUILD(b, Slice, x, cut->start_at, cut->end_at, axis, step);
}

static Ints taken_positions(Builder *b, const Cut *cut) {
    if (cut->count < 0 || cut->count > MAX_TABLE_ELEMENTS)
        return (Ints){0};
    int64_t *positions = NEW_ARRAY(b->ir->space.scratch, int64_t, cut->count + 1);
    for (int64_t i = 0; i < cut->count; i++)
        positions[i] = cut->first + i * cut->step;
    return (Ints){positions, (int)cut->count};
}

static Value *cut_by_gather(Builder *b, Value *x, const Cut *cut) {
    Ints positions = taken_positions(b, cut);
    if (positions.items)
        return pick_by_gather(b, x, cut->axis, positions);
    x = cut->step == 1 ? NULL : cut_window(b, x, cut);
    if (!x)
        return NULL;
    Value *size = build_scalar_size(b, x, cut->axis);
    Value *first = cut->step > 0 ? build_int(b, 0) : plus_number(b, size, -1);
    Value *limit = cut->step > 0 ? size : build_int(b, -1);
    return build_gather(b, x, BUILD(b, Range, first, limit, build_int(b, cut->step)), cut->axis);
}

/* Lays the axis out in rows as long as the step, and takes one column. If `is_flat`, the other
 * axes are merged so that the rank is 4. */
static Value *take_column(Builder *b, Value *x, Cut cut, bool is_flat) {
    int axis = cut.axis;
    if (cut.count < 0 || cut.step < 0)
        return NULL;
    if (cut.count < 2 || cut.step == 1)
        return cut_span(b, x, axis, cut.first, cut.first + cut.count);
    if (cut.count * cut.step > cut.size) {
        int64_t last = cut.first + --cut.count * cut.step;
        Value *most = take_column(b, x, cut, is_flat);
        return build_concat(b, VALUES(most, cut_span(b, x, axis, last, last + 1)), axis);
    }
    int64_t start = min_int(cut.first, cut.size - cut.count * cut.step), column = cut.first - start;
    Value *rows = count_of(b, cut.count), *width = count_of(b, cut.step);
    Value *y = cut_span(b, x, axis, start, start + cut.count * cut.step);
    if (is_flat) {
        Value *all_rows = count_product(b, count_along(b, x, 0, axis), rows);
        Value *inner = count_along(b, x, axis + 1, x->type.rank);
        y = reshape_to_counts(b, y, VALUES(count_of(b, 1), all_rows, width, inner));
    } else {
        y = reshape_replacing_axis(b, y, x, axis, VALUES(rows, width));
    }
    y = cut_span(b, y, is_flat ? VIEWED_AXIS : axis + 1, column, column + 1);
    return reshape_replacing_axis(b, y, x, axis, VALUES(rows));
}

static Value *cut_by_reshape(Builder *b, Value *x, const Cut *cut) {
    return take_column(b, x, *cut, false);
}

static Value *cut_by_flat_reshape(Builder *b, Value *x, const Cut *cut) {
    return take_column(b, x, *cut, true);
}

/* A long axis is laid out in rows, and then both the rows and their elements are reversed. */
static Value *reverse_by_slices(Builder *b, Value *x, int axis) {
    enum { ROW = 16 };
    int64_t size = fixed_size(x, axis), rest = size % ROW;
    if (size < 0)
        return NULL;
    if (size <= ROW) {
        Cut cut = {.step = -1, .first = size - 1, .count = size};
        return pick_by_slices(b, x, axis, taken_positions(b, &cut));
    }
    Value *outer = count_along(b, x, 0, axis), *inner = count_along(b, x, axis + 1, x->type.rank);
    Value *rows = count_of(b, size / ROW), *y = cut_span(b, x, axis, rest, size);
    y = reverse_by_slices(b, reshape_to_counts(b, y, VALUES(outer, rows, count_of(b, ROW), inner)),
                          2);
    y = y ? reverse_by_slices(b, y, 1) : NULL;
    y = y ? reshape_replacing_axis(b, y, x, axis, VALUES(count_of(b, size - rest))) : NULL;
    if (!y || !rest)
        return y;
    Value *head = reverse_by_slices(b, cut_span(b, x, axis, 0, rest), axis);
    return head ? build_concat(b, VALUES(y, head), axis) : NULL;
}

static Value *cut_into_pieces(Builder *b, Value *x, const Cut *cut) {
    if (cut->count < 0)
        return NULL;
    if (cut->count <= MAX_PIECES)
        return pick_by_slices(b, x, cut->axis, taken_positions(b, cut));
    if (cut->step > 0)
        return NULL;
    Cut forward = *cut;
    forward.first += (cut->count - 1) * cut->step;
    forward.step = -cut->step;
    return reverse_by_slices(b, take_column(b, x, forward, true), cut->axis);
}

static Value *cut_by_split(Builder *b, Value *x, const Cut *cut) {
    if (cut->count < 1 || cut->step != 1)
        return NULL;
    int64_t after = cut->size - cut->first - cut->count, sizes[] = {cut->first, cut->count, after};
    int before = cut->first > 0;
    Ints parts = {sizes + !before, before + 1 + (after > 0)};
    return build_split(b, x, cut->axis, parts)->outputs[before];
}

static Value *cut_in_view(Builder *b, Value *x, const Cut *cut) {
    Cut viewed = *cut;
    viewed.axis = VIEWED_AXIS;
    if (is_viewed_around(x, cut->axis))
        return NULL;
    Value *y = cut_by_slice(b, view_around(b, x, cut->axis), &viewed);
    return unview(b, y, x, cut->axis);
}

/* A window of one pixel with the steps as strides. Runtimes refuse an image without pixels, so
 * one that may be empty is left to the last rows of the table. */
static bool slice_to_window(Node *node, Op op, bool may_be_empty) {
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t strides[] = {1, 1, 1};
    int spatial = in_rank(node, 0) - 2;
    Cuts cuts;
    if (spatial < 1 || spatial > 3 || !suits_windows(x) || !read_cuts(&b, node, &cuts) ||
        !cuts.strided)
        return false;
    for (const Cut *cut = cuts.items; cut < cuts.items + cuts.count; cut++) {
        if (cut->step < 0 || cut->step > INT16_MAX || (cut->step > 1 && cut->axis < 2))
            return false;
        if (cut->axis >= 2)
            strides[cut->axis - 2] = cut->step;
        x = cut_window(&b, x, cut);
    }
    bool has_pixels = true;
    for (int axis = 1; axis < spatial + 2; axis++) {
        if (!x->type.dims || fixed_size(x, axis) == 0)
            return false;
        has_pixels &= dim_at_least(x->type.dims[axis], 1);
    }
    if (has_pixels == may_be_empty)
        return false;
    Attr window = attr_ints(b.ir, "strides", (Ints){strides, spatial});
    if (op == OP_Conv)
        return replace_if_built(node, build_unit_conv(&b, x, window));
    Attr kernel = attr_ints(b.ir, "kernel_shape", (Ints){(int64_t[]){1, 1, 1}, spatial});
    return replace_node(node, BUILD_WITH(&b, AveragePool, ATTRS(kernel, window), x));
}

bool remove_steps(Node *slice, int way) {
    static const Cutter cutters[WAYS_WITHOUT_STEPS] = {NULL, cut_by_reshape, cut_by_flat_reshape,
                                                       cut_into_pieces};
    return way ? cut_each_axis(slice, cut_window, cutters[way])
               : slice_to_window(slice, OP_Conv, false);
}

static bool slice_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    return slice_to_window(node, OP_Conv, false);
}

static bool slice_to_pool(Node *node, const Attempt *attempt) {
    (void)attempt;
    return slice_to_window(node, OP_AveragePool, false);
}

static bool dynamic_slice_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    return slice_to_window(node, OP_Conv, true);
}

static bool dynamic_slice_to_pool(Node *node, const Attempt *attempt) {
    (void)attempt;
    return slice_to_window(node, OP_AveragePool, true);
}

static bool slice_to_reshape(Node *node, const Attempt *attempt) {
    return cut_each_axis(node, cut_window, attempt->variant ? cut_by_flat_reshape : cut_by_reshape);
}

static bool slice_to_gather(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "Gather") &&
           cut_each_axis(node, attempt->variant ? cut_by_gather : cut_window, cut_by_gather);
}

static bool slice_to_concat(Node *node, const Attempt *attempt) {
    (void)attempt;
    return cut_each_axis(node, cut_window, cut_into_pieces);
}

static bool slice_to_split(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "Split") && cut_each_axis(node, cut_by_split, cut_by_split);
}

/* Also counts axes and bounds from the front, and drops steps of 1. */
static bool slice_each_axis(Node *node, const Attempt *attempt) {
    Node *previous = node->previous, *end = node->next;
    Graph *graph = node->graph;
    if (!cut_each_axis(node, cut_by_slice, cut_by_slice))
        return false;
    /* The other cures gain nothing from this form, so it must do by itself. */
    Trial made = {graph, previous, end, 0};
    if (!lower_trial(&made, attempt->goal))
        return false;
    FOR_TRIAL_NODES (part, &made)
        if (part->op == OP_Slice && effect_on(attempt->target, part) != EFFECT_NONE)
            return false;
    return true;
}

static bool slice_in_view(Node *node, const Attempt *attempt) {
    (void)attempt;
    return cut_each_axis(node, cut_in_view, cut_in_view);
}

const Cure slicing_cures[] = {
    {OP_Slice, "one-axis-at-a-time", slice_each_axis, 0},
    {OP_Slice, "slice-to-conv", slice_to_conv, 0},
    {OP_Slice, "slice-to-reshape", slice_to_reshape, 2},
    {OP_Slice, "slice-to-split", slice_to_split, 0},
    {OP_Slice, "slice-to-gather", slice_to_gather, 2},
    {OP_Slice, "slice-to-pool", slice_to_pool, 0},
    {OP_Slice, "slice-to-concat", slice_to_concat, 0},
    {OP_Slice, "merge-axes", slice_in_view, 0},
    {OP_Slice, "slice-to-conv", dynamic_slice_to_conv, 0},
    {OP_Slice, "slice-to-pool", dynamic_slice_to_pool, 0},
    {0},
};
