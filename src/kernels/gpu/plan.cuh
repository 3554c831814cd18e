// A plan cuts a matrix into tiles of a few hundred entries, a warp's work each, whatever its rows
// are like. A tile is a run of whole rows, or one piece of a longer row, which a join adds up
// later. Each lane takes an equal run of a tile's entries, one at each step.
//
// A plan holds indices only. Those of a tile, counted from its own corner, are its pattern. Tiles
// that are alike share one, so the product of a stencil reads little but values and vectors.
//
// Where columns are scattered, the tiles that a block's warps take together form a panel, which
// lists its entries by column. Lanes then read elements of x that share a line of the cache.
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
// UNCODED columns stand in the tile's panel. If they span more than 32 bits, they are read from the
// matrix itself.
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

// A panel's entries come in groups of up to 32, each with its lowest column. An entry is a word:
// its column, from that one, above its cell among all the block's. A warp takes a batch of groups.
// Words that only fill a group or a batch name the block's last cell, which no tile has.
constexpr int PANEL_CELL_BITS = CELL_BITS + 3, BATCH_ENTRIES = 32 * BATCH_STEPS;
static_assert(WARPS == 8);

struct panel_list {
    warplog_index *first_batches; // for each panel, and one more
    unsigned *lowest_columns;
    uint4 *entries; // for each batch, two a lane
};

// A transposed product may take two passes, which both read memory in order. The first takes the
// values a block's worth at a time, puts their terms in the order of their columns, and adds up
// those of one column to a partial sum. The second adds up each column's partial sums.
struct term_list {
    int steps; // of every warp, and so also the batches of a block
    warplog_index blocks, partial_count;
    uint4 *cells; // for each batch and lane, 16 bits a step: the term's cell, and STARTS_ROW
    unsigned *first_rows; // for each batch, counted among those that have entries
    unsigned *full_rows;  // which those are, or null if all have
    // For each thread, bits for the cells that end a partial sum: of its own run, and of the 32
    // cells that its warp reads at the step with the lane's number.
    uint2 *ends;
    warplog_index *first_partials; // for each warp, and one more
};
constexpr unsigned STARTS_ROW = 0x8000;

enum plan_allocation {
    OF_TILES,
    OF_TRANSPOSE,
    OF_PATTERNS,
    OF_PANEL_STARTS,
    OF_PANELS,
    OF_TERM_STARTS,
    OF_TERMS,
    ALLOCATIONS
};

struct sparse_plan {
    csr_arrays a; // with no values; for a transposed plan, the structure of the transpose
    void *order;  // then also where each entry's value is, in the type of the indices
    int steps;    // the most in any tile
    warplog_index tile_count, first_piece, short_joins, long_joins;
    tile *tiles;
    uint4 *patterns;
    join *joins;       // the short ones first
    bool prefetches;   // a warp's next tile, where x leaves the L2 cache time for that
    panel_list panels; // or nulls
    term_list terms;   // or nulls. Otherwise the columns of `a` stand for partial sums.
    void *allocations[ALLOCATIONS];
};

// Tiles are cut so that a multiprocessor has room for the cells of so many blocks, each with shared
// memory of its own besides.
constexpr int PRODUCT_RESIDENT = 3, OWN_SHARED_BYTES = 6 << 10;

// Lanes read a whole batch of cells, even past their run, and a panel's may start up to a pack
// late.
constexpr int SPARE_CELL_BYTES = 128;

// A warp's shared memory holds a tile's values, as they are aligned in the matrix.
__host__ __device__ inline int warp_cell_bytes(int steps, bool is_double) {
    return steps * 32 * (is_double ? 8 : 4) + 128;
}

inline warplog_index panel_count(const sparse_plan &plan) {
    return divide_up(plan.tile_count, WARPS);
}

// Where a panel's tile starts in its warp's cells, if the values are aligned.
__device__ __forceinline__ int panel_skew(const tile &of, bool is_double) {
    return (unsigned)of.first_entry % (is_double ? 16 : 32);
}

// The partial sums of a transposed product follow the sums of its pieces.
__host__ __device__ inline void *partials_after(double *pieces, const sparse_plan &plan) {
    return pieces + (plan.tile_count + 15) / 16 * 16;
}

inline bool may_read_output(const spmv_job &job) {
    return job.beta.data || job.beta.f64 != 0;
}

// Writes both. So many `blocks` post the health of the values for the second pass.
warplog_status gpu_partial_sums(warplog_context *context, const op_record &about,
                                const spmv_job &job, double *pieces, unsigned *blocks);

#endif
