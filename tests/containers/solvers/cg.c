// Conjugate gradients: its answers, and that its stop reasons are true.
#include "../fixture.h"

#include <stdio.h>

static const warplog_cg_options jacobi = {.preconditioner = WARPLOG_PRECONDITION_JACOBI};

static long double true_residual(warplog_sparse_view a, warplog_view b, warplog_view x) {
    warplog_view offsets = fetch(a.offsets), columns = fetch(a.columns), values = fetch(a.values);
    long double squares = 0, b_squares = 0;
    for (warplog_index row = 0, k = 0; row < a.rows; ++row) {
        long double r = get(b, row);
        b_squares += r * r;
        for (; (double)k < get(offsets, row + 1); ++k)
            r -= (long double)get(values, k) * get(x, (warplog_index)get(columns, k));
        squares += r * r;
    }
    return sqrtl(squares / b_squares);
}

static void check_solve(warplog_csr *csr, double scale) {
    warplog_sparse_view a = warplog_csr_view(csr);
    warplog_element type = a.values.type;
    double tolerance = type == WARPLOG_F64 ? 1e-8 : 1e-5;
    warplog_index iterations[2];
    for (int preconditioned = 0; preconditioned < 2; ++preconditioned) {
        buffer b = make("b", type, a.rows, 1, ODD),
               x = make("x", type, a.rows, 1, a.rows < 100 ? PITCHED : ODD);
        for (warplog_index i = 0; i < a.rows; ++i) {
            set(b.host, i, get(b.host, i) * scale);
            set(x.host, i, get(x.host, i) * scale);
        }
        push(b), push(x);
        warplog_cg_result result;
        assert_ok(warplog_cg(context, a, b.view, x.view, preconditioned ? &jacobi : NULL, &result));
        expect("cg", 2, b.host);
        expect("cg", 3, x.host);
        pull(x);
        expect("cg", 0, x.host);
        assert_int_equal(result.stop, WARPLOG_CG_CONVERGED);
        assert_true(result.residual <= tolerance);
        assert_near(result.residual, true_residual(a, b.host, x.host), 20 * epsilon_of(type));
        iterations[preconditioned] = result.iterations;
    }
    if (a.rows > 100) assert_true(iterations[1] < iterations[0]);
    release_operands();
}

static void all_solves(void) {
    check_solve(make_laplacian(WARPLOG_F64, 1, false), 1);
    check_solve(make_laplacian(WARPLOG_F64, 7, false), 1e200);
    check_solve(make_laplacian(WARPLOG_F64, 7, false), 1e-200);
    check_solve(make_laplacian(WARPLOG_F32, 7, false), 1e-25);
    check_solve(make_laplacian(WARPLOG_F32, 41, true), 1);
    check_solve(make_laplacian(WARPLOG_F64, 101, true), 1);
    check_solve(make_laplacian(WARPLOG_F64, 365, false), 1);
    check_solve(make_network(WARPLOG_F64), 1);
    check_solve(make_network(WARPLOG_F32), 1);
}

static void solutions_meet_the_tolerance(void **state) {
    (void)state;
    run_untraced_and_traced(all_solves);
}

static warplog_cg_result solve_three(buffer entries, buffer b, const warplog_cg_options *options,
                                     buffer x) {
    warplog_csr *a;
    warplog_cg_result result;
    assert_ok(warplog_csr_from_dense(
        context, "A", warplog_wrap("dense", entries.view.data, WARPLOG_F64, 3, 3, 24), WARPLOG_I32,
        &a));
    assert_ok(warplog_cg(context, warplog_csr_view(keep(a)), b.view, x.view, options, &result));
    return result;
}

#define VECTOR(...) MAKE("v", WARPLOG_F64, __VA_ARGS__)

