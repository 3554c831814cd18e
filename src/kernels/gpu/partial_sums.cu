// The first pass of a transposed product that takes two, as plan.cuh describes them.
#include "panels.cuh"
#include "tracing.cuh"

namespace {

// What a lane needs for a batch of terms.
struct term_batch {
    uint4 cells = {};
    unsigned first_row = 0;

    __device__ __forceinline__ void load(const term_list &list, unsigned batch) {
        cells =
            load_constant(list.cells + (size_t)batch * 32 + threadIdx.x % 32, cache_policy(true));
        first_row = __ldg(list.first_rows + batch);
    }
};

// It posts as many tallies as the second pass.
template <class T, bool MayReadY>
__global__ __launch_bounds__(THREADS, PRODUCT_RESIDENT) void add_partial_sums(
    const __grid_constant__ op_record about, workspace *memory, const term_list list,
    const T *values, unsigned count, const T *x, T *partials) {
    totals rare;
    reporter<0, MayReadY ? 4 : 3> last{about, memory, rare};
    if (last.is_this_block()) return;
    tracing trace(last);
    thread_tally<T> a_health{1};
    T *cells = cells_at<T>(0);
    unsigned warp = warp_in_block(), lane = threadIdx.x % 32, steps = list.steps;
    unsigned up_to_lane = ~0u >> (31 - lane), blocks = (unsigned)list.blocks;
    term_batch coming;
    if (warp < steps) coming.load(list, blockIdx.x * steps + warp);
    trace.start();
    for (unsigned turn = blockIdx.x; turn < blocks; turn += working_blocks()) {
        uint2 ends = __ldcs(list.ends + (size_t)turn * THREADS + threadIdx.x);
        unsigned partial = (unsigned)list.first_partials[turn * WARPS + warp];
        // Each term goes to its cell.
#pragma unroll 1
        for (unsigned i = warp; i < steps; i += WARPS) {
            unsigned first = (turn * steps + i) * BATCH_ENTRIES + lane, present = 0xff;
            T loaded[BATCH_STEPS], factors[BATCH_STEPS];
            if (first - lane + BATCH_ENTRIES <= count) {
#pragma unroll
                for (int j = 0; j < BATCH_STEPS; ++j) loaded[j] = __ldcs(values + first + 32 * j);
            } else {
                present = first < count ? (1 << (count - first + 31) / 32) - 1 : 0;
#pragma unroll
                for (int j = 0; j < BATCH_STEPS; ++j)
                    loaded[j] = present >> j & 1 ? values[first + 32 * j] : 0;
            }
            unsigned words[] = {coming.cells.x, coming.cells.y, coming.cells.z, coming.cells.w};
            unsigned row = coming.first_row, rows[BATCH_STEPS];
            unsigned after = i + WARPS < steps ? turn * steps + i + WARPS
                                               : (turn + working_blocks()) * steps + warp;
            if (after < blocks * steps) coming.load(list, after);
#pragma unroll
            for (int j = 0; j < BATCH_STEPS; ++j) {
                unsigned starts = __ballot_sync(ALL_LANES, words[j / 2] & STARTS_ROW << j % 2 * 16);
                rows[j] = row + __popc(starts & up_to_lane);
                row += __popc(starts);
            }
            if (list.full_rows) {
#pragma unroll
                for (int j = 0; j < BATCH_STEPS; ++j) rows[j] = __ldg(list.full_rows + rows[j]);
            }
#pragma unroll
            for (int j = 0; j < BATCH_STEPS; ++j) factors[j] = x[rows[j]];
#pragma unroll
            for (int j = 0; j < BATCH_STEPS; ++j)
                cells[words[j / 2] >> j % 2 * 16 & (STARTS_ROW - 1)] = loaded[j] * factors[j];
            if (!trace.is_on) continue;
            if (present == 0xff)
                a_health.add(trace, loaded, places<1>{first, 32});
            else
                a_health.add(trace, loaded, places<1>{first, 32}, present);
        }
        __syncthreads();
        // Each warp adds up its cells, and stores the sums with no gaps.
        T *own = cells + warp * 32 * steps;
        add_terms(steps, 32 * steps, ends.x, own);
        __syncwarp();
#pragma unroll 4
        for (unsigned step = 0; step < steps; ++step) {
            unsigned bits = __shfl_sync(ALL_LANES, ends.y, step);
            if (bits >> lane & 1)
                partials[partial + __popc(bits & up_to_lane) - 1] = own[step * 32 + lane];
            partial += __popc(bits);
        }
        __syncthreads();
    }
    const thread_tally<T> none{0};
    if constexpr (MayReadY)
        trace.finish(trace.logs_elements(), none, a_health, none, none);
    else
        trace.finish(trace.logs_elements(), none, a_health, none);
}

struct ignore_rows {
    __device__ __forceinline__ unsigned blocks() const {
        return gridDim.x;
    }
    __device__ __forceinline__ void start() const {
        await_earlier_work();
    }
    __device__ __forceinline__ bool sees_entries() const {
        return false;
    }
    template <class T, int N, class Places>
    __device__ __forceinline__ void entries(const T (&)[N], Places) {}
    __device__ __forceinline__ int fetch(warplog_index) const {
        return 0;
    }
    __device__ __forceinline__ void row(warplog_index, double, int) {}
};

// Adds up the pieces of columns that have too many partial sums for a tile.
template <class T>
__global__ __launch_bounds__(THREADS, PRODUCT_RESIDENT) void add_pieces(
    const __grid_constant__ sparse_plan plan, const T *partials, double *pieces) {
    ignore_rows sink;
    multiply_panels<false, true, T>(plan, plan.first_piece, plan.tile_count, nullptr, partials,
                                    pieces, sink);
}

template <class T>
warplog_status launch_passes(warplog_context *context, const op_record &about, const spmv_job &job,
                             T *partials, double *pieces, int workers) {
    const sparse_plan &plan = *job.plan;
    bool reads = may_read_output(job);
    auto kernel = reads ? add_partial_sums<T, true> : add_partial_sums<T, false>;
    size_t cells = std::max(merging_bytes(reads ? 4 : 3), THREADS * plan.terms.steps * sizeof(T));
    size_t piece_cells = 0;
    TRY(cells_for(context, plan, kernel, &cells));
    TRY(cells_for(context, plan, add_pieces<T>, &piece_cells));
    TRY(launch_traced(context, kernel, {workers, cells}, about, plan.terms,
                      static_cast<const T *>(job.a.values), (unsigned)job.a.nnz,
                      static_cast<const T *>(job.x), partials));
    if (plan.first_piece == plan.tile_count) return WARPLOG_OK;
    int blocks =
        blocks_for(context, panel_count(plan) - plan.first_piece / WARPS, 1, PRODUCT_RESIDENT);
    return clear_posts_on_failure(context, launch(context->queue, add_pieces<T>,
                                                  {blocks, piece_cells}, plan, partials, pieces));
}

} // namespace

warplog_status gpu_partial_sums(warplog_context *context, const op_record &about,
                                const spmv_job &job, double *pieces, unsigned *blocks) {
    void *partials = partials_after(pieces, *job.plan);
    int workers = workers_for(context, job.plan->terms.blocks, 1, PRODUCT_RESIDENT);
    TRY(job.a.is_double
            ? launch_passes(context, about, job, static_cast<double *>(partials), pieces, workers)
            : launch_passes(context, about, job, static_cast<float *>(partials), pieces, workers));
    *blocks = workers;
    return WARPLOG_OK;
}
