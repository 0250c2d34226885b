/* Arithmetic on sizes and pixel positions, in forms that old runtimes have kernels for. */
#pragma once

#include "lower/formula.h"

/* The number takes the element type of `x`. An offset of 0 makes no node. */
Value *offset_by(Builder *b, Value *x, double number);
Value *at_least(Builder *b, Value *x, double number); /* floats only */
Value *positive_part(Builder *b, Value *integers);
Value *rounded_down(Builder *b, Value *x);
Value *rounded_up(Builder *b, Value *x);
Value *clamped(Builder *b, Value *x, Value *low, Value *high);

/* A constant in place of a value whose elements inference knows. */
Value *as_constant_if_known(Builder *b, Value *x);
/* One element of a vector, as a scalar. */
Value *element_at(Builder *b, Value *vector, int index);
/* 0, 1, ... up to, but without, the int64 scalar `count`. */
Value *positions(Builder *b, Value *count, int dtype);
/* Appends `count` axes of size 1 to a value of rank `rank`. */
Value *with_trailing_axes(Builder *b, Value *x, int rank, int count);

/* A list with `parts` entries for each of `axes`, made into one for all `rank` axes. `others` is
 * such a full list, and supplies the rest. NULL if an axis is out of range. */
Value *list_for_all_axes(Builder *b, Value *list, Ints axes, int rank, int parts, Value *others);
/* A constant vector of `count` equal numbers. */
Value *repeated(Builder *b, int dtype, int count, double number);

/* Keys' cubic kernel with coefficient `a`, for distances up to 1, and from 1 to 2. */
Value *near_cubic_weight(Builder *b, Value *distance, double a);
Value *far_cubic_weight(Builder *b, Value *distance, double a);
