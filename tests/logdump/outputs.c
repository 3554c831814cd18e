// Writes logs, and has outputs.py load what the verbs make of them with Python's own parsers.
#include "logs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/warplog.h>

static void run_python(const char *check) {
    const char *python = shell("for each in python3 /usr/bin/python3; do $each -c 'import numpy' "
                               "&& printf $each && break; done")
                             .out;
    if (!*python || !getenv("WARPLOG_SOURCE")) {
        print_message("this needs Python with NumPy, and the sources in WARPLOG_SOURCE\n");
        skip();
    }
    expect(0, "%s \"$WARPLOG_SOURCE/tests/logdump/outputs.py\" %s", python, check);
}

static void csv_numpy_and_perfetto_load_the_exports(void **state) {
    (void)state;
    write_mixed("mixed.wlog");
    sample_log *log = sample_open("ops.wlog", NULL, 0);
    for (int i = 1; i <= 80000; ++i) {
        char name[32];
        sprintf(name, "v%d</b>", i % 5000);
        add_operation(log, (sample_origin){.time_ns = i}, "scale", i, 3,
                      OPERANDS(bad_operand(name, i == 77777, 0), clean_operand("x")));
    }
    sample_close(log);
    run_python("exports");
}

static uint64_t random_state = 1;

static uint32_t below(uint32_t limit) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(random_state >> 33) % limit;
}

static void stats_agree_with_numpy(void **state) {
    (void)state;
    static const warplog_type wide = {"long", WARPLOG_KIND_SIGNED, 8, 8, 1, 0, NULL},
                              real = {"double", WARPLOG_KIND_FLOAT, 8, 8, 1, 0, NULL};
    static const warplog_field fields[] = {
        {"id", &wide, 0, 0, {0}}, {"huge", &real, 0, 0, {0}}, {"kind", &int_type, 0, 0, {0}}};
    static const warplog_site site = {"wide", "a.c", "", 1, WARPLOG_LEVEL_INFO, 0, 3, fields, ""};
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (int i = 0; i < 3000; ++i) {
        sample_add_steps(log, 64 * i, 64);
        double huge = i % 97 == 1   ? NAN
                      : i % 89 == 1 ? -INFINITY
                                    : ldexp(below(2000) - 500.0, i / 3 + 12);
        sample_add(log, &site, (sample_origin){.time_ns = i},
                   (warplog_value[]){{.data = &(int64_t){INT64_MAX - below(5000)}},
                                     {.data = &huge},
                                     {.data = &(int){(int)below(5) - 2}}});
        if (i % 500 == 0) sample_settle(log);
    }
    sample_close(log);
    run_python("stats");
}

// ---- Sites of random shapes, under the names that the verbs look for ----

static warplog_field field_pool[4096];
static warplog_type type_pool[4096];
static size_t pooled;

static const warplog_field *invent_fields(uint32_t count, int depth, uint32_t *bytes) {
    static const char *const names[] = {"op",       "context", "sequence", "file",     "line",
                                        "output",   "inputs",  "index",    "value",    "from",
                                        "axis",     "name",    "problem",  "stop",     "row",
                                        "residual", "x",       "x.y",      "\033=\xff"};
    static const uint8_t scalars[][2] = {{1, 1}, {2, 1}, {2, 1}, {2, 1}, {3, 2},   {3, 16},
                                         {4, 4}, {4, 8}, {5, 2}, {5, 4}, {5, 8},   {5, 16},
                                         {6, 2}, {7, 1}, {8, 1}, {9, 1}, {10, 16}, {11, 8}};
    warplog_field *fields = &field_pool[pooled];
    warplog_type *types = &type_pool[pooled];
    pooled += count;
    for (uint32_t i = 0, first = below(19); i < count; ++i) {
        const uint8_t *scalar = scalars[below(sizeof scalars / sizeof *scalars)];
        uint32_t components = scalar[0] == WARPLOG_KIND_CHAR || below(3) ? 1 : 1 + below(4);
        types[i] = (warplog_type){"type", scalar[0], scalar[1] * components, scalar[1], components,
                                  0,      NULL};
        if (depth < 2 && !below(6)) {
            types[i] = (warplog_type){"struct", WARPLOG_KIND_STRUCT, 0, 16, 1, 1 + below(2), NULL};
            types[i].members =
                invent_fields(types[i].member_count, depth + 1, &types[i].size_bytes);
        }
        fields[i] = (warplog_field){names[(first + i) % 19],
                                    &types[i],
                                    depth ? *bytes : 0,
                                    below(2) * (1 + below(2)),
                                    {below(2) + (depth > 0), 1 + below(2)}};
        *bytes += ((uint32_t)warplog_field_bytes(&fields[i]) + 15) / 16 * 16;
    }
    return fields;
}

