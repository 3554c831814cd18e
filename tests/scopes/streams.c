// Which stream's scopes a kernel's records carry, against a simulated GPU that knows the truth.
#include <string.h>

#include "format/reading.h"

enum { STREAMS = 32, JOBS = 2000, MOST_LAUNCHES = 8 * JOBS, NO_JOB = -1 };

static const warplog_site tick = {"tick", "t.c", "", 1, WARPLOG_LEVEL_INFO, 0, 0, NULL, ""};

// Launches take ids in the host's order. Each stream runs its own in turn.
static struct {
    sample_log *log;
    bool marks_have_ids;
    uint64_t launches, seed;
    int64_t free_at_ns[STREAMS];
    int64_t job_of_launch[MOST_LAUNCHES];
} gpu;

static void start_gpu(bool marks_have_ids, uint64_t keep_bytes) {
    memset(&gpu, 0, sizeof gpu);
    gpu.log = sample_open("a.wlog", NULL, keep_bytes);
    gpu.marks_have_ids = marks_have_ids;
    gpu.seed = 11;
}

// A NULL name ends a scope.
static void add_mark(uint64_t stream, int64_t time_ns, uint64_t launch, const char *name,
                     int64_t number) {
    sample_note(gpu.log, (log_note){name ? WARPLOG_NOTE_SCOPE_BEGIN : WARPLOG_NOTE_SCOPE_END,
                                    .time_ns = time_ns, .number = number, .stream = stream,
                                    .name = name, .launch = gpu.marks_have_ids ? launch : 0});
}

static void add_tick(int64_t time_ns, uint64_t launch) {
    sample_add(gpu.log, &tick, (sample_origin){.time_ns = time_ns, .launch = launch}, NULL);
}

static void launch_mark(unsigned stream, const char *name, int64_t number) {
    add_mark(stream, gpu.free_at_ns[stream] += 1, ++gpu.launches, name, number);
}

static void launch_kernel(unsigned stream, int64_t job) {
    gpu.job_of_launch[++gpu.launches] = job;
    for (int i = 0; i < 3; ++i)
        add_tick(gpu.free_at_ns[stream] += 1 + (int64_t)random_below(&gpu.seed, 20), gpu.launches);
}

typedef struct tally {
    unsigned right, unknown, outside;
} tally;

// Fails on a wrong scope, and on one that is missing without the record saying so.
static tally judge_records(void) {
    tally found = {0};
    sample_close(gpu.log);
    warplog_reader *reader = open_log("a.wlog");
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_scopes = true});
    for (warplog_record record; warplog_cursor_next(cursor, &record);) {
        const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
        int64_t job = gpu.job_of_launch[record.group->launch];
        if (warplog_group_scopes(record.group, scopes)) {
            assert_int_equal(scopes[0]->number, job);
            found.right += 1;
        } else if (warplog_group_scope_is_unknown(record.group)) {
            found.unknown += 1;
        } else {
            assert_int_equal(job, NO_JOB);
            found.outside += 1;
        }
    }
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    return found;
}

static void take_turns(unsigned streams) {
    for (int job = 0; job < JOBS; ++job) {
        launch_mark(job % streams, "job", job);
        launch_kernel(job % streams, job);
        launch_mark(job % streams, NULL, 0);
        if (job % 50 == 0) sample_settle(gpu.log);
    }
}

static void streams_that_overlap_keep_their_own_scopes(void **state) {
    (void)state;
    for (unsigned streams = 1; streams <= STREAMS; streams *= 2) {
        start_gpu(true, 0);
        take_turns(streams);
        assert_int_equal(judge_records().right, 3 * JOBS);
    }
    start_gpu(true, 16 << 10);
    take_turns(2);
    tally kept = judge_records();
    assert_true(kept.right > 0 && kept.right < 3 * JOBS && !kept.unknown);
}

static void marks_without_ids_give_no_wrong_scope(void **state) {
    (void)state;
    start_gpu(false, 0);
    take_turns(1);
    assert_int_equal(judge_records().right, 3 * JOBS);
    start_gpu(false, 0);
    take_turns(2);
    assert_true(judge_records().unknown > JOBS);
}

