// Opens and numbers queues, and keeps one for each stream on which a user records operations.
#include "scan.h"

#include "base/map.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>

static warplog_status open_queue(op_queue *queue, bool is_ordered) {
    static atomic_uint opened;
    if (queue->is_on_gpu)
        TRY(gpu_open_queue(queue, is_ordered));
    else
        queue->sequence = queue->cpu_words;
    queue->number = atomic_fetch_add(&opened, 1) + 1;
    return WARPLOG_OK;
}

warplog_status warplog_detail_open_queue(op_queue *queue) {
    return open_queue(queue, false);
}

void warplog_detail_close_queue(op_queue *queue) {
    if (queue->is_on_gpu) gpu_close_queue(queue);
}

warplog_status queue_scan(op_queue *queue, scan_job job) {
    op_header own = *job.header;
    for (size_t i = 0; i < job.count; ++i) {
        const warplog_tensor *each = job.tensors[i];
        warplog_element type = each->copy ? each->copy_type : each->type;
        if (type == WARPLOG_BYTES(warplog_element_bytes(type)) && tensor_count(each))
            own.flags |= WARPLOG_OPERATION_OPAQUE;
    }
    job.header = &own;
    while (job.input_count + 1 < smaller(job.count, RECORD_OPERANDS) &&
           job.tensors[job.input_count + 1]->role == WARPLOG_READ)
        job.input_count += 1;
    return queue->is_on_gpu ? gpu_scan(queue, &job) : cpu_scan(&job);
}

warplog_status warplog_detail_scan(op_queue *queue, const op_header *header,
                                   const warplog_tensor *const *tensors, size_t count,
                                   const warplog_tensor *copied) {
    return queue_scan(queue, (scan_job){.header = header,
                                        .tensors = tensors,
                                        .count = (warplog_u32)count,
                                        .copied = copied});
}

warplog_status queue_was_clean(op_queue *queue, bool *is_clean) {
    warplog_u64 word = queue->cpu_words[1];
    if (queue->is_on_gpu) TRY(gpu_read_word(queue, queue->sequence + 1, &word));
    *is_clean = word != 0;
    return WARPLOG_OK;
}

// Health is gathered whenever its warning would be taken.
bool warplog_operations_are_logged(void *stream) {
    return WARPLOG_ENABLED(WARPLOG_LEVEL_WARN) ||
           (stream != WARPLOG_ON_CPU && gpu_is_capturing(stream));
}

// These last as long as the process, since nothing tells when a stream or a graph is gone.
typedef struct kept_queue {
    op_queue queue;
    pthread_mutex_t lock;
} kept_queue;

static map kept_queues = {.value_bytes = sizeof(kept_queue)};
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;

// A thread that is gone in the child may hold a lock, and the parent's CUDA is of no use there.
static void forget_in_child(void) {
    kept_queues = MAP_OF(kept_queue);
    pthread_mutex_init(&kept_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

warplog_status queue_lock(void *stream, op_queue **queue) {
    bool is_on_gpu = stream != WARPLOG_ON_CPU;
    queue_key key = {.device = -1};
    if (is_on_gpu) TRY(gpu_identify(stream, &key));
    pthread_mutex_lock(&kept_lock);
    size_t known = kept_queues.count;
    kept_queue *kept = map_get(&kept_queues, &key, sizeof key);
    if (kept && kept_queues.count > known) pthread_mutex_init(&kept->lock, NULL);
    pthread_mutex_unlock(&kept_lock);
    if (!kept) return no_memory();

    pthread_mutex_lock(&kept->lock);
    *queue = &kept->queue;
    kept->queue.is_on_gpu = is_on_gpu;
    kept->queue.stream = is_on_gpu ? stream : NULL;
    warplog_status status = kept->queue.number ? WARPLOG_OK : open_queue(*queue, !key.capture);
    if (status != WARPLOG_OK) queue_unlock(*queue);
    return status;
}

void queue_unlock(op_queue *queue) {
    pthread_mutex_unlock(&((kept_queue *)queue)->lock);
}
