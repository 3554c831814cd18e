// Samples how scattered a matrix's columns are.
#include "planning.cuh"

namespace {

constexpr int SAMPLES = 256, LINE_COLUMNS = 16, MARK_BITS = 17;
constexpr int TILE_SAMPLE = 2 * THREADS, PANEL_SAMPLE = 12 * TILE_SAMPLE;

// A block a sample. Each line marks a bit by its hash, so a few go uncounted.
__global__ void count_lines(const csr_arrays a, unsigned *counts) {
    __shared__ unsigned marks[1 << (MARK_BITS - 5)];
    await_earlier_work();
    for (int i = threadIdx.x; i < 1 << (MARK_BITS - 5); i += THREADS) marks[i] = 0;
    warplog_index first = (a.nnz - PANEL_SAMPLE) / SAMPLES * blockIdx.x;
    unsigned lines = 0;
    for (int i = 0; i < PANEL_SAMPLE; i += THREADS) {
        __syncthreads();
        warplog_index line = csr_column(&a, first + i + threadIdx.x) / LINE_COLUMNS;
        unsigned hash = salt_of_seed(seed_of_index(line)) * 0x9e3779b1u >> (32 - MARK_BITS);
        lines += !(atomicOr(&marks[hash / 32], 1u << hash % 32) >> hash % 32 & 1);
        if (i + THREADS != TILE_SAMPLE && i + THREADS != PANEL_SAMPLE) continue;
        unsigned of_warp = sum_lanes(lines);
        if (threadIdx.x % 32 == 0) atomicAdd(&counts[i > TILE_SAMPLE], of_warp);
    }
}

} // namespace

warplog_status sample_locality(warplog_context *context, const csr_arrays &a, locality *found) {
    unsigned *counts, lines[2];
    TRY(context_scratch(context, SCRATCH_OPERANDS, sizeof lines,
                        reinterpret_cast<void **>(&counts)));
    TRY(context->backend->zero(context, region_at(counts, 0), 1, sizeof lines));
    TRY(launch(context->queue, count_lines, SAMPLES, a, counts));
    TRY(context_fetch(context, lines, counts, sizeof lines));
    *found = {(double)lines[0] / SAMPLES / TILE_SAMPLE, (double)lines[1] / SAMPLES / PANEL_SAMPLE};
    return WARPLOG_OK;
}
