/* The same operator, with its axes written or placed as a target wants them. See along.h. */
#include "cures/along.h"

static bool read_if_present(Node *node, const Attempt *attempt, Along *along) {
    return read_along(node, along) && target_has(attempt->target, op_name(node->op));
}

/* A list that is omitted, empty, negative or out of order. Variant 1 omits a full one. */
static bool respell_axes(Node *node, const Attempt *attempt) {
    Along along;
    if (!read_if_present(node, attempt, &along) || !along.reduces || node->op == OP_ArgMax ||
        node->op == OP_ArgMin || (attempt->variant && along.count < along.rank))
        return false;
    Builder b = builder_at(node);
    Attrs attrs = ATTRS(attr_int(b.ir, "keepdims", along.keeps_dims));
    Value *y = attempt->variant
                   ? build_value(&b, node->op, VALUES(along.x), attrs)
                   : build_reduce(&b, node->op, along.x, axes_of(&along), along.keeps_dims);
    return effect_on(attempt->target, y->producer) < effect_on(attempt->target, node) &&
           replace_node(node, y);
}

static bool toggle_keepdims(Node *node, const Attempt *attempt) {
    Along along;
    if (!read_if_present(node, attempt, &along) || !along.reduces)
        return false;
    Builder b = dialect_at(node), same = builder_at(node);
    Node *other = build_along(&same, node, along.x, axes_of(&along), !along.keeps_dims);
    if (effect_on(attempt->target, other) >= effect_on(attempt->target, node))
        return false;
    return replace_node(node, along.keeps_dims
                                  ? build_unsqueeze(&b, other->outputs[0], axes_of(&along))
                                  : build_squeeze(&b, other->outputs[0], axes_of(&along)));
}

/* From the last axis on, so that the numbers of the others stay. */
static bool one_axis_at_a_time(Node *node, const Attempt *attempt) {
    Along along;
    if (!read_if_present(node, attempt, &along) || along.count < 2 ||
        (node->op == OP_ReduceMean && !dtype_is_float(along.x->type.dtype)))
        return false;
    Builder b = dialect_at(node);
    Value *x = widened(&b, node, 0);
    for (int i = along.count - 1; i >= 0; i--)
        x = build_reduce(&b, node->op, x, INTS(along.axes[i]), along.keeps_dims);
    return replace_narrowed(&b, node, x);
}

/* One view reaches whatever two would, so the search need not try their combinations. */
static bool is_in_view(const Node *node) {
    const Node *reshape = value_made_by(node_input(node, 0), OP_Reshape);
    return reshape && reshape->is_new && reshape->origin == node->origin && node->origin &&
           same_string(node->origin->op_type, op_name(node->op));
}

/* Variant 0 takes the only axis to the end, and variant 1 to the channels. */
static bool transpose_axis(Node *node, const Attempt *attempt) {
    Along along;
    if (!read_if_present(node, attempt, &along) || is_in_view(node) || along.count != 1 ||
        along.rank < 2)
        return false;
    int from = (int)along.axes[0], to = attempt->variant ? 1 : along.rank - 1;
    if (from == to || (attempt->variant && along.rank == 2))
        return false;
    Builder b = dialect_at(node);
    Value *results[2] = {0}, *x = move_axis(&b, along.x, from, to);
    Node *moved = build_along(&b, node, x, INTS(to), along.keeps_dims);
    for (int i = 0; i < node->output_count; i++)
        results[i] =
            along.keeps_dims ? move_axis(&b, moved->outputs[i], to, from) : moved->outputs[i];
    return !replace_outputs(node, (Values){results, 2});
}

/* A letter for each axis of a view: `n` holds the chosen axes, `i` the others after the last of
 * those, and `o` all the rest. */
static const char *const views[] = {"on", "oni1", "1o1n", "1no1", "oni", "1on1"};

static char letter_of(const Along *along, const char *view, int axis) {
    if (along->chosen[axis])
        return 'n';
    return axis > along->axes[along->count - 1] && strchr(view, 'i') ? 'i' : 'o';
}

/* Fills `order` with the permutation that the view needs. */
static Value *build_view(Builder *b, const Along *along, const char *view, int64_t *order) {
    Value *counts[4];
    int rank = (int)strlen(view), placed = 0;
    for (int i = 0; i < rank; i++) {
        counts[i] = count_of(b, 1);
        for (int axis = 0; axis < along->rank; axis++)
            if (letter_of(along, view, axis) == view[i]) {
                order[placed++] = axis;
                counts[i] = count_product(b, counts[i], build_size(b, along->x, axis));
            }
    }
    Value *x = reorder_axes(b, along->x, (Ints){order, along->rank});
    return regroup(b, x, 0, (Values){counts, rank});
}

/* A reduction leaves the other axes in order, so it needs no Transpose back. */
static Value *build_from_view(Builder *b, const Along *along, Value *y, int axis_in_view,
                              const int64_t *order) {
    Value *counts[MAX_RANK];
    int64_t inverse[MAX_RANK];
    int rank = 0;
    for (int i = 0; i < along->rank; i++) {
        int axis = along->reduces ? i : (int)order[i];
        inverse[axis] = i;
        if (!along->chosen[axis] || (!along->reduces && along->node->op != OP_TopK))
            counts[rank++] = build_size(b, along->x, axis);
        else if (along->keeps_dims)
            counts[rank++] = build_size(b, y, axis_in_view);
    }
    y = regroup(b, y, 0, (Values){counts, rank});
    return along->reduces ? y : reorder_axes(b, y, (Ints){inverse, rank});
}

static bool reshape_around(Node *node, const Attempt *attempt) {
    const char *view = views[attempt->variant];
    Along along;
    /* Pools reduce the last two axes, so that view also serves where the operator is missing. */
    bool suits_pool =
        same_string(view, "1on1") && (node->op == OP_ReduceMax || node->op == OP_ReduceMean);
    if (!read_along(node, &along) || is_in_view(node) ||
        !(suits_pool || target_has(attempt->target, op_name(node->op))))
        return false;
    Builder b = dialect_at(node);
    int64_t order[MAX_RANK];
    int axis = (int)(strchr(view, 'n') - view);
    Value *results[2] = {0}, *x = build_view(&b, &along, view, order);
    Node *viewed = build_along(&b, node, x, INTS(axis), true);
    for (int i = 0; i < node->output_count; i++)
        if (output_is_used(node, i))
            results[i] = build_from_view(&b, &along, viewed->outputs[i], axis, order);
    return !replace_outputs(node, (Values){results, 2});
}

const Cure axis_forms_cures[] = {
    {ANY_CURED_OP, "respell-axes", respell_axes, 2},
    {ANY_CURED_OP, "toggle-keepdims", toggle_keepdims, 0},
    {OP_ReduceMax, "reduce-axis-by-axis", one_axis_at_a_time, 0},
    {OP_ReduceMean, "reduce-axis-by-axis", one_axis_at_a_time, 0},
    {OP_ReduceMin, "reduce-axis-by-axis", one_axis_at_a_time, 0},
    {OP_ReduceProd, "reduce-axis-by-axis", one_axis_at_a_time, 0},
    {OP_ReduceSum, "reduce-axis-by-axis", one_axis_at_a_time, 0},
    {ANY_CURED_OP, "transpose-axis", transpose_axis, 2},
    {ANY_CURED_OP, "reshape-around-axis", reshape_around, COUNT_OF(views)},
    {0},
};
