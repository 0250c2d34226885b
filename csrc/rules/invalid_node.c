#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault == FAULT_SIGNATURE)
        report(checker, node, node->fault_message);
}

const Rule invalid_node_rule = {
    .code = "invalid-node",
    .severity = ONNXFIX_ERROR,
    .check_node = check,
    .explanation =
        "A node's inputs, outputs or attributes are not those of its operator at the model's "
        "opset. Runtimes refuse to load the model. The usual cause is an opset number that was "
        "edited by hand. Restore the number and use `onnxfix fix --opset`.",
};
