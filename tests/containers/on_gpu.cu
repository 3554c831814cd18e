// The shared tests on a GPU, and what only a GPU has: users' kernels, graphs and huge operands.
#include "fixture.h"

#define assert_cuda(call) assert_int_equal(call, cudaSuccess)

static cudaStream_t stream() {
    return static_cast<cudaStream_t>(warplog_context_stream(context));
}

static __global__ void overrun(warplog_view x, warplog_view step) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    WARPLOG_AT(double, x, i) += WARPLOG_AT(const double, step, i, 7);
}

static void threads_past_the_end_make_no_access(void **) {
    buffer x = make("x", WARPLOG_F64, 240, 1, PACKED);
    double last = get(x.host, 239);
    log_start("error");
    overrun<<<40, 256, 0, stream()>>>(x.view, warplog_constant(2));
    log_stop();
    pull(x);
    assert_same(get(x.host, 239), last + 2);
    const char *verdict = shell("logdump check --json run.wlog").out;
    assert_contains(verdict, "\"count\":10000");
    assert_contains(verdict, "\"index\":240");
    assert_true(strlen(logged_json("out_of_bounds")) < 20000);
}

static __global__ void steer(warplog_view points, warplog_ragged_view lists, warplog_view lengths) {
    int i = threadIdx.x;
    warplog_view point = warplog_row_of(points, i);
    float pull[3] = {0, 0, 12};
    warplog_local_add_scaled(point, 1, warplog_wrap_vector("pull", pull, 3), point);
    warplog_local_normalize(point, point);
    WARPLOG_AT(float, lengths, i) = (float)warplog_local_length(warplog_ragged_at(lists, i)) +
                                    WARPLOG_AT(float3, points, i).z * 13;
}

static void kernels_do_vector_maths_on_rows_and_lists(void **) {
    buffer points = make("points", WARPLOG_F32, 2, 3, PITCHED),
           lengths = make("lengths", WARPLOG_F32, 2, 1, PACKED);
    const double coordinates[] = {3, 4, 0, 0, 0, -11}, first[] = {3, 4}, second[] = {2, 3, 6};
    for (int i = 0; i < 6; ++i) set(points.host, i, coordinates[i]);
    push(points);
    warplog_view vectors[] = {warplog_wrap_vector("first", first, 2),
                              warplog_wrap_vector("second", second, 3)};
    warplog_ragged *lists;
    assert_ok(warplog_ragged_upload(context, "lists", vectors, 2, &lists));
    steer<<<1, 2, 0, stream()>>>(points.view, warplog_ragged_vectors(lists), lengths.view);
    pull(lengths);
    assert_near(get(lengths.host, 0), 5 + 12, 1e-5);
    assert_near(get(lengths.host, 1), 7 + 13, 1e-5);
    warplog_ragged_destroy(lists);
}

