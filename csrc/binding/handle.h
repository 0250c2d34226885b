/* The Python object that owns a model, and how to work on it. */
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
    bool busy, may_release;
} Handle;

/* For the "O&" of PyArg_ParseTuple: stores a Handle *. */
int to_handle(PyObject *object, void *handle);

/* Runs an operation without the GIL. False means that an exception is set. */
bool handle_run(Handle *self, PyObject *progress, Operation operation, const void *argument);

/* An operation holds the GIL for the parts that touch Python objects. It may end either way. */
void hold_gil(const onnxfix_model *model);
void release_gil(const onnxfix_model *model);
/* For work that is mostly too short to be worth the wait to get the GIL back. */
void release_gil_if_long(const onnxfix_model *model);

/* Each family is a file's table of module functions, whose first argument is a handle. */
#define FAMILY(name) extern PyMethodDef name##_functions[];
#include "binding/families.def"
#undef FAMILY
