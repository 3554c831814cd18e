// Owners, views, copies and fills.
#include "fixture.h"

static void owners_resize_clone_and_swap(void **state) {
    (void)state;
    warplog_dense *a, *b;
    assert_ok(warplog_pitched_create(context, "a", WARPLOG_F32, 2, 2, &a));
    assert_int_equal(warplog_dense_view(a).pitch_bytes % 128, 0);
    assert_holds(warplog_dense_view(a), 0, 0, 0, 0);
    float values[] = {1, 2, 3, 4};
    assert_ok(
        warplog_copy(context, warplog_wrap_2d("values", values, 2, 2, 8), warplog_dense_view(a)));
    assert_ok(warplog_dense_clone(context, "b", warplog_dense_view(a), &b));
    assert_ok(warplog_dense_resize(context, a, 3, 1));
    assert_holds(warplog_dense_view(a), 1, 3, 0);
    assert_ok(warplog_dense_resize(context, b, 1, 3));
    assert_holds(warplog_dense_view(b), 1, 2, 0);
    warplog_dense_swap(a, b);
    assert_holds(warplog_dense_view(a), 1, 2, 0);
    warplog_view view = warplog_dense_view(a);
    assert_string_equal(view.name, "a");
    assert_ok(warplog_dense_resize(context, b, 0, 0));
    warplog_dense_destroy(a);
    warplog_dense_destroy(b);
    warplog_dense_destroy(NULL);
}

static void sizes_that_cannot_be_had_change_nothing(void **state) {
    (void)state;
    warplog_dense *dense = NULL;
    assert_refused(warplog_vector_create(context, "v", WARPLOG_F64, 1ll << 61, &dense),
                   "v is too large");
    assert_refused(warplog_dense_create(context, "v", WARPLOG_F64, 1ll << 32, 1ll << 32, &dense),
                   "v is too large");
    assert_refused(warplog_vector_create(context, "v", WARPLOG_F64, -1, &dense), "negative");
    assert_refused(warplog_vector_create(context, "v", 8, 1, &dense), "element type");
    assert_null(dense);
    assert_ok(warplog_dense_clone(context, "v", MAKE("x", WARPLOG_I32, 5, 6).view, &dense));
    assert_refused(warplog_dense_resize(context, dense, 1ll << 50, 1), "v is too large");
#ifndef __SANITIZE_ADDRESS__ // it takes a failed allocation for a fault
    assert_int_equal(warplog_dense_resize(context, dense, 1ll << 45, 1), WARPLOG_NO_MEMORY);
    assert_contains(warplog_last_error(), "bytes of v");
#endif
    assert_holds(warplog_dense_view(dense), 5, 6);
    warplog_dense_destroy(dense);
}

static void copies_of_any_element_leave_padding_alone(void **state) {
    (void)state;
    const int sizes[] = {1, 3, 12, 16};
    for (int i = 0; i < 4; ++i) {
        warplog_element type = WARPLOG_BYTES(sizes[i]);
        buffer a = make("a", type, 9, 7, PITCHED), b = make("b", type, 9, 7, ODD);
        warplog_index width = warplog_width_bytes(a.view);
        unsigned char *bytes = scratch_memory((size_t)(9 * width));
        for (int k = 0; k < 9 * width; ++k) bytes[k] = (unsigned char)random_below(255);
        warplog_view source = warplog_wrap("source", bytes, type, 9, 7, width);
        assert_ok(warplog_copy(context, source, a.host));
        assert_ok(warplog_copy(context, a.host, a.view));
        assert_ok(warplog_copy(context, a.view, b.view));
        assert_memory_equal(fetch(b.view).data, bytes, (size_t)(9 * width));
        pull(a);
        assert_ok(warplog_zero(context, warplog_rectangle(b.view, 1, 0, 8, 7)));
        pull(b);
        memset(bytes + width, 0, (size_t)(8 * width));
        assert_memory_equal(fetch(b.view).data, bytes, (size_t)(9 * width));
    }
}

