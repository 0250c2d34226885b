/* Control flow whose outcome is known. */
#include "passes/passes.h"

static bool inline_decided_branch(Node *node) {
    double condition;
    if (!value_scalar(node_input(node, 0), &condition))
        return false;
    node_inline(node, node_subgraph(node, condition != 0 ? "then_branch" : "else_branch"));
    return true;
}

const Rewrite branch_rewrites[] = {
    {OP_If, "inline-branch", inline_decided_branch},
    {0},
};
