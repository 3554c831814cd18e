// Writes the logs of the tool's tests.
#include "logs.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define TYPE(name, kind, bytes, components) \
    { name, WARPLOG_KIND_##kind, bytes, (bytes) / (components), components, 0, NULL }
#define COUNT(items) (sizeof(items) / sizeof *(items))
#define ONE(name, type)        \
    {                          \
        name, &(type), 0, 0, { \
            0                  \
        }                      \
    }
#define COUNTED(name, type)    \
    {                          \
        name, &(type), 0, 1, { \
            0                  \
        }                      \
    }
#define MEMBER(owner, name, type, extent)                     \
    {                                                         \
#name, &(type), offsetof(owner, name), (extent)> 0, { \
            extent                                            \
        }                                                     \
    }
#define TEXT(text) \
    { .data = (text), .count = strlen(text) }

const warplog_type int_type = TYPE("int", SIGNED, 4, 1), float_type = TYPE("float", FLOAT, 4, 1),
                   char_type = TYPE("char", CHAR, 1, 1);
static const warplog_type long_type = TYPE("long", SIGNED, 8, 1),
                          size_type = TYPE("unsigned long", UNSIGNED, 8, 1),
                          double_type = TYPE("double", FLOAT, 8, 1),
                          half_type = TYPE("__half", FLOAT, 2, 1),
                          brain_type = TYPE("__nv_bfloat16", BFLOAT16, 2, 1),
                          fp8_type = TYPE("__nv_fp8_e4m3", FP8_E4M3, 1, 1),
                          float3_type = TYPE("float3", FLOAT, 12, 3);

const char *check_status(shell_result result, int wanted, const char *file, int line) {
    // A sanitizer exits with 1, as a finding does.
    if (result.status != wanted || strstr(result.err, "Sanitizer") ||
        strstr(result.err, "runtime error")) {
        print_error("status %d, not %d, after\n%.2000s\n%.4000s\n", result.status, wanted,
                    result.out, result.err);
        _fail(file, line);
    }
    return result.out;
}

size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part)) count += 1;
    return count;
}

void add_step(sample_log *log, sample_origin origin, int i, float x) {
    sample_add(log, &sample_step_site, origin,
               (warplog_value[]){{.data = &i}, {.data = &x}, {.data = &(float){1}}});
}

void write_steps(const char *path, uint64_t count) {
    sample_log *log = sample_open(path, NULL, 0);
    sample_add_steps(log, 0, count);
    sample_close(log);
}

static void add_kinds(sample_log *log, sample_origin origin) {
    static const warplog_field fields[] = {
        ONE("size", size_type),       ONE("line", long_type),
        ONE("half", half_type),       ONE("brain", brain_type),
        ONE("fp8", fp8_type),         ONE("-zero", double_type),
        ONE("position", float3_type), {"grid", &int_type, 0, 2, {2, 2}}};
    static const warplog_site site = {"kinds", "src/mixed.cu", "",     10, WARPLOG_LEVEL_INFO,
                                      0,       COUNT(fields),  fields, ""};
    sample_add(log, &site, origin,
               (warplog_value[]){{.data = &(uint64_t){UINT64_MAX}},
                                 {.data = &(int64_t){INT64_MIN}},
                                 {.data = &(uint16_t){0x2e66}},
                                 {.data = &(uint16_t){0x4049}},
                                 {.data = &(uint8_t){0x7e}},
                                 {.data = &(double){-0.0}},
                                 {.data = (uint32_t[]){0x3f800000, 1, 0x7fc01234}},
                                 {.data = (int[]){1, 2, 3, 4}}});
}

typedef struct body {
    char name[3];
    double mass;
    float spin[2];
} body;

static void add_bodies(sample_log *log, sample_origin origin) {
    static const warplog_field members[] = {MEMBER(body, mass, double_type, 0),
                                            MEMBER(body, name, char_type, 3),
                                            MEMBER(body, spin, float_type, 2)};
    static const warplog_type type = {"body", WARPLOG_KIND_STRUCT, sizeof(body), 8, 1, 3, members};
    static const warplog_field fields[] = {COUNTED("bodies", type)};
    static const warplog_site site = {"bodies", "src/mixed.cu", "", 20, WARPLOG_LEVEL_DEBUG, 0,
                                      1,        fields,         ""};
    static const body bodies[] = {{"io", 1.5, {1, 2}}, {{'s', 'u', 'n'}, 9, {3, INFINITY}}};
    origin.lanes = 0x103;
    sample_add(log, &site, origin,
               (warplog_value[]){{.data = bodies, .count = 2},
                                 {.count = 0},
                                 {.data = bodies, .count = 1, .true_count = 5000}});
}

