// The benchmarks' matrices, as rules that give each row's length and columns, in rising order.
#ifndef WARPLOG_BENCH_CONTAINERS_MATRICES_CUH
#define WARPLOG_BENCH_CONTAINERS_MATRICES_CUH

#include "harness.cuh"

enum matrix_kind { STAR, BOX, EVEN, POWER_LAW, BANDED, FEW_HUGE, MOSTLY_EMPTY };

struct matrix_rule {
    const char *name;
    matrix_kind kind;
    int rows, cols;
    int side;   // of a grid, or of a band
    int length; // of a row; on a grid, the unknowns at a point

    // Calls `take` with each column of a row that belongs to a grid.
    template <class Take>
    __device__ void neighbours(int row, Take take) const {
        int point = row / length, depth = rows / length / side / side;
        int x = point % side, y = point / side % side, z = point / side / side;
        for (int i = 0; i < 27; ++i) {
            int dx = i % 3 - 1, dy = i / 3 % 3 - 1, dz = i / 9 - 1;
            if ((kind == STAR && abs(dx) + abs(dy) + abs(dz) > 1) || x + dx < 0 || x + dx >= side ||
                y + dy < 0 || y + dy >= side || z + dz < 0 || z + dz >= depth)
                continue;
            for (int k = 0; k < length; ++k)
                take((point + (dz * side + dy) * side + dx) * length + k);
        }
    }

    __device__ int row_length(int row) const {
        int count = 0;
        if (kind <= BOX) neighbours(row, [&](int) { count += 1; });
        if (kind == EVEN) count = length;
        if (kind == POWER_LAW) count = (int)fmin(length * pow(1 - uniform(row), -0.7), cols / 8.0);
        if (kind == BANDED) count = length / 2 + (int)(mix(row) % length);
        if (kind == FEW_HUGE) count = row % (rows / 6) == 11 ? cols / 3 * 2 : length;
        if (kind == MOSTLY_EMPTY) count = mix(row) % 12 ? 0 : length;
        return count;
    }

    // One column from each of `count` equal stretches, and the diagonal from its own.
    __device__ int random_column(int row, long long k, int count) const {
        long long width = kind == BANDED ? side : cols;
        long long left = min(max(row - width / 2, 0ll), cols - width);
        long long low = left + k * width / count, high = left + (k + 1) * width / count;
        return row >= low && row < high
                   ? row
                   : (int)(low + mix((unsigned long long)row << 24 | k) % (high - low));
    }
};

// Those that the kernels were tuned on.
constexpr matrix_rule tuning_matrices[] = {{"2D Poisson", STAR, 9000000, 9000000, 3000, 1},
                                           {"27-point", BOX, 1 << 21, 1 << 21, 128, 1},
                                           {"16 random", EVEN, 2000000, 2000000, 0, 16},
                                           {"power law", POWER_LAW, 2000000, 2000000, 0, 5},
                                           {"small Poisson", STAR, 10000, 10000, 100, 1}};

// Those that were first run after the tuning.
constexpr matrix_rule held_out_matrices[] = {
    {"3D elasticity", BOX, 3 * 66 * 66 * 66, 3 * 66 * 66 * 66, 66, 3},
    {"2D flow", STAR, 4 * 750 * 750, 4 * 750 * 750, 750, 4},
    {"uneven band", BANDED, 900000, 900000, 15000, 44},
    {"few huge rows", FEW_HUGE, 2500000, 2500000, 0, 5},
    {"mostly empty", MOSTLY_EMPTY, 16000000, 16000000, 0, 9},
    {"wide", EVEN, 8000, 12000000, 0, 4000},
    {"tall", EVEN, 8000000, 10000, 0, 4}};

#endif