static void a_graph_captured_before_the_log_is_traced(void **) {
    warplog_view x = make("x", WARPLOG_F64, 100000, 1, PACKED).view,
                 q = make("q", WARPLOG_F64, 100000, 1, PACKED).view;
    warplog_sparse_view a = warplog_csr_view(make_laplacian(WARPLOG_F64, 30, true));
    warplog_view b = make("b", WARPLOG_F64, a.rows, 1, PACKED).view,
                 u = make("u", WARPLOG_F64, a.rows, 1, PACKED).view;
    assert_ok(warplog_fill(context, 37, x));
    assert_ok(warplog_csr_prepare(context, a));
    warplog_context *borrowed;
    double on_host;
    assert_cuda(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
    assert_ok(warplog_context_create_on_stream(stream(), &borrowed));
    assert_ok(warplog_subtract(borrowed, x, warplog_constant(1), x));
    assert_ok(warplog_divide(borrowed, x, x, q));
    assert_ok(warplog_watch(borrowed, q));
    assert_ok(warplog_spmv(borrowed, 1, a, warplog_constant(1), 0, b));
    assert_ok(warplog_cg(borrowed, a, b, u, nullptr, nullptr));
    assert_refused(warplog_sum(borrowed, x, &on_host), "cannot be captured");
    assert_refused(warplog_spmv(borrowed, 1, warplog_transposed(a), b, 0, u),
                   "warplog_csr_prepare");
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    assert_cuda(cudaStreamEndCapture(stream(), &graph));
    assert_cuda(cudaGraphInstantiate(&replay, graph, 0));
    log_start("info");
    for (int i = 0; i < 40; ++i) assert_cuda(cudaGraphLaunch(replay, stream()));
    log_stop();
    for (int i = 1; i <= 40; ++i) {
        next_op("subtract");
        const logged_op *op = next_op("divide");
        assert_int_equal(op->sequence, 5 * (i - 1) + 2);
        assert_int_equal(op->level, i == 37 ? WARPLOG_LEVEL_WARN : WARPLOG_LEVEL_INFO);
        assert_int_equal(next_op("watch")->operands[0].nan_count, i == 37 ? 100000 : 0);
        next_op("spmv");
        assert_near(next_op("cg")->operands[0].min, 1, 1e-5);
    }
    warplog_cg_result result;
    assert_ok(warplog_cg_wait(borrowed, &result));
    assert_true(result.stop == WARPLOG_CG_CONVERGED && result.iterations == 0);
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
    warplog_context_destroy(borrowed);
}

static void memory_spaces_are_found_and_checked(void **) {
    buffer x = make("x", WARPLOG_F32, 4, 1, PACKED);
    warplog_context *cpu;
    float *pinned;
    assert_ok(warplog_context_create(WARPLOG_BACKEND_CPU, &cpu));
    assert_cuda(cudaMallocHost(&pinned, 4 * sizeof *pinned));
    assert_refused(warplog_negate(context, x.host, x.view),
                   "x is in host memory, but the context is on a GPU");
    assert_refused(warplog_copy(cpu, x.view, x.host),
                   "x is in device memory, but the context is on the CPU");
    warplog_view shared = warplog_wrap_vector("pinned", pinned, 4);
    assert_ok(warplog_negate(context, x.view, shared));
    assert_ok(warplog_synchronize(context));
    assert_ok(warplog_add(cpu, shared, x.host, shared));
    assert_same(pinned[3], 0);
    cudaFreeHost(pinned);
    warplog_context_destroy(cpu);
}

static __global__ void fill_structure(warplog_view offsets, warplog_view columns,
                                      long long per_row) {
    long long step = (long long)gridDim.x * blockDim.x;
    for (long long k = blockIdx.x * blockDim.x + threadIdx.x; k <= columns.rows; k += step) {
        if (k < columns.rows) WARPLOG_AT(long long, columns, k) = k % per_row;
        if (k % per_row == 0) WARPLOG_AT(long long, offsets, k / per_row) = k;
    }
}

static void huge_operands_do_not_wrap_around(void **) {
    size_t free_bytes, all_bytes;
    assert_cuda(cudaMemGetInfo(&free_bytes, &all_bytes));
    if (free_bytes < 36ull << 30) skip();
    const long long rows = (1 << 25) + 3, cols = 65, count = rows * cols;
    warplog_csr *a;
    assert_ok(warplog_csr_create(context, "A", WARPLOG_F32, WARPLOG_I64, rows, cols, count, &a));
    fill_structure<<<1024, 256, 0, stream()>>>(warplog_csr_offsets(keep(a)), warplog_csr_columns(a),
                                               cols);
    warplog_view values = warplog_csr_values(a);
    warplog_view m =
        warplog_wrap("m", values.data, WARPLOG_F32, rows, cols - 1, cols * sizeof(float));
    warplog_dense *y;
    double sum = 0;
    assert_ok(warplog_vector_create(context, "y", WARPLOG_F32, rows, &y));
    assert_ok(warplog_fill(context, 1, values));
    assert_ok(warplog_add(context, m, m, m));
    assert_ok(warplog_sum(context, values, &sum));
    assert_same(sum, rows * (2 * cols - 1));
    assert_ok(warplog_fill(context, NAN, warplog_slice(values, count - 2, 1)));
    log_start("info");
    assert_ok(warplog_spmv(context, 1, warplog_csr_view(a), warplog_constant(1), 0,
                           warplog_dense_view(y)));
    assert_ok(warplog_watch(context, m));
    log_stop();
    const logged_op *op = next_op("spmv");
    assert_true(op->index == rows - 1 && op->operands[1].first_bad == count - 2);
    assert_true(op->operands[0].min == 2 * cols - 1 && op->operands[0].max == 2 * cols - 1);
    assert_int_equal(next_op("watch")->index, rows * (cols - 1) - 1);
    warplog_dense_destroy(y);
}

static void a_row_may_span_more_than_32_bits_of_columns(void **) {
    size_t free_bytes, all_bytes;
    assert_cuda(cudaMemGetInfo(&free_bytes, &all_bytes));
    if (free_bytes < 20ull << 30) skip();
    const long long cols = (1ll << 32) + 100;
    warplog_dense *x;
    warplog_csr *a;
    assert_ok(warplog_vector_create(context, "x", WARPLOG_F32, cols, &x));
    warplog_view factors = warplog_dense_view(x);
    buffer y = make("y", WARPLOG_F32, 2, 1, PACKED);
    assert_ok(warplog_fill(context, 1, warplog_slice(factors, 0, cols - 50)));
    assert_ok(warplog_fill(context, 100, warplog_slice(factors, cols - 50, 50)));
    const double offsets[] = {0, 2, 3}, columns[] = {1, cols - 1, cols - 2}, values[] = {2, 3, 5};
    assert_ok(warplog_csr_wrap("A", cols, make_of("offsets", WARPLOG_I64, 3, offsets).view,
                               make_of("columns", WARPLOG_I64, 3, columns).view,
                               make_of("values", WARPLOG_F32, 3, values).view, &a));
    assert_ok(warplog_spmv(context, 1, warplog_csr_view(keep(a)), factors, 0, y.view));
    pull(y);
    assert_same(get(y.host, 0), 302);
    assert_same(get(y.host, 1), 500);
    warplog_dense_destroy(x);
}

// Large enough for more blocks than are resident at once.
static void add_operands_that_are_bad_all_over() {
    const warplog_index count = 5000011;
    buffer x = make("x", WARPLOG_F64, count, 1, PACKED),
           y = make("y", WARPLOG_F64, count, 1, PACKED);
    for (warplog_index i = 1234567; i < count; i += 3) {
        set(x.host, i, i % 2 ? NAN : i > count / 2 ? -INFINITY : 1e-300);
        set(y.host, i, get(y.host, i) * 1e300);
    }
    push(x), push(y);
    assert_ok(warplog_add(context, x.view, y.view, y.view));
    expect("add", 1, x.host);
    expect("add", 2, y.host);
    pull(y);
    expect("add", 0, y.host);
    release_operands();
}

static void bad_values_in_every_block_are_all_counted(void **) {
    run_untraced_and_traced(add_operands_that_are_bad_all_over);
}

// Some blocks of a kernel may then gather health while others do not.
static void a_filter_that_changes_under_running_kernels_spoils_no_record(void **) {
    const warplog_index count = 1 << 26;
    warplog_dense *x;
    assert_ok(warplog_vector_create(context, "x", WARPLOG_F32, count, &x));
    warplog_view all = warplog_dense_view(x);
    assert_ok(warplog_fill(context, 1, all));
    log_start("info");
    for (int round = 0; round < 40; ++round) {
        for (int i = 0; i < 4; ++i) assert_ok(warplog_add(context, all, all, all));
        assert_ok(warplog_scale(context, 1.0 / 16, all, all));
        assert_ok(warplog_set_filter(round % 2 ? "info" : "off"));
    }
    assert_ok(warplog_synchronize(context));
    assert_ok(warplog_add(context, all, all, all));
    log_stop();
    assert_int_not_equal(ops_left(), 0);
    while (ops_left()) {
        const logged_operand *out = &next_op(nullptr)->operands[0];
        assert_same(out->min, out->max);
        assert_same(out->norm, out->min * (1 << 13));
    }
    warplog_dense_destroy(x);
}

int main(int count, char **arguments) {
    if (!fixture_start(WARPLOG_BACKEND_CUDA, count, arguments)) return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        fixture_test(threads_past_the_end_make_no_access),
        fixture_test(unchecked_access_is_a_plain_one),
        fixture_test(kernels_do_vector_maths_on_rows_and_lists),
        fixture_test(memory_spaces_are_found_and_checked),
        fixture_test(huge_operands_do_not_wrap_around),
        fixture_test(a_row_may_span_more_than_32_bits_of_columns),
        fixture_test(bad_values_in_every_block_are_all_counted),
        fixture_test(a_filter_that_changes_under_running_kernels_spoils_no_record),
        fixture_test(a_graph_captured_before_the_log_is_traced)};
    int failures = run_shared_tests();
    return fixture_stop(failures + cmocka_run_group_tests_name("GPU", tests, nullptr, nullptr));
}
