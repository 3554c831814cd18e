// The product of a planned matrix and a vector. A warp streams a tile's entries side by side into
// shared memory as products, and its lanes then add up the rows. The caller's `sink` has:
//
//   entries(values, valid, index)   sees a lane's values; index(j) is where value j is stored
//   fetch(row)                      starts the loads that the row's result will need
//   row(row, sum, fetched)          takes the result
#ifndef WARPLOG_KERNELS_TILES_CUH
#define WARPLOG_KERNELS_TILES_CUH

#include "plan.cuh"

// A lane adds at most this many products of a row by itself.
constexpr int SERIAL_PRODUCTS = 24;

// The place of a product, skewed so that rows of an even length start in different banks.
template <class T>
__device__ __forceinline__ int skewed(int entry) {
    return entry + (int)((unsigned)entry / (128 / sizeof(T)));
}

template <class T>
__device__ __forceinline__ void gather_narrow(const uint4 *columns, spread_tile now, int valid,
                                              const T *x, T (&factors)[LANE_ENTRIES]) {
    uint4 packed = valid ? __ldcs(columns) : uint4{};
    unsigned pairs[] = {packed.x, packed.y, packed.z, packed.w};
#pragma unroll
    for (int j = 0; j < LANE_ENTRIES; ++j) {
        unsigned column = now.column(j % 2 ? pairs[j / 2] >> 16 : pairs[j / 2] & 0xffff);
        factors[j] = j < valid ? x[column] : 0;
    }
}

// A column that was changed behind the owner's back still reads nothing outside x.
template <class Column, class T>
__device__ __forceinline__ void gather(const sparse_plan &plan, warplog_index first, int valid,
                                       const T *x, T (&factors)[LANE_ENTRIES]) {
    const Column *own = static_cast<const Column *>(plan.a.columns) + first;
    Column columns[LANE_ENTRIES];
#pragma unroll
    for (int j = 0; j < LANE_ENTRIES; ++j)
        columns[j] = j < valid ? __ldcs(own + j * 32) : ~Column(0);
#pragma unroll
    for (int j = 0; j < LANE_ENTRIES; ++j)
        factors[j] = columns[j] < (Column)plan.a.cols ? x[columns[j]] : 0;
}

// What a lane needs for one row of a tile.
template <class Sink>
struct row_work {
    int end = 0;
    decltype(((Sink *)nullptr)->fetch(0)) fetched = {};

    __device__ __forceinline__ row_work(const sparse_plan &plan, warplog_index row, bool exists,
                                        Sink &sink) {
        if (!exists) return;
        end = plan.row_ends[row];
        fetched = sink.fetch(row);
    }
};

// A row's sum, in each of the 2^shift lanes that share it. The whole warp helps with a long row.
template <class T>
__device__ __forceinline__ T add_products(const T *products, int begin, int end, int shift) {
    int lane = threadIdx.x % 32, lanes = 1 << shift;
    bool is_long = end - begin > SERIAL_PRODUCTS << shift;
    T sum = 0;
#pragma unroll 4
    for (int k = begin + (lane & (lanes - 1)), stop = is_long ? 0 : end; k < stop; k += lanes)
        sum += products[skewed<T>(k)];
    sum = sum_lanes(sum, lanes);
    for (unsigned asking = __ballot_sync(ALL_LANES, is_long && (lane & (lanes - 1)) == 0); asking;
         asking &= asking - 1) {
        int owner = __ffs(asking) - 1, stop = __shfl_sync(ALL_LANES, end, owner);
        T part = 0;
#pragma unroll 1
        for (int k = __shfl_sync(ALL_LANES, begin, owner) + lane; k < stop; k += 32)
            part += products[skewed<T>(k)];
        part = sum_lanes(part);
        if (lane == owner) sum = part;
    }
    return sum;
}

