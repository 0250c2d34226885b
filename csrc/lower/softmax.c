/* Before opset 13 the Softmax family works on `axis` and all later axes together; from 13, on that
 * axis alone. The two agree on the last axis. */
#include "lower/positions.h"

static bool acts_on_last_axis(const Node *node, int64_t given) {
    int rank = in_rank(node, 0), axis = axis_within(given, rank);
    for (int i = axis + 1; axis >= 0 && i < rank; i++)
        if (!dim_is(in_dim(node, 0, i), 1))
            return false;
    return axis >= 0 || given == -1;
}

static Value *build_on_last_axis(Builder *b, Op op, Value *x) {
    return build_value(b, op, VALUES(x), ATTRS(attr_int(b->ir, "axis", -1)));
}

/* Reductions name their axis without needing the rank. */
Value *build_softmax_from_reductions(Builder *b, Op op, Value *x, Ints axes) {
    Value *shifted = BUILD(b, Sub, x, build_reduce(b, OP_ReduceMax, x, axes, true));
    Value *powers = BUILD(b, Exp, shifted);
    Value *total = build_reduce(b, OP_ReduceSum, powers, axes, true);
    return op == OP_Softmax ? BUILD(b, Div, powers, total)
                            : BUILD(b, Sub, shifted, BUILD(b, Log, total));
}

static const char *softmax_down(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t given = node_int(node, "axis", -1), order[MAX_RANK];
    int rank = in_rank(node, 0), axis = axis_within(given, rank);
    if (acts_on_last_axis(node, given)) {
        node_set_attr(node, attr_int(b.ir, "axis", axis < 0 ? given : axis));
        return NULL;
    }
    if (axis < 0)
        return node->op == OP_Hardmax
                   ? NEEDS_RANK
                   : replace_outputs(
                         node, VALUES(build_softmax_from_reductions(&b, node->op, x, INTS(given))));
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    Ints swap = {order, rank};
    Value *result = build_on_last_axis(&b, node->op, build_transpose(&b, x, swap));
    return replace_outputs(node, VALUES(build_transpose(&b, result, swap)));
}

static const char *softmax_up(Node *node, Goal goal) {
    (void)goal;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    int64_t axis = node_int(node, "axis", 1);
    if (acts_on_last_axis(node, axis))
        return NULL;
    Value *rows = BUILD_WITH(&b, Flatten, ATTRS(attr_int(b.ir, "axis", axis)), x);
    Value *result = build_on_last_axis(&b, node->op, rows);
    return replace_outputs(node, VALUES(build_reshape_exactly(&b, result, BUILD(&b, Shape, x))));
}

const Lowering softmax_lowerings[] = {
    {OP_Hardmax, 13, softmax_down, softmax_up, 0, "the rank must be known, unless `axis` is -1"},
    {OP_LogSoftmax, 13, softmax_down, softmax_up, 0, NULL},
    {OP_Softmax, 13, softmax_down, softmax_up, 0, NULL},
    {0},
};
