#include "rules/rules.h"

bool is_missing_from_opset(const Node *node) {
    return node->op == OP_Unknown && is_standard_domain(node->proto->domain) &&
           node->opset >= OLDEST_OPSET && node->opset <= NEWEST_OPSET;
}

static void check(Checker *checker, Node *node) {
    if (!is_missing_from_opset(node))
        return;
    int since = op_since(op_named("", node->proto->op_type));
    if (since > node->opset)
        REPORT(checker, node, "it is not in opset %d; it first appears in opset %d", node->opset,
               since);
    else
        REPORT(checker, node, "it is not in opset %d", node->opset);
}

/* No error, because onnxruntime has operators of its own in the standard domain. */
const Rule unknown_operator_rule = {
    .code = "unknown-operator",
    .severity = ONNXFIX_WARNING,
    .check_node = check,
    .explanation =
        "A node is in the standard domain, but the model's opset has no such operator. The "
        "message names the first opset that has it, if any does. It is no error, because "
        "onnxruntime has operators of its own in that domain. Other runtimes refuse the node. "
        "Export at an opset that has the operator.",
};
