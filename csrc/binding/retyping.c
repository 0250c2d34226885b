#include "api/retyping.h"
#include "binding/handle.h"

static PyObject *request_to_python(const void *item) {
    const TypeRequest *request = item;
    return Py_BuildValue("(sii)", dtype_name(request->old_dtype), request->is_input,
                         request->is_output);
}

/* The tuple keeps the names alive. */
static bool read_requests(PyObject *rows, RetypeJob *job) {
    for (size_t i = 0; i < job->count; i++) {
        TypeRequest *request = &job->requests[i];
        int side;
        if (!PyArg_Parse(PyTuple_GetItem(rows, (Py_ssize_t)i), "(yii)", &request->name, &side,
                         &request->dtype))
            return false;
        request->side = side == INPUT_SIDE || side == OUTPUT_SIDE ? (Side)side : EITHER_SIDE;
    }
    return true;
}

static PyObject *retype_values(PyObject *module, PyObject *args) {
    (void)module;
    Handle *handle;
    PyObject *rows, *progress, *result = NULL;
    if (!PyArg_ParseTuple(args, "O&O!O", to_handle, &handle, &PyTuple_Type, &rows, &progress))
        return NULL;
    RetypeJob job = {.count = (size_t)PyTuple_Size(rows)};
    job.requests = calloc(job.count + 1, sizeof *job.requests);
    if (!job.requests)
        return PyErr_NoMemory();
    if (read_requests(rows, &job) && handle_run(handle, progress, run_retype, &job))
        result =
            Py_BuildValue("(iNN)", job.changed,
                          list_of(job.requests, job.count, sizeof *job.requests, request_to_python),
                          LIST_OF_VEC(job.cautions, text_item_to_python));
    free(job.requests);
    return result;
}

PyMethodDef retyping_functions[] = {{"retype", retype_values, METH_VARARGS, NULL}, {0}};
