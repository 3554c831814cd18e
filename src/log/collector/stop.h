// WARPLOG_STOP_ON: finding the record at which the recording stops.
//
// Workers set aside a copy of each frame that may be a cause, and from then on of each operation.
// These candidates are written as a small log of their own for warplog_check, so that the stop
// excuses and names a value exactly as `logdump check` does.
#ifndef WARPLOG_COLLECTOR_STOP_H
#define WARPLOG_COLLECTOR_STOP_H

#include <warplog/analysis.h>

#include "base/text.h"
#include "sites/registry.h"

typedef struct collection collection;

typedef struct stop_candidate {
    const registry_entry *site;
    int32_t device;
    int64_t time_ns;
    size_t offset; // of its frame
} stop_candidate;

typedef struct stop_candidates {
    ARRAY_OF(stop_candidate) list;
    warplog_text frames;
    int64_t earliest_ns; // if there are any
} stop_candidates;

typedef struct stop_state {
    char *allow_inf, *allow_nan;
    atomic_bool has_begun; // a frame has been set aside
    bool is_noted;
    stop_candidates of_worker[MAX_WORKERS];
    warplog_check_result *check;
} stop_state;

// Keeps a setting of the program's, if it is one that the stop needs.
void stop_take_setting(stop_state *stop, const char *name, const char *text);

// Looks at a frame that is being stored. Where nothing can excuse it, it stops the recording at
// once.
void stop_watch(collection *all, unsigned worker, const registry_entry *site, int32_t device,
                int64_t time_ns, warplog_frame_header *frame);

// No worker may be running for the rest.

// The time of the earliest candidate that is yet to be checked, or INT64_MAX.
int64_t stop_earliest_unchecked_ns(const stop_state *stop);

// Checks the candidates, and notes the stop if one is a cause. It first calls `catch_up`, which
// drains the rings, since what led up to a candidate may lie in another shard.
void stop_check(collection *all, void (*catch_up)(collection *));

#endif
