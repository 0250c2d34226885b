#include "rules/demands.h"
#include "rules/flaws.h"

static void check(Checker *checker, Node *node) {
    if (node->fault == FAULT_SIGNATURE && !audit_found_misfit(node_ir(node)->audit, node->proto))
        report(checker, node, node->fault_message);
}

static void check_model_wide(Checker *checker, Graph *graph) {
    report_flaws(checker, graph);
    report_breaches(checker, graph, BAD_ATTRIBUTE, ONNXFIX_ERROR);
    report_breaches(checker, graph, ODD_ATTRIBUTE, ONNXFIX_WARNING);
}

const Rule invalid_node_rule = {
    .code = INVALID_NODE,
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .fixable_when = "where the meaning is clear",
    .check_node = check,
    .check_graph = check_model_wide,
    .explanation =
        "A node's inputs, outputs or attributes are not those of its operator at the model's "
        "opset, or an attribute is malformed or has a value that the operator does not allow. "
        "Runtimes refuse to load the model; it is a warning "
        "where onnxruntime does not. The usual cause is an opset number that was edited by hand. "
        "Restore the number and use `onnxfix fix --opset`. `fix` gives an attribute without a type "
        "that of its value, removes an exact repeat of one, and writes the domain `ai.onnx` as the "
        "empty name.",
};
