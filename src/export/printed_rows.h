// Joins the pieces that a thread prints into whole lines. A line stands where its first piece does,
// so all that follows it is held back until it ends.
#ifndef WARPLOG_EXPORT_PRINTED_ROWS_H
#define WARPLOG_EXPORT_PRINTED_ROWS_H

#include "base/map.h"
#include "output.h"

// Makes a piece of the last `head_bytes` of `text`, which start a record's line, and of its
// message, not yet escaped. Formatted text holds no zero byte, so one marks the piece.
void put_piece(warplog_text *text, size_t head_bytes, const warplog_record *record,
               const warplog_text *message);

// It starts as all zeros.
typedef struct printed_rows {
    struct held_text *first, *last;
    map open; // by thread
    size_t held_bytes;
    warplog_text ready;
} printed_rows;

// Replaces whole lines and pieces with the lines that can be written by now.
void printed_rows_join(printed_rows *rows, warplog_text *text);

// Ends the rows that were begun at least `age_ns` ago, and appends what can then be written.
void printed_rows_end(printed_rows *rows, int64_t age_ns, warplog_text *text);

void printed_rows_free(printed_rows *rows);

#endif
