// y = alpha A x + beta y.
#include "panels.cuh"
#include "tracing.cuh"

#include "kernels/structure_steps.h"

namespace {

// The reporter does this alone: the log could not take the rows much faster, and a site in the
// product's loop would cost it registers.
__device__ __noinline__ void log_rows(warplog_u32 context, warplog_u64 sequence,
                                      const spmv_job *job, warplog_index rows) {
    for (warplog_index row = threadIdx.x; row < rows; row += THREADS) {
        double value = region_element(&job->y, job->a.is_double, row, 0);
        LIBRARY_RECORD(WARPLOG_LEVEL_TRACE, "spmv.row", context, sequence, row, value);
    }
}

// Element i of x is tallied with row i, when it is likely to be in the cache.
template <class T, bool MayReadY>
struct product_sink {
    struct inputs {
        T x, y;
    };

    tracing &trace;
    const spmv_job &job;
    warplog_index cols;
    T alpha = 0, beta = 0;
    bool reads_y = false;
    thread_tally<T> out_health{0}, a_health{1}, x_health{2}, y_health{3};

    __device__ __forceinline__ T *y(warplog_index row) const {
        return reinterpret_cast<T *>(job.y.data + row * job.y.pitch_bytes);
    }

    __device__ __forceinline__ unsigned blocks() const {
        return working_blocks();
    }

    __device__ __forceinline__ void start() {
        trace.start();
        alpha = scalar_of<T>(job.alpha);
        beta = MayReadY ? scalar_of<T>(job.beta) : 0;
        reads_y = beta != 0;
    }

    __device__ __forceinline__ bool sees_entries() const {
        return trace.is_on;
    }

    template <int N, class Places>
    __device__ __forceinline__ void entries(const T (&values)[N], Places at) {
        a_health.add(trace, values, at);
    }

    __device__ __forceinline__ inputs fetch(warplog_index row) const {
        return {trace.is_on && row < cols ? static_cast<const T *>(job.x)[row] : 0,
                reads_y ? *y(row) : 0};
    }

    __device__ __forceinline__ void row(warplog_index row, T sum, inputs old) {
        // Doubles are read anew, which leaves their registers to the product.
        T a = sizeof(T) == 8 ? scalar_of<T>(job.alpha) : alpha,
          b = sizeof(T) == 8 ? scalar_of<T>(job.beta) : beta;
        T out = reads_y ? fma(a, sum, b * old.y) : a * sum;
        *y(row) = out;
        if (!trace.is_on) return;
        out_health.add(trace, {out}, row, 1, [&](bad_elements) {
            if (row == bad_index(first_bad(&trace.room.of[0]))) trace.room.bad_from[2] = old.y;
        });
        if (row < cols) x_health.add(trace, {old.x}, row);
        if (reads_y) y_health.add(trace, {old.y}, row);
    }

