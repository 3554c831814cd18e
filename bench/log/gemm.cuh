// A persistent bfloat16 GEMM for Hopper, C = A * B^T, with and without sites. One warpgroup
// loads tiles with the copy engine, and two multiply with wgmma, 128 by 128 each. They share a tile
// and an SM has no other block, so whatever stalls them idles the tensor cores.
#ifndef WARPLOG_BENCH_GEMM_CUH
#define WARPLOG_BENCH_GEMM_CUH

#include <cstdio>
#include <cuda.h>
#include <cuda_bf16.h>
#include <warplog/warplog.h>

constexpr int SIDE = 128, DEPTH = 64, BOX_BYTES = SIDE * DEPTH * 2;
constexpr int STAGES = 4,
              STAGE_BYTES = 3 * BOX_BYTES; // a box of B, and one of A for each warpgroup
constexpr int GEMM_THREADS = 384, PIPELINE_BYTES = STAGES * STAGE_BYTES, STAGING_BYTES = 4096;
constexpr int SWIZZLE_BYTES = 1024; // the pattern repeats, and is aligned, at this
constexpr int GEMM_SHARED_BYTES = SWIZZLE_BYTES + PIPELINE_BYTES + 8 * STAGING_BYTES;
constexpr int WARP_ROWS = 16;

enum class probe {
    none,
    spans,
    sums,
    site_in_loop,
    lane_in_loop,
    append_in_loop,
    printf_in_loop,
    site_after,
    printf_after
};

// An append buffer with no header. It has a counter for each of a ring's shards, since those of a
// word take turns, and how long an atomic takes depends on where its word lies.
constexpr int COUNTER_WORDS = sizeof(warplog_shard_head) / sizeof(unsigned), APPENDED = 4096;
__device__ unsigned appended_counts[WARPLOG_MAX_SHARDS][COUNTER_WORDS];
__device__ int2 appended[WARPLOG_MAX_SHARDS][APPENDED];

__device__ inline void append(int2 record) {
    unsigned shard = (blockIdx.x + threadIdx.x / 32 * 17) % WARPLOG_MAX_SHARDS;
    appended[shard][atomicAdd(appended_counts[shard], 1) % APPENDED] = record;
}

// The maps' boxes are DEPTH wide and swizzled. They have SIDE rows, but WARP_ROWS in C.
struct gemm_problem {
    CUtensorMap a, b, c;
    int size;   // of all three dimensions; a multiple of 2048
    int absent; // the number of no tile

    __host__ __device__ int tiles() const {
        return size / (2 * SIDE) * (size / SIDE);
    }

    // Bands of 2048 rows, column by column, which keeps a wave's operands in the L2 cache.
    __device__ int2 corner(int tile) const {
        constexpr int BAND = 2048 / (2 * SIDE);
        int columns = size / SIDE;
        return {(tile / (BAND * columns) * BAND + tile % BAND) * 2 * SIDE,
                tile / BAND % columns * SIDE};
    }
};

__device__ inline unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

struct barrier {
    unsigned long long word;

    __device__ void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals));
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }
    __device__ void arrive_and_expect(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }
    __device__ void wait(unsigned lap) {
        asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, "
                     "[%0], %1; @!done bra again; }" ::"r"(shared_address(this)),
                     "r"(lap % 2)
                     : "memory");
    }
};

__device__ inline void load_box(unsigned to, const CUtensorMap *map, int row, int k,
                                barrier *full) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(map), "r"(k), "r"(row), "r"(shared_address(full))
                 : "memory");
}

__device__ inline unsigned long long operand_at(unsigned address) {
    constexpr unsigned long long SWIZZLE_128 = 1ull << 62, LEADING_UNUSED = 1 << 16;
    return SWIZZLE_128 | (SWIZZLE_BYTES / 16ull) << 32 | LEADING_UNUSED | address / 16 % (1 << 14);
}

#define FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(d, i) FOUR(d, i), FOUR(d, i + 4), FOUR(d, i + 8), FOUR(d, i + 12)
#define SIXTY_FOUR(d) SIXTEEN(d, 0), SIXTEEN(d, 16), SIXTEEN(d, 32), SIXTEEN(d, 48)

