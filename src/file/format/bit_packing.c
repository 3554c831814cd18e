// A block's items are dealt to eight strings of bits, so that a vector works on all eight at once.
#include "bit_packing.h"

#include <string.h>

#include "base/vectorize.h"

enum { STRINGS = 8, WORD_BITS = 32, BLOCK_WORDS = STRINGS * WORD_BITS };

typedef uint32_t string_words __attribute__((vector_size(STRINGS * sizeof(uint32_t))));

// A difference is least + (item << shift).
typedef struct block_head {
    uint32_t width, shift, least;
} block_head;

static inline block_head list_differences(uint32_t *restrict differences,
                                          const uint32_t *restrict words, size_t count,
                                          uint32_t before) {
    differences[0] = words[0] - before;
    for (size_t i = 1; i < count; ++i) differences[i] = words[i] - words[i - 1];
    for (size_t i = count; i < BLOCK_WORDS; ++i) differences[i] = differences[0];
    int32_t least = INT32_MAX, most = INT32_MIN;
    uint32_t varying = 0;
    for (size_t i = 0; i < BLOCK_WORDS; ++i) {
        int32_t difference = (int32_t)differences[i];
        least = difference < least ? difference : least;
        most = difference > most ? difference : most;
        varying |= differences[i] ^ differences[0];
    }
    if (!varying) return (block_head){0, 0, (uint32_t)least};
    uint32_t shift = (uint32_t)__builtin_ctz(varying);
    uint32_t bits = WORD_BITS - (uint32_t)__builtin_clz((uint32_t)most - (uint32_t)least);
    return (block_head){bits - shift, shift, (uint32_t)least};
}

// Writes `width` vectors.
VECTORIZED static block_head pack_block(unsigned char *to, const uint32_t *words, size_t count,
                                        uint32_t before) {
    uint32_t differences[BLOCK_WORDS];
    block_head head = list_differences(differences, words, count, before);
    string_words pending = {0}, items;
    for (uint32_t i = 0, used = 0; i < BLOCK_WORDS; i += STRINGS) {
        memcpy(&items, differences + i, sizeof items);
        items = (items - head.least) >> head.shift;
        pending |= items << used;
        used += head.width;
        if (used < WORD_BITS) continue;
        memcpy(to, &pending, sizeof pending);
        to += sizeof pending;
        used -= WORD_BITS;
        pending = items >> 1 >> (head.width - used - 1);
    }
    return head;
}

void packed_put(warplog_text *pool, warplog_text *frames, const uint32_t *words, size_t count) {
    uint32_t before = 2 * words[0] - words[1], start[2] = {SEGMENT_SKIPPABLE_MAGIC, 0};
    unsigned char *frame = text_room(frames, sizeof start + (count + BLOCK_WORDS) * sizeof *words);
    if (!frame) return;
    warplog_append(pool, &before, sizeof before);
    for (size_t first = 0; first < count; first += BLOCK_WORDS) {
        size_t now = count - first < BLOCK_WORDS ? count - first : BLOCK_WORDS;
        block_head head = pack_block(frame + sizeof start + start[1], words + first, now, before);
        wlog_put_number(pool, head.width);
        wlog_put_number(pool, head.shift);
        wlog_put_signed(pool, (int32_t)head.least);
        start[1] += head.width * (uint32_t)sizeof(string_words);
        before = words[first + now - 1];
    }
    memcpy(frame, start, sizeof start);
    frames->length += sizeof start + start[1];
}

VECTORIZED static void unpack_block(uint32_t *words, size_t count, const unsigned char *from,
                                    block_head head, uint32_t before) {
    uint32_t differences[BLOCK_WORDS], mask = (uint32_t)((UINT64_C(1) << head.width) - 1);
    string_words stored = {0};
    for (uint32_t i = 0, left = 0; i < BLOCK_WORDS; i += STRINGS, left -= head.width) {
        string_words items = stored >> (WORD_BITS - 1 - left) >> 1;
        if (left < head.width) {
            memcpy(&stored, from, sizeof stored);
            from += sizeof stored;
            items |= stored << left;
            left += WORD_BITS;
        }
        items = ((items & mask) << head.shift) + head.least;
        memcpy(differences + i, &items, sizeof items);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) words[i] = before += differences[i];
}

bool packed_get(wlog_input *pool, wlog_input *frames, uint32_t *words, size_t count) {
    uint32_t before;
    const unsigned char *base = wlog_get(pool, sizeof before);
    if (!base || !wlog_get(frames, 2 * sizeof(uint32_t))) return false;
    memcpy(&before, base, sizeof before);
    for (size_t first = 0; first < count; first += BLOCK_WORDS) {
        size_t now = count - first < BLOCK_WORDS ? count - first : BLOCK_WORDS;
        block_head head;
        head.width = (uint32_t)wlog_get_number(pool, WORD_BITS);
        head.shift = (uint32_t)wlog_get_number(pool, WORD_BITS - 1);
        head.least = (uint32_t)wlog_get_signed(pool, -(int64_t)INT32_MIN);
        const unsigned char *from = wlog_get(frames, head.width * sizeof(string_words));
        if (!from || pool->failed) return false;
        if (!words) continue;
        unpack_block(words + first, now, from, head, before);
        before = words[first + now - 1];
    }
    return true;
}
