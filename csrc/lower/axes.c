/* Axes that were attributes and became inputs, and negative ones, which came with opset 11. */
#include "lower/positions.h"

static const char *axes_down(Node *node, Goal goal) {
    (void)goal;
    const char *problem = input_to_attribute(node, 1, "axes");
    if (problem || !node_attr(node, "axes") || node_ints(node, "axes").count)
        return problem;
    if (node->op == OP_Unsqueeze)
        return replace_outputs(node, VALUES(node_input(node, 0)));
    node_remove_attr(node, "axes");
    return NULL;
}

static const char *axes_up(Node *node, Goal goal) {
    (void)goal;
    return attribute_to_input(node, "axes", 1);
}

/* What a reduction over no axes still does to each element. */
static Value *build_unreduced(Builder *b, Op op, Value *x) {
    switch (op) {
    case OP_ReduceL1:
    case OP_ReduceL2:
        return BUILD(b, Abs, x);
    case OP_ReduceSumSquare:
        return BUILD(b, Mul, x, x);
    case OP_ReduceLogSum:
        return BUILD(b, Log, x);
    default:
        return x;
    }
}

static const char *reduce_down(Node *node, Goal goal) {
    const char *problem = axes_down(node, goal);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    if (!node_attr(node, "axes") && node_int(node, "noop_with_empty_axes", 0))
        return replace_outputs(node, VALUES(build_unreduced(&b, node->op, node_input(node, 0))));
    node_remove_attr(node, "noop_with_empty_axes");
    return NULL;
}

static const char *input_axes_down(Node *node, Goal goal) {
    (void)goal;
    const char *name = schema_attr(node->schema, "axes") ? "axes" : "axis";
    return count_axes_from_front(node, name, in_rank(node, 0));
}

static const char *output_axes_down(Node *node, Goal goal) {
    (void)goal;
    const Type *output = &node->outputs[0]->type;
    const char *name = schema_attr(node->schema, "axes") ? "axes" : "axis";
    return count_axes_from_front(node, name, output->dims ? output->rank : -1);
}

#define CONSTANT_AXES "`axes` must be constant"
#define REDUCTION(name, since)                                                                     \
    {OP_##name, 11, input_axes_down, NULL, 0, NULL}, {                                             \
        OP_##name, since, reduce_down, axes_up, 0, CONSTANT_AXES                                   \
    }

const Lowering axes_lowerings[] = {
    {OP_ArgMax, 11, input_axes_down, NULL, 0, NULL},
    {OP_ArgMin, 11, input_axes_down, NULL, 0, NULL},
    {OP_Compress, 11, input_axes_down, NULL, 0, NULL},
    {OP_Concat, 11, output_axes_down, NULL, 0, NULL},
    {OP_Flatten, 11, input_axes_down, NULL, 0, NULL},
    {OP_Hardmax, 11, input_axes_down, NULL, 0, NULL},
    {OP_LogSoftmax, 11, input_axes_down, NULL, 0, NULL},
    {OP_Softmax, 11, input_axes_down, NULL, 0, NULL},
    {OP_Split, 11, input_axes_down, NULL, 0, NULL},
    {OP_Squeeze, 11, input_axes_down, NULL, 0, NULL},
    {OP_Squeeze, 13, axes_down, axes_up, 0, CONSTANT_AXES},
    {OP_Unsqueeze, 11, output_axes_down, NULL, 0, NULL},
    {OP_Unsqueeze, 13, axes_down, axes_up, 0, CONSTANT_AXES},
    REDUCTION(ReduceL1, 18),
    REDUCTION(ReduceL2, 18),
    REDUCTION(ReduceLogSum, 18),
    REDUCTION(ReduceLogSumExp, 18),
    REDUCTION(ReduceMax, 18),
    REDUCTION(ReduceMean, 18),
    REDUCTION(ReduceMin, 18),
    REDUCTION(ReduceProd, 18),
    REDUCTION(ReduceSum, 13),
    REDUCTION(ReduceSumSquare, 18),
    {0},
};
