// CSR matrices: products against plain loops, building and changing them, and malformed ones.
#include "fixture.h"

static warplog_index no_entries(warplog_index row) {
    return 0 * row;
}
static warplog_index a_few(warplog_index row) {
    return row % 8;
}
static warplog_index five(warplog_index row) {
    return 5 + 0 * row;
}
static warplog_index twenty_seven(warplog_index row) {
    return 27 + 0 * row;
}
static warplog_index sixteen(warplog_index row) {
    return 16 + 0 * row;
}
static warplog_index mostly_empty(warplog_index row) {
    return row % 700 == 699 ? 3 : 0;
}
static warplog_index around_a_tile(warplog_index row) {
    return row % 2 ? 475 + row % 12 : 218 + row % 12;
}
static warplog_index skewed(warplog_index row) {
    return row % 1000 == 7 ? 9000 + row : 400 / (1 + random_below(400));
}

static void check_product(matrix a, bool transposed, double beta, layout how) {
    warplog_sparse_view view = warplog_csr_view(a.csr);
    warplog_element type = view.values.type;
    warplog_index rows = transposed ? view.cols : view.rows;
    buffer x = make("x", type, transposed ? view.rows : view.cols, 1, how),
           y = make("y", type, rows, 1, how);
    long double *sums = scratch_memory(2 * (size_t)rows * sizeof *sums), *sizes = sums + rows;
    for (warplog_index i = 0; i < rows; ++i) {
        sums[i] = beta * get(y.host, i);
        sizes[i] = fabsl(sums[i]);
        if (beta == 0) set(y.host, i, NAN);
    }
    push(y);
    for (warplog_index row = 0, k = 0; row < view.rows; ++row) {
        for (; (double)k < get(a.offsets.host, row + 1); ++k) {
            warplog_index col = (warplog_index)get(a.columns.host, k);
            long double term = -1.5L * get(a.values.host, k) * get(x.host, transposed ? row : col);
            sums[transposed ? col : row] += term;
            sizes[transposed ? col : row] += fabsl(term);
        }
    }
    assert_ok(warplog_spmv(context, -1.5, transposed ? warplog_transposed(view) : view, x.view,
                           beta, y.view));
    expect("spmv", 1, a.values.host);
    expect("spmv", 2, x.host);
    if (beta != 0) expect("spmv", 3, y.host);
    pull(y);
    expect("spmv", 0, y.host);
    for (warplog_index i = 0; i < rows; ++i)
        assert_near(get(y.host, i), sums[i], 16 * epsilon_of(type) * sizes[i]);
}

static void all_products(void) {
    const struct {
        warplog_index rows, cols;
        row_length *length;
        warplog_index band;
    } cases[] = {{0, 0, no_entries, 0},
                 {5, 0, no_entries, 0},
                 {0, 5, no_entries, 0},
                 {300, 7, no_entries, 0},
                 {1, 1, sixteen, 0},
                 {77, 130, a_few, 0},
                 {9000, 50, mostly_empty, 0},
                 {100, 3000, around_a_tile, 0},
                 {3100, 3100, skewed, 0},
                 {2100, 90000, skewed, 0},
                 {4000, 70000, sixteen, 60000},
                 {40000, 3, a_few, 0},
                 {1500, 140000, a_few, 0},
                 {600, 140000, sixteen, 0}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; ++i) {
        matrix a = make_matrix(i % 2 ? WARPLOG_F32 : WARPLOG_F64,
                               i % 4 % 3 ? WARPLOG_I64 : WARPLOG_I32, cases[i / 2].rows,
                               cases[i / 2].cols, cases[i / 2].length, cases[i / 2].band);
        for (int variant = 0; variant < 4; ++variant)
            check_product(a, variant / 2, variant % 2 * 0.5, i < 12 && variant % 3 ? PITCHED : ODD);
        release_operands();
    }
    check_product(make_matrix(WARPLOG_F64, WARPLOG_I32, 300000, 300000, a_few, 100), false, 0,
                  PACKED);
    release_operands();
}

