// Reading, writing and tallying an operand a chunk at a time.
#include "cpu.h"

#include <stdint.h>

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

VECTORIZED static void widen(warplog_element type, const void *elements, int count, double *to) {
    const uint16_t *halves = elements;
    const float *floats = elements;
    if (type == WARPLOG_F32)
        for (int i = 0; i < count; ++i) to[i] = floats[i];
    else if (type == WARPLOG_BF16)
        for (int i = 0; i < count; ++i) to[i] = float_of_bits((uint32_t)halves[i] << 16);
    else
        for (int i = 0; i < count; ++i) to[i] = half_value(halves[i]);
}

const double *chunk_widen(warplog_element type, const void *elements, int count, chunk *buffer) {
    if (type == WARPLOG_F64) return elements;
    widen(type, elements, count, buffer->f64);
    return buffer->f64;
}

#define ADD_DIGEST(bits_type)                                           \
    for (int i = 0; i < count; ++i) {                                   \
        bits_type bits;                                                 \
        memcpy(&bits, elements + (size_t)i * sizeof bits, sizeof bits); \
        digest = digest_add(digest, bits, sizeof bits == 8, start + i); \
    }

VECTORIZED static uint64_t digest_of(const char *elements, warplog_index bytes, uint32_t start,
                                     int count) {
    uint64_t digest = 0;
    if (bytes == 8) ADD_DIGEST(uint64_t)
    if (bytes == 4) ADD_DIGEST(uint32_t)
    if (bytes == 2) ADD_DIGEST(uint16_t)
    if (bytes == 1) ADD_DIGEST(uint8_t)
    return digest;
}

// The compiler does not vectorise a minimum of floats, so the bounds are found among integers in
// the same order. The mapping is its own inverse.
static inline int64_t ordered(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

VECTORIZED static bool tally_plainly(tally *to, const double *values, int count) {
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    double squares = 0;
    for (int i = 0; i < count; ++i) {
        int64_t key = ordered((int64_t)bits_of_double(values[i]));
        lowest = key < lowest ? key : lowest;
        highest = key > highest ? key : highest;
    }
#pragma omp simd simdlen(16) reduction(+ : squares)
    for (int i = 0; i < count; ++i) squares += values[i] * values[i];
    double min = double_of_bits((uint64_t)ordered(lowest));
    double max = double_of_bits((uint64_t)ordered(highest));
    if (!squares_are_safe(squares) && !(min == 0 && max == 0)) return false;
    to->min = fmin(to->min, min);
    to->max = fmax(to->max, max);
    to->squares += squares;
    return true;
}

int chunk_tally(part *found, int slot, warplog_element type, const void *elements,
                warplog_index start, int count) {
    tally *to = &found->all.as.of[slot];
    to->digest += digest_of(elements, warplog_element_bytes(type), (uint32_t)start, count);
    if (type == WARPLOG_BYTES(1)) return -1;
    chunk buffer;
    const double *values = chunk_widen(type, elements, count, &buffer);
    if (tally_plainly(to, values, count)) return -1;
    for (int i = 0; i < count; ++i) tally_add_carefully(to, values[i], start + i, found->number);
    return bad_index(to->first_bad) >= start ? (int)(bad_index(to->first_bad) - start) : -1;
}

void chunk_tally_input(part *found, int slot, const region *from, warplog_element type,
                       const void *elements, warplog_index start, int count) {
    if (!from->is_scalar || start == 0)
        chunk_tally(found, slot, type, elements, start, from->is_scalar ? 1 : count);
}
