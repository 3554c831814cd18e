// Builds plans, on the GPU.
#include "planning.cuh"

#include <algorithm>
#include <climits>

namespace {

// One thread cuts this many rows into tiles.
constexpr int STRETCH_ROWS = 2048;

// A product of fewer entries is bound by latency, so the fewest steps are the fastest.
constexpr int LARGE_ENTRIES = 1000000;

// Each load that is under way takes a line of the L1 cache, which has only what the cells leave.
// Longer runs of doubles starve it.
constexpr int LONG_DOUBLE_STEPS = 23;

// With more lines of x for each entry, a tile's product is bound by requests to the L2 cache.
constexpr double SCATTERED_LINES = 0.55;

__global__ void find_longest_row(const csr_arrays a, warplog_u64 *longest) {
    await_earlier_work();
    unsigned own = 0;
    for (warplog_index row = grid_thread(); row < a.rows; row += grid_threads())
        own = max(own, (unsigned)smaller(csr_offset(&a, row + 1) - csr_offset(&a, row), INT_MAX));
    own = ~min_lanes(~own);
    if (threadIdx.x % 32 == 0 && own > *longest) atomicMax(longest, own);
}

// A small matrix gets short runs, so that it has tiles for the whole GPU.
int most_steps(const warplog_context *context, const csr_arrays &a, warplog_index longest) {
    warplog_index spread = a.nnz / (context->queue.multiprocessors * 2 * THREADS);
    int most = (int)smaller(std::max({spread, divide_up(longest, 32), 5ll}) | 1, MAX_STEPS);
    while (WARPS * warp_cell_bytes(most, a.is_double) + OWN_SHARED_BYTES >
           state_of(context)->shared_bytes / PRODUCT_RESIDENT)
        most -= 2;
    return most;
}

// A larger panel finds more columns that share a line.
int panel_steps(const warplog_context *context, const csr_arrays &a) {
    return std::min(most_steps(context, a, 0), a.is_double ? LONG_DOUBLE_STEPS : MAX_STEPS);
}

// Long runs share a tile's fixed cost among more entries, but their cells take room from the L1
// cache. For doubles they pay where rows are uneven and x is not scattered, and where they fit rows
// of one length, so that lanes read neighbouring elements of x.
int tile_steps(const warplog_context *context, const sparse_plan &plan, warplog_index longest,
               locality lines) {
    const csr_arrays &a = plan.a;
    int most = most_steps(context, a, longest);
    if (!a.is_double) return most;
    bool is_even = a.rows > 0 && 4 * longest <= 5 * divide_up(a.nnz, a.rows);
    if (!is_even && !plan.order && a.nnz >= LARGE_ENTRIES && lines.of_tile <= SCATTERED_LINES)
        return std::min(most, LONG_DOUBLE_STEPS);
    // Short rows, above all a transpose's, are read again from that cache.
    bool may_fit = is_even && longest >= (plan.order ? 16 : 7);
    for (int steps = std::min(most, 27); may_fit && steps > 19; steps -= 2)
        if (steps % longest == 0 || longest % steps == 0) return steps;
    return std::min(most, 2 * BATCH_STEPS - 1);
}

// The most columns that a full panel's groups can span, if none of them ends early.
warplog_index panel_reach(int steps) {
    return (warplog_index)WARPS * steps << (32 - PANEL_CELL_BITS);
}

// Sorted entries take more room and more steps. That pays where a tile's own reads of x would miss
// the L1 cache, and for doubles only if a panel's miss it less.
bool gains_from_panels(const warplog_context *context, const csr_arrays &a, locality lines) {
    bool fits_cache = a.cols * (a.is_double ? 8 : 4) <= 128 << 10;
    return lines.of_tile > SCATTERED_LINES && !fits_cache &&
           a.cols <= panel_reach(panel_steps(context, a)) &&
           (!a.is_double || lines.of_panel < 0.75 * lines.of_tile);
}

// One pass is faster where neighbouring columns have their entries in neighbouring rows.
bool gains_from_partial_sums(const csr_arrays &a, locality lines) {
    return std::max({a.rows, a.cols, a.nnz}) < INT_MAX &&
           (lines.of_tile > 0.12 || a.rows > 4 * a.cols);
}

__device__ tile tile_of(warplog_index entry, warplog_index entries, warplog_index row,
                        warplog_index rows) {
    return {entry, 0, row, 0, (unsigned)entries, (unsigned)rows, 0, 0, 0};
}

// Counts the tiles, short joins and long joins of each stretch into three runs of `places`, or,
// once those have become prefix sums, writes them.
__global__ void cut(const sparse_plan plan, warplog_index stretches, warplog_index *places,
                    bool writing) {
    await_earlier_work();
    const csr_arrays *a = &plan.a;
    int most = 32 * plan.steps;
    for (warplog_index s = grid_thread(); s < stretches; s += grid_threads()) {
        warplog_index *own[3] = {places + s, places + stretches + s, places + 2 * stretches + s};
        warplog_index tiles = writing ? *own[0] : 0;
        warplog_index short_joins = writing ? *own[1] - plan.tile_count : 0;
        warplog_index long_joins = writing ? *own[2] - plan.tile_count : 0;
        warplog_index end = smaller((s + 1) * STRETCH_ROWS, a->rows);
        for (warplog_index row = s * STRETCH_ROWS; row < end;) {
            warplog_index first = csr_offset(a, row);
            warplog_index after = csr_row_of(a, first + most, row, smaller(row + TILE_ROWS, end));
            if (after > row) {
                if (writing)
                    plan.tiles[tiles] =
                        tile_of(first, csr_offset(a, after) - first, row, after - row);
                tiles += 1;
                row = after;
                continue;
            }
            warplog_index length = csr_offset(a, row + 1) - first;
            warplog_index pieces = divide_up(length, most);
            warplog_index place = pieces <= SHORT_JOIN_PIECES ? short_joins++ : long_joins++;
            if (writing) plan.joins[place] = {row, tiles, pieces};
            for (warplog_index i = 0; writing && i < pieces; ++i)
                plan.tiles[tiles + i] =
                    tile_of(first + i * most, smaller(length - i * most, most), tiles + i, 0);
            tiles += pieces;
            row += 1;
        }
        if (writing) continue;
        *own[0] = tiles;
        *own[1] = short_joins;
        *own[2] = long_joins;
    }
}

__global__ void key_tiles(const sparse_plan plan, const sort_arrays arrays) {
    await_earlier_work();
    for (warplog_index t = grid_thread(); t < plan.tile_count; t += grid_threads()) {
        arrays.keys[t] = plan.tiles[t].rows ? 0 : plan.tiles[t].first_col + 1;
        arrays.order[t] = t;
    }
}

__global__ void move_tiles(const sparse_plan plan, const warplog_u64 *order, const tile *from) {
    await_earlier_work();
    for (warplog_index t = grid_thread(); t < plan.tile_count; t += grid_threads())
        plan.tiles[t] = from[order[t]];
}

__global__ void keep_order(const sparse_plan plan, const warplog_u64 *order) {
    await_earlier_work();
    for (warplog_index i = grid_thread(); i < plan.a.nnz; i += grid_threads())
        store_index(plan.order, plan.a.is_wide, i, (warplog_index)order[i]);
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
                        &plan->allocations[OF_TRANSPOSE]));
    job.a = plan->a;
    job.keys = arrays->keys;
    TRY(gpu_each(context, STEP_column_from_key, a.nnz, &job));
    TRY(gpu_each(context, STEP_offset_from_keys, a.cols + 1, &job));
    TRY(launch(context->queue, keep_order, blocks_for(context, a.nnz, THREADS, 16), *plan,
               arrays->order));
    return context->backend->wait(context);
}

