/* Cutting, joining and regrouping values of known rank. The builder is in the dialect. */
#pragma once

#include "cures/cures.h"

enum {
    MAX_PIECES = 64,             /* that a cure cuts an axis into */
    MAX_TABLE_ELEMENTS = 1 << 20 /* of a constant that lists positions or selects channels */
};

typedef VEC(Value *) Pieces;

static inline void add_piece(Builder *b, Pieces *pieces, Value *piece) {
    VEC_PUSH(b->ir->space.scratch, *pieces, piece);
}

static inline Values values_of_pieces(Pieces pieces) {
    return (Values){pieces.items, (int)pieces.count};
}

/* The `axis` of the first input, which defaults to 0, counted from the front; or -1. */
static inline int front_axis_of(const Node *node) {
    return axis_within(node_int(node, "axis", 0), in_rank(node, 0));
}

/* Adds the sizes of the axes from `first` up to, but without, `end`, as counts. */
void add_sizes(Builder *b, Pieces *counts, Value *x, int first, int end);
/* With a constant shape where there is one. Any count may be 0. */
Value *reshape_to_counts(Builder *b, Value *x, Values counts);
/* The sizes of `like`, with `counts` in place of one axis. */
Value *reshape_replacing_axis(Builder *b, Value *x, Value *like, int axis, Values counts);

/* As [1, axes before, axis, axes after]: the rank, batch and axis that every runtime takes. */
enum { VIEWED_AXIS = 2 };
Value *view_around(Builder *b, Value *x, int axis);
bool is_viewed_around(const Value *x, int axis);
/* Undoes it for a result, which may have another size along that axis. */
Value *unview(Builder *b, Value *viewed, Value *like, int axis);

/* Concat and Slice, unless they would change nothing. */
Value *join_pieces(Builder *b, Pieces pieces, int axis);
Value *cut_span(Builder *b, Value *x, int axis, int64_t start, int64_t end);
/* The elements of an integer constant of any rank; absent if unknown or too many. */
Ints constant_positions(const Value *indices);
/* The step between two or more positions from the front, if it is always the same; or 0. */
int64_t common_step(Ints positions);
/* Gather, as a Slice for each run of positions. NULL if there are too many. */
Value *pick_by_slices(Builder *b, Value *x, int axis, Ints positions);
/* Gather, unless it would change nothing. */
Value *pick_by_gather(Builder *b, Value *x, int axis, Ints positions);
/* Tile along one axis, from Concat. `times` is positive. */
Value *repeat_by_concat(Builder *b, Value *x, int axis, int64_t times);

/* A constant with every element equal. The caller has bounded its size. */
Value *build_filled(Builder *b, int dtype, Ints shape, double number);

/* Whether a convolution or pool has a kernel for the type in every runtime. */
static inline bool suits_windows(const Value *x) {
    return x->type.dtype == DT_FLOAT || x->type.dtype == DT_FLOAT16;
}

/* A depthwise Conv that multiplies single pixels by 1, with these strides or pads. NULL unless the
 * rank and type suit one, and the number of channels is fixed. */
Value *build_unit_conv(Builder *b, Value *x, Attr window);

/* `replace_node`, unless the value is NULL. */
static inline bool replace_if_built(Node *node, Value *value) {
    return value && replace_node(node, value);
}
