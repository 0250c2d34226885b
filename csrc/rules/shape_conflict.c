/* The shapes that reach a node contradict each other, so it fails whenever it runs. */
#include "rules/rules.h"

static void check(Checker *checker, Node *node) {
    if (node->fault != FAULT_SHAPE)
        return;
    onnxfix_finding *finding = report(checker, node, node->fault_message);
    /* Exporters write branches for shapes that a given model never sees. */
    if (checker->may_not_run)
        finding->severity = ONNXFIX_NOTE;
}

const Rule shape_conflict_rule = {"shape-conflict", ONNXFIX_ERROR, false, check, NULL};
