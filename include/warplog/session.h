// Opening and closing the process's one log. Any thread may make these calls; none is safe in a
// signal handler. With no log open, all but warplog_open do nothing, and succeed.
//
// A child that is forked while a log is open keeps logging, to a file of its own that readers take
// as part of the parent's log. It may also open another log.
#ifndef WARPLOG_SESSION_H
#define WARPLOG_SESSION_H

#include "status.h"

#ifndef __CUDACC_RTC__

#include <stdbool.h>
#include <stddef.h>

WARPLOG_BEGIN_C

// Each member is spelled as its variable is. A NULL one takes the variable's value, or the default.
// The library reads as much as `size` says, and refuses a set member that it does not know.
typedef struct warplog_options {
    size_t size;           // sizeof(warplog_options); 0 stands for the members up to `allow_nan`
    const char *out;       // WARPLOG_OUT: a path (%p is the pid, %r the rank), "stderr" or "off"
    const char *filter;    // WARPLOG_FILTER: "warn,cg.*=debug,noisy=off"
    const char *blocks;    // WARPLOG_BLOCKS: "0-3"
    const char *limit;     // WARPLOG_LIMIT: the records kept for each site, "1000"
    const char *when_full; // WARPLOG_WHEN_FULL: "wait" or "drop"
    const char *ring;      // WARPLOG_RING: "auto", "device" or "host"
    const char *ring_size; // WARPLOG_RING_SIZE: "64K" to "16G"
    const char *keep;      // WARPLOG_KEEP: the newest bytes to keep, "100M"
    const char *stop_on;   // WARPLOG_STOP_ON: "nan", "not_finite" or "error"
    const char *allow_inf; // WARPLOG_ALLOW_INF: names whose infinities are no cause to stop
    const char *allow_nan; // WARPLOG_ALLOW_NAN: the same for NaNs
} warplog_options;

// With WARPLOG_DISABLE every call succeeds, and nothing needs linking.
#ifdef WARPLOG_DISABLE
#define WARPLOG_DETAIL_FUNCTION(declaration, unused)   \
    WARPLOG_DETAIL_STATIC warplog_status declaration { \
        return unused, WARPLOG_OK;                     \
    }                                                  \
    struct warplog_options
#define warplog_last_error() ""
#else
#define WARPLOG_DETAIL_FUNCTION(declaration, unused) WARPLOG_API warplog_status declaration
#endif

// Opens the log and starts its collector; `options` may be NULL. It covers the host, the GPUs that
// are in use and, if the program has CUDA code that includes warplog.h, the current GPU. A rank
// that sees several GPUs and has chosen none starts none.
WARPLOG_DETAIL_FUNCTION(warplog_open(const warplog_options *options), (void)options);

// Adds the current GPU, after cudaSetDevice or cudaDeviceReset. Cheap when there is nothing to do.
WARPLOG_DETAIL_FUNCTION(warplog_attach(void), (void)0);

// Waits for the GPUs, and then for every finished record to reach the file. A capture stays valid.
WARPLOG_DETAIL_FUNCTION(warplog_flush(void), (void)0);

// Flushes and finishes the log, which can then be opened again. It fails if the collector did, if
// the file has been deleted, if a GPU faulted, or if a GPU or a unit could not log; the log is
// closed all the same.
WARPLOG_DETAIL_FUNCTION(warplog_close(void), (void)0);

// Finishes the log with what has been written so far. It waits a quarter of a second for each GPU,
// and notes a gap if one is still busy. The GPUs' rings stay allocated until the next open.
WARPLOG_DETAIL_FUNCTION(warplog_close_now(void), (void)0);

// Flushes, then replaces the filter. It is spelled as WARPLOG_FILTER is.
WARPLOG_DETAIL_FUNCTION(warplog_set_filter(const char *filter), (void)filter);

// Stores a key and a value with the log, for `logdump info`. The last value of a key holds.
WARPLOG_DETAIL_FUNCTION(warplog_note(const char *key, const char *value), ((void)key, (void)value));

// The calling thread's records between these two carry "scope":{name:number}. Scopes nest, and
// end with their thread.
WARPLOG_DETAIL_FUNCTION(warplog_scope_begin(const char *name, long long number),
                        ((void)name, (void)number));
WARPLOG_DETAIL_FUNCTION(warplog_scope_end(void), (void)0);

// The same for the kernels that are launched between these two on `stream`, a cudaStream_t. Where
// the scopes of several streams fit a kernel, its records say that theirs is unknown. `name` has at
// most 63 bytes. Both marks can be captured in one graph, also before the log opens; `number` then
// rises by one with each replay.
WARPLOG_DETAIL_FUNCTION(warplog_stream_scope_begin(void *stream, const char *name,
                                                   long long number),
                        ((void)stream, (void)name, (void)number));
WARPLOG_DETAIL_FUNCTION(warplog_stream_scope_end(void *stream), (void)stream);

// Stream 0 means what it does in the caller's own launches.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
WARPLOG_DETAIL_STATIC void *warplog_detail_stream(void *stream) {
    return stream ? stream : (void *)2; // cudaStreamPerThread
}
#define warplog_stream_scope_begin(stream, name, number) \
    warplog_stream_scope_begin(warplog_detail_stream(stream), name, number)
#define warplog_stream_scope_end(stream) warplog_stream_scope_end(warplog_detail_stream(stream))
#endif

// Lets the kernels of a CUmodule, compiled by NVRTC and loaded in the current context, log to this
// log and to later ones. Unbind a module before unloading it.
WARPLOG_DETAIL_FUNCTION(warplog_bind_module(void *module), (void)module);
WARPLOG_DETAIL_FUNCTION(warplog_unbind_module(void *module), (void)module);

// For language bindings, whose workers may be new programs. The first gives the size of what a
// worker needs of the open log, or 0, and writes it to `bytes` if there is room. With those bytes,
// aligned as malloc would, the second lets the worker log as a forked child does.
WARPLOG_API size_t warplog_detail_share(void *bytes, size_t room);
WARPLOG_API warplog_status warplog_detail_join(const void *bytes, size_t count);

// Also for them. Captured in a graph, this scope has the same number in every replay.
WARPLOG_API warplog_status warplog_detail_fixed_scope_begin(void *stream, const char *name,
                                                            long long number);

// What a binding needs to check the log that it writes. The texts last until the log closes.
typedef struct warplog_open_log {
    const char *path; // "" where records are printed, and not stored
    const char *allow_inf, *allow_nan;
    long long time_ns; // now, as the log's records count it
    unsigned ranks;    // of the job, as far as its launcher has said
} warplog_open_log;

// False with no log open.
WARPLOG_API bool warplog_detail_describe_log(warplog_open_log *facts);

// For the launch tracer: whether the calling thread's CUDA calls are the library's own; whether
// any CUDA code has sites; why it could not start; and a note, such as why the log may lack
// something.
WARPLOG_API bool warplog_detail_is_at_work(void);
WARPLOG_API bool warplog_detail_has_gpu_sites(void);
WARPLOG_API void warplog_detail_tell_untraced(const char *cause);
WARPLOG_API void warplog_detail_note_trouble(int kind, const char *text);

WARPLOG_END_C

#endif

#endif
