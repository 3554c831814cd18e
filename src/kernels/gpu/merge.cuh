// How the blocks of a kernel merge what they have found. Threads, then blocks, then groups of
// blocks merge in a fixed order, and the block that arrives last holds the result. So nothing
// depends on timing, and no block waits for another.
//
// This stands between one kernel and the next, so what every operand has travels as a few pairs of
// numbers, which a warp each merges:
//
//   0        a reduction's sum, and how many threads have rare values
//   1, 3...  an operand's squares and digest
//   2, 4...  its minimum and maximum
//
// The rest of a tally is rare, and takes a slower road that is entered only when needed.
#ifndef WARPLOG_KERNELS_MERGE_CUH
#define WARPLOG_KERNELS_MERGE_CUH

#include "gpu.cuh"

namespace {

struct block_memory {
    totals all;
    trace record;
    double from[MAX_INPUTS];
    warplog_u64 first, sequence;
    unsigned ticket;
};
__shared__ block_memory block;

// The lowest of a warp's values, none of them a NaN, found among integers in the same order.
__device__ __forceinline__ double lowest_in_warp(double value) {
    unsigned flip = __double2hiint(value) >> 31;
    unsigned high = __double2hiint(value) ^ (flip | 0x80000000), lowest = min_lanes(high);
    unsigned low = min_lanes(high == lowest ? __double2loint(value) ^ flip : ~0u);
    flip = (int)~lowest >> 31;
    return __hiloint2double(lowest ^ (flip | 0x80000000), low ^ flip);
}

__device__ __forceinline__ warplog_u64 sum_in_warp(warplog_u64 value) {
#if __CUDA_ARCH__ >= 800
    warplog_u64 sum = 0;
    for (int shift = 0; shift < 64; shift += 27) // 32 such pieces add up within 32 bits
        sum += (warplog_u64)__reduce_add_sync(ALL_LANES, (unsigned)(value >> shift) % (1 << 27))
               << shift;
    return sum;
#else
    return sum_lanes(value);
#endif
}

struct sums {
    double real = 0;
    warplog_u64 whole = 0;

    __device__ __forceinline__ void add(pair more) {
        real += more.first;
        whole += more.second;
    }
    __device__ __forceinline__ pair own() const {
        return {real, whole};
    }
    __device__ __forceinline__ pair of_warp() const {
        return {sum_lanes(real), sum_in_warp(whole)};
    }
};

template <class T>
struct bounds {
    T min = INFINITY, max = -INFINITY;

    __device__ __forceinline__ void widen(T low, T high) {
        if constexpr (sizeof(T) == 4) {
            min = fminf(min, low);
            max = fmaxf(max, high);
        } else {
            min = low < min ? low : min;
            max = high > max ? high : max;
        }
    }
    __device__ __forceinline__ void add(pair more) {
        widen(more.first, double_of_bits(more.second));
    }
    __device__ __forceinline__ pair own() const {
        return {min, bits_of_double(max)};
    }
    __device__ __forceinline__ pair of_warp() const {
        return {lowest_in_warp(min), bits_of_double(-lowest_in_warp(-max))};
    }
};

// For a warp: merges `count` pairs.
template <class Kind>
__device__ __forceinline__ pair merge_as(const pair *from, int count) {
    Kind own[2];
    from += threadIdx.x % 32;
    int left = count - threadIdx.x % 32;
    if (count <= 32 && left > 0) own[0].add(*from);
#pragma unroll 1
    for (; count > 32 && left > 0; left -= THREADS, from += THREADS) {
        pair loaded[WARPS];
#pragma unroll
        for (int i = 0; i < WARPS; ++i) loaded[i] = i * 32 < left ? from[i * 32] : Kind().own();
#pragma unroll
        for (int i = 0; i < WARPS; ++i) own[i % 2].add(loaded[i]);
    }
    own[0].add(own[1].own());
    return own[0].of_warp();
}

__device__ __forceinline__ bool holds_bounds(int number) {
    return number > 0 && number % 2 == 0;
}

// Where each thread leaves its pairs.
__device__ __forceinline__ pair *pairs_of_threads(int number) {
    return reinterpret_cast<pair *>(launch_memory) + number * THREADS;
}

// Merges the totals of the threads that have any.
RARELY void merge_rare_in_block(const totals *own, totals *merged) {
    __shared__ totals of_warp[WARPS];
#pragma unroll 1
    for (unsigned i = 0; i < TOTALS_WORDS; ++i) {
        unsigned member = totals_member(i);
        warplog_u64 empty = member_empty(member), word = own ? own->words[i] : empty;
        if (__any_sync(ALL_LANES, word != empty))
            for (int distance = 16; distance > 0; distance /= 2)
                word = member_merge(member, word, __shfl_xor_sync(ALL_LANES, word, distance));
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32].words[i] = word;
    }
    __syncthreads();
    if (unsigned i = threadIdx.x; i < TOTALS_WORDS) {
        warplog_u64 word = of_warp[0].words[i];
        for (int warp = 1; warp < WARPS; ++warp)
            word = member_merge(totals_member(i), word, of_warp[warp].words[i]);
        merged->words[i] = word;
    }
    __syncthreads();
}

