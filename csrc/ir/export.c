#include "ir/export.h"

#include "ir/attr.h"
#include "ir/import.h"

typedef struct Exporter {
    Ir *ir;
    Map node_names;
    Map counters; /* for each stem, the next suffix to try */
    Map domains;  /* those that some node is in */
    VEC(const char *) domain_order;
    bool has_calls;
} Exporter;

static char *unique_name(Exporter *exporter, Map *taken, const char *stem) {
    Arena *arena = exporter->ir->arena;
    const char *name = stem;
    while (map_get(taken, name)) {
        void **slot = map_slot(arena, &exporter->counters, stem);
        size_t *counter = *slot ? *slot : (*slot = NEW(arena, size_t));
        /* RKNN names its own values by adding "_1", and hangs if ours has that name. */
        const char *separator = exporter->ir->target ? "." : "_";
        name = arena_format(arena, "%s%s%zu", stem, separator, ++*counter);
    }
    *map_slot(arena, taken, name) = exporter;
    return (char *)name;
}

static char *name_of(Exporter *exporter, Value *value) {
    if (!value)
        return "";
    if (!value->name)
        value->name = unique_name(exporter, &exporter->ir->definitions, value->hint);
    return (char *)value->name;
}

static bool reserve_node_names(Exporter *exporter, const Graph *graph, bool reserve) {
    bool any_new = false;
    FOR_NODES (node, graph) {
        any_new |= node->is_new;
        if (reserve && !node->is_new && !is_blank(node->proto->name))
            *map_slot(exporter->ir->arena, &exporter->node_names, node->proto->name) = exporter;
        for (int i = 0; i < node->subgraph_count; i++)
            any_new |= reserve_node_names(exporter, node->subgraphs[i].graph, reserve);
    }
    return any_new;
}

static void note_domain(Exporter *exporter, const char *domain) {
    domain = is_standard_domain(domain) ? "" : domain;
    void **slot = map_slot(exporter->ir->arena, &exporter->domains, domain);
    if (!*slot)
        VEC_PUSH(exporter->ir->arena, exporter->domain_order, domain);
    *slot = exporter;
}

static Pb__Graph *export_graph(Exporter *exporter, Graph *graph);

static Pb__Attribute **export_attributes(Exporter *exporter, const Node *node) {
    Arena *arena = exporter->ir->arena;
    if (!node->subgraph_count)
        return (Pb__Attribute **)node->attrs;
    Pb__Attribute **attrs = COPY_ARRAY(arena, Pb__Attribute *, node->attrs, node->attr_count);
    const Subgraph *next = node->subgraphs;
    for (int i = 0; i < node->attr_count; i++) {
        Pb__Attribute *attr = attrs[i] = COPY_ARRAY(arena, Pb__Attribute, attrs[i], 1);
        if (attr->g)
            attr->g = export_graph(exporter, next++->graph);
        attr->graphs = NEW_ARRAY(arena, Pb__Graph *, attr->n_graphs);
        for (size_t j = 0; j < attr->n_graphs; j++)
            attr->graphs[j] = export_graph(exporter, next++->graph);
    }
    return attrs;
}

static void export_operator(Exporter *exporter, const Node *node, Pb__Node *proto) {
    Ir *ir = exporter->ir;
    exporter->has_calls |= node->op == OP_Call;
    if (node->op != OP_Unknown && node->op != OP_Call) {
        proto->op_type = (char *)op_name(node->op);
        if (node->schema && node->schema != schema_at(node->op, ir->opset))
            proto->domain = arena_format(ir->arena, PINNED_DOMAIN_PREFIX "%d", node->opset);
        else if (!node->schema || !is_standard_domain(proto->domain))
            proto->domain = node->schema ? NULL : (char *)op_domain(node->op);
    }
    note_domain(exporter, proto->domain);
}

