/* The module functions behind `explain`. onnxfix._core.pyi describes their results. */
#include "api/tracing.h"

#include "binding/handle.h"

static PyObject *convert_place(const Place *place) {
    return Py_BuildValue("(NNNN)", text_to_python(place->node), text_to_python(place->op),
                         text_to_python(place->module), text_to_python(place->source));
}

static PyObject *convert_hop(const void *item) {
    const Hop *hop = item;
    return Py_BuildValue("(NN)", text_to_python(hop->node), text_to_python(hop->op));
}

static PyObject *convert_trail(const void *item) {
    const Trail *trail = item;
    return Py_BuildValue(
        "{ss sN ss si sN sL sN sN sN sN sN sN sN sN sN}", "kind", trail->kind, "value",
        text_to_python(trail->value), "question", trail->question, "index", trail->index, "size",
        text_to_python(trail->size), "bound", (long long)trail->bound, "root_value",
        text_to_python(trail->root_value), "root_trait", text_to_python(trail->root_trait),
        "root_size", text_to_python(trail->root_size), "operand", text_to_python(trail->operand),
        "detail", text_to_python(trail->detail), "place", convert_place(&trail->place), "via",
        convert_place(&trail->via), "path", LIST_OF_VEC(trail->path, convert_hop), "sides",
        LIST_OF_VEC(trail->sides, convert_trail));
}

static PyObject *convert_account(const void *item) {
    const Account *account = item;
    PyObject *shape = account->shape ? list_of((const void *)account->shape, (size_t)account->rank,
                                               sizeof *account->shape, text_item_to_python)
                                     : text_to_python(NULL);
    return Py_BuildValue(
        "{sN sN sN sN sN si sN sN}", "value", text_to_python(account->value), "type",
        text_to_python(account->type), "dtype", text_to_python(account->dtype), "shape", shape,
        "place", convert_place(&account->place), "disagreement", account->disagreement, "declared",
        text_to_python(account->declared), "causes", LIST_OF_VEC(account->causes, convert_trail));
}

static PyObject *explain_values(PyObject *module, PyObject *args) {
    (void)module;
    Handle *self;
    PyObject *progress;
    Words names;
    if (!PyArg_ParseTuple(args, "O&O&O", to_handle, &self, to_words, &names, &progress))
        return NULL;
    Arena arena = {.trap = self->model ? &self->model->trap : NULL};
    Accounts accounts = {0};
    PyObject *result = NULL;
    if (handle_run(self, progress, run_explain, &(ExplainCall){names, &arena, &accounts}))
        result = LIST_OF_VEC(accounts, convert_account);
    arena_free(&arena);
    return result;
}

static PyObject *list_doubtful_outputs(PyObject *module, PyObject *args) {
    (void)module;
    Handle *self;
    PyObject *progress;
    if (!PyArg_ParseTuple(args, "O&O", to_handle, &self, &progress))
        return NULL;
    Arena arena = {.trap = self->model ? &self->model->trap : NULL};
    Names names = {0};
    PyObject *result = NULL;
    if (handle_run(self, progress, run_screen_outputs, &(ScreenCall){&arena, &names}))
        result = LIST_OF_VEC(names, text_item_to_python);
    arena_free(&arena);
    return result;
}

static PyObject *convert_rule(const void *item) {
    const Rule *rule = *(const Rule *const *)item;
    return Py_BuildValue("(sizizz)", rule->code, (int)rule->severity, rule->severities,
                         (int)rule->fixable, rule->fixable_when, rule->explanation);
}

static const Rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "rules/rules.def"
};

static PyObject *optional_codes(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    const char *codes[COUNT_OF(rules)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i]->is_optional)
            codes[count++] = rules[i]->code;
    return list_of((const void *)codes, count, sizeof *codes, text_item_to_python);
}

static PyObject *list_rules(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return list_of((const void *)rules, COUNT_OF(rules), sizeof(const Rule *), convert_rule);
}

PyMethodDef tracing_functions[] = {
    {"explain_values", explain_values, METH_VARARGS, NULL},
    {"list_doubtful_outputs", list_doubtful_outputs, METH_VARARGS, NULL},
    {"optional_codes", optional_codes, METH_NOARGS, NULL},
    {"list_rules", list_rules, METH_NOARGS, NULL},
    {0}};
