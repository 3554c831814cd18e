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

struct no_blame {
    __device__ void operator()(int) const {}
};

// Bytes have only a digest. With `SharesBounds`, the warp keeps one minimum and maximum in shared
// memory, which saves registers and, for doubles, instructions; all its lanes must make each call.
template <class T, bool SharesBounds = sizeof(T) == 8>
struct meter {
    using real = std::conditional_t<sizeof(T) == 8, double, float>;
    using pair = std::conditional_t<sizeof(T) == 8, double2, float2>;

    int slot;
    real min = INFINITY, max = -INFINITY;
    double squares = 0;
    warplog_u64 digest = 0;

    __device__ __forceinline__ explicit meter(int operand_slot) : slot(operand_slot) {
        if (SharesBounds && threadIdx.x % 32 == 0) bounds() = {min, max};
        __syncwarp();
    }

    // Adds each element j that is `present(j)`; the rest must be zero. `index(j)` is where it
    // stands, and `blame(j)` is called if it is the thread's first bad one.
    template <int N, class Present, class Index, class Blame = no_blame>
    __device__ __forceinline__ void add_where(probe &side, const T (&elements)[N], Present present,
                                              Index index, Blame blame = {}) {
#pragma unroll
        for (int j = 0; j < N; ++j)
            digest = digest_add(digest, bits_of(elements[j]), sizeof(T) == 8, (unsigned)index(j));
        if constexpr (sizeof(T) > 1) {
            bool is_plain = add_squares(elements);
            if constexpr (SharesBounds)
                widen_shared(elements, present, is_plain);
            else if (is_plain)
                widen(elements, present, min, max);
            if (__builtin_expect(!is_plain, 0)) add_rare(side, elements, present, index, blame);
        }
    }

    // Adds the first `valid` elements.
    template <int N, class Index, class Blame = no_blame>
    __device__ __forceinline__ void add(probe &side, const T (&elements)[N], int valid, Index index,
                                        Blame blame = {}) {
        add_where(
            side, elements, [=](int j) { return j < valid; }, index, blame);
    }

    template <class Blame = no_blame>
    __device__ __forceinline__ void add_one(probe &side, T element, bool exists,
                                            warplog_index index, Blame blame = {}) {
        const T one[1] = {exists ? element : 0};
        add_where(
            side, one, [=](int) { return exists; }, [=](int) { return index; }, blame);
    }

    // A scalar counts once in the whole grid.
    __device__ __forceinline__ void add_scalar(probe &side, T value, bool exists) {
        if (side.traced && exists && grid_thread() < 32) add_one(side, value, threadIdx.x == 0, 0);
    }

    // Merges the warp's meters, for its first lane to deposit.
    __device__ __forceinline__ void gather() {
        if constexpr (SharesBounds) {
            min = bounds().x;
            max = bounds().y;
        } else {
            min = (real)lowest_in_warp(min);
            max = (real)-lowest_in_warp(-max);
        }
        squares = sum_lanes(squares);
        digest = sum_in_warp(digest);
    }

    __device__ __forceinline__ void deposit() const {
        tally &to = block.of_warp[threadIdx.x / 32].as.of[slot];
        to.min = min;
        to.max = max;
        to.squares = squares;
        to.digest = digest;
    }

  private:
    __device__ __forceinline__ pair &bounds() const {
        __shared__ pair of_warp[WARPS][MAX_OPERANDS];
        return of_warp[threadIdx.x / 32][slot];
    }

    // Returns false, having added nothing, unless all elements are finite and safe to square.
    template <int N>
    __device__ __forceinline__ bool add_squares(const T (&elements)[N]) {
        std::conditional_t<sizeof(T) == 2, float, double> sum = sizeof(T) == 2 ? 0 : squares;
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
        if (is_safe) squares = sizeof(T) == 2 ? squares + sum : sum;
        return is_safe;
    }

    template <int N, class Present>
    static __device__ __forceinline__ void widen(const T (&elements)[N], Present present, real &low,
                                                 real &high) {
#pragma unroll
        for (int j = 0; j < N; ++j) {
            real value = (real)elements[j];
            if constexpr (sizeof(real) == 4) {
                if (present(j)) low = fminf(low, value), high = fmaxf(high, value);
            } else {
                low = present(j) && value < low ? value : low;
                high = present(j) && value > high ? value : high;
            }
        }
    }

    template <int N, class Present>
    __device__ __forceinline__ void widen_shared(const T (&elements)[N], Present present,
                                                 bool is_plain) {
        pair known = bounds();
        bool is_beyond = false;
#pragma unroll
        for (int j = 0; j < N; ++j)
            is_beyond |= ((elements[j] < known.x) | (elements[j] > known.y)) & present(j);
        if (__builtin_expect(!__any_sync(ALL_LANES, is_beyond & is_plain), 1)) return;
        if (is_plain) widen(elements, present, known.x, known.y);
        known = {(real)lowest_in_warp(known.x), (real)-lowest_in_warp(-known.y)};
        __syncwarp();
        if (threadIdx.x % 32 == 0) bounds() = known;
        __syncwarp();
    }

    // Rolled loops with no call keep this road from costing the main one any registers.
    template <int N, class Present, class Index, class Blame>
    __device__ __forceinline__ void add_rare(probe &side, const T (&elements)[N], Present present,
                                             Index index, Blame blame) const {
#pragma unroll 1
        for (unsigned i = 0; i < TOTALS_WORDS && !side.has_rare; ++i)
            side.rare.all.words[i] = member_empty(totals_member(i));
        side.has_rare = true;
#pragma unroll 1
        for (int j = 0; j < N; ++j) {
            if (!present(j)) continue;
            T element = elements[0];
#pragma unroll
            for (int k = 1; k < N; ++k) element = k == j ? elements[k] : element;
            tally *to = &side.rare.all.as.of[slot];
            warplog_index at = index(j);
            tally_add_carefully(to, (real)element, at, side.part());
#pragma unroll
            for (int k = 0; k < N; ++k)
                if (k == j && bad_index(to->first_bad) == at) blame(k);
        }
    }
};

} // namespace

#endif
