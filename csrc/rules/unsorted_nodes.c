#include "ir/import.h"
#include "rules/flaws.h"

static void check(Checker *checker, Graph *graph) {
    const Damage *damage = graph->ir->damage;
    /* A cycle has no order, and the order in a function is for invalid-function. */
    if ((damage && damage->cycles.count) || is_in_function(graph))
        return;
    size_t position = 0;
    FOR_NODES (node, graph) {
        if (graph->proto->node[position++] != node->proto) {
            report(checker, node, "it comes after a node that reads its output");
            return;
        }
    }
}

const Rule unsorted_nodes_rule = {
    .code = "unsorted-nodes",
    .severity = ONNXFIX_ERROR,
    .fixable = true,
    .check_graph = check,
    .explanation =
        "A node comes after one that reads its output, which most converters refuse. `fix` sorts "
        "the nodes.",
};