// What a thread has seen that is not finite, or not safe to square. It lies in local memory.
struct rare_values {
    totals all;
    double from[MAX_INPUTS]; // the inputs of its first bad output
};

__device__ __forceinline__ void clear_rare(totals *room) {
#pragma unroll 1
    for (unsigned i = 0; i < TOTALS_WORDS; ++i) room->words[i] = member_empty(totals_member(i));
}

RARELY void post_rare(workspace *memory, const rare_values *own, unsigned part) {
    merge_rare_in_block(own ? &own->all : nullptr, &memory->rare[blockIdx.x]);
    warplog_u64 key = own ? own->all.as.of[0].first_bad : NO_BAD_KEY;
    if (key != NO_BAD_KEY && key == memory->rare[blockIdx.x].as.of[0].first_bad)
        for (int i = 0; i < MAX_INPUTS; ++i) memory->from[part][i] = own->from[i];
}

// For the last block: adds the rare values of all blocks to `block.all`.
RARELY void collect_rare(const workspace *memory, totals *room) {
    __syncthreads();
    if (threadIdx.x == 0)
        *room = block.all;
    else
        clear_rare(room);
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < gridDim.x; i += THREADS)
        if (gridDim.x == 1 || memory->partials[0][i].second) totals_merge(room, &memory->rare[i]);
    merge_rare_in_block(room, &block.all);
}

// A ticket counts the blocks of a group that have arrived. Above that it counts those that gathered
// no health, as when a log opens while their kernel runs, and those that have rare values.
constexpr unsigned UNMETERED = 1 << 10, RARE = 1 << 20;
static_assert(FEW_BLOCKS < UNMETERED);

// One level of the tree in which blocks merge.
struct level {
    unsigned index = blockIdx.x, count = gridDim.x, first_ticket = 0, first_partial = 0;

    __device__ unsigned group() const {
        return count > FEW_BLOCKS ? index / GROUP_BLOCKS : 0;
    }
    __device__ unsigned members() const {
        return count > FEW_BLOCKS ? min(count - group() * GROUP_BLOCKS, (unsigned)GROUP_BLOCKS)
                                  : count;
    }
    __device__ void rise() {
        first_partial += count;
        index = group();
        count = count > FEW_BLOCKS ? (count + GROUP_BLOCKS - 1) / GROUP_BLOCKS : 1;
        first_ticket += count;
    }

    // Returns the ticket to the group's last block, and 0 to the others. If all pass `Orders`, the
    // last may read what they wrote before.
    template <bool Orders>
    __device__ __forceinline__ unsigned arrive(workspace *memory, unsigned marks) const {
        unsigned *ticket = &memory->tickets[first_ticket + group()], before;
        unsigned own = 1 + marks;
        if (Orders)
            asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %2;"
                         : "=r"(before)
                         : "l"(ticket), "r"(own)
                         : "memory");
        else
            before = atomicAdd(ticket, own);
        if ((before + own) % UNMETERED != members()) return 0;
        *ticket = 0;
        return before + own;
    }
};

// For a block that has nothing to hand on. An operation of several launches then has no record.
RARELY void pass_by(workspace *memory, int flags) {
    if (threadIdx.x != 0) return;
    if (flags & (TRACE_HOLD | TRACE_RESUME)) memory->is_holding = false;
    for (level at; at.count > 1 && at.arrive<false>(memory, UNMETERED);) at.rise();
}

// Merges the first `pairs` of all threads. It returns true in the last block, which then has handed
// them to `take`, and has the `marks` of all blocks.
template <class Take>
__device__ __forceinline__ bool merge_grid(workspace *memory, int pairs, unsigned &marks,
                                           Take take) {
    const pair *from = pairs_of_threads(0);
    int count = THREADS, stride = THREADS, warp = warp_in_block();
#pragma unroll 1
    for (level at;; at.rise()) {
#pragma unroll 1
        for (int number = warp; number < pairs; number += WARPS) {
            pair merged = holds_bounds(number)
                              ? merge_as<bounds<double>>(from + number * stride, count)
                              : merge_as<sums>(from + number * stride, count);
            if (threadIdx.x % 32 != 0) continue;
            if (at.count > 1)
                memory->partials[number][at.first_partial + at.index] = merged;
            else
                take(number, merged);
        }
        if (at.count == 1) return true;
        __syncthreads();
        if (threadIdx.x == 0) block.ticket = at.arrive<true>(memory, marks);
        from = &memory->partials[0][at.first_partial + at.group() * GROUP_BLOCKS];
        count = at.members();
        stride = sizeof memory->partials[0] / sizeof(pair);
        __syncthreads();
        if (!block.ticket) return false;
        marks =
            (block.ticket % RARE >= UNMETERED ? UNMETERED : 0) | (block.ticket >= RARE ? RARE : 0);
    }
}

} // namespace

#endif
