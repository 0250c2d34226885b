/* What onnxfix._graph reads. */
#include "binding/editing.h"

#define LIST(items, count, convert)                                                                \
    list_of((const void *)(items), (size_t)(count), sizeof *(items), convert)

static PyObject *convert_number(const void *item) {
    return PyLong_FromLongLong(*(const int64_t *)item);
}

static PyObject *convert_float(const void *item) {
    return PyFloat_FromDouble(*(const float *)item);
}

static PyObject *bytes_of(const void *data, size_t size) {
    return PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
}

static PyObject *convert_bytes(const void *item) {
    const ProtobufCBinaryData *bytes = item;
    return bytes_of(bytes->data, bytes->len);
}

static PyObject *convert_string(const void *item) {
    return text_to_python(*(const char *const *)item);
}

static PyObject *values_to_python(const Request *request, Value *const *values, size_t count) {
    uint64_t *numbers = NEW_ARRAY(request->scratch, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = value_number(request, values[i]);
    return LIST(numbers, count, convert_number);
}

static PyObject *nodes_to_python(const Request *request, NodeList nodes) {
    uint64_t *numbers = NEW_ARRAY(request->scratch, uint64_t, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        numbers[i] = node_number(request, nodes.items[i]);
    return LIST(numbers, nodes.count, convert_number);
}

static PyObject *inputs_to_python(const Request *request, const Node *node) {
    Value **values = NEW_ARRAY(request->scratch, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        values[i] = node_input(node, i);
    return values_to_python(request, values, (size_t)node->input_count);
}

static PyObject *node_to_python(const Request *request, const Node *node) {
    return PyLong_FromUnsignedLongLong(node_number(request, node));
}

/* Graphs */

static void list_nodes(const Graph *graph, bool with_subgraphs, NodeList *nodes) {
    FOR_NODES (node, graph) {
        VEC_PUSH(graph->ir->space.scratch, *nodes, node);
        for (int i = 0; with_subgraphs && i < node->subgraph_count; i++)
            list_nodes(node->subgraphs[i].graph, true, nodes);
    }
}

static PyObject *ask_nodes(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    NodeList nodes = {0};
    list_nodes(graph, as_int(request, take(request)), &nodes);
    return nodes_to_python(request, nodes);
}

static PyObject *ask_graph_inputs(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    ValueList values = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Value *value = graph->inputs.items[i];
        if (graph->owner || !(value->initializer || value->sparse))
            VEC_PUSH(request->scratch, values, value);
    }
    return values_to_python(request, values.items, values.count);
}

static PyObject *ask_graph_outputs(Request *request) {
    return inputs_to_python(request, as_graph(request, take(request))->exit);
}

static PyObject *ask_initializers(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    return values_to_python(request, graph->initializers.items, graph->initializers.count);
}

static PyObject *ask_graph(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    return Py_BuildValue("(NN)", text_to_python(graph->proto->name ? graph->proto->name : ""),
                         node_to_python(request, graph->owner));
}

static PyObject *ask_node_named(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    const char *name = as_text(request, take(request));
    return node_to_python(request, node_named(request->editor, graph, name ? name : ""));
}

static PyObject *ask_value_named(Request *request) {
    const Graph *graph = as_graph(request, take(request));
    const char *name = as_text(request, take(request));
    const Value *value = value_named(request->editor, graph, name ? name : "");
    return PyLong_FromUnsignedLongLong(value_number(request, value));
}

/* Nodes */

static PyObject *ask_node(Request *request) {
    const Node *node = as_node(request, take(request));
    const Pb__Node *proto = node->proto;
    return Py_BuildValue("(NNNN)", text_to_python(node_label(node)),
                         text_to_python(proto->op_type ? proto->op_type : ""),
                         text_to_python(is_standard_domain(proto->domain) ? "" : proto->domain),
                         node_to_python(request, node->graph->exit));
}

static PyObject *ask_inputs(Request *request) {
    return inputs_to_python(request, as_node(request, take(request)));
}

static PyObject *ask_outputs(Request *request) {
    const Node *node = as_node(request, take(request));
    return values_to_python(request, node->outputs, (size_t)node->output_count);
}

static PyObject *ask_module(Request *request) {
    return text_to_python(node_module(as_node(request, take(request))));
}

static PyObject *ask_source(Request *request) {
    return text_to_python(node_source(as_node(request, take(request))));
}

static PyObject *subgraphs_to_python(const Request *request, const Node *node, const char *name) {
    NodeList exits = {0};
    for (int i = 0; i < node->subgraph_count; i++)
        if (!name || same_string(node->subgraphs[i].attribute, name))
            VEC_PUSH(request->scratch, exits, node->subgraphs[i].graph->exit);
    return nodes_to_python(request, exits);
}

static PyObject *ask_subgraphs(Request *request) {
    return subgraphs_to_python(request, as_node(request, take(request)), NULL);
}

static PyObject *ask_captures(Request *request) {
    ValueList values = {0};
    list_captures(as_node(request, take(request)), &values);
    return values_to_python(request, values.items, values.count);
}

static PyObject *ask_attribute_names(Request *request) {
    const Node *node = as_node(request, take(request));
    const char **names = NEW_ARRAY(request->scratch, const char *, node->attr_count);
    for (int i = 0; i < node->attr_count; i++)
        names[i] = node->attrs[i]->name ? node->attrs[i]->name : "";
    return LIST(names, node->attr_count, convert_string);
}

/* Bytes, the index of a blob, or a list of strings. */
static PyObject *elements_to_python(const Request *request, const Tensor *tensor) {
    const Pb__Tensor *proto = tensor->proto;
    if (tensor->data)
        return bytes_of(tensor->data, (size_t)tensor_bytes(tensor));
    if (tensor->dtype == DT_STRING)
        return LIST(proto->string_data, proto->n_string_data, convert_bytes);
    if (proto->has_blob)
        return PyLong_FromUnsignedLongLong(proto->blob);
    if (proto->has_raw_data)
        return convert_bytes(&proto->raw_data);
    if (proto->n_float_data)
        return bytes_of(proto->float_data, proto->n_float_data * sizeof(float));
    if (proto->n_double_data)
        return bytes_of(proto->double_data, proto->n_double_data * sizeof(double));
    uint8_t *packed = NEW_ARRAY(request->scratch, uint8_t, proto->n_int32_data);
    for (size_t i = 0; i < proto->n_int32_data; i++)
        packed[i] = (uint8_t)proto->int32_data[i];
    return bytes_of(packed, proto->n_int32_data);
}

static PyObject *tensor_to_python(const Request *request, const Tensor *tensor, const char *name) {
    if (tensor->problem)
        trap_fail(request->scratch->trap, ONNXFIX_CANNOT_READ, "cannot read '%s': %s", name,
                  tensor->problem);
    PyObject *elements = elements_to_python(request, tensor);
    return Py_BuildValue("(sNN)", dtype_name(tensor->dtype),
                         LIST(tensor->dims, tensor->rank, convert_number), elements);
}

static const Tensor *attribute_tensor(const Request *request, const Pb__Tensor *proto) {
    TensorSpace space = {request->scratch, request->scratch, request->editor->ir->space.store};
    return tensor_from_proto(space, proto);
}

static PyObject *attribute_to_python(const Request *request, const Node *node, Attr attr) {
    if (attr->g || attr->n_graphs)
        return subgraphs_to_python(request, node, attr->name ? attr->name : "");
    if (attr->t && attr->type == ATTR_TENSOR)
        return tensor_to_python(request, attribute_tensor(request, attr->t), node_label(node));
    switch (attr->type) {
    case ATTR_FLOAT:
        return convert_float(&attr->f);
    case ATTR_INT:
        return convert_number(&attr->i);
    case ATTR_STRING:
        return convert_bytes(&attr->s);
    case ATTR_FLOATS:
        return LIST(attr->floats, attr->n_floats, convert_float);
    case ATTR_INTS:
        return LIST(attr->ints, attr->n_ints, convert_number);
    case ATTR_STRINGS:
        return LIST(attr->strings, attr->n_strings, convert_bytes);
    default:
        return Py_BuildValue("");
    }
}

/* (content, how many graphs it is: 0, 1, or 2 for a list), or None if there is no such one. */
static PyObject *ask_attribute(Request *request) {
    const Node *node = as_node(request, take(request));
    Attr attr = node_attr(node, as_text(request, take(request)));
    if (!attr)
        return Py_BuildValue("");
    return Py_BuildValue("(Ni)", attribute_to_python(request, node, attr),
                         attr->n_graphs ? 2 : attr->g != NULL);
}

/* The type that the operator wants, or else that the attribute has, or 0. */
static PyObject *ask_attribute_type(Request *request) {
    const Node *node = as_node(request, take(request));
    const char *name = as_text(request, take(request));
    const AttrSchema *expected = node->schema ? schema_attr(node->schema, name) : NULL;
    Attr attr = node_attr(node, name);
    return PyLong_FromLong(expected ? expected->type : (attr ? attr->type : 0));
}

static PyObject *ask_dtype_number(Request *request) {
    return PyLong_FromLong(take_dtype(request));
}

/* The element types that an input may have, given the others. Empty if that is unknown. */
static PyObject *ask_input_dtypes(Request *request) {
    const Node *node = as_node(request, take(request));
    int64_t index = as_int(request, take(request));
    bool is_typed = node->schema && index >= 0 && index < INT32_MAX;
    const Formal *formal = is_typed ? schema_input(node->schema, (int)index) : NULL;
    uint32_t dtypes = formal ? formal->dtypes : 0;
    for (int i = 0; formal && !(formal->flags & FORMAL_HETEROGENEOUS) && i < node->input_count;
         i++) {
        const Formal *other = schema_input(node->schema, i);
        int dtype = in_type(node, i)->dtype;
        if (i != index && other && other->variable == formal->variable &&
            formal_takes(formal, dtype))
            dtypes = 1U << dtype;
    }
    const char *names[DT_COUNT];
    size_t count = 0;
    for (int dtype = 1; dtype < DT_COUNT; dtype++)
        if (dtypes >> dtype & 1)
            names[count++] = dtype_name(dtype);
    return LIST(names, count, convert_string);
}

/* Values */

static PyObject *convert_size(const void *item) {
    Dim dim = *(const Dim *)item;
    int64_t size;
    if (dim_value(dim, &size))
        return PyLong_FromLongLong(size);
    const char *text = dim ? dim_text(dim) : NULL;
    return text_to_python(text && !strstr(text, "unk__") ? text : NULL);
}

static bool is_constant(const Value *value) {
    return value->constant || value_made_by(value, OP_Constant);
}

static PyObject *ask_value(Request *request) {
    const Value *value = as_value(request, take(request));
    return Py_BuildValue(
        "(NNNN)", text_to_python(value_label(value)), node_to_python(request, value->producer),
        node_to_python(request, value->graph->exit), PyBool_FromLong(is_constant(value)));
}

static PyObject *ask_type(Request *request) {
    const Type *type = &as_value(request, take(request))->type;
    /* A dimension's text is made on first use, which may fail. */
    for (int i = 0; type->dims && i < type->rank; i++)
        dim_text(type->dims[i]);
    return Py_BuildValue("(zN)", type->dtype ? dtype_name(type->dtype) : NULL,
                         type->dims ? LIST(type->dims, type->rank, convert_size)
                                    : Py_BuildValue(""));
}

/* Once for each use. */
static PyObject *ask_users(Request *request) {
    const Value *value = as_value(request, take(request));
    NodeList users = {0}, nested = {0};
    FOR_USES (use, value) {
        NodeList *list = use->node->graph == value->graph ? &users : &nested;
        if (!node_is_exit(use->node))
            VEC_PUSH(request->scratch, *list, use->node);
    }
    sort_by_order(request->editor, users);
    while (nested.count)
        VEC_PUSH(request->scratch, users, nested.items[--nested.count]);
    return nodes_to_python(request, users);
}

static PyObject *ask_constant(Request *request) {
    const Value *value = as_value(request, take(request));
    const Tensor *tensor = value->initializer ? value->initializer : value->constant;
    const Node *node = value_made_by(value, OP_Constant);
    Attr attr = node && !tensor ? node->attrs[0] : NULL;
    if (attr && attr->t)
        tensor = attribute_tensor(request, attr->t);
    if (tensor)
        return tensor_to_python(request, tensor, value_label(value));
    if (attr && attr->type == ATTR_STRING)
        return Py_BuildValue("(s[][N])", "string", convert_bytes(&attr->s));
    if (attr && attr->type == ATTR_STRINGS)
        return Py_BuildValue("(s[n]N)", "string", (Py_ssize_t)attr->n_strings,
                             LIST(attr->strings, attr->n_strings, convert_bytes));
    return Py_BuildValue("");
}

#define QUERY(name) {#name, ask_##name, NULL}
const RequestKind graph_queries[] = {
    QUERY(node),           QUERY(value),         QUERY(inputs),          QUERY(outputs),
    QUERY(type),           QUERY(users),         QUERY(captures),        QUERY(subgraphs),
    QUERY(constant),       QUERY(attribute),     QUERY(attribute_names), QUERY(module),
    QUERY(source),         QUERY(node_named),    QUERY(value_named),     QUERY(nodes),
    QUERY(graph_inputs),   QUERY(graph_outputs), QUERY(initializers),    QUERY(graph),
    QUERY(attribute_type), QUERY(dtype_number),  QUERY(input_dtypes),    {0},
};
