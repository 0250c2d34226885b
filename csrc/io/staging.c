#include "io/staging.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/table.h"

enum { CHUNK_BYTES = 1 << 18, PROGRESS_BYTES = 64 << 20, LOCK_POLL_MILLISECONDS = 10 };

void fail_to_write(const Document *document, const char *path, const char *problem) {
    trap_fail(document->arena->trap, ONNXFIX_CANNOT_WRITE, "cannot write %s: %s", path, problem);
}

_Noreturn static void fail(const Staged *staged) {
    fail_to_write(staged->document, staged->path, sys_error());
}

static Staged *add_staged(Document *document, Unfinished *unfinished, const char *path,
                          const char *like) {
    Arena *arena = document->scratch;
    const char *folder = path_folder(arena, path);
    const char *name = arena_format(arena, ".onnxfix-%016" PRIx64 ".tmp", sys_nonce());
    Staged staged = {.next = unfinished->files,
                     .document = document,
                     .path = path,
                     .folder = folder,
                     .like = like,
                     .temporary = path_join(arena, folder, name),
                     .file = -1};
    unfinished->files = COPY_ARRAY(arena, Staged, &staged, 1);
    return unfinished->files;
}

/* A file that will get another's permissions is private until then. */
static bool create_file(Staged *staged, bool may_be_unnamed) {
    bool is_private = staged->like != NULL;
    staged->file = may_be_unnamed ? sys_create_unnamed(staged->folder, is_private) : -1;
    if (staged->file < 0) {
        staged->file = sys_create(staged->temporary, is_private);
        staged->is_named = staged->file >= 0;
    }
    return staged->file >= 0 && (!staged->like || sys_copy_permissions(staged->like, staged->file));
}

static bool close_file(Staged *staged) {
    int file = staged->file;
    staged->file = -1;
    return file < 0 || sys_close(file);
}

static void remove_file(Staged *staged) {
    (void)close_file(staged);
    if (staged->is_named)
        sys_remove(staged->temporary);
    staged->is_named = false;
}

Staged *staged_create(Document *document, Unfinished *unfinished, const char *path,
                      const char *like) {
    Staged *staged = add_staged(document, unfinished, path, like);
    if (create_file(staged, true))
        return staged;
    if (staged->file < 0 && errno == EACCES)
        fail_to_write(document, path, "Permission denied: its folder is read-only");
    fail(staged);
}

Staged *staged_open(Document *document, Unfinished *unfinished, const char *path) {
    Staged *staged = add_staged(document, unfinished, path, NULL);
    staged->file = sys_open_for_writing(path);
    if (staged->file < 0)
        fail(staged);
    return staged;
}

static bool read_chunk(int file, uint8_t *chunk, size_t size, uint64_t offset) {
    int64_t got = sys_read_at(file, chunk, size, offset);
    if (got >= 0 && (size_t)got < size)
        errno = EIO;
    return got >= 0 && (size_t)got == size;
}

static size_t at_most(uint64_t size, size_t limit) {
    return size < limit ? (size_t)size : limit;
}

static void report(Trap *trap, uint64_t done, size_t step, uint64_t total) {
    if (trap && done / PROGRESS_BYTES != (done + step) / PROGRESS_BYTES)
        trap_progress(trap, "writing", done + step, total);
}

/* Reports progress, and may therefore unwind, only if it is given a trap. */
static bool copy_content(int from, int to, Trap *trap) {
    uint8_t chunk[16 << 10];
    FileStatus status;
    if (!sys_status_of(from, &status))
        return false;
    bool in_kernel = true;
    for (uint64_t done = 0, step; done < status.size; done += step) {
        uint64_t left = status.size - done;
        step = in_kernel ? sys_copy_range(from, done, to, at_most(left, PROGRESS_BYTES)) : 0;
        if (!step) {
            in_kernel = false;
            step = at_most(left, sizeof chunk);
            if (!read_chunk(from, chunk, step, done) || !sys_write(to, chunk, step))
                return false;
        }
        report(trap, done, step, status.size);
    }
    return true;
}

Staged *staged_copy(Unfinished *unfinished, const Staged *original, const char *like) {
    Staged *copy = add_staged(original->document, unfinished, original->path, like);
    if (!create_file(copy, true))
        fail(copy);
    copy->is_synced = true;
    if (copy_content(original->file, copy->file, copy->document->arena->trap) &&
        sys_sync(copy->file))
        return copy;
    if (!sys_is_full())
        fail(copy);
    remove_file(copy);
    return copy;
}

