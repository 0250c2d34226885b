/* A constant Pad becomes the padding of the convolution or pool after it. */
#include <math.h>

#include "passes/passes.h"

static bool is_never_negative(const Value *value) {
    enum { MAX_STEPS = 16 };
    for (int step = 0; step < MAX_STEPS && !dtype_is_unsigned(value->type.dtype); step++) {
        const Node *producer = value->producer;
        double low, high = HUGE_VAL;
        if (!producer || producer->fault || producer->outputs[0] != value)
            return false;
        switch (producer->op) {
        case OP_Relu:
        case OP_Sigmoid:
        case OP_HardSigmoid:
        case OP_Softmax:
        case OP_Softplus:
        case OP_Exp:
            return true;
        case OP_Abs: /* the most negative integer stays so */
            return dtype_is_float(value->type.dtype);
        case OP_Clip:
            low = node_float(producer, "min", -1);
            high = node_float(producer, "max", high);
            return (!node_input(producer, 1) || value_scalar(node_input(producer, 1), &low)) &&
                   (!node_input(producer, 2) || value_scalar(node_input(producer, 2), &high)) &&
                   low >= 0 && high >= 0;
        default:
            if (!node_has_flag(producer, RULE_RESHAPES) && producer->op != OP_Transpose &&
                producer->op != OP_Slice)
                return false;
        }
        value = node_input(producer, 0);
    }
    return dtype_is_unsigned(value->type.dtype);
}

static bool has_own_padding(const Node *node) {
    Ints pads = node_ints(node, "pads");
    for (int i = 0; i < pads.count; i++)
        if (pads.items[i])
            return true;
    return false;
}

/* Whether the node treats its own padding as it would treat `fill`. */
static bool pads_with(const Node *node, const Value *x, double fill) {
    if (node->op == OP_Conv)
        return fill == 0;
    if (node->op == OP_AveragePool)
        return fill == 0 && (node_int(node, "count_include_pad", 0) || !has_own_padding(node));
    return node->output_count == 1 && (fill == -HUGE_VAL || (fill == 0 && is_never_negative(x)));
}

/* A pool's windows must each hold a real element, and stay where they were. */
static bool pool_allows(const Node *node, const Node *pad, Ints pads) {
    Ints kernel = node_ints(node, "kernel_shape"), dilations = node_ints(node, "dilations");
    int spatial = pads.count / 2;
    for (int i = 0; i < spatial; i++) {
        int64_t begin = pads.items[i], end = pads.items[spatial + i];
        bool may_be_empty = !dim_at_least(in_dim(pad, 0, i + 2), 1);
        if ((may_be_empty ? begin + end : max_int(begin, end)) >= ints_at(kernel, i, 0) ||
            ints_at(dilations, i, 1) != 1)
            return false;
    }
    return !node_int(node, "ceil_mode", 0);
}

static bool absorb_pad(Node *node) {
    Node *pad = value_made_by(node_input(node, 0), OP_Pad);
    Dim begins[MAX_RANK], ends[MAX_RANK];
    const char *automatic = node_string(node, "auto_pad", "NOTSET");
    if (!pad || after_prefix(automatic, "SAME") ||
        !node_string_is(pad, "mode", "constant", "constant") || !pad_amounts(pad, begins, ends) ||
        (same_string(automatic, "VALID") && has_own_padding(node)))
        return false;
    double fill = node_float(pad, "value", 0);
    if ((node_input(pad, 2) && !value_scalar(node_input(pad, 2), &fill)) ||
        !pads_with(node, node_input(pad, 0), fill))
        return false;
    int spatial = in_rank(pad, 0) - 2;
    int64_t sums[2 * MAX_RANK] = {0};
    for (int i = 0; i < 2; i++)
        if (!dim_is(begins[i], 0) || !dim_is(ends[i], 0))
            return false;
    for (int i = 0; i < 2 * spatial; i++) {
        int64_t own = ints_at(node_ints(node, "pads"), i, 0);
        if (!dim_value((i < spatial ? begins : ends)[i % spatial + 2], &sums[i]) || sums[i] < 0 ||
            sums[i] > INT16_MAX || own < 0 || own > INT16_MAX)
            return false;
        sums[i] += own;
    }
    Ints pads = {sums, 2 * spatial};
    if (node->op != OP_Conv && !pool_allows(node, pad, pads))
        return false;
    node_set_input(node, 0, node_input(pad, 0));
    node_remove_attr(node, "auto_pad");
    node_set_attr(node, attr_ints(node_ir(node), "pads", pads));
    if (node->op == OP_AveragePool)
        node_set_attr(node, attr_int(node_ir(node), "count_include_pad", 1));
    return true;
}

const Rewrite pad_rewrites[] = {
    {OP_Conv, "absorb-pad", absorb_pad},
    {OP_AveragePool, "absorb-pad", absorb_pad},
    {OP_MaxPool, "absorb-pad", absorb_pad},
    {0},
};
