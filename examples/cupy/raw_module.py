"""Logs from a kernel that CuPy compiles at run time.

python raw_module.py && logdump check run.wlog
"""

import cupy

import warplog

SOURCE = """
#include <warplog/warplog.h>

extern "C" __global__ void normalize(float2 *vectors, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float2 v = vectors[i];
    float length = sqrtf(v.x * v.x + v.y * v.y);
    WARPLOG_INFO("normalize", i, v, length);
    WARPLOG_CHECK(length > 0, i);
    vectors[i] = make_float2(v.x / length, v.y / length);
}
"""

module = warplog.bind(cupy.RawModule(code=SOURCE, options=warplog.nvrtc_options()))
normalize = module.get_function("normalize")

vectors = cupy.arange(1, 2001, dtype=cupy.float32).reshape(1000, 2)
vectors[617] = 0

with warplog.capture("run.wlog"):
    normalize((4,), (256,), (vectors, cupy.int32(len(vectors))))
    warplog.watch("vectors", vectors)
