// A sorted run is the next of one chunk's matching groups in time order, in memory of its own.
//
// A group takes 64 bytes, which is far more than a lone record's values. So a run keeps many such
// groups as columns, and makes them a slice at a time, just before they are read.
#ifndef WARPLOG_READER_SORTED_RUN_H
#define WARPLOG_READER_SORTED_RUN_H

#include "selection.h"

enum { SLICE_BYTES = 8 << 10 };

// Going backwards, `flip` is all ones, and keys are XORed with it; going forwards it is 0.
static inline record_order key_of_group(const warplog_group *group, int64_t flip) {
    return (record_order){group->time_ns ^ flip, group->order ^ (uint64_t)flip,
                          group->batch->file->index ^ (uint32_t)flip, 0};
}

// The next groups of a run that have one time and one part. It is all that a merge needs, so that
// it does not wait for the groups' memory.
typedef struct stretch {
    int64_t time_ns; // flipped
    uint32_t rows;
    uint32_t groups : 18, part : 14;
} stretch;

// SLICE_BYTES, which hold a batch of some groups.
typedef struct run_slice {
    struct run_slice *next; // in a merge's lists
    warplog_batch batch;
} run_slice;

typedef struct run_part {
    const warplog_group *next, *end; // made, and not yet yielded
    run_slice *slice;                // that holds them, if any
    const warplog_batch *batch;      // all rows, in the run's order
    group_columns columns;           // unless the batch has its groups
    uint32_t made_groups, made_rows;
} run_part;

typedef struct run_request {
    const log_selection *selection;
    const selected_chunk *chunk;
    int64_t flip;
    record_order first;
    bool after_first;   // leaves out the group of that very key
    size_t share_bytes; // about the most that the run may take, though it has at least a group
} run_request;

typedef struct sorted_run {
    stretch *next, *end;
    run_part *parts;
    size_t part_count;
    arena arena; // which holds this struct too
    run_request request;
    record_order last; // its last group's key
    bool is_last;
    struct sorted_run *retired_before;
} sorted_run;

// One thread's scratch. Starts as all zeros.
typedef struct run_loader {
    chunk_decoder decoder;
    ARRAY_OF(const decoded_part *) parts;
} run_loader;

void run_loader_free(run_loader *loader);

// `*run` is NULL if no group is left. It takes over `spare`, the memory of an earlier run or an
// empty arena, and uses it if it fits: fresh memory costs a fault for each page.
warplog_status run_load(run_loader *loader, unsigned worker, const run_request *request,
                        arena spare, sorted_run **run);

// Makes the next groups of a part that has more, and has yielded those that it had made.
void run_part_expand(run_part *part, run_slice *slice);

#endif
