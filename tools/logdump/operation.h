// The containers' `op` records (docs/containers.md), read by their field names.
#ifndef LOGDUMP_OPERATION_H
#define LOGDUMP_OPERATION_H

#include "output.h"

enum { OPERATION_MAX_INPUTS = 3 };

typedef struct operand {
    char name[64], type[8];
    uint64_t address, bytes, rows, cols, nan_count, inf_count, digest;
    int64_t first_bad;
    double min, max, norm;
} operand;

// A call in the program. It has no padding and its texts end in zeros, so it serves as a key.
typedef struct call {
    char op[32], output[64];
    char file[156]; // a longer name keeps its end
    int32_t line;
} call;

typedef struct operation {
    call call;
    uint64_t context, sequence;
    operand output, inputs[OPERATION_MAX_INPUTS];
    size_t input_count;
    bool has_value; // the rest is there only where something is not finite
    int64_t index;
    double value, from[OPERATION_MAX_INPUTS];
    size_t from_count;
} operation;

// Where a site keeps the parts of an operation.
typedef struct operation_layout {
    int op, context, sequence, file, line, output, inputs, index, value, from;
    const warplog_field *members[2][13]; // of the output, and of an input
} operation_layout;

// NULL, or a layout to be freed. A user's own event named "op" gives NULL.
operation_layout *operation_layout_of(const warplog_site *site);

// The same for all of a log's sites, by their index.
operation_layout **operation_layouts(const warplog_reader *reader);
void free_operation_layouts(operation_layout **layouts, const warplog_reader *reader);

// A planner that takes only operations; its context starts with a pointer to the layouts.
void plan_operations(void *context, const warplog_log_site *site, warplog_site_plan *plan);

void operation_read(const operation_layout *layout, const warplog_record *record, operation *out);

static inline bool operand_is_bad(const operand *of) {
    return of->nan_count || of->inf_count;
}

bool operation_is_watch(const operation *of);

// These escape nothing: "y = divide(a, b)", and "operation 3, y = divide(a, b), at main.c:10".
void put_formula(warplog_text *text, const operation *of);
void put_operation(warplog_text *text, const operation *of);

// Members "op", "context", "sequence", "file" and "line".
void put_operation_members(warplog_text *text, const operation *of);

// A record's field by name, as an integer (0 if it is none) and as unescaped text.
int64_t field_integer(const warplog_record *record, const char *name);
void put_field(warplog_text *text, const warplog_record *record, const char *name);

const char *base_name(const char *path);

#endif
