// What the PyTorch tracer's shim hands to libwarplog-health. The shim is compiled against the
// headers that come with the library, so none of this is kept stable.
#ifndef WARPLOG_DETAIL_OPERATORS_H
#define WARPLOG_DETAIL_OPERATORS_H

#include "../health.h"

WARPLOG_BEGIN_C

// What an operator does that its schema does not say.
typedef struct warplog_operator_kind {
    warplog_u32 flags;        // WARPLOG_OPERATION_*
    bool is_unrecorded;       // it neither reads nor writes values
    bool allocates;           // its results are memory that nothing has written
    bool takes_only_shapes;   // from its inputs
    bool may_pad_results;     // those after the first may be padded, or be a workspace
    const char *also_updates; // a list of globs for arguments, or NULL
} warplog_operator_kind;

// `name` is as "aten::add_", with no overload.
WARPLOG_API warplog_operator_kind warplog_detail_operator_kind(const char *name);
WARPLOG_API bool warplog_detail_operator_updates(const warplog_operator_kind *kind,
                                                 const char *argument);

// What the log has seen of one allocation. The shim keeps it, and it starts as 0.
typedef enum warplog_memory_state {
    WARPLOG_MEMORY_UNKNOWN,
    WARPLOG_MEMORY_UNSET, // it came from an operator that allocates, and none has filled it
    WARPLOG_MEMORY_SEEN   // its last writers are in the log
} warplog_memory_state;

typedef struct warplog_operator_tensor {
    warplog_tensor tensor;
    int device; // -1 for the CPU
    void *stream;
    warplog_memory_state *memory; // NULL where other code may write it at any time
    bool fills_memory;
    unsigned char traits; // WARPLOG_TRAIT_*
} warplog_operator_tensor;

typedef struct warplog_operator_call {
    const char *name, *file, *module, *node, *within;
    int line;
    warplog_u32 flags;
    warplog_u64 number; // of this operator, in its process
    warplog_u64 call;   // the same for all that one call into PyTorch, or one backward node, runs
    int device;         // of its outputs
    warplog_operator_tensor *tensors;
    size_t count;
} warplog_operator_call;

// The first comes before the operator runs, with the tensors that it will read or change, and may
// add to `flags`. The second comes after it, with its results too. A failure is logged.
WARPLOG_API void warplog_detail_operator_begin(warplog_operator_call *call);
WARPLOG_API void warplog_detail_operator_end(const warplog_operator_call *call);

// Records tensors that are only SEEN. If `is_clean` is not NULL, it waits for the answer.
WARPLOG_API void warplog_detail_operator_look(const warplog_operator_call *call, bool *is_clean);

// Records that a call has given another shape to the result of operator `number`.
WARPLOG_API void warplog_detail_operator_reshape(warplog_u64 number, const warplog_index *extents,
                                                 int rank);

// Ends the scope `step` on this thread and on every stream. It begins again, with this number
// unless that is negative, wherever an operator runs or the second function is called. So it stays
// the innermost scope if the first is called before any other begins or ends.
WARPLOG_API void warplog_detail_set_step(long long number);
WARPLOG_API void warplog_detail_mark_step(int device, void *stream);

// As warplog_log_operation_at, for arrays of a library whose stream and allocator are unknown. It
// finds their GPU, and waits for the scan, since the memory may be freed once it returns.
WARPLOG_API warplog_status warplog_detail_log_and_wait(const warplog_operation_call *call);

WARPLOG_END_C

#endif
