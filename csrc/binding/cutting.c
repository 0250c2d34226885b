#include "api/cutting.h"

#include "binding/handle.h"

static PyObject *run(Handle *self, PyObject *progress, Operation operation, CutCall call) {
    Arena answers = {.trap = self->model ? &self->model->trap : NULL};
    Names answer = {0};
    call.answers = &answers;
    call.answer = &answer;
    PyObject *result = NULL;
    if (handle_run(self, progress, operation, &call))
        result = LIST_OF_VEC(answer, text_item_to_python);
    arena_free(&answers);
    return result;
}

static PyObject *cut(PyObject *module, PyObject *args) {
    (void)module;
    Handle *self;
    PyObject *progress;
    CutCall call = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O", to_handle, &self, to_words, &call.inputs, to_words,
                          &call.outputs, &progress))
        return NULL;
    return run(self, progress, run_cut, call);
}

static PyObject *save_part(PyObject *module, PyObject *args) {
    (void)module;
    Handle *self;
    CutCall call = {0};
    int prune_inputs;
    if (!PyArg_ParseTuple(args, "O&O&O&O&py", to_handle, &self, to_words, &call.inputs, to_words,
                          &call.outputs, to_words, &call.types, &prune_inputs, &call.path))
        return NULL;
    call.prune_inputs = prune_inputs;
    const Pb__Model *whole = self->model ? self->model->document.proto : NULL;
    PyObject *inputs = run(self, NULL, run_save_part, call);
    if (self->model)
        self->model->document.proto = whole;
    return inputs;
}

PyMethodDef cutting_functions[] = {
    {"cut", cut, METH_VARARGS, NULL}, {"save_part", save_part, METH_VARARGS, NULL}, {0}};
