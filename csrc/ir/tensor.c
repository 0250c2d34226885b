#include "ir/tensor.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/limits.h"
#include "base/view.h"

enum { RESIDENT_BYTES = 8 * MAX_TRACKED_ELEMENTS, SAMPLE_BYTES = 64, CHUNK_BYTES = 1 << 16 };

static size_t data_size(const Tensor *tensor) {
    return (size_t)tensor->count * dtype_size(tensor->dtype);
}

static bool count_elements(const Pb__Tensor *proto, int64_t *count) {
    int64_t bound = 128; /* bits in the widest element */
    *count = 1;
    for (size_t i = 0; i < proto->n_dims; i++) {
        if (proto->dims[i] < 0 || !checked_mul(bound, max_int(proto->dims[i], 1), &bound))
            return false;
        *count *= proto->dims[i];
    }
    return true;
}

/* Elements that are written one by one, each in the field that its type calls for. */
static uint64_t decode_listed(Arena *arena, Tensor *tensor) {
    const Pb__Tensor *proto = tensor->proto;
    size_t size = dtype_size(tensor->dtype);
    const struct {
        bool applies;
        const void *items;
        size_t count, width;
    } fields[] = {
        {tensor->dtype == DT_FLOAT, proto->float_data, proto->n_float_data, 4},
        {tensor->dtype == DT_DOUBLE, proto->double_data, proto->n_double_data, 8},
        {tensor->dtype == DT_INT64, proto->int64_data, proto->n_int64_data, 8},
        {tensor->dtype == DT_UINT32 || tensor->dtype == DT_UINT64, proto->uint64_data,
         proto->n_uint64_data, 8},
        {size <= 4, proto->int32_data, proto->n_int32_data, 4},
    };
    for (size_t f = 0; f < COUNT_OF(fields); f++) {
        if (!fields[f].applies)
            continue;
        char *data = tensor->data = arena_alloc(arena, fields[f].count, size);
        for (size_t i = 0; i < fields[f].count; i++)
            memcpy(data + i * size, (const char *)fields[f].items + i * fields[f].width, size);
        return fields[f].count * size;
    }
    return data_size(tensor); /* complex numbers, which stay unread */
}

static const char *attach_data(TensorSpace space, Tensor *tensor) {
    const Pb__Tensor *proto = tensor->proto;
    size_t size = dtype_size(tensor->dtype);
    uint64_t needed = (uint64_t)(tensor->count * dtype_bits(tensor->dtype) + 7) / 8, held;
    if (proto->has_blob) {
        tensor->blob = space.store->blobs.items[proto->blob];
        if (tensor->blob->problem)
            return tensor->blob->problem;
        held = tensor->blob->size;
    } else if (proto->has_raw_data && (proto->raw_data.len || !size)) {
        held = proto->raw_data.len;
        tensor->data = size ? proto->raw_data.data : NULL;
    } else {
        held = size ? decode_listed(space.arena, tensor) : needed;
    }
    if (proto->has_segment || !dtype_bits(tensor->dtype)) {
        tensor->data = NULL;
        tensor->blob = NULL;
        return NULL;
    }
    if (held != needed)
        return arena_format(space.arena,
                            "it holds %" PRIu64 " bytes, but its type and shape need %" PRIu64,
                            held, needed);
    if (tensor->blob && size && held <= RESIDENT_BYTES) {
        tensor->data = arena_alloc(space.arena, held, 1);
        store_read(space.store, tensor->blob->source, tensor->blob->offset, tensor->data, held);
    }
    return NULL;
}

Tensor *tensor_from_proto(TensorSpace space, const Pb__Tensor *proto) {
    Tensor *tensor = NEW(space.arena, Tensor);
    *tensor = (Tensor){.dtype = proto->data_type > 0 ? proto->data_type : DT_UNKNOWN,
                       .dims = proto->dims,
                       .proto = proto};
    if (proto->n_dims > MAX_RANK || !count_elements(proto, &tensor->count)) {
        tensor->problem = "its dimensions are negative, too large or too many";
    } else {
        tensor->rank = (int)proto->n_dims;
        tensor->problem = attach_data(space, tensor);
    }
    if (tensor->problem) {
        tensor->count = 0;
        tensor->data = NULL;
        tensor->blob = NULL;
    }
    return tensor;
}

static Pb__Tensor *describe(Arena *arena, const Tensor *tensor) {
    Pb__Tensor *proto = NEW(arena, Pb__Tensor);
    pb__tensor__init(proto);
    proto->n_dims = (size_t)tensor->rank;
    proto->dims = (int64_t *)tensor->dims;
    proto->has_data_type = true;
    proto->data_type = tensor->dtype;
    return proto;
}

