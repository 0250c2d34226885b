/* The Python object that owns a model, and the two ways to work on it. */
#pragma once

#include "binding/binding.h"
#include "torch/shim.h"

typedef struct Handle {
    PyObject ob_base;
    onnxfix_model *model;
    PyObject *bytes;       /* what the model was loaded from, if not a file */
    PyObject *progress;    /* borrowed, for the length of one call */
    PyThreadState *thread; /* while the GIL is released */
    Loans loans;
    bool busy;
} Handle;

/* For the "O&" of PyArg_ParseTuple: stores a Handle *. */
int to_handle(PyObject *object, void *handle);

/* Runs an operation without the GIL. False means that an exception is set. */
bool handle_run(Handle *self, PyObject *progress, Operation operation, const void *argument);
/* Keeps the GIL, for a short operation that reads no weights and makes Python objects. */
bool handle_run_locked(Handle *self, Operation operation, const void *argument);

/* Each family is a file's table of module functions, whose first argument is a handle. */
#define FAMILY(name) extern PyMethodDef name##_functions[];
#include "binding/families.def"
#undef FAMILY
