// A program with bugs to order, for logdump to find: logdump_subject BACKEND FAULT.
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warplog/containers.h>

enum { COUNT = 1000 };

static warplog_context *context;
static warplog_dense *owners[8];
static size_t owner_count;

static void must(warplog_status status) {
    if (status == WARPLOG_OK) return;
    fprintf(stderr, "%s\n", warplog_last_error());
    exit(70);
}

static warplog_view make_vector(const char *name, const double *values, warplog_index count) {
    warplog_dense **owner = &owners[owner_count++];
    must(values
             ? warplog_dense_clone(context, name, warplog_wrap_vector("host", values, count), owner)
             : warplog_vector_create(context, name, WARPLOG_F64, count, owner));
    return warplog_dense_view(*owner);
}

// With `zero_at` inside the vector, operation 3 divides 0 by 0 there and operation 5 hides it.
static void run_pipeline(int zero_at, int nudged_at) {
    static double values[COUNT];
    for (int i = 0; i < COUNT; ++i) values[i] = i == zero_at ? 0 : 1 + sin(i) / 2;
    warplog_view x = make_vector("x", values, COUNT), y = make_vector("y", NULL, COUNT);
    warplog_view z = make_vector("z", NULL, COUNT);
    must(warplog_scale(context, 2.0, x, y));
    must(warplog_divide(context, x, y, z));
    must(warplog_add(context, z, x, y));
    must(warplog_max(context, y, warplog_constant(0), z));
    if (nudged_at >= 0) values[nudged_at] = nextafter(values[nudged_at], 2);
    must(warplog_copy(context, warplog_wrap_vector("host", values, COUNT), x));
    double total = 0;
    must(warplog_dot(context, x, z, &total));
}

static void solve(int last_column, double last_value) {
    int offsets[] = {0, 1, 2}, columns[] = {0, last_column};
    double values[] = {1, last_value}, ones[] = {1, 1};
    warplog_view parts[] = {warplog_wrap_vector("offsets", offsets, 3),
                            warplog_wrap_vector("columns", columns, 2),
                            warplog_wrap_vector("values", values, 2)};
    for (int i = 0; i < 3; ++i) {
        must(warplog_dense_clone(context, parts[i].name, parts[i], &owners[owner_count]));
        parts[i] = warplog_dense_view(owners[owner_count++]);
    }
    warplog_csr *a = NULL;
    must(warplog_csr_wrap("A", 2, parts[0], parts[1], parts[2], &a));
    warplog_cg_result result;
    warplog_cg(context, warplog_csr_view(a), make_vector("b", ones, 2), make_vector("x", NULL, 2),
               NULL, &result);
    warplog_csr_destroy(a);
}

static void stray(void) {
    double values[10] = {0};
    warplog_view view = warplog_wrap_vector("small", values, 10);
    for (int i = 10009; i >= 0; --i) WARPLOG_AT(double, view, i) = i;
}

#define PAIR(name, first, second) warplog_wrap_vector(name, ((double[]){first, second}), 2)

// Each has an infinity in "mask", and then another, unrelated one.
static void stand_beside_a_mask(const char *how) {
    warplog_view mask = PAIR("mask", -INFINITY, 0), scores = PAIR("scores", 1, 1e308);
    double sum;
    if (!strcmp(how, "after_sum")) {
        must(warplog_sum(context, mask, &sum));
        must(warplog_divide(context, scores, PAIR("zeros", 0, 1), scores));
        return;
    }
    must(warplog_add(context, scores, mask, scores));
    if (!strcmp(how, "overflow")) must(warplog_scale(context, 10.0, scores, scores));
    if (!strcmp(how, "watched")) must(warplog_watch(context, PAIR("other", NAN, 1)));
    if (!strcmp(how, "rewritten")) WARPLOG_AT(double, scores, 1) = INFINITY;
    must(warplog_negate(context, scores, scores));
}

static void keep_going_after_a_nan(void) {
    WARPLOG_INFO("bad", (double)NAN);
    for (int i = 0; i < 100; ++i, usleep(10000)) WARPLOG_INFO("tick", i);
}

// Fails in the run whose number, counted in a file, is 3.
static void fail_third_time(void) {
    FILE *count = fopen("count", "a");
    if (!count) abort();
    fputc('.', count);
    long run = ftell(count);
    fclose(count);
    WARPLOG_INFO("attempt", run);
    WARPLOG_CHECK(run != 3, run);
}

static void wait_for_ever(bool is_stubborn) {
    if (is_stubborn) signal(SIGTERM, SIG_IGN);
    for (int i = 0; i < 12; ++i) {
        WARPLOG_INFO("working", i);
        usleep(50000);
    }
    WARPLOG_INFO("waiting");
    warplog_flush();
    puts("ready");
    fflush(stdout);
    sleep(100);
}

int main(int argc, char **argv) {
    if (argc != 3) return 64;
    must(warplog_open(NULL));
    must(warplog_context_create(
        strcmp(argv[1], "cuda") ? WARPLOG_BACKEND_CPU : WARPLOG_BACKEND_CUDA, &context));
#define IS(name) (strcmp(argv[2], name) == 0)
    if (IS("none") || IS("nan") || IS("bit"))
        run_pipeline(IS("nan") ? 7 : -1, IS("bit") ? 500 : -1);
    if (IS("column") || IS("indefinite")) solve(IS("column") ? 2 : 1, IS("column") ? 1 : -3);
    if (IS("stray")) stray();
    if (!strncmp(argv[2], "mask=", 5)) stand_beside_a_mask(argv[2] + 5);
    if (IS("busy")) keep_going_after_a_nan();
    if (IS("flaky")) fail_third_time();
    if (IS("hang") || IS("stubborn")) wait_for_ever(IS("stubborn"));
    if (IS("printf") || IS("abort")) WARPLOG_PRINTF("%s\t%5.2f\n", "two", 2.0);
    if (IS("abort")) abort();
    while (owner_count) warplog_dense_destroy(owners[--owner_count]);
    warplog_context_destroy(context);
    return warplog_close() != WARPLOG_OK;
}
