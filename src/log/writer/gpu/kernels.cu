// The library's own kernels: the marks of streams' scopes, and a reading of the GPU's clock.
#define WARPLOG_PASSIVE_UNIT
#include <warplog/warplog.h>

#include <cstring>

#include "base/process.h"
#include "base/wlog.h"
#include "current.h"
#include "kernels.h"
#include "log/writer/note_room.h"

namespace {

// Each captured scope counts its replays in one of these. They are handed out in turn, so a count
// starts again only if its graph is still in use after this many later captures.
constexpr unsigned REPLAY_COUNTERS = 1 << 16;

struct replay_counter {
    warplog_u64 capture;
    long long replays;
};

__device__ replay_counter replay_counters[REPLAY_COUNTERS];

struct scope_mark {
    long long kind, number;
    warplog_u64 stream;
    warplog_u64 capture; // 0 unless the number rises with each replay of a graph
    char name[64];
};

// A ring that has given up on its collector drops what does not fit. Once that may be a mark, the
// other shards give up their room too, or their records would carry a scope that has ended.
__device__ void fill_shards_behind_mark(const warplog_ring *ring, warplog_u32 own) {
    warplog_ring_cursors *cursors = ring->cursors;
    auto is_full = [=](warplog_u32 shard) {
        return warplog_atomic_load(&cursors->heads[shard].reserved) >
               warplog_atomic_load(&cursors->rooms[shard].tail) + ring->shard_bytes;
    };
    if (ring->drops || !warplog_atomic_load(&cursors->latched) || !is_full(own)) return;
    for (warplog_u32 shard = 0; shard <= ring->last_shard; ++shard)
        if (!is_full(shard)) {
            // More than a shard never fits, and is counted as given up.
            const warplog_ring_site note = {0, 0, 0, WARPLOG_LEVEL_NOTE, WARPLOG_SITE_NOTE};
            warplog_reserve_frame(ring, &note, shard,
                                  ring->shard_bytes + WARPLOG_FRAME_ALIGN_BYTES);
        }
}

__global__ void mark_scope(const __grid_constant__ scope_mark mark) {
    long long number = mark.number;
    if (mark.capture) {
        replay_counter *counter = &replay_counters[mark.capture % REPLAY_COUNTERS];
        if (counter->capture != mark.capture) *counter = {mark.capture, 0};
        number += counter->replays++;
    }
    const warplog_ring *ring = &warplog_detail_ring;
    note_room room;
    if (!WARPLOG_ENABLED(WARPLOG_LEVEL_NOTE) ||
        !note_room_claim(ring, mark.kind, mark.stream, sizeof mark.name, &room))
        return;
    WARPLOG_DETAIL_NOTE(mark.kind, number, mark.stream, mark.name, "");
    note_room_release(ring, &room);
    fill_shards_behind_mark(ring, room.shard);
}

// Waits for the timer to leave `time_ns`. The bound is for a timer that stands still.
__device__ warplog_u64 next_tick(warplog_u64 time_ns) {
    warplog_u64 now_ns = time_ns;
    for (int polls = 0; polls < 1 << 16 && now_ns == time_ns; ++polls) now_ns = warplog_now_ns();
    return now_ns;
}

__global__ void tell_time(told_time *told) {
    constexpr warplog_u64 STRETCH_NS = 16000;
    warplog_atomic_store(&told->now_ns, warplog_now_ns());
    __threadfence_system();
    warplog_u64 first_ns = next_tick(warplog_now_ns()), first_clock = warplog_span_clock();
    warplog_u64 last_ns = first_ns, tick_ns = ~0ull;
    while (last_ns - first_ns < STRETCH_NS && tick_ns) {
        warplog_u64 now_ns = next_tick(last_ns);
        tick_ns = min(tick_ns, now_ns - last_ns);
        last_ns = now_ns;
    }
    told->elapsed_cycles = warplog_span_clock() - first_clock;
    told->elapsed_ns = last_ns - first_ns;
    told->tick_ns = tick_ns;
}

warplog_status check(cudaError_t error, const char *doing) {
    if (error == cudaSuccess) return WARPLOG_OK;
    return warplog_fail(WARPLOG_CUDA_FAILED, "cannot %s: %s", doing, cudaGetErrorString(error));
}

warplog_status launch_mark(cudaStream_t stream, scope_mark mark, bool counts_replays) {
    static warplog_u64 captures;
    cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
    unsigned long long capture_id = 0;
    cudaError_t error = cudaStreamGetCaptureInfo(stream, &capturing, &capture_id);
    if (!WARPLOG_ENABLED(WARPLOG_LEVEL_NOTE) && (error || !capturing)) return WARPLOG_OK;
    bool can_mark;
    if (warplog_status status = attach_for_mark(&can_mark)) return status;
    if (!can_mark && !capturing) return WARPLOG_OK; // the log has a gap that says why
    if (capturing && counts_replays)
        mark.capture = __atomic_add_fetch(&captures, 1, __ATOMIC_RELAXED);
    // One handle stands for every thread's own stream.
    mark.stream = stream == cudaStreamPerThread ? (warplog_u64)process_thread_id() << 8 | 2
                                                : (warplog_u64)stream;
    // Graphs that were captured on one stream can run on any, and side by side.
    if (capturing) mark.stream = (mark.stream ^ capture_id << 47) | WLOG_STREAM_IS_CAPTURED;
    void *arguments[] = {&mark};
    return check(cudaLaunchKernel((void *)mark_scope, 1, 1, arguments, 0, stream), "mark a scope");
}

warplog_status begin_scope(void *stream, const char *name, long long number, bool counts_replays) {
    scope_mark mark = {WARPLOG_NOTE_SCOPE_BEGIN, number, 0, 0, ""};
    if (!name || !*name || strlen(name) >= sizeof mark.name)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "a stream's scope needs a name of 1 to %zu bytes",
                            sizeof mark.name - 1);
    memcpy(mark.name, name, strlen(name));
    return launch_mark((cudaStream_t)stream, mark, counts_replays);
}

} // namespace

warplog_status load_kernels(void) {
    cudaFuncAttributes unused;
    cudaError_t error = cudaFuncGetAttributes(&unused, mark_scope);
    if (error == cudaErrorInsufficientDriver)
        return warplog_fail(WARPLOG_UNSUPPORTED,
                            "this build of warplog needs a driver for CUDA %d: update the driver, "
                            "or build warplog with an older toolkit",
                            CUDART_VERSION / 1000);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
        error == cudaErrorUnsupportedPtxVersion)
        return warplog_fail(WARPLOG_UNSUPPORTED,
                            "this build of warplog has no code for it (%s): build warplog with its "
                            "architecture in CMAKE_CUDA_ARCHITECTURES",
                            cudaGetErrorString(error));
    return check(error, "load the library's kernels");
}

warplog_status launch_tell_time(void *stream, void *told) {
    void *arguments[] = {&told};
    return check(cudaLaunchKernel((void *)tell_time, 1, 1, arguments, 0, (cudaStream_t)stream),
                 "read the GPU's clock");
}

warplog_status warplog_stream_scope_begin(void *stream, const char *name, long long number) {
    return begin_scope(stream, name, number, true);
}

warplog_status warplog_detail_fixed_scope_begin(void *stream, const char *name, long long number) {
    return begin_scope(stream, name, number, false);
}

warplog_status warplog_stream_scope_end(void *stream) {
    scope_mark mark = {WARPLOG_NOTE_SCOPE_END, 0, 0, 0, ""};
    return launch_mark((cudaStream_t)stream, mark, false);
}
