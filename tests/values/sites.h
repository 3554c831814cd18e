// The body of log_samples for each language. `SITES` marks its functions.
#include "values.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifndef __cplusplus
#define static_assert _Static_assert
#endif

#define TRAITS(T, align, esize, dimen, pointer, array)                                   \
    static_assert(WARPLOG_ALIGNOF(T) == align && WARPLOG_ESIZE(T) == esize &&            \
                      WARPLOG_DIMEN(T) == dimen && WARPLOG_SIZEOF(T) == esize * dimen && \
                      !WARPLOG_ISPTR(T) == !pointer && !WARPLOG_ISARRAY(T) == !array &&  \
                      !WARPLOG_ISUNSPEC(T) == !!esize,                                   \
                  #T)
TRAITS(float[3], 4, 4, 3, false, true);
TRAITS(const float[2][3], 4, 4, 6, false, true);
TRAITS(char *, 8, 8, 1, true, false);
TRAITS(int *[2], 8, 8, 2, false, true);
TRAITS(short, 2, 2, 1, false, false);
TRAITS(void, 0, 0, 0, false, false);
static_assert(sizeof(WARPLOG_SCALAR(short[4][5])) == 2, "the element of an array");
#ifdef WARPLOG_DETAIL_CUDA_TYPES
TRAITS(float4, 16, 16, 1, false, false);
TRAITS(float3[2], 4, 12, 2, false, true);
#endif

typedef struct orbit {
    char tag;
    double axis;
} orbit;
WARPLOG_DESCRIBE(orbit, tag, axis);

typedef struct body {
    short spin[3];
    orbit orbits[2];
    char name[7];
    int secret;
} body;
WARPLOG_DESCRIBE(body, spin, WARPLOG_STRUCT(orbit, orbits), name);

typedef struct bulky {
    int words[100];
} bulky;
WARPLOG_DESCRIBE(bulky, words);

enum colour { RED, GREEN = 7 };

struct flags {
    unsigned low : 3;
    int signed_part : 20;
};

#define COUNT 64
#define PAIR 1, 2
#define EIGHT(x) x, x, x, x, x, x, x, x

SITES void log_plain(samples *given) {
    int i = given->three;
    enum colour colour = GREEN;
    struct flags flags = {5, -70000};
    bool yes = true;
    const int *nowhere = (const int *)16;
    WARPLOG_INFO("none");
    WARPLOG_WARN("names", i, given->words[i], (i + 1) * 2, COUNT, WARPLOG_AS(other, i), i, ',');
    WARPLOG_INFO("pair", PAIR);
    WARPLOG_INFO("limits", WARPLOG_AS(a, SIZE_MAX), WARPLOG_AS(b, INT64_MIN),
                 WARPLOG_AS(c, (signed char)-128), WARPLOG_AS(d, (unsigned short)65535),
                 WARPLOG_AS(e, -0.0f), WARPLOG_AS(f, 5e-324), WARPLOG_AS(g, 0.1f));
    WARPLOG_INFO("odd", colour, flags.low, flags.signed_part, yes, nowhere);
    WARPLOG_INFO("many", EIGHT(EIGHT(i)));
    WARPLOG_INFO("once", WARPLOG_AS(a, given->evaluations++),
                 WARPLOG_ARRAY(given->words, 0 * given->three++));
    WARPLOG_TRACE("off", given->evaluations++);
    WARPLOG_CHECK(given->evaluations++ == 1, given->three++);
    WARPLOG_CHECK(given->evaluations == (1 + 2), given->evaluations, given->three);
    given->three = i;
}

SITES void log_arrays(const samples *given) {
    const char *text = "say \"hi\"", *null = NULL;
    char buffer[16] = "ab\0hidden";
    float grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const unsigned char *bytes = (const unsigned char *)given->words + 3;
    WARPLOG_INFO("text", text, null, buffer, given->unterminated,
                 WARPLOG_AS(part, WARPLOG_ARRAY(text, 3)));
    WARPLOG_INFO("arrays", grid, WARPLOG_ARRAY(grid, 1), WARPLOG_ARRAY(bytes, 6),
                 WARPLOG_AS(negative, WARPLOG_ARRAY(bytes, -given->three)), given->three);
    WARPLOG_INFO("cut", WARPLOG_AS(head, WARPLOG_ARRAY(given->words, 4096)), given->words);
}

SITES void log_structs(const samples *given) {
    body bodies[2];
    memset(bodies, 0x55, sizeof bodies);
    for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 3; ++j) bodies[i].spin[j] = (short)(i + j);
        for (int j = 0; j < 2; ++j) bodies[i].orbits[j].tag = 1, bodies[i].orbits[j].axis = j;
        memcpy(bodies[i].name, "io", 3);
    }
    const body *first = bodies;
    WARPLOG_INFO("structs", WARPLOG_STRUCT(body, bodies[1]),
                 WARPLOG_AS(all, WARPLOG_STRUCT(body, WARPLOG_ARRAY(first, given->three - 1))),
                 WARPLOG_STRUCT(orbit, first->orbits));
    WARPLOG_INFO("bulky", WARPLOG_AS(value, WARPLOG_STRUCT(bulky, *(const bulky *)given->words)));
}

