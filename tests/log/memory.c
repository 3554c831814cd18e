// Without memory, a program's calls fail and say so, or its log accounts for every record.
#include <string.h>
#include <support/allocations.h>
#include <support/shell.h>
#include <unistd.h>
#include <warplog/detail/description.h>
#include <warplog/reader.h>
#include <warplog/warplog.h>

#include "log/collector/sites/site.h"

static warplog_status read_back(uint64_t *answer) {
    warplog_reader *reader;
    allocations_pause();
    warplog_status status = warplog_reader_open(&(const char *){"run.wlog"}, 1, &reader);
    if (!status) {
        const warplog_file *file = warplog_reader_file(reader, 0);
        const char *value = warplog_file_value(file, "key");
        *answer = file->totals.records + 100 * file->state + 1000 * (value && !strcmp(value, "1"));
    }
    warplog_reader_close(reader);
    allocations_resume();
    return status;
}

static warplog_status log_a_run(void *context, uint64_t *answer) {
    warplog_status status = warplog_open(context);
    if (status) return status;
    status = warplog_note("key", "1");
    if (!status) status = warplog_scope_begin("step", 1);
    WARPLOG_INFO("first", 1, "text");
    if (!status) status = warplog_scope_end();
    if (!status) status = warplog_set_filter("trace,first=off");
    WARPLOG_TRACE("second", 2.0);
    if (!status) status = warplog_flush();
    warplog_status closed = warplog_close();
    return status ? status : closed ? closed : read_back(answer);
}

static void opening_logging_and_closing(void **state) {
    (void)state;
    warplog_options options = {.out = "run.wlog", .filter = "info", .ring_size = "64K"};
    // Each log's description of its ring is kept, for threads that are still in a site.
    assert_true(fail_each_allocation(log_a_run, &options, 1) >= 3);
    uint64_t answer = 0;
    assert_int_equal(log_a_run(&options, &answer), WARPLOG_OK);
    assert_int_equal(answer, 1002);
}

static warplog_status learn_a_site(void *unused, uint64_t *answer) {
    static const warplog_type character = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
    static const warplog_type real = {"float", WARPLOG_KIND_FLOAT, 4, 4, 1, 0, NULL};
    const warplog_field fields[] = {
        {"", &real, 0, 1, {3}}, {"", &real, 0, 0, {0}}, {"", &character, 0, 2, {2, 6}}};
    const warplog_site site = {"event", "file", "", 1, WARPLOG_LEVEL_INFO, 0, 3, fields, ""};
    (void)unused;
    unsigned char form[256];
    size_t bytes = warplog_describe_for_ring(form, "\"event\", x, x, names", &site).bytes;
    collected_site *learnt;
    warplog_status status = site_create(form, bytes, &learnt);
    if (status) return status;
    answer_add(answer, learnt->described->description, learnt->described->description_bytes);
    *answer += learnt->layouts[0].floats.count + 10 * learnt->layouts[2].texts.count;
    site_destroy(learnt);
    return WARPLOG_OK;
}

static void the_collector_learning_a_site(void **state) {
    (void)state;
    assert_true(fail_each_allocation(learn_a_site, NULL, 0) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(opening_logging_and_closing),
                                       cmocka_unit_test(the_collector_learning_a_site)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
