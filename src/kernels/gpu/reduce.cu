// The one kernel of all reductions, and its lighter twin that only takes an operand's health.
#include "meter.cuh"
#include "walk.cuh"

namespace {

constexpr int DEPTH = 4, PAIRS = DEPTH / 2, RESIDENT = 4;

// The terms of a p-norm. They have a kernel of their own, since pow takes many registers.
__device__ __noinline__ double power_term(double x, const reduce_job *job) {
    return pow(fabs(x) / scalar_double(&job->largest), job->p);
}

// For the last block. Where the result is sure to be finite, the warp that goes on to its health
// works it out while room for the record is being reserved.
__device__ __forceinline__ void conclude(const probe &side, const reduce_job &job) {
    const tally *of = block.all.as.of;
    bool is_sure = job.op != REDUCE_NORM_P && fabs(block.all.as.sum) <= FLT_MAX &&
                   of[1].squares <= FLT_MAX && of[1].huge_squares == 0 &&
                   (of[1].first_bad & of[2].first_bad) == NO_BAD_KEY;
    int from_count = 0;
    if (threadIdx.x == HEALTH_THREAD)
        from_count = reduce_conclude(&job, &block.all, side.traced, block.from);
    if (!side.traced) return;
    __syncwarp();
    if (!is_sure) from_count = __syncthreads_or(from_count) ? 2 : 0;
    report(side.memory, side.about.input_count, from_count);
}

template <class T, bool Powers>
__global__ __launch_bounds__(THREADS, RESIDENT) void add_up(const __grid_constant__ trace about,
                                                            workspace *memory,
                                                            const __grid_constant__ reduce_job job,
                                                            const walk path) {
    rare_values rare;
    probe side(about, memory, rare);
    meter<T> x_health(1), y_health(2);
    walker<T, PAIRS> own(path);
    side.start();
    T x_value = job.x.is_scalar ? scalar_of<T>(job.x) : 0;
    T y_value = job.y.is_scalar ? scalar_of<T>(job.y) : 0;
    double sum = 0;
    own.run([&](auto at) {
        auto x = at.load(job.x, x_value), y = at.load(job.y, y_value);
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
        if (!side.traced) return;
        if (!job.x.is_scalar) x_health.add(side, x.at, at.indices(), at.present);
        if (!Powers && !job.y.is_scalar) y_health.add(side, y.at, at.indices(), at.present);
    });
    if (!side.merge(sum, side.traced, x_health, y_health)) return;
    if (side.traced && path.rows && job.x.is_scalar) tally_scalar(1, x_value);
    if (side.traced && path.rows && job.y.is_scalar && about.input_count == 2)
        tally_scalar(2, y_value);
    conclude(side, job);
}

template <class T>
__global__ __launch_bounds__(THREADS, RESIDENT) void survey(const __grid_constant__ trace about,
                                                            workspace *memory,
                                                            const __grid_constant__ reduce_job job,
                                                            const walk path) {
    rare_values rare;
    probe side(about, memory, rare);
    meter<T> health(job.slot);
    bool has_result = job.op != REDUCE_SURVEY;
    walker<T, sizeof(T) == 1 ? PAIRS : DEPTH> own(path);
    side.start();
    if (!side.traced && !has_result) return pass_by(memory, about.flags);
    own.run([&](auto at) { health.add(side, at.load(job.x).at, at.indices(), at.present); });
    if (!side.merge(0, true, health) || (!has_result && !side.is_due())) return;
    if (has_result)
        conclude(side, job);
    else
        report(memory, about.input_count, 0);
}

} // namespace

warplog_status gpu_reduce(warplog_context *context, const trace *about, const reduce_job *job) {
    warplog_element type = job->size.type;
    bool adds = job->op != REDUCE_SURVEY && job->op < REDUCE_NORM_2;
    auto kernel = type == WARPLOG_F64    ? (adds ? add_up<double, false> : survey<double>)
                  : type == WARPLOG_F32  ? (adds ? add_up<float, false> : survey<float>)
                  : type == WARPLOG_F16  ? survey<__half>
                  : type == WARPLOG_BF16 ? survey<__nv_bfloat16>
                                         : survey<unsigned char>;
    if (job->op == REDUCE_NORM_P)
        kernel = type == WARPLOG_F64 ? add_up<double, true> : add_up<float, true>;
    walk path(context, job->size, adds || warplog_element_bytes(type) == 1 ? PAIRS : DEPTH,
              RESIDENT, 1, job->op == REDUCE_SURVEY ? &job->x : nullptr);
    return launch(context, kernel, {path.blocks, merging_bytes(adds ? 2 : 1)}, *about,
                  state_of(context)->memory, *job, path);
}
