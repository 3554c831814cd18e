// What the logging macros come to in every language. Each language supplies WARPLOG_DETAIL_EMIT_AT
// and WARPLOG_DETAIL_EMIT_PRINTF.
#ifndef WARPLOG_DETAIL_SITE_H
#define WARPLOG_DETAIL_SITE_H

#include "argument.h"
#include "preprocessor.h"

#ifndef WARPLOG_MIN_LEVEL
#define WARPLOG_MIN_LEVEL WARPLOG_LEVEL_TRACE
#endif

#define WARPLOG_DETAIL_FILE(flags) ((flags)&WARPLOG_SITE_FOR_CALLER ? "" : __FILE__)
#define WARPLOG_DETAIL_LINE(flags) ((flags)&WARPLOG_SITE_FOR_CALLER ? 0 : __LINE__)
// A library's own function would say nothing of where a record comes from.
#define WARPLOG_DETAIL_FLAGS(flags) \
    ((flags) |                      \
     ((flags) & (WARPLOG_SITE_FOR_CALLER | WARPLOG_SITE_NOTE) ? 0 : WARPLOG_SITE_HAS_FUNCTION))

#define WARPLOG_DETAIL_NO_LITERAL_EVENT(event)  \
    "warplog: the event " WARPLOG_DETAIL_QUOTE( \
        event) " is no string literal: write one, and log this as a value"
#define WARPLOG_DETAIL_NO_LITERAL_FORMAT(format)        \
    "WARPLOG_PRINTF: the format " WARPLOG_DETAIL_QUOTE( \
        format) " is no string literal: write one, and print other text with %s"

#ifdef WARPLOG_DISABLE

// The values stay in dead code, so that variables which only the log uses draw no warning.
#define WARPLOG_DETAIL_MENTION(id, form, name, type, value, count) (void)(value), (void)(count);
#define WARPLOG_DETAIL_EMIT_AT(time_ns, level, flags, event, text, ...) \
    WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_MENTION, __VA_ARGS__)
#ifdef __cplusplus
// As a call, because printf's values may be a pack, or hold a template's commas.
extern "C++" template <class... T>
WARPLOG_DETAIL_PURE void warplog_detail_mention(T...) {}
#define WARPLOG_DETAIL_MENTION_PRINTED(id, form, name, type, value, count) , value
#define WARPLOG_DETAIL_EMIT_PRINTF(text, ...) \
    warplog_detail_mention(0 WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_MENTION_PRINTED, __VA_ARGS__));
#else
#define WARPLOG_DETAIL_EMIT_PRINTF(text, ...) WARPLOG_DETAIL_EMIT(~, ~, ~, ~, __VA_ARGS__)
#endif
#define WARPLOG_DETAIL_ENABLED(level) 0
#define WARPLOG_DETAIL_TRAP(text) (void)0

#else

#ifdef __cplusplus
#include "site_cpp.h"
#else
#include "site_c.h"
#endif

#ifdef __CUDA_ARCH__
#define WARPLOG_DETAIL_LEVELS warplog_detail_ring.levels
#else
#define WARPLOG_DETAIL_LEVELS warplog_detail_host_levels()
// A function, because OpenMP's default(none) refuses a variable. It is not static, so that C's
// inline functions can call it.
extern inline __attribute__((gnu_inline, always_inline)) WARPLOG_HOST_DEVICE warplog_u32
warplog_detail_host_levels(void) {
    return __atomic_load_n(&warplog_detail_levels, __ATOMIC_RELAXED);
}
#endif

// clang checks the functions of both sides each time, and chooses among overloads by the side.
#ifdef WARPLOG_DETAIL_CLANG_CUDA
extern "C++" __device__ inline void warplog_detail_abort(const char *, int, const char *) {
    __threadfence_system();
    __trap();
}
#endif
#if defined(__CUDA_ARCH__) && !defined(WARPLOG_DETAIL_CLANG_CUDA)
#define WARPLOG_DETAIL_TRAP(text) (__threadfence_system(), __trap())
#else
#define WARPLOG_DETAIL_TRAP(text) warplog_detail_abort(__FILE__, __LINE__, text)
#endif

#define WARPLOG_DETAIL_ENABLED(level) \
    ((level) >= WARPLOG_MIN_LEVEL && (WARPLOG_DETAIL_LEVELS & 1u << (level)))

#endif

// Only a span gives its record a time. The others are timed as they are written.
#define WARPLOG_DETAIL_EMIT(...) WARPLOG_DETAIL_EMIT_AT(0, __VA_ARGS__)

#define WARPLOG_DETAIL_RECORD(gate, level, flags, text, ...)                                       \
    do {                                                                                           \
        if (WARPLOG_DETAIL_ENABLED(gate)) {                                                        \
            WARPLOG_DETAIL_EMIT(level, flags, WARPLOG_DETAIL_HEAD(__VA_ARGS__), text, __VA_ARGS__) \
        }                                                                                          \
    } while (0)
#define WARPLOG_DETAIL_LOG(level, ...) WARPLOG_DETAIL_RECORD(level, level, __VA_ARGS__)

#define WARPLOG_DETAIL_PRINTF(text, ...)                  \
    do {                                                  \
        if (WARPLOG_DETAIL_ENABLED(WARPLOG_LEVEL_INFO)) { \
            WARPLOG_DETAIL_EMIT_PRINTF(text, __VA_ARGS__) \
        }                                                 \
    } while (0)

#define WARPLOG_DETAIL_CHECK(event, then, text, ...)                                      \
    do {                                                                                  \
        if (!(WARPLOG_DETAIL_HEAD(__VA_ARGS__))) {                                        \
            if (WARPLOG_DETAIL_ENABLED(WARPLOG_LEVEL_ERROR)) {                            \
                WARPLOG_DETAIL_EMIT(WARPLOG_LEVEL_ERROR, WARPLOG_SITE_CHECK, event, text, \
                                    __VA_ARGS__)                                          \
            }                                                                             \
            then;                                                                         \
        }                                                                                 \
    } while (0)

#endif
