// How a kernel gathers its operands' health on the way, and writes its own record.
//
// A thread keeps four numbers for each operand in registers (meter.cuh). Values that are not
// finite, or not safe to square, take a side road through local memory (the probe). At the end
// warps, then blocks, then groups of blocks merge their totals in a fixed order, and the block that
// arrives last holds the result. So nothing depends on timing, and no block waits for another.
#ifndef WARPLOG_KERNELS_HEALTH_CUH
#define WARPLOG_KERNELS_HEALTH_CUH

#include "gpu.cuh"

#include "kernels/report.h"

namespace {

struct block_memory {
    totals of_warp[WARPS];
    totals all;
    trace record;
    double from[MAX_INPUTS];
    warplog_u64 first;
    bool is_last;
};
__shared__ block_memory block;

struct rare_values {
    totals all;
    double from[MAX_INPUTS];
};

__device__ __noinline__ void merge_rare(const rare_values *own) {
    for (unsigned lanes = __ballot_sync(ALL_LANES, own != nullptr); lanes; lanes &= lanes - 1) {
        if (threadIdx.x % 32 == __ffs(lanes) - 1) {
            warplog_u64 *to = block.of_warp[threadIdx.x / 32].words;
#pragma unroll 1
            for (unsigned i = 1; i < TOTALS_WORDS; ++i)
                to[i] = member_merge(totals_member(i), to[i], own->all.words[i]);
        }
        __syncwarp();
    }
}

// Counts a block in, and says whether it is the last of `members`, which may then read what the
// others wrote before they counted themselves.
__device__ __forceinline__ bool take_ticket(unsigned *ticket, unsigned members) {
    unsigned before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(ticket), "r"(members - 1)
                 : "memory");
    return before == members - 1;
}

// One level of the tree in which blocks merge.
struct level {
    unsigned index = blockIdx.x, count = gridDim.x, first_ticket = 0, first_partial = 0;

    __device__ unsigned group() const {
        return index / GROUP_BLOCKS;
    }
    __device__ unsigned members() const {
        return min(count - group() * GROUP_BLOCKS, (unsigned)GROUP_BLOCKS);
    }
    __device__ void rise() {
        first_partial += count;
        index = group();
        count = (count + GROUP_BLOCKS - 1) / GROUP_BLOCKS;
        first_ticket += count;
    }
};

template <int Count>
__device__ __forceinline__ void merge_in_block(int words) {
    __syncthreads();
    if (threadIdx.x < words) {
        warplog_u64 merged = block.of_warp[0].words[threadIdx.x];
        for (int i = 1; i < Count; ++i)
            merged = member_merge(totals_member(threadIdx.x), merged,
                                  block.of_warp[i].words[threadIdx.x]);
        block.all.words[threadIdx.x] = merged;
    }
}

// Merges the first `words` of every warp's totals. It returns true in the last block, which then
// has them in `block.all`.
__device__ __forceinline__ bool merge_grid(workspace *memory, int words, const rare_values *own,
                                           unsigned part) {
    constexpr int SLICES = THREADS / TOTALS_WORDS, DEPTH = GROUP_BLOCKS / SLICES;
    static_assert(SLICES * DEPTH == GROUP_BLOCKS);
    unsigned word = threadIdx.x % TOTALS_WORDS, slice = threadIdx.x / TOTALS_WORDS;
    unsigned member = totals_member(word);
    merge_in_block<WARPS>(words);
    __syncthreads();
    warplog_u64 key = own ? own->all.as.of[0].first_bad : NO_BAD_KEY;
    if (key != NO_BAD_KEY && key == block.all.as.of[0].first_bad)
        for (int i = 0; i < MAX_INPUTS; ++i) memory->from[part][i] = own->from[i];

    for (level at; at.count > 1; at.rise()) {
        totals *partials = memory->partials + at.first_partial;
        if (threadIdx.x < words)
            partials[at.index].words[threadIdx.x] = block.all.words[threadIdx.x];
        __syncthreads();
        unsigned members = at.members();
        if (threadIdx.x == 0)
            block.is_last = take_ticket(&memory->tickets[at.first_ticket + at.group()], members);
        __syncthreads();
        if (!block.is_last) return false;
        if (slice < SLICES && word < words) {
            warplog_u64 merged = member_empty(member), values[DEPTH];
            const totals *first = partials + at.group() * GROUP_BLOCKS + slice;
#pragma unroll
            for (int i = 0; i < DEPTH; ++i)
                values[i] =
                    i * SLICES + slice < members ? __ldcg(&first[i * SLICES].words[word]) : merged;
#pragma unroll
            for (int i = 0; i < DEPTH; ++i) {
                if (i % 4 == 0 && i * SLICES >= members) break;
                merged = member_merge(member, merged, values[i]);
            }
            block.of_warp[slice].words[word] = merged;
        }
        merge_in_block<SLICES>(words);
    }
    __syncthreads();
    return true;
}