static void threads_that_launch_at_once_get_no_wrong_scope(void **state) {
    (void)state;
    unsigned steps[STREAMS] = {0};
    int jobs[STREAMS];
    start_gpu(true, 0);
    for (int job = 0; job < JOBS;) {
        unsigned thread = (unsigned)random_below(&gpu.seed, STREAMS);
        unsigned step = steps[thread]++ % 3;
        if (step == 0) launch_mark(thread, "job", jobs[thread] = job++);
        if (step == 1) launch_kernel(thread, jobs[thread]);
        if (step == 2) launch_mark(thread, NULL, 0);
    }
    tally found = judge_records();
    assert_true(found.right > 0 && found.unknown > 0);
}

static void a_stream_with_no_scope_borrows_none(void **state) {
    (void)state;
    start_gpu(true, 0);
    for (int job = 0; job < JOBS; ++job) {
        launch_kernel(1, NO_JOB);
        launch_mark(0, "job", job);
        launch_kernel(0, job);
        launch_mark(0, NULL, 0);
    }
    assert_int_equal(judge_records().right, 3 * JOBS);
}

static const char *scopes_as_text(void) {
    sample_close(gpu.log);
    return shell("logdump cat a.wlog | sed 's/[^[]*//'").out;
}

static void scopes_that_streams_share_are_kept(void **state) {
    (void)state;
    start_gpu(true, 0);
    for (unsigned stream = 0; stream < 2; ++stream) {
        launch_mark(stream, "step", 7);
        launch_mark(stream, stream ? "halo" : "bulk", 0);
    }
    add_tick(10, 5);
    assert_string_equal(scopes_as_text(), "[step=7 scope unknown]\n");
    assert_contains(shell("logdump cat --json a.wlog").out,
                    "\"scope\":{\"step\":7},\"scope_unknown\":true,");
    assert_int_equal(shell("logdump check --scope step=7 a.wlog").status, 0);
    shell_result doubtful = shell("logdump check --scope halo=0 a.wlog");
    assert_contains(doubtful.out, "records whose scope is unknown were left out");
    assert_int_equal(doubtful.status, 3);
}

// The graph with a scope has the ids 1 to 3, and the one without has the id 4.
static void a_graph_is_in_the_scope_around_its_launch(void **state) {
    (void)state;
    start_gpu(true, 0);
    add_mark(0, 10, 5, "step", 1);
    add_tick(11, 4);
    add_mark(0, 12, 6, NULL, 0);

    add_mark(0, 20, 7, "step", 2);
    add_tick(21, 8);
    add_mark(WLOG_STREAM_IS_CAPTURED, 22, 1, "replay", 0);
    add_tick(23, 2);
    add_mark(WLOG_STREAM_IS_CAPTURED, 24, 3, NULL, 0);
    add_tick(25, 4); // as an earlier kernel on another stream would look
    add_mark(0, 26, 9, NULL, 0);
    assert_string_equal(scopes_as_text(),
                        "[step=1]\n[step=2]\n[step=2 replay=0]\n[scope unknown]\n");
}

static void ids_part_scopes_that_a_coarse_clock_does_not(void **state) {
    (void)state;
    start_gpu(true, 0);
    for (uint64_t step = 0; step < 2; ++step) {
        add_mark(0, 1000, 3 * step + 1, "step", (int64_t)step);
        add_tick(1000, 3 * step + 2);
        add_mark(0, 1000, 3 * step + 3, NULL, 0);
    }
    assert_string_equal(scopes_as_text(), "[step=0]\n[step=1]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(streams_that_overlap_keep_their_own_scopes),
                                       scratch_test(marks_without_ids_give_no_wrong_scope),
                                       scratch_test(threads_that_launch_at_once_get_no_wrong_scope),
                                       scratch_test(a_stream_with_no_scope_borrows_none),
                                       scratch_test(scopes_that_streams_share_are_kept),
                                       scratch_test(a_graph_is_in_the_scope_around_its_launch),
                                       scratch_test(ids_part_scopes_that_a_coarse_clock_does_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
