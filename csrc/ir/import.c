#include "ir/import.h"

#include "base/limits.h"
#include "ir/attr.h"

/* A node while its graph is being read. */
typedef struct Pending {
    Node *node;
    VEC(Value *) captures; /* values of its own graph that its subgraphs use */
    size_t cursor;
    enum { UNSEEN, OPEN, PLACED } state;
} Pending;

typedef struct Scope {
    struct Scope *outer;
    Graph *graph;
    Map values;
    Pending *current;
    int opset;
    const Node *call; /* inside a function: the call, and what it calls */
    const Pb__Function *function;
} Scope;

static Value omitted; /* stands for a function input that the call leaves out */

/* Whether the import goes on past a fault, which it then notes. */
static bool tolerates(const Ir *ir) {
    if (ir->damage)
        ir->damage->is_found = true;
    return ir->damage != NULL;
}

#define INVALID(scope, ...)                                                                        \
    (tolerates((scope)->graph->ir)                                                                 \
         ? (void)0                                                                                 \
         : trap_fail((scope)->graph->ir->arena->trap, ONNXFIX_INVALID_GRAPH, __VA_ARGS__))

/* Of several imports the last holds, as in onnxruntime. */
static int standard_opset(Pb__OperatorSet *const *imports, size_t count, int fallback) {
    for (size_t i = count; i-- > 0;)
        if (is_standard_domain(imports[i]->domain))
            return imports[i]->version > 0 && imports[i]->version < INT32_MAX
                       ? (int)imports[i]->version
                       : INT32_MAX;
    return fallback;
}

static uint64_t function_hash(const char *domain, const char *name, const char *overload) {
    return hash_mix(hash_mix(hash_string(domain ? domain : ""), hash_string(name ? name : "")),
                    hash_string(overload ? overload : ""));
}

static bool is_called_by(const void *entry, const void *key) {
    const Pb__Function *function = entry;
    const Pb__Node *node = key;
    return same_string(function->domain, node->domain) &&
           same_string(function->name, node->op_type) &&
           same_string(function->overload, node->overload);
}

static const Pb__Function *called_function(const Ir *ir, const Pb__Node *node) {
    if (!ir->functions.count)
        return NULL;
    return table_find(&ir->functions, function_hash(node->domain, node->op_type, node->overload),
                      is_called_by, node);
}

static Value *define(Scope *scope, const char *name) {
    Ir *ir = scope->graph->ir;
    if (is_blank(name)) {
        INVALID(scope, "an input or initializer has no name");
        return value_new(scope->graph, "");
    }
    void **slot = map_slot(ir->arena, &scope->values, name);
    if (*slot) {
        INVALID(scope, "the value '%s' is defined twice", name);
        return value_new(scope->graph, name);
    }
    Value *value = *slot = value_new(scope->graph, name);
    /* One that hides an outer value is renamed, as a rewrite may bring the two together. */
    bool hides = scope->function != NULL;
    for (const Scope *outer = scope->outer; outer && !hides; outer = outer->outer)
        hides = map_get(&outer->values, name) != NULL;
    if (!hides) {
        void **first = map_slot(ir->arena, &ir->definitions, name);
        *first = *first ? (void *)ir : (void *)value;
        value->name = name;
    }
    return value;
}

static Value *resolve(Scope *scope, const char *name) {
    for (Scope *at = scope; at; at = at->outer) {
        Value *value = map_get(&at->values, name);
        if (value && at != scope && value->producer)
            VEC_PUSH(scope->graph->ir->arena, at->current->captures, value);
        if (value)
            return value;
    }
    return NULL;
}

