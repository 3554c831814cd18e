// Writes operations of any shape, place and health, true or not, as a program's own or either
// tracer's, and runs each analysis on them.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warplog/export.h>
#include <warplog/warplog.h>

#include "base/wlog.h"
#include "format/sample_log.h"

typedef warplog_operand operand;
WARPLOG_DESCRIBE(operand, WARPLOG_OPERAND_MEMBERS);
WARPLOG_DESCRIBE(warplog_dimension, extent, stride_bytes);

static const uint8_t *next, *end;

// Mostly small, so that operands meet; now and then anything at all.
static int64_t take(int small) {
    int byte = next < end ? *next++ : 0;
    int64_t any = -1;
    if (byte < 250) return byte % small;
    if (byte < 255 || end - next < 8) return any;
    memcpy(&any, next, 8);
    next += 8;
    return any;
}

static operand take_operand(warplog_dimension **dimensions) {
    operand made = {.name = {(char)('a' + take(4))}, .type = "f32", .element_bytes = 4, .rows = 1};
    made.address = (const void *)(4096 + 4 * (uintptr_t)take(64));
    made.role = (unsigned char)take(4);
    if (!take(3)) made.traits = (unsigned char)(1u << (uint64_t)take(6) % 6);
    made.rank = (unsigned short)((uint64_t)take(4) % 4);
    made.cols = 1;
    made.bytes = 4;
    for (unsigned i = 0; i < made.rank; ++i) {
        warplog_dimension added = {take(5), (warplog_index)(4 * ((uint64_t)take(12) - 2))};
        uint64_t stride =
            added.stride_bytes < 0 ? -(uint64_t)added.stride_bytes : (uint64_t)added.stride_bytes;
        made.bytes += stride * ((uint64_t)added.extent - 1);
        (void)__builtin_mul_overflow(made.rows, added.extent, &made.rows); // it may wrap
        *(*dimensions)++ = added;
    }
    if (!take(16)) strcpy(made.name, "beyond a");
    if (!take(8)) made.bytes = (uint64_t)take(2);
    if (!take(16)) made.element_bytes = (uint32_t)take(9);
    made.nan_count = (uint64_t)take(3);
    made.inf_count = (uint64_t)take(3);
    made.negative_inf_count = (uint64_t)take(2);
    made.first_bad = made.first_nan = take(4);
    made.first_inf = take(4);
    made.digest = (uint64_t)take(3);
    made.weighted_sum = take(8) ? 1 : __builtin_nan("");
    return made;
}

static const warplog_type letter = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL},
                          number = {"long", WARPLOG_KIND_SIGNED, 8, 8, 1, 0, NULL},
                          real = {"double", WARPLOG_KIND_FLOAT, 8, 8, 1, 0, NULL};

static void add_launch(sample_log *log, int64_t time_ns) {
    enum { NUMBERS = 6, FIELDS = NUMBERS + 2, EVENTS = 5 };
    static const warplog_field fields[FIELDS] = {
        {"context", &number, 0, 0, {0}}, {"sequence", &number, 0, 0, {0}},
        {"stream", &number, 0, 0, {0}},  {"graph", &number, 0, 0, {0}},
        {"replay", &number, 0, 0, {0}},  {"unexamined", &number, 0, 0, {0}},
        {"name", &letter, 0, 1, {0}},    {"kernel", &letter, 0, 1, {0}}};
#define SITE(event) \
    { event, "", "", 0, WARPLOG_LEVEL_INFO, WARPLOG_SITE_FOR_CALLER, FIELDS, fields, "" }
    static const warplog_site sites[EVENTS] = {SITE("launch.end"), SITE("launch"), SITE("copy"),
                                               SITE("launch.refused"), SITE("launch.overlap")};
    int64_t numbers[NUMBERS];
    warplog_value values[FIELDS];
    for (int i = 0; i < NUMBERS; ++i) {
        numbers[i] = take(4);
        values[i] = (warplog_value){.data = &numbers[i]};
    }
    values[NUMBERS] = values[NUMBERS + 1] =
        (warplog_value){.data = take(2) ? "watch" : "graph", .count = 5};
    uint64_t which = (uint64_t)take(EVENTS) % EVENTS;
    sample_add(log, &sites[which],
               (sample_origin){time_ns, which ? WARPLOG_HOST : 0, .launch = (uint64_t)take(8) % 8},
               values);
}

typedef enum maker { BY_PROGRAM, BY_LAUNCHES, BY_OPERATORS, MAKERS } maker;

static int64_t take_operator_flags(void) {
    int64_t flags = WARPLOG_OPERATION_OPERATOR | (take(5) ? 0 : WARPLOG_OPERATION_BEFORE);
    for (int i = 0; i < 3; ++i) flags |= WARPLOG_OPERATION_OPERATOR << (uint64_t)take(16) % 16;
    return flags;
}

