/* The runtimes' tables, for the docs and their tests. */
#include "binding/binding.h"

static PyObject *convert_release(const void *item) {
    const Release *row = item;
    return Py_BuildValue("(siiii)", row->version, row->lowest_opset, row->highest_opset,
                         row->preferred_opset, row->highest_ir);
}

static PyObject *convert_support(const void *item) {
    const Support *row = item;
    return Py_BuildValue("(ss)", row->releases, row->operators);
}

static PyObject *convert_limit(const void *item) {
    const Limit *row = item;
    return Py_BuildValue("(ssizs)", row->operators, row->releases, (int)row->effect, row->when,
                         row->why);
}

/* Each kind of row starts with a string, which the last row lacks. */
static PyObject *rows_to_python(const void *rows, size_t size, Converter convert) {
    size_t count = 0;
    while (*(const char *const *)((const char *)rows + count * size))
        count++;
    return list_of(rows, count, size, convert);
}

PyObject *list_runtimes(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && runtime_at(i); i++) {
        const Runtime *runtime = runtime_at(i);
        PyObject *item = Py_BuildValue(
            "{sssNsNsNszsN}", "name", runtime->name, "releases",
            rows_to_python(runtime->releases, sizeof(Release), convert_release), "support",
            rows_to_python(runtime->support, sizeof(Support), convert_support), "limits",
            rows_to_python(runtime->limits, sizeof(Limit), convert_limit), "chips", runtime->chips,
            "enforces_opsets", PyBool_FromLong(runtime->enforces_opsets));
        if (!item || PyList_Append(list, item) < 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}
