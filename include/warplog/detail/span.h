// What the span macros come to. A GPU's timer ticks as seldom as once a microsecond, so a warp also
// reads its SM's cycle counter, and the collector works out the duration from the two.
#ifndef WARPLOG_DETAIL_SPAN_H
#define WARPLOG_DETAIL_SPAN_H

#include "site.h"

#define WARPLOG_DETAIL_SPAN_STEP \
    WARPLOG_DETAIL_STATIC WARPLOG_HOST_DEVICE __attribute__((always_inline))

// A moment. On the host, `clock` counts nanoseconds too.
typedef struct warplog_span_mark {
    warplog_u64 time_ns; // 0 for the beginning of a span that no log takes
    warplog_u64 clock;
} warplog_span_mark;

typedef struct warplog_span_sum {
    warplog_span_mark began;
    warplog_u64 lap_began, total; // on the clock
    warplog_u64 count;
} warplog_span_sum;

// The clobber keeps loads and stores on their own side of a reading.
WARPLOG_DETAIL_SPAN_STEP warplog_u64 warplog_span_clock(void) {
#if defined(WARPLOG_DISABLE)
    return 0;
#elif defined(__CUDA_ARCH__)
    warplog_u64 clock;
    asm volatile("mov.u64 %0, %%clock64;" : "=l"(clock) : : "memory");
    return clock;
#else
    return warplog_detail_now_ns();
#endif
}

#if defined(__CUDA_ARCH__) && !defined(WARPLOG_DISABLE)

// Even for a span that no log takes, since a test between two readings would count as its time.
WARPLOG_DETAIL_SPAN_STEP warplog_u64 warplog_span_reading(int) {
    return WARPLOG_MIN_LEVEL > WARPLOG_LEVEL_INFO ? 0 : warplog_span_clock();
}

// The timer is read outside the stretch that the cycles count.
WARPLOG_DETAIL_SPAN_STEP warplog_span_mark warplog_span_begin(int is_taken) {
    return {is_taken ? warplog_now_ns() : 0, warplog_span_reading(is_taken)};
}

WARPLOG_DETAIL_SPAN_STEP warplog_span_mark warplog_span_mark_at(warplog_u64 clock) {
    return {warplog_now_ns(), clock};
}

WARPLOG_DETAIL_SPAN_STEP warplog_u32 warplog_span_sm(void) {
    warplog_u32 sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
}

// The fields before the user's values, and as many commas to go before the text of those.
#define WARPLOG_DETAIL_SPAN_TEXT ",,,,"
#define WARPLOG_DETAIL_SPAN_FIELDS(began, ended)                     \
    WARPLOG_DETAIL_AS("duration_ns", ended.time_ns - began.time_ns), \
        WARPLOG_DETAIL_AS("sm", warplog_span_sm()),                  \
        WARPLOG_DETAIL_AS("cycles", ended.clock - began.clock),      \
        WARPLOG_DETAIL_AS("clock", ended.clock)
#define WARPLOG_DETAIL_SUM_TEXT ",,,,,"
#define WARPLOG_DETAIL_SUM_FIELDS(sum, ended)                                              \
    WARPLOG_DETAIL_AS("duration_ns", ended.time_ns - sum.began.time_ns),                   \
        WARPLOG_DETAIL_AS("count", sum.count), WARPLOG_DETAIL_AS("sm", warplog_span_sm()), \
        WARPLOG_DETAIL_AS("cycles", sum.total),                                            \
        WARPLOG_DETAIL_AS("elapsed_cycles", ended.clock - sum.began.clock)

#else

WARPLOG_DETAIL_SPAN_STEP warplog_u64 warplog_span_reading(int is_taken) {
    return is_taken ? warplog_span_clock() : 0;
}

WARPLOG_DETAIL_SPAN_STEP warplog_span_mark warplog_span_mark_at(warplog_u64 clock) {
    warplog_span_mark mark = {clock, clock};
    return mark;
}

WARPLOG_DETAIL_SPAN_STEP warplog_span_mark warplog_span_begin(int is_taken) {
    return warplog_span_mark_at(warplog_span_reading(is_taken));
}

