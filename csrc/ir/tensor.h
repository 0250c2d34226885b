/* Tensors whose elements are known. Large ones stay in their file until someone asks. */
#pragma once

#include "base/store.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "proto/onnx.pb-c.h"

/* An element of a DT_SYMBOLIC tensor. Floats made from sizes are fractions. */
typedef struct Sym {
    Dim value;   /* NULL if unknown */
    Dim divisor; /* NULL for a whole number */
} Sym;

typedef struct Tensor {
    int dtype, rank;
    const int64_t *dims;
    int64_t count;
    void *data;               /* if resident */
    const Blob *blob;         /* otherwise */
    const Pb__Tensor *proto;  /* how it is written; NULL until it needs to be */
    const char *problem;      /* if set, what is wrong with it; count is then 0 */
    uint64_t hash, full_hash; /* 0 until asked for */
} Tensor;

/* Where tensors live. `scratch` is emptied between nodes. */
typedef struct TensorSpace {
    Arena *arena, *scratch;
    Store *store;
} TensorSpace;

Tensor *tensor_from_proto(TensorSpace space, const Pb__Tensor *proto);
/* A copy of the message that may be renamed. */
Pb__Tensor *tensor_to_proto(TensorSpace space, Tensor *tensor);

/* Zero-filled and resident. The caller has bounded the size. */
Tensor *tensor_new(Arena *arena, int dtype, int rank, const int64_t *dims);
/* A copy that outlives the scratch arena. */
Tensor *tensor_keep(TensorSpace space, const Tensor *tensor);
/* The same elements under other dimensions, without reading them. */
Tensor *tensor_reshaped(TensorSpace space, Tensor *tensor, int rank, const int64_t *dims);
/* The transpose of a large matrix, without reading it; NULL for any other tensor. */
Tensor *tensor_transposed(TensorSpace space, const Tensor *matrix);
/* Likewise a large float32 tensor, multiplied by a factor for each index of its first axis; also
 * NULL if a product is not finite. */
Tensor *tensor_scaled(TensorSpace space, const Tensor *tensor, const double *factors);

/* Whether `tensor_load` works: whole-byte elements, sound data, and within MAX_FOLD_BYTES. */
bool tensor_is_loadable(const Tensor *tensor);
/* The tensor itself if it is resident, or else a resident twin in the scratch arena. */
const Tensor *tensor_load(TensorSpace space, const Tensor *tensor);

/* The room that it takes as raw data. */
int64_t tensor_bytes(const Tensor *tensor);
/* The room that it takes in its file, where listed integers and strings vary in length. */
int64_t tensor_stored_bytes(const Tensor *tensor);
/* Reads only a sample. */
uint64_t tensor_hash(TensorSpace space, Tensor *tensor);
/* Reads every byte, in bounded memory. */
uint64_t tensor_full_hash(TensorSpace space, Tensor *tensor);
/* Bit for bit, in bounded memory. */
bool tensor_equal(TensorSpace space, const Tensor *a, const Tensor *b);

/* These need a resident tensor. */
static inline double tensor_double(const Tensor *tensor, int64_t index) {
    return element_double(tensor->dtype, tensor->data, index);
}

static inline int64_t tensor_int(const Tensor *tensor, int64_t index) {
    return element_int(tensor->dtype, tensor->data, index);
}

static inline void tensor_set_double(Tensor *tensor, int64_t index, double value) {
    element_set_double(tensor->dtype, tensor->data, index, value);
}

static inline void tensor_set_int(Tensor *tensor, int64_t index, int64_t value) {
    element_set_int(tensor->dtype, tensor->data, index, value);
}

/* The fields of TensorProto whose bytes are the elements as they lie in memory. */
enum { FIELD_FLOAT_DATA = 4, FIELD_RAW_DATA = 9, FIELD_DOUBLE_DATA = 10 };
