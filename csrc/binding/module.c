/* onnxfix._core. The GIL is released while the core works; the Python layer holds a lock. */
#include "binding/editing.h"

static PyObject *handle_type;
static PyObject *failure; /* raised with (status, message) */

static Handle *handle_of(const onnxfix_model *model) {
    return model->trap.progress_user;
}

void release_gil(const onnxfix_model *model) {
    Handle *self = handle_of(model);
    if (!self->thread)
        self->thread = PyEval_SaveThread();
}

void release_gil_if_long(const onnxfix_model *model) {
    handle_of(model)->may_release = true;
}

void hold_gil(const onnxfix_model *model) {
    Handle *self = handle_of(model);
    if (self->thread)
        PyEval_RestoreThread(self->thread);
    self->thread = NULL;
    self->may_release = false;
}

static int on_progress(void *user, const char *stage, size_t done, size_t total) {
    Handle *self = user;
    if (!self->thread && !self->may_release)
        return 0;
    hold_gil(self->model);
    bool cancelled = PyErr_CheckSignals() < 0;
    if (!cancelled && self->progress && self->progress != Py_None) {
        PyObject *result = PyObject_CallFunction(
            self->progress, "sKK", stage, (unsigned long long)done, (unsigned long long)total);
        cancelled = !result;
        Py_XDECREF(result);
    }
    release_gil(self->model);
    return cancelled;
}

static bool is_idle(const Handle *self) {
    if (self->busy || !self->model)
        PyErr_SetString(PyExc_ValueError,
                        self->busy ? "the model is in use" : "the model is closed");
    return !self->busy && self->model;
}

static bool begin(Handle *self, PyObject *progress) {
    if (!is_idle(self))
        return false;
    self->busy = true;
    self->progress = progress;
    release_gil(self->model);
    return true;
}

static bool succeeded(const Handle *self, onnxfix_status status) {
    if (status == ONNXFIX_NO_MEMORY) {
        PyErr_NoMemory();
    } else if (status != ONNXFIX_OK && !PyErr_Occurred()) {
        PyObject *details =
            Py_BuildValue("(iN)", (int)status, text_to_python(onnxfix_error(self->model)));
        if (details)
            PyErr_SetObject(failure, details);
        Py_XDECREF(details);
    }
    return status == ONNXFIX_OK;
}

static bool end(Handle *self, onnxfix_status status) {
    hold_gil(self->model);
    self->progress = NULL;
    loans_return(&self->loans);
    self->busy = false;
    return succeeded(self, status);
}

int to_handle(PyObject *object, void *handle) {
    bool is_handle = (PyObject *)Py_TYPE(object) == handle_type;
    if (is_handle)
        *(Handle **)handle = (Handle *)object;
    else
        PyErr_SetString(PyExc_TypeError, "expected a Handle");
    return is_handle;
}

bool handle_run(Handle *self, PyObject *progress, Operation operation, const void *argument) {
    return begin(self, progress) && end(self, model_run(self->model, operation, argument));
}

bool handle_run_through(Handle *self, Runner runner, Operation operation, const void *argument) {
    if (!is_idle(self))
        return false;
    self->busy = true;
    return end(self, runner(self->model, operation, argument));
}

static PyObject *handle_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)args, (void)keywords;
    Handle *self = (Handle *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->model = onnxfix_new();
    if (!self->model) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    onnxfix_set_progress(self->model, on_progress, self);
    return (PyObject *)self;
}

static void release(Handle *self) {
    onnxfix_model *model = self->model;
    self->model = NULL;
    if (model) {
        /* Closing a file that has been replaced frees its blocks, which can take seconds. */
        PyThreadState *thread = PyEval_SaveThread();
        onnxfix_free(model);
        PyEval_RestoreThread(thread);
    }
    Py_CLEAR(self->bytes);
    loans_close(&self->loans);
}

static void handle_dealloc(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    release((Handle *)object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *handle_close(PyObject *object, PyObject *unused) {
    (void)unused;
    Handle *self = (Handle *)object;
    if (self->model && !is_idle(self))
        return NULL;
    release(self);
    return Py_BuildValue("");
}

static PyObject *handle_load(PyObject *object, PyObject *args) {
    Handle *self = (Handle *)object;
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path) || !begin(self, NULL) ||
        !end(self, onnxfix_load(self->model, path)))
        return NULL;
    return Py_BuildValue("");
}

