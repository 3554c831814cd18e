// Dense operands are walked in packs, row after row. A row's packs are laid so that those of the
// leading operand are aligned, whatever its pitch. The first and the last may then stick out of it.
#ifndef WARPLOG_KERNELS_WALK_CUH
#define WARPLOG_KERNELS_WALK_CUH

#include "gpu.cuh"

#include <algorithm>

// A number of packs, as whole rows and the rest.
struct pack_place {
    warplog_index row, pack;

    __device__ __forceinline__ pack_place after(pack_place step, warplog_index row_packs) const {
        bool wraps = pack + step.pack >= row_packs;
        return {row + step.row + wraps, pack + step.pack - (wraps ? row_packs : 0)};
    }
};

// At each turn, a warp takes `depth` times 32 packs in a row.
struct walk {
    warplog_index rows, cols, row_packs;
    pack_place to_next_pack, to_next_turn;
    unsigned lead_start, lead_pitch, grain_mask; // packs are laid from a multiple of the grain
    int depth, blocks;

    // With no `lead`, packs are laid by index, so that a sum does not depend on an address.
    walk(const warplog_context *context, const extent &size, int most_depth, int per_multiprocessor,
         int waves, const region *lead)
        : rows(size.cols ? size.rows : 0), cols(size.cols),
          lead_start(lead ? (unsigned)(uintptr_t)lead->data : 0),
          lead_pitch(lead && rows > 1 ? (unsigned)lead->pitch_bytes : 0) {
        warplog_index element_bytes = warplog_element_bytes(size.type),
                      bytes = cols * element_bytes;
        int grain = bytes >= 4096 ? 128 : bytes >= 256 ? 16 : 1;
        grain_mask = grain - 1;
        if ((lead_start | lead_pitch) & grain_mask) bytes += grain - element_bytes;
        row_packs = std::max(divide_up(divide_up(bytes, grain) * grain, 16), 1ll);

        warplog_index packs = rows * row_packs;
        depth = packs > THREADS * working_room(context, 1) ? most_depth : 1;
        blocks = workers_for(context, packs, THREADS * depth, per_multiprocessor, waves, 4);
        auto place_of = [&](int count) { return pack_place{count / row_packs, count % row_packs}; };
        to_next_pack = place_of(32);
        to_next_turn = place_of(blocks * THREADS * depth);
    }
};

// Where `Count` of a thread's packs lie in all operands. Several are always whole, and aligned in
// the leading operand, since their row is long.
template <class T, int Count>
struct spot {
    using elements = pack<T, Count>;
    const walk &path;
    warplog_index row, col; // of the first element
    unsigned present;

    __device__ __forceinline__ bool has(int j) const {
        return present >> j & 1;
    }
    __device__ __forceinline__ places<PACK<T>> indices() const {
        return {row * path.cols + col, 32 * PACK<T>};
    }
    __device__ __forceinline__ char *address(const region &in) const {
        return in.data + row * in.pitch_bytes + col * (int)sizeof(T);
    }
    __device__ __forceinline__ elements load(const region &from) const {
        if (Count == 1) return elements(load_pack<T>(address(from), present));
        elements loaded;
        const char *first = address(from);
        if ((uintptr_t)first % 16 == 0) {
#pragma unroll
            for (int i = 0; i < Count; ++i)
                loaded.set(i, reinterpret_cast<const uint4 *>(first)[i * 32]);
        } else {
#pragma unroll
            for (int i = 0; i < Count; ++i)
                loaded.set(i, load_elements<T>(first + i * 32 * 16, pack<T>::WHOLE));
        }
        return loaded;
    }
    // A scalar is read anew at each turn, which leaves its registers to the loop.
    __device__ __forceinline__ elements load_any(const region &from) const {
        return from.is_scalar ? elements::of(scalar_of<T>(from)) : load(from);
    }
    __device__ __forceinline__ void store(const region &to, const elements &values) const {
        char *first = address(to);
        if (Count > 1 || (present == elements::WHOLE && (uintptr_t)first % 16 == 0)) {
#pragma unroll
            for (int i = 0; i < Count; ++i)
                reinterpret_cast<uint4 *>(first)[i * 32] = values.bits(i);
        } else {
#pragma unroll
            for (int j = 0; j < PACK<T>; ++j)
                if (has(j)) reinterpret_cast<T *>(first)[j] = values.at[j];
        }
    }
};

// One thread's way through the operands.
template <class T, int Depth>
class walker {
  public:
    __device__ __forceinline__ explicit walker(const walk &along) : path(along) {
        unsigned first = grid_thread() / 32 * 32 * path.depth + threadIdx.x % 32;
        place = {0, first};
        if (first >= path.row_packs)
            place = {first / (unsigned)path.row_packs, first % (unsigned)path.row_packs};
    }

    // Calls `body` with each spot. A turn that meets the edge of a row goes pack by pack.
    template <class Body>
    __device__ __forceinline__ void run(Body body) {
#pragma unroll 1
        for (; __any_sync(ALL_LANES, place.row < path.rows);
             place = place.after(path.to_next_turn, path.row_packs)) {
            warplog_index col = column_of(place);
            if (path.depth > 1 &&
                __all_sync(ALL_LANES, place.row < path.rows && col >= 0 &&
                                          col + (32 * Depth - 31) * PACK<T> <= path.cols)) {
                body(spot<T, Depth>{path, place.row, col, pack<T, Depth>::WHOLE});
                continue;
            }
            pack_place at = place;
#pragma unroll 1
            for (int i = 0; i < path.depth && at.row < path.rows; ++i) {
                if (spot<T, 1> one = spot_at(at); one.present) body(one);
                at = at.after(path.to_next_pack, path.row_packs);
            }
        }
    }

    // Where the depth is 1, a thread has no other, and this one may hold nothing.
    __device__ __forceinline__ spot<T, 1> only_spot() const {
        spot<T, 1> one = spot_at(place);
        if (place.row >= path.rows) one.present = 0;
        return one;
    }

  private:
    __device__ __forceinline__ spot<T, 1> spot_at(pack_place at) const {
        warplog_index col = column_of(at);
        int before = col < 0 ? -(int)col : 0, end = (int)smaller(path.cols - col, PACK<T>);
        return {path, at.row, col, before < end ? (1u << end) - (1u << before) : 0};
    }

    __device__ __forceinline__ warplog_index column_of(pack_place at) const {
        unsigned shift = (path.lead_start + (unsigned)at.row * path.lead_pitch) & path.grain_mask;
        return at.pack * PACK<T> - shift / sizeof(T);
    }

    const walk &path;
    pack_place place;
};

#endif
