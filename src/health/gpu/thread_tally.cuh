// The health of one operand, as far as one thread has seen it. This runs for every element of a
// kernel that is meant to be bound by memory, so each instruction here counts.
#ifndef WARPLOG_HEALTH_GPU_THREAD_TALLY_CUH
#define WARPLOG_HEALTH_GPU_THREAD_TALLY_CUH

#include "merge.cuh"
#include "packs.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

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

template <class T>
constexpr warplog_element element_of = sizeof(T) == 8              ? WARPLOG_F64
                                       : sizeof(T) == 4            ? WARPLOG_F32
                                       : std::is_same_v<T, __half> ? WARPLOG_F16
                                                                   : WARPLOG_BF16;

// A bit for each of a thread's elements.
struct bad_elements {
    unsigned nans, infs;
};

// The slow path, for elements that are not all finite and safe to square. An operand that has gone
// bad is often bad all over, so those are only counted. Short loops with no call keep it from
// costing the fast path any registers.
template <class T, int N, class Places>
__device__ __forceinline__ bad_elements tally_slowly(tally *to, const T (&elements)[N],
                                                     unsigned present, Places at) {
    constexpr int TOGETHER = N > 8 ? 4 : 1;
    unsigned bad = 0, nans = 0, negative = 0;
#pragma unroll 1
    for (int first = 0; first < N; first += TOGETHER) {
        unsigned found = 0; // three fields of four bits
#pragma unroll
        for (int j = 0; j < TOGETHER; ++j) {
            real_of<T> value = (real_of<T>)elements[first + j];
            if (!isfinite(value)) found |= 1 << j;
            if (value != value) found |= 0x10 << j;
            if (value == -INFINITY) found |= 0x100 << j;
        }
        bad |= (found & 0xf) << first;
        nans |= (found >> 4 & 0xf) << first;
        negative += __popc(found >> 8);
    }
#pragma unroll 1
    for (unsigned left = present & ~bad; left; left &= left - 1)
        tally_add_finite(to, (real_of<T>)elements[__ffs(left) - 1], at.seed(__ffs(left) - 1));
    auto note_first = [&](warplog_u64 *first, unsigned among) {
        at.visit_lowest(among, bad_index(*first), [&](int j) {
            *first = lower_key(*first, bad_key(at[j], (real_of<T>)elements[j]));
        });
    };
    unsigned infs = bad & ~nans;
    if (nans) {
        to->nan_count += __popc(nans);
        note_first(&to->first_nan, nans);
    }
    if (infs) {
        to->inf_count += __popc(infs);
        to->negative_inf_count += negative;
        note_first(&to->first_inf, infs);
    }
    return {nans, infs};
}

struct ignore_bad {
    __device__ void operator()(bad_elements) const {}
};

// Bytes have only a digest.
template <class T>
struct thread_tally {
    using real = real_of<T>;

    int slot; // among the tallies of `totals`
    squares_and_digest added;
    real weighted = 0;
    bounds<real> range;

    __device__ __forceinline__ explicit thread_tally(int operand_slot) : slot(operand_slot) {}

    // Adds the elements that have a bit in `present`; the rest must be zero. If some are bad,
    // `on_bad` is told which.
    template <int N, class Places, class OnBad = ignore_bad, class = decltype(Places::first)>
    __device__ __forceinline__ void add(rare_values &rare, const T (&elements)[N], Places at,
                                        unsigned present = ~0u >> (N < 32 ? 32 - N : 0),
                                        OnBad on_bad = {}) {
        // Several are added up by themselves, which keeps the rounding of a long sum of floats low.
        real more_weighted = N > 4 && sizeof(T) < 8 ? 0 : weighted;
#pragma unroll
        for (int j = 0; j < N; ++j) {
            warplog_u32 salt = salt_of_seed(at.seed(j));
            added.digest = digest_add(added.digest, bits_of(elements[j]), sizeof(T) == 8, salt);
            if constexpr (sizeof(T) > 1)
                more_weighted = fma((real)elements[j], (real)weight_of_salt(salt), more_weighted);
        }
        if constexpr (sizeof(T) > 1) {
            if (__builtin_expect(!add_squares(elements), 0))
                return add_slowly(rare, elements, at, present, on_bad);
            weighted = N > 4 && sizeof(T) < 8 ? weighted + more_weighted : more_weighted;
            widen_range(elements, present);
        }
    }

