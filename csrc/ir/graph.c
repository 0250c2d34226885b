#include "ir/trial.h"

Graph *graph_new(Ir *ir, Node *owner) {
    Graph *graph = NEW(ir->arena, Graph);
    graph->ir = ir;
    graph->owner = owner;
    graph->first = graph->exit = node_new(graph, OP_Unknown, ir->opset);
    return graph;
}

Value *value_new(Graph *graph, const char *hint) {
    Value *value = NEW(graph->ir->arena, Value);
    value->graph = graph;
    value->hint = hint;
    value->id = ++graph->ir->next_id;
    return value;
}

Value *graph_add_constant(Graph *graph, Tensor *tensor, const char *hint) {
    Value *value = value_new(graph, hint);
    value->constant = value->initializer = tensor;
    value->is_new = true;
    value->type = type_of_tensor(graph->ir->dims, tensor);
    REMEMBER(graph->ir, graph->initializers);
    VEC_PUSH(graph->ir->arena, graph->initializers, value);
    return value;
}

bool graph_is_within(const Graph *graph, const Graph *outer) {
    while (graph && graph != outer)
        graph = graph->owner ? graph->owner->graph : NULL;
    return graph != NULL;
}

Node *node_new(Graph *graph, Op op, int opset) {
    Node *node = NEW(graph->ir->arena, Node);
    node->graph = graph;
    node_set_op(node, op, opset);
    return node;
}

void node_set_op(Node *node, Op op, int opset) {
    node->op = op;
    node->opset = opset;
    node->schema = op_is_standard(op) ? schema_at(op, opset) : NULL;
}

/* The pointer that leads to the node. */
static Node **link_to(Node *node) {
    return node->previous ? &node->previous->next : &node->graph->first;
}

void node_insert_before(Node *node, Node *before) {
    Ir *ir = node_ir(before);
    REMEMBER(ir, *node);
    REMEMBER(ir, *link_to(before));
    REMEMBER(ir, before->previous);
    node->graph = before->graph;
    node->previous = before->previous;
    node->next = before;
    *link_to(before) = node;
    before->previous = node;
}

void node_unlink(Node *node) {
    REMEMBER(node_ir(node), *link_to(node));
    REMEMBER(node_ir(node), node->next->previous);
    /* `next` stays, so that a loop that stands on this node can go on. */
    *link_to(node) = node->next;
    node->next->previous = node->previous;
}

Node *node_after(const Node *node) {
    Node *next = node->next;
    while (!next->graph)
        next = next->next;
    return next;
}

static void remember_neighbours(Use *use, Value *value) {
    if (!value || !value->graph->ir->open_trials)
        return;
    Ir *ir = value->graph->ir;
    REMEMBER(ir, value->uses);
    REMEMBER(ir, value->output_uses);
    Use *touched[] = {use, use->previous, use->next, value->uses};
    for (size_t i = 0; i < COUNT_OF(touched); i++)
        if (touched[i])
            REMEMBER(ir, *touched[i]);
}

static void set_use(Use *use, Value *value) {
    remember_neighbours(use, use->value);
    remember_neighbours(use, value);
    if (use->value) {
        use->value->output_uses -= use->node == use->value->graph->exit;
        *(use->previous ? &use->previous->next : &use->value->uses) = use->next;
        if (use->next)
            use->next->previous = use->previous;
    }
    *use = (Use){value, use->node, NULL, value ? value->uses : NULL};
    if (value) {
        value->output_uses += use->node == value->graph->exit;
        if (value->uses)
            value->uses->previous = use;
        value->uses = use;
    }
}

static void drop_uses(Node *node);

static void drop_graph_uses(Graph *graph) {
    for (Node *node = graph ? graph->first : NULL; node; node = node->next)
        drop_uses(node);
}

static void drop_uses(Node *node) {
    node_set_input_count(node, 0);
    for (int i = 0; i < node->subgraph_count; i++)
        drop_graph_uses(node->subgraphs[i].graph);
}

void node_remove(Node *node) {
    if (node->pins)
        return;
    drop_uses(node);
    node_unlink(node);
    REMEMBER(node_ir(node), node->graph);
    node->graph = NULL;
}

