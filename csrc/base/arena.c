#include "base/arena.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define UNDER_ASAN 1
#endif
#endif

/* Under AddressSanitizer every allocation is a block of its own, so that overruns are seen.
 * A poisoned gap keeps the block's header from hiding a negative index. */
#if defined(__SANITIZE_ADDRESS__) || defined(UNDER_ASAN)
#include <sanitizer/asan_interface.h>
enum { BLOCK_BYTES = 0, ALIGNMENT = 1, GAP_BYTES = 32 };
#else
enum { BLOCK_BYTES = 256 << 10, ALIGNMENT = 8, GAP_BYTES = 0 };
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#endif

struct ArenaBlock {
    ArenaBlock *older;
    size_t size;
};

_Noreturn static void out_of_memory(Arena *arena) {
    trap_fail_with(arena->trap, ONNXFIX_NO_MEMORY, "out of memory");
}

static char *add_block(Arena *arena, size_t size) {
    uint64_t limit = arena->trap->arena_limit;
    if (limit && (uint64_t)arena->size + size > limit)
        trap_fail(arena->trap, ONNXFIX_PAST_LIMIT,
                  "the model demands over %" PRIu64
                  " MB of memory, far more than its size explains",
                  limit / 1000000);
    ArenaBlock *block = calloc(1, sizeof *block + GAP_BYTES + size);
    if (!block)
        out_of_memory(arena);
    *block = (ArenaBlock){arena->blocks, size};
    arena->blocks = block;
    arena->size += size;
    ASAN_POISON_MEMORY_REGION(block + 1, GAP_BYTES);
    return (char *)(block + 1) + GAP_BYTES;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    if (size && count > (SIZE_MAX / 4) / size)
        out_of_memory(arena);
    arena->trap->work += count * size;
    size_t bytes = (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (BLOCK_BYTES == 0 || bytes > BLOCK_BYTES / 4)
        return add_block(arena, bytes);
    if (bytes > arena->left || !arena->next) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->left = BLOCK_BYTES;
    }
    char *memory = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    if (count && size)
        memcpy(copy, items, count * size);
    return copy;
}

void *arena_grow(Arena *arena, const void *items, size_t *capacity, size_t size) {
    size_t grown = *capacity ? *capacity * 2 : 4;
    void *copy = arena_alloc(arena, grown, size);
    if (*capacity)
        memcpy(copy, items, *capacity * size);
    *capacity = grown;
    return copy;
}

char *arena_substring(Arena *arena, const void *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *arena_string(Arena *arena, const char *text) {
    return text ? arena_substring(arena, text, strlen(text)) : NULL;
}

char *arena_format(Arena *arena, const char *format, ...) {
    char small[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory(arena);
    if ((size_t)length < sizeof small)
        return arena_substring(arena, small, (size_t)length);
    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_adopt(Arena *arena, Arena *from) {
    ArenaBlock **end = &from->blocks;
    while (*end)
        end = &(*end)->older;
    *end = arena->blocks;
    arena->blocks = from->blocks;
    arena->size += from->size;
    *from = (Arena){.trap = from->trap};
}

static void free_blocks_but(Arena *arena, const ArenaBlock *kept) {
    for (ArenaBlock *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        if (block != kept)
            free(block);
    }
    *arena = (Arena){.trap = arena->trap};
}

void arena_reset(Arena *arena) {
    if (!arena->next) {
        arena_free(arena);
        return;
    }
    size_t used = BLOCK_BYTES - arena->left;
    char *start = arena->next - used;
    ArenaBlock *kept = (ArenaBlock *)(void *)start - 1;
    free_blocks_but(arena, kept);
    kept->older = NULL;
    memset(start, 0, used);
    *arena = (Arena){arena->trap, kept, start, BLOCK_BYTES, BLOCK_BYTES};
}

void arena_free(Arena *arena) {
    free_blocks_but(arena, NULL);
}
