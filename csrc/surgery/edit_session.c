/* Opening a model for edits, transactions, and writing it back. */
#include "ir/export.h"
#include "ir/import.h"
#include "surgery/edit.h"

static void register_graph(Editor *editor, const Graph *graph) {
    register_node(editor, graph->exit);
    Port *ports = NEW_ARRAY(&editor->arena, Port, graph->exit->input_count);
    node_record(editor, graph->exit)->ports = ports;
    for (int i = 0; i < graph->exit->input_count; i++) {
        const Value *value = node_input(graph->exit, i);
        ports[i] = (Port){graph->proto->output[i], value, hash_shape(&value->type),
                          is_incomplete_output(value)};
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        register_value(editor, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->initializers.count; i++)
        register_value(editor, graph->initializers.items[i]);
    FOR_NODES (node, graph) {
        register_node(editor, node);
        node_record(editor, node)->basis = basis_of(node);
        tolerate_faults(editor, node);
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

void editor_begin(Editor *editor) {
    VEC_PUSH(&editor->arena, editor->marks, editor->ir->journal.count);
    editor->ir->open_trials++;
}

static void end_transactions(Editor *editor, size_t depth) {
    editor->marks.count = depth;
    editor->ir->open_trials = (int)depth;
    editor->queue.count = 0;
    if (depth)
        return;
    editor->ir->journal.count = 0;
    editor->was_reordered = false;
    while (editor->suspects.count)
        node_record(editor, editor->suspects.items[--editor->suspects.count])->is_suspect = false;
}

void editor_commit(Editor *editor) {
    infer_touched(editor);
    if (editor->marks.count == 1)
        check_edits(editor);
    end_transactions(editor, editor->marks.count - 1);
}

void editor_recover(Editor *editor, size_t depth) {
    if (depth >= editor->marks.count)
        return;
    ir_undo_to(editor->ir, editor->marks.items[depth]);
    if (editor->was_reordered)
        count_order(editor, editor->ir->graph);
    end_transactions(editor, depth);
}

/* What the file said of an output holds while its shape is what it was. */
static Pb__ValueInfo *describe_output(const Editor *editor, Arena *arena, const Port *port,
                                      const Value *value) {
    Pb__ValueInfo *info = NEW(arena, Pb__ValueInfo);
    *info = port->info ? *port->info : (Pb__ValueInfo)PB__VALUE_INFO__INIT;
    bool is_alike = port->value && info->type && port->shape == hash_shape(&value->type);
    if (is_alike && port->value == value && value->declared == value_record(editor, value)->stated)
        return info;
    if (is_alike && value->type.dims)
        info->type = without_sizes(arena, info->type, true);
    else
        info->type = value->declared ? value->declared->type : NULL;
    return info;
}

static void prepare_graph(Editor *editor, Arena *arena, Graph *graph) {
    Pb__Graph *proto = COPY_ARRAY(arena, Pb__Graph, graph->proto, 1);
    const Port *ports = node_record(editor, graph->exit)->ports;
    proto->n_output = (size_t)graph->exit->input_count;
    proto->output = NEW_ARRAY(arena, Pb__ValueInfo *, proto->n_output);
    for (int i = 0; i < graph->exit->input_count; i++)
        proto->output[i] = describe_output(editor, arena, &ports[i], node_input(graph->exit, i));
    REMEMBER(editor->ir, graph->proto);
    graph->proto = proto;
}

/* The live types depend on the history of edits, through what inference assumed of sizes on the
 * way. The file gets fresh ones, made in `arena` within a transaction that is then undone. */
const Pb__Model *editor_export(Editor *editor, Arena *arena) {
    Ir *ir = editor->ir;
    editor_begin(editor);
    for (size_t i = 0; i < editor->nodes.count; i++) {
        Node *node = editor->nodes.items[i]->node;
        if (node_exists(editor, node) && node_is_exit(node))
            prepare_graph(editor, arena, node->graph);
    }
    for (size_t i = 0; i < editor->values.count; i++) {
        Value *value = editor->values.items[i] ? editor->values.items[i]->value : NULL;
        if (!value || !value_exists(editor, value))
            continue;
        if (!value->name) { /* it hides an outer value */
            REMEMBER(ir, value->name);
            value->name = arena_string(arena, free_value_name(editor, value->hint));
        }
        if (!value->producer)
            REMEMBER(ir, *value);
    }
    FOR_NODES (node, ir->graph)
        remember_inference(node);
    REMEMBER(ir, ir->arena);
    REMEMBER(ir, ir->space);
    REMEMBER(ir, ir->dims);
    REMEMBER(ir, ir->speculation);
    REMEMBER(ir, ir->sizes_are_stale);
    REMEMBER(ir, ir->function_nodes);
    ir->open_trials = 0; /* or the journal would grow into `arena` */
    ir->arena = ir->space.arena = arena;
    infer_model(ir, 1);
    const Pb__Model *proto = ir_export(ir);
    editor_recover(editor, 0);
    return proto;
}
