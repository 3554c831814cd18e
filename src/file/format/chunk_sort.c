// A radix sort of groups' numbers: by their order, and then by each word of their time.
#include "chunk_sort.h"

#include <string.h>

#include "base/vectorize.h"

// Wider digits save passes, where there are enough keys to pay for their counts.
enum { DIGIT_MIN_BITS = 9, DIGIT_MAX_BITS = 13 };

typedef struct key_bits {
    uint32_t least;
    int shift, end; // the bits in which keys differ, once the least has been taken from them
} key_bits;

// The keys are not all the same. `sign` is the top bit if they are signed, and otherwise 0.
static inline key_bits find_bits(const uint32_t *keys, size_t count, uint32_t sign) {
    uint32_t least = UINT32_MAX, most = 0, differing = 0;
    for (size_t i = 0; i < count; ++i) {
        uint32_t key = keys[i] ^ sign;
        least = key < least ? key : least;
        most = key > most ? key : most;
        differing |= keys[i] ^ keys[0];
    }
    return (key_bits){least ^ sign, __builtin_ctz(differing), 32 - __builtin_clz(most - least)};
}

static inline size_t digit_of(uint32_t key, key_bits range, uint32_t mask) {
    return (key - range.least) >> range.shift & mask;
}

static inline bool is_sorted(const chunk_sort *sort, const uint32_t *keys, uint32_t sign) {
    const uint32_t *numbers = sort->sorted;
    for (size_t i = 1; keys && i < sort->count; ++i)
        if ((keys[numbers[i]] ^ sign) < (keys[numbers[i - 1]] ^ sign)) return false;
    return true;
}

// It is stable.
VECTORIZED_WIDELY static void sort_by_keys(chunk_sort *sort, const uint32_t *keys, uint32_t sign) {
    if (is_sorted(sort, keys, sign)) return;
    size_t count = sort->count;
    key_bits range = find_bits(keys, count, sign);
    int most_bits = DIGIT_MIN_BITS;
    while (most_bits < DIGIT_MAX_BITS && count >> most_bits >= 4) most_bits += 1;
    for (int passes = (range.end - range.shift + most_bits - 1) / most_bits; passes; --passes) {
        int bits = (range.end - range.shift + passes - 1) / passes;
        uint32_t places[1 << DIGIT_MAX_BITS], mask = (1u << bits) - 1;
        uint32_t *from = sort->sorted, *to = sort->spare;
        memset(places, 0, sizeof *places << bits);
        for (size_t i = 0; i < count; ++i) places[digit_of(keys[i], range, mask)] += 1;
        for (uint32_t digit = 0, sum = 0; digit <= mask; ++digit) {
            sum += places[digit];
            places[digit] = sum - places[digit];
        }
        for (size_t i = 0; i < count; ++i) {
            uint32_t number = from[i];
            to[places[digit_of(keys[number], range, mask)]++] = number;
        }
        sort->sorted = to;
        sort->spare = from;
        range.shift += bits;
    }
}

// A single part's orders are, unless the file is odd.
VECTORIZED static bool is_rising(const uint32_t *keys, size_t count) {
    uint32_t falls = 0;
    for (size_t i = 1; keys && i < count; ++i) falls |= keys[i] < keys[i - 1];
    return !falls;
}

// Gives one column of all parts, or NULL if it is constant. False without memory.
static bool join_column(const chunk_sort *sort, int column, arena *memory, const uint32_t **keys) {
    const group_columns *first = &sort->parts[0]->groups;
    bool is_first = true;
    for (size_t part = 1; part < sort->part_count; ++part) {
        const group_columns *own = &sort->parts[part]->groups;
        is_first &= !first->words[column] && !own->words[column] &&
                    own->same[column] == first->same[column];
    }
    *keys = first->words[column];
    if (is_first) return true;
    uint32_t *joined = arena_allocate(memory, sort->count * sizeof *joined);
    for (size_t part = 0; joined && part < sort->part_count; ++part) {
        const group_columns own = sort->parts[part]->groups;
        for (size_t i = 0, count = sort->parts[part]->batch.group_count; i < count; ++i)
            joined[sort->firsts[part] + i] = group_word(&own, column, i);
    }
    *keys = joined;
    return joined;
}

bool chunk_sort_groups(chunk_sort *sort, arena *memory) {
    sort->firsts = arena_allocate(memory, (sort->part_count + 1) * sizeof *sort->firsts);
    if (!sort->firsts) return false;
    uint32_t count = sort->firsts[0] = 0;
    for (size_t part = 0; part < sort->part_count; ++part)
        sort->firsts[part + 1] = count += sort->parts[part]->batch.group_count;
    sort->count = count;
    uint32_t *numbers = arena_allocate(memory, 2 * (sort->count + 1) * sizeof *numbers);
    if (!numbers) return false;
    for (uint32_t i = 0; i < count; ++i) numbers[i] = i;
    sort->sorted = numbers;
    sort->spare = numbers + count + 1;
    if (sort->part_count > 1) {
        sort->part_of = arena_allocate(memory, count * sizeof *sort->part_of);
        if (!sort->part_of) return false;
        for (size_t part = 0; part < sort->part_count; ++part)
            for (size_t i = sort->firsts[part], end = sort->firsts[part + 1]; i < end; ++i)
                sort->part_of[i] = (uint16_t)part;
    }
    const uint32_t *orders;
    if (!join_column(sort, GROUP_ORDER, memory, &orders) ||
        !join_column(sort, GROUP_TIME_LOW, memory, &sort->time_lows) ||
        !join_column(sort, GROUP_TIME_HIGH, memory, &sort->time_highs))
        return false;
    if (!is_rising(orders, count)) sort_by_keys(sort, orders, 0);
    sort_by_keys(sort, sort->time_lows, 0);
    sort_by_keys(sort, sort->time_highs, UINT32_C(1) << 31);
    return true;
}
