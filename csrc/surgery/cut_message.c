/* A part's message. It starts as a copy of the model's, so whatever we do not know survives. */
#include "surgery/cut_internal.h"

char *unused_name(const Cut *cut, const char *stem, const char *suffix) {
    char *name = arena_format(cut->arena, "%s__%s", stem, suffix);
    for (unsigned tries = 2; map_get(&cut->ir->definitions, name); tries++)
        name = arena_format(cut->arena, "%s__%s%u", stem, suffix, tries);
    *map_slot(cut->arena, &cut->ir->definitions, name) = cut->ir;
    return name;
}

/* An output that the part gets in another way goes under a new name, as few may be omitted. */
static Pb__Node *write_node(const Cut *cut, const Node *node) {
    Pb__Node *message = COPY_ARRAY(cut->arena, Pb__Node, node->proto, 1);
    message->output = COPY_ARRAY(cut->arena, char *, message->output, message->n_output);
    for (int i = 0; i < node->output_count; i++) {
        const Value *value = node->outputs[i];
        if (value && role_of(cut, value)->is_needed && !is_carried_over(cut, value))
            message->output[i] = unused_name(cut, value->name, "unused");
    }
    return message;
}

static Value *main_value(const Cut *cut, const char *name) {
    void *found = name ? map_get(&cut->ir->definitions, name) : NULL;
    return found && found != cut->ir && ((Value *)found)->graph == cut->ir->graph ? found : NULL;
}

/* An annotation stays with its tensor, and keeps its scale and zero point in the model. */
static bool keep_annotation(const Cut *cut, const Pb__Annotation *annotation) {
    const Value *tensor = main_value(cut, annotation->tensor_name);
    if (!tensor || !role_of(cut, tensor)->is_needed)
        return false;
    ValueList parameters = {0};
    for (size_t i = 0; i < annotation->n_quant_parameter_tensor_names; i++) {
        ProtobufCBinaryData name = annotation->quant_parameter_tensor_names[i]->value;
        Value *value = main_value(cut, arena_substring(cut->arena, name.data, name.len));
        const Role *role = value ? role_of(cut, value) : NULL;
        if (!role || !(role->is_needed || (value->initializer && !role->is_given)))
            return false;
        VEC_PUSH(cut->arena, parameters, value);
    }
    for (size_t i = 0; i < parameters.count; i++)
        role_of(cut, parameters.items[i])->is_needed = true;
    return true;
}

static void write_annotations(const Cut *cut, Pb__Graph *graph) {
    VEC(Pb__Annotation *) kept = {0};
    for (size_t i = 0; i < graph->n_quantization_annotation; i++)
        if (keep_annotation(cut, graph->quantization_annotation[i]))
            VEC_PUSH(cut->arena, kept, graph->quantization_annotation[i]);
    graph->quantization_annotation = kept.items;
    graph->n_quantization_annotation = kept.count;
}

static void write_contents(const Cut *cut, Pb__Graph *graph) {
    NodeMessages nodes = {0};
    TensorMessages tensors = {0};
    VEC(Pb__SparseTensor *) sparse = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (is_carried_over(cut, main_value(cut, graph->initializer[i]->name)))
            VEC_PUSH(cut->arena, tensors, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        if (is_carried_over(cut, main_value(cut, graph->sparse_initializer[i]->values->name)))
            VEC_PUSH(cut->arena, sparse, graph->sparse_initializer[i]);
    FOR_NODES (node, cut->ir->graph)
        for (int i = 0; i < node->output_count; i++) {
            const Role *role = node->outputs[i] ? role_of(cut, node->outputs[i]) : NULL;
            if (role && role->stand_in && role->is_needed)
                write_stand_in(cut, node->outputs[i], &nodes, &tensors);
        }
    for (size_t i = cut->nodes.count; i--;)
        VEC_PUSH(cut->arena, nodes, write_node(cut, cut->nodes.items[i]));
    graph->node = nodes.items;
    graph->n_node = nodes.count;
    graph->initializer = tensors.items;
    graph->n_initializer = tensors.count;
    graph->sparse_initializer = sparse.items;
    graph->n_sparse_initializer = sparse.count;
}

typedef struct Calls {
    Arena *arena;
    Map uncalled; /* functions by their key */
    VEC(const Pb__Function *) called;
} Calls;

static void **function_slot(Calls *calls, const char *domain, const char *name,
                            const char *overload) {
    const char *parts[] = {domain, name, overload};
    Text key = {.arena = calls->arena};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        TEXT_FORMAT(&key, "%zu:%s", parts[i] ? strlen(parts[i]) : 0, parts[i] ? parts[i] : "");
    return map_slot(calls->arena, &calls->uncalled, key.data);
}

static void find_calls(Calls *calls, Pb__Node *const *nodes, size_t count);

static void find_calls_in_attributes(Calls *calls, Pb__Attribute *const *attrs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (attrs[i]->g)
            find_calls(calls, attrs[i]->g->node, attrs[i]->g->n_node);
        for (size_t j = 0; j < attrs[i]->n_graphs; j++)
            find_calls(calls, attrs[i]->graphs[j]->node, attrs[i]->graphs[j]->n_node);
    }
}

static void find_calls(Calls *calls, Pb__Node *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void **slot = function_slot(calls, nodes[i]->domain, nodes[i]->op_type, nodes[i]->overload);
        if (*slot)
            VEC_PUSH(calls->arena, calls->called, *slot);
        *slot = NULL;
        find_calls_in_attributes(calls, nodes[i]->attribute, nodes[i]->n_attribute);
    }
}

static void keep_called_functions(const Cut *cut, Pb__Model *model) {
    Calls calls = {.arena = cut->ir->space.scratch};
    for (size_t i = model->n_functions; i--;) {
        Pb__Function *function = model->functions[i];
        *function_slot(&calls, function->domain, function->name, function->overload) = function;
    }
    find_calls(&calls, model->graph->node, model->graph->n_node);
    for (size_t i = 0; i < calls.called.count; i++) {
        const Pb__Function *function = calls.called.items[i];
        find_calls(&calls, function->node, function->n_node);
        find_calls_in_attributes(&calls, function->attribute_proto, function->n_attribute_proto);
    }
    VEC(Pb__Function *) kept = {0};
    for (size_t i = 0; i < model->n_functions; i++) {
        Pb__Function *function = model->functions[i];
        if (!*function_slot(&calls, function->domain, function->name, function->overload))
            VEC_PUSH(cut->arena, kept, function);
    }
    model->functions = kept.items;
    model->n_functions = kept.count;
}

Pb__Model *write_part(const Cut *cut) {
    Pb__Model *model = COPY_ARRAY(cut->arena, Pb__Model, cut->ir->proto, 1);
    model->graph = COPY_ARRAY(cut->arena, Pb__Graph, model->graph, 1);
    write_annotations(cut, model->graph);
    write_contents(cut, model->graph);
    declare_part(cut, model->graph);
    if (cut->keeps_training)
        return model;
    model->n_training_info = 0;
    if (model->n_functions)
        keep_called_functions(cut, model);
    return model;
}
