#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#define _FILE_OFFSET_BITS 64 /* NOLINT: likewise */

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

#include "base/table.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { MAX_TRANSFER = 1 << 30 };

static FileStatus convert_status(const struct stat *info) {
    FileStatus status = {
        FILE_SPECIAL,
        (uint64_t)info->st_dev,
        (uint64_t)info->st_ino,
        (uint64_t)info->st_size,
        (int64_t)((uint64_t)info->st_mtim.tv_sec * 1000000000U + (uint64_t)info->st_mtim.tv_nsec),
        info->st_mode & 07777};
    if (S_ISREG(info->st_mode))
        status.kind = FILE_REGULAR;
    else if (S_ISDIR(info->st_mode))
        status.kind = FILE_FOLDER;
    else if (S_ISLNK(info->st_mode))
        status.kind = FILE_LINK;
    return status;
}

bool sys_status(const char *path, bool follow_links, FileStatus *status) {
    struct stat info;
    if ((follow_links ? stat(path, &info) : lstat(path, &info)) != 0)
        return false;
    *status = convert_status(&info);
    return true;
}

bool sys_status_of(int file, FileStatus *status) {
    struct stat info;
    if (fstat(file, &info) != 0)
        return false;
    *status = convert_status(&info);
    return true;
}

bool sys_may_write(const char *path) {
    return access(path, W_OK) == 0;
}

int sys_open_for_reading(const char *path) {
    /* Without O_NONBLOCK, a named pipe would hang us before we can refuse it. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int sys_open_for_writing(const char *path) {
    return open(path, O_WRONLY | O_CLOEXEC);
}

int sys_create(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int sys_create_nameless(void) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/onnxfix-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file >= 0) {
        (void)unlink(path);
        (void)fcntl(file, F_SETFD, FD_CLOEXEC);
    }
    return file;
}

bool sys_close(int file) {
    return close(file) == 0 || errno == EINTR;
}

int64_t sys_read_at(int file, void *buffer, size_t size, uint64_t offset) {
    size_t done = 0;
    while (done < size) {
        size_t wanted = size - done < MAX_TRANSFER ? size - done : MAX_TRANSFER;
        ssize_t got = pread(file, (char *)buffer + done, wanted, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (int64_t)done;
}

bool sys_write(int file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < MAX_TRANSFER ? size - done : MAX_TRANSFER;
        ssize_t put = write(file, (const char *)data + done, wanted);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

size_t sys_copy_range(int from, uint64_t offset, int to, size_t size) {
#ifdef SYS_copy_file_range
    /* The raw call, because the C libraries that wheels must run on lack the wrapper. */
    int64_t position = (int64_t)offset;
    long copied = syscall(SYS_copy_file_range, from, &position, to, NULL, size, 0U);
    return copied > 0 ? (size_t)copied : 0;
#else
    (void)from, (void)offset, (void)to, (void)size;
    return 0;
#endif
}

bool sys_sync(int file) {
    return fsync(file) == 0 || errno == EINVAL || errno == ENOTSUP;
}

bool sys_set_permissions(int file, unsigned permissions) {
    return fchmod(file, (mode_t)permissions) == 0;
}

bool sys_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool sys_link(const char *from, const char *to) {
    return link(from, to) == 0;
}

void sys_remove(const char *path) {
    (void)unlink(path);
}

char *sys_resolve(Arena *arena, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_string(arena, resolved) : NULL;
}

uint64_t sys_nonce(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return hash_mix(hash_mix((uint64_t)getpid(), (uint64_t)now.tv_sec), (uint64_t)now.tv_nsec);
}

const char *sys_error(void) {
    return strerror(errno);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(Arena *arena, const char *path) {
    size_t length = (size_t)(path_name(path) - path);
    if (!length)
        return arena_string(arena, ".");
    return arena_substring(arena, path, length > 1 ? length - 1 : 1);
}

char *path_join(Arena *arena, const char *folder, const char *name) {
    return arena_format(arena, "%s%s%s", folder, strcmp(folder, "/") == 0 ? "" : "/", name);
}

bool path_is_inside(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}
