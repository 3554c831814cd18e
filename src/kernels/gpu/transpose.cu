// Transposition, through tiles in shared memory.
#include "tracing.cuh"

#include <algorithm>

namespace {

// A tile has DEPTH elements for each thread, and is square unless the matrix is narrower.
constexpr int DEPTH = 16, TILE_SHIFT = 12, SQUARE_SHIFT = TILE_SHIFT / 2, WAVES = 10;
template <class T>
constexpr int RESIDENT = sizeof(T) == 8 ? 2 : 3;
constexpr int TILE_CELLS = (1 << TILE_SHIFT) + (1 << SQUARE_SHIFT);
static_assert(THREADS * DEPTH == 1 << TILE_SHIFT);

// A thread's elements of a tile in x, or of its image in the output. Element i lies a fixed way
// from the first, which for a whole, square tile is known when compiling.
template <class T, bool Whole>
struct tile_side {
    const region &memory;
    warplog_index width, top, left;
    int rows, cols; // of the part that is inside the matrix
    int shift;      // the tile is 2^this wide
    int thread;

    __device__ __forceinline__ int down(int place) const {
        return place >> (Whole ? SQUARE_SHIFT : shift);
    }
    __device__ __forceinline__ int across(int place) const {
        return place & ((1 << (Whole ? SQUARE_SHIFT : shift)) - 1);
    }
    __device__ __forceinline__ int row(int i) const {
        return down(thread) + down(i * THREADS);
    }
    __device__ __forceinline__ int col(int i) const {
        return across(thread) + across(i * THREADS);
    }
    __device__ __forceinline__ bool has(int i) const {
        return Whole || (row(i) < rows && col(i) < cols);
    }
    __device__ __forceinline__ T &at(int i) const {
        char *first =
            memory.data + (top + row(0)) * memory.pitch_bytes + (left + col(0)) * sizeof(T);
        return reinterpret_cast<T *>(first +
                                     down(i * THREADS) * memory.pitch_bytes)[across(i * THREADS)];
    }
    __device__ __forceinline__ void add_to(tracing &trace, thread_tally<T> &health,
                                           const T (&elements)[DEPTH]) const {
        warplog_index first = (top + row(0)) * width + left + col(0);
        auto index = [&](int i) { return first + down(i * THREADS) * width + across(i * THREADS); };
        constexpr int EVEN = Whole ? 8 : 2; // so many stand evenly apart
#pragma unroll
        for (int i = 0; i < DEPTH; i += EVEN) {
            T some[EVEN];
            unsigned present = 0;
#pragma unroll
            for (int j = 0; j < EVEN; ++j) {
                some[j] = elements[i + j];
                present |= has(i + j) << j;
            }
            health.add(trace, some, places<1>{index(i), index(i + 1) - index(i)}, present);
        }
    }
};

template <class T, bool Whole>
__device__ __forceinline__ void turn(tracing &trace, T *tile, tile_side<T, Whole> from,
                                     tile_side<T, Whole> to, thread_tally<T> &x_health,
                                     thread_tally<T> &out_health) {
    auto cell = [&](int row, int col) -> T & {
        if (Whole) return tile[row * ((1 << SQUARE_SHIFT) + 1) + col];
        int place = (row << from.shift) + col;
        return tile[place + (place >> SQUARE_SHIFT)];
    };
    T elements[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; ++i) elements[i] = from.has(i) ? from.at(i) : 0;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < DEPTH; ++i) cell(from.row(i), from.col(i)) = elements[i];
    if (trace.is_on) from.add_to(trace, x_health, elements);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < DEPTH; ++i) {
        elements[i] = cell(to.col(i), to.row(i));
        if (to.has(i)) to.at(i) = elements[i];
    }
    if (trace.is_on) to.add_to(trace, out_health, elements);
}

template <class T>
__global__ __launch_bounds__(THREADS,
                             RESIDENT<T>) void transpose(const __grid_constant__ op_record about,
                                                         workspace *memory, const axis_job job,
                                                         int col_shift, warplog_index down,
                                                         warplog_index tiles) {
    T *tile = reinterpret_cast<T *>(launch_memory);
    totals rare;
    reporter<0, 2> last{about, memory, rare};
    if (last.is_this_block()) {
        if (last.finish()) report(false);
        return;
    }
    tracing trace(last);
    trace.start();
    thread_tally<T> out_health(0), x_health(1);
    int row_shift = TILE_SHIFT - col_shift;
    for (warplog_index t = blockIdx.x; t < tiles; t += working_blocks()) {
        warplog_index row = t % down << row_shift, col = t / down << col_shift;
        int rows = (int)smaller(job.size.rows - row, 1 << row_shift);
        int cols = (int)smaller(job.size.cols - col, 1 << col_shift);
        int thread = threadIdx.x;
        asm volatile("" : "+r"(thread)); // or each element's place is held in a register throughout
        __builtin_assume(thread >= 0 && thread < THREADS);
        auto run = [&](auto whole) {
            turn<T, decltype(whole)::value>(
                trace, tile, {job.x, job.size.cols, row, col, rows, cols, col_shift, thread},
                {job.out, job.size.rows, col, row, cols, rows, row_shift, thread}, x_health,
                out_health);
        };
        if (rows == 1 << SQUARE_SHIFT && cols == 1 << SQUARE_SHIFT)
            run(std::true_type());
        else
            run(std::false_type());
    }
    __syncthreads();
    trace.finish(false, out_health, x_health);
}

