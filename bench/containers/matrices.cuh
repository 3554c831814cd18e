// The benchmarks' matrices.
#ifndef WARPLOG_BENCH_CONTAINERS_MATRICES_CUH
#define WARPLOG_BENCH_CONTAINERS_MATRICES_CUH

#include "harness.cuh"

#include <vector>

// Each row's columns rise.
struct structure {
    int cols;
    std::vector<int> offsets, columns;

    int rows() const {
        return (int)offsets.size() - 1;
    }
};

struct matrix_recipe {
    const char *name;
    std::function<structure()> make;
    bool suits_cg = true;
};

struct matrix_set {
    const char *name;
    std::vector<matrix_recipe> recipes;
};

// The kernels are tuned on all but the set "held-out", which is there to be run afterwards.
std::vector<matrix_set> matrix_sets();

// A structure on the GPU, with values.
struct matrix {
    warplog_csr *csr = nullptr;
    vector row_indices;

    matrix(const structure &from, warplog_element type);
    ~matrix() {
        warplog_csr_destroy(csr);
    }
};

#endif
