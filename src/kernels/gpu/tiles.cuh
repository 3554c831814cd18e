// The product of a planned matrix and a vector. A warp streams a tile's entries side by side into
// shared memory as products, and its lanes then add up the rows. The caller's `sink` has:
//
//   entries(values, valid, index)   sees a lane's values; index(j) is where value j is stored
//   fetch(row)                      starts the loads that the row's result will need
//   row(row, exists, sum, fetched)  takes the result
//
// All lanes of a warp call the first and the last together.
#ifndef WARPLOG_KERNELS_TILES_CUH
#define WARPLOG_KERNELS_TILES_CUH

#include "plan.cuh"

#include <type_traits>

// A lane adds at most this many products of a row by itself.
constexpr int SERIAL_PRODUCTS = 24;

// A warp's products in shared memory, skewed so that rows of an even length start in different
// banks. The compiler would branch around each load, and work out the address anew in each branch.
template <class T>
struct products {
    static constexpr int SKEW = 128 / sizeof(T);
    unsigned start;

    __device__ __forceinline__ products() {
        __shared__ T all[WARPS][TILE_ENTRIES + TILE_ENTRIES / SKEW];
        start =
            __shfl_sync(ALL_LANES, (unsigned)__cvta_generic_to_shared(all[threadIdx.x / 32]), 0);
    }
    static __device__ __forceinline__ unsigned offset(unsigned entry) {
        return (entry + entry / SKEW) * sizeof(T);
    }
    // That of entry j * 32 + lane.
    __device__ __forceinline__ void store(int j, T product) const {
        *static_cast<T *>(
            __cvta_shared_to_generic(start + offset(threadIdx.x % 32) + offset(j * 32))) = product;
    }
    // 0 unless `entry` is below `end`.
    __device__ __forceinline__ T load(int entry, int end) const {
#define LOAD_PRODUCT(bits, constraint)                                                             \
    asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, %3; mov.b" bits " %0, 0; @p ld.shared.b" bits \
                 " %0, [%1]; }"                                                                    \
                 : "=&" constraint(product)                                                        \
                 : "r"(start + offset(entry)), "r"(entry), "r"(end)                                \
                 : "memory")
        T product;
        if constexpr (sizeof(T) == 8)
            LOAD_PRODUCT("64", "d");
        else
            LOAD_PRODUCT("32", "f");
        return product;
    }
};

// from[0], from[32] and so on, `valid` of them, and then zeros, read so as to leave the cache
// first. The compiler's own version works out each address anew, at twice the instructions.
template <int J = 0, class T>
__device__ __forceinline__ void stream_in(const T *from, int valid, T (&to)[LANE_ENTRIES]) {
#define STREAM_IN(bits, constraint)                                   \
    asm volatile("{ .reg .pred p; setp.gt.s32 p, %2, %3; mov.b" bits  \
                 " %0, 0; @p ld.global.cs.b" bits " %0, [%1 + %4]; }" \
                 : "=&" constraint(word)                              \
                 : "l"(from), "r"(valid), "n"(J), "n"(J * 32 * sizeof(T)))
    std::conditional_t<sizeof(T) == 8, warplog_u64, unsigned> word;
    if constexpr (sizeof(T) == 8)
        STREAM_IN("64", "l");
    else
        STREAM_IN("32", "r");
    memcpy(&to[J], &word, sizeof word);
    if constexpr (J + 1 < LANE_ENTRIES) stream_in<J + 1>(from, valid, to);
}

// Asks for up to 2 KiB, which the warp will soon read, to be brought into the L2 cache.
__device__ __forceinline__ void prefetch(const void *start, unsigned bytes) {
    unsigned offset = threadIdx.x % 32 * 64;
    if (offset < bytes)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char *>(start) + offset));
}

// An entry that does not exist reads some element of x, which is not used.
template <class T>
__device__ __forceinline__ void gather_narrow(const uint4 *columns, spread_tile now, bool is_near,
                                              int valid, const T *x, T (&factors)[LANE_ENTRIES]) {
    uint4 packed = valid ? __ldcs(columns) : uint4{};
    unsigned pairs[] = {packed.x, packed.y, packed.z, packed.w};
    auto code = [&](int j) { return j % 2 ? pairs[j / 2] >> 16 : pairs[j / 2] & 0xffff; };
    if (is_near) {
        x += now.at(0);
        asm("" : "+l"(x)); // or the base is added to each column
        __builtin_assume(__isGlobal(x));
#pragma unroll
        for (int j = 0; j < LANE_ENTRIES; ++j) factors[j] = x[code(j)];
    } else {
#pragma unroll
        for (int j = 0; j < LANE_ENTRIES; ++j)
            factors[j] = x[now.at(code(j) >> WINDOW_BITS) + code(j)];
    }
}

