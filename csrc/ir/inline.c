/* Replacing a node by a subgraph or a function body. */
#include "ir/trial.h"

static void move_value(Value *value, Graph *to) {
    REMEMBER(to->ir, *value);
    value->graph = to;
    /* Sibling subgraphs may reuse a name, but a graph and its subgraphs may not. */
    if (value->name && map_get(&to->ir->definitions, value->name) == to->ir) {
        value->hint = value->name;
        value->name = NULL;
    }
}

void node_inline(Node *node, Graph *inner) {
    Graph *graph = node->graph;
    int output_count = inner->exit->input_count;
    for (size_t i = 0; i < inner->inputs.count; i++) {
        Value *formal = inner->inputs.items[i];
        while (formal && formal->uses) {
            Use *use = formal->uses;
            node_set_input(use->node, (int)(use - use->node->inputs), node_input(node, (int)i));
        }
    }
    /* They stop being outputs of `inner` before they leave it. */
    Value **results = NEW_ARRAY(graph->ir->arena, Value *, output_count);
    for (int i = 0; i < output_count; i++) {
        results[i] = node_input(inner->exit, i);
        node_set_input(inner->exit, i, NULL);
    }
    REMEMBER(graph->ir, graph->initializers);
    for (size_t i = 0; i < inner->initializers.count; i++) {
        move_value(inner->initializers.items[i], graph);
        VEC_PUSH(graph->ir->arena, graph->initializers, inner->initializers.items[i]);
    }
    while (inner->first != inner->exit) {
        Node *moved = inner->first;
        node_unlink(moved);
        node_insert_before(moved, node);
        moved->is_new = true;
        for (int i = 0; i < moved->output_count; i++)
            if (moved->outputs[i])
                move_value(moved->outputs[i], graph);
    }
    for (int i = 0; i < output_count; i++)
        if (node_output(node, i))
            value_replace(node->outputs[i], results[i]);
    node_remove(node);
}
