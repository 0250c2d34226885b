/* Bump allocation, released all at once. Memory comes zeroed; running out unwinds to the trap. */
#pragma once

#include "base/trap.h"

typedef struct ArenaBlock ArenaBlock;

typedef struct Arena {
    Trap *trap;
    ArenaBlock *blocks;
    char *next;
    size_t left;
    size_t size; /* bytes taken from the system */
} Arena;

void *arena_alloc(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);
char *arena_string(Arena *arena, const char *text); /* NULL stays NULL */
char *arena_substring(Arena *arena, const void *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Moves everything in `from` to `arena`. */
void arena_adopt(Arena *arena, Arena *from);
/* Frees the contents but keeps one block, for an arena that is emptied often. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))
#define COPY_ARRAY(arena, type, items, count)                                                      \
    ((type *)arena_copy(arena, (const void *)(items), (size_t)(count), sizeof(type)))

/* A growable array. Zero-initialised, it is empty. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define VEC_PUSH(arena, vec, ...)                                                                  \
    do {                                                                                           \
        if ((vec).count == (vec).capacity)                                                         \
            (vec).items =                                                                          \
                arena_grow(arena, (void *)(vec).items, &(vec).capacity, sizeof *(vec).items);      \
        (vec).items[(vec).count] = __VA_ARGS__;                                                    \
        (vec).count++;                                                                             \
    } while (0)

void *arena_grow(Arena *arena, const void *items, size_t *capacity, size_t size);