static Pb__Node *export_node(Exporter *exporter, const Node *node) {
    Arena *arena = exporter->ir->arena;
    Pb__Node *proto = NEW(arena, Pb__Node);
    *proto = node->proto ? *node->proto : (Pb__Node)PB__NODE__INIT;
    export_operator(exporter, node, proto);
    proto->n_input = (size_t)node->input_count;
    proto->input = NEW_ARRAY(arena, char *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        proto->input[i] = name_of(exporter, node->inputs[i].value);
    proto->n_output = (size_t)node->output_count;
    proto->output = NEW_ARRAY(arena, char *, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        proto->output[i] = name_of(exporter, node->outputs[i]);
    proto->n_attribute = (size_t)node->attr_count;
    proto->attribute = export_attributes(exporter, node);
    if (node->is_new) {
        const char *stem = proto->name;
        if (!node->proto && node->origin && !is_blank(node->origin->name))
            stem = arena_format(arena, "%s/%s", node->origin->name, proto->op_type);
        proto->name = is_blank(stem) ? NULL : unique_name(exporter, &exporter->node_names, stem);
    }
    return proto;
}

static Pb__Node *constant_node(Exporter *exporter, Value *value) {
    Attr attr = attr_tensor(exporter->ir, "value", value->initializer);
    Node node = {.outputs = &value, .output_count = 1, .attr_count = 1};
    node.attrs = COPY_ARRAY(exporter->ir->arena, Attr, &attr, 1);
    node_set_op(&node, OP_Constant, exporter->ir->opset);
    return export_node(exporter, &node);
}

typedef struct GraphParts {
    VEC(Pb__Node *) nodes;
    VEC(Pb__Tensor *) tensors;
    VEC(Pb__SparseTensor *) sparse;
    VEC(Pb__ValueInfo *) inputs;
    VEC(Pb__ValueInfo *) infos;
} GraphParts;

static void export_value_info(Ir *ir, GraphParts *parts, const Value *value) {
    Pb__ValueInfo *info = value && !value_is_output(value) ? declare_value(ir, value) : NULL;
    if (info)
        VEC_PUSH(ir->arena, parts->infos, info);
}

static void export_initializer(Exporter *exporter, GraphParts *parts, Value *value) {
    Ir *ir = exporter->ir;
    char *name = name_of(exporter, value);
    if (value->sparse) {
        Pb__SparseTensor *sparse = COPY_ARRAY(ir->arena, Pb__SparseTensor, value->sparse, 1);
        sparse->values = COPY_ARRAY(ir->arena, Pb__Tensor, sparse->values, 1);
        sparse->values->name = name;
        VEC_PUSH(ir->arena, parts->sparse, sparse);
        return;
    }
    /* Some converters want a node behind each output. Before IR version 4 an initializer had to be
     * an input too, which a subgraph cannot arrange. */
    bool must_be_input = ir->ir_version < 4 && !value->is_input;
    if ((value->is_new && value_is_output(value)) ||
        (must_be_input && value->graph->owner && (value->is_new || ir->proto->ir_version >= 4))) {
        Pb__Node *node = constant_node(exporter, value);
        VEC_PUSH(ir->arena, parts->nodes, node);
        export_value_info(ir, parts, value);
        return;
    }
    Pb__Tensor *tensor = tensor_to_proto(ir->space, value->initializer);
    tensor->name = name;
    VEC_PUSH(ir->arena, parts->tensors, tensor);
    if (must_be_input && !value->graph->owner && value->type.dtype)
        VEC_PUSH(ir->arena, parts->inputs, declare_value(ir, value));
    else if (value->declared && !value->is_input && !value->is_new)
        export_value_info(ir, parts, value);
}

static Pb__Graph *export_graph(Exporter *exporter, Graph *graph) {
    Ir *ir = exporter->ir;
    GraphParts parts = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Value *value = graph->inputs.items[i];
        Pb__ValueInfo *info = COPY_ARRAY(ir->arena, Pb__ValueInfo, value->declared, 1);
        info->name = name_of(exporter, value);
        if (graph->owner)
            info = declare_output(ir, value, info, false);
        VEC_PUSH(ir->arena, parts.inputs, info);
    }
    for (size_t i = 0; i < graph->initializers.count; i++)
        export_initializer(exporter, &parts, graph->initializers.items[i]);
    FOR_NODES (node, graph) {
        Pb__Node *proto = export_node(exporter, node);
        VEC_PUSH(ir->arena, parts.nodes, proto);
        for (int i = 0; i < node->output_count; i++)
            export_value_info(ir, &parts, node->outputs[i]);
    }

    Pb__Graph *proto = COPY_ARRAY(ir->arena, Pb__Graph, graph->proto, 1);
    proto->output = NEW_ARRAY(ir->arena, Pb__ValueInfo *, proto->n_output);
    for (size_t i = 0; i < proto->n_output; i++) {
        Value *value = node_input(graph->exit, (int)i);
        name_of(exporter, value);
        proto->output[i] = declare_output(ir, value, graph->proto->output[i], !graph->owner);
    }
    proto->node = parts.nodes.items;
    proto->n_node = parts.nodes.count;
    proto->initializer = parts.tensors.items;
    proto->n_initializer = parts.tensors.count;
    proto->sparse_initializer = parts.sparse.items;
    proto->n_sparse_initializer = parts.sparse.count;
    proto->input = parts.inputs.items;
    proto->n_input = parts.inputs.count;
    proto->value_info = parts.infos.items;
    proto->n_value_info = parts.infos.count;
    return proto;
}

static bool is_ours_to_drop(const Ir *ir, const char *domain) {
    for (int op = STANDARD_OP_END + 1; op < OP_Call; op++)
        if (same_string(op_domain((Op)op), domain))
            return ir->edits > 0;
    for (size_t i = 0; i < ir->proto->n_functions; i++)
        if (same_string(ir->proto->functions[i]->domain, domain))
            return ir->functions_inlined;
    return after_prefix(domain, PINNED_DOMAIN_PREFIX) != NULL;
}

/* An inlined function brings its nodes, whose domains only the function may have imported. */
static int64_t version_in_functions(const Pb__Model *model, const char *domain) {
    for (size_t i = 0; i < model->n_functions; i++)
        for (size_t j = 0; j < model->functions[i]->n_opset_import; j++)
            if (same_string(model->functions[i]->opset_import[j]->domain, domain))
                return model->functions[i]->opset_import[j]->version;
    return 1;
}

static void export_imports(Exporter *exporter, Pb__Model *model) {
    Ir *ir = exporter->ir;
    VEC(Pb__OperatorSet *) imports = {0};
    Map imported = {0};
    for (size_t i = 0; i < model->n_opset_import; i++) {
        Pb__OperatorSet *import = COPY_ARRAY(ir->arena, Pb__OperatorSet, model->opset_import[i], 1);
        const char *domain = is_standard_domain(import->domain) ? "" : import->domain;
        if (!*domain && ir->opset <= NEWEST_OPSET)
            import->version = ir->opset;
        if (*domain && !model->n_functions && !map_get(&exporter->domains, domain) &&
            is_ours_to_drop(ir, domain))
            continue;
        *map_slot(ir->arena, &imported, domain) = import;
        VEC_PUSH(ir->arena, imports, import);
    }
    for (size_t i = 0; i < exporter->domain_order.count; i++) {
        const char *domain = exporter->domain_order.items[i];
        if (map_get(&imported, domain) || (!*domain && !ir->opset))
            continue;
        Pb__OperatorSet import = PB__OPERATOR_SET__INIT;
        import.domain = (char *)domain;
        import.has_version = true;
        import.version = *domain ? version_in_functions(ir->proto, domain) : ir->opset;
        VEC_PUSH(ir->arena, imports, COPY_ARRAY(ir->arena, Pb__OperatorSet, &import, 1));
    }
    /* A file without any import could not be read again. */
    if (!imports.count)
        return;
    model->opset_import = imports.items;
    model->n_opset_import = imports.count;
}

Pb__Model *ir_export(Ir *ir) {
    Exporter exporter = {.ir = ir};
    if (reserve_node_names(&exporter, ir->graph, false))
        reserve_node_names(&exporter, ir->graph, true);
    Pb__Model *model = COPY_ARRAY(ir->arena, Pb__Model, ir->proto, 1);
    model->graph = export_graph(&exporter, ir->graph);
    model->ir_version = ir->ir_version;
    if (ir->functions_inlined && !exporter.has_calls)
        model->n_functions = 0;
    export_imports(&exporter, model);
    return model;
}
