// Non-negative matrix factorisation, V = W H, by Lee and Seung's multiplicative updates:
//
//     H <- H * (W'V) / (W'W H)        W <- W * (V H') / (W H H')
//
// One column of V is all zero, as for a word that no document uses. The first update makes that
// column of H zero, and the second divides 0 by 0 there. Soon everything is NaN:
//
//     WARPLOG_OUT=nmf.wlog nmf; logdump check nmf.wlog
//
// `nmf --guard` keeps the denominators above zero, and converges.
#include <warplog/containers.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 60, COLS = 45, RANK = 3, UNUSED_COLUMN = 17, STEPS = 200, MOST_OWNERS = 16 };

static warplog_context *context;
static warplog_dense *owners[MOST_OWNERS];
static int owner_count;

static void must(warplog_status status) {
    if (status == WARPLOG_OK) return;
    fprintf(stderr, "nmf: %s\n", warplog_last_error());
    exit(2);
}

static warplog_view create(const char *name, warplog_index rows, warplog_index cols) {
    must(warplog_pitched_create(context, name, WARPLOG_F32, rows, cols, &owners[owner_count]));
    return warplog_dense_view(owners[owner_count++]);
}

static WARPLOG_HOST_DEVICE void product_row(warplog_view a, warplog_view b, warplog_view out,
                                            warplog_index row) {
    for (warplog_index col = 0; col < out.cols; ++col)
        WARPLOG_AT(float, out, row, col) =
            (float)warplog_local_dot(warplog_row_of(a, row), warplog_column_of(b, col));
}

#ifdef __CUDACC__
static __global__ void product_kernel(warplog_view a, warplog_view b, warplog_view out) {
    product_row(a, b, out, threadIdx.x);
}
#endif

// out = a b. The library has no such operation, so warplog_watch adds it to the trace.
static void product(warplog_view a, warplog_view b, warplog_view out) {
#ifdef __CUDACC__
    if (out.space == WARPLOG_SPACE_DEVICE)
        product_kernel<<<1, out.rows, 0, (cudaStream_t)warplog_context_stream(context)>>>(a, b,
                                                                                          out);
#endif
    for (warplog_index row = 0; row < out.rows && out.space == WARPLOG_SPACE_HOST; ++row)
        product_row(a, b, out, row);
    must(warplog_watch(context, out));
}

static void update(warplog_view factor, warplog_view above, warplog_view below, bool guard) {
    if (guard) must(warplog_max(context, below, warplog_constant(1e-12), below));
    must(warplog_divide(context, above, below, above));
    must(warplog_multiply(context, factor, above, factor));
}

static void randomize(warplog_view to) {
    static float values[ROWS * COLS];
    static unsigned state = 1;
    for (warplog_index i = 0; i < warplog_count(to); ++i)
        values[i] = 0.1f + (float)((state = state * 1664525 + 1013904223) >> 16) / 65536;
    must(warplog_copy(
        context, warplog_wrap_2d("random", values, to.rows, to.cols, warplog_width_bytes(to)), to));
}

int main(int count, char **arguments) {
    bool guard = count > 1 && strcmp(arguments[1], "--guard") == 0;
    must(warplog_context_create(WARPLOG_BACKEND_AUTO, &context));
    must(warplog_open(NULL));
    warplog_view v = create("V", ROWS, COLS), wh = create("WH", ROWS, COLS);
    warplog_view w = create("W", ROWS, RANK), wt = create("W'", RANK, ROWS);
    warplog_view h = create("H", RANK, COLS), ht = create("H'", COLS, RANK);
    warplog_view wtv = create("W'V", RANK, COLS), wtwh = create("W'WH", RANK, COLS);
    warplog_view vht = create("VH'", ROWS, RANK), whht = create("WHH'", ROWS, RANK);

    randomize(w);
    randomize(h);
    product(w, h, v);
    must(warplog_zero(context, warplog_column_of(v, UNUSED_COLUMN)));
    randomize(w);
    randomize(h);

    for (int step = 0; step < STEPS; ++step) {
        must(warplog_transpose(context, w, wt));
        product(w, h, wh);
        product(wt, v, wtv);
        product(wt, wh, wtwh);
        update(h, wtv, wtwh, guard);

        must(warplog_transpose(context, h, ht));
        product(w, h, wh);
        product(v, ht, vht);
        product(wh, ht, whht);
        update(w, vht, whht, guard);
    }

    double error = 0, size = 0;
    product(w, h, wh);
    must(warplog_subtract(context, v, wh, wh));
    must(warplog_length(context, wh, &error));
    must(warplog_length(context, v, &size));
    printf("relative error after %d steps: %.3f\n", STEPS, fabs(error / size));
    must(warplog_close());
    while (owner_count) warplog_dense_destroy(owners[--owner_count]);
    warplog_context_destroy(context);
}
