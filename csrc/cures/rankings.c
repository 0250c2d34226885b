/* ArgMax, ArgMin, TopK and Hardmax. Among equal elements, each takes the first unless told not to.
 */
#include "cures/along.h"
#include "lower/coordinates.h"

static bool wants_largest(const Node *node) {
    return node->op == OP_TopK ? node_int(node, "largest", 1) : node->op != OP_ArgMin;
}

static Value *build_position(Builder *b, bool largest, Value *x, int64_t axis, bool keep_dims) {
    Attrs attrs = ATTRS(attr_int(b->ir, "axis", axis), attr_int(b->ir, "keepdims", keep_dims));
    return build_value(b, largest ? OP_ArgMax : OP_ArgMin, VALUES(x), attrs);
}

static Node *build_top(Builder *b, bool largest, Value *x, int64_t axis, Value *count) {
    Attrs attrs =
        ATTRS(attr_int(b->ir, "axis", axis), largest ? NULL : attr_int(b->ir, "largest", 0));
    return build_node(b, OP_TopK, VALUES(x, count), attrs, 2);
}

static Value *count_wanted(Builder *b, const Node *top) {
    return node_attr(top, "k") ? count_of(b, node_int(top, "k", 0)) : node_input(top, 1);
}

static bool position_of_mirrored(Node *node, const Attempt *attempt) {
    Builder b = builder_at(node), dialect = dialect_at(node);
    Op opposite = node->op == OP_ArgMax ? OP_ArgMin : OP_ArgMax;
    Value *x = build_mirrored(&dialect, node_input(node, 0));
    return x && !target_has(attempt->target, op_name(node->op)) &&
           target_has(attempt->target, op_name(opposite)) &&
           replace_node(node, build_value(&b, opposite, VALUES(x), attrs_of(node)));
}

static bool last_by_reversing(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    if (!node_int(node, "select_last_index", 0) || !read_along(node, &along))
        return false;
    Builder b = dialect_at(node);
    int axis = (int)along.axes[0];
    Value *x = build_reversed(&b, along.x, axis);
    Value *from_end = build_position(&b, wants_largest(node), x, axis, along.keeps_dims);
    Value *last = plus_number(&b, build_scalar_size(&b, along.x, axis), -1);
    return replace_node(node, BUILD(&b, Sub, last, from_end));
}

static bool position_by_top(Node *node, const Attempt *attempt) {
    Along along;
    if (node_int(node, "select_last_index", 0) || !read_along(node, &along) ||
        target_has(attempt->target, op_name(node->op)) || !target_has(attempt->target, "TopK"))
        return false;
    Builder b = dialect_at(node);
    Node *top = build_top(&b, wants_largest(node), along.x, along.axes[0], count_of(&b, 1));
    return replace_node(node, build_final_shape(&b, &along, top->outputs[1]));
}

/* The positions along an axis, ready to broadcast, and its length. They are floats, which every
 * runtime can reduce, where three times the length is exact as one. */
typedef struct Ruler {
    Value *marks, *length;
    int axis;
} Ruler;

static Ruler build_ruler(Builder *b, const Along *along) {
    enum { LONGEST_IN_FLOAT = 1 << 22 };
    int axis = (int)along->axes[0];
    int64_t length = fixed_size(along->x, axis);
    int dtype = length >= 0 && length <= LONGEST_IN_FLOAT ? DT_FLOAT : DT_INT64;
    Value *marks = build_cast(b, positions_below(b, build_size(b, along->x, axis)), dtype);
    marks = with_trailing_axes(b, marks, 1, along->rank - 1 - axis);
    return (Ruler){marks, build_cast(b, build_scalar_size(b, along->x, axis), dtype), axis};
}

static Value *length_where(Builder *b, Ruler ruler, Value *condition) {
    return BUILD(b, Mul, build_cast(b, condition, ruler.length->type.dtype), ruler.length);
}

static Value *build_extreme(Builder *b, bool largest, Value *x, int axis) {
    return build_reduce(b, largest ? OP_ReduceMax : OP_ReduceMin, x, INTS(axis), true);
}

/* The lowest or highest mark of an element that equals the extreme. */
static Value *find_mark(Builder *b, Ruler ruler, bool largest, Value *x, Value *extreme,
                        bool last) {
    Value *misses = largest ? BUILD(b, Less, x, extreme) : BUILD(b, Less, extreme, x);
    Value *penalty = length_where(b, ruler, misses);
    Value *keys = last ? BUILD(b, Sub, ruler.marks, penalty) : BUILD(b, Add, ruler.marks, penalty);
    return build_extreme(b, last, keys, ruler.axis);
}

static bool position_by_reductions(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    if (!read_along(node, &along))
        return false;
    Builder b = dialect_at(node);
    Ruler ruler = build_ruler(&b, &along);
    bool largest = wants_largest(node), last = node_int(node, "select_last_index", 0);
    Value *extreme = build_extreme(&b, largest, along.x, ruler.axis);
    Value *mark = find_mark(&b, ruler, largest, along.x, extreme, last);
    return replace_node(node, build_cast(&b, build_final_shape(&b, &along, mark), DT_INT64));
}

