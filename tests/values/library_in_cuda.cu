// The sites of library_sites.h, with libcu++, in a kernel or in a CUDA file's host code.
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/tuple>
#include <thrust/complex.h>
#include <tuple>
#if __has_include(<cuda/std/span>)
#include <cuda/std/span>
#define HAS_SPAN 1
#else
#define HAS_SPAN 0
#endif
#if __has_include(<cuda_fp4.h>)
#include <cuda_fp4.h>
#define HAS_FP4 1
#else
#define HAS_FP4 0
#endif

#define SITES __host__ __device__
namespace lib = cuda::std;
#include "library_sites.h"

const bool has_span = HAS_SPAN, has_fp4 = HAS_FP4, has_thrust = true;

static __global__ void log_from_device(int three) {
    log_everything(three);
}

void log_library_samples(bool on_gpu) {
    if (on_gpu)
        log_from_device<<<1, 2>>>(3);
    else
        log_everything(3);
    WARPLOG_INFO("host", WARPLOG_AS(wide, 0.1L), WARPLOG_AS(tuple, std::make_tuple(1, 0.1L)));
}
