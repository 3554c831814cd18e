// Times check on logs of operations in $TMPDIR: clean ones, and ones in which a NaN is copied to
// ever more buffers that all stay bad, or that cross each other. Usage: bench_check [--json]
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <warplog/analysis.h>
#include <warplog/containers.h>

#include <support/table.h>

enum { LENGTH = 4 };
typedef enum direction { ROWS, COLUMNS, CROSSING } direction;

static char path[4096];

static void remove_log(void) {
    unlink(path);
}

// Copies one vector to each row, or each column, of a matrix, and then reads each of those. To
// cross them, it copies to each row and then to each column.
static void write_log(long buffers, bool is_bad, direction along) {
    long length = along == CROSSING ? buffers : LENGTH;
    float *matrix = calloc((size_t)(buffers * length), sizeof *matrix);
    float *source = malloc((size_t)length * sizeof *source);
    table_require(matrix && source, "no memory");
    for (long i = 0; i < length; ++i) source[i] = (float)(i != 2 || !is_bad);
    warplog_context *cpu = NULL;
    table_require(!warplog_open(&(warplog_options){.out = path}) &&
                      !warplog_context_create(WARPLOG_BACKEND_CPU, &cpu),
                  "cannot start the log");
    warplog_view from = warplog_wrap_vector("source", source, length);
    warplog_view all = along == COLUMNS
                           ? warplog_wrap_2d("matrix", matrix, length, buffers, 4 * buffers)
                           : warplog_wrap_2d("matrix", matrix, buffers, length, 4 * length);
    warplog_divide(cpu, from, from, from);
    for (long i = 0; i < 2 * buffers; ++i) {
        long at = i * 7919 % buffers; // in no order of address
        bool is_column = along == COLUMNS || (along == CROSSING && i >= buffers);
        warplog_view buffer = is_column ? warplog_column_of(all, at) : warplog_row_of(all, at);
        if (i < buffers || along == CROSSING)
            warplog_copy(cpu, from, buffer);
        else
            warplog_sum(cpu, buffer, &(double){0});
    }
    warplog_context_destroy(cpu);
    table_require(!warplog_close(), "cannot finish the log");
    free(matrix);
    free(source);
}

static bool checks_right(long buffers, bool is_bad) {
    warplog_source *log;
    warplog_check_result *result;
    if (warplog_source_open(&(const char *){path}, 1, &(warplog_query){.threads = 1}, NULL, &log) ||
        warplog_check(log, NULL, &result))
        return false;
    return is_bad ? result->finding_count == 1 &&
                        result->findings[0]->spread.count == 2 * (uint64_t)buffers
                  : result->verdict == WARPLOG_CLEAN;
}

static void time_check(const char *what, long buffers, bool is_bad, direction along) {
    write_log(buffers, is_bad, along);
    fflush(stdout);
    pid_t child = fork();
    if (!child) _exit(!checks_right(buffers, is_bad));
    int status = -1;
    struct rusage usage = {0};
    wait4(child, &status, 0, &usage);
    table_require(status == 0, what);
    double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    char name[96];
    snprintf(name, sizeof name, "check, %ld %s", buffers, what);
    table_print((table_row){
        .name = name, .unit = "M operations/CPU s", .warplog = 2e-6 * (double)buffers / seconds});
    table_print((table_row){.name = name,
                            .unit = "MiB",
                            .warplog = (double)usage.ru_maxrss / 1024,
                            .lower_is_better = true});
    remove_log();
}

int main(int argc, char **argv) {
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/warplog-bench-%d.wlog", folder ? folder : P_tmpdir, getpid());
    table_begin(argc, argv);
    atexit(remove_log);
    time_check("clean rows", 1000000, false, ROWS);
    for (long buffers = 250000; buffers <= 1000000; buffers *= 2)
        time_check("bad rows", buffers, true, ROWS);
    time_check("bad columns", 1000000, true, COLUMNS);
    for (long buffers = 1000; buffers <= 4000; buffers *= 2)
        time_check("bad rows, and as many columns", buffers, true, CROSSING);
    return 0;
}
