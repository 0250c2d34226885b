/* The system calls of Windows that change or lock a folder. */
#include "base/system_windows.h"

#ifdef _WIN32
#include <inttypes.h>

static bool move(const wchar_t *from, const wchar_t *to, DWORD flags) {
    return succeeded(MoveFileExW(from, to, flags | MOVEFILE_WRITE_THROUGH));
}

/* NTFS, since Windows 10, can replace a file that is open. Older headers lack these names. */
static bool move_over_open_file(const wchar_t *from, const wchar_t *to) {
    enum { RENAME_INFO_EX = 22, REPLACE_IF_EXISTS = 1, POSIX_SEMANTICS = 2 };
    const DWORD flags = REPLACE_IF_EXISTS | POSIX_SEMANTICS;
    size_t length = wcslen(to) * sizeof *to, size = sizeof(FILE_RENAME_INFO) + length;
    FILE_RENAME_INFO *info = (void *)new_wide(size / sizeof *to);
    int file = info ? open_native(from, DELETE | SYNCHRONIZE, SHARE_ALL, OPEN_EXISTING, 0) : -1;
    bool ok = file >= 0;
    if (ok) {
        memcpy(info, &flags, sizeof flags);
        memcpy((char *)info + offsetof(FILE_RENAME_INFO, FileName), to, length);
        info->FileNameLength = (DWORD)length;
        ok = succeeded(SetFileInformationByHandle(
            handle_of(file), (FILE_INFO_BY_HANDLE_CLASS)RENAME_INFO_EX, info, (DWORD)size));
        (void)CloseHandle(handle_of(file));
    }
    free_quietly(info);
    return ok;
}

/* Elsewhere an open file can only be moved. Between the two moves both are whole, but neither has
 * the name. */
static bool move_after_making_way(const wchar_t *from, const wchar_t *to) {
    if (GetFileAttributesW(to) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)) {
        errno = EACCES;
        return false;
    }
    wchar_t *aside = wide_join(from, L".old");
    bool ok = aside && move(to, aside, 0);
    if (ok) {
        ok = move(from, to, 0);
        (void)(ok ? DeleteFileW(aside) : MoveFileW(aside, to));
    }
    free_quietly(aside);
    return ok;
}

static bool replace(const wchar_t *from, const wchar_t *to) {
    return move(from, to, MOVEFILE_REPLACE_EXISTING) ||
           (errno == EACCES && (move_over_open_file(from, to) ||
                                (errno == ENOTSUP && move_after_making_way(from, to))));
}

/* Virus scanners and indexers hold a new file for a moment. */
static bool replace_patiently(const wchar_t *from, const wchar_t *to) {
    enum { LONGEST_PAUSE = 512 };
    for (unsigned pause = 1; !replace(from, to); pause *= 2) {
        if ((errno != EBUSY && errno != EACCES) || pause > LONGEST_PAUSE)
            return false;
        Sleep(pause);
    }
    return true;
}

static bool make_link(const wchar_t *from, const wchar_t *to) {
    return succeeded(CreateHardLinkW(to, from, NULL));
}

static bool on_two_paths(bool (*act)(const wchar_t *, const wchar_t *), const char *from,
                         const char *to) {
    wchar_t *first = native_path(from), *second = first ? native_path(to) : NULL;
    bool ok = second && act(first, second);
    free_quietly(first);
    free_quietly(second);
    return ok;
}

bool sys_rename(const char *from, const char *to) {
    return on_two_paths(replace_patiently, from, to);
}

bool sys_link(const char *from, const char *to) {
    return on_two_paths(make_link, from, to);
}

void sys_remove(const char *path) {
    wchar_t *native = native_path(path);
    if (native)
        (void)DeleteFileW(native);
    free_quietly(native);
}

bool sys_sync_folder(const char *path) {
    int folder = open_existing(path, GENERIC_WRITE, 0);
    /* Windows promises nothing for a folder, so a refusal says nothing about the disk. */
    if (folder >= 0) {
        (void)FlushFileBuffers(handle_of(folder));
        (void)CloseHandle(handle_of(folder));
    }
    return true;
}

/* A mutex that is named after the folder. It holds among the programs of one machine. */
int sys_lock_folder(const char *path) {
    FileStatus folder;
    if (!sys_status(path, true, &folder))
        return LOCK_UNSUPPORTED;
    char name[64];
    (void)snprintf(name, sizeof name, "Global\\onnxfix-%" PRIx64 "-%" PRIx64, folder.device,
                   folder.inode);
    HANDLE mutex = CreateMutexA(NULL, FALSE, name);
    if (!mutex) /* It is denied if another user holds it. */
        return GetLastError() == ERROR_ACCESS_DENIED ? LOCK_BUSY : LOCK_UNSUPPORTED;
    DWORD outcome = WaitForSingleObject(mutex, 0);
    if (outcome == WAIT_OBJECT_0 || outcome == WAIT_ABANDONED)
        return (int)(intptr_t)mutex;
    (void)CloseHandle(mutex);
    return outcome == WAIT_TIMEOUT ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

void sys_unlock_folder(int lock) {
    (void)ReleaseMutex(handle_of(lock));
    (void)CloseHandle(handle_of(lock));
}
#endif
