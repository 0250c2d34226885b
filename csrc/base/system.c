/* What the systems share. The calls themselves are in system_posix.c and system_windows.c. */
#include "base/system.h"

#include <string.h>

bool sys_write(int file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        int64_t put = sys_write_some(file, (const char *)data + done, size - done);
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

static bool is_separator(char c) {
    return c && strchr(PATH_SEPARATORS, c);
}

/* Of "C:" or "\\server\share" at the start. */
static size_t drive_length(const char *path) {
#ifdef _WIN32
    if (path[0] && path[1] == ':')
        return 2;
    if (is_separator(path[0]) && is_separator(path[1])) {
        size_t server = 2 + strcspn(path + 2, PATH_SEPARATORS);
        return path[server] ? server + 1 + strcspn(path + server + 1, PATH_SEPARATORS) : server;
    }
#endif
    (void)path;
    return 0;
}

const char *path_name(const char *path) {
    const char *name = path + strlen(path), *start = path + drive_length(path);
    while (name > start && !is_separator(name[-1]))
        name--;
    return name;
}

char *path_folder(Arena *arena, const char *path) {
    size_t length = (size_t)(path_name(path) - path);
    if (!length)
        return arena_string(arena, ".");
    /* Only a root keeps its separator. */
    return arena_substring(arena, path, length > drive_length(path) + 1 ? length - 1 : length);
}

char *path_join(Arena *arena, const char *folder, const char *name) {
    size_t length = strlen(folder);
    /* "C:" is that drive's current folder, and not its root. */
    bool is_bare_drive = length == 2 && drive_length(folder) == 2;
    bool needs_separator = !is_bare_drive && !(length && is_separator(folder[length - 1]));
    return arena_format(arena, "%s%.*s%s", folder, (int)needs_separator, PATH_SEPARATORS, name);
}

bool path_is_inside(const char *path, const char *folder) {
    size_t length = strlen(folder);
    if (length && is_separator(folder[length - 1]))
        length--;
    return strncmp(path, folder, length) == 0 && is_separator(path[length]);
}
