#include "merge.h"

#include <stdlib.h>
#include <string.h>

#include "batch.h"

enum {
    SHARED_BYTES = 112 << 20, // what overlapping chunks share
    RETIRED_MAX_BYTES = 16 << 20,
    PREFETCH_GROUPS = 4,
    HELD_MAX_BYTES = 192 << 20 // for chunks that cannot be sliced finely enough
};

typedef struct timed_group {
    int64_t time_ns; // flipped, and here so that the merge does not wait for the group's memory
    const warplog_group *group;
} timed_group;

// Matching groups of one chunk, in order. It lives in its own arena.
typedef struct merge_slice {
    wlog_arena arena;
    const selected_chunk *chunk;
    const timed_group *next, *end;
    size_t share_bytes;
    bool is_last;
    struct merge_slice *retired_before;
} merge_slice;

// One comparison orders two of these by their first half, and then by their second.
__extension__ typedef __int128 key_pair;

static inline key_pair pair_of(int64_t first, uint64_t second) {
    __extension__ typedef unsigned __int128 bits;
    return (key_pair)((bits)(uint64_t)first << 64 | second);
}

typedef struct heap_item {
    int64_t time_ns; // of the slice's next group
    uint64_t turn;   // its file and chunk, which settle ties
    merge_slice *slice;
} heap_item;

typedef struct sort_item {
    int64_t time_ns;
    uint64_t order;
    const warplog_group *group;
} sort_item;

struct group_merge {
    const log_selection *selection;
    const selected_chunks *chunks;
    size_t next_chunk;
    uint64_t *weight_before; // for each chunk and the end, the sum over the chunks before
    size_t weight_room;
    int64_t flip; // all ones when going backwards, which keys are XORed with
    merge_key floor;
    heap_item *heap;
    size_t heap_count, heap_room;
    uint64_t heap_weight, done_bytes;
    size_t held_bytes, retired_bytes;
    merge_slice *retired;
    warplog_status status;

    chunk_decoder decoder;
    const warplog_batch **batches;
    size_t batch_count, batch_room;
    sort_item *items, *spare_items;
    size_t item_count, item_room, spare_room;
};

static bool key_is_before(merge_key a, merge_key b) {
    if (a.time_ns != b.time_ns) return a.time_ns < b.time_ns;
    return a.file != b.file ? a.file < b.file : a.order < b.order;
}

static merge_key flipped_key(const warplog_group *group, int64_t flip) {
    return (merge_key){group->time_ns ^ flip, group->order ^ (uint64_t)flip,
                       group->batch->file->index ^ (uint32_t)flip};
}

merge_key merge_key_of(const warplog_group *group) {
    return flipped_key(group, 0);
}

// The time at which the merge enters a chunk; with the opposite `flip`, inverted, leaves it.
static int64_t entry_time(const selected_chunk *chunk, int64_t flip) {
    return ((flip ? chunk->entry.last_ns : chunk->entry.first_ns) + chunk->file->shown.opened_ns) ^
           flip;
}

// ---- Sorting one chunk's groups ----

static bool item_is_before(const sort_item *a, const sort_item *b) {
    return pair_of(a->time_ns, a->order) < pair_of(b->time_ns, b->order);
}

static size_t end_of_run(const sort_item *items, size_t start, size_t count) {
    if (start == count) return count;
    while (++start < count && !item_is_before(&items[start], &items[start - 1])) continue;
    return start;
}