static void add_texts(sample_log *log, sample_origin origin) {
    static const warplog_field fields[] = {COUNTED("words", char_type), ONE("n", int_type)};
    static const warplog_site sites[] = {
        {"text", "host.c", "", 30, WARPLOG_LEVEL_WARN, 0, 2, fields, ""},
        {"printf", "host.c", "%s and %03d%%\n", 31, WARPLOG_LEVEL_INFO, WARPLOG_SITE_PRINTF, 2,
         fields, ""},
        {"check", "<b>\033.c", "n < 7", 32, WARPLOG_LEVEL_ERROR, 0, 2, fields, ""}};
    for (size_t i = 0; i < COUNT(sites); ++i, ++origin.time_ns)
        sample_add(log, &sites[i], origin,
                   (warplog_value[]){TEXT(HOSTILE_TEXT), {.data = &(int){7}}});
    sample_add(log, &sites[0], origin,
               (warplog_value[]){{.true_count = WARPLOG_NULL_COUNT}, {.data = &(int){8}}});
}

void write_mixed(const char *path) {
    sample_log *log = sample_open(path, NULL, 0);
    sample_note(log, (log_note){WARPLOG_NOTE_VALUE, .name = "filter", .text = "debug,noisy=off"});
    sample_note(log, (log_note){WARPLOG_NOTE_VALUE, .name = "command", .text = HOSTILE_TEXT});
    sample_note(
        log, (log_note){WARPLOG_NOTE_SCOPE_BEGIN, .time_ns = 1000, .number = 40, .name = "step"});
    sample_origin origin = {1520,      .lanes = 1 << 3, .launch = 7,    .block = {2, 1, 0},
                            .warp = 1, .grid = {4, 2},  .shape = {8, 8}};
    add_kinds(log, origin);
    origin.time_ns = 1600;
    add_bodies(log, origin);
    sample_note(log, (log_note){WARPLOG_NOTE_SCOPE_END, .time_ns = 2000});
    add_texts(log, (sample_origin){3000, WARPLOG_HOST, .block = {77}});
    sample_close(log);
}

test_operand bad_operand(const char *name, int nan_count, int inf_count) {
    test_operand made = {.type = "f64",
                         .address = (uint64_t)name[0] << 12,
                         .bytes = 800,
                         .rows = 100,
                         .cols = 1,
                         .nan_count = nan_count,
                         .inf_count = inf_count,
                         .first_bad = nan_count || inf_count ? 5 : -1,
                         .min = -1,
                         .max = 2,
                         .norm = 3,
                         .digest = 1};
    snprintf(made.name, sizeof made.name, "%s", name);
    return made;
}

test_operand clean_operand(const char *name) {
    return bad_operand(name, 0, 0);
}

void add_operation(sample_log *log, sample_origin origin, const char *op, uint64_t sequence,
                   int line, const test_operand *operands) {
#define PART(name, type, extent) MEMBER(test_operand, name, type, extent)
    static const warplog_field members[] = {
        PART(name, char_type, 48),     PART(type, char_type, 8),      PART(address, size_type, 0),
        PART(bytes, size_type, 0),     PART(rows, long_type, 0),      PART(cols, long_type, 0),
        PART(nan_count, long_type, 0), PART(inf_count, long_type, 0), PART(first_bad, long_type, 0),
        PART(min, double_type, 0),     PART(max, double_type, 0),     PART(norm, double_type, 0),
        PART(digest, size_type, 0)};
    static const warplog_type type = {"operand", WARPLOG_KIND_STRUCT, sizeof *operands, 8,
                                      1,         COUNT(members),      members};
    static const warplog_field fields[] = {
        COUNTED("op", char_type),    ONE("context", int_type), ONE("sequence", size_type),
        COUNTED("file", char_type),  ONE("line", int_type),    ONE("output", type),
        COUNTED("inputs", type),     ONE("index", long_type),  ONE("value", double_type),
        COUNTED("from", double_type)};
    static const warplog_site sites[] = {
        {"op", "trace.h", "", 1, WARPLOG_LEVEL_INFO, WARPLOG_SITE_SUMMARY, 7, fields, ""},
        {"op", "trace.h", "", 2, WARPLOG_LEVEL_WARN, WARPLOG_SITE_SUMMARY, 10, fields, ""}};
    bool is_bad = false;
    uint64_t count = 0;
    for (; *operands[count].name; ++count) is_bad |= operands[count].first_bad >= 0;
    double from[3] = {0};
    for (size_t i = 1; i < count; ++i)
        from[i - 1] = operands[i].nan_count ? NAN : operands[i].inf_count ? INFINITY : 0;
    sample_add(log, &sites[is_bad], origin,
               (warplog_value[]){TEXT(op),
                                 {.data = &(int){1}},
                                 {.data = &sequence},
                                 TEXT("src/app.c"),
                                 {.data = &line},
                                 {.data = operands},
                                 {.data = operands + 1, .count = count - 1},
                                 {.data = &operands->first_bad},
                                 {.data = &(double){operands->nan_count ? NAN : INFINITY}},
                                 {.data = from, .count = count - 1}});
}
