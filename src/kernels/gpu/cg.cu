// Conjugate gradients as one kernel. All its blocks are resident at once, and meet at a barrier
// after each pass, where every block adds up the same partial sums in the same order.
#include "panels.cuh"

#include "kernels/cg/records.h"
#include "kernels/cg/rows.h"

namespace {

constexpr int DEPTH = 2;

template <class T>
struct solver {
    const op_record &about;
    workspace *memory;
    const cg_job &job;
    const sparse_plan &plan;
    double *pieces;
    unsigned barriers = 0;
};

// Returns once all blocks have come, with what they wrote before in view. The partial sums of two
// barriers in a row lie apart, since a block may reach the next while another still reads.
template <bool Sums>
__device__ __forceinline__ cg_sums meet(workspace *memory, unsigned number, cg_sums own) {
    __shared__ cg_sums of_warp[WARPS], result;
    auto merge = [](cg_sums a, cg_sums b) { return cg_sums{a.squares + b.squares, a.dot + b.dot}; };
    auto merge_lanes = [=](cg_sums sums, int lanes) {
        for (int distance = lanes / 2; Sums && distance > 0; distance /= 2)
            sums = merge(sums, {__shfl_xor_sync(ALL_LANES, sums.squares, distance),
                                __shfl_xor_sync(ALL_LANES, sums.dot, distance)});
        return sums;
    };
    own = merge_lanes(own, 32);
    if (Sums && threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x < 32) {
        if (Sums) own = merge_lanes(of_warp[threadIdx.x % WARPS], WARPS);
        if (gridDim.x > 1) {
            double2 *partials = memory->solver_sums[number % 2];
            if (threadIdx.x == 0) {
                if (Sums) partials[blockIdx.x] = {own.squares, own.dot};
                asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(&memory->arrivals)
                             : "memory");
            }
            __syncwarp();
            unsigned seen;
            do {
                asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                             : "=r"(seen)
                             : "l"(&memory->arrivals)
                             : "memory");
            } while ((int)(seen - number * gridDim.x) < 0);
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                         : "=r"(seen)
                         : "l"(&memory->arrivals)
                         : "memory");
            own = {0, 0};
#pragma unroll 4
            for (unsigned i = threadIdx.x; Sums && i < gridDim.x; i += 32) {
                [[maybe_unused]] double2 sums = partials[i];
                own = merge(own, {sums.x, sums.y});
            }
            own = merge_lanes(own, 32);
        }
        if (Sums && threadIdx.x == 0) result = own;
    }
    __syncthreads();
    return Sums ? result : own;
}

template <class T>
struct dot_sink {
    const T *v;
    T *q;
    double dot = 0;

    __device__ __forceinline__ unsigned blocks() const {
        return gridDim.x;
    }
    __device__ __forceinline__ void start() const {}
    __device__ __forceinline__ bool sees_entries() const {
        return false;
    }
    template <int N, class Places>
    __device__ __forceinline__ void entries(const T (&)[N], Places) {}
    __device__ __forceinline__ T fetch(warplog_index row) const {
        return v[row];
    }
    __device__ __forceinline__ void row(warplog_index row, T sum, T own) {
        q[row] = sum;
        dot = fma((double)own, (double)sum, dot);
    }
};

template <class T>
__device__ __forceinline__ double cg_product(solver<T> *work, const void *v) {
    dot_sink<T> sink{static_cast<const T *>(v), static_cast<T *>(work->job.q)};
    const sparse_plan &plan = work->plan;
    auto *values = static_cast<const T *>(work->job.a.values);
    if (plan.panels.entries)
        multiply_panels<true, true>(plan, 0, plan.tile_count, values, sink.v, work->pieces, sink);
    else
        multiply_tiles<false>(plan, values, sink.v, work->pieces, sink);
    if (work->pieces) {
        meet<false>(work->memory, ++work->barriers, {});
        join_pieces<T>(work->plan, work->pieces, sink);
    }
    return meet<true>(work->memory, ++work->barriers, {0, sink.dot}).dot;
}

