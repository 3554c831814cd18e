// What every operand has of its health, as three kinds of pairs of numbers, and how those merge.
#ifndef WARPLOG_HEALTH_GPU_PAIRS_CUH
#define WARPLOG_HEALTH_GPU_PAIRS_CUH

#include "arrival.cuh"

// Pairs are numbered. First come a reduction's sum, where `sums` is 1, and each operand's weighted
// sum, two to a pair. Each operand then has its squares and digest, and its minimum and maximum.
__host__ __device__ constexpr int sum_pairs(int tallies, int sums) {
    return (tallies + sums + 1) / 2;
}

__host__ __device__ constexpr int all_pairs(int tallies, int sums = 0) {
    return sum_pairs(tallies, sums) + 2 * tallies;
}

namespace {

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

struct two_sums {
    double first = 0, second = 0;

    two_sums() = default;
    __device__ __forceinline__ explicit two_sums(pair from)
        : first(from.first), second(double_of_bits(from.second)) {}
    __device__ __forceinline__ void add(pair more) {
        first += more.first;
        second += double_of_bits(more.second);
    }
    __device__ __forceinline__ pair own() const {
        return {first, bits_of_double(second)};
    }
    __device__ __forceinline__ pair of_warp() const {
        return {sum_lanes(first), bits_of_double(sum_lanes(second))};
    }
};

struct squares_and_digest {
    double squares = 0;
    warplog_u64 digest = 0;

    squares_and_digest() = default;
    __device__ __forceinline__ explicit squares_and_digest(pair from)
        : squares(from.first), digest(from.second) {}
    __device__ __forceinline__ void add(pair more) {
        squares += more.first;
        digest += more.second;
    }
    __device__ __forceinline__ pair own() const {
        return {squares, digest};
    }
    __device__ __forceinline__ pair of_warp() const {
        return {sum_lanes(squares), sum_in_warp(digest)};
    }
};

template <class T>
struct bounds {
    T min = INFINITY, max = -INFINITY;

    bounds() = default;
    __device__ __forceinline__ bounds(T low, T high) : min(low), max(high) {}
    __device__ __forceinline__ explicit bounds(pair from)
        : min(from.first), max(double_of_bits(from.second)) {}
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

// Adds in a tree, whose steps overlap.
template <class Kind, int Count>
__device__ __forceinline__ pair add_all(const pair *some) {
    if constexpr (Count == 1) {
        return *some;
    } else {
        Kind own(add_all<Kind, Count / 2>(some));
        own.add(add_all<Kind, Count - Count / 2>(some + Count / 2));
        return own.own();
    }
}

// Calls `visit` with an empty pair of the kind that has this number.
template <int SumPairs, class Visit>
__device__ __forceinline__ void as_kind(int number, Visit visit) {
    if (number < SumPairs)
        visit(two_sums());
    else if ((number - SumPairs) % 2)
        visit(bounds<double>());
    else
        visit(squares_and_digest());
}

} // namespace

#endif
