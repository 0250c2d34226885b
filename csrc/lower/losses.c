/* The classification losses. */
#include "lower/formula.h"

static Value *reduce_all(Builder *b, Op op, Value *x) {
    return build_value(b, op, VALUES(x), ATTRS(attr_int(b->ir, "keepdims", 0)));
}

/* Selects rather than multiplies, since an ignored element may be infinite. */
static Value *without_ignored(Builder *b, Value *ignored, Value *x) {
    return ignored ? BUILD(b, Where, ignored, build_number_like(b, x, 0), x) : x;
}

static Value *likelihood_loss(Builder *b, const Node *node, Value *log_probabilities) {
    int working = working_float(log_probabilities->type.dtype);
    Value *labels = build_cast(b, node_input(node, 1), DT_INT64), *ignored = NULL, *weights = NULL;
    if (node_attr(node, "ignore_index"))
        ignored = BUILD(b, Equal, labels, build_int(b, node_int(node, "ignore_index", 0)));
    labels = without_ignored(b, ignored, labels);
    Value *picked = BUILD_WITH(b, GatherElements, ATTRS(attr_int(b->ir, "axis", 1)),
                               log_probabilities, build_unsqueeze(b, labels, INTS(1)));
    Value *loss = BUILD(b, Neg, build_cast(b, build_squeeze(b, picked, INTS(1)), working));
    if (node_input(node, 2)) {
        weights = build_cast(b, build_gather(b, node_input(node, 2), labels, 0), working);
        loss = BUILD(b, Mul, loss, weights);
    }
    loss = without_ignored(b, ignored, loss);
    if (node_string_is(node, "reduction", "mean", "none"))
        return loss;
    if (node_string_is(node, "reduction", "mean", "sum"))
        return reduce_all(b, OP_ReduceSum, loss);
    if (!node_string_is(node, "reduction", "mean", "mean"))
        return NULL;
    if (!weights && !ignored)
        return reduce_all(b, OP_ReduceMean, loss);
    weights = weights ? without_ignored(b, ignored, weights)
                      : build_cast(b, BUILD(b, Not, ignored), working);
    Value *total = reduce_all(b, OP_ReduceSum, loss);
    return BUILD(b, Div, total, reduce_all(b, OP_ReduceSum, weights));
}

static const char *decompose(Node *node, Goal goal) {
    (void)goal;
    const char *problem = unfit_for_formula(node, 0);
    if (problem)
        return problem;
    Builder b = dialect_at(node);
    Value *x = node_input(node, 0);
    if (node->op == OP_SoftmaxCrossEntropyLoss)
        x = BUILD_WITH(&b, LogSoftmax, ATTRS(attr_int(b.ir, "axis", 1)), x);
    Value *loss = likelihood_loss(&b, node, x);
    if (!loss)
        return "its reduction is unknown";
    return replace_outputs(node, VALUES(build_cast(&b, loss, x->type.dtype), x));
}

const Lowering losses_lowerings[] = {
    {OP_NegativeLogLikelihoodLoss, 12, decompose, NULL, 9, NULL},
    {OP_SoftmaxCrossEntropyLoss, 12, decompose, NULL, 9, NULL},
    {0},
};
