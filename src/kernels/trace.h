// What an operation's record says of it. The host fills in who it is; its kernel adds the health.
#ifndef WARPLOG_KERNELS_TRACE_H
#define WARPLOG_KERNELS_TRACE_H

#include "tally.h"

typedef struct operand {
    char name[WARPLOG_NAME_BYTES];
    char type[8];
    const void *address;
    warplog_u64 bytes;
    warplog_index rows, cols;
    warplog_u64 nan_count, inf_count;
    warplog_index first_bad;
    double min, max, norm;
    warplog_u64 digest;
} operand;

enum {
    TRACE_SILENT = 1, // a part of another operation: no record
    TRACE_HOLD = 2,   // keep the tallies for a later part, which writes the record
    TRACE_RESUME = 4, // add the tallies that earlier parts kept
    TRACE_MOVES = 8,  // the output's elements are the input's
    TRACE_MIRROR = 16 // and in the same order, so that one tally serves both
};

typedef struct trace {
    int flags;
    int input_count;
    warplog_u32 context;
    int line;
    unsigned short op_length, file_length; // a kernel would take microseconds to count them
    char op[24];
    char file[80];
    operand operands[MAX_OPERANDS]; // the output, then the inputs
} trace;

#endif
