// What the records say when something goes wrong.
#include "fixture.h"

static void assert_blames(const logged_op *op, warplog_index index, double value, int count,
                          const double *from) {
    assert_int_equal(op->level, WARPLOG_LEVEL_WARN);
    assert_int_equal(op->index, index);
    assert_same(op->value, value);
    assert_int_equal(op->from_count, count);
    for (int i = 0; i < count; ++i) assert_same(op->from[i], from[i]);
}

static void a_nan_is_followed_from_birth_to_its_end(void **state) {
    (void)state;
    enum { COUNT = 400000, BAD = 271828 };
    buffer x = make("x", WARPLOG_F32, COUNT, 1, PACKED),
           y = make("y", WARPLOG_F32, COUNT, 1, PACKED);
    for (int i = BAD; i < COUNT; i += 1001) set(x.host, i, i == BAD ? 0 : 1), set(y.host, i, 0);
    push(x), push(y);
    log_start("info");
    assert_ok(warplog_scale(context, 2, x.view, x.view));
    assert_ok(warplog_negate(context, y.view, y.view));
    int line = __LINE__ + 1;
    assert_ok(warplog_divide(context, x.view, y.view, x.view));
    assert_ok(warplog_add(context, x.view, y.view, y.view));
    assert_ok(warplog_max(context, y.view, warplog_constant(0), y.view));
    log_stop();
    uint64_t first = next_op("scale")->sequence;
    assert_int_equal(next_op("negate")->level, WARPLOG_LEVEL_INFO);
    const logged_op *op = next_op("divide");
    assert_true(op->sequence == first + 2 && op->line == line &&
                op->operands[0].address == x.view.data);
    assert_contains(op->file, "records.c");
    assert_true(op->operands[0].nan_count == 1 &&
                op->operands[0].inf_count == (COUNT - BAD) / 1001);
    assert_int_equal(op->operands[1].first_bad, -1);
    assert_blames(op, BAD, NAN, 2, (double[]){0, 0});
    assert_blames(next_op("add"), BAD, NAN, 2, (double[]){NAN, 0});
    assert_blames(next_op("max"), -1, NAN, 0, NULL);
    shell_result verdict = shell("logdump check --json run.wlog");
    assert_int_equal(verdict.status, 1);
    assert_contains(verdict.out, "\"op\":\"divide\"");
    assert_contains(verdict.out, "\"index\":271828");
}

static warplog_index long_second_row(warplog_index row) {
    return row == 1 ? 20000 : 3;
}

static void each_family_names_the_inputs_of_its_first_bad_element(void **state) {
    (void)state;
    buffer m = make("m", WARPLOG_F64, 9000, 5, ODD),
           sums = make("sums", WARPLOG_F64, 9000, 1, PACKED);
    buffer turned = make("turned", WARPLOG_F64, 5, 9000, PITCHED);
    set(m.host, 7000 * 5 + 3, -INFINITY), set(m.host, 8000 * 5 + 1, NAN);
    matrix a = make_matrix(WARPLOG_F64, WARPLOG_I32, 9000, 9000, long_second_row, 0);
    set(a.values.host, 15000, 1e308), set(a.values.host, 30000, NAN);
    push(m), push(a.values);
    warplog_sparse_view view = warplog_csr_view(a.csr);
    double result;
    log_start("info");
    assert_ok(warplog_dot(context, m.view, warplog_constant(2), &result));
    assert_ok(warplog_row_sums(context, m.view, sums.view));
    assert_ok(warplog_column_sums(context, m.view, warplog_slice(sums.view, 0, 5)));
    assert_ok(warplog_transpose(context, m.view, turned.view));
    assert_ok(warplog_copy(context, m.view, m.host));
    assert_ok(warplog_divide_scalar(context, warplog_constant(3), 0, turned.view));
    assert_ok(warplog_spmv(context, 1, view, warplog_constant(4), 0, sums.view));
    assert_ok(warplog_spmv(context, 1, view, warplog_constant(0), 1, sums.view));
    assert_ok(
        warplog_spmv(context, 1, warplog_transposed(view), warplog_constant(1), 0, sums.view));
    log_stop();
    assert_blames(next_op("dot"), 0, NAN, 2, (double[]){-INFINITY, 2});
    assert_blames(next_op("row_sums"), 7000, -INFINITY, 1, (double[]){-INFINITY});
    assert_blames(next_op("column_sums"), 1, NAN, 1, (double[]){NAN});
    assert_blames(next_op("transpose"), 9000 + 8000, NAN, 1, (double[]){NAN});
    assert_blames(next_op("copy"), 7000 * 5 + 3, -INFINITY, 1, (double[]){-INFINITY});
    assert_blames(next_op("divide_scalar"), 0, INFINITY, 2, (double[]){3, 0});
    assert_blames(next_op("spmv"), 1, INFINITY, 2, (double[]){1e308, 4});
    assert_same(next_op("spmv")->from[2], INFINITY);
    const logged_op *op = next_op("spmv");
    assert_blames(op, (warplog_index)get(a.columns.host, 30000), NAN, 2, (double[]){NAN, 1});
    assert_int_equal(op->operands[1].first_bad, 30000);
}

