/* Which nodes and values exist, and what they are called. */
#include "analysis/lookup.h"
#include "surgery/edit.h"

/* Whatever has borne a name. Nothing is ever taken out, so an undo has nothing to put back. */
typedef struct Bearer {
    void *item;
    struct Bearer *next;
} Bearer;

static void add_bearer(Editor *editor, Map *names, const char *name, void *item) {
    void **slot = map_slot(&editor->arena, names, name);
    if (*slot && ((Bearer *)*slot)->item == item)
        return;
    *slot = COPY_ARRAY(&editor->arena, Bearer, (&(Bearer){item, *slot}), 1);
}

void register_node(Editor *editor, Node *node) {
    NodeRecord *record = NEW(&editor->arena, NodeRecord);
    node->mark = (uint32_t)editor->nodes.count;
    record->node = node;
    VEC_PUSH(&editor->arena, editor->nodes, record);
    REMEMBER(editor->ir, record->exists);
    record->exists = true;
    if (node->proto && !is_blank(node->proto->name))
        add_bearer(editor, &editor->node_names, node->proto->name, node);
}

void register_value(Editor *editor, Value *value) {
    while (editor->values.count <= value->id)
        VEC_PUSH(&editor->arena, editor->values, NULL);
    if (value_record(editor, value))
        return;
    ValueRecord *record = editor->values.items[value->id] = NEW(&editor->arena, ValueRecord);
    *record = (ValueRecord){.value = value, .stated = value->declared};
    REMEMBER(editor->ir, record->exists);
    record->exists = true;
    if (!is_blank(value_label(value)))
        add_bearer(editor, &editor->value_names, value_label(value), value);
}

bool node_exists(const Editor *editor, const Node *node) {
    for (; node; node = node->graph->owner)
        if (!node_record(editor, node)->exists || !node->graph)
            return false;
    return true;
}

bool value_exists(const Editor *editor, const Value *value) {
    return value_record(editor, value)->exists &&
           node_exists(editor, value->producer ? value->producer : value->graph->exit);
}

/* How well something in `home` answers a search from `graph`. */
static int nearness(const Graph *home, const Graph *graph) {
    if (home == graph)
        return 4;
    return graph_is_within(home, graph) ? 3 : 1 + graph_is_within(graph, home);
}

static Node *find_node(const Editor *editor, const Graph *graph, const char *name) {
    Node *best = NULL;
    for (const Bearer *at = map_get(&editor->node_names, name); at; at = at->next) {
        Node *node = at->item;
        if (node_exists(editor, node) && same_string(node->proto->name, name) &&
            (!best || nearness(node->graph, graph) >= nearness(best->graph, graph)))
            best = node;
    }
    return best;
}

static Value *find_bearer(const Editor *editor, const Graph *graph, const char *name) {
    Value *best = NULL;
    for (const Bearer *at = map_get(&editor->value_names, name); at; at = at->next) {
        Value *value = at->item;
        if (value_exists(editor, value) && same_string(value_label(value), name) &&
            (!best || nearness(value->graph, graph) >= nearness(best->graph, graph)))
            best = value;
    }
    return best;
}

_Noreturn static void fail_unknown(Editor *editor, const char *kind, const char *name,
                                   Names names) {
    trap_fail(editor->arena.trap, ONNXFIX_BAD_OPTION, "no %s is named '%s'%s", kind, name,
              suggest_names(editor->ir->space.scratch, name, names));
}

Node *node_named(Editor *editor, const Graph *graph, const char *name) {
    Node *node = find_node(editor, graph, name);
    if (node)
        return node;
    /* A node without a name goes by its first output's. */
    const Value *value = find_bearer(editor, graph, name);
    if (value && value->producer && same_string(node_label(value->producer), name))
        return value->producer;
    Names names = {0};
    for (size_t i = 0; i < editor->nodes.count; i++) {
        node = editor->nodes.items[i]->node;
        if (node_exists(editor, node) && !node_is_exit(node))
            VEC_PUSH(editor->ir->space.scratch, names, node_label(node));
    }
    fail_unknown(editor, "node", name, names);
}

Value *value_named(Editor *editor, const Graph *graph, const char *name) {
    Value *value = find_bearer(editor, graph, name);
    if (value)
        return value;
    Names names = {0};
    for (size_t i = 0; i < editor->values.count; i++) {
        const ValueRecord *record = editor->values.items[i];
        if (record && value_exists(editor, record->value))
            VEC_PUSH(editor->ir->space.scratch, names, value_label(record->value));
    }
    fail_unknown(editor, "value", name, names);
}

static const char *free_name(Editor *editor, const char *stem, bool is_node) {
    const Graph *graph = editor->ir->graph;
    Arena *scratch = editor->ir->space.scratch;
    const char *name = stem;
    while (is_node ? find_node(editor, graph, name) != NULL
                   : find_bearer(editor, graph, name) != NULL) {
        size_t *counter = map_get(&editor->counters, stem);
        if (!counter) {
            counter = NEW(&editor->arena, size_t);
            *map_slot(&editor->arena, &editor->counters, arena_string(&editor->arena, stem)) =
                counter;
        }
        /* Not "_1", with which RKNN makes names of its own. */
        name = arena_format(scratch, "%s.%zu", stem, ++*counter);
    }
    return name;
}

const char *free_node_name(Editor *editor, const char *stem) {
    return free_name(editor, stem, true);
}

const char *free_value_name(Editor *editor, const char *stem) {
    return free_name(editor, stem, false);
}

void rename_node(Editor *editor, Node *node, const char *name) {
    const Node *other = find_node(editor, node->graph, name);
    /* A file may give several nodes or values one name, and each may keep it. */
    if (other && same_string(node->proto->name, name))
        return;
    if (other)
        REFUSE(editor, "the name '%s' is taken by a %s node", name, node_op_text(other));
    Pb__Node *proto = COPY_ARRAY(&editor->arena, Pb__Node, node->proto, 1);
    proto->name = arena_string(&editor->arena, name);
    REMEMBER(editor->ir, node->proto);
    REMEMBER(editor->ir, node->origin);
    node->proto = node->origin = proto;
    if (!is_blank(name))
        add_bearer(editor, &editor->node_names, proto->name, node);
}

bool is_named_elsewhere(const Value *value) {
    const Pb__Graph *graph = value->graph->proto;
    if (is_blank(value_label(value)))
        return false;
    for (size_t i = 0; i < graph->n_quantization_annotation; i++) {
        const Pb__Annotation *annotation = graph->quantization_annotation[i];
        if (same_string(annotation->tensor_name, value_label(value)))
            return true;
        for (size_t j = 0; j < annotation->n_quant_parameter_tensor_names; j++) {
            ProtobufCBinaryData name = annotation->quant_parameter_tensor_names[j]->value;
            if (name.len == strlen(value_label(value)) &&
                memcmp(name.data, value_label(value), name.len) == 0)
                return true;
        }
    }
    return value->graph->ir->proto->n_training_info && !value->producer && !value->is_new;
}

void rename_value(Editor *editor, Value *value, const char *name) {
    const Value *other = find_bearer(editor, value->graph, name);
    if (other && same_string(value_label(value), name))
        return;
    if (is_blank(name))
        REFUSE(editor, "a value needs a name");
    if (other)
        REFUSE(editor, "the name '%s' is taken by another value", name);
    if (is_named_elsewhere(value))
        REFUSE(editor, "cannot rename '%s': an annotation or a training graph refers to it",
               value_label(value));
    REMEMBER(editor->ir, value->name);
    value->name = arena_string(&editor->arena, name);
    add_bearer(editor, &editor->value_names, value->name, value);
}
