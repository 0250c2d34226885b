/* How tensors are written. Large ones stay unread, so the indices of a large sparse tensor do. */
#include <inttypes.h>

#include "audit/auditor.h"
#include "base/checked.h"
#include "io/wire.h"

enum { DT_COMPLEX64 = 14, DT_COMPLEX128 = 15 };

typedef enum DataField {
    RAW,
    FLOATS,
    DOUBLES,
    INT32S,
    INT64S,
    UINT64S,
    STRINGS,
    FIELD_COUNT
} DataField;

static const char *const field_names[] = {"raw_data",   "float_data",  "double_data", "int32_data",
                                          "int64_data", "uint64_data", "string_data"};

static DataField list_for(int dtype) {
    static const DataField lists[DT_COUNT] = {[DT_FLOAT] = FLOATS,   [DT_COMPLEX64] = FLOATS,
                                              [DT_DOUBLE] = DOUBLES, [DT_COMPLEX128] = DOUBLES,
                                              [DT_INT64] = INT64S,   [DT_UINT32] = UINT64S,
                                              [DT_UINT64] = UINT64S, [DT_STRING] = STRINGS};
    return lists[dtype] ? lists[dtype] : INT32S;
}

/* The elements that the message holds; -1 if its dimensions or its segment make no sense. */
static int64_t stored_count(const Pb__Tensor *tensor) {
    int64_t count = 1, bounds[] = {-1, -1};
    for (size_t i = 0; i < tensor->n_dims; i++)
        if (tensor->dims[i] < 0 || !checked_mul(count, tensor->dims[i], &count))
            return -1;
    if (!tensor->has_segment)
        return count;
    Field field;
    for (size_t at = 0; at < tensor->segment.len &&
                        field_parse(tensor->segment.data + at, tensor->segment.len - at, &field) &&
                        field.wire_type == WIRE_VARINT;
         at += field.header + (size_t)field.size)
        if (field.number <= COUNT_OF(bounds) && field.value <= (uint64_t)count)
            bounds[field.number - 1] = (int64_t)field.value;
    return bounds[0] >= 0 && bounds[1] >= bounds[0] ? bounds[1] - bounds[0] : -1;
}

/* Bytes for raw data. UINT64_MAX if that is too many. */
static uint64_t entries_needed(int dtype, DataField field, int64_t count) {
    int bits = dtype_bits(dtype);
    if (field == RAW || bits == 2 || bits == 4)
        return checked_mul(count, bits, &count) ? ((uint64_t)count + 7) / 8 : UINT64_MAX;
    return (uint64_t)count * (dtype == DT_COMPLEX64 || dtype == DT_COMPLEX128 ? 2 : 1);
}

static bool has_stray_bits(const Pb__Tensor *tensor, int64_t count) {
    if (dtype_bits(tensor->data_type) != 6)
        return false;
    for (size_t i = 0; i < tensor->n_int32_data; i++)
        if ((uint32_t)tensor->int32_data[i] >> 6)
            return true;
    int used = (int)(count % 4 * 6 % 8);
    return used && tensor->raw_data.len && tensor->raw_data.data[tensor->raw_data.len - 1] >> used;
}

static const char *field_problem(Auditor *auditor, const Pb__Tensor *tensor) {
    Arena *scratch = auditor->space.scratch;
    const Blob *blob = tensor->has_blob ? auditor->space.store->blobs.items[tensor->blob] : NULL;
    uint64_t sizes[FIELD_COUNT] = {
        tensor->raw_data.len, tensor->n_float_data,  tensor->n_double_data, tensor->n_int32_data,
        tensor->n_int64_data, tensor->n_uint64_data, tensor->n_string_data};
    if (blob && blob->field == FIELD_FLOAT_DATA)
        sizes[FLOATS] += blob->size / sizeof(float);
    else if (blob && blob->field == FIELD_DOUBLE_DATA)
        sizes[DOUBLES] += blob->size / sizeof(double);
    else if (blob && !blob->external)
        sizes[RAW] += blob->size;

    DataField list = list_for(tensor->data_type), used = FIELD_COUNT;
    for (DataField field = RAW; field < FIELD_COUNT; field++) {
        if (sizes[field] && blob && blob->external)
            return arena_format(scratch, "is external, and has %s too", field_names[field]);
        if (sizes[field] && used != FIELD_COUNT)
            return arena_format(scratch, "has both %s and %s", field_names[used],
                                field_names[field]);
        if (sizes[field])
            used = field;
    }
    if (blob && blob->external) {
        used = RAW;
        sizes[RAW] = blob->size;
    }
    if (used == FIELD_COUNT)
        used = list;
    if (used != list && (used != RAW || list == STRINGS))
        return arena_format(scratch, "is %s, whose elements belong in %s and not in %s",
                            dtype_name(tensor->data_type), field_names[list], field_names[used]);
    int64_t count = stored_count(tensor);
    if (count < 0)
        return tensor->has_segment ? "has a segment without a begin and an end within its shape"
                                   : "has dimensions that are negative or too large";
    uint64_t needed = entries_needed(tensor->data_type, used, count);
    if (sizes[used] != needed && !(blob && blob->problem))
        return arena_format(scratch, "has %" PRIu64 " entries in %s, but its shape needs %" PRIu64,
                            sizes[used], field_names[used], needed);
    return has_stray_bits(tensor, count) ? "has bits set that belong to no element" : NULL;
}

