/* The steps of a fix, for finding the one that changed a model's results. */
#include "api/steps.h"

#include "binding/handle.h"

static PyObject *step_to_python(const void *item) {
    const Step *step = item;
    return Py_BuildValue("(ssNNNNNnn)", step->stage, step->changes, text_to_python(step->node),
                         text_to_python(step->op), text_to_python(step->module),
                         text_to_python(step->source), text_to_python(step->value),
                         (Py_ssize_t)step->stop, (Py_ssize_t)step->unconverted);
}

typedef struct Call {
    const char *options; /* each ends with a NUL, and so does an empty one after the last */
    Fuel *fuel;
} Call;

static void run_call(onnxfix_model *model, const void *argument) {
    const Call *call = argument;
    VEC(const char *) settings = {0};
    for (const char *option = call->options; *option; option += strlen(option) + 1)
        VEC_PUSH(&model->results, settings, option);
    VEC_PUSH(&model->results, settings, NULL);
    run_fix_in_steps(model, &(FuelledFix){settings.items, call->fuel});
}

static PyObject *fix_in_steps(PyObject *module, PyObject *args) {
    (void)module;
    Handle *handle;
    PyObject *bytes;
    char *options;
    Py_ssize_t size, last_stop;
    int wants_tail;
    if (!PyArg_ParseTuple(args, "O&Onp", to_handle, &handle, &bytes, &last_stop, &wants_tail) ||
        PyBytes_AsStringAndSize(bytes, &options, &size) < 0)
        return NULL;
    if (size && options[size - 1])
        return PyErr_Format(PyExc_ValueError, "each option ends with a NUL");
    Fuel fuel = {.last_stop = (size_t)last_stop, .wants_tail = wants_tail};
    if (!handle_run(handle, NULL, run_call, &(Call){options, &fuel}))
        return NULL;
    return list_of(fuel.steps.items, fuel.steps.count, sizeof(Step), step_to_python);
}

PyMethodDef steps_functions[] = {{"fix_in_steps", fix_in_steps, METH_VARARGS, NULL}, {0}};
