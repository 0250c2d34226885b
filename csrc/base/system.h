/* Every system call that the core makes. Failure is false or -1, with the cause in errno. Paths are
 * the system's bytes, and on Windows UTF-8. Writing always appends. */
#pragma once

#include "base/arena.h"

typedef enum FileKind { FILE_REGULAR, FILE_FOLDER, FILE_LINK, FILE_SPECIAL } FileKind;

typedef struct FileStatus {
    FileKind kind;
    uint64_t device, inode, size;
    int64_t modified; /* nanoseconds */
} FileStatus;

bool sys_status(const char *path, bool follow_links, FileStatus *status);
bool sys_status_of(int file, FileStatus *status);
bool sys_may_write(const char *path);

int sys_open_for_reading(const char *path);
int sys_open_for_writing(const char *path); /* an existing file, such as a pipe */
int sys_create_nameless(void);              /* in the temporary folder; gone once closed */
/* For reading and writing. Fails if the path exists. Only its owner can open a private file. */
int sys_create(const char *path, bool is_private);
/* Likewise, but gone once closed unless it is given a name. Many file systems cannot do this. */
int sys_create_unnamed(const char *folder, bool is_private);
bool sys_give_name(int unnamed, const char *path); /* fails if the path exists */
bool sys_close(int file);

/* Reads until `size` bytes are in or the file ends. Returns how many. */
int64_t sys_read_at(int file, void *buffer, size_t size, uint64_t offset);
bool sys_write(int file, const void *data, size_t size);
/* Returns how many were written, which is fewer, or none, if a signal came. */
int64_t sys_write_some(int file, const void *data, size_t size);
/* Appends to `to` inside the kernel. Returns the bytes copied, which may be none. */
size_t sys_copy_range(int from, uint64_t offset, int to, size_t size);
bool sys_sync(int file);
/* Owner, group, mode, access list and attributes, as far as the user and the file system may. */
bool sys_copy_permissions(const char *from, int to);

bool sys_rename(const char *from, const char *to);
bool sys_link(const char *from, const char *to);
void sys_remove(const char *path);
/* Takes the folder's names to the disk. True also where there is no way to. */
bool sys_sync_folder(const char *path);

/* An advisory lock against other processes and threads, which ends with its process and leaves no
 * file. Does not wait: returns the lock, or one of these. */
enum { LOCK_UNSUPPORTED = -1, LOCK_BUSY = -2 };
int sys_lock_folder(const char *path);
void sys_unlock_folder(int lock);
void sys_sleep(unsigned milliseconds);

/* The absolute path without links, or NULL. */
char *sys_resolve(Arena *arena, const char *path);
/* A symbol of a library that the process has loaded, or of one that it needs; else NULL. Once
 * found, it stays loaded. */
void *sys_find_loaded(const char *library, const char *name);
/* Differs between processes, threads and calls. */
uint64_t sys_nonce(void);
const char *sys_error(void);
/* Whether the last failure was a full disk or quota. */
bool sys_is_full(void);

/* The first is the usual one. */
#ifdef _WIN32
#define PATH_SEPARATORS "\\/"
#else
#define PATH_SEPARATORS "/"
#endif

const char *path_name(const char *path);
char *path_folder(Arena *arena, const char *path);
char *path_join(Arena *arena, const char *folder, const char *name);
/* Both are resolved paths. */
bool path_is_inside(const char *path, const char *folder);
