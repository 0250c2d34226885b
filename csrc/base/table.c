#include "base/table.h"

#include <string.h>

static TableSlot *find_slot(const Table *table, uint64_t hash, TableMatch match, const void *key) {
    if (!table->count)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->slots[i].entry; i = (i + 1) & mask)
        if (table->slots[i].hash == hash && match(table->slots[i].entry, key))
            return &table->slots[i];
    return NULL;
}

void *table_find(const Table *table, uint64_t hash, TableMatch match, const void *key) {
    const TableSlot *slot = find_slot(table, hash, match, key);
    return slot ? slot->entry : NULL;
}

static void place(TableSlot *slots, size_t capacity, TableSlot slot) {
    size_t i = slot.hash & (capacity - 1);
    while (slots[i].entry)
        i = (i + 1) & (capacity - 1);
    slots[i] = slot;
}

void table_add(Arena *arena, Table *table, uint64_t hash, void *entry) {
    if (table->count * 3 >= table->capacity * 2) {
        size_t capacity = table->capacity ? table->capacity * 2 : 16;
        TableSlot *slots = NEW_ARRAY(arena, TableSlot, capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].entry)
                place(slots, capacity, table->slots[i]);
        table->slots = slots;
        table->capacity = capacity;
    }
    place(table->slots, table->capacity, (TableSlot){hash, entry});
    table->count++;
}

void table_renew(Arena *arena, Table *table, uint64_t hash, void *entry, TableMatch is_stale,
                 const void *key) {
    TableSlot *slot = find_slot(table, hash, is_stale, key);
    if (slot)
        slot->entry = entry;
    else
        table_add(arena, table, hash, entry);
}

void table_clear(Table *table) {
    if (table->count)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

typedef struct MapEntry {
    const char *key;
    void *value;
} MapEntry;

static bool has_key(const void *entry, const void *key) {
    return strcmp(((const MapEntry *)entry)->key, key) == 0;
}

void *map_get(const Map *map, const char *key) {
    MapEntry *entry = table_find(&map->table, hash_string(key), has_key, key);
    return entry ? entry->value : NULL;
}

void **map_slot(Arena *arena, Map *map, const char *key) {
    uint64_t hash = hash_string(key);
    MapEntry *entry = table_find(&map->table, hash, has_key, key);
    if (!entry) {
        entry = NEW(arena, MapEntry);
        entry->key = key;
        table_add(arena, &map->table, hash, entry);
    }
    return &entry->value;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size) {
    const char *bytes = data;
    uint64_t hash = hash_mix(seed, size);
    for (; size >= 8; size -= 8, bytes += 8) {
        uint64_t word;
        memcpy(&word, bytes, 8);
        hash = hash_mix(hash, word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail = tail << 8 | (unsigned char)bytes[i];
    return hash_mix(hash_mix(hash, tail), 0);
}

uint64_t hash_string(const char *text) {
    return hash_bytes(1, text, strlen(text));
}

static bool is_same_address(const void *entry, const void *key) {
    return entry == key;
}

bool table_has_address(const Table *table, const void *address) {
    return table_find(table, hash_mix(0, (uintptr_t)address), is_same_address, address) != NULL;
}

void table_add_address(Arena *arena, Table *table, const void *address) {
    table_add(arena, table, hash_mix(0, (uintptr_t)address), (void *)address);
}
