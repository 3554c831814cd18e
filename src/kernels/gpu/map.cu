// The one kernel of all element-wise operations.
#include "meter.cuh"
#include "walk.cuh"

namespace {

constexpr int DEPTH = 2, RESIDENT = 3, WAVES = 20;

template <class T, class Pack>
__device__ __forceinline__ Pack apply(warplog_map_op op, T a, const Pack &xs, T b, const Pack &ys) {
    Pack out = xs;
    switch (op) {
#define MAP_CASE(tag, name, inputs, scalar, value)               \
    case WARPLOG_MAP_##tag:                                      \
        _Pragma("unroll") for (int j = 0; j < Pack::SIZE; ++j) { \
            [[maybe_unused]] T x = xs.at[j], y = ys.at[j];       \
            out.at[j] = (value);                                 \
        }                                                        \
        break;
        WARPLOG_MAP_TABLE(MAP_CASE)
    default:
        break;
    }
    return out;
}

template <class T>
__global__ __launch_bounds__(THREADS, RESIDENT) void map(const __grid_constant__ trace about,
                                                         workspace *memory, const map_job job,
                                                         const walk path) {
    rare_values rare;
    probe side(about, memory, rare);
    meter<T> out_health(0), x_health(1), y_health(2);
    walker<T, DEPTH> own(path);
    side.start();
    T a = scalar_of<T>(job.a), b = scalar_of<T>(job.b);
    T x_value = job.x.is_scalar ? scalar_of<T>(job.x) : 0;
    T y_value = job.y.is_scalar ? scalar_of<T>(job.y) : 0;
    own.run([&](auto at) {
        auto x = at.load(job.x, x_value), y = at.load(job.y, y_value),
             out = apply(job.op, a, x, b, y);
        at.store(job.out, out);
        if (!side.traced) return;
#pragma unroll
        for (int j = 0; j < out.SIZE; ++j) out.at[j] = at.has(j) ? out.at[j] : 0;
        out_health.add(side, out.at, at.indices(), at.present, [&](int j) {
            rare.from[0] = pick(x.at, j);
            rare.from[1] = pick(y.at, j);
        });
        if (!job.x.is_scalar) x_health.add(side, x.at, at.indices(), at.present);
        if (!job.y.is_scalar) y_health.add(side, y.at, at.indices(), at.present);
    });
    if (!side.finish(out_health, x_health, y_health)) return;
    if (path.rows && job.x.is_scalar) tally_scalar(1, x_value);
    if (path.rows && job.y.is_scalar) tally_scalar(2, y_value);
    if (about.input_count == 3) {
        T factor = job.records_b ? b : a;
        if (threadIdx.x == 2) block.from[2] = factor;
        tally_scalar(3, factor);
    }
    report(memory, about.input_count, 3);
}

} // namespace

warplog_status gpu_map(warplog_context *context, const trace *about, const map_job *job) {
    bool is_double = job->size.type == WARPLOG_F64;
    // With one input, a block has too few loads under way to make up for its start and its end.
    int waves = job->x.is_scalar || job->y.is_scalar ? 1 : WAVES;
    walk path(context, job->size, DEPTH, RESIDENT, waves, &job->out);
    return launch(context, is_double ? map<double> : map<float>, {path.blocks, merging_bytes(3)},
                  *about, state_of(context)->memory, *job, path);
}
