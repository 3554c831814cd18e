// logdump's check, diff, last and stats, as data. export.h renders the results as text or JSON.
//
//     warplog_source *log;
//     warplog_check_result *result;
//     if (warplog_source_open(&path, 1, NULL, NULL, &log) || warplog_check(log, NULL, &result))
//         return fprintf(stderr, "%s\n", warplog_last_error());
//     for (size_t i = 0; i < result->finding_count; ++i)
//         printf("%s:%u\n", result->findings[i]->file, result->findings[i]->line);
//
// A result owns all that it points to, and lasts until it is freed, which comes before its source
// is closed. The functions that free take NULL. Texts are the log's own, and are not escaped.
//
// Options may be NULL, and start with their size, in which 0 stands for the members of release 0.2.
// Later releases may add members at the end of any struct but warplog_mention and warplog_position.
#ifndef WARPLOG_ANALYSIS_H
#define WARPLOG_ANALYSIS_H

#include "operand.h"
#include "source.h"

WARPLOG_BEGIN_C

// The numbers are logdump's exit statuses.
typedef enum warplog_verdict {
    WARPLOG_CLEAN = 0, // nothing was found, and the log is known to be whole
    WARPLOG_FOUND = 1,
    WARPLOG_INCOMPLETE = 3 // nothing was found, but the log has gaps
} warplog_verdict;

// ---- Operations ----

// A container's call, a watch, a user's own operation or a PyTorch operator.
typedef struct warplog_operation {
    const char *name;
    const char *file; // with `line`, the call
    uint32_t line;
    uint32_t flags; // WARPLOG_OPERATION_*
    uint64_t context, sequence, stream;
    size_t operand_count; // at least 1; the first is the record's `output`
    const warplog_operand *const *operands;
    // Of a PyTorch operator, and otherwise "" and 0; see docs/pytorch.md.
    const char *module, *node, *within;
    uint64_t number, call;
} warplog_operation;

// Logs of release 0.1 lack some members of an operand. `negative_inf_count` is then this,
// `weighted_sum` is NaN, and `first_nan` and `first_inf` may be -1 though there are some.
#define WARPLOG_UNKNOWN_COUNT UINT64_MAX

// The `rank` dimensions of an operand of a warplog_operation.
WARPLOG_API const warplog_dimension *warplog_operand_dimensions(const warplog_operand *operand);

// Names an operation, or `count` of them that one call made, by the first.
typedef struct warplog_mention {
    // NULL for none. It is an operation of the same call: the names and the place are right, but
    // its `sequence` and its operands' health may be another's.
    const warplog_operation *call;
    uint64_t sequence, count;
} warplog_mention;

// ---- Launches ----

typedef struct warplog_stack_frame {
    const char *module;          // its path, or ""
    uint64_t offset;             // of the return address in it
    const char *function, *file; // "" where the module does not say, or has changed since
    uint32_t line;
} warplog_stack_frame;

// A launch or a copy that `logdump trace` saw.
typedef struct warplog_launch {
    const char *name;      // with no return type or parameters; or "graph", or "copy"
    const char *kernel;    // demangled; NULL for a copy
    const char *arguments; // as text
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t stream;   // 0 for the default one, and otherwise in the order of creation
    uint64_t sequence; // from 1, among the launches and copies of its stream, or of its capture
    uint32_t graph;    // the capture that it is a node of, or that it launches; or 0
    uint64_t replay;   // from 1, of a graph's launch, and of a node that had not finished
    int64_t waited_ns; // of one that had not finished: from its stream's readiness to the log's end
    const warplog_record *record;
    const warplog_stack_frame *const *stack; // innermost first; only a result's first 20 have one
    size_t stack_count;
    const char *file; // with `line`, the innermost call outside the toolkit, or ""
    uint32_t line;
} warplog_launch;

// ---- check ----

typedef enum warplog_finding_kind {
    WARPLOG_FINDING_NOT_FINITE,
    WARPLOG_FINDING_OUT_OF_BOUNDS,
    WARPLOG_FINDING_BAD_STRUCTURE,
    WARPLOG_FINDING_ERROR,
    WARPLOG_FINDING_SOLVER,
    WARPLOG_FINDING_CRASH,
    WARPLOG_FINDING_HANG
} warplog_finding_kind;

