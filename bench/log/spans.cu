// What spans and sites cost a wgmma GEMM, beside printf, and what a span costs a lone warp.
#include <warplog/reader.h>

#include <algorithm>
#include <dlfcn.h>
#include <numeric>
#include <string>
#include <support/table.h>
#include <unistd.h>
#include <vector>
#if HAS_CUBLAS
#include <cublas_v2.h>
#endif

#include "gemm.cuh"
#include "logs.h"

constexpr int LARGEST = 8192;

static __nv_bfloat16 *a, *b, *c;
static int processors;

static void require(cudaError_t error) {
    table_require(error == cudaSuccess, cudaGetErrorString(error));
}

__global__ void fill_random(__nv_bfloat16 *to, unsigned seed) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = __float2bfloat16(2 * random_float(2 * i + seed) - 1);
}

// Each thread works out one element in the plain way.
__global__ void count_wrong(const __nv_bfloat16 *left, const __nv_bfloat16 *right,
                            const __nv_bfloat16 *product, int size, unsigned *wrong) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    size_t row = random_float(2 * i) * size, column = random_float(2 * i + 1) * size;
    float sum = 0;
    for (int k = 0; k < size; ++k)
        sum += __bfloat162float(left[row * size + k]) * __bfloat162float(right[column * size + k]);
    if (!(fabsf(__bfloat162float(product[row * size + column]) - sum) < 0.02f + fabsf(sum) / 128))
        atomicAdd(wrong, 1);
}

static CUtensorMap map_of(__nv_bfloat16 *matrix, int size, cuuint32_t rows) {
    static auto encode = (decltype(cuTensorMapEncodeTiled) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW),
                                                                   "cuTensorMapEncodeTiled");
    CUtensorMap map;
    cuuint64_t extents[] = {(cuuint64_t)size, (cuuint64_t)size}, pitch_bytes = 2ull * size;
    cuuint32_t box[] = {DEPTH, rows}, steps[] = {1, 1};
    table_require(encode && !encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix, extents,
                                    &pitch_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                    CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                  "a tensor map");
    return map;
}

struct variant {
    const char *name;
    void (*launch)(const gemm_problem &);
    // While a log is open, of each warp that multiplies.
    int records_a_tile, records_at_end = 0;
};

template <probe PROBE>
static void launch_gemm(const gemm_problem &problem) {
    require(cudaFuncSetAttribute(gemm<PROBE>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 GEMM_SHARED_BYTES));
    gemm<PROBE><<<processors, GEMM_THREADS, GEMM_SHARED_BYTES>>>(problem);
}

static void check_product(const variant &of, const gemm_problem &problem) {
    static unsigned *wrong;
    if (!wrong) require(cudaMallocHost(&wrong, sizeof *wrong));
    *wrong = 0;
    require(cudaMemset(c, 0xff, 2ull * problem.size * problem.size));
    of.launch(problem);
    count_wrong<<<64, 256>>>(a, b, c, problem.size, wrong);
    require(cudaDeviceSynchronize());
    table_require(*wrong == 0, "the product");
}

static double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

static void require_records(uint64_t records) {
    const char *path = log_path();
    warplog_reader *reader;
    require_ok(warplog_close());
    require_ok(warplog_reader_open(&path, 1, &reader));
    bool right =
        warplog_reader_is_whole(reader) && warplog_reader_totals(reader).records == records;
    warplog_reader_close(reader);
    unlink(path);
    table_require(right, "the records in the log");
}

// `in_bursts` is for more records than a collector can take without a rest: each round is flushed.
enum class logging { off, on, in_bursts };