static void identify(const Scope *scope, Node *node) {
    const Pb__Node *proto = node->proto;
    int64_t opset = scope->opset;
    bool pinned = parse_count(after_prefix(proto->domain, PINNED_DOMAIN_PREFIX), &opset);
    Op op = op_named(pinned ? "" : proto->domain, proto->op_type);
    node_set_op(node, op, opset < INT32_MAX ? (int)opset : INT32_MAX);
    if (op_is_standard(op) && (!node->schema || node->schema->deprecated)) {
        /* GroupNormalization-18 is withdrawn, but exporters wrote it and runtimes run it. */
        if (!node->schema || op != OP_GroupNormalization)
            node_set_op(node, OP_Unknown, node->opset);
    }
    if (!node->schema && called_function(node_ir(node), proto))
        node->op = OP_Call;
}

static Attr resolve_reference(const Scope *scope, Attr reference) {
    Attr attr = node_attr(scope->call, reference->ref_attr_name);
    for (size_t i = 0; !attr && i < scope->function->n_attribute_proto; i++)
        if (same_string(scope->function->attribute_proto[i]->name, reference->ref_attr_name))
            attr = scope->function->attribute_proto[i];
    if (!attr)
        return NULL;
    Pb__Attribute *renamed = COPY_ARRAY(scope->graph->ir->arena, Pb__Attribute, attr, 1);
    renamed->name = reference->name;
    return renamed;
}

static Graph *import_graph(Ir *ir, Scope *outer, Node *owner, const Pb__Graph *proto);

static void import_attributes(Scope *scope, Node *node) {
    Ir *ir = node_ir(node);
    VEC(Subgraph) subgraphs = {0};
    node->attrs = NEW_ARRAY(ir->arena, Attr, node->proto->n_attribute);
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        Attr attr = node->proto->attribute[i];
        if (scope->function && !is_blank(attr->ref_attr_name))
            attr = resolve_reference(scope, attr);
        if (!attr)
            continue;
        node->attrs[node->attr_count++] = attr;
        for (size_t j = attr->g ? 0 : 1; j <= attr->n_graphs; j++) {
            Graph *graph = import_graph(ir, scope, node, j ? attr->graphs[j - 1] : attr->g);
            VEC_PUSH(ir->arena, subgraphs, (Subgraph){attr->name, graph});
        }
    }
    node->subgraphs = subgraphs.items;
    node->subgraph_count = (int)subgraphs.count;
}

static Node *declare_node(Scope *scope, const Pb__Node *proto) {
    Ir *ir = scope->graph->ir;
    Node *node = node_new(scope->graph, OP_Unknown, 0);
    node->proto = node->origin = proto;
    node->is_new = scope->function != NULL;
    identify(scope, node);
    node->output_count = (int)proto->n_output;
    node->outputs = NEW_ARRAY(ir->arena, Value *, proto->n_output);
    for (size_t i = 0; i < proto->n_output; i++)
        if (!is_blank(proto->output[i])) {
            node->outputs[i] = define(scope, proto->output[i]);
            node->outputs[i]->producer = node;
        }
    ir->function_nodes += scope->function != NULL;
    ir_tick(ir, "reading");
    return node;
}

static void connect_node(Scope *scope, Node *node) {
    const Pb__Node *proto = node->proto;
    node_set_input_count(node, (int)proto->n_input);
    for (int i = 0; i < node->input_count; i++) {
        if (is_blank(proto->input[i]))
            continue;
        Value *value = resolve(scope, proto->input[i]);
        if (!value) {
            INVALID(scope, "node '%s' (%s) reads '%s', which nothing defines", node_label(node),
                    node_op_text(node), proto->input[i]);
            value = value_new(scope->graph, proto->input[i]);
        }
        node_set_input(node, i, value == &omitted ? NULL : value);
    }
    import_attributes(scope, node);
}

