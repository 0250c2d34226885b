/* Discrete Fourier transforms in real arithmetic, with memory that is linear in the length. */
#pragma once

#include "lower/formula.h"

typedef struct Complex {
    Value *real, *imaginary; /* NULL for a real signal */
} Complex;

typedef struct Fourier {
    Builder *b;
    int dtype;
    int sign; /* of the exponent: -1 forwards, 1 backwards */
} Fourier;

/* The matrix exp(sign * 2 pi i * row * column / period). All three are counts. */
Complex fourier_matrix(Fourier f, Value *rows, Value *columns, Value *period);
/* The first `bins` terms of the unscaled transform of `length` points along the last axis. That
 * axis is no longer than `length`, and zeros complete it. The rank is known. */
Complex fourier_transform(Fourier f, Complex x, Value *length, Value *bins);
