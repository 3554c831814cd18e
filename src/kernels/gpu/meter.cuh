// The health of one operand, as far as one thread has seen it. This runs for every element of a
// kernel that is meant to be bound by memory, so each instruction here counts.
#ifndef WARPLOG_KERNELS_METER_CUH
#define WARPLOG_KERNELS_METER_CUH

#include "health.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

namespace {

template <class T>
__device__ __forceinline__ warplog_u64 bits_of(T element) {
    using narrow = std::conditional_t<sizeof(T) == 2, unsigned short, unsigned char>;
    std::conditional_t<sizeof(T) == 8, warplog_u64,
                       std::conditional_t<sizeof(T) == 4, unsigned, narrow>>
        bits;
    memcpy(&bits, &element, sizeof bits);
    return bits;
}

template <class T>
using real_of = std::conditional_t<sizeof(T) == 8, double, float>;

// The side road, for elements that are not all finite and safe to square. An operand that has gone
// bad is often bad all over, so those are only counted. Rolled loops with no call keep it from
// costing the main road any registers. It returns which is the thread's first bad one, or -1.
template <class T, int Run>
__device__ __forceinline__ int tally_carefully(tally *to, const T *elements, unsigned present,
                                               places<Run> at, unsigned part) {
    unsigned bad = 0, nans = 0;
#pragma unroll 1
    for (unsigned left = present, j = 0; left; left /= 2, ++j) {
        real_of<T> value = (real_of<T>)elements[j];
        bad |= !isfinite(value) << j;
        nans += value != value;
    }
#pragma unroll 1
    for (unsigned left = present & ~bad; left; left &= left - 1)
        tally_add_finite(to, (real_of<T>)elements[__ffs(left) - 1]);
    if (!bad) return -1;
    to->nan_count += nans;
    to->inf_count += __popc(bad) - nans;
    int first = __ffs(bad) - 1;
    warplog_u64 key = bad_key(at[first], part, (real_of<T>)elements[first]);
    if (key > to->first_bad) return -1;
    to->first_bad = key;
    return first;
}

template <class T, int N>
__device__ __forceinline__ T pick(const T (&elements)[N], int which) {
    T picked = elements[0];
#pragma unroll
    for (int j = 1; j < N; ++j) picked = j == which ? elements[j] : picked;
    return picked;
}

struct no_blame {
    __device__ void operator()(int) const {}
};

// Bytes have only a digest.
template <class T>
struct meter {
    using real = real_of<T>;

    int slot;
    sums added; // the squares and the digest
    bounds<real> range;

    __device__ __forceinline__ explicit meter(int operand_slot) : slot(operand_slot) {}

    // Adds the elements that have a bit in `present`; the rest must be zero. `blame(j)` is called
    // if element j is the thread's first bad one.
    template <int N, int Run, class Blame = no_blame>
    __device__ __forceinline__ void add(probe &side, const T (&elements)[N], places<Run> at,
                                        unsigned present = ~0u >> (32 - N), Blame blame = {}) {
#pragma unroll
        for (int j = 0; j < N; ++j)
            added.whole =
                digest_add(added.whole, bits_of(elements[j]), sizeof(T) == 8, (unsigned)at[j]);
        if constexpr (sizeof(T) > 1) {
            if (__builtin_expect(!add_squares(elements), 0))
                return add_rare(side, elements, at, present, blame);
#pragma unroll
            for (int j = 0; j < N; ++j)
                if (present >> j & 1) range.widen((real)elements[j], (real)elements[j]);
        }
    }

    // Adds neighbours.
    template <int N, class Blame = no_blame>
    __device__ __forceinline__ void add(probe &side, const T (&elements)[N], warplog_index first,
                                        unsigned present = (1 << N) - 1, Blame blame = {}) {
        add(side, elements, places<1>{first, 1}, present, blame);
    }

  private:
    // Returns false, having added nothing, unless all elements are finite and safe to square.
    template <int N>
    __device__ __forceinline__ bool add_squares(const T (&elements)[N]) {
        std::conditional_t<sizeof(T) == 2, float, double> sum = sizeof(T) == 2 ? 0 : added.real;
        warplog_u64 any_bits = 0;
#pragma unroll
        for (T element : elements) {
            decltype(sum) value = (real)element;
            sum = fma(value, value, sum);
            any_bits |= bits_of(element);
        }
        bool is_safe = sizeof(T) == 8 ? squares_are_safe(sum) | (any_bits << 1 == 0)
                       : std::is_same_v<T, __nv_bfloat16>
                           ? (sum <= FLT_MAX) & ((sum >= 0x1p-100f) | (any_bits << 49 == 0))
                           : sum < INFINITY;
        if (is_safe) added.real = sizeof(T) == 2 ? added.real + sum : sum;
        return is_safe;
    }

    template <int N, int Run, class Blame>
    __device__ __forceinline__ void add_rare(probe &side, const T (&elements)[N], places<Run> at,
                                             unsigned present, Blame blame) const {
        // The compiler would give a bare array one place in memory with others of its type.
        struct alignas(16) {
            T at[N];
        } copy;

#pragma unroll
        for (int j = 0; j < N; ++j) copy.at[j] = elements[j];
        if (!side.has_rare) clear_rare(&side.rare.all);
        side.has_rare = true;
        int first = tally_carefully(&side.rare.all.as.of[slot], copy.at, present, at, side.part());
        if (first >= 0) blame(first);
    }
};

} // namespace

#endif
