#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/view.h"

enum { TILE = 16, SAMPLE_BYTES = 256 };

typedef struct Transposed {
    View view;
    size_t rows, columns, width;
} Transposed;

static const uint8_t *cached_matrix(Store *store, const Blob *matrix) {
    if (store->cached != matrix) {
        store->cached = NULL;
        if (store->cache_arena.size < matrix->size) {
            arena_free(&store->cache_arena);
            store->cache_arena.trap = store->arena->trap;
            store->cache = arena_alloc(&store->cache_arena, matrix->size + (1 << 20), 1);
        }
        store_read(store, matrix->source, matrix->offset, store->cache, matrix->size);
        store->cached = matrix;
    }
    return store->cache;
}

static void transpose_tile(const Transposed *shape, const uint8_t *from, uint8_t *to, size_t rows,
                           size_t columns) {
    size_t width = shape->width, from_stride = shape->columns * width,
           to_stride = shape->rows * width;
#ifdef __SSE2__
    if (width == 4 && rows == TILE && columns == TILE) {
        for (size_t c = 0; c < TILE; c += 4)
            for (size_t r = 0; r < TILE; r += 4) {
                __m128 lines[4];
                for (size_t i = 0; i < 4; i++)
                    memcpy(&lines[i], from + (r + i) * from_stride + c * 4, sizeof *lines);
                _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
                for (size_t i = 0; i < 4; i++)
                    memcpy(to + (c + i) * to_stride + r * 4, &lines[i], sizeof *lines);
            }
        return;
    }
#endif
    for (size_t c = 0; c < columns; c++)
        for (size_t r = 0; r < rows; r++) {
            if (width == 2) /* a constant size lets the compiler inline half precision */
                memcpy(to + c * to_stride + r * 2, from + r * from_stride + c * 2, 2);
            else
                memcpy(to + c * to_stride + r * width, from + r * from_stride + c * width, width);
        }
}

/* Whole columns of the matrix, each of which is a row of the result. */
static void copy_columns(const Transposed *shape, const uint8_t *matrix, size_t first, size_t count,
                         uint8_t *to) {
    for (size_t r = 0; r < shape->rows; r += TILE)
        for (size_t c = 0; c < count; c += TILE)
            transpose_tile(shape, matrix + (r * shape->columns + first + c) * shape->width,
                           to + (c * shape->rows + r) * shape->width,
                           smaller(TILE, shape->rows - r), smaller(TILE, count - c));
}

static void read_transposed(Store *store, const View *view, uint64_t offset, void *buffer,
                            size_t size) {
    const Transposed *shape = (const Transposed *)view;
    const Blob *blob = view->base;
    const uint8_t *matrix = size > SAMPLE_BYTES ? cached_matrix(store, blob) : NULL;
    size_t width = shape->width, line = shape->rows * width;
    for (size_t done = 0, step; done < size; done += step) {
        size_t at = offset + done;
        uint8_t *to = (uint8_t *)buffer + done;
        if (matrix && at % line == 0 && size - done >= line) {
            step = (size - done) / line * line;
            copy_columns(shape, matrix, at / line, step / line, to);
            continue;
        }
        size_t from = (at % line / width * shape->columns + at / line) * width + at % width;
        step = smaller(width - at % width, size - done);
        if (matrix)
            memcpy(to, matrix + from, step);
        else
            store_read(store, blob->source, blob->offset + from, to, step);
    }
}

Source *view_transposed(Store *store, const Blob *matrix, size_t rows, size_t width) {
    Transposed *shape = NEW(store->arena, Transposed);
    *shape =
        (Transposed){{matrix, read_transposed, false}, rows, matrix->size / width / rows, width};
    return store_wrap_view(store, &shape->view);
}
