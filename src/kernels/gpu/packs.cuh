// Dense operands are walked in patches, a block's worth each, of which every thread takes a few
// packs of 16 bytes. In a whole, aligned patch a pack is one access. In any other, a pack's
// elements lie as far apart as there are threads across, so that a warp's accesses still fall side
// by side.
#ifndef WARPLOG_KERNELS_PACKS_CUH
#define WARPLOG_KERNELS_PACKS_CUH

#include "gpu.cuh"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

template <class T>
constexpr int PACK = 16 / sizeof(T);

// Loads hand on plain bits, which are unpacked only when used, so that several can be under way.
template <class T>
struct pack {
    T at[PACK<T>];

    __device__ __forceinline__ pack() {}
    __device__ __forceinline__ explicit pack(uint4 bits) {
        memcpy(static_cast<void *>(at), &bits, sizeof bits);
    }
    static __device__ __forceinline__ pack of(T value) {
        pack same;
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j) same.at[j] = value;
        return same;
    }
    __device__ __forceinline__ uint4 bits() const {
        uint4 all;
        memcpy(&all, at, sizeof all);
        return all;
    }
};

// `valid` elements, `stride` apart, and zeros after them.
template <class T>
__device__ __forceinline__ uint4 load_elements(const char *address, int valid, int stride) {
    if constexpr (sizeof(T) < 4) {
        // Whole words from the start, or each load would wait for the one before to be put in
        // place.
        using bits = std::conditional_t<sizeof(T) == 2, unsigned short, unsigned char>;
        unsigned loaded[PACK<T>], words[4] = {};
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j)
            loaded[j] = j < valid ? reinterpret_cast<const bits *>(address)[j * stride] : 0;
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
            elements.at[j] = j < valid ? reinterpret_cast<const T *>(address)[j * stride] : 0;
        return elements.bits();
    }
}

template <class T>
__device__ __forceinline__ T scalar_of(const region &scalar) {
    if constexpr (sizeof(T) == 8)
        return scalar_double(&scalar);
    else
        return scalar_float(&scalar);
}

struct walk {
    static constexpr int PATCHES_PER_BLOCK = 8; // enough to pay for a block's share of the record

    warplog_index rows, cols;
    warplog_index bands, step_rows, step_bands; // patches across; from a block's patch to its next
    int patch_rows, patch_cols;
    int across_shift;         // 2^this threads stand side by side
    int pack_rows, pack_cols; // from a thread's pack to its next
    int blocks;
    bool is_aligned = true;

    // Each thread takes `depth` packs of a patch. A large operand gets up to `waves` times the
    // blocks that are resident, which keeps them from drifting apart in memory.
    walk(const warplog_context *context, const extent &size, int depth, int per_multiprocessor,
         int waves, std::initializer_list<region> operands)
        : rows(size.cols ? size.rows : 0), cols(size.cols) {
        int width = 16 / (int)warplog_element_bytes(size.type);
        warplog_index packs = divide_up(cols, width);
        bool along_rows = packs >= 8 * THREADS * depth || (rows < WARPS && packs >= THREADS / 2);
        across_shift =
            along_rows ? index_bits(THREADS) : (int)smaller(index_bits(packs), packs < 512 ? 5 : 7);
        pack_rows = along_rows ? 0 : THREADS >> across_shift;
        pack_cols = along_rows ? THREADS * width : 0;
        patch_rows = along_rows ? 1 : pack_rows * depth;
        patch_cols = along_rows ? pack_cols * depth : width << across_shift;
        bands = cols ? divide_up(cols, patch_cols) : 1;
        warplog_index patches = divide_up(rows, patch_rows) * bands;
        int resident = blocks_for(context, patches, 1, per_multiprocessor);
        blocks = std::max(
            resident, blocks_for(context, patches, PATCHES_PER_BLOCK, per_multiprocessor * waves));
        blocks -= blocks % resident; // a last wave that is not full leaves the memory idle
        step_rows = blocks / bands * patch_rows;
        step_bands = blocks % bands;
        for (const region &operand : operands)
            if (!operand.is_scalar &&
                ((uintptr_t)operand.data | (rows > 1 ? operand.pitch_bytes : 0)) % 16)
                is_aligned = false;
    }
};

// One thread's share of a patch.
template <class T, bool Whole>
struct share {
    static constexpr bool is_whole = Whole;
    const walk &path;
    warplog_index row, col; // of its first element

    __device__ __forceinline__ share(const walk &along, warplog_index top, warplog_index left)
        : path(along), row(top + (threadIdx.x >> path.across_shift)),
          col(left + (threadIdx.x & ((1 << path.across_shift) - 1)) * (Whole ? PACK<T> : 1)) {}

    __device__ __forceinline__ int stride() const {
        return Whole ? 1 : 1 << path.across_shift;
    }
    // The elements of pack i that are inside the operand.
    __device__ __forceinline__ int valid(int i) const {
        if (Whole) return PACK<T>;
        int left = (int)smaller(path.cols - col, path.patch_cols) - i * path.pack_cols;
        return row + i * path.pack_rows >= path.rows || left <= 0
                   ? 0
                   : min(((left - 1) >> path.across_shift) + 1, PACK<T>);
    }
    __device__ __forceinline__ char *address(const region &in, int i) const {
        return in.data + row * in.pitch_bytes + col * (int)sizeof(T) +
               i * (path.pack_rows * in.pitch_bytes + path.pack_cols * (int)sizeof(T));
    }
    __device__ __forceinline__ uint4 load(const region &from, int i) const {
        if (Whole) return *reinterpret_cast<const uint4 *>(address(from, i));
        return load_elements<T>(address(from, i), valid(i), stride());
    }
    // For an operand that may be a scalar, whose value is `value`.
    __device__ __forceinline__ uint4 load(const region &from, int i, T value) const {
        return from.is_scalar ? pack<T>::of(value).bits() : load(from, i);
    }
    __device__ __forceinline__ void store(const region &to, int i, const pack<T> &elements) const {
        if (Whole) *reinterpret_cast<uint4 *>(address(to, i)) = elements.bits();
#pragma unroll
        for (int j = 0; j < PACK<T>; ++j)
            if (!Whole && j < valid(i))
                reinterpret_cast<T *>(address(to, i))[j * stride()] = elements.at[j];
    }
    // Gives the indices of pack i's elements to a meter.
    __device__ __forceinline__ auto indices(int i) const {
        warplog_index first =
            row * path.cols + col + i * (path.pack_rows * path.cols + path.pack_cols);
        return [first, step = stride()](int j) { return first + j * step; };
    }
};

// Calls `body` with this thread's share of each of its block's patches.
template <class T, class Body>
__device__ __forceinline__ void for_each_share(const walk &path, Body body) {
    warplog_index top = 0, band = blockIdx.x;
    if (band >= path.bands) {
        top = (warplog_index)(blockIdx.x / (unsigned)path.bands) * path.patch_rows;
        band = blockIdx.x % (unsigned)path.bands;
    }
    while (top < path.rows) {
        warplog_index left = band * path.patch_cols;
        if (path.is_aligned && top + path.patch_rows <= path.rows &&
            left + path.patch_cols <= path.cols)
            body(share<T, true>(path, top, left));
        else
            body(share<T, false>(path, top, left));
        top += path.step_rows;
        band += path.step_bands;
        if (band >= path.bands) band -= path.bands, top += path.patch_rows;
    }
}

#endif
