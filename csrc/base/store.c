#include "base/store.h"

#include <string.h>

#include "base/limits.h"

static Source *add_source(Store *store, const char *path) {
    Source *source = NEW(store->arena, Source);
    source->path = arena_string(store->arena, path);
    source->file = -1;
    VEC_PUSH(store->arena, store->sources, source);
    return source;
}

static void close_source(Source *source) {
    if (source && source->file >= 0) {
        (void)sys_close(source->file);
        source->file = -1;
    }
}

Source *store_open(Store *store, const char *path, const char **problem) {
    Source *source = add_source(store, path);
    source->file = sys_open_for_reading(path);
    *problem = NULL;
    if (source->file < 0 || !sys_status_of(source->file, &source->status))
        *problem = sys_error();
    else if (source->status.kind == FILE_FOLDER)
        *problem = "it is a folder";
    else if (source->status.kind != FILE_REGULAR)
        *problem = "it is not a regular file";
    if (*problem || store->open_files >= MAX_OPEN_FILES)
        close_source(source);
    else
        store->open_files++;
    return *problem ? NULL : source;
}

Source *store_wrap(Store *store, const void *data, size_t size) {
    Source *source = NEW(store->arena, Source);
    *source = (Source){
        .path = "<bytes>", .memory = data ? data : "", .file = -1, .status = {.size = size}};
    return source;
}

Source *store_wrap_view(Store *store, const View *view) {
    Source *source = NEW(store->arena, Source);
    *source = (Source){.path = view->base->source->path,
                       .file = -1,
                       .status = {.size = view->base->size},
                       .view = view};
    return source;
}

void store_close(Store *store) {
    arena_free(&store->cache_arena);
    for (size_t i = 0; i < store->sources.count; i++)
        close_source(store->sources.items[i]);
}

size_t store_add(Store *store, Blob blob) {
    Blob *copy = COPY_ARRAY(store->arena, Blob, &blob, 1);
    VEC_PUSH(store->arena, store->blobs, copy);
    return store->blobs.count - 1;
}

size_t store_keep(Store *store, const void *data, size_t size, unsigned field) {
    Blob blob = {.size = size, .field = field};
    if (store->resident_bytes + size <= MAX_RESIDENT_BYTES) {
        blob.source = store_wrap(store, arena_copy(store->arena, data, size, 1), size);
        store->resident_bytes += size;
        return store_add(store, blob);
    }
    if (!store->spill) {
        store->spill = add_source(store, "a temporary file");
        store->spill->file = sys_create_nameless();
    }
    blob.source = store->spill;
    if (blob.source->file < 0 || !sys_write(blob.source->file, data, size)) {
        store->spill = NULL; /* its length is no longer known */
        trap_fail(store->arena->trap, ONNXFIX_CANNOT_WRITE,
                  "cannot keep computed weights in the temporary folder: %s; set TMPDIR to another",
                  sys_error());
    }
    blob.offset = blob.source->status.size;
    blob.source->status.size += size;
    return store_add(store, blob);
}

_Noreturn static void fail_changed(Store *store, const Source *source) {
    trap_fail(store->arena->trap, ONNXFIX_CANNOT_READ, "%s changed while it was in use",
              source->path);
}

_Noreturn static void fail_unreadable(Store *store, const Source *source) {
    trap_fail(store->arena->trap, ONNXFIX_CANNOT_READ, "cannot read %s: %s", source->path,
              sys_error());
}

int store_file(Store *store, Source *source) {
    if (source->file < 0) {
        close_source(store->borrowed);
        store->borrowed = source;
        source->file = sys_open_for_reading(source->path);
        if (source->file < 0)
            fail_unreadable(store, source);
    }
    return source->file;
}

void store_read(Store *store, Source *source, uint64_t offset, void *buffer, size_t size) {
    if (offset > source->status.size || size > source->status.size - offset)
        fail_changed(store, source);
    if (source->memory) {
        memcpy(buffer, source->memory + offset, size);
        return;
    }
    if (source->view) {
        source->view->read(store, source->view, offset, buffer, size);
        return;
    }
    int64_t got = sys_read_at(store_file(store, source), buffer, size, offset);
    if (got < 0)
        fail_unreadable(store, source);
    if ((size_t)got < size)
        fail_changed(store, source);
    /* Otherwise a constant could be folded from a file that another program has rewritten. */
    store_verify(store, source);
}

bool file_is_unchanged(const FileStatus *then, const FileStatus *now) {
    return now->device == then->device && now->inode == then->inode && now->size == then->size &&
           now->modified == then->modified;
}

void store_verify(Store *store, Source *source) {
    FileStatus now;
    if (source->view)
        source = source->view->base->source;
    if (source->memory || !source->status.inode)
        return;
    if (!sys_status_of(store_file(store, source), &now))
        fail_unreadable(store, source);
    if (!file_is_unchanged(&source->status, &now))
        fail_changed(store, source);
}

bool store_is_at_path(const Source *source) {
    FileStatus now;
    return sys_status(source->path, true, &now) && file_is_unchanged(&source->status, &now);
}
