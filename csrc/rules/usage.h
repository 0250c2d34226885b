/* Which values the model's outputs depend on. */
#pragma once

#include "ir/graph.h"

typedef struct Usage {
    Ir *ir;
    bool *is_needed; /* by a value's id */
    Map named;       /* values that something refers to by name, without being their user */
} Usage;

/* False where it cannot be told: a training graph may use anything, a file without nodes or
 * outputs is a mere collection of weights, and a node may lack an input. */
bool find_usage(Ir *ir, Usage *usage);
bool node_is_needed(const Usage *usage, const Node *node);
/* Whether a caller can feed it, though it may have a default. */
bool is_part_of_interface(const Value *value);
