// A heap of sorted runs, which loads chunks as it reaches their times.
#include "merge.h"

#include <stdlib.h>

#include "base/prefetch.h"
#include "base/threads.h"

enum {
    SHARED_BYTES = 96 << 20, // what overlapping chunks share
    LOAD_MAX_BYTES = 24 << 20,
    LOAD_WEIGHT_A_THREAD = 3 << 19,
    RETIRED_MAX_BYTES = 16 << 20,
    HELD_MAX_BYTES = 208 << 20, // for chunks that cannot be cut into short enough runs
    LOAD_MAX_CHUNKS = 512,
    MAX_THREADS = 16,
    PREFETCH_STRETCHES = 8
};

typedef struct heap_item {
    int64_t time_ns; // of the run's next group
    uint64_t tie;    // its file and chunk, which settle ties
    sorted_run *run;
} heap_item;

struct group_merge {
    const log_selection *selection;
    const selected_chunks *chunks;
    uint64_t *weight_before; // for each chunk and the end, the sum over the chunks before
    size_t weight_room;
    int64_t flip;
    record_order floor;
    warplog_status status;
    sorted_run *retired; // yielded, and so needed until the next call
    size_t retired_bytes;
    run_slice *used_slices, *spare_slices; // the first are needed until the next call
    size_t used_slice_bytes;
    thread_pool pool;
    run_loader loaders[MAX_THREADS];
    size_t load_chunks, load_end, load_end_bytes;

    pthread_mutex_t lock; // for the rest, during a load
    size_t next_chunk;
    heap_item *heap;
    size_t heap_count, heap_room;
    uint64_t heap_weight, done_bytes;
    size_t held_bytes;
    sorted_run *spares; // no longer needed, and kept for their memory
    size_t spare_bytes;
};

// The time at which the merge enters a chunk; with the opposite `flip`, inverted, leaves it.
static int64_t entry_time(const selected_chunk *chunk, int64_t flip) {
    return ((flip ? chunk->entry.last_ns : chunk->entry.first_ns) + chunk->file->shown.opened_ns) ^
           flip;
}

static void retire_slice(group_merge *merge, run_part *part) {
    if (!part->slice) return;
    part->slice->next = merge->used_slices;
    merge->used_slices = part->slice;
    merge->used_slice_bytes += SLICE_BYTES;
    part->slice = NULL;
}

static bool expand(group_merge *merge, run_part *part) {
    run_slice *slice = merge->spare_slices;
    if (slice) merge->spare_slices = slice->next;
    if (!slice) slice = aligned_alloc(CACHE_LINE_BYTES, SLICE_BYTES);
    if (!slice) return false;
    retire_slice(merge, part);
    run_part_expand(part, slice);
    return true;
}

static void retire(group_merge *merge, sorted_run *run) {
    for (size_t i = 0; i < run->part_count; ++i) retire_slice(merge, &run->parts[i]);
    run->retired_before = merge->retired;
    merge->retired = run;
    merge->retired_bytes += run->arena.held_bytes;
}

// An empty arena if there is none.
static arena take_spare(group_merge *merge) {
    sorted_run *run = merge->spares;
    if (!run) return (arena){0};
    merge->spares = run->retired_before;
    merge->spare_bytes -= run->arena.held_bytes;
    return run->arena;
}

// Spares only take what the runs in use leave of `most_bytes`.
static void trim_spares(group_merge *merge, size_t most_bytes) {
    while (merge->spares && merge->held_bytes + merge->spare_bytes > most_bytes) {
        arena memory = take_spare(merge);
        arena_free(&memory);
    }
}

static void release_retired(group_merge *merge) {
    for (sorted_run *run; (run = merge->retired); merge->spares = run) {
        merge->retired = run->retired_before;
        run->retired_before = merge->spares;
    }
    for (run_slice *slice; (slice = merge->used_slices); merge->spare_slices = slice) {
        merge->used_slices = slice->next;
        slice->next = merge->spare_slices;
    }
    merge->used_slice_bytes = 0;
    merge->spare_bytes += merge->retired_bytes;
    merge->held_bytes -= merge->retired_bytes;
    merge->retired_bytes = 0;
}

// ---- The heap ----

// As one wide number, so that the comparison has no branch to mispredict.
__extension__ static inline __int128 rank_of(const heap_item *item) {
    return (__int128)((unsigned __int128)(uint64_t)item->time_ns << 64 | item->tie);
}

