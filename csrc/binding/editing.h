/* The requests that onnxfix._graph makes of the editor.
 *
 * Nodes, values and graphs cross as numbers, which are checked on the way in. A request runs with
 * the GIL, and may unwind at any point at which it owns no Python object.
 */
#pragma once

#include "binding/handle.h"
#include "surgery/edit.h"

typedef onnxfix_status (*Runner)(onnxfix_model *model, Operation operation, const void *argument);
/* Starts with the GIL. False means that an exception is set. */
bool handle_run_through(Handle *self, Runner runner, Operation operation, const void *argument);

typedef struct Request {
    const onnxfix_model *model;
    Editor *editor;
    Arena *scratch;
    uint32_t generation;
    PyObject *arguments;
    Py_ssize_t taken;
} Request;

/* A table of them ends with an empty row. A query has `answer`, and an edit has `apply`. */
typedef struct RequestKind {
    const char *name;
    PyObject *(*answer)(Request *request);
    uint64_t (*apply)(Request *request); /* returns the number of what it made, or 0 */
} RequestKind;

extern const RequestKind graph_queries[], graph_edits[];

/* Unwinds if a Python exception is set. */
void check_python(const Request *request);
/* The next argument, borrowed. */
PyObject *take(Request *request);
int64_t as_int(const Request *request, PyObject *object);
int take_dtype(Request *request);
/* These give NULL for None. */
const char *as_text(const Request *request, PyObject *object);
Value *as_optional_value(const Request *request, PyObject *object);
Value *as_value(const Request *request, PyObject *object);
Node *as_node(const Request *request, PyObject *object);
/* 0 is the main graph. */
Graph *as_graph(const Request *request, PyObject *object);

/* 0 for NULL. A graph has the number of its exit. */
uint64_t node_number(const Request *request, const Node *node);
uint64_t value_number(const Request *request, const Value *value);
