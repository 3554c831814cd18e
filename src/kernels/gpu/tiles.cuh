// The product of a planned matrix and a vector. A warp copies a tile's values into shared memory,
// each lane adds up its run of them and leaves a row's sum in place of its last value, and the
// lanes then hand on the rows side by side. The caller's `sink` has:
//
//   blocks()                  how many share the work
//   start()                   comes before the first access to anything but the plan
//   sees_entries()            whether to call the next
//   entries(values, at)       takes values, and their places as a thread_tally does
//   fetch(row)                starts the loads that the row's result will need
//   row(row, sum, fetched)    takes the result
#ifndef WARPLOG_KERNELS_TILES_CUH
#define WARPLOG_KERNELS_TILES_CUH

#include "staging.cuh"

#include <algorithm>

// A tile as a warp holds it until its turn, a word to a lane.
struct spread_tile {
    unsigned word = 0;

    __device__ __forceinline__ void load(const tile *from) {
        word = reinterpret_cast<const unsigned *>(from)[threadIdx.x % 8];
    }
    __device__ __forceinline__ tile get() const {
        unsigned words[sizeof(tile) / 4];
#pragma unroll
        for (unsigned i = 0; i < sizeof(tile) / 4; ++i) words[i] = __shfl_sync(ALL_LANES, word, i);
        tile whole;
        memcpy(&whole, words, sizeof whole);
        return whole;
    }
};

// A lane's columns for one batch.
struct coded_columns {
    uint4 low = {}, high = {};

    __device__ __forceinline__ void load(const tile &now, const uint4 *own) {
        warplog_u64 policy = cache_policy(!now.borrows_pattern);
        if (now.code != UNCODED) low = load_constant(own, policy);
        if (now.code == WIDE) high = load_constant(own + 32, policy);
    }

    __device__ __forceinline__ void unpack(const tile &now, unsigned (&at)[BATCH_STEPS]) const {
        unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j)
            at[j] = now.code == WIDE ? words[j]
                    : j % 2          ? words[j / 2] >> 16
                                     : words[j / 2] & 0xffff;
    }
};

// Columns that have no code are dealt with here, and leave 1 as each value's factor. One that was
// changed behind the owner's back still reads nothing outside x.
template <class T>
__device__ __forceinline__ const T *multiply_uncoded(const warplog_u64 *columns, int count,
                                                     const T *x, warplog_u64 cols, T *cells) {
    static __device__ T one = 1;
#pragma unroll 1
    for (int i = threadIdx.x % 32; i < count; i += 32) cells[i] *= x[min(columns[i], cols - 1)];
    __syncwarp();
    return &one;
}

// What the lanes before this one have added up of the row that it starts in. `open` is what a lane
// has added since its last end.
template <class T>
__device__ __forceinline__ T carry_in(T open, bool has_end) {
    int lane = threadIdx.x % 32;
    int reach = __clz((__ballot_sync(ALL_LANES, has_end) | 1) << (31 - lane));
#pragma unroll 1
    for (int distance = 1; __any_sync(ALL_LANES, reach >= distance); distance *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, open, distance);
        if (reach >= distance) open += earlier;
    }
    open = __shfl_up_sync(ALL_LANES, open, 1);
    return lane ? open : 0;
}

// Leaves each sum in the cell of its last term. Steps past the last term add up stale cells, which
// reach no sum.
template <class T>
__device__ __forceinline__ void add_terms(int steps, int terms, unsigned ends, T *cells) {
    int first = threadIdx.x % 32 * steps;
    T sum = 0, *own = cells + first;
#pragma unroll 1
    for (int step = 0; step < steps; step += BATCH_STEPS) {
        T loaded[BATCH_STEPS];
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) loaded[j] = own[step + j];
        unsigned own_ends = ends >> step;
        if (steps - step < BATCH_STEPS) {
#pragma unroll
            for (int j = 1; j < BATCH_STEPS; ++j) loaded[j] = j < steps - step ? loaded[j] : 0;
        }
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) {
            sum += loaded[j];
            if (own_ends & 1 << j) {
                own[step + j] = sum;
                sum = 0;
            }
        }
    }
    T carried = carry_in(sum, ends || first >= terms);
    if (ends) own[__ffs(ends) - 1] += carried;
}

