// The memory that a queue's scans work in, and the tables that are too large for a launch.
#ifndef WARPLOG_HEALTH_GPU_SCAN_MEMORY_CUH
#define WARPLOG_HEALTH_GPU_SCAN_MEMORY_CUH

#include "launch.cuh"

// `cleared` is zero between scans.
struct scan_workspace {
    char *cleared, *rest;
};

warplog_status get_workspace(op_queue *queue, size_t cleared_bytes, size_t rest_bytes,
                             scan_workspace *workspace);

// Gives the queue's next kernel a copy of `table`, in `room` unless it is being captured.
warplog_status upload_table(op_queue *queue, const void *table, size_t bytes, char *room,
                            const char **uploaded);

// Loading a kernel waits for those that run, so a queue does it when it opens, and never later.
cudaError_t load_scan_kernels(cudaFuncAttributes *attributes);

#endif
