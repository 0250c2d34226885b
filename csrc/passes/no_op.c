/* Nodes whose output is their input. */
#include "ops/resize.h"
#include "passes/passes.h"

static bool pass_input(Node *node) {
    return bypass_node(node, node_input(node, 0));
}

static bool keeps_shape(const Node *node) {
    return type_same_shape(in_type(node, 0), &node->outputs[0]->type);
}

static bool same_shape(Node *node) {
    return keeps_shape(node) && pass_input(node);
}

static bool single_input(Node *node) {
    return node->input_count == 1 && pass_input(node);
}

static bool dropout(Node *node) {
    const Value *mask = node_output(node, 1);
    bool is_inference = !node_input(node, 2) || value_is_all(node_input(node, 2), 0);
    return is_inference && !(mask && mask->uses) && pass_input(node);
}

static bool cast(Node *node) {
    int dtype = in_type(node, 0)->dtype;
    return dtype && dtype == node->outputs[0]->type.dtype && pass_input(node);
}

static bool transpose(Node *node) {
    Ints order = in_rank(node, 0) >= 0 ? transpose_order(node) : node_ints(node, "perm");
    for (int i = 0; i < order.count; i++)
        if (order.items[i] != i)
            return false;
    return order.items && pass_input(node);
}

static bool slice(Node *node) {
    SliceAxis axes[MAX_RANK];
    if (!keeps_shape(node) || !slice_axes(node, axes))
        return false;
    for (int i = 0; i < in_rank(node, 0); i++)
        if (axes[i].step <= 0 && !dim_at_most(axes[i].length, 1))
            return false;
    return pass_input(node);
}

static bool split(Node *node) {
    return node->output_count == 1 && node->outputs[0] && pass_input(node);
}

static bool pad(Node *node) {
    Ints pads = node_list(node, "pads", 1);
    for (int i = 0; i < pads.count; i++)
        if (pads.items[i])
            return false;
    return pads.items && pass_input(node);
}

static bool gather(Node *node) {
    Ints indices =
        in_rank(node, 1) == 1 && keeps_shape(node) ? value_ints(node_input(node, 1)) : (Ints){0};
    for (int i = 0; i < indices.count; i++)
        if (indices.items[i] != i)
            return false;
    return indices.items && pass_input(node);
}

static bool pool(Node *node) {
    static const struct {
        const char *name;
        int64_t neutral;
    } lists[] = {{"kernel_shape", 1}, {"strides", 1}, {"pads", 0}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Ints list = node_ints(node, lists[i].name);
        for (int j = 0; j < list.count; j++)
            if (list.items[j] != lists[i].neutral)
                return false;
    }
    return node->output_count == 1 && pass_input(node);
}

static bool resize(Node *node) {
    const char *mode = node_string(node, "coordinate_transformation_mode", "");
    return keeps_shape(node) && !after_prefix(mode, "tf_") &&
           (resize_sizes(node) || value_is_all(resize_scales(node), 1)) && pass_input(node);
}

/* The other operand, if one is the neutral number and does not enlarge the result. */
static bool neutral_operand(Node *node, double neutral, bool either_side) {
    for (int side = 1; side >= !either_side; side--) {
        Value *kept = node_input(node, 1 - side);
        if (broadcasts_into(in_type(node, side), &kept->type) &&
            value_is_all(node_input(node, side), neutral))
            return bypass_node(node, kept);
    }
    return false;
}

static bool with_zero(Node *node) {
    return neutral_operand(node, 0, node->op != OP_Sub);
}

static bool with_one(Node *node) {
    return neutral_operand(node, 1, node->op == OP_Mul || node->op == OP_And);
}

static bool where(Node *node) {
    double condition = 1;
    if (node_input(node, 1) != node_input(node, 2) &&
        !value_is_uniform(node_input(node, 0), &condition))
        return false;
    Value *chosen = node_input(node, condition != 0 ? 1 : 2);
    return type_same_shape(&chosen->type, &node->outputs[0]->type) && bypass_node(node, chosen);
}

static bool clip(Node *node) {
    return !node->attr_count && node->opset >= 11 && !node_input(node, 1) && !node_input(node, 2) &&
           dtype_is_integer(in_type(node, 0)->dtype) && pass_input(node);
}

#define NO_OP(op, test) {OP_##op, "remove-no-op", test}

const Rewrite no_op_rewrites[] = {
    {OP_Identity, "remove-identity", pass_input},
    NO_OP(Dropout, dropout),
    NO_OP(Cast, cast),
    NO_OP(Reshape, same_shape),
    NO_OP(Flatten, same_shape),
    NO_OP(Squeeze, same_shape),
    NO_OP(Expand, same_shape),
    NO_OP(Tile, same_shape),
    NO_OP(Transpose, transpose),
    NO_OP(Slice, slice),
    NO_OP(Split, split),
    NO_OP(Pad, pad),
    NO_OP(Gather, gather),
    NO_OP(Concat, single_input),
    NO_OP(Sum, single_input),
    NO_OP(Mean, single_input),
    NO_OP(Min, single_input),
    NO_OP(Max, single_input),
    NO_OP(ReduceSum, same_shape),
    NO_OP(ReduceMean, same_shape),
    NO_OP(ReduceProd, same_shape),
    NO_OP(ReduceMin, same_shape),
    NO_OP(ReduceMax, same_shape),
    NO_OP(GlobalAveragePool, same_shape),
    NO_OP(GlobalMaxPool, same_shape),
    NO_OP(AveragePool, pool),
    NO_OP(MaxPool, pool),
    NO_OP(Resize, resize),
    NO_OP(Add, with_zero),
    NO_OP(Sub, with_zero),
    NO_OP(Or, with_zero),
    NO_OP(Mul, with_one),
    NO_OP(Div, with_one),
    NO_OP(Pow, with_one),
    NO_OP(And, with_one),
    NO_OP(Where, where),
    NO_OP(Clip, clip),
    {0},
};