// A thread takes a short row, and a warp shares a long one.
template <cg_row_pass Pass, bool ReadsEntries, bool IsDouble>
__device__ __forceinline__ cg_sums pass_rows(const cg_job &job, const cg_row_arguments &with) {
    auto add = [&](warplog_index row, warplog_index begin, warplog_index end, int step) {
        cg_row_sums of = {0, 0, 0};
#pragma unroll 1
        for (warplog_index k = begin; k < end; k += step)
            cg_add_entry(Pass, &job, IsDouble, &with, row, k, &of);
        return of;
    };
    cg_sums sums = {0, 0};
    int lane = threadIdx.x % 32;
#pragma unroll 1
    for (warplog_index row = grid_thread(); row - lane < job.a.rows; row += grid_threads()) {
        bool exists = row < job.a.rows;
        auto [begin, end] =
            ReadsEntries && exists ? cg_entries_of(Pass, &job.a, row) : cg_range{0, 0};
        bool is_long = end - begin > CG_LONG_ROW;
        cg_row_sums of = add(row, begin, is_long ? begin : end, 1);
        unsigned asking = ReadsEntries ? __ballot_sync(ALL_LANES, is_long) : 0;
        for (; asking; asking &= asking - 1) {
            int owner = __ffs(asking) - 1;
            cg_row_sums part = add(row - lane + owner, __shfl_sync(ALL_LANES, begin, owner) + lane,
                                   __shfl_sync(ALL_LANES, end, owner), 32);
            part = {sum_lanes(part.own), sum_lanes(part.sum), sum_lanes(part.size)};
            if (lane == owner) of = part;
        }
        if (!exists) continue;
        cg_sums terms = cg_end_row(Pass, &job, IsDouble, &with, row, of);
        sums.squares += terms.squares;
        sums.dot += terms.dot;
    }
    return sums;
}

// Out of line, so that the iteration's registers are laid out without it.
template <bool IsDouble>
__device__ __noinline__ cg_sums run_rows(const cg_job *job, workspace *memory, unsigned barrier,
                                         cg_row_pass pass, cg_row_arguments with) {
    cg_sums sums = {0, 0};
    switch (pass) {
#define ROWS_CASE(name, reads_entries)                               \
    case name:                                                       \
        sums = pass_rows<name, reads_entries, IsDouble>(*job, with); \
        break;
        CG_ROW_PASSES(ROWS_CASE)
    default:
        break;
    }
    return meet<true>(memory, barrier, sums);
}

template <class T>
__device__ __forceinline__ cg_sums cg_rows(solver<T> *work, cg_row_pass pass,
                                           cg_row_arguments with) {
    return run_rows<sizeof(T) == 8>(&work->job, work->memory, ++work->barriers, pass, with);
}

template <class real>
DEFINE_CG_ELEMENT(cg_element, real)

// `pass` is a constant at each call, so only the vectors that it uses are loaded.
template <class real>
__device__ __forceinline__ cg_sums cg_sweep(solver<real> *work, cg_pass pass, cg_factors by) {
    const cg_job &job = work->job;
    warplog_index rows = job.a.rows, packs = divide_up(rows, PACK<real>);
    cg_sums sums = {0, 0};
    unsigned thread = grid_thread();
    asm volatile("" : "+r"(thread)); // or every pass's addresses are held through the product
    for (warplog_index first = thread; first < packs; first += DEPTH * grid_threads()) {
        warplog_index at[DEPTH];
        struct {
            uint4 b, x, r, p, q, d;
        } bits[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            at[i] = first + i * grid_threads();
            bool exists = at[i] < packs;
            // The update runs backwards, so that each pass starts on what the last left in the
            // cache.
            if (pass == CG_UPDATE && exists) at[i] = packs - 1 - at[i];
            auto load = [&](const void *vector) {
                return exists ? static_cast<const uint4 *>(vector)[at[i]] : uint4{};
            };
            // Neither x nor q is read again soon, so they leave the cache to the others.
            auto load_once = [&](const void *vector) {
                return exists ? __ldcs(static_cast<const uint4 *>(vector) + at[i]) : uint4{};
            };
            bits[i] = {
                load(job.b),      load_once(job.x),
                load(job.r),      load(job.p),
                load_once(job.q), by.uses_jacobi ? load(job.diagonal) : pack<real>::of(1).bits()};
        }
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            if (at[i] >= packs) continue;
            pack<real> b(bits[i].b), x(bits[i].x), r(bits[i].r), p(bits[i].p), q(bits[i].q),
                d(bits[i].d);
#pragma unroll
            for (int j = 0; j < PACK<real>; ++j) {
                if (at[i] * PACK<real> + j >= rows) continue;
                cg_sums terms =
                    cg_element(pass, by, b.at[j], q.at[j], d.at[j], &x.at[j], &r.at[j], &p.at[j]);
                sums.squares += terms.squares;
                sums.dot += terms.dot;
            }
            auto store = [&](void *vector, const pack<real> &elements) {
                static_cast<uint4 *>(vector)[at[i]] = elements.bits();
            };
            if (pass == CG_CLEAR || pass == CG_ADVANCE)
                __stcs(static_cast<uint4 *>(job.x) + at[i], x.bits());
            if (pass == CG_RESTART || pass == CG_UPDATE) store(job.r, r);
            if (pass == CG_RESTART || pass == CG_ADVANCE) store(job.p, p);
        }
    }
    if (pass == CG_ADVANCE) return meet<false>(work->memory, ++work->barriers, {});
    return meet<true>(work->memory, ++work->barriers, sums);
}

