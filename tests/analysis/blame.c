// What check and diff say of real operations, in the cases that are easy to get wrong.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/containers.h>
#include <warplog/health.h>
#include <warplog/warplog.h>

#include "support/shell.h"

#define VECTOR(array) warplog_wrap_vector(#array, array, sizeof(array) / sizeof *(array))
#define DO(call) assert_int_equal(call, WARPLOG_OK)

static warplog_context *cpu;

static void begin(const char *path) {
    DO(warplog_open(&(warplog_options){.out = path}));
    DO(warplog_context_create(WARPLOG_BACKEND_CPU, &cpu));
}

static void end(void) {
    warplog_context_destroy(cpu);
    DO(warplog_close());
}

// The verb's output with no lines, times or threads, which move.
static const char *said(int status, const char *words) {
    shell_result result = shell("logdump %s >said; echo $? && sed -E 's/, at blame.c:[0-9]+| of "
                                "context [0-9]+//g; /^    at /d' said",
                                words);
    if (strtol(result.out, NULL, 10) != status)
        fail_msg("logdump %s: not %d:\n%s%s", words, status, result.out, result.err);
    return result.out + 2;
}

static void a_nan_beside_an_infinity_is_a_finding_of_its_own(void **state) {
    (void)state;
    double distance[] = {INFINITY, 1, 0, 1}, speed[] = {1, 1, 0, 1}, time[4];
    begin("a.wlog");
    DO(warplog_divide(cpu, VECTOR(distance), VECTOR(speed), VECTOR(time)));
    end();
    const char *birth = "NaN born in operation 1, time = divide(distance, speed): time[2] from "
                        "distance = 0, speed = 0\n";
    assert_contains(said(1, "check a.wlog"), birth);
    assert_contains(said(1, "check a.wlog"), "2 findings");
    assert_contains(said(1, "check --allow-inf distance a.wlog"), birth);
}

static void a_nan_after_a_recovered_infinity_is_not_folded_into_it(void **state) {
    (void)state;
    begin("a.wlog");
    for (int step = 0; step < 9; ++step) {
        float gradient[] = {1, step == 2 ? INFINITY : 1, step >= 7 ? NAN : 1};
        DO(warplog_watch(cpu, VECTOR(gradient)));
    }
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "Inf in gradient[1] was first seen by operation 3, watch(gradient); it "
                         "was last seen clean by operation 2,");
    assert_contains(out, "NaN in gradient[2] was first seen by operation 8, watch(gradient); it "
                         "was last seen clean by operation 7,");
}

static void an_overflow_and_the_nan_made_of_it_are_one_finding(void **state) {
    (void)state;
    float x[] = {1, 1e30f}, scores[2], weights[2];
    begin("a.wlog");
    DO(warplog_multiply(cpu, VECTOR(x), VECTOR(x), VECTOR(scores)));
    for (int i = 0; i < 2; ++i) weights[i] = scores[i] / (scores[0] + scores[1]);
    DO(WARPLOG_OPERATION("normalise", WARPLOG_ON_CPU, WARPLOG_INPUT(scores, 2),
                         WARPLOG_OUTPUT(weights, 2)));
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "Inf born in operation 1, scores = multiply(x, x): scores[1] from");
    assert_contains(out, "a NaN came out of operation 1, weights = normalise(scores)");
    assert_contains(out, "1 finding in");
    assert_contains(said(1, "check --allow-inf scores a.wlog"),
                    "weights = normalise(scores): weights[1]\n");
}

static void watches_in_a_row_give_only_their_order(void **state) {
    (void)state;
    double pressure[] = {1, NAN}, temperature[] = {NAN, 1}, mask[] = {-INFINITY, 0};
    begin("a.wlog");
    DO(warplog_watch(cpu, VECTOR(mask)));
    DO(warplog_watch(cpu, VECTOR(pressure)));
    DO(warplog_watch(cpu, VECTOR(temperature)));
    end();
    assert_string_equal(
        said(1, "check a.wlog"),
        "not_finite: -Inf in mask[0] was first seen by operation 1, watch(mask)\n"
        "    mask holds 1 -Inf in 2 elements\n\n"
        "not_finite: NaN in pressure[1] was first seen by operation 2, watch(pressure)\n"
        "    pressure holds 1 NaN in 2 elements\n"
        "    then seen by operation 3, watch(temperature)\n\n"
        "2 findings in 3 records, with 3 operations.\n");
}

