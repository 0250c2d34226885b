/* Changing the element types of a model's inputs and outputs. */
#pragma once

#include "ir/graph.h"

typedef enum Side { EITHER_SIDE, INPUT_SIDE, OUTPUT_SIDE } Side;

typedef struct TypeRequest {
    const char *name;
    Side side;
    int dtype;
    /* Filled in by `retype` */
    int old_dtype;
    bool is_input, is_output;
} TypeRequest;

typedef VEC(const char *) Cautions;

/* The new model, or NULL if nothing changes. `cautions` says where values can be lost.
 * Fails with ONNXFIX_BAD_OPTION. */
Pb__Model *retype(Ir *ir, TypeRequest *requests, size_t count, Cautions *cautions);
