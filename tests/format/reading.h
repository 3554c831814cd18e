// What the format's tests share.
#ifndef WARPLOG_TESTS_READING_H
#define WARPLOG_TESTS_READING_H

#include <support/shell.h>

#include "sample_log.h"

// These fail the test where the library fails.
warplog_reader *open_log(const char *path);
warplog_cursor *open_cursor(warplog_reader *reader, const warplog_query *query);

// Runs a cursor as far as it goes. Its records must be those of sample_add_steps, in rising order,
// or notes.
typedef struct steps_seen {
    uint64_t count, notes;
    int64_t first, last; // -1 if there is none
} steps_seen;
steps_seen follow_steps(warplog_cursor *cursor);
steps_seen read_steps(warplog_reader *reader, const warplog_query *query);

// A seeded number below `bound`.
uint64_t random_below(uint64_t *seed, uint64_t bound);

uint64_t file_bytes(const char *path);

#endif
