// Durations are whole nanoseconds and repeat often, so their counts take far less room than they.
#include "durations.h"

#include "base/memory.h"

typedef struct duration_count {
    uint64_t duration_ns, count;
} duration_count;

static bool add_count(durations *to, duration_count added) {
    to->counts.value_bytes = sizeof added;
    duration_count *own = map_get(&to->counts, &added.duration_ns, sizeof added.duration_ns);
    if (!own) return false;
    *own = (duration_count){added.duration_ns, own->count + added.count};
    to->shown.count += added.count;
    return true;
}

bool durations_add(durations *to, const span_fields *own, const warplog_batch *batch,
                   uint32_t first_row, uint32_t rows) {
    const uint64_t *durations_ns = batch->columns[own->duration].data;
    const uint64_t *stretches = own->count < 0 ? NULL : batch->columns[own->count].data;
    for (uint32_t row = first_row; row < first_row + rows; ++row) {
        if (!add_count(to, (duration_count){durations_ns[row], 1})) return false;
        to->shown.stretches += stretches ? stretches[row] : 1;
    }
    return true;
}

bool durations_merge(durations *into, const durations *other) {
    into->shown.stretches += other->shown.stretches;
    EACH_VALUE (const duration_count, each, &other->counts) {
        if (!add_count(into, *each)) return false;
    }
    return true;
}

static int compare_durations(const void *left, const void *right) {
    ORDER_BY(((const duration_count *)left)->duration_ns,
             ((const duration_count *)right)->duration_ns);
    return 0;
}

void durations_finish(durations *of) {
    warplog_span_stats *shown = &of->shown;
    uint64_t median_rank = shown->count - shown->count / 2;
    uint64_t p99_rank = shown->count - shown->count / 100, shorter = 0;
    map_sort(&of->counts, compare_durations);
    EACH_VALUE (const duration_count, each, &of->counts) {
        if (shorter < median_rank) shown->median_ns = each->duration_ns;
        if (shorter < p99_rank) shown->p99_ns = each->duration_ns;
        shorter += each->count;
        shown->total_ns += (double)each->duration_ns * (double)each->count;
    }
    map_free(&of->counts);
}