static void add_operation(sample_log *log, int64_t time_ns, maker by) {
    enum { FIELDS = 16 };
    bool is_traced = by == BY_LAUNCHES;
    const warplog_type *listed = WARPLOG_STRUCT_DESCRIPTOR(operand)->type;
    static warplog_field fields[FIELDS];
    memcpy(fields,
           (warplog_field[]){
               {"op", &letter, 0, 1, {0}},
               {"context", &number, 0, 0, {0}},
               {"sequence", &number, 0, 0, {0}},
               {"line", &number, 0, 0, {0}},
               {"flags", &number, 0, 0, {0}},
               {"operand_count", &number, 0, 0, {0}},
               {"output", listed, 0, 0, {0}},
               {"inputs", listed, 0, 1, {0}},
               {"others", listed, 0, 1, {0}},
               {"dimensions", WARPLOG_STRUCT_DESCRIPTOR(warplog_dimension)->type, 0, 1, {0}},
               {"born_index", &number, 0, 0, {0}},
               {"born_value", &real, 0, 0, {0}},
               {"born_from", &real, 0, 1, {0}},
               {"number", &number, 0, 0, {0}},
               {"call", &number, 0, 0, {0}},
               {"module", &letter, 0, 1, {0}}},
           sizeof fields);
    static const warplog_site sites[] = {
        {"op", "", "", 0, WARPLOG_LEVEL_WARN, WARPLOG_SITE_FOR_CALLER, FIELDS, fields, ""},
        {"op", "", "", 0, WARPLOG_LEVEL_INFO, WARPLOG_SITE_FOR_CALLER, FIELDS, fields, ""},
        {"op.operands", "", "", 0, WARPLOG_LEVEL_WARN, WARPLOG_SITE_FOR_CALLER, FIELDS, fields,
         ""}};
    operand operands[4];
    warplog_dimension dimensions[12], *last = dimensions;
    uint64_t inputs = (uint64_t)take(3) % 3, others = (uint64_t)take(2) % 2;
    for (uint64_t i = 0; i <= inputs + others; ++i) operands[i] = take_operand(&last);
    int64_t numbers[8];
    for (int i = 0; i < 8; ++i) numbers[i] = take(4);
    if (by == BY_OPERATORS && take(8)) numbers[3] |= take_operator_flags();
    if (is_traced) numbers[3] |= WARPLOG_OPERATION_TRACED | (take(128) & 127) << 4;
    if (is_traced && take(2)) numbers[3] |= WARPLOG_OPERATION_CAPTURED;
    double values[] = {take(2) ? __builtin_nan("") : __builtin_inf(), 0, 1, 2};
    const warplog_site *site = &sites[(uint64_t)take(3) % 3];
    sample_origin origin = {time_ns, .launch = (uint64_t)take(3) % 3};
    sample_add(log, site, origin,
               (warplog_value[]){{.data = "watch", .count = 4 + (take(2) != 0)},
                                 {.data = &numbers[0]},
                                 {.data = &numbers[1]},
                                 {.data = &numbers[2]},
                                 {.data = &numbers[3]},
                                 {.data = &numbers[4]},
                                 {.data = operands},
                                 {.data = operands + 1, .count = inputs},
                                 {.data = operands + 1 + inputs, .count = others},
                                 {.data = dimensions, .count = (uint64_t)(last - dimensions)},
                                 {.data = &numbers[5]},
                                 {.data = values},
                                 {.data = values + 1, .count = inputs + others},
                                 {.data = &numbers[6]},
                                 {.data = &numbers[7]},
                                 {.data = "m.n", .count = (uint64_t)take(4) % 4}});
}

static bool discard(void *context, const void *data, size_t bytes) {
    (void)context, (void)data, (void)bytes;
    return true;
}

static void must(warplog_status status) {
    if (status) abort();
}

static void analyse(warplog_source *logs[2]) {
    warplog_text text = {0};
    warplog_check_result *checked;
    warplog_diff_result *compared;
    warplog_last_result *last;
    warplog_stats_result *stats;
    must(warplog_check(logs[0], &(warplog_check_options){.allow_inf = "a", .allow_nan = "b"},
                       &checked));
    must(warplog_diff(logs[0], logs[1], &(warplog_diff_options){.has_tolerance = true}, &compared));
    must(warplog_last(logs[0], &last));
    must(warplog_stats(logs[0], &(warplog_stats_options){.by = "launch"}, &stats));
    must(warplog_append_report(&text, checked));
    for (warplog_format format = WARPLOG_FORMAT_TEXT; format <= WARPLOG_FORMAT_JSON; format += 2) {
        warplog_append_check(&text, checked, format);
        warplog_append_diff(&text, compared, format);
        warplog_append_last(&text, last, format);
        must(
            warplog_export(logs[0], &(warplog_export_options){.format = format, .write = discard}));
    }
    warplog_check_free(checked);
    warplog_diff_free(compared);
    warplog_last_free(last);
    warplog_stats_free(stats);
    free(text.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    char paths[2][64];
    sample_log *written[2];
    warplog_source *logs[2];
    for (int i = 0; i < 2; ++i) {
        snprintf(paths[i], sizeof paths[i], "/dev/shm/warplog-fuzz-%d-%d.wlog", getpid(), i);
        written[i] = sample_open(paths[i], NULL, 0);
    }
    next = data;
    end = data + bytes;
    maker by = (maker)((uint64_t)take(MAKERS) % MAKERS);
    bool is_traced = by == BY_LAUNCHES;
    for (int i = 0; is_traced && i < 2; ++i)
        sample_note(written[i],
                    (log_note){WARPLOG_NOTE_VALUE, .name = WLOG_KEY_TRACED, .text = "values"});
    if (is_traced && take(2))
        sample_note(written[0],
                    (log_note){WARPLOG_NOTE_FAULT, .time_ns = 1000, .text = "fault: it"});
    for (int64_t time_ns = 0; next < end; ++time_ns) {
        sample_log *log = written[!take(4)];
        if (is_traced && take(2))
            add_launch(log, time_ns);
        else
            add_operation(log, time_ns, by);
    }
    for (int i = 0; i < 2; ++i) {
        sample_close(written[i]);
        must(warplog_source_open(&(const char *){paths[i]}, 1, &(warplog_query){.threads = 1}, NULL,
                                 &logs[i]));
        unlink(paths[i]);
    }
    analyse(logs);
    warplog_source_close(logs[0]);
    warplog_source_close(logs[1]);
    return 0;
}
