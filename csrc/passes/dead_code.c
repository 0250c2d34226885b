/* ONNX operators have no side effects, so whatever no output depends on can go. */
#include "passes/passes.h"

static bool is_dead(const Node *node) {
    /* A custom operator without outputs can only be there for its effect. */
    return node->graph && node->output_count && node_is_unused(node);
}

void remove_unused_producers(Ir *ir, Values values) {
    VEC(Value *) stack = {0};
    for (int i = 0; i < values.count; i++)
        VEC_PUSH(ir->space.scratch, stack, values.items[i]);
    while (stack.count) {
        const Value *value = stack.items[--stack.count];
        Node *node = value && !value->uses ? value->producer : NULL;
        if (!node || !is_dead(node))
            continue;
        for (int i = 0; i < node->input_count; i++)
            VEC_PUSH(ir->space.scratch, stack, node_input(node, i));
        node_remove(node);
    }
}

bool may_be_named_elsewhere(const Graph *graph) {
    return graph->ir->proto->n_training_info || graph->proto->n_quantization_annotation;
}

static void drop_inputs_without_purpose(Graph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->is_input)
            graph->inputs.items[kept++] = graph->inputs.items[i];
    graph->inputs.count = kept;
}

static void drop_initializers(Graph *graph, bool only_new) {
    size_t kept = 0;
    only_new |= may_be_named_elsewhere(graph);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        Value *value = graph->initializers.items[i];
        bool overridable = value->is_input && !value->constant;
        if (value->uses || overridable || (only_new && !value->is_new)) {
            graph->initializers.items[kept++] = value;
            continue;
        }
        value->is_input = false;
        value->constant = NULL; /* so that no later constant is merged into it */
        if (!value->is_new)
            ir_note_change(graph->ir, "remove-unused-initializer");
    }
    graph->initializers.count = kept;
    drop_inputs_without_purpose(graph);
}

void remove_unused_constants(Graph *graph, bool only_new) {
    FOR_NODES (node, graph)
        for (int i = 0; i < node->subgraph_count; i++)
            remove_unused_constants(node->subgraphs[i].graph, only_new);
    drop_initializers(graph, only_new);
}

void remove_dead_code(Graph *graph) {
    for (Node *node = graph->exit->previous, *previous; node; node = previous) {
        previous = node->previous;
        if (is_dead(node)) {
            node_remove(node);
            ir_note_change(graph->ir, "remove-dead-node");
            continue;
        }
        for (int i = 0; i < node->subgraph_count; i++)
            remove_dead_code(node->subgraphs[i].graph);
    }
    drop_initializers(graph, false);
}