// 64 rows by 128 columns by 16.
__device__ __forceinline__ void multiply(float (&sums)[64], unsigned a, unsigned b, int adds) {
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %66, 0;"
                 "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {"
                 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
                 "}, %64, %65, adds, 1, 1, 0, 0; }"
                 : SIXTY_FOUR(sums)
                 : "l"(operand_at(a)), "l"(operand_at(b)), "r"(adds));
}

__device__ __forceinline__ void multiply_boxes(float (&sums)[2][64], unsigned a, unsigned b,
                                               int adds) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int k = 0; k < DEPTH; k += 16) {
        multiply(sums[0], a + 2 * k, b + 2 * k, adds || k);
        multiply(sums[1], a + BOX_BYTES / 2 + 2 * k, b + 2 * k, adds || k);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// A warp's rows go through shared memory, as two boxes, to the copy engine.
__device__ __forceinline__ void store_rows(const float (&sums)[64], char *staging,
                                           const CUtensorMap *map, int row, int column) {
    constexpr int HALF_BYTES = STAGING_BYTES / 2;
    int lane = threadIdx.x % 32;
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        int own_row = lane / 4 + i % 2 * 8, chunk = i / 2 % 8 ^ lane / 4;
        ((__nv_bfloat162 *)(staging + i / 16 * HALF_BYTES + own_row * 128 + chunk * 16))[lane % 4] =
            __floats2bfloat162_rn(sums[2 * i], sums[2 * i + 1]);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    for (int box = 0; box < 2 && lane == 0; ++box)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     :
                     : "l"(map), "r"(column + box * DEPTH), "r"(row),
                       "r"(shared_address(staging + box * HALF_BYTES))
                     : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    __syncwarp();
}

__device__ __forceinline__ void load_tiles(const gemm_problem &problem, unsigned stages,
                                           barrier *full, barrier *empty) {
    unsigned step = 0;
    for (int tile = blockIdx.x; tile < problem.tiles(); tile += gridDim.x) {
        int2 corner = problem.corner(tile);
        for (int k = 0; k < problem.size; k += DEPTH, ++step) {
            unsigned stage = step % STAGES, to = stages + stage * STAGE_BYTES;
            empty[stage].wait(step / STAGES + 1);
            full[stage].arrive_and_expect(STAGE_BYTES);
            load_box(to, &problem.b, corner.y, k, &full[stage]);
            for (int box = 0; box < 2; ++box)
                load_box(to + (1 + box) * BOX_BYTES, &problem.a, corner.x + box * SIDE, k,
                         &full[stage]);
        }
    }
}

// A multiplying warp's work on one tile, in the phases that spans time.
struct tile_work {
    const gemm_problem &problem;
    char *memory;
    barrier *full, *empty;
    int warp, turn; // among the 8 that multiply, and among the block's tiles

    __device__ int tile() const {
        return blockIdx.x + turn * gridDim.x;
    }
    __device__ bool has_tile() const {
        return tile() < problem.tiles();
    }
    __device__ int steps() const {
        return problem.size / DEPTH;
    }
    __device__ unsigned stage(int step) const {
        return (unsigned)(turn * steps() + step) % STAGES;
    }
    __device__ void await_operands(int step) const {
        full[stage(step)].wait((unsigned)(turn * steps() + step) / STAGES);
    }
    __device__ void release_operands(int step) const {
        if (threadIdx.x % 32 == 0) empty[stage(step)].arrive();
    }
    // It leaves this step's multiplications running.
    __device__ __forceinline__ void multiply_step(float (&sums)[2][64], int step) const {
        unsigned b = shared_address(memory) + stage(step) * STAGE_BYTES;
        multiply_boxes(sums, b + (1 + warp / 4) * BOX_BYTES, b, step);
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (step) release_operands(step - 1);
    }
    __device__ __forceinline__ void finish(float (&sums)[2][64]) const {
        asm volatile("wgmma.wait_group.sync.aligned 0;"
                     : SIXTY_FOUR(sums[0]), SIXTY_FOUR(sums[1])::"memory");
        release_operands(steps() - 1);
    }
    __device__ __forceinline__ void store(const float (&sums)[2][64]) const {
        int2 corner = problem.corner(tile());
#pragma unroll
        for (int half = 0; half < 2; ++half)
            store_rows(sums[half], memory + PIPELINE_BYTES + warp * STAGING_BYTES, &problem.c,
                       corner.x + warp / 4 * SIDE + half * 64 + warp % 4 * WARP_ROWS, corner.y);
    }
};

__device__ __forceinline__ void do_tile_with_spans(const tile_work &work, float (&sums)[2][64]) {
    const int tile = work.tile();
    WARPLOG_SPAN_BEGIN(whole_tile);
    WARPLOG_SPAN_BEGIN(first_operands);
    work.await_operands(0);
    WARPLOG_SPAN_END(first_operands);
    WARPLOG_SPAN_BEGIN(main_loop);
    for (int step = 0; step < work.steps(); ++step) {
        work.await_operands(step);
        work.multiply_step(sums, step);
    }
    work.finish(sums);
    WARPLOG_SPAN_END(main_loop);
    WARPLOG_SPAN_BEGIN(epilogue);
    work.store(sums);
    WARPLOG_SPAN_END(epilogue);
    WARPLOG_SPAN_END(whole_tile, tile);
}

__device__ __forceinline__ void do_tiles_with_sums(tile_work &work, float (&sums)[2][64]) {
    WARPLOG_SPAN_SUM(waiting);
    WARPLOG_SPAN_SUM(multiplying);
    for (; work.has_tile(); ++work.turn) {
        for (int step = 0; step < work.steps(); ++step) {
            WARPLOG_SPAN_SUM_BEGIN(waiting);
            work.await_operands(step);
            WARPLOG_SPAN_SUM_END(waiting);
            WARPLOG_SPAN_SUM_BEGIN(multiplying);
            work.multiply_step(sums, step);
            WARPLOG_SPAN_SUM_END(multiplying);
        }
        work.finish(sums);
        work.store(sums);
    }
    WARPLOG_SPAN_SUM_WRITE(waiting);
    WARPLOG_SPAN_SUM_WRITE(multiplying);
}

template <probe PROBE>
__device__ __forceinline__ void do_tile(const tile_work &work, float (&sums)[2][64]) {
    const int tile = work.tile();
    for (int step = 0; step < work.steps(); ++step) {
        work.await_operands(step);
        if constexpr (PROBE == probe::site_in_loop) WARPLOG_INFO("step", tile, step);
        if constexpr (PROBE == probe::lane_in_loop)
            if (threadIdx.x % 32 == 0) WARPLOG_INFO("step", tile, step);
        if constexpr (PROBE == probe::append_in_loop)
            if (threadIdx.x % 32 == 0) append({tile, step});
        if constexpr (PROBE == probe::printf_in_loop)
            if (tile == work.problem.absent) printf("%d %d\n", tile, step);
        work.multiply_step(sums, step);
    }
    work.finish(sums);
    if constexpr (PROBE == probe::site_after) WARPLOG_INFO("tile", tile, sums[0][0]);
    if constexpr (PROBE == probe::printf_after)
        if (tile == work.problem.absent) printf("%d %f\n", tile, sums[0][0]);
    work.store(sums);
}

template <probe PROBE>
__global__ void __launch_bounds__(GEMM_THREADS, 1)
    gemm(const __grid_constant__ gemm_problem problem) {
    extern __shared__ char unaligned[];
    __shared__ barrier full[STAGES], empty[STAGES];
    char *memory = unaligned + (0 - shared_address(unaligned)) % SWIZZLE_BYTES;
    if (threadIdx.x < STAGES) {
        full[threadIdx.x].init(1);
        empty[threadIdx.x].init(8);
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0) - 4;
    if (warp < 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0) load_tiles(problem, shared_address(memory), full, empty);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        float sums[2][64] = {};
        tile_work work = {problem, memory, full, empty, warp, 0};
        if constexpr (PROBE == probe::sums)
            do_tiles_with_sums(work, sums);
        else if constexpr (PROBE == probe::spans)
            for (; work.has_tile(); ++work.turn) do_tile_with_spans(work, sums);
        else
            for (; work.has_tile(); ++work.turn) do_tile<PROBE>(work, sums);
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
}

#endif
