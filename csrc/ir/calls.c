#include "ir/calls.h"

#include "base/limits.h"
#include "ir/import.h"

/* A node counts once more for this much of names and attributes. */
enum { NODE_BYTES = 256, OPERAND_BYTES = 16 };

static bool calls_same_function(const Pb__Node *a, const Pb__Node *b) {
    return same_string(a->op_type, b->op_type) && same_string(a->domain, b->domain) &&
           same_string(a->overload, b->overload);
}

static bool is_within_itself(const Node *call) {
    for (const Node *owner = call->graph->owner; owner; owner = owner->graph->owner)
        if (owner->op == OP_Call && calls_same_function(owner->proto, call->proto))
            return true;
    return false;
}

static size_t operand_bytes(const Value *value) {
    const char *name = value ? value_label(value) : NULL;
    return OPERAND_BYTES + (name ? strlen(name) : 0);
}

static size_t bulk_of(const Graph *graph) {
    size_t bytes = (graph->inputs.count + (size_t)graph->exit->input_count) * OPERAND_BYTES;
    FOR_NODES (node, graph) {
        for (int i = 0; i < node->input_count; i++)
            bytes += operand_bytes(node_input(node, i));
        for (int i = 0; i < node->output_count; i++)
            bytes += operand_bytes(node->outputs[i]);
        for (int i = 0; i < node->attr_count; i++)
            bytes +=
                node->attrs[i]->g ? 0 : protobuf_c_message_get_packed_size(&node->attrs[i]->base);
        for (int i = 0; i < node->subgraph_count; i++)
            bytes += bulk_of(node->subgraphs[i].graph);
    }
    return bytes;
}

static size_t nodes_in_file(const Pb__Model *model) {
    size_t count = model->graph->n_node;
    for (size_t i = 0; i < model->n_functions; i++)
        count += model->functions[i]->n_node;
    return count;
}

static bool is_affordable(Ir *ir) {
    if (!ir->function_budget)
        ir->function_budget =
            BASE_FUNCTION_NODES + FUNCTION_NODES_PER_NODE * nodes_in_file(ir->proto);
    return ir->function_nodes <= ir->function_budget;
}

Graph *call_body(Node *call) {
    Ir *ir = node_ir(call);
    if (call->body)
        return call->body;
    /* It stays marked once the outer call is inlined, or that would go on without end. */
    call->is_recursive |= is_within_itself(call);
    if (call->is_recursive || !is_affordable(ir))
        return NULL;
    call->body = ir_instantiate(call);
    if (call->body)
        ir->function_nodes += bulk_of(call->body) / NODE_BYTES;
    return call->body;
}
