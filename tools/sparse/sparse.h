// What the verbs of warplog-sparse share.
#ifndef WARPLOG_TOOLS_SPARSE_H
#define WARPLOG_TOOLS_SPARSE_H

#include <warplog/containers.h>

enum { EXIT_NOT_CONVERGED = 1, EXIT_BAD_INPUT = 2 };

// Returns a failure to the caller.
#define TRY(call)                              \
    do {                                       \
        warplog_status tried = (call);         \
        if (tried != WARPLOG_OK) return tried; \
    } while (0)

// A run's settings, and what it has allocated so far, which main frees.
typedef struct run {
    const char *matrix_path, *vector_path, *out_path;
    warplog_backend backend;
    warplog_cg_options options;
    bool transpose, json;

    warplog_context *context;
    warplog_csr *matrix;
    warplog_dense *given, *made;
    warplog_cg_result result;
} run;

warplog_status solve(run *job);
warplog_status multiply(run *job);

// Reads the vector at `vector_path` into `given`, and checks that it has `count` elements.
warplog_status read_vector(run *job, const char *name, warplog_index count);

// Prints the fields that both verbs have, and leaves the line open.
void print_matrix(const run *job);
void print_solve(const run *job);

#endif
