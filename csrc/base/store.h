/* Weights that are not in memory: runs of bytes in files, read only when needed. */
#pragma once

#include "base/system.h"

struct Store;

/* Bytes that are computed from another blob of the same size when they are read; see view.h. */
typedef struct View {
    const struct Blob *base;
    void (*read)(struct Store *store, const struct View *view, uint64_t offset, void *buffer,
                 size_t size);
    bool is_original; /* it reads no other blob, so that other views may be based on it */
} View;

typedef struct Source {
    const char *path;      /* for messages, and to reopen it */
    const uint8_t *memory; /* if set, there is no file */
    int file;              /* -1 while closed */
    FileStatus status;
    const View *view; /* if set, there is no file either */
} Source;

typedef struct Blob {
    Source *source;
    uint64_t offset, size;
    unsigned field;      /* the field of TensorProto that holds it when written inline */
    bool external;       /* named by the tensor's external_data */
    const char *problem; /* if set, why it cannot be read */
} Blob;

typedef struct Store {
    Arena *arena;
    VEC(Source *) sources;
    VEC(Blob *) blobs;
    size_t open_files;
    Source *borrowed; /* opened on demand, once MAX_OPEN_FILES are held */
    Source *spill;
    size_t resident_bytes;
    const Blob *cached; /* the matrix that is being transposed, and its bytes */
    uint8_t *cache;
    Arena cache_arena;
} Store;

/* Returns NULL with the cause in `*problem`. */
Source *store_open(Store *store, const char *path, const char **problem);
Source *store_wrap(Store *store, const void *data, size_t size);
Source *store_wrap_view(Store *store, const View *view);
void store_close(Store *store);

/* These return an index into `blobs`. */
size_t store_add(Store *store, Blob blob);
/* Takes a copy of computed bytes, in memory or, past a budget, in a temporary file. */
size_t store_keep(Store *store, const void *data, size_t size, unsigned field);

static inline bool source_is_file(const Source *source) {
    return !source->memory && !source->view;
}

int store_file(Store *store, Source *source);
void store_read(Store *store, Source *source, uint64_t offset, void *buffer, size_t size);
bool file_is_unchanged(const FileStatus *then, const FileStatus *now);
/* Fails if the file was written to since it was opened. */
void store_verify(Store *store, Source *source);
/* Whether its path still names the file that was opened, as it was. */
bool store_is_at_path(const Source *source);