    // The elements of x that no row stands beside.
    __device__ __forceinline__ void tally_rest(warplog_index rows) {
        constexpr int DEPTH = 8;
        warplog_index step = working_threads();
        for (warplog_index first = rows + grid_thread(); first < cols; first += DEPTH * step) {
            places<1> index = {first, step};
            T values[DEPTH];
            int valid = 0;
#pragma unroll
            for (int j = 0; j < DEPTH; ++j) {
                values[j] = index[j] < cols ? static_cast<const T *>(job.x)[index[j]] : 0;
                valid += index[j] < cols;
            }
            x_health.add(trace, values, index, (1 << valid) - 1);
        }
    }
};

struct term {
    double entry, factor;
    bool is_bad;
};

__device__ term term_of(const spmv_job *job, warplog_index entry, warplog_index element) {
    bool is_double = job->a.is_double;
    warplog_index elements = job->transposed ? job->a.rows : job->a.cols;
    double value = load_real(job->a.values, is_double, entry);
    double factor = is_below(element, elements) ? load_real(job->x, is_double, element) : 0;
    return {value, factor, !(fabs(value * factor) <= (is_double ? DBL_MAX : (double)FLT_MAX))};
}

// These two find a row's first term that is not finite, or else its last.
__device__ term find_in_row(const spmv_job *job, const sparse_plan *plan, warplog_index row) {
    const csr_arrays *a = &plan->a;
    auto at = [=](warplog_index k) {
        return term_of(job, plan->order ? load_index(plan->order, a->is_wide, k) : k,
                       csr_column(a, k));
    };
    warplog_index begin = csr_offset(a, row), end = csr_offset(a, row + 1);
    warplog_index found = find_first(begin, end, [=](warplog_index k) { return at(k).is_bad; });
    return begin < end ? at(found < 0 ? end - 1 : found) : term{};
}

// Only the entries that went into a bad partial sum are searched, or into the last.
__device__ term find_in_partial_sums(const spmv_job *job, const sparse_plan *plan,
                                     const void *partials, warplog_index column) {
    const csr_arrays *a = &job->a, *sums = &plan->a;
    const term_list &list = plan->terms;
    // Each warp's partial sums are as a row of these.
    csr_arrays by_warp = {};
    by_warp.offsets = list.first_partials;
    by_warp.is_wide = true;
    by_warp.nnz = list.partial_count;
    auto at = [=](warplog_index k) { return term_of(job, k, csr_row_of(a, k, 0, a->rows - 1)); };
    warplog_index end = csr_offset(sums, column + 1), size = THREADS * list.steps;
    for (warplog_index i = csr_offset(sums, column); i < end; ++i) {
        i = find_first(i, end, [=](warplog_index k) {
            return k + 1 == end ||
                   !is_finite(load_real(partials, a->is_double, csr_column(sums, k)));
        });
        warplog_index warp = csr_row_of(&by_warp, csr_column(sums, i), 0, list.blocks * WARPS - 1);
        warplog_index first = warp / WARPS * size, count = smaller(size, a->nnz - first);
        // The entries are gone through forwards, and those of the last sum then backwards.
        auto entry = [=](warplog_index k) { return first + (k < count ? k : 2 * count - 1 - k); };
        __syncthreads();
        warplog_index found = find_first(0, i + 1 == end ? 2 * count : count, [=](warplog_index k) {
            return csr_column(a, entry(k)) == column && (k >= count || at(entry(k)).is_bad);
        });
        if (found >= 0) return at(entry(found));
        __syncthreads();
    }
    return {};
}

// Notes the term that spoils a bad row, and returns whether the cause is known.
__device__ __noinline__ bool explain(const spmv_job *job, const sparse_plan *plan, double *pieces,
                                     warplog_index row) {
    term found = plan->terms.cells
                     ? find_in_partial_sums(job, plan, partials_after(pieces, *plan), row)
                     : find_in_row(job, plan, row);
    bool known =
        found.is_bad || !is_finite(merged.all.bad_from[2]) || has_bad_scalar(&block.record);
    if (threadIdx.x == 0) {
        merged.all.bad_from[0] = found.entry;
        merged.all.bad_from[1] = found.factor;
    }
    __syncthreads();
    return known;
}

// Whether beta is in memory and turns out to be 0. It is the last input.
__device__ __forceinline__ bool leaves_y_unread(const spmv_job &job) {
    return job.beta.data && block.record.scalars[block.record.input_count] == 0;
}

RARELY void report_product(const spmv_job *job, const sparse_plan *plan, double *pieces,
                           bool logs_rows) {
    if (logs_rows) log_rows(block.record.header.context, block.sequence, job, plan->a.rows);
    if (__syncthreads_or(leaves_y_unread(*job)) && threadIdx.x == 0)
        record_drop_input(&block.record, 3);
    __syncthreads();
    warplog_index bad = bad_index(first_bad(&merged.all.of[0]));
    report(bad >= 0 && explain(job, plan, pieces, bad));
}

// How a kernel comes by a row's terms.
enum product_path { BY_TILES, BY_TRANSPOSED_TILES, BY_PANELS, FROM_PARTIAL_SUMS };

// Where the plan has pieces, a second launch joins them. One that starts from partial sums is a
// second launch itself, and finds its pieces added up.
template <class T, product_path Path, bool MayReadY>
__global__ __launch_bounds__(THREADS,
                             PRODUCT_RESIDENT) void spmv(const __grid_constant__ op_record about,
                                                         workspace *memory,
                                                         const __grid_constant__ spmv_job job,
                                                         const __grid_constant__ sparse_plan plan,
                                                         double *pieces) {
    totals rare;
    reporter<0, MayReadY ? 4 : 3> last{about, memory, rare};
    if (last.is_this_block()) {
        if (last.finish([&] { return !(MayReadY && leaves_y_unread(job)); }))
            report_product(&job, &plan, pieces,
                           count_on(merged.ticket, FENCED) == count_on(merged.ticket, 1) &&
                               WARPLOG_ENABLED(WARPLOG_LEVEL_TRACE));
        return;
    }
    tracing trace(last);
    product_sink<T, MayReadY> sink{trace, job,
                                   Path == FROM_PARTIAL_SUMS ? job.a.rows : plan.a.cols};
    if (Path == BY_TILES && about.earlier_blocks) {
        sink.start();
        join_pieces<T>(plan, pieces, sink);
    } else {
        auto *values = static_cast<const T *>(job.a.values), *x = static_cast<const T *>(job.x);
        if constexpr (Path == FROM_PARTIAL_SUMS) {
            auto *partials = static_cast<const T *>(partials_after(pieces, plan));
            multiply_panels<false, true, T>(plan, 0, plan.first_piece, nullptr, partials, nullptr,
                                            sink);
            join_pieces<T>(plan, pieces, sink);
        } else if constexpr (Path == BY_PANELS) {
            multiply_panels<true, sizeof(T) == 4>(plan, 0, plan.tile_count, values, x, pieces,
                                                  sink);
        } else {
            multiply_tiles<Path == BY_TRANSPOSED_TILES>(plan, values, x, pieces, sink);
        }
        if (trace.is_on) sink.tally_rest(plan.a.rows);
    }
    // The barrier also frees the cells for merging.
    bool logs_rows = trace.logs_elements();
    if constexpr (MayReadY)
        trace.finish(logs_rows, sink.out_health, sink.a_health, sink.x_health, sink.y_health);
    else
        trace.finish(logs_rows, sink.out_health, sink.a_health, sink.x_health);
}

template <product_path Path>
auto spmv_for(bool is_double, bool may_read_y) {
    return may_read_y ? (is_double ? spmv<double, Path, true> : spmv<float, Path, true>)
                      : (is_double ? spmv<double, Path, false> : spmv<float, Path, false>);
}

} // namespace

