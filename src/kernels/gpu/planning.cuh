// The steps that make a plan, and what they share.
#ifndef WARPLOG_KERNELS_PLANNING_CUH
#define WARPLOG_KERNELS_PLANNING_CUH

#include "plan.cuh"

#include "kernels/structure_steps.h"

// Gives each array its place in one allocation.
struct array_request {
    void *pointer; // to the array's pointer
    warplog_index bytes;
};

template <int Count>
warplog_status allocate_arrays(warplog_context *context, const array_request (&arrays)[Count],
                               void **memory) {
    warplog_index starts[Count + 1] = {};
    for (int i = 0; i < Count; ++i)
        starts[i + 1] = starts[i] + divide_up(arrays[i].bytes, 256) * 256;
    TRY(context_allocate(context, "a matrix's plan", starts[Count], memory));
    for (int i = 0; i < Count; ++i) {
        char *start = static_cast<char *>(*memory) + starts[i];
        memcpy(arrays[i].pointer, &start, sizeof start);
    }
    return WARPLOG_OK;
}

// Turns `count` counts into the places where their items start, and puts the total after them.
inline warplog_status place_items(warplog_context *context, warplog_index *counts,
                                  warplog_index count, warplog_index *total) {
    TRY(context->backend->zero(context, region_at(counts + count, 0), 1, sizeof *counts));
    TRY(gpu_prefix_sums(context, counts, count + 1));
    return context_fetch(context, total, counts + count, sizeof *total);
}

// Gives each tile its first column and its pattern, with the columns unless the plan has panels.
warplog_status plan_patterns(warplog_context *context, sparse_plan *plan);

// How many lines of the cache a run of entries reads of x, for each entry. A line counts as 16
// elements. The matrix must have enough entries for a panel.
struct locality {
    double of_tile, of_panel;
};
warplog_status sample_locality(warplog_context *context, const csr_arrays &a, locality *found);

// Fills the panels of the tiles, in their present order. The plan has room for their bounds.
warplog_status plan_panels(warplog_context *context, sparse_plan *plan);

// Gives the list its count of partial sums, for the steps that it has.
warplog_status measure_terms(warplog_context *context, const csr_arrays &a, sparse_plan *plan);
// Also gives each partial sum a key: its column above `low_bits` of its own number.
warplog_status write_terms(warplog_context *context, const csr_arrays &a, sparse_plan *plan,
                           warplog_u64 *keys, int low_bits);

#endif
