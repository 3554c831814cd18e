// Scalars of any logged kind as doubles and integers.
#include "scalar.h"

#include "base/vectorize.h"

#include <math.h>
#include <string.h>

static inline float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Subnormals go through an integer, so a program that flushes them to zero still reads them right.
static inline float float_of_half(uint32_t bits) {
    uint32_t rest = bits & 0x7fff;
    float size = rest < 0x400 ? (float)(int32_t)rest * 0x1p-24f
                              : float_of_bits((rest << 13) + ((rest < 0x7c00 ? 112u : 224u) << 23));
    return bits & 0x8000 ? -size : size;
}

static inline float float_of_bfloat16(uint32_t bits) {
    return float_of_bits(bits << 16);
}

float scalar_of_small_float(warplog_kind kind, uint32_t bits) {
    switch (kind) {
    case WARPLOG_KIND_BFLOAT16:
        return float_of_bfloat16(bits);
    case WARPLOG_KIND_FP8_E5M2:
        return float_of_half(bits << 8);
    case WARPLOG_KIND_FP8_E4M3: // no infinity, and a bias that is 8 below a half's
        return (bits & 127) == 127 ? NAN
                                   : 256 * float_of_half((bits & 128) << 8 | (bits & 127) << 7);
    case WARPLOG_KIND_FP8_E8M0:
        return bits == 255 ? NAN : ldexpf(1, (int)bits - 127);
    case WARPLOG_KIND_FP4_E2M1: // all finite, and a bias that is 14 below a half's
        return 0x1p14f * float_of_half((bits & 8) << 12 | (bits & 7) << 9);
    default:
        return float_of_half(bits);
    }
}

static long double long_double_of_float80(const unsigned char *bytes) {
    uint64_t significand;
    memcpy(&significand, bytes, sizeof significand);
    int exponent = (bytes[9] & 127) << 8 | bytes[8];
    long double size = exponent == 0x7fff
                           ? (significand << 1 ? NAN : INFINITY)
                           : ldexpl(significand, (exponent ? exponent : 1) - 16383 - 63);
    return bytes[9] & 128 ? -size : size;
}

static binary128 load_binary128(const void *scalar) {
    binary128 value;
    memcpy(&value, scalar, sizeof value);
    return value;
}

long double scalar_to_long_double(const warplog_type *type, const void *scalar) {
    if (type->kind == WARPLOG_KIND_FLOAT80) return long_double_of_float80(scalar);
    if (warplog_scalar_bytes(type) == 16) return (long double)load_binary128(scalar);
    return warplog_scalar_to_double(type, scalar);
}

bool warplog_scalar_to_integer(const warplog_type *type, const void *scalar, warplog_integer *out) {
    bool is_signed = type->kind == WARPLOG_KIND_SIGNED || type->kind == WARPLOG_KIND_CHAR;
    if (!is_signed && type->kind != WARPLOG_KIND_UNSIGNED && type->kind != WARPLOG_KIND_BOOL &&
        type->kind != WARPLOG_KIND_POINTER)
        return false;
    size_t bytes = warplog_scalar_bytes(type);
    bool negative = is_signed && ((const signed char *)scalar)[bytes - 1] < 0;
    uint128 bits = negative ? ~(uint128)0 : 0;
    memcpy(&bits, scalar, bytes);
    if (negative) bits = -bits;
    if (type->kind == WARPLOG_KIND_BOOL) bits = bits != 0;
    *out = (warplog_integer){(uint64_t)bits, (uint64_t)(bits >> 64), negative};
    return true;
}

static double narrow(binary128 value) {
    double near = (double)value;
    return isinf(near) && value != near ? copysign(DBL_MAX, near) : near;
}

static double convert_rare(const warplog_type *type, const unsigned char *scalar) {
    warplog_integer integer;
    if (warplog_scalar_to_integer(type, scalar, &integer))
        return (integer.negative ? -1 : 1) * (double)scalar_magnitude(integer);
    if (!warplog_type_is_floating(type)) return NAN;
    if (type->kind == WARPLOG_KIND_FLOAT80) return narrow(long_double_of_float80(scalar));
    if (type->kind == WARPLOG_KIND_FLOAT) return narrow(load_binary128(scalar));
    return scalar_of_small_float(type->kind, *scalar);
}

// The dense loop stands apart because only a constant stride vectorises.
#define CONVERT(kind, stored, conversion)                                                     \
    case WARPLOG_KIND_##kind << 8 | sizeof(stored): {                                         \
        stored item;                                                                          \
        if (stride_bytes == sizeof item)                                                      \
            for (size_t i = 0; i < count; ++i)                                                \
                memcpy(&item, at + i * sizeof item, sizeof item), out[i] = conversion(item);  \
        else                                                                                  \
            for (size_t i = 0; i < count; ++i)                                                \
                memcpy(&item, at + i * stride_bytes, sizeof item), out[i] = conversion(item); \
        return;                                                                               \
    }

VECTORIZED static void convert(const warplog_type *type, const unsigned char *restrict at,
                               size_t stride_bytes, size_t count, double *restrict out) {
    switch (type->kind == WARPLOG_KIND_STRUCT ? 0 : type->kind << 8 | warplog_scalar_bytes(type)) {
        CONVERT(FLOAT, float, (double))
        CONVERT(FLOAT, double, (double))
        CONVERT(FLOAT, uint16_t, float_of_half)
        CONVERT(BFLOAT16, uint16_t, float_of_bfloat16)
        CONVERT(SIGNED, int8_t, (double))
        CONVERT(SIGNED, int16_t, (double))
        CONVERT(SIGNED, int32_t, (double))
        CONVERT(SIGNED, int64_t, (double))
        CONVERT(UNSIGNED, uint8_t, (double))
        CONVERT(UNSIGNED, uint16_t, (double))
        CONVERT(UNSIGNED, uint32_t, (double))
        CONVERT(UNSIGNED, uint64_t, (double))
    default:
        for (size_t i = 0; i < count; ++i) out[i] = convert_rare(type, at + i * stride_bytes);
    }
}

void warplog_scalars_to_doubles(const warplog_type *type, const void *first, size_t stride_bytes,
                                size_t count, double *out) {
    convert(type, first, stride_bytes, count, out);
}

double warplog_scalar_to_double(const warplog_type *type, const void *scalar) {
    double value = 0;
    convert(type, scalar, 0, 1, &value);
    return value;
}
