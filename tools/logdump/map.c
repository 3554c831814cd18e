#include "map.h"

#include "output.h"

#include <stdlib.h>
#include <string.h>

// The value follows, and then the key.
typedef struct map_entry {
    _Alignas(max_align_t) struct map_entry *next;
    uint32_t hash, key_bytes;
} map_entry;

uint64_t hash_bytes(const void *data, size_t bytes) {
    uint64_t hash = bytes;
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        if (bytes - at >= 8)
            memcpy(&word, (const char *)data + at, 8);
        else
            memcpy(&word, (const char *)data + at, bytes - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash * 0xbf58476d1ce4e5b9 >> 32 ^ hash;
}

static map_entry **bucket_of(const map *table, uint32_t hash) {
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void *find(const map *table, const void *key, size_t key_bytes, uint32_t hash) {
    for (map_entry *entry = table->count ? *bucket_of(table, hash) : NULL; entry;
         entry = entry->next)
        if (entry->hash == hash && entry->key_bytes == key_bytes &&
            (!key_bytes || memcmp((char *)(entry + 1) + table->value_bytes, key, key_bytes) == 0))
            return entry + 1;
    return NULL;
}

void *map_find(const map *table, const void *key, size_t key_bytes) {
    return find(table, key, key_bytes, (uint32_t)hash_bytes(key, key_bytes));
}

static void link_entry(map *table, map_entry *entry) {
    entry->next = *bucket_of(table, entry->hash);
    *bucket_of(table, entry->hash) = entry;
}

static void add_buckets(map *table) {
    map old = *table;
    table->bucket_count = old.bucket_count ? 2 * old.bucket_count : 16;
    table->buckets = allocate(table->bucket_count, sizeof *table->buckets);
    for (size_t i = 0; i < old.bucket_count; ++i)
        for (map_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    free(old.buckets);
}

void *map_get(map *table, const void *key, size_t key_bytes) {
    uint32_t hash = (uint32_t)hash_bytes(key, key_bytes);
    void *value = find(table, key, key_bytes, hash);
    if (value) return value;
    if (table->count++ == table->bucket_count) add_buckets(table);
    map_entry *entry = allocate(1, sizeof *entry + table->value_bytes + key_bytes + 1);
    entry->hash = hash;
    entry->key_bytes = (uint32_t)key_bytes;
    if (key_bytes) memcpy((char *)(entry + 1) + table->value_bytes, key, key_bytes);
    link_entry(table, entry);
    return entry + 1;
}

const void *map_key(const map *table, const void *value, size_t *key_bytes) {
    if (key_bytes) *key_bytes = ((const map_entry *)value - 1)->key_bytes;
    return (const char *)value + table->value_bytes;
}

void map_remove(map *table, void *value) {
    map_entry *entry = (map_entry *)value - 1, **link = bucket_of(table, entry->hash);
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    table->count -= 1;
    free(entry);
}

void **map_values(const map *table, int (*compare)(const void *, const void *)) {
    void **values = allocate(table->count + 1, sizeof *values), **next = values;
    for (size_t i = 0; i < table->bucket_count; ++i)
        for (map_entry *entry = table->buckets[i]; entry; entry = entry->next) *next++ = entry + 1;
    if (compare) qsort(values, table->count, sizeof *values, compare);
    return values;
}

void map_clear(map *table, void (*release)(void *value)) {
    for (size_t i = 0; i < table->bucket_count; ++i)
        for (map_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release) release(entry + 1);
            free(entry);
        }
    free(table->buckets);
    *table = (map){.value_bytes = table->value_bytes};
}
