// Reading .wlog files. It needs neither the program that wrote them nor a GPU.
//
//     warplog_reader *log;
//     warplog_cursor *cursor;
//     warplog_record record;
//     warplog_reader_open(&path, 1, &log);
//     warplog_cursor_open(log, &(warplog_query){.events = "step"}, &cursor);
//     while (warplog_cursor_next(cursor, &record))
//         sum += *(const float *)warplog_record_find(&record, "x[i]").data;
//
// Damage is no error: what is intact is read, and warplog_reader_is_whole says that the rest is
// missing. Readers are independent of each other. On one reader and its cursors, make one call at a
// time, unless a function says otherwise. What a reader hands out lasts until it is closed.
//
// Each struct says how later releases treat it:
//   Fixed   Its size and members are settled for good, so it can be copied and kept in arrays.
//   Grows   It may gain members at its end. Only the library makes one, and hands out pointers.
//   Sized   The caller makes one, and the library reads as much as its `size` says.
#ifndef WARPLOG_READER_H
#define WARPLOG_READER_H

#include "descriptor.h"
#include "status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

WARPLOG_BEGIN_C

// ---- Logs and their files ----

typedef struct warplog_reader warplog_reader;

// From best to worst.
typedef enum warplog_state {
    WARPLOG_STATE_CLOSED,
    WARPLOG_STATE_LIVE,
    WARPLOG_STATE_UNKNOWN,   // the program is gone, and may have crashed; all that it wrote is here
    WARPLOG_STATE_CRASHED,   // the program died; all that it wrote is here
    WARPLOG_STATE_TRUNCATED, // the file has no end, and nobody is writing it
    WARPLOG_STATE_DAMAGED
} warplog_state;

// Fixed.
typedef struct warplog_totals {
    uint64_t records;          // in the file; notes are not counted
    uint64_t lost;             // dropped, because a ring was full
    uint64_t suppressed;       // past WARPLOG_LIMIT
    uint64_t let_go;           // discarded by WARPLOG_KEEP
    uint64_t unfinished_bytes; // reserved in a ring, but never finished
    uint64_t damaged_bytes;    // of the file, as far as it has been read
    uint64_t reserved[10];     // zeros, from which later releases take their counts
} warplog_totals;

// Notes that differ only in time and number are folded into one, as are the values of one key.
// Fixed.
typedef struct warplog_file_note {
    warplog_note_kind kind;
    int32_t device;
    int64_t time_ns;  // of the first
    uint64_t number;  // the sum of `records`, `bytes` or `notes`
    const char *name; // the key or the event, or ""
    const char *text; // the last value or the reason, or ""
} warplog_file_note;

// It changes as a cursor follows the file, and when damage is found; `notes` may then move. Grows.
typedef struct warplog_file {
    const char *path;
    uint32_t index; // among the reader's files
    uint32_t format_version;
    uint32_t rank;
    uint32_t pid;
    uint64_t log_id;        // new for each log
    uint64_t job_id;        // the same for the ranks of one job; 0 where unknown
    int64_t opened_unix_ns; // by the clock of the machine that wrote it
    int64_t opened_ns;      // the same as a time_ns; 0 for the file that was opened first
    uint64_t bytes;
    warplog_state state;
    bool crashed;              // also where `state` has something worse to say
    const char *ending;        // "closed", "killed by SIGSEGV"; "" if the file does not say
    int64_t ended_ns;          // where `ending` is not ""
    int64_t first_ns, last_ns; // of its records; 0 if it has none
    warplog_totals totals;
    size_t note_count;
    const warplog_file_note *notes; // in order of first appearance
    uint64_t parent_id;  // for a child process, the id of the log that it is part of; otherwise 0
    uint32_t child;      // its number among those found beside that log, from 1; otherwise 0
    uint32_t run_id;     // the same for the logs of one `logdump run`, or else of one process
    uint32_t ranks;      // of its job; 0 for a process that ran alone, and where unknown
    int32_t exit_status; // of a program that exited with the log open; otherwise -1
} warplog_file;

// Equal sites of several files are one. Notes have sites too, marked WARPLOG_SITE_NOTE. Grows.
typedef struct warplog_log_site {
    const warplog_site *site;
    uint32_t index; // among the reader's sites
    uint64_t records;
    int64_t first_ns, last_ns;
} warplog_log_site;