void node_set_input_count(Node *node, int count) {
    REMEMBER(node_ir(node), node->inputs);
    REMEMBER(node_ir(node), node->input_count);
    for (int i = count; i < node->input_count; i++)
        set_use(&node->inputs[i], NULL);
    if (count > node->input_count) {
        Use *inputs = NEW_ARRAY(node_ir(node)->arena, Use, count);
        for (int i = 0; i < count; i++) {
            inputs[i].node = node;
            if (i < node->input_count) {
                set_use(&inputs[i], node->inputs[i].value);
                set_use(&node->inputs[i], NULL);
            }
        }
        node->inputs = inputs;
    }
    node->input_count = count;
}

void node_set_input(Node *node, int index, Value *value) {
    if (index >= node->input_count) {
        if (!value)
            return;
        node_set_input_count(node, index + 1);
    }
    set_use(&node->inputs[index], value);
}

Graph *node_subgraph(const Node *node, const char *attribute) {
    for (int i = 0; i < node->subgraph_count; i++)
        if (same_string(node->subgraphs[i].attribute, attribute))
            return node->subgraphs[i].graph;
    return NULL;
}

bool node_is_unused(const Node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->uses)
            return false;
    return true;
}

static bool is_exit(const Use *use) {
    return use->node == use->node->graph->exit;
}

bool value_is_output(const Value *value) {
    return value->output_uses > 0;
}

Node *value_sole_user(const Value *value) {
    const Use *use = value->uses;
    return use && !use->next && use->node->graph == value->graph && !is_exit(use) ? use->node
                                                                                  : NULL;
}

bool value_replace_needs_identity(const Value *old, const Value *replacement) {
    if (!value_is_output(old))
        return false;
    bool can_be_renamed = replacement->producer || replacement->is_new;
    return !can_be_renamed || replacement->graph != old->graph || value_is_output(replacement);
}

static Value *add_identity(Value *source, Node *before) {
    Graph *graph = before->graph;
    Node *node = node_new(graph, OP_Identity, graph->ir->opset);
    node_set_input(node, 0, source);
    Value *copy = value_new(graph, value_label(source));
    copy->producer = node;
    copy->type = source->type;
    node->outputs = COPY_ARRAY(graph->ir->arena, Value *, &copy, 1);
    node->output_count = 1;
    node->is_new = true;
    node_insert_before(node, before);
    return copy;
}

static void pass_name(Value *from, Value *to) {
    Ir *ir = from->graph->ir;
    REMEMBER(ir, *from);
    REMEMBER(ir, *to);
    if (to->producer)
        REMEMBER(ir, to->producer->proto);
    to->name = from->name;
    to->hint = from->hint;
    to->declared = from->declared;
    from->hint = value_label(from);
    from->name = NULL;
    from->declared = NULL;
    if (to->producer && !to->producer->proto && from->producer)
        to->producer->proto = from->producer->proto;
}

void value_replace(Value *old, Value *replacement) {
    if (old == replacement)
        return;
    Value *output = replacement;
    if (value_replace_needs_identity(old, replacement))
        output = add_identity(replacement, old->graph->exit);
    /* A new value takes over the name, so that names stay stable for whoever debugs. */
    if (value_is_output(old) ||
        (!output->name && output->graph == old->graph && !value_is_output(output) && !output->uses))
        pass_name(old, output);
    while (old->uses)
        set_use(old->uses, old->uses->node == old->graph->exit ? output : replacement);
}

void ir_note_change(Ir *ir, const char *name) {
    REMEMBER(ir, ir->edits);
    REMEMBER(ir, ir->changes);
    ir->edits++;
    for (size_t i = 0; i < ir->changes.count; i++)
        if (strcmp(ir->changes.items[i].name, name) == 0) {
            REMEMBER(ir, ir->changes.items[i].count);
            ir->changes.items[i].count++;
            return;
        }
    VEC_PUSH(ir->arena, ir->changes, (Change){name, 1});
}

void ir_tick(Ir *ir, const char *stage) {
    trap_limit_work(ir->arena->trap, stage);
    if (++ir->visited_nodes % 16384 == 0 || ir->space.scratch->size > 4 << 20)
        trap_progress(ir->arena->trap, stage, ir->visited_nodes, 0);
}
