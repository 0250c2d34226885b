#include "rules/demands.h"

static void check(Checker *checker, Node *node) {
    if (node->fault != FAULT_SHAPE)
        return;
    onnxfix_finding *finding = report(checker, node, node->fault_message);
    /* Exporters write branches for shapes that a given model never sees. */
    if (checker->may_not_run)
        finding->severity = ONNXFIX_NOTE;
}

static void check_operands(Checker *checker, Graph *graph) {
    report_breaches(checker, graph, BAD_OPERAND, ONNXFIX_WARNING);
}

const Rule shape_conflict_rule = {
    .code = "shape-conflict",
    .severity = ONNXFIX_ERROR,
    .severities = "error or warning",
    .check_node = check,
    .check_graph = check_operands,
    .explanation =
        "The shapes that reach a node contradict each other, so it fails whenever it runs. An "
        "operand of a rank or size that ONNX forbids is a warning if the result's shape does not "
        "depend on it, since some runtimes overlook that. Inside"
        " a subgraph it is only a note, because exporters write branches that a given model never"
        " takes. `onnxfix explain FILE NODE` shows where each of the sizes comes from. Correct "
        "the input shape or the source model.",
};
