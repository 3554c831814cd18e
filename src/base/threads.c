// The one pool of threads.
#include "threads.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "failure.h"

// `begun` hands the rest to the thread, and `ended` hands it back.
typedef struct pool_thread {
    pthread_t thread;
    pid_t process;
    sem_t begun, ended;
    unsigned number;
    thread_function *work; // NULL ends the thread
    void *context;
    kept_failure *failure;
} pool_thread;

static void await(sem_t *signal) {
    while (sem_wait(signal)) continue;
}

static void *serve(void *argument) {
    pool_thread *self = argument;
    for (await(&self->begun); self->work; await(&self->begun)) {
        failure_keep(self->failure, self->work(self->context, self->number));
        sem_post(&self->ended);
    }
    return NULL;
}

static bool add_thread(thread_pool *pool) {
    pool_thread *added = calloc(1, sizeof *added);
    if (added && ARRAY_ADD(pool, added)) {
        added->number = (unsigned)pool->count;
        added->process = getpid();
        sem_init(&added->begun, 0, 0);
        sem_init(&added->ended, 0, 0);
        if (!pthread_create(&added->thread, NULL, serve, added)) return true;
        pool->count -= 1;
    }
    free(added);
    return false;
}

// A child of fork has none of its parent's threads, and would wait for them for ever.
static void forget_parents_threads(thread_pool *pool) {
    if (!pool->count || pool->items[0]->process == getpid()) return;
    while (pool->count) free(pool->items[--pool->count]);
}

warplog_status thread_pool_run(thread_pool *pool, size_t count, thread_function *work,
                               void *context) {
    kept_failure failure = {0};
    size_t others = 0;
    if (count > 1) forget_parents_threads(pool);
    while (others + 1 < count && (others < pool->count || add_thread(pool))) {
        pool_thread *other = pool->items[others++];
        other->work = work;
        other->context = context;
        other->failure = &failure;
        sem_post(&other->begun);
    }
    failure_keep(&failure, work(context, 0));
    for (size_t i = 0; i < others; ++i) await(&pool->items[i]->ended);
    return failure_report(&failure);
}

void thread_pool_end(thread_pool *pool) {
    forget_parents_threads(pool);
    for (size_t i = 0; i < pool->count; ++i) {
        pool->items[i]->work = NULL;
        sem_post(&pool->items[i]->begun);
    }
    for (size_t i = 0; i < pool->count; ++i) {
        pthread_join(pool->items[i]->thread, NULL);
        free(pool->items[i]);
    }
    free(pool->items);
    *pool = (thread_pool){0};
}

warplog_status threads_run(size_t count, thread_function *work, void *context) {
    thread_pool pool = {0};
    warplog_status status = thread_pool_run(&pool, count, work, context);
    thread_pool_end(&pool);
    return status;
}
