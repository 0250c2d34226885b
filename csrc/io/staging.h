/* Files that are written out of sight, and then put in place in one step. */
#pragma once

#include "io/document.h"

typedef struct Staged {
    struct Staged *next;
    Document *document;
    const char *path; /* where it is meant to go, give or take the name */
    const char *folder;
    const char *like;      /* the file whose permissions it has, or NULL */
    const char *temporary; /* its name while it has one of its own */
    int file;
    bool is_named, is_synced;
    const char *provisional; /* if set, where it is, and is removed from when the save ends */
} Staged;

_Noreturn void fail_to_write(const Document *document, const char *path, const char *problem);

/* All of these last until `unfinished_discard`. */
Staged *staged_create(Document *document, Unfinished *unfinished, const char *path,
                      const char *like);
/* A pipe or a device, which is written to directly. */
Staged *staged_open(Document *document, Unfinished *unfinished, const char *path);
/* If there is no room for the copy, it is left for `staged_link` to fill. */
Staged *staged_copy(Unfinished *unfinished, const Staged *original, const char *like);
/* Makes a copy that failed another name for `path`. */
void staged_link(Staged *copy, const char *path);

uint64_t staged_hash(const Staged *staged);
bool staged_equals(Staged *staged, const char *path);
void staged_sync(Staged *staged);
/* Replaces whatever is at `path`. Allocates nothing, and does not unwind. */
bool staged_put(Staged *staged, const char *path);

/* Keeps other saves out of the folder. False if another holds it for all of `seconds`. Where the
 * file system has no locks, it is true and `is_locked` stays false. */
bool unfinished_lock(Document *document, Unfinished *unfinished, const char *folder,
                     unsigned seconds);
void unfinished_unlock(Unfinished *unfinished);
