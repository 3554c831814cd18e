// Times the CPU back end and the Matrix Market reader, on the files given or on one that it writes.
// against_scipy.py sets SciPy's times beside these. OMP_NUM_THREADS picks the cores.
#include "support/table.h"

#include <warplog/containers.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MUST(call) must((call))

enum { ITERATIONS = 20, REPEATS = 5 };

typedef enum task { PLAIN_LOOP, PRODUCT, TRANSPOSED, SOLVE } task;

static warplog_context *cpu;

static void must(warplog_status status) {
    table_require(status == WARPLOG_OK, warplog_last_error());
}

static void write_poisson(const char *path, int side) {
    FILE *file = fopen(path, "w");
    table_require(file, path);
    int n = side * side;
    fprintf(file, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", n, n,
            5 * n - 4 * side);
    for (int col = 0; col < n; ++col) {
        int rows[] = {col - side, col % side ? col - 1 : -1, col, (col + 1) % side ? col + 1 : -1,
                      col + side};
        for (int i = 0; i < 5; ++i)
            if (rows[i] >= 0 && rows[i] < n)
                fprintf(file, "%d %d %.17g\n", rows[i] + 1, col + 1, (i == 2 ? 4 : -1) / 3.0);
    }
    table_require(fclose(file) == 0, path);
}

static void plain_loop(warplog_sparse_view a, const double *x, double *y) {
    const int *offsets = a.offsets.data, *columns = a.columns.data;
    const double *values = a.values.data;
    for (int row = 0; row < a.rows; ++row) {
        double sum = 0;
        for (int k = offsets[row]; k < offsets[row + 1]; ++k) sum += values[k] * x[columns[k]];
        y[row] = sum;
    }
}

// The shortest of a few runs.
static double time_us(task what, warplog_sparse_view a, warplog_view x, warplog_view y) {
    double best = INFINITY;
    for (int i = 0; i < REPEATS + 10000000 / (a.nnz + 1000); ++i) {
        warplog_cg_result result = {.iterations = 1};
        a.transposed = what == TRANSPOSED;
        MUST(warplog_zero(cpu, y));
        double start = table_seconds();
        if (what == PLAIN_LOOP)
            plain_loop(a, x.data, y.data);
        else if (what == SOLVE)
            MUST(warplog_cg(cpu, a, x, y, &(warplog_cg_options){.max_iterations = ITERATIONS},
                            &result));
        else
            MUST(warplog_spmv(cpu, 1, a, x, 0, y));
        best = fmin(best, 1e6 * (table_seconds() - start) / (double)result.iterations);
    }
    return best;
}

static void print_time(const char *what, const char *path, double us, const char *baseline,
                       double baseline_us) {
    char name[128];
    snprintf(name, sizeof name, "CPU %s %s", what, basename(path));
    table_print((table_row){name, "us", us, baseline, baseline_us, 0, true});
}

static void bench_file(const char *path, const char *log) {
    warplog_csr *csr = NULL;
    struct stat file;
    double read_seconds = INFINITY;
    for (int i = 0; i < 3; ++i) {
        warplog_csr_destroy(csr);
        double start = table_seconds();
        MUST(warplog_csr_read(cpu, "A", path, WARPLOG_F64, &csr));
        read_seconds = fmin(read_seconds, table_seconds() - start);
    }
    table_require(stat(path, &file) == 0, path);
    char name[128];
    snprintf(name, sizeof name, "CPU read %s", basename(path));
    table_print(
        (table_row){name, "MB/s", 1e-6 * (double)file.st_size / read_seconds, NULL, 0, 0, false});

    warplog_sparse_view a = warplog_csr_view(csr);
    table_require(a.rows == a.cols && a.offsets.type == WARPLOG_I32, "the matrix must be square");
    warplog_dense *owner;
    MUST(warplog_dense_create(cpu, "vectors", WARPLOG_F64, 3, a.rows, &owner));
    warplog_view all = warplog_dense_view(owner), x = warplog_row_of(all, 0);
    warplog_view y = warplog_row_of(all, 1), expected = warplog_row_of(all, 2);
    for (warplog_index i = 0; i < a.rows; ++i) WARPLOG_AT(double, x, i) = 1 + (double)(i % 7) / 8;
    double product_us = time_us(PRODUCT, a, x, y);
    print_time("spmv", path, product_us, "plain loop", time_us(PLAIN_LOOP, a, x, expected));
    warplog_local_subtract(y, expected, y);
    table_require(warplog_local_length(y) <= 1e-12 * warplog_local_length(expected), "the product");
    print_time("transposed", path, time_us(TRANSPOSED, a, x, y), NULL, 0);
    print_time("cg iteration", path, time_us(SOLVE, a, x, y), NULL, 0);
    MUST(warplog_open(&(warplog_options){.out = log}));
    print_time("traced spmv", path, time_us(PRODUCT, a, x, y), "untraced", product_us);
    MUST(warplog_close());
    unlink(log);
    warplog_dense_destroy(owner);
    warplog_csr_destroy(csr);
}

int main(int count, char **arguments) {
    char folder[] = "/tmp/warplog-bench-XXXXXX", log[64], own[64];
    table_begin(count, arguments);
    table_require(mkdtemp(folder), folder);
    snprintf(log, sizeof log, "%s/run.wlog", folder);
    snprintf(own, sizeof own, "%s/poisson.mtx", folder);
    MUST(warplog_context_create(WARPLOG_BACKEND_CPU, &cpu));
    bool given = false;
    for (int i = 1; i < count; ++i) {
        if (arguments[i][0] == '-') continue;
        bench_file(arguments[i], log);
        given = true;
    }
    if (!given) {
        write_poisson(own, 1000);
        bench_file(own, log);
        unlink(own);
    }
    rmdir(folder);
    warplog_context_destroy(cpu);
}
