// What the GPU's operations share: a context's state, and the sizes of grids.
#ifndef WARPLOG_KERNELS_GPU_CUH
#define WARPLOG_KERNELS_GPU_CUH

#include "health/gpu/merge.cuh"
#include "health/gpu/packs.cuh"
#include "kernels/backend.h"

#include <algorithm>

// Of a launch, and of the two that an operation may have.
constexpr int MAX_BLOCKS = 4096, MAX_POSTS = 2 * MAX_BLOCKS;

// A context's device memory. Everything before `rare` starts as zero.
struct workspace {
    context_scalars scalars;
    unsigned arrivals; // at the solver's barriers
    alignas(128) warplog_u64 ticket;
    alignas(128) pair posted[all_pairs(MAX_TALLIES)][MAX_POSTS];
    pair posted_scalars[MAX_OPERANDS];
    bool has_rare[MAX_POSTS];
    totals rare[MAX_POSTS];
    double2 solver_sums[2][MAX_BLOCKS];
};

struct gpu_state {
    workspace *memory;
    void *mailbox;
    int shared_bytes; // of a multiprocessor
};

inline gpu_state *state_of(const warplog_context *context) {
    return static_cast<gpu_state *>(context->state);
}

// Enough blocks for `items`, `per_block` each, but no more than `per_multiprocessor` on each.
inline int blocks_for(const warplog_context *context, warplog_index items, warplog_index per_block,
                      int per_multiprocessor) {
    warplog_index most = smaller(context->queue.multiprocessors * per_multiprocessor, MAX_BLOCKS);
    return items > 0 ? (int)smaller(divide_up(items, per_block), most) : 1;
}

// The blocks that can work at once in a traced kernel, whose reporter takes the room of one.
inline int working_room(const warplog_context *context, int per_multiprocessor) {
    return std::max(context->queue.multiprocessors * per_multiprocessor - 1, 1);
}

// As blocks_for, for such a kernel. A large job gets up to `waves` times as many, which keeps them
// from drifting apart in memory. Each then has `turns` or more, to pay for its share of the record.
inline int workers_for(const warplog_context *context, warplog_index items, warplog_index per_turn,
                       int per_multiprocessor, int waves = 1, int turns = 1) {
    int resident = context->queue.multiprocessors * per_multiprocessor;
    // A last wave that is not full leaves the memory idle.
    waves = blocks_for(context, items, per_turn * turns, per_multiprocessor * waves) / resident;
    return std::min(blocks_for(context, items, per_turn, per_multiprocessor * std::max(waves, 1)),
                    working_room(context, per_multiprocessor * std::max(waves, 1)));
}

__device__ __forceinline__ unsigned working_blocks() {
    return gridDim.x - 1;
}

__device__ __forceinline__ unsigned working_threads() {
    return working_blocks() * THREADS;
}

__device__ __forceinline__ unsigned grid_thread() {
    return blockIdx.x * THREADS + threadIdx.x;
}

__device__ __forceinline__ unsigned grid_threads() {
    return gridDim.x * THREADS;
}

template <class T>
__device__ __forceinline__ T scalar_of(const region &scalar) {
    if constexpr (sizeof(T) == 8)
        return scalar_double(&scalar);
    else
        return scalar_float(&scalar);
}

warplog_status gpu_map(warplog_context *context, const op_record *about, const map_job *job);
warplog_status gpu_reduce(warplog_context *context, const op_record *about, const reduce_job *job);
warplog_status gpu_axis_sums(warplog_context *context, const op_record *about, const axis_job *job);
warplog_status gpu_transpose(warplog_context *context, const op_record *about, const axis_job *job);
warplog_status gpu_each(warplog_context *context, structure_step step, warplog_index count,
                        const structure_job *job);
warplog_status gpu_sort(warplog_context *context, sort_arrays *arrays, warplog_index count,
                        int low_bit, int high_bit);
warplog_status gpu_prefix_sums(warplog_context *context, warplog_index *numbers,
                               warplog_index count);
warplog_status gpu_plan(warplog_context *context, const csr_arrays *a, bool transposed,
                        sparse_plan **made);
void gpu_drop_plan(sparse_plan *plan);
warplog_status gpu_spmv(warplog_context *context, const op_record *about, const spmv_job *job);
warplog_status gpu_cg(warplog_context *context, const op_record *about, const cg_job *job);

#endif
