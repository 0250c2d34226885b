/* Transposes that cancel, merge, or move nothing. */
#include "passes/passes.h"

static Ints order_of(const Node *node) {
    return in_rank(node, 0) >= 0 ? transpose_order(node) : node_ints(node, "perm");
}

static Ints compose(Ints first, Ints second, int64_t *both) {
    if (!first.items || !second.items || first.count != second.count)
        return (Ints){0};
    for (int i = 0; i < second.count; i++)
        both[i] = first.items[second.items[i]];
    return (Ints){both, second.count};
}

static bool merge_transposes(Node *node) {
    const Node *first = value_made_by(node_input(node, 0), OP_Transpose);
    int64_t buffer[MAX_RANK];
    Ints both = first ? compose(order_of(first), order_of(node), buffer) : (Ints){0};
    if (!both.count)
        return false;
    node_set_input(node, 0, node_input(first, 0));
    node_set_attr(node, attr_ints(node_ir(node), "perm", both));
    return true;
}

static bool moves_only_unit_axes(const Node *node) {
    Ints order = in_rank(node, 0) >= 0 ? transpose_order(node) : (Ints){0};
    int64_t last = -1;
    for (int i = 0; i < order.count; i++) {
        if (dim_is(in_dim(node, 0, (int)order.items[i]), 1))
            continue;
        if (order.items[i] < last)
            return false;
        last = order.items[i];
    }
    return order.items != NULL;
}

/* Worth it only beside another reshape, with which it then merges. */
static bool transpose_to_reshape(Node *node) {
    const Node *user = value_sole_user(node->outputs[0]);
    bool has_neighbour = reshaping_producer(node_input(node, 0)) ||
                         (user && node_has_flag(user, RULE_RESHAPES) && user->op != OP_Identity) ||
                         type_same_shape(in_type(node, 0), &node->outputs[0]->type);
    if (!has_neighbour || !moves_only_unit_axes(node))
        return false;
    Builder b = builder_at(node);
    Value *reshaped = build_reshape_to(&b, node_input(node, 0), &node->outputs[0]->type);
    return reshaped && replace_node(node, reshaped);
}

const Rewrite transpose_rewrites[] = {
    {OP_Transpose, "merge-transposes", merge_transposes},
    {OP_Transpose, "transpose-to-reshape", transpose_to_reshape},
    {0},
};
