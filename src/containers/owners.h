// The insides of the owners, and what the files that build them share.
#ifndef WARPLOG_CONTAINERS_OWNERS_H
#define WARPLOG_CONTAINERS_OWNERS_H

#include "operation.h"

#include <warplog/dense.h>

#include <pthread.h>

struct warplog_dense {
    const backend *backend;
    warplog_view view;
    bool is_pitched;
};

// Its elements are not set.
warplog_status dense_allocate(const operation *op, const char *name, warplog_element type,
                              warplog_index rows, warplog_index cols, bool is_pitched,
                              warplog_dense **created);

// All of a matrix that a swap moves.
typedef struct csr_contents {
    const backend *owning; // NULL where the arrays are the user's
    warplog_index cols, room;
    warplog_view offsets, columns, values;

    // Derived from the structure.
    bool is_valid;
    const backend *planner;
    sparse_plan *plans[2]; // as stored, and transposed
    warplog_attachment attachment;
} csr_contents;

struct warplog_csr {
    char name[WARPLOG_NAME_BYTES];
    csr_contents contents;
    warplog_attachment lasting;
    pthread_mutex_t deriving; // held while the first user validates and plans
};

// Its arrays are not set.
warplog_status csr_allocate(const operation *op, const char *name, warplog_element type,
                            warplog_element index_type, warplog_index rows, warplog_index cols,
                            warplog_index nnz, warplog_csr **created);

// Between matrices of one shape.
warplog_status csr_copy_arrays(const operation *op, const csr_contents *from,
                               const csr_contents *to);

csr_arrays csr_arrays_of(const warplog_sparse_view *a);

// Checks a view against its owner and the context, and validates the structure if that is new.
// With `plan` it gives the plan for the view's orientation too.
warplog_status csr_ready(const operation *op, const warplog_sparse_view *a,
                         const sparse_plan **plan);

// That `out` overlaps none of the matrix's arrays.
warplog_status check_apart_from_csr(const operation *op, const warplog_sparse_view *a,
                                    const warplog_view *out);

// Runs a checking step, and gives the first index that fails it, or -1.
warplog_status find_fault(const operation *op, structure_step step, warplog_index count,
                          structure_job job, warplog_index *fault);
// One element of an index array in the context's memory.
warplog_status fetch_index(const operation *op, const warplog_view *array, warplog_index i,
                           warplog_index *value);

// Logs a `bad_structure` record.
void log_bad_structure(const operation *op, const char *name, const char *problem,
                       warplog_index row, warplog_index index, warplog_index value,
                       warplog_index limit);

// Triplets in the context's memory, whose views have been checked, and no record.
warplog_status csr_assemble(const operation *op, const char *name, warplog_index rows,
                            warplog_index cols, const warplog_view *row_indices,
                            const warplog_view *col_indices, const warplog_view *values,
                            warplog_csr **created);

// Hands a new owner to the caller, or destroys it if `status` is a failure.
warplog_status dense_deliver(warplog_status status, warplog_dense *dense, warplog_dense **created);
warplog_status csr_deliver(warplog_status status, warplog_csr *csr, warplog_csr **created);

#endif
