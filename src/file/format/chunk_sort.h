// Puts the groups of one chunk in time order, without moving them.
#ifndef WARPLOG_FORMAT_CHUNK_SORT_H
#define WARPLOG_FORMAT_CHUNK_SORT_H

#include "chunk.h"

// Groups are numbered through all parts, one after another. Set the first two members.
typedef struct chunk_sort {
    const decoded_part *const *parts;
    size_t part_count;
    uint32_t *firsts;                       // the number of each part's first group
    uint16_t *part_of;                      // by number; NULL if there is only one part
    const uint32_t *time_lows, *time_highs; // by number; each NULL if all have the same
    uint32_t *sorted;                       // the numbers
    uint32_t *spare;                        // room for as many, and one more
    size_t count;
} chunk_sort;

// There is at least one part. False without memory.
bool chunk_sort_groups(chunk_sort *sort, arena *memory);

static inline uint32_t sorted_part(const chunk_sort *sort, uint32_t number) {
    return sort->part_of ? sort->part_of[number] : 0;
}

#endif
