#include "targets/words.h"

const char *next_word(Arena *arena, const char **rest) {
    const char *start = *rest ? *rest + strspn(*rest, " ") : "";
    size_t length = strcspn(start, " ");
    *rest = start + length;
    return length ? arena_substring(arena, start, length) : NULL;
}

const char *parse_version(const char *text, Version *version) {
    enum { MAX_DIGITS = 6 };
    *version = (Version){0};
    for (;; text++) {
        size_t digits = strspn(text, "0123456789");
        if (!digits || digits > MAX_DIGITS || version->count == VERSION_PARTS)
            return NULL;
        for (size_t i = 0; i < digits; i++)
            version->parts[version->count] = version->parts[version->count] * 10 + (*text++ - '0');
        version->count++;
        if (text[0] != '.' || text[1] < '0' || text[1] > '9')
            return text;
    }
}

int compare_versions(Version a, Version b, int parts) {
    for (int i = 0; i < parts; i++)
        if (a.parts[i] != b.parts[i])
            return a.parts[i] - b.parts[i];
    return 0;
}

bool releases_include(const char *releases, Version version) {
    if (is_blank(releases))
        return true;
    while (*releases) {
        Version first = {0}, last;
        const char *rest = *releases == '.' ? releases : parse_version(releases, &first);
        const char *end = after_prefix(rest, "..");
        if (!end || !parse_version(end, &last))
            last = end ? version : first;
        if (rest && compare_versions(first, version, VERSION_PARTS) <= 0 &&
            compare_versions(version, last, last.count) <= 0)
            return true;
        releases += strcspn(releases, " ");
        releases += strspn(releases, " ");
    }
    return false;
}
