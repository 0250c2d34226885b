#pragma once

#include "cures/pieces.h"
#include "lower/scatter.h"

/* How a scatter combines an update with what is there. */
typedef struct Combination {
    const char *name;
    Op of_two, of_many;
} Combination;

/* NULL for an unknown reduction, and for a type that it cannot be written for. Without a
 * reduction, both operators are Identity. */
const Combination *read_combination(const Node *scatter);
