// The one kernel of all element-wise operations.
#include "meter.cuh"
#include "walk.cuh"

namespace {

// Deep turns keep the memory busier, but more of them meet the edge of a row.
constexpr int SHALLOW = 2, DEEP = 4, DEEP_ROW_BYTES = 4 << 20, RESIDENT_IN_ALL_WAVES = 60;

template <int Depth>
constexpr int RESIDENT = Depth == DEEP ? 2 : 3;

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

template <class T, int Depth>
__global__ __launch_bounds__(THREADS, RESIDENT<Depth>) void map(const __grid_constant__ trace about,
                                                                workspace *memory,
                                                                const map_job job,
                                                                const walk path) {
    rare_values rare;
    probe side(about, memory, rare);
    meter<T> out_health(0), x_health(1), y_health(2);
    walker<T, Depth> own(path);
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

template <int Depth>
warplog_status launch_map(warplog_context *context, const trace &about, const map_job &job) {
    // With one input, a block has too few loads under way to make up for its start and its end.
    int waves = job.x.is_scalar || job.y.is_scalar ? 1 : RESIDENT_IN_ALL_WAVES / RESIDENT<Depth>;
    walk path(context, job.size, Depth, RESIDENT<Depth>, waves, &job.out);
    return launch(context, job.size.type == WARPLOG_F64 ? map<double, Depth> : map<float, Depth>,
                  {path.blocks, merging_bytes(3)}, about, state_of(context)->memory, job, path);
}

} // namespace

warplog_status gpu_map(warplog_context *context, const trace *about, const map_job *job) {
    bool is_deep = job->size.cols * warplog_element_bytes(job->size.type) >= DEEP_ROW_BYTES;
    return is_deep ? launch_map<DEEP>(context, *about, *job)
                   : launch_map<SHALLOW>(context, *about, *job);
}