/* Gives the reader a value of unknown type in place of the one that closes the cycle. */
static void break_cycle(Scope *scope, Node *reader, size_t at, const Value *value) {
    Ir *ir = scope->graph->ir;
    Node *node = value->producer;
    INVALID(scope, "node '%s' (%s) depends on its own output", node_label(node),
            node_op_text(node));
    if (ir->damage->cycles.count < MAX_FLAWS && value->uses)
        VEC_PUSH(ir->arena, ir->damage->cycles, node);
    Value *unknown = value_new(scope->graph, value->hint);
    if (at < (size_t)reader->input_count)
        node_set_input(reader, (int)at, unknown);
    else
        while (value->uses)
            node_set_input(value->uses->node, (int)(value->uses - value->uses->node->inputs),
                           unknown);
}

/* Depth first on an explicit stack; nodes that are already in order stay so. */
static void sort_nodes(Scope *scope, Pending *pending, size_t count) {
    Graph *graph = scope->graph;
    VEC(Pending *) stack = {0};
    for (size_t root = 0; root < count; root++) {
        if (pending[root].state == UNSEEN)
            VEC_PUSH(graph->ir->arena, stack, &pending[root]);
        while (stack.count) {
            Pending *top = stack.items[stack.count - 1];
            size_t inputs = (size_t)top->node->input_count, at = top->cursor++;
            top->state = OPEN;
            if (at == inputs + top->captures.count) {
                node_insert_before(top->node, graph->exit);
                top->state = PLACED;
                stack.count--;
                continue;
            }
            const Value *value =
                at < inputs ? top->node->inputs[at].value : top->captures.items[at - inputs];
            if (!value || !value->producer || value->graph != graph)
                continue;
            Pending *needed = &pending[value->producer->mark];
            if (needed->state == OPEN)
                break_cycle(scope, top->node, at, value);
            if (needed->state == UNSEEN) {
                VEC_PUSH(graph->ir->arena, stack, needed);
                if (!scope->function)
                    ir_note_change(graph->ir, "sort-node");
            }
        }
    }
}

static void import_nodes(Scope *scope, Pb__Node *const *protos, size_t count) {
    Pending *pending = NEW_ARRAY(scope->graph->ir->arena, Pending, count);
    for (size_t i = 0; i < count; i++) {
        pending[i].node = declare_node(scope, protos[i]);
        pending[i].node->mark = (uint32_t)i;
    }
    for (size_t i = 0; i < count; i++) {
        scope->current = &pending[i];
        connect_node(scope, pending[i].node);
    }
    sort_nodes(scope, pending, count);
}

static Value *import_output(Scope *scope, int index, const char *name) {
    Value *value = resolve(scope, name ? name : "");
    if (!value || value == &omitted) {
        INVALID(scope, "nothing defines the output '%s'", name ? name : "");
        value = value_new(scope->graph, name ? name : "");
    }
    node_set_input(scope->graph->exit, index, value);
    return value;
}

static void import_value_infos(Scope *scope, Pb__ValueInfo *const *infos, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Value *value = infos[i]->name ? map_get(&scope->values, infos[i]->name) : NULL;
        if (value && value != &omitted && !value->declared)
            value->declared = infos[i];
    }
}

static Value *import_initializer(Scope *scope, const char *name) {
    Value *value = name ? map_get(&scope->values, name) : NULL;
    if (!value || value->initializer || value->sparse)
        value = define(scope, name);
    VEC_PUSH(scope->graph->ir->arena, scope->graph->initializers, value);
    return value;
}

/* The reader bounds the nesting in a file, but a graph that a function gets as an attribute may
 * refer to itself. */
static void limit_nesting(const Ir *ir, const Scope *scope) {
    int depth = 0;
    for (; scope; scope = scope->outer)
        depth++;
    if (depth > MAX_MESSAGE_DEPTH / 3 + 1)
        trap_fail(ir->arena->trap, ONNXFIX_INVALID_GRAPH,
                  "a function's graph attribute refers to itself, or nests too deeply");
}

