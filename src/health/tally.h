// The health of an operand while it is being gathered, and how partial results combine.
#ifndef WARPLOG_HEALTH_TALLY_H
#define WARPLOG_HEALTH_TALLY_H

#include "sizes.h"

#include <warplog/operand.h>

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

// Keeps a loop of a kernel's slow path small.
#ifdef __CUDA_ARCH__
#define ROLLED _Pragma("unroll 1")
#else
#define ROLLED
#endif

// Its members are grouped by how they merge.
typedef struct tally {
    double min, max;
    double squares;                     // of values that are safe to square
    double small_squares, huge_squares; // of the rest, scaled up and down by 2^600
    double weighted, huge_weighted;     // the second of huge values, scaled down in the same way
    warplog_u64 digest, nan_count, inf_count, negative_inf_count;
    warplog_u64 first_nan, first_inf; // each a bad_key
} tally;

enum {
    MAX_TALLIES = 4,
    TALLY_WORDS = sizeof(tally) / 8,
    TOTALS_WORDS = 2 + MAX_TALLIES * TALLY_WORDS
};

// All that one part of an operation hands on. Each word merges by itself.
typedef struct totals {
    union {
        struct {
            double sum;             // a reduction's
            warplog_u64 first_born; // a born_key
            tally of[MAX_TALLIES];  // the output, then the inputs
        };
        warplog_u64 words[TOTALS_WORDS];
    };
    // The inputs at the output's first bad element, and at `first_born`.
    double bad_from[MAX_TALLIES - 1], born_from[MAX_TALLIES - 1];
} totals;

// A bad element's key orders by its index, and also holds what it was.
#define NO_BAD_KEY (~0ull)

WARPLOG_INLINE warplog_u64 bad_key(warplog_index index, double value) {
    return (warplog_u64)index << 2 | (value != value ? 0 : value > 0 ? 1 : 2);
}

// The key of one that was made from finite inputs, which puts each NaN before any infinity.
WARPLOG_INLINE warplog_u64 born_key(warplog_index index, double value) {
    return bad_key(index, value) | (warplog_u64)(value == value) << 63;
}

WARPLOG_INLINE warplog_index bad_index(warplog_u64 key) {
    return key == NO_BAD_KEY ? -1 : (warplog_index)(key << 1 >> 3);
}

WARPLOG_INLINE double bad_value(warplog_u64 key) {
    return key % 4 == 0 ? (double)NAN : key % 4 == 1 ? (double)INFINITY : -(double)INFINITY;
}

WARPLOG_INLINE warplog_u64 lower_key(warplog_u64 a, warplog_u64 b) {
    return a < b ? a : b;
}

WARPLOG_INLINE warplog_u64 first_bad(const tally *of) {
    return lower_key(of->first_nan, of->first_inf);
}

WARPLOG_INLINE bool is_finite(double value) {
#ifdef __CUDA_ARCH__
    return fabs(value) <= DBL_MAX;
#else
    return __builtin_islessequal(fabs(value), DBL_MAX); // which traps on no quiet NaN
#endif
}

// Whether bits that read as a NaN are none that arithmetic or a constant gives, but more likely a
// negative integer, a memset's bytes or a part of another type. A GPU's NaN has all mantissa bits
// set, but for a double's, which keeps the payload of what it was made from.
WARPLOG_INLINE bool is_nan_lookalike(warplog_u64 bits, warplog_element type) {
    int width = 8 * (int)warplog_element_bytes(type);
    int mantissa_bits = type == WARPLOG_F64   ? 52
                        : type == WARPLOG_F32 ? 23
                        : type == WARPLOG_F16 ? 10
                                              : 7;
    warplog_u64 largest = ~0ull >> (65 - width), mantissa = (1ull << mantissa_bits) - 1;
    warplog_u64 infinity = largest - mantissa, size = bits & largest;
    if (size <= infinity || size == infinity + mantissa / 2 + 1) return false;
    return bits != size || (size == largest) == (type == WARPLOG_F64);
}

WARPLOG_INLINE bool is_floating(warplog_element type) {
    return type == WARPLOG_F32 || type == WARPLOG_F64 || type == WARPLOG_F16 ||
           type == WARPLOG_BF16;
}

#define DEFINE_BIT_CAST(name, from, to)     \
    WARPLOG_INLINE to name(from value) {    \
        to cast;                            \
        memcpy(&cast, &value, sizeof cast); \
        return cast;                        \
    }
DEFINE_BIT_CAST(bits_of_double, double, warplog_u64)
DEFINE_BIT_CAST(double_of_bits, warplog_u64, double)
DEFINE_BIT_CAST(bits_of_float, float, warplog_u32)
DEFINE_BIT_CAST(float_of_bits, warplog_u32, float)