// The clock follows the power drawn, so the variants take turns launch by launch, and each is
// compared with the first in the same round.
static void compare(int size, logging mode, const std::vector<variant> &variants) {
    const bool logs = mode != logging::off, rests = mode == logging::in_bursts;
    const gemm_problem problem = {map_of(a, size, SIDE), map_of(b, size, SIDE),
                                  map_of(c, size, WARP_ROWS), size, -1};
    const int rounds = rests ? 21 : size == LARGEST ? 101 : 401, count = (int)variants.size();
    std::vector<cudaEvent_t> marks(rounds * (count + 1));
    for (cudaEvent_t &mark : marks) require(cudaEventCreate(&mark));
    if (logs) open_log(nullptr);
    uint64_t records = 0;
    for (const variant &each : variants) {
        check_product(each, problem);
        records += (rounds + 1ull) * (each.records_a_tile * 8 * problem.tiles() +
                                      each.records_at_end * 8 * processors);
    }
    for (int round = 0; round < rounds; ++round) {
        if (rests) {
            require_ok(warplog_flush());
            variants[0].launch(problem); // hides the next launch's latency
        }
        cudaEvent_t *mark = &marks[round * (count + 1)];
        cudaEventRecord(*mark);
        for (int i = 0; i < count; ++i) {
            variants[(i + round) % count].launch(problem);
            cudaEventRecord(*++mark);
        }
    }
    require(cudaDeviceSynchronize());
    if (logs) require_records(records);

    auto microseconds = [&](int round, int which) {
        int i = round * (count + 1) + (which + count - round % count) % count;
        float ms;
        require(cudaEventElapsedTime(&ms, marks[i], marks[i + 1]));
        return 1e3 * ms;
    };
    std::vector<double> plain(rounds), ratios(rounds);
    for (int round = 0; round < rounds; ++round) plain[round] = microseconds(round, 0);
    for (int which = 1; which < count; ++which) {
        for (int round = 0; round < rounds; ++round)
            ratios[round] = microseconds(round, which) / plain[round];
        std::string name = "GEMM " + std::to_string(size) + ", " + variants[which].name;
        table_print({name.c_str(), "us", median(ratios) * median(plain), variants[0].name,
                     median(plain), 0, true});
    }
    for (cudaEvent_t mark : marks) cudaEventDestroy(mark);
}

static void time_spans(int size) {
    compare(size, logging::on,
            {{"no site", launch_gemm<probe::none>, 0},
             {"four spans a tile", launch_gemm<probe::spans>, 4},
             {"two sums in the loop", launch_gemm<probe::sums>, 0, 2}});
}

static void time_sites(int size) {
    const variant plain = {"no site", launch_gemm<probe::none>, 0};
    compare(size, logging::off,
            {plain,
             {"site in the loop, off", launch_gemm<probe::site_in_loop>, 0},
             {"printf in the loop, never run", launch_gemm<probe::printf_in_loop>, 0},
             {"site after the loop, off", launch_gemm<probe::site_after>, 0},
             {"printf after the loop, never run", launch_gemm<probe::printf_after>, 0},
             {"four spans a tile, off", launch_gemm<probe::spans>, 0},
             {"two sums in the loop, off", launch_gemm<probe::sums>, 0}});
    compare(size, logging::on,
            {plain, {"site after the loop, every thread", launch_gemm<probe::site_after>, 32}});
}

// At the larger size, one launch would overfill the ring.
static void time_steps(int size) {
    compare(size, logging::in_bursts,
            {{"no site", launch_gemm<probe::none>, 0},
             {"each k-tile, a lane of each warp", launch_gemm<probe::lane_in_loop>, size / DEPTH},
             {"each k-tile, every thread", launch_gemm<probe::site_in_loop>, 32 * size / DEPTH},
             {"each k-tile, an append buffer", launch_gemm<probe::append_in_loop>, 0}});
}