// A matrix with so few rows or columns, as for points in space, needs no tile. A warp takes a
// stretch of the long side, writes it in the output's order, and finds what it reads again in the
// cache.
constexpr int NARROW = 4, NARROW_DEPTH = 4, NARROW_RESIDENT = 3;

template <class T>
__global__ __launch_bounds__(THREADS, NARROW_RESIDENT) void transpose_narrow(
    const __grid_constant__ op_record about, workspace *memory, const axis_job job) {
    totals rare;
    reporter<0, 2> last{about, memory, rare};
    if (last.is_this_block()) {
        if (last.finish()) report(false);
        return;
    }
    tracing trace(last);
    trace.start();
    thread_tally<T> out_health(0), x_health(1);
    bool is_tall = job.size.rows > job.size.cols;
    warplog_index length = is_tall ? job.size.rows : job.size.cols;
    unsigned width = is_tall ? job.size.cols : job.size.rows, lane = threadIdx.x % 32;
    for (warplog_index start = (warplog_index)(grid_thread() - lane) * NARROW_DEPTH;
         width && start < length; start += working_threads() * NARROW_DEPTH) {
#pragma unroll 1
        for (unsigned k = 0; k < width; ++k) {
            warplog_index along = start + (is_tall ? lane : (k * 32 + lane) / width);
            warplog_index across = is_tall ? k : (k * 32 + lane) % width;
            warplog_index row = is_tall ? along : across, col = is_tall ? across : along;
            int down = is_tall ? 32 : 0, right = 32 - down;
            auto *from = job.x.data + row * job.x.pitch_bytes + col * sizeof(T);
            auto *to = job.out.data + col * job.out.pitch_bytes + row * sizeof(T);
            warplog_index from_step = down * job.x.pitch_bytes + right * sizeof(T);
            warplog_index to_step = right * job.out.pitch_bytes + down * sizeof(T);
            int left = (int)smaller(length - along, 32 * NARROW_DEPTH);
            T elements[NARROW_DEPTH];
            unsigned present = 0;
#pragma unroll
            for (int i = 0; i < NARROW_DEPTH; ++i) {
                elements[i] =
                    i * 32 < left ? *reinterpret_cast<const T *>(from + i * from_step) : 0;
                present |= (i * 32 < left) << i;
            }
#pragma unroll
            for (int i = 0; i < NARROW_DEPTH; ++i)
                if (i * 32 < left) *reinterpret_cast<T *>(to + i * to_step) = elements[i];
            if (!trace.is_on) continue;
            x_health.add(trace, elements,
                         places<1>{row * job.size.cols + col, down * job.size.cols + right},
                         present);
            out_health.add(trace, elements,
                           places<1>{col * job.size.rows + row, right * job.size.rows + down},
                           present);
        }
    }
    trace.finish(false, out_health, x_health);
}

template <class T>
warplog_status launch_transpose(warplog_context *context, const op_record &about,
                                const axis_job &job) {
    const extent &size = job.size;
    if (smaller(size.rows, size.cols) <= NARROW) {
        int blocks = workers_for(context, std::max(size.rows, size.cols), THREADS * NARROW_DEPTH,
                                 NARROW_RESIDENT, WAVES, 4);
        return launch_traced(context, transpose_narrow<T>, {blocks, merging_bytes(2)}, about, job);
    }
    int col_shift = size.rows < size.cols
                        ? TILE_SHIFT - (int)smaller(index_bits(size.rows), SQUARE_SHIFT)
                        : (int)smaller(index_bits(size.cols), SQUARE_SHIFT);
    warplog_index down = divide_up(size.rows, 1 << (TILE_SHIFT - col_shift));
    warplog_index tiles = down * divide_up(size.cols, 1 << col_shift);
    grid shape = {workers_for(context, tiles, 1, RESIDENT<T>, WAVES, 4),
                  std::max(merging_bytes(2), TILE_CELLS * sizeof(T))};
    return launch_traced(context, transpose<T>, shape, about, job, col_shift, down, tiles);
}

} // namespace

warplog_status gpu_transpose(warplog_context *context, const op_record *about,
                             const axis_job *job) {
    return job->size.type == WARPLOG_F64 ? launch_transpose<double>(context, *about, *job)
                                         : launch_transpose<float>(context, *about, *job);
}
