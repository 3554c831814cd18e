// A plan cuts a matrix into tiles of a few hundred entries, a warp's work each, whatever its rows
// are like. A tile is a run of whole rows, or one piece of a longer row, which a join adds up
// later. Each lane takes an equal run of a tile's entries, one at each step.
//
// A plan holds indices only. Those of a tile, counted from its own corner, are its pattern. Tiles
// that are alike share one, so the product of a stencil reads little but values and vectors.
#ifndef WARPLOG_KERNELS_PLAN_CUH
#define WARPLOG_KERNELS_PLAN_CUH

#include "gpu.cuh"

// A lane takes its steps in batches, whose loads overlap.
constexpr int MAX_STEPS = 31, BATCH_STEPS = 8, TILE_ROWS = 1024;

// A pattern holds, in units of 16 bytes:
//
//   ends      for each lane, a bit for each step that ends a row or a piece
//   columns   for each batch, one unit a lane if they are NARROW, and two if they are WIDE
//   row ends  for each row, 16 bits: how many entries lead up to its end, or 0 if it is empty
//   sources   in a transposed plan, if a tile's values are stored near each other: for each, in the
//             order of memory, 32 bits of its place and its entry (CELL_BITS)
//
// Columns that span more than 32 bits are read from the matrix itself.
enum column_code { UNCODED, NARROW, WIDE };
constexpr int CELL_BITS = 10;
static_assert(32 * MAX_STEPS <= 1 << CELL_BITS);

struct alignas(32) tile {
    warplog_index first_entry, first_col;
    warplog_index first_row; // for a piece, where its sum goes
    unsigned pattern;
    unsigned entries : 12, rows : 12; // a piece has no rows
    unsigned code : 2, borrows_pattern : 1;
    unsigned has_sources : 1; // `first_entry` is then the place of the lowest

    // Odd, so that the lanes' runs start in different banks of shared memory.
    __device__ __forceinline__ int steps() const {
        return entries ? (int)(entries + 31) / 32 | 1 : 0;
    }
    __device__ __forceinline__ int columns_unit(int step) const {
        return 8 + (step + BATCH_STEPS - 1) / BATCH_STEPS * 32 * (int)code;
    }
    __device__ __forceinline__ int row_ends_unit() const {
        return columns_unit(steps());
    }
    __device__ __forceinline__ int sources_unit() const {
        return row_ends_unit() + (int)(rows + 63) / 64 * 8; // whole cache lines
    }
    __device__ __forceinline__ int pattern_units() const {
        return sources_unit() + (has_sources ? steps() * 8 : 0);
    }
};

// A thread adds up a short join, and a block a long one.
constexpr int SHORT_JOIN_PIECES = 32;

struct join {
    warplog_index row, first_piece, piece_count;
};

struct sparse_plan {
    csr_arrays a; // with no values; for a transposed plan, the structure of the transpose
    void *order;  // then also where each entry's value is, in the type of the indices
    int steps;    // the most in any tile
    warplog_index tile_count, short_joins, long_joins;
    tile *tiles;
    uint4 *patterns;
    join *joins; // the short ones first
    void *allocations[3];
};

// Tiles are cut so that a multiprocessor has room for the cells of so many blocks, each with shared
// memory of its own besides.
constexpr int PRODUCT_RESIDENT = 3, OWN_SHARED_BYTES = 6 << 10;

// A warp's shared memory holds a tile's values, as they are aligned in the matrix.
__host__ __device__ inline int warp_cell_bytes(int steps, bool is_double) {
    return steps * 32 * (is_double ? 8 : 4) + 128;
}

// Gives each tile its first column and its pattern.
warplog_status plan_patterns(warplog_context *context, sparse_plan *plan);

#endif
