/* Extracting the part of a model between some of its values. */
#pragma once

#include "analysis/lookup.h"

/* The type of an input as it was seen at run time. */
typedef struct SeenType {
    const char *name, *dtype;
    const char *shape; /* "batch,3,?", or "*" if the rank is unknown */
} SeenType;

typedef struct CutRequest {
    const Names *inputs, *outputs; /* NULL for the model's own */
    VEC(SeenType) types;
    bool prune_inputs; /* leave out the listed inputs that nothing needs */
} CutRequest;

/* Returns the part, inferred. `whole` need not be, and is of no use afterwards. What a user should
 * know about the result is added to `notes`. */
Ir *cut_model(Ir *whole, const CutRequest *request, Names *notes);
