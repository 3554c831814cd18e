// Times the containers against cuBLAS, cuSPARSE and the memory's bandwidth. An argument that is no
// option picks the benchmarks whose names hold it.
#include "harness.cuh"

#include <cuda_fp16.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <unistd.h>
#include <vector>

warplog_context *gpu;
cudaStream_t stream;
cublasHandle_t blas;
cusparseHandle_t sparse;
double copy_bytes_per_us;
static std::vector<std::string> wanted;

void must_at(int status, const char *call) {
    if (status == 0) return;
    fprintf(stderr, "%s failed with %d; warplog's last error: %s\n", call, status,
            warplog_last_error());
    exit(1);
}

void must_be_near(const std::string &what, double error, double limit) {
    if (fabs(error) <= limit) return;
    fprintf(stderr, "%s is wrong by %g\n", what.c_str(), error);
    exit(1);
}

bool is_wanted(const std::string &name) {
    return wanted.empty() ||
           std::any_of(wanted.begin(), wanted.end(), [&](const std::string &part) {
               return name.find(part) != std::string::npos;
           });
}

static double time_batch_us(const std::function<void()> &call, int calls) {
    cudaEvent_t start, stop;
    float ms = 0;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&stop));
    MUST(cudaEventRecord(start, stream));
    for (int i = 0; i < calls; ++i) call();
    MUST(cudaEventRecord(stop, stream));
    MUST(cudaEventSynchronize(stop));
    MUST(cudaEventElapsedTime(&ms, start, stop));
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    return 1000.0 * ms / calls;
}

graph::graph(const std::function<void()> &call, int calls) {
    cudaGraph_t captured;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < calls; ++i) call();
    MUST(cudaStreamEndCapture(stream, &captured));
    MUST(cudaGraphInstantiateWithFlags(&ready, captured, 0));
    cudaGraphDestroy(captured);
}

double time_us(const std::function<void()> &call, launch_mode mode) {
    call();
    double once = time_batch_us(call, 1);
    if (mode == IN_GRAPH) {
        int calls = std::min((int)(1000 / once) + 1, 100);
        graph many(call, calls);
        return time_us([&] { many.replay(); }) / calls;
    }
    std::vector<double> times(once > 10000 ? 1 : 5);
    for (double &time : times) time = time_batch_us(call, (int)(3000 / once) + 1);
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

best_time time_best_us(const std::function<void()> &call) {
    double called = time_us(call), replayed = time_us(call, IN_GRAPH);
    return replayed < called ? best_time{replayed, IN_GRAPH} : best_time{called, CALLED};
}

timing time_both_us(const std::function<void()> &call, launch_mode mode) {
    timing times = {0, 0, mode};
    MUST(warplog_set_filter("debug"));
    times.traced = time_us(call, mode);
    MUST(warplog_set_filter("off"));
    times.untraced = time_us(call, mode);
    return times;
}

void print_rows(const std::string &name, timing ours, const char *baseline, double theirs,
                double bytes) {
    double floor = bytes / copy_bytes_per_us;
    std::string traced = name + (ours.mode == IN_GRAPH ? ", traced in a graph" : ", traced");
    table_print({traced.c_str(), "us", ours.traced, baseline, theirs, floor, true});
    table_print(
        {(name + ", tracing on").c_str(), "us", ours.traced, "off", ours.untraced, floor, true});
}

static __global__ void randomize(warplog_view x, unsigned long long seed) {
    warplog_index i = (warplog_index)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= x.rows) return;
    double value = uniform(seed + i) - 0.25;
    if (x.type == WARPLOG_F64) static_cast<double *>(x.data)[i] = value;
    if (x.type == WARPLOG_F32) static_cast<float *>(x.data)[i] = (float)value;
    if (x.type == WARPLOG_F16) static_cast<__half *>(x.data)[i] = value;
}

vector::vector(const char *name, warplog_element type, warplog_index count) {
    static unsigned long long seed;
    MUST(warplog_vector_create(gpu, name, type, count, &dense));
    view = warplog_dense_view(dense);
    randomize<<<count / 256 + 1, 256, 0, stream>>>(view, seed += 1ull << 40);
}

double element(warplog_view vector, warplog_index i) {
    double wide = 0;
    float narrow = 0;
    bool is_wide = vector.type == WARPLOG_F64;
    MUST(warplog_copy(gpu, warplog_slice(vector, i, 1),
                      is_wide ? warplog_wrap_vector("one", &wide, 1)
                              : warplog_wrap_vector("one", &narrow, 1)));
    return is_wide ? wide : narrow;
}

double relative_error(warplog_view found, warplog_view expected) {
    double error = 0, size = 0;
    MUST(warplog_subtract(gpu, found, expected, found));
    MUST(warplog_length(gpu, found, &error));
    MUST(warplog_length(gpu, expected, &size));
    return error / size;
}

int main(int count, char **arguments) {
    table_begin(count, arguments);
    for (int i = 1; i < count; ++i)
        if (arguments[i][0] != '-') wanted.emplace_back(arguments[i]);
    if (warplog_context_create(WARPLOG_BACKEND_CUDA, &gpu) != WARPLOG_OK) {
        fprintf(stderr, "skipped: %s\n", warplog_last_error());
        return 77;
    }
    stream = static_cast<cudaStream_t>(warplog_context_stream(gpu));
    MUST(cublasCreate(&blas));
    MUST(cublasSetStream(blas, stream));
    MUST(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    // With no workspace of its own, cuBLAS puts an allocation for each call into a graph.
    void *workspace;
    MUST(cudaMalloc(&workspace, 32 << 20));
    MUST(cublasSetWorkspace(blas, workspace, 32 << 20));
    MUST(cusparseCreate(&sparse));
    MUST(cusparseSetStream(sparse, stream));
    char path[] = "/tmp/warplog-bench-XXXXXX";
    MUST(!mkdtemp(path));
    std::string log = std::string(path) + "/run.wlog";
    warplog_options options = {};
    options.out = log.c_str();
    options.filter = "off";
    MUST(warplog_open(&options));
    {
        vector from("from", WARPLOG_F64, 1 << 26), to("to", WARPLOG_F64, 1 << 26);
        copy_bytes_per_us = 2.0 * (8 << 26) / time_us([&] {
                                MUST(cudaMemcpyAsync(to.view.data, from.view.data, 8 << 26,
                                                     cudaMemcpyDeviceToDevice, stream));
                            });
    }
    bench_dense();
    bench_sparse();
    MUST(warplog_close());
    unlink(log.c_str());
    rmdir(path);
    cudaFree(workspace);
    warplog_context_destroy(gpu);
}
