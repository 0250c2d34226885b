/* Constants, inputs, outputs and stated types. */
#include "surgery/edit.h"

Value *edit_new_value(Editor *editor, Graph *graph, const char *name, const char *stem) {
    Value *value = value_new(graph, "");
    register_value(editor, value);
    rename_value(editor, value, name ? name : free_value_name(editor, stem));
    value->hint = value->name;
    return value;
}

static void state_type(Editor *editor, Value *value, Pb__Type *type) {
    ValueRecord *record = value_record(editor, value);
    Pb__ValueInfo *info = NEW(&editor->arena, Pb__ValueInfo);
    *info = record->stated ? *record->stated : (Pb__ValueInfo)PB__VALUE_INFO__INIT;
    info->type = type;
    REMEMBER(editor->ir, record->stated);
    REMEMBER(editor->ir, value->declared);
    value->declared = record->stated = info;
}

Value *edit_add_constant(Editor *editor, Graph *graph, const char *name, Tensor *tensor) {
    Value *value = edit_new_value(editor, graph, name, "constant");
    value->constant = value->initializer = tensor;
    value->is_new = true;
    value->type = type_of_tensor(editor->ir->dims, tensor);
    REMEMBER(editor->ir, graph->initializers);
    VEC_PUSH(&editor->arena, graph->initializers, value);
    return value;
}

static bool contradicts(const Type *a, const Type *b) {
    if (a->kind && b->kind &&
        (a->kind != b->kind || (a->dtype && b->dtype && a->dtype != b->dtype)))
        return true;
    if (a->dims && b->dims && a->rank != b->rank)
        return true;
    for (int i = 0; a->dims && b->dims && i < a->rank; i++)
        if (dim_differs(a->dims[i], b->dims[i]))
            return true;
    return false;
}

void edit_set_constant(Editor *editor, Value *value, Tensor *tensor) {
    Ir *ir = editor->ir;
    Node *node = value->producer;
    if (node && node->op == OP_Constant) {
        while (node->attr_count)
            edit_set_attribute(editor, node, node->attrs[0]->name, NULL);
        edit_set_attribute(editor, node, "value", attr_tensor(ir, "value", tensor));
        return;
    }
    if (!value->initializer && !value->sparse)
        REFUSE(editor, "'%s' is no constant; add one, and pass it to replace_uses",
               value_label(value));
    REMEMBER(ir, *value);
    bool is_default = value->is_input && !value->constant;
    Type type = type_of_tensor(ir->dims, tensor);
    if (!is_default || contradicts(&value->type, &type)) {
        value->type = type;
        if (value->declared)
            state_type(editor, value, type_to_proto(ir->arena, &type, NULL));
    }
    value->initializer = tensor;
    value->sparse = NULL;
    value->constant = is_default || ir->proto->n_training_info ? NULL : tensor;
    touch_users(editor, value);
}

static Dim name_input_dim(void *pool, const char *name, int axis) {
    (void)axis;
    return name ? dim_symbol(pool, name) : dim_unnamed(pool, "unk__");
}

static void type_input(Editor *editor, Value *value, Pb__Type *type) {
    DimPool *pool = editor->ir->dims;
    if (!type->tensor_type->shape)
        REFUSE(editor, "the input '%s' needs a shape", value_label(value));
    state_type(editor, value, type);
    REMEMBER(editor->ir, value->type);
    value->type = type_from_proto(pool, type, name_input_dim, pool);
    touch_users(editor, value);
}

Value *edit_add_input(Editor *editor, Graph *graph, const char *name, Pb__Type *type) {
    if (graph->owner)
        REFUSE(editor, "the inputs of a subgraph are set by " NODE_FORMAT,
               NODE_WORDS(graph->owner));
    Value *value = edit_new_value(editor, graph, name, "input");
    value->is_input = true;
    type_input(editor, value, type);
    REMEMBER(editor->ir, graph->inputs);
    VEC_PUSH(&editor->arena, graph->inputs, value);
    return value;
}

static void take_out(Ir *ir, Value **items, size_t *count, const Value *value) {
    size_t at = *count;
    while (at && items[at - 1] != value)
        at--;
    if (!at)
        return;
    /* The last slot too, since a later push overwrites it. */
    ir_remember(ir, (void *)&items[at - 1], (*count - at + 1) * sizeof *items);
    REMEMBER(ir, *count);
    memmove((void *)&items[at - 1], (const void *)&items[at], (*count - at) * sizeof *items);
    --*count;
}

void edit_drop_value(Editor *editor, Value *value) {
    Graph *graph = value->graph;
    take_out(editor->ir, graph->inputs.items, &graph->inputs.count, value);
    take_out(editor->ir, graph->initializers.items, &graph->initializers.count, value);
    REMEMBER(editor->ir, value_record(editor, value)->exists);
    value_record(editor, value)->exists = false;
}

void edit_remove_input(Editor *editor, Value *value) {
    const char *name = value_label(value);
    if (!value->is_input || value->graph->owner)
        REFUSE(editor, "'%s' is no input of the model", name);
    if (value->uses && node_is_exit(value->uses->node))
        REFUSE(editor, "cannot remove the input '%s': it is an output too", name);
    if (value->uses)
        REFUSE(editor, "cannot remove the input '%s': " NODE_FORMAT " reads it", name,
               NODE_WORDS(value->uses->node));
    edit_drop_value(editor, value);
}