static void columns_of_one_matrix_are_told_apart(void **state) {
    (void)state;
    enum { COLUMNS = 500 };
    static double matrix[4][COLUMNS];
    double zeros[] = {1, 0, 1, 1}, sum;
    warplog_view all = warplog_wrap_2d("matrix", &matrix[0][0], 4, COLUMNS, sizeof *matrix);
    begin("a.wlog");
    for (int i = 0; i < COLUMNS; i += 2)
        DO(warplog_divide(cpu, VECTOR(zeros), VECTOR(zeros), warplog_column_of(all, i)));
    matrix[3][7] = NAN;
    for (int i = 0; i < COLUMNS; ++i) DO(warplog_sum(cpu, warplog_column_of(all, i), &sum));
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "spread through operation 251, result = sum(matrix) (250 times)\n");
    assert_contains(out,
                    "NaN in matrix[3] was first seen by operation 258, result = sum(matrix)\n");
    assert_contains(out, "2 findings");
}

static void an_excuse_does_not_pass_to_the_next_owner_of_its_memory(void **state) {
    (void)state;
    double pool[8] = {-INFINITY, -INFINITY}, sum;
    begin("a.wlog");
    DO(warplog_sum(cpu, warplog_wrap_vector("mask", pool, 8), &sum));
    memset(pool, 0, sizeof pool);
    pool[5] = INFINITY;
    DO(warplog_sum(cpu, warplog_wrap_vector("velocity", pool, 8), &sum));
    end();
    assert_contains(said(1, "check --allow-inf mask a.wlog"),
                    "Inf in velocity[5] was first seen by operation 2");
}

static void values_that_are_filled_in_on_purpose_can_be_excused(void **state) {
    (void)state;
    double distance[4], missing[4], copy[4];
    begin("a.wlog");
    DO(warplog_fill(cpu, INFINITY, VECTOR(distance)));
    DO(warplog_fill(cpu, NAN, VECTOR(missing)));
    DO(warplog_add(cpu, VECTOR(missing), VECTOR(distance), VECTOR(copy)));
    end();
    said(0, "check --allow-inf distance --allow-nan missing a.wlog");
    said(0, "check --allow-inf fill --allow-nan fill a.wlog");
    assert_contains(said(1, "check --allow-inf distance a.wlog"),
                    "NaN in constant was first seen by operation 2");
    assert_contains(said(1, "check --allow-nan missing a.wlog"),
                    "Inf in constant was first seen by operation 1");
}

static void an_operation_in_place_claims_no_birth(void **state) {
    (void)state;
    float weights[] = {1, 2};
    begin("a.wlog");
    DO(warplog_watch(cpu, VECTOR(weights)));
    weights[1] = NAN;
    DO(WARPLOG_OPERATION("update", WARPLOG_ON_CPU, WARPLOG_IN_PLACE(weights, 2)));
    end();
    assert_contains(said(1, "check a.wlog"),
                    "weights = update(weights); it was last seen clean by operation");
}

static void thousands_of_operands_are_one_operation(void **state) {
    (void)state;
    enum { COUNT = 3000 };
    static float values[COUNT][2][3];
    static warplog_tensor tensors[COUNT];
    values[2500][1][2] = NAN;
    for (int i = 0; i < COUNT; ++i)
        tensors[i] =
            WARPLOG_TENSOR(i == 2500 ? "bad" : "other", i < 1000 ? WARPLOG_READ : WARPLOG_WRITTEN,
                           &values[i][0][0], 1, 2, 3);
    begin("a.wlog");
    DO(warplog_log_operation("step", WARPLOG_ON_CPU, 0, tensors, COUNT));
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "NaN born in operation");
    assert_contains(out, " and 994 more): bad[0][1][2]\n");
    assert_contains(out, "with 1 operation.");
    said(0, "diff a.wlog a.wlog");
    // Without its other records, the operation is never called clean.
    assert_int_not_equal(shell("logdump check --event op a.wlog").status, 0);
}

static void operands_of_unknown_type_are_named_as_not_examined(void **state) {
    (void)state;
    struct particle {
        float x, y, z;
    } particles[] = {{1, NAN, 3}};
    begin("a.wlog");
    DO(warplog_watch(cpu, VECTOR(particles)));
    end();
    assert_contains(said(0, "check a.wlog"),
                    "Not examined: operands of unknown type, in 1 operation\n");
}