typedef enum merge_rule { LOWEST_REAL, HIGHEST_REAL, REAL_SUM, WHOLE_SUM, LOWEST_KEY } merge_rule;

WARPLOG_INLINE merge_rule rule_of_word(unsigned word) {
    if (word < 2) return word ? LOWEST_KEY : REAL_SUM;
    size_t offset = (word - 2) % TALLY_WORDS * sizeof(warplog_u64);
    return offset == offsetof(tally, min)        ? LOWEST_REAL
           : offset == offsetof(tally, max)      ? HIGHEST_REAL
           : offset < offsetof(tally, digest)    ? REAL_SUM
           : offset < offsetof(tally, first_nan) ? WHOLE_SUM
                                                 : LOWEST_KEY;
}

WARPLOG_INLINE warplog_u64 empty_word(merge_rule rule) {
    return rule == LOWEST_REAL    ? bits_of_double((double)INFINITY)
           : rule == HIGHEST_REAL ? bits_of_double(-(double)INFINITY)
           : rule == LOWEST_KEY   ? NO_BAD_KEY
                                  : 0;
}

WARPLOG_INLINE warplog_u64 merge_words(merge_rule rule, warplog_u64 a, warplog_u64 b) {
    double x = double_of_bits(a), y = double_of_bits(b);
    bool take_b = rule == LOWEST_REAL ? y < x : rule == HIGHEST_REAL ? y > x : b < a;
    return rule == REAL_SUM ? bits_of_double(x + y) : rule == WHOLE_SUM ? a + b : take_b ? b : a;
}

WARPLOG_INLINE tally empty_tally(void) {
    tally empty = {(double)INFINITY, -(double)INFINITY, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                   NO_BAD_KEY,       NO_BAD_KEY};
    return empty;
}

// The words that hold the first `tallies`, and all before them.
WARPLOG_INLINE unsigned totals_words(unsigned tallies) {
    return 2 + tallies * TALLY_WORDS;
}

WARPLOG_INLINE void totals_clear(totals *all, unsigned tallies) {
    all->sum = 0;
    all->first_born = NO_BAD_KEY;
    for (unsigned i = 0; i < tallies; ++i) all->of[i] = empty_tally();
}

// Takes over the inputs of the bad elements that `more` has no later than `into`.
WARPLOG_INLINE void totals_take_inputs(totals *into, const totals *more) {
    warplog_u64 bad = first_bad(&more->of[0]), born = more->first_born;
    for (int i = 0; i < MAX_TALLIES - 1; ++i) {
        if (bad != NO_BAD_KEY && bad <= first_bad(&into->of[0]))
            into->bad_from[i] = more->bad_from[i];
        if (born != NO_BAD_KEY && born <= into->first_born) into->born_from[i] = more->born_from[i];
    }
}

// For a bad element of the output that was made from the finite inputs x and y.
WARPLOG_INLINE void totals_note_birth(totals *to, warplog_index index, double value, double x,
                                      double y) {
    if (born_key(index, value) >= to->first_born) return;
    to->first_born = born_key(index, value);
    to->born_from[0] = x;
    to->born_from[1] = y;
}

WARPLOG_INLINE void totals_merge(totals *into, const totals *more, unsigned tallies) {
    totals_take_inputs(into, more);
    ROLLED
    for (unsigned i = 0; i < totals_words(tallies); ++i)
        into->words[i] = merge_words(rule_of_word(i), into->words[i], more->words[i]);
}

// An index gives its element a salt for the digest, in two steps, of which the first is linear.
// The salt is odd, so no change of the element goes unseen. It is no polynomial in the index, or
// changes that mirror each other would cancel.
#define SEED_STEP 0x9e3779b2u

WARPLOG_INLINE warplog_u32 seed_of_index(warplog_index index) {
    return (warplog_u32)index * SEED_STEP + 0x85ebca6bu;
}

WARPLOG_INLINE warplog_u32 salt_of_seed(warplog_u32 seed) {
    return (seed * seed ^ seed >> 15) | 1;
}

// An element's weight has the sign and the mantissa of its salt, which takes one instruction. It
// is too large by this factor, so that a float keeps all digits of its product with a subnormal.
#define WEIGHT_SCALE 0x1p24

WARPLOG_INLINE float weight_of_salt(warplog_u32 salt) {
    warplog_u32 kept = 0x807fffff, exponent = bits_of_float((float)WEIGHT_SCALE);
#ifdef __CUDA_ARCH__
    // The compiler would take one instruction for each constant.
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(salt) : "r"(kept), "r"(exponent));
    return float_of_bits(salt);
#else
    return float_of_bits((salt & kept) | exponent);
#endif
}

