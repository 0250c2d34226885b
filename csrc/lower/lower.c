#include "lower/lower.h"

typedef struct Lowering {
    Ir *ir;
    Goal goal;
    Text refusals;
} Lowering;

static bool same_formals(const Formal *a, int a_count, const Formal *b, int b_count) {
    for (int i = 0; i < a_count && i < b_count; i++)
        if ((a[i].flags ^ b[i].flags) & FORMAL_OPTIONAL)
            return false;
    return a_count == b_count;
}

/* From opset 11 on, versions with one signature have one meaning, the Softmax family aside. */
static bool differs_only_in_types(const Node *node, const Schema *to, int goal) {
    const Schema *from = node->schema;
    return node->opset >= 11 && goal >= 11 && node->op != OP_Softmax && node->op != OP_LogSoftmax &&
           node->op != OP_Hardmax && node->op != OP_Resize && node->op != OP_Pad &&
           node->op != OP_ScatterND && node->op != OP_ScatterElements &&
           from->attr_count == to->attr_count &&
           same_formals(from->inputs, from->input_count, to->inputs, to->input_count);
}

static const char *lower_node(Node *node, Goal goal) {
    if (is_grid_sample(node))
        return lower_grid_sample(node, goal);
    bool is_standard =
        node->op != OP_Unknown ? node->schema != NULL : is_standard_domain(node->proto->domain);
    if (node->opset == goal.opset || (!is_standard && node->op != OP_Call))
        return NULL;
    const Schema *to = node->schema ? schema_at(node->op, goal.opset) : NULL;
    if (!to || to->deprecated ||
        (to != node->schema && !differs_only_in_types(node, to, goal.opset)))
        return "onnxfix has no exact form for it there";
    node_set_op(node, node->op, goal.opset);
    infer_node(node);
    return node->fault == FAULT_SIGNATURE || node->fault == FAULT_TYPE ? node->fault_message : NULL;
}

static void lower_graph(Lowering *lowering, Graph *graph) {
    FOR_NODES (node, graph) {
        for (int i = 0; i < node->subgraph_count; i++)
            lower_graph(lowering, node->subgraphs[i].graph);
        const char *problem = lower_node(node, lowering->goal);
        if (problem)
            TEXT_FORMAT(&lowering->refusals, "\n  node '%s' (%s): %s", node_label(node),
                        node_op_text(node), problem);
    }
}

bool lower_model(Ir *ir, Goal goal) {
    Lowering lowering = {ir, goal, {.arena = ir->arena}};
    size_t edits = ir->edits;
    lower_graph(&lowering, ir->graph);
    if (lowering.refusals.length)
        trap_fail_with(ir->arena->trap, ONNXFIX_CANNOT_CONVERT,
                       arena_format(ir->space.store->arena, "cannot convert to opset %d:%s",
                                    goal.opset, lowering.refusals.data));
    if (goal.opset != ir->opset) {
        ir->opset = goal.opset;
        ir->ir_version = max_int(ir_version_for(goal.opset), 4);
        ir_note_change(ir, "convert-opset");
    }
    return ir->edits != edits;
}
