// A sorted run is the next of one chunk's matching groups in time order, in memory of its own. Its
// batches hold their rows in that order.
#ifndef WARPLOG_READER_SORTED_RUN_H
#define WARPLOG_READER_SORTED_RUN_H

#include "selection.h"

// Going backwards, `flip` is all ones, and keys are XORed with it; going forwards it is 0.
static inline record_order key_of_group(const warplog_group *group, int64_t flip) {
    return (record_order){group->time_ns ^ flip, group->order ^ (uint64_t)flip,
                          group->batch->file->index ^ (uint32_t)flip, 0};
}

// All that a merge needs of a group, so that it does not wait for the group's memory.
typedef struct timed_group {
    int64_t time_ns; // flipped
    uint32_t number; // among the run's groups
    uint32_t rows;
} timed_group;

typedef struct run_request {
    const log_selection *selection;
    const selected_chunk *chunk;
    int64_t flip;
    record_order first;
    bool after_first;   // leaves out the group of that very key
    size_t share_bytes; // about the most that the run may take, though it has at least a group
} run_request;

typedef struct sorted_run {
    arena arena; // which holds this struct too
    run_request request;
    const warplog_group *groups;
    const timed_group *next, *end;
    bool is_last;
    struct sorted_run *retired_before;
} sorted_run;

// One thread's scratch. Starts as all zeros.
typedef struct run_loader {
    chunk_decoder decoder;
    ARRAY_OF(const warplog_batch *) batches;
    struct sort_item *sort_space, *items, *spare_items; // the last two are halves of the first
    size_t sort_room, item_count;
} run_loader;

void run_loader_free(run_loader *loader);

// `*run` is NULL if no group is left. It takes over `spare`, the memory of an earlier run or an
// empty arena, and uses it if it fits: fresh memory costs a fault for each page.
warplog_status run_load(run_loader *loader, unsigned worker, const run_request *request,
                        arena spare, sorted_run **run);

#endif
