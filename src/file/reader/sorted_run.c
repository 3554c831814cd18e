// Copies the first of a chunk's sorted groups out, so that a merge and its callers read forwards.
#include "sorted_run.h"

#include <stdlib.h>
#include <string.h>

#include "base/prefetch.h"
#include "base/vectorize.h"
#include "batch.h"
#include "file/format/chunk_sort.h"

_Static_assert(CHUNK_MAX_BYTES / CHUNK_PART_BYTES <= 1 << 14 &&
                   CHUNK_MAX_BYTES / (4 * GROUP_COLUMNS) < 1 << 18,
               "a stretch can count a chunk's parts and groups");

// ---- Choosing the groups ----

static record_order key_at(const chunk_sort *sort, size_t place, int64_t flip) {
    uint32_t number = sort->sorted[place], index = sorted_part(sort, number);
    const decoded_part *part = sort->parts[index];
    return key_of_group(
        &(warplog_group){.batch = &part->batch,
                         .time_ns = group_time(&part->groups, number - sort->firsts[index]) +
                                    part->groups.opened_ns,
                         .order = group_order(&part->groups, number - sort->firsts[index])},
        flip);
}

// Leaves those that are requested, in the order in which they are.
static void keep_requested(chunk_sort *sort, const run_request *request) {
    for (size_t low = 0, high = sort->count - 1; request->flip && low < high; ++low, --high) {
        uint32_t number = sort->sorted[low];
        sort->sorted[low] = sort->sorted[high];
        sort->sorted[high] = number;
    }
    size_t low = 0, high = sort->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_orders(key_at(sort, middle, request->flip), request->first) <
            request->after_first)
            low = middle + 1;
        else
            high = middle;
    }
    sort->sorted += low;
    sort->count -= low;
}

// Groups of many rows are a small part of a run, and are best made by the thread that loads it.
static bool stays_in_columns(size_t groups, size_t rows) {
    return groups * sizeof(warplog_group) > 4 * SLICE_BYTES && rows < 4 * groups;
}

// What a copy of the whole part takes, without its stretches and slices.
static size_t part_bytes(const decoded_part *part) {
    size_t group_bytes = 0, count = part->batch.group_count;
    for (int column = 0; column < GROUP_COLUMNS; ++column)
        group_bytes += part->groups.words[column] ? sizeof(uint32_t) : 0;
    if (!stays_in_columns(count, part->batch.rows)) group_bytes = sizeof(warplog_group);
    return sizeof(run_part) + batch_bytes(&part->batch) + count * group_bytes;
}

// ---- Stretches ----

// Puts the place at which each stretch starts in `spare`, and then the end, and returns their
// number. Writing each place and then stepping on, or not, has no branch to mispredict.
static size_t find_stretches(const chunk_sort *given) {
    const chunk_sort sort = *given;
    size_t count = 1;
    sort.spare[0] = 0;
    for (uint32_t place = 1, before = sort.sorted[0]; place < sort.count; ++place) {
        uint32_t number = sort.sorted[place];
        bool starts = sorted_part(&sort, number) != sorted_part(&sort, before);
        if (sort.time_lows) starts |= sort.time_lows[number] != sort.time_lows[before];
        if (sort.time_highs) starts |= sort.time_highs[number] != sort.time_highs[before];
        sort.spare[count] = place;
        count += starts;
        before = number;
    }
    sort.spare[count] = (uint32_t)sort.count;
    return count;
}

VECTORIZED static void fill_stretches(const chunk_sort *sort, int64_t flip, stretch *stretches,
                                      size_t count) {
    for (size_t i = 0; i < count; ++i) {
        uint32_t first = sort->spare[i], groups = sort->spare[i + 1] - first;
        uint32_t number = sort->sorted[first], part = sorted_part(sort, number), rows = 0;
        const group_columns *own = &sort->parts[part]->groups;
        if (own->words[GROUP_LANES])
            for (uint32_t place = first; place < first + groups; ++place)
                rows += group_rows(own, sort->sorted[place] - sort->firsts[part]);
        else
            rows = groups * group_rows(own, 0);
        int64_t time_ns = group_time(own, number - sort->firsts[part]) + own->opened_ns;
        stretches[i] = (stretch){time_ns ^ flip, rows, groups, part};
    }
}

// ---- Parts ----

