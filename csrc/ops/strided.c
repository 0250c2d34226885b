/* Moving elements of any type. */
#include "ops/ops.h"

int64_t span_of(const Tensor *tensor, int first, int end) {
    int64_t span = 1;
    for (int i = first; i < end; i++)
        span *= tensor->dims[i];
    return span;
}

void contiguous_strides(const Tensor *tensor, int64_t *strides) {
    for (int i = tensor->rank - 1; i >= 0; i--)
        strides[i] = i + 1 < tensor->rank ? strides[i + 1] * tensor->dims[i + 1] : 1;
}

void copy_elements(Tensor *out, int64_t to, const Tensor *in, int64_t from, int64_t count) {
    size_t size = dtype_size(out->dtype);
    if (count)
        memcpy((char *)out->data + (size_t)to * size, (const char *)in->data + (size_t)from * size,
               (size_t)count * size);
}

static void copy_row(char *to, const char *from, size_t size, int64_t count, int64_t stride) {
    if (stride == 1)
        memcpy(to, from, (size_t)count * size);
    else if (size == 4) /* a constant size lets the compiler inline the usual case */
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * 4, from + i * stride * 4, 4);
    else
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * (int64_t)size, from + i * stride * (int64_t)size, size);
}

/* Returns the end of what it wrote. */
static char *copy_block(char *to, const char *from, size_t size, int rank, const int64_t *dims,
                        const int64_t *strides) {
    int64_t width = (int64_t)size;
    if (rank > 2) {
        for (int64_t i = 0; i < dims[0]; i++)
            to = copy_block(to, from + i * strides[0] * width, size, rank - 1, dims + 1,
                            strides + 1);
        return to;
    }
    int64_t rows = rank == 2 ? dims[0] : 1, row_stride = rank == 2 ? strides[0] : 0;
    int64_t columns = rank ? dims[rank - 1] : 1, stride = rank ? strides[rank - 1] : 1;
    /* A transposition goes in strips that are narrow enough to stay in the cache. */
    int64_t strip = stride > 16 ? 32 : columns;
    for (int64_t left = 0; left < columns; left += strip)
        for (int64_t row = 0; row < rows; row++)
            copy_row(to + (row * columns + left) * width,
                     from + (row * row_stride + left * stride) * width, size,
                     min_int(strip, columns - left), stride);
    return to + rows * columns * width;
}

void copy_strided(Tensor *out, const Tensor *in, int64_t offset, int rank, const int64_t *dims,
                  const int64_t *strides) {
    size_t size = dtype_size(out->dtype);
    if (out->count)
        copy_block(out->data, (const char *)in->data + (size_t)offset * size, size, rank, dims,
                   strides);
}

void expand_into(Tensor *out, const Tensor *in) {
    int64_t strides[MAX_RANK] = {0};
    int added = out->rank - in->rank;
    contiguous_strides(in, strides + added);
    for (int i = 0; i < in->rank; i++)
        if (in->dims[i] == 1)
            strides[added + i] = 0;
    copy_strided(out, in, 0, out->rank, out->dims, strides);
}

bool broadcasts_to(const Tensor *in, const Tensor *like) {
    int added = like->rank - in->rank;
    for (int i = 0; added >= 0 && i < in->rank; i++)
        if (in->dims[i] != 1 && in->dims[i] != like->dims[added + i])
            return false;
    return added >= 0;
}

const Tensor *broadcast_elements(Arena *scratch, const Tensor *in, const Tensor *like) {
    if (in->count == 1 || in->count == like->count)
        return in;
    Tensor *expanded = tensor_new(scratch, in->dtype, like->rank, like->dims);
    expand_into(expanded, in);
    return expanded;
}
