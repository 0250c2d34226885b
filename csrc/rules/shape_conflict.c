#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault != FAULT_SHAPE)
        return;
    onnxfix_finding *finding = report(checker, node, node->fault_message);
    /* Exporters write branches for shapes that a given model never sees. */
    if (checker->may_not_run)
        finding->severity = ONNXFIX_NOTE;
}

const Rule shape_conflict_rule = {
    .code = "shape-conflict",
    .severity = ONNXFIX_ERROR,
    .check_node = check,
    .explanation =
        "The shapes that reach a node contradict each other, so it fails whenever it runs. Inside"
        " a subgraph it is only a note, because exporters write branches that a given model never"
        " takes. `onnxfix explain FILE NODE` shows where each of the sizes comes from. Correct "
        "the input shape or the source model.",
};
