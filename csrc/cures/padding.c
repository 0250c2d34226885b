/* Pad from other operators, or from simpler Pads. */
#include "cures/pieces.h"
#include "lower/coordinates.h"

/* What a Pad adds to one axis, once negative amounts have cropped it. */
typedef struct Margin {
    int axis;
    int64_t before, after;
    const char *mode;
    Value *fill; /* a scalar; NULL for 0 and for the other modes */
} Margin;

typedef struct Margins {
    Margin items[MAX_RANK];
    int count;
    Value *cropped;
} Margins;

/* Returns NULL if it cannot add the margin. */
typedef Value *(*Padder)(Builder *b, Value *x, const Margin *margin);

static bool has_mode(const Margin *margin, const char *mode) {
    return same_string(margin->mode, mode);
}

static Value *read_fill(Builder *b, const Node *node) {
    Value *x = node_input(node, 0), *given = node_input(node, 2);
    double number = node_float(node, "value", 0);
    if (!node_string_is(node, "mode", "constant", "constant") ||
        ((!given || value_scalar(given, &number)) && number == 0 && 1 / number > 0))
        return NULL;
    return given ? reshape_to_counts(b, given, (Values){0}) : build_number_like(b, x, number);
}

static bool read_margins(Builder *b, Node *node, Margins *margins) {
    Dim begins[MAX_RANK], ends[MAX_RANK];
    Value *x = node_input(node, 0);
    if (!dtype_is_arithmetic(x->type.dtype) || !pad_amounts(node, begins, ends))
        return false;
    Margin margin = {.mode = node_string(node, "mode", "constant"), .fill = read_fill(b, node)};
    margins->count = 0;
    for (int axis = 0; axis < in_rank(node, 0); axis++) {
        int64_t before, after;
        if (!dim_value(begins[axis], &before) || !dim_value(ends[axis], &after) ||
            min_int(before, after) < -INT32_MAX || max_int(before, after) > INT32_MAX)
            return false;
        /* A crop that is longer than the axis eats into the margin on the other side. */
        int64_t crop = max_int(-before, 0) + max_int(-after, 0), size = fixed_size(x, axis);
        int64_t excess = size < 0 ? 0 : max_int(crop - size, 0);
        if (excess && (!has_mode(&margin, "constant") || excess > max_int(before, after)))
            return false;
        x = cut_span(b, x, axis, max_int(-before, 0), after < 0 ? after : INT64_MAX);
        margin.axis = axis;
        margin.before = max_int(before - excess, 0);
        margin.after = max_int(after - excess, 0);
        if (margin.before || margin.after)
            margins->items[margins->count++] = margin;
    }
    margins->cropped = x;
    return true;
}

static bool pad_each_axis(Node *node, Padder padder) {
    Builder b = dialect_at(node);
    Margins margins;
    if (!read_margins(&b, node, &margins))
        return false;
    Value *x = margins.cropped;
    for (int i = 0; x && i < margins.count; i++)
        x = x->type.dims ? padder(&b, x, &margins.items[i]) : NULL;
    return replace_if_built(node, x);
}

static Value *build_pad(Builder *b, Value *x, const Margin *margins, int count) {
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        pads[margins[i].axis] = margins[i].before;
        pads[x->type.rank + margins[i].axis] = margins[i].after;
    }
    if (!count || !x->type.dims)
        return count ? NULL : x;
    return BUILD_WITH(b, Pad, ATTRS(attr_string(b->ir, "mode", margins->mode)), x,
                      build_ints(b, (Ints){pads, 2 * x->type.rank}), margins->fill);
}

static Value *pad_by_pad(Builder *b, Value *x, const Margin *margin) {
    return build_pad(b, x, margin, 1);
}

static Value *pad_in_view(Builder *b, Value *x, const Margin *margin) {
    Margin viewed = *margin;
    viewed.axis = VIEWED_AXIS;
    if (is_viewed_around(x, margin->axis))
        return NULL;
    Value *y = pad_by_pad(b, view_around(b, x, margin->axis), &viewed);
    return y ? unview(b, y, x, margin->axis) : NULL;
}

