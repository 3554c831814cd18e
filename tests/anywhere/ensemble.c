// The N-body example, held to its physics.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <support/shell.h>

static void systems_read_back_by_number_and_time(void **state) {
    (void)state;
    assert_int_equal(shell("WARPLOG_OUT=run.wlog ensemble_simulate").status, 0);
    assert_string_equal(shell("logdump cat --event snapshot run.wlog | wc -l").out, "21504\n");
    assert_string_equal(shell("ensemble_query run.wlog 7 9 21 | grep -c -e '5 bodies' -e mass").out,
                        "18\n");
    assert_contains(shell("ensemble_query run.wlog 1 0 100").out, "bodies 1 and 2 come within");
    // One planet on a circle of radius 1 has the energy -m / 2 for ever.
    const char *line = shell("ensemble_query run.wlog 4 99 101").out;
    assert_contains(line, "time 100: energy ");
    assert_true(fabs(strtod(line + strlen("time 100: energy "), NULL) / -1.5e-6 - 1) < 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(systems_read_back_by_number_and_time)};
    return has_gpu() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
