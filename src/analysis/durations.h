// The exact percentiles of spans' durations, from a count of each distinct one.
#ifndef WARPLOG_ANALYSIS_DURATIONS_H
#define WARPLOG_ANALYSIS_DURATIONS_H

#include <warplog/analysis.h>

#include "base/map.h"
#include "base/span_fields.h"

// It starts as all zeros.
typedef struct durations {
    warplog_span_stats shown;
    map counts;
} durations;

// Each gives false without memory. The first needs the span's duration and count decoded.
bool durations_add(durations *to, const span_fields *own, const warplog_batch *batch,
                   uint32_t first_row, uint32_t rows);
bool durations_merge(durations *into, const durations *other);

// Works out `shown`, and frees the rest.
void durations_finish(durations *of);

#endif
