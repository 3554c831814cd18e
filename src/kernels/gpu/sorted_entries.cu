// Makes the parts of a plan in which a block's entries are sorted by column: panels, and the terms
// of a transposed product. Each is sorted once to find its size, and again to write it.
#include "planning.cuh"

#include <cub/block/block_radix_sort.cuh>

namespace {

constexpr unsigned NO_COLUMN = ~0u;

// With two, CUDA 12's sort spills over 1 KiB, for which the driver takes more of the GPU's memory.
constexpr int RESIDENT = __CUDACC_VER_MAJOR__ < 13 ? 1 : 2;

struct sorted_entries {
    unsigned columns[THREADS * MAX_STEPS]; // those that stand for no entry come last
    unsigned short labels[THREADS * MAX_STEPS];
};

// Each warp brings `count` entries from `first` on, which are labelled from `label` on. Entries of
// one column keep their order.
__device__ __noinline__ const sorted_entries &
sort_entries(const csr_arrays &a, int column_bits, warplog_index first, int count, int label) {
    using sorter = cub::BlockRadixSort<unsigned, THREADS, MAX_STEPS, unsigned short>;
    __shared__ union {
        sorter::TempStorage sorting;
        sorted_entries sorted;
    } room;
    unsigned columns[MAX_STEPS];
    unsigned short labels[MAX_STEPS];
#pragma unroll
    for (int j = 0; j < MAX_STEPS; ++j) {
        int i = threadIdx.x % 32 * MAX_STEPS + j;
        columns[j] = i < count ? (unsigned)csr_column(&a, first + i) : NO_COLUMN;
        labels[j] = (unsigned short)(label + i);
    }
    __syncthreads();
    sorter(room.sorting).Sort(columns, labels, 0, column_bits);
    __syncthreads();
#pragma unroll
    for (int j = 0; j < MAX_STEPS; ++j) {
        room.sorted.columns[threadIdx.x * MAX_STEPS + j] = columns[j];
        room.sorted.labels[threadIdx.x * MAX_STEPS + j] = labels[j];
    }
    __syncthreads();
    return room.sorted;
}

// Enough to tell every column from NO_COLUMN.
int column_bits_of(const csr_arrays &a) {
    return index_bits(a.cols + 1);
}

// A block a panel. A group ends early where its columns are too far apart for their bits.
__global__ __launch_bounds__(THREADS,
                             RESIDENT) void list_panels(const __grid_constant__ sparse_plan plan,
                                                        int column_bits) {
    await_earlier_work();
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    warplog_index t = (warplog_index)blockIdx.x * WARPS + warp;
    tile own = t < plan.tile_count ? plan.tiles[t] : tile{};
    bool is_double = plan.a.is_double;
    int room = warp_cell_bytes(plan.steps, is_double) / (is_double ? 8 : 4);
    const sorted_entries &sorted = sort_entries(plan.a, column_bits, own.first_entry, own.entries,
                                                warp * room + panel_skew(own, is_double));
    auto column = [&](int i) { return i < THREADS * MAX_STEPS ? sorted.columns[i] : NO_COLUMN; };
    const panel_list &list = plan.panels;
    int group = 0;
    for (int next = 0; column(next) != NO_COLUMN || group % BATCH_STEPS; ++group) {
        unsigned lowest = column(next), mine = column(next + lane);
        bool fits = mine != NO_COLUMN && !((mine - lowest) >> (32 - PANEL_CELL_BITS));
        if (int step = group % BATCH_STEPS; list.entries && step == warp) {
            warplog_index batch = list.first_batches[blockIdx.x] + group / BATCH_STEPS;
            list.lowest_columns[batch * BATCH_STEPS + step] = lowest == NO_COLUMN ? 0 : lowest;
            reinterpret_cast<unsigned *>(list.entries + batch * 64 + step / 4 * 32 +
                                         lane)[step % 4] =
                fits ? (mine - lowest) << PANEL_CELL_BITS | sorted.labels[next + lane]
                     : WARPS * room - 1;
        }
        next += __popc(__ballot_sync(ALL_LANES, fits));
    }
    if (!list.entries && threadIdx.x == 0) list.first_batches[blockIdx.x] = group / BATCH_STEPS;
}

__device__ unsigned short &cell_of_term(const term_list &list, warplog_index entry) {
    uint4 *of_lane = list.cells + entry / BATCH_ENTRIES * 32 + entry % 32;
    return reinterpret_cast<unsigned short *>(of_lane)[entry % BATCH_ENTRIES / 32];
}

// A partial sum ends with its column, or with its warp's cells.
__global__ __launch_bounds__(THREADS,
                             RESIDENT) void list_terms(const __grid_constant__ csr_arrays a,
                                                       int column_bits, const term_list list,
                                                       warplog_u64 *keys, int low_bits) {
    await_earlier_work();
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, size = 32 * list.steps;
    warplog_index corner = (warplog_index)blockIdx.x * WARPS * size, first = corner + warp * size;
    int count = (int)max(min(a.nnz - first, (warplog_index)size), 0ll);
    const sorted_entries &sorted = sort_entries(a, column_bits, first, count, warp * size);
    const unsigned *columns = sorted.columns + warp * size;
    auto is_end = [&](int i) {
        return i < count && (i + 1 == count || columns[i] != columns[i + 1]);
    };
    warplog_index *start = list.first_partials + grid_thread() / 32, partial = keys ? *start : 0;
    uint2 ends = {0, 0};
    for (int step = 0, i = lane; step < list.steps; ++step, i += 32) {
        unsigned side_by_side = __ballot_sync(ALL_LANES, is_end(i));
        ends.x |= (unsigned)is_end(lane * list.steps + step) << step;
        if (lane == step) ends.y = side_by_side;
        warplog_index own = partial + __popc(side_by_side & ((1u << lane) - 1));
        partial += __popc(side_by_side);
        if (!keys) continue;
        if (is_end(i)) keys[own] = (warplog_u64)columns[i] << low_bits | own;
        // Past the last entry, a term goes to a cell that no sum takes.
        int cell = warp * size + i;
        cell_of_term(list, corner + (i < count ? sorted.labels[cell] : cell)) =
            (unsigned short)cell;
    }
    if (keys)
        list.ends[grid_thread()] = ends;
    else if (lane == 0)
        *start = partial;
}

__global__ void mark_full_rows(const csr_arrays a, warplog_index *marks) {
    await_earlier_work();
    for (warplog_index row = grid_thread(); row < a.rows; row += grid_threads())
        marks[row] = csr_offset(&a, row) < csr_offset(&a, row + 1);
}

// `ranks` counts the rows with entries before each row.
__global__ void list_rows(const csr_arrays a, const term_list list, const warplog_index *ranks) {
    await_earlier_work();
    for (warplog_index row = grid_thread(); row < a.rows; row += grid_threads()) {
        if (ranks[row] == ranks[row + 1]) continue;
        if (list.full_rows) list.full_rows[ranks[row]] = (unsigned)row;
        warplog_index first = csr_offset(&a, row);
        if (first % BATCH_ENTRIES) cell_of_term(list, first) |= STARTS_ROW;
    }
    for (warplog_index i = grid_thread(); i < list.blocks * list.steps; i += grid_threads()) {
        warplog_index entry = smaller(i * BATCH_ENTRIES, a.nnz - 1);
        list.first_rows[i] = (unsigned)ranks[csr_row_of(&a, entry, 0, a.rows - 1)];
    }
}

} // namespace

