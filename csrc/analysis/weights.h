/* A model's weights, from their headers alone, so that invalid graphs can be measured too. */
#pragma once

#include "io/document.h"

typedef struct Weight {
    int dtype;
    int64_t elements, bytes;
} Weight;

typedef VEC(Weight) Weights;

/* Initializers, and what Constant nodes hold besides scalars, shapes and masks. In scratch. */
Weights list_weights(Document *document);
/* What the tensors in data files take, whether or not those files are there. */
int64_t external_bytes(const Document *document);
/* The size of the file that the model was loaded from, or -1. */
int64_t file_bytes(const Document *document);