static Value *build_slab(Builder *b, Value *x, int axis, Value *width, Value *fill) {
    Pieces shape = {0};
    add_sizes(b, &shape, x, 0, axis);
    add_piece(b, &shape, width);
    add_sizes(b, &shape, x, axis + 1, x->type.rank);
    return BUILD(b, Expand, fill ? fill : build_number_like(b, x, 0), join_pieces(b, shape, 0));
}

/* One side's margin. Reflecting and wrapping go round at most once. */
static Value *build_side(Builder *b, Value *x, const Margin *margin, bool is_before) {
    int64_t width = is_before ? margin->before : margin->after;
    int axis = margin->axis;
    Dim size = x->type.dims[axis];
    if (has_mode(margin, "constant"))
        return build_slab(b, x, axis, count_of(b, width), margin->fill);
    if (has_mode(margin, "edge"))
        return repeat_by_concat(b, pick_by_slices(b, x, axis, INTS(is_before ? 0 : -1)), axis,
                                width);
    if (has_mode(margin, "wrap") && dim_at_least(size, width))
        return is_before ? cut_span(b, x, axis, -width, INT64_MAX) : cut_span(b, x, axis, 0, width);
    if (!has_mode(margin, "reflect") || dim_at_most(size, width))
        return NULL;
    enum { MOST_SINGLE_SLICES = 8 };
    int64_t first = is_before ? width : -2, positions[MOST_SINGLE_SLICES];
    if (width > MOST_SINGLE_SLICES)
        return build_slice(b, x, INTS(first), INTS(first - width), INTS(axis), INTS(-1));
    for (int i = 0; i < width; i++)
        positions[i] = first - i;
    return pick_by_slices(b, x, axis, (Ints){positions, (int)width});
}

static Value *pad_by_concat(Builder *b, Value *x, const Margin *margin) {
    Pieces pieces = {0};
    if (margin->before)
        add_piece(b, &pieces, build_side(b, x, margin, true));
    add_piece(b, &pieces, x);
    if (margin->after)
        add_piece(b, &pieces, build_side(b, x, margin, false));
    return pieces.items[0] && pieces.items[pieces.count - 1] ? join_pieces(b, pieces, margin->axis)
                                                             : NULL;
}

static int64_t source_of(const Margin *margin, int64_t position, int64_t size) {
    if (has_mode(margin, "edge"))
        return max_int(min_int(position, size - 1), 0);
    int64_t period = has_mode(margin, "wrap") ? size : max_int(2 * size - 2, 1);
    position -= floor_div(position, period) * period;
    return position < size ? position : period - position;
}

static Value *pad_by_gather(Builder *b, Value *x, const Margin *margin) {
    int64_t size = fixed_size(x, margin->axis), added = margin->before + margin->after;
    if (size < 1 || size > MAX_TABLE_ELEMENTS - added ||
        !(has_mode(margin, "edge") || has_mode(margin, "wrap") || has_mode(margin, "reflect")))
        return NULL;
    int64_t *sources = NEW_ARRAY(b->ir->space.scratch, int64_t, size + added);
    for (int64_t i = 0; i < size + added; i++)
        sources[i] = source_of(margin, i - margin->before, size);
    return pick_by_gather(b, x, margin->axis, (Ints){sources, (int)(size + added)});
}

static bool crop_by_slice(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Margins margins;
    return read_margins(&b, node, &margins) && margins.cropped != node_input(node, 0) &&
           replace_if_built(node, build_pad(&b, margins.cropped, margins.items, margins.count));
}

static bool pad_to_pads(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Margins margins;
    return read_margins(&b, node, &margins) && margins.count > 1 && pad_each_axis(node, pad_by_pad);
}

