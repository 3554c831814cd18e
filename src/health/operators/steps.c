// Keeps the scope `step` open on each thread and stream on which operators run.
#include <warplog/detail/operators.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "health/scan.h"

typedef struct marked_stream {
    int device;
    void *stream;
} marked_stream;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY_OF(marked_stream) marked;
static atomic_llong step = -1;
static atomic_ullong changes; // of `step`, which tell each thread to renew its own scope

static _Thread_local struct {
    unsigned long long changes;
    bool is_open;
} own;

// A child has none of its parent's scopes.
static void forget_in_child(void) {
    pthread_mutex_init(&lock, NULL);
    marked.count = 0;
    own.is_open = false;
    step = -1;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void end_on_thread(void) {
    if (own.is_open) warplog_scope_end();
    own.is_open = false;
}

// A mark that failed has left a gap in the log. One that is captured would be replayed, so a stream
// in a capture keeps the scope that it has.
void warplog_detail_set_step(long long number) {
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    for (size_t i = 0; i < marked.count; ++i) {
        marked_stream each = marked.items[i];
        void *left = NULL;
        if (gpu_enter(each.device, &left)) continue;
        if (gpu_is_capturing(each.stream))
            marked.items[kept++] = each;
        else
            warplog_stream_scope_end(each.stream);
        gpu_leave(left);
    }
    marked.count = kept;
    step = number;
    changes += 1;
    pthread_mutex_unlock(&lock);
    end_on_thread();
}

static void mark_stream(int device, void *stream) {
    for (size_t i = 0; i < marked.count; ++i)
        if (marked.items[i].device == device && marked.items[i].stream == stream) return;
    if (step >= 0 && !gpu_is_capturing(stream) &&
        ARRAY_ADD(&marked, (marked_stream){device, stream}))
        warplog_stream_scope_begin(stream, "step", step);
}

void warplog_detail_mark_step(int device, void *stream) {
    if (device >= 0) {
        pthread_mutex_lock(&lock);
        mark_stream(device, stream);
        pthread_mutex_unlock(&lock);
    } else if (own.changes != changes) {
        own.changes = changes;
        end_on_thread();
        long long number = step;
        own.is_open = number >= 0 && warplog_scope_begin("step", number) == WARPLOG_OK;
    }
}
