/* What `info` shows beyond the summary; onnxfix._core.pyi describes the results. */
#include "analysis/cost.h"
#include "analysis/weights.h"
#include "binding/handle.h"
#include "passes/passes.h"

static PyObject *convert_weight(const void *item) {
    const Weight *weight = item;
    return Py_BuildValue("(zLL)", dtype_name(weight->dtype), (long long)weight->elements,
                         (long long)weight->bytes);
}

static void run_measure_weights(onnxfix_model *model, const void *result) {
    Weights weights = list_weights(&model->document);
    long long file = file_bytes(&model->document), external = external_bytes(&model->document);
    hold_gil(model);
    *(PyObject **)result =
        Py_BuildValue("(NLL)", LIST_OF_VEC(weights, convert_weight), file, external);
}

static PyObject *measure_weights(PyObject *module, PyObject *args) {
    (void)module;
    Handle *handle;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&", to_handle, &handle))
        handle_run(handle, NULL, run_measure_weights, (const void *)&result);
    return result;
}

static PyObject *convert_factor(const void *item) {
    const Factor *factor = item;
    return factor->expression ? text_to_python(factor->expression)
                              : PyLong_FromLongLong(factor->number);
}

static PyObject *convert_costs(const void *item);

static PyObject *convert_cost(const void *item) {
    const Cost *cost = item;
    return Py_BuildValue("(NNNNN)", text_to_python(cost->node), text_to_python(cost->op),
                         text_to_python(cost->problem), LIST_OF_VEC(cost->factors, convert_factor),
                         LIST_OF_VEC(cost->bodies, convert_costs));
}

static PyObject *convert_costs(const void *item) {
    return LIST_OF_VEC(*(const Costs *)item, convert_cost);
}

static PyObject *convert_assumed_size(const void *item) {
    const AssumedSize *assumed = item;
    return Py_BuildValue("(NL)", text_to_python(assumed->name), (long long)assumed->size);
}

typedef struct Request {
    PyObject *settings; /* a tuple of bytes */
    PyObject *result;
} Request;

static bool are_numbers(Costs costs) {
    for (const Cost *cost = costs.items; costs.count--; cost++) {
        bool sound = !cost->problem && cost->bodies.count < 2;
        for (size_t i = 0; sound && i < cost->factors.count; i++)
            sound = !cost->factors.items[i].expression;
        if (!sound || (cost->bodies.count && !are_numbers(cost->bodies.items[0])))
            return false;
    }
    return true;
}

static void run_count_costs(onnxfix_model *model, const void *argument) {
    Request *request = (Request *)argument;
    hold_gil(model);
    Py_ssize_t count = PyTuple_Size(request->settings);
    const char **settings = NEW_ARRAY(&model->work, const char *, count + 1);
    for (Py_ssize_t i = 0; i < count; i++) {
        settings[i] = PyBytes_AsString(PyTuple_GetItem(request->settings, i));
        if (!settings[i])
            return;
    }
    release_gil(model);
    Options options = parse_options(&model->work, settings);
    Ir *ir = model_open(model);
    set_input_shapes(ir, options.input_shapes.items, options.input_shapes.count);
    infer_pinned(ir);
    Costs general = graph_costs(ir->graph);
    AssumedSizes assumed = are_numbers(general) ? (AssumedSizes){0} : infer_at_typical_sizes(ir);
    Costs typical = assumed.count ? graph_costs(ir->graph) : (Costs){0};
    hold_gil(model);
    request->result = Py_BuildValue("(NNN)", convert_costs(&general), convert_costs(&typical),
                                    LIST_OF_VEC(assumed, convert_assumed_size));
}

static PyObject *count_costs(PyObject *module, PyObject *args) {
    (void)module;
    Handle *handle;
    Request request = {0};
    if (PyArg_ParseTuple(args, "O&O!", to_handle, &handle, &PyTuple_Type, &request.settings))
        handle_run(handle, NULL, run_count_costs, &request);
    return request.result;
}

PyMethodDef costs_functions[] = {{"measure_weights", measure_weights, METH_VARARGS, NULL},
                                 {"count_costs", count_costs, METH_VARARGS, NULL},
                                 {0}};
