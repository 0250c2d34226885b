/* Loss functions. */
#include "ops/ops.h"

static void infer_loss(Node *node) {
    if (require_rank(node, 0, 2, MAX_RANK))
        require_rank(node, 1, in_rank(node, 0) - 1, in_rank(node, 0) - 1);
    if (node_string_is(node, "reduction", "mean", "none"))
        out_shape_like(node, 0, in_type(node, 1));
    else
        out_dims(node, 0, 0);
    out_shape_like(node, 1, in_type(node, 0));
}

const OpRule loss_rules[] = {
    {OP_NegativeLogLikelihoodLoss, 0, infer_loss, NULL, NULL},
    {OP_SoftmaxCrossEntropyLoss, 0, infer_loss, NULL, NULL},
    {0},
};
