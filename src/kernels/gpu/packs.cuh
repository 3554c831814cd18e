// Kernels read and write memory in packs of 16 bytes.
#ifndef WARPLOG_KERNELS_PACKS_CUH
#define WARPLOG_KERNELS_PACKS_CUH

#include "gpu.cuh"

#include <cstdint>
#include <type_traits>

template <class T>
constexpr int PACK = 16 / sizeof(T);

// Loads hand on plain bits, which are unpacked only when used, so that several can be under way.
template <class T, int Count = 1>
struct pack {
    static constexpr int SIZE = Count * PACK<T>;
    static constexpr unsigned WHOLE = ~0u >> (32 - SIZE);
    T at[SIZE];

    __device__ __forceinline__ pack() {}
    __device__ __forceinline__ explicit pack(uint4 bits) {
        set(0, bits);
    }
    static __device__ __forceinline__ pack of(T value) {
        pack same;
#pragma unroll
        for (int j = 0; j < SIZE; ++j) same.at[j] = value;
        return same;
    }
    __device__ __forceinline__ void set(int i, uint4 bits) {
        memcpy(static_cast<void *>(at + i * PACK<T>), &bits, sizeof bits);
    }
    __device__ __forceinline__ uint4 bits(int i = 0) const {
        uint4 all;
        memcpy(&all, at + i * PACK<T>, sizeof all);
        return all;
    }
};

// The elements that have a bit in `present`, and zeros for the others.
template <class T>
__device__ __forceinline__ uint4 load_elements(const char *address, unsigned present) {
    if constexpr (sizeof(T) < 4) {
        // Whole words from the start, or each load would wait for the one before to be put in
        // place.
        using bits = std::conditional_t<sizeof(T) == 2, unsigned short, unsigned char>;
        unsigned loaded[PACK<T>], words[4] = {};
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j)
            loaded[j] = present >> j & 1 ? reinterpret_cast<const bits *>(address)[j] : 0;
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j) {
            asm("" : "+r"(loaded[j]));
            words[j * sizeof(T) / 4] |= loaded[j] << j * sizeof(T) % 4 * 8;
        }
        return {words[0], words[1], words[2], words[3]};
    } else {
        pack<T> elements;
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j)
            elements.at[j] = present >> j & 1 ? reinterpret_cast<const T *>(address)[j] : 0;
        return elements.bits();
    }
}

// The same, in one access where it can.
template <class T>
__device__ __forceinline__ uint4 load_pack(const char *address, unsigned present) {
    if (present == pack<T>::WHOLE && (uintptr_t)address % 16 == 0)
        return *reinterpret_cast<const uint4 *>(address);
    return load_elements<T>(address, present);
}

template <class T>
__device__ __forceinline__ T scalar_of(const region &scalar) {
    if constexpr (sizeof(T) == 8)
        return scalar_double(&scalar);
    else
        return scalar_float(&scalar);
}

#endif
