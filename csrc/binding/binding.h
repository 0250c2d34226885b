#pragma once

#define PY_SSIZE_T_CLEAN
#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x03090000
#endif
#include <Python.h>

#include "api/model.h"

/* For the "O&" of PyArg_ParseTuple: stores the Words in a bytes object, or None. */
int to_words(PyObject *object, void *words);

/* Each returns a new reference, or NULL with an exception set. */

/* Text from a file may be anything, so undecodable bytes become surrogates. NULL gives None. */
PyObject *text_to_python(const char *text);
typedef PyObject *(*Converter)(const void *item);
PyObject *list_of(const void *items, size_t count, size_t size, Converter convert);
#define LIST_OF_VEC(vec, convert)                                                                  \
    list_of((const void *)(vec).items, (vec).count, sizeof *(vec).items, convert)
/* The Converter for an array of strings. */
PyObject *text_item_to_python(const void *item);
PyObject *codes_to_python(void);
PyObject *list_runtimes(PyObject *module, PyObject *unused);
PyObject *list_lowerings(PyObject *module, PyObject *unused);
PyObject *findings_to_python(const onnxfix_model *model);
PyObject *changes_to_python(const onnxfix_model *model);
PyObject *summary_to_python(const Pb__Model *proto, const Summary *summary);