// Lists the rows of the groups at `picks`. False without memory.
VECTORIZED static bool add_spans(batch_draft *draft, const decoded_part *from,
                                 const uint32_t *picks, size_t count, arena *scratch) {
    draft->copy->group_count = (uint32_t)count;
    if (from->batch.rows == from->batch.group_count && batch_pick_rows(draft, picks, count))
        return true;
    uint32_t *firsts = arena_allocate(scratch, from->batch.group_count * sizeof *firsts);
    draft->spans = arena_allocate(scratch, count * sizeof *draft->spans);
    if (!firsts || !draft->spans) return false;
    for (uint32_t i = 0, row = 0; i < from->batch.group_count; ++i) {
        firsts[i] = row;
        row += group_rows(&from->groups, i);
    }
    for (size_t i = 0; i < count; ++i)
        batch_add_rows(draft, firsts[picks[i]], group_rows(&from->groups, picks[i]));
    return true;
}

static bool pick_columns(group_columns *of, const uint32_t *picks, size_t count, arena *memory) {
    for (int column = 0; column < GROUP_COLUMNS; ++column) {
        const uint32_t *from = of->words[column];
        if (!from) continue;
        uint32_t *restrict to = arena_allocate(memory, count * sizeof *to);
        if (!to) return false;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; ++i) to[i] = from[picks[i]];
        of->words[column] = to;
    }
    return true;
}

static bool copy_part(run_part *to, const decoded_part *from, const uint32_t *picks, size_t count,
                      arena *memory, arena *scratch) {
    batch_draft draft;
    if (!batch_begin(&draft, memory, &from->batch, NULL, NULL) ||
        !add_spans(&draft, from, picks, count, scratch) || !batch_finish(&draft, memory))
        return false;
    *to = (run_part){.batch = draft.copy, .columns = from->groups};
    if (stays_in_columns(count, draft.copy->rows))
        return pick_columns(&to->columns, picks, count, memory);
    warplog_group *groups = arena_allocate(memory, count * sizeof *groups);
    if (!groups || !pick_columns(&to->columns, picks, count, scratch)) return false;
    group_columns_expand(&to->columns, 0, count, draft.copy, groups);
    to->next = draft.copy->groups = groups;
    to->end = groups + count;
    return true;
}

// It uses up the sort's `spare`.
static bool copy_parts(const chunk_sort *sort, sorted_run *run, arena *scratch) {
    run->parts = arena_zeroed(&run->arena, sort->part_count, sizeof *run->parts);
    uint32_t *ends = arena_copy(scratch, sort->firsts, sort->part_count * sizeof *ends);
    if (!run->parts || !ends) return false;
    run->part_count = sort->part_count;
    // Each part's groups, in their order, go to the part's own range of `spare`.
    const uint32_t *picks = sort->part_of ? sort->spare : sort->sorted;
    if (!sort->part_of) ends[0] = (uint32_t)sort->count;
    for (size_t place = 0; sort->part_of && place < sort->count; ++place) {
        uint32_t number = sort->sorted[place], part = sort->part_of[number];
        sort->spare[ends[part]++] = number - sort->firsts[part];
    }
    for (size_t i = 0; i < sort->part_count; ++i) {
        uint32_t first = sort->firsts[i];
        if (ends[i] > first && !copy_part(&run->parts[i], sort->parts[i], picks + first,
                                          ends[i] - first, &run->arena, scratch))
            return false;
    }
    return true;
}

// Many runs are read by turns, which is more than the hardware's prefetcher follows.
static inline void prefetch_items(const void *items, size_t item_bytes, size_t first,
                                  size_t count) {
    uintptr_t start = (uintptr_t)items + first * item_bytes;
    for (size_t at = 0; at < count * item_bytes; at += CACHE_LINE_BYTES) prefetch_line(start + at);
}