static void watch_reads_halves_and_opaque_elements(void **state) {
    (void)state;
    // 1, -2, the smallest subnormal, infinity and a NaN.
    const uint16_t bits[2][5] = {{0x3c00, 0xc000, 1, 0x7c00, 0xfe00},
                                 {0x3f80, 0xc000, 1, 0x7f80, 0xffc0}};
    log_start("info");
    for (int i = 0; i < 2; ++i) {
        buffer x = make("x", i ? WARPLOG_BF16 : WARPLOG_F16, 100001, 1, i ? ODD : PACKED);
        memcpy((uint16_t *)x.host.data + 50000, bits[i], sizeof bits[i]);
        push(x);
        assert_ok(warplog_watch(context, x.view));
        assert_ok(warplog_watch(context, warplog_slice(x.view, 50002, 1)));
    }
    buffer counts = MAKE("counts", WARPLOG_I32, -1, 2, 3);
    assert_ok(warplog_watch(context, counts.view));
    assert_ok(warplog_copy(context, counts.view, counts.host));
    assert_ok(warplog_fill(context, 4, warplog_slice(counts.view, 2, 1)));
    assert_ok(warplog_watch(context, counts.view));
    log_stop();
    for (int i = 0; i < 2; ++i) {
        const logged_op *op = next_op("watch");
        const logged_operand *x = &op->operands[0];
        assert_string_equal(x->type, i ? "bf16" : "f16");
        assert_true(op->input_count == 0 && x->nan_count == 1 && x->inf_count == 1 &&
                    x->min == -2 && x->max == 1);
        assert_near(x->norm, sqrt(5), 1e-7);
        assert_blames(op, 50003, INFINITY, 0, NULL);
        assert_same(next_op("watch")->operands[0].norm, i ? 0x1p-133 : 0x1p-24);
    }
    const logged_op *watched = next_op("watch"), *copied = next_op("copy");
    assert_int_equal(watched->level, WARPLOG_LEVEL_INFO);
    assert_int_equal(copied->operands[0].digest, watched->operands[0].digest);
    assert_int_equal(copied->operands[1].digest, watched->operands[0].digest);
    next_op("fill");
    assert_int_not_equal(next_op("watch")->operands[0].digest, watched->operands[0].digest);
}

static void changes_that_mirror_each_other_change_the_digest(void **state) {
    (void)state;
    enum { OFFSETS = 50 };
    buffer x = make("x", WARPLOG_F64, OFFSETS + 3, 1, PACKED);
    log_start("info");
    for (int i = 0; i < 2 * OFFSETS; ++i) {
        for (int k = 0; k < 4; ++k) set(x.host, i / 2 + k, (k % 3 == 0) == i % 2 ? 1 : 2);
        push(x);
        assert_ok(warplog_watch(context, x.view));
    }
    log_stop();
    for (int i = 0; i < OFFSETS; ++i) {
        uint64_t first = next_op("watch")->operands[0].digest;
        assert_int_not_equal(first, next_op("watch")->operands[0].digest);
    }
}

static void bad_factors_and_refusals_leave_a_trace(void **state) {
    (void)state;
    buffer x = MAKE("x", WARPLOG_F32, 1, 2), step = MAKE("step", WARPLOG_F32, INFINITY);
    log_start("info");
    assert_ok(warplog_add_scaled(context, x.view, step.view, warplog_constant(3), x.view));
    assert_ok(warplog_axpby(context, NAN, warplog_constant(1), 2, warplog_constant(3), x.view));
    assert_refused(warplog_add(context, x.view, step.view, x.view), "step is 1 x 1");
    log_stop();
    const logged_op *op = next_op("add_scaled");
    assert_blames(op, 0, INFINITY, 3, (double[]){1, 3, INFINITY});
    assert_true(strcmp(op->operands[3].name, "step") == 0 && op->operands[3].inf_count == 1);
    assert_blames(next_op("axpby"), 0, NAN, 3, (double[]){1, 3, NAN});
    assert_contains(logged_json("refused"), "\"reason\":\"step is 1 x 1, but x is 2 x 1\"");
}

static void spmv_logs_its_rows_at_trace_level(void **state) {
    (void)state;
    warplog_sparse_view a = warplog_csr_view(make_laplacian(WARPLOG_F64, 1, false));
    buffer y = MAKE("y", WARPLOG_F64, 0);
    log_start("trace");
    assert_ok(warplog_spmv(context, 3, a, warplog_constant(1), 0, y.view));
    log_stop();
    shell_result rows =
        shell("logdump cat --json --event spmv.row --where 'sequence == %llu' run.wlog",
              (unsigned long long)next_op("spmv")->sequence);
    assert_contains(rows.out, "\"row\":0,\"value\":0.375");
}

int records_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(a_nan_is_followed_from_birth_to_its_end),
        fixture_test(each_family_names_the_inputs_of_its_first_bad_element),
        fixture_test(watch_reads_halves_and_opaque_elements),
        fixture_test(changes_that_mirror_each_other_change_the_digest),
        fixture_test(bad_factors_and_refusals_leave_a_trace),
        fixture_test(spmv_logs_its_rows_at_trace_level)};
    return cmocka_run_group_tests_name("records", tests, NULL, NULL);
}