static PyObject *handle_load_bytes(PyObject *object, PyObject *bytes) {
    Handle *self = (Handle *)object;
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0 || !begin(self, NULL) ||
        !end(self, onnxfix_load_memory(self->model, data, (size_t)size)))
        return NULL;
    Py_INCREF(bytes);
    self->bytes = bytes;
    return Py_BuildValue("");
}

static PyObject *handle_borrow(PyObject *object, PyObject *args) {
    Handle *self = (Handle *)object;
    PyObject *lend;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "On", &lend, &count) || !is_idle(self))
        return NULL;
    if (count < 0 || self->loans.lend || self->model->document.proto)
        return PyErr_Format(PyExc_ValueError, "tensors are lent once, before the model is loaded");
    loans_open(&self->loans, lend, (size_t)count);
    self->model->document.lender = &self->loans.lender;
    return Py_BuildValue("");
}

typedef onnxfix_status (*WithOptions)(onnxfix_model *model, const char *const *options);

static PyObject *run_with_options(Handle *self, PyObject *args, WithOptions function) {
    PyObject *tuple, *progress;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &tuple, &progress))
        return NULL;
    Py_ssize_t count = PyTuple_Size(tuple);
    char **options = (char **)PyMem_Malloc((size_t)(count + 1) * sizeof *options);
    if (!options)
        return PyErr_NoMemory();
    options[count] = NULL;
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < count; i++)
        ok = PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &options[i], NULL) == 0;
    ok = ok && begin(self, progress) && end(self, function(self->model, (const char **)options));
    PyMem_Free((void *)options);
    PyObject *changes = ok ? changes_to_python(self->model) : NULL;
    return changes ? Py_BuildValue("(NN)", changes, findings_to_python(self->model)) : NULL;
}

static PyObject *handle_fix(PyObject *object, PyObject *args) {
    return run_with_options((Handle *)object, args, onnxfix_fix);
}

static PyObject *handle_check(PyObject *object, PyObject *args) {
    return run_with_options((Handle *)object, args, onnxfix_check);
}

static onnxfix_status adopt_export_opset(onnxfix_model *model, const char *const *options) {
    return model_run(model, run_adopt_export_opset, (const void *)options);
}

static PyObject *handle_adopt_export_opset(PyObject *object, PyObject *args) {
    return run_with_options((Handle *)object, args, adopt_export_opset);
}

static PyObject *handle_save(PyObject *object, PyObject *args) {
    Handle *self = (Handle *)object;
    const char *path;
    int layout;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "yiO", &path, &layout, &progress) || !begin(self, progress) ||
        !end(self, onnxfix_save(self->model, path, (onnxfix_layout)layout)))
        return NULL;
    return Py_BuildValue("y", self->model->data_path);
}

typedef struct Buffer {
    char *data;
    size_t size;
} Buffer;

static void run_measure(onnxfix_model *model, const void *buffer) {
    ((Buffer *)buffer)->size = document_size(&model->document);
}

static void run_serialize(onnxfix_model *model, const void *argument) {
    const Buffer *buffer = argument;
    document_serialize(&model->document, buffer->data, buffer->size);
}

static PyObject *handle_to_bytes(PyObject *object, PyObject *unused) {
    (void)unused;
    Handle *self = (Handle *)object;
    Buffer buffer = {0};
    if (!handle_run(self, NULL, run_measure, &buffer))
        return NULL;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)buffer.size);
    if (!bytes)
        return NULL;
    buffer.data = PyBytes_AsString(bytes);
    if (!handle_run(self, NULL, run_serialize, &buffer))
        Py_CLEAR(bytes);
    return bytes;
}

static void run_summarize(onnxfix_model *model, const void *result) {
    Summary summary = summarize(&model->document);
    hold_gil(model);
    *(PyObject **)result = summary_to_python(model->document.proto, &summary);
}

static void run_outline(onnxfix_model *model, const void *result) {
    Text outline = document_outline(&model->document);
    hold_gil(model);
    *(PyObject **)result = PyBytes_FromStringAndSize(outline.data, (Py_ssize_t)outline.length);
}

static PyObject *describe(Handle *self, Operation operation) {
    PyObject *result = NULL;
    handle_run(self, NULL, operation, (const void *)&result);
    return result;
}

static PyObject *handle_summary(PyObject *object, PyObject *unused) {
    (void)unused;
    return describe((Handle *)object, run_summarize);
}

