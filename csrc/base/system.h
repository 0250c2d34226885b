/* Every system call that the core makes. Failure is false or -1, with the cause in errno. */
#pragma once

#include "base/arena.h"

typedef enum FileKind { FILE_REGULAR, FILE_FOLDER, FILE_LINK, FILE_SPECIAL } FileKind;

typedef struct FileStatus {
    FileKind kind;
    uint64_t device, inode, size;
    int64_t modified; /* nanoseconds */
    unsigned permissions;
} FileStatus;

bool sys_status(const char *path, bool follow_links, FileStatus *status);
bool sys_status_of(int file, FileStatus *status);
bool sys_may_write(const char *path);

int sys_open_for_reading(const char *path);
int sys_open_for_writing(const char *path); /* an existing file, such as a pipe */
int sys_create(const char *path);           /* fails if the path exists */
int sys_create_nameless(void);              /* in the temporary folder; gone once closed */
bool sys_close(int file);

/* Reads until `size` bytes are in or the file ends. Returns how many. */
int64_t sys_read_at(int file, void *buffer, size_t size, uint64_t offset);
bool sys_write(int file, const void *data, size_t size);
/* Appends to `to` inside the kernel. Returns the bytes copied, which may be none. */
size_t sys_copy_range(int from, uint64_t offset, int to, size_t size);
bool sys_sync(int file);
bool sys_set_permissions(int file, unsigned permissions);

bool sys_rename(const char *from, const char *to);
bool sys_link(const char *from, const char *to);
void sys_remove(const char *path);

/* The absolute path without links, or NULL. */
char *sys_resolve(Arena *arena, const char *path);
/* Differs between processes and between calls. */
uint64_t sys_nonce(void);
const char *sys_error(void);

const char *path_name(const char *path);
char *path_folder(Arena *arena, const char *path);
char *path_join(Arena *arena, const char *folder, const char *name);
/* Both are resolved paths. */
bool path_is_inside(const char *path, const char *folder);
