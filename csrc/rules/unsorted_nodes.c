#include "rules/rules.h"

static void check(Checker *checker, Graph *graph) {
    size_t position = 0;
    FOR_NODES (node, graph) {
        if (graph->proto && graph->proto->node[position++] != node->proto) {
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
