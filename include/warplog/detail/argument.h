// What a site hands over when it logs, and the library's entry points for host sites.
#ifndef WARPLOG_DETAIL_ARGUMENT_H
#define WARPLOG_DETAIL_ARGUMENT_H

#include "ring.h"

// In a count: this is text, which ends at a zero byte, or else after the count's other bits.
#define WARPLOG_UNTIL_ZERO (1ull << 63)
#define WARPLOG_ANY_LENGTH (~0ull)

typedef struct warplog_argument {
    const void *data;
    warplog_u64 count; // read only for a field with a run-time count
} warplog_argument;

WARPLOG_DETAIL_PURE warplog_u64 warplog_array_count(long long count) {
    return count < 0 ? 0 : (warplog_u64)count;
}

// The count for a %s. A negative precision is none.
WARPLOG_DETAIL_PURE warplog_u64 warplog_precision_count(int precision) {
    return precision < 0 ? WARPLOG_ANY_LENGTH : WARPLOG_UNTIL_ZERO | (warplog_u64)precision;
}

// The payload of the log's own notes, as the collector expects it.
#define WARPLOG_DETAIL_NOTE(kind, number, stream, name, text)                                    \
    WARPLOG_DETAIL_RECORD(WARPLOG_LEVEL_NOTE, WARPLOG_LEVEL_INFO, WARPLOG_SITE_NOTE, "", "note", \
                          (long long)(kind), (long long)(number), (warplog_u64)(stream),         \
                          (const char *)(name), (const char *)(text))

#ifndef __CUDACC_RTC__

WARPLOG_BEGIN_C

// The host ring's `levels`.
WARPLOG_API extern warplog_u32 warplog_detail_levels;

// Says on stderr which assertion failed, as assert does, since there may be no log to say it.
WARPLOG_API void warplog_detail_abort(const char *file, int line, const char *argument_text)
    __attribute__((noreturn));

// The time that a host record would get now.
WARPLOG_API warplog_u64 warplog_detail_now_ns(void);

// `prepared` is the site's own word, NULL at first, where the library keeps what it works out once.
// A span's `arguments` have one more, whose count is the time at which it ended.
WARPLOG_API void warplog_detail_write(const warplog_site *site, const char *argument_text,
                                      void **prepared, const warplog_argument *arguments);

WARPLOG_END_C

#endif

#endif
