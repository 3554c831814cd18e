// The GPU back end's streams and memory.
#include "gpu.cuh"

#include <warplog/session.h>

warplog_status cuda_failed(cudaError_t error, const char *action) {
    cudaGetLastError();
    return warplog_fail(error == cudaErrorMemoryAllocation ? WARPLOG_NO_MEMORY
                                                           : WARPLOG_CUDA_FAILED,
                        "cannot %s: %s", action, cudaGetErrorString(error));
}

namespace {

// While one of these lives, the thread may allocate although some stream is being captured.
class beside_capture {
  public:
    beside_capture() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }
    ~beside_capture() {
        cudaThreadExchangeStreamCaptureMode(&mode);
    }

  private:
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
};

__global__ void clear_workspace(workspace *memory) {
    auto *words = reinterpret_cast<unsigned *>(memory);
    for (unsigned i = threadIdx.x; i < offsetof(workspace, partials) / 4; i += THREADS)
        words[i] = 0;
}

void *allocate(size_t bytes) {
    beside_capture relaxed;
    void *memory = nullptr;
    if (cudaMalloc(&memory, bytes) == cudaSuccess) return memory;
    cudaGetLastError();
    return nullptr;
}

void release(void *memory) {
    if (!memory) return;
    beside_capture relaxed;
    cudaFree(memory);
}

// On a stream of its own, since the context's may be capturing, or busy for a long time.
warplog_status clear(workspace *memory) {
    cudaStream_t side;
    TRY(checked(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking), "create a stream"));
    clear_workspace<<<1, THREADS, 0, side>>>(memory);
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess) error = cudaStreamSynchronize(side);
    cudaStreamDestroy(side);
    return checked(error, "set up a context");
}

warplog_status open(warplog_context *context) {
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error != cudaSuccess) {
        cudaGetLastError();
        return warplog_fail(WARPLOG_UNSUPPORTED, "no GPU can be used: %s",
                            cudaGetErrorString(error));
    }
    auto *state = static_cast<gpu_state *>(calloc(1, sizeof(gpu_state)));
    if (!state) return warplog_fail(WARPLOG_NO_MEMORY, "no room for a context");
    context->state = state;
    beside_capture relaxed;
    TRY(checked(cudaGetDevice(&context->device), "use the GPU"));
    TRY(checked(cudaDeviceGetAttribute(&state->multiprocessors, cudaDevAttrMultiProcessorCount,
                                       context->device),
                "use the GPU"));
    TRY(checked(cudaDeviceGetAttribute(&state->shared_bytes,
                                       cudaDevAttrMaxSharedMemoryPerMultiprocessor,
                                       context->device),
                "use the GPU"));
    // What counts is the architecture that the kernels were compiled for, which may be older.
    cudaFuncAttributes compiled;
    error = cudaFuncGetAttributes(&compiled, clear_workspace);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
        cudaGetLastError();
        return warplog_fail(WARPLOG_UNSUPPORTED, "this build has no code for GPU %d",
                            context->device);
    }
    TRY(checked(error, "use the GPU"));
    state->overlaps_launches = compiled.ptxVersion >= 90;
    if (!context->borrows_stream)
        TRY(checked(cudaStreamCreate(reinterpret_cast<cudaStream_t *>(&context->stream)),
                    "create a stream"));
    TRY(context_allocate(context, "a context", sizeof(workspace),
                         reinterpret_cast<void **>(&state->memory)));
    context->scalars = &state->memory->scalars;
    return clear(state->memory);
}

void close(warplog_context *context) {
    gpu_state *state = state_of(context);
    if (!state) return;
    release(state->memory);
    beside_capture relaxed;
    if (state->mailbox) cudaFreeHost(state->mailbox);
    if (!context->borrows_stream && context->stream) cudaStreamDestroy(stream_of(context));
    free(state);
}

bool is_capturing(warplog_context *context) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaStreamIsCapturing(stream_of(context), &status);
    return status != cudaStreamCaptureStatusNone;
}

warplog_status enter(warplog_context *context, const char *op, bool waits) {
    int device = 0;
    TRY(checked(cudaGetDevice(&device), "use the GPU"));
    if (device != context->device)
        return warplog_fail(WARPLOG_BAD_STATE,
                            "%s: the context is on GPU %d, but GPU %d is current", op,
                            context->device, device);
    if (waits && is_capturing(context))
        return warplog_fail(WARPLOG_BAD_STATE,
                            "%s: it allocates, or reads or writes ordinary host memory, so it "
                            "cannot be captured in a graph",
                            op);
    // A log that cannot cover this GPU says so when it closes, and must not stop the computation.
    warplog_attach();
    return WARPLOG_OK;
}

warplog_status wait(warplog_context *context) {
    return checked(cudaStreamSynchronize(stream_of(context)), "finish the GPU's work");
}

// CUDA's 2D calls take no larger pitch.
constexpr warplog_index MAX_PITCH_BYTES = 0x7fffffff;

warplog_status copy(warplog_context *context, region to, region from, warplog_index rows,
                    warplog_index width_bytes) {
    if (rows > 1 && to.pitch_bytes <= MAX_PITCH_BYTES && from.pitch_bytes <= MAX_PITCH_BYTES)
        return checked(cudaMemcpy2DAsync(to.data, to.pitch_bytes, from.data, from.pitch_bytes,
                                         width_bytes, rows, cudaMemcpyDefault, stream_of(context)),
                       "copy");
    for (warplog_index row = 0; row < rows; ++row)
        TRY(checked(cudaMemcpyAsync(to.data + row * to.pitch_bytes,
                                    from.data + row * from.pitch_bytes, width_bytes,
                                    cudaMemcpyDefault, stream_of(context)),
                    "copy"));
    return WARPLOG_OK;
}

warplog_status zero(warplog_context *context, region to, warplog_index rows,
                    warplog_index width_bytes) {
    if (rows > 1 && to.pitch_bytes <= MAX_PITCH_BYTES)
        return checked(
            cudaMemset2DAsync(to.data, to.pitch_bytes, 0, width_bytes, rows, stream_of(context)),
            "zero memory");
    for (warplog_index row = 0; row < rows; ++row)
        TRY(checked(
            cudaMemsetAsync(to.data + row * to.pitch_bytes, 0, width_bytes, stream_of(context)),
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
                             is_capturing,
                             allocate,
                             release,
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
                             gpu_scan,
                             gpu_plan,
                             gpu_drop_plan,
                             gpu_spmv,
                             gpu_cg};
