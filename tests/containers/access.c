// Checked access and one thread's vector maths, in host code.
#include "fixture.h"

static void an_index_out_of_range_makes_no_access(void **state) {
    (void)state;
    double memory[8] = {1, 2, 3, 4, 5, 6, 7, 8}, sum = 0;
    warplog_view x = warplog_wrap_vector("x", memory + 2, 4),
                 m = warplog_wrap_2d("m", memory, 2, 3, 32);
    log_start("error");
    for (int i = 10003; i >= 0; --i) sum += WARPLOG_AT(double, x, i)++;
    log_stop();
    assert_same(sum, 3 + 4 + 5 + 6);
    const char *verdict = shell("logdump check --json run.wlog").out;
    assert_contains(verdict, "\"count\":10000");
    assert_contains(verdict, "\"index\":4");

    log_start("error");
    WARPLOG_AT(double, m, 0, 3) = WARPLOG_AT(const double, m, 1, 2);
    log_stop();
    assert_memory_equal(memory, ((double[]){1, 2, 4, 5, 6, 7, 7, 8}), sizeof memory);
    assert_contains(logged_json("out_of_bounds"),
                    "{\"name\":\"m\",\"index\":3,\"size\":3,\"axis\":1}");
}

static void a_number_of_another_type_makes_no_access(void **state) {
    (void)state;
    double memory[] = {0.1};
    log_start("error");
    assert_same(WARPLOG_AT(float, warplog_wrap_vector("x", memory, 1), 0)++, 0);
    log_stop();
    assert_same(memory[0], 0.1);
    assert_contains(logged_json("wrong_type"), "\"holds\":\"f64\",\"accessed_as\":\"float\"");
}

static void constants_read_the_same_everywhere(void **state) {
    (void)state;
    int order[] = {1, 0}, evaluated = 0;
    warplog_view c = warplog_constant(2.5), indices = warplog_wrap_vector("order", order, 2);
    assert_same(WARPLOG_AT(float, c, 1000000), 2.5);
    assert_same(WARPLOG_AT(double, warplog_row_of(c, 9), 3, 77), 2.5);
    assert_int_equal(WARPLOG_AT(int64_t, warplog_constant_integer(INT64_MAX), 5), INT64_MAX);
    assert_int_equal(WARPLOG_AT(int, indices, WARPLOG_AT(int, indices, evaluated++)), 0);
    assert_int_equal(evaluated, 1);
}

static void one_thread_does_vector_maths(void **state) {
    (void)state;
    float memory[] = {3, 4, 1, 1};
    double wide[] = {3e200, 4e200};
    warplog_view m = warplog_wrap_2d("m", memory, 2, 2, 8), x = warplog_row_of(m, 0),
                 y = warplog_row_of(m, 1);
    assert_same(warplog_local_length(x), 5);
    assert_same(warplog_local_norm(x, 1), 7);
    assert_same(warplog_local_norm(x, INFINITY), 4);
    assert_near(warplog_local_norm(x, 3), cbrt(91), 1e-14);
    assert_near(warplog_local_length(warplog_wrap_vector("wide", wide, 2)), 5e200, 1e185);
    assert_true(warplog_local_add(x, y, y) && warplog_local_subtract(y, warplog_constant(2), y));
    assert_same(warplog_local_dot(x, y), 3 * 2 + 4 * 3);
    assert_true(warplog_local_add_scaled(y, 2, x, y) && warplog_local_subtract_scaled(y, 3, x, y));
    assert_true(warplog_local_scale(8, y, y) && warplog_local_divide(y, 2, y));
    assert_true(warplog_local_axpby(2, x, 0.5, y, y) && warplog_local_normalize(x, x));
    assert_memory_equal(memory, ((float[]){0.6f, 0.8f, 4, 6}), sizeof memory);
    assert_false(warplog_local_add(x, m, y) || warplog_local_zero(warplog_row_of(m, 2)));
    assert_true(isnan(warplog_local_dot(x, warplog_wrap_vector("wide", wide, 2))));
    assert_true(warplog_local_zero(y) && warplog_local_normalize(y, y));
    assert_memory_equal(memory, ((float[]){0.6f, 0.8f, 0, 0}), sizeof memory);
}

int access_tests(void) {
    const struct CMUnitTest tests[] = {fixture_test(an_index_out_of_range_makes_no_access),
                                       fixture_test(a_number_of_another_type_makes_no_access),
                                       fixture_test(constants_read_the_same_everywhere),
                                       fixture_test(one_thread_does_vector_maths)};
    return cmocka_run_group_tests_name("access", tests, NULL, NULL);
}
