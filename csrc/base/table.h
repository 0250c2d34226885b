/* Hash tables in an arena. Zero-initialised, they are empty. */
#pragma once

#include "base/arena.h"

typedef struct TableSlot {
    uint64_t hash;
    void *entry;
} TableSlot;

typedef struct Table {
    TableSlot *slots;
    size_t count, capacity;
} Table;

typedef bool (*TableMatch)(const void *entry, const void *key);

void *table_find(const Table *table, uint64_t hash, TableMatch match, const void *key);
void table_add(Arena *arena, Table *table, uint64_t hash, void *entry);
/* For a table that is a set of addresses. */
bool table_has_address(const Table *table, const void *address);
void table_add_address(Arena *arena, Table *table, const void *address);
/* Adds the entry in place of a stale one with the same hash, if there is one. A table whose
 * entries expire would otherwise fill up with them, and slow down. */
void table_renew(Arena *arena, Table *table, uint64_t hash, void *entry, TableMatch is_stale,
                 const void *key);
/* Empties the table and keeps its memory. */
void table_clear(Table *table);

/* From strings, which are not copied, to pointers. */
typedef struct Map {
    Table table;
} Map;

void *map_get(const Map *map, const char *key);
/* Where the value for `key` is kept; it holds NULL if the key is new. */
void **map_slot(Arena *arena, Map *map, const char *key);

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);
uint64_t hash_string(const char *text);

static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 29);
}
