/* Axes, indices and parts of shapes, for adapters. The builder is in the dialect. */
#pragma once

#include "lower/lower.h"

#define NEEDS_RANK "the rank of its input must be known"

/* The non-negative form of `axis`, or -1 if the rank is unknown or does not have it. */
int axis_within(int64_t axis, int rank);
/* Rewrites a negative axis, or list of axes, in an attribute. Returns why it cannot, or NULL. */
const char *count_axes_from_front(Node *node, const char *attribute, int rank);

/* The sizes of the axes from `first` up to, but without, `end`. The rank of `x` is known. */
Value *build_sizes_between(Builder *b, Value *x, int first, int end);
/* Reshapes to run-time sizes, where 0 means 0. */
Value *build_reshape_exactly(Builder *b, Value *x, Value *shape);
/* Two dimensions: the axes before `axis`, and the rest. */
Value *build_matrix(Builder *b, Value *x, int axis);
/* The part of `x` from `start` to `end` along one axis. */
Value *build_span(Builder *b, Value *x, int axis, int64_t start, int64_t end);
/* The last element of an axis first. */
Value *build_reversed(Builder *b, Value *x, int axis);
/* Each element's position along `axis`, as int64 with size 1 on the other axes. */
Value *build_positions(Builder *b, Value *x, int axis);
/* Adds `size`, which is int64, to the negative indices. The result is int64. */
Value *build_from_front(Builder *b, Value *indices, Value *size);
/* Whether every element is known not to be negative. */
bool is_never_negative(const Value *indices);

/* The length of the index tuples of GatherND or ScatterND; 0 unless it and the ranks are known. */
int tuple_length(const Node *node);
#define KNOWN_TUPLES "the ranks and the length of the index tuples must be known"
#define NEEDS_TUPLES "the ranks of its inputs and the length of its index tuples must be known"
/* What GatherND's index tuples, of `length` items, point at among the leading axes of `data`. */
Value *build_tuple_offsets(Builder *b, Value *data, Value *tuples, int length);
/* What GatherElements' indices point at among all the elements of `data`. */
Value *build_element_offsets(Builder *b, Value *data, Value *indices, int axis);

/* The running `op` of `values` along an axis, in a number of steps that grows with the logarithm
 * of `length`. With `keys`, which are sorted along that axis, it starts anew at each new key. */
Value *build_running(Builder *b, Op op, Value *values, Value *keys, int axis, Dim length);