// Opens files as one log, whose every time_ns counts from the earliest of their openings. It reads
// only a finished file's index, and the heads of any other's chunks. While a dead program's
// collector finishes a file, it waits. It keeps about 64 files open at most. The logs of the
// programs' child processes are added, after the files that are given. A rank's file that an
// earlier run has left among those of a job is left out, as a gap.
// A path may be a pipe, or "-" for standard input, which is first copied to a nameless file in
// TMPDIR.
WARPLOG_API warplog_status warplog_reader_open(const char *const *paths, size_t count,
                                               warplog_reader **reader);

// Close its cursors first. Takes NULL.
WARPLOG_API void warplog_reader_close(warplog_reader *reader);

// These two return NULL past the end. Following a live file can add sites.
WARPLOG_API const warplog_file *warplog_reader_file(const warplog_reader *reader, size_t index);
WARPLOG_API const warplog_log_site *warplog_reader_site(const warplog_reader *reader, size_t index);
WARPLOG_API size_t warplog_reader_file_count(const warplog_reader *reader);
WARPLOG_API size_t warplog_reader_site_count(const warplog_reader *reader);

// The worst state of any file, and the sums over all files.
WARPLOG_API warplog_state warplog_reader_state(const warplog_reader *reader);
WARPLOG_API warplog_totals warplog_reader_totals(const warplog_reader *reader);

// "closed", "live", "unknown", "crashed", "truncated" or "damaged".
WARPLOG_API const char *warplog_state_name(warplog_state state);

// The last value of a key, or NULL.
WARPLOG_API const char *warplog_file_value(const warplog_file *file, const char *key);

// A reason why a log may lack something that was logged. Grows.
typedef struct warplog_gap {
    const warplog_file *file; // NULL for a file that is not among the reader's
    bool by_choice;           // no record of these files is lost: the user chose to leave some out,
                              // or the files are still being written, or may not be the whole run
    const char *message;      // unescaped: "12 records lost to a full ring"
} warplog_gap;

// The gap lasts for the call.
typedef void warplog_gap_visitor(void *context, const warplog_gap *gap);

// Hands over each gap, file by file. Damage shows when its chunk is read, so ask after reading.
WARPLOG_API void warplog_reader_gaps(const warplog_reader *reader, warplog_gap_visitor *visit,
                                     void *context);

// Hands over what is worth saying of the choice of files, and is no gap: that they are only one
// rank of a job, or of unrelated programs.
WARPLOG_API void warplog_reader_remarks(const warplog_reader *reader, warplog_gap_visitor *visit,
                                        void *context);

// Whether the log has no gap, other than by choice.
WARPLOG_API bool warplog_reader_is_whole(const warplog_reader *reader);

// Reads every byte, so that states and totals account for all damage.
WARPLOG_API warplog_status warplog_reader_verify(warplog_reader *reader);

// Writes a sound copy of one file to `fd`, an empty regular file open for reading and writing,
// which stays the caller's. The copy still says what is missing: it reads as truncated or damaged
// if the original does.
WARPLOG_API warplog_status warplog_reader_recover(warplog_reader *reader, size_t file, int fd);

// ---- Records ----

// One field of one record, or a member or element of one. Fixed.
typedef struct warplog_value {
    const warplog_field *field; // NULL where there is no such value
    const void *data;           // as the program had it, and aligned for its scalars
    uint64_t count;             // steps of the first dimension that `data` holds; 1 at rank 0
    uint64_t true_count; // more than `count` if the value was cut; WARPLOG_NULL_COUNT for null text
} warplog_value;

#define WARPLOG_NULL_COUNT UINT64_MAX

// One field of all records of a batch, end to end in native layout. Fixed.
typedef struct warplog_column {
    const warplog_field *field;
    const void *data;    // NULL if the field was not asked for
    uint64_t step_bytes; // warplog_field_step_bytes(field), or 0 where `data` is NULL
    // NULL where every value has warplog_field_bytes(field) bytes. Otherwise, which is for run-time
    // counts and fields of over 256 bytes, row r has the steps from starts[r] up to starts[r + 1].
    const uint32_t *starts;
    const uint64_t *true_counts; // one a row; NULL when `starts` is
} warplog_column;

// The records that one warp wrote at one site at one moment. A host thread is a warp of one lane.
// Fixed: whatever else a group comes to have is read through a function, as its scopes are.
typedef struct warplog_group {
    const struct warplog_batch *batch;
    int64_t time_ns;
    uint64_t order;  // records are in order of time_ns, file index, `order`, and then row
    uint64_t launch; // the kernel's grid id; 0 on the host
    uint32_t first_row;
    uint32_t lanes;   // a bit for each row, lowest first
    uint32_t block_x; // on the host, the thread's id
    uint16_t block_y, block_z;
    uint32_t grid_x;           // gridDim.x; on the host, a number that no other thread has, or 0
    uint16_t grid_y;           // gridDim.y
    uint16_t shape_x, shape_y; // blockDim.x and blockDim.y
    uint16_t warp;             // within the block
    uint16_t rows;             // the bits set in `lanes`
} warplog_group;

