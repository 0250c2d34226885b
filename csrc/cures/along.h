/* Operators that work along some axes of their first input: the reductions, ArgMax, ArgMin, TopK,
 * CumSum, LpNormalization and the Softmax family. */
#pragma once

#include "cures/cures.h"

typedef struct Along {
    Node *node;
    Value *x;
    int rank, count;
    int64_t axes[MAX_RANK]; /* `count` of them, at least one, ascending from 0 */
    bool chosen[MAX_RANK];
    bool reduces, keeps_dims;
} Along;

/* False unless the element type, the rank and the axes are known. */
bool read_along(Node *node, Along *along);

static inline Ints axes_of(const Along *along) {
    return (Ints){along->axes, along->count};
}

/* Whether there is certainly an element along the axes. */
bool is_never_empty(const Along *along);
/* The node's operator and other attributes, along other axes of another value. */
Node *build_along(Builder *b, const Node *node, Value *x, Ints axes, bool keep_dims);
/* Takes a result that has kept the axes to the shape that the node gives. */
Value *build_final_shape(Builder *b, const Along *along, Value *kept);
/* `x` with its order turned round, without overflow. Twice gives `x`. NULL for unsigned types. */
Value *build_mirrored(Builder *b, Value *x);

/* In 16 bits, a sum may overflow although its root, logarithm or mean does not. These take an input
 * to the type to accumulate in, and a result back. An output that is unused gives NULL. */
Value *widened(Builder *b, const Node *node, int index);
Value *narrowed(Builder *b, const Node *node, int index, Value *y);
bool replace_narrowed(Builder *b, Node *node, Value *y);
