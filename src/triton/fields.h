// The fields that a Triton site adds to the user's values. The GPU writes them, and the host
// describes them. A row is X(name, Triton's name of its type, its type in C, its value).
#ifndef WARPLOG_TRITON_FIELDS_H
#define WARPLOG_TRITON_FIELDS_H

#define HEALTH_FIELDS(X)                                \
    X(count, uint32, warplog_u32, all.count)            \
    X(nan_count, uint32, warplog_u32, health.nan_count) \
    X(inf_count, uint32, warplog_u32, health.inf_count) \
    X(min, fp64, double, health.min)                    \
    X(max, fp64, double, health.max)                    \
    X(norm, fp64, double, health.norm)                  \
    X(digest, uint64, warplog_u64, health.digest)

// After those come `first_nan` and `first_inf`, each an index in the tile or all -1, and then
// `bad_values`: those two elements as floats, or 0. `check` finds a bad tile by that field.
enum { BAD_VALUES = 2 };

// As "Spans" in docs/format.md has them.
#define SPAN_FIELDS(X)                                                 \
    X(duration_ns, uint64, warplog_u64, ended.time_ns - began.time_ns) \
    X(sm, uint32, warplog_u32, warplog_span_sm())                      \
    X(cycles, uint64, warplog_u64, ended.clock - began.clock)          \
    X(clock, uint64, warplog_u64, ended.clock)

#define SUM_FIELDS(X)                                                      \
    X(duration_ns, uint64, warplog_u64, ended.time_ns - sum.began.time_ns) \
    X(count, uint64, warplog_u64, sum.count)                               \
    X(sm, uint32, warplog_u32, warplog_span_sm())                          \
    X(cycles, uint64, warplog_u64, sum.total)                              \
    X(elapsed_cycles, uint64, warplog_u64, ended.clock - sum.began.clock)

#endif
