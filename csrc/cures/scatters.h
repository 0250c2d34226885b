#pragma once

#include "cures/pieces.h"
#include "lower/scatter.h"

/* How a scatter combines an update with what is there. */
typedef struct Combination {
    const char *name;
    Op of_two, of_many;
    int since; /* the opset that introduced it */
} Combination;

/* NULL for an unknown reduction, and for a type that it cannot be written for. Without a
 * reduction, both operators are Identity. */
const Combination *read_combination(const Node *scatter);

/* Converting a reduction to an opset that lacks it takes a TopK. Where the model's target would
 * refuse that, this compares instead. It runs before the conversion, on an inferred graph. */
void avoid_sorting_scatters(Graph *graph, Goal goal);
