// Fuel and air spread along a pipe and leak out of it, and burn by the share of fuel.
// The program has a bug that never shows in what it prints: docs/first-nan.md hunts it down.
// `burner --fixed` runs without it.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/containers.h>

enum { CELLS = 200, STEPS = 12, VECTORS = 8 };

static warplog_context *context;
static warplog_dense *owners[VECTORS];
static int owner_count;

static void must(warplog_status status) {
    if (status == WARPLOG_OK) return;
    fprintf(stderr, "burner: %s\n", warplog_last_error());
    exit(2);
}

// A hump of that height, in the middle of the pipe.
static warplog_view make_vector(const char *name, double height) {
    double values[CELLS];
    for (int i = 0; i < CELLS; ++i) values[i] = height * (1.6 - cos(6.283 * i / CELLS));
    warplog_view initial = warplog_wrap_vector("initial", values, CELLS);
    must(height ? warplog_dense_clone(context, name, initial, &owners[owner_count])
                : warplog_vector_create(context, name, WARPLOG_F64, CELLS, &owners[owner_count]));
    return warplog_dense_view(owners[owner_count++]);
}

// One implicit step of diffusion between closed ends.
static warplog_csr *make_diffusion(void) {
    int offsets[CELLS + 1] = {0}, columns[3 * CELLS], nnz = 0;
    double values[3 * CELLS];
    for (int row = 0; row < CELLS; offsets[++row] = nnz)
        for (int col = row - (row > 0); col <= row + 1 && col < CELLS; ++col, ++nnz) {
            columns[nnz] = col;
            values[nnz] = col == row ? 1 + 2.0 * ((row > 0) + (row < CELLS - 1)) : -2.0;
        }
    warplog_csr *host = NULL, *matrix = NULL;
    must(warplog_csr_wrap("stencil", CELLS, warplog_wrap_vector("offsets", offsets, CELLS + 1),
                          warplog_wrap_vector("columns", columns, nnz),
                          warplog_wrap_vector("values", values, nnz), &host));
    must(warplog_csr_clone(context, "A", host, &matrix));
    warplog_csr_destroy(host);
    return matrix;
}

static void spread_and_leak(warplog_csr *diffusion, warplog_view gas, warplog_view before,
                            double leak) {
    warplog_cg_result result;
    must(warplog_subtract(context, gas, warplog_constant(leak), before));
    must(warplog_cg(context, warplog_csr_view(diffusion), before, gas, NULL, &result));
    must(warplog_max(context, gas, warplog_constant(0), gas));
}

int main(int argc, char **argv) {
    double least_total = argc > 1 && strcmp(argv[1], "--fixed") == 0 ? 1e-30 : 0;
    must(warplog_open(NULL));
    must(warplog_context_create(WARPLOG_BACKEND_AUTO, &context));
    warplog_csr *diffusion = make_diffusion();
    warplog_view fuel = make_vector("fuel", 1), air = make_vector("air", 2);
    warplog_view before = make_vector("before", 0), total = make_vector("total", 0);
    warplog_view share = make_vector("share", 0), flame = make_vector("flame", 0);
    bool on_gpu = warplog_context_backend(context) == WARPLOG_BACKEND_CUDA;
    void *stream = warplog_context_stream(context);
    double burnt = 0;
    for (int step = 1; step <= STEPS; ++step) {
        must(on_gpu ? warplog_stream_scope_begin(stream, "step", step)
                    : warplog_scope_begin("step", step));
        spread_and_leak(diffusion, fuel, before, 0.08);
        spread_and_leak(diffusion, air, before, 0.15);
        must(warplog_add(context, fuel, air, total));
        must(warplog_max(context, total, warplog_constant(least_total), total));
        must(warplog_divide(context, fuel, total, share));
        must(warplog_scale(context, 2.5, share, flame));
        must(warplog_min(context, flame, warplog_constant(1), flame));
        double heat = 0;
        must(warplog_sum(context, flame, &heat));
        burnt += heat;
        must(on_gpu ? warplog_stream_scope_end(stream) : warplog_scope_end());
    }
    printf("heat released: %.1f\n", burnt);
    while (owner_count) warplog_dense_destroy(owners[--owner_count]);
    warplog_csr_destroy(diffusion);
    warplog_context_destroy(context);
    must(warplog_close());
    return 0;
}
