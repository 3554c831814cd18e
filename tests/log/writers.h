// What log_program logs with: host threads in one build, a GPU in the other.
#ifndef WARPLOG_TESTS_WRITERS_H
#define WARPLOG_TESTS_WRITERS_H

#include <warplog/warplog.h>

#include <stdbool.h>

WARPLOG_BEGIN_C

enum { HOST_THREADS = 8, BLOCK_THREADS = 256, WIDE_WORDS = 8000 };

// The two floats that go with index `i` in a "burst" record.
WARPLOG_DETAIL_PURE float burst_value(unsigned i, unsigned which) {
    unsigned mixed = (2 * i + which) * 2654435761u;
    return (float)((mixed ^ mixed >> 15) * 2246822519u >> 8) / (1 << 24);
}

// Logs "burst" for `count` indices from `first`. Host thread t takes those that are t modulo
// HOST_THREADS; a GPU takes one a thread, and is not waited for.
void write_burst(unsigned first, unsigned count);

// Logs "wide" for `count` indices, all to one shard: WIDE_WORDS - i % 7 words, each its own index.
void write_wide(unsigned count);

// Logs the events "detail" (debug), "noisy", "alarm" (warn) and "fine" (trace), `count` times each.
void write_levels(unsigned count);

// Logs one "odd" record, a NaN or an error.
void write_odd(bool error);

// Scopes of the calling thread or of the GPU's stream, and one "scoped" record that falls in them.
void begin_scope(const char *name, unsigned number);
void end_scope(void);
void write_scoped(unsigned i);

// Starts a record that is never finished.
void write_hole(void);

// Logs a burst of BLOCK_THREADS, and then: "illegal", "trap", "assert", "check" or "spin".
void write_then(const char *what);

void wait_for_writers(void);
void reset_device(void);

WARPLOG_END_C

#endif
