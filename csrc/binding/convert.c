/* Results as plain tuples and lists; onnxfix._core.pyi describes them. */
#include "api/words.h"
#include "binding/binding.h"

int to_words(PyObject *object, void *words) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (object != Py_None && PyBytes_AsStringAndSize(object, &data, &size) < 0)
        return false;
    *(Words *)words = (Words){data, (size_t)size};
    return true;
}

PyObject *text_to_python(const char *text) {
    if (!text)
        return Py_BuildValue("");
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

PyObject *text_item_to_python(const void *item) {
    return text_to_python(*(const char *const *)item);
}

PyObject *list_of(const void *items, size_t count, size_t size, Converter convert) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = convert((const char *)items + i * size);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

#define LIST_OF(items, count, convert)                                                             \
    list_of((const void *)(items), count, sizeof *(items), convert)

static PyObject *convert_text(void *text) {
    return text_to_python(text);
}

PyObject *codes_to_python(void) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && rule_code_at(i); i++) {
        PyObject *code = text_to_python(rule_code_at(i));
        if (!code || PyList_Append(list, code) < 0)
            Py_CLEAR(list);
        Py_XDECREF(code);
    }
    return list;
}

static PyObject *convert_finding(const void *item) {
    const onnxfix_finding *finding = item;
    return Py_BuildValue("(siO&O&O&O&i)", finding->code, (int)finding->severity, convert_text,
                         finding->message, convert_text, finding->node, convert_text, finding->op,
                         convert_text, finding->source, finding->fixable);
}

PyObject *findings_to_python(const onnxfix_model *model) {
    return LIST_OF(model->findings.list.items, model->findings.list.count, convert_finding);
}

static PyObject *convert_change(const void *item) {
    const onnxfix_change *change = item;
    return Py_BuildValue("(sn)", change->name, (Py_ssize_t)change->count);
}

PyObject *changes_to_python(const onnxfix_model *model) {
    return LIST_OF(model->changes.items, model->changes.count, convert_change);
}

static PyObject *convert_dimension(const void *item) {
    const Pb__Dimension *dim = *(Pb__Dimension *const *)item;
    if (dim->has_dim_value && dim->dim_value >= 0)
        return PyLong_FromLongLong(dim->dim_value);
    return text_to_python(is_blank(dim->dim_param) ? NULL : dim->dim_param);
}

static PyObject *convert_shape(void *item) {
    const Pb__Shape *shape = item;
    return shape ? LIST_OF(shape->dim, shape->n_dim, convert_dimension) : Py_BuildValue("");
}

static PyObject *convert_value_info(const void *item) {
    const Pb__ValueInfo *info = *(Pb__ValueInfo *const *)item;
    const Pb__TensorType *tensor = info->type ? info->type->tensor_type : NULL;
    return Py_BuildValue("(O&zO&)", convert_text, info->name ? info->name : "",
                         tensor && tensor->elem_type ? dtype_name(tensor->elem_type) : NULL,
                         convert_shape, tensor ? tensor->shape : NULL);
}

static PyObject *convert_tensor_name(const void *item) {
    return text_to_python((*(Pb__Tensor *const *)item)->name);
}

static PyObject *convert_import(const void *item) {
    const Pb__OperatorSet *import = *(Pb__OperatorSet *const *)item;
    return Py_BuildValue("(O&L)", convert_text,
                         is_standard_domain(import->domain) ? "" : import->domain,
                         (long long)import->version);
}

static PyObject *convert_operator(const void *item) {
    const OpCount *op = *(OpCount *const *)item;
    return Py_BuildValue("(O&O&n)", convert_text, op->domain, convert_text, op->name,
                         (Py_ssize_t)op->count);
}

static bool put(PyObject *dict, const char *key, PyObject *value) {
    bool stored = value && PyDict_SetItemString(dict, key, value) == 0;
    Py_XDECREF(value);
    return stored;
}

PyObject *summary_to_python(const Pb__Model *proto, const Summary *summary) {
    const Pb__Graph *graph = proto->graph;
    PyObject *dict = PyDict_New();
    if (dict && put(dict, "ir_version", PyLong_FromLongLong(proto->ir_version)) &&
        put(dict, "producer", text_to_python(proto->producer_name)) &&
        put(dict, "producer_version", text_to_python(proto->producer_version)) &&
        put(dict, "opsets", LIST_OF(proto->opset_import, proto->n_opset_import, convert_import)) &&
        put(dict, "inputs", LIST_OF(graph->input, graph->n_input, convert_value_info)) &&
        put(dict, "outputs", LIST_OF(graph->output, graph->n_output, convert_value_info)) &&
        put(dict, "initializers",
            LIST_OF(graph->initializer, graph->n_initializer, convert_tensor_name)) &&
        put(dict, "operators",
            LIST_OF(summary->operators.items, summary->operators.count, convert_operator)))
        return dict;
    Py_XDECREF(dict);
    return NULL;
}
