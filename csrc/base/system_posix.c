/* The system calls of Linux, macOS and their kin. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: the C library's own switch */
#endif
#define _FILE_OFFSET_BITS 64 /* NOLINT: likewise */

#include "base/system.h"

#ifndef _WIN32
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/syscall.h>
#include <sys/xattr.h>
#elif defined(__APPLE__)
#include <copyfile.h>
#endif

#include "base/table.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum { MAX_TRANSFER = 1 << 30 };

static FileStatus convert_status(const struct stat *info) {
    FileStatus status = {
        FILE_SPECIAL, (uint64_t)info->st_dev, (uint64_t)info->st_ino, (uint64_t)info->st_size,
        (int64_t)((uint64_t)info->st_mtim.tv_sec * 1000000000U + (uint64_t)info->st_mtim.tv_nsec)};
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

int sys_create(const char *path, bool is_private) {
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
}

int sys_create_unnamed(const char *folder, bool is_private) {
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0)
        return open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, is_private ? 0600 : 0666);
#endif
    (void)folder, (void)is_private;
    errno = ENOTSUP;
    return -1;
}

bool sys_give_name(int unnamed, const char *path) {
    char handle[32];
    (void)snprintf(handle, sizeof handle, "/proc/self/fd/%d", unnamed);
    return linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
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

int64_t sys_write_some(int file, const void *data, size_t size) {
    ssize_t put = write(file, data, size < MAX_TRANSFER ? size : MAX_TRANSFER);
    if (put == 0 && size) {
        errno = ENOSPC;
        return -1;
    }
    return put < 0 && errno == EINTR ? 0 : put;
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

static bool is_unsupported(void) {
    return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS;
}

bool sys_sync(int file) {
#ifdef F_FULLFSYNC
    /* On macOS, fsync stops at the drive's cache. */
    if (fcntl(file, F_FULLFSYNC) == 0)
        return true;
#endif
    while (fsync(file) != 0)
        if (errno != EINTR)
            return is_unsupported();
    return true;
}

/* Whether a failure only says that this user or this file system cannot have such a thing. */
static bool is_out_of_reach(void) {
    return is_unsupported() || errno == EPERM || errno == EACCES;
}

#ifdef __linux__
enum { MAX_ATTRIBUTE_BYTES = 1 << 16 }; /* of all names, and of one value */

/* Others, such as signatures and capabilities, vouch for the old content. */
static bool is_inherited(const char *name) {
    return strncmp(name, "user.", 5) == 0 || strncmp(name, "system.", 7) == 0 ||
           strcmp(name, "security.selinux") == 0;
}

static bool copy_attributes(const char *from, int to) {
    /* The folder may have handed down an access list that the old file did not have. */
    if (fremovexattr(to, "system.posix_acl_access") != 0 && errno != ENODATA && !is_out_of_reach())
        return false;
    ssize_t length = listxattr(from, NULL, 0);
    if (length <= 0)
        return length == 0 || is_out_of_reach();
    char *names = malloc((size_t)2 * MAX_ATTRIBUTE_BYTES);
    if (!names)
        return false;
    char *value = names + MAX_ATTRIBUTE_BYTES;
    length = listxattr(from, names, MAX_ATTRIBUTE_BYTES);
    bool ok = length >= 0;
    for (const char *name = names; ok && name < names + length; name += strlen(name) + 1) {
        if (!is_inherited(name))
            continue;
        ssize_t size = getxattr(from, name, value, MAX_ATTRIBUTE_BYTES);
        ok = (size >= 0 && fsetxattr(to, name, value, (size_t)size, 0) == 0) || errno == ENODATA ||
             is_out_of_reach();
    }
    int cause = errno;
    free(names);
    errno = cause;
    return ok;
}
#elif defined(__APPLE__)
static bool copy_attributes(const char *from, int to) {
    int old = sys_open_for_reading(from);
    if (old < 0)
        return is_out_of_reach();
    bool ok = fcopyfile(old, to, NULL, COPYFILE_ACL | COPYFILE_XATTR) == 0 || is_out_of_reach();
    int cause = errno;
    (void)close(old);
    errno = cause;
    return ok;
}
#else
static bool copy_attributes(const char *from, int to) {
    (void)from, (void)to;
    return true;
}
#endif

bool sys_copy_permissions(const char *from, int to) {
    struct stat old, new;
    if (stat(from, &old) != 0 || fstat(to, &new) != 0)
        return false;
    mode_t mode = old.st_mode & 07777;
    if (new.st_gid != old.st_gid && fchown(to, (uid_t)-1, old.st_gid) != 0) {
        if (!is_out_of_reach())
            return false;
        /* What the old group could do is not for ours, which gets no more than everyone. */
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    }
    if (!copy_attributes(from, to) || (fchmod(to, mode) != 0 && !is_out_of_reach()))
        return false;
    return new.st_uid == old.st_uid || fchown(to, old.st_uid, (gid_t)-1) == 0 || is_out_of_reach();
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

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool sys_sync_folder(const char *path) {
    int folder = open_folder(path);
    if (folder < 0)
        return is_out_of_reach();
    bool ok = sys_sync(folder) || errno == EBADF || is_out_of_reach();
    int cause = errno;
    (void)close(folder);
    errno = cause;
    return ok;
}

int sys_lock_folder(const char *path) {
    int folder = open_folder(path);
    if (folder < 0)
        return LOCK_UNSUPPORTED;
    if (flock(folder, LOCK_EX | LOCK_NB) == 0)
        return folder;
    bool is_busy = errno == EWOULDBLOCK || errno == EINTR;
    (void)close(folder);
    return is_busy ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

void sys_unlock_folder(int lock) {
    /* Closing is not enough if another thread has forked meanwhile. */
    (void)flock(lock, LOCK_UN);
    (void)close(lock);
}

void sys_sleep(unsigned milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    (void)nanosleep(&time, NULL);
}

char *sys_resolve(Arena *arena, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_string(arena, resolved) : NULL;
}

void *sys_find_loaded(const char *library, const char *name) {
    void *loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *address = loaded ? dlsym(loaded, name) : NULL;
    if (loaded && !address)
        (void)dlclose(loaded);
    return address;
}

uint64_t sys_nonce(void) {
    static atomic_uint calls;
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    uint64_t caller = (uint64_t)getpid() << 32 | atomic_fetch_add(&calls, 1);
    return hash_mix(hash_mix(caller, (uint64_t)now.tv_sec), (uint64_t)now.tv_nsec);
}

const char *sys_error(void) {
    return strerror(errno);
}

bool sys_is_full(void) {
    return errno == ENOSPC || errno == EDQUOT;
}
#endif
