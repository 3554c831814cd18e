// What an `op` record says of each buffer that its operation touched. The writers and the analysis
// share this one declaration.
#ifndef WARPLOG_OPERAND_H
#define WARPLOG_OPERAND_H

#include "view.h"

// The numbers here are part of the file format.
typedef enum warplog_role {
    WARPLOG_SEEN = 0,    // looked at, as by a watch
    WARPLOG_READ = 1,    // its health is what the operation read
    WARPLOG_WRITTEN = 2, // every element was set, and its health is what the operation left
    WARPLOG_UPDATED = 3  // changed in place or in part; what it held before was not seen
} warplog_role;

// What an operation means, as far as following a NaN needs.
enum {
    // Each element of an output is made from the inputs' elements of the same index, and from
    // inputs of one element.
    WARPLOG_OPERATION_ELEMENTWISE = 1,
    // The record's `born_index` is exact: -1 says that no bad element came from finite ones.
    WARPLOG_OPERATION_BIRTHS_KNOWN = 2,
    // An operand is of a type that warplog does not know, so a NaN in it is not seen.
    WARPLOG_OPERATION_OPAQUE = 4,

    // The rest are the launch tracer's; see docs/trace.md.
    // Its operands are stretches of memory, of which it may have touched any part.
    WARPLOG_OPERATION_TRACED = 8,
    WARPLOG_OPERATION_BEFORE = 16,        // it looks at a launch's memory before the kernel runs
    WARPLOG_OPERATION_LATE = 32,          // it looks at what was written before its type was known
    WARPLOG_OPERATION_FROM_HOST = 64,     // that was a copy from the host
    WARPLOG_OPERATION_MAY_BE_STALE = 128, // memory may hold what an earlier owner or a memset left
    WARPLOG_OPERATION_SHARED = 256,       // other streams use the allocation too
    WARPLOG_OPERATION_BAD_SCALAR = 512,   // an argument that came by value is not finite
    WARPLOG_OPERATION_POISONED = 1024,    // a memset has filled memory with what reads as NaN
    WARPLOG_OPERATION_CAPTURED = 2048,    // it is a node of a graph

    // These are the PyTorch tracer's; see docs/pytorch.md. It sets BEFORE too.
    WARPLOG_OPERATION_OPERATOR = 1 << 12,
    WARPLOG_OPERATION_BACKWARD = 1 << 13, // its phase, which is otherwise the forward pass
    WARPLOG_OPERATION_OPTIMIZER = 1 << 14,
    WARPLOG_OPERATION_HAS_BEFORE = 1 << 15, // more inputs are in BEFORE records of its `number`
    WARPLOG_OPERATION_GIVEN_NAN = 1 << 16,  // among the arguments that came by value
    WARPLOG_OPERATION_GIVEN_INF = 1 << 17,
    WARPLOG_OPERATION_RETURNS = 1 << 18,      // it gave its input to Python, as a number
    WARPLOG_OPERATION_MOVES = 1 << 19,        // it moves values, and computes none
    WARPLOG_OPERATION_OVERWRITES = 1 << 20,   // it sets a tensor that the program already had
    WARPLOG_OPERATION_SENDS = 1 << 21,        // its outputs come later, as a collective's do
    WARPLOG_OPERATION_COMPILED = 1 << 22,     // it is a whole compiled region
    WARPLOG_OPERATION_SCALED = 1 << 23,       // a gradient scaler is in use
    WARPLOG_OPERATION_UNSCALES = 1 << 24,     // a bad value in it makes the scaler skip the step
    WARPLOG_OPERATION_RESCALES = 1 << 25,     // it ends the scaler's step
    WARPLOG_OPERATION_FORWARD_LINE = 1 << 26, // its place is that of its node's forward call
    WARPLOG_OPERATION_PRODUCT = 1 << 27       // of matrices, so even a -Inf from it is an overflow
};

// What else is known of an operand.
enum {
    WARPLOG_TRAIT_UNSEEN = 1, // it was not scanned, so its health says nothing
    WARPLOG_TRAIT_UNSET = 2,  // some of its memory may never have been written
    WARPLOG_TRAIT_WEIGHT = 4,
    WARPLOG_TRAIT_GRADIENT = 8, // of a weight, as the optimizer is about to read it
    WARPLOG_TRAIT_LOSS = 16,
    WARPLOG_TRAIT_NAMED = 32 // a weight that has its own name, and not that of an argument
};

enum { WARPLOG_MAX_DIMENSIONS = 8 };

// Its layout is fixed.
typedef struct warplog_dimension {
    warplog_index extent, stride_bytes; // a stride may be 0 or negative
} warplog_dimension;

// Indices count through the elements with the last dimension fastest, and -1 stands for none.
// Later releases may add members at the end.
typedef struct warplog_operand {
    char name[WARPLOG_NAME_BYTES];
    char type[8];
    const void *address;      // of its lowest byte; with `bytes`, 0 for a value that has no memory
    warplog_u64 bytes;        // from there to past its highest
    warplog_index rows, cols; // `cols` is the last of two or more dimensions, or 1
    warplog_u64 nan_count, inf_count;
    warplog_index first_bad;
    double min, max, norm; // of the finite elements
    warplog_u64 digest;
    warplog_u64 negative_inf_count; // among `inf_count`
    warplog_index first_nan, first_inf;
    double weighted_sum; // of the finite elements, each times a fixed weight of its index
    warplog_u32 element_bytes;
    unsigned char role;   // a warplog_role
    unsigned char traits; // WARPLOG_TRAIT_*
    // How many of the record's `dimensions` are its own. With 0 it is `rows` evenly spaced runs of
    // `cols` neighbouring elements.
    unsigned short rank;
} warplog_operand;

// For WARPLOG_DESCRIBE, after a typedef that gives the struct its name in the log.
#define WARPLOG_OPERAND_MEMBERS                                                              \
    name, type, address, bytes, rows, cols, nan_count, inf_count, first_bad, min, max, norm, \
        digest, negative_inf_count, first_nan, first_inf, weighted_sum, element_bytes, role, \
        traits, rank

#endif