// A column that was changed behind the owner's back still reads nothing outside x.
template <class Column, class T>
__device__ __forceinline__ void gather(const sparse_plan &plan, warplog_index first, int valid,
                                       const T *x, T (&factors)[LANE_ENTRIES]) {
    Column columns[LANE_ENTRIES];
    stream_in(static_cast<const Column *>(plan.a.columns) + first, valid, columns);
#pragma unroll
    for (int j = 0; j < LANE_ENTRIES; ++j) factors[j] = x[min(columns[j], (Column)plan.a.cols - 1)];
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
__device__ __forceinline__ T add_products(products<T> stored, int begin, int end, int shift) {
    int lane = threadIdx.x % 32, lanes = 1 << shift;
    bool is_long = end - begin > SERIAL_PRODUCTS << shift;
    T sum = 0;
    int stop = is_long ? 0 : end, next = begin + (lane & (lanes - 1));
#pragma unroll 1
    do {
#pragma unroll
        for (int i = 0; i < 3; ++i, next += lanes) sum += stored.load(next, stop);
    } while (__any_sync(ALL_LANES, next < stop));
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    for (unsigned asking = __ballot_sync(ALL_LANES, is_long && (lane & (lanes - 1)) == 0); asking;
         asking &= asking - 1) {
        int owner = __ffs(asking) - 1, stop = __shfl_sync(ALL_LANES, end, owner);
        T part = 0;
#pragma unroll 1
        for (int k = __shfl_sync(ALL_LANES, begin, owner) + lane; k < stop; k += 32)
            part += stored.load(k, stop);
        part = sum_lanes(part);
        if (lane == owner) sum = part;
    }
    return sum;
}

// Gives the sink every row that lies in one tile, and leaves the pieces of others in `pieces`.
template <bool Transposed, bool Prefetches, class T, class Sink>
__device__ __forceinline__ void multiply_tiles(const sparse_plan &plan, const T *values, const T *x,
                                               double *pieces, Sink &sink) {
    products<T> stored;
    int lane = threadIdx.x % 32;
    unsigned tiles = (unsigned)plan.tile_count, warps = grid_threads() / 32;
    spread_tile next;
    if (grid_thread() / 32 < tiles) next.load(&plan.tiles[grid_thread() / 32]);
    for (unsigned t = grid_thread() / 32; t < tiles; t += warps) {
        spread_tile spread = next;
        if (t + warps < tiles) next.load(&plan.tiles[t + warps]);
        tile_head now(spread);
        int valid = (now.entries() + 31 - lane) >> 5, rows = now.rows();
        int shift = max(__clz(rows - 1) - 27, 0);
        warplog_index first = now.first_entry + lane, row = now.first_row + (lane >> shift);
        row_work<Sink> ahead(plan, row, lane >> shift < rows, sink);
        if (now.entries()) {
            auto index = [&](int j) {
                if (!Transposed) return first + j * 32;
                return j < valid ? load_index(plan.order, plan.a.is_wide, first + j * 32) : 0;
            };
            T entries[LANE_ENTRIES], factors[LANE_ENTRIES];
            if (!Transposed) stream_in(values + first, valid, entries);
#pragma unroll
            for (int j = 0; j < LANE_ENTRIES && Transposed; ++j)
                entries[j] = j < valid ? values[index(j)] : 0;
            if (now.counts & (NEAR | WINDOWED))
                gather_narrow(plan.narrow_columns + (size_t)t * 32 + lane, spread,
                              now.counts & NEAR, valid, x, factors);
            else if (plan.a.is_wide)
                gather<warplog_u64>(plan, first, valid, x, factors);
            else
                gather<unsigned>(plan, first, valid, x, factors);

            // Scattered columns keep the cache busy enough, and need its room for x.
            if (Prefetches && now.counts & (NEAR | WINDOWED) && t + warps < tiles) {
                tile_head soon(next);
                prefetch(values + soon.first_entry, soon.entries() * sizeof(T));
                prefetch(plan.narrow_columns + (size_t)(t + warps) * 32,
                         min(soon.entries(), 32) * sizeof(uint4));
                prefetch(plan.row_ends + soon.first_row, soon.rows() * sizeof(short));
            }
            if (rows == 0) {
                T sum = 0;
#pragma unroll
                for (int j = 0; j < LANE_ENTRIES; ++j)
                    if (j < valid) sum = fma(entries[j], factors[j], sum);
                sum = sum_lanes(sum);
                if (lane == 0) pieces[t] = sum;
            } else {
                __syncwarp();
#pragma unroll
                for (int j = 0; j < LANE_ENTRIES; ++j) stored.store(j, entries[j] * factors[j]);
                __syncwarp();
            }
            sink.entries(entries, valid, index);
        }
#pragma unroll 1
        for (int done = 0, before = 0; done < rows; done += 32, row += 32) {
            row_work<Sink> own = ahead;
            int left = rows - done - (lane >> shift);
            ahead = row_work<Sink>(plan, row + 32, left > 32, sink);
            int begin = __shfl_up_sync(ALL_LANES, own.end, 1 << shift);
            if (lane >> shift == 0) begin = before;
            before = __shfl_sync(ALL_LANES, own.end, 31);
            T sum = add_products(stored, begin, own.end, shift);
            sink.row(row, left > 0 && (lane & ((1 << shift) - 1)) == 0, sum, own.fetched);
        }
    }
}

// Gives the sink the rows that were cut into pieces.
template <class T, class Sink>
__device__ __forceinline__ void join_pieces(const sparse_plan &plan, const double *pieces,
                                            Sink &sink) {
    __shared__ double of_warp[WARPS];
    for (warplog_index i = grid_thread(); i - threadIdx.x % 32 < plan.short_joins;
         i += grid_threads()) {
        join own = i < plan.short_joins ? plan.joins[i] : join{};
        auto fetched = sink.fetch(own.row);
        double sum = 0;
#pragma unroll 4
        for (int k = 0; k < (int)own.tile_count; ++k) sum += pieces[own.first_tile + k];
        sink.row(own.row, i < plan.short_joins, (T)sum, fetched);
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
        if (threadIdx.x >= 32) continue;
        for (int warp = 1; warp < WARPS; ++warp) sum += of_warp[warp];
        sink.row(own.row, threadIdx.x == 0, (T)sum, sink.fetch(own.row));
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
