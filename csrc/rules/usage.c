#include "rules/usage.h"

#include "rules/rules.h"

static void note_name(Usage *usage, const char *name) {
    if (name)
        *map_slot(usage->ir->arena, &usage->named, name) = usage;
}

static void note_text(Usage *usage, ProtobufCBinaryData text) {
    Ir *ir = usage->ir;
    if (text.len &&
        map_get(&ir->definitions, arena_substring(ir->space.scratch, text.data, text.len)))
        note_name(usage, arena_substring(ir->arena, text.data, text.len));
}

static void note_annotations(Usage *usage, const Pb__Graph *graph) {
    for (size_t i = 0; graph && i < graph->n_quantization_annotation; i++) {
        const Pb__Annotation *annotation = graph->quantization_annotation[i];
        note_name(usage, annotation->tensor_name);
        for (size_t j = 0; j < annotation->n_quant_parameter_tensor_names; j++)
            note_text(usage, annotation->quant_parameter_tensor_names[j]->value);
    }
}

/* Gradient names values in its attributes, and so may an operator that we do not know. */
static void note_references(Node *node, void *usage) {
    for (int i = 0; i < node->subgraph_count; i++)
        note_annotations(usage, node->subgraphs[i].graph->proto);
    for (int i = 0; node->op == OP_Unknown && i < node->attr_count; i++) {
        note_text(usage, node->attrs[i]->s);
        for (size_t j = 0; j < node->attrs[i]->n_strings; j++)
            note_text(usage, node->attrs[i]->strings[j]);
    }
}

static void need_if_named(Usage *usage, const Value *value) {
    if (value && usage->named.table.count && value->hint &&
        map_get(&usage->named, value_label(value)))
        usage->is_needed[value->id] = true;
}

static void need_inputs(Usage *usage, const Node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i))
            usage->is_needed[node_input(node, i)->id] = true;
}

bool node_is_needed(const Usage *usage, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && usage->is_needed[node->outputs[i]->id])
            return true;
    /* A custom operator without outputs can only be there for its effect. */
    return !node->output_count;
}

static void follow_outputs(Usage *usage, const Graph *graph) {
    need_inputs(usage, graph->exit);
    for (const Node *node = graph->exit->previous; node; node = node->previous) {
        for (int i = 0; i < node->output_count; i++)
            need_if_named(usage, node->outputs[i]);
        if (!node_is_needed(usage, node))
            continue;
        need_inputs(usage, node);
        for (int i = 0; i < node->subgraph_count; i++)
            follow_outputs(usage, node->subgraphs[i].graph);
    }
    for (size_t i = 0; i < graph->initializers.count; i++)
        need_if_named(usage, graph->initializers.items[i]);
}

/* What seems unused may be the very operand that such a node has lost. */
static void note_gap(Node *node, void *has_gap) {
    if (node->fault != FAULT_SIGNATURE)
        return;
    bool lacks_input = !node->schema || node->input_count < node->schema->min_inputs;
    for (int i = 0; i < node->input_count; i++)
        lacks_input |= !node_input(node, i);
    *(bool *)has_gap |= lacks_input;
}

bool find_usage(Ir *ir, Usage *usage) {
    Graph *graph = ir->graph;
    if (ir->proto->n_training_info || !graph->exit->input_count || !ir->proto->graph->n_node)
        return false;
    bool has_gap = false;
    visit_all_nodes(graph, note_gap, &has_gap);
    if (has_gap)
        return false;
    *usage = (Usage){.ir = ir, .is_needed = NEW_ARRAY(ir->space.scratch, bool, ir->next_id + 1)};
    note_annotations(usage, graph->proto);
    visit_all_nodes(graph, note_references, usage);
    follow_outputs(usage, graph);
    return true;
}

bool is_part_of_interface(const Value *value) {
    /* Before IR version 4 every initializer had to be an input, so that meant nothing. */
    return value->is_input && !value->constant;
}
