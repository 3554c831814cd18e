// The one kernel of all element-wise operations.
#include "meter.cuh"
#include "packs.cuh"

namespace {

constexpr int DEPTH = 2, RESIDENT = 4, WAVES = 8;

template <class T>
__device__ __forceinline__ pack<T> apply(warplog_map_op op, T a, const pack<T> &xs, T b,
                                         const pack<T> &ys) {
    pack<T> out = xs;
    switch (op) {
#define MAP_CASE(tag, name, inputs, scalar, value)            \
    case WARPLOG_MAP_##tag:                                   \
        _Pragma("unroll") for (int j = 0; j < PACK<T>; ++j) { \
            [[maybe_unused]] T x = xs.at[j], y = ys.at[j];    \
            out.at[j] = (value);                              \
        }                                                     \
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
    T a = scalar_of<T>(job.a), b = scalar_of<T>(job.b);
    T x_value = job.x.is_scalar ? scalar_of<T>(job.x) : 0;
    T y_value = job.y.is_scalar ? scalar_of<T>(job.y) : 0;
    for_each_share<T>(path, [&](auto own) {
        uint4 x_bits[DEPTH], y_bits[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            x_bits[i] = own.load(job.x, i, x_value);
            y_bits[i] = own.load(job.y, i, y_value);
        }
#pragma unroll
        for (int i = 0; i < DEPTH; ++i) {
            int valid = own.valid(i);
            pack<T> x(x_bits[i]), y(y_bits[i]), out = apply(job.op, a, x, b, y);
            own.store(job.out, i, out);
            if (!side.traced) continue;
#pragma unroll
            for (int j = 0; j < PACK<T>; ++j) out.at[j] = j < valid ? out.at[j] : 0;
            out_health.add(side, out.at, valid, own.indices(i), [&](int j) {
                rare.from[0] = x.at[j];
                rare.from[1] = y.at[j];
            });
            if (!job.x.is_scalar) x_health.add(side, x.at, valid, own.indices(i));
            if (!job.y.is_scalar) y_health.add(side, y.at, valid, own.indices(i));
        }
    });
    x_health.add_scalar(side, x_value, job.x.is_scalar && path.rows);
    y_health.add_scalar(side, y_value, job.y.is_scalar && path.rows);
    if (!side.finish(out_health, x_health, y_health)) return;
    if (about.input_count == 3 && threadIdx.x == 0)
        tally_add_one(&block.all.as.of[3], block.from[2] = job.records_b ? b : a, sizeof(T) == 8,
                      0);
    report(memory, &about, about.input_count, 3);
}

} // namespace

warplog_status gpu_map(warplog_context *context, const trace *about, const map_job *job) {
    walk path(context, job->size, DEPTH, RESIDENT, WAVES, {job->out, job->x, job->y});
    return launch(context, job->size.type == WARPLOG_F64 ? map<double> : map<float>, path.blocks,
                  *about, state_of(context)->memory, *job, path);
}
