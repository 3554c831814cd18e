// The manual's programs do what their pages say. CMakeLists.txt cuts them out of the pages.
#include <support/shell.h>

static void run_sample(const char *name) {
    assert_int_equal(shell("WARPLOG_OUT=run.wlog sample_%s", name).status, 0);
}

#ifdef NEEDS_GPU

static void the_readme_finds_its_infinity(void **state) {
    (void)state;
    run_sample("README_1_gpu");
    assert_string_equal(shell("logdump run.wlog --where 'x > 0.5' | wc -l").out, "4\n");
    assert_contains(shell("logdump check --json run.wlog").out, "\"kind\":\"not_finite\"");
}

static void the_logging_page_scopes_its_launches(void **state) {
    (void)state;
    run_sample("logging_1_gpu");
    assert_string_equal(shell("logdump run.wlog --scope step=1 | wc -l").out, "129\n");
    assert_contains(shell("WARPLOG_OUT=stderr sample_logging_1_gpu 2>&1 | grep -v position").out,
                    "dt is 0.50\n");
}

static void the_spans_page_times_each_warp(void **state) {
    (void)state;
    run_sample("spans_1_gpu");
    const char *stats = shell("logdump stats run.wlog").out;
    assert_contains(stats, "tile: 40960 records\n  40960 spans: total");
    assert_contains(stats, "40960 spans summing 1310720");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(the_readme_finds_its_infinity),
                                       scratch_test(the_spans_page_times_each_warp),
                                       scratch_test(the_logging_page_scopes_its_launches)};
    return has_gpu() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}

#else

static void the_logging_page_logs_structs(void **state) {
    (void)state;
    run_sample("logging_2");
    assert_contains(shell("logdump --scope step=2 run.wlog").out, "name=\"earth\"");
}

static void the_containers_page_finds_its_nan(void **state) {
    (void)state;
    run_sample("containers_1");
    assert_contains(shell("logdump check --json run.wlog").out, "\"op\":\"divide\"");
}

static void the_reading_page_reads(void **state) {
    (void)state;
    run_sample("logging_2");
    assert_int_equal(shell("sample_reading_1 run.wlog").status, 0);
    assert_int_equal(shell("head -c 200 run.wlog >cut.wlog; sample_reading_1 cut.wlog").status, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(the_logging_page_logs_structs),
                                       scratch_test(the_containers_page_finds_its_nan),
                                       scratch_test(the_reading_page_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
