// What a program, its collector and its readers all know of a .wlog file: its signature, whose log
// it is, and who is still writing it. The rest of the format is in src/file.
#ifndef WARPLOG_BASE_WLOG_H
#define WARPLOG_BASE_WLOG_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

// Every version of the file starts with the signature, and this one has its first segment's kind
// and the log's id soon after.
enum { WLOG_SIGNATURE_BYTES = 12, WLOG_KIND_OFFSET = 14, WLOG_ID_OFFSET = 16 };
enum { WLOG_KIND_END = 5 };
extern const unsigned char wlog_signature[WLOG_SIGNATURE_BYTES];

bool wlog_has_signature(int fd);
uint64_t wlog_read_id(int fd); // 0 if the file is no log

typedef struct wlog_identity {
    uint64_t log_id;        // new for each log: its run's id, and then 32 bits, 31 of them random
    uint64_t job_id;        // the same for the ranks of one job; 0 where unknown
    int64_t opened_unix_ns; // the wall clock at time_ns 0
    uint32_t rank;
    uint32_t pid;
} wlog_identity;

// A run is what one `logdump run` starts, or else one process with its children.
static inline uint32_t wlog_run_of(uint64_t log_id) {
    return (uint32_t)(log_id >> 32);
}

// This bit of a log's id says that it is no plain rerun of the log that it moved aside, so the two
// are kept and deleted together.
enum { WLOG_ID_OVERLAPS = 1 };

// What `logdump run` tells the processes that it starts, through WARPLOG_RUN.
typedef struct wlog_run {
    uint32_t id;
    int64_t began_unix_ns;
    const char *exits; // the path of a file of wlog_exit, one for each process that it has reaped
} wlog_run;

typedef struct wlog_exit {
    uint32_t run_id;
    int32_t pid, wait_status;
} wlog_exit;

void wlog_set_run(const wlog_run *run);
bool wlog_find_run(wlog_run *run);

// Gives a descriptor, or -1. For as long as it is open in any process, others on this host see that
// the run is going.
int wlog_hold_run(uint32_t run_id);
bool wlog_run_is_going(uint32_t run_id);

// The run's processes tell `logdump run` of each log that they open or fail to, in a file of these.
typedef enum wlog_opening_kind {
    WLOG_OPENED,       // the text is the absolute path
    WLOG_OPENED_CHILD, // the same, of a child's part of another log
    WLOG_OPENED_TEXT,  // it is printed, and has no file
    WLOG_NOT_OPENED,   // the text is the cause
    WLOG_NOT_TRACED    // likewise
} wlog_opening_kind;

typedef struct wlog_opening {
    uint64_t log_id;
    wlog_opening_kind kind;
    uint32_t text_bytes; // which follow, with their zero
} wlog_opening;

// The first makes that file, for `run`, and the second opens it; both give -1 if they cannot.
int wlog_create_openings(uint32_t run_id);
int wlog_reach_openings(void);
void wlog_add_opening(int fd, wlog_opening_kind kind, uint64_t log_id, const char *text);

// The keys of values that the library stores for its readers (docs/format.md).
#define WLOG_COLLECTOR_VARIABLE "WARPLOG_IN_COLLECTOR" // is set in a collector, which never logs

// What `logdump trace` tells its processes. The first is set as WLOG_KEY_TRACED is.
#define WLOG_TRACE_VARIABLE "WARPLOG_TRACE"
#define WLOG_TRACE_KERNELS_VARIABLE "WARPLOG_TRACE_KERNELS"

#define WLOG_KEY_PARENT "warplog.parent"
#define WLOG_KEY_CHILDREN "warplog.children"
#define WLOG_KEY_OUTLIVED "warplog.outlived"
#define WLOG_KEY_EARLIER_WORKERS "warplog.earlier_workers"
#define WLOG_KEY_TRACED "warplog.traced"  // "values" or "launches"
#define WLOG_KEY_MODULE "warplog.module." // and a number; "FIRST END BASE BYTES MTIME_NS PATH"
#define WLOG_KEY_TIMER_TICK "warplog.timer_tick_ns.%d" // of a device
#define WLOG_KEY_STEPS "warplog.steps"                 // in which PyTorch's operators were recorded
#define WLOG_KEY_RANKS "warplog.ranks"
#define WLOG_KEY_LOCAL_RANKS "warplog.local_ranks"
#define WLOG_KEY_REPLACED "warplog.replaced_unix_ns"

// Endings that mean something to a reader.
#define WLOG_ENDING_EXIT "exited with status "
#define WLOG_ENDING_TERMINATED "killed by SIGTERM"
#define WLOG_ENDING_UNKNOWN "ended without closing the log; whether it crashed is not known"

// In the stream of a scope's mark: the mark is a node of a graph.
#define WLOG_STREAM_IS_CAPTURED (UINT64_C(1) << 63)

// Open-file-description write locks (F_OFD_SETLK), a byte each, tell readers who is still there.
enum {
    WLOG_LOCK_WRITER = 0, // held by the collector until the file is finished
    WLOG_LOCK_PROGRAM = 1 // held by the logging program while its log is open
};

// Takes or releases a lock. False only if another holds it; a file system without locks holds none.
bool wlog_set_lock(int fd, int lock, bool held);

// Takes a lock that others can hold too.
void wlog_share_lock(int fd, int64_t lock);

// Only another's lock is seen.
bool wlog_lock_is_held(int fd, int64_t lock);

// Where a file system has no locks, a collector renews its file's modification time this often.
enum { WLOG_TOUCH_EVERY_NS = 200000000 };
bool wlog_has_locks(int fd);

// Whether the file's last bytes point to an end segment. It checks no checksum.
bool wlog_has_end(int fd);

// Whether it is sure that nobody is writing the file.
bool wlog_is_finished(int fd);

// For a file with no locks. The first says at once whether it may still be written. The second
// makes sure, which takes a few seconds unless the file ends meanwhile.
bool wlog_seems_live(int fd);
bool wlog_proves_live(int fd);

// Where a rank or another number goes in a path: at its extension, or else at its end.
const char *wlog_extension(const char *path);

// The name that a file has for a moment before it replaces the log at `path`.
enum { WLOG_TEMPORARY_BYTES = PATH_MAX + sizeof ".0123456789abcdef" };
const char *wlog_temporary_name(const char *path, uint64_t log_id, char name[WLOG_TEMPORARY_BYTES]);

// Removes that file, which a collector leaves if it is killed in that moment. `fd` is open on any
// file of the log.
void wlog_remove_leftover(int fd, const char *path);

// The folder, beside the log at `path`, that holds the logs of the program's child processes. It is
// named by the log's id, so the log can be renamed.
const char *wlog_children_folder(const char *path, uint64_t log_id, char folder[PATH_MAX]);

// Counts the logs in that folder and, unless `visit` is NULL, hands over their paths in the order
// of their pids. -1 with errno set if the folder is there and cannot be read.
int wlog_list_children(const char *path, uint64_t log_id, void (*visit)(void *, const char *path),
                       void *context);

// Removes a log, with the finished logs of its children.
void wlog_remove(const char *path, uint64_t log_id);

#endif
