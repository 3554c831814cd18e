// Sorts a chunk's matching groups by time, and copies the first of them out.
#include "sorted_run.h"

#include <stdlib.h>
#include <string.h>

#include "batch.h"

typedef struct sort_item {
    int64_t key;
    uint32_t batch, group;
} sort_item;

static inline const warplog_group *group_of(const run_loader *loader, sort_item item) {
    return &loader->batches.items[item.batch]->groups[item.group];
}

// ---- Sorting one chunk's groups ----

// Wider digits save passes, where there are enough items to pay for their counts.
enum { DIGIT_MIN_BITS = 9, DIGIT_MAX_BITS = 13 };

// A stable radix sort of the loader's items, over only the bits in which they differ.
static void sort_items(run_loader *loader) {
    size_t count = loader->item_count;
    sort_item *from = loader->items, *to = loader->spare_items;
    int64_t least = INT64_MAX, most = INT64_MIN;
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 0; i < count; ++i) {
        int64_t key = from[i].key;
        sorted &= key >= most;
        least = key < least ? key : least;
        most = key > most ? key : most;
        differing |= (uint64_t)(key ^ from[0].key);
    }
    if (sorted) return;
    int shift = __builtin_ctzll(differing);
    int end = 64 - __builtin_clzll((uint64_t)most - (uint64_t)least);
    int most_bits = DIGIT_MIN_BITS;
    while (most_bits < DIGIT_MAX_BITS && count >> most_bits >= 4) most_bits += 1;
    for (int passes = (end - shift + most_bits - 1) / most_bits; passes; --passes) {
        int bits = (end - shift + passes - 1) / passes;
        uint32_t places[1 << DIGIT_MAX_BITS], mask = (1u << bits) - 1;
        memset(places, 0, sizeof *places << bits);
        for (size_t i = 0; i < count; ++i)
            places[((uint64_t)from[i].key - (uint64_t)least) >> shift & mask] += 1;
        for (uint32_t digit = 0, sum = 0; digit <= mask; ++digit) {
            sum += places[digit];
            places[digit] = sum - places[digit];
        }
        for (size_t i = 0; i < count; ++i)
            to[places[((uint64_t)from[i].key - (uint64_t)least) >> shift & mask]++] = from[i];
        loader->spare_items = from;
        loader->items = from = to;
        to = loader->spare_items;
        shift += bits;
    }
}

static inline bool is_requested(const run_request *request, const warplog_group *group) {
    if ((group->time_ns ^ request->flip) > request->first.time_ns) return true;
    return compare_orders(key_of_group(group, request->flip), request->first) >=
           request->after_first;
}

// Makes the loader's items the requested groups, sorted, with their times as keys.
static bool sort_groups(run_loader *loader, const run_request *request, size_t count) {
    if (!array_reserve(&loader->sort_space, &loader->sort_room, 2 * count, sizeof(sort_item)))
        return false;
    sort_item *items = loader->items = loader->sort_space;
    loader->spare_items = loader->sort_space + count;
    int64_t flip = request->flip;
    uint64_t previous = 0;
    bool in_order = true;
    count = 0;
    for (uint32_t i = 0; i < loader->batches.count; ++i) {
        const warplog_batch batch = *loader->batches.items[i];
        for (uint32_t j = 0; j < batch.group_count; ++j) {
            uint32_t number = flip ? batch.group_count - 1 - j : j;
            const warplog_group *group = &batch.groups[number];
            in_order &= (group->order ^ (uint64_t)flip) >= previous;
            previous = group->order ^ (uint64_t)flip;
            items[count] = (sort_item){group->time_ns ^ flip, i, number};
            count += is_requested(request, group);
        }
    }
    loader->item_count = count;
    if (!in_order) {
        // The orders of one chunk differ only in their low bits, so the sign does no harm.
        for (size_t i = 0; i < count; ++i)
            items[i].key = (int64_t)group_of(loader, items[i])->order ^ flip;
        sort_items(loader);
        items = loader->items;
        for (size_t i = 0; i < count; ++i)
            items[i].key = group_of(loader, items[i])->time_ns ^ flip;
    }
    sort_items(loader);
    return true;
}

// ---- Copying them in that order, so that the merge and its callers read memory forwards ----

