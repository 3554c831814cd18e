// What a log says of itself: totals, values, endings and scopes.
#include <stdio.h>
#include <string.h>

#include "reading.h"

static const warplog_site tick = {"tick", "t.c", "", 1, WARPLOG_LEVEL_INFO, 0, 0, NULL, ""};

static void add_count(sample_log *log, warplog_note_kind kind, int64_t time_ns, int64_t number) {
    sample_note(log,
                (log_note){.kind = kind, .time_ns = time_ns, .number = number, .name = "step"});
}

static void add_value(sample_log *log, int64_t time_ns, const char *key, const char *text) {
    sample_note(
        log, (log_note){.kind = WARPLOG_NOTE_VALUE, .time_ns = time_ns, .name = key, .text = text});
}

static void notes_are_totalled_and_shown_in_their_place(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 96);
    add_count(log, WARPLOG_NOTE_LOST, 15, 3);
    add_value(log, 9, "case", "latest");
    sample_settle(log);
    add_value(log, 2, "case", "earlier");
    add_count(log, WARPLOG_NOTE_LOST, 99, INT64_C(1) << 40);
    add_count(log, WARPLOG_NOTE_SUPPRESSED, 99, 7);
    add_count(log, WARPLOG_NOTE_UNFINISHED, 99, 64);
    sample_note(log,
                (log_note){.kind = WARPLOG_NOTE_FAULT, .time_ns = 99, .text = "illegal address"});
    sample_crash(log, "killed by SIGABRT");

    warplog_reader *reader = open_log("a.wlog");
    const warplog_file *file = warplog_reader_file(reader, 0);
    warplog_totals totals = {96, (UINT64_C(1) << 40) + 3, 7, 0, 64, 0, {0}};
    assert_memory_equal(&file->totals, &totals, sizeof totals);
    assert_string_equal(warplog_state_name(file->state), "crashed");
    assert_string_equal(file->ending, "killed by SIGABRT");
    assert_string_equal(warplog_file_value(file, "case"), "latest");
    assert_null(warplog_file_value(file, "step"));
    assert_int_equal(file->note_count, 5);
    assert_int_equal(file->notes[0].time_ns, 15);
    assert_string_equal(file->notes[4].text, "illegal address");
    assert_int_equal(read_steps(reader, NULL).notes, 0);
    steps_seen tail = read_steps(reader, &(warplog_query){.with_notes = true, .tail = 33});
    assert_int_equal(tail.count, 33);
    assert_int_equal(tail.notes, 5);

    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_notes = true});
    warplog_record record;
    for (int i = 0; i <= 64; ++i) assert_true(warplog_cursor_next(cursor, &record));
    assert_string_equal(record.batch->site->event, "warplog.lost");
    assert_int_equal(*(const uint64_t *)warplog_record_find(&record, "records").data, 3);
    assert_memory_equal(warplog_record_find(&record, "event").data, "step", 4);
    assert_null(warplog_record_find(&record, "other").field);
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
}

static void only_unasked_losses_make_a_log_less_than_whole(void **state) {
    (void)state;
    for (warplog_note_kind kind = WARPLOG_NOTE_VALUE; kind <= WARPLOG_NOTE_FAULT; ++kind) {
        sample_log *log = sample_open("a.wlog", NULL, 0);
        add_count(log, kind, 0, 1);
        sample_close(log);
        warplog_reader *reader = open_log("a.wlog");
        assert_int_equal(warplog_reader_is_whole(reader), kind != WARPLOG_NOTE_LOST &&
                                                              kind != WARPLOG_NOTE_UNFINISHED &&
                                                              kind != WARPLOG_NOTE_NOT_LOGGED);
        assert_int_equal(warplog_reader_totals(reader).records, 0);
        warplog_reader_close(reader);
    }
}

enum { MAX_SCOPES = 3000, OWNERS = 6 };

static warplog_scope scopes[MAX_SCOPES];
static size_t scope_count;

// Owners 0 and 1 are host threads; the rest are streams, each of its own device.
static int32_t device_of(uint64_t owner) {
    return owner < 2 ? WARPLOG_HOST : (int32_t)owner - 2;
}

static void write_random_scopes(uint64_t keep_bytes) {
    static const char *const names[] = {"epoch", "step", "stage", "part"};
    sample_log *log = sample_open("a.wlog", NULL, keep_bytes);
    warplog_scope *open[OWNERS][4];
    size_t depth[OWNERS] = {0};
    uint64_t seed = 5;
    scope_count = 0;
    for (int64_t time_ns = 0; scope_count < MAX_SCOPES; time_ns += 2) {
        uint64_t owner = random_below(&seed, OWNERS);
        log_note mark = {WARPLOG_NOTE_SCOPE_END,
                         device_of(owner),
                         (uint32_t)owner,
                         time_ns,
                         0,
                         owner,
                         "",
                         "",
                         0};
        if (depth[owner] < 4 && random_below(&seed, 2)) {
            mark.kind = WARPLOG_NOTE_SCOPE_BEGIN;
            mark.name = names[depth[owner]];
            mark.number = (int64_t)scope_count - 5;
            scopes[scope_count] =
                (warplog_scope){mark.name, mark.number, time_ns, INT64_MAX, owner, mark.device, 0};
            open[owner][depth[owner]++] = &scopes[scope_count++];
        } else if (depth[owner] == 1 && owner % 2) {
            continue; // never ends
        } else if (depth[owner]) {
            open[owner][--depth[owner]]->end_ns = time_ns;
        }
        sample_note(log, mark);
        // Records lag their marks, as they can when they come through another shard.
        owner = random_below(&seed, OWNERS);
        sample_add(log, &tick,
                   (sample_origin){.time_ns = time_ns - 40 * (int64_t)random_below(&seed, 3),
                                   .device = device_of(owner),
                                   .block = {(uint32_t)owner}},
                   NULL);
        if (!random_below(&seed, 50)) sample_settle(log);
    }
    sample_close(log);
}

