#include "pool.h"

#include <sched.h>
#include <semaphore.h>

enum { BYTES_WORTH_A_THREAD = 128 << 10 };

static shard_worker workers[MAX_WORKERS];

// `begun` hands the tasks to a thread, and `ended` hands back what it changed.
static struct {
    const shard_task *tasks;
    size_t count;
    atomic_size_t next;
    sem_t begun[MAX_WORKERS], ended;
    unsigned started, most;
} pool;

static void work(shard_worker *worker) {
    for (size_t i; (i = pool.next++) < pool.count && !worker->all->failure;)
        shard_drain(worker, &pool.tasks[i]);
    collection_fail(worker->all, store_builder_flush(worker->builder));
}

static void *serve(void *argument) {
    shard_worker *worker = argument;
    for (;;) {
        if (sem_wait(&pool.begun[worker->index])) continue;
        work(worker);
        sem_post(&pool.ended);
    }
    return NULL;
}

static bool start_worker(collection *all) {
    shard_worker *worker = &workers[pool.started];
    pthread_t thread;
    worker->all = all;
    worker->index = pool.started;
    if (!worker->builder && !(worker->builder = store_builder_create(all->store))) return false;
    sem_init(&pool.begun[worker->index], 0, 0);
    if (worker->index && pthread_create(&thread, NULL, serve, worker)) return false;
    pool.started += 1;
    return true;
}

void pool_run(collection *all, const shard_task *tasks, size_t count, uint64_t bytes) {
    if (!pool.most) {
        cpu_set_t cpus;
        int cores = sched_getaffinity(0, sizeof cpus, &cpus) ? MAX_WORKERS : CPU_COUNT(&cpus);
        pool.most = cores < MAX_WORKERS ? (unsigned)cores : MAX_WORKERS;
        sem_init(&pool.ended, 0, 0);
    }
    size_t threads = 1 + bytes / BYTES_WORTH_A_THREAD;
    if (threads > count) threads = count;
    if (threads > pool.most) threads = pool.most;
    // The store's own thread makes eight, unless seven would share a few shards unevenly.
    if (threads == MAX_WORKERS && count > 2 * MAX_WORKERS) threads -= 1;
    while (pool.started < threads)
        if (!start_worker(all)) threads = pool.started;
    if (!threads) {
        if (count)
            collection_fail(all, warplog_fail(WARPLOG_NO_MEMORY, "the collector is out of memory"));
        return;
    }
    pool.tasks = tasks;
    pool.count = count;
    pool.next = 0;
    for (size_t i = 1; i < threads; ++i) sem_post(&pool.begun[i]);
    work(&workers[0]);
    for (size_t left = threads - 1; left;) left -= sem_wait(&pool.ended) == 0;
}
