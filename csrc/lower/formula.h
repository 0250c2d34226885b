/* What decompositions into arithmetic are written with. */
#pragma once

#include "lower/positions.h"

#define PI 3.14159265358979323846

/* Why the node cannot be taken apart, or NULL. It must be sound, and have known element types, and
 * known ranks for those of its first `ranked` inputs that are present. */
const char *unfit_for_formula(const Node *node, int ranked);

static inline bool output_is_used(const Node *node, int index) {
    return node_output(node, index) && node_output(node, index)->uses;
}

/* The type to accumulate in: float64 for itself, and float32 for the narrower floats. */
static inline int working_float(int dtype) {
    return dtype == DT_DOUBLE ? DT_DOUBLE : DT_FLOAT;
}

/* The type in which every runtime can calculate with an integer type. Casting there and back keeps
 * all bits. Any other type is returned as it is. */
int working_integer(int dtype);

/* The size of an axis, or -1 if it is not a known number. A negative axis counts from the end. */
int64_t fixed_size(const Value *x, int axis);
/* The value of a single integer that is never negative, or -1 if it is not a known number. */
int64_t fixed_count(const Value *count);
/* `first`, `first` + 1, and so on up to, but without, `end`. In the scratch arena. */
Ints axes_between(Builder *b, int first, int end);

Value *times_number(Builder *b, Value *x, double number);
Value *plus_number(Builder *b, Value *x, double number);
Value *over_number(Builder *b, Value *x, double number);
/* Where, for every arithmetic type. */
Value *select_where(Builder *b, Value *condition, Value *if_true, Value *if_false);

/* Counts are int64 vectors of one element. These give constants for constants. */
Value *count_of(Builder *b, int64_t number);
Value *count_from(Builder *b, Value *scalar); /* of any integer type */
Value *count_sum(Builder *b, Value *x, int64_t number);
Value *count_difference(Builder *b, Value *x, Value *y);
Value *count_product(Builder *b, Value *x, Value *y);
Value *count_quotient(Builder *b, Value *x, Value *y);
/* The number of elements along the axes from `first` up to, but without, `end`. */
Value *count_along(Builder *b, Value *x, int first, int end);
/* The int64 vector 0, 1, ... up to, but without, `count`. */
Value *positions_below(Builder *b, Value *count);
/* Keeps the first `kept` axes, and regroups the rest into `counts`, any of which may be 0. */
Value *regroup(Builder *b, Value *x, int kept, Values counts);
/* The part of an axis between two counts. A NULL `end` is the end of the axis. */
Value *slice_between(Builder *b, Value *x, int axis, Value *start, Value *end);
/* Transposes, unless the order is the present one. */
Value *reorder_axes(Builder *b, Value *x, Ints order);
/* Moves one axis of a value of known rank, keeping the others in order. */
Value *move_axis(Builder *b, Value *x, int from, int to);
/* Lengthens an axis of a value of known rank by two counts. */
Value *pad_axis(Builder *b, Value *x, int axis, Value *before, Value *after, double filler);
