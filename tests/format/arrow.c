// Arrow batches are read here by the rules of the C data interface, and printed as text.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warplog/arrow.h>

#include "reading.h"
#include "varied_log.h"

static bool bit_of(const void *bits, int64_t i) {
    return ((const uint8_t *)bits)[i / 8] >> i % 8 & 1;
}

static void print_scalar(FILE *out, const char *format, const void *values, int64_t i) {
    if (*format == 'b') fprintf(out, "%s", bit_of(values, i) ? "true" : "false");
    if (*format == 'c') fprintf(out, "%d", ((const int8_t *)values)[i]);
    if (*format == 'C') fprintf(out, "%u", ((const uint8_t *)values)[i]);
    if (*format == 's') fprintf(out, "%d", ((const int16_t *)values)[i]);
    if (*format == 'i') fprintf(out, "%d", ((const int32_t *)values)[i]);
    if (*format == 'I') fprintf(out, "%u", ((const uint32_t *)values)[i]);
    if (*format == 'l') fprintf(out, "%lld", ((const long long *)values)[i]);
    if (*format == 'L') fprintf(out, "%llu", ((const unsigned long long *)values)[i]);
    if (*format == 'f') fprintf(out, "%g", ((const float *)values)[i]);
    if (*format == 'g') fprintf(out, "%g", ((const double *)values)[i]);
    if (*format == 'w') fprintf(out, "w%llx", ((const unsigned long long *)values)[2 * i]);
}

// A struct leaves out its null members.
static void print_item(FILE *out, const struct ArrowSchema *type, const struct ArrowArray *array,
                       int64_t i) {
    assert_true(i < array->length);
    const int32_t *ends = array->buffers[array->n_buffers > 1];
    if (type->dictionary) {
        print_item(out, type->dictionary, array->dictionary, ends[i]);
    } else if (!strcmp(type->format, "u")) {
        fprintf(out, "'%.*s'", ends[i + 1] - ends[i], (const char *)array->buffers[2] + ends[i]);
    } else if (!strcmp(type->format, "+s")) {
        fprintf(out, "{");
        for (int64_t j = 0; j < type->n_children; ++j) {
            const struct ArrowArray *member = array->children[j];
            assert_int_equal(member->length, array->length);
            if (member->null_count && !bit_of(member->buffers[0], i)) continue;
            fprintf(out, "%s%s=", j ? " " : "", type->children[j]->name);
            print_item(out, type->children[j], member, i);
        }
        fprintf(out, "}");
    } else if (*type->format == '+') {
        int64_t extent = type->format[1] == 'w' ? strtol(type->format + 3, NULL, 10) : 0;
        int64_t first = extent ? i * extent : ends[i], end = extent ? first + extent : ends[i + 1];
        fprintf(out, extent ? "(" : "[");
        for (int64_t j = first; j < end; ++j) {
            if (j > first) fprintf(out, " ");
            print_item(out, type->children[0], array->children[0], j);
        }
        fprintf(out, extent ? ")" : "]");
    } else {
        print_scalar(out, type->format, array->buffers[1], i);
    }
}

// Batches are printed after their stream and reader are gone.
static char *print_log(const char *path, const warplog_query *query) {
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray batches[8];
    size_t count = 0, bytes;
    assert_int_equal(warplog_arrow_export(open_log(path), query, true, &stream), WARPLOG_OK);
    assert_int_equal(stream.get_schema(&stream, &schema), 0);
    do {
        assert_true(count < 8);
        assert_int_equal(stream.get_next(&stream, &batches[count]), 0);
    } while (batches[count++].release);
    stream.release(&stream);
    char *text;
    FILE *out = open_memstream(&text, &bytes);
    for (struct ArrowArray *batch = batches; batch->release; batch->release(batch), ++batch) {
        for (int64_t row = 0; row < batch->length; ++row) {
            print_item(out, &schema, batch, row);
            fprintf(out, "\n");
        }
    }
    schema.release(&schema);
    fclose(out);
    return text;
}

