// A host thread's spans, against the clock that the test reads for itself.
#include <time.h>
#include <warplog/analysis.h>

#include "records.h"

static seen_span spans[MOST_SPANS], inner[MOST_SPANS];

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void spin(int64_t ns) {
    for (int64_t began = now_ns(); now_ns() - began < ns;) {
    }
}

static void open_log(void) {
    assert_int_equal(warplog_open(&(warplog_options){.out = "run.wlog"}), WARPLOG_OK);
}

static void spans_nest_and_last_as_long_as_their_stretches(void **state) {
    (void)state;
    open_log();
    int64_t before = now_ns();
    WARPLOG_SPAN_BEGIN(outer);
    for (int value = 1; value <= 3; ++value) {
        WARPLOG_SPAN_BEGIN(lap);
        spin(100000 * value);
        WARPLOG_SPAN_END(lap, value);
    }
    WARPLOG_SPAN_END(outer);
    int64_t elapsed_ns = now_ns() - before;
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(read_spans("outer", spans), 1);
    assert_in_range(spans->duration_ns, 600000, elapsed_ns);
    assert_int_equal(spans->sm, -1);
    assert_int_equal(read_spans("lap", inner), 3);
    int64_t last_ns = spans->end_ns - spans->duration_ns;
    for (int i = 0; i < 3; ++i) {
        assert_int_equal(inner[i].value, i + 1);
        assert_in_range(inner[i].duration_ns, 100000 * (i + 1), inner[i].end_ns - last_ns);
        last_ns = inner[i].end_ns;
    }
    assert_true(last_ns < spans->end_ns);
}

static void a_sum_counts_only_its_stretches_and_starts_again(void **state) {
    (void)state;
    int64_t elapsed_ns[3];
    open_log();
    WARPLOG_SPAN_SUM(sum);
    for (int value = 2; value >= 0; --value) {
        int64_t before = now_ns();
        for (int i = 0; i < value; ++i) {
            WARPLOG_SPAN_SUM_BEGIN(sum);
            spin(100000);
            WARPLOG_SPAN_SUM_END(sum);
            spin(300000);
        }
        WARPLOG_SPAN_SUM_WRITE(sum, value);
        elapsed_ns[value] = now_ns() - before;
    }
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(read_spans("sum", spans), 3);
    for (const seen_span *sum = spans; sum < spans + 3; ++sum) {
        assert_int_equal(sum->count, sum->value);
        assert_in_range(sum->duration_ns, 100000 * sum->count,
                        elapsed_ns[sum->value] - 300000 * sum->count);
    }
}

static void a_span_that_began_with_no_log_is_not_written_or_evaluated(void **state) {
    (void)state;
    int evaluations = 0;
    WARPLOG_SPAN_BEGIN(early);
    open_log();
    WARPLOG_SPAN_BEGIN(late);
    WARPLOG_SPAN_END(early, evaluations++);
    assert_int_equal(warplog_close(), WARPLOG_OK);
    WARPLOG_SPAN_END(late, evaluations++);
    assert_int_equal(read_spans("*", spans), 0);
    assert_int_equal(evaluations, 0);
}

static warplog_source *run_with(const char *path, int64_t ns, int value) {
    warplog_source *log;
    assert_int_equal(warplog_open(&(warplog_options){.out = path}), WARPLOG_OK);
    WARPLOG_SPAN_BEGIN(work);
    spin(ns);
    WARPLOG_SPAN_END(work, value);
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(warplog_source_open(&path, 1, &(warplog_query){0}, NULL, &log), WARPLOG_OK);
    return log;
}

static void diff_compares_a_spans_values_but_not_its_time(void **state) {
    (void)state;
    for (int value = 1; value <= 2; ++value) {
        warplog_source *a = run_with("a.wlog", 0, 1), *b = run_with("b.wlog", 100000, value);
        warplog_diff_result *result;
        assert_int_equal(warplog_diff(a, b, NULL, &result), WARPLOG_OK);
        assert_int_equal(result->verdict == WARPLOG_FOUND, value == 2);
        warplog_diff_free(result);
        warplog_source_close(a);
        warplog_source_close(b);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(spans_nest_and_last_as_long_as_their_stretches),
        scratch_test(diff_compares_a_spans_values_but_not_its_time),
        scratch_test(a_sum_counts_only_its_stretches_and_starts_again),
        scratch_test(a_span_that_began_with_no_log_is_not_written_or_evaluated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
