/* An invalid graph has no IR, so this rule's test is the import itself. */
#include "rules/rules.h"

void report_invalid_graph(Findings *findings, const char *message) {
    report(&(Checker){.findings = findings, .rule = &invalid_graph_rule}, NULL, message);
}

const Rule invalid_graph_rule = {
    .code = "invalid-graph",
    .severity = ONNXFIX_ERROR,
    .explanation =
        "The graph has a cycle, or a value that is undefined or defined twice. No other rule runs"
        " on such a graph, and `fix` refuses it. Correct the script that edited the model, or "
        "export it again.",
};
