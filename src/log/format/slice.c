#include "slice.h"

#include <stdlib.h>
#include <string.h>

#include "batch.h"

typedef struct sort_item {
    int64_t time_ns;
    uint64_t order;
    const warplog_group *group;
} sort_item;

static bool key_is_before(group_key a, group_key b) {
    if (a.time_ns != b.time_ns) return a.time_ns < b.time_ns;
    return a.file != b.file ? a.file < b.file : a.order < b.order;
}

// ---- Sorting one chunk's groups ----

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };

static inline uint64_t sort_key(const sort_item *item, bool by_time) {
    return by_time ? (uint64_t)item->time_ns ^ UINT64_C(1) << 63 : item->order;
}

// A stable radix sort of the loader's items, over only the bits in which they differ.
static inline void sort_items(slice_loader *loader, bool by_time) {
    size_t count = loader->item_count;
    uint64_t least = UINT64_MAX, most = 0;
    bool sorted = true;
    for (size_t i = 0; i < count; ++i) {
        uint64_t key = sort_key(&loader->items[i], by_time);
        sorted &= key >= most;
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    for (int shift = 0; !sorted && shift < 64 && (most - least) >> shift; shift += DIGIT_BITS) {
        sort_item *from = loader->items, *to = loader->spare_items;
        uint32_t places[DIGITS] = {0};
        for (size_t i = 0; i < count; ++i)
            places[(sort_key(&from[i], by_time) - least) >> shift & (DIGITS - 1)] += 1;
        for (uint32_t digit = 0, sum = 0; digit < DIGITS; ++digit) {
            sum += places[digit];
            places[digit] = sum - places[digit];
        }
        for (size_t i = 0; i < count; ++i)
            to[places[(sort_key(&from[i], by_time) - least) >> shift & (DIGITS - 1)]++] = from[i];
        loader->items = to;
        loader->spare_items = from;
    }
}

// The keys from `first` up to `last`, with or without `first` itself.
typedef struct key_window {
    group_key first, last;
    bool after_first;
} key_window;

static bool in_window(const key_window *window, group_key key) {
    return (window->after_first ? key_is_before(window->first, key)
                                : !key_is_before(key, window->first)) &&
           !key_is_before(window->last, key);
}

// Sorts the batches' groups that are in the window, and sets `item_count`. NULL without memory.
static const sort_item *sort_groups(slice_loader *loader, int64_t flip, const key_window *window) {
    size_t count = 1;
    for (size_t i = 0; i < loader->batch_count; ++i) count += loader->batches[i]->group_count;
    if (!wlog_reserve(&loader->sort_space, &loader->sort_room, 2 * count, sizeof(sort_item)))
        return NULL;
    loader->items = loader->sort_space;
    loader->spare_items = loader->sort_space + count;
    count = 0;
    for (size_t i = 0; i < loader->batch_count; ++i) {
        const warplog_batch *batch = loader->batches[i];
        for (uint32_t j = 0; j < batch->group_count; ++j) {
            const warplog_group *group = &batch->groups[flip ? batch->group_count - 1 - j : j];
            group_key key = key_of_group(group, flip);
            loader->items[count] = (sort_item){key.time_ns, key.order, group};
            count += !window || in_window(window, key);
        }
    }
    loader->item_count = count;
    sort_items(loader, false);
    sort_items(loader, true);
    return loader->items;
}

// ---- Slices ----

static bool gather_batch(void *context, unsigned worker, const warplog_batch *batch) {
    slice_loader *loader = context;
    (void)worker;
    if (!wlog_reserve(&loader->batches, &loader->batch_room, loader->batch_count + 1, sizeof batch))
        return false;
    loader->batches[loader->batch_count++] = batch;
    return true;
}

// Ends the window early if the batches are over their share, and returns whether it did.
static bool narrow_window(slice_loader *loader, int64_t flip, key_window *window,
                          size_t share_bytes) {
    size_t bytes = 0, groups = 0;
    for (size_t i = 0; i < loader->batch_count; ++i) {
        bytes += batch_bytes(loader->batches[i]);
        groups += loader->batches[i]->group_count;
    }
    if (bytes <= share_bytes) return false;
    const sort_item *sorted = sort_groups(loader, flip, window);
    size_t last = groups * share_bytes / bytes;
    if (!sorted || last + 1 >= loader->item_count) return false;
    window->last = key_of_group(sorted[last].group, flip);
    return true;
}

// Replaces the batches with copies in `arena` of what is in the window.
static bool copy_window(slice_loader *loader, int64_t flip, const key_window *window,
                        wlog_arena *arena) {
    size_t copies = 0;
    for (size_t i = 0; i < loader->batch_count; ++i) {
        const warplog_batch *batch = loader->batches[i];
        uint32_t rows = 0;
        for (const warplog_group *group = batch->groups; group < batch->groups + batch->group_count;
             ++group)
            rows += in_window(window, key_of_group(group, flip)) ? group->rows : 0;
        if (!rows) continue;
        uint8_t *keep = rows < batch->rows ? chunk_allocate(&loader->decoder, batch->rows) : NULL;
        if (rows < batch->rows && !keep) return false;
        for (uint32_t j = 0; keep && j < batch->group_count; ++j)
            batch_mark_group(keep, &batch->groups[j],
                             in_window(window, key_of_group(&batch->groups[j], flip)));
        loader->batches[copies] = batch_copy(arena, batch, keep, rows);
        if (!loader->batches[copies++]) return false;
    }
    loader->batch_count = copies;
    return true;
}

warplog_status slice_load(slice_loader *loader, unsigned worker, const slice_request *request,
                          chunk_slice **slice) {
    int64_t flip = request->flip;
    key_window window = {request->first, {INT64_MAX, UINT64_MAX, UINT32_MAX}, request->after_first};
    *slice = NULL;
    loader->batch_count = 0;
    if (!selection_read(request->selection, request->chunk, &loader->decoder, worker, gather_batch,
                        loader))
        return loader->decoder.source.status ? loader->decoder.source.status : wlog_no_memory();
    bool is_last = !narrow_window(loader, flip, &window, request->share_bytes);
    wlog_arena arena = {0};
    const sort_item *sorted =
        copy_window(loader, flip, &window, &arena) ? sort_groups(loader, flip, NULL) : NULL;
    size_t count = loader->item_count;
    if (sorted && !count) return WARPLOG_OK;
    if (sorted) *slice = wlog_allocate(&arena, sizeof **slice + count * sizeof(timed_group));
    if (!*slice) {
        wlog_arena_free(&arena);
        return wlog_no_memory();
    }
    timed_group *groups = (timed_group *)(*slice + 1);
    for (size_t i = 0; i < count; ++i)
        groups[i] = (timed_group){sorted[i].time_ns, sorted[i].group};
    **slice = (chunk_slice){arena, *request, groups, groups + count, is_last, NULL};
    return WARPLOG_OK;
}

void slice_loader_free(slice_loader *loader) {
    chunk_decoder_free(&loader->decoder);
    free(loader->batches);
    free(loader->sort_space);
}
