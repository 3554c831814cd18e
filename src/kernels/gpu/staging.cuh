// How a warp brings a tile's values into its cells in shared memory, and shows them to the sink of
// tiles.cuh.
#ifndef WARPLOG_KERNELS_STAGING_CUH
#define WARPLOG_KERNELS_STAGING_CUH

#include "plan.cuh"

// Where a bulk copy goes. On sm_120 the cluster's form is a call into the driver, which reserves a
// stack for every thread. Toolkits before 12.8 have no other, so their PTX is for sm_80.
#if CUDART_VERSION >= 12080
#define BULK_DESTINATION "shared::cta"
#else
#define BULK_DESTINATION "shared::cluster"
#endif

// A mark that tells the L2 cache to let a line go first, or to treat it as usual.
__device__ __forceinline__ warplog_u64 cache_policy(bool read_once) {
    warplog_u64 once = 0, usual = 0;
#if __CUDA_ARCH__ >= 800
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(once));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(usual));
#endif
    return read_once ? once : usual;
}

__device__ __forceinline__ uint4 load_constant(const uint4 *from,
                                               [[maybe_unused]] warplog_u64 policy) {
#if __CUDA_ARCH__ >= 800
    uint4 bits;
    asm volatile("ld.global.nc.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(from), "l"(policy));
    return bits;
#else
    return __ldg(from);
#endif
}

// The `launch_memory` from `bytes` on. The shuffle makes the compiler keep its address, which it
// would otherwise work out anew for each access.
template <class T>
__device__ __forceinline__ T *cells_at(unsigned bytes) {
    unsigned address = (unsigned)__cvta_generic_to_shared(launch_memory) + bytes;
    return static_cast<T *>(__cvta_shared_to_generic(__shfl_sync(ALL_LANES, address, 0)));
}

// Copies packs that are read only once into a warp's shared memory. From Hopper on, the copy engine
// does it. All lanes make each call.
class pack_stream {
#if __CUDA_ARCH__ >= 900
    unsigned barrier, phase = 0;

    __device__ __forceinline__ bool has_arrived() const {
        unsigned done;
        asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;"
                     "selp.b32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(barrier), "r"(phase)
                     : "memory");
        return done;
    }

  public:
    __device__ __forceinline__ pack_stream() {
        __shared__ warplog_u64 barriers[WARPS];
        barrier = (unsigned)__cvta_generic_to_shared(&barriers[warp_in_block()]);
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
        yield();
    }
    // Comes between a warp's own stores to its cells and the next copy. It waits for all the warp's
    // accesses, so it is cheapest right after those stores.
    static __device__ __forceinline__ void yield() {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __device__ __forceinline__ ~pack_stream() {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(barrier) : "memory");
    }
    __device__ __forceinline__ void copy(uint4 *to, const uint4 *from, int packs) {
        if (!packs) return;
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
                         "cp.async.bulk." BULK_DESTINATION ".global.mbarrier::complete_tx::bytes"
                         ".L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(
                             (unsigned)__cvta_generic_to_shared(to)),
                         "l"(from), "r"(16 * packs), "r"(barrier), "l"(cache_policy(true))
                         : "memory");
    }
    __device__ __forceinline__ void await(int packs) {
        if (!packs) return;
        while (!has_arrived()) {
        }
        phase ^= 1;
    }
    // Brings into the L2 cache what the next copy will read.
    static __device__ __forceinline__ void prefetch(const void *from, unsigned bytes) {
        if (threadIdx.x % 32 == 0 && bytes >= 16)
            asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(
                             (uintptr_t)from / 16 * 16),
                         "r"(bytes / 16 * 16), "l"(cache_policy(true)));
    }
#else
  public:
    static __device__ __forceinline__ void yield() {}
    __device__ __forceinline__ void copy(uint4 *to, const uint4 *from, int packs) {
#pragma unroll 4
        for (int i = threadIdx.x % 32; i < packs; i += 32) to[i] = __ldcs(from + i);
    }
    __device__ __forceinline__ void await(int) {}
    static __device__ __forceinline__ void prefetch(const void *, unsigned) {}
