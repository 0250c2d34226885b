/* Arithmetic on the elements of shape computations. */
#pragma once

#include "ops/ops.h"

/* A float is followed only while it is a fraction that float32 holds exactly. */
Sym sym_of_element(DimPool *pool, const Tensor *tensor, int64_t index);
/* Stores it if it is a number. */
bool sym_to_element(Sym sym, Tensor *tensor, int64_t index);

Sym sym_subtract(Sym a, Sym b);
Sym sym_multiply(Sym a, Sym b);
Sym sym_divide(Sym a, Sym b);
Dim sym_floor(Sym sym);
Dim sym_ceil(Sym sym);

/* The product in float32, rounded down. NULL unless a fraction gives the same at every size. */
Dim scale_size(Dim size, float scale);

/* Element-wise operators, Cast and Where. */
void propagate_elementwise(Node *node, Tensor *out);
