/* Weights that stay in torch's tensors. Nothing here is compiled or linked against libtorch. */
#pragma once

#define PY_SSIZE_T_CLEAN
#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x03090000
#endif
#include <Python.h>

#include "io/document.h"
#include "torch/strided.h"

/* Every function here needs the GIL. Those that return text return why they failed, or NULL. */

/* Looks for the stable ABI in a library that is already loaded, and in those that it needs. */
bool stable_abi_find(const char *library);
/* Sets `*handle`, which keeps the layout's pointers valid, even when it fails. */
const char *stable_abi_borrow(PyObject *tensor, void **handle, Layout *layout);
void stable_abi_return(void *handle);

/* The capsule stays the owner. DLPack does not tell `room`, which is left as it is. */
const char *dlpack_borrow(PyObject *capsule, Layout *layout);

/* A part of a tensor, or all of it, that can be read for now without the GIL. */
typedef struct Piece {
    const struct Loan *loan; /* NULL if none is held */
    uint64_t start;          /* in bytes of the whole tensor */
    Strided strided;
    PyObject *owner;
    void *handle;
} Piece;

/* Tensors that a Python function lends by number; onnxfix._core.pyi describes it. */
typedef struct Loans {
    Lender lender;
    PyObject *lend;
    Piece pieces[2]; /* the core compares two tensors at a time */
    int last_read;
} Loans;

void loans_open(Loans *loans, PyObject *lend, size_t count);
/* Call it after each operation: torch may then move a storage, as share_memory_ does. */
void loans_return(Loans *loans);
void loans_close(Loans *loans);