SITES void log_printed(const samples *given) {
    char *unreadable = (char *)16;
    WARPLOG_PRINTF("plain 100%%\n");
    WARPLOG_PRINTF("%zu %hhd %*d %5.2f %c %s\n", SIZE_MAX, (signed char)-1, given->three, 7, 2.5f,
                   'x', "text");
    WARPLOG_PRINTF("%p %.*s %.2s\n", (void *)unreadable, given->three, given->unterminated,
                   given->unterminated);
#if defined(__cplusplus) || !defined(__STRICT_ANSI__)
    WARPLOG_PRINTF("%p\n", unreadable);
#else
    WARPLOG_PRINTF("%p\n", (void *)unreadable); // -Wpedantic asks for the cast
#endif
}

// CUDA has these from 12.8 on, as it has that header.
#if defined(__cplusplus) && defined(WARPLOG_DETAIL_CUDA_TYPES) && !__has_include(<cuda_fp4.h>)
struct __nv_fp8_e8m0 {
    unsigned char bits;
};
struct __nv_fp8x2_e8m0 {
    unsigned short bits;
};
struct __nv_fp8x4_e8m0 {
    unsigned bits;
};
struct __nv_fp4_e2m1 {
    unsigned char bits;
};
#elif defined(__cplusplus) && defined(WARPLOG_DETAIL_CUDA_TYPES)
#include <cuda_fp4.h>
#endif

#define ROW_MEMBER(id, type, name, kind, components) type row_##id;
#define ROW_VALUE(id, type, name, kind, components) , WARPLOG_AS(id, rows->row_##id)

typedef struct table_rows {
    WARPLOG_DETAIL_DEVICE_ROWS(ROW_MEMBER)
} table_rows;

// Every row of the type table, each with the byte 0x3c throughout.
SITES void log_table(table_rows *rows) {
    memset((void *)rows, 0x3c, sizeof *rows);
    rows->row_boolean = true;
    WARPLOG_INFO("table" WARPLOG_DETAIL_PLAIN_ROWS(ROW_VALUE) WARPLOG_DETAIL_WIDE_ROWS(ROW_VALUE)
                     WARPLOG_DETAIL_NARROW_ROWS(ROW_VALUE));
    WARPLOG_INFO("table" WARPLOG_DETAIL_VECTOR_ROWS(ROW_VALUE));
}

SITES void log_all(samples *given, table_rows *rows) {
    log_plain(given);
    log_arrays(given);
    log_structs(given);
    log_printed(given);
    log_table(rows);
}
