// Works out how long a GPU's span took, from a coarse timer and a fine count of cycles.
#ifndef WARPLOG_COLLECTOR_SPAN_CLOCK_H
#define WARPLOG_COLLECTOR_SPAN_CLOCK_H

#include <warplog/detail/frame.h>

#include "log/channel/message.h"
#include "sites/site.h"

// The length of a cycle, which changes as a GPU heats up. It is learnt from one shard's spans, and
// starts as all zeros.
typedef struct span_clock {
    double cycle_ns;
    // An earlier span's end, with which a later one on the same SM is compared.
    uint64_t time_ns, clock;
    uint32_t launch, sm;
} span_clock;

// Replaces the timer's reading in the `duration_ns` of a frame that fits its site, which must have
// `counts_cycles`.
void span_clock_refine(span_clock *rate, gpu_clocks measured, const collected_site *site,
                       warplog_frame_header *frame);

#endif