// The same for the products of the cells with x.
template <class T>
__device__ __forceinline__ void add_runs(const sparse_plan &plan, const tile &now, unsigned ends,
                                         coded_columns columns, const T *x, T *cells) {
    int steps = now.steps(), first = threadIdx.x % 32 * steps;
    const T *corner = x + now.first_col;
    if (now.code == UNCODED)
        corner =
            multiply_uncoded(static_cast<const warplog_u64 *>(plan.a.columns) + now.first_entry,
                             now.entries, x, plan.a.cols, cells);
    asm("" : "+l"(corner)); // or the first column is added to each
    __builtin_assume(__isGlobal(corner));
    T sum = 0, *own = cells + first;
    const uint4 *codes = plan.patterns + now.pattern + now.columns_unit(0) + threadIdx.x % 32;
#pragma unroll 1
    for (int step = 0; step < steps; step += BATCH_STEPS) {
        unsigned at[BATCH_STEPS], own_ends = ends >> step;
        int left = steps - step;
        columns.unpack(now, at);
        if (left > BATCH_STEPS) columns.load(now, codes += 32 * now.code);
        T factors[BATCH_STEPS];
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) factors[j] = corner[at[j]];
        // The compiler would not read a cell before the store to the one before it.
        constexpr int AHEAD = sizeof(T) == 8 ? 4 : 8;
        T loaded[AHEAD];
#pragma unroll
        for (int j = 0; j < BATCH_STEPS; ++j) {
#pragma unroll
            for (int k = 0; j % AHEAD == 0 && k < AHEAD; ++k) loaded[k] = own[step + j + k];
            if (j < left) sum = fma(loaded[j % AHEAD], factors[j], sum);
            if (own_ends & 1 << j) {
                own[step + j] = sum;
                sum = 0;
            }
        }
    }
    T carried = carry_in(sum, ends || first >= (int)now.entries);
    if (ends) own[__ffs(ends) - 1] += carried;
}

template <class T, class Sink>
__device__ __forceinline__ void hand_on_rows(const tile &now, const uint4 *pattern, const T *cells,
                                             Sink &sink) {
    constexpr int DEPTH = 4;
    auto *row_ends = reinterpret_cast<const unsigned short *>(pattern + now.row_ends_unit());
#pragma unroll 1
    for (unsigned first = threadIdx.x % 32; first < now.rows; first += DEPTH * 32) {
        const unsigned short *own_ends = row_ends + first;
        warplog_index row = now.first_row + first;
        int ends[DEPTH] = {}, left = now.rows - first;
        decltype(sink.fetch(0)) fetched[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            if (i * 32 >= left) break;
            ends[i] = __ldg(own_ends + i * 32);
            fetched[i] = sink.fetch(row + i * 32);
        }
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            if (i * 32 >= left) break;
            sink.row(row + i * 32, ends[i] ? cells[ends[i] - 1] : 0, fetched[i]);
        }
    }
}