static void each_stop_reason_is_true(void **state) {
    (void)state;
    log_start("cg.*=info");
    buffer ones = VECTOR(1, 1, 1), x = VECTOR(5, NAN, 5),
           definite = VECTOR(1, 0, 0, 0, 2, 0, 0, 0, 4);
    warplog_cg_result result = solve_three(definite, VECTOR(0, 0, 0), NULL, x);
    assert_true(result.stop == WARPLOG_CG_CONVERGED && result.iterations == 0 &&
                result.residual == 0);
    assert_holds(x.view, 0, 0, 0);

    result = solve_three(definite, ones, &(warplog_cg_options){.max_iterations = 1}, x);
    assert_true(result.stop == WARPLOG_CG_MAX_ITERATIONS && result.iterations == 1);
    assert_near(result.residual, sqrt(2.0 / 7), 1e-15);
    result = solve_three(definite, ones, &(warplog_cg_options){.max_iterations = -1},
                         VECTOR(1, 0.5, 0.25));
    assert_true(result.stop == WARPLOG_CG_CONVERGED && result.iterations == 0);

    buffer indefinite = VECTOR(1, 0, 0, 0, 1, 0, 0, 0, -2),
           hollow = VECTOR(2, 1, 0, 1, 0, 0, 0, 0, 0);
    assert_int_equal(solve_three(indefinite, ones, NULL, VECTOR(0, 0, 0)).stop,
                     WARPLOG_CG_INDEFINITE);
    result = solve_three(indefinite, ones, &jacobi, VECTOR(0, 0, 0));
    assert_true(result.stop == WARPLOG_CG_INDEFINITE && result.row == 2);
    result = solve_three(hollow, ones, &jacobi, VECTOR(0, 0, 0));
    assert_true(result.stop == WARPLOG_CG_BREAKDOWN && result.row == 1 && result.residual == 1);

    assert_int_equal(solve_three(definite, VECTOR(1, NAN, 1), NULL, x).stop, WARPLOG_CG_NOT_FINITE);
    assert_int_equal(solve_three(VECTOR(1, 0, 0, 0, INFINITY, 0, 0, 0, 1), ones, &jacobi, x).stop,
                     WARPLOG_CG_NOT_FINITE);
    log_stop();
    assert_contains(logged_json("cg.iteration"), "\"iteration\":1,\"residual\":0.53452248382484");
    assert_contains(logged_json("cg.stop"),
                    "\"name\":\"A\",\"stop\":\"breakdown\",\"iterations\":0,\"residual\":1");
    assert_contains(shell("logdump check --json run.wlog").out, "\"kind\":\"solver\"");
}

static void a_tolerance_out_of_reach_is_never_met(void **state) {
    (void)state;
    warplog_sparse_view a = warplog_csr_view(make_laplacian(WARPLOG_F32, 20, false));
    buffer x = make("x", WARPLOG_F32, a.rows, 1, PACKED);
    warplog_cg_result result;
    warplog_cg_options options = {.tolerance = 1e-12, .max_iterations = 1000000};
    assert_ok(warplog_cg(context, a, warplog_constant(1), x.view, &options, NULL));
    assert_ok(warplog_cg_wait(context, &result));
    assert_int_equal(result.stop, WARPLOG_CG_BREAKDOWN);
    assert_true(result.residual > 1e-12 && result.residual < 1e-4 && result.iterations < 10000);
}

static void a_float_residual_is_not_rounded_away(void **state) {
    (void)state;
    warplog_csr *a;
    warplog_cg_result result;
    assert_ok(
        warplog_csr_from_dense(context, "A", MAKE("dense", WARPLOG_F32, 3).view, WARPLOG_I32, &a));
    assert_ok(warplog_cg(context, warplog_csr_view(keep(a)), warplog_constant(1),
                         MAKE("x", WARPLOG_F32, 0).view, &(warplog_cg_options){.tolerance = 1e-12},
                         &result));
    assert_int_equal(result.stop, WARPLOG_CG_BREAKDOWN);
    assert_near(result.residual, 3.0 * (1.0f / 3) - 1, 1e-14);
}

static void options_of_a_later_release_are_read_by_their_size(void **state) {
    (void)state;
    warplog_sparse_view a = warplog_csr_view(make_laplacian(WARPLOG_F64, 5, false));
    warplog_view x = make("x", WARPLOG_F64, a.rows, 1, PACKED).view, b = warplog_constant(1);
    warplog_cg_result result;
    struct {
        warplog_cg_options known;
        uint64_t added;
    } options = {{.size = sizeof options, .max_iterations = 2}, 0};
    assert_ok(warplog_cg(context, a, b, x, &options.known, &result));
    assert_int_equal(result.iterations, 2);
    options.added = 1;
    assert_refused(warplog_cg(context, a, b, x, &options.known, &result), "a member is set");
    options.known.size = 8;
    assert_refused(warplog_cg(context, a, b, x, &options.known, &result), "its size is 8");
}

int solver_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(options_of_a_later_release_are_read_by_their_size),
        fixture_test(solutions_meet_the_tolerance),
        fixture_test(a_float_residual_is_not_rounded_away), fixture_test(each_stop_reason_is_true),
        fixture_test(a_tolerance_out_of_reach_is_never_met)};
    return cmocka_run_group_tests_name("solver", tests, NULL, NULL);
}
