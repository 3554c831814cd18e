// A GPU's queues and their memory. Nothing is freed before its queue closes, since freeing waits
// for the GPU, and a graph may point to it.
#include "scan_memory.cuh"

#include "health/scan.h"

extern "C" {
#include "base/driver.h"
}

#include <algorithm>

struct scan_memory {
    scan_memory *older;
    char *data;
    size_t bytes;
    cudaEvent_t copied; // for a table in pinned memory: when it may be used again
};

namespace {

warplog_status add_memory(scan_memory **list, scan_memory added) {
    added.older = *list;
    auto *made = static_cast<scan_memory *>(malloc(sizeof added));
    if (!made) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a workspace");
    *made = added;
    *list = made;
    return WARPLOG_OK;
}

// Sizes at least double, so that together they take under twice the largest.
size_t rounded_up(size_t bytes) {
    return std::max<size_t>(16 << 10, 1ull << index_bits((warplog_index)bytes));
}

// Moves a pinned table that is free to the front. Only the one that was used longest ago is asked.
warplog_status find_pinned_table(op_queue *queue, size_t bytes) {
    scan_memory **oldest = nullptr;
    for (scan_memory **link = &queue->tables; *link; link = &(*link)->older)
        if ((*link)->bytes >= bytes) oldest = link;
    if (oldest && cudaEventQuery((*oldest)->copied) == cudaSuccess) {
        scan_memory *found = *oldest;
        *oldest = found->older;
        found->older = queue->tables;
        queue->tables = found;
        return WARPLOG_OK;
    }
    cudaGetLastError();
    scan_memory added = {nullptr, nullptr, rounded_up(bytes), nullptr};
    TRY(checked(cudaMallocHost(&added.data, added.bytes), "allocate pinned memory"));
    TRY(checked(cudaEventCreateWithFlags(&added.copied, cudaEventDisableTiming),
                "create an event"));
    return add_memory(&queue->tables, added);
}

} // namespace

warplog_status get_workspace(op_queue *queue, size_t cleared_bytes, size_t rest_bytes,
                             scan_workspace *workspace) {
    size_t bytes = std::max(8 * cleared_bytes, rest_bytes);
    if (!queue->workspaces || queue->workspaces->bytes < bytes) {
        scan_memory added = {nullptr, nullptr, rounded_up(bytes), nullptr};
        TRY(allocate_cleared(&added.data, added.bytes / 8 * 9, added.bytes / 8,
                             is_capturing(stream_of(*queue)) ? nullptr : queue));
        TRY(add_memory(&queue->workspaces, added));
    }
    *workspace = {queue->workspaces->data, queue->workspaces->data + queue->workspaces->bytes / 8};
    return WARPLOG_OK;
}

warplog_status upload_table(op_queue *queue, const void *table, size_t bytes, char *room,
                            const char **uploaded) {
    beside_capture relaxed;
    cudaStream_t stream = stream_of(*queue);
    auto copy = [&](const void *from, cudaStream_t on) {
        *uploaded = room;
        return cudaMemcpyAsync(room, from, bytes, cudaMemcpyHostToDevice, on);
    };
    if (is_capturing(stream)) {
        TRY(checked(cudaMalloc(&room, bytes), "allocate a graph's table"));
        return checked(on_side_stream([&](cudaStream_t side) { return copy(table, side); }),
                       "copy a table");
    }
    TRY(find_pinned_table(queue, bytes));
    TRY(checked(copy(memcpy(queue->tables->data, table, bytes), stream), "copy a table"));
    return checked(cudaEventRecord(queue->tables->copied, stream), "copy a table");
}

bool gpu_is_capturing(void *stream) {
    return is_capturing(static_cast<cudaStream_t>(stream));
}

warplog_status gpu_identify(void *handle, queue_key *key) {
    auto stream = static_cast<cudaStream_t>(handle);
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    int device = 0;
    TRY(checked(cudaGetDevice(&device), "use the GPU"));
    // A log that cannot cover this GPU says so when it closes, and must not stop the computation.
    warplog_attach();
    *key = {(uintptr_t)handle, 0, device};
    if (stream)
        TRY(checked(cudaStreamGetCaptureInfo(stream, &status, &key->capture), "use the stream"));
    key->capture = status == cudaStreamCaptureStatusNone ? 0 : key->capture + 1;
    if (key->capture) return WARPLOG_OK;
    beside_capture relaxed;
    return checked(cudaStreamGetId(stream, &key->stream), "use the stream");
}

warplog_status gpu_open_queue(op_queue *queue, bool is_ordered) {
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess) {
        cudaGetLastError();
        return warplog_fail(WARPLOG_UNSUPPORTED, "no GPU can be used: %s",
                            cudaGetErrorString(error));
    }
    beside_capture relaxed;
    TRY(checked(cudaGetDevice(&queue->device), "use the GPU"));
    TRY(checked(cudaDeviceGetAttribute(&queue->multiprocessors, cudaDevAttrMultiProcessorCount,
                                       queue->device),
                "use the GPU"));
    // What counts is the architecture that the kernels were compiled for, which may be older.
    cudaFuncAttributes compiled;
    error = load_scan_kernels(&compiled);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
        cudaGetLastError();
        return warplog_fail(WARPLOG_UNSUPPORTED, "this build has no code for GPU %d",
                            queue->device);
    }
    TRY(checked(error, "use the GPU"));
    queue->overlaps_launches = compiled.ptxVersion >= 90;
    return allocate_cleared(&queue->sequence, sizeof queue->cpu_words, sizeof queue->cpu_words,
                            is_ordered ? queue : nullptr);
}

warplog_status gpu_wait(void *stream) {
    return checked(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "wait for the GPU");
}

warplog_status gpu_read_word(op_queue *queue, const warplog_u64 *from, warplog_u64 *to) {
    TRY(checked(cudaMemcpyAsync(to, from, sizeof *to, cudaMemcpyDeviceToHost, stream_of(*queue)),
                "wait for the GPU"));
    return gpu_wait(queue->stream);
}

// It goes back by the context, since cudaSetDevice would start a GPU that the thread never used.
warplog_status gpu_enter(int device, void **left) {
    int current = 0;
    *left = nullptr;
    TRY(checked(cudaGetDevice(&current), "use the GPU"));
    if (current == device) return WARPLOG_OK;
    if (driver_load(true)) driver.cuCtxGetCurrent(reinterpret_cast<CUcontext *>(left));
    return checked(cudaSetDevice(device), "use the GPU");
}

void gpu_leave(void *left) {
    if (left) driver.cuCtxSetCurrent(static_cast<CUcontext>(left));
}

// Only the containers close a queue, and their few operands need no table.
void gpu_close_queue(op_queue *queue) {
    release_device_memory(queue->sequence);
    while (scan_memory *newest = queue->workspaces) {
        queue->workspaces = newest->older;
        release_device_memory(newest->data);
        free(newest);
    }
}

warplog_status warplog_detail_load_scans(void) {
    cudaFuncAttributes unused;
    return checked(load_scan_kernels(&unused), "load the scans");
}
