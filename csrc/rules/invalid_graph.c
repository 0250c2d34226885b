#include "ir/import.h"
#include "rules/flaws.h"

void report_invalid_graph(Findings *findings, const char *message) {
    report(&(Checker){.findings = findings, .rule = &invalid_graph_rule}, NULL, message);
}

static void check(Checker *checker, Graph *graph) {
    const Damage *damage = graph->ir->damage;
    report_flaws(checker, graph);
    for (size_t i = 0; damage && !graph->owner && i < damage->cycles.count; i++)
        report(checker, damage->cycles.items[i], "it depends on its own output");
}

const Rule invalid_graph_rule = {
    .code = INVALID_GRAPH,
    .severity = ONNXFIX_ERROR,
    .fixable_when = "where the meaning is clear",
    .check_graph = check,
    .explanation =
        "The graph has a cycle, or a value that is unnamed, undefined or defined twice. The other "
        "rules still run, but `fix` refuses such a graph, so no finding on it is marked fixable. "
        "Correct the script that edited the model, or export it again. `fix` does cure three "
        "cases: "
        "it removes an exact repeat of an input or of a small initializer, renames a subgraph's "
        "value that has the name of an outer one, and adds an Identity where a subgraph returns an "
        "outer value.",
};