void run_part_expand(run_part *part, run_slice *slice) {
    enum { MOST_PREFETCHED_BYTES = 16 };
    const warplog_batch *all = part->batch;
    uint32_t fields = all->site->field_count;
    warplog_column *columns = (warplog_column *)(slice + 1);
    warplog_group *groups =
        (warplog_group *)((char *)slice +
                          (sizeof *slice + fields * sizeof *columns + CACHE_LINE_BYTES - 1) /
                              CACHE_LINE_BYTES * CACHE_LINE_BYTES);
    uint32_t count = (uint32_t)((warplog_group *)((char *)slice + SLICE_BYTES) - groups);
    if (count > all->group_count - part->made_groups) count = all->group_count - part->made_groups;
    slice->batch = *all;
    slice->batch.groups = groups;
    slice->batch.group_count = count;
    slice->batch.columns = columns;
    uint32_t rows = slice->batch.rows =
        group_columns_expand(&part->columns, part->made_groups, count, &slice->batch, groups);
    for (uint32_t i = 0; i < fields; ++i) {
        warplog_column own = all->columns[i];
        if (own.starts) {
            own.starts += part->made_rows;
            own.true_counts += part->made_rows;
        } else if (own.data) {
            size_t bytes = warplog_field_bytes(own.field);
            own.data = (const char *)own.data + part->made_rows * bytes;
            if (bytes <= MOST_PREFETCHED_BYTES) prefetch_items(own.data, bytes, rows, rows);
        }
        columns[i] = own;
    }
    part->made_groups += count;
    part->made_rows += rows;
    part->slice = slice;
    part->next = groups;
    part->end = groups + count;
    for (int i = 0; i < GROUP_COLUMNS; ++i)
        if (part->columns.words[i])
            prefetch_items(part->columns.words[i], sizeof(uint32_t), part->made_groups, count);
}

// ---- Runs ----

static bool gather_part(void *context, unsigned worker, const warplog_batch *batch) {
    run_loader *loader = context;
    (void)worker;
    return ARRAY_ADD(&loader->parts, (const decoded_part *)batch);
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

// Leaves `made->parts` NULL if no group is left.
static bool fill_run(run_loader *loader, sorted_run *made) {
    const run_request *request = &made->request;
    chunk_sort sort = {.parts = loader->parts.items, .part_count = loader->parts.count};
    if (!sort.part_count) return true;
    if (!chunk_sort_groups(&sort, &loader->decoder.arena)) return false;
    size_t groups = sort.count, bytes = 0, slice_bytes = 0, expanded_bytes = 0;
    keep_requested(&sort, request);
    if (!sort.count) return true;
    for (size_t i = 0; i < sort.part_count; ++i) {
        const warplog_batch *batch = &sort.parts[i]->batch;
        bytes += part_bytes(sort.parts[i]);
        slice_bytes += stays_in_columns(batch->group_count, batch->rows) ? SLICE_BYTES : 0;
        expanded_bytes += batch_bytes(batch) + batch->group_count * (size_t)BATCH_GROUP_BYTES;
    }
    size_t stretches = find_stretches(&sort), left = sort.count;
    bytes += stretches * sizeof(stretch);
    // A short run may well keep no columns.
    size_t fitting = groups * request->share_bytes / (expanded_bytes + 1) + 1;
    if (bytes + slice_bytes > request->share_bytes && fitting < left) {
        sort.count = fitting;
        stretches = find_stretches(&sort);
    }
    made->is_last = sort.count == left;
    made->last = key_at(&sort, sort.count - 1, request->flip);
    // The size of a part of a chunk is only a guess, and a page that is too small would be wasted.
    if (!make_room(&made->arena, sort.count == groups ? bytes + 2 * sizeof *made : 0)) return false;
    made->next = arena_allocate(&made->arena, stretches * sizeof(stretch));
    if (!made->next) return false;
    made->end = made->next + stretches;
    fill_stretches(&sort, request->flip, made->next, stretches);
    return copy_parts(&sort, made, &loader->decoder.arena);
}

warplog_status run_load(run_loader *loader, unsigned worker, const run_request *request,
                        arena spare, sorted_run **run) {
    sorted_run made = {.arena = spare, .request = *request};
    loader->parts.count = 0;
    bool is_filled = selection_read(request->selection, request->chunk, &loader->decoder, worker,
                                    gather_part, loader) &&
                     fill_run(loader, &made);
    *run = is_filled && made.parts ? arena_allocate(&made.arena, sizeof made) : NULL;
    if (*run) {
        **run = made;
        return WARPLOG_OK;
    }
    arena_free(&made.arena);
    if (is_filled && !made.parts) return WARPLOG_OK;
    return loader->decoder.source.status ? loader->decoder.source.status : no_memory();
}

void run_loader_free(run_loader *loader) {
    chunk_decoder_free(&loader->decoder);
    free(loader->parts.items);
}
