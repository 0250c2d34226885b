/* The tables of opset conversion, from which docs/opsets.md is generated. */
#include "binding/binding.h"

/* Takes over the reference to `item`, which may be NULL after a failure. */
static bool append(PyObject *list, PyObject *item) {
    bool added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return added;
}

PyObject *list_lowerings(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *rows = PyList_New(0);
    for (Op op = OP_Unknown + 1; rows && op < STANDARD_OP_END; op++)
        for (const Schema *schema = schema_at(op, op_since(op)); rows && schema;
             schema = schema_after(schema)) {
            const Lowering *row = find_lowering(op, schema->since);
            if (!append(rows, Py_BuildValue("(siiz)", op_name(op), schema->since,
                                            row ? row->lowest : 0, row ? row->limits : NULL)))
                Py_CLEAR(rows);
        }
    return rows;
}