// Records of one site, file and device. Its groups are in row order, which need not be time order.
// Grows, and so takes whatever else its columns come to have.
typedef struct warplog_batch {
    const warplog_site *site;
    uint32_t site_index; // for warplog_reader_site
    int32_t device;      // or WARPLOG_HOST
    const warplog_file *file;
    uint32_t rows; // never 0
    uint32_t group_count;
    const warplog_group *groups;
    const warplog_column *columns; // one for each field of the site
} warplog_batch;

// Fixed.
typedef struct warplog_record {
    const warplog_batch *batch;
    const warplog_group *group;
    uint32_t row;
    uint32_t lane;
} warplog_record;

// The functions from here to the queries are safe in any thread.

WARPLOG_DETAIL_STATIC warplog_value warplog_column_value(const warplog_column *column,
                                                         uint32_t row) {
    const warplog_field *field = column->field;
    uint64_t count = field->rank ? field->extent[0] : 1;
    warplog_value value = {field, NULL, count, count};
    uint64_t start = row * count;
    if (column->starts) {
        start = column->starts[row];
        value.count = column->starts[row + 1] - start;
        value.true_count = column->true_counts[row];
    }
    value.data = (const void *)((uintptr_t)column->data + start * column->step_bytes);
    return value;
}

WARPLOG_DETAIL_STATIC warplog_value warplog_record_value(const warplog_record *record,
                                                         uint32_t field) {
    return warplog_column_value(&record->batch->columns[field], record->row);
}

// The first field of that name. If there is none, the value is all zeros, and the index -1.
WARPLOG_API warplog_value warplog_record_find(const warplog_record *record, const char *name);
WARPLOG_API int warplog_site_find(const warplog_site *site, const char *name);

// The record in a row of a batch, found by bisection.
WARPLOG_API warplog_record warplog_batch_record(const warplog_batch *batch, uint32_t row);

// The block's linear number, with x counting fastest.
WARPLOG_DETAIL_STATIC uint64_t warplog_group_block(const warplog_group *group) {
    return ((uint64_t)group->block_z * group->grid_y + group->block_y) * group->grid_x +
           group->block_x;
}

// threadIdx. The thread's linear number in its block is warp * 32 + lane.
WARPLOG_DETAIL_STATIC void warplog_record_thread(const warplog_record *record, uint32_t thread[3]) {
    const warplog_group *group = record->group;
    uint32_t linear = group->warp * 32u + record->lane;
    thread[0] = linear % group->shape_x;
    thread[1] = linear / group->shape_x % group->shape_y;
    thread[2] = linear / group->shape_x / group->shape_y;
}

// A host scope covers its thread's records, and a stream scope those of the kernels launched in it,
// from begin_ns to end_ns, both included. Fixed.
typedef struct warplog_scope {
    const char *name;
    int64_t number;
    int64_t begin_ns;
    int64_t end_ns;    // INT64_MAX if it never ended; early where damage or a cut hides its end
    uint64_t owner;    // the host thread's id, or the stream
    int32_t device;    // or WARPLOG_HOST
    uint32_t reserved; // 0
} warplog_scope;

enum { WARPLOG_MAX_SCOPES = 64 };

// The scopes around a group, outermost first; of more than WARPLOG_MAX_SCOPES, the innermost. It
// returns their number. The query must have set `with_scopes` or `scopes`.
WARPLOG_API size_t warplog_group_scopes(const warplog_group *group,
                                        const warplog_scope *scopes[WARPLOG_MAX_SCOPES]);

// Whether the group may be in further scopes, of which the log cannot tell: those of several
// streams fit it. A query's `scopes` leave such a group out, and the reader then has a gap.
WARPLOG_API bool warplog_group_scope_is_unknown(const warplog_group *group);

// In a log of `logdump trace`: the demangled kernel that the group comes from, or whose launch it
// tells of, and its stream's number unless `stream` is NULL. It is NULL where that is not known,
// as it may be for the tracer's own records, whose fields tell. The query must have set
// `with_scopes`, and not `follow`. Such a group is also in the scopes that its launch was made in.
WARPLOG_API const char *warplog_group_kernel(const warplog_group *group, uint32_t *stream);

// ---- Queries ----

