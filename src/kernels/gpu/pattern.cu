// Finds the patterns of a plan's tiles, a warp a tile, and stores those that are alike only once.
#include "planning.cuh"

#include <cub/warp/warp_merge_sort.cuh>

#include <climits>

namespace {

struct pattern_work {
    warplog_u64 *models; // a hash table: a hash, above the complement of the first tile that has it
    warplog_index *places, *lowest_sources;

    // Returns the hash's slot.
    __device__ unsigned enter(unsigned hash, unsigned t, unsigned slots) const {
        warplog_u64 own = (warplog_u64)hash << 32 | ~t;
        for (unsigned slot = hash % slots;; slot = (slot + 1) % slots) {
            warplog_u64 found = models[slot] ? models[slot] : atomicCAS(&models[slot], 0, own);
            if (found && found >> 32 != hash) continue;
            if (found < own) atomicMax(&models[slot], own);
            return slot;
        }
    }
    __device__ unsigned model(unsigned slot) const {
        return ~(unsigned)models[slot];
    }
};

template <class Body>
__device__ __forceinline__ void for_each_tile(const sparse_plan &plan, Body body) {
    await_earlier_work();
    for (warplog_index t = grid_thread() / 32; t < plan.tile_count; t += grid_threads() / 32) {
        tile own = plan.tiles[t];
        __syncwarp();
        body((unsigned)t, own, (int)(threadIdx.x % 32));
    }
}

// What a tile's pattern follows from.
struct tile_numbers {
    const sparse_plan &plan;
    const tile &of;
    warplog_index lowest_source;

    __device__ __forceinline__ warplog_index column(int i) const {
        return csr_column(&plan.a, of.first_entry + i) - of.first_col;
    }
    __device__ __forceinline__ warplog_index offset(int row) const {
        return csr_offset(&plan.a, of.first_row + row) - of.first_entry;
    }
    __device__ __forceinline__ warplog_index source(int i) const {
        return load_index(plan.order, plan.a.is_wide, of.first_entry + i) - lowest_source;
    }

    // All of them in a row.
    __device__ __forceinline__ int count() const {
        return of.rows + of.entries * (1 + of.has_sources);
    }
    __device__ __forceinline__ warplog_index operator[](int i) const {
        int entry = i - (int)of.rows;
        return entry < 0                 ? offset(i)
               : entry < (int)of.entries ? column(entry)
                                         : source(entry - of.entries);
    }
};

struct span {
    warplog_index lowest, size;
};

template <class Number>
__device__ __forceinline__ span span_of(int count, Number number) {
    warplog_index lowest = count ? LLONG_MAX : 0, highest = 0;
    for (int i = threadIdx.x % 32; i < count; i += 32) {
        lowest = min(lowest, number(i));
        highest = max(highest, number(i));
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        lowest = min(lowest, __shfl_xor_sync(ALL_LANES, lowest, distance));
        highest = max(highest, __shfl_xor_sync(ALL_LANES, highest, distance));
    }
    return {lowest, highest - lowest};
}

// Leaves the slot of each tile's hash in `pattern`.
__global__ void hash_tiles(const sparse_plan plan, const pattern_work work) {
    for_each_tile(plan, [&](unsigned t, tile own, int lane) {
        tile_numbers numbers{plan, own, 0};
        span columns = span_of(own.entries, [&](int i) { return numbers.column(i); });
        span sources =
            span_of(plan.order ? own.entries : 0, [&](int i) { return numbers.source(i); });
        own.first_col = columns.lowest;
        own.code = plan.panels.first_batches || columns.size >> 32 ? UNCODED
                   : columns.size >> 16                            ? WIDE
                                                                   : NARROW;
        own.has_sources = plan.order && own.code != UNCODED && !(sources.size >> (32 - CELL_BITS));
        numbers.lowest_source = sources.lowest;
        warplog_u64 hash = 0;
        for (int i = lane; i < numbers.count(); i += 32)
            hash = digest_add(hash, numbers[i] + 1, false, i);
        hash = sum_lanes(hash);
        if (lane != 0) return;
        own.pattern = work.enter((unsigned)(hash ^ hash >> 32), t, 2 * (unsigned)plan.tile_count);
        plan.tiles[t] = own;
        work.lowest_sources[t] = sources.lowest;
    });
}

// Leaves the size of each tile's pattern in `places`, or 0 where it can borrow its model's.
__global__ void match_tiles(const sparse_plan plan, const pattern_work work) {
    for_each_tile(plan, [&](unsigned t, tile own, int lane) {
        unsigned first = work.model(own.pattern);
        tile model = plan.tiles[first];
        tile_numbers ours{plan, own, work.lowest_sources[t]},
            theirs{plan, model, work.lowest_sources[first]};
        bool same = first != t && model.entries == own.entries && model.rows == own.rows &&
                    model.has_sources == own.has_sources;
        for (int i = lane; same && i < ours.count(); i += 32) same = ours[i] == theirs[i];
        same = __all_sync(ALL_LANES, same);
        if (lane == 0) work.places[t] = same ? 0 : own.pattern_units();
    });
}

__device__ __forceinline__ void write_ends(const tile_numbers &numbers, uint4 *pattern) {
    const tile &own = numbers.of;
    __shared__ unsigned ends_of_warp[WARPS][32];
    unsigned *ends = ends_of_warp[threadIdx.x / 32];
    int lane = threadIdx.x % 32, steps = own.steps();
    auto mark_end = [&](int end) { atomicOr(&ends[(end - 1) / steps], 1u << (end - 1) % steps); };
    ends[lane] = 0;
    __syncwarp();
    for (int row = lane; row < (int)own.rows; row += 32) {
        int end = (int)numbers.offset(row + 1);
        if (end == numbers.offset(row)) end = 0;
        reinterpret_cast<unsigned short *>(pattern + own.row_ends_unit())[row] =
            (unsigned short)end;
        if (end) mark_end(end);
    }
    if (!own.rows && lane == 0) mark_end(own.entries);
    __syncwarp();
    reinterpret_cast<unsigned *>(pattern)[lane] = ends[lane];
}

// A step with no entry reads the tile's first column.
__device__ __forceinline__ void write_columns(const tile_numbers &numbers, uint4 *pattern) {
    const tile &own = numbers.of;
    int lane = threadIdx.x % 32, steps = own.steps();
    for (int step = 0; own.code != UNCODED && step < steps; step += BATCH_STEPS) {
        unsigned at[BATCH_STEPS];
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) {
            int i = lane * steps + step + j;
            at[j] = step + j < steps && i < (int)own.entries ? (unsigned)numbers.column(i) : 0;
        }
        uint4 *to = pattern + own.columns_unit(step) + lane;
        if (own.code == NARROW) {
            *to = {at[0] | at[1] << 16, at[2] | at[3] << 16, at[4] | at[5] << 16,
                   at[6] | at[7] << 16};
        } else {
            to[0] = {at[0], at[1], at[2], at[3]};
            to[32] = {at[4], at[5], at[6], at[7]};
        }
    }
}

