#include "rules/flaws.h"

void report_flaws(Checker *checker, Graph *graph) {
    const Audit *audit = graph->ir->audit;
    for (size_t i = 0; !graph->owner && i < audit->flaws.count; i++) {
        const Flaw *flaw = &audit->flaws.items[i];
        if (!same_string(flaw->code, checker->rule->code))
            continue;
        Arena *scratch = graph->ir->space.scratch;
        const Node *node = flaw->node ? node_stand_in(scratch, graph, flaw->node) : NULL;
        onnxfix_finding *finding = report(checker, node, flaw->message);
        finding->severity = flaw->severity;
        finding->fixable = flaw->is_fixable;
        arena_reset(scratch);
    }
}

bool is_in_function(const Graph *graph) {
    while (graph->proto && graph->owner)
        graph = graph->owner->graph;
    return !graph->proto;
}
