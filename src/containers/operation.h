// What every public operation does before its back end runs: start the call, check the operands,
// and describe them for the record.
#ifndef WARPLOG_CONTAINERS_OPERATION_H
#define WARPLOG_CONTAINERS_OPERATION_H

#include "kernels/backend.h"

typedef struct operation {
    warplog_context *context;
    const backend *backend;
    trace about;
} operation;

// With `waits`, the call cannot be part of a graph.
warplog_status operation_begin(operation *op, warplog_call call, const char *name, bool waits);

// Names the output, at slot 0, or an input of the record. Inputs are described in order.
void operation_describe(operation *op, int slot, const warplog_view *view);

// The trace of a part of an operation that writes no record.
extern const trace silent_trace;

// Fails with the operation's name before the message, and with `logs` writes a `refused` record.
void operation_complain(const operation *op, warplog_status status, bool logs, const char *format,
                        ...) __attribute__((format(printf, 4, 5)));
// For a fault that has a `bad_structure` record already.
#define REFUSE_STRUCTURE(op, ...) \
    (operation_complain(op, WARPLOG_BAD_ARGUMENT, false, __VA_ARGS__), WARPLOG_BAD_ARGUMENT)
#define REFUSE(op, ...) \
    (operation_complain(op, WARPLOG_BAD_ARGUMENT, true, __VA_ARGS__), WARPLOG_BAD_ARGUMENT)
#define NO_ROOM(op, name) \
    (operation_complain(op, WARPLOG_NO_MEMORY, true, "no room for %s", name), WARPLOG_NO_MEMORY)

// What an operand must be, beyond a sound layout.
enum {
    NEED_REACH = 1,   // in memory that the context can work on
    NEED_ALIGNED = 2, // each element at a multiple of its size
    NEED_REAL = 4,    // F32 or F64
    NEED_WRITABLE = 8,
    NEED_VECTOR = 16, // one column or one row
    ALLOW_CONSTANT = 32,
    AS_INPUT = NEED_REACH | NEED_ALIGNED | NEED_REAL,
    AS_OUTPUT = AS_INPUT | NEED_WRITABLE
};

warplog_status check_view(const operation *op, const warplog_view *view, int needs);
// A constant passes each of these.
warplog_status check_scalar(const operation *op, const warplog_view *scalar);
warplog_status check_type(const operation *op, const warplog_view *view, const warplog_view *model);
warplog_status check_alike(const operation *op, const warplog_view *view,
                           const warplog_view *model);
// With `may_coincide`, the two may be the very same elements.
warplog_status check_apart(const operation *op, const warplog_view *input, const warplog_view *out,
                           bool may_coincide);
// That `rows` of `cols` elements can be addressed.
warplog_status check_size(const operation *op, const char *name, warplog_element type,
                          warplog_index rows, warplog_index cols);

static inline bool is_constant(const warplog_view *view) {
    return view->space == WARPLOG_SPACE_CONSTANT;
}

static inline bool is_real(warplog_element type) {
    return type == WARPLOG_F32 || type == WARPLOG_F64;
}

static inline bool is_index(warplog_element type) {
    return type == WARPLOG_I32 || type == WARPLOG_I64;
}

static inline bool is_integer(warplog_element type) {
    return is_index(type) || type == WARPLOG_U32 || type == WARPLOG_U64;
}

static inline bool has_gaps(const warplog_view *view) {
    return !is_constant(view) && view->rows > 1 && view->pitch_bytes != warplog_width_bytes(*view);
}

bool is_aligned(const warplog_view *view);
bool is_in_reach(const warplog_context *context, const warplog_view *view);
bool is_same_memory(const warplog_view *a, const warplog_view *b);

// A view of one row or one column, as a column.
warplog_view as_vector(warplog_view view);
region region_of(const warplog_view *view);
region scalar_region(const warplog_view *scalar);
// The view's shape; as one row unless `gaps`.
extent extent_of(const warplog_view *view, bool gaps);

// A view of memory that the context allocated, and one of the host's.
warplog_view context_view(const warplog_context *context, const char *name, const void *data,
                          warplog_element type, warplog_index rows, warplog_index cols);
warplog_view host_view(const char *name, const void *data, warplog_element type, warplog_index rows,
                       warplog_index cols);

// Parts of operations, which check nothing and write no record. `from` may be a constant.
warplog_status copy_quietly(const operation *op, warplog_view from, warplog_view to);
warplog_status zero_quietly(const operation *op, warplog_view out);
// Puts a norm of x, as a double, in the context's scalars.
warplog_status norm_quietly(const operation *op, const warplog_view *x, reduce_op norm);

// Gathers the health of a view in a pass of its own, as the operand in `slot`, and writes the
// record unless `flags` has TRACE_HOLD.
warplog_status operation_survey(operation *op, int slot, const warplog_view *view, int flags);
// Writes the record of an operation that made `out` from one input, or from none.
warplog_status operation_record(operation *op, const warplog_view *input, const warplog_view *out);
warplog_status operation_record_copy(operation *op, const warplog_view *from,
                                     const warplog_view *to);

#endif
