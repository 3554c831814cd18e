// One batch made by hand, with a field of each shape, for conditions to be tried on.
#ifndef WARPLOG_TESTS_QUERY_BATCH_H
#define WARPLOG_TESTS_QUERY_BATCH_H

#include "values.h"

#include <math.h>
#include <warplog/where.h>

enum { ROWS = 300 };

typedef struct particle {
    float at[2][2];
    char tag[4];
    uint16_t mass; // a half
} particle;

static struct {
    int32_t i[ROWS];
    float x[ROWS];
    uint64_t id[ROWS];
    int64_t debt[ROWS];
    double sum[ROWS];
    particle body[ROWS];
    int16_t list[2 * ROWS];
    char name[2 * ROWS];
    uint32_t starts[ROWS + 1];
    uint64_t counts[ROWS];
} rows;

#define PLAIN(name, kind, bytes) \
    static const warplog_type name = {#name, WARPLOG_KIND_##kind, bytes, 1, 1, 0, NULL}
PLAIN(i16, SIGNED, 2);
PLAIN(i32, SIGNED, 4);
PLAIN(i64, SIGNED, 8);
PLAIN(u64, UNSIGNED, 8);
PLAIN(f16, FLOAT, 2);
PLAIN(f32, FLOAT, 4);
PLAIN(f64, FLOAT, 8);
PLAIN(character, CHAR, 1);
static const warplog_type pair = {"float2", WARPLOG_KIND_FLOAT, 8, 4, 2, 0, NULL};
static const warplog_field members[] = {{"at", &pair, offsetof(particle, at), 1, {2}},
                                        {"tag", &character, offsetof(particle, tag), 1, {4}},
                                        {"mass", &f16, offsetof(particle, mass), 0, {0}}};
static const warplog_type particle_type = {
    "particle", WARPLOG_KIND_STRUCT, sizeof(particle), 4, 1, 3, members};
static const warplog_field fields[] = {
    {"i", &i32, 0, 0, {0}},     {"x[i]", &f32, 0, 0, {0}},
    {"id", &u64, 0, 0, {0}},    {"p->debt", &i64, 0, 0, {0}},
    {"a + b", &f64, 0, 0, {0}}, {"body", &particle_type, 0, 0, {0}},
    {"list", &i16, 0, 1, {0}},  {"name", &character, 0, 1, {0}}};
static const warplog_site site = {"event", "file", "", 1, WARPLOG_LEVEL_INFO, 0, 8, fields, ""};

// Row r has r % 3 elements in `list` and characters in `name`.
static inline const warplog_batch *make_batch(void) {
    static warplog_column columns[8];
    static warplog_batch batch = {.site = &site, .rows = ROWS, .columns = columns};
    for (uint32_t r = 0; r < ROWS; ++r) {
        rows.i[r] = (int32_t)r - 20;
        rows.x[r] = r == 7 ? NAN : r == 8 ? -INFINITY : (float)r / 10;
        rows.id[r] = r < 150 ? r : UINT64_MAX - (ROWS - 1 - r);
        rows.debt[r] = INT64_MIN + r;
        rows.sum[r] = r * 0.25;
        rows.body[r] = (particle){{{0, 1}, {2, r == 9 ? NAN : (float)r}},
                                  {'a', r == 5 ? 'b' : 0, 0, 'z'},
                                  r == 4 ? 0x2e66 : 0};
        rows.counts[r] = r % 3;
        rows.starts[r + 1] = rows.starts[r] + r % 3;
        for (uint32_t k = 0; k < r % 3; ++k)
            rows.list[rows.starts[r] + k] = (int16_t)(r + k),
                                       rows.name[rows.starts[r] + k] = "A\""[k];
    }
    const void *data[] = {rows.i,   rows.x,    rows.id,   rows.debt,
                          rows.sum, rows.body, rows.list, rows.name};
    for (int i = 0; i < 8; ++i)
        columns[i] = (warplog_column){&fields[i], data[i], fields[i].type->size_bytes,
                                      fields[i].rank ? rows.starts : NULL,
                                      fields[i].rank ? rows.counts : NULL};
    return &batch;
}

// The number of rows that meet a condition, or -1 if it is refused.
static inline int apply_condition(const char *text, uint8_t keep[ROWS]) {
    static const warplog_batch *batch;
    if (!batch) batch = make_batch();
    warplog_where *where = NULL;
    if (warplog_where_parse(text, &where) != WARPLOG_OK) return -1;
    warplog_site_plan plan = {true, 0, 0};
    warplog_where_plan(where, &(warplog_log_site){.site = &site}, &plan);
    memset(keep, plan.wanted, ROWS);
    if (plan.wanted) warplog_where_filter(where, 0, batch, keep);
    int count = 0;
    for (int r = 0; r < ROWS; ++r) count += keep[r];
    const char *unknown = NULL;
    if (warplog_where_verify(where, &unknown) != WARPLOG_OK) count = -1;
    warplog_where_free(where);
    return count;
}

#endif
