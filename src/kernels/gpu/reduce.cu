// The kernels of reductions: one adds up terms, and one takes its result from an operand's tally.
#include "tracing.cuh"
#include "walk.cuh"

#include "kernels/reduction.h"

namespace {

constexpr int DEPTH = 4, PAIRS = DEPTH / 2, RESIDENT = 4;

// The terms of a p-norm. They have a kernel of their own, since pow takes many registers.
__device__ __noinline__ double power_term(double x, const reduce_job *job) {
    return pow(fabs(x) / scalar_double(&job->largest), job->p);
}

// Where the result is sure to be finite, a thread works it out while another reserves its record.
template <class Reporter>
__device__ __forceinline__ void conclude(Reporter &last, const reduce_job &job) {
    last.collect([] { return false; });
    bool is_sure = last.is_on && !count_on(merged.ticket, FENCED) && job.op != REDUCE_NORM_P &&
                   !last.record.scalar_slots && fabs(merged.all.sum) <= FLT_MAX &&
                   merged.all.of[1].squares <= FLT_MAX;
    bool knows_from = false;
    if (threadIdx.x == 32) {
        knows_from = reduce_conclude(&job, &merged.all, last.is_on);
        if (is_sure) operand_set_health(&block.record.operands[0], &merged.all.of[0]);
    }
    if (threadIdx.x == 0 && is_sure) {
        last.clean.frame.request();
        last.clean.frame.reserve();
    }
    knows_from = __syncthreads_or(knows_from);
    if (is_sure)
        last.write_clean();
    else if (last.is_on)
        report(knows_from);
}

template <class T, bool Powers>
__global__ __launch_bounds__(THREADS, RESIDENT) void add_up(const __grid_constant__ op_record about,
                                                            workspace *memory,
                                                            const __grid_constant__ reduce_job job,
                                                            const walk path) {
    totals rare;
    reporter<1, 2, 1> last{about, memory, rare};
    if (last.is_this_block()) return conclude(last, job);
    tracing trace(last);
    thread_tally<T> x_health(1), y_health(2);
    walker<T, PAIRS> own(path);
    trace.start();
    double sum = 0;
    own.run([&](auto at) {
        auto x = at.load_any(job.x), y = at.load_any(job.y);
        if (Powers) {
#pragma unroll
            for (int j = 0; j < x.SIZE; ++j)
                if (at.has(j)) sum += power_term(x.at[j], &job);
        } else if (job.op == REDUCE_DOT) {
#pragma unroll
            for (int j = 0; j < x.SIZE; ++j)
                if (at.has(j)) sum = fma((double)x.at[j], (double)y.at[j], sum);
        } else {
#pragma unroll
            for (T element : x.at) sum += job.op == REDUCE_SUM ? element : fabs(element);
        }
        if (!trace.is_on) return;
        if (!job.x.is_scalar) x_health.add(trace, x.at, at.indices(), at.present);
        if (!Powers && !job.y.is_scalar) y_health.add(trace, y.at, at.indices(), at.present);
    });
    trace.finish_reduction<1>(sum, x_health, y_health);
}

template <class T>
__global__ __launch_bounds__(THREADS,
                             RESIDENT) void tally_norms(const __grid_constant__ op_record about,
                                                        workspace *memory,
                                                        const __grid_constant__ reduce_job job,
                                                        const walk path) {
    totals rare;
    reporter<1, 1> last{about, memory, rare};
    if (last.is_this_block()) return conclude(last, job);
    tracing trace(last);
    thread_tally<T> health(1);
    walker<T, DEPTH> own(path);
    trace.start();
    own.run([&](auto at) { health.add(trace, at.load(job.x).at, at.indices(), at.present); });
    trace.finish_reduction<0>(0, health);
}

template <class T>
auto kernel_for(reduce_op op) {
    return op < REDUCE_NORM_P    ? add_up<T, false>
           : op == REDUCE_NORM_P ? add_up<T, true>
                                 : tally_norms<T>;
}

} // namespace

warplog_status gpu_reduce(warplog_context *context, const op_record *about, const reduce_job *job) {
    bool adds = job->op < REDUCE_NORM_2;
    auto kernel =
        job->size.type == WARPLOG_F64 ? kernel_for<double>(job->op) : kernel_for<float>(job->op);
    walk path(context, job->size, adds ? PAIRS : DEPTH, RESIDENT, 1, nullptr);
    return launch_traced(context, kernel, {path.blocks, merging_bytes(adds ? 2 : 1, adds)}, *about,
                         *job, path);
}