warplog_status plan_panels(warplog_context *context, sparse_plan *plan) {
    warplog_index panels = panel_count(*plan), batches;
    TRY(launch(context->queue, list_panels, (int)panels, *plan, column_bits_of(plan->a)));
    TRY(place_items(context, plan->panels.first_batches, panels, &batches));
    TRY(allocate_arrays(context,
                        {{&plan->panels.lowest_columns, batches * BATCH_STEPS * 4},
                         {&plan->panels.entries, batches * BATCH_ENTRIES * 4}},
                        &plan->allocations[OF_PANELS]));
    return launch(context->queue, list_panels, (int)panels, *plan, column_bits_of(plan->a));
}

warplog_status measure_terms(warplog_context *context, const csr_arrays &a, sparse_plan *plan) {
    term_list &list = plan->terms;
    list.blocks = divide_up(a.nnz, THREADS * list.steps);
    TRY(allocate_arrays(context, {{&list.first_partials, (list.blocks * WARPS + 1) * 8}},
                        &plan->allocations[OF_TERM_STARTS]));
    TRY(launch(context->queue, list_terms, (int)list.blocks, a, column_bits_of(a), list, nullptr,
               0));
    return place_items(context, list.first_partials, list.blocks * WARPS, &list.partial_count);
}

warplog_status write_terms(warplog_context *context, const csr_arrays &a, sparse_plan *plan,
                           warplog_u64 *keys, int low_bits) {
    term_list &list = plan->terms;
    warplog_index batches = list.blocks * list.steps, *ranks, full_rows;
    int blocks = blocks_for(context, a.rows, THREADS, 8);
    TRY(context_scratch(context, SCRATCH_OPERANDS, (a.rows + 1) * sizeof *ranks,
                        reinterpret_cast<void **>(&ranks)));
    TRY(launch(context->queue, mark_full_rows, blocks, a, ranks));
    TRY(place_items(context, ranks, a.rows, &full_rows));
    TRY(allocate_arrays(context,
                        {{&list.cells, batches * BATCH_ENTRIES * 2},
                         {&list.first_rows, batches * 4},
                         {&list.ends, list.blocks * THREADS * 8},
                         {&list.full_rows, full_rows < a.rows ? full_rows * 4 : 0}},
                        &plan->allocations[OF_TERMS]));
    if (full_rows == a.rows) list.full_rows = nullptr;
    TRY(launch(context->queue, list_terms, (int)list.blocks, a, column_bits_of(a), list, keys,
               low_bits));
    return launch(context->queue, list_rows, blocks, a, list, ranks);
}
