/* A node's inputs, outputs or attributes are not those of its operator at the model's opset.
 * Runtimes refuse to load the model. Editing the opset number by hand is the usual cause. */
#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault == FAULT_SIGNATURE)
        report(checker, node, node->fault_message);
}

const Rule invalid_node_rule = {"invalid-node", ONNXFIX_ERROR, false, check, NULL};
