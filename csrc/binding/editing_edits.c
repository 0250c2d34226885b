/* What onnxfix._graph changes. Each request is a transaction of its own. */
#include "binding/editing.h"

enum { MAX_INPUT_INDEX = 1 << 16 };

static size_t length_of(const Request *request, PyObject *list) {
    Py_ssize_t length = PyList_Size(list);
    check_python(request);
    if (length > INT32_MAX)
        REFUSE(request->editor, "the list is too long");
    return (size_t)length;
}

static PyObject *item_of(PyObject *list, size_t index) {
    return PyList_GetItem(list, (Py_ssize_t)index);
}

static const char *take_name(Request *request) {
    const char *name = as_text(request, take(request));
    return name ? name : "";
}

static ProtobufCBinaryData as_bytes(const Request *request, PyObject *object) {
    char *data = NULL;
    Py_ssize_t size = 0;
    PyBytes_AsStringAndSize(object, &data, &size);
    check_python(request);
    return (ProtobufCBinaryData){(size_t)size, (uint8_t *)data};
}

static ProtobufCBinaryData kept_bytes(const Request *request, PyObject *object) {
    ProtobufCBinaryData bytes = as_bytes(request, object);
    bytes.data = arena_copy(&request->editor->arena, bytes.data, bytes.len, 1);
    return bytes;
}

static ProtobufCBinaryData *as_strings(const Request *request, PyObject *list, size_t *count) {
    *count = length_of(request, list);
    ProtobufCBinaryData *strings = NEW_ARRAY(&request->editor->arena, ProtobufCBinaryData, *count);
    for (size_t i = 0; i < *count; i++)
        strings[i] = kept_bytes(request, item_of(list, i));
    return strings;
}

static int64_t *as_ints(const Request *request, PyObject *list, size_t *count) {
    *count = length_of(request, list);
    int64_t *numbers = NEW_ARRAY(&request->editor->arena, int64_t, *count);
    for (size_t i = 0; i < *count; i++)
        numbers[i] = as_int(request, item_of(list, i));
    return numbers;
}

static float as_float(const Request *request, PyObject *object) {
    double number = PyFloat_AsDouble(object);
    check_python(request);
    float single;
    element_set_double(DT_FLOAT, &single, 0, number);
    return single;
}

static ValueList take_values(Request *request, bool may_omit) {
    PyObject *list = take(request);
    ValueList values = {0};
    for (size_t i = 0, count = length_of(request, list); i < count; i++) {
        Value *value = (may_omit ? as_optional_value : as_value)(request, item_of(list, i));
        VEC_PUSH(request->scratch, values, value);
    }
    return values;
}

int take_dtype(Request *request) {
    const char *name = take_name(request);
    for (int dtype = 1; dtype < DT_COUNT; dtype++)
        if (same_string(dtype_name(dtype), name))
            return dtype;
    REFUSE(request->editor, "ONNX has no element type '%s'", name);
}

enum { LONG_COPY_BYTES = 1 << 20 };

/* The element type, the sizes, and bytes or a list of strings. */
static Tensor *take_tensor(Request *request) {
    TensorSpace space = request->editor->ir->space;
    Pb__Tensor *proto = NEW(space.arena, Pb__Tensor);
    pb__tensor__init(proto);
    proto->has_data_type = true;
    proto->data_type = take_dtype(request);
    proto->dims = as_ints(request, take(request), &proto->n_dims);
    PyObject *data = take(request);
    if (proto->data_type == DT_STRING) {
        proto->string_data = as_strings(request, data, &proto->n_string_data);
    } else if (as_bytes(request, data).len < MIN_BLOB_BYTES) {
        proto->has_raw_data = true;
        proto->raw_data = kept_bytes(request, data);
    } else {
        ProtobufCBinaryData bytes = as_bytes(request, data);
        proto->has_blob = true;
        if (bytes.len >= LONG_COPY_BYTES)
            release_gil(request->model);
        proto->blob = store_keep(space.store, bytes.data, bytes.len, FIELD_RAW_DATA);
        hold_gil(request->model);
    }
    Tensor *tensor = tensor_from_proto(space, proto);
    if (tensor->problem)
        REFUSE(request->editor, "cannot make the tensor: %s", tensor->problem);
    return tensor;
}

static Pb__Shape *as_shape(const Request *request, PyObject *list) {
    Arena *arena = &request->editor->arena;
    Pb__Shape *shape = NEW(arena, Pb__Shape);
    pb__shape__init(shape);
    shape->n_dim = length_of(request, list);
    if (shape->n_dim > MAX_RANK)
        REFUSE(request->editor, "a shape has at most %d dimensions", MAX_RANK);
    shape->dim = NEW_ARRAY(arena, Pb__Dimension *, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++) {
        Pb__Dimension *dim = shape->dim[i] = NEW(arena, Pb__Dimension);
        pb__dimension__init(dim);
        dim->has_dim_value = PyLong_Check(item_of(list, i));
        if (dim->has_dim_value)
            dim->dim_value = as_int(request, item_of(list, i));
        else
            dim->dim_param = arena_string(arena, as_text(request, item_of(list, i)));
        if (dim->dim_value < 0)
            REFUSE(request->editor, "a size cannot be negative; None leaves it open");
    }
    return shape;
}

static Pb__Type *take_type(Request *request) {
    Type bare = tensor_type(take_dtype(request), 0, NULL);
    Pb__Type *type = type_to_proto(&request->editor->arena, &bare, NULL);
    PyObject *shape = take(request);
    type->tensor_type->shape = shape == Py_None ? NULL : as_shape(request, shape);
    return type;
}

