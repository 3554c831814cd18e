// The one table that all benchmarks print their figures in.
#ifndef WARPLOG_BENCH_TABLE_H
#define WARPLOG_BENCH_TABLE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct table_row {
    const char *name;
    const char *unit; // a rate such as "M/s", or a cost such as "us"
    double warplog;
    const char *baseline_name; // NULL for none
    double baseline;           // from the same run, in the same unit
    double floor;              // the hardware's limit in the same unit, or 0
    bool lower_is_better;
} table_row;

// Takes a program's arguments: with --json, each row is a JSON object on a line of its own.
void table_begin(int argc, char **argv);

// Whether the arguments name this part of the program, or no part at all.
bool table_wants(const char *part);

// Prints a row, with the ratio by which warplog is better than the baseline.
void table_print(table_row row);

// Ends the program with status 1 unless a result is right.
void table_require(bool right, const char *what);

double table_seconds(void);

#ifdef __cplusplus
}
#endif

#endif