// The structure whose rows are the matrix's columns, and whose columns are their partial sums.
warplog_status partial_structure(warplog_context *context, sparse_plan *plan, sort_arrays *arrays) {
    csr_arrays a = plan->a;
    structure_job job = {};
    job.key_count = plan->terms.partial_count;
    job.low_bits = index_bits(job.key_count);
    TRY(write_terms(context, a, plan, arrays->keys, job.low_bits));
    TRY(gpu_sort(context, arrays, job.key_count, job.low_bits, job.low_bits + index_bits(a.cols)));
    plan->a.rows = a.cols;
    plan->a.cols = plan->a.nnz = job.key_count;
    plan->a.is_wide = false;
    TRY(allocate_arrays(
        context, {{&plan->a.offsets, (a.cols + 1) * 4}, {&plan->a.columns, job.key_count * 4}},
        &plan->allocations[OF_TRANSPOSE]));
    job.a = plan->a;
    job.keys = arrays->keys;
    TRY(gpu_each(context, STEP_column_from_key, job.key_count, &job));
    TRY(gpu_each(context, STEP_offset_from_keys, a.cols + 1, &job));
    return context->backend->wait(context);
}

__global__ void find_first_piece(const sparse_plan plan, warplog_index *first) {
    await_earlier_work();
    for (warplog_index t = grid_thread(); t < plan.tile_count; t += grid_threads())
        if (!plan.tiles[t].rows && (t == 0 || plan.tiles[t - 1].rows)) *first = t;
}