static bool pad_to_view(Node *node, const Attempt *attempt) {
    return target_has(attempt->target, "Pad") && pad_each_axis(node, pad_in_view);
}

static bool pad_to_concat(Node *node, const Attempt *attempt) {
    (void)attempt;
    return pad_each_axis(node, pad_by_concat);
}

static bool pad_to_gather(Node *node, const Attempt *attempt) {
    (void)attempt;
    return pad_each_axis(node, pad_by_gather);
}

static bool pad_to_conv(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    int64_t pads[2 * MAX_RANK] = {0};
    int spatial = in_rank(node, 0) - 2;
    Margins margins;
    if (spatial < 1 || !read_margins(&b, node, &margins) || !margins.cropped->type.dims)
        return false;
    for (const Margin *margin = margins.items; margin < margins.items + margins.count; margin++) {
        if (!has_mode(margin, "constant") || margin->fill || margin->axis < 2)
            return false;
        pads[margin->axis - 2] = margin->before;
        pads[spatial + margin->axis - 2] = margin->after;
    }
    for (int axis = 2; axis < spatial + 2; axis++)
        if (fixed_size(margins.cropped, axis) == 0)
            return false;
    Attr window = attr_ints(b.ir, "pads", (Ints){pads, 2 * spatial});
    return replace_if_built(node, build_unit_conv(&b, margins.cropped, window));
}

/* Adds the positive amounts and then crops by the negative ones. */
static Value *pad_at_run_time(Builder *b, Value *x, int axis, Value *const *amounts,
                              const Dim *known, Value *fill) {
    Pieces pieces = {0};
    Value *crops[2] = {0};
    for (int side = 0; side < 2; side++) {
        Value *width = amounts[side];
        if (!dim_at_least(known[side], 0)) {
            width = positive_part(b, width);
            crops[side] = BUILD(b, Sub, width, amounts[side]);
        }
        if (side)
            add_piece(b, &pieces, x);
        if (!dim_at_most(known[side], 0))
            add_piece(b, &pieces, build_slab(b, x, axis, width, fill));
    }
    x = join_pieces(b, pieces, axis);
    if (!crops[0] && !crops[1])
        return x;
    Value *end = crops[1] ? BUILD(b, Sub, build_size(b, x, axis), crops[1]) : NULL;
    return slice_between(b, x, axis, crops[0] ? crops[0] : count_of(b, 0), end);
}

static bool computed_pad_to_concat(Node *node, const Attempt *attempt) {
    (void)attempt;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0), *pads = node_input(node, 1);
    Dim begins[MAX_RANK], ends[MAX_RANK];
    int rank = in_rank(node, 0);
    if (!pads || value_ints(pads).items || node_input(node, 3) ||
        !node_string_is(node, "mode", "constant", "constant") ||
        !dtype_is_arithmetic(x->type.dtype) || !pad_amounts(node, begins, ends))
        return false;
    Value *fill = read_fill(&b, node);
    for (int axis = 0; axis < rank && x->type.dims; axis++) {
        Value *before = build_gather(&b, pads, count_of(&b, axis), 0);
        Value *after = build_gather(&b, pads, count_of(&b, rank + axis), 0);
        x = pad_at_run_time(&b, x, axis, (Value *[]){before, after},
                            (Dim[]){begins[axis], ends[axis]}, fill);
    }
    return x->type.dims && replace_node(node, x);
}

const Cure padding_cures[] = {
    {OP_Pad, "crop-by-slice", crop_by_slice, 0},
    {OP_Pad, "one-axis-at-a-time", pad_to_pads, 0},
    {OP_Pad, "merge-axes", pad_to_view, 0},
    {OP_Pad, "pad-to-concat", pad_to_concat, 0},
    {OP_Pad, "pad-to-concat", computed_pad_to_concat, 0},
    {OP_Pad, "pad-to-gather", pad_to_gather, 0},
    {OP_Pad, "pad-to-conv", pad_to_conv, 0},
    {0},
};
