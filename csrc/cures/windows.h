/* What the cures of convolutions and pools share. */
#pragma once

#include "cures/cures.h"
#include "lower/pool.h"

/* Writes out the kernel_shape of a convolution. False if it, the input's rank or a type is unknown.
 */
bool write_kernel_shape(Node *node);
/* The windows of a pool or Conv. False also if the padding is negative or depends on the run. */
bool read_windows(Node *node, Pool *pool);
/* Writes every attribute of the windows, with `reach` for the padding at the end. */
void write_windows(Node *node, const Pool *pool);
/* The same operator and attributes on other inputs, but with these windows. */
Value *build_windowed(Builder *b, const Node *node, Values inputs, const Pool *pool);

bool is_padded(const Pool *pool);
/* Moves the padding from the windows into `x`; with `keeps_even`, only what one side has more.
 * NULL for `filler` repeats the edge. */
Value *pad_beforehand(Builder *b, Value *x, Pool *pool, bool keeps_even, Value *filler);
/* What one element of the kernel meets along an axis that is padded already. */
Value *build_tap(Builder *b, Value *x, int axis, const Window *window, int64_t index);
/* Adds one number for each channel. `bias` may be NULL. */
Value *add_channel_bias(Builder *b, Value *x, Value *bias, int rank);
/* Equal parts of `x`, which may be NULL. Unlike slices, they fold without growing the file. */
void split_evenly(Builder *b, Value *x, int axis, int count, int64_t size, Value **parts);
/* Puts `step` - 1 zeros between the elements of an axis. */
Value *spread_axis(Builder *b, Value *x, int axis, int64_t step);

/* A cure for ConvTranspose that goes after those which it shares with Conv. */
bool transpose_to_convolution(Node *node, const Attempt *attempt);

/* What a p-norm sums, in float32 or wider, and the norm from those sums. */
Value *build_norm_terms(Builder *b, Value *x, double p);
Value *build_norm_root(Builder *b, Value *sums, double p, int dtype);
