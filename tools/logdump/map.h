// A hash table from bytes to values of one size, which stay where they are.
#ifndef LOGDUMP_MAP_H
#define LOGDUMP_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct map {
    size_t value_bytes;
    size_t count, bucket_count;
    struct map_entry **buckets;
} map;

#define MAP_OF(type) ((map){.value_bytes = sizeof(type)})

uint64_t hash_bytes(const void *data, size_t bytes);

// A key's value: map_find gives NULL if there is none, and map_get adds one that is all zero.
void *map_find(const map *table, const void *key, size_t key_bytes);
void *map_get(map *table, const void *key, size_t key_bytes);

// The key of a value. A zero byte follows it.
const void *map_key(const map *table, const void *value, size_t *key_bytes);

void map_remove(map *table, void *value);

// The values, to be freed, in an array that ends with NULL. `compare` gets pointers to the array's
// items, as from qsort, and may be NULL.
void **map_values(const map *table, int (*compare)(const void *, const void *));

// Empties the table, first passing each value to `release` unless that is NULL.
void map_clear(map *table, void (*release)(void *value));

// For comparison functions: returns from one, unless the two are equal.
#define ORDER_BY(a, b) \
    if ((a) != (b)) return (a) < (b) ? -1 : 1

#endif
