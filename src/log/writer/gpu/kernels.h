// The library's own kernels, as host code in C needs them.
#ifndef WARPLOG_WRITER_KERNELS_H
#define WARPLOG_WRITER_KERNELS_H

#include <warplog/status.h>

WARPLOG_BEGIN_C

// Loads the kernel that marks scopes into the current context. WARPLOG_UNSUPPORTED means that
// this build cannot run on this GPU or driver.
warplog_status load_kernels(void);

typedef struct told_time {
    warplog_u64 now_ns; // stored first, and at once
    warplog_u64 tick_ns;
    warplog_u64 elapsed_ns, elapsed_cycles; // over one stretch of whole ticks
} told_time;

// Launches a kernel that reads the GPU's clocks into the told_time at `told`.
warplog_status launch_tell_time(void *stream, void *told);

WARPLOG_END_C

#endif