__device__ __forceinline__ void write_sources(const tile_numbers &numbers, uint4 *pattern) {
    using sorter = cub::WarpMergeSort<unsigned, MAX_STEPS>;
    __shared__ sorter::TempStorage room[WARPS];
    int lane = threadIdx.x % 32, count = numbers.of.entries;
    unsigned sources[MAX_STEPS];
#pragma unroll
    for (int j = 0, i = lane; j < MAX_STEPS; ++j, i += 32)
        sources[j] = i < count ? (unsigned)numbers.source(i) << CELL_BITS | i : ~0u;
    sorter(room[threadIdx.x / 32]).Sort(sources, [](unsigned a, unsigned b) { return a < b; });
#pragma unroll
    for (int j = 0, i = lane * MAX_STEPS; j < MAX_STEPS; ++j, ++i)
        if (i < count)
            reinterpret_cast<unsigned *>(pattern + numbers.of.sources_unit())[i] = sources[j];
}

__global__ void write_patterns(const sparse_plan plan, const pattern_work work) {
    for_each_tile(plan, [&](unsigned t, tile own, int lane) {
        own.borrows_pattern = work.places[t] == work.places[t + 1];
        own.pattern = (unsigned)work.places[own.borrows_pattern ? work.model(own.pattern) : t];
        if (!own.borrows_pattern) {
            tile_numbers numbers{plan, own, work.lowest_sources[t]};
            write_ends(numbers, plan.patterns + own.pattern);
            write_columns(numbers, plan.patterns + own.pattern);
            if (own.has_sources) write_sources(numbers, plan.patterns + own.pattern);
        }
        if (own.has_sources) own.first_entry = work.lowest_sources[t];
        if (lane == 0) plan.tiles[t] = own;
    });
}

} // namespace

warplog_status plan_patterns(warplog_context *context, sparse_plan *plan) {
    warplog_index tiles = plan->tile_count, units;
    warplog_index bytes = (4 * tiles + 1) * sizeof(warplog_index);
    pattern_work work;
    TRY(context_scratch(context, SCRATCH_OPERANDS, bytes, reinterpret_cast<void **>(&work.places)));
    TRY(context->backend->zero(context, region_at(work.places, 0), 1, bytes));
    work.lowest_sources = work.places + tiles + 1;
    work.models = reinterpret_cast<warplog_u64 *>(work.lowest_sources + tiles);
    int blocks = blocks_for(context, tiles, WARPS, 16);
    TRY(launch(context->queue, hash_tiles, blocks, *plan, work));
    TRY(launch(context->queue, match_tiles, blocks, *plan, work));
    TRY(gpu_prefix_sums(context, work.places, tiles + 1));
    TRY(context_fetch(context, &units, work.places + tiles, sizeof units));
    if (units > UINT_MAX) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a matrix's plan");
    TRY(context_allocate(context, "a matrix's plan", (units + 8) * sizeof(uint4),
                         &plan->allocations[OF_PATTERNS]));
    plan->patterns = static_cast<uint4 *>(plan->allocations[OF_PATTERNS]);
    return launch(context->queue, write_patterns, blocks, *plan, work);
}
