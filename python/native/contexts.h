// The contexts that watch runs in. A context's work must not overlap, so there is one for the CPU,
// one for each stream, and one for each stream of each graph. They last as long as the process.
#ifndef WARPLOG_PYTHON_CONTEXTS_H
#define WARPLOG_PYTHON_CONTEXTS_H

#include <pthread.h>
#include <warplog/context.h>

enum { CPU_DEVICE = -1 };

typedef struct work_queue {
    int device;
    void *stream;
    unsigned long long graph; // the id of the capture that the stream is in, or 0
    pthread_t thread;         // for the one stream handle that means another stream in each thread
} work_queue;

typedef struct kept_context {
    struct kept_context *next;
    work_queue queue;
    pthread_mutex_t lock; // guards `context`
    warplog_context *context;
} kept_context;

// These two need the GIL. `context_for` returns NULL if there is no memory.
work_queue work_queue_of(int device, void *stream);
kept_context *context_for(work_queue queue);

// Locks it, whatever the result, and creates `context` on first use. The queue's GPU is current.
warplog_status context_enter(kept_context *kept);
void context_leave(kept_context *kept);

#endif