// An untraced block still counts itself, so that the tickets come round to zero even if a log
// opens while the kernel runs.
__device__ __forceinline__ void pass_by(workspace *memory) {
    if (threadIdx.x != 0) return;
    for (level at; at.count > 1; at.rise()) {
        unsigned *ticket = &memory->tickets[at.first_ticket + at.group()], last = at.members() - 1;
        if (at.count <= GROUP_BLOCKS)
            atomicInc(ticket, last); // with its result unused, nothing waits for it
        else if (atomicInc(ticket, last) != last)
            return;
    }
}

// In the last block: adds what earlier launches held, and holds the totals for a later one. It
// returns whether the record is due, and then has the first bad output's inputs in `block.from`.
__device__ __forceinline__ bool settle(workspace *memory, int flags) {
    if (flags & (TRACE_RESUME | TRACE_HOLD)) {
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
    return true;
}

// In the last block: three groups of threads fetch the sequence, the health and the names at once.
__device__ __forceinline__ void report(workspace *memory, const trace *about, int input_count,
                                       int from_count) {
    constexpr unsigned HEAD = offsetof(trace, operands) / 8, EACH = sizeof(operand) / 8;
    __syncthreads();
    warplog_u64 sequence = 0;
    unsigned word = threadIdx.x - 64;
    if (threadIdx.x < 32) sequence = memory->sequence + 1;
    if (threadIdx.x / MAX_OPERANDS == 32 / MAX_OPERANDS)
        trace_set_health(&block.record, &block.all, threadIdx.x % MAX_OPERANDS);
    if (word < sizeof(trace) / 8 &&
        (word < HEAD || (word - HEAD) % EACH < offsetof(operand, nan_count) / 8))
        reinterpret_cast<warplog_u64 *>(&block.record)[word] =
            reinterpret_cast<const warplog_u64 *>(about)[word];
    __syncthreads();
    if (threadIdx.x >= 32) return;
    if (threadIdx.x == 0) {
        memory->sequence = sequence;
        block.record.input_count = input_count;
    }
    __syncwarp();
    trace_write(&block.record, sequence, &block.all, block.from, from_count);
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

    __device__ __forceinline__ probe(const trace &op, workspace *shared, rare_values &room)
        : about(op), memory(shared), rare(room) {
        await_earlier_work();
        traced = __syncthreads_or(trace_is_on(&about));
    }

    __device__ __forceinline__ unsigned part() const {
        return blockIdx.x + (about.flags & TRACE_RESUME ? MAX_BLOCKS : 0);
    }

    // Merges a sum, the same in all lanes of a warp, over the grid, and the meters too if
    // `metered`.
    template <class... Meters>
    __device__ __forceinline__ bool merge(double sum, bool metered, Meters &...meters) {
        warplog_u64 *words = block.of_warp[threadIdx.x / 32].words;
        const rare_values *own = has_rare ? &rare : nullptr;
        if (threadIdx.x % 32 == 0) words[0] = bits_of_double(sum);
        if (metered) {
            for (unsigned i = 1 + threadIdx.x % 32; i < TOTALS_WORDS; i += 32)
                words[i] = member_empty(totals_member(i));
            __syncwarp();
            (meters.gather(), ...);
            if (threadIdx.x % 32 == 0) (meters.deposit(), ...);
            __syncwarp();
            if (__any_sync(ALL_LANES, has_rare)) merge_rare(own);
        }
        return merge_grid(memory, metered ? TOTALS_WORDS : 1, own, part());
    }

    // Ends a kernel that has no result to merge. It returns true in the block that must report.
    template <class... Meters>
    __device__ __forceinline__ bool finish(Meters &...meters) {
        if (traced) return merge(0, true, meters...) && settle(memory, about.flags);
        pass_by(memory);
        return false;
    }
};

} // namespace

#endif
