/* The graph has a cycle, or a value that is undefined or defined twice. There is no IR for such a
 * graph, so this rule's test is the import itself, and no other rule runs. */
#include "rules/rules.h"

void report_invalid_graph(Findings *findings, const char *message) {
    report(&(Checker){.findings = findings, .rule = &invalid_graph_rule}, NULL, message);
}

const Rule invalid_graph_rule = {"invalid-graph", ONNXFIX_ERROR, false, NULL, NULL};
