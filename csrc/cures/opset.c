/* The opset that suits a target. */
#include "cures/cures.h"

enum { GRID_SAMPLE_SINCE = 16, LAST_WITH_OLD_MODES = 19 };

static int preferred_by(const Target *target) {
    const Release *release = &target->release;
    int preferred = release->preferred_opset ? release->preferred_opset : release->highest_opset;
    return preferred ? (int)min_int(preferred, NEWEST_OPSET) : NEWEST_OPSET;
}

static bool has_standard_grid_sample(const Target *target) {
    return target_has(target, "GridSample") && preferred_by(target) >= GRID_SAMPLE_SINCE;
}

static bool has_grid_sample_in_the_way(const Graph *graph) {
    FOR_NODES (node, graph) {
        /* The other kinds are cured, or decomposed, at any opset. */
        bool is_cubic = node_string_is(node, "mode", "", "cubic");
        if (is_grid_sample(node) && in_rank(node, 0) == 4 &&
            (node->op != OP_GridSample || is_cubic) &&
            effect_on(graph->ir->target, node) != EFFECT_NONE)
            return true;
        for (int i = 0; i < node->subgraph_count; i++)
            if (has_grid_sample_in_the_way(node->subgraphs[i].graph))
                return true;
    }
    return false;
}

/* A runtime may lack the newest version of an operator that it otherwise has. */
static bool has_new_version_in_the_way(const Graph *graph, int opset) {
    FOR_NODES (node, graph) {
        if (node->schema && node->schema->since > opset && schema_at(node->op, opset) &&
            target_has(graph->ir->target, op_name(node->op)) &&
            effect_on(graph->ir->target, node) > ON_CPU)
            return true;
        for (int i = 0; i < node->subgraph_count; i++)
            if (has_new_version_in_the_way(node->subgraphs[i].graph, opset))
                return true;
    }
    return false;
}

int choose_opset(Ir *ir) {
    const Target *target = ir->target;
    int opset = ir->opset, highest = target->release.highest_opset;
    if (opset < OLDEST_OPSET || opset > NEWEST_OPSET)
        return opset;
    if ((highest && opset > highest) ||
        (opset > preferred_by(target) &&
         has_new_version_in_the_way(ir->graph, preferred_by(target))))
        opset = preferred_by(target);
    if (has_standard_grid_sample(target) && has_grid_sample_in_the_way(ir->graph))
        opset = (int)min_int(max_int(opset, GRID_SAMPLE_SINCE), LAST_WITH_OLD_MODES);
    return (int)max_int(opset, target->release.lowest_opset);
}

int choose_export_opset(const Target *target, int usual) {
    int64_t opset = max_int(usual, has_standard_grid_sample(target) ? GRID_SAMPLE_SINCE : 0);
    return (int)max_int(min_int(opset, preferred_by(target)), target->release.lowest_opset);
}
