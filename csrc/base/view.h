/* Weights that are changed only as they are written out.
 *
 * Exporters put a Transpose before nearly every weight of a transformer, and a BatchNormalization
 * after nearly every convolution. Computing those at once would send the whole model through a
 * temporary file. The base of a view is never a view itself, and nothing is read until needed. */
#pragma once

#include "base/store.h"

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The matrix has `rows` rows, of elements `width` bytes wide. */
Source *view_transposed(Store *store, const Blob *matrix, size_t rows, size_t width);

/* Each `run` of float32 elements is multiplied by the next of `factors`, which are copied. Returns
 * NULL if a product is not finite. */
Source *view_scaled(Store *store, const Blob *floats, const float *factors, size_t run);