// Merges ascending runs in pairs, since each shard's groups come sorted.
static const sort_item *sort_items(sort_item *items, sort_item *spare, size_t count) {
    while (end_of_run(items, 0, count) < count) {
        for (size_t start = 0, end; start < count; start = end) {
            size_t middle = end_of_run(items, start, count);
            end = end_of_run(items, middle, count);
            size_t left = start, right = middle, to = start;
            while (left < middle && right < end) {
                bool from_right = item_is_before(&items[right], &items[left]);
                spare[to++] = items[from_right ? right : left];
                right += from_right;
                left += !from_right;
            }
            memcpy(spare + to, items + (left < middle ? left : right), (end - to) * sizeof *items);
        }
        sort_item *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

// The keys from `first` up to `last`, with or without `first` itself.
typedef struct key_window {
    merge_key first, last;
    bool after_first;
} key_window;

static bool in_window(const key_window *window, merge_key key) {
    return (window->after_first ? key_is_before(window->first, key)
                                : !key_is_before(key, window->first)) &&
           !key_is_before(window->last, key);
}

// Sorts the batches' groups that are in the window, and sets `item_count`. NULL without memory.
static const sort_item *sort_groups(group_merge *merge, const key_window *window) {
    size_t count = 1;
    for (size_t i = 0; i < merge->batch_count; ++i) count += merge->batches[i]->group_count;
    if (!wlog_reserve(&merge->items, &merge->item_room, count, sizeof(sort_item)) ||
        !wlog_reserve(&merge->spare_items, &merge->spare_room, count, sizeof(sort_item)))
        return NULL;
    count = 0;
    for (size_t i = 0; i < merge->batch_count; ++i) {
        const warplog_batch *batch = merge->batches[i];
        for (uint32_t j = 0; j < batch->group_count; ++j) {
            const warplog_group *group =
                &batch->groups[merge->flip ? batch->group_count - 1 - j : j];
            merge_key key = flipped_key(group, merge->flip);
            merge->items[count] = (sort_item){key.time_ns, key.order, group};
            count += !window || in_window(window, key);
        }
    }
    merge->item_count = count;
    return sort_items(merge->items, merge->spare_items, count);
}

// ---- Slices ----

static bool gather_batch(void *context, unsigned worker, const warplog_batch *batch) {
    group_merge *merge = context;
    (void)worker;
    if (!wlog_reserve(&merge->batches, &merge->batch_room, merge->batch_count + 1, sizeof batch))
        return false;
    merge->batches[merge->batch_count++] = batch;
    return true;
}

// Ends the window early if the batches are over their share, and returns whether it did.
static bool narrow_window(group_merge *merge, key_window *window, size_t share_bytes) {
    size_t bytes = 0, groups = 0;
    for (size_t i = 0; i < merge->batch_count; ++i) {
        bytes += batch_bytes(merge->batches[i]);
        groups += merge->batches[i]->group_count;
    }
    if (bytes <= share_bytes) return false;
    const sort_item *sorted = sort_groups(merge, window);
    size_t last = groups * share_bytes / bytes;
    if (!sorted || last + 1 >= merge->item_count) return false;
    window->last = flipped_key(sorted[last].group, merge->flip);
    return true;
}

// Replaces the batches with copies in `arena` of what is in the window.
static bool copy_window(group_merge *merge, const key_window *window, wlog_arena *arena) {
    size_t copies = 0;
    for (size_t i = 0; i < merge->batch_count; ++i) {
        const warplog_batch *batch = merge->batches[i];
        uint32_t rows = 0;
        for (const warplog_group *group = batch->groups; group < batch->groups + batch->group_count;
             ++group)
            rows += in_window(window, flipped_key(group, merge->flip)) ? group->rows : 0;
        if (!rows) continue;
        uint8_t *keep = rows < batch->rows ? chunk_allocate(&merge->decoder, batch->rows) : NULL;
        if (rows < batch->rows && !keep) return false;
        for (uint32_t j = 0; keep && j < batch->group_count; ++j)
            batch_mark_group(keep, &batch->groups[j],
                             in_window(window, flipped_key(&batch->groups[j], merge->flip)));
        merge->batches[copies] = batch_copy(arena, batch, keep, rows);
        if (!merge->batches[copies++]) return false;
    }
    merge->batch_count = copies;
    return true;
}

// NULL if the window holds nothing, or after a failure.
static merge_slice *load_slice(group_merge *merge, const selected_chunk *chunk, merge_key first,
                               bool after_first, size_t share_bytes) {
    key_window window = {first, {INT64_MAX, UINT64_MAX, UINT32_MAX}, after_first};
    merge->batch_count = 0;
    if (!selection_read(merge->selection, chunk, &merge->decoder, 0, gather_batch, merge)) {
        merge->status =
            merge->decoder.source.status ? merge->decoder.source.status : wlog_no_memory();
        return NULL;
    }
    bool is_last = !narrow_window(merge, &window, share_bytes);
    wlog_arena arena = {0};
    const sort_item *sorted = copy_window(merge, &window, &arena) ? sort_groups(merge, NULL) : NULL;
    size_t count = merge->item_count;
    if (sorted && !count) return NULL;
    merge_slice *slice =
        sorted ? wlog_allocate(&arena, sizeof *slice + count * sizeof(timed_group)) : NULL;
    if (!slice || merge->held_bytes + arena.held_bytes > HELD_MAX_BYTES) {
        merge->status = !slice ? wlog_no_memory()
                               : warplog_fail(WARPLOG_UNSUPPORTED,
                                              "%s: too many large records overlap in time to be "
                                              "sorted in %d MiB",
                                              chunk->file->shown.path, HELD_MAX_BYTES >> 20);
        wlog_arena_free(&arena);
        return NULL;
    }
    timed_group *groups = (timed_group *)(slice + 1);
    for (size_t i = 0; i < count; ++i)
        groups[i] = (timed_group){sorted[i].time_ns, sorted[i].group};
    *slice = (merge_slice){arena, chunk, groups, groups + count, share_bytes, is_last, NULL};
    merge->held_bytes += arena.held_bytes;
    return slice;
}

static void retire(group_merge *merge, merge_slice *slice) {
    slice->retired_before = merge->retired;
    merge->retired = slice;
    merge->retired_bytes += slice->arena.held_bytes;
}

static void free_retired(group_merge *merge) {
    while (merge->retired) {
        wlog_arena arena = merge->retired->arena;
        merge->retired = merge->retired->retired_before;
        wlog_arena_free(&arena);
    }
    merge->held_bytes -= merge->retired_bytes;
    merge->retired_bytes = 0;
}

// ---- The heap ----

static inline bool comes_first(const heap_item *a, const heap_item *b) {
    return pair_of(a->time_ns, a->turn) < pair_of(b->time_ns, b->turn);
}

static inline void replace_top(group_merge *merge, heap_item item) {
    heap_item *heap = merge->heap;
    size_t at = 0, count = merge->heap_count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count) child += comes_first(&heap[child + 1], &heap[child]);
        if (!comes_first(&heap[child], &item)) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static heap_item item_of(const group_merge *merge, merge_slice *slice) {
    uint64_t turn = (uint64_t)slice->chunk->file->shown.index << (64 - CHUNK_ORDER_BITS) |
                    slice->next->group->order >> CHUNK_ORDER_BITS;
    return (heap_item){slice->next->time_ns, turn ^ (uint64_t)merge->flip, slice};
}

// Any two chunks that are in the heap together count each other here, so shares never add up to
// more than SHARED_BYTES.
static size_t share_of(const group_merge *merge, size_t number) {
    const selected_chunk *chunks = merge->chunks->items;
    int64_t leaves_ns = ~entry_time(&chunks[number], ~merge->flip);
    size_t low = number + 1, high = merge->chunks->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_time(&chunks[middle], merge->flip) <= leaves_ns)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t weight = merge->heap_weight + merge->weight_before[low] - merge->weight_before[number];
    return (size_t)(((uint64_t)chunks[number].entry.weight + 1) * SHARED_BYTES / (weight + 1));
}

static void enter_chunk(group_merge *merge) {
    size_t number = merge->next_chunk++;
    const selected_chunk *chunk = &merge->chunks->items[number];
    const warplog_query *query = &merge->selection->query;
    merge->done_bytes += chunk->entry.bytes;
    if (~entry_time(chunk, ~merge->flip) < merge->floor.time_ns) return;
    if (query->progress) query->progress(query->context, merge->done_bytes, merge->chunks->bytes);
    if (!wlog_reserve(&merge->heap, &merge->heap_room, merge->heap_count + 1, sizeof(heap_item))) {
        merge->status = wlog_no_memory();
        return;
    }
    merge_slice *slice = load_slice(merge, chunk, merge->floor, false, share_of(merge, number));
    if (!slice) return;
    merge->heap_weight += chunk->entry.weight;
    heap_item item = item_of(merge, slice);
    size_t at = merge->heap_count++;
    for (; at && comes_first(&item, &merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = item;
}

// The top slice has yielded its last group.
static void leave_slice(group_merge *merge) {
    merge_slice *slice = merge->heap[0].slice, *next = NULL;
    merge_key last = flipped_key(slice->end[-1].group, merge->flip);
    retire(merge, slice);
    if (!slice->is_last) next = load_slice(merge, slice->chunk, last, true, slice->share_bytes);
    if (!next) merge->heap_weight -= slice->chunk->entry.weight;
    replace_top(merge, next ? item_of(merge, next) : merge->heap[--merge->heap_count]);
}

// The time from which the next chunk could have groups.
static int64_t horizon_of(const group_merge *merge) {
    const selected_chunks *chunks = merge->chunks;
    return merge->next_chunk < chunks->count
               ? entry_time(&chunks->items[merge->next_chunk], merge->flip)
               : INT64_MAX;
}

size_t merge_next(group_merge *merge, const warplog_group **groups, size_t room, size_t rows) {
    free_retired(merge);
    size_t count = 0, taken_rows = 0;
    int64_t horizon_ns = horizon_of(merge);
    while (!merge->status && count < room && taken_rows < rows &&
           merge->retired_bytes < RETIRED_MAX_BYTES) {
        if (!merge->heap_count || horizon_ns <= merge->heap[0].time_ns) {
            if (merge->next_chunk == merge->chunks->count) break;
            enter_chunk(merge);
            horizon_ns = horizon_of(merge);
            continue;
        }
        heap_item top = merge->heap[0];
        const timed_group *next = top.slice->next++;
        groups[count++] = next->group;
        taken_rows += next->group->rows;
        if (++next == top.slice->end) {
            leave_slice(merge);
            continue;
        }
        __builtin_prefetch(
            &next[top.slice->end - next > PREFETCH_GROUPS ? PREFETCH_GROUPS : 0].group->rows);
        if (next->time_ns == top.time_ns) continue;
        top.time_ns = next->time_ns;
        replace_top(merge, top);
    }
    return count;
}

warplog_status merge_status(const group_merge *merge) {
    return merge->status;
}

static int compare_entry_times(const void *a, const void *b, void *flip) {
    int64_t left = entry_time(a, *(int64_t *)flip), right = entry_time(b, *(int64_t *)flip);
    return (left > right) - (left < right);
}

static void empty_heap(group_merge *merge) {
    while (merge->heap_count) retire(merge, merge->heap[--merge->heap_count].slice);
    free_retired(merge);
    merge->heap_weight = 0;
}

warplog_status merge_start(group_merge *merge, selected_chunks *chunks, bool backwards,
                           const merge_key *floor) {
    empty_heap(merge);
    merge->chunks = chunks;
    merge->next_chunk = merge->done_bytes = 0;
    merge->flip = -(int64_t)backwards;
    merge->floor = floor ? *floor : (merge_key){INT64_MIN, 0, 0};
    if (!wlog_reserve(&merge->weight_before, &merge->weight_room, chunks->count + 1,
                      sizeof(uint64_t)))
        return merge->status = wlog_no_memory();
    if (chunks->count)
        qsort_r(chunks->items, chunks->count, sizeof *chunks->items, compare_entry_times,
                &merge->flip);
    merge->weight_before[0] = 0;
    for (size_t i = 0; i < chunks->count; ++i)
        merge->weight_before[i + 1] = merge->weight_before[i] + chunks->items[i].entry.weight;
    return merge->status;
}

group_merge *merge_create(const log_selection *selection) {
    group_merge *merge = calloc(1, sizeof *merge);
    if (merge) merge->selection = selection;
    return merge;
}

void merge_destroy(group_merge *merge) {
    if (!merge) return;
    empty_heap(merge);
    chunk_decoder_free(&merge->decoder);
    free(merge->weight_before);
    free(merge->heap);
    free(merge->batches);
    free(merge->items);
    free(merge->spare_items);
    free(merge);
}
