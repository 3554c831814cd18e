// What the GPU's operations share on the host's side: a context's state, and how kernels launch.
#ifndef WARPLOG_KERNELS_GPU_CUH
#define WARPLOG_KERNELS_GPU_CUH

// What comes between one kernel and the next runs once, so each jump over rare code is a miss in
// the instruction cache. Such code is called instead.
#define RARELY static __device__ __noinline__
#define WARPLOG_SLOW_WRITER RARELY

#include "kernels/backend.h"

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#include <cstdlib>

constexpr int THREADS = 256, WARPS = THREADS / 32;
constexpr unsigned ALL_LANES = 0xffffffff;

// An operation's second launch numbers its parts after those of its first.
constexpr int MAX_BLOCKS = MAX_PARTS / 2;
// Few blocks merge their totals as one group. More do so in groups, which then merge theirs.
constexpr int FEW_BLOCKS = 768, GROUP_BLOCKS = 256, MAX_GROUPS = MAX_BLOCKS / GROUP_BLOCKS;

// Blocks hand on their totals as pairs of numbers (merge.cuh).
struct alignas(16) pair {
    double first;
    warplog_u64 second;
};
constexpr int MAX_PAIRS = 1 + 2 * MAX_OPERANDS;

// The `launch_memory` that it takes to merge a block's meters.
constexpr size_t merging_bytes(int meters) {
    return (1 + 2 * meters) * THREADS * sizeof(pair);
}

// A context's device memory. Everything before `partials` starts as zero.
struct workspace {
    context_scalars scalars;
    warplog_u64 sequence;
    unsigned is_holding;
    unsigned arrivals;                // at the solver's barriers
    unsigned tickets[MAX_GROUPS + 1]; // zero again after each kernel
    totals held;
    pair partials[MAX_PAIRS][MAX_BLOCKS + MAX_GROUPS];
    totals rare[MAX_BLOCKS];
    double from[MAX_PARTS][MAX_INPUTS]; // the inputs of each part's first bad output
    double2 solver_sums[2][MAX_BLOCKS];
};

struct gpu_state {
    workspace *memory;
    void *mailbox;
    int multiprocessors, shared_bytes; // of one of them
    bool overlaps_launches;
};

inline gpu_state *state_of(const warplog_context *context) {
    return static_cast<gpu_state *>(context->state);
}

inline cudaStream_t stream_of(const warplog_context *context) {
    return static_cast<cudaStream_t>(context->stream);
}

warplog_status cuda_failed(cudaError_t error, const char *action);

inline warplog_status checked(cudaError_t error, const char *action) {
    return error == cudaSuccess ? WARPLOG_OK : cuda_failed(error, action);
}

// Enough blocks for `items`, `per_block` each, but no more than `per_multiprocessor` on each.
inline int blocks_for(const warplog_context *context, warplog_index items, warplog_index per_block,
                      int per_multiprocessor) {
    warplog_index most =
        smaller(state_of(context)->multiprocessors * per_multiprocessor, MAX_BLOCKS);
    return items > 0 ? (int)smaller(divide_up(items, per_block), most) : 1;
}

// As blocks_for, but a large job gets up to `waves` times as many, which keeps them from drifting
// apart in memory. Each then has `turns` or more, to pay for its share of the record.
inline int blocks_in_waves(const warplog_context *context, warplog_index items,
                           warplog_index per_turn, int turns, int per_multiprocessor, int waves) {
    int resident = blocks_for(context, items, per_turn, per_multiprocessor);
    int most = blocks_for(context, items, per_turn * turns, per_multiprocessor * waves);
    return most > resident ? most - most % resident
                           : resident; // a last wave that is not full leaves the memory idle
}

struct grid {
    int blocks;
    size_t shared_bytes;

    grid(int count, size_t bytes = 0) : blocks(count), shared_bytes(bytes) {}
};

// From Hopper on, a kernel launched here may start while the one before it ends. It must call
// await_earlier_work before it touches memory that earlier work may use.
template <class... Parameters, class... Arguments>
warplog_status launch(const warplog_context *context, void (*kernel)(Parameters...), grid size,
                      const Arguments &...arguments) {
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {
        dim3(size.blocks),  dim3(THREADS), size.shared_bytes,
        stream_of(context), &early,        state_of(context)->overlaps_launches};
    return checked(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

__device__ __forceinline__ void await_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ __forceinline__ unsigned grid_thread() {
    return blockIdx.x * THREADS + threadIdx.x;
}

__device__ __forceinline__ unsigned grid_threads() {
    return gridDim.x * THREADS;
}

// The compiler knows this one to be the same in all lanes.
__device__ __forceinline__ int warp_in_block() {
    return __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);
}

// The shared memory that the launch asked for.
extern __shared__ __align__(128) uint4 launch_memory[];

// Copies 4 or 8 bytes into shared memory, where it can without waiting for them.
template <class T>
__device__ __forceinline__ void start_copy(T *to, const T *from) {
    __pipeline_memcpy_async(to, from, sizeof(T));
}

__device__ __forceinline__ void await_own_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

// Where a thread's elements stand: in runs of neighbours, which start `gap` apart.
template <int Run>
struct places {
    warplog_index first, gap;

    __device__ __forceinline__ warplog_index operator[](unsigned j) const {
        return first + j / Run * gap + j % Run;
    }
};

// The sum over each aligned group of `lanes` lanes, in all of them.
template <class T>
__device__ __forceinline__ T sum_lanes(T value, int lanes = 32) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}

__device__ __forceinline__ unsigned min_lanes(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(ALL_LANES, value);
#else
    for (int distance = 16; distance > 0; distance /= 2)
        value = min(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

warplog_status gpu_map(warplog_context *context, const trace *about, const map_job *job);
warplog_status gpu_reduce(warplog_context *context, const trace *about, const reduce_job *job);
warplog_status gpu_axis_sums(warplog_context *context, const trace *about, const axis_job *job);
warplog_status gpu_transpose(warplog_context *context, const trace *about, const axis_job *job);
warplog_status gpu_each(warplog_context *context, structure_step step, warplog_index count,
                        const structure_job *job);
warplog_status gpu_sort(warplog_context *context, sort_arrays *arrays, warplog_index count,
                        int low_bit, int high_bit);
warplog_status gpu_scan(warplog_context *context, warplog_index *numbers, warplog_index count);
warplog_status gpu_plan(warplog_context *context, const csr_arrays *a, bool transposed,
                        sparse_plan **made);
void gpu_drop_plan(sparse_plan *plan);
warplog_status gpu_spmv(warplog_context *context, const trace *about, const spmv_job *job);
warplog_status gpu_cg(warplog_context *context, const trace *about, const cg_job *job);

#endif
