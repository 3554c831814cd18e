// Sample logs with known contents, from which the golden files were made.
#ifndef WARPLOG_TESTS_VARIED_LOG_H
#define WARPLOG_TESTS_VARIED_LOG_H

#include "sample_log.h"

// The example of docs/format.md.
void write_tiny_log(const char *path);

// A small crashed log with every kind of type, value and note, and every form of column and plane.
// `rounds` repeats its records; with `keep_bytes` the early ones are discarded.
void write_varied_log(const char *path, int rounds, uint64_t keep_bytes);

// Chunks of lone records, of which the last has packed columns with blocks of many widths.
void write_packed_log(const char *path);

#endif
