// A part's groups as the file has them: a column for each word, of which most are constant.
#ifndef WARPLOG_FORMAT_GROUP_COLUMNS_H
#define WARPLOG_FORMAT_GROUP_COLUMNS_H

#include <warplog/reader.h>

enum {
    GROUP_ORDER,
    GROUP_LANES,
    GROUP_TIME_LOW,
    GROUP_TIME_HIGH,
    GROUP_LAUNCH_LOW,
    GROUP_LAUNCH_GRID_Y,
    GROUP_BLOCK_X,
    GROUP_BLOCK_YZ,
    GROUP_GRID_X,
    GROUP_SHAPE_WARP,
    GROUP_COLUMNS
};

enum { CHUNK_ORDER_BITS = 20 };

typedef struct group_columns {
    const uint32_t *words[GROUP_COLUMNS]; // NULL where every group has the word in `same`
    uint32_t same[GROUP_COLUMNS];
    uint64_t sequence; // the chunk's
    int64_t opened_ns; // added to the times
} group_columns;

static inline uint32_t group_word(const group_columns *of, int column, size_t group) {
    return of->words[column] ? of->words[column][group] : of->same[column];
}

// As it is stored.
static inline int64_t group_time(const group_columns *of, size_t group) {
    return (int64_t)((uint64_t)group_word(of, GROUP_TIME_HIGH, group) << 32 |
                     group_word(of, GROUP_TIME_LOW, group));
}

static inline uint64_t group_order(const group_columns *of, size_t group) {
    return of->sequence << CHUNK_ORDER_BITS | group_word(of, GROUP_ORDER, group);
}

static inline uint32_t group_rows(const group_columns *of, size_t group) {
    return (uint32_t)__builtin_popcount(group_word(of, GROUP_LANES, group));
}

// Whether `count` groups are sound, have `rows` in all, and lie within these stored times.
bool group_columns_are_sound(const group_columns *of, size_t count, size_t rows, int64_t first_ns,
                             int64_t last_ns);

// Makes `count` groups from the one at `first` on, as the first rows of `batch`, and returns their
// rows.
uint32_t group_columns_expand(const group_columns *of, size_t first, size_t count,
                              const warplog_batch *batch, warplog_group *groups);

// The reverse, for groups that were made from `to`, though they may have lost lanes since. `words`
// has room for GROUP_COLUMNS columns.
void group_columns_refill(group_columns *to, const warplog_group *groups, size_t count,
                          uint32_t *words);

#endif
