/* Opening a model for edits, transactions, and writing it back. */
#include "ir/import.h"
#include "surgery/edit.h"

static void register_graph(Editor *editor, const Graph *graph) {
    register_node(editor, graph->exit);
    for (size_t i = 0; i < graph->inputs.count; i++)
        register_value(editor, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->initializers.count; i++)
        register_value(editor, graph->initializers.items[i]);
    FOR_NODES (node, graph) {
        register_node(editor, node);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                register_value(editor, node->outputs[i]);
        for (int i = 0; i < node->subgraph_count; i++)
            register_graph(editor, node->subgraphs[i].graph);
    }
}

void editor_open(Editor *editor, TensorSpace space, const Pb__Model *proto) {
    space.arena = &editor->arena;
    Ir *ir = editor->ir = ir_import(space, proto);
    install_rules(ir);
    infer_model(ir, 1);
    register_graph(editor, ir->graph);
    count_order(editor, ir->graph);
    editor->proto = proto;
}