// Gives the sink every row that lies in one tile, and leaves the pieces of others in `pieces`.
template <bool Transposed, class T, class Sink>
__device__ __forceinline__ void multiply_tiles(const sparse_plan &plan, const T *values, const T *x,
                                               double *pieces, Sink &sink) {
    int warp = warp_in_block();
    T *room = cells_at<T>(warp * warp_cell_bytes(plan.steps, sizeof(T) == 8));
    unsigned tiles = (unsigned)plan.tile_count, warps = sink.blocks() * WARPS,
             t = blockIdx.x * WARPS + warp;
    pack_stream stream;
    spread_tile next;
    if (t < tiles) next.load(&plan.tiles[t]);
    sink.start();
    for (; t < tiles; t += warps) {
        __syncwarp();
        tile now = next.get();
        if (t + warps < tiles) next.load(&plan.tiles[t + warps]);
        const uint4 *pattern = plan.patterns + now.pattern;
        int skew = (uintptr_t)(values + now.first_entry) % 128 / sizeof(T);
        T *cells = room + skew;
        if (now.entries) {
            unsigned ends = __ldg(reinterpret_cast<const unsigned *>(pattern) + threadIdx.x % 32);
            coded_columns columns;
            columns.load(now, pattern + now.columns_unit(0) + threadIdx.x % 32);
            if (Transposed)
                stage_transposed(plan, now, values, cells, sink);
            else
                stage_values(stream, now, values, cells, skew, sink, [] {});
            // A prefetch is a request to the L2 cache, which scattered columns keep busy enough.
            if (!Transposed && now.borrows_pattern && t + warps < tiles) {
                tile soon = next.get();
                stream.prefetch(values + soon.first_entry, soon.entries * sizeof(T));
            }
            __syncwarp();
            add_runs(plan, now, ends, columns, x, cells);
            stream.yield();
            __syncwarp();
            if (!Transposed && plan.prefetches && !now.borrows_pattern && t + warps < tiles) {
                tile soon = next.get();
                stream.prefetch(values + soon.first_entry, soon.entries * sizeof(T));
                if (!soon.borrows_pattern)
                    stream.prefetch(plan.patterns + soon.pattern, soon.pattern_units() * 16);
            }
        }
        if (now.rows)
            hand_on_rows(now, pattern, cells, sink);
        else if (threadIdx.x % 32 == 0)
            pieces[now.first_row] = cells[now.entries - 1];
    }
}

// Gives the sink the rows that were cut into pieces.
template <class T, class Sink>
__device__ __forceinline__ void join_pieces(const sparse_plan &plan, const double *pieces,
                                            Sink &sink) {
    __shared__ double of_warp[WARPS];
    for (warplog_index i = grid_thread(); i < plan.short_joins; i += sink.blocks() * THREADS) {
        join own = plan.joins[i];
        auto fetched = sink.fetch(own.row);
        double sum = 0;
#pragma unroll 4
        for (int k = 0; k < (int)own.piece_count; ++k) sum += pieces[own.first_piece + k];
        sink.row(own.row, (T)sum, fetched);
    }
    for (warplog_index i = sink.blocks() - 1 - blockIdx.x; i < plan.long_joins;
         i += sink.blocks()) {
        join own = plan.joins[plan.short_joins + i];
        double sum = 0;
#pragma unroll 8
        for (warplog_index k = threadIdx.x; k < own.piece_count; k += THREADS)
            sum += pieces[own.first_piece + k];
        sum = sum_lanes(sum);
        __syncthreads();
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
        __syncthreads();
        if (threadIdx.x != 0) continue;
        for (int warp = 1; warp < WARPS; ++warp) sum += of_warp[warp];
        sink.row(own.row, (T)sum, sink.fetch(own.row));
    }
}

// Room for the sums of pieces, and for partial sums, where the plan has any.
inline warplog_status pieces_for(warplog_context *context, const sparse_plan &plan,
                                 double **pieces) {
    *pieces = nullptr;
    if (plan.first_piece == plan.tile_count && !plan.terms.cells) return WARPLOG_OK;
    size_t bytes = (plan.tile_count + 16) * sizeof(double) +
                   plan.terms.partial_count * (plan.a.is_double ? 8 : 4);
    return context_scratch(context, SCRATCH_PARTIALS, bytes, reinterpret_cast<void **>(pieces));
}

// Lets a kernel that works on tiles have the `launch_memory` that it needs, or `bytes` if more.
template <class Kernel>
warplog_status cells_for(const warplog_context *context, const sparse_plan &plan, Kernel kernel,
                         size_t *bytes) {
    *bytes = std::max<size_t>(*bytes, WARPS * warp_cell_bytes(plan.steps, plan.a.is_double)) +
             SPARE_CELL_BYTES;
    if (*bytes + OWN_SHARED_BYTES <= 48 << 10) return WARPLOG_OK;
    return checked(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        state_of(context)->shared_bytes / PRODUCT_RESIDENT),
                   "get shared memory");
}

#endif
