// Where operations run, one after another: the CPU, or a CUDA stream. A queue gives their records
// the numbers `context` and `sequence`, and holds the memory that scans work in.
//
// The containers' library calls the exported functions here. It has this one's version.
#ifndef WARPLOG_HEALTH_QUEUE_H
#define WARPLOG_HEALTH_QUEUE_H

#include <warplog/health.h>

WARPLOG_BEGIN_C

// Returns a failure to the caller.
#define TRY(call)                              \
    do {                                       \
        warplog_status tried = (call);         \
        if (tried != WARPLOG_OK) return tried; \
    } while (0)

// One thread uses it at a time, and it does not move while it is open.
typedef struct op_queue {
    bool is_on_gpu;
    void *stream;

    // These are set by opening.
    warplog_u32 number;
    // In the memory of its device: the sequence of its latest record, and after that whether the
    // latest operator was clean.
    warplog_u64 *sequence;
    warplog_u64 cpu_words[2];
    int device, multiprocessors;
    bool overlaps_launches;
    struct scan_memory *workspaces, *tables; // the newest first
} op_queue;

// What a record says of its call. Kernels read the texts as words, and would take microseconds to
// count them.
typedef struct op_header {
    // With a `given_sequence`, this is NULL, or a word that turns the scan off unless it is 0.
    warplog_u64 *sequence;
    warplog_u64 given_sequence; // 0 to have the queue count
    warplog_u64 stream;
    warplog_u32 context, flags;
    int line;
    unsigned short op_length, file_length;
    char op[64];
    char file[264]; // with room for the longest base name
} op_header;

// What the record of a PyTorch operator says beside that. Its texts are read as words too.
typedef struct operator_header {
    warplog_u64 number, call;
    warplog_u32 module_length, node_length, within_length;
    char module[160], node[64], within[132];
} operator_header;

// A GPU's queue is on the current GPU. It gives WARPLOG_UNSUPPORTED where none can be used. Closing
// waits for the queue's work, and also takes a queue that failed to open.
WARPLOG_API warplog_status warplog_detail_open_queue(op_queue *queue);
WARPLOG_API void warplog_detail_close_queue(op_queue *queue);

// Loads the scans into the current context, as opening a queue does. It needs a build with CUDA.
WARPLOG_API warplog_status warplog_detail_load_scans(void);

// Scans tensors that have been checked, and writes their operation's records. They are in the
// record's order: the output, those that are READ, and the rest. For a copy they are its output and
// its input, and `copied` is the one of them that is scanned for both; otherwise it is NULL.
WARPLOG_API warplog_status warplog_detail_scan(op_queue *queue, const op_header *header,
                                               const warplog_tensor *const *tensors, size_t count,
                                               const warplog_tensor *copied);

// Locks the queue that the process keeps for `stream`, or for WARPLOG_ON_CPU.
warplog_status queue_lock(void *stream, op_queue **queue);
void queue_unlock(op_queue *queue);

// These name the call, and then its queue.
void header_begin(op_header *header, const char *op, const char *file, int line);
void header_set_queue(op_header *header, const op_queue *queue);

// Fails with the operation's name before the message, and with `logs` writes a `refused` record.
void header_complain(const op_header *header, warplog_status status, bool logs, const char *format,
                     ...) __attribute__((format(printf, 4, 5)));

WARPLOG_END_C

#endif
