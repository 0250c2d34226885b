/* The system calls of Windows that open, examine, read and write files. */
#include "base/system_windows.h"

#ifdef _WIN32
#include <psapi.h>

#include "base/table.h"

#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif

enum { MAX_TRANSFER = 1 << 24 }; /* network drives refuse very large requests */

/* Opening */

int open_native(const wchar_t *path, DWORD access, DWORD sharing, DWORD action, DWORD flags) {
    if (!path)
        return -1;
    HANDLE handle = CreateFileW(path, access, sharing, NULL, action, flags, NULL);
    return succeeded(handle != INVALID_HANDLE_VALUE) ? (int)(intptr_t)handle : -1;
}

int open_existing(const char *path, DWORD access, DWORD flags) {
    wchar_t *native = native_path(path);
    /* Without this flag, a folder could not be opened and told from a file. */
    int file =
        open_native(native, access, SHARE_ALL, OPEN_EXISTING, flags | FILE_FLAG_BACKUP_SEMANTICS);
    free_quietly(native);
    return file;
}

int sys_open_for_reading(const char *path) {
    return open_existing(path, GENERIC_READ, 0);
}

int sys_open_for_writing(const char *path) {
    return open_existing(path, GENERIC_WRITE, 0);
}

int sys_create(const char *path, bool is_private) {
    wchar_t *native = native_path(path);
    DWORD access = GENERIC_READ | GENERIC_WRITE, sharing = is_private ? 0 : SHARE_ALL;
    /* A private file is about to get an access list, which a network share may forbid. */
    int file = is_private ? open_native(native, access | WRITE_DAC, sharing, CREATE_NEW, 0) : -1;
    if (file < 0)
        file = open_native(native, access, sharing, CREATE_NEW, 0);
    free_quietly(native);
    return file;
}

int sys_create_unnamed(const char *folder, bool is_private) {
    (void)folder, (void)is_private;
    errno = ENOTSUP;
    return -1;
}

bool sys_give_name(int unnamed, const char *path) {
    (void)unnamed, (void)path;
    errno = ENOTSUP;
    return false;
}

/* `start`, and then a name that nothing else has. */
static wchar_t *with_unique_name(const wchar_t *start) {
    wchar_t name[48];
    (void)swprintf(name, COUNT_OF(name), L"\\.onnxfix-%016llx.tmp",
                   (unsigned long long)sys_nonce());
    size_t length = wcslen(start);
    return wide_join(start, name + (length && start[length - 1] == L'\\'));
}