// All scopes of a file, each thread's and each stream's in order of beginning. Scopes are read when
// first asked for, take about 80 bytes each, and move when a cursor follows the file.
WARPLOG_API warplog_status warplog_reader_scopes(warplog_reader *reader, size_t file,
                                                 const warplog_scope **scopes, size_t *count);

// Both ends are included. A range that is not `set` takes everything. Fixed.
typedef struct warplog_range {
    bool set;
    int64_t first, last;
} warplog_range;

// Fixed.
typedef struct warplog_scope_range {
    const char *name;
    warplog_range numbers;
} warplog_scope_range;

// What to do with a site's records. It starts as {true, all fields, all fields}. Grows.
typedef struct warplog_site_plan {
    bool wanted;
    uint64_t fields;        // a bit for each field that is to be decoded
    uint64_t filter_fields; // the same for the batches that `filter` sees
} warplog_site_plan;

// Records must meet all of it. All zeros, or a NULL query, asks for every record. A cursor copies
// the struct, but not what it points to. Sized.
typedef struct warplog_query {
    size_t size;          // sizeof(warplog_query); 0 stands for the members up to `kernels`
    const char *events;   // a list of globs, of which one must match: "cg.*, step"
    uint32_t level;       // the lowest to take
    warplog_range block;  // by linear number; no host record has one
    warplog_range thread; // by linear number in the block, or a host thread's id
    warplog_range launch; // no host record has one
    warplog_range rank;
    warplog_range time_ns;
    const warplog_scope_range *scopes; // a record must be in a scope of each
    size_t scope_count;
    bool with_scopes; // lets warplog_group_scopes work
    bool with_notes;  // takes notes too, as records of a site marked WARPLOG_SITE_NOTE

    // The callbacks may be NULL. `plan` is called once for each site that `events` and `level`
    // take, in the calling thread, before any of its records are read.
    void *context;
    void (*plan)(void *context, const warplog_log_site *site, warplog_site_plan *plan);
    // Clears keep[row], which is 0 or 1, for each record to leave out. It is called from as many
    // threads at once as the scan or cursor has, each with its own `worker` below that number.
    void (*filter)(void *context, unsigned worker, const warplog_batch *batch, uint8_t *keep);
    // Called now and then, by one thread at a time, with the stored bytes done and to do in all.
    void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);

    bool follow;         // for a cursor: go on reading as live files grow, and add new children
    uint64_t tail;       // for a cursor: start this many matching records before the end; 0 is all
    unsigned threads;    // for a cursor: decode and filter on up to this many; 0 is 1
    const char *kernels; // in a traced log, a list of globs for kernels' names
    // A list of globs for sites' functions, with or without namespaces and template arguments.
    const char *functions;
} warplog_query;

// Sees a batch of matching records, which lasts for the call. It returns false to end the scan.
typedef bool warplog_visitor(void *context, unsigned worker, const warplog_batch *batch);

// Hands every matching record to `visit`, in no set order, from up to `threads` threads at once,
// each with its own `worker` below `threads`. A thread takes about 16 MiB.
WARPLOG_API warplog_status warplog_reader_scan(warplog_reader *reader, const warplog_query *query,
                                               unsigned threads, warplog_visitor *visit,
                                               void *context);

// ---- Cursors ----

// Yields matching records in time order, and so each thread's in program order, within about
// 128 MiB and 16 MiB a thread. When it follows, what the collector stores later comes later,
// whatever its time.
typedef struct warplog_cursor warplog_cursor;

WARPLOG_API warplog_status warplog_cursor_open(warplog_reader *reader, const warplog_query *query,
                                               warplog_cursor **cursor);
WARPLOG_API void warplog_cursor_close(warplog_cursor *cursor); // takes NULL

// The next record, which lasts until the cursor's next call. False at the end, after an error, or
// when a cursor that follows has caught up: it never waits, so sleep a little and call again. Once
// it has caught up, it never again reads the bytes that it has passed.
WARPLOG_API bool warplog_cursor_next(warplog_cursor *cursor, warplog_record *record);

// The same in bulk: the next groups, of at most about `rows` records in all, and at least one group
// unless there is none. It returns their number. Any thread may read them until the next call.
WARPLOG_API size_t warplog_cursor_next_groups(warplog_cursor *cursor, size_t rows,
                                              const warplog_group *const **groups);

// Whether nothing more can come: all has been yielded and no followed file is live, or it failed.
WARPLOG_API bool warplog_cursor_ended(const warplog_cursor *cursor);

// WARPLOG_OK, or the failure that ended the cursor.
WARPLOG_API warplog_status warplog_cursor_status(const warplog_cursor *cursor);

WARPLOG_END_C

#endif
