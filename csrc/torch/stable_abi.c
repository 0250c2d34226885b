/* libtorch's stable ABI, which takes a Python tensor since torch 2.14. Its headers are not valid C,
 * so the few prototypes are declared here. */
#include "torch/shim.h"

#include "base/checked.h"
#include "base/system.h"
#include "ir/dtype.h"

/* Those with a tensor return 0 on success. */
typedef struct Abi {
    int32_t (*from_python)(void *object, void **tensor);
    int32_t (*release)(void *tensor);
    int32_t (*device)(void *tensor, int32_t *result);
    int32_t (*layout)(void *tensor, int32_t *result);
    int32_t (*dtype)(void *tensor, int32_t *result);
    int32_t (*rank)(void *tensor, int64_t *result);
    int32_t (*sizes)(void *tensor, int64_t **result);
    int32_t (*strides)(void *tensor, int64_t **result);
    int32_t (*storage_bytes)(void *tensor, int64_t *result);
    int32_t (*storage_offset)(void *tensor, int64_t *result);
    int32_t (*data)(void *tensor, const void **result);
    int32_t (*cpu)(void);
    int32_t (*strided)(void);
    int32_t (*dtypes[DT_COUNT])(void); /* torch's number for each of ONNX's types */
} Abi;

static Abi abi;
static bool is_found;

static const struct {
    const char *name;
    void *slot;
} symbols[] = {
    {"torch_tensor_from_pyobject", (void *)&abi.from_python},
    {"aoti_torch_delete_tensor_object", (void *)&abi.release},
    {"aoti_torch_get_device_type", (void *)&abi.device},
    {"aoti_torch_get_layout", (void *)&abi.layout},
    {"aoti_torch_get_dtype", (void *)&abi.dtype},
    {"aoti_torch_get_dim", (void *)&abi.rank},
    {"aoti_torch_get_sizes", (void *)&abi.sizes},
    {"aoti_torch_get_strides", (void *)&abi.strides},
    {"aoti_torch_get_storage_size", (void *)&abi.storage_bytes},
    {"aoti_torch_get_storage_offset", (void *)&abi.storage_offset},
    /* The mutable pointer would make a copy-on-write tensor copy itself. */
    {"torch_get_const_data_ptr", (void *)&abi.data},
    {"aoti_torch_device_type_cpu", (void *)&abi.cpu},
    {"aoti_torch_layout_strided", (void *)&abi.strided},
    {"aoti_torch_dtype_float32", (void *)&abi.dtypes[DT_FLOAT]},
    {"aoti_torch_dtype_float64", (void *)&abi.dtypes[DT_DOUBLE]},
    {"aoti_torch_dtype_float16", (void *)&abi.dtypes[DT_FLOAT16]},
    {"aoti_torch_dtype_bfloat16", (void *)&abi.dtypes[DT_BFLOAT16]},
    {"aoti_torch_dtype_int8", (void *)&abi.dtypes[DT_INT8]},
    {"aoti_torch_dtype_int16", (void *)&abi.dtypes[DT_INT16]},
    {"aoti_torch_dtype_int32", (void *)&abi.dtypes[DT_INT32]},
    {"aoti_torch_dtype_int64", (void *)&abi.dtypes[DT_INT64]},
};

bool stable_abi_find(const char *library) {
    for (size_t i = 0; !is_found && i < COUNT_OF(symbols); i++) {
        void *address = sys_find_loaded(library, symbols[i].name);
        if (!address)
            return false;
        memcpy(symbols[i].slot, (const void *)&address, sizeof address);
    }
    is_found = true;
    return true;
}

static int onnx_dtype(int32_t number) {
    for (int dtype = 0; dtype < DT_COUNT; dtype++)
        if (abi.dtypes[dtype] && abi.dtypes[dtype]() == number)
            return dtype;
    return DT_UNKNOWN;
}

const char *stable_abi_borrow(PyObject *tensor, void **handle, Layout *layout) {
    *handle = NULL;
    if (!is_found)
        return "this torch has no stable ABI for Python tensors";
    if (abi.from_python(tensor, handle))
        return "it is not a tensor";
    int32_t device, kind, dtype;
    if (abi.device(*handle, &device) || device != abi.cpu())
        return "it is not in main memory";
    if (abi.layout(*handle, &kind) || kind != abi.strided())
        return "it is not a dense tensor";
    int64_t *sizes, *strides, stored, skipped;
    if (abi.dtype(*handle, &dtype) || abi.rank(*handle, &layout->rank) ||
        abi.sizes(*handle, &sizes) || abi.strides(*handle, &strides) ||
        abi.storage_bytes(*handle, &stored) || abi.storage_offset(*handle, &skipped) ||
        abi.data(*handle, &layout->data))
        return "libtorch does not say where its elements are";
    layout->dtype = onnx_dtype(dtype);
    layout->sizes = sizes;
    layout->strides = strides;
    if (stored < 0 || skipped < 0 ||
        !checked_mul(skipped, (int64_t)dtype_size(layout->dtype), &skipped))
        return "its storage offset is out of range";
    layout->room = stored - skipped;
    return NULL;
}

void stable_abi_return(void *handle) {
    if (handle)
        (void)abi.release(handle);
}
