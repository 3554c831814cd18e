// Every kind of value reads back as it was logged, whichever language logged it.
#include "values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <support/shell.h>
#include <warplog/reader.h>

static warplog_reader *reader;

static int write_log(void **state) {
    static samples given = {.unterminated = {'a', 'b', 'c', 'd'}, .three = 3};
    const char *path = "run.wlog";
    for (int i = 0; i < SAMPLE_WORDS; ++i) given.words[i] = i;
    if (scratch_enter(state) || warplog_open(&(warplog_options){.out = path})) return 1;
    log_samples(&given);
    return warplog_close() || warplog_reader_open(&path, 1, &reader);
}

static int remove_log(void **state) {
    warplog_reader_close(reader);
    return scratch_leave(state);
}

static const char *json_of(const char *event) {
    shell_result cat = shell("logdump cat --json --event %s run.wlog", event);
    assert_int_equal(cat.status, 0);
    return cat.out;
}

#define assert_fields(event, fields) assert_contains(json_of(event), "\"fields\":{" fields "}")

static void fields_are_named_by_their_text(void **state) {
    (void)state;
    assert_fields("none", "");
    assert_fields("names", "\"i\":3,\"given->words[i]\":3,\"(i + 1) * "
                           "2\":8,\"COUNT\":64,\"other\":3,\"i#2\":3,\"','\":44");
    assert_contains(json_of("names"), "\"level\":\"warn\"");
    assert_fields("pair", "\"value1\":1,\"value2\":2");
    assert_contains(json_of("many"), "\"value63\":3,\"value64\":3}");
}

static void scalars_are_exact(void **state) {
    (void)state;
    assert_fields("limits", "\"a\":18446744073709551615,\"b\":-9223372036854775808,\"c\":-128,"
                            "\"d\":65535,\"e\":-0.0,\"f\":5e-324,\"g\":0.1");
    assert_fields("odd", "\"colour\":7,\"flags.low\":5,\"flags.signed_part\":-70000,\"yes\":true,"
                         "\"nowhere\":\"0x10\"");
    assert_fields("extra", "\"z\":[1,-2],\"long\":0.1");
}

static void values_are_evaluated_at_most_once(void **state) {
    (void)state;
    assert_fields("once", "\"a\":0,\"given->words\":[]");
    assert_fields("check", "\"given->evaluations\":2,\"given->three\":4");
    assert_contains(json_of("check"), "given->evaluations == (1 + 2)");
    assert_string_equal(shell("logdump cat --level error run.wlog | wc -l").out, "1\n");
}

static void text_and_arrays_keep_their_shape(void **state) {
    (void)state;
    assert_fields("text", "\"text\":\"say "
                          "\\\"hi\\\"\",\"null\":null,\"buffer\":\"ab\",\"given->unterminated\":"
                          "\"abcd\",\"part\":\"say\"");
    assert_fields("arrays", "\"grid\":[[1,2,3],[4,5,6]],\"grid#2\":[[1,2,3]],\"bytes\":[0,1,0,0,0,"
                            "2],\"negative\":[],\"given->three\":3");
}

// Runs `check` on each record of an event.
static void for_each(const char *event, void (*check)(const warplog_record *)) {
    warplog_cursor *cursor;
    warplog_record record;
    int count = 0;
    assert_int_equal(warplog_cursor_open(reader, &(warplog_query){.events = event}, &cursor), 0);
    for (; warplog_cursor_next(cursor, &record); ++count) check(&record);
    warplog_cursor_close(cursor);
    assert_true(count > 0);
}

static void assert_counting(warplog_value value, size_t words) {
    for (size_t i = 0; i < words; ++i) assert_int_equal(((const int *)value.data)[i], i);
}

static void check_cut(const warplog_record *record) {
    warplog_value head = warplog_record_find(record, "head"),
                  all = warplog_record_find(record, "given->words");
    assert_true(head.count == 4096 && head.true_count == 4096);
    assert_true(all.count == 4096 && all.true_count == SAMPLE_WORDS);
    assert_counting(head, 4096);
    assert_counting(all, 4096);
}

static void check_bulky(const warplog_record *record) {
    assert_counting(warplog_record_find(record, "value"), 100);
}

static void large_values_are_whole_or_say_that_they_were_cut(void **state) {
    (void)state;
    for_each("cut", check_cut);
    for_each("bulky", check_bulky);
}

