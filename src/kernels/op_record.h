// What the record of an operation says, if its own loop or kernel gathers the health. The host
// fills in the call and the operands.
#ifndef WARPLOG_KERNELS_OP_RECORD_H
#define WARPLOG_KERNELS_OP_RECORD_H

#include "health/queue.h"
#include "health/tally.h"

// An output, as many inputs as have a tally, and two factors.
enum { MAX_OPERANDS = MAX_TALLIES + 2 };

enum {
    RECORD_SILENT = 1, // a part of another operation: no record
    RECORD_HOLD = 2,   // a second launch merges this one's blocks too, and writes the record
    RECORD_MOVES = 4   // the output's elements are the input's
};

typedef struct op_record {
    int mode;
    int input_count;
    // Inputs that read the same at every index have a bit here, and their value in place of a
    // tally. A kernel fetches those that have an address.
    unsigned scalar_slots;
    unsigned earlier_blocks; // in such a second launch, those of the first
    double scalars[MAX_OPERANDS];
    op_header header;
    warplog_operand operands[MAX_OPERANDS]; // the output, then the inputs
} op_record;

#endif
