// The GPU back end's streams and memory.
#include "gpu.cuh"

#include <warplog/session.h>

namespace {

void *allocate(size_t bytes) {
    beside_capture relaxed;
    void *memory = nullptr;
    if (cudaMalloc(&memory, bytes) == cudaSuccess) return memory;
    cudaGetLastError();
    return nullptr;
}

warplog_status open(warplog_context *context) {
    op_queue *queue = &context->queue;
    queue->is_on_gpu = true;
    TRY(warplog_detail_open_queue(queue));
    auto *state = static_cast<gpu_state *>(calloc(1, sizeof(gpu_state)));
    if (!state) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a context");
    context->state = state;
    beside_capture relaxed;
    TRY(checked(cudaDeviceGetAttribute(&state->shared_bytes,
                                       cudaDevAttrMaxSharedMemoryPerMultiprocessor, queue->device),
                "use the GPU"));
    if (!context->borrows_stream)
        TRY(checked(cudaStreamCreate(reinterpret_cast<cudaStream_t *>(&queue->stream)),
                    "create a stream"));
    TRY(allocate_cleared(&state->memory, sizeof(workspace), offsetof(workspace, rare)));
    context->scalars = &state->memory->scalars;
    return WARPLOG_OK;
}

void close(warplog_context *context) {
    gpu_state *state = state_of(context);
    warplog_detail_close_queue(&context->queue);
    if (!state) return;
    release_device_memory(state->memory);
    beside_capture relaxed;
    if (state->mailbox) cudaFreeHost(state->mailbox);
    if (!context->borrows_stream && context->queue.stream)
        cudaStreamDestroy(stream_of(context->queue));
    free(state);
}

bool is_being_captured(warplog_context *context) {
    return is_capturing(stream_of(context->queue));
}

warplog_status enter(warplog_context *context, const char *op, bool waits) {
    int device = 0;
    TRY(checked(cudaGetDevice(&device), "use the GPU"));
    if (device != context->queue.device)
        return warplog_fail(WARPLOG_BAD_STATE,
                            "%s: the context is on GPU %d, but GPU %d is current", op,
                            context->queue.device, device);
    if (waits && is_being_captured(context))
        return warplog_fail(WARPLOG_BAD_STATE,
                            "%s: it allocates, or reads or writes ordinary host memory, so it "
                            "cannot be captured in a graph",
                            op);
    // A log that cannot cover this GPU says so when it closes, and must not stop the computation.
    warplog_attach();
    return WARPLOG_OK;
}

warplog_status wait(warplog_context *context) {
    return checked(cudaStreamSynchronize(stream_of(context->queue)), "finish the GPU's work");
}

// CUDA's 2D calls take no larger pitch.
constexpr warplog_index MAX_PITCH_BYTES = 0x7fffffff;

warplog_status copy(warplog_context *context, region to, region from, warplog_index rows,
                    warplog_index width_bytes) {
    if (rows > 1 && to.pitch_bytes <= MAX_PITCH_BYTES && from.pitch_bytes <= MAX_PITCH_BYTES)
        return checked(cudaMemcpy2DAsync(to.data, to.pitch_bytes, from.data, from.pitch_bytes,
                                         width_bytes, rows, cudaMemcpyDefault,
                                         stream_of(context->queue)),
                       "copy");
    for (warplog_index row = 0; row < rows; ++row)
        TRY(checked(cudaMemcpyAsync(to.data + row * to.pitch_bytes,
                                    from.data + row * from.pitch_bytes, width_bytes,
                                    cudaMemcpyDefault, stream_of(context->queue)),
                    "copy"));
    return WARPLOG_OK;
}

warplog_status zero(warplog_context *context, region to, warplog_index rows,
                    warplog_index width_bytes) {
    if (rows > 1 && to.pitch_bytes <= MAX_PITCH_BYTES)
        return checked(cudaMemset2DAsync(to.data, to.pitch_bytes, 0, width_bytes, rows,
                                         stream_of(context->queue)),
                       "zero memory");
    for (warplog_index row = 0; row < rows; ++row)
        TRY(checked(cudaMemsetAsync(to.data + row * to.pitch_bytes, 0, width_bytes,
                                    stream_of(context->queue)),
                    "zero memory"));
    return WARPLOG_OK;
}

warplog_status mailbox(warplog_context *context, void **room) {
    gpu_state *state = state_of(context);
    if (!state->mailbox) {
        beside_capture relaxed;
        TRY(checked(cudaHostAlloc(&state->mailbox, sizeof(double), cudaHostAllocMapped),
                    "allocate pinned memory"));
    }
    *room = state->mailbox;
    return WARPLOG_OK;
}

} // namespace

const backend gpu_backend = {WARPLOG_BACKEND_CUDA,
                             WARPLOG_SPACE_DEVICE,
                             open,
                             close,
                             enter,
                             wait,
                             is_being_captured,
                             allocate,
                             release_device_memory,
                             copy,
                             zero,
                             mailbox,
                             gpu_map,
                             gpu_reduce,
                             gpu_axis_sums,
                             gpu_transpose,
                             gpu_each,
                             nullptr,
                             gpu_sort,
                             gpu_prefix_sums,
                             gpu_plan,
                             gpu_drop_plan,
                             gpu_spmv,
                             gpu_cg};
