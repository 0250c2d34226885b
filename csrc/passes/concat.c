/* Tidying the inputs of Concat. */
#include "passes/passes.h"

static int axis_of(const Node *node) {
    const Type *output = &node->outputs[0]->type;
    /* Where the rank comes from the file's declaration, nothing has checked the axis. */
    int64_t axis = node_int(node, "axis", 0), rank = output->dims ? output->rank : 0;
    return axis >= -rank && axis < rank ? (int)(axis < 0 ? axis + rank : axis) : -1;
}

static void set_inputs(Node *node, Values inputs) {
    node_set_input_count(node, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        node_set_input(node, i, inputs.items[i]);
}

static bool drop_empty_inputs(Node *node) {
    int axis = axis_of(node), count = 0;
    Value **kept = NEW_ARRAY(node_ir(node)->space.scratch, Value *, node->input_count);
    for (int i = 0; axis >= 0 && i < node->input_count; i++)
        if (!dim_is(in_dim(node, i, in_rank(node, i) == 1 ? 0 : axis), 0))
            kept[count++] = node_input(node, i);
    if (!count || count == node->input_count)
        return false;
    set_inputs(node, (Values){kept, count});
    return true;
}

static bool flatten_nested(Node *node) {
    enum { MAX_NESTED_INPUTS = 64 }; /* a long chain would otherwise take quadratic time */
    VEC(Value *) inputs = {0};
    Arena *scratch = node_ir(node)->space.scratch;
    bool changed = false;
    for (int i = 0; i < node->input_count; i++) {
        const Node *inner = exclusive_producer(node, i, OP_Concat);
        bool merges = inner && inner->input_count <= MAX_NESTED_INPUTS && axis_of(node) >= 0 &&
                      axis_of(inner) == axis_of(node) &&
                      in_rank(node, i) == node->outputs[0]->type.rank;
        for (int j = 0; j < (merges ? inner->input_count : 1); j++)
            VEC_PUSH(scratch, inputs, merges ? node_input(inner, j) : node_input(node, i));
        changed |= merges;
    }
    if (changed)
        set_inputs(node, (Values){inputs.items, (int)inputs.count});
    return changed;
}

static bool undo_split(Node *node) {
    const Node *split = value_made_by(node_input(node, 0), OP_Split);
    int rank = split ? in_rank(split, 0) : -1;
    if (rank < 1 || split->output_count != node->input_count ||
        (node_int(split, "axis", 0) + rank) % rank != axis_of(node))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) != split->outputs[i])
            return false;
    return replace_node(node, node_input(split, 0));
}

const Rewrite concat_rewrites[] = {
    {OP_Concat, "drop-empty-input", drop_empty_inputs},
    {OP_Concat, "merge-concats", flatten_nested},
    {OP_Concat, "undo-split", undo_split},
    {0},
};