typedef enum warplog_origin {
    WARPLOG_ORIGIN_NONE,
    WARPLOG_ORIGIN_BORN,       // the operation made it from inputs that were seen free of it
    WARPLOG_ORIGIN_FIRST_SEEN, // the operation met it, and the log does not show what made it
    WARPLOG_ORIGIN_FIELD,      // it is a value of the user's own record
    WARPLOG_ORIGIN_WRITTEN,    // a traced launch put it there, and may have read it elsewhere
    WARPLOG_ORIGIN_COPIED      // a traced copy brought it from the host
} warplog_origin;

// What became of a bad value among PyTorch's operators. The later ones are worse.
typedef enum warplog_outcome {
    WARPLOG_OUTCOME_NONE, // no operator met it
    WARPLOG_OUTCOME_VANISHED,
    WARPLOG_OUTCOME_LEFT,      // in some tensor; the log shows none of the other outcomes
    WARPLOG_OUTCOME_SKIPPED,   // a gradient scaler skipped the step, and has not recovered
    WARPLOG_OUTCOME_GRADIENTS, // it reached those that the optimizer was about to apply
    WARPLOG_OUTCOME_LOSS,
    WARPLOG_OUTCOME_WEIGHTS
} warplog_outcome;

// Operations, by call: the first 12 calls are listed, and `count` counts the operations of all.
typedef struct warplog_mentions {
    const warplog_mention *listed;
    size_t listed_count;
    uint64_t count;
} warplog_mentions;

// One fault with all its repeats. All but the counts speak of the earliest.
typedef struct warplog_finding {
    warplog_finding_kind kind;
    uint64_t count;
    bool count_is_low; // a limit suppressed records that may be repeats of it
    const warplog_file *log;
    int64_t time_ns;
    const warplog_record *record; // with all its fields and scopes; NULL for a crash
    const char *file;             // with `line`, its place in the user's code, or ""
    uint32_t line;

    // Of a NaN or an infinity.
    warplog_origin origin;
    const char *name;    // of the operand, or the path of the field: "bodies[2].mass"
    int64_t index;       // of the element, or -1 where there is none or it is not known
    double value;        // NaN, +Inf or -Inf
    bool sign_is_known;  // of an infinity
    warplog_value field; // for WARPLOG_ORIGIN_FIELD, the scalar as it was logged
    const warplog_operation *operation; // for the other origins, as is all of the rest
    const warplog_operand *operand;
    const double *from; // the inputs' elements that made it, in their order
    size_t from_count;
    uint64_t occurrence;      // which run of its call this is, from 1; 0 where some may be missing
    uint64_t replay;          // the same of its graph; 0 outside graphs, and in the first replay
    uint32_t rank_count;      // that have this finding
    warplog_mention after;    // last saw that memory finite
    warplog_mention previous; // came just before, and saw nothing wrong; for a crash, the last
    warplog_mention made_nan; // read this infinity, and was the first to make a NaN of it
    warplog_mentions spread;  // were seen to read it, and to put out values that are not finite
    warplog_mentions seen;    // met such values afterwards; the log shows only the order
    warplog_mention vanished;
    bool overwritten; // it vanished by being written over, not by being read to no effect

    // Of a crash.
    bool is_gpu_fault;
    const char *cause;
    const warplog_scope *const *scopes; // that were open then, outermost first
    size_t scope_count;

    // In a traced log: the launch of a bad value or a hang, or each that may have faulted.
    const warplog_launch *const *launches;
    size_t launch_count;
    int32_t argument; // that holds the bad value, from 0; or -1

    // Among PyTorch's operators.
    warplog_outcome outcome;
    warplog_mention reached_loss, reached_weights; // the first to see it there
    const char *weight;                            // the first that it reached, or NULL
    bool is_merged; // the outcome is that of another finding, whose values its own joined
    // What the operation read. One that it updated has the range that its last writer left.
    const warplog_operand *const *inputs;
    size_t input_count;
    // Of a value that was born: where an infinity began that the operation read, and that has done
    // no harm before. Of one that was first seen: an earlier birth whose values were not seen to
    // end.
    warplog_mention related;
} warplog_finding;

