// The vectorised loops that tally a chunk of elements.
#include "chunks.h"

#include "base/prefetch.h"
#include "base/traps.h"
#include "base/vectorize.h"

typedef uint64_t loose_u64 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_u32 __attribute__((aligned(1), may_alias));
typedef uint16_t loose_u16 __attribute__((aligned(1), may_alias));
typedef uint64_t double_bits;
typedef uint32_t float_bits;

// It makes no subnormal float, with which arithmetic is slow.
static inline float half_value(uint32_t bits) {
    uint32_t size = bits & 0x7fff, is_subnormal = size < 0x400;
    uint32_t bias = size >= 0x7c00 ? 255 - 31 : 127 - 15 + is_subnormal;
    float value = float_of_bits((size << 13) + (bias << 23)) -
                  float_of_bits(-is_subnormal & bits_of_float(0x1p-14f));
    return float_of_bits(bits_of_float(value) | (bits & 0x8000) << 16);
}

static inline float bfloat_value(uint32_t bits) {
    return float_of_bits(bits << 16);
}

VECTORIZED static void widen(warplog_element type, const void *elements, int count, double *to) {
    const loose_u16 *halves = elements;
    const loose_u32 *floats = elements;
    if (type == WARPLOG_F32)
        for (int i = 0; i < count; ++i) to[i] = float_of_bits(floats[i]);
    else if (type == WARPLOG_BF16)
        for (int i = 0; i < count; ++i) to[i] = bfloat_value(halves[i]);
    else
        for (int i = 0; i < count; ++i) to[i] = half_value(halves[i]);
}

const double *chunk_widen(warplog_element type, const void *elements, int count, chunk *buffer) {
    if (type != WARPLOG_F64)
        widen(type, elements, count, buffer->f64);
    else if ((uintptr_t)elements % sizeof(double))
        memcpy(buffer->f64, elements, (size_t)count * sizeof(double));
    else
        return elements;
    return buffer->f64;
}

enum { LANES = 16, COUNT_BITS = 10 };
_Static_assert(CHUNK < 1 << COUNT_BITS, "three counts of a chunk fit one word");

// What a loop finds with no care for values that are huge or tiny. Those that are not finite spoil
// it, unless the loop `counts_bad`, which takes longer.
typedef struct plain_sums {
    double min, max, squares, weighted;
    warplog_u64 digest;
    uint32_t counts; // from the lowest bits: of NaNs, of infinities, and of those that are negative
} plain_sums;

// Each lane keeps results of its own, since the compiler does not vectorise one minimum of floats.
// While it computes, the memory that follows is on its way. A bad value that is counted becomes 0
// for the sums, and a NaN for the comparisons, which pass over it.
#define DEFINE_SUMS(name, bits_type, real, value_of)                                               \
    typedef struct name##_lanes {                                                                  \
        real min[LANES], max[LANES], weighted[LANES];                                              \
        double squares[LANES];                                                                     \
        warplog_u64 digest[LANES];                                                                 \
        uint32_t seed[LANES], counts[LANES];                                                       \
    } name##_lanes;                                                                                \
    static inline __attribute__((always_inline)) void name##_add(                                  \
        name##_lanes *restrict to, const bits_type *elements, uint32_t seed_step, int count,       \
        bool counts_bad) {                                                                         \
        _Pragma("omp simd") for (int i = 0; i < count; ++i) {                                      \
            real value = value_of(elements[i]), compared = value;                                  \
            if (counts_bad) {                                                                      \
                real##_bits bits = bits_of_##real(value), size = bits << 1 >> 1;                   \
                real##_bits inf = bits_of_##real(INFINITY), bad = -(real##_bits)(size >= inf);     \
                to->counts[i] += (size > inf) | (size == inf) << COUNT_BITS |                      \
                                 (bits == bits_of_##real(-INFINITY)) << 2 * COUNT_BITS;            \
                compared = real##_of_bits(bits | bad);                                             \
                value = real##_of_bits(bits & ~bad);                                               \
            }                                                                                      \
            uint32_t salt = salt_of_seed(to->seed[i]);                                             \
            to->seed[i] += LANES * seed_step;                                                      \
            to->min[i] = compared < to->min[i] ? compared : to->min[i];                            \
            to->max[i] = compared > to->max[i] ? compared : to->max[i];                            \
            to->squares[i] += (double)value * value;                                               \
            to->weighted[i] += value * weight_of_salt(salt);                                       \
            to->digest[i] = digest_add(to->digest[i], elements[i], sizeof *elements == 8, salt);   \
        }                                                                                          \
    }                                                                                              \
    static inline __attribute__((always_inline))                                                   \
    plain_sums name##_of(const bits_type *elements, uint32_t seed, uint32_t seed_step, int count,  \
                         bool counts_bad) {                                                        \
        name##_lanes own;                                                                          \
        _Pragma("omp simd") for (int i = 0; i < LANES; ++i) {                                      \
            own.min[i] = INFINITY;                                                                 \
            own.max[i] = -INFINITY;                                                                \
            own.weighted[i] = 0;                                                                   \
            own.squares[i] = 0;                                                                    \
            own.digest[i] = 0;                                                                     \
            own.seed[i] = seed + (uint32_t)i * seed_step;                                          \
            own.counts[i] = 0;                                                                     \
        }                                                                                          \
        for (; count >= LANES; count -= LANES, elements += LANES) {                                \
            for (size_t at = 0; at < LANES * sizeof *elements; at += CACHE_LINE_BYTES)             \
                prefetch_stream((const char *)elements + at);                                      \
            name##_add(&own, elements, seed_step, LANES, counts_bad);                              \
        }                                                                                          \
        name##_add(&own, elements, seed_step, count, counts_bad);                                  \
        _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2) {                      \
            _Pragma("omp simd") for (int i = 0; i < half; ++i) {                                   \
                own.min[i] = own.min[i + half] < own.min[i] ? own.min[i + half] : own.min[i];      \
                own.max[i] = own.max[i + half] > own.max[i] ? own.max[i + half] : own.max[i];      \
                own.squares[i] += own.squares[i + half];                                           \
                own.weighted[i] += own.weighted[i + half];                                         \
                own.digest[i] += own.digest[i + half];                                             \
                own.counts[i] += own.counts[i + half];                                             \
            }                                                                                      \
        }                                                                                          \
        return (plain_sums){own.min[0],      own.max[0],    own.squares[0],                        \
                            own.weighted[0], own.digest[0], counts_bad ? own.counts[0] : 0};       \
    }                                                                                              \
    VECTORIZED_WIDELY static plain_sums name(const void *first, uint32_t seed, uint32_t seed_step, \
                                             int count, bool counts_bad) {                         \
        return counts_bad ? name##_of(first, seed, seed_step, count, true)                         \
                          : name##_of(first, seed, seed_step, count, false);                       \
    }