static bool covers(const warplog_scope *scope, const warplog_group *group) {
    return scope->device == group->batch->device &&
           (scope->device != WARPLOG_HOST || scope->owner == group->block_x) &&
           scope->begin_ns <= group->time_ns && group->time_ns <= scope->end_ns;
}

static void check_scopes(warplog_reader *reader) {
    warplog_scope_range steps = {"step", {true, MAX_SCOPES - 300, MAX_SCOPES - 100}};
    uint64_t in_steps = 0;
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_scopes = true});
    for (warplog_record record; warplog_cursor_next(cursor, &record);) {
        const warplog_scope *found[WARPLOG_MAX_SCOPES];
        size_t count = warplog_group_scopes(record.group, found), expected = 0;
        bool is_in_steps = false;
        for (const warplog_scope *scope = scopes; scope < scopes + scope_count; ++scope) {
            if (!covers(scope, record.group)) continue;
            assert_true(expected < count);
            assert_string_equal(found[expected]->name, scope->name);
            assert_int_equal(found[expected]->number, scope->number);
            assert_int_equal(found[expected++]->end_ns, scope->end_ns);
            is_in_steps |= !strcmp(scope->name, "step") && scope->number >= steps.numbers.first &&
                           scope->number <= steps.numbers.last;
        }
        assert_int_equal(count, expected);
        in_steps += is_in_steps;
    }
    warplog_cursor_close(cursor);
    assert_true(in_steps > 0);
    cursor = open_cursor(reader, &(warplog_query){.scopes = &steps, .scope_count = 1});
    for (warplog_record record; warplog_cursor_next(cursor, &record);) in_steps -= 1;
    assert_int_equal(in_steps, 0);
    warplog_cursor_close(cursor);
}

static void records_are_in_the_scopes_that_cover_them(void **state) {
    (void)state;
    write_random_scopes(0);
    warplog_reader *reader = open_log("a.wlog");
    const warplog_scope *all;
    size_t count;
    assert_int_equal(warplog_reader_scopes(reader, 0, &all, &count), WARPLOG_OK);
    assert_int_equal(count, scope_count);
    assert_int_equal(warplog_reader_site_count(reader), 1);
    check_scopes(reader);
    warplog_reader_close(reader);
}

static void kept_records_keep_their_scopes(void **state) {
    (void)state;
    write_random_scopes(16 << 10);
    warplog_reader *reader = open_log("a.wlog");
    assert_true(warplog_reader_totals(reader).let_go > warplog_reader_totals(reader).records);
    check_scopes(reader);
    warplog_reader_close(reader);
}

static void of_very_many_scopes_the_innermost_are_given(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (int i = 0; i < 200; ++i) add_count(log, WARPLOG_NOTE_SCOPE_BEGIN, 0, i);
    sample_add(log, &tick, (sample_origin){0}, NULL);
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_scopes = true});
    warplog_record record;
    const warplog_scope *found[WARPLOG_MAX_SCOPES];
    assert_true(warplog_cursor_next(cursor, &record));
    assert_int_equal(warplog_group_scopes(record.group, found), WARPLOG_MAX_SCOPES);
    for (int i = 0; i < WARPLOG_MAX_SCOPES; ++i)
        assert_int_equal(found[i]->number, 200 - WARPLOG_MAX_SCOPES + i);
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
}

static void a_graph_for_each_step_keeps_steps_apart(void **state) {
    (void)state;
    enum { STEPS = 2000 };
    sample_log *log = sample_open("a.wlog", NULL, 0);
    add_count(log, WARPLOG_NOTE_SCOPE_BEGIN, 0, -1);
    for (int64_t i = 1; i <= STEPS; ++i) {
        uint64_t stream = (uint64_t)i | WLOG_STREAM_IS_CAPTURED;
        sample_note(log,
                    (log_note){WARPLOG_NOTE_SCOPE_BEGIN, 0, 0, 10 * i, i, stream, "step", "", 0});
        sample_add(log, &tick, (sample_origin){.time_ns = 10 * i + i % 6}, NULL);
        sample_note(log,
                    (log_note){WARPLOG_NOTE_SCOPE_END, 0, 0, 10 * i + 5, 0, stream, "", "", 0});
    }
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_scopes = true});
    for (int i = 1; i <= STEPS; ++i) {
        warplog_record record;
        const warplog_scope *found[WARPLOG_MAX_SCOPES];
        assert_true(warplog_cursor_next(cursor, &record));
        assert_int_equal(warplog_group_scopes(record.group, found), 2);
        assert_int_equal(found[1]->number, i);
    }
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(notes_are_totalled_and_shown_in_their_place),
                                       scratch_test(only_unasked_losses_make_a_log_less_than_whole),
                                       scratch_test(records_are_in_the_scopes_that_cover_them),
                                       scratch_test(kept_records_keep_their_scopes),
                                       scratch_test(a_graph_for_each_step_keeps_steps_apart),
                                       scratch_test(of_very_many_scopes_the_innermost_are_given)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
