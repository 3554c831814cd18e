// The product of a plan that has panels. Each warp copies its tile's values into shared memory. The
// whole block then multiplies them by x, in the order of their columns, and each warp adds up its
// own again. The sink is that of tiles.cuh.
#ifndef WARPLOG_KERNELS_PANELS_CUH
#define WARPLOG_KERNELS_PANELS_CUH

#include "tiles.cuh"

// A lane's entries of one batch, and the lowest column of one of its groups.
struct panel_batch {
    uint4 low = {}, high = {};
    unsigned lowest = 0;

    __device__ __forceinline__ void load(const panel_list &list, size_t batch) {
        const uint4 *own = list.entries + batch * 64 + threadIdx.x % 32;
        low = load_constant(own, cache_policy(true));
        high = load_constant(own + 32, cache_policy(true));
        lowest = __ldcs(list.lowest_columns + batch * BATCH_STEPS + threadIdx.x % BATCH_STEPS);
    }
};

// The elements of x for those entries.
template <class T>
struct batch_factors {
    T factors[BATCH_STEPS] = {};
    unsigned places[BATCH_STEPS / 2] = {}; // two cells each

    __device__ __forceinline__ void load(const panel_batch &batch, const T *x) {
        constexpr unsigned BOTH_CELLS = ((1 << PANEL_CELL_BITS) - 1) * 0x10001;
        unsigned words[] = {batch.low.x,  batch.low.y,  batch.low.z,  batch.low.w,
                            batch.high.x, batch.high.y, batch.high.z, batch.high.w};
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) {
            factors[j] = x[__shfl_sync(ALL_LANES, batch.lowest, j) + (words[j] >> PANEL_CELL_BITS)];
            if (j % 2) places[j / 2] = __byte_perm(words[j - 1], words[j], 0x5410) & BOTH_CELLS;
        }
    }

    template <bool HasValues>
    __device__ __forceinline__ void apply(T *cells) {
        auto cell = [&](int j) -> T & { return cells[places[j / 2] >> j % 2 * 16 & 0xffff]; };
#pragma unroll
        for (int j = 0; HasValues && j < BATCH_STEPS; ++j) factors[j] *= cell(j);
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) cell(j) = factors[j];
    }
};

// Works on the panels of the tiles in [begin, end), as multiply_tiles does. With no values, every
// entry is 1, and with no `pieces` those are passed over. A kernel that has the registers for it
// `GathersEarly`: its first factors are on their way together with the values.
template <bool HasValues, bool GathersEarly, class T, class Sink>
__device__ __forceinline__ void multiply_panels(const sparse_plan &plan, warplog_index begin,
                                                warplog_index end, const T *values, const T *x,
                                                double *pieces, Sink &sink) {
    const panel_list &list = plan.panels;
    unsigned warp = warp_in_block(), lane = threadIdx.x % 32, tiles = (unsigned)plan.tile_count;
    unsigned panel = (unsigned)begin / WARPS + blockIdx.x,
             panels = (unsigned)(end + WARPS - 1) / WARPS;
    unsigned misalignment = (uintptr_t)values % 16;
    T *all_cells = cells_at<T>(misalignment);
    T *room = all_cells + warp * warp_cell_bytes(plan.steps, sizeof(T) == 8) / sizeof(T);
    pack_stream stream;
    // The tile is in the first 8 lanes, and the bounds of its panel's batches in the next two.
    spread_tile next;
    auto look_up = [&](unsigned at) {
        next.word = 0;
        if (lane < 8 && at * WARPS + warp < tiles) next.load(&plan.tiles[at * WARPS + warp]);
        if (lane - 8 < 2) next.word = (unsigned)list.first_batches[at + lane - 8];
    };
    if (panel < panels) look_up(panel);
    sink.start();
    for (; panel < panels; panel += sink.blocks()) {
        __syncwarp();
        tile now = next.get();
        unsigned batch = __shfl_sync(ALL_LANES, next.word, 8) + warp,
                 after = __shfl_sync(ALL_LANES, next.word, 9);
        if (panel + sink.blocks() < panels) look_up(panel + sink.blocks());
        const uint4 *pattern = plan.patterns + now.pattern;
        int skew = panel_skew(now, sizeof(T) == 8);
        T *cells = room + skew;
        unsigned ends = __ldg(reinterpret_cast<const unsigned *>(pattern) + lane);
        panel_batch coming;
        batch_factors<T> gathered;
        if (batch < after) coming.load(list, batch);
        auto gather = [&] {
            gathered.load(coming, x);
            if (batch + WARPS < after) coming.load(list, batch + WARPS);
        };
        auto meanwhile = [&] {
            if (GathersEarly) gather();
        };
        if (HasValues)
            stage_values(stream, now, values, cells, skew + misalignment / sizeof(T), sink,
                         meanwhile);
        else
            meanwhile();
        __syncthreads();
        if (GathersEarly && batch < after) {
            gathered.template apply<HasValues>(all_cells);
            batch += WARPS;
        }
#pragma unroll 1
        for (; batch < after; batch += WARPS) {
            gather();
            gathered.template apply<HasValues>(all_cells);
        }
        __syncthreads();
        if (now.entries) add_terms(now.steps(), now.entries, ends, cells);
        if (HasValues) stream.yield();
        __syncwarp();
        if (now.rows)
            hand_on_rows(now, pattern, cells, sink);
        else if (pieces && now.entries && lane == 0)
            pieces[now.first_row] = cells[now.entries - 1];
    }
}

#endif
