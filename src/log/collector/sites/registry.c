// Reads sites out of a ring's table, and applies the filter to them.
#include "registry.h"

#include <stdio.h>
#include <stdlib.h>
#include <warplog/detail/description.h>

#include "log/channel/filter.h"

static void apply_filter(const registry *sites, registry_entry *entry) {
    const warplog_site *site = &entry->site->described->site;
    entry->wanted = (site->flags & WARPLOG_SITE_NOTE) ||
                    site->level >= filter_level(sites->filter, site->event);
}

static const registry_entry *enter(registry *sites, uint64_t key, const unsigned char *ring_form,
                                   uint32_t bytes) {
    sites->entries.value_bytes = sizeof(registry_entry);
    registry_entry *entry = map_get(&sites->entries, &key, sizeof key);
    if (!entry || entry->site) return entry;
    if (site_create(ring_form, bytes, &entry->site)) {
        map_remove(&sites->entries, entry);
        return NULL;
    }
    entry->id = (uint32_t)map_number(entry);
    apply_filter(sites, entry);
    return entry;
}

// The key in the hash table is also the description's checksum. Only the key is relied on: the
// store that publishes the rest of the entry can queue behind other warps' reads, and land after
// the frame of the warp that made it.
static const registry_entry *read_site(registry *sites, collected_ring *ring, unsigned worker,
                                       uint32_t index) {
    ring_site *site = &ring->sites[index];
    warplog_site_state state;
    if (ring_read(ring, worker,
                  offsetof(warplog_ring_control, progress.sites) + index * sizeof state, &state,
                  sizeof state) ||
        state.entry >= WARPLOG_SITE_ENTRIES || !state.bytes ||
        state.bytes > DESCRIPTION_MAX_BYTES ||
        state.first_word > WARPLOG_DESCRIPTION_WORDS - warplog_words_of_bytes(state.bytes) ||
        ring_read(ring, worker,
                  offsetof(warplog_ring_control, entries) + state.entry * sizeof site->entry,
                  &site->entry, sizeof site->entry))
        return NULL;
    site->entry = warplog_key_of(site->entry) | index << 2;
    site->entry_index = state.entry;
    const registry_entry *known = NULL;
    unsigned char *ring_form = malloc(state.bytes);
    if (ring_form &&
        !ring_read(ring, worker,
                   offsetof(warplog_ring_control, descriptions) + 4ull * state.first_word,
                   ring_form, state.bytes)) {
        warplog_description_writer check = {0};
        for (uint32_t i = 0; i < state.bytes; ++i) warplog_describe_byte(&check, ring_form[i]);
        if ((warplog_key_of(check.hash) | index << 2) == site->entry)
            known = enter(sites, check.hash, ring_form, state.bytes);
    }
    free(ring_form);
    return known;
}

const registry_entry *registry_learn(registry *sites, collected_ring *ring, unsigned worker,
                                     uint32_t index) {
    pthread_mutex_lock(&sites->lock);
    const registry_entry *known = ring->sites[index].known;
    if (!known) ring->sites[index].known = known = read_site(sites, ring, worker, index);
    pthread_mutex_unlock(&sites->lock);
    return known;
}

void registry_set_filter(registry *sites, const char *filter) {
    snprintf(sites->filter, sizeof sites->filter, "%s", filter);
    EACH_VALUE (registry_entry, entry, &sites->entries) apply_filter(sites, entry);
}
