// How a kernel gathers its operands' health on the way, and writes its own record. A thread keeps
// four numbers for each operand in registers (meter.cuh), blocks merge them (merge.cuh), and the
// last one reports.
#ifndef WARPLOG_KERNELS_HEALTH_CUH
#define WARPLOG_KERNELS_HEALTH_CUH

#include "merge.cuh"

#include "kernels/report.h"

namespace {

// In the last block: adds what earlier launches held, and holds the totals for a later one. It
// returns whether the record is due, and then has the first bad output's inputs in `block.from`.
RARELY bool settle(workspace *memory, int flags) {
    if (flags & (TRACE_RESUME | TRACE_HOLD)) {
        __syncthreads();
        if (flags & TRACE_RESUME && !memory->is_holding) return false; // the log opened in between
        if (threadIdx.x < TOTALS_WORDS) {
            warplog_u64 *own = &block.all.words[threadIdx.x],
                        *held = &memory->held.words[threadIdx.x];
            if (flags & TRACE_RESUME) *own = member_merge(totals_member(threadIdx.x), *held, *own);
            *held = *own;
        }
        __syncthreads();
        if (threadIdx.x == 0) memory->is_holding = flags & TRACE_HOLD;
        if (flags & TRACE_HOLD) return false;
    }
    warplog_u64 key = block.all.as.of[0].first_bad;
    if (key != NO_BAD_KEY && threadIdx.x < MAX_INPUTS)
        block.from[threadIdx.x] = __ldcg(&memory->from[bad_part(key)][threadIdx.x]);
    __syncthreads();
    if (flags & TRACE_MIRROR && threadIdx.x == 0) trace_mirror(&block.all);
    __syncthreads();
    return true;
}

// In the last block: an operand that is a scalar counts as one element.
template <class T>
RARELY void tally_scalar(int slot, T value) {
    __syncthreads();
    if (threadIdx.x == 0) tally_add_one(&block.all.as.of[slot], value, sizeof(T) == 8, 0);
    __syncthreads();
}

// From this one on, a thread for each operand completes the record. The first warp is busy.
constexpr int HEALTH_THREAD = 32;

// In the last block, after a barrier. All its threads pass the same counts.
__device__ __forceinline__ void report(workspace *memory, int input_count, int from_count) {
    warplog_u64 sequence = block.sequence + 1;
    if (threadIdx.x / MAX_OPERANDS == HEALTH_THREAD / MAX_OPERANDS)
        trace_set_health(&block.record, &block.all, threadIdx.x % MAX_OPERANDS);
    trace_write(&block.record, input_count, sequence, &block.all, block.from, from_count);
    if (threadIdx.x == 0) memory->sequence = sequence;
}

// The first index in [begin, end) that passes `test`, or -1, for all threads of a block.
template <class Test>
__device__ warplog_index find_first(warplog_index begin, warplog_index end, Test test) {
    if (threadIdx.x == 0) block.first = ~0ull;
    for (bool found = false; !__syncthreads_or(found) && begin < end; begin += THREADS) {
        found = begin + threadIdx.x < end && test(begin + threadIdx.x);
        if (found) atomicMin(&block.first, (warplog_u64)(begin + threadIdx.x));
    }
    return (warplog_index)block.first;
}

// A thread's hold on its kernel's tracing. `rare` is a local variable that need not be set.
struct probe {
    const trace &about;
    workspace *memory;
    rare_values &rare;
    bool traced, has_rare = false;

    // What is known of the record is laid out while the kernel before still runs.
    __device__ __forceinline__ probe(const trace &op, workspace *shared, rare_values &room)
        : about(op), memory(shared), rare(room) {
        if (threadIdx.x < sizeof(trace) / 8)
            reinterpret_cast<warplog_u64 *>(&block.record)[threadIdx.x] =
                reinterpret_cast<const warplog_u64 *>(&about)[threadIdx.x];
        if (unsigned i = THREADS - 1 - threadIdx.x; i < TOTALS_WORDS)
            block.all.words[i] = member_empty(totals_member(i));
        traced = __syncthreads_or(trace_is_on(&about));
    }

    // Comes before the kernel touches memory, and after all that it can work out without.
    __device__ __forceinline__ void start() {
        await_earlier_work();
        if (traced && threadIdx.x == 0) start_copy(&block.sequence, &memory->sequence);
    }

    __device__ __forceinline__ unsigned part() const {
        return blockIdx.x + (about.flags & TRACE_RESUME ? MAX_BLOCKS : 0);
    }

    // Merges each thread's sum over the grid, and the meters too if `metered`. It returns true in
    // the last block, which then has them in `block.all`. It overwrites `launch_memory`.
    template <class... Meters>
    __device__ __forceinline__ bool merge(double sum, bool metered, const Meters &...meters) {
        await_own_copies();
        int pairs = 0;
        auto leave = [&](pair own) { pairs_of_threads(pairs++)[threadIdx.x] = own; };
        leave({sum, has_rare});
        if (metered) ((leave(meters.added.own()), leave(meters.range.own())), ...);
        unsigned marks = (metered ? 0 : UNMETERED) | (__syncthreads_or(has_rare) ? RARE : 0);
        if (marks & RARE) post_rare(memory, has_rare ? &rare : nullptr, part());
        auto take = [&](int number, pair merged) {
            int slot = 0, i = 0;
            ((slot = (number - 1) / 2 == i++ ? meters.slot : slot), ...);
            tally &to = block.all.as.of[slot];
            bool is_bounds = holds_bounds(number);
            *(number == 0 ? &block.all.as.sum : is_bounds ? &to.min : &to.squares) = merged.first;
            if (is_bounds) to.max = double_of_bits(merged.second);
            if (number % 2) to.digest = merged.second;
        };
        if (!merge_grid(memory, pairs, marks, take)) return false;
        if (marks & UNMETERED) traced = false;
        if (marks == RARE) collect_rare(memory, &rare.all);
        __syncthreads();
        return true;
    }

    // Ends a kernel that has no result to merge. It returns true in the block that must report.
    template <class... Meters>
    __device__ __forceinline__ bool finish(const Meters &...meters) {
        if (!traced) return pass_by(memory, about.flags), false;
        return merge(0, true, meters...) && is_due();
    }

    // For the last block.
    __device__ __forceinline__ bool is_due() const {
        bool is_plain = !(about.flags & (TRACE_HOLD | TRACE_RESUME | TRACE_MIRROR)) &&
                        block.all.as.of[0].first_bad == NO_BAD_KEY;
        return traced && (is_plain || settle(memory, about.flags));
    }
};

} // namespace

#endif