#endif
};

// The whole packs go side by side, and the few values around them to a lane each. `meanwhile` runs
// while they are on their way.
template <class T, class Sink, class Work>
__device__ __forceinline__ void stage_values(pack_stream &stream, const tile &now, const T *values,
                                             T *cells, int skew, Sink &sink, Work meanwhile) {
    int lane = threadIdx.x % 32, lead = min(-skew & (PACK<T> - 1), (int)now.entries);
    int packs = (unsigned)(now.entries - lead) / PACK<T>;
    int single = lane < lead ? lane : lane + packs * PACK<T>;
    uint4 *to = reinterpret_cast<uint4 *>(cells + lead);
    T own = single < (int)now.entries ? __ldcs(values + now.first_entry + single) : 0;
    stream.copy(to, reinterpret_cast<const uint4 *>(values + now.first_entry + lead), packs);
    meanwhile();
    stream.await(packs);
    if (single < (int)now.entries) cells[single] = own;
    if (!sink.sees_entries()) return;
    auto places_of = [&](int i) {
        return places<PACK<T>>{now.first_entry + lead + i * PACK<T>, 32 * PACK<T>};
    };
    int i = lane;
#pragma unroll 1
    for (; (i | 31) + 32 < packs; i += 64) {
        pack<T, 2> both;
        both.set(0, to[i]);
        both.set(1, to[i + 32]);
        sink.entries(both.at, places_of(i));
    }
#pragma unroll 1
    for (; i < packs; i += 32) sink.entries(pack<T>(to[i]).at, places_of(i));
    if (single < (int)now.entries) sink.entries({own}, now.first_entry + single);
}

// For a transposed plan. `source_of(i)` gives a value's place, from `corner`, above the bits of its
// cell.
template <int Depth, class T, class Source, class Sink>
__device__ __forceinline__ void gather_values(int count, const T *values, warplog_index corner,
                                              Source source_of, T *cells, Sink &sink) {
    decltype(source_of(0)) coming[Depth], sources[Depth];
    auto look_up = [&](int first) {
#pragma unroll
        for (int j = 0; j < Depth; ++j)
            coming[j] = first + j * 32 < count ? source_of(first + j * 32) : 0;
    };
    look_up(threadIdx.x % 32);
#pragma unroll 1
    for (int first = threadIdx.x % 32; first < count; first += Depth * 32) {
        T loaded[Depth];
#pragma unroll
        for (int j = 0; j < Depth; ++j)
            loaded[j] = (values + corner)[(sources[j] = coming[j]) >> CELL_BITS];
        look_up(first + Depth * 32);
#pragma unroll
        for (int j = 0; j < Depth; ++j) {
            if (first + j * 32 >= count) continue;
            cells[sources[j] % (1 << CELL_BITS)] = loaded[j];
            if (sink.sees_entries()) sink.entries({loaded[j]}, corner + (sources[j] >> CELL_BITS));
        }
    }
}

template <class T, class Sink>
__device__ __forceinline__ void stage_transposed(const sparse_plan &plan, const tile &now,
                                                 const T *values, T *cells, Sink &sink) {
    auto *sources =
        reinterpret_cast<const unsigned *>(plan.patterns + now.pattern + now.sources_unit());
    auto by_pattern = [=](int i) { return __ldg(sources + i); };
    auto by_order = [&](int i) {
        warplog_u64 place = load_index(plan.order, plan.a.is_wide, now.first_entry + i);
        return place << CELL_BITS | i;
    };
    if (now.has_sources)
        gather_values<sizeof(T) == 8 ? 4 : 5>(now.entries, values, now.first_entry, by_pattern,
                                              cells, sink);
    else
        gather_values<3>(now.entries, values, 0, by_order, cells, sink);
}

#endif
