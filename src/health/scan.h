// What the CPU and the GPU each provide for queues and scans.
#ifndef WARPLOG_HEALTH_SCAN_H
#define WARPLOG_HEALTH_SCAN_H

#include "record.h"
#include "tensor.h"

WARPLOG_BEGIN_C

// An operator's large inputs matter only if an output is bad. It then takes two scans, of which
// exactly one writes the record. Such an operator has at most RECORD_OPERANDS operands.
typedef enum scan_pass {
    SCAN_ONCE,
    SCAN_OUTPUTS,  // leaves out what is READ
    SCAN_IF_CLEAN, // the same, but it writes no record if it finds a bad value
    SCAN_IF_BAD    // does nothing unless that has happened
} scan_pass;

// The arguments of warplog_detail_scan, and then those that only an operator has.
typedef struct scan_job {
    const op_header *header;
    const warplog_tensor *const *tensors;
    warplog_u32 count, input_count;
    const warplog_tensor *copied;
    const operator_header *more;
    const unsigned char *traits; // of each tensor
    scan_pass pass;
} scan_job;

static inline bool leaves_out_inputs(const scan_job *job) {
    return job->pass == SCAN_OUTPUTS || job->pass == SCAN_IF_CLEAN;
}

static inline unsigned char traits_in(const scan_job *job, size_t i) {
    bool is_left_out = leaves_out_inputs(job) && job->tensors[i]->role == WARPLOG_READ;
    return (job->traits ? job->traits[i] : 0) | (is_left_out ? WARPLOG_TRAIT_UNSEEN : 0);
}

// What is read of a tensor: all of it, or nothing.
static inline const warplog_tensor *scanned_in(const scan_job *job, size_t i) {
    static const warplog_tensor nothing = {
        0, "", NULL, WARPLOG_F32, WARPLOG_READ, WARPLOG_SPACE_NONE, 1, {{0, 0}}, 0, NULL};
    if (traits_in(job, i) & WARPLOG_TRAIT_UNSEEN) return &nothing;
    return job->copied ? job->copied : job->tensors[i];
}

// It sets the job's `input_count`.
warplog_status queue_scan(op_queue *queue, scan_job job);

// Waits for the queue's latest operator, and says whether it was free of bad values.
warplog_status queue_was_clean(op_queue *queue, bool *is_clean);

warplog_status cpu_scan(const scan_job *job);

// What tells the work of one queue from all other. A stream's handle does not: it may be used
// again, or mean another stream in each thread. And graphs that were captured from one stream may
// run side by side.
typedef struct queue_key {
    warplog_u64 stream; // its id, or in a capture its handle
    warplog_u64 capture;
    long long device;
} queue_key;

#if WARPLOG_HAS_CUDA
bool gpu_is_capturing(void *stream);
warplog_status gpu_identify(void *stream, queue_key *key);
// With `is_ordered`, all of the queue's work is on its stream, and none in a graph.
warplog_status gpu_open_queue(op_queue *queue, bool is_ordered);
void gpu_close_queue(op_queue *queue);
warplog_status gpu_scan(op_queue *queue, const scan_job *job);
warplog_status gpu_read_word(op_queue *queue, const warplog_u64 *from, warplog_u64 *to);
warplog_status gpu_wait(void *stream);
// Makes a GPU the current one. `left` is for gpu_leave, which undoes that and starts no other GPU.
warplog_status gpu_enter(int device, void **left);
void gpu_leave(void *left);
#else
#define WITHOUT_CUDA \
    warplog_fail(WARPLOG_UNSUPPORTED, "no GPU can be used: warplog was built without CUDA")
#define gpu_is_capturing(stream) false
#define gpu_identify(stream, key) WITHOUT_CUDA
#define gpu_open_queue(queue, is_ordered) ((void)(is_ordered), WITHOUT_CUDA)
#define gpu_close_queue(queue) (void)0
#define gpu_scan(queue, job) WITHOUT_CUDA
#define gpu_read_word(queue, from, to) WITHOUT_CUDA
#define gpu_wait(stream) WITHOUT_CUDA
#define gpu_enter(device, left) ((void)(device), WITHOUT_CUDA)
#define gpu_leave(left) (void)(left)
#endif

// A scan learns no more of a fault than `key`, except that a copy's came from its input.
RARE_RECORD_WRITER void write_bad_scan(const op_header *header, warplog_u64 sequence,
                                       operand_list list, warplog_u64 key, bool is_copy) {
    op_fault fault = {key, NO_BAD_KEY, is_copy, {bad_value(key)}, {0}};
    write_bad_op(header, sequence, list, &fault);
}

WARPLOG_END_C

#endif
