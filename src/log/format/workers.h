#ifndef WARPLOG_FORMAT_WORKERS_H
#define WARPLOG_FORMAT_WORKERS_H

#include <stddef.h>
#include <warplog/status.h>

typedef warplog_status worker_function(void *context, unsigned worker);

// Calls `work` on up to `count` threads, with the calling one as worker 0, and waits for them all.
// Threads that cannot be started leave their share to the others. If one fails, so does this, with
// its error.
warplog_status workers_run(size_t count, worker_function *work, void *context);

#endif
