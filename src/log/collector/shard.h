// Taking the frames of one shard.
#ifndef WARPLOG_COLLECTOR_SHARD_H
#define WARPLOG_COLLECTOR_SHARD_H

#include "collection.h"

// Small enough to stay in a core's cache between its copy, its check and its encoding, and
// large enough for one shard's share of a full round.
enum { STAGING_BYTES = 640 << 10 };

typedef struct shard_worker {
    _Alignas(4096) unsigned char staging[STAGING_BYTES];
    char note_texts[WARPLOG_SPILL_MAX_BYTES + 2];
    collection *all;
    store_builder *builder;
    unsigned index;
    bool is_pinned;
} shard_worker;

typedef struct shard_task {
    collected_ring *ring;
    uint32_t shard;
    uint64_t until;   // frames that start before this position
    int64_t until_ns; // and are no later than this
} shard_task;

// Stops early at a frame that is not finished, unless the ring is being swept.
void shard_drain(shard_worker *worker, const shard_task *task);

#endif