/* The attribute's type, or 0 for none, and its content. */
static Attr take_attribute(Request *request, const char *name) {
    Arena *arena = &request->editor->arena;
    int64_t type = as_int(request, take(request));
    if (type == ATTR_TENSOR)
        return attr_tensor(request->editor->ir, name, take_tensor(request));
    PyObject *content = take(request);
    Pb__Attribute attr = PB__ATTRIBUTE__INIT;
    switch (type) {
    case ATTR_INT:
        return attr_int(request->editor->ir, name, as_int(request, content));
    case ATTR_FLOAT:
        return attr_float(request->editor->ir, name, as_float(request, content));
    case ATTR_STRING:
        attr.has_s = true;
        attr.s = kept_bytes(request, content);
        break;
    case ATTR_INTS:
        attr.ints = as_ints(request, content, &attr.n_ints);
        break;
    case ATTR_STRINGS:
        attr.strings = as_strings(request, content, &attr.n_strings);
        break;
    case ATTR_FLOATS:
        attr.n_floats = length_of(request, content);
        attr.floats = NEW_ARRAY(arena, float, attr.n_floats);
        for (size_t i = 0; i < attr.n_floats; i++)
            attr.floats[i] = as_float(request, item_of(content, i));
        break;
    default:
        return NULL;
    }
    attr.name = (char *)name;
    attr.has_type = true;
    attr.type = (int)type;
    return COPY_ARRAY(arena, Pb__Attribute, &attr, 1);
}

static uint64_t do_add_node(Request *request) {
    Graph *graph = as_graph(request, take(request));
    NodePlan plan = {0};
    plan.domain = take_name(request);
    plan.op = take_name(request);
    plan.name = as_text(request, take(request));
    plan.version = as_int(request, take(request));
    plan.inputs = take_values(request, true);
    PyObject *outputs = take(request);
    for (size_t i = 0, count = length_of(request, outputs); i < count; i++)
        VEC_PUSH(request->scratch, plan.outputs, as_text(request, item_of(outputs, i)));
    return node_number(request, edit_add_node(request->editor, graph, &plan));
}

static uint64_t do_set_input(Request *request) {
    Node *node = as_node(request, take(request));
    int64_t index = as_int(request, take(request));
    if (index < 0 || index >= max_int(node->input_count + 1, MAX_INPUT_INDEX))
        REFUSE(request->editor, NODE_FORMAT " has no such input", NODE_WORDS(node));
    edit_set_input(request->editor, node, (int)index, as_optional_value(request, take(request)));
    return 0;
}

static uint64_t do_set_attribute(Request *request) {
    Node *node = as_node(request, take(request));
    const char *name = arena_string(&request->editor->arena, take_name(request));
    if (!*name)
        REFUSE(request->editor, "an attribute needs a name");
    edit_set_attribute(request->editor, node, name, take_attribute(request, name));
    return 0;
}

static uint64_t do_remove(Request *request) {
    PyObject *list = take(request);
    NodeList nodes = {0};
    for (size_t i = 0, count = length_of(request, list); i < count; i++)
        VEC_PUSH(request->scratch, nodes, as_node(request, item_of(list, i)));
    edit_remove_nodes(request->editor, nodes);
    return 0;
}

static uint64_t do_remove_unused(Request *request) {
    edit_remove_unused(request->editor, as_graph(request, take(request)));
    return 0;
}

static uint64_t do_rename_node(Request *request) {
    Node *node = as_node(request, take(request));
    rename_node(request->editor, node, take_name(request));
    return 0;
}

static uint64_t do_rename_value(Request *request) {
    Value *value = as_value(request, take(request));
    rename_value(request->editor, value, take_name(request));
    return 0;
}

static uint64_t do_add_constant(Request *request) {
    Graph *graph = as_graph(request, take(request));
    const char *name = as_text(request, take(request));
    return value_number(request,
                        edit_add_constant(request->editor, graph, name, take_tensor(request)));
}

static uint64_t do_set_constant(Request *request) {
    Value *value = as_value(request, take(request));
    edit_set_constant(request->editor, value, take_tensor(request));
    return 0;
}

static uint64_t do_add_input(Request *request) {
    Graph *graph = as_graph(request, take(request));
    const char *name = take_name(request);
    return value_number(request, edit_add_input(request->editor, graph, name, take_type(request)));
}

static uint64_t do_remove_input(Request *request) {
    edit_remove_input(request->editor, as_value(request, take(request)));
    return 0;
}

static uint64_t do_declare(Request *request) {
    Value *value = as_value(request, take(request));
    edit_declare(request->editor, value, take_type(request));
    return 0;
}

static uint64_t do_set_outputs(Request *request) {
    Graph *graph = as_graph(request, take(request));
    edit_set_outputs(request->editor, graph, take_values(request, false));
    return 0;
}

static uint64_t do_replace_uses(Request *request) {
    Value *old = as_value(request, take(request));
    edit_replace_uses(request->editor, old, as_value(request, take(request)));
    return 0;
}

#define EDIT(name) {#name, NULL, do_##name}
const RequestKind graph_edits[] = {
    EDIT(add_node),     EDIT(set_input),     EDIT(set_attribute),
    EDIT(remove),       EDIT(remove_unused), EDIT(rename_node),
    EDIT(rename_value), EDIT(add_constant),  EDIT(set_constant),
    EDIT(add_input),    EDIT(remove_input),  EDIT(declare),
    EDIT(set_outputs),  EDIT(replace_uses),  {0},
};
