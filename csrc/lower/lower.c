/* The walk over the graph, and the report of what cannot be converted. */
#include "lower/lower.h"

#include "ir/fuel.h"

enum { STEPS_PER_VALUE = 4096 };

typedef struct Walk {
    Ir *ir;
    Goal goal;
    bool inlines;
    Text refusals;
    int next_opset;
    uint32_t last_old_id; /* values beyond it are the conversion's own */
    const Pb__Node *last_refused;
    size_t steps_left; /* ends decompositions that lead back to themselves */
    int old_opset;     /* 0 within a cure, whose conversions are no steps of their own */
} Walk;

/* No opset between the goal and this one takes the node. 0 if no higher one does. */
static int next_opset_for(const Walk *walk, const Node *node) {
    int goal = walk->goal.opset;
    if (node->op == OP_Unknown)
        return node->opset > goal && node->opset <= NEWEST_OPSET ? node->opset : 0;
    if (goal >= NEWEST_OPSET || node->op == OP_Call || (node->schema && node->opset < goal))
        return 0;
    /* What a part needs says nothing about the whole, which another opset may have as it is. */
    if (!node->schema || node->is_new || is_grid_sample(node))
        return goal + 1;
    if (node->schema->since > goal)
        return node->schema->since;
    const Schema *next = schema_after(node->schema);
    return next ? next->since : 0;
}

static void refuse(Walk *walk, const Node *node, const char *problem) {
    int next = next_opset_for(walk, node);
    if (!walk->refusals.length || !next || (walk->next_opset && next > walk->next_opset))
        walk->next_opset = next;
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

static const char *reach_goal(Node *node, Goal goal) {
    const Schema *wanted = schema_at(node->op, goal.opset);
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

static const char *convert_standard(const Walk *walk, Node *node) {
    Goal goal = walk->goal;
    Ir *ir = walk->ir;
    Op op = node->op;
    bool comes_down = node->opset > goal.opset;
    const Value *output = node_output(node, 0);
    const char *problem = NULL;
    if (node->schema != schema_at(op, goal.opset)) {
        problem = reach_goal(node, goal);
    } else {
        node->opset = goal.opset;
        /* A fault that was in the file is for `check` to report; one in a new node is ours. */
        if (node->fault && node->fault != FAULT_SHAPE && output && output->id > walk->last_old_id) {
            const char *fault = node->fault_message;
            ir_note_change(ir, "convert-node");
            problem = settle_types(node, goal);
            problem = problem || !node->graph ? problem : fault;
        }
    }
    if (!problem && comes_down && node->graph && node->op == op && avoid_missing_kernel(node, goal))
        ir_note_change(ir, "avoid-missing-kernel");
    return problem;
}

static const char *convert(Walk *walk, Node *node) {
    if (node->op == OP_Call)
        return walk->inlines ? inline_call(node) : NULL;
    if (node->op == OP_Unknown)
        return convert_unknown(node, walk->goal);
    /* From a function or a decomposition: the model's own nodes are all unknown there. */
    if (node->schema && walk->goal.opset > NEWEST_OPSET)
        return REASON(node, "onnxfix knows this operator only up to opset %d", NEWEST_OPSET);
    if (is_grid_sample(node))
        return lower_grid_sample(node, walk->goal);
    const char *problem = node->opset > walk->goal.opset ? settle_windows(node, walk->goal) : NULL;
    return !problem && node->graph && node->schema ? convert_standard(walk, node) : problem;
}

static void lower_graph(Walk *walk, Graph *graph);

static void lower_nodes(Walk *walk, Graph *graph, Node *first, const Node *end) {
    Ir *ir = walk->ir;
    for (Node *node = first; node != end && node != graph->exit;) {
        if (node->swept == ir->sweep_count) { /* refused already */
            node = node_after(node);
            continue;
        }
        Node *previous = node->previous;
        size_t edits = ir->edits;
        recognize_early_deform_conv(node);
        infer_node(node);
        if (walk->old_opset)
            step_begin(node);
        const char *problem = walk->steps_left ? convert(walk, node) : "it grows without end";
        if (walk->old_opset)
            step_end(ir, "convert");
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
        if (ir->fuel && walk->old_opset && graph == ir->graph)
            fuel_offer_stop(ir, node, walk->old_opset);
    }
}

static void lower_graph(Walk *walk, Graph *graph) {
    lower_nodes(walk, graph, graph->first, graph->exit);
}

bool lower_trial(const Trial *trial, Goal goal) {
    Ir *ir = trial->graph->ir;
    /* The spelling of GridSample is the cure's to choose. */
    Walk walk = {ir, {goal.opset, false, SPELLING_ANY}, .refusals = {.arena = ir->arena}};
    walk.steps_left = (size_t)256 * STEPS_PER_VALUE;
    ir->sweep_count++;
    lower_nodes(&walk, trial->graph, trial_first(trial), trial->end);
    return !walk.refusals.length;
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

Outcome lower_model(Ir *ir, Goal goal) {
    Walk walk = {ir, goal, functions_need_converting(ir, goal), .refusals = {.arena = ir->arena}};
    walk.steps_left = ((size_t)ir->next_id + 256) * STEPS_PER_VALUE;
    walk.last_old_id = ir->next_id;
    walk.old_opset = ir->opset;
    size_t edits = ir->edits;
    bool changes_opset = goal.opset != ir->opset;
    /* An Identity that a replacement needs is then written in the new opset. */
    ir->opset = goal.opset;
    ir->sweep_count++;
    if (has_work(ir->graph, goal))
        lower_graph(&walk, ir->graph);
    if (walk.refusals.length)
        return (Outcome){true, walk.refusals.data, walk.next_opset};
    bool changed = ir->edits != edits;
    /* One that nothing calls would still be written in the old opset. */
    ir->functions_inlined |= changes_opset && ir->proto->n_functions;
    if (changes_opset)
        ir_note_change(ir, "convert-opset");
    if (goal.is_asked)
        set_ir_version(ir);
    step_end_whole(ir, "convert");
    return (Outcome){.changed = changed};
}
