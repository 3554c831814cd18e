// Where each span goes on a timeline: its lane, and times at which a lane's spans nest exactly. A
// viewer drops a slice that crosses another on its lane.
#ifndef WARPLOG_EXPORT_SPAN_LAYOUT_H
#define WARPLOG_EXPORT_SPAN_LAYOUT_H

#include "query/source.h"

typedef struct span_lane {
    const warplog_file *file;
    int32_t device;
    uint32_t sm;
    uint32_t slot;    // blocks that are on one SM at once have different ones
    uint32_t warp;    // in its block; on the host, the thread's id
    uint32_t overlap; // above 0 for spans that cross those of the lanes before
} span_lane;

typedef struct placed_span {
    int64_t begin_ns, end_ns;
    size_t lane;
    bool is_sum; // it has no one stretch, and stands at its end

    // For the layout itself.
    span_lane where;
    int64_t time_ns, duration_ns;
    uint64_t order, launch, block, clock, cycles;
    uint32_t row_lane;
    size_t stay; // the time that its block spent on its SM
    const struct placed_span *outer;
} placed_span;

typedef struct span_layout {
    ARRAY_OF(placed_span) spans;
    ARRAY_OF(span_lane) lanes; // in the order of their members
} span_layout;

// Reads all the spans that the source takes, which also takes a failure.
void span_layout_make(span_layout *layout, warplog_source *log);
void span_layout_free(span_layout *layout);

// NULL for a record that is no span. Any thread may call it.
const placed_span *span_layout_find(const span_layout *layout, const warplog_record *record);

static inline bool lanes_share_sm(const span_lane *a, const span_lane *b) {
    return a->file == b->file && a->device == b->device && a->sm == b->sm;
}

#endif