static Port *copy_ports(Editor *editor, const Node *exit) {
    NodeRecord *record = node_record(editor, exit);
    REMEMBER(editor->ir, record->ports);
    return record->ports = COPY_ARRAY(&editor->arena, Port, record->ports, exit->input_count);
}

/* From now on, what is declared of the node's outputs is about its present operands. */
static void renew_basis(Editor *editor, const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->declared)
            state_type(editor, node->outputs[i], node->outputs[i]->declared->type);
    REMEMBER(editor->ir, node_record(editor, node)->basis);
    node_record(editor, node)->basis = basis_of(node);
}

void edit_declare(Editor *editor, Value *value, Pb__Type *type) {
    Ir *ir = editor->ir;
    const Node *exit = value->graph->exit;
    Port *ports = value_is_output(value) ? copy_ports(editor, exit) : NULL;
    for (int i = 0; ports && i < exit->input_count; i++)
        if (node_input(exit, i) == value)
            ports[i].value = NULL;
    if (value->is_input && !value->graph->owner && !value->initializer && !value->sparse) {
        type_input(editor, value, type);
        return;
    }
    if (!value->producer)
        REFUSE(editor, "the type of '%s' follows from its elements or its subgraph's node",
               value_label(value));
    renew_basis(editor, value->producer);
    state_type(editor, value, type);
    touch_node(editor, value->producer);
    infer_touched(editor);
    Type stated = type_from_proto(ir->dims, type, NULL, NULL);
    if (contradicts(&stated, &value->type))
        REFUSE(editor, NODE_FORMAT " makes '%s' %s, not %s", NODE_WORDS(value->producer),
               value_label(value), type_text(ir->space.scratch, &value->type),
               type_text(ir->space.scratch, &stated));
}

static Value *add_identity(Editor *editor, Graph *graph, Value *value) {
    const char *unnamed = NULL;
    NodePlan plan = {.op = "Identity", .inputs = {&value, 1, 1}, .outputs = {&unnamed, 1, 1}};
    return edit_add_node(editor, graph, &plan)->outputs[0];
}

/* A value that the graph makes itself, and may give any name. */
static Value *own_result(Editor *editor, Graph *graph, Value *value) {
    bool is_own = value->producer && value->graph == graph && !value_is_output(value);
    return is_own ? value : add_identity(editor, graph, value);
}

void edit_set_outputs(Editor *editor, Graph *graph, ValueList values) {
    Node *exit = graph->exit;
    NodeRecord *record = node_record(editor, exit);
    if (!values.count)
        REFUSE(editor, "a graph needs an output");
    Port *ports = NEW_ARRAY(&editor->arena, Port, values.count);
    for (size_t i = 0; i < values.count; i++)
        FOR_USES (use, values.items[i])
            if (use->node == exit)
                ports[i] = record->ports[use - exit->inputs];
    REMEMBER(editor->ir, record->ports);
    record->ports = ports;
    node_set_input_count(exit, 0);
    node_set_input_count(exit, (int)values.count);
    for (int i = 0; i < exit->input_count; i++) {
        Value *value = values.items[i];
        make_available(editor, value, exit);
        if (!graph->owner && value_is_output(value))
            REFUSE(editor, "'%s' is listed twice as an output", value_label(value));
        node_set_input(exit, i, graph->owner ? own_result(editor, graph, value) : value);
    }
    touch_node(editor, exit);
}

static void replace_output(Editor *editor, Node *exit, Value *old, Value *replacement) {
    const char *name = value_label(old);
    make_available(editor, replacement, exit);
    Value *result = own_result(editor, exit->graph, replacement);
    if (!exit->graph->owner) {
        if (old->is_input)
            REFUSE(editor, "the output '%s' is an input too, so it cannot keep its name", name);
        rename_value(editor, old, free_value_name(editor, name));
        rename_value(editor, result, name);
    }
    for (int i = 0; i < exit->input_count; i++)
        if (node_input(exit, i) == old)
            node_set_input(exit, i, result);
    touch_node(editor, exit);
}

static bool lies_upstream(const Editor *editor, Node *user, const Value *value) {
    const Node *node = enclosing_node(user, value->graph);
    return node && node_record(editor, node)->visit == editor->visit;
}

void edit_replace_uses(Editor *editor, Value *old, Value *replacement) {
    if (old == replacement)
        return;
    /* Only as far back as the first use, so that the search is short. */
    uint64_t floor = UINT64_MAX;
    FOR_USES (use, old) {
        const Node *node = enclosing_node(use->node, replacement->graph);
        if (node && node_record(editor, node)->order < floor)
            floor = node_record(editor, node)->order;
    }
    list_ancestors(editor, replacement, floor);
    VEC(Use *) uses = {0};
    FOR_USES (use, old)
        if (!lies_upstream(editor, use->node, replacement))
            VEC_PUSH(editor->ir->space.scratch, uses, use);
    for (size_t i = 0; i < uses.count; i++) {
        Use *use = uses.items[i];
        if (!node_is_exit(use->node))
            edit_set_input(editor, use->node, (int)(use - use->node->inputs), replacement);
        else if (use->value == old)
            replace_output(editor, use->node, old, replacement);
    }
}
