/* A growing run of bytes, always followed by a NUL. */
#pragma once

#include <string.h>

#include "base/arena.h"

typedef struct Text {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

/* Lengthens the text by `size` bytes, and returns where they start. */
char *text_extend(Text *text, size_t size);
void text_append(Text *text, const void *bytes, size_t size);
void text_add(Text *text, const char *string);
void text_add_int(Text *text, int64_t number);
const char *text_string(const Text *text);

#define TEXT_FORMAT(text, ...) text_add(text, arena_format((text)->arena, __VA_ARGS__))

typedef VEC(const char *) Names;

/* "'a', 'b' and 'c'". The end of a long list is only counted. */
const char *quote_names(Arena *arena, Names names, const char *conjunction);

static inline bool same_string(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "") == 0;
}

static inline bool is_blank(const char *string) {
    return !string || !*string;
}

/* What follows `prefix` in `string`, or NULL if it does not start so. */
static inline const char *after_prefix(const char *string, const char *prefix) {
    size_t length = strlen(prefix);
    return string && strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

/* Accepts decimal digits and nothing else. */
bool parse_count(const char *string, int64_t *number);