static void check_no_leftovers(const warplog_record *record) {
    for (uint32_t i = 0; i < 3; ++i) {
        warplog_value value = warplog_record_value(record, i);
        assert_null(memchr(value.data, 0x55, value.count * warplog_field_step_bytes(value.field)));
    }
}

static void structs_have_members_and_no_padding(void **state) {
    (void)state;
#define ORBITS "[{\"tag\":1,\"axis\":0},{\"tag\":1,\"axis\":1}]"
#define BODY(spin) "{\"spin\":[" spin "],\"orbits\":" ORBITS ",\"name\":\"io\"}"
    assert_fields("structs", "\"bodies[1]\":" BODY("1,2,3") ",\"all\":[" BODY("0,1,2") "," BODY(
                                 "1,2,3") "],\"first->orbits\":" ORBITS);
    for_each("structs", check_no_leftovers);
}

static void printf_reads_only_what_its_format_asks_for(void **state) {
    (void)state;
    const char *json = json_of("printf");
    assert_contains(json, "\"message\":\"plain 100%\\n\"");
    assert_contains(json, "\"message\":\"18446744073709551615 -1   7  2.50 x text\\n\"");
    assert_contains(json, "\"message\":\"0x10 abc ab\\n\"");
    assert_contains(json, "\"message\":\"0x10\\n\"");
}

static int rows_met;

static void check_row(const warplog_record *record, const char *id, const warplog_type *in_c,
                      size_t size, size_t align) {
    warplog_value value = warplog_record_find(record, id);
    if (!value.field) return;
    const warplog_type *type = value.field->type;
    assert_string_equal(type->name, in_c->name);
    assert_true(type->kind == in_c->kind && type->components == in_c->components);
    assert_true(type->size_bytes == size && type->align_bytes == align);
    for (size_t i = 0; i < size && type->kind != WARPLOG_KIND_BOOL; ++i)
        assert_int_equal(((const char *)value.data)[i], 0x3c);
    rows_met += 1;
}

static void check_rows(const warplog_record *record) {
#define CHECK_ROW(id, type, name, kind, components) \
    check_row(record, #id, &warplog_rows[warplog_row_##id], sizeof(type), _Alignof(type));
    WARPLOG_DETAIL_DEVICE_ROWS(CHECK_ROW)
}

static void every_row_has_the_layout_that_c_gives_it(void **state) {
    (void)state;
#define COUNT_ROW(...) +1
    for_each("table", check_rows);
    assert_int_equal(rows_met, WARPLOG_DETAIL_DEVICE_ROWS(COUNT_ROW));
    const char *json = json_of("table");
    assert_contains(json, "\"int\":1010580540,");
#if WARPLOG_HAS_CUDA
    assert_contains(json, "\"half2\":[1.059,1.059],\"bfloat16\":0.0115,");
    assert_contains(json, "\"uchar3\":[60,60,60],");
    if (strstr(json, "fp8")) assert_contains(json, "\"fp8x2_e4m3\":[1.5,1.5],");
#endif
}

typedef struct pair {
    char low;
    long high[2];
} pair;
WARPLOG_DESCRIBE(pair, low, high);

static void descriptors_can_be_had_and_written(void **state) {
    (void)state;
    char text[32];
    assert_int_equal(warplog_format_type(text, sizeof text, WARPLOG_DESCRIPTOR(unsigned[2][3])),
                     18);
    assert_string_equal(text, "unsigned int[2][3]");
    const warplog_type *type = WARPLOG_STRUCT_DESCRIPTOR(pair)->type;
    assert_true(type->kind == WARPLOG_KIND_STRUCT && type->size_bytes == 24 &&
                type->member_count == 2);
    assert_int_equal(type->members[1].offset_bytes, 8);
    warplog_format_type(text, sizeof text, &type->members[1]);
    assert_string_equal(text, "long[2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_named_by_their_text),
        cmocka_unit_test(scalars_are_exact),
        cmocka_unit_test(values_are_evaluated_at_most_once),
        cmocka_unit_test(text_and_arrays_keep_their_shape),
        cmocka_unit_test(large_values_are_whole_or_say_that_they_were_cut),
        cmocka_unit_test(structs_have_members_and_no_padding),
        cmocka_unit_test(printf_reads_only_what_its_format_asks_for),
        cmocka_unit_test(every_row_has_the_layout_that_c_gives_it),
        cmocka_unit_test(descriptors_can_be_had_and_written)};
#ifdef NEEDS_GPU
    if (!has_gpu()) return EXIT_SKIPPED;
#endif
    return cmocka_run_group_tests(tests, write_log, remove_log);
}
