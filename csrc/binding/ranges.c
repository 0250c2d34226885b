/* What a model asks of its inputs, for those who generate them. */
#include "analysis/ranges.h"
#include "binding/handle.h"

typedef struct Request {
    PyObject *trials; /* a tuple of (name, native int64 sizes, flag) */
    PyObject **result;
} Request;

typedef struct InputRow {
    const Value *value;
    InputRange range;
} InputRow;

static PyObject *int_to_python(const void *item) {
    return PyLong_FromLongLong(*(const int64_t *)item);
}

static PyObject *dim_to_python(const void *item) {
    int64_t size = 0;
    return dim_value(*(const Dim *)item, &size) ? int_to_python(&size) : text_to_python(NULL);
}

static PyObject *list_or_none(const void *items, int64_t count, size_t size, Converter convert) {
    return items ? list_of(items, (size_t)count, size, convert) : text_to_python(NULL);
}

static PyObject *row_to_python(const void *item) {
    const InputRow *row = item;
    const Type *type = &row->value->type;
    int sequences = 0;
    for (; type->element; type = type->element)
        sequences += type->kind == TYPE_SEQUENCE;
    bool is_tensor = type->kind == TYPE_TENSOR && type->dtype && sequences <= 1;
    return Py_BuildValue(
        "(NNNiIddN)", text_to_python(row->value->name),
        text_to_python(is_tensor ? dtype_name(type->dtype) : NULL),
        list_or_none((const void *)type->dims, type->rank, sizeof(Dim), dim_to_python), sequences,
        row->range.roles, row->range.low, row->range.high,
        list_or_none(row->range.exact, row->range.count, sizeof(int64_t), int_to_python));
}

/* NULL means that an exception is set. */
static TrialInput *read_trials(Arena *arena, PyObject *tuple, size_t count) {
    TrialInput *trials = NEW_ARRAY(arena, TrialInput, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *sizes = NULL;
        Py_ssize_t bytes = 0;
        long long flag = 0;
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "(yy#L)", &trials[i].name, &sizes,
                         &bytes, &flag))
            return NULL;
        size_t rank = (size_t)bytes / sizeof(int64_t);
        rank = rank > MAX_RANK ? MAX_RANK + 1 : rank;
        trials[i].shape = (Ints){COPY_ARRAY(arena, int64_t, sizes, rank), (int)rank};
        trials[i].flag = flag;
    }
    return trials;
}

static void run_survey(onnxfix_model *model, const void *argument) {
    const Request *request = argument;
    hold_gil(model);
    size_t count = (size_t)PyTuple_Size(request->trials);
    const TrialInput *trials = read_trials(&model->work, request->trials, count);
    if (!trials)
        return;
    release_gil(model);
    Ir *ir = model_open(model);
    infer_trial(ir, trials, count);
    Verdict verdict = judge_trial(ir);
    InputRow *rows = NEW_ARRAY(ir->arena, InputRow, ir->graph->inputs.count + 1);
    for (size_t i = 0; i < ir->graph->inputs.count; i++)
        rows[i] = (InputRow){ir->graph->inputs.items[i], input_range(ir->graph->inputs.items[i])};

    hold_gil(model);
    *request->result = Py_BuildValue(
        "(NLNdN)", PyBool_FromLong(!verdict.node), (long long)verdict.progress,
        list_of(verdict.sizes.items, verdict.sizes.count, sizeof(int64_t), int_to_python),
        verdict.largest, list_of(rows, ir->graph->inputs.count, sizeof *rows, row_to_python));
}

static PyObject *survey_inputs(PyObject *module, PyObject *arguments) {
    (void)module;
    Handle *handle = NULL;
    PyObject *result = NULL;
    Request request = {.result = &result};
    if (!PyArg_ParseTuple(arguments, "O&O!", to_handle, &handle, &PyTuple_Type, &request.trials))
        return NULL;
    return handle_run(handle, NULL, run_survey, &request) ? result : NULL;
}

PyMethodDef ranges_functions[] = {{"survey_inputs", survey_inputs, METH_VARARGS, NULL}, {0}};