DEFINE_SUMS(sum_f64, loose_u64, double, double_of_bits)
DEFINE_SUMS(sum_f32, loose_u32, float, float_of_bits)
DEFINE_SUMS(sum_f16, loose_u16, float, half_value)
DEFINE_SUMS(sum_bf16, loose_u16, float, bfloat_value)

// Each half of a salt has a sum of 32 bits, of which twice as many fit a vector as of 64.
VECTORIZED_WIDELY static warplog_u64 digest_of_bytes(const uint8_t *bytes, uint32_t seed,
                                                     uint32_t seed_step, int count) {
    enum { MOST_TERMS = 256 }; // of 24 bits
    warplog_u64 digest = 0;
    for (; count > 0; count -= MOST_TERMS, bytes += MOST_TERMS) {
        int terms = count < MOST_TERMS ? count : MOST_TERMS;
        uint32_t low = 0, high = 0;
        for (int i = 0; i < terms; ++i, seed += seed_step) {
            uint32_t salt = salt_of_seed(seed);
            low += bytes[i] * (salt & 0xffff);
            high += bytes[i] * (salt >> 16);
        }
        digest += low + ((warplog_u64)high << 16);
    }
    return digest;
}

// It takes nothing if the sums have lost something, or if a chunk whose indices start at `lowest`
// may hold the first NaN or infinity.
static bool take_sums(tally *to, const plain_sums *sums, warplog_element type,
                      warplog_index lowest) {
    uint32_t mask = (1 << COUNT_BITS) - 1, nan_count = sums->counts & mask;
    uint32_t inf_count = sums->counts >> COUNT_BITS & mask;
    bool are_zeros = sums->squares == 0 && sums->min >= 0 && sums->max <= 0;
    bool are_safe = type == WARPLOG_F64 ? doubles_are_safe(sums->squares) || are_zeros
                                        : floats_are_safe(sums->squares);
    if (!are_safe || (nan_count && bad_key(lowest, NAN) < to->first_nan) ||
        (inf_count && bad_key(lowest, NAN) < to->first_inf))
        return false;
    to->min = sums->min < to->min ? sums->min : to->min;
    to->max = sums->max > to->max ? sums->max : to->max;
    to->squares += sums->squares;
    to->weighted += sums->weighted;
    to->nan_count += nan_count;
    to->inf_count += inf_count;
    to->negative_inf_count += sums->counts >> 2 * COUNT_BITS;
    return true;
}

bool chunk_tally(tally *to, warplog_element type, const void *elements, warplog_index start,
                 warplog_index step, int count) {
    uint32_t seed = seed_of_index(start), seed_step = (uint32_t)step * SEED_STEP;
    if (!is_floating(type)) {
        to->digest += digest_of_bytes(elements, seed, seed_step, count);
        return false;
    }
    HOLD_TRAPS;
    // Where several values are bad, as in a mask, many are likely to follow.
    bool counts_bad = to->nan_count + to->inf_count >= 8;
    plain_sums sums =
        (type == WARPLOG_F64   ? sum_f64
         : type == WARPLOG_F32 ? sum_f32
         : type == WARPLOG_F16 ? sum_f16
                               : sum_bf16)(elements, seed, seed_step, count, counts_bad);
    to->digest += sums.digest;
    if (take_sums(to, &sums, type, step < 0 ? start + (count - 1) * step : start))
        return sums.counts;
    chunk buffer;
    const double *values = chunk_widen(type, elements, count, &buffer);
    tally own = *to; // in registers, since nothing can point to it
    for (int i = 0; i < count; ++i) tally_add_slowly(&own, values[i], start + i * step);
    bool any_bad = own.nan_count + own.inf_count > to->nan_count + to->inf_count;
    *to = own;
    return any_bad;
}