void staged_link(Staged *copy, const char *path) {
    if (copy->file >= 0)
        return;
    copy->is_named = sys_link(path, copy->temporary);
    if (!copy->is_named)
        fail_to_write(copy->document, copy->path, "No space left on device");
}

static uint64_t size_of(const Staged *staged) {
    FileStatus status;
    if (!sys_status_of(staged->file, &status))
        fail(staged);
    return status.size;
}

uint64_t staged_hash(const Staged *staged) {
    uint8_t *chunk = arena_alloc(staged->document->scratch, CHUNK_BYTES, 1);
    uint64_t hash = 0;
    for (uint64_t done = 0, size = size_of(staged); done < size; done += CHUNK_BYTES) {
        size_t step = at_most(size - done, CHUNK_BYTES);
        if (!read_chunk(staged->file, chunk, step, done))
            fail(staged);
        hash = hash_bytes(hash, chunk, step);
        report(staged->document->arena->trap, done, step, size);
    }
    return hash;
}

bool staged_equals(Staged *staged, const char *path) {
    Document *document = staged->document;
    uint64_t size = size_of(staged);
    FileStatus status;
    if (!sys_status(path, false, &status) || status.kind != FILE_REGULAR || status.size != size)
        return false;
    uint8_t *ours = arena_alloc(document->scratch, 2, CHUNK_BYTES), *theirs = ours + CHUNK_BYTES;
    /* On the list, so that it is closed if the user cancels. */
    Staged *other = NEW(document->scratch, Staged);
    *other = (Staged){.next = staged->next, .file = sys_open_for_reading(path)};
    staged->next = other;
    bool is_equal = other->file >= 0;
    for (uint64_t done = 0; is_equal && done < size; done += CHUNK_BYTES) {
        size_t step = at_most(size - done, CHUNK_BYTES);
        is_equal = read_chunk(staged->file, ours, step, done) &&
                   read_chunk(other->file, theirs, step, done) && memcmp(ours, theirs, step) == 0;
        report(document->arena->trap, done, step, size);
    }
    /* It will stand in for ours, and whoever wrote it may not have waited for the disk. */
    if (is_equal && staged->like)
        (void)sys_sync(other->file);
    (void)close_file(other);
    return is_equal;
}

void staged_sync(Staged *staged) {
    if (!staged->is_synced && !sys_sync(staged->file))
        fail(staged);
    staged->is_synced = true;
}

/* Some file systems make files without a name, and then cannot give them one. */
static bool name_by_copying(Staged *staged) {
    int unnamed = staged->file;
    bool ok = create_file(staged, false) && copy_content(unnamed, staged->file, NULL) &&
              (!staged->is_synced || sys_sync(staged->file));
    int cause = errno;
    (void)sys_close(unnamed);
    errno = cause;
    return ok;
}

bool staged_put(Staged *staged, const char *path) {
    if (!staged->is_named) {
        if (sys_give_name(staged->file, path))
            return true;
        staged->is_named = sys_give_name(staged->file, staged->temporary);
        if (!staged->is_named && !name_by_copying(staged))
            return false;
    }
    /* A network file system may report a failed write only now. */
    if (!close_file(staged) || !sys_rename(staged->temporary, path))
        return false;
    staged->is_named = false;
    return true;
}

bool unfinished_lock(Document *document, Unfinished *unfinished, const char *folder,
                     unsigned seconds) {
    for (unsigned waited = 0; waited <= seconds * 1000; waited += LOCK_POLL_MILLISECONDS) {
        unfinished->lock = sys_lock_folder(folder);
        unfinished->is_locked = unfinished->lock >= 0;
        if (unfinished->lock != LOCK_BUSY)
            return true;
        trap_progress(document->arena->trap, "waiting for another writer", 0, 0);
        sys_sleep(LOCK_POLL_MILLISECONDS);
    }
    return false;
}

void unfinished_unlock(Unfinished *unfinished) {
    if (unfinished->is_locked)
        sys_unlock_folder(unfinished->lock);
    unfinished->is_locked = false;
}

void unfinished_discard(Unfinished *unfinished) {
    for (Staged *staged = unfinished->files; staged; staged = staged->next) {
        remove_file(staged);
        if (staged->provisional)
            sys_remove(staged->provisional);
    }
    unfinished->files = NULL;
    unfinished_unlock(unfinished);
}
