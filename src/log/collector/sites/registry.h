// The sites of all rings. One site that logs from several rings is one entry.
#ifndef WARPLOG_COLLECTOR_REGISTRY_H
#define WARPLOG_COLLECTOR_REGISTRY_H

#include <pthread.h>

#include "base/map.h"
#include "log/collector/ring.h"
#include "site.h"

typedef struct registry_entry {
    uint32_t id;
    bool wanted; // by the filter
    collected_site *site;
} registry_entry;

typedef struct registry {
    pthread_mutex_t lock;
    char filter[MESSAGE_TEXT_BYTES];
    map entries; // from the hashes of descriptions
} registry;

// Reads a site that has a frame or a count in `ring`, and so is complete there. NULL if it is
// unsound. `index` is below WARPLOG_MAX_SITES. Any worker may call it.
const registry_entry *registry_learn(registry *sites, collected_ring *ring, unsigned worker,
                                     uint32_t index);

static inline const registry_entry *registry_find(registry *sites, collected_ring *ring,
                                                  unsigned worker, uint32_t index) {
    const registry_entry *known =
        atomic_load_explicit(&ring->sites[index].known, memory_order_acquire);
    return known ? known : registry_learn(sites, ring, worker, index);
}

// No worker may be running.
void registry_set_filter(registry *sites, const char *filter);

#endif
