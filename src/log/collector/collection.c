#include "collection.h"

#include <stdio.h>

bool collection_fail(collection *all, warplog_status status) {
    if (!status) return false;
    pthread_mutex_lock(&all->failure_lock);
    if (!all->failure) {
        snprintf(all->failure_text, sizeof all->failure_text, "%s", warplog_last_error());
        all->failure = status;
    }
    pthread_mutex_unlock(&all->failure_lock);
    return true;
}

void collection_note(collection *all, store_note_kind kind, int32_t device, uint64_t number,
                     const char *name, const char *text) {
    store_note note = {.kind = kind,
                       .device = device,
                       .time_ns = collection_now_ns(all),
                       .number = (int64_t)number,
                       .name = name,
                       .text = text};
    collection_fail(all, store_add_note(all->store, &note));
}
