// Logging from host threads, against fprintf of the same values to a file.
#include <pthread.h>
#include <stdio.h>
#include <support/table.h>
#include <time.h>
#include <unistd.h>

#include "logs.h"

enum { RECORDS = 1 << 22, MOST_THREADS = 8 };

static FILE *file;

static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static void *write_records(void *count) {
    for (unsigned i = 0; i < *(const unsigned *)count; ++i) {
        float x = random_float(2 * i), y = random_float(2 * i + 1);
        if (file)
            fprintf(file, "%u %g %g\n", i, x, y);
        else
            WARPLOG_INFO("bench", i, x, y);
    }
    return NULL;
}

typedef struct timing {
    double cost_ns; // a record, in the first thread's own time
    double rate;    // millions a second, until all is in the file
} timing;

static timing time_threads(unsigned threads, bool logs) {
    unsigned count = logs ? RECORDS : RECORDS / 16;
    pthread_t others[MOST_THREADS];
    if (logs) open_log(NULL);
    file = logs ? NULL : fopen(log_path(), "w");
    double start = table_seconds(), used = thread_seconds();
    for (unsigned t = 1; t < threads; ++t)
        table_require(!pthread_create(&others[t], NULL, write_records, &count), "a thread");
    write_records(&count);
    used = thread_seconds() - used;
    for (unsigned t = 1; t < threads; ++t) pthread_join(others[t], NULL);
    if (file) fclose(file);
    require_ok(warplog_flush());
    timing found = {used / count * 1e9, (double)threads * count / (table_seconds() - start) / 1e6};
    if (logs)
        close_and_check((uint64_t)threads * count, threads * (count * (count - 1ull) / 2));
    else
        table_require(count_lines(log_path()) == (uint64_t)threads * count && !unlink(log_path()),
                      "fprintf's lines");
    return found;
}

int main(int argc, char **argv) {
    table_begin(argc, argv);
    timing logged = time_threads(1, true), printed = time_threads(1, false);
    table_print(
        (table_row){"a host record", "ns", logged.cost_ns, "fprintf", printed.cost_ns, 0, true});
    table_print((table_row){"to a file, 1 host thread", "M/s", logged.rate, "fprintf", printed.rate,
                            0, false});
    logged = time_threads(MOST_THREADS, true);
    printed = time_threads(MOST_THREADS, false);
    table_print((table_row){"to a file, 8 host threads", "M/s", logged.rate, "fprintf",
                            printed.rate, 0, false});
    table_print(
        (table_row){"open and close, no GPU", "ms", open_and_close_ms(5), NULL, 0, 0, true});
    open_log(NULL);
    table_print((table_row){"idle collector, no GPU", "% core", idle_collector_percent(), NULL, 0,
                            0, true});
    close_and_check(0, 0);
    return 0;
}
