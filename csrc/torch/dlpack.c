/* DLPack, in the form without a version number that every torch exports. */
#include "torch/shim.h"

#include "ir/dtype.h"

enum { DEVICE_CPU = 1, DEVICE_PINNED = 3 };
enum { KIND_INT = 0, KIND_FLOAT = 2, KIND_BFLOAT = 4 };

/* The start of what the capsule points to. */
typedef struct Described {
    const void *data;
    int32_t device, device_index;
    int32_t rank;
    uint8_t kind, bits;
    uint16_t lanes;
    const int64_t *sizes, *strides;
    uint64_t skipped_bytes;
} Described;

static const struct {
    int kind, dtype;
} types[] = {
    {KIND_FLOAT, DT_FLOAT},     {KIND_FLOAT, DT_DOUBLE}, {KIND_FLOAT, DT_FLOAT16},
    {KIND_BFLOAT, DT_BFLOAT16}, {KIND_INT, DT_INT8},     {KIND_INT, DT_INT16},
    {KIND_INT, DT_INT32},       {KIND_INT, DT_INT64},
};

static int onnx_dtype(const Described *tensor) {
    for (size_t i = 0; tensor->lanes == 1 && i < COUNT_OF(types); i++)
        if (tensor->kind == types[i].kind && tensor->bits == dtype_bits(types[i].dtype))
            return types[i].dtype;
    return DT_UNKNOWN;
}

const char *dlpack_borrow(PyObject *capsule, Layout *layout) {
    if (!PyCapsule_IsValid(capsule, "dltensor"))
        return "its capsule is not DLPack's, or has been used";
    const Described *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    if (tensor->device != DEVICE_CPU && tensor->device != DEVICE_PINNED)
        return "it is not in main memory";
    /* Producers differ in which of the two holds the offset, so `room` counts from their sum. */
    if (tensor->skipped_bytes > (uint64_t)PTRDIFF_MAX)
        return "its storage offset is out of range";
    layout->data = tensor->data ? (const uint8_t *)tensor->data + tensor->skipped_bytes : NULL;
    layout->dtype = onnx_dtype(tensor);
    layout->rank = tensor->rank;
    layout->sizes = tensor->sizes;
    layout->strides = tensor->strides;
    return NULL;
}