// Copies the first `count` sorted groups into the run.
static bool copy_groups(run_loader *loader, size_t count, sorted_run *run) {
    enum { AHEAD = 16 };
    size_t batch_count = loader->batches.count;
    arena *scratch = &loader->decoder.arena;
    batch_draft *drafts = arena_zeroed(scratch, batch_count, sizeof *drafts);
    uint32_t *places = arena_zeroed(scratch, batch_count, sizeof *places);
    timed_group *list = arena_allocate(&run->arena, count * (sizeof *list + sizeof(warplog_group)));
    if (!drafts || !places || !list) return false;
    warplog_group *groups = (warplog_group *)(list + count);
    run->groups = groups;
    run->next = list;
    run->end = list + count;
    // `places` counts each batch's groups, and then tells where its next one goes.
    const sort_item *items = loader->items;
    if (batch_count == 1) places[0] = (uint32_t)count;
    for (size_t i = 0; i < count && batch_count > 1; ++i) places[items[i].batch] += 1;
    for (uint32_t i = 0, first = 0; i < batch_count; ++i) {
        uint32_t own = places[i];
        if (own && !batch_begin(&drafts[i], &run->arena, loader->batches.items[i], groups + first,
                                (row_span *)loader->spare_items + first))
            return false;
        places[i] = first;
        first += own;
    }
    for (size_t i = 0; i < count; ++i) {
        if (i + AHEAD < count) prefetch_group(group_of(loader, items[i + AHEAD]));
        const warplog_group *group = group_of(loader, items[i]);
        list[i] = (timed_group){items[i].key, places[items[i].batch]++, group->rows};
        if (list[i].number + AHEAD < count) __builtin_prefetch(&groups[list[i].number + AHEAD], 1);
        batch_add_group(&drafts[items[i].batch], group);
    }
    for (size_t i = 0; i < batch_count; ++i)
        if (drafts[i].copy && !batch_finish(&drafts[i], &run->arena)) return false;
    return true;
}

// ---- Runs ----

static bool gather_batch(void *context, unsigned worker, const warplog_batch *batch) {
    run_loader *loader = context;
    (void)worker;
    return ARRAY_ADD(&loader->batches, batch);
}

// Keeps a page that is hardly larger than `bytes`, or gets one with some room for the next run. For
// 0 bytes it leaves the arena empty.
static bool make_room(arena *memory, size_t bytes) {
    arena_reuse(memory);
    size_t held_bytes = memory->held_bytes;
    if (held_bytes >= bytes + bytes / 64 && held_bytes <= bytes + bytes / 8) return true;
    arena_free(memory);
    bool has_room = !bytes || arena_allocate(memory, bytes + bytes / 16);
    arena_reuse(memory);
    return has_room;
}

// Leaves `made->groups` NULL if no group is left.
static bool fill_run(run_loader *loader, sorted_run *made) {
    const run_request *request = &made->request;
    size_t bytes = 0, groups = 0;
    for (size_t i = 0; i < loader->batches.count; ++i) {
        bytes += batch_bytes(loader->batches.items[i]);
        groups += loader->batches.items[i]->group_count;
    }
    if (!groups) return true;
    if (!sort_groups(loader, request, groups)) return false;
    size_t count =
        bytes > request->share_bytes ? groups * request->share_bytes / bytes + 1 : groups;
    if (count > loader->item_count) count = loader->item_count;
    made->is_last = count == loader->item_count;
    // The size of a part of a chunk is only a guess, and a page that is too small would be wasted.
    size_t page_bytes = count == groups ? bytes + 2 * sizeof *made : 0;
    return !count || (make_room(&made->arena, page_bytes) && copy_groups(loader, count, made));
}

warplog_status run_load(run_loader *loader, unsigned worker, const run_request *request,
                        arena spare, sorted_run **run) {
    sorted_run made = {.arena = spare, .request = *request};
    loader->batches.count = 0;
    bool is_filled = selection_read(request->selection, request->chunk, &loader->decoder, worker,
                                    gather_batch, loader) &&
                     fill_run(loader, &made);
    *run = is_filled && made.groups ? arena_allocate(&made.arena, sizeof made) : NULL;
    if (*run) {
        **run = made;
        return WARPLOG_OK;
    }
    arena_free(&made.arena);
    if (is_filled && !made.groups) return WARPLOG_OK;
    return loader->decoder.source.status ? loader->decoder.source.status : no_memory();
}

void run_loader_free(run_loader *loader) {
    chunk_decoder_free(&loader->decoder);
    free(loader->batches.items);
    free(loader->sort_space);
}
