/* The one function behind onnxfix._graph, and the checks on its arguments. */
#include "binding/editing.h"

void check_python(const Request *request) {
    if (PyErr_Occurred())
        trap_fail_with(request->scratch->trap, ONNXFIX_BAD_OPTION, "bad argument");
}

PyObject *take(Request *request) {
    PyObject *object = PyTuple_GetItem(request->arguments, request->taken++);
    check_python(request);
    return object;
}

int64_t as_int(const Request *request, PyObject *object) {
    int64_t number = PyLong_AsLongLong(object);
    check_python(request);
    return number;
}

const char *as_text(const Request *request, PyObject *object) {
    char *text = NULL;
    if (object != Py_None)
        PyBytes_AsStringAndSize(object, &text, NULL);
    check_python(request);
    return text;
}

_Noreturn static void fail_stale(const Request *request, const char *cause) {
    PyErr_SetString(PyExc_ReferenceError, cause);
    trap_fail_with(request->scratch->trap, ONNXFIX_BAD_OPTION, cause);
}

static const char *const GONE = "it was removed, or the edit that made it was undone";

static size_t as_index(const Request *request, PyObject *object, size_t count) {
    uint64_t number = (uint64_t)as_int(request, object);
    if (number >> 32 != request->generation)
        fail_stale(request, "the model was rewritten since");
    if ((number & UINT32_MAX) >= count)
        fail_stale(request, GONE);
    return number & UINT32_MAX;
}

Value *as_value(const Request *request, PyObject *object) {
    const Editor *editor = request->editor;
    const ValueRecord *record =
        editor->values.items[as_index(request, object, editor->values.count)];
    if (!record || !value_exists(editor, record->value))
        fail_stale(request, GONE);
    return record->value;
}

Value *as_optional_value(const Request *request, PyObject *object) {
    return object == Py_None ? NULL : as_value(request, object);
}

static Node *as_listed(const Request *request, PyObject *object, bool is_exit) {
    const Editor *editor = request->editor;
    Node *node = editor->nodes.items[as_index(request, object, editor->nodes.count)]->node;
    if (!node_exists(editor, node) || node_is_exit(node) != is_exit)
        fail_stale(request, GONE);
    return node;
}

Node *as_node(const Request *request, PyObject *object) {
    return as_listed(request, object, false);
}

Graph *as_graph(const Request *request, PyObject *object) {
    return as_int(request, object) ? as_listed(request, object, true)->graph
                                   : request->editor->ir->graph;
}

uint64_t node_number(const Request *request, const Node *node) {
    bool is_main = node == request->editor->ir->graph->exit;
    return node && !is_main ? (uint64_t)request->generation << 32 | node->mark : 0;
}

uint64_t value_number(const Request *request, const Value *value) {
    return value ? (uint64_t)request->generation << 32 | value->id : 0;
}

typedef struct Call {
    const RequestKind *kind;
    PyObject *arguments, *result;
} Call;

static void commit(const Request *request) {
    release_gil_if_long(request->model);
    editor_commit(request->editor);
    hold_gil(request->model);
}

static void run_request(onnxfix_model *model, const void *argument) {
    Call *call = (Call *)argument;
    if (!model->editor)
        release_gil(model);
    Editor *editor = model_editor(model);
    hold_gil(model);
    Request request = {model, editor, &model->scratch, model->generation, call->arguments, 0};
    if (call->kind->answer) {
        call->result = call->kind->answer(&request);
        return;
    }
    editor_begin(editor);
    REMEMBER(editor->ir, editor->is_changed);
    editor->is_changed = true;
    uint64_t number = call->kind->apply(&request);
    commit(&request);
    call->result = PyLong_FromUnsignedLongLong(number);
}

static PyObject *begin_transaction(Request *request) {
    editor_begin(request->editor);
    return Py_BuildValue("");
}

/* Where the check fails, the transaction stays open until it is rolled back. */
static PyObject *commit_transaction(Request *request) {
    if (request->editor->marks.count)
        commit(request);
    return Py_BuildValue("");
}

static PyObject *roll_back_transaction(Request *request) {
    if (request->editor->marks.count)
        editor_recover(request->editor, request->editor->marks.count - 1);
    return Py_BuildValue("");
}

static const RequestKind transactions[] = {{"begin", begin_transaction, NULL},
                                           {"commit", commit_transaction, NULL},
                                           {"roll_back", roll_back_transaction, NULL},
                                           {0}};

static onnxfix_status run_or_undo(onnxfix_model *model, Operation operation, const void *call) {
    size_t depth = model->editor ? model->editor->marks.count : 0;
    onnxfix_status status = model_run_behind(model, operation, call);
    if (status != ONNXFIX_OK && model->editor)
        editor_recover(model->editor, depth);
    return status;
}

static const RequestKind *kind_named(const char *name) {
    static const RequestKind *const tables[] = {graph_queries, graph_edits, transactions};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const RequestKind *kind = tables[i]; kind->name; kind++)
            if (same_string(kind->name, name))
                return kind;
    return NULL;
}

static PyObject *graph_request(PyObject *module, PyObject *args) {
    (void)module;
    Handle *self;
    const char *name;
    Call call = {0};
    if (!PyArg_ParseTuple(args, "O&sO!", to_handle, &self, &name, &PyTuple_Type, &call.arguments))
        return NULL;
    call.kind = kind_named(name);
    if (!call.kind)
        return PyErr_Format(PyExc_ValueError, "there is no request '%s'", name);
    if (!self->model)
        return PyErr_Format(PyExc_ReferenceError, "the model is closed");
    handle_run_through(self, run_or_undo, run_request, &call);
    return call.result;
}

PyMethodDef editing_functions[] = {{"graph_request", graph_request, METH_VARARGS, NULL}, {0}};