static void an_input_of_unknown_type_is_not_taken_to_be_clean(void **state) {
    (void)state;
    long double wide[] = {NAN};
    bool mask[] = {true};
    float narrow[] = {NAN};
    begin("a.wlog");
    DO(WARPLOG_OPERATION("round", WARPLOG_ON_CPU, WARPLOG_INPUT(wide, 1),
                         WARPLOG_OUTPUT(narrow, 1)));
    DO(WARPLOG_OPERATION("pick", WARPLOG_ON_CPU, WARPLOG_INPUT(mask, 1),
                         WARPLOG_OUTPUT(narrow, 1)));
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "narrow = round(wide)\n");
    assert_contains(out, "NaN in narrow was first seen by operation");
    assert_contains(out, "narrow = pick(mask): narrow\n");
    assert_contains(out, "unknown type, in 1 operation");
}

static void the_excuse_of_a_watch_does_not_pass_to_the_next_array_there(void **state) {
    (void)state;
    float padding[] = {NAN, NAN}, *logs = padding, loss[] = {NAN};
    begin("a.wlog");
    DO(warplog_watch(cpu, VECTOR(padding)));
    DO(WARPLOG_OPERATION("mean", WARPLOG_ON_CPU, WARPLOG_INPUT(logs, 2), WARPLOG_OUTPUT(loss, 1)));
    end();
    assert_contains(said(1, "check --allow-nan padding a.wlog"), "NaN in logs[0] was first seen");
}

static void an_excused_value_that_did_no_harm_excuses_no_later_one(void **state) {
    (void)state;
    float grid[] = {NAN, 1, 2}, interior[] = {1, 2};
    begin("a.wlog");
    for (int step = 0; step < 3; ++step) {
        if (step == 2) interior[1] = NAN;
        DO(WARPLOG_OPERATION("stencil", WARPLOG_ON_CPU, WARPLOG_INPUT(grid, 3),
                             WARPLOG_OUTPUT(interior, 2)));
    }
    end();
    assert_contains(said(1, "check --allow-nan grid a.wlog"), "NaN in interior[1] was first seen");
}

static void the_members_of_a_list_share_a_finding(void **state) {
    (void)state;
    float first[] = {NAN}, second[] = {NAN}, *grad[] = {first, second};
    begin("a.wlog");
    DO(WARPLOG_OPERATION("step", WARPLOG_ON_CPU, WARPLOG_INPUT(grad[0], 1),
                         WARPLOG_INPUT(grad[1], 1)));
    end();
    assert_contains(said(1, "check a.wlog"), "1 finding in");
}

static void each_caller_is_named_and_the_library_never(void **state) {
    (void)state;
    double two[2] = {0}, three[3] = {0};
    begin("a.wlog");
    assert_int_not_equal(warplog_add(cpu, VECTOR(two), VECTOR(three), VECTOR(two)), WARPLOG_OK);
    assert_int_not_equal(warplog_add(cpu, VECTOR(three), VECTOR(two), VECTOR(three)), WARPLOG_OK);
    DO(warplog_negate(cpu, VECTOR(two), VECTOR(two)));
    end();
    assert_contains(said(1, "check a.wlog"), "2 findings");
    assert_contains(said(0, "last a.wlog"), "1 host thread at op, blame.c:");
    const char *files = shell("for verb in cat 'cat --json' info 'info --json' check 'check "
                              "--json' last 'last --json' "
                              "report 'export --format csv' 'export --format perfetto'; do logdump "
                              "$verb a.wlog; done "
                              "| grep -oE '[a-z_]+\\.(c|h|cu|cuh)\\b' | sort -u")
                            .out;
    assert_string_equal(files, "blame.c\n");
}

static void a_cut_array_is_a_gap(void **state) {
    (void)state;
    static float values[9000];
    static int numbers[9000];
    values[8999] = NAN;
    begin("a.wlog");
    WARPLOG_INFO("field", WARPLOG_ARRAY(values, 9000));
    WARPLOG_INFO("whole", values);
    WARPLOG_INFO("counts", WARPLOG_ARRAY(numbers, 9000));
    end();
    assert_contains(said(3, "check a.wlog"), "values in event field at blame.c:");
    assert_contains(said(3, "check --event whole a.wlog"),
                    "was cut in 1 record, so its end is not known");
    said(0, "check --event counts a.wlog");
    assert_contains(said(3, "diff --event counts a.wlog a.wlog"), "numbers in event counts");
}

