// The NMF example really divides 0 by 0, and `logdump check` finds where.
#include "support/shell.h"

static void the_empty_column_is_blamed(void **state) {
    (void)state;
    assert_contains(shell("WARPLOG_OUT=nmf.wlog nmf").out, "steps: nan");
    shell_result verdict = shell("logdump check --json nmf.wlog");
    assert_int_equal(verdict.status, 1);
    assert_contains(verdict.out, "\"op\":\"divide\"");
    assert_contains(verdict.out, "\"index\":17");
}

static void the_guard_cures_it(void **state) {
    (void)state;
    assert_contains(shell("WARPLOG_OUT=nmf.wlog nmf --guard").out, "steps: 0.0");
    assert_int_equal(shell("logdump check nmf.wlog").status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(the_empty_column_is_blamed),
                                       scratch_test(the_guard_cures_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