// Gives the sink every row that lies in one tile, and leaves the pieces of others in `pieces`.
template <bool Transposed, class T, class Sink>
__device__ __forceinline__ void multiply_tiles(const sparse_plan &plan, const T *values, const T *x,
                                               double *pieces, Sink &sink) {
    __shared__ T all_products[WARPS][TILE_ENTRIES + TILE_ENTRIES * sizeof(T) / 128];
    T *products = all_products[threadIdx.x / 32];
    int lane = threadIdx.x % 32;
    unsigned tiles = (unsigned)plan.tile_count, warps = grid_threads() / 32;
    spread_tile next;
    if (grid_thread() / 32 < tiles) next.load(&plan.tiles[grid_thread() / 32]);
    for (unsigned t = grid_thread() / 32; t < tiles; t += warps) {
        spread_tile now = next;
        if (t + warps < tiles) next.load(&plan.tiles[t + warps]);
        int valid = (now.entry_count() + 31 - lane) / 32, rows = now.row_count();
        warplog_index first = now.first_entry() + lane;
        auto index = [&](int j) {
            if (!Transposed) return first + j * 32;
            return j < valid ? load_index(plan.order, plan.a.is_wide, first + j * 32) : 0;
        };
        T entries[LANE_ENTRIES], factors[LANE_ENTRIES];
#pragma unroll
        for (int j = 0; j < LANE_ENTRIES; ++j)
            entries[j] = j >= valid ? 0 : Transposed ? values[index(j)] : __ldcs(values + index(j));
        int shift = max(__clz(rows - 1) - 27, 0);
        row_work<Sink> ahead(plan, now.first_row() + (lane >> shift), lane >> shift < rows, sink);
        if (now.is_narrow())
            gather_narrow(plan.narrow_columns + (size_t)t * 32 + lane, now, valid, x, factors);
        else if (plan.a.is_wide)
            gather<warplog_u64>(plan, first, valid, x, factors);
        else
            gather<unsigned>(plan, first, valid, x, factors);

        if (rows == 0) {
            T sum = 0;
#pragma unroll
            for (int j = 0; j < LANE_ENTRIES; ++j) sum = fma(entries[j], factors[j], sum);
            sum = sum_lanes(sum);
            if (lane == 0) pieces[t] = sum;
        } else {
            __syncwarp();
#pragma unroll
            for (int j = 0; j < LANE_ENTRIES; ++j)
                products[skewed<T>(j * 32) + skewed<T>(lane)] = entries[j] * factors[j];
            __syncwarp();
        }
        sink.entries(entries, valid, index);
        warplog_index row = now.first_row() + (lane >> shift);
        for (int done = 0, before = 0; done < rows; done += 32, row += 32) {
            row_work<Sink> own = ahead;
            int left = rows - done - (lane >> shift);
            ahead = row_work<Sink>(plan, row + 32, left > 32, sink);
            int begin = __shfl_up_sync(ALL_LANES, own.end, 1 << shift);
            if (lane >> shift == 0) begin = before;
            before = __shfl_sync(ALL_LANES, own.end, 31);
            T sum = add_products(products, begin, own.end, shift);
            if (left > 0 && (lane & ((1 << shift) - 1)) == 0) sink.row(row, sum, own.fetched);
        }
    }
}

// Gives the sink the rows that were cut into pieces.
template <class T, class Sink>
__device__ __forceinline__ void join_pieces(const sparse_plan &plan, const double *pieces,
                                            Sink &sink) {
    __shared__ double of_warp[WARPS];
    for (warplog_index i = grid_thread(); i < plan.short_joins; i += grid_threads()) {
        join own = plan.joins[i];
        auto fetched = sink.fetch(own.row);
        double sum = 0;
#pragma unroll 4
        for (int k = 0; k < (int)own.tile_count; ++k) sum += pieces[own.first_tile + k];
        sink.row(own.row, (T)sum, fetched);
    }
    for (warplog_index i = gridDim.x - 1 - blockIdx.x; i < plan.long_joins; i += gridDim.x) {
        join own = plan.joins[plan.short_joins + i];
        double sum = 0;
#pragma unroll 8
        for (warplog_index k = threadIdx.x; k < own.tile_count; k += THREADS)
            sum += pieces[own.first_tile + k];
        sum = sum_lanes(sum);
        __syncthreads();
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
        __syncthreads();
        if (threadIdx.x != 0) continue;
        for (int warp = 1; warp < WARPS; ++warp) sum += of_warp[warp];
        sink.row(own.row, (T)sum, sink.fetch(own.row));
    }
}

// Room for the pieces' sums, where the plan has any.
inline warplog_status pieces_for(warplog_context *context, const sparse_plan &plan,
                                 double **pieces) {
    *pieces = nullptr;
    if (plan.short_joins + plan.long_joins == 0) return WARPLOG_OK;
    return context_scratch(context, SCRATCH_PARTIALS, plan.tile_count * sizeof(double),
                           reinterpret_cast<void **>(pieces));
}

#endif