static void log_matrix(const char *path, float (*element)(int row, int col)) {
    static float y[64][64];
    for (int i = 0; i < 64 * 64; ++i) y[i / 64][i % 64] = element(i / 64, i % 64);
    begin(path);
    DO(warplog_watch(cpu, warplog_wrap_2d("y", &y[0][0], 64, 64, sizeof *y)));
    end();
}

static float plain(int row, int col) {
    return sinf((float)(row * 64 + col) * 12.9898f);
}

static float reversed(int row, int col) {
    return plain(63 - row, col);
}

static float transposed(int row, int col) {
    return plain(col, row);
}

static float flipped(int row, int col) {
    return fabsf(plain(row, col)) < 0.9f ? -plain(row, col) : plain(row, col);
}

static float rounded(int row, int col) {
    return plain(row, col) * (1 + 9e-5f * plain(col, row));
}

static void a_tolerance_does_not_hide_order_or_sign(void **state) {
    (void)state;
    float (*const wrong[])(int, int) = {reversed, transposed, flipped};
    log_matrix("a.wlog", plain);
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; ++i) {
        log_matrix("b.wlog", wrong[i]);
        assert_contains(said(1, "diff --rtol 1e-4 a.wlog b.wlog"), "a change of order or sign");
    }
    log_matrix("b.wlog", rounded);
    said(0, "diff --rtol 1e-4 a.wlog b.wlog");
}

// The solver leaves x as it was, so its output is finite though the NaN has ruined the solve.
static void a_nan_that_stops_a_solver_has_not_vanished(void **state) {
    (void)state;
    int offsets[] = {0, 1, 2}, columns[] = {0, 1};
    double values[] = {1, 2}, ones[] = {1, 1}, b[] = {1, NAN}, x[] = {0, 0}, floored[2];
    begin("a.wlog");
    warplog_csr *a;
    warplog_cg_result result;
    DO(warplog_csr_wrap("A", 2, VECTOR(offsets), VECTOR(columns), VECTOR(values), &a));
    warplog_cg(cpu, warplog_csr_view(a), VECTOR(b), VECTOR(x), NULL, &result);
    assert_true(result.stop == WARPLOG_CG_NOT_FINITE && !result.iterations && isfinite(x[1]));
    DO(warplog_max(cpu, VECTOR(b), VECTOR(ones), VECTOR(floored)));
    warplog_csr_destroy(a);
    end();
    const char *out = said(1, "check a.wlog");
    assert_contains(out, "NaN in b[1] was first seen by operation");
    assert_contains(strstr(out, "vanished in"), ", floored = max(b, ones), whose output is finite");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_nan_beside_an_infinity_is_a_finding_of_its_own),
        scratch_test(a_nan_after_a_recovered_infinity_is_not_folded_into_it),
        scratch_test(an_overflow_and_the_nan_made_of_it_are_one_finding),
        scratch_test(watches_in_a_row_give_only_their_order),
        scratch_test(columns_of_one_matrix_are_told_apart),
        scratch_test(an_excuse_does_not_pass_to_the_next_owner_of_its_memory),
        scratch_test(values_that_are_filled_in_on_purpose_can_be_excused),
        scratch_test(an_operation_in_place_claims_no_birth),
        scratch_test(thousands_of_operands_are_one_operation),
        scratch_test(operands_of_unknown_type_are_named_as_not_examined),
        scratch_test(an_input_of_unknown_type_is_not_taken_to_be_clean),
        scratch_test(the_excuse_of_a_watch_does_not_pass_to_the_next_array_there),
        scratch_test(an_excused_value_that_did_no_harm_excuses_no_later_one),
        scratch_test(the_members_of_a_list_share_a_finding),
        scratch_test(each_caller_is_named_and_the_library_never),
        scratch_test(a_cut_array_is_a_gap),
        scratch_test(a_nan_that_stops_a_solver_has_not_vanished),
        scratch_test(a_tolerance_does_not_hide_order_or_sign)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