// The grid's last warp is the likeliest to have no tile, so that its record delays nobody.
__device__ __forceinline__ bool is_logging_thread() {
    return grid_thread() == grid_threads() - 1;
}

__device__ __noinline__ void log_iteration(warplog_u32 context, warplog_index iteration,
                                           double residual, double alpha, double beta) {
    cg_write_iteration(context, iteration, residual, alpha, beta);
}

__device__ __noinline__ void log_stop(const op_record *about, const warplog_cg_result *result,
                                      double tolerance) {
    cg_write_stop(about, result, tolerance);
}

template <class T>
__device__ __forceinline__ void cg_log_iteration(solver<T> *work, const warplog_cg_result *result,
                                                 double alpha, double beta) {
    if (is_logging_thread())
        log_iteration(work->about.header.context, result->iterations, result->residual, alpha,
                      beta);
}

} // namespace

#define CG_FUNCTION          \
    template <class cg_work> \
    static __device__ __forceinline__
#define CG_KEPT volatile // in memory, which leaves the registers to the product
#include "kernels/cg/loop.h"

namespace {

// With doubles, a third block would take the registers and the L1 cache that the product needs.
constexpr int most_resident(bool is_double) {
    return is_double ? 2 : PRODUCT_RESIDENT;
}

template <class T>
__global__ __launch_bounds__(THREADS, most_resident(sizeof(T) == 8)) void solve(
    const __grid_constant__ op_record about, workspace *memory, const __grid_constant__ cg_job job,
    const sparse_plan plan, double *pieces) {
    solver<T> work{about, memory, job, plan, pieces};
    warplog_cg_result result = cg_solve(&work, &job, sizeof(T) == 8);
    if (!is_logging_thread()) return;
    *job.result = result;
    log_stop(&about, job.result, job.tolerance);
}

} // namespace

warplog_status gpu_cg(warplog_context *context, const op_record *about, const cg_job *job) {
    auto kernel = job->a.is_double ? solve<double> : solve<float>;
    workspace *memory = state_of(context)->memory;
    double *pieces;
    int resident = 0;
    size_t cells = 0;
    TRY(cells_for(context, *job->plan, kernel, &cells));
    TRY(pieces_for(context, *job->plan, &pieces));
    TRY(checked(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, THREADS, cells),
                "size the solver's grid"));
    TRY(context->backend->zero(context, region_at(&memory->arrivals, 0), 1,
                               sizeof memory->arrivals));
    cudaLaunchAttribute together = {};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
    resident = std::min(resident, most_resident(job->a.is_double));
    int blocks = blocks_for(context, job->plan->tile_count + 1, WARPS, resident);
    sparse_plan plan = *job->plan;
    plan.prefetches &= !job->a.is_double; // which slows a solve of doubles
    cudaLaunchConfig_t config = {
        dim3(blocks), dim3(THREADS), cells, stream_of(context->queue), &together, 1};
    return checked(cudaLaunchKernelEx(&config, kernel, *about, memory, *job, plan, pieces),
                   "launch the solver");
}
