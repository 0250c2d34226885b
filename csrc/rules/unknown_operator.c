#include "rules/flaws.h"

bool is_missing_from_opset(const Node *node) {
    return node->op == OP_Unknown && is_standard_domain(node->proto->domain) &&
           node->opset >= OLDEST_OPSET && node->opset <= NEWEST_OPSET;
}

/* No error, because onnxruntime has operators of its own in the standard domain. */
const Rule unknown_operator_rule = {
    .code = UNKNOWN_OPERATOR,
    .severity = ONNXFIX_WARNING,
    .check_graph = report_flaws,
    .explanation =
        "A node is in the standard domain or another of ONNX's own, such as `ai.onnx.ml`, but the "
        "imported opset has no such operator, or has withdrawn it. The message names the first "
        "opset that has it, if any does. It is no error, because onnxruntime has operators of its "
        "own in the standard domain. Other runtimes refuse the node. Export at an opset that has "
        "the operator.",
};