Pb__Tensor *tensor_to_proto(TensorSpace space, Tensor *tensor) {
    if (!tensor->proto && data_size(tensor) >= MIN_BLOB_BYTES)
        tensor->proto = tensor_keep(space, tensor)->proto;
    if (tensor->proto)
        return COPY_ARRAY(space.arena, Pb__Tensor, tensor->proto, 1);
    Pb__Tensor *proto = describe(space.arena, tensor);
    proto->has_raw_data = true;
    proto->raw_data = (ProtobufCBinaryData){data_size(tensor), tensor->data};
    return proto;
}

Tensor *tensor_new(Arena *arena, int dtype, int rank, const int64_t *dims) {
    Tensor *tensor = NEW(arena, Tensor);
    *tensor = (Tensor){.dtype = dtype, .rank = rank, .count = 1};
    tensor->dims = COPY_ARRAY(arena, int64_t, dims, rank);
    for (int i = 0; i < rank; i++)
        if (dims[i] < 0 || !checked_mul(tensor->count, dims[i], &tensor->count))
            trap_fail_with(arena->trap, ONNXFIX_NO_MEMORY, "a tensor is too large for memory");
    tensor->data = arena_alloc(arena, (size_t)tensor->count, dtype_size(dtype));
    return tensor;
}

static void attach_blob(TensorSpace space, Tensor *tensor, size_t index) {
    Pb__Tensor *proto = describe(space.arena, tensor);
    proto->has_blob = true;
    proto->blob = index;
    tensor->blob = space.store->blobs.items[index];
    tensor->proto = proto;
}

static bool can_be_viewed(const Tensor *tensor) {
    return tensor_is_loadable(tensor) && !tensor->data &&
           (!tensor->blob->source->view || tensor->blob->source->view->is_original);
}

static Tensor *tensor_of_view(TensorSpace space, const Tensor *like, const int64_t *dims,
                              Source *view) {
    Tensor *result = NEW(space.arena, Tensor);
    *result = (Tensor){.dtype = like->dtype, .rank = like->rank, .count = like->count};
    result->dims = COPY_ARRAY(space.arena, int64_t, dims, like->rank);
    Blob blob = {.source = view, .size = view->status.size, .field = FIELD_RAW_DATA};
    attach_blob(space, result, store_add(space.store, blob));
    return result;
}

Tensor *tensor_transposed(TensorSpace space, const Tensor *matrix) {
    if (!can_be_viewed(matrix) || matrix->rank != 2)
        return NULL;
    Source *view = view_transposed(space.store, matrix->blob, (size_t)matrix->dims[0],
                                   dtype_size(matrix->dtype));
    return tensor_of_view(space, matrix, (int64_t[]){matrix->dims[1], matrix->dims[0]}, view);
}

Tensor *tensor_scaled(TensorSpace space, const Tensor *tensor, const double *factors) {
    /* The factors stay in memory, so they must be few beside the elements. */
    enum { SHORTEST_RUN = 16 };
    if (!can_be_viewed(tensor) || tensor->dtype != DT_FLOAT ||
        tensor->count / tensor->dims[0] < SHORTEST_RUN)
        return NULL;
    float *singles = NEW_ARRAY(space.scratch, float, tensor->dims[0]);
    for (int64_t i = 0; i < tensor->dims[0]; i++)
        singles[i] = (float)factors[i];
    Source *view =
        view_scaled(space.store, tensor->blob, singles, (size_t)(tensor->count / tensor->dims[0]));
    return view ? tensor_of_view(space, tensor, tensor->dims, view) : NULL;
}

/* A kept tensor may stay in the temporary file until the model is closed. */
enum { WORK_PER_KEPT_BYTE = 16 };

Tensor *tensor_keep(TensorSpace space, const Tensor *tensor) {
    Tensor *kept = NEW(space.arena, Tensor);
    *kept = (Tensor){.dtype = tensor->dtype, .rank = tensor->rank, .count = tensor->count};
    kept->dims = COPY_ARRAY(space.arena, int64_t, tensor->dims, tensor->rank);
    size_t size = data_size(tensor);
    space.arena->trap->work += (uint64_t)size * WORK_PER_KEPT_BYTE;
    if (size <= RESIDENT_BYTES || tensor->dtype == DT_SYMBOLIC)
        kept->data = arena_copy(space.arena, tensor->data, size, 1);
    if (size >= MIN_BLOB_BYTES && tensor->dtype != DT_SYMBOLIC)
        attach_blob(space, kept, store_keep(space.store, tensor->data, size, FIELD_RAW_DATA));
    return kept;
}

