/* A list of names as one block of memory, which is how the binding receives it. */
#pragma once

#include "targets/target.h"

/* Strings, each followed by a NUL. `data` is NULL if the list is absent. */
typedef struct Words {
    const char *data;
    size_t size;
} Words;

static inline Names split_words(Arena *arena, Words words) {
    Names names = {0};
    for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1)
        VEC_PUSH(arena, names, arena_string(arena, words.data + at));
    return names;
}