int sys_create_nameless(void) {
    wchar_t folder[MAX_PATH + 2];
    DWORD length = GetEnvironmentVariableW(L"TMPDIR", folder, COUNT_OF(folder));
    if ((!length || length >= COUNT_OF(folder)) &&
        !succeeded(GetTempPathW(COUNT_OF(folder), folder) > 0))
        return -1;
    wchar_t *path = with_unique_name(folder), *native = path ? to_verbatim(path) : NULL;
    int file = open_native(native, GENERIC_READ | GENERIC_WRITE, 0, CREATE_NEW,
                           FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
    free_quietly(path);
    free_quietly(native);
    return file;
}

bool sys_close(int file) {
    return succeeded(CloseHandle(handle_of(file)));
}

/* Status */

static uint64_t join_halves(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

/* Symbolic links and junctions are. Files that a cloud drive keeps have reparse points too. */
static bool is_link(HANDLE handle) {
    FILE_ATTRIBUTE_TAG_INFO info;
    return GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &info, sizeof info) &&
           IsReparseTagNameSurrogate(info.ReparseTag);
}

bool sys_status_of(int file, FileStatus *status) {
    static const uint64_t ticks_to_1970 = 116444736000000000U;
    HANDLE handle = handle_of(file);
    *status = (FileStatus){.kind = FILE_SPECIAL};
    if (GetFileType(handle) != FILE_TYPE_DISK)
        return true;
    BY_HANDLE_FILE_INFORMATION info;
    if (!succeeded(GetFileInformationByHandle(handle, &info)))
        return false;
    if (info.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT && is_link(handle))
        status->kind = FILE_LINK;
    else
        status->kind =
            info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_FOLDER : FILE_REGULAR;
    status->device = info.dwVolumeSerialNumber;
    status->inode = join_halves(info.nFileIndexHigh, info.nFileIndexLow);
    status->size = join_halves(info.nFileSizeHigh, info.nFileSizeLow);
    uint64_t ticks =
        join_halves(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime);
    status->modified = (int64_t)((ticks - ticks_to_1970) * 100);
    return true;
}

bool sys_status(const char *path, bool follow_links, FileStatus *status) {
    if (is_device(path)) {
        *status = (FileStatus){.kind = FILE_SPECIAL};
        return true;
    }
    int file = open_existing(path, 0, follow_links ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
    if (file < 0)
        return false;
    bool ok = sys_status_of(file, status);
    (void)CloseHandle(handle_of(file));
    return ok;
}

bool sys_may_write(const char *path) {
    if (is_device(path))
        return true;
    int file = sys_open_for_writing(path);
    if (file < 0) /* Whoever holds it may have let go by the time of the rename. */
        return errno == EBUSY;
    /* A privileged user may open even a file that is marked read-only. */
    BY_HANDLE_FILE_INFORMATION info;
    bool is_read_only = GetFileInformationByHandle(handle_of(file), &info) &&
                        info.dwFileAttributes & FILE_ATTRIBUTE_READONLY;
    (void)CloseHandle(handle_of(file));
    errno = EACCES;
    return !is_read_only;
}

/* Reading and writing */

static DWORD transfer_size(size_t size) {
    return size < MAX_TRANSFER ? (DWORD)size : MAX_TRANSFER;
}

int64_t sys_read_at(int file, void *buffer, size_t size, uint64_t offset) {
    size_t done = 0;
    for (DWORD got = 1; got && done < size; done += got) {
        OVERLAPPED place = {0};
        place.Offset = (DWORD)(offset + done);
        place.OffsetHigh = (DWORD)((offset + done) >> 32);
        got = 0;
        if (!succeeded(ReadFile(handle_of(file), (char *)buffer + done, transfer_size(size - done),
                                &got, &place) ||
                       GetLastError() == ERROR_HANDLE_EOF))
            return -1;
    }
    return (int64_t)done;
}

int64_t sys_write_some(int file, const void *data, size_t size) {
    HANDLE handle = handle_of(file);
    LARGE_INTEGER zero = {0};
    /* Unlike pread, reading has moved the position. */
    if (GetFileType(handle) == FILE_TYPE_DISK &&
        !succeeded(SetFilePointerEx(handle, zero, NULL, FILE_END)))
        return -1;
    DWORD put = 0;
    if (!succeeded(WriteFile(handle, data, transfer_size(size), &put, NULL)))
        return -1;
    if (size && !put) {
        errno = ENOSPC;
        return -1;
    }
    return put;
}

size_t sys_copy_range(int from, uint64_t offset, int to, size_t size) {
    (void)from, (void)offset, (void)to, (void)size;
    return 0;
}

bool sys_sync(int file) {
    return succeeded(FlushFileBuffers(handle_of(file))) || errno == ENOTSUP;
}

bool sys_copy_permissions(const char *from, int to) {
    enum { MAX_DESCRIPTOR_BYTES = 1 << 17 };
    int old = open_existing(from, READ_CONTROL, 0);
    if (old < 0)
        return is_out_of_reach();
    void *descriptor = new_wide(MAX_DESCRIPTOR_BYTES / sizeof(wchar_t));
    DWORD size;
    bool ok =
        descriptor &&
        succeeded(GetKernelObjectSecurity(handle_of(old), DACL_SECURITY_INFORMATION, descriptor,
                                          MAX_DESCRIPTOR_BYTES, &size) &&
                  SetKernelObjectSecurity(handle_of(to), DACL_SECURITY_INFORMATION, descriptor));
    (void)CloseHandle(handle_of(old));
    free_quietly(descriptor);
    return ok || is_out_of_reach();
}

/* The process */

void sys_sleep(unsigned milliseconds) {
    Sleep(milliseconds);
}

/* Windows does not look in the libraries that one needs, so all that are loaded are asked. */
void *sys_find_loaded(const char *library, const char *name) {
    wchar_t *wide = widen(library);
    bool is_loaded = wide && GetModuleHandleW(wide);
    free_quietly(wide);
    HMODULE modules[2048], pinned;
    DWORD size = 0;
    if (!is_loaded || !K32EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size))
        return NULL;
    for (size_t i = 0; i < size / sizeof *modules && i < COUNT_OF(modules); i++) {
        FARPROC function = GetProcAddress(modules[i], name);
        if (function && GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                               GET_MODULE_HANDLE_EX_FLAG_PIN,
                                           (LPCWSTR)modules[i], &pinned))
            return (void *)(uintptr_t)function;
    }
    return NULL;
}

uint64_t sys_nonce(void) {
    static volatile LONG calls;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return hash_mix(
        hash_mix(0, join_halves(GetCurrentProcessId(), (DWORD)InterlockedIncrement(&calls))),
        join_halves(now.dwHighDateTime, now.dwLowDateTime));
}
#endif
