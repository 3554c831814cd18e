// logdump on what real kernels log. With an argument, this is the program under test.
#include "pipelines.h"
#include "support/shell.h"

#include <cstdio>
#include <cstring>
#include <warplog/containers.h>

__device__ volatile int flag;

// Warp 5 should raise the flag. The spin gives up in the end, so that no failure holds the GPU.
__global__ void hang() {
    if (blockIdx.x == 0 && threadIdx.x / 32 == 5) {
        WARPLOG_INFO("skipped", threadIdx.x);
        return;
    }
    WARPLOG_INFO("waiting", threadIdx.x);
    for (long long start = clock64(); !flag && clock64() - start < 40000000000;) {
    }
}

__global__ void wander(int odd_one) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int round = 0; round <= i % 3; ++round)
        WARPLOG_INFO("round", round, WARPLOG_AS(x, i == odd_one ? 0.5f : 1.0f / (i + 1)));
}

__global__ void count_down(double *left) {
    *left -= 1;
}

// left / left is 0 / 0 in replay 37 alone.
static bool replay_graph() {
    warplog_context *gpu = nullptr;
    warplog_dense *left = nullptr, *ratio = nullptr;
    if (warplog_context_create(WARPLOG_BACKEND_CUDA, &gpu) ||
        warplog_vector_create(gpu, "left", WARPLOG_F64, 1, &left) ||
        warplog_vector_create(gpu, "ratio", WARPLOG_F64, 1, &ratio) ||
        warplog_fill(gpu, 37.0, warplog_dense_view(left)))
        return false;
    cudaStream_t stream = static_cast<cudaStream_t>(warplog_context_stream(gpu));
    warplog_view x = warplog_dense_view(left);
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    warplog_stream_scope_begin(stream, "step", 1);
    count_down<<<1, 1, 0, stream>>>(static_cast<double *>(x.data));
    warplog_divide(gpu, x, x, warplog_dense_view(ratio));
    warplog_stream_scope_end(stream);
    if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph, 0))
        return false;
    for (int i = 0; i < 100; ++i) cudaGraphLaunch(replay, stream);
    return true;
}

static int misbehave(const char *how) {
    if (warplog_open(nullptr) != WARPLOG_OK) return 70;
    if (!strcmp(how, "hang")) hang<<<2, 256>>>();
    for (int launch = 0; launch < 2 && (!strcmp(how, "even") || !strcmp(how, "odd")); ++launch)
        wander<<<1024, 256>>>(launch && !strcmp(how, "odd") ? 70000 : -1);
    if (!strcmp(how, "graph") && !replay_graph()) return 71;
    return warplog_close() != WARPLOG_OK;
}

static void last_shows_the_odd_warp_of_a_hung_kernel(void **) {
    shell_result result = shell("logdump run --hang-after 5s -- gpu_logdump hang");
    assert_contains(result.out, "15 warps at waiting");
    assert_contains(result.out, "block 0, warp 5\n");
    assert_ptr_equal(result.out, strstr(result.out, "1 warp at skipped"));
    assert_int_equal(result.status, 124);
}

static void check_tells_a_replay_from_the_others(void **) {
    shell_result result = shell("logdump run --json -- gpu_logdump graph");
    assert_contains(result.out, "\"replay\":37,");
    assert_contains(result.out, "\"scope\":{\"step\":37}");
    assert_int_equal(result.status, 1);
}

static void diff_sees_through_the_gpus_scheduling(void **) {
    assert_int_equal(
        shell("WARPLOG_OUT=a.wlog gpu_logdump even && WARPLOG_OUT=b.wlog gpu_logdump even && "
              "WARPLOG_OUT=c.wlog gpu_logdump odd")
            .status,
        0);
    assert_contains(shell("logdump diff a.wlog b.wlog").out,
                    "No difference in 1048574 pairs of records.\n");
    assert_contains(shell("logdump diff a.wlog c.wlog").out,
                    "block 273, thread 112; 2 times in all");
}

int main(int argc, char **argv) {
    if (argc > 1) return misbehave(argv[1]);
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || !count)
        return puts("skipped: there is no GPU"), EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {scratch_test(last_shows_the_odd_warp_of_a_hung_kernel),
                                       scratch_test(check_tells_a_replay_from_the_others),
                                       scratch_test(diff_sees_through_the_gpus_scheduling)};
    return cmocka_run_group_tests(tests, nullptr, nullptr) + run_pipeline_tests("cuda");
}
