// Builds plans, on the GPU.
#include "plan.cuh"

#include "kernels/structure_steps.h"

#include <climits>

namespace {

// One thread cuts this many rows into tiles.
constexpr int STRETCH_ROWS = 2048;

// Counts the tiles, short joins and long joins of each stretch into three runs of `places`, or,
// once those have been scanned, writes them.
__global__ void cut(const sparse_plan plan, warplog_index stretches, warplog_index *places,
                    bool writing) {
    await_earlier_work();
    const csr_arrays *a = &plan.a;
    for (warplog_index s = grid_thread(); s < stretches; s += grid_threads()) {
        warplog_index *own[3] = {places + s, places + stretches + s, places + 2 * stretches + s};
        warplog_index tiles = writing ? *own[0] : 0;
        warplog_index short_joins = writing ? *own[1] - plan.tile_count : 0;
        warplog_index long_joins = writing ? *own[2] - plan.tile_count : 0;
        warplog_index end = smaller((s + 1) * STRETCH_ROWS, a->rows);
        for (warplog_index row = s * STRETCH_ROWS; row < end;) {
            warplog_index first = csr_offset(a, row);
            warplog_index after =
                csr_row_of(a, first + TILE_ENTRIES, row, smaller(row + TILE_ROWS, end));
            if (after > row) {
                if (writing)
                    plan.tiles[tiles] =
                        tile::of(first, csr_offset(a, after) - first, row, after - row);
                tiles += 1;
                row = after;
                continue;
            }
            warplog_index length = csr_offset(a, row + 1) - first;
            warplog_index pieces = divide_up(length, TILE_ENTRIES);
            warplog_index place = pieces <= SHORT_JOIN_TILES ? short_joins++ : long_joins++;
            if (writing) plan.joins[place] = {row, tiles, pieces};
            for (warplog_index done = 0; writing && done < length; done += TILE_ENTRIES)
                plan.tiles[tiles + done / TILE_ENTRIES] =
                    tile::of(first + done, smaller(length - done, TILE_ENTRIES), row, 0);
            tiles += pieces;
            row += 1;
        }
        if (!writing) *own[0] = tiles, *own[1] = short_joins, *own[2] = long_joins;
    }
}

// A warp a tile: the ends of its rows, and its narrow columns where they fit.
__global__ void fill_tiles(const sparse_plan plan) {
    await_earlier_work();
    constexpr unsigned NONE = ~0u;
    int lane = threadIdx.x % 32;
    for (warplog_index t = grid_thread() / 32; t < plan.tile_count; t += grid_threads() / 32) {
        spread_tile spread;
        spread.load(&plan.tiles[t]);
        tile_head now(spread);
        for (int row = lane; row < now.rows(); row += 32)
            plan.row_ends[now.first_row + row] =
                (unsigned short)(csr_offset(&plan.a, now.first_row + row + 1) - now.first_entry);
        if (plan.a.cols > NONE || now.entries() == 0) continue;

        unsigned left[LANE_ENTRIES], codes[LANE_ENTRIES] = {}, highest = 0;
#pragma unroll
        for (int j = 0; j < LANE_ENTRIES; ++j) {
            bool exists = j * 32 + lane < now.entries();
            left[j] =
                exists ? (unsigned)csr_column(&plan.a, now.first_entry + j * 32 + lane) : NONE;
            if (exists) highest = max(highest, left[j]);
        }
        auto lowest_left = [&] {
            unsigned lowest = NONE;
            for (unsigned column : left) lowest = min(lowest, column);
            return min_lanes(lowest);
        };
        bool is_near = (~min_lanes(~highest) - lowest_left()) >> 16 == 0;
        for (unsigned window = 0; window < (is_near ? 1 : 4); ++window) {
            unsigned lowest = lowest_left(), base = lowest - (window << WINDOW_BITS);
            if (lane == 0) plan.tiles[t].bases[window] = base;
#pragma unroll
            for (int j = 0; j < LANE_ENTRIES; ++j) {
                if (left[j] == NONE || (!is_near && (left[j] - lowest) >> WINDOW_BITS)) continue;
                codes[j] = left[j] - base;
                left[j] = NONE;
            }
        }
        if (lowest_left() != NONE) continue;
        plan.narrow_columns[t * 32 + lane] = {codes[0] | codes[1] << 16, codes[2] | codes[3] << 16,
                                              codes[4] | codes[5] << 16, codes[6] | codes[7] << 16};
        if (lane == 0) plan.tiles[t].counts = now.counts | (is_near ? NEAR : WINDOWED);
    }
}

__global__ void keep_order(const sparse_plan plan, const warplog_u64 *order) {
    await_earlier_work();
    for (warplog_index i = grid_thread(); i < plan.a.nnz; i += grid_threads())
        store_index(plan.order, plan.a.is_wide, i, (warplog_index)order[i]);
}

// Gives each array its place in one allocation.
struct array_request {
    void *pointer; // to the array's pointer
    warplog_index bytes;
};

template <int Count>
warplog_status allocate_arrays(warplog_context *context, const array_request (&arrays)[Count],
                               void **memory) {
    warplog_index starts[Count + 1] = {};
    for (int i = 0; i < Count; ++i)
        starts[i + 1] = starts[i] + divide_up(arrays[i].bytes, 256) * 256;
    TRY(context_allocate(context, "a matrix's plan", starts[Count], memory));
    for (int i = 0; i < Count; ++i) {
        char *start = static_cast<char *>(*memory) + starts[i];
        memcpy(arrays[i].pointer, &start, sizeof start);
    }
    return WARPLOG_OK;
}

warplog_status transpose_structure(warplog_context *context, sparse_plan *plan,
                                   sort_arrays *arrays) {
    csr_arrays a = plan->a;
    structure_job job = {};
    job.a = a;
    job.key_count = a.nnz;
    job.low_bits = index_bits(a.rows);
    job.keys = arrays->keys;
    job.order = arrays->order;
    TRY(gpu_each(context, STEP_key_by_column, a.nnz, &job));
    TRY(gpu_sort(context, arrays, a.nnz, job.low_bits, job.low_bits + index_bits(a.cols)));

    warplog_index bytes = a.is_wide ? 8 : 4;
    plan->a.rows = a.cols;
    plan->a.cols = a.rows;
    TRY(allocate_arrays(context,
                        {{&plan->a.offsets, (a.cols + 1) * bytes},
                         {&plan->a.columns, a.nnz * bytes},
                         {&plan->order, a.nnz * bytes}},
                        &plan->allocations[1]));
    job.a = plan->a;
    job.keys = arrays->keys;
    TRY(gpu_each(context, STEP_column_from_key, a.nnz, &job));
    TRY(gpu_each(context, STEP_offset_from_keys, a.cols + 1, &job));
    TRY(launch(context, keep_order, blocks_for(context, a.nnz, THREADS, 16), *plan, arrays->order));
    return context->backend->wait(context);
}

warplog_status build(warplog_context *context, sparse_plan *plan, bool transposed) {
    if (transposed) {
        if (index_bits(plan->a.rows) + index_bits(plan->a.cols) > 63)
            return warplog_fail(WARPLOG_BAD_ARGUMENT, "%lld x %lld is too large to transpose",
                                plan->a.rows, plan->a.cols);
        sort_arrays arrays;
        void *memory;
        TRY(context_sort_arrays(context, "a transposed plan", plan->a.nnz, &arrays, &memory));
        warplog_status status = transpose_structure(context, plan, &arrays);
        context->backend->release(memory);
        TRY(status);
    }

    warplog_index stretches = divide_up(plan->a.rows, STRETCH_ROWS), *places, ends[3];
    int blocks = blocks_for(context, stretches, THREADS, 8);
    TRY(context_scratch(context, SCRATCH_OPERANDS, (3 * stretches + 1) * sizeof *places,
                        reinterpret_cast<void **>(&places)));
    TRY(context->backend->zero(context, region_at(places + 3 * stretches, 0), 1, sizeof *places));
    TRY(launch(context, cut, blocks, *plan, stretches, places, false));
    TRY(gpu_scan(context, places, 3 * stretches + 1));
    for (int i = 0; i < 3; ++i)
        TRY(context_fetch(context, &ends[i], places + (i + 1) * stretches, sizeof *places));
    warplog_index tiles = plan->tile_count = ends[0];
    if (tiles > INT_MAX / 2) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a matrix's plan");
    plan->short_joins = ends[1] - ends[0];
    plan->long_joins = ends[2] - ends[1];
    TRY(allocate_arrays(context,
                        {{&plan->tiles, tiles * (warplog_index)sizeof(tile)},
                         {&plan->narrow_columns, tiles * 32 * (warplog_index)sizeof(uint4)},
                         {&plan->row_ends, plan->a.rows * (warplog_index)sizeof(unsigned short)},
                         {&plan->joins, (ends[2] - tiles) * (warplog_index)sizeof(join)}},
                        &plan->allocations[0]));
    TRY(launch(context, cut, blocks, *plan, stretches, places, true));
    TRY(launch(context, fill_tiles, blocks_for(context, tiles, WARPS, 16), *plan));
    return context->backend->wait(context); // other streams may use the plan next
}

} // namespace

warplog_status gpu_plan(warplog_context *context, const csr_arrays *a, bool transposed,
                        sparse_plan **made) {
    auto *plan = static_cast<sparse_plan *>(calloc(1, sizeof(sparse_plan)));
    if (!plan) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a matrix's plan");
    plan->a = *a;
    plan->a.values = nullptr;
    warplog_status status = build(context, plan, transposed);
    if (status == WARPLOG_OK)
        *made = plan;
    else
        gpu_drop_plan(plan);
    return status;
}

void gpu_drop_plan(sparse_plan *plan) {
    for (void *memory : plan->allocations) gpu_backend.release(memory);
    free(plan);
}
