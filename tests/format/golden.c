// The files in golden/ pin the format's versions, and are never changed: every release must read
// them. Both they and files written now must read alike in the library and in plain_decoder.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reading.h"
#include "varied_log.h"

static void print_record(FILE *out, const warplog_record *record) {
    const warplog_site *site = record->batch->site;
    const warplog_group *group = record->group;
    uint32_t thread[3];
    warplog_record_thread(record, thread);
    fprintf(out,
            "%s %s:%u%s level %u time %" PRId64 " device %d launch %" PRIu64
            " block %u,%u,%u of %u,%u thread %u,%u,%u",
            site->event, site->file, site->line, site->function, site->level, group->time_ns,
            record->batch->device, group->launch, group->block_x, group->block_y, group->block_z,
            group->grid_x, group->grid_y, thread[0], thread[1], thread[2]);
    for (uint32_t i = 0; i < site->field_count; ++i) {
        warplog_value value = warplog_record_value(record, i);
        fprintf(out, " %s=", value.field->name);
        for (size_t j = 0; j < value.count * warplog_field_step_bytes(value.field); ++j)
            fprintf(out, "%02x", ((const unsigned char *)value.data)[j]);
        fprintf(out, "/%" PRIu64, value.true_count);
    }
    fprintf(out, "\n");
}

// Prints the log to `listing` as the library reads it, and holds plain_decoder to that.
static void list_both_ways(const char *path, const char *listing) {
    FILE *out = fopen(listing, "w");
    warplog_reader *reader = open_log(path);
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_notes = true});
    for (warplog_record record; warplog_cursor_next(cursor, &record);) print_record(out, &record);
    const warplog_file *file = warplog_reader_file(reader, 0);
    fprintf(out,
            "job %" PRIu64 " opened %" PRId64 " rank %u pid %u time %" PRId64 " crashed %d: %s\n",
            file->job_id, file->opened_unix_ns, file->rank, file->pid, file->ended_ns,
            file->crashed, file->ending);
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    assert_int_equal(fclose(out), 0);
    shell_result result =
        shell("plain_decoder '%s' > plain.txt && sort %s > sorted.txt && "
              "grep -v -e ^warplog.value -e ^warplog.scope_ plain.txt | sort | diff - sorted.txt",
              path, listing);
    assert_string_equal(result.out, "");
    assert_int_equal(result.status, 0);
}

static const char *golden_path(const char *name) {
    static char path[4096];
    const char *source = getenv("WARPLOG_SOURCE");
    if (!source) skip();
    snprintf(path, sizeof path, "%s/tests/format/golden/%s", source, name);
    return path;
}

static void expect_as_if_written_now(const char *name) {
    list_both_ways(golden_path(name), "golden.txt");
    list_both_ways("new.wlog", "new.txt");
    assert_string_equal(shell("diff golden.txt new.txt").out, "");
}

static void the_worked_example_holds(void **state) {
    (void)state;
    write_tiny_log("new.wlog");
    expect_as_if_written_now("tiny.wlog");
    assert_contains(shell("cat golden.txt").out,
                    "step step.cu:5 level 2 time 1520 device 0 launch 1 block 2,0,0 of 4,1 thread "
                    "2,0,0 i=09000000/1\n");
}

static void every_form_type_and_note_reads_back(void **state) {
    (void)state;
    write_varied_log("new.wlog", 1, 0);
    expect_as_if_written_now("varied.wlog");
    shell_result plain = shell("plain_decoder '%s'", golden_path("varied.wlog"));
    assert_string_equal(plain.err, "column forms 1f, plane forms f\n");
    assert_contains(plain.out, "name=72756e/3 number=ffffffffffffffff/1 stream=6300000000000000/1");
    assert_contains(plain.out, "label=/18446744073709551615 bodies=/0 shorts=0a00ecff/70000");
}

static void packed_columns_read_back(void **state) {
    (void)state;
    write_packed_log("new.wlog");
    expect_as_if_written_now("packed.wlog");
    assert_contains(shell("plain_decoder '%s'", golden_path("packed.wlog")).err, "column forms 3");
    assert_contains(shell("plain_decoder new.wlog").err, "column forms 3");
}

