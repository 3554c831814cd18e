// Transposition, through tiles in shared memory.
#include "meter.cuh"

namespace {

// A tile has DEPTH elements for each thread, and is square unless the matrix is narrower.

constexpr int DEPTH = 16, TILE_SHIFT = 12, SQUARE_SHIFT = TILE_SHIFT / 2, RESIDENT = 2;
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
    __device__ __forceinline__ void measure(probe &side, meter<T> &health,
                                            const T (&elements)[DEPTH]) const {
        warplog_index first = (top + row(0)) * width + left + col(0);
        health.add_where(
            side, elements, [&](int i) { return has(i); },
            [&](int i) { return first + down(i * THREADS) * width + across(i * THREADS); });
    }
};

template <class T, bool Whole>
__device__ __forceinline__ void turn(probe &side, T *tile, tile_side<T, Whole> from,
                                     tile_side<T, Whole> to, meter<T> &x_health,
                                     meter<T> &out_health) {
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
    if (side.traced) from.measure(side, x_health, elements);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < DEPTH; ++i) {
        elements[i] = cell(to.col(i), to.row(i));
        if (to.has(i)) to.at(i) = elements[i];
    }
    if (side.traced) to.measure(side, out_health, elements);
}

template <class T>
__global__ __launch_bounds__(THREADS, RESIDENT) void transpose(const __grid_constant__ trace about,
                                                               workspace *memory,
                                                               const axis_job job, int col_shift,
                                                               warplog_index across,
                                                               warplog_index tiles) {
    __shared__ T tile[(1 << TILE_SHIFT) + (1 << SQUARE_SHIFT)];
    rare_values rare;
    probe side(about, memory, rare);
    meter<T> out_health(0), x_health(1);
    int row_shift = TILE_SHIFT - col_shift;
    for (warplog_index t = blockIdx.x; t < tiles; t += gridDim.x) {
        warplog_index row = t / across << row_shift, col = t % across << col_shift;
        int rows = (int)smaller(job.size.rows - row, 1 << row_shift);
        int cols = (int)smaller(job.size.cols - col, 1 << col_shift);
        int thread = threadIdx.x;
        asm volatile("" : "+r"(thread)); // or each element's place is held in a register throughout
        __builtin_assume(thread >= 0 && thread < THREADS);
        auto run = [&](auto whole) {
            turn<T, decltype(whole)::value>(
                side, tile, {job.x, job.size.cols, row, col, rows, cols, col_shift, thread},
                {job.out, job.size.rows, col, row, cols, rows, row_shift, thread}, x_health,
                out_health);
        };
        if (rows == 1 << SQUARE_SHIFT && cols == 1 << SQUARE_SHIFT)
            run(std::true_type());
        else
            run(std::false_type());
    }
    if (side.finish(out_health, x_health)) report(memory, &about, 1, 0);
}

} // namespace

warplog_status gpu_transpose(warplog_context *context, const trace *about, const axis_job *job) {
    const extent &size = job->size;
    int col_shift = size.rows < size.cols
                        ? TILE_SHIFT - (int)smaller(index_bits(size.rows), SQUARE_SHIFT)
                        : (int)smaller(index_bits(size.cols), SQUARE_SHIFT);
    warplog_index across = divide_up(size.cols, 1 << col_shift);
    warplog_index tiles = across * divide_up(size.rows, 1 << (TILE_SHIFT - col_shift));
    return launch(context, size.type == WARPLOG_F64 ? transpose<double> : transpose<float>,
                  blocks_for(context, tiles, 1, RESIDENT), *about, state_of(context)->memory, *job,
                  col_shift, across, tiles);
}