Tensor *tensor_reshaped(TensorSpace space, Tensor *tensor, int rank, const int64_t *dims) {
    Tensor *view = COPY_ARRAY(space.arena, Tensor, tensor, 1);
    view->rank = rank;
    view->dims = COPY_ARRAY(space.arena, int64_t, dims, rank);
    view->hash = view->full_hash = 0;
    if (tensor->proto) {
        Pb__Tensor *proto = tensor_to_proto(space, tensor);
        proto->n_dims = (size_t)rank;
        proto->dims = (int64_t *)view->dims;
        view->proto = proto;
    }
    return view;
}

bool tensor_is_loadable(const Tensor *tensor) {
    return tensor && (tensor->data || tensor->blob) && dtype_size(tensor->dtype) &&
           data_size(tensor) <= MAX_FOLD_BYTES;
}

static void read_bytes(Store *store, const Tensor *tensor, uint64_t start, void *to, size_t size) {
    if (tensor->data)
        memcpy(to, (const char *)tensor->data + start, size);
    else
        store_read(store, tensor->blob->source, tensor->blob->offset + start, to, size);
}

const Tensor *tensor_load(TensorSpace space, const Tensor *tensor) {
    if (tensor->data)
        return tensor;
    Tensor *loaded = tensor_new(space.scratch, tensor->dtype, tensor->rank, tensor->dims);
    read_bytes(space.store, tensor, 0, loaded->data, data_size(tensor));
    return loaded;
}

int64_t tensor_bytes(const Tensor *tensor) {
    return (tensor->count * dtype_bits(tensor->dtype) + 7) / 8;
}

int64_t tensor_stored_bytes(const Tensor *tensor) {
    const Pb__Tensor *proto = tensor->proto;
    bool varies = proto && !proto->has_blob && !proto->has_raw_data;
    return varies ? (int64_t)pb__tensor__get_packed_size(proto) : tensor_bytes(tensor);
}

uint64_t tensor_hash(TensorSpace space, Tensor *tensor) {
    if (tensor->hash)
        return tensor->hash;
    uint64_t hash =
        hash_bytes((uint64_t)tensor->dtype, tensor->dims, (size_t)tensor->rank * sizeof(int64_t));
    size_t size = (size_t)tensor_bytes(tensor);
    if (tensor->data && size <= RESIDENT_BYTES) {
        hash = hash_bytes(hash, tensor->data, size);
    } else if (tensor->data || tensor->blob) {
        char sample[SAMPLE_BYTES];
        size_t length = size < sizeof sample ? size : sizeof sample;
        for (size_t part = 0; part < 3; part++) {
            read_bytes(space.store, tensor, (size - length) / 2 * part, sample, length);
            hash = hash_bytes(hash, sample, length);
        }
    } else {
        hash = hash_mix(hash, (uintptr_t)tensor);
    }
    return tensor->hash = hash | 1;
}

uint64_t tensor_full_hash(TensorSpace space, Tensor *tensor) {
    if (tensor->full_hash)
        return tensor->full_hash;
    uint64_t hash = tensor_hash(space, tensor);
    size_t size = tensor->data || tensor->blob ? (size_t)tensor_bytes(tensor) : 0;
    char *chunk = arena_alloc(space.scratch, 1, size < CHUNK_BYTES ? size : CHUNK_BYTES);
    for (size_t done = 0, length; done < size; done += length) {
        length = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
        read_bytes(space.store, tensor, done, chunk, length);
        hash = hash_bytes(hash, chunk, length);
    }
    return tensor->full_hash = hash | 1;
}

bool tensor_equal(TensorSpace space, const Tensor *a, const Tensor *b) {
    if (a == b)
        return true;
    if (a->dtype != b->dtype || a->rank != b->rank || !(a->data || a->blob) ||
        !(b->data || b->blob))
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i])
            return false;
    size_t size = (size_t)tensor_bytes(a);
    if (a->data && b->data)
        return memcmp(a->data, b->data, size) == 0;
    char *chunks = arena_alloc(space.scratch, 2, size < CHUNK_BYTES ? size : CHUNK_BYTES);
    for (size_t done = 0, length; done < size; done += length) {
        length = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
        read_bytes(space.store, a, done, chunks, length);
        read_bytes(space.store, b, done, chunks + length, length);
        if (memcmp(chunks, chunks + length, length) != 0)
            return false;
    }
    return true;
}
