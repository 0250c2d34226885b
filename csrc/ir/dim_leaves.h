/* The input dimensions and fresh sizes that an expression is made of. */
#pragma once

#include "ir/dim.h"

typedef VEC(Dim) Leaves;

/* Each leaf once, as a dimension of its own. */
Leaves dim_leaves(Arena *arena, Dim dim);
bool dim_mentions(Dim dim, Dim leaf);
/* Whether it is an input dimension that the file gives no name. */
bool dim_is_unnamed(Dim leaf);
/* Its value if every leaf has this size; NaN after a division by 0. */
double dim_evaluate(Dim dim, double size);
/* What MAX_EXPRESSION_SIZE bounds. */
int dim_complexity(Dim dim);
/* -1 if there is no bound worth telling. */
int64_t dim_upper_bound(Dim dim);