static const Tensor *open_tensor(Auditor *auditor, const Pb__Tensor *tensor) {
    TensorSpace space = auditor->space;
    space.arena = space.scratch;
    return tensor_from_proto(space, tensor);
}

/* Runtimes read raw_data wherever it is present. */
static bool hides_its_list(const Pb__Tensor *tensor) {
    return tensor->has_raw_data && !tensor->raw_data.len && !tensor->has_blob &&
           dtype_size(tensor->data_type) &&
           (tensor->n_float_data || tensor->n_double_data || tensor->n_int32_data ||
            tensor->n_int64_data || tensor->n_uint64_data);
}

static void mend_empty_raw_data(Auditor *auditor, Pb__Tensor *tensor, Holder holder) {
    flaw(auditor, FIXABLE(A_WARNING(INVALID_TENSOR)), holder.node,
         "%s '%s' has empty raw_data beside its %s", holder.kind, holder.name,
         field_names[list_for(tensor->data_type)]);
    if (mends(auditor, INVALID_TENSOR, "remove-empty-data"))
        tensor->has_raw_data = false;
}

bool audit_tensor(Auditor *auditor, Pb__Tensor *tensor, Holder holder, bool is_imported) {
    if (tensor->data_type <= 0) {
        flaw(auditor, AN_ERROR(INVALID_TENSOR), holder.node, "%s '%s' has no element type",
             holder.kind, holder.name);
        return false;
    }
    audit_dtype(auditor, tensor->data_type, holder.name);
    if (tensor->data_type >= DT_COUNT)
        return false;
    is_imported &= !auditor->is_dormant;
    const char *problem = field_problem(auditor, tensor);
    const char *unreadable = problem || !is_imported ? open_tensor(auditor, tensor)->problem : NULL;
    if (problem && !(unreadable && is_imported))
        flaw(auditor, AN_ERROR(INVALID_TENSOR), holder.node, "%s '%s' %s", holder.kind, holder.name,
             problem);
    else if (unreadable && !is_imported)
        flaw(auditor, AN_ERROR(INVALID_TENSOR), holder.node, "%s '%s' cannot be read: %s",
             holder.kind, holder.name, unreadable);
    else if (!problem && hides_its_list(tensor))
        mend_empty_raw_data(auditor, tensor, holder);
    return !problem && !unreadable;
}

static const char *sparse_shape_problem(const Pb__SparseTensor *sparse) {
    const Pb__Tensor *indices = sparse->indices;
    int64_t size = 1;
    for (size_t i = 0; i < sparse->n_dims; i++)
        if (sparse->dims[i] <= 0 || !checked_mul(size, sparse->dims[i], &size))
            return "has a dimension that is not positive, or too large";
    if (!sparse->n_dims)
        return "has no dimensions";
    if (sparse->values->n_dims != 1)
        return "has values that are not of rank 1";
    if (!indices)
        return sparse->values->dims[0] ? "has values and no indices" : NULL;
    if (indices->data_type != DT_INT64)
        return "has indices that are not int64";
    bool fits = (indices->n_dims == 1 ||
                 (indices->n_dims == 2 && indices->dims[1] == (int64_t)sparse->n_dims)) &&
                indices->dims[0] == sparse->values->dims[0];
    return fits ? NULL : "has indices whose shape is neither [values] nor [values, rank]";
}

static const char *index_problem(const Pb__SparseTensor *sparse, const Tensor *indices) {
    int64_t size = 1, previous = -1, width = indices->rank == 2 ? indices->dims[1] : 1;
    for (size_t i = 0; i < sparse->n_dims; i++)
        size *= sparse->dims[i];
    for (int64_t at = 0; indices->data && at < indices->count;) {
        int64_t position = 0;
        for (int64_t axis = 0; axis < width; axis++) {
            int64_t index = tensor_int(indices, at++);
            int64_t bound = indices->rank == 2 ? sparse->dims[axis] : size;
            if (index < 0 || index >= bound)
                return "has an index that is out of range";
            position = position * bound + index;
        }
        if (position <= previous)
            return "has indices that do not ascend";
        previous = position;
    }
    return NULL;
}

void audit_sparse_tensor(Auditor *auditor, const Pb__SparseTensor *sparse, Holder holder) {
    if ((sparse->values && !audit_tensor(auditor, sparse->values, holder, false)) ||
        (sparse->indices && !audit_tensor(auditor, sparse->indices, holder, false)))
        return;
    const char *problem = sparse->values ? sparse_shape_problem(sparse) : "has no values";
    if (!problem && sparse->indices && sparse->indices->data_location == 1)
        flaw(auditor, A_WARNING(INVALID_TENSOR), holder.node,
             "%s '%s' has its indices in an external file", holder.kind, holder.name);
    else if (!problem && sparse->indices)
        problem = index_problem(sparse, open_tensor(auditor, sparse->indices));
    if (problem)
        flaw(auditor, AN_ERROR(INVALID_TENSOR), holder.node, "%s '%s' %s", holder.kind, holder.name,
             problem);
}
