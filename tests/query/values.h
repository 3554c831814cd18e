// Values made by hand, with no log behind them.
#ifndef WARPLOG_TESTS_QUERY_VALUES_H
#define WARPLOG_TESTS_QUERY_VALUES_H

#include <string.h>
#include <warplog/value.h>

#define TYPE(kind, bytes) (&(warplog_type){"type", WARPLOG_KIND_##kind, bytes, 1, 1, 0, NULL})
#define FIELD(type, rank, ...) (&(warplog_field){"field", type, 0, rank, {__VA_ARGS__}})
#define SCALAR(kind, type, number)                                   \
    (warplog_value) {                                                \
        FIELD(TYPE(kind, sizeof(type)), 0, 0), &(type){number}, 1, 1 \
    }
#define COUNTED_TEXT(text, count, true_count)               \
    (warplog_value) {                                       \
        FIELD(TYPE(CHAR, 1), 1, 0), text, count, true_count \
    }
#define TEXT(text) COUNTED_TEXT(text, strlen(text), strlen(text))

static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13, *state ^= *state >> 7, *state ^= *state << 17;
    return *state;
}

#endif
