#include "contexts.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define PER_THREAD_STREAM ((void *)2)

// cuStreamGetCaptureInfo_v2, from the driver that the array's library has loaded.
typedef int capture_query(void *stream, int *capturing, unsigned long long *id, void *graph,
                          void *dependencies, size_t *dependency_count);

static kept_context *kept_contexts; // the latest to be used comes first

static unsigned long long graph_of(void *stream) {
    static capture_query *query;
    if (!query) {
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        void *symbol = driver ? dlsym(driver, "cuStreamGetCaptureInfo_v2") : NULL;
        memcpy(&query, &symbol, sizeof query);
    }
    int capturing = 0;
    unsigned long long id = 0;
    if (query && query(stream, &capturing, &id, NULL, NULL, NULL)) return 0;
    return capturing ? id + 1 : 0;
}

work_queue work_queue_of(int device, void *stream) {
    // The null stream cannot be captured.
    return (work_queue){device, stream, stream ? graph_of(stream) : 0,
                        stream == PER_THREAD_STREAM ? pthread_self() : 0};
}

// A thread that is gone in the child may hold a lock, and the parent's CUDA is of no use there.
static void forget_in_child(void) {
    kept_contexts = NULL;
}

static void hook_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static int is_same(const work_queue *a, const work_queue *b) {
    return a->stream == b->stream && a->graph == b->graph && a->device == b->device &&
           a->thread == b->thread;
}

kept_context *context_for(work_queue queue) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    kept_context **link = &kept_contexts;
    while (*link && !is_same(&(*link)->queue, &queue)) link = &(*link)->next;
    kept_context *found = *link;
    if (found) {
        *link = found->next;
    } else {
        pthread_once(&once, hook_fork);
        if (!(found = malloc(sizeof *found))) return NULL;
        *found = (kept_context){.queue = queue, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    found->next = kept_contexts;
    return kept_contexts = found;
}

warplog_status context_enter(kept_context *kept) {
    pthread_mutex_lock(&kept->lock);
    if (kept->context) return WARPLOG_OK;
    return kept->queue.device == CPU_DEVICE
               ? warplog_context_create(WARPLOG_BACKEND_CPU, &kept->context)
               : warplog_context_create_on_stream(kept->queue.stream, &kept->context);
}

void context_leave(kept_context *kept) {
    pthread_mutex_unlock(&kept->lock);
}