static void a_rewritten_file_keeps_its_totals_and_scopes(void **state) {
    (void)state;
    list_both_ways(golden_path("kept.wlog"), "golden.txt");
    warplog_reader *reader = open_log(golden_path("kept.wlog"));
    const warplog_file *file = warplog_reader_file(reader, 0);
    assert_int_equal(file->state, WARPLOG_STATE_CRASHED);
    assert_true(file->totals.let_go > file->totals.records);
    assert_int_equal(file->totals.let_go + file->totals.records, 8 * 1092);
    assert_int_equal(file->totals.lost, 8 * 5);
    assert_string_equal(warplog_file_value(file, "command"), "./app --steps 3");
    warplog_scope_range scopes[] = {{"run", {0}}, {"step", {true, 7, 7}}};
    steps_seen seen =
        read_steps(reader, &(warplog_query){.events = "step", .scopes = scopes, .scope_count = 2});
    assert_int_equal(seen.first, 7 * 1088);
    assert_int_equal(seen.count, 64);
    warplog_reader_close(reader);
}

static void a_failed_exit_in_a_log_of_the_first_release_is_a_finding(void **state) {
    (void)state;
    list_both_ways(golden_path("failed.wlog"), "golden.txt");
    shell_result checked = shell("logdump check '%s'", golden_path("failed.wlog"));
    assert_int_equal(checked.status, 1);
    assert_contains(checked.out, "the program failed: exited with status 1");
    assert_contains(checked.out, "in step=7");
    assert_int_equal(shell("logdump cat '%s'", golden_path("failed.wlog")).status, 0);
}

static void a_job_keeps_its_size_its_children_and_its_endings(void **state) {
    (void)state;
    assert_int_equal(shell("cp -r '%s'/* .", golden_path("job")).status, 0);
    list_both_ways("run.1.wlog", "golden.txt");
    warplog_reader *reader;
    assert_int_equal(warplog_reader_open((const char *[]){"run.0.wlog", "run.1.wlog"}, 2, &reader),
                     0);
    assert_int_equal(warplog_reader_file_count(reader), 3);
    const warplog_file *parent = warplog_reader_file(reader, 0),
                       *child = warplog_reader_file(reader, 2);
    assert_true(parent->ranks == 3 && parent->exit_status == -1 && !parent->parent_id);
    assert_string_equal(warplog_file_value(parent, "warplog.children"), "1");
    assert_true(child->parent_id == parent->log_id && child->run_id == parent->run_id);
    assert_true(child->child == 1 && child->exit_status == 0 && child->totals.records == 1);
    assert_int_equal(warplog_reader_file(reader, 1)->state, WARPLOG_STATE_UNKNOWN);
    assert_true(warplog_reader_is_whole(reader));
    warplog_reader_close(reader);
}

static const char *count_lines(const char *name, const char *pattern) {
    return shell("logdump cat '%s' | sed 's/[^[]*//' | grep -c '%s'", golden_path(name), pattern)
        .out;
}

// One program ran ten jobs on two streams, of which all but two overlap. The first release, which
// wrote streams_by_time.wlog, kept no grid ids with its marks.
static void overlapping_streams_have_their_own_scopes_or_none(void **state) {
    (void)state;
    const char *right = "^.job=\\(.\\). job=\\1$", *unknown = "^.scope unknown. job=";
    list_both_ways(golden_path("streams.wlog"), "golden.txt");
    assert_string_equal(count_lines("streams.wlog", right), "10\n");
    assert_string_equal(count_lines("streams_by_time.wlog", right), "2\n");
    assert_string_equal(count_lines("streams_by_time.wlog", unknown), "8\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_worked_example_holds),
        scratch_test(every_form_type_and_note_reads_back),
        scratch_test(packed_columns_read_back),
        scratch_test(a_rewritten_file_keeps_its_totals_and_scopes),
        scratch_test(overlapping_streams_have_their_own_scopes_or_none),
        scratch_test(a_failed_exit_in_a_log_of_the_first_release_is_a_finding),
        scratch_test(a_job_keeps_its_size_its_children_and_its_endings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
