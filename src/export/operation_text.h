// Operations as text. Only the JSON is escaped.
#ifndef WARPLOG_EXPORT_OPERATION_TEXT_H
#define WARPLOG_EXPORT_OPERATION_TEXT_H

#include "analysis/operation.h"

static inline warplog_mention mention_of(const warplog_operation *op) {
    return (warplog_mention){op, op->sequence, 1};
}

// "operation 3, y = divide(a, b), at main.c:10", between two texts.
void put_mention(warplog_text *text, const char *before, warplog_mention of, const char *after);

// "forward", "backward" or "optimizer".
const char *operator_phase(const warplog_operation *of);

// Members "op", "context", "sequence", "file" and "line", and those of an operator's place.
void put_mention_members(warplog_text *text, warplog_mention of);

// For the line of its record: its formula, the output's range, and the operands that are not
// finite.
void put_operation_summary(warplog_text *text, const warplog_operation *op);

// The same for the tracer's `launch` and `copy` records; and "<<<4, 256>>>(0x7f00, 1024)".
bool site_has_summary(const warplog_site *site);
void put_tracer_summary(warplog_text *text, const warplog_record *record);
void put_launch_shape(warplog_text *text, const warplog_record *record);

#endif