typedef struct warplog_check_options {
    size_t size;
    // Globs, split by commas, for the operands, operations, events, fields and `event.field`s whose
    // infinities or NaNs are meant. What operations make of those is excused too, but for a NaN
    // that is made of an infinity.
    const char *allow_inf, *allow_nan;
    // In a live log, a traced launch that has not finished for about this long is a finding.
    int64_t hang_ns;
} warplog_check_options;

typedef struct warplog_check_result {
    warplog_verdict verdict;
    const warplog_finding *const *findings; // earliest first, but the harmless ones last
    size_t finding_count;
    uint64_t unlisted; // operations whose findings are past the 1,000 that are kept
    const warplog_gap *const *gaps;
    size_t gap_count;
    uint64_t records, operations; // that were examined
    uint64_t opaque_operations;   // among those, the ones with an operand of unknown type
    warplog_source *source;
    const char *allow_inf, *allow_nan;
    uint64_t launches;            // that were traced
    uint64_t unexamined_launches; // among those, the ones with memory that was not scanned
    uint64_t undecided_launches;  // that met bad values which may be left over, or be no floats
    uint64_t undecided_operators; // the same, in memory that may never have been written
    uint64_t skipped_steps;       // by a gradient scaler, in the rank with the most
    uint64_t unrecovered_steps;   // among those, the ones that the log ends with
} warplog_check_result;

// Finds what went wrong. Where it finds nothing, and the filters have a mistaken name or leave no
// record, it fails rather than call the log clean.
WARPLOG_API warplog_status warplog_check(warplog_source *source,
                                         const warplog_check_options *options,
                                         warplog_check_result **result);

// Goes on from a result that has found no NaN or infinity, with a source of the same files' later
// records, so that a live log can be checked in stretches of time. What was known of memory still
// holds, and the rest of the result is replaced. The earlier source may have been closed. After a
// failure the result can only be freed.
WARPLOG_API warplog_status warplog_check_continue(warplog_check_result *result,
                                                  warplog_source *later);

WARPLOG_API void warplog_check_free(warplog_check_result *result);

// ---- diff ----

typedef enum warplog_difference_kind {
    WARPLOG_DIFFERENT_OPERATION = 1, // the second run has another operation there
    WARPLOG_DIFFERENT_OUTPUT,
    WARPLOG_DIFFERENT_VALUE,
    WARPLOG_DIFFERENT_SITE,    // the second run took another branch
    WARPLOG_DIFFERENT_MISSING, // only one run has the record
    WARPLOG_DIFFERENT_ENDING,  // only one run crashed
    WARPLOG_DIFFERENT_INPUT    // under outputs that agree
} warplog_difference_kind;

// All differences of one kind at one site or call, by the first. Each pair has the first run's side
// and the second's; one that does not apply is NULL.
typedef struct warplog_difference {
    warplog_difference_kind kind;
    uint64_t count;
    int run; // 0, or 1 where only the second run has the record or crashed
    const warplog_record *records[2];
    const warplog_operation *operations[2];
    const warplog_operand *operands[2];
    const warplog_operand *input; // that differs too, under an output that does
    warplog_value values[2];      // the first scalars that differ, named by their path
    bool shapes_differ;           // `values` are whole fields, which agree as far as both go
    const char *ending;
} warplog_difference;

typedef struct warplog_diff_options {
    size_t size;
    bool has_tolerance; // without one, floats must have the same bits, or both be NaN
    double relative, absolute;
} warplog_diff_options;

typedef struct warplog_diff_result {
    warplog_verdict verdict;
    const warplog_difference *const *differences; // the first 100, by the first run's clock
    size_t difference_count;
    size_t places;     // all that differ
    uint64_t compared; // pairs of records
    uint64_t unpaired; // records whose twins the other log may have missed
    const warplog_gap *const *gaps;
    size_t gap_count;
    warplog_source *sources[2];
    // Operands that are within the tolerance by their range and norm, and lack the weighted sums
    // that would show a change of order or sign.
    uint64_t without_sums;
} warplog_diff_result;