static PyObject *handle_outline(PyObject *object, PyObject *unused) {
    (void)unused;
    return describe((Handle *)object, run_outline);
}

typedef struct BlobCopy {
    const Blob *blob;
    char *data;
} BlobCopy;

static void run_read_blob(onnxfix_model *model, const void *argument) {
    const BlobCopy *copy = argument;
    const Blob *blob = copy->blob;
    if (blob->problem)
        trap_fail_with(&model->trap, ONNXFIX_CANNOT_READ, blob->problem);
    store_read(&model->document.store, blob->source, blob->offset, copy->data, (size_t)blob->size);
}

static PyObject *handle_read_blob(PyObject *object, PyObject *number) {
    Handle *self = (Handle *)object;
    size_t index = PyLong_AsSize_t(number);
    if (PyErr_Occurred() || !is_idle(self))
        return NULL;
    const Store *store = &self->model->document.store;
    if (index >= store->blobs.count)
        return PyErr_Format(PyExc_IndexError, "the model has no blob %zu", index);
    const Blob *blob = store->blobs.items[index];
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, blob->problem ? 0 : (Py_ssize_t)blob->size);
    if (!bytes)
        return NULL;
    BlobCopy copy = {blob, PyBytes_AsString(bytes)};
    if (!begin(self, NULL) || !end(self, model_run_behind(self->model, run_read_blob, &copy)))
        Py_CLEAR(bytes);
    return bytes;
}

static PyMethodDef handle_methods[] = {
    {"load", handle_load, METH_VARARGS, NULL},
    {"load_bytes", handle_load_bytes, METH_O, NULL},
    {"borrow", handle_borrow, METH_VARARGS, NULL},
    {"outline", handle_outline, METH_NOARGS, NULL},
    {"read_blob", handle_read_blob, METH_O, NULL},
    {"fix", handle_fix, METH_VARARGS, NULL},
    {"check", handle_check, METH_VARARGS, NULL},
    {"adopt_export_opset", handle_adopt_export_opset, METH_VARARGS, NULL},
    {"save", handle_save, METH_VARARGS, NULL},
    {"to_bytes", handle_to_bytes, METH_NOARGS, NULL},
    {"summary", handle_summary, METH_NOARGS, NULL},
    {"close", handle_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot handle_slots[] = {
    {Py_tp_new, (void *)handle_new},
    {Py_tp_dealloc, (void *)handle_dealloc},
    {Py_tp_methods, handle_methods},
    {0},
};

static PyType_Spec handle_spec = {"onnxfix._core.Handle", sizeof(Handle), 0, Py_TPFLAGS_DEFAULT,
                                  handle_slots};

static PyObject *finding_codes(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return codes_to_python();
}

static PyObject *find_stable_abi(PyObject *module, PyObject *args) {
    (void)module;
    const char *library;
    return PyArg_ParseTuple(args, "y", &library) ? PyBool_FromLong(stable_abi_find(library)) : NULL;
}

static PyMethodDef functions[] = {{"find_stable_abi", find_stable_abi, METH_VARARGS, NULL},
                                  {"finding_codes", finding_codes, METH_NOARGS, NULL},
                                  {"list_lowerings", list_lowerings, METH_NOARGS, NULL},
                                  {"list_runtimes", list_runtimes, METH_NOARGS, NULL},
                                  {0}};

static PyMethodDef *const families[] = {
#define FAMILY(name) name##_functions,
#include "binding/families.def"
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "onnxfix._core", .m_size = -1,
                                 .m_methods = functions};

static bool add(PyObject *module, const char *name, PyObject *value) {
    if (value && PyModule_AddObject(module, name, value) == 0)
        return true;
    Py_XDECREF(value);
    return false;
}

PyMODINIT_FUNC PyInit__core(void) { /* NOLINT: CPython looks for this name */
    PyObject *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
    failure = PyErr_NewException("onnxfix._core.Failure", NULL, NULL);
    Py_XINCREF(failure);
    handle_type = PyType_FromSpec(&handle_spec);
    Py_XINCREF(handle_type);
    bool ok = add(module, "Failure", failure) && add(module, "Handle", handle_type);
    for (size_t i = 0; ok && i < COUNT_OF(families); i++)
        ok = PyModule_AddFunctions(module, families[i]) == 0;
    if (!ok)
        Py_CLEAR(module);
    return module;
}