// Rows repeat one pattern, apart from a few that differ from it in one column.
static void stencil_products(void) {
    for (int i = 0; i < 2; ++i) {
        warplog_index rows = i ? 70001 : 30011, length = i ? 27 : 5;
        matrix a = make_matrix(i ? WARPLOG_F64 : WARPLOG_F32, WARPLOG_I32, rows, rows,
                               i ? twenty_seven : five, 0);
        for (warplog_index k = 0; k < rows * length; ++k) {
            warplog_index offset = k % length / 3 * 301 + k % length % 3 + (k % 20011 == 0);
            set(a.columns.host, k, (double)((k / length + offset) % rows));
        }
        push(a.columns);
        check_product(a, false, 0, PACKED);
        check_product(a, true, 0.5, PACKED);
        release_operands();
    }
}

// One row in a few is empty, and some are longer than a tile.
static warplog_index uneven(warplog_index row) {
    return row % 40000 == 11 ? 3000 + row / 4 : row % 15;
}

// Over a million entries, from which a GPU sorts them. One in fifty lies outside the band.
static matrix make_scattered(warplog_element type, warplog_element index_type, warplog_index cols,
                             row_length *length) {
    matrix a =
        make_matrix(type, index_type, length == uneven ? 150001 : 70001, cols, length, 60000);
    for (warplog_index k = 0; k < a.columns.host.rows; k += 50)
        set(a.columns.host, k, (double)random_below(cols));
    push(a.columns);
    return a;
}

static void scattered_products(void) {
    for (int i = 0; i < 4; ++i) {
        // The widest has columns that are too far apart to share a base.
        matrix a =
            make_scattered(i % 2 ? WARPLOG_F32 : WARPLOG_F64, i % 3 ? WARPLOG_I32 : WARPLOG_I64,
                           i / 2 ? 3000000 : 140000, i % 3 ? sixteen : uneven);
        check_product(a, false, i < 2 ? 0 : 0.5, i ? ODD : PITCHED);
        check_product(a, true, i % 3 ? 0.5 : 0, i ? ODD : PITCHED);
        release_operands();
    }
}

// Most entries lie in one column, which has more partial sums than a tile takes.
static void tall_products(void) {
    for (int i = 0; i < 2; ++i) {
        matrix a = make_matrix(i ? WARPLOG_F32 : WARPLOG_F64, WARPLOG_I32, 220000, 2000, five, 0);
        for (warplog_index k = 0; k < a.columns.host.rows; ++k)
            if (k % 10 < 7) set(a.columns.host, k, 5);
        push(a.columns);
        check_product(a, true, i * 0.5, PACKED);
        release_operands();
    }
}

static void large_scattered_products_match_plain_loops(void **state) {
    (void)state;
    run_untraced_and_traced(scattered_products);
    run_untraced_and_traced(tall_products);
}

static void products_take_new_values_wherever_they_lie(void **state) {
    (void)state;
    matrix a = make_scattered(WARPLOG_F32, WARPLOG_I32, 150001, uneven);
    buffer doubled = make("doubled", WARPLOG_F32, a.values.host.rows, 1, PACKED);
    for (warplog_index k = 0; k < doubled.host.rows; ++k)
        set(doubled.host, k, 2 * get(a.values.host, k));
    push(doubled);
    buffer x = make("x", WARPLOG_F32, 150001, 1, PACKED);
    buffer y = make("y", WARPLOG_F32, 150001, 1, PACKED),
           z = make("z", WARPLOG_F32, 150001, 1, PACKED);
    for (int transposed = 0; transposed < 2; ++transposed) {
        warplog_sparse_view view = warplog_csr_view(a.csr);
        view.transposed = transposed;
        assert_ok(warplog_spmv(context, 2, view, x.view, 0, y.view));
        view.values = doubled.view;
        assert_ok(warplog_spmv(context, 1, view, x.view, 0, z.view));
        pull(y);
        pull(z);
        assert_memory_equal(y.host.data, z.host.data, 150001 * sizeof(float));
    }
}

