// Reading, writing and tallying an operand a chunk at a time.
#include "cpu.h"

void *chunk_place(const region *in, const extent *size, warplog_index start, int count) {
    warplog_index bytes = warplog_element_bytes(size->type);
    if (in->is_scalar) return NULL;
    if (size->rows == 1 || in->pitch_bytes == size->cols * bytes) return in->data + start * bytes;
    warplog_index row = start / size->cols, col = start % size->cols;
    return col + count <= size->cols ? in->data + row * in->pitch_bytes + col * bytes : NULL;
}

static void move_pieces(const region *in, const extent *size, warplog_index start, int count,
                        char *buffer, bool reading) {
    warplog_index bytes = warplog_element_bytes(size->type);
    warplog_index row = start / size->cols, col = start % size->cols;
    for (warplog_index left = count; left > 0; ++row, col = 0) {
        warplog_index piece = smaller(left, size->cols - col);
        char *memory = in->data + row * in->pitch_bytes + col * bytes;
        memcpy(reading ? buffer : memory, reading ? memory : buffer, (size_t)(piece * bytes));
        buffer += piece * bytes;
        left -= piece;
    }
}

const void *chunk_read(const region *from, const extent *size, warplog_index start, int count,
                       chunk *buffer) {
    const void *place = chunk_place(from, size, start, count);
    if (place) return place;
    if (!from->is_scalar) {
        move_pieces(from, size, start, count, (char *)buffer, true);
    } else if (size->type == WARPLOG_F64) {
        double value = scalar_double(from);
        for (int i = 0; i < count; ++i) buffer->f64[i] = value;
    } else {
        float value = scalar_float(from);
        for (int i = 0; i < count; ++i) buffer->f32[i] = value;
    }
    return buffer;
}

void chunk_write(const region *to, const extent *size, warplog_index start, int count,
                 const chunk *buffer) {
    move_pieces(to, size, start, count, (char *)buffer, false);
}

static inline float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double half_value(uint32_t bits) {
    uint32_t size = bits & 0x7fff, beyond = size >= 0x7c00 ? 0x7f800000 : 0;
    return (double)float_of_bits((bits & 0x8000) << 16 | size << 13 | beyond) * 0x1p112;
}

static inline float bfloat_value(uint32_t bits) {
    return float_of_bits(bits << 16);
}

VECTORIZED static void widen(warplog_element type, const void *elements, int count, double *to) {
    const uint16_t *halves = elements;
    const float *floats = elements;
    if (type == WARPLOG_F32)
        for (int i = 0; i < count; ++i) to[i] = floats[i];
    else if (type == WARPLOG_BF16)
        for (int i = 0; i < count; ++i) to[i] = bfloat_value(halves[i]);
    else
        for (int i = 0; i < count; ++i) to[i] = half_value(halves[i]);
}

const double *chunk_widen(warplog_element type, const void *elements, int count, chunk *buffer) {
    if (type == WARPLOG_F64) return elements;
    widen(type, elements, count, buffer->f64);
    return buffer->f64;
}

// Tallying is bound by arithmetic, so it gains from AVX-512 where other loops do not.
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define WIDELY_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define WIDELY_VECTORIZED VECTORIZED
#endif

enum { LANES = 16 };

typedef struct reading {
    double min, max, squares;
    warplog_u64 digest;
} reading;

// Each lane keeps results of its own, since the compiler does not vectorise one minimum of floats.
// While it computes, the memory that follows is on its way.
#define DEFINE_METER(name, bits_type, real, value_of)                                        \
    WIDELY_VECTORIZED static reading name(const char *elements, uint32_t start, int count) { \
        real min[LANES], max[LANES];                                                         \
        double squares[LANES];                                                               \
        warplog_u64 digests[LANES];                                                          \
        for (int i = 0; i < LANES; ++i)                                                      \
            min[i] = INFINITY, max[i] = -INFINITY, squares[i] = 0, digests[i] = 0;           \
        for (; count >= LANES; count -= LANES, start += LANES) {                             \
            for (size_t at = 0; at < LANES * sizeof(bits_type); at += LINE_BYTES)            \
                fetch_ahead(elements + at);                                                  \
            METER_LANES(LANES, bits_type, real, value_of)                                    \
            elements += LANES * sizeof(bits_type);                                           \
        }                                                                                    \
        METER_LANES(count, bits_type, real, value_of)                                        \
        _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2) {                \
            _Pragma("omp simd") for (int i = 0; i < half; ++i) {                             \
                min[i] = min[i + half] < min[i] ? min[i + half] : min[i];                    \
                max[i] = max[i + half] > max[i] ? max[i + half] : max[i];                    \
                squares[i] += squares[i + half];                                             \
                digests[i] += digests[i + half];                                             \
            }                                                                                \
        }                                                                                    \
        return (reading){min[0], max[0], squares[0], digests[0]};                            \
    }
#define METER_LANES(lanes, bits_type, real, value_of)                           \
    _Pragma("omp simd") for (int i = 0; i < (lanes); ++i) {                     \
        bits_type bits = ((const unaligned_##bits_type *)elements)[i];          \
        real value = value_of(bits);                                            \
        min[i] = value < min[i] ? value : min[i];                               \
        max[i] = value > max[i] ? value : max[i];                               \
        squares[i] += (double)value * value;                                    \
        digests[i] = digest_add(digests[i], bits, sizeof bits == 8, start + i); \
    }
typedef uint64_t unaligned_uint64_t __attribute__((aligned(1), may_alias));
typedef uint32_t unaligned_uint32_t __attribute__((aligned(1), may_alias));
typedef uint16_t unaligned_uint16_t __attribute__((aligned(1), may_alias));
typedef uint8_t unaligned_uint8_t;
DEFINE_METER(meter_f64, uint64_t, double, double_of_bits)
DEFINE_METER(meter_f32, uint32_t, float, float_of_bits)
DEFINE_METER(meter_f16, uint16_t, double, half_value)
DEFINE_METER(meter_bf16, uint16_t, float, bfloat_value)
DEFINE_METER(meter_bytes, uint8_t, float, 0 *)

int chunk_tally(part *found, int slot, warplog_element type, const void *elements,
                warplog_index start, int count) {
    tally *to = &found->all.as.of[slot];
    reading read = (type == WARPLOG_F64    ? meter_f64
                    : type == WARPLOG_F32  ? meter_f32
                    : type == WARPLOG_F16  ? meter_f16
                    : type == WARPLOG_BF16 ? meter_bf16
                                           : meter_bytes)(elements, (uint32_t)start, count);
    to->digest += read.digest;
    if (type == WARPLOG_BYTES(1)) return -1;
    if (squares_are_safe(read.squares) || (read.squares == 0 && read.min == 0 && read.max == 0)) {
        to->min = read.min < to->min ? read.min : to->min;
        to->max = read.max > to->max ? read.max : to->max;
        to->squares += read.squares;
        return -1;
    }
    chunk buffer;
    const double *values = chunk_widen(type, elements, count, &buffer);
    for (int i = 0; i < count; ++i) tally_add_carefully(to, values[i], start + i, found->number);
    return bad_index(to->first_bad) >= start ? (int)(bad_index(to->first_bad) - start) : -1;
}

void chunk_tally_input(part *found, int slot, const region *from, warplog_element type,
                       const void *elements, warplog_index start, int count) {
    if (!from->is_scalar || start == 0)
        chunk_tally(found, slot, type, elements, start, from->is_scalar ? 1 : count);
}
