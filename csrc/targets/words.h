/* Lists of words between spaces, and version numbers. */
#pragma once

#include "base/text.h"

/* A copy of the first word of `*rest`, which moves past it. NULL if none is left. */
const char *next_word(Arena *arena, const char **rest);
#define FOR_WORDS(word, arena, text)                                                               \
    for (const char *word##_rest = (text), *word; (word = next_word(arena, &word##_rest));)

enum { VERSION_PARTS = 4 };

typedef struct Version {
    int parts[VERSION_PARTS]; /* 0 beyond `count` */
    int count;
} Version;

/* Reads "8.6.1". Returns what follows it, or NULL if the text starts with no version. */
const char *parse_version(const char *text, Version *version);
/* Negative, 0 or positive, by the first `parts` numbers. */
int compare_versions(Version a, Version b, int parts);
/* Whether a row's `releases` include the version. */
bool releases_include(const char *releases, Version version);