/* Without `sorted`, any order is right. */
static bool sort_anyway(Node *node, const Attempt *attempt) {
    (void)attempt;
    if (node_int(node, "sorted", 1))
        return false;
    node_remove_attr(node, "sorted");
    return true;
}

static bool smallest_of_mirrored(Node *node, const Attempt *attempt) {
    if (wants_largest(node) || !target_has(attempt->target, "TopK"))
        return false;
    Builder b = dialect_at(node);
    Value *x = build_mirrored(&b, node_input(node, 0));
    if (!x)
        return false;
    Node *top = build_top(&b, true, x, node_int(node, "axis", -1), node_input(node, 1));
    return !replace_outputs(node, VALUES(build_mirrored(&b, top->outputs[0]), top->outputs[1]));
}

static bool sort_and_slice(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    Builder b = dialect_at(node);
    Value *count = node_input(node, 1), *parts[2];
    if (!count || fixed_count(count) >= 0 || !read_along(node, &along))
        return false;
    int axis = (int)along.axes[0];
    if (fixed_size(along.x, axis) < 1)
        return false;
    Node *all = build_top(&b, wants_largest(node), along.x, axis, build_size(&b, along.x, axis));
    for (int i = 0; i < 2; i++)
        parts[i] = slice_between(&b, all->outputs[i], axis, count_of(&b, 0), count);
    return !replace_outputs(node, (Values){parts, 2});
}

static bool top_one_by_position(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    Builder b = dialect_at(node);
    if (!read_along(node, &along) || fixed_count(count_wanted(&b, node)) != 1)
        return false;
    Value *extreme = build_extreme(&b, wants_largest(node), along.x, (int)along.axes[0]);
    Value *position = build_position(&b, wants_largest(node), along.x, along.axes[0], true);
    return !replace_outputs(node, VALUES(extreme, position));
}

/* Each round replaces the extreme by the opposite one. Its mark moves past the end, so that it
 * also loses every tie. */
static bool top_in_rounds(Node *node, const Attempt *attempt) {
    (void)attempt;
    enum { MOST_ROUNDS = 32 };
    Along along;
    Builder b = dialect_at(node);
    int64_t count = fixed_count(count_wanted(&b, node));
    if (count < 2 || count > MOST_ROUNDS || !read_along(node, &along))
        return false;
    bool largest = wants_largest(node);
    Ruler ruler = build_ruler(&b, &along);
    Value *x = along.x, *extremes[MOST_ROUNDS], *marks[MOST_ROUNDS];
    Value *loser = build_extreme(&b, !largest, x, ruler.axis);
    for (int i = 0; i < count; i++) {
        if (i) {
            Value *taken = BUILD(&b, Equal, ruler.marks, marks[i - 1]);
            x = BUILD(&b, Where, taken, loser, x);
            ruler.marks = BUILD(&b, Add, ruler.marks, length_where(&b, ruler, taken));
        }
        extremes[i] = build_extreme(&b, largest, x, ruler.axis);
        marks[i] = find_mark(&b, ruler, largest, x, extremes[i], false);
    }
    Value *values = build_concat(&b, (Values){extremes, (int)count}, ruler.axis);
    Value *indices = build_concat(&b, (Values){marks, (int)count}, ruler.axis);
    return !replace_outputs(node, VALUES(values, build_cast(&b, indices, DT_INT64)));
}

static bool hardmax_by_position(Node *node, const Attempt *attempt) {
    (void)attempt;
    Along along;
    if (!read_along(node, &along))
        return false;
    Builder b = dialect_at(node);
    Value *x = along.x;
    if (along.count > 1) {
        along.x = build_matrix(&b, x, (int)along.axes[0]);
        along.rank = 2;
        along.axes[0] = 1;
    }
    Ruler ruler = build_ruler(&b, &along);
    Value *extreme = build_extreme(&b, true, along.x, ruler.axis);
    Value *mark = find_mark(&b, ruler, true, along.x, extreme, false);
    Value *y = build_cast(&b, BUILD(&b, Equal, ruler.marks, mark), x->type.dtype);
    if (along.count > 1)
        y = build_reshape_exactly(&b, y, build_sizes_between(&b, x, 0, x->type.rank));
    return replace_node(node, y);
}

const Cure rankings_cures[] = {
    {OP_ArgMax, "reverse-axis", last_by_reversing, 0},
    {OP_ArgMin, "reverse-axis", last_by_reversing, 0},
    {OP_ArgMax, "mirror-order", position_of_mirrored, 0},
    {OP_ArgMin, "mirror-order", position_of_mirrored, 0},
    {OP_ArgMax, "position-to-topk", position_by_top, 0},
    {OP_ArgMin, "position-to-topk", position_by_top, 0},
    {OP_ArgMax, "decompose", position_by_reductions, 0},
    {OP_ArgMin, "decompose", position_by_reductions, 0},
    {OP_TopK, "sort-topk", sort_anyway, 0},
    {OP_TopK, "mirror-order", smallest_of_mirrored, 0},
    {OP_TopK, "sort-topk", sort_and_slice, 0},
    {OP_TopK, "decompose", top_one_by_position, 0},
    {OP_TopK, "decompose", top_in_rounds, 0},
    {OP_Hardmax, "decompose", hardmax_by_position, 0},
    {0},
};
