/* Adding, rewiring and removing nodes. */
#include <inttypes.h>

#include "surgery/edit.h"

static void import_domain(Editor *editor, const char *domain, int64_t version) {
    Ir *ir = editor->ir;
    size_t count = ir->proto->n_opset_import;
    for (size_t i = 0; i < count; i++) {
        const Pb__OperatorSet *import = ir->proto->opset_import[i];
        if (!same_string(is_standard_domain(import->domain) ? "" : import->domain, domain))
            continue;
        if (version && version != import->version)
            REFUSE(editor, "the model imports version %" PRId64 " of '%s', not %" PRId64,
                   import->version, *domain ? domain : "ai.onnx", version);
        return;
    }
    Pb__OperatorSet import = PB__OPERATOR_SET__INIT;
    import.domain = arena_string(ir->arena, domain);
    import.has_version = true;
    import.version = version ? version : 1;
    Pb__Model *model = COPY_ARRAY(ir->arena, Pb__Model, ir->proto, 1);
    model->opset_import = NEW_ARRAY(ir->arena, Pb__OperatorSet *, ++model->n_opset_import);
    for (size_t i = 0; i < count; i++)
        model->opset_import[i] = ir->proto->opset_import[i];
    model->opset_import[count] = COPY_ARRAY(ir->arena, Pb__OperatorSet, &import, 1);
    REMEMBER(ir, ir->proto);
    ir->proto = model;
}

static Op resolve_operator(Editor *editor, const char *domain, const char *name) {
    const Ir *ir = editor->ir;
    Op op = op_named(domain, name);
    const Schema *schema = op_is_standard(op) ? schema_at(op, ir->opset) : NULL;
    if (schema && !schema->deprecated)
        return op;
    for (size_t i = 0; i < ir->proto->n_functions; i++) {
        const Pb__Function *function = ir->proto->functions[i];
        if (same_string(function->domain, domain) && same_string(function->name, name) &&
            is_blank(function->overload))
            return OP_Call;
    }
    if (op_is_standard(op) && op_since(op) > ir->opset)
        REFUSE(editor, "%s needs opset %d, and the model has %d; convert it with fix(opset=%d)",
               name, op_since(op), ir->opset, op_since(op));
    if (!*domain || !*name)
        REFUSE(editor, "opset %d has no operator '%s'; write a plugin as 'domain::Name'", ir->opset,
               name);
    return op;
}

Node *edit_add_node(Editor *editor, Graph *graph, const NodePlan *plan) {
    Arena *arena = &editor->arena;
    const char *domain = is_standard_domain(plan->domain) ? "" : plan->domain;
    Node *node = node_new(graph, resolve_operator(editor, domain, plan->op), editor->ir->opset);
    import_domain(editor, domain, plan->version);
    Pb__Node *proto = NEW(arena, Pb__Node);
    pb__node__init(proto);
    proto->op_type = arena_string(arena, plan->op);
    proto->domain = *domain ? arena_string(arena, domain) : NULL;
    node->proto = node->origin = proto;
    register_node(editor, node);
    place_node(editor, node, graph->exit);
    rename_node(editor, node, plan->name ? plan->name : free_node_name(editor, plan->op));
    node->outputs = NEW_ARRAY(arena, Value *, plan->outputs.count);
    node->output_count = (int)plan->outputs.count;
    for (int i = 0; i < node->output_count; i++) {
        const char *name = plan->outputs.items[i];
        if (name && !*name)
            continue;
        const char *stem =
            arena_format(editor->ir->space.scratch, "%s_output_%d", node_label(node), i);
        node->outputs[i] = edit_new_value(editor, graph, name, stem);
        node->outputs[i]->producer = node;
    }
    node_set_input_count(node, (int)plan->inputs.count);
    for (int i = 0; i < node->input_count; i++)
        if (plan->inputs.items[i])
            edit_set_input(editor, node, i, plan->inputs.items[i]);
    touch_node(editor, node);
    return node;
}

/* A function's body is instantiated for its call's attributes and omitted inputs. */
static void forget_body(Editor *editor, Node *node) {
    REMEMBER(editor->ir, node->body);
    node->body = NULL;
    touch_node(editor, node);
}

void edit_set_input(Editor *editor, Node *node, int index, Value *value) {
    if (value)
        make_available(editor, value, node);
    node_set_input(node, index, value);
    /* A Loop lists its two optional inputs even where nothing follows them. */
    int count = node->input_count, fewest = node->schema ? node->schema->min_inputs : 0;
    while (!value && count > fewest && !node_input(node, count - 1))
        count--;
    node_set_input_count(node, count);
    forget_body(editor, node);
}

void edit_set_attribute(Editor *editor, Node *node, const char *name, Attr attr) {
    if (node_subgraph(node, name))
        REFUSE(editor, "'%s' of " NODE_FORMAT " is a subgraph; edit its nodes instead", name,
               NODE_WORDS(node));
    REMEMBER(editor->ir, node->attrs);
    REMEMBER(editor->ir, node->attr_count);
    /* The last export shares the list. */
    node->attrs = COPY_ARRAY(&editor->arena, Attr, node->attrs, node->attr_count);
    if (attr)
        node_set_attr(node, attr);
    else
        node_remove_attr(node, name);
    if (node->op == OP_Constant && node_output(node, 0)) {
        REMEMBER(editor->ir, node->outputs[0]->constant);
        node->outputs[0]->constant = NULL;
    }
    forget_body(editor, node);
}

static bool is_leaving(const Editor *editor, const Node *node) {
    while (node && node_record(editor, node)->visit != editor->visit)
        node = node->graph->owner;
    return node != NULL;
}

static void require_unused(Editor *editor, const Node *node, const Value *output) {
    FOR_USES (use, output) {
        if (is_leaving(editor, use->node))
            continue;
        if (node_is_exit(use->node))
            REFUSE(editor, "cannot remove " NODE_FORMAT ": '%s' is an output of the graph",
                   NODE_WORDS(node), value_label(output));
        REFUSE(editor, "cannot remove " NODE_FORMAT ": " NODE_FORMAT " reads '%s'",
               NODE_WORDS(node), NODE_WORDS(use->node), value_label(output));
    }
}

void edit_remove_nodes(Editor *editor, NodeList nodes) {
    editor->visit++;
    for (size_t i = 0; i < nodes.count; i++)
        node_record(editor, nodes.items[i])->visit = editor->visit;
    for (size_t i = 0; i < nodes.count; i++)
        for (int j = 0; j < nodes.items[i]->output_count; j++)
            if (nodes.items[i]->outputs[j])
                require_unused(editor, nodes.items[i], nodes.items[i]->outputs[j]);
    editor->was_reordered = true;
    for (size_t i = 0; i < nodes.count; i++)
        if (node_exists(editor, nodes.items[i]))
            node_remove(nodes.items[i]);
}

void edit_remove_unused(Editor *editor, Graph *graph) {
    editor->was_reordered = true;
    for (Node *node = graph->exit->previous; node; node = node->previous) {
        /* A plugin without outputs can only be there for its effect. */
        if (node->output_count && node_is_unused(node))
            node_remove(node);
        for (int i = 0; node->graph && i < node->subgraph_count; i++)
            edit_remove_unused(editor, node->subgraphs[i].graph);
    }
    for (size_t i = graph->initializers.count; i--;) {
        Value *value = graph->initializers.items[i];
        bool is_interface = value->is_input && !value->constant;
        if (!value->uses && !is_interface && !is_named_elsewhere(value))
            edit_drop_value(editor, value);
    }
}
