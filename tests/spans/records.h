// Reads back the spans of run.wlog.
#ifndef WARPLOG_TESTS_SPANS_RECORDS_H
#define WARPLOG_TESTS_SPANS_RECORDS_H

#include <string.h>
#include <support/shell.h>
#include <warplog/reader.h>
#include <warplog/value.h>
#include <warplog/warplog.h>

enum { MOST_SPANS = 1 << 16 };

// A field that the record lacks is -1.
typedef struct seen_span {
    int64_t end_ns, duration_ns, count, sm, cycles, value;
    uint32_t block, thread;
} seen_span;

static inline int64_t number_named(const warplog_record *record, const char *name) {
    warplog_value found = warplog_record_find(record, name);
    return found.data ? (int64_t)warplog_scalar_to_double(found.field->type, found.data) : -1;
}

// In time order. Returns their number.
static inline size_t read_spans(const char *event, seen_span *spans) {
    const char *path = "run.wlog";
    warplog_reader *reader;
    warplog_cursor *cursor;
    warplog_query query;
    memset(&query, 0, sizeof query);
    query.events = event;
    assert_int_equal(warplog_reader_open(&path, 1, &reader), WARPLOG_OK);
    assert_int_equal(warplog_cursor_open(reader, &query, &cursor), WARPLOG_OK);
    size_t count = 0;
    for (warplog_record record; warplog_cursor_next(cursor, &record); ++count) {
        assert_true(count < MOST_SPANS);
        seen_span span = {record.group->time_ns,           number_named(&record, "duration_ns"),
                          number_named(&record, "count"),  number_named(&record, "sm"),
                          number_named(&record, "cycles"), number_named(&record, "value"),
                          record.group->block_x,           record.group->warp * 32u + record.lane};
        spans[count] = span;
    }
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    return count;
}

#endif
