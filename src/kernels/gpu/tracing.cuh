// How a kernel gathers its operands' health on the way. A thread keeps a few numbers for each
// operand in registers (thread_tally.cuh), and its block posts them (merge.cuh). The grid has one
// block more, which does no work and writes the record (reporter.cuh).
#ifndef WARPLOG_KERNELS_TRACING_CUH
#define WARPLOG_KERNELS_TRACING_CUH

#include "reporter.cuh"

#include "health/gpu/thread_tally.cuh"

namespace {

// A working thread's share in its kernel's tracing.
struct tracing : rare_values {
    const op_record &record;
    workspace *memory;
    unsigned pairs; // that an untraced block posts as it starts, unless it has a sum to come
    bool is_on;

    template <int First, int Count, int Sums, bool HasWaves>
    __device__ __forceinline__ explicit tracing(const reporter<First, Count, Sums, HasWaves> &of)
        : rare_values{of.room, First + Count}, record(of.record), memory(of.memory),
          pairs(First > 0 ? 0 : all_pairs(Count, Sums)) {
        clear_merged(MAX_TALLIES);
        is_on = __syncthreads_and(is_traced(&record));
    }

    __device__ __forceinline__ unsigned index() const {
        return record.earlier_blocks + blockIdx.x;
    }

    // A barrier if tracing is on. It returns whether the output's elements may get records too.
    __device__ __forceinline__ bool logs_elements() const {
        return is_on && __syncthreads_or(WARPLOG_ENABLED(WARPLOG_LEVEL_TRACE));
    }

    // Comes before the kernel touches memory, and after all that it can work out without. A scalar
    // may be the output's one element, which the first warp writes, so that warp passes them on.
    __device__ __forceinline__ void start() {
        const void *scalar = blockIdx.x == 0 ? scalar_in_memory(record) : nullptr;
        bool posts = __any_sync(ALL_LANES, scalar != nullptr) && threadIdx.x < MAX_OPERANDS;
        bool is_double = scalar && record.operands[threadIdx.x].element_bytes == 8;
        await_earlier_work();
        if (posts)
            post_pair(&memory->posted_scalars[threadIdx.x],
                      {scalar ? load_real(scalar, is_double, 0) : 0, 0});
        if (!is_on && pairs) post_untraced(space_in(memory, record), index(), pairs);
        __syncwarp(); // within the branch, it would cost the kernel its uniform registers
    }

    // Ends a kernel that has an output. With `is_read`, the reporter may read what it wrote.
    template <class... Tallies>
    __device__ __forceinline__ void finish(bool is_read, const Tallies &...each) {
        if (!is_on) return;
        if (is_read) fence();
        post_block<0>(space_in(memory, record), index(), *this, TRACED | (is_read ? FENCED : 0), 0,
                      each...);
    }

    // Ends a reduction, whose result the reporter works out even with no log.
    template <int Sums, class... Tallies>
    __device__ __forceinline__ void finish_reduction(double sum, const Tallies &...each) {
        post_block<Sums>(space_in(memory, record), index(), *this, is_on ? TRACED : UNTRACED, sum,
                         each...);
    }
};

} // namespace

#endif
