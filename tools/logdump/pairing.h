// Pairs the records of two runs as they come. A warp's records wait and are paired together, for as
// long as both runs group its lanes alike.
#ifndef LOGDUMP_PAIRING_H
#define LOGDUMP_PAIRING_H

#include "map.h"
#include "output.h"

// The records of one key and lane are paired in the order in which they come. It has no padding.
typedef struct lineage {
    uint32_t rank, identity;
    uint64_t parts[4];
    uint64_t lane; // 0; the pairing's own
} lineage;

// Set the first three members. The groups last for the call.
typedef struct pairing {
    void *context;
    void (*pair)(void *context, const warplog_group *first,
                 const warplog_group *second); // same lanes
    void (*leave)(void *context, int run, const warplog_group *alone, int64_t near_ns);
    map queues;
    uint64_t waiting[2];
    bool has_ended[2];
    int64_t paired_ns; // of the latest pair, by the first run's clock, as `near_ns` is
} pairing;

void pairing_start(pairing *p);
void pairing_offer(pairing *p, int run, lineage key, const warplog_group *group);

// Leaves all that still waits.
void pairing_finish(pairing *p);

#endif