static inline bool comes_first(const heap_item *a, const heap_item *b) {
    return rank_of(a) < rank_of(b);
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

static heap_item item_of(const group_merge *merge, sorted_run *run) {
    uint64_t tie = (uint64_t)run->request.chunk->file->shown.index << (64 - CHUNK_ORDER_BITS) |
                   (run->last.order ^ (uint64_t)merge->flip) >> CHUNK_ORDER_BITS;
    return (heap_item){run->next->time_ns, tie ^ (uint64_t)merge->flip, run};
}

// Any two chunks that overlap in time count each other here, so apart from one load the shares of
// those in the heap never add up to more than SHARED_BYTES.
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

static void push(group_merge *merge, heap_item item) {
    size_t at = merge->heap_count++;
    for (; at && comes_first(&item, &merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = item;
}

// Counts a run that was just loaded, or that its chunk has no more.
static warplog_status account_for(group_merge *merge, const selected_chunk *chunk,
                                  const sorted_run *run) {
    if (!run) merge->heap_weight -= chunk->entry.weight;
    if (run) merge->held_bytes += run->arena.held_bytes;
    trim_spares(merge, SHARED_BYTES);
    if (merge->held_bytes <= HELD_MAX_BYTES) return WARPLOG_OK;
    return warplog_fail(WARPLOG_UNSUPPORTED,
                        "%s: too many large records overlap in time to be sorted in %d MiB",
                        chunk->file->shown.path, HELD_MAX_BYTES >> 20);
}

static warplog_status enter_chunks(void *context, unsigned worker) {
    group_merge *merge = context;
    const warplog_query *query = &merge->selection->query;
    warplog_status status = WARPLOG_OK;
    pthread_mutex_lock(&merge->lock);
    while (!status && merge->next_chunk < merge->load_end &&
           merge->held_bytes < merge->load_end_bytes) {
        size_t number = merge->next_chunk++;
        const selected_chunk *chunk = &merge->chunks->items[number];
        merge->done_bytes += chunk->entry.bytes;
        if (~entry_time(chunk, ~merge->flip) < merge->floor.time_ns) continue;
        if (query->progress)
            query->progress(query->context, merge->done_bytes, merge->chunks->bytes);
        run_request request = {merge->selection, chunk, merge->flip,
                               merge->floor,     false, share_of(merge, number)};
        merge->heap_weight += chunk->entry.weight;
        arena spare = take_spare(merge);
        pthread_mutex_unlock(&merge->lock);
        sorted_run *run;
        status = run_load(&merge->loaders[worker], worker, &request, spare, &run);
        pthread_mutex_lock(&merge->lock);
        if (!status) status = account_for(merge, chunk, run);
        if (run) push(merge, item_of(merge, run));
    }
    pthread_mutex_unlock(&merge->lock);
    return status;
}

// Enters the next chunk and, with several threads, some after it ahead of their time. Such a load
// starts small, so that the first records come at once.
static warplog_status load_chunks(group_merge *merge) {
    size_t threads = merge->selection->query.threads;
    size_t left = merge->chunks->count - merge->next_chunk;
    size_t count = merge->load_chunks < left ? merge->load_chunks : left;
    if (threads > 1 && merge->load_chunks < LOAD_MAX_CHUNKS) merge->load_chunks *= 2;
    if (threads > MAX_THREADS) threads = MAX_THREADS;
    // Large chunks go one to a thread, since what is loaded far ahead leaves the cache.
    const uint64_t *weights = merge->weight_before + merge->next_chunk;
    while (count > threads && count > 1 &&
           weights[count] - weights[0] > threads * LOAD_WEIGHT_A_THREAD)
        count -= 1;
    merge->load_end = merge->next_chunk + count;
    merge->load_end_bytes = merge->held_bytes + LOAD_MAX_BYTES;
    if (!array_reserve(&merge->heap, &merge->heap_room, merge->heap_count + count,
                       sizeof(heap_item)))
        return no_memory();
    return thread_pool_run(&merge->pool, threads < count ? threads : count, enter_chunks, merge);
}

// The top run has yielded its last group.
static warplog_status leave_run(group_merge *merge) {
    sorted_run *run = merge->heap[0].run, *next = NULL;
    run_request request = run->request;
    request.first = run->last;
    request.after_first = true;
    retire(merge, run);
    warplog_status status =
        run->is_last ? WARPLOG_OK : run_load(merge->loaders, 0, &request, take_spare(merge), &next);
    replace_top(merge, next ? item_of(merge, next) : merge->heap[--merge->heap_count]);
    return status ? status : account_for(merge, request.chunk, next);
}

// The time from which the next chunk could have groups.
static int64_t horizon_of(const group_merge *merge) {
    const selected_chunks *chunks = merge->chunks;
    return merge->next_chunk < chunks->count
               ? entry_time(&chunks->items[merge->next_chunk], merge->flip)
               : INT64_MAX;
}

// Where merge_next puts its groups.
typedef struct yield {
    const warplog_group **next, **end;
    ptrdiff_t rows_left;
} yield;

// Yields as much of a stretch as is wanted and has been made, and says whether that was all.
static inline bool yield_stretch(yield *to, stretch *from, run_part *part) {
    ptrdiff_t groups = from->groups, rows = from->rows;
    const warplog_group *first = part->next;
    if (groups > part->end - first || groups > to->end - to->next || rows > to->rows_left) {
        for (groups = rows = 0; groups < from->groups && groups < part->end - first &&
                                groups < to->end - to->next && rows < to->rows_left;)
            rows += first[groups++].rows;
    }
    // Writing too many of a short stretch spares a branch that is hard to predict.
    enum { AT_ONCE = 12 };
    ptrdiff_t written = groups > 1 && to->end - to->next >= AT_ONCE ? AT_ONCE : 0;
    for (ptrdiff_t i = 0; i < written; ++i)
        to->next[i] = (const warplog_group *)((uintptr_t)first + (size_t)i * sizeof *first);
    for (ptrdiff_t i = written; i < groups; ++i) to->next[i] = first + i;
    to->next += groups;
    to->rows_left -= rows;
    part->next += groups;
    if (groups == from->groups) return true;
    from->groups -= (uint32_t)groups;
    from->rows -= (uint32_t)rows;
    return false;
}

size_t merge_next(group_merge *merge, const warplog_group **groups, size_t room, size_t rows) {
    release_retired(merge);
    yield to = {groups, groups + room, rows < PTRDIFF_MAX ? (ptrdiff_t)rows : PTRDIFF_MAX};
    int64_t horizon_ns = horizon_of(merge);
    while (!merge->status && to.next < to.end && to.rows_left > 0 &&
           merge->retired_bytes + merge->used_slice_bytes < RETIRED_MAX_BYTES) {
        if (!merge->heap_count || horizon_ns <= merge->heap[0].time_ns) {
            if (merge->next_chunk == merge->chunks->count) break;
            merge->status = load_chunks(merge);
            horizon_ns = horizon_of(merge);
            continue;
        }
        heap_item top = merge->heap[0];
        stretch *next = top.run->next;
        run_part *part = &top.run->parts[next->part];
        if (part->next == part->end && !expand(merge, part)) {
            merge->status = no_memory();
            break;
        }
        // Many runs are read by turns, which is more than the hardware's prefetcher follows.
        prefetch_element(next, sizeof *next, PREFETCH_STRETCHES);
        if (!yield_stretch(&to, next, part)) continue;
        top.run->next = ++next;
        if (next == top.run->end) {
            merge->status = leave_run(merge);
        } else if (next->time_ns != top.time_ns) {
            top.time_ns = next->time_ns;
            replace_top(merge, top);
        }
    }
    return (size_t)(to.next - groups);
}

warplog_status merge_status(const group_merge *merge) {
    return merge->status;
}

static int compare_entry_times(const void *a, const void *b, void *flip) {
    ORDER_BY(entry_time(a, *(int64_t *)flip), entry_time(b, *(int64_t *)flip));
    return 0;
}

static void empty_heap(group_merge *merge) {
    while (merge->heap_count) retire(merge, merge->heap[--merge->heap_count].run);
    release_retired(merge);
    merge->heap_weight = 0;
}

warplog_status merge_start(group_merge *merge, selected_chunks *chunks, bool backwards,
                           const record_order *floor) {
    empty_heap(merge);
    merge->chunks = chunks;
    merge->next_chunk = merge->done_bytes = 0;
    merge->load_chunks = 1;
    merge->flip = -(int64_t)backwards;
    merge->floor = floor ? *floor : (record_order){.time_ns = INT64_MIN};
    if (!array_reserve(&merge->weight_before, &merge->weight_room, chunks->count + 1,
                       sizeof(uint64_t)))
        return merge->status = no_memory();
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
    if (!merge) return NULL;
    merge->selection = selection;
    pthread_mutex_init(&merge->lock, NULL);
    return merge;
}

void merge_destroy(group_merge *merge) {
    if (!merge) return;
    empty_heap(merge);
    trim_spares(merge, 0);
    for (run_slice *slice; (slice = merge->spare_slices); free(slice))
        merge->spare_slices = slice->next;
    thread_pool_end(&merge->pool);
    for (size_t i = 0; i < MAX_THREADS; ++i) run_loader_free(&merge->loaders[i]);
    pthread_mutex_destroy(&merge->lock);
    free(merge->weight_before);
    free(merge->heap);
    free(merge);
}
