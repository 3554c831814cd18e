// The same sites, compiled as C, as C++ and as device code.
#ifndef WARPLOG_TESTS_VALUES_H
#define WARPLOG_TESTS_VALUES_H

#include <warplog/warplog.h>

WARPLOG_BEGIN_C

enum { SAMPLE_WORDS = 10000 };

// What the sites cannot know at compile time.
typedef struct samples {
    int words[SAMPLE_WORDS]; // each its own index
    char unterminated[4];    // "abcd"
    int evaluations;         // 0
    int three;
} samples;

// Logs the samples with the compiler that built the test, and waits for that.
void log_samples(const samples *given);

WARPLOG_END_C

#endif