static Graph *import_graph(Ir *ir, Scope *outer, Node *owner, const Pb__Graph *proto) {
    limit_nesting(ir, outer);
    Graph *graph = graph_new(ir, owner);
    Scope scope = {.outer = outer, .graph = graph, .opset = ir->opset};
    if (outer) {
        scope.opset = outer->opset;
        scope.call = outer->call;
        scope.function = outer->function;
    }
    graph->proto = proto;
    for (size_t i = 0; i < proto->n_input; i++) {
        Value *value = define(&scope, proto->input[i]->name);
        value->is_input = true;
        value->declared = proto->input[i];
        VEC_PUSH(ir->arena, graph->inputs, value);
    }
    for (size_t i = 0; i < proto->n_initializer; i++) {
        Value *value = import_initializer(&scope, proto->initializer[i]->name);
        value->initializer = tensor_from_proto(ir->space, proto->initializer[i]);
        /* Before IR version 4 every initializer had to be an input, so that meant nothing. */
        bool overridable = value->is_input && (ir->ir_version >= 4 || owner);
        /* A training graph may update any initializer. */
        overridable |= !owner && ir->proto->n_training_info;
        value->constant = overridable || value->initializer->problem ? NULL : value->initializer;
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Pb__SparseTensor *sparse = proto->sparse_initializer[i];
        import_initializer(&scope, sparse->values ? sparse->values->name : NULL)->sparse = sparse;
    }
    import_nodes(&scope, proto->node, proto->n_node);
    node_set_input_count(graph->exit, (int)proto->n_output);
    for (size_t i = 0; i < proto->n_output; i++) {
        Value *value = import_output(&scope, (int)i, proto->output[i]->name);
        if (value->graph == graph && !value->declared)
            value->declared = proto->output[i];
    }
    import_value_infos(&scope, proto->value_info, proto->n_value_info);
    return graph;
}

Ir *ir_import(TensorSpace space, const Pb__Model *proto) {
    return ir_import_damaged(space, proto, NULL);
}

Ir *ir_import_damaged(TensorSpace space, const Pb__Model *proto, Damage *damage) {
    Ir *ir = NEW(space.arena, Ir);
    ir->damage = damage;
    ir->arena = space.arena;
    ir->space = space;
    ir->dims = dim_pool(ir->arena, 0);
    ir->proto = proto;
    ir->ir_version = proto->ir_version;
    ir->opset = standard_opset(proto->opset_import, proto->n_opset_import, 0);
    for (size_t i = 0; i < proto->n_functions; i++) {
        Pb__Function *function = proto->functions[i];
        table_add(ir->arena, &ir->functions,
                  function_hash(function->domain, function->name, function->overload), function);
    }
    ir->graph = import_graph(ir, NULL, NULL, proto->graph);
    return ir;
}

Graph *ir_instantiate(Node *call) {
    Ir *ir = node_ir(call);
    const Pb__Function *function = called_function(ir, call->proto);
    int depth = 0;
    for (const Node *owner = call; owner; owner = owner->graph->owner)
        depth++;
    if (depth > MAX_CALL_DEPTH || ir->function_nodes > MAX_FUNCTION_NODES)
        return NULL;

    Graph *graph = graph_new(ir, call);
    Scope scope = {.graph = graph, .call = call, .function = function};
    scope.opset = standard_opset(function->opset_import, function->n_opset_import, ir->opset);
    for (size_t i = 0; i < function->n_input; i++) {
        Value *value = define(&scope, function->input[i]);
        value->is_input = true;
        if (!node_input(call, (int)i)) {
            *map_slot(ir->arena, &scope.values, function->input[i]) = &omitted;
            value = NULL;
        }
        VEC_PUSH(ir->arena, graph->inputs, value);
    }
    import_nodes(&scope, function->node, function->n_node);
    node_set_input_count(graph->exit, (int)function->n_output);
    for (size_t i = 0; i < function->n_output; i++)
        import_output(&scope, (int)i, function->output[i]);
    import_value_infos(&scope, function->value_info, function->n_value_info);
    ir->function_nodes++;
    return graph;
}
