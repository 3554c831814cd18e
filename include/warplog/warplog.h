// Typed logging from CUDA kernels and host threads, in C11, C++17, CUDA and NVRTC.
//
//     __global__ void step(const float *x, const float3 *p) {
//         int i = blockIdx.x * blockDim.x + threadIdx.x;
//         WARPLOG_INFO("step", i, x[i], WARPLOG_AS(position, p[i]));
//     }
//
// The macros are statements, legal in divergent code and in graphs. They do nothing, and evaluate
// nothing, unless a log is open and takes their level. -DWARPLOG_MIN_LEVEL=WARPLOG_LEVEL_WARN
// compiles lower levels out; -DWARPLOG_DISABLE compiles everything out, and needs no library.
#ifndef WARPLOG_H
#define WARPLOG_H

#include "session.h"
#include "traits.h"

#include "detail/site.h"
#include "detail/span.h"

// One record: an event, which is a string literal, and up to 64 values, each evaluated at most once
// and named by its own text. A value that holds a bare comma needs parentheses. `char *` and
// `char[N]` are text; any other pointer is an address, and is never read.
#define WARPLOG_TRACE(...) WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_TRACE, 0, #__VA_ARGS__, __VA_ARGS__)
#define WARPLOG_DEBUG(...) WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_DEBUG, 0, #__VA_ARGS__, __VA_ARGS__)
#define WARPLOG_INFO(...) WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_INFO, 0, #__VA_ARGS__, __VA_ARGS__)
#define WARPLOG_WARN(...) WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_WARN, 0, #__VA_ARGS__, __VA_ARGS__)
#define WARPLOG_ERROR(...) WARPLOG_DETAIL_LOG(WARPLOG_LEVEL_ERROR, 0, #__VA_ARGS__, __VA_ARGS__)

// A record that speaks for the whole grid, such as a total written by whichever block ends last.
// WARPLOG_BLOCKS does not apply to it. `level` is a constant.
#define WARPLOG_SUMMARY(level, ...) \
    WARPLOG_DETAIL_LOG(level, WARPLOG_SITE_SUMMARY, #__VA_ARGS__, __VA_ARGS__)

// A site that may fire in floods, such as a bounds check. It keeps its first 32 records on each GPU
// and counts the rest as suppressed. WARPLOG_BLOCKS does not apply to it.
#define WARPLOG_BOUNDED(level, ...) \
    WARPLOG_DETAIL_LOG(level, WARPLOG_SITE_BOUNDED, #__VA_ARGS__, __VA_ARGS__)

// Whether a record of `level` would be taken, to skip work that only the log needs.
#define WARPLOG_ENABLED(level) WARPLOG_DETAIL_ENABLED(level)

// printf, as an info record with the event "printf". The reader does the formatting. A format that
// does not fit its values fails to compile.
#define WARPLOG_PRINTF(...) WARPLOG_DETAIL_PRINTF(#__VA_ARGS__, __VA_ARGS__)

// A condition, then values. The condition is evaluated once, log or no log. When it is false, these
// write an error record, "check" or "assert", and WARPLOG_ASSERT then traps or aborts; under
// WARPLOG_DISABLE it does not.
#define WARPLOG_CHECK(...) WARPLOG_DETAIL_CHECK("check", (void)0, #__VA_ARGS__, __VA_ARGS__)
#define WARPLOG_ASSERT(...) \
    WARPLOG_DETAIL_CHECK("assert", WARPLOG_DETAIL_TRAP(#__VA_ARGS__), #__VA_ARGS__, __VA_ARGS__)

// A span times a stretch of a warp or a host thread. `name` is a bare identifier, which
// WARPLOG_SPAN_BEGIN declares in its block. WARPLOG_SPAN_END writes one info record, whose event is
// the name, with `duration_ns` and up to 59 values. Of a warp, the first active lane writes.
#define WARPLOG_SPAN_BEGIN(name)                           \
    const warplog_span_mark WARPLOG_DETAIL_SPAN_OF(name) = \
        warplog_span_begin(WARPLOG_DETAIL_SPANS_ARE_TAKEN)
#define WARPLOG_SPAN_END(...)                                                         \
    WARPLOG_DETAIL_SPAN_END(WARPLOG_DETAIL_SPAN_OF(WARPLOG_DETAIL_HEAD(__VA_ARGS__)), \
                            #__VA_ARGS__, __VA_ARGS__)

// For inner loops: a span that sums its stretches in registers. WARPLOG_SPAN_SUM_WRITE writes their
// total and `count` as one record, and starts the sum again.
//     WARPLOG_SPAN_SUM(wait);
//     for (...) { WARPLOG_SPAN_SUM_BEGIN(wait); ...; WARPLOG_SPAN_SUM_END(wait); }
//     WARPLOG_SPAN_SUM_WRITE(wait, tile);
#define WARPLOG_SPAN_SUM(name)                     \
    warplog_span_sum WARPLOG_DETAIL_SUM_OF(name) = \
        warplog_span_sum_begin(WARPLOG_DETAIL_SPANS_ARE_TAKEN)
#define WARPLOG_SPAN_SUM_BEGIN(name) warplog_span_lap_begin(&WARPLOG_DETAIL_SUM_OF(name))
#define WARPLOG_SPAN_SUM_END(name) warplog_span_lap_end(&WARPLOG_DETAIL_SUM_OF(name))
#define WARPLOG_SPAN_SUM_WRITE(...)                                                   \
    WARPLOG_DETAIL_SUM_WRITE(WARPLOG_DETAIL_SUM_OF(WARPLOG_DETAIL_HEAD(__VA_ARGS__)), \
                             #__VA_ARGS__, __VA_ARGS__)

// Wrappers for a value. They nest in this order:
//     WARPLOG_AS(bodies, WARPLOG_STRUCT(body, WARPLOG_ARRAY(p, n)))
//
// WARPLOG_AS names a field.
#define WARPLOG_AS(name, value) WARPLOG_DETAIL_AS(#name, value)
// WARPLOG_ARRAY logs `count` elements; a negative count is 0. A record holds 32 KiB of arrays and
// text. Past that a value is cut, and the record says so, with the true count.
#define WARPLOG_ARRAY(pointer, count) WARPLOG_DETAIL_ARRAY(#pointer, pointer, count)
// WARPLOG_STRUCT logs a described struct, or an array of them. C++ can do without it.
#define WARPLOG_STRUCT(type, value) WARPLOG_DETAIL_STRUCT(#value, type, value)

// Describes a struct once, by its typedef name, at file scope or in the struct's namespace. In C++
// the name may be a template's, which describes all its instances. Bytes of no listed member never
// reach the file. A pointer member is an address, even a `char *`.
//     WARPLOG_DESCRIBE(body, mass, name, WARPLOG_STRUCT(orbit, elements));
#define WARPLOG_DESCRIBE(type, ...) WARPLOG_DETAIL_DESCRIBE(type, __VA_ARGS__)

#ifdef __cplusplus
// Logs one type as another of the same size. At global scope:
//     WARPLOG_ALIAS(c10::Half, __half);
#define WARPLOG_ALIAS(type, logged_as) WARPLOG_DETAIL_ALIAS(type, logged_as)
#endif

#endif
