// How the blocks of a kernel merge what they have found. Each merges its threads' pairs and posts
// them, and a block after them all merges those. The order is fixed, so nothing depends on timing.
//
// This stands between one kernel and the next, and a lone warp takes several cycles for each
// instruction. So a warp merges just one pair, in code that has few branches. The rest of a tally
// is rare, and is merged by a slower path only when some thread has any.
#ifndef WARPLOG_HEALTH_GPU_MERGE_CUH
#define WARPLOG_HEALTH_GPU_MERGE_CUH

#include "pairs.cuh"

#include <type_traits>

// The `launch_memory` that it takes to merge. More would take room from the L1 cache.
__host__ __device__ constexpr size_t merging_bytes(int tallies, int sums = 0) {
    return all_pairs(tallies, sums) * THREADS * sizeof(pair);
}

// Device memory in which blocks meet. All but `rare` is zero before and after each kernel.
struct merge_space {
    meeting all;
    pair *posted; // for each number, `stride` apart: one for each block
    unsigned stride;
    bool *has_rare; // these two have one for each block
    totals *rare;
};

namespace {

struct merge_memory {
    totals all;
    totals rare; // of this block
    warplog_u64 ticket;
    bool is_reserved;
};
__shared__ merge_memory merged;

// Comes before the block's first barrier.
__device__ __forceinline__ void clear_merged(unsigned tallies) {
    if (unsigned i = THREADS - 1 - threadIdx.x; i < totals_words(tallies))
        merged.all.words[i] = merged.rare.words[i] = empty_word(rule_of_word(i));
}

// ---- Rare values ----

// What a thread has seen that is not finite, or not safe to square. `room` is a local variable that
// need not be set, and of which the first `tallies` are used.
struct rare_values {
    totals &room;
    unsigned tallies;
    bool is_used = false;
    const warplog_u32 *flags = nullptr; // of an operation that may be a traced launch
};

// As totals_clear, but with few registers.
__device__ __forceinline__ void clear_rare(totals *room, unsigned tallies) {
#pragma unroll 1
    for (unsigned i = 0; i < totals_words(tallies); ++i)
        room->words[i] = empty_word(rule_of_word(i));
}

// Adds the totals of the threads that have any to `into`, which is in shared memory.
RARELY void merge_rare_in_block(const totals *own, unsigned tallies, totals *into) {
    static_assert(TOTALS_WORDS <= 64, "a lane holds two of its warp's words");
    unsigned lane = threadIdx.x % 32, words = totals_words(tallies);
    warplog_u64 low = 0, high = 0;
#pragma unroll 1
    for (unsigned i = 0; i < words; ++i) {
        merge_rule rule = rule_of_word(i);
        warplog_u64 empty = empty_word(rule), word = own ? own->words[i] : empty;
        if (__any_sync(ALL_LANES, word != empty))
            for (int distance = 16; distance > 0; distance /= 2)
                word = merge_words(rule, word, __shfl_xor_sync(ALL_LANES, word, distance));
        low = i == lane ? word : low;
        high = i == lane + 32 ? word : high;
    }
#pragma unroll 1
    for (unsigned warp = 0; warp < WARPS; ++warp) {
#pragma unroll 1
        for (unsigned i = lane; i < words && warp == threadIdx.x / 32; i += 32)
            into->words[i] = merge_words(rule_of_word(i), into->words[i], i < 32 ? low : high);
        __syncthreads();
    }
    if (own) totals_take_inputs(into, own);
    __syncthreads();
}

RARELY void post_rare(const totals *own, unsigned tallies, totals *posted, bool *has_rare) {
    merge_rare_in_block(own, tallies, &merged.rare);
    copy_side_by_side(posted, &merged.rare, sizeof *posted, 0);
    if (threadIdx.x == 0) *has_rare = true;
    __syncthreads();
    fence();
}

// Adds the rare values of `count` blocks to `merged.all`, between two barriers. `own` is the room
// that a working thread has for them. With a second, a stack would pass 1 KiB, for which the driver
// waits for the GPU and takes more of its memory.
RARELY void collect_rare(const totals *posted, bool *has_rare, unsigned count, unsigned tallies,
                         totals *own) {
    clear_rare(own, tallies);
    __syncthreads();
    fence();
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < count; i += THREADS) {
        if (!has_rare[i]) continue;
        totals_merge(own, &posted[i], tallies);
        has_rare[i] = false;
    }
    merge_rare_in_block(own, tallies, &merged.all);
}

// ---- A block that has worked ----

// Posts for block `index` the threads' tallies, and their `sum` if `Sums` is 1. It overwrites
// `launch_memory`.
template <int Sums, class... Tallies>
__device__ __forceinline__ void post_block(const merge_space &space, unsigned index,
                                           const rare_values &rare, warplog_u64 marks, double sum,
                                           const Tallies &...tallies) {
    constexpr int COUNT = sizeof...(tallies), SUM_PAIRS = sum_pairs(COUNT, Sums);
    const double all_sums[COUNT + 2] = {sum, tallies.weighted...}, *sums = all_sums + 1 - Sums;
    auto *of_threads = reinterpret_cast<pair(*)[THREADS]>(launch_memory);
    int pairs = 0, lane = threadIdx.x % 32, warp = warp_in_block();
    auto leave = [&](pair own) { of_threads[pairs++][threadIdx.x] = own; };
#pragma unroll
    for (int i = 0; i < SUM_PAIRS; ++i) leave({sums[2 * i], bits_of_double(sums[2 * i + 1])});
    ((leave(tallies.added.own()), leave(tallies.range.own())), ...);
    if (__builtin_expect(__syncthreads_or(rare.is_used), 0)) {
        marks |= FENCED;
        post_rare(rare.is_used ? &rare.room : nullptr, rare.tallies, &space.rare[index],
                  &space.has_rare[index]);
    }
    if (threadIdx.x == THREADS - 1) space.all.announce(marks);
#pragma unroll 1
    for (int number = warp; number < all_pairs(COUNT, Sums); number += WARPS) {
        pair loaded[WARPS], *to = &space.posted[number * space.stride + index];
#pragma unroll
        for (int i = 0; i < WARPS; ++i) loaded[i] = of_threads[number][i * 32 + lane];
        as_kind<SUM_PAIRS>(number, [&](auto empty) {
            using Kind = decltype(empty);
            pair whole = Kind(add_all<Kind, WARPS>(loaded)).of_warp();
            if (lane == 0) post_pair(to, whole);
        });
        if (all_pairs(COUNT, Sums) <= WARPS) break;
    }
}

