// The health of an operand while it is being gathered, and how partial results combine.
#ifndef WARPLOG_KERNELS_TALLY_H
#define WARPLOG_KERNELS_TALLY_H

#include "jobs.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_INPUTS = 3, MAX_OPERANDS = 1 + MAX_INPUTS };

typedef struct tally {
    double min, max;
    double squares;                     // of values that are safe to square
    double small_squares, huge_squares; // of the rest, scaled up and down by 2^600
    warplog_u64 digest, nan_count, inf_count;
    warplog_u64 first_bad; // a bad_key
} tally;

enum { TALLY_WORDS = sizeof(tally) / 8, TOTALS_WORDS = 1 + MAX_OPERANDS * TALLY_WORDS };

// All that one part of an operation hands on: a reduction's sum, and a tally for each operand, the
// output first. Each word merges by itself.
typedef union totals {
    struct {
        double sum;
        tally of[MAX_OPERANDS];
    } as;
    warplog_u64 words[TOTALS_WORDS];
} totals;

// A bad element's key orders by its index, and also holds the part that met it and what it was.
enum { KEY_PART_BITS = 14, MAX_PARTS = 1 << KEY_PART_BITS };
#define NO_BAD_KEY (~0ull)

WARPLOG_INLINE warplog_u64 bad_key(warplog_index index, unsigned part, double value) {
    unsigned kind = value != value ? 0 : value > 0 ? 1 : 2;
    return ((warplog_u64)index << KEY_PART_BITS | part) << 2 | kind;
}

WARPLOG_INLINE warplog_index bad_index(warplog_u64 key) {
    return key == NO_BAD_KEY ? -1 : (warplog_index)(key >> (KEY_PART_BITS + 2));
}

WARPLOG_INLINE unsigned bad_part(warplog_u64 key) {
    return (unsigned)(key >> 2) % MAX_PARTS;
}

WARPLOG_INLINE double bad_value(warplog_u64 key) {
    return key % 4 == 0 ? (double)NAN : key % 4 == 1 ? (double)INFINITY : -(double)INFINITY;
}

WARPLOG_INLINE bool is_finite(double value) {
    return fabs(value) <= DBL_MAX;
}

WARPLOG_INLINE warplog_u64 bits_of_double(double value) {
    warplog_u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

WARPLOG_INLINE double double_of_bits(warplog_u64 bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Which member of its tally a word of the totals is. The sum merges as `squares` does.
WARPLOG_INLINE unsigned totals_member(unsigned word) {
    return word ? (word - 1) % TALLY_WORDS : 2;
}

WARPLOG_INLINE warplog_u64 member_empty(unsigned member) {
    return member < 2 ? bits_of_double(member ? -(double)INFINITY : (double)INFINITY)
           : member == TALLY_WORDS - 1 ? NO_BAD_KEY
                                       : 0;
}

WARPLOG_INLINE warplog_u64 member_merge(unsigned member, warplog_u64 a, warplog_u64 b) {
    double x = double_of_bits(a), y = double_of_bits(b);
    bool take_b = member == 0 ? y < x : member == 1 ? y > x : b < a;
    warplog_u64 sum = member < 5 ? bits_of_double(x + y) : a + b;
    return member >= 2 && member < TALLY_WORDS - 1 ? sum : take_b ? b : a;
}

WARPLOG_INLINE void totals_clear(totals *all) {
    for (unsigned i = 0; i < TOTALS_WORDS; ++i) all->words[i] = member_empty(totals_member(i));
}

WARPLOG_INLINE void totals_merge(totals *into, const totals *more) {
    for (unsigned i = 0; i < TOTALS_WORDS; ++i)
        into->words[i] = member_merge(totals_member(i), into->words[i], more->words[i]);
}

// One instruction on a GPU, which its compiler would make three by reordering the sums.
WARPLOG_INLINE warplog_u64 multiply_add(warplog_u32 a, warplog_u32 b, warplog_u64 sum) {
#ifdef __CUDA_ARCH__
    asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(sum) : "r"(a), "r"(b));
    return sum;
#else
    return sum + (warplog_u64)a * b;
#endif
}

// Adds an element to a digest. Both salts are odd, so no change of one half goes unseen. Neither is
// a polynomial in the index, or changes that mirror each other would cancel.
WARPLOG_INLINE warplog_u64 digest_add(warplog_u64 digest, warplog_u64 bits, bool is_wide,
                                      warplog_u32 index) {
    warplog_u32 salt = index * 0x9e3779b2u + 0x85ebca6bu;
    salt = (salt * salt ^ salt >> 15) | 1;
    digest = multiply_add((warplog_u32)bits, salt, digest);
    return is_wide ? multiply_add((warplog_u32)(bits >> 32), salt * 0x2c1b3c6du, digest) : digest;
}

// Whether a plain sum of squares has lost nothing. It is false of a NaN.
WARPLOG_INLINE bool squares_are_safe(double squares) {
    return squares >= 0x1p-900 && squares <= 0x1p900;
}

// Adds a finite value of any size, apart from its digest.
WARPLOG_INLINE void tally_add_finite(tally *to, double value) {
    double size = fabs(value);
    if (value < to->min) to->min = value;
    if (value > to->max) to->max = value;
    if (size > 0x1p400)
        to->huge_squares += (size * 0x1p-600) * (size * 0x1p-600);
    else if (size < 0x1p-400)
        to->small_squares += (size * 0x1p600) * (size * 0x1p600);
    else
        to->squares += size * size;
}

// Adds any value, apart from its digest. Loops come here only when their plain sum is not safe.
WARPLOG_INLINE void tally_add_carefully(tally *to, double value, warplog_index index,
                                        unsigned part) {
    if (is_finite(value)) {
        tally_add_finite(to, value);
        return;
    }
    warplog_u64 key = bad_key(index, part, value);
    *(value != value ? &to->nan_count : &to->inf_count) += 1;
    if (key < to->first_bad) to->first_bad = key;
}

// Adds one value as the type `is_double` holds it.
WARPLOG_INLINE void tally_add_one(tally *to, double value, bool is_double, warplog_index index) {
    float narrow = (float)value;
    warplog_u32 narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow_bits);
    warplog_u64 bits = is_double ? bits_of_double(value) : narrow_bits;
    to->digest = digest_add(to->digest, bits, is_double, (warplog_u32)index);
    tally_add_carefully(to, is_double ? value : (double)narrow, index, 0);
}

