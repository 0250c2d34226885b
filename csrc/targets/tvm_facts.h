/* How TVM's Relax frontend holds a value as it imports a model.
 *
 * It follows shape arithmetic only through certain operators. Past any other, the sizes are an
 * ordinary tensor, which Reshape and others do not take. */
#pragma once

#include "targets/condition.h"

enum { MAX_RELAX_STEPS = 256 };

typedef enum RelaxForm {
    RELAX_UNKNOWN, /* the search gave up */
    RELAX_CONSTANT,
    RELAX_SIZE,  /* one symbolic integer */
    RELAX_SHAPE, /* a list of them */
    RELAX_TENSOR
} RelaxForm;

RelaxForm relax_form(const Value *value);
/* Whether the input is a size or a shape, and the operator takes neither there. */
bool needs_tensor_at(const Node *node, int index);

/* The elements of a small integer scalar or vector, of which any may be NULL; or none. */
DimList sizes_listed_in(const Value *value);
/* The first position of a size among the known elements, or the axes, of a value; or -1. */
int element_equal_to(const Value *list, Dim size);
int axis_of_size(const Value *value, Dim size);

/* For a Concat, a ScatterND or a node that broadcasts, whose inputs must agree in size at places
 * that are counted from the end, from 1 up to `matched_rank`. */
int matched_rank(const Node *node);
/* The axis that an input has in that place, or -1. */
int matched_axis(const Node *node, int index, int from_end);
/* The input whose size Relax knows best, or -1. */
int leading_input(const Node *node, int from_end);
/* Whether it cannot prove that an input has the leader's size. */
bool input_clashes(const Node *node, int index, int leader, int from_end);

/* The limit of the Range that gives a vector its length, if that is equal to it; or NULL. */
const Value *limit_behind(const Value *vector);

/* Whether a bound of a Slice along an axis of this size certainly lies outside 0 to that size. */
bool bound_is_outside(Dim bound, Dim size);

extern const Fact tvm_facts[];
