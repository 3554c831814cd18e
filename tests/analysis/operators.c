// A log of PyTorch's operators keeps its meaning, with no PyTorch here. It is of three steps of a
// small examples/torch/train.py in fp16, whose attention overflows in the last.
#include "support/shell.h"

#include <string.h>

#define LOG "$WARPLOG_SOURCE/tests/analysis/golden/operators.wlog"

static void the_overflow_is_the_only_finding(void **state) {
    (void)state;
    shell_result result = shell("logdump check " LOG);
    assert_int_equal(result.status, 1);
    assert_contains(result.out, "Inf born in aten::bmm, in blocks.0.attention, at train.py:44");
    assert_contains(result.out, "result is f16 [1, 2, 4, 4]");
    assert_contains(result.out, "in step=2\n");
    assert_contains(result.out, "it reached the loss\n\n1 finding in");
}

static void the_masks_of_earlier_steps_are_none(void **state) {
    (void)state;
    assert_int_equal(shell("logdump check --scope step=0-1 " LOG).status, 0);
    assert_contains(shell("logdump cat --scope step=0 --level warn " LOG).out, "masked_fill");
}

static void perfetto_has_counters_only_for_tensors_with_a_name(void **state) {
    (void)state;
    const char *counters =
        shell("logdump export --format perfetto " LOG " | grep '\"ph\":\"C\"'").out;
    assert_contains(counters, "head.weight");
    assert_null(strstr(counters, "result"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_overflow_is_the_only_finding),
        scratch_test(the_masks_of_earlier_steps_are_none),
        scratch_test(perfetto_has_counters_only_for_tensors_with_a_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