// A record has no room for this struct, so none of it is stored.
static void add_giant(sample_log *log) {
    static const warplog_field members[] = {{"x", &float_type, 0, 1, {100000}}};
    static const warplog_type type = {"giant", WARPLOG_KIND_STRUCT, 400000, 4, 1, 1, members};
    static const warplog_field field = {"x", &type, 0, 0, {0}};
    static const warplog_site site = {"giant", "a.c", "", 1, WARPLOG_LEVEL_ERROR, 0, 1, &field, ""};
    sample_add_words(log, &site, (sample_origin){0}, (uint32_t[]){0, 1, 0}, 3);
}

static void write_random(const char *path, uint64_t seed, uint64_t data_seed) {
    static const char *const events[] = {"op",      "out_of_bounds", "bad_structure",
                                         "cg.stop", "cg.iteration",  "spmv.row",
                                         "printf",  "\033"};
    static warplog_site sites[8];
    static _Alignas(16) unsigned char noise[1 << 16];
    random_state = data_seed;
    for (size_t i = 0; i < sizeof noise; ++i)
        noise[i] = (unsigned char)(below(3) ? below(256) : 255);
    random_state = seed, pooled = 0;
    sample_log *log = sample_open(path, NULL, 0);
    add_giant(log);
    for (uint32_t i = 0; i < 8; ++i) {
        uint32_t count = below(20), unused = 0;
        sites[i] =
            (warplog_site){events[i], "a.c", i == 6 ? "%s %d %*f %p %c\n" : "", i, 3 + below(2),
                           i == 6,    count, invent_fields(count, 0, &unused),  ""};
        for (int record = 0; record < 5; ++record) {
            warplog_value values[WARPLOG_MAX_FIELDS] = {{0}};
            for (uint32_t f = 0; f < count; ++f) {
                const warplog_field *field = &sites[i].fields[f];
                values[f].data = noise + 16 * below(1024);
                if (!warplog_field_has_run_time_count(field)) continue;
                values[f].count = below(3);
                values[f].true_count = values[f].count + !below(4);
                if (!values[f].count && field->rank == 1 &&
                    field->type->kind == WARPLOG_KIND_CHAR && below(2))
                    values[f].true_count = WARPLOG_NULL_COUNT;
            }
            sample_add(log, &sites[i],
                       (sample_origin){below(99), (int32_t)below(2) - 1, .launch = below(2)},
                       values);
        }
    }
    sample_close(log);
}

static void any_site_gives_sound_output(void **state) {
    (void)state;
    for (int seed = 0; seed < 12; ++seed) {
        char path[32];
        sprintf(path, "random-%02d.wlog", seed);
        write_random(path, seed / 2 + 1, seed);
    }
    run_python("any_site");
}

typedef struct long_names {
    int the_first_member_which_has_a_very_long_name_indeed_so_that_the_header_soon_grows_large;
    int the_other_member_which_has_a_very_long_name_indeed_so_that_the_header_soon_grows_large;
} long_names;
WARPLOG_DESCRIBE(
    long_names,
    the_first_member_which_has_a_very_long_name_indeed_so_that_the_header_soon_grows_large,
    the_other_member_which_has_a_very_long_name_indeed_so_that_the_header_soon_grows_large);
#define FOUR(value) value, value, value, value

static void wide_integers_and_long_headers_load(void **state) {
    (void)state;
    uint64_t around[] = {INT64_MAX, 1ull << 63, UINT64_MAX};
    int64_t lowest = INT64_MIN;
    __extension__ __int128 wide = (__int128)INT64_MIN - 1;
    const char *digits = "\\\"18446744073709551615,";
    double large = 1e300;
    long_names names = {1, 2};
    assert_int_equal(warplog_open(&(warplog_options){.out = "a.wlog"}), WARPLOG_OK);
    WARPLOG_INFO("edges", WARPLOG_AS(around, WARPLOG_ARRAY(around, 3)), lowest, wide, digits,
                 large);
    WARPLOG_INFO("many", FOUR(FOUR(FOUR(WARPLOG_STRUCT(long_names, names)))));
    assert_int_equal(warplog_close(), WARPLOG_OK);
    run_python("extremes");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(csv_numpy_and_perfetto_load_the_exports),
                                       scratch_test(wide_integers_and_long_headers_load),
                                       scratch_test(stats_agree_with_numpy),
                                       scratch_test(any_site_gives_sound_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
