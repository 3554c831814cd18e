// How blocks hand what they have found to a block that comes after them, with no fence. Each first
// counts itself on a ticket, and then posts its numbers, which the later block can tell from
// cleared memory.
//
// Blocks start in the order of their indices. So those that are waited for already run, and none of
// them waits.
#ifndef WARPLOG_HEALTH_GPU_ARRIVAL_CUH
#define WARPLOG_HEALTH_GPU_ARRIVAL_CUH

#include "launch.cuh"

#include "health/tally.h"

struct alignas(16) pair {
    double first;
    warplog_u64 second;
};

// A ticket counts the blocks that have arrived, and above that those with each of these marks. Some
// may be traced and others not, if a log opens while their kernel runs. What a FENCED block wrote
// before it arrived can be read.
constexpr warplog_u64 TRACED = 1ull << 16, UNTRACED = 1ull << 32, FENCED = 1ull << 48;

// Posted words are flipped by these bits, so that cleared memory reads as a signalling NaN, which
// no sum gives.
constexpr warplog_u64 NOT_POSTED = 0x7ff15a3c96e1d287;

// Numbers follow their block's count within a microsecond. They fail to come only if two launches
// share one workspace, and that mistake should not hang the GPU.
constexpr int MOST_POLLS = 1 << 18;

// How many have a `mark`, or with 1 how many there are.
__device__ __forceinline__ unsigned count_on(warplog_u64 ticket, warplog_u64 mark) {
    return (unsigned short)(ticket / mark);
}

__device__ __forceinline__ warplog_u64 marks_on(warplog_u64 ticket) {
    return (count_on(ticket, TRACED) ? TRACED : 0) | (count_on(ticket, UNTRACED) ? UNTRACED : 0) |
           (count_on(ticket, FENCED) ? FENCED : 0);
}

__device__ __forceinline__ void fence() {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

// A ticket that is zero between launches, and the blocks that arrive on it.
struct meeting {
    warplog_u64 *ticket;
    unsigned members;

    // For one thread. A block that is FENCED calls `fence` first, as does one that reads after it.
    __device__ __forceinline__ void announce(warplog_u64 marks) const {
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(ticket), "l"(1 + marks)
                     : "memory");
    }

    // Returns the ticket once `count` have come.
    __device__ __forceinline__ warplog_u64 await(unsigned count) const {
        warplog_u64 seen;
        do {
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                         : "=l"(seen)
                         : "l"(ticket)
                         : "memory");
        } while (count_on(seen, 1) < count);
        return seen;
    }

    // Whether all are traced, and none has more to say than its numbers.
    __device__ __forceinline__ bool is_plain(warplog_u64 seen) const {
        return seen == members * (1 + TRACED);
    }

    // For one thread, when none waits any more. A store would wipe out the count of a launch that
    // shares the workspace.
    __device__ __forceinline__ void clear() const {
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;"
                     "red.relaxed.gpu.global.and.b64 [%0], %2;" ::"l"(ticket),
                     "l"(0ull - members), "n"(TRACED - 1)
                     : "memory");
    }

    // For whole blocks, of which none waits. Returns true in the last to come, which then has the
    // `marks` of all, and may read what they wrote before.
    __device__ __forceinline__ bool arrive_last(warplog_u64 &marks) const {
        __shared__ warplog_u64 seen;
        __syncthreads();
        if (threadIdx.x == 0) {
            warplog_u64 before;
            asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
                         : "=l"(before)
                         : "l"(ticket), "l"(1 + marks)
                         : "memory");
            seen = before + 1 + marks;
            if (count_on(seen, 1) == members) *ticket = 0;
        }
        __syncthreads();
        marks = marks_on(seen);
        return count_on(seen, 1) == members;
    }
};

__device__ __forceinline__ void store_words(pair *to, warplog_u64 first, warplog_u64 second) {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second));
}

// Zero only if the word is.
__device__ __forceinline__ unsigned fold(warplog_u64 word) {
    return (unsigned)word | (unsigned)(word >> 32);
}

__device__ __forceinline__ void post_pair(pair *to, pair own) {
    store_words(to, bits_of_double(own.first) ^ NOT_POSTED, own.second ^ NOT_POSTED);
}

// For a warp: each lane takes every 32nd of `count` pairs, and clears its place. In `taken`, the
// others stay as they are. All `32 * Depth` places are read, since the assembler would wait between
// loads that have conditions.
template <int Depth>
__device__ __forceinline__ void take_posted(const meeting &all, pair *from, int count,
                                            pair (&taken)[Depth]) {
    int lane = threadIdx.x % 32, left = count - lane;
    warplog_u64 first[Depth], second[Depth];
#pragma unroll 1
    for (int polls = 1;; ++polls) {
        unsigned lowest = ~0u;
#pragma unroll
        for (int i = 0; i < Depth; ++i)
            asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                         : "=l"(first[i]), "=l"(second[i])
                         : "l"(from + lane + i * 32));
#pragma unroll
        for (int i = 0; i < Depth; ++i)
            if (i * 32 < left) lowest = min(lowest, min(fold(first[i]), fold(second[i])));
        if (__all_sync(ALL_LANES, lowest) || polls == 2 * MOST_POLLS) break;
        if (polls == MOST_POLLS) all.await(all.members);
    }
#pragma unroll
    for (int i = 0; i < Depth; ++i) {
        if (i * 32 >= left) continue;
        taken[i] = {double_of_bits(first[i] ^ NOT_POSTED), second[i] ^ NOT_POSTED};
        store_words(from + lane + i * 32, 0, 0);
    }
}

#endif
