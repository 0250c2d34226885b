/* What the reader learned of a model's files. */
#include "binding/handle.h"

static const Document *document_of(PyObject *arguments) {
    Handle *handle = NULL;
    if (!PyArg_ParseTuple(arguments, "O&", to_handle, &handle))
        return NULL;
    if (handle->model && !handle->busy)
        return &handle->model->document;
    PyErr_SetString(PyExc_ValueError, "the model is closed or in use");
    return NULL;
}

static PyObject *refusal_code(PyObject *module, PyObject *arguments) {
    (void)module;
    const Document *document = document_of(arguments);
    return document ? text_to_python(document->refusal_code) : NULL;
}

static PyObject *describe_data_files(PyObject *module, PyObject *arguments) {
    (void)module;
    const Document *document = document_of(arguments);
    if (!document)
        return NULL;
    return Py_BuildValue("(NN)", text_to_python(document->data_problem),
                         PyBool_FromLong(document->has_linked_data));
}

PyMethodDef reading_functions[] = {{"refusal_code", refusal_code, METH_VARARGS, NULL},
                                   {"describe_data_files", describe_data_files, METH_VARARGS, NULL},
                                   {0}};
