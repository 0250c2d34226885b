/* A tensor's elements where torch keeps them, read as if they lay in row-major order. */
#pragma once

#include "base/limits.h"
#include "base/trap.h"

/* What torch says of a tensor in main memory. None of it has been checked. */
typedef struct Layout {
    const void *data;
    int64_t room; /* bytes from `data` to the end of its storage */
    int dtype;    /* in ONNX's numbering; DT_UNKNOWN if it has no number here */
    int64_t rank;
    const int64_t *sizes;
    const int64_t *strides; /* in elements; NULL for row-major order */
} Layout;

typedef struct Axis {
    size_t size, stride; /* the stride is in bytes */
} Axis;

/* Runs of `run` adjacent bytes, placed along the axes. The innermost axis is first. */
typedef struct Strided {
    const uint8_t *data;
    uint64_t size; /* in bytes */
    size_t run;
    int rank;
    Axis axes[MAX_RANK];
} Strided;

/* Returns why the layout cannot be read, or NULL. It keeps no pointer but `data`. */
const char *strided_open(Strided *strided, const Layout *layout);
/* The range must lie within `strided->size`. */
void strided_read(const Strided *strided, uint64_t offset, void *buffer, size_t size);
