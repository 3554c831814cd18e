// What the GPU benchmarks share: one stream for warplog and the vendor's libraries, and timing.
#ifndef WARPLOG_BENCH_CONTAINERS_HARNESS_CUH
#define WARPLOG_BENCH_CONTAINERS_HARNESS_CUH

#include "support/table.h"

#include <warplog/containers.h>
#include <warplog/csr_cusparse.h>

#include <cublas_v2.h>

#include <functional>
#include <string>

extern warplog_context *gpu;
extern cudaStream_t stream;
extern cublasHandle_t blas; // with its scalars on the device
extern cusparseHandle_t sparse;
extern double copy_bytes_per_us; // read and written

// Ends the program unless `status`, of any library, is 0.
void must_at(int status, const char *call);
#define MUST(call) must_at((int)(call), #call)
void must_be_near(const std::string &what, double error, double limit);

// Whether the command line asks for this benchmark.
bool is_wanted(const std::string &name);

enum launch_mode { CALLED, IN_GRAPH };

// Captured calls, which can be replayed.
class graph {
  public:
    graph(const std::function<void()> &call, int calls);
    graph(const graph &) = delete;
    ~graph() {
        cudaGraphExecDestroy(ready);
    }
    void replay() const {
        MUST(cudaGraphLaunch(ready, stream));
    }

  private:
    cudaGraphExec_t ready = nullptr;
};

// The median time of a call, made back to back. A graph holds many calls, which share its launch.
double time_us(const std::function<void()> &call, launch_mode mode = CALLED);

struct best_time {
    double us;
    launch_mode mode;
};
// A baseline's time in the mode that suits it. warplog is then timed in that mode.
best_time time_best_us(const std::function<void()> &call);

struct timing {
    double traced, untraced;
    launch_mode mode = CALLED;
};
timing time_both_us(const std::function<void()> &call, launch_mode mode = CALLED);

// A row for the traced time against a baseline, and one against the untraced time.
void print_rows(const std::string &name, timing ours, const char *baseline, double theirs,
                double bytes);

__host__ __device__ inline unsigned long long mix(unsigned long long bits) {
    bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15ull + 1;
    bits = (bits ^ bits >> 29) * 0xd6e8feb86659fd93ull;
    return bits ^ bits >> 32;
}

// In [0, 1).
__host__ __device__ inline double uniform(unsigned long long seed) {
    return (double)(mix(seed) >> 11) * 0x1p-53;
}

// A vector of random numbers.
class vector {
  public:
    vector(const char *name, warplog_element type, warplog_index count);
    vector(const vector &) = delete;
    ~vector() {
        warplog_dense_destroy(dense);
    }
    template <class T>
    T *as() const {
        return static_cast<T *>(view.data);
    }

    warplog_view view;

  private:
    warplog_dense *dense = nullptr;
};

inline cudaDataType cuda_type(warplog_element type) {
    return type == WARPLOG_F64 ? CUDA_R_64F : CUDA_R_32F;
}

inline std::string type_name(warplog_element type) {
    return type == WARPLOG_F64 ? "f64" : type == WARPLOG_F32 ? "f32" : "f16";
}

double element(warplog_view vector, warplog_index i);
// |found - expected| / |expected|, which overwrites `found`.
double relative_error(warplog_view found, warplog_view expected);

void bench_dense();
void bench_sparse();

#endif
