// The state that the collector's parts share. The main thread owns it; while a round runs, workers
// read it, and each writes only the shards that it has taken.
#ifndef WARPLOG_COLLECTOR_COLLECTION_H
#define WARPLOG_COLLECTOR_COLLECTION_H

#include <inttypes.h>

#include "base/failure.h"
#include "collector.h"
#include "file/store/store.h"
#include "sites/registry.h"
#include "stop.h"

enum { MAX_RINGS = 65 }; // the host's, and one for each GPU

typedef struct collection {
    start_request start;
    store *store;
    registry sites;
    collected_ring *rings[MAX_RINGS];
    atomic_uint ring_count;

    // Records after this time are not kept. WARPLOG_STOP_ON lowers it from INT64_MAX.
    _Atomic int64_t stop_ns;
    stop_state stop;

    kept_failure failure;      // after one, nothing more is stored
    kept_failure out_of_space; // after this, records are only counted

    const collector_live_text *live;
    void *follower; // of `live`, where it is in use
    int live_fd;
} collection;

#define FOR_EACH_SHARD(all, ring, shard)                                    \
    for (collected_ring **next = (all)->rings, *ring;                       \
         next < (all)->rings + (all)->ring_count && (ring = *next); ++next) \
        for (uint32_t shard = 0; shard < ring->layout.shard_count; ++shard)

// The log's own time.
static inline int64_t collection_now_ns(const collection *all) {
    return host_time_ns() - all->start.opened_ns;
}

// Stores a note at the present time.
static inline void collection_note(collection *all, warplog_note_kind kind, int32_t device,
                                   uint64_t number, const char *name, const char *text) {
    log_note note = {.kind = kind,
                     .device = device,
                     .time_ns = collection_now_ns(all),
                     .number = (int64_t)number,
                     .name = name,
                     .text = text};
    failure_keep(&all->failure, store_add_note(all->store, &note));
}

// Stores a value of the library's own, unless it is 0.
static inline void collection_note_number(collection *all, const char *key, uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    if (number) collection_note(all, WARPLOG_NOTE_VALUE, WARPLOG_HOST, 0, key, text);
}

#endif
