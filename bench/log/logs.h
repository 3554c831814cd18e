// What the logging benchmarks share: a log in tmpfs, and the check of what reached it.
#ifndef WARPLOG_BENCH_LOGS_H
#define WARPLOG_BENCH_LOGS_H

#include <stdint.h>
#include <warplog/warplog.h>

WARPLOG_BEGIN_C

// Uniform in [0, 1), with 24 random bits.
WARPLOG_DETAIL_PURE float random_float(unsigned seed) {
    unsigned mixed = seed * 0x9e3779b1u;
    mixed = (mixed ^ mixed >> 16) * 0x21f0aaadu;
    mixed = (mixed ^ mixed >> 15) * 0x735a2d97u;
    return (float)(mixed >> 8) / (1 << 24);
}

const char *log_path(void);
void require_ok(warplog_status status);

// With the default settings, but for `ring` where that is not NULL.
void open_log(const char *ring);

// Requires a whole log with this many records, whose first fields add up to `index_sum`. Removes
// it, and returns its size in bytes.
uint64_t close_and_check(uint64_t records, uint64_t index_sum);

// The rate at which write() fills a new file in tmpfs. More threads do not raise it: they take
// turns.
double file_bytes_a_second(void);

uint64_t count_lines(const char *path);

// The share of a core that the open log's collector takes over two seconds.
double idle_collector_percent(void);

// The longest of several waits, in a new log, from `write_one` until a reader sees the record. Each
// is followed by `release`, for a writer that hangs meanwhile.
double longest_wait_for_a_record_ms(void (*write_one)(void), void (*release)(void));

// The median.
double open_and_close_ms(int repeats);

WARPLOG_END_C

#endif
