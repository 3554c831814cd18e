// What a program and its collector say to each other, over an inherited socket. The program asks,
// and the collector answers each request, but for MESSAGE_PREPARE_GPU and MESSAGE_SIGNAL, with one
// MESSAGE_ANSWER.
#ifndef WARPLOG_CHANNEL_MESSAGE_H
#define WARPLOG_CHANNEL_MESSAGE_H

#include <limits.h>
#include <warplog/descriptor.h>
#include <warplog/status.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/wlog.h"

enum {
    COLLECTOR_SOCKET_FD = 3,
    PROTOCOL_VERSION = 4, // rises with any change to these messages or to a ring's layout
    MESSAGE_TEXT_BYTES = PATH_MAX,
    MESSAGE_FDS = 2,
    FEEDBACK_BYTES = 64 << 10 // a ring's shared memory starts with these; whole pages everywhere
};

typedef enum stop_rule { STOP_NEVER, STOP_ON_NOT_FINITE, STOP_ON_NAN, STOP_ON_ERROR } stop_rule;

typedef enum message_kind {
    MESSAGE_ANSWER,      // `status`, and the cause in `text`
    MESSAGE_START,       // `start`; the path in `text`; fds: the file, the program's pidfd
    MESSAGE_FILTER,      // `text`
    MESSAGE_PREPARE_GPU, // start CUDA meanwhile; also a context, if `ring.uuid` is not all zero
    MESSAGE_RING,        // `ring`; fds: the shared memory, the device memory
    MESSAGE_NOTE,        // `note.kind`, `note.name` and `text`
    MESSAGE_SWEEP,       // the writers of `device` are gone, so its holes will never be filled
    MESSAGE_CLOCK,       // a new `ring.clock_offset_ns` for `device`
    MESSAGE_SIGNAL,      // `fatal_signal`, or 0; fds: a pipe to close once the records are stored
    MESSAGE_CHILDREN,    // `ring.shared_id`; fds: the shared memory of a children_page
    MESSAGE_FLUSH,
    MESSAGE_FINISH // how the program ended, in `text`
} message_kind;

typedef struct start_request {
    wlog_identity identity;
    uint64_t parent_id;          // of the log that this one is part of, or 0
    int64_t opened_ns;           // by CLOCK_MONOTONIC
    uint32_t ranks, local_ranks; // these three are for their WLOG_KEY_; 0 for none
    int64_t replaced_unix_ns;
    uint64_t keep_bytes;
    stop_rule stop_on;
    bool prints_live;
    bool announces_path;
} start_request;

// A GPU's timer and its SMs' cycle counters, as measured when its ring was made.
typedef struct gpu_clocks {
    uint32_t tick_ns; // the timer's step
    float cycle_ns;
} gpu_clocks;

typedef struct ring_request {
    uint32_t shard_bytes, shard_count, stamp_seed;
    bool heads_are_mirrored;
    uint64_t limit;
    int64_t clock_offset_ns; // added to the writers' time, this gives CLOCK_MONOTONIC
    gpu_clocks clocks;       // zeros for the host
    uint64_t shared_bytes;
    int32_t shared_id;     // see shared_memory.h
    uint64_t device_bytes; // 0 where the ring lies in the shared memory, after the feedback
    unsigned char uuid[16];
} ring_request;

// What the child processes of a log's program tell its collector. Each process that may still start
// a child's log holds CHILDREN_LOCK on the page's file.
enum { CHILDREN_LOCK = 0, CHILDREN_PATH_BYTES = 48 };
typedef struct children_page {
    uint64_t log_id;
    char path[CHILDREN_PATH_BYTES]; // of the collector's descriptor
    atomic_uint opened, failed;
    kept_failure first_failure;
} children_page;

typedef struct message {
    uint32_t version;
    message_kind kind;
    int32_t sender; // its pid
    int32_t device;
    int fds[MESSAGE_FDS]; // -1 for none
    union {
        warplog_status status;
        int fatal_signal;
        start_request start;
        ring_request ring;
        struct {
            warplog_note_kind kind;
            char name[32];
        } note;
    };
    char text[MESSAGE_TEXT_BYTES];
} message;

// A message with no fds. `text` is cut to fit. The first takes no room on the stack.
message *message_fill(message *made, message_kind kind, int32_t device, const char *text);
message message_of(message_kind kind, int32_t device, const char *text);

// Never waits, and raises no SIGPIPE.
bool message_send(int socket, const message *sent);

// Waits for a message, whose fds are then the caller's. False when the other side is gone.
bool message_receive(int socket, message *received);

#endif
