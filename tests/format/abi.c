// What programs that were built against another release rely on: layouts, and sized structs.
#include <warplog/arrow.h>
#include <warplog/session.h>
#include <warplog/value.h>

#include "reading.h"

// A struct's last member moves if any before it does.
#define ENDS_AT(type, member, offset) \
    _Static_assert(offsetof(type, member) == offset, #type " has changed its layout")
#define FIXED(type, bytes, member, offset) \
    ENDS_AT(type, member, offset);         \
    _Static_assert(sizeof(type) == bytes, #type " has changed its size")

FIXED(warplog_type, 40, members, 32);
FIXED(warplog_field, 40, extent, 24);
FIXED(warplog_text, 32, failed, 24);
FIXED(warplog_integer, 24, negative, 16);
FIXED(warplog_totals, 128, damaged_bytes, 40);
FIXED(warplog_file_note, 40, text, 32);
FIXED(warplog_value, 32, true_count, 24);
FIXED(warplog_column, 40, true_counts, 32);
FIXED(warplog_group, 64, rows, 60);
FIXED(warplog_record, 24, lane, 20);
FIXED(warplog_scope, 48, device, 40);
FIXED(warplog_range, 24, last, 16);
FIXED(warplog_scope_range, 32, numbers, 8);
ENDS_AT(warplog_site, function, 48);
ENDS_AT(warplog_file, notes, 240);
ENDS_AT(warplog_log_site, last_ns, 32);
ENDS_AT(warplog_gap, message, 16);
ENDS_AT(warplog_batch, columns, 40);
ENDS_AT(warplog_site_plan, filter_fields, 16);
ENDS_AT(warplog_query, threads, 216);
ENDS_AT(warplog_options, allow_nan, 88);

static bool ignore(void *context, unsigned worker, const warplog_batch *batch) {
    (void)context;
    (void)worker;
    return batch;
}

static void assert_refused(warplog_reader *reader, const warplog_query *query,
                           warplog_status status) {
    warplog_cursor *cursor;
    struct ArrowArrayStream stream;
    assert_int_equal(warplog_cursor_open(reader, query, &cursor), status);
    assert_int_equal(warplog_reader_scan(reader, query, 1, ignore, NULL), status);
    assert_int_equal(warplog_arrow_export(reader, query, false, &stream), status);
    assert_contains(warplog_last_error(), "warplog_query: ");
}

static void a_query_is_read_by_its_size(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 64);
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    struct {
        warplog_query query;
        uint64_t later;
    } newer = {{.size = sizeof newer, .tail = 5}, 0};
    assert_int_equal(read_steps(reader, &newer.query).first, 59);
    newer.later = 1;
    assert_refused(reader, &newer.query, WARPLOG_UNSUPPORTED);
    for (size_t size = 0; size <= sizeof newer.query; size += sizeof newer.query) {
        newer.query.size = size;
        assert_int_equal(read_steps(reader, &newer.query).first, 59);
    }
    newer.query.size = sizeof &newer;
    assert_refused(reader, &newer.query, WARPLOG_BAD_ARGUMENT);
    newer.query.size = SIZE_MAX;
    assert_refused(reader, &newer.query, WARPLOG_BAD_ARGUMENT);
    warplog_reader_close(reader);
}

static void options_are_read_by_their_size(void **state) {
    (void)state;
    struct {
        warplog_options options;
        const char *later;
    } newer = {{.size = sizeof newer, .out = "off"}, NULL};
    assert_int_equal(warplog_open(&newer.options), WARPLOG_OK);
    newer.later = "on";
    assert_int_equal(warplog_open(&newer.options), WARPLOG_UNSUPPORTED);
    newer.options.size = 0;
    assert_int_equal(warplog_open(&newer.options), WARPLOG_OK);
    newer.options.stop_on = "sight";
    assert_int_equal(warplog_open(&newer.options), WARPLOG_BAD_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(a_query_is_read_by_its_size),
                                       scratch_test(options_are_read_by_their_size)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