// One instruction on a GPU. Written as one wide operation, it would be split to reorder the sums.
WARPLOG_INLINE warplog_u64 multiply_add(warplog_u32 a, warplog_u32 b, warplog_u64 sum) {
#ifdef __CUDA_ARCH__
    asm("{ .reg .u32 low, high; mov.b64 {low, high}, %0;"
        "mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;"
        "mov.b64 %0, {low, high}; }"
        : "+l"(sum)
        : "r"(a), "r"(b));
    return sum;
#else
    return sum + (warplog_u64)a * b;
#endif
}

WARPLOG_INLINE warplog_u64 digest_add(warplog_u64 digest, warplog_u64 bits, bool is_wide,
                                      warplog_u32 salt) {
    digest = multiply_add((warplog_u32)bits, salt, digest);
    return is_wide ? multiply_add((warplog_u32)(bits >> 32), salt * 0x2c1b3c6du, digest) : digest;
}

// Loops add up squares and weighted values plainly, and then ask here whether the sums have lost
// nothing: if the elements are doubles, and if they are floats, whose weighted sum is a float too.
// Both are false of a NaN.
WARPLOG_INLINE bool doubles_are_safe(double squares) {
    return squares >= 0x1p-900 && squares <= 0x1p900;
}

WARPLOG_INLINE bool floats_are_safe(double squares) {
    return squares < 0x1p160;
}

// Adds a finite value of any size, apart from its digest.
WARPLOG_INLINE void tally_add_finite(tally *to, double value, warplog_u32 seed) {
    double weight = weight_of_salt(salt_of_seed(seed));
    if (value < to->min) to->min = value;
    if (value > to->max) to->max = value;
    if (fabs(value) > 0x1p400) {
        to->huge_squares += (value * 0x1p-600) * (value * 0x1p-600);
        to->huge_weighted += value * 0x1p-600 * weight;
        return;
    }
    to->weighted += value * weight;
    if (fabs(value) < 0x1p-400)
        to->small_squares += (value * 0x1p600) * (value * 0x1p600);
    else
        to->squares += value * value;
}

// Adds any value, apart from its digest.
WARPLOG_INLINE void tally_add_slowly(tally *to, double value, warplog_index index) {
    if (is_finite(value)) {
        tally_add_finite(to, value, seed_of_index(index));
    } else if (value != value) {
        to->nan_count += 1;
        to->first_nan = lower_key(to->first_nan, bad_key(index, value));
    } else {
        to->inf_count += 1;
        to->negative_inf_count += value < 0;
        to->first_inf = lower_key(to->first_inf, bad_key(index, value));
    }
}

// Adds an operand's only element, as the type `is_double` holds it.
WARPLOG_INLINE void tally_add_only(tally *to, double value, bool is_double) {
    to->digest = digest_add(0, is_double ? bits_of_double(value) : bits_of_float((float)value),
                            is_double, salt_of_seed(seed_of_index(0)));
    tally_add_slowly(to, is_double ? value : (double)(float)value, 0);
}

// The 2-norm of the finite elements, times a power of two.
WARPLOG_INLINE double tally_norm(const tally *of, double scale) {
    bool huge = of->huge_squares > 0, plain = of->squares > 0;
    double squares = huge    ? of->huge_squares + of->squares * 0x1p-600 * 0x1p-600
                     : plain ? of->squares + of->small_squares * 0x1p-600 * 0x1p-600
                             : of->small_squares;
    return sqrt(squares) * ((huge ? 0x1p600 : plain ? 1 : 0x1p-600) * scale);
}

WARPLOG_INLINE double tally_finite_norm(const tally *of) {
    return fmin(tally_norm(of, 1), DBL_MAX);
}

WARPLOG_INLINE double tally_weighted_sum(const tally *of) {
    double weighted = of->weighted / WEIGHT_SCALE + of->huge_weighted * (0x1p600 / WEIGHT_SCALE);
    return is_finite(weighted) ? weighted : copysign(DBL_MAX, weighted);
}

WARPLOG_INLINE void operand_set_bounds(warplog_operand *to, double min, double max) {
    to->min = min <= max ? min + 0.0 : 0;
    to->max = min <= max ? max + 0.0 : 0;
}

WARPLOG_INLINE void operand_set_health(warplog_operand *to, const tally *of) {
    to->nan_count = of->nan_count;
    to->inf_count = of->inf_count;
    to->negative_inf_count = of->negative_inf_count;
    to->first_bad = bad_index(first_bad(of));
    to->first_nan = bad_index(of->first_nan);
    to->first_inf = bad_index(of->first_inf);
    operand_set_bounds(to, of->min, of->max);
    to->norm = tally_finite_norm(of);
    to->weighted_sum = tally_weighted_sum(of);
    to->digest = of->digest;
}

#endif