static void integers_fill_exactly(void **state) {
    (void)state;
    buffer wide = make("wide", WARPLOG_I64, 3, 5, ODD),
           narrow = make("narrow", WARPLOG_I32, 3, 1, PITCHED);
    const long long signalling_nan = 0x7ff0000000000001;
    assert_ok(warplog_fill(context, signalling_nan, wide.view));
    pull(wide);
    assert_int_equal(WARPLOG_AT(long long, wide.host, 2, 4), signalling_nan);
    assert_ok(warplog_copy(context, warplog_constant(-7), narrow.view));
    assert_refused(warplog_fill(context, 0.5, narrow.view),
                   "narrow holds i32, which cannot hold 0.5");
    assert_refused(warplog_fill(context, 3e9, narrow.view), "cannot hold");
    pull(narrow);
    assert_holds(narrow.view, -7, -7, -7);
    buffer sizes = make("sizes", WARPLOG_ELEMENT_OF((size_t *)0), 2, 1, PACKED);
    assert_ok(warplog_fill(context, SIZE_MAX - 1, sizes.view));
    assert_refused(warplog_fill(context, -1, sizes.view), "sizes holds u64, which cannot hold -1");
    assert_refused(warplog_fill(context, SIZE_MAX, wide.view), "cannot hold");
    pull(sizes);
    assert_int_equal(WARPLOG_AT(size_t, sizes.host, 1), SIZE_MAX - 1);
}

static void wrapping_takes_type_and_constness_from_the_pointer(void **state) {
    (void)state;
    const double fixed[2] = {0};
    int64_t counts[2] = {0};
    struct {
        float x, y, z;
    } points[2] = {0};
    warplog_view views[] = {
        warplog_wrap_vector("fixed", fixed, 2), warplog_wrap_vector("counts", counts, 2),
        warplog_wrap_vector("model.encoder.layers.23.self_attention.query_projection", points, 2)};
    assert_true(views[0].type == WARPLOG_F64 && views[0].read_only &&
                views[0].space == WARPLOG_SPACE_HOST);
    assert_true(views[1].type == WARPLOG_I64 && !views[1].read_only);
    assert_true(views[2].type == WARPLOG_BYTES(12) && views[2].pitch_bytes == 12);
    assert_string_equal(views[2].name, "...er.layers.23.self_attention.query_projection");
}

static void vectors_of_different_lengths_travel_together(void **state) {
    (void)state;
    float first[] = {1, 2}, table[] = {3, 0, 4, 0, 5, 0}, back[5] = {0};
    warplog_view up[] = {warplog_wrap_vector("first", first, 2),
                         warplog_wrap_vector("empty", first, 0),
                         warplog_column_of(warplog_wrap_2d("table", table, 3, 2, 8), 0)};
    warplog_view down[] = {warplog_wrap_vector("a", back + 3, 2), warplog_wrap_vector("b", back, 0),
                           warplog_wrap_vector("c", back, 3)};
    warplog_ragged *ragged;
    assert_ok(warplog_ragged_upload(context, "lists", up, 3, &ragged));
    warplog_view values = warplog_ragged_vectors(ragged).values;
    assert_ok(warplog_scale(context, 2, values, values));
    assert_ok(warplog_ragged_download(context, ragged, down, 3));
    assert_memory_equal(back, ((float[]){6, 8, 10, 2, 4}), sizeof back);
    down[1] = down[0];
    assert_refused(warplog_ragged_download(context, ragged, down, 3),
                   "vector 1 of lists has 0 elements, but a has 2");
    warplog_ragged_destroy(ragged);
}

int storage_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(owners_resize_clone_and_swap),
        fixture_test(sizes_that_cannot_be_had_change_nothing),
        fixture_test(copies_of_any_element_leave_padding_alone),
        fixture_test(integers_fill_exactly),
        fixture_test(wrapping_takes_type_and_constness_from_the_pointer),
        fixture_test(vectors_of_different_lengths_travel_together)};
    return cmocka_run_group_tests_name("storage", tests, NULL, NULL);
}
