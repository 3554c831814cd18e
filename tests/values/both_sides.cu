// Every kind of site, in kernels and in host code, for each CUDA compiler to take without a
// warning.
#include <warplog/containers.h>
#include <warplog/health.h>
#include <warplog/reader.h>
#include <warplog/warplog.h>

struct body {
    float mass;
    int cell[2];
};
WARPLOG_DESCRIBE(body, mass, cell);

__global__ void on_device(warplog_view view, const char *text, body b) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    WARPLOG_INFO("step", i, threadIdx, blockIdx, blockDim, gridDim, threadIdx.x, b);
    WARPLOG_PRINTF("%d %s %f %u", i, text, b.mass, threadIdx.x);
    WARPLOG_ASSERT(i >= 0, i);
    WARPLOG_SPAN_BEGIN(store);
    WARPLOG_AT(float, view, i) = 1;
    WARPLOG_SPAN_END(store, i);
}

__host__ __device__ float on_both(warplog_view view, int i) {
    WARPLOG_ASSERT(i >= 0, i);
    return WARPLOG_AT(float, view, i);
}

float on_host(warplog_view view) {
    WARPLOG_ASSERT(view.rows, view.cols);
    WARPLOG_SPAN_SUM(sum);
    WARPLOG_PRINTF("%s %Lf", view.name, 1.0L);
    WARPLOG_SPAN_SUM_WRITE(sum);
    return WARPLOG_AT(const float, view, 0);
}
