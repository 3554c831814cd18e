// Reading `op` records (docs/operations.md) into the one model of an operation.
#ifndef WARPLOG_ANALYSIS_OPERATION_H
#define WARPLOG_ANALYSIS_OPERATION_H

#include <string.h>
#include <warplog/analysis.h>

#include "query/source.h"

// An element of the first operand that is not finite, with the inputs' elements that made it.
typedef struct bad_element {
    int64_t index; // -1 for none
    double value;
    const double *from;
    size_t from_count; // 0 where they are not known
} bad_element;

typedef struct operation {
    warplog_operation shown;
    bad_element first, born; // the second was made from finite elements
    size_t operands_in_all;  // with those of its `op.operands` records
    bool is_part;            // it is one of those, and has only a context, a sequence and operands
    bool hides_factors;      // it may have read a scalar that is not among its inputs
} operation;

// Where a site keeps the parts of an operation.
typedef struct operation_layout operation_layout;

// NULL for a site that writes no operation, such as a user's own event named "op".
const operation_layout *operation_layout_of(warplog_source *log, const warplog_site *site,
                                            arena *memory);

// The same for all of a log's sites, by their index. NULL without memory.
const operation_layout **operation_layouts(warplog_source *log, arena *memory);

// A planner that takes only operations. Its context starts with a pointer to the layouts.
site_planner plan_operations;

// Whether the log has each operation that ran while it was open: none was lost, and none left out.
bool has_all_operations(const warplog_source *log, const operation_layout *const *layouts);

// These give NULL without memory.
operation *operation_read(const operation_layout *layout, const warplog_record *record,
                          arena *memory);
warplog_operation *operation_copy(const warplog_operation *of, arena *memory);
warplog_operand *operand_copy(const warplog_operand *of, arena *memory);
// The same elements in the same order, as if they lay with no gaps.
warplog_operand *operand_reshaped(const warplog_operand *of, const int64_t *extents, size_t rank,
                                  arena *memory);

static inline bool is_operator(const warplog_operation *op) {
    return op->flags & WARPLOG_OPERATION_OPERATOR;
}

#define EACH_OPERAND_OF(operand, op)                                                       \
    for (const warplog_operand *const *operand##_at = (op)->operands, *operand = NULL;     \
         operand##_at < (op)->operands + (op)->operand_count && (operand = *operand##_at); \
         ++operand##_at)

// Hashes of its name, its place and its output; and of its context and other operands too.
uint64_t operation_place(const warplog_operation *of);
uint64_t operation_call(const warplog_operation *of);

static inline bool operand_is_bad(const warplog_operand *of) {
    return of->nan_count || of->inf_count;
}

static inline bool operand_is_output(const warplog_operand *of) {
    return of->role == WARPLOG_WRITTEN || of->role == WARPLOG_UPDATED;
}

static inline bool operand_is_unseen(const warplog_operand *of) {
    return of->traits & WARPLOG_TRAIT_UNSEEN;
}

static inline bool operand_is_floating(const warplog_operand *of) {
    return of->type[0] == 'f' || strncmp(of->type, "bf", 2) == 0;
}

// A traced operand that takes up where an argument's own memory seems to end.
#define BEYOND "beyond "

static inline bool operand_is_beyond(const warplog_operand *of) {
    return strncmp(of->name, BEYOND, strlen(BEYOND)) == 0;
}

// A traced input that was not scanned again, since nothing had written it. It has just its two
// ends.
static inline bool operand_is_unchanged(const warplog_operand *of) {
    return of->rows == 2 && of->bytes > 2 * (uint64_t)of->element_bytes;
}

static inline uint64_t operand_elements(const warplog_operand *of) {
    return (uint64_t)of->rows * (uint64_t)of->cols;
}

#endif
