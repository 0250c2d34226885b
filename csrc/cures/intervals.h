/* Bounds on values that hold only whole numbers, which show when another type can stand in. */
#pragma once

#include "lower/formula.h"

typedef struct Interval {
    bool is_known; /* for a float, also that it is finite and whole */
    int64_t low, high;
} Interval;

/* The length of an axis is taken to fit in an int32 unless it is a known number. */
int64_t longest_length(Dim length);
/* From the nodes that compute the value, or else from its type. */
Interval interval_of(const Value *value);
/* What the node's first output would hold if its type were wide enough for any number. */
Interval interval_before_wrapping(Node *node);
bool interval_fits(Interval interval, int dtype);
/* Whether `dtype` holds every element that the value can have. */
bool value_fits(const Value *value, int dtype);
/* A Cast, or the source of an earlier one that it would only undo. */
Value *build_cast_or_source(Builder *b, Value *x, int dtype);
/* The elements of a value that are known and few enough to look through, or NULL. */
const Tensor *inspectable_tensor(const Value *value);