static void every_type_keeps_its_shape(void **state) {
    (void)state;
    write_varied_log("a.wlog", 1, 0);
    char *text = print_log("a.wlog", &(warplog_query){.with_scopes = true, .with_notes = true});
    assert_contains(text, "{level='info' warplog.event='printf' file='b.c' function='' time_ns=-3 "
                          "line=3 rank=3 thread=4243 "
                          "message='no values\n' cut=false}\n");
    assert_contains(
        text, "time_ns=1 line=1 rank=3 device=1 launch=21474836480 block=23 thread=73 flag=true "
              "letter=65 wide=wfffffffffffffffe rgb=(1 2 255) half=(1 -2) brain=1.5 "
              "e4m3=1.5 e5m2=1.5 e8m0=4 long=wa000000000000000 address=139637976731648 "
              "matrix=((1 2 3) (-4 -5 -6)) cut=false}\n");
    assert_contains(text, "thread=0 label='caf\xc3\xa9\\xff' bodies=[{mass=1.5 name='sun' "
                          "orbit={period=0 bound=false}} "
                          "{mass=0.25 name='pallas-2' orbit={period=4.5 bound=true}}] shorts=[10 "
                          "-20 30] table=(0 1 4 9 ");
    assert_contains(text,
                    "thread=4 bodies=[] shorts=[10 -20] scope.run=-1 scope.step=0 cut=true}\n");
    assert_contains(text, "warplog.event='warplog.lost'");
    free(text);
}

static void rows_run_on_across_batches(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 70001);
    sample_close(log);
    char *text = print_log("a.wlog", NULL), expected[256];
    const char *line = text;
    for (int i = 0; i < 70001; ++i) {
        size_t bytes = (size_t)snprintf(expected, sizeof expected,
                                        "{level='info' event='step' file='step.cu' function='' "
                                        "time_ns=%d line=5 rank=0 device=0 launch=1 "
                                        "block=%d thread=%d i=%d x=%g y=%g}\n",
                                        i / 32 * 10, i / 256, i % 256, i, sample_random(i, 0),
                                        sample_random(i, 1));
        assert_memory_equal(line, expected, bytes);
        line += bytes;
    }
    assert_string_equal(line, "");
    free(text);
}

static void fields_share_a_column_only_by_name_and_type(void **state) {
    (void)state;
    static const warplog_type ints = {"int", WARPLOG_KIND_SIGNED, 4, 4, 1, 0, NULL};
    static const warplog_type floats = {"float", WARPLOG_KIND_FLOAT, 4, 4, 1, 0, NULL};
    static const warplog_field fields[] = {
        {"block", &ints, 0, 0, {0}}, {"block", &ints, 0, 0, {0}}, {"block", &floats, 0, 0, {0}}};
    static const warplog_site first = {"a", "", "", 1, 2, 0, 2, fields, ""};
    static const warplog_site second = {"b", "", "%d", 1, 2, WARPLOG_SITE_PRINTF, 1, fields, ""};
    static const warplog_site third = {"c", "", "", 1, 2, 0, 1, fields + 2, ""};
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_words(log, &first, (sample_origin){0}, (const int[]){5, 6}, 2);
    sample_add_words(log, &second, (sample_origin){0}, (const int[]){7}, 1);
    sample_add_words(log, &third, (sample_origin){0}, (const float[]){0.5f}, 1);
    sample_close(log);
    char *text = print_log("a.wlog", NULL);
    assert_contains(text, "warplog.block=0 thread=0 block=5 block#2=6}\n");
    assert_contains(text, "thread=0 block=7 message='7'}\n");
    assert_contains(text, "thread=0 block#3=0.5}\n");
    free(text);
    text = print_log("a.wlog", &(warplog_query){.events = "none"});
    assert_string_equal(text, "");
    free(text);
}

static void damage_met_on_the_way_fails_the_stream(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 64);
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    struct ArrowArrayStream stream;
    assert_int_equal(warplog_arrow_export(reader, &(warplog_query){.follow = true}, true, &stream),
                     WARPLOG_BAD_ARGUMENT);
    assert_int_equal(warplog_arrow_export(reader, NULL, true, &stream), WARPLOG_OK);
    int fd = open("a.wlog", O_WRONLY);
    assert_int_equal(pwrite(fd, "damage", 6, 500), 6);
    close(fd);
    struct ArrowArray batch;
    assert_int_equal(stream.get_next(&stream, &batch), EIO);
    assert_contains(stream.get_last_error(&stream), "damaged");
    stream.release(&stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(every_type_keeps_its_shape),
                                       scratch_test(rows_run_on_across_batches),
                                       scratch_test(fields_share_a_column_only_by_name_and_type),
                                       scratch_test(damage_met_on_the_way_fails_the_stream)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
