// The shortest text of a float of everyday size, as std::to_chars writes it, but faster.
#ifndef WARPLOG_BASE_NUMBER_FLOAT_H
#define WARPLOG_BASE_NUMBER_FLOAT_H

#include "digits.h"

enum { FLOAT_DIGITS = 9 };

// The value is digits * 10^(exponent - 8), and the first of the nine digits is not 0.
typedef struct float_decimal {
    uint32_t digits;
    int exponent;
} float_decimal;

// For significand * 2^-shift, with a shift from 1 to 85 and a significand between 2^23 and 2^24.
// It is scaled by the power of ten that puts its neighbours 1 to 10 away, which 60 bits of fraction
// hold exactly. At most one multiple of ten then reads back as it, and else the nearest integer
// does. No integer lies half-way to a neighbour.
static inline float_decimal shortest_decimal(uint32_t significand, int shift) {
    __extension__ typedef unsigned __int128 wide;
    static const uint64_t powers_of_five[] = {1,
                                              5,
                                              25,
                                              125,
                                              625,
                                              3125,
                                              15625,
                                              78125,
                                              390625,
                                              1953125,
                                              9765625,
                                              48828125,
                                              244140625,
                                              1220703125,
                                              6103515625,
                                              30517578125,
                                              152587890625,
                                              762939453125,
                                              3814697265625,
                                              19073486328125,
                                              95367431640625,
                                              476837158203125,
                                              2384185791015625,
                                              11920928955078125,
                                              59604644775390625,
                                              298023223876953125,
                                              1490116119384765625};
    const uint64_t one = UINT64_C(1) << 60;
    int tens = (shift * 1233 >> 12) + 1; // 1233 / 4096 is log10(2)
    uint64_t step = powers_of_five[tens] << (60 + tens - shift);
    wide scaled = (wide)significand * step;
    uint32_t whole = (uint32_t)(scaled >> 60);
    uint64_t fraction = (uint64_t)scaled % one;
    uint32_t nearest = whole + (fraction + whole % 2 > one / 2);
    uint32_t round = (whole + (uint32_t)((fraction + step / 2) / one)) / 10 * 10;
    uint32_t below = whole - (uint32_t)((step / 2 + one - 1 - fraction) / one);
    // Takes `round` if it is above `below`. A branch would be a toss-up.
    uint32_t digits = nearest + (round - nearest) * ((below - round) >> 31);
    static const uint32_t fillers[] = {1, 10, 100};
    int missing = (whole < 100000000) + (whole < 10000000);
    float_decimal decimal = {digits * fillers[missing], FLOAT_DIGITS - 1 - missing - tens};
    if (__builtin_expect(decimal.digits == 1000000000, 0)) {
        decimal.digits = 100000000;
        decimal.exponent += 1;
    }
    return decimal;
}

// Takes the plain form unless that with an exponent is shorter. The exponent is from -19 to 6.
static inline char *write_decimal(char *out, float_decimal decimal) {
    char first = (char)three_digits(decimal.digits / 1000000);
    uint64_t rest = eight_digits(decimal.digits), values = rest & 0x0f0f0f0f0f0f0f0f;
    int count = values ? FLOAT_DIGITS - (__builtin_clzll(values) >> 3) : 1;
    int exponent = decimal.exponent, has_point = count > 1;
    if (exponent < -3 - has_point || exponent >= count + has_point + 4) {
        out[0] = first;
        out[1] = '.';
        memcpy(out + 2, &rest, sizeof rest);
        out += count + has_point;
        int size = exponent < 0 ? -exponent : exponent;
        out[0] = 'e';
        out[1] = exponent < 0 ? '-' : '+';
        out[2] = (char)('0' + size / 10);
        out[3] = (char)('0' + size % 10);
        return out + 4;
    }
    if (exponent < 0) {
        memcpy(out, "0.00000", 8);
        out += 1 - exponent;
    }
    out[0] = first;
    memcpy(out + 1, &rest, sizeof rest);
    if (exponent < 0) return out + count;
    rest >>= 8 * exponent;
    out[exponent + 1] = '.';
    memcpy(out + exponent + 2, &rest, sizeof rest);
    return out + 1 + (count > exponent + 1 ? count : exponent);
}

// Needs 24 bytes of room. It gives NULL outside 2^-62 to 2^23, and for a power of two, whose lower
// neighbour is nearer than its upper one.
static inline char *write_everyday_float(char *out, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int shift = 150 - (int)(bits >> 23 & 255);
    if (shift < 1 || shift > 85 || !(bits & 0x7fffff)) return NULL;
    *out = '-';
    return write_decimal(out + (bits >> 31), shortest_decimal((bits & 0x7fffff) | 0x800000, shift));
}

#endif