// In place of that, for a block that gathers nothing. It need not have done its work yet.
__device__ __forceinline__ void post_untraced(const merge_space &space, unsigned index,
                                              unsigned pairs) {
    if (threadIdx.x < pairs) post_pair(&space.posted[threadIdx.x * space.stride + index], {});
    if (threadIdx.x == 0) space.all.announce(UNTRACED);
}

// ---- The block after them ----

// A warp reads so many pairs a lane at once, even past the last. That is enough for one block on
// each of Hopper's multiprocessors, or for two. More would spill.
constexpr int SHORT_POLL_DEPTH = 5, POLL_DEPTH = 9;

// The first warp also waits for the ticket, so it gets a pair only if all the others have one.
__device__ __forceinline__ int first_pair_of(unsigned warp) {
    return (warp + WARPS - 1) % WARPS;
}

// For the first warp: waits for the ticket. If the record is then clean, and `is_usual`, it
// requests its frame and returns true in the first thread, which must go on to reserve it.
template <class Frame>
__device__ __forceinline__ bool request_if_plain(const meeting &all, Frame &frame, bool is_usual) {
    bool requests = false;
    if (threadIdx.x == 0) {
        warplog_u64 ticket = merged.ticket = all.await(all.members);
        merged.is_reserved = requests = is_usual && all.is_plain(ticket);
        if (requests) frame.request();
    }
    __syncwarp();
    return requests;
}

template <class Kind, int Depth>
__device__ __forceinline__ pair add_posted(const meeting &all, pair *from, int count) {
    pair loaded[Depth];
#pragma unroll
    for (pair &each : loaded) each = Kind().own();
    take_posted(all, from, count, loaded);
    return add_all<Kind, Depth>(loaded);
}

// For a warp: merges what `count` blocks have posted, the first of which is the meeting's `first`.
template <class Kind>
__device__ __forceinline__ Kind merge_posted(const meeting &all, pair *from, int first, int count) {
    Kind sum;
    if (__builtin_expect(count <= 32, 1)) {
        sum = Kind(add_posted<Kind, 1>(all, from, count));
    } else if (count <= 32 * SHORT_POLL_DEPTH) {
        sum = Kind(add_posted<Kind, SHORT_POLL_DEPTH>(all, from, count));
    } else {
#pragma unroll 1
        for (int done = 0, arrived = threadIdx.x < 32 ? all.members : 0; done < count;
             done += 32 * POLL_DEPTH) {
            // So many loads from all warps would slow the blocks that still work. The first has
            // mostly seen the ticket already.
            if (arrived <= first + done) arrived = count_on(all.await(first + done + 1), 1);
            sum.add(add_posted<Kind, POLL_DEPTH>(all, from + done, count - done));
        }
    }
    return Kind(sum.of_warp());
}

// Takes a merged pair into a tally, and into the health of an operand that has no rare values.
struct health_sink {
    tally *whole;
    warplog_operand *operand;

    __device__ __forceinline__ void take(double weighted) const {
        tally alone = empty_tally();
        whole->weighted = alone.weighted = weighted;
        operand->weighted_sum = tally_weighted_sum(&alone);
    }
    __device__ __forceinline__ void take(squares_and_digest added) const {
        tally alone = empty_tally();
        whole->squares = alone.squares = added.squares;
        whole->digest = operand->digest = added.digest;
        operand->norm = tally_finite_norm(&alone);
    }
    __device__ __forceinline__ void take(bounds<double> range) const {
        whole->min = range.min;
        whole->max = range.max;
        operand_set_bounds(operand, range.min, range.max);
    }
};

// For a warp: merges the pair with this number, and hands it to `sink_of(i)` for the i-th tally.
template <int Count, int Sums, class SinkOf>
__device__ __forceinline__ void take_pair(const merge_space &space, int first, int count,
                                          int number, SinkOf sink_of) {
    constexpr int SUM_PAIRS = sum_pairs(Count, Sums);
    pair *from = &space.posted[number * space.stride + first];
    unsigned lane = threadIdx.x % 32;
    as_kind<SUM_PAIRS>(number, [&](auto empty) {
        using Kind = decltype(empty);
        if constexpr (std::is_same_v<Kind, two_sums>) {
            int own = 2 * number + lane - Sums;
            health_sink sink = sink_of(min((unsigned)own, Count - 1u));
            Kind whole = merge_posted<Kind>(space.all, from, first, count);
            if (own < 0) merged.all.sum = whole.first;
            if (lane < 2 && (unsigned)own < Count) sink.take(lane ? whole.second : whole.first);
        } else {
            health_sink sink = sink_of((number - SUM_PAIRS) / 2);
            Kind whole = merge_posted<Kind>(space.all, from, first, count);
            if (lane == 0) sink.take(whole);
        }
    });
}

} // namespace

#endif