#define WARPLOG_DETAIL_SPAN_TEXT ","
#define WARPLOG_DETAIL_SPAN_FIELDS(began, ended) \
    WARPLOG_DETAIL_AS("duration_ns", ended.time_ns - began.time_ns)
#define WARPLOG_DETAIL_SUM_TEXT ",,"
#define WARPLOG_DETAIL_SUM_FIELDS(sum, ended) \
    WARPLOG_DETAIL_AS("duration_ns", sum.total), WARPLOG_DETAIL_AS("count", sum.count)

#endif

WARPLOG_DETAIL_SPAN_STEP warplog_span_mark warplog_span_last_mark(void) {
    return warplog_span_mark_at(warplog_span_clock());
}

WARPLOG_DETAIL_SPAN_STEP warplog_span_sum warplog_span_sum_begin(int is_taken) {
    warplog_span_mark began = warplog_span_begin(is_taken);
    warplog_span_sum sum = {began, began.clock, 0, 0};
    return sum;
}

WARPLOG_DETAIL_SPAN_STEP void warplog_span_lap_begin(warplog_span_sum *sum) {
    sum->lap_began = warplog_span_reading(sum->began.time_ns != 0);
}

WARPLOG_DETAIL_SPAN_STEP void warplog_span_lap_end(warplog_span_sum *sum) {
    sum->total += warplog_span_reading(sum->began.time_ns != 0) - sum->lap_began;
    sum->count += 1;
}

#define WARPLOG_DETAIL_SPANS_ARE_TAKEN WARPLOG_DETAIL_ENABLED(WARPLOG_LEVEL_INFO)
#define WARPLOG_DETAIL_SPAN_OF(name) WARPLOG_DETAIL_JOIN(warplog_span_with_bare_name_, name)
#define WARPLOG_DETAIL_SUM_OF(name) WARPLOG_DETAIL_JOIN(warplog_span_sum_with_bare_name_, name)

// `kind` is SPAN or SUM. The arguments are the span's name, and then the user's values.
#define WARPLOG_DETAIL_SPAN_RECORD(kind, state, began_ns, flags, text, ...)                  \
    const warplog_u64 warplog_clock = warplog_span_reading(began_ns != 0);                   \
    if (began_ns) {                                                                          \
        const warplog_span_mark warplog_ended = warplog_span_mark_at(warplog_clock);         \
        if (WARPLOG_DETAIL_SPANS_ARE_TAKEN) {                                                \
            WARPLOG_DETAIL_SPAN_EMIT(warplog_ended.time_ns, WARPLOG_LEVEL_INFO, flags,       \
                                     WARPLOG_DETAIL_QUOTE(WARPLOG_DETAIL_HEAD(__VA_ARGS__)), \
                                     WARPLOG_DETAIL_##kind##_TEXT text, ~,                   \
                                     WARPLOG_DETAIL_##kind##_FIELDS(state, warplog_ended)    \
                                         WARPLOG_DETAIL_TAIL(__VA_ARGS__))                   \
        }                                                                                    \
        (void)warplog_ended;                                                                 \
    }
#define WARPLOG_DETAIL_SPAN_EMIT(...) WARPLOG_DETAIL_EMIT_AT(__VA_ARGS__)

#define WARPLOG_DETAIL_SPAN_END(span, text, ...)                                                   \
    do {                                                                                           \
        WARPLOG_DETAIL_SPAN_RECORD(SPAN, span, span.time_ns, WARPLOG_SITE_SPAN, text, __VA_ARGS__) \
    } while (0)

#define WARPLOG_DETAIL_SUM_WRITE(sum, text, ...)                                                 \
    do {                                                                                         \
        WARPLOG_DETAIL_SPAN_RECORD(SUM, sum, sum.began.time_ns,                                  \
                                   WARPLOG_SITE_SPAN | WARPLOG_SITE_SPAN_SUM, text, __VA_ARGS__) \
        sum = warplog_span_sum_begin(WARPLOG_DETAIL_SPANS_ARE_TAKEN);                            \
    } while (0)

#endif
