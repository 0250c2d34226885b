/* What the system_windows files share. */
#pragma once

#include "base/system.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Others may then replace, delete and write to a file that we hold, as on other systems. */
enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* Our file is a handle, of which only 32 bits count on any Windows. */
static inline HANDLE handle_of(int file) {
    return (HANDLE)(intptr_t)file;
}

/* Takes the result of a call, and on failure moves its cause to errno. */
bool succeeded(BOOL result);
/* Whether the failure only says that this user or this file system cannot do such a thing. */
bool is_out_of_reach(void);

/* Each allocates its result, or fails with NULL. */
wchar_t *new_wide(size_t length);
wchar_t *widen(const char *text);
wchar_t *wide_join(const wchar_t *start, const wchar_t *end);
/* Absolute, and in the verbatim form, which alone may pass 260 characters. */
wchar_t *to_verbatim(const wchar_t *path);
wchar_t *native_path(const char *path); /* likewise */
void free_quietly(void *memory);        /* keeps errno */

/* NUL, CON or a pipe. Opening a pipe, even just to look at it, would use it up. */
bool is_device(const char *path);
/* Takes NULL for a path that could not be made. */
int open_native(const wchar_t *path, DWORD access, DWORD sharing, DWORD action, DWORD flags);
int open_existing(const char *path, DWORD access, DWORD flags);
#endif
