// Turns columns into groups, and back.
#include "group_columns.h"

#include <string.h>

#include "base/vectorize.h"

enum { EXPANDED_AT_ONCE = 128 }; // which stay in the first cache from column to column

VECTORIZED bool group_columns_are_sound(const group_columns *of, size_t count, size_t rows,
                                        int64_t first_ns, int64_t last_ns) {
    const group_columns own = *of;
    uint32_t orders = 0, is_wrong = 0, sum = 0;
    for (size_t i = 0; i < count; ++i) orders |= group_word(&own, GROUP_ORDER, i);
    for (size_t i = 0; i < count; ++i) {
        int64_t time_ns = group_time(&own, i);
        is_wrong |= (uint32_t)(time_ns < first_ns) | (uint32_t)(time_ns > last_ns);
    }
    size_t distinct = own.words[GROUP_LANES] ? count : 1;
    for (size_t i = 0; i < distinct; ++i) {
        is_wrong |= !group_word(&own, GROUP_LANES, i);
        sum += group_rows(&own, i);
    }
    if (!own.words[GROUP_LANES]) sum *= (uint32_t)count;
    return !is_wrong && !(orders >> CHUNK_ORDER_BITS) && sum == rows;
}

// Sets the members that a column bears on. Two columns that make one member each set all of it.
static inline void set_members(warplog_group *group, const group_columns *of, int column,
                               size_t i) {
    uint32_t word = group_word(of, column, i);
    switch (column) {
    case GROUP_ORDER:
        group->order = group_order(of, i);
        break;
    case GROUP_LANES:
        group->lanes = word;
        group->rows = (uint16_t)group_rows(of, i);
        break;
    case GROUP_TIME_LOW:
    case GROUP_TIME_HIGH:
        group->time_ns = group_time(of, i) + of->opened_ns;
        break;
    case GROUP_LAUNCH_LOW:
    case GROUP_LAUNCH_GRID_Y:
        word = group_word(of, GROUP_LAUNCH_GRID_Y, i);
        group->launch = (uint64_t)(word & 0xffff) << 32 | group_word(of, GROUP_LAUNCH_LOW, i);
        group->grid_y = (uint16_t)(word >> 16);
        break;
    case GROUP_BLOCK_X:
        group->block_x = word;
        break;
    case GROUP_BLOCK_YZ:
        group->block_y = (uint16_t)word;
        group->block_z = (uint16_t)(word >> 16);
        break;
    case GROUP_GRID_X:
        group->grid_x = word;
        break;
    default:
        group->shape_x = (uint16_t)((word & 1023) + 1);
        group->shape_y = (uint16_t)((word >> 10 & 1023) + 1);
        group->warp = (uint16_t)(word >> 20);
    }
}

// Each group starts as a copy of the first, and only the columns that vary are gone through.
VECTORIZED uint32_t group_columns_expand(const group_columns *of, size_t first, size_t count,
                                         const warplog_batch *batch,
                                         warplog_group *restrict groups) {
    const group_columns own = *of;
    warplog_group model = {.batch = batch};
#pragma GCC unroll 10
    for (int column = 0; column < GROUP_COLUMNS; ++column) set_members(&model, &own, column, first);
    // A copy of the struct itself is pieced together anew for each group, which is slow.
    typedef uint64_t half_group __attribute__((vector_size(sizeof model / 2)));
    half_group low, high;
    memcpy(&low, &model, sizeof low);
    memcpy(&high, (char *)&model + sizeof low, sizeof high);
    uint32_t row = 0;
    for (size_t start = 0; start < count; start += EXPANDED_AT_ONCE) {
        size_t end = count - start < EXPANDED_AT_ONCE ? count : start + EXPANDED_AT_ONCE;
        for (size_t i = start; i < end; ++i) {
            memcpy(&groups[i], &low, sizeof low);
            memcpy((char *)&groups[i] + sizeof low, &high, sizeof high);
            groups[i].first_row = (uint32_t)i * model.rows;
        }
#pragma GCC unroll 10
        for (int column = 0; column < GROUP_COLUMNS; ++column)
            for (size_t i = start; own.words[column] && i < end; ++i)
                set_members(&groups[i], &own, column, first + i);
        for (size_t i = start; own.words[GROUP_LANES] && i < end; row += groups[i++].rows)
            groups[i].first_row = row;
    }
    return own.words[GROUP_LANES] ? row : (uint32_t)count * model.rows;
}

static inline uint32_t word_of(const warplog_group *group, int column, int64_t opened_ns) {
    switch (column) {
    case GROUP_ORDER:
        return (uint32_t)group->order & ((1u << CHUNK_ORDER_BITS) - 1);
    case GROUP_LANES:
        return group->lanes;
    case GROUP_TIME_LOW:
        return (uint32_t)(group->time_ns - opened_ns);
    case GROUP_TIME_HIGH:
        return (uint32_t)((uint64_t)(group->time_ns - opened_ns) >> 32);
    case GROUP_LAUNCH_LOW:
        return (uint32_t)group->launch;
    case GROUP_LAUNCH_GRID_Y:
        return (uint32_t)(group->launch >> 32) | (uint32_t)group->grid_y << 16;
    case GROUP_BLOCK_X:
        return group->block_x;
    case GROUP_BLOCK_YZ:
        return group->block_y | (uint32_t)group->block_z << 16;
    case GROUP_GRID_X:
        return group->grid_x;
    default:
        return (group->shape_x - 1u) | (group->shape_y - 1u) << 10 | (uint32_t)group->warp << 20;
    }
}

void group_columns_refill(group_columns *to, const warplog_group *groups, size_t count,
                          uint32_t *words) {
#pragma GCC unroll 10
    for (int column = 0; column < GROUP_COLUMNS; ++column) {
        if (!to->words[column] && (column != GROUP_LANES || to->same[column] == 1)) continue;
        for (size_t i = 0; i < count; ++i) words[i] = word_of(&groups[i], column, to->opened_ns);
        to->words[column] = words;
        words += count;
    }
}
