// Finds the streams that may have a scope around a kernel's record, without trying every stream.
#ifndef WARPLOG_FORMAT_SCOPE_INDEX_H
#define WARPLOG_FORMAT_SCOPE_INDEX_H

#include "scope_list.h"

// Both ends are included.
typedef struct scope_bounds {
    int64_t low, high;
} scope_bounds;

// A scope's launches are those that may run in it: the ids between its marks, or all up to its end
// if it holds only graphs.
typedef struct scope_box {
    scope_bounds kinds, times_ns, launches;
} scope_box;

static inline int64_t scope_kind(int32_t device, bool captured) {
    return 2 * (int64_t)device + captured;
}

typedef struct stream_search stream_search;
struct stream_search {
    const scope_set *set;
    scope_box box;
    // Takes a place in the set's `streams`. It may narrow the search through the members below.
    void (*visit)(stream_search *search, uint32_t stream);
    uint32_t first_stream, end_stream;
    const agreement *so_far; // unless it is NULL, scopes that cannot change it need no visit
};

// Visits at least each stream with a scope that overlaps the box: in any order, and perhaps twice.
void scope_index_search(stream_search *search);

#endif
