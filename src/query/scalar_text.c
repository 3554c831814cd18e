// The text of one scalar.
#include "scalar.h"

#include "base/digits.h"
#include "base/number.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if LDBL_MANT_DIG == 113
#define strfromf128 strfroml
#define strtof128 strtold
#elif !__HAVE_FLOAT128 // glibc has these, but declares them only to gcc
int strfromf128(char *out, size_t room, const char *format, binary128 value);
binary128 strtof128(const char *text, char **end);
#endif

char *warplog_write_unsigned(char *out, uint64_t number) {
    return write_unsigned(out, number);
}

static char *write_wide(char *out, uint128 number) {
    if (!(number >> 64)) return write_unsigned(out, (uint64_t)number);
    return write_padded(write_wide(out, number / 100000000), (uint32_t)(number % 100000000));
}

static char *write_word(char *out, const char *word, warplog_style style) {
    if (style == WARPLOG_STYLE_JSON) *out++ = '"';
    out = stpcpy(out, word);
    if (style == WARPLOG_STYLE_JSON) *out++ = '"';
    return out;
}

static inline bool is_plain(double value) {
    return isfinite(value) && value != 0;
}

// Negative zero has a point, since many JSON parsers take "-0" for the integer 0.
__attribute__((noinline)) static char *write_special(char *out, double value, warplog_style style) {
    if (value == 0) return stpcpy(out, signbit(value) ? "-0.0" : "0");
    return write_word(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf", style);
}

static size_t text_length(float value) {
    char text[NUMBER_TEXT_BYTES];
    return (size_t)(number_write_float(text, value) - text);
}

// Finds the decimal of fewest digits that rounds to the positive small float `bits`. It has at most
// five, so the float nearest to it has the same text.
static float shortest_small_float(warplog_kind kind, uint32_t bits) {
    double value = scalar_of_small_float(kind, bits);
    double below = scalar_of_small_float(kind, bits - 1);
    double above = scalar_of_small_float(kind, bits + 1);
    if (!isfinite(above)) above = 2 * value - below;
    double low = (value + below) / 2, high = (value + above) / 2;
    for (int exponent = (int)floor(log10(value));; --exponent) {
        long nearest = lrint(value / pow(10, exponent));
        for (long digits = nearest; digits <= nearest + 1; ++digits) {
            char text[NUMBER_TEXT_BYTES];
            double decimal = 0;
            number_read_double(text, text + sprintf(text, "%lde%d", digits, exponent), &decimal);
            if (decimal < low || decimal > high) continue;
            if (bits & 1 && (decimal == low || decimal == high)) continue;
            bool shorter = text_length((float)decimal) < text_length((float)value);
            return (float)(shorter ? decimal : value);
        }
    }
}

static char *write_small_float(char *out, const warplog_type *type, const void *scalar,
                               warplog_style style) {
    static _Atomic float known[WARPLOG_KIND_FP8_E8M0 - WARPLOG_KIND_FLOAT][1 << 15];
    size_t bytes = warplog_scalar_bytes(type);
    uint32_t bits = 0;
    memcpy(&bits, scalar, bytes);
    float value = scalar_of_small_float(type->kind, bits);
    if (!is_plain(value)) return write_special(out, value, style);
    // A scale is never rounded to nearest, so only its full text reads back. An fp4's is short.
    if (type->kind == WARPLOG_KIND_FP8_E8M0 || type->kind == WARPLOG_KIND_FP4_E2M1)
        return number_write_float(out, value);
    bits &= bytes == 1 ? 0x7f : 0x7fff;
    _Atomic float *entry = &known[type->kind - WARPLOG_KIND_FLOAT][bits];
    float shortest = atomic_load_explicit(entry, memory_order_relaxed);
    if (shortest == 0) {
        shortest = shortest_small_float(type->kind, bits);
        atomic_store_explicit(entry, shortest, memory_order_relaxed);
    }
    return number_write_float(out, copysignf(shortest, value));
}

static char *write_binary128(char *out, binary128 value) {
    for (int digits = 1; digits <= 36; ++digits) {
        char format[16];
        sprintf(format, "%%.%dg", digits);
        strfromf128(out, WARPLOG_SCALAR_TEXT_BYTES, format, value);
        if (strtof128(out, NULL) == value) break;
    }
    char *comma = strchr(out, ','); // the locale's
    if (comma) *comma = '.';
    return out + strlen(out);
}

// Where long double is wider, as on Arm, a text need only read back to the nearest 64 bits.
static char *write_float80(char *out, long double value) {
    for (int digits = 1; LDBL_MANT_DIG > 64 && digits <= 21; ++digits) {
        char text[NUMBER_TEXT_BYTES];
        int exponent;
        snprintf(text, sizeof text, "%.*Lg", digits, value);
        long double decimal = strtold(text, NULL), fraction = frexpl(decimal, &exponent);
        if (ldexpl(rintl(ldexpl(fraction, 64)), exponent - 64) == value)
            return number_write_long_double(out, decimal);
    }
    return number_write_long_double(out, value);
}

static char *write_long_float(char *out, const warplog_type *type, const void *scalar,
                              warplog_style style) {
    binary128 value;
    if (type->kind == WARPLOG_KIND_FLOAT80)
        value = scalar_to_long_double(type, scalar);
    else
        memcpy(&value, scalar, sizeof value);
    double near = warplog_scalar_to_double(type, scalar);
    if (!isfinite(near) || value == 0) return write_special(out, near, style);
    if (type->kind == WARPLOG_KIND_FLOAT80) return write_float80(out, value);
    return write_binary128(out, value);
}

// Out of line, so that the common kinds need no stack frame.
__attribute__((noinline)) static char *write_rare(char *out, const warplog_type *type,
                                                  const void *scalar, warplog_style style) {
    if (warplog_type_is_floating(type))
        return warplog_scalar_bytes(type) == 16 ? write_long_float(out, type, scalar, style)
                                                : write_small_float(out, type, scalar, style);
    warplog_integer integer;
    if (!warplog_scalar_to_integer(type, scalar, &integer)) return stpcpy(out, "null");
    if (type->kind == WARPLOG_KIND_BOOL) return stpcpy(out, integer.low ? "true" : "false");
    if (type->kind == WARPLOG_KIND_POINTER) {
        char address[20];
        sprintf(address, "0x%llx", (unsigned long long)integer.low);
        return write_word(out, address, style);
    }
    *out = '-';
    return write_wide(out + integer.negative, scalar_magnitude(integer));
}

#define WRITE(wanted, stored, text)                              \
    if (type->kind == WARPLOG_KIND_##wanted &&                   \
        type->size_bytes == sizeof(stored) * type->components) { \
        stored value;                                            \
        memcpy(&value, scalar, sizeof value);                    \
        return text;                                             \
    }

char *warplog_write_scalar(char *out, const warplog_type *type, const void *scalar,
                           warplog_style style) {
    WRITE(FLOAT, float,
          is_plain(value) ? number_write_float(out, value) : write_special(out, value, style))
    WRITE(FLOAT, double,
          is_plain(value) ? number_write_double(out, value) : write_special(out, value, style))
    WRITE(SIGNED, int32_t, write_signed(out, value))
    WRITE(SIGNED, int64_t, write_signed(out, value))
    WRITE(UNSIGNED, uint32_t, write_unsigned(out, value))
    WRITE(UNSIGNED, uint64_t, write_unsigned(out, value))
    return write_rare(out, type, scalar, style);
}
