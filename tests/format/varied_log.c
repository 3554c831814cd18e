// The sites, values and notes of the varied log.
#include "varied_log.h"

#include <string.h>

#define SCALAR(name, kind, size, components)                                                      \
    (&(const warplog_type){name, WARPLOG_KIND_##kind, size, (size) / (components), components, 0, \
                           NULL})

static const warplog_type int_type = {"int", WARPLOG_KIND_SIGNED, 4, 4, 1, 0, NULL};
static const warplog_type char_type = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
static const wlog_identity identity = {0x0123456789abcdef, 42, INT64_C(1800000000000000000), 3,
                                       4242};

void write_tiny_log(const char *path) {
    static const warplog_field field = {"i", &int_type, 0, 0, {0}};
    static const warplog_site site = {"step", "step.cu", "",     5, WARPLOG_LEVEL_INFO,
                                      0,      1,         &field, ""};
    sample_log *log = sample_open(path, &identity, 0);
    sample_origin origin = {.time_ns = 1520, .lanes = 7, .launch = 1, .block = {2}, .grid = {4}};
    sample_add_words(log, &site, origin, (const int[]){7, 8, 9}, 3);
    sample_close(log);
}

void write_packed_log(const char *path) {
    enum { CHUNKS = 3, RECORDS = 4200, BLOCK_WORDS = 256 };
    static const warplog_field field = {"walk", &int_type, 0, 0, {0}};
    static const warplog_site site = {"lone", "lone.cu", "",     9, WARPLOG_LEVEL_INFO,
                                      0,      1,         &field, ""};
    static const int widths[] = {0, 1, 2, 3, 32, 5, 0, 7, 31, 4, 17, 1, 2, 3, 9, 0, 6};
    sample_log *log = sample_open(path, &identity, 0);
    uint64_t noise = 1;
    for (uint32_t i = 0, walk = 0; i < CHUNKS * RECORDS; ++i) {
        uint32_t block = i % RECORDS / BLOCK_WORDS;
        noise = noise * 6364136223846793005u + 1442695040888963407u;
        walk += ((uint32_t)(noise >> 32 >> (32 - widths[block])) << block % 4) - 5;
        sample_add_words(log, &site, (sample_origin){.time_ns = i, .launch = 1}, &walk, 1);
        if (i % RECORDS == RECORDS - 1) sample_settle(log);
    }
    sample_close(log);
}

static const warplog_field orbit_members[] = {{"period", SCALAR("float", FLOAT, 4, 1), 0, 0, {0}},
                                              {"bound", SCALAR("bool", BOOL, 1, 1), 4, 0, {0}}};
static const warplog_type orbit_type = {"orbit", WARPLOG_KIND_STRUCT, 8, 4, 1, 2, orbit_members};
static const warplog_field body_members[] = {{"mass", SCALAR("double", FLOAT, 8, 1), 0, 0, {0}},
                                             {"name", &char_type, 8, 1, {8}},
                                             {"orbit", &orbit_type, 16, 0, {0}}};
static const warplog_type body_type = {"body", WARPLOG_KIND_STRUCT, 24, 8, 1, 3, body_members};

static const warplog_field scalar_fields[] = {
    {"flag", SCALAR("bool", BOOL, 1, 1), 0, 0, {0}},
    {"letter", &char_type, 0, 0, {0}},
    {"wide", SCALAR("__int128", SIGNED, 16, 1), 0, 0, {0}},
    {"rgb", SCALAR("uchar3", UNSIGNED, 3, 3), 0, 0, {0}},
    {"half", SCALAR("__half2", FLOAT, 4, 2), 0, 0, {0}},
    {"brain", SCALAR("__nv_bfloat16", BFLOAT16, 2, 1), 0, 0, {0}},
    {"e4m3", SCALAR("__nv_fp8_e4m3", FP8_E4M3, 1, 1), 0, 0, {0}},
    {"e5m2", SCALAR("__nv_fp8_e5m2", FP8_E5M2, 1, 1), 0, 0, {0}},
    {"e8m0", SCALAR("__nv_fp8_e8m0", FP8_E8M0, 1, 1), 0, 0, {0}},
    {"long", SCALAR("long double", FLOAT80, 16, 1), 0, 0, {0}},
    {"address", SCALAR("void *", POINTER, 8, 1), 0, 0, {0}},
    {"matrix", SCALAR("short", SIGNED, 2, 1), 0, 2, {2, 3}}};
static const warplog_field array_fields[] = {
    {"label", &char_type, 0, 1, {WARPLOG_RUN_TIME_COUNT}},
    {"bodies", &body_type, 0, 1, {WARPLOG_RUN_TIME_COUNT}},
    {"shorts", SCALAR("short", SIGNED, 2, 1), 0, 1, {WARPLOG_RUN_TIME_COUNT}},
    {"table", &int_type, 0, 1, {65}}};
