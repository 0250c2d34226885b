/* Between Windows' errors and wide paths, and our errno and UTF-8. */
#include "base/system_windows.h"

#ifdef _WIN32
#ifdef _MSC_VER
#define PER_THREAD __declspec(thread)
#else
#define PER_THREAD _Thread_local
#endif
#ifndef ERROR_DISK_QUOTA_EXCEEDED
#define ERROR_DISK_QUOTA_EXCEEDED 1295
#endif

enum { NATIVE_ERRORS = 1 << 16 }; /* added to an error that errno has no number for */

/* Errors */

static const struct {
    DWORD code;
    int number;
} errors[] = {
    {ERROR_FILE_NOT_FOUND, ENOENT},      {ERROR_PATH_NOT_FOUND, ENOENT},
    {ERROR_INVALID_DRIVE, ENOENT},       {ERROR_ACCESS_DENIED, EACCES},
    {ERROR_FILE_EXISTS, EEXIST},         {ERROR_ALREADY_EXISTS, EEXIST},
    {ERROR_DISK_FULL, ENOSPC},           {ERROR_HANDLE_DISK_FULL, ENOSPC},
    {ERROR_DISK_QUOTA_EXCEEDED, ENOSPC}, {ERROR_NOT_ENOUGH_MEMORY, ENOMEM},
    {ERROR_SHARING_VIOLATION, EBUSY},    {ERROR_LOCK_VIOLATION, EBUSY},
    {ERROR_NOT_SUPPORTED, ENOTSUP},      {ERROR_INVALID_FUNCTION, ENOTSUP},
    {ERROR_INVALID_PARAMETER, ENOTSUP},  {ERROR_CALL_NOT_IMPLEMENTED, ENOTSUP},
};

bool succeeded(BOOL result) {
    if (result)
        return true;
    DWORD code = GetLastError();
    errno = NATIVE_ERRORS + (int)(code & 0xFFFF);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            errno = errors[i].number;
    return false;
}

const char *sys_error(void) {
    if (errno == EBUSY)
        return "another program has it open";
    if (errno < NATIVE_ERRORS)
        return strerror(errno);
    static PER_THREAD char text[1024];
    wchar_t message[256];
    DWORD code = (DWORD)(errno - NATIVE_ERRORS);
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  code, 0, message, COUNT_OF(message), NULL);
    while (length && wcschr(L". \r\n", message[length - 1]))
        message[--length] = 0;
    if (!length || !WideCharToMultiByte(CP_UTF8, 0, message, -1, text, sizeof text, NULL, NULL))
        (void)snprintf(text, sizeof text, "Windows error %lu", code);
    return text;
}

bool sys_is_full(void) {
    return errno == ENOSPC;
}

bool is_out_of_reach(void) {
    return errno == ENOTSUP || errno == EACCES;
}

void free_quietly(void *memory) {
    int cause = errno;
    free(memory);
    errno = cause;
}

/* Paths */

#define VERBATIM L"\\\\?\\"
#define VERBATIM_SHARE L"\\\\?\\UNC\\"
#define DEVICE L"\\\\.\\"
#define LENGTH_OF(literal) (COUNT_OF(literal) - 1)
#define STARTS_WITH(text, literal) (wcsncmp(text, literal, LENGTH_OF(literal)) == 0)

wchar_t *new_wide(size_t length) {
    wchar_t *text = calloc(length + 1, sizeof *text);
    if (!text)
        errno = ENOMEM;
    return text;
}

wchar_t *widen(const char *text) {
    int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = succeeded(size) ? new_wide((size_t)size) : NULL;
    if (wide)
        (void)MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    return wide;
}

wchar_t *wide_join(const wchar_t *start, const wchar_t *end) {
    wchar_t *whole = new_wide(wcslen(start) + wcslen(end));
    return whole ? wcscat(wcscpy(whole, start), end) : NULL;
}

enum { MAX_WIDE_PATH = 1 << 15 };

wchar_t *to_verbatim(const wchar_t *path) {
    if (STARTS_WITH(path, VERBATIM))
        return wide_join(L"", path);
    wchar_t *full = new_wide(MAX_WIDE_PATH), *result = NULL;
    if (!full)
        return NULL;
    DWORD length = GetFullPathNameW(path, MAX_WIDE_PATH, full, NULL);
    if (!length || length >= MAX_WIDE_PATH)
        errno = length ? ENAMETOOLONG : ENOENT;
    else if (STARTS_WITH(full, DEVICE) || STARTS_WITH(full, VERBATIM))
        result = wide_join(L"", full);
    else if (STARTS_WITH(full, L"\\\\"))
        result = wide_join(VERBATIM_SHARE, full + 2);
    else
        result = wide_join(VERBATIM, full);
    free_quietly(full);
    return result;
}

wchar_t *native_path(const char *path) {
    wchar_t *wide = widen(path), *native = wide ? to_verbatim(wide) : NULL;
    free_quietly(wide);
    return native;
}

bool is_device(const char *path) {
    wchar_t *native = native_path(path);
    bool result = native && STARTS_WITH(native, DEVICE) && !wcschr(native, L':');
    free_quietly(native);
    return result;
}

static bool passes_no_link(wchar_t *path) {
    bool is_plain = true;
    for (size_t i = LENGTH_OF(VERBATIM); is_plain && path[i - 1]; i++) {
        wchar_t end = path[i];
        if (end && end != L'\\')
            continue;
        path[i] = 0;
        DWORD attributes = GetFileAttributesW(path); /* a drive or a server has none */
        path[i] = end;
        is_plain =
            attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT);
    }
    return is_plain;
}

static wchar_t *final_path(const char *path) {
    int file = open_existing(path, 0, 0);
    if (file < 0)
        return NULL;
    wchar_t *name = new_wide(MAX_WIDE_PATH);
    bool ok =
        name && succeeded(GetFinalPathNameByHandleW(handle_of(file), name, MAX_WIDE_PATH, 0) > 0);
    (void)CloseHandle(handle_of(file));
    if (ok || !name)
        return name;
    /* Some drivers, such as those of RAM disks, cannot say. */
    free_quietly(name);
    name = native_path(path);
    if (!name || passes_no_link(name))
        return name;
    free_quietly(name);
    return NULL;
}

char *sys_resolve(Arena *arena, const char *path) {
    errno = ENOTSUP;
    wchar_t *name = is_device(path) ? NULL : final_path(path), *plain = name;
    if (!name)
        return NULL;
    if (STARTS_WITH(name, VERBATIM_SHARE)) {
        plain += LENGTH_OF(VERBATIM_SHARE) - 2;
        *plain = L'\\';
    } else if (STARTS_WITH(name, VERBATIM)) {
        plain += LENGTH_OF(VERBATIM);
    }
    char resolved[MAX_WIDE_PATH]; /* not on the heap, because the arena may unwind */
    bool ok = succeeded(WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, plain, -1, resolved,
                                            sizeof resolved, NULL, NULL));
    free_quietly(name);
    return ok ? arena_string(arena, resolved) : NULL;
}
#endif
