// Integers as decimal text, for inner loops. Each may write up to 7 bytes past the end it returns.
#ifndef WARPLOG_BASE_DIGITS_H
#define WARPLOG_BASE_DIGITS_H

#include <stdint.h>
#include <string.h>

#define TEN_AFTER(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define HUNDRED_AFTER(p)                                                                      \
    TEN_AFTER(p "0"), TEN_AFTER(p "1"), TEN_AFTER(p "2"), TEN_AFTER(p "3"), TEN_AFTER(p "4"), \
        TEN_AFTER(p "5"), TEN_AFTER(p "6"), TEN_AFTER(p "7"), TEN_AFTER(p "8"), TEN_AFTER(p "9")

// As characters, the first in the lowest byte.
static inline uint32_t three_digits(uint32_t number) {
    static const char table[1000][4] = {HUNDRED_AFTER("0"), HUNDRED_AFTER("1"), HUNDRED_AFTER("2"),
                                        HUNDRED_AFTER("3"), HUNDRED_AFTER("4"), HUNDRED_AFTER("5"),
                                        HUNDRED_AFTER("6"), HUNDRED_AFTER("7"), HUNDRED_AFTER("8"),
                                        HUNDRED_AFTER("9")};
    uint32_t digits;
    memcpy(&digits, table[number], sizeof digits);
    return digits;
}

// The last eight of a number of up to nine. Its three parts do not wait for each other.
static inline uint64_t eight_digits(uint32_t number) {
    uint32_t millions = number / 1000000, thousands = number / 1000;
    return three_digits(millions) >> 8 | (uint64_t)three_digits(thousands - 1000 * millions) << 16 |
           (uint64_t)three_digits(number - 1000 * thousands) << 40;
}

static inline char *write_padded(char *out, uint32_t number) {
    uint64_t digits = eight_digits(number);
    memcpy(out, &digits, 8);
    return out + 8;
}

static inline char *write_leading(char *out, uint32_t number) {
    uint64_t digits = eight_digits(number);
    int zeros = __builtin_ctzll((digits & 0x0f0f0f0f0f0f0f0f) | 1ull << 56) / 8;
    digits >>= 8 * zeros;
    memcpy(out, &digits, 8);
    return out + 8 - zeros;
}

static inline char *write_small(char *out, uint32_t number) {
    int zeros = (number < 100) + (number < 10);
    uint32_t digits = three_digits(number) >> 8 * zeros;
    memcpy(out, &digits, 4);
    return out + 3 - zeros;
}

static inline char *write_unsigned(char *out, uint64_t number) {
    const uint64_t group = 100000000;
    if (number < 1000) return write_small(out, (uint32_t)number);
    if (number < group) return write_leading(out, (uint32_t)number);
    uint64_t upper = number / group;
    if (upper < group)
        out = write_leading(out, (uint32_t)upper);
    else
        out = write_padded(write_leading(out, (uint32_t)(upper / group)), upper % group);
    return write_padded(out, number % group);
}

static inline char *write_signed(char *out, int64_t number) {
    *out = '-';
    return write_unsigned(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

#endif
