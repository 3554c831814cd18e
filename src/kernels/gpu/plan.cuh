// A plan cuts a matrix into tiles of at most 256 entries, a warp's work each, whatever its rows are
// like. A tile is a run of whole rows, or one piece of a longer row, which a join adds up later.
// A plan holds indices only.
#ifndef WARPLOG_KERNELS_PLAN_CUH
#define WARPLOG_KERNELS_PLAN_CUH

#include "gpu.cuh"

constexpr int LANE_ENTRIES = 8, TILE_ENTRIES = 32 * LANE_ENTRIES, TILE_ROWS = 256;

// Where a tile's columns fall in four windows, each takes 16 bits: a window and a place in it.
constexpr int WINDOW_BITS = 14;

struct alignas(32) tile {
    warplog_u64 entries; // the first << 16 | the count
    warplog_u64 rows;    // the first << 16 | NARROW | the count, which is 0 for a piece
    unsigned windows[4]; // their first columns
};
constexpr unsigned NARROW = 1 << 15;

// A tile as a warp holds it, a word to a lane. All lanes ask together.
struct spread_tile {
    unsigned word = 0;

    __device__ __forceinline__ void load(const tile *from) {
        word = reinterpret_cast<const unsigned *>(from)[threadIdx.x % 8];
    }
    __device__ __forceinline__ unsigned at(unsigned i) const {
        return __shfl_sync(ALL_LANES, word, i);
    }
    __device__ __forceinline__ warplog_index first(unsigned i) const {
        return (warplog_index)at(i + 1) << 16 | at(i) >> 16;
    }
    __device__ __forceinline__ warplog_index first_entry() const {
        return first(0);
    }
    __device__ __forceinline__ warplog_index first_row() const {
        return first(2);
    }
    __device__ __forceinline__ int entry_count() const {
        return (int)(at(0) & 0xffff);
    }
    __device__ __forceinline__ int row_count() const {
        return (int)(at(2) % NARROW);
    }
    __device__ __forceinline__ bool is_narrow() const {
        return at(2) & NARROW;
    }
    __device__ __forceinline__ unsigned column(unsigned code) const {
        return at(4 + (code >> WINDOW_BITS)) + code % (1 << WINDOW_BITS);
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