#if HAS_CUBLAS
static void launch_cublas(const gemm_problem &problem) {
    static cublasHandle_t handle;
    if (!handle) cublasCreate(&handle);
    float one = 1, zero = 0;
    int n = problem.size;
    cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, b, CUDA_R_16BF, n, a, CUDA_R_16BF,
                 n, &zero, c, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// A slow GEMM would hide what its sites cost.
static void time_against_cublas(int size) {
    compare(size, logging::off,
            {{"cuBLAS", launch_cublas, 0}, {"no site", launch_gemm<probe::none>, 0}});
}
#endif

constexpr int LAPS = 1000;

enum class lap { record, span, sum, append };

template <lap LAP>
__global__ void count_cycles(double *cycles) {
    WARPLOG_SPAN_SUM(summed);
    long long began = 0;
#pragma unroll 1
    for (int i = -1; i < LAPS; ++i) {
        if (i == 0) began = clock64();
        if (LAP == lap::record && threadIdx.x == 0) WARPLOG_INFO("mark", i);
        if (LAP == lap::append && threadIdx.x == 0) append({i, 0});
        if (LAP == lap::span) {
            WARPLOG_SPAN_BEGIN(single);
            WARPLOG_SPAN_END(single);
        }
        if (LAP == lap::sum) {
            WARPLOG_SPAN_SUM_BEGIN(summed);
            WARPLOG_SPAN_SUM_END(summed);
        }
    }
    cycles[blockIdx.x] = (double)(clock64() - began) / LAPS;
    if (LAP == lap::sum) WARPLOG_SPAN_SUM_WRITE(summed);
}

// What the log says of the empty spans of count_cycles.
static double empty_span_cycles() {
    const char *path = log_path();
    warplog_reader *reader;
    warplog_cursor *cursor;
    warplog_query query = {};
    query.events = "single";
    require_ok(warplog_flush());
    require_ok(warplog_reader_open(&path, 1, &reader));
    require_ok(warplog_cursor_open(reader, &query, &cursor));
    std::vector<double> cycles;
    for (warplog_record record; warplog_cursor_next(cursor, &record);)
        cycles.push_back(*(const uint64_t *)warplog_record_find(&record, "cycles").data);
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    table_require(cycles.size() == WARPLOG_MAX_SHARDS * (LAPS + 1), "the empty spans");
    return median(cycles);
}

// The mean over warps that each have an SM and a shard to themselves.
template <lap LAP>
static double lone_warp_cycles() {
    static double *cycles;
    if (!cycles) require(cudaMallocHost(&cycles, WARPLOG_MAX_SHARDS * sizeof *cycles));
    count_cycles<LAP><<<WARPLOG_MAX_SHARDS, 32>>>(cycles);
    require(cudaDeviceSynchronize());
    return std::accumulate(cycles, cycles + WARPLOG_MAX_SHARDS, 0.0) / WARPLOG_MAX_SHARDS;
}

static void time_lone_warp() {
    open_log(nullptr);
    double append = lone_warp_cycles<lap::append>(), record = lone_warp_cycles<lap::record>(),
           span = lone_warp_cycles<lap::span>(), sum = lone_warp_cycles<lap::sum>();
    table_print({"what an empty span reads", "cycles", empty_span_cycles(), nullptr, 0, 0, true});
    require_records(WARPLOG_MAX_SHARDS * (2 * (LAPS + 1) + 1));
    table_print({"a record, to its warp", "cycles", record, "append buffer", append, 0, true});
    table_print({"a span, to its warp", "cycles", span, "append buffer", append, 0, true});
    table_print({"a stretch of a sum, with its loop", "cycles", sum, nullptr, 0, 0, true});
}

int main(int argc, char **argv) {
    int major = 0;
    if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) || major != 9)
        return fputs("skipped: no Hopper GPU\n", stderr), 77;
    table_begin(argc, argv);
    require(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    for (__nv_bfloat16 **matrix : {&a, &b, &c})
        require(cudaMalloc(matrix, 2ull * LARGEST * LARGEST));
    fill_random<<<LARGEST * LARGEST / 256, 256>>>(a, 0);
    fill_random<<<LARGEST * LARGEST / 256, 256>>>(b, 1);
    if (table_wants("warp")) time_lone_warp();
    if (table_wants("steps")) time_steps(4096);
    for (int size : {4096, LARGEST}) {
#if HAS_CUBLAS
        if (table_wants("cublas")) time_against_cublas(size);
#endif
        if (table_wants("spans")) time_spans(size);
        if (table_wants("sites")) time_sites(size);
    }
}