    // Adds neighbours.
    template <int N, class OnBad = ignore_bad>
    __device__ __forceinline__ void add(rare_values &rare, const T (&elements)[N],
                                        warplog_index first, unsigned present = (1 << N) - 1,
                                        OnBad on_bad = {}) {
        add(rare, elements, places<1>{first, 1}, present, on_bad);
    }

  private:
    // Returns false, having added nothing, unless all elements are finite and safe to square.
    template <int N>
    __device__ __forceinline__ bool add_squares(const T (&elements)[N]) {
        std::conditional_t<sizeof(T) == 2, float, double> sum = sizeof(T) == 2 ? 0 : added.squares;
        warplog_u64 any_bits = 0;
#pragma unroll
        for (T element : elements) {
            decltype(sum) value = (real)element;
            sum = fma(value, value, sum);
            any_bits |= bits_of(element);
        }
        bool is_safe = sizeof(T) == 8   ? doubles_are_safe(sum) | (any_bits << 1 == 0)
                       : sizeof(T) == 4 ? floats_are_safe(sum)
                       : std::is_same_v<T, __nv_bfloat16>
                           ? (sum <= FLT_MAX) & ((sum >= 0x1p-100f) | (any_bits << 49 == 0))
                           : sum < INFINITY;
        if (is_safe) added.squares = sizeof(T) == 2 ? added.squares + sum : sum;
        return is_safe;
    }

    template <int N>
    __device__ __forceinline__ void widen_range(const T (&elements)[N], unsigned present) {
#if __CUDA_ARCH__ >= 800
        // So many are all present, and go two to an instruction.
        if constexpr (sizeof(T) == 2 && N == 32) {
            std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162> both[N / 2];
            memcpy(static_cast<void *>(both), elements, sizeof both);
            auto low = both[0], high = both[0];
#pragma unroll
            for (int j = 1; j < N / 2; ++j) {
                low = __hmin2(low, both[j]);
                high = __hmax2(high, both[j]);
            }
            range.widen(fminf(low.x, low.y), fmaxf(high.x, high.y));
            present = 0;
        }
#endif
#pragma unroll
        for (int j = 0; j < N; ++j)
            if (present >> j & 1) range.widen((real)elements[j], (real)elements[j]);
    }

    template <int N, class Places, class OnBad>
    __device__ __forceinline__ void add_slowly(rare_values &rare, const T (&elements)[N], Places at,
                                               unsigned present, OnBad on_bad) {
        // The compiler would give a bare array one place in memory with others of its type.
        struct alignas(16) {
            T at[N];
        } copy;

#pragma unroll
        for (int j = 0; j < N; ++j) copy.at[j] = elements[j];
        // The slow path works in the registers of this tally, which waits in memory.
        volatile double squares = added.squares;
        volatile warplog_u64 digest = added.digest;
        volatile real kept_weighted = weighted, min = range.min, max = range.max;
        if (rare.flags && *rare.flags & WARPLOG_OPERATION_TRACED) {
#pragma unroll 1
            for (int j = 0; j < N; ++j)
                if (is_nan_lookalike(bits_of(copy.at[j]), element_of<T>)) copy.at[j] = T(0.0f);
        }
        if (!rare.is_used) clear_rare(&rare.room, rare.tallies);
        rare.is_used = true;
        bad_elements bad = tally_slowly(&rare.room.of[slot], copy.at, present, at);
        if (bad.nans | bad.infs) on_bad(bad);
        added = squares_and_digest({squares, digest});
        weighted = kept_weighted;
        range = {min, max};
    }
};

} // namespace

#endif
