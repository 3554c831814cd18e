// y = alpha A x + beta y.
#include "meter.cuh"
#include "packs.cuh"
#include "tiles.cuh"

#include "kernels/structure_steps.h"

namespace {

constexpr int RESIDENT = 3;

// The last block does this alone: the log could not take the rows much faster, and a site in the
// product's loop would cost it registers.
__device__ __noinline__ void log_rows(warplog_u32 context, warplog_u64 sequence,
                                      const spmv_job *job, warplog_index rows) {
    for (warplog_index row = threadIdx.x; row < rows; row += THREADS) {
        double value = region_element(&job->y, job->a.is_double, row, 0);
        WARPLOG_SUMMARY(WARPLOG_LEVEL_TRACE, "spmv.row", context, sequence, row, value);
    }
}

// Element i of x is metered with row i, when it is likely to be in the cache.
template <class T, bool MayReadY>
struct product_sink {
    struct inputs {
        T x, y;
    };

    probe &side;
    const spmv_job &job;
    warplog_index cols;
    T alpha, beta;
    bool reads_y = MayReadY && beta != 0;
    meter<T, true> out_health{0}, a_health{1}, x_health{2}, y_health{3};

    __device__ __forceinline__ T *y(warplog_index row) const {
        return reinterpret_cast<T *>(job.y.data + row * job.y.pitch_bytes);
    }

    template <class Index>
    __device__ __forceinline__ void entries(const T (&values)[LANE_ENTRIES], int valid,
                                            Index index) {
        if (side.traced) a_health.add(side, values, valid, index);
    }

    __device__ __forceinline__ inputs fetch(warplog_index row) const {
        return {side.traced && row < cols ? static_cast<const T *>(job.x)[row] : 0,
                reads_y ? *y(row) : 0};
    }

    __device__ __forceinline__ void row(warplog_index row, bool exists, T sum, inputs old) {
        T out = reads_y ? fma(alpha, sum, beta * old.y) : alpha * sum;
        if (exists) *y(row) = out;
        if (!side.traced) return;
        out_health.add_one(side, out, exists, row, [&](int) { side.rare.from[2] = old.y; });
        x_health.add_one(side, old.x, exists && row < cols, row);
        if (reads_y) y_health.add_one(side, old.y, exists, row);
    }

    // The elements of x that no row stands beside.
    __device__ __forceinline__ void meter_rest(warplog_index rows) {
        constexpr int DEPTH = 8;
        warplog_index step = grid_threads();
        for (warplog_index first = rows + grid_thread(); first - threadIdx.x % 32 < cols;
             first += DEPTH * step) {
            auto index = [=](int j) { return first + j * step; };
            T values[DEPTH];
            int valid = 0;
#pragma unroll
            for (int j = 0; j < DEPTH; ++j) {
                values[j] = index(j) < cols ? static_cast<const T *>(job.x)[index(j)] : 0;
                valid += index(j) < cols;
            }
            x_health.add(side, values, valid, index);
        }
    }
};

// Finds the first term of a bad row that is not finite, and returns how many inputs are known.
__device__ __noinline__ int explain(const spmv_job *job, const sparse_plan *plan,
                                    warplog_index row) {
    const csr_arrays *a = &plan->a;
    auto entry = [=](warplog_index k) {
        return load_real(job->a.values, job->a.is_double,
                         plan->order ? load_index(plan->order, a->is_wide, k) : k);
    };
    auto factor = [=](warplog_index k) {
        warplog_index col = csr_column(a, k);
        return is_below(col, a->cols) ? load_real(job->x, job->a.is_double, col) : 0;
    };
    warplog_index begin = csr_offset(a, row), end = csr_offset(a, row + 1);
    warplog_index at = find_first(begin, end, [=](warplog_index k) {
        return !(fabs(entry(k) * factor(k)) <= (job->a.is_double ? DBL_MAX : (double)FLT_MAX));
    });
    bool known = at >= 0 || !is_finite(block.from[2]);
    if (at < 0) at = end - 1;
    if (threadIdx.x == 0) {
        block.from[0] = begin < end ? entry(at) : 0;
        block.from[1] = begin < end ? factor(at) : 0;
    }
    return known ? 3 : 0;
}

// Where the plan has pieces, a second launch, which resumes the trace, joins them.
template <class T, bool Transposed, bool MayReadY>
__global__ __launch_bounds__(THREADS, RESIDENT) void spmv(const __grid_constant__ trace about,
                                                          workspace *memory,
                                                          const __grid_constant__ spmv_job job,
                                                          const __grid_constant__ sparse_plan plan,
                                                          double *pieces) {
    rare_values rare;
    probe side(about, memory, rare);
    product_sink<T, MayReadY> sink{side, job, plan.a.cols, scalar_of<T>(job.alpha),
                                   scalar_of<T>(job.beta)};
    if (!Transposed && about.flags & TRACE_RESUME) {
        join_pieces<T>(plan, pieces, sink);
    } else {
        multiply_tiles<Transposed, !Transposed>(plan, static_cast<const T *>(job.a.values),
                                                static_cast<const T *>(job.x), pieces, sink);
        if (side.traced) sink.meter_rest(plan.a.rows);
    }
    if (!side.finish(sink.out_health, sink.a_health, sink.x_health, sink.y_health)) return;
    if (WARPLOG_ENABLED(WARPLOG_LEVEL_TRACE))
        log_rows(about.context, memory->sequence + 1, &job, plan.a.rows);
    warplog_index bad = bad_index(block.all.as.of[0].first_bad);
    report(memory, &about, sink.reads_y ? 3 : 2, bad < 0 ? 0 : explain(&job, &plan, bad));
}

} // namespace

warplog_status gpu_spmv(warplog_context *context, const trace *about, const spmv_job *job) {
    const sparse_plan &plan = *job->plan;
    workspace *memory = state_of(context)->memory;
    bool is_double = job->a.is_double, may_read_y = job->beta.data || job->beta.f64 != 0;
    auto plain = may_read_y ? (is_double ? spmv<double, false, true> : spmv<float, false, true>)
                            : (is_double ? spmv<double, false, false> : spmv<float, false, false>);
    auto kernel = !job->transposed ? plain
                  : is_double      ? spmv<double, true, true>
                                   : spmv<float, true, true>;
    warplog_index rest = (plan.a.cols - plan.a.rows) / TILE_ENTRIES;
    int blocks =
        blocks_for(context, plan.tile_count > rest ? plan.tile_count : rest, WARPS, RESIDENT);
    double *pieces;
    TRY(pieces_for(context, plan, &pieces));
    if (!pieces) return launch(context, kernel, blocks, *about, memory, *job, plan, pieces);

    trace stage = *about;
    stage.flags = TRACE_HOLD;
    TRY(launch(context, kernel, blocks, stage, memory, *job, plan, pieces));
    stage.flags = TRACE_RESUME;
    blocks = blocks_for(context, plan.short_joins + plan.long_joins * THREADS, THREADS, RESIDENT);
    return launch(context, plain, blocks, stage, memory, *job, plan, pieces);
}