static void large_scattered_products_name_their_first_bad_term(void **state) {
    (void)state;
    enum { ROWS = 70001, COLUMN = 139000, EARLY = 16 * 9000, LATE = 16 * 60000 };
    matrix a = make_scattered(WARPLOG_F64, WARPLOG_I32, 140000, sixteen);
    buffer x = make("x", WARPLOG_F64, ROWS, 1, PACKED),
           y = make("y", WARPLOG_F64, 140000, 1, PACKED);
    // The sum of the first two overflows before the third, which is bad by itself, is reached.
    const warplog_index entries[] = {EARLY, EARLY + 16, LATE, LATE + 16};
    const double values[] = {1e308, 1e308, -INFINITY, NAN};
    for (int i = 0; i < 4; ++i) {
        set(a.columns.host, entries[i], COLUMN);
        set(a.values.host, entries[i], values[i]);
        set(x.host, entries[i] / 16, 1 + i / 8.0);
    }
    push(a.columns);
    push(a.values);
    push(x);
    warplog_sparse_view view = warplog_csr_view(a.csr);
    log_start("info");
    assert_ok(warplog_spmv(context, 1, warplog_transposed(view), x.view, 0, y.view));
    assert_ok(warplog_fill(context, 0, warplog_slice(a.values.view, LATE, 17)));
    assert_ok(warplog_spmv(context, 1, warplog_transposed(view), x.view, 0, y.view));
    assert_ok(warplog_spmv(context, 1, view, warplog_constant(3), 0, x.view));
    log_stop();
    const logged_op *op = next_op("spmv");
    assert_true(op->index == COLUMN && op->operands[1].first_bad == LATE);
    assert_true(op->from_count == 2 && op->from[0] == (double)-INFINITY && op->from[1] == 1.25);
    next_op("fill");
    op = next_op("spmv");
    assert_true(op->index == COLUMN && isinf(op->value) && op->from_count == 0);
    op = next_op("spmv");
    assert_true(op->index == EARLY / 16 && op->from[0] == 1e308 && op->from[1] == 3);
}

static void rows_that_are_nearly_alike_keep_their_own_columns(void **state) {
    (void)state;
    run_untraced_and_traced(stencil_products);
}

static void products_match_plain_loops(void **state) {
    (void)state;
    run_untraced_and_traced(all_products);
}

static void rewritten_values_and_columns_are_used(void **state) {
    (void)state;
    matrix a = make_matrix(WARPLOG_F64, WARPLOG_I32, 500, 400, a_few, 0);
    for (int round = 0; round < 3; ++round) {
        check_product(a, true, 0, PACKED);
        check_product(a, false, 0, PACKED);
        for (warplog_index k = 0; k < a.values.host.rows; ++k) {
            set(a.values.host, k, random_real());
            if (round == 1) set(a.columns.host, k, (double)random_below(400));
        }
        push(a.values);
        if (round == 1)
            assert_ok(warplog_copy(context, a.columns.host, warplog_csr_columns(a.csr)));
    }
}

// 1 0 2
// 0 3 0
static warplog_csr *small_matrix(warplog_element type, warplog_element index_type) {
    warplog_csr *a;
    assert_ok(warplog_csr_from_triplets(context, "A", 2, 3, MAKE("i", index_type, 1, 0, 0, 1).view,
                                        MAKE("j", index_type, 1, 2, 0, 1).view,
                                        MAKE("v", type, 1, 2, 1, 2).view, &a));
    return keep(a);
}

static void triplets_are_sorted_and_added_in_order(void **state) {
    (void)state;
    warplog_sparse_view a = warplog_csr_view(small_matrix(WARPLOG_F32, WARPLOG_I64));
    assert_holds(a.offsets, 0, 2, 3);
    assert_holds(a.columns, 0, 2, 1);
    assert_holds(a.values, 1, 2, 3);

    enum { COUNT = 200000, ROWS = 300, COLS = 70 };
    buffer i = make("i", WARPLOG_I32, COUNT, 1, ODD), j = make("j", WARPLOG_I32, COUNT, 1, ODD);
    buffer v = make("v", WARPLOG_F64, COUNT, 1, ODD),
           dense = make("dense", WARPLOG_F64, ROWS, COLS, PITCHED);
    double *sums = scratch_memory(sizeof(double[ROWS][COLS]));
    for (int k = 0; k < COUNT; ++k) {
        warplog_index row = random_below(ROWS / 3) * 3, col = random_below(COLS);
        set(i.host, k, (double)row);
        set(j.host, k, (double)col);
        set(v.host, k, random_real() * (k % 2 ? 1e10 : 1));
        sums[row * COLS + col] += get(v.host, k);
    }
    push(i), push(j), push(v);
    warplog_csr *big;
    assert_ok(warplog_csr_from_triplets(context, "B", ROWS, COLS, i.view, j.view, v.view, &big));
    assert_ok(warplog_csr_validate(context, keep(big)));
    assert_ok(warplog_csr_to_dense(context, warplog_csr_view(big), dense.view));
    pull(dense);
    for (int k = 0; k < ROWS * COLS; ++k) assert_same(get(dense.host, k), sums[k]);

    assert_ok(warplog_csr_from_dense(context, "C", dense.view, WARPLOG_I32, &big));
    buffer turned = make("turned", WARPLOG_F64, COLS, ROWS, ODD);
    assert_ok(warplog_csr_to_dense(context, warplog_transposed(warplog_csr_view(keep(big))),
                                   turned.view));
    pull(turned);
    for (int k = 0; k < ROWS * COLS; ++k)
        assert_same(get(turned.host, k % COLS * ROWS + k / COLS), sums[k]);
    assert_int_equal(warplog_csr_view(big).nnz, ROWS / 3 * COLS);
    buffer diagonal = make("diagonal", WARPLOG_F64, COLS, 1, PITCHED);
    assert_ok(warplog_csr_diagonal(context, warplog_csr_view(big), diagonal.view));
    pull(diagonal);
    for (int k = 0; k < COLS; ++k) assert_same(get(diagonal.host, k), sums[k * COLS + k]);
}