// The 2-norm of the finite elements, times a power of two.
WARPLOG_INLINE double tally_norm(const tally *of, double scale) {
    bool huge = of->huge_squares > 0, plain = of->squares > 0;
    double squares = huge    ? of->huge_squares + of->squares * 0x1p-600 * 0x1p-600
                     : plain ? of->squares + of->small_squares * 0x1p-600 * 0x1p-600
                             : of->small_squares;
    return sqrt(squares) * ((huge ? 0x1p600 : plain ? 1 : 0x1p-600) * scale);
}

WARPLOG_INLINE double tally_largest(const tally *of) {
    return of->min > of->max ? 0 : fmax(fabs(of->min), fabs(of->max));
}

// A power of two that brings x near 1, and that x's type can hold.
WARPLOG_INLINE double divisor_scale(const reduce_job *job, const tally *x) {
    double limit = job->size.type == WARPLOG_F64 ? 1022 : 126;
    return ldexp(1.0, -(int)fmin(fmax(logb(tally_largest(x)), -limit), limit));
}

// A reduction's result, from the totals of all its parts.
WARPLOG_INLINE double reduce_result(const reduce_job *job, const totals *all) {
    const tally *x = &all->as.of[1];
    if (job->op < REDUCE_NORM_P) return all->as.sum;
    if (job->op == REDUCE_NORM_P) {
        double largest = scalar_double(&job->largest);
        return largest > 0 && is_finite(largest) ? largest * pow(all->as.sum, 1 / job->p) : largest;
    }
    if (x->nan_count || x->inf_count) return x->nan_count ? (double)NAN : (double)INFINITY;
    if (job->op == REDUCE_NORM_MAX) return tally_largest(x);
    double norm = tally_norm(x, job->op == REDUCE_DIVISOR ? divisor_scale(job, x) : 1);
    return job->op == REDUCE_DIVISOR && norm == 0 ? 1 : norm;
}

// Stores a reduction's result, tallies it, and finds the inputs that spoiled it. It returns how
// many of those there are in `from`.
WARPLOG_INLINE int reduce_conclude(const reduce_job *job, totals *all, bool traced, double *from) {
    double result = reduce_result(job, all);
    warplog_u64 key = all->as.of[1].first_bad;
    if (all->as.of[2].first_bad < key) key = all->as.of[2].first_bad;
    bool known = traced && key != NO_BAD_KEY && job->size.cols > 0;
    if (known) {
        warplog_index row = bad_index(key) / job->size.cols, col = bad_index(key) % job->size.cols;
        from[0] = region_element(&job->x, job->size.type == WARPLOG_F64, row, col);
        from[1] = region_element(&job->y, job->size.type == WARPLOG_F64, row, col);
    }
    store_real(job->result.data, job->result.is_double, 0, result);
    if (job->op == REDUCE_DIVISOR)
        store_real(job->result.data, true, 1, divisor_scale(job, &all->as.of[1]));
    if (traced) tally_add_one(&all->as.of[0], result, job->result.is_double, 0);
    return known ? 2 : 0;
}

#endif
