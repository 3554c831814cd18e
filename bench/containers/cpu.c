// Times the CPU back end and the Matrix Market reader, on the files given or on one that it writes.
// against_scipy.py sets SciPy's times beside these. OMP_NUM_THREADS picks the cores.
#include "support/table.h"

#include <warplog/containers.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MUST(call) must((call))

enum { ITERATIONS = 20, REPEATS = 5, ROUNDS = 3 };

typedef enum task {
    PLAIN_LOOP,
    PRODUCT,
    TRANSPOSED,
    SOLVE, // on a matrix
    ADD,
    AXPY,
    DOT,
    NORM,
    ROW_SUMS,
    COLUMN_SUMS,
    TRANSPOSE,
    TASKS
} task;

static const char *const task_names[TASKS] = {
    "plain loop", "spmv", "transposed", "cg iteration", "add",      "axpy",
    "dot",        "norm", "row sums",   "column sums",  "transpose"};

typedef struct operands {
    warplog_sparse_view a;
    warplog_view x, y, out, turned, per_row, per_column;
} operands;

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

// One thread is timed by its CPU time, which other programs disturb less.
static double seconds(void) {
    const char *threads = getenv("OMP_NUM_THREADS");
    if (!threads || strcmp(threads, "1") != 0) return table_seconds();
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double time_us(task what, const operands *on) {
    warplog_cg_result result = {.iterations = 1};
    warplog_cg_options options = {.tolerance = -1, .max_iterations = ITERATIONS};
    double number;
    if (what == SOLVE) MUST(warplog_zero(cpu, on->y));
    double start = seconds();
    if (what == PLAIN_LOOP) plain_loop(on->a, on->x.data, on->out.data);
    if (what == PRODUCT) MUST(warplog_spmv(cpu, 1, on->a, on->x, 0, on->y));
    if (what == TRANSPOSED) MUST(warplog_spmv(cpu, 1, warplog_transposed(on->a), on->x, 0, on->y));
    if (what == SOLVE) MUST(warplog_cg(cpu, on->a, on->x, on->y, &options, &result));
    if (what == ADD) MUST(warplog_add(cpu, on->x, on->y, on->out));
    if (what == AXPY) MUST(warplog_add_scaled(cpu, on->out, 0.5, on->x, on->out));
    if (what == DOT) MUST(warplog_dot(cpu, on->x, on->y, &number));
    if (what == NORM) MUST(warplog_length(cpu, on->x, &number));
    if (what == ROW_SUMS) MUST(warplog_row_sums(cpu, on->x, on->per_row));
    if (what == COLUMN_SUMS) MUST(warplog_column_sums(cpu, on->x, on->per_column));
    if (what == TRANSPOSE) MUST(warplog_transpose(cpu, on->x, on->turned));
    return 1e6 * (seconds() - start) / (double)result.iterations;
}

static void print_time(const char *how, task what, const char *subject, double us,
                       const char *baseline, double baseline_us) {
    char name[128];
    snprintf(name, sizeof name, "CPU %s%s %s", how, task_names[what], subject);
    table_print((table_row){name, "us", us, baseline, baseline_us, 0, true});
}

// Prints the shortest times of some tasks, untraced and traced by turns.
static void bench_tasks(task first, task last, const operands *on, const char *subject,
                        const char *log) {
    double best[2][TASKS];
    warplog_index repeats = REPEATS + 1000000 / (on->a.nnz + on->x.rows * on->x.cols + 1000);
    for (task what = first; what <= last; ++what) best[0][what] = best[1][what] = INFINITY;
    for (int round = 0; round < 2 * ROUNDS; ++round) {
        int traced = round % 2;
        if (traced) MUST(warplog_open(&(warplog_options){.out = log}));
        for (task what = first; what <= last; ++what)
            for (warplog_index i = 0; i < (what == SOLVE ? repeats / REPEATS : repeats); ++i)
                best[traced][what] = fmin(best[traced][what], time_us(what, on));
        if (traced) MUST(warplog_close());
        unlink(log);
    }
    for (task what = first + (first == PLAIN_LOOP); what <= last; ++what) {
        print_time("", what, subject, best[0][what], what == PRODUCT ? "plain loop" : NULL,
                   what == PRODUCT ? best[0][PLAIN_LOOP] : 0);
        print_time("traced ", what, subject, best[1][what], "untraced", best[0][what]);
    }
}

static void bench_dense(warplog_element type, warplog_index rows, warplog_index cols,
                        const char *log) {
    operands on = {0};
    warplog_view *views[] = {&on.x, &on.y, &on.out, &on.turned, &on.per_row, &on.per_column};
    warplog_index shapes[][2] = {{rows, cols}, {rows, cols}, {rows, cols},
                                 {cols, rows}, {rows, 1},    {cols, 1}};
    warplog_dense *owners[6];
    for (int i = 0; i < 6; ++i) {
        MUST(warplog_dense_create(cpu, "dense", type, shapes[i][0], shapes[i][1], &owners[i]));
        MUST(warplog_fill(cpu, i + 1, *views[i] = warplog_dense_view(owners[i])));
    }
    char subject[64];
    snprintf(subject, sizeof subject, "%s %lld x %lld", warplog_element_name(type), rows, cols);
    bench_tasks(ADD, TRANSPOSE, &on, subject, log);
    for (int i = 3; i < 6; ++i) {
        double sum;
        MUST(warplog_sum(cpu, *views[i], &sum));
        table_require(sum == (double)(rows * cols), "the sums and the transpose");
    }
    for (int i = 0; i < 6; ++i) warplog_dense_destroy(owners[i]);
}

static void bench_file(const char *path, const char *log) {
    warplog_csr *csr = NULL;
    struct stat file;
    double read_seconds = INFINITY;
    for (int i = 0; i < 3; ++i) {
        warplog_csr_destroy(csr);
        double start = seconds();
        MUST(warplog_csr_read(cpu, "A", path, WARPLOG_F64, &csr));
        read_seconds = fmin(read_seconds, seconds() - start);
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
    operands on = {.a = a, .x = x, .y = y, .out = expected};
    bench_tasks(PLAIN_LOOP, SOLVE, &on, basename(path), log);
    time_us(PRODUCT, &on);
    double forward, backward; // x . A x, both ways round
    MUST(warplog_dot(cpu, x, y, &forward));
    warplog_local_subtract(y, expected, y);
    double error = 1e-12 * warplog_local_length(expected);
    table_require(warplog_local_length(y) <= error, "the product");
    time_us(TRANSPOSED, &on);
    MUST(warplog_dot(cpu, x, y, &backward));
    table_require(fabs(forward - backward) <= error * warplog_local_length(x),
                  "the transposed product");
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
        bench_dense(WARPLOG_F64, 3000, 3000, log);
        bench_dense(WARPLOG_F32, 3000000, 3, log);
    }
    rmdir(folder);
    warplog_context_destroy(cpu);
}
