// The collector's side of one ring, wherever its memory is.
#ifndef WARPLOG_COLLECTOR_RING_H
#define WARPLOG_COLLECTOR_RING_H

#include <stdatomic.h>
#include <warplog/detail/ring.h>

#include "device_memory.h"
#include "log/channel/message.h"
#include "log/channel/shared_memory.h"
#include "span_clock.h"

// Workers write these for every frame, so they share no pair of cache lines.
typedef struct ring_shard {
    _Alignas(128) uint64_t tail;
    uint64_t highest_head;     // of a mirrored head
    uint64_t goal;             // the position that the present drain must reach
    int64_t blocked_since_ns;  // when a hole first stopped it at `tail`, or 0
    uint64_t unfinished_bytes; // passed over, and not yet noted
    int64_t latest_ns;         // of its frames
    int64_t floor_ns;          // the same, when the clocks were last compared
    span_clock spans;
} ring_shard;

// One of the ring's sites, once the collector has met it.
typedef struct ring_site {
    const struct registry_entry *_Atomic known;
    uint64_t entry;       // its word in the hash table, less the state
    uint32_t entry_index; // and where that is
    bool switched_off;
    uint64_t offered_while_wanted;
    uint64_t noted_dropped, noted_suppressed;
} ring_site;

typedef struct collected_ring {
    warplog_ring_progress progress; // as of the last look; first, so that it starts a page
    int32_t device;
    ring_request layout;
    shared_memory shared;
    device_memory *on_device; // NULL for a ring in `shared`
    warplog_feedback *feedback;
    uint32_t site_count;
    bool sweeping;                     // holes are passed over, not waited for
    _Atomic uint64_t unstored_records; // in sound frames, but with no sound site or no disk space
    uint64_t noted_without_site, noted_dropped_notes, noted_given_up_bytes;
    ring_shard shards[WARPLOG_MAX_SHARDS];
    ring_site sites[WARPLOG_MAX_SITES];
} collected_ring;

// Rings last until the collector exits.
warplog_status ring_open(const message *request, collected_ring **ring);

// `offset` counts from the ring's control.
warplog_status ring_read(collected_ring *ring, unsigned worker, uint64_t offset, void *to,
                         size_t bytes);

// Brings `progress` and `site_count` up to date. No worker may be running.
warplog_status ring_look(collected_ring *ring);

// Tells writers to skip a known site, or to stop skipping it. No worker may be running.
warplog_status ring_switch_site(collected_ring *ring, uint32_t index, bool off);

// The bytes of a shard that were reserved, as of the last look, and are not yet taken.
uint64_t ring_backlog(const collected_ring *ring, uint32_t shard);

#endif
