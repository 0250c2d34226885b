/* A node comes before one whose output it reads, which most converters refuse. */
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

const Rule unsorted_nodes_rule = {"unsorted-nodes", ONNXFIX_ERROR, true, NULL, check};