warplog_status gpu_spmv(warplog_context *context, const op_record *about, const spmv_job *job) {
    const sparse_plan &plan = *job->plan;
    bool is_double = job->a.is_double, may_read_y = may_read_output(*job);
    auto plain = spmv_for<BY_TILES>(is_double, may_read_y);
    auto kernel = plan.terms.cells      ? spmv_for<FROM_PARTIAL_SUMS>(is_double, may_read_y)
                  : plan.panels.entries ? spmv_for<BY_PANELS>(is_double, may_read_y)
                  : plan.order          ? spmv_for<BY_TRANSPOSED_TILES>(is_double, may_read_y)
                                        : plain;
    warplog_index rest =
        ((job->transposed ? job->a.rows : job->a.cols) - plan.a.rows) / (32 * plan.steps);
    // A transpose's tiles read the same lines of values, if they stay close in time.
    int blocks = workers_for(context, std::max(plan.tile_count, rest), WARPS, PRODUCT_RESIDENT,
                             plan.order ? 10 : 1, 2);
    size_t cells = merging_bytes(may_read_y ? 4 : 3);
    TRY(cells_for(context, plan, kernel, &cells));
    double *pieces;
    TRY(pieces_for(context, plan, &pieces));
    if (!pieces) return launch_traced(context, kernel, {blocks, cells}, *about, *job, plan, pieces);

    op_record stage = *about;
    stage.mode |= RECORD_HOLD;
    if (plan.terms.cells) {
        TRY(gpu_partial_sums(context, stage, *job, pieces, &stage.earlier_blocks));
        stage.mode = about->mode;
        return launch_traced(context, kernel, {blocks, cells}, stage, *job, plan, pieces);
    }
    TRY(launch_traced(context, kernel, {blocks, cells}, stage, *job, plan, pieces));
    stage.mode = about->mode;
    stage.earlier_blocks = blocks;
    blocks = workers_for(context, plan.short_joins + plan.long_joins * THREADS, THREADS,
                         PRODUCT_RESIDENT);
    return launch_traced(context, plain, {blocks, merging_bytes(may_read_y ? 4 : 3)}, stage, *job,
                         plan, pieces);
}