// Finds where two runs part. Both sources have the same filters, with no range of times.
WARPLOG_API warplog_status warplog_diff(warplog_source *first, warplog_source *second,
                                        const warplog_diff_options *options,
                                        warplog_diff_result **result);
WARPLOG_API void warplog_diff_free(warplog_diff_result *result);

// ---- last ----

typedef enum warplog_logger {
    WARPLOG_LOGGER_WARP,
    WARPLOG_LOGGER_HOST_THREAD,
    WARPLOG_LOGGER_GRID // whoever speaks for a GPU's whole grids
} warplog_logger;

typedef struct warplog_position {
    const warplog_file *log;
    int32_t device;
    uint32_t warp;
    uint64_t launch;
    uint64_t block; // or the host thread's id
    int64_t time_ns;
} warplog_position;

// Those whose last record is from one place.
typedef struct warplog_last_group {
    const warplog_site *site;
    const char *file; // with `line`, the site's place, or its caller's if it is inside a library
    uint32_t line;
    warplog_logger logger;
    bool is_earlier; // its launches had fallen silent before the latest began, and may have ended
    uint64_t count;
    const warplog_position *members; // the first 256
    size_t member_count;
    const warplog_record *record; // the first member's; NULL past the first 32 groups
} warplog_last_group;

typedef struct warplog_last_result {
    const warplog_last_group *const *groups; // warps, host threads, grids; the fewest first
    size_t group_count;
    size_t earlier_launches; // that are left out
    const warplog_gap *const *gaps;
    size_t gap_count;
    warplog_source *source;
    const warplog_launch *const *unfinished; // in a traced log, each stream's first such launch
    size_t unfinished_count;
} warplog_last_result;

// Groups warps and host threads by the place of their last record. Unless the filters choose
// launches, it takes each GPU's last launch to log and those that overlap it; and of a program that
// is still running or was killed, also the latest earlier launch of each kind.
WARPLOG_API warplog_status warplog_last(warplog_source *source, warplog_last_result **result);
WARPLOG_API void warplog_last_free(warplog_last_result *result);

// ---- stats ----

enum { WARPLOG_HISTOGRAM_BINS = 16 };

// One number of a field, with an array's elements taken together: "bodies[].position.x".
typedef struct warplog_field_stats {
    const char *name;
    const warplog_type *type;
    uint64_t finite, nan, inf;
    const void *min, *max; // scalars of `type`; these and the rest speak of the finite values
    double mean;
    size_t bin_count;
    double edges[WARPLOG_HISTOGRAM_BINS + 1];
    uint64_t counts[WARPLOG_HISTOGRAM_BINS];
} warplog_field_stats;

// The `duration_ns` of spans. Each percentile is exactly the duration of that rank, rounded up.
typedef struct warplog_span_stats {
    uint64_t count;     // records
    uint64_t stretches; // the same, but with a sum counted as its `count`
    double total_ns;
    uint64_t median_ns, p99_ns;
} warplog_span_stats;

// The records of one event, or those of them that share a key.
typedef struct warplog_stats_group {
    const char *event;
    warplog_value key; // it has no field where the records lack what they are grouped by
    uint64_t records;
    size_t field_count;
    const warplog_span_stats *spans; // NULL if none of them is a span
} warplog_stats_group;

typedef struct warplog_stats_options {
    size_t size;
    const char *by;     // "block", "launch", "rank", a field, a member or a scope; or NULL
    const char *fields; // globs for fields or their parts, split by commas; NULL for all
} warplog_stats_options;

typedef struct warplog_stats_result {
    const char *by;
    const warplog_stats_group *const *groups; // by event and key
    size_t group_count;
} warplog_stats_result;

WARPLOG_API warplog_status warplog_stats(warplog_source *source,
                                         const warplog_stats_options *options,
                                         warplog_stats_result **result);
WARPLOG_API void warplog_stats_free(warplog_stats_result *result);

// A field of one of the result's groups. It lasts until the next call on that result.
WARPLOG_API const warplog_field_stats *
warplog_stats_field(warplog_stats_result *result, const warplog_stats_group *group, size_t field);

WARPLOG_END_C

#endif