static void owners_reshape_reserve_clear_clone_and_swap(void **state) {
    (void)state;
    warplog_csr *a = small_matrix(WARPLOG_F64, WARPLOG_I32), *b;
    warplog_sparse_view before = warplog_csr_view(a);
    warplog_view y = make("y", WARPLOG_F64, 3, 1, PACKED).view, one = warplog_constant(1);
    assert_ok(warplog_spmv(context, 1, before, one, 0, warplog_slice(y, 0, 2)));
    assert_ok(warplog_csr_clone(context, "B", a, &b));
    keep(b);
    assert_ok(warplog_csr_reserve(context, a, 10));
    void *reserved = warplog_csr_values(a).data;
    assert_ok(warplog_csr_reshape(context, a, 3, 3, 4));
    assert_ptr_equal(warplog_csr_values(a).data, reserved);
    assert_holds(warplog_csr_view(a).offsets, 0, 2, 3, 3);
    assert_holds(warplog_csr_view(a).values, 1, 2, 3, 0);
    assert_refused(warplog_spmv(context, 1, before, one, 0, y), "A has changed since");
    assert_refused(warplog_fill(context, 4, warplog_csr_view(a).offsets), "A.offsets is read-only");
    assert_ok(warplog_fill(context, 4, warplog_slice(warplog_csr_offsets(a), 3, 1)));
    assert_ok(warplog_fill(context, 9, warplog_slice(warplog_csr_values(a), 3, 1)));
    assert_ok(warplog_spmv(context, 1, warplog_csr_view(a), one, 0, y));
    assert_holds(y, 3, 3, 9);
    warplog_csr_swap(a, b);
    assert_holds(warplog_csr_view(a).values, 1, 2, 3);
    assert_ok(warplog_csr_clear(context, b));
    assert_ok(warplog_spmv(context, 1, warplog_csr_view(b), one, 0, y));
    assert_holds(y, 0, 0, 0);
    assert_refused(warplog_csr_reshape(context, a, 2, 3, 1ll << 31), "32-bit indices");
    assert_refused(warplog_csr_create(context, "C", WARPLOG_F32, WARPLOG_I32, 1ll << 31, 1, 0, &b),
                   "C is 2147483648 x 1");
    assert_refused(warplog_spmv(context, 1, warplog_csr_view(a), y, 0, y),
                   "A is 2 x 3, so y needs 2 elements");
    assert_refused(warplog_spmv(context, 1, warplog_csr_view(b), y, 0, y), "y overlaps y");
    assert_holds(warplog_csr_view(a).values, 1, 2, 3);
}

static void refuse_structure(buffer offsets, buffer columns, const char *message) {
    warplog_csr *a;
    buffer y = MAKE("y", WARPLOG_F64, 7, 7, 7);
    assert_ok(warplog_csr_wrap("A", 3, offsets.view, columns.view,
                               MAKE("v", WARPLOG_F64, 1, 1, 1).view, &a));
    warplog_sparse_view view = warplog_csr_view(keep(a));
    assert_refused(warplog_spmv(context, 1, view, warplog_constant(1), 0, y.view), message);
    assert_refused(
        warplog_spmv(context, 1, warplog_transposed(view), warplog_constant(1), 0, y.view),
        message);
    assert_refused(warplog_cg(context, view, warplog_constant(1), y.view, NULL, NULL), message);
    assert_refused(warplog_csr_diagonal(context, view, y.view), message);
    assert_refused(warplog_csr_validate(context, a), message);
    assert_holds(y.view, 7, 7, 7);
}

