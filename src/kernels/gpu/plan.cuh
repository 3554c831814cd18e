// A plan cuts a matrix into tiles of at most 256 entries, a warp's work each, whatever its rows are
// like. A tile is a run of whole rows, or one piece of a longer row, which a join adds up later.
// A plan holds indices only.
#ifndef WARPLOG_KERNELS_PLAN_CUH
#define WARPLOG_KERNELS_PLAN_CUH

#include "gpu.cuh"

constexpr int LANE_ENTRIES = 8, TILE_ENTRIES = 32 * LANE_ENTRIES, TILE_ROWS = 256;

// A tile's columns take 16 bits each where they all lie within that of the lowest (NEAR), or in
// four windows (WINDOWED), which the top two bits then pick from.
constexpr int WINDOW_BITS = 14;
constexpr unsigned NEAR = 1 << 30, WINDOWED = 1u << 31;

struct alignas(32) tile {
    unsigned bases[4];               // a column is its 16 bits plus the base that they pick
    unsigned first_entry, first_row; // their low bits
    unsigned high_bits;              // the first row's << 16 | the first entry's
    unsigned counts;                 // NEAR or WINDOWED | rows << 16 | entries; a piece has no rows

    static __device__ tile of(warplog_index entry, warplog_index entries, warplog_index row,
                              warplog_index rows) {
        return {{},
                (unsigned)entry,
                (unsigned)row,
                (unsigned)(row >> 32 << 16 | entry >> 32),
                (unsigned)(rows << 16 | entries)};
    }
};

// A tile as a warp holds it, a word to a lane. All lanes ask together.
struct spread_tile {
    unsigned word = 0;

    __device__ __forceinline__ void load(const tile *from) {
        word = reinterpret_cast<const unsigned *>(from)[threadIdx.x % 8];
    }
    __device__ __forceinline__ unsigned at(unsigned i) const {
        return __shfl_sync(ALL_LANES, word, i);
    }
};

// The same in every lane.
struct tile_head {
    warplog_index first_entry, first_row;
    unsigned counts;

    __device__ __forceinline__ explicit tile_head(spread_tile spread) : counts(spread.at(7)) {
        unsigned high = spread.at(6);
        first_entry = (warplog_index)(high & 0xffff) << 32 | spread.at(4);
        first_row = (warplog_index)(high >> 16) << 32 | spread.at(5);
    }
    __device__ __forceinline__ int entries() const {
        return (int)(counts & 0xffff);
    }
    __device__ __forceinline__ int rows() const {
        return (int)(counts >> 16 & 0x1ff);
    }
};

// A thread adds up a short join, and a block a long one.
constexpr int SHORT_JOIN_TILES = 32;

struct join {
    warplog_index row, first_tile, tile_count;
};

struct sparse_plan {
    csr_arrays a; // with no values; for a transposed plan, the structure of the transpose
    void *order;  // then also where each entry's value is, in the type of the indices
    warplog_index tile_count, short_joins, long_joins;
    tile *tiles;
    uint4 *narrow_columns;    // for each tile and lane: those of entries lane, lane + 32 and so on
    unsigned short *row_ends; // counted from the first entry of the row's tile
    join *joins;              // the short ones first
    void *allocations[2];
};

#endif
