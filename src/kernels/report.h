// The `op` record. Each site is inlined code, so a unit calls trace_write from one place.
#ifndef WARPLOG_KERNELS_REPORT_H
#define WARPLOG_KERNELS_REPORT_H

#include "trace.h"

#include <warplog/warplog.h>

#ifdef __CUDACC__
#include "gpu/block_record.cuh"
#endif

WARPLOG_DESCRIBE(operand, name, type, address, bytes, rows, cols, nan_count, inf_count, first_bad,
                 min, max, norm, digest);

// Health is gathered whenever its warning would be taken.
WARPLOG_INLINE bool trace_is_on(const trace *about) {
    return !(about->flags & TRACE_SILENT) && WARPLOG_ENABLED(WARPLOG_LEVEL_WARN);
}

// A mirrored operation has gathered one of its first two tallies, and the other is empty.
WARPLOG_INLINE void trace_mirror(totals *all) {
    for (unsigned member = 0; member < TALLY_WORDS; ++member) {
        warplog_u64 *out = &all->words[1 + member], *input = out + TALLY_WORDS;
        *out = *input = member_merge(member, *out, *input);
    }
}

WARPLOG_INLINE void trace_set_health(trace *about, const totals *all, int slot) {
    const tally *of = &all->as.of[slot];
    operand *to = &about->operands[slot];
    bool any = of->min <= of->max;
    to->nan_count = of->nan_count;
    to->inf_count = of->inf_count;
    to->first_bad = bad_index(of->first_bad);
    to->min = any ? of->min + 0.0 : 0;
    to->max = any ? of->max + 0.0 : 0;
    to->norm = fmin(tally_norm(of, 1), DBL_MAX);
    to->digest = of->digest;
}

#define TRACE_FIELDS                                                      \
    WARPLOG_AS(op, WARPLOG_ARRAY(about->op, about->op_length)),           \
        WARPLOG_AS(context, about->context), sequence,                    \
        WARPLOG_AS(file, WARPLOG_ARRAY(about->file, about->file_length)), \
        WARPLOG_AS(line, about->line),                                    \
        WARPLOG_AS(output, WARPLOG_STRUCT(operand, about->operands[0])),  \
        WARPLOG_AS(inputs,                                                \
                   WARPLOG_STRUCT(operand, WARPLOG_ARRAY(inputs, (unsigned char)input_count)))

// Expands TRACE_FIELDS before the site counts its arguments. On a GPU, a whole block makes the
// call.
#ifdef __CUDACC__
static_assert(sizeof(trace) / 4 + 32 <= THREADS, "a record has a few words more than its trace");
static_assert((offsetof(trace, op) | offsetof(trace, file)) % 4 == 0, "they are read as words");
#define TRACE_WRITER static __device__ __forceinline__
#define TRACE_WARNER RARELY
#define TRACE_RECORD(level, ...) SUMMARY_FROM_BLOCK(level, "op", __VA_ARGS__)
#else
#define TRACE_WRITER static inline
#define TRACE_WARNER static inline
#define TRACE_RECORD(level, ...) WARPLOG_SUMMARY(level, "op", __VA_ARGS__)
#endif

TRACE_WARNER void trace_warn(const trace *about, int input_count, warplog_u64 sequence,
                             const totals *all, const double *from, int from_count) {
    const operand *inputs = &about->operands[1];
    warplog_u64 key = all->as.of[0].first_bad;
    warplog_index index = bad_index(key);
    for (int slot = 1; slot < MAX_OPERANDS; ++slot)
        key = key == NO_BAD_KEY ? all->as.of[slot].first_bad : key;
    double value = bad_value(key);
    double made_from[MAX_INPUTS] = {value, 0, 0};
    for (int i = 0; i < from_count && index >= 0; ++i) made_from[i] = from[i];
    int count = index >= 0 && (from_count || about->flags & TRACE_MOVES) ? input_count : 0;
    TRACE_RECORD(WARPLOG_LEVEL_WARN, TRACE_FIELDS, index, value,
                 WARPLOG_AS(from, WARPLOG_ARRAY(made_from, count)));
}

// `from` holds the inputs that made the output's first bad element, if `from_count` is not 0.
TRACE_WRITER void trace_write(const trace *about, int input_count, warplog_u64 sequence,
                              const totals *all, const double *from, int from_count) {
    const operand *inputs = &about->operands[1];
    warplog_u64 keys = NO_BAD_KEY;
    for (int slot = 0; slot < MAX_OPERANDS; ++slot)
        keys &= slot <= input_count ? all->as.of[slot].first_bad : NO_BAD_KEY;
    if (keys != NO_BAD_KEY)
        trace_warn(about, input_count, sequence, all, from, from_count);
    else
        TRACE_RECORD(WARPLOG_LEVEL_INFO, TRACE_FIELDS);
}

#endif