static const warplog_site scalars = {
    "scalars", "a.cu", "", 1, WARPLOG_LEVEL_TRACE, WARPLOG_SITE_SUMMARY, 12, scalar_fields, ""};
static const warplog_site arrays = {"arrays", "a.cu", "",           2, WARPLOG_LEVEL_WARN,
                                    0,        4,      array_fields, ""};
static const warplog_site words = {
    "printf", "b.c", "no values\n", 3, WARPLOG_LEVEL_INFO, WARPLOG_SITE_PRINTF, 0, NULL, ""};

static void add_scalars(sample_log *log, int64_t time_ns) {
    warplog_value values[] = {{.data = "\1"},
                              {.data = "A"},
                              {.data = (const int64_t[]){-2, -1}},
                              {.data = "\1\2\377"},
                              {.data = (const uint16_t[]){0x3c00, 0xc000}},
                              {.data = (const uint16_t[]){0x3fc0}},
                              {.data = "\x3c"},
                              {.data = "\x3e"},
                              {.data = "\x81"},
                              {.data = (const uint64_t[]){0xa000000000000000, 0x4000}},
                              {.data = (const uint64_t[]){0x7f0000001000}},
                              {.data = (const int16_t[]){1, 2, 3, -4, -5, -6}}};
    sample_add(log, &scalars,
               (sample_origin){time_ns, 1, 1u << 9, INT64_C(5) << 32, {1, 2, 3}, 2, {2, 3}, {4, 5}},
               values);
}

static void add_arrays(sample_log *log, int64_t time_ns) {
    static const struct {
        double mass;
        char name[8];
        float period;
        char bound[4];
    } bodies[] = {{1.5, "sun", 0, {0}},
                  {0.25, {'p', 'a', 'l', 'l', 'a', 's', '-', '2'}, 4.5f, {1}}};
    static const int16_t shorts[] = {10, -20, 30};
    int table[65];
    for (int i = 0; i < 65; ++i) table[i] = i * i;
    warplog_value values[] = {{NULL, "caf\xc3\xa9\xff", 6, 0},
                              {NULL, bodies, 2, 0},
                              {NULL, shorts, 3, 0},
                              {.data = table},
                              {NULL, "", 0, WARPLOG_NULL_COUNT},
                              {NULL, bodies, 0, 0},
                              {NULL, shorts, 2, 70000},
                              {NULL, table, 64, 65}};
    sample_add(log, &arrays, (sample_origin){.time_ns = time_ns, .lanes = 0x11, .launch = 2},
               values);
}

static void add_note(sample_log *log, warplog_note_kind kind, int64_t time_ns, int64_t number,
                     const char *name, const char *text) {
    sample_note(log, (log_note){kind, 0, 0, time_ns, number, 99, name, text, 0});
}

void write_varied_log(const char *path, int rounds, uint64_t keep_bytes) {
    enum { ROUND_RECORDS = 1088 };
    sample_log *log = sample_open(path, &identity, keep_bytes);
    add_note(log, WARPLOG_NOTE_VALUE, 0, 0, "command", "./app --steps 3");
    add_note(log, WARPLOG_NOTE_SCOPE_BEGIN, 0, -1, "run", "");
    for (int round = 0; round < rounds; ++round) {
        int64_t time_ns = round * ROUND_RECORDS / 32 * 10;
        add_note(log, WARPLOG_NOTE_SCOPE_BEGIN, time_ns, round, "step", "");
        sample_add_steps(log, (uint64_t)round * ROUND_RECORDS, ROUND_RECORDS);
        add_note(log, WARPLOG_NOTE_SCOPE_END, time_ns + 15, 0, "", "");
        sample_settle(log);
        add_scalars(log, time_ns + 1);
        add_arrays(log, time_ns + 2);
        sample_add(log, &words,
                   (sample_origin){.time_ns = time_ns - 3, .device = WARPLOG_HOST, .block = {4243}},
                   NULL);
        add_note(log, WARPLOG_NOTE_LOST, time_ns + 4, 5, "step", "");
        add_note(log, WARPLOG_NOTE_SUPPRESSED, time_ns + 5, 6, "arrays", "");
        sample_settle(log);
    }
    add_note(log, WARPLOG_NOTE_UNFINISHED, 9000, 48, "", "");
    add_note(log, WARPLOG_NOTE_STOPPED, 9001, 0, "", "a NaN in step");
    add_note(log, WARPLOG_NOTE_NOT_LOGGED, 9002, 0, "", "GPU 1 has no ring");
    add_note(log, WARPLOG_NOTE_FAULT, 9003, 0, "", "an illegal address");
    add_note(log, WARPLOG_NOTE_DROPPED_NOTES, 9004, 2, "", "");
    sample_crash(log, "killed by SIGABRT");
}