static void malformed_matrices_name_row_and_value(void **state) {
    (void)state;
    log_start("error");
    for (warplog_element t = WARPLOG_I32; t; t = t == WARPLOG_I32 ? WARPLOG_I64 : 0) {
        buffer offsets = MAKE("o", t, 0, 1, 1, 3), columns = MAKE("c", t, 0, 1, 2);
        refuse_structure(offsets, MAKE("c", t, 0, 3, 2),
                         "row 2 of A has column 3 at entry 1, outside 0..2");
        refuse_structure(offsets, MAKE("c", t, -1, 1, 2), "row 0 of A has column -1");
        refuse_structure(MAKE("o", t, 0, 2e9, 1, 3), columns,
                         "fall in row 1, from 2000000000 to 1");
        refuse_structure(MAKE("o", t, 0, 1, 2, 4), columns,
                         "ends row 2 at 4, but there are 3 entries");
        refuse_structure(MAKE("o", t, 1, 2, 3, 4), MAKE("c", t, 1, 2, 3), "looks one-based");
        warplog_csr *a = NULL;
        assert_refused(warplog_csr_from_triplets(context, "A", 2, 3, columns.view, columns.view,
                                                 warplog_constant(1), &a),
                       "triplet 2 has row 2");
        assert_null(a);
    }
    log_stop();
    const char *records = logged_json("bad_structure");
    assert_contains(
        records,
        "\"name\":\"A\",\"problem\":\"column\",\"row\":2,\"index\":1,\"value\":3,\"limit\":3");
    assert_contains(records, "\"problem\":\"one_based\"");
    assert_contains(shell("logdump check --json run.wlog").out, "\"kind\":\"bad_structure\"");
}

static void structure_spoiled_behind_the_owners_back_does_not_fault(void **state) {
    (void)state;
    matrix a = make_matrix(WARPLOG_F64, WARPLOG_I32, 600, 90000, sixteen, 0);
    buffer x = make("x", WARPLOG_F64, 90000, 1, PACKED), y = make("y", WARPLOG_F64, 600, 1, PACKED);
    assert_ok(warplog_csr_prepare(context, warplog_csr_view(a.csr)));
    assert_ok(warplog_fill(context, -2e9, warplog_slice(a.columns.view, 100, 900)));
    assert_ok(warplog_fill(context, 2e9, warplog_slice(a.offsets.view, 300, 5)));
    assert_ok(warplog_csr_diagonal(context, warplog_csr_view(a.csr), y.view));
    warplog_status status = warplog_spmv(context, 1, warplog_csr_view(a.csr), x.view, 0, y.view);
    if (warplog_context_backend(context) == WARPLOG_BACKEND_CPU) {
        assert_refused(status, "fall in row");
        matrix b = make_matrix(WARPLOG_F64, WARPLOG_I32, 600, 90000, sixteen, 0);
        warplog_sparse_view turned = warplog_transposed(warplog_csr_view(b.csr));
        assert_ok(warplog_csr_prepare(context, turned));
        assert_ok(warplog_fill(context, 90000, warplog_slice(b.columns.view, 5000, 1)));
        assert_refused(warplog_spmv(context, 1, turned, y.view, 0, x.view), "90000");
    } else {
        assert_ok(status);
    }
    pull(y);
    assert_refused(warplog_csr_validate(context, a.csr), "fall");
}

int sparse_tests(void) {
    const struct CMUnitTest tests[] = {
        fixture_test(products_match_plain_loops),
        fixture_test(rows_that_are_nearly_alike_keep_their_own_columns),
        fixture_test(large_scattered_products_match_plain_loops),
        fixture_test(products_take_new_values_wherever_they_lie),
        fixture_test(large_scattered_products_name_their_first_bad_term),
        fixture_test(rewritten_values_and_columns_are_used),
        fixture_test(triplets_are_sorted_and_added_in_order),
        fixture_test(owners_reshape_reserve_clear_clone_and_swap),
        fixture_test(malformed_matrices_name_row_and_value),
        fixture_test(structure_spoiled_behind_the_owners_back_does_not_fault)};
    return cmocka_run_group_tests_name("sparse", tests, NULL, NULL);
}
