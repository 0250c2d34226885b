/* The walk over the graph, and the report of what cannot be converted. */
#include "lower/lower.h"

typedef struct Walk {
    Ir *ir;
    Goal goal;
    bool inlines;
    Text refusals;
    int lowest_opset; /* that every refused node could reach; 0 if some can reach none */
    const Pb__Node *last_refused;
    size_t steps_left; /* ends decompositions that lead back to themselves */
} Walk;

static void refuse(Walk *walk, const Node *node, const char *problem) {
    /* It got as far as its present version, so the model can too. */
    int reached = node->schema && node->opset > walk->goal.opset ? node->schema->since : 0;
    if (!walk->refusals.length || !reached || (walk->lowest_opset && reached > walk->lowest_opset))
        walk->lowest_opset = reached;
    if (node->origin && node->origin == walk->last_refused)
        return;
    walk->last_refused = node->origin;
    const char *op = node_op_text(node), *source = node_source(node);
    bool is_part = node->schema && node->origin && !same_string(node->origin->op_type, op);
    TEXT_FORMAT(&walk->refusals, "\n  node '%s' (%s): ", node_label(node),
                is_part ? node->origin->op_type : op);
    if (is_part)
        TEXT_FORMAT(&walk->refusals, "it needs %s, and ", op);
    text_add(&walk->refusals, problem);
    if (source)
        TEXT_FORMAT(&walk->refusals, " (from %s)", source);
}

static const char *inline_call(Node *node) {
    if (node->fault)
        return node->fault_message;
    if (!node->body)
        return "its function is recursive, nested too deeply or too large to inline";
    node_ir(node)->functions_inlined = true;
    ir_note_change(node_ir(node), "inline-function");
    node_inline(node, node->body);
    return NULL;
}

static const char *convert_unknown(const Node *node, Goal goal) {
    const char *domain = node->proto->domain;
    if (after_prefix(domain, "onnxfix.") ||
        (is_standard_domain(domain) && node->opset != goal.opset))
        return REASON(node, "onnxfix does not know this operator at opset %d", node->opset);
    return NULL;
}

static const char *convert_standard(Node *node, Goal goal) {
    const Schema *wanted = schema_at(node->op, goal.opset);
    if (node->schema == wanted) {
        node->opset = goal.opset;
        return NULL;
    }
    if (node->fault == FAULT_SIGNATURE || node->fault == FAULT_TYPE)
        return node->fault_message;
    ir_note_change(node_ir(node), "convert-node");
    Op op = node->op;
    while (node->graph && node->op == op && node->schema != wanted) {
        const char *problem =
            node->opset > goal.opset ? step_down(node, goal) : step_up(node, goal);
        if (problem)
            return problem;
    }
    if (!node->graph || node->op != op)
        return NULL;
    node->opset = goal.opset;
    return settle_types(node, goal);
}

static const char *convert(Walk *walk, Node *node) {
    if (node->op == OP_Call)
        return walk->inlines ? inline_call(node) : NULL;
    if (node->op == OP_Unknown)
        return convert_unknown(node, walk->goal);
    if (is_grid_sample(node))
        return lower_grid_sample(node, walk->goal);
    return node->schema ? convert_standard(node, walk->goal) : NULL;
}

static void lower_graph(Walk *walk, Graph *graph) {
    Ir *ir = walk->ir;
    for (Node *node = graph->first; node != graph->exit;) {
        if (node->swept == ir->sweep_count) { /* refused already */
            node = node_after(node);
            continue;
        }
        Node *previous = node->previous;
        size_t edits = ir->edits;
        infer_node(node);
        const char *problem = walk->steps_left ? convert(walk, node) : "it grows without end";
        walk->steps_left -= walk->steps_left > 0;
        ir_tick(ir, "converting");
        if (problem) {
            refuse(walk, node, problem);
            node->swept = ir->sweep_count;
        }
        arena_reset(ir->space.scratch);
        if (!problem && ir->edits != edits) {
            node = previous ? node_after(previous) : graph->first;
            continue;
        }
        ir->speculation++;
        for (int i = 0; node->graph && i < node->subgraph_count; i++)
            lower_graph(walk, node->subgraphs[i].graph);
        ir->speculation--;
        node = node_after(node);
    }
}

/* Whether some function is not already as the goal wants it. */
static bool functions_need_converting(const Ir *ir, Goal goal) {
    for (size_t i = 0; i < ir->proto->n_functions; i++)
        for (size_t j = 0; j < ir->proto->functions[i]->n_opset_import; j++) {
            const Pb__OperatorSet *import = ir->proto->functions[i]->opset_import[j];
            if (after_prefix(import->domain, "onnxfix.") ||
                (goal.is_asked && is_standard_domain(import->domain) &&
                 import->version != goal.opset))
                return true;
        }
    return goal.opset != ir->opset || goal.grid_sample != SPELLING_ANY;
}

static bool has_work(const Graph *graph, Goal goal) {
    FOR_NODES (node, graph) {
        if (node->opset != goal.opset || is_grid_sample(node) || node->op == OP_Call ||
            node->op == OP_Unknown)
            return true;
        for (int i = 0; i < node->subgraph_count; i++)
            if (has_work(node->subgraphs[i].graph, goal))
                return true;
    }
    return false;
}

_Noreturn static void fail(const Walk *walk) {
    Arena *lasting = walk->ir->space.store->arena;
    const char *advice = "";
    if (walk->lowest_opset > walk->goal.opset)
        advice =
            arena_format(lasting, "\nThe lowest opset that would work is %d.", walk->lowest_opset);
    trap_fail_with(lasting->trap, ONNXFIX_CANNOT_CONVERT,
                   arena_format(lasting, "cannot convert to opset %d:%s%s", walk->goal.opset,
                                walk->refusals.data, advice));
}

bool lower_model(Ir *ir, Goal goal) {
    enum { STEPS_PER_VALUE = 4096 };
    Walk walk = {ir, goal, functions_need_converting(ir, goal), .refusals = {.arena = ir->arena}};
    walk.steps_left = ((size_t)ir->next_id + 256) * STEPS_PER_VALUE;
    size_t edits = ir->edits;
    bool changes_opset = goal.opset != ir->opset;
    /* An Identity that a replacement needs is then written in the new opset. */
    ir->opset = goal.opset;
    ir->sweep_count++;
    if (has_work(ir->graph, goal))
        lower_graph(&walk, ir->graph);
    if (walk.refusals.length)
        fail(&walk);
    bool changed = ir->edits != edits;
    if (changes_opset)
        ir_note_change(ir, "convert-opset");
    if (goal.is_asked)
        set_ir_version(ir);
    return changed;
}