// Pieces go last, by their first columns, so that those which run together share a part of x.
warplog_status sort_pieces(warplog_context *context, sparse_plan *plan, sort_arrays *arrays) {
    warplog_index bytes = plan->tile_count * sizeof(tile);
    int blocks = blocks_for(context, plan->tile_count, THREADS, 8);
    void *unsorted;
    TRY(context_scratch(context, SCRATCH_OPERANDS, bytes, &unsorted));
    TRY(context->backend->copy(context, region_at(unsorted, 0), region_at(plan->tiles, 0), 1,
                               bytes));
    TRY(launch(context->queue, key_tiles, blocks, *plan, *arrays));
    TRY(gpu_sort(context, arrays, plan->tile_count, 0, index_bits(plan->a.cols + 1)));
    TRY(launch(context->queue, move_tiles, blocks, *plan, arrays->order,
               static_cast<tile *>(unsorted)));
    auto *first = reinterpret_cast<warplog_index *>(arrays->spare_keys);
    TRY(launch(context->queue, find_first_piece, blocks, *plan, first));
    return context_fetch(context, &plan->first_piece, first, sizeof *first);
}

warplog_status with_sort_arrays(warplog_context *context, sparse_plan *plan, warplog_index count,
                                decltype(sort_pieces) use) {
    sort_arrays arrays;
    void *memory;
    TRY(context_sort_arrays(context, "a matrix's plan", count, &arrays, &memory));
    warplog_status status = use(context, plan, &arrays);
    context->backend->release(memory);
    return status;
}

// Gives the plan the structure that it multiplies by, for two passes or for one.
warplog_status turn_structure(warplog_context *context, sparse_plan *plan, bool tries_two_passes) {
    if (index_bits(plan->a.rows) + index_bits(plan->a.cols) > 63)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "%lld x %lld is too large to transpose",
                            plan->a.rows, plan->a.cols);
    if (tries_two_passes) {
        plan->terms.steps = panel_steps(context, plan->a);
        TRY(measure_terms(context, plan->a, plan));
        // Beyond this, the second pass's groups could be mostly filling.
        if (plan->terms.partial_count <= 4 * panel_reach(plan->terms.steps))
            return with_sort_arrays(context, plan, plan->terms.partial_count, partial_structure);
        plan->terms = {};
    }
    return with_sort_arrays(context, plan, plan->a.nnz, transpose_structure);
}

warplog_status cut_tiles(warplog_context *context, sparse_plan *plan, bool has_panels,
                         locality lines) {
    warplog_index stretches = divide_up(plan->a.rows, STRETCH_ROWS), *places, ends[3];
    int blocks = blocks_for(context, stretches, THREADS, 8);
    TRY(context_scratch(context, SCRATCH_OPERANDS, (3 * stretches + 1) * sizeof *places,
                        reinterpret_cast<void **>(&places)));
    warplog_index longest, *last = places + 3 * stretches; // which no prefix sum adds
    TRY(context->backend->zero(context, region_at(last, 0), 1, sizeof *last));
    TRY(launch(context->queue, find_longest_row, blocks_for(context, plan->a.rows, THREADS, 8),
               plan->a, reinterpret_cast<warplog_u64 *>(last)));
    TRY(context_fetch(context, &longest, last, sizeof longest));
    plan->steps =
        has_panels ? panel_steps(context, plan->a) : tile_steps(context, *plan, longest, lines);
    TRY(launch(context->queue, cut, blocks, *plan, stretches, places, false));
    TRY(gpu_prefix_sums(context, places, 3 * stretches + 1));
    for (int i = 0; i < 3; ++i)
        TRY(context_fetch(context, &ends[i], places + (i + 1) * stretches, sizeof *places));
    warplog_index tiles = plan->tile_count = plan->first_piece = ends[0];
    if (tiles > INT_MAX / 2) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a matrix's plan");
    plan->short_joins = ends[1] - ends[0];
    plan->long_joins = ends[2] - ends[1];
    TRY(allocate_arrays(context,
                        {{&plan->tiles, tiles * (warplog_index)sizeof(tile)},
                         {&plan->joins, (ends[2] - tiles) * (warplog_index)sizeof(join)}},
                        &plan->allocations[OF_TILES]));
    return launch(context->queue, cut, blocks, *plan, stretches, places, true);
}

warplog_status build(warplog_context *context, sparse_plan *plan, bool transposed) {
    locality lines = {};
    bool is_large = plan->a.nnz >= LARGE_ENTRIES;
    if (is_large) TRY(sample_locality(context, plan->a, &lines));
    if (transposed)
        TRY(turn_structure(context, plan, is_large && gains_from_partial_sums(plan->a, lines)));
    bool has_panels =
        transposed ? plan->terms.cells != nullptr : gains_from_panels(context, plan->a, lines);
    plan->prefetches = is_large && lines.of_tile < (plan->a.is_double ? 0.25 : 0.06);
    TRY(cut_tiles(context, plan, has_panels, lines));
    if (has_panels)
        TRY(allocate_arrays(context, {{&plan->panels.first_batches, (panel_count(*plan) + 1) * 8}},
                            &plan->allocations[OF_PANEL_STARTS]));
    TRY(plan_patterns(context, plan));
    if (plan->short_joins + plan->long_joins)
        TRY(with_sort_arrays(context, plan, plan->tile_count, sort_pieces));
    if (has_panels) TRY(plan_panels(context, plan));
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
