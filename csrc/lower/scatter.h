/* One form for every scatter. The builder is in the dialect. */
#pragma once

#include "lower/formula.h"

/* Any scatter as one that writes row `i` of `updates` to row `targets[i]` of `data`. */
typedef struct RowScatter {
    Value *data, *updates; /* matrices */
    Value *targets;        /* a column */
    int moved_axis;        /* the axis of the operands that was moved to the front to make rows */
} RowScatter;

/* Returns why it cannot, or NULL. */
const char *scatter_as_rows(Builder *b, Node *node, RowScatter *rows);
/* Replaces the node by the resulting matrix, in the shape of its data. Returns NULL. */
const char *replace_by_rows(Builder *b, Node *node, Value *rows, int moved_axis);
