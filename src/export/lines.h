// Records as lines of text or JSON. The source's query needs scopes, and it takes a failure.
#ifndef WARPLOG_EXPORT_LINES_H
#define WARPLOG_EXPORT_LINES_H

#include "output.h"
#include "printed_rows.h"

typedef struct line_format {
    warplog_source *log;
    const char *fields;
    bool json, colour;
    bool plain_printf; // a printf record is only its text, as the program would have printed it
    bool keeps_sites;  // JSON gives the line inside a library that a log of release 0.1 holds
    bool joins_rows;   // text joins the pieces of a printed line; see finish_lines
    bool has_pieces;   // it does, and a site may print some
    printed_rows rows;
    arena memory;
    ARRAY_OF(struct printed_site *) sites;
    int event_width, place_width;
} line_format;

line_format line_format_of(warplog_source *log, warplog_format format, const char *fields);
void free_lines(line_format *lines);

// For an export_job, whose context is the line_format.
void prepare_lines(void *context);
void format_lines(void *context, workspace *space, const warplog_group *group);
void finish_lines(void *context, warplog_text *text);

// Prepared lines, for quoting a result's records.
line_format start_quoting(warplog_source *log, warplog_format format);

// One record, once the lines are prepared. Its JSON has no line end. The first appends to the
// workspace's `out`, and may reuse its memory.
void format_record(const line_format *lines, workspace *space, const warplog_record *record);
void put_record_line(warplog_text *text, const line_format *lines, const warplog_record *record);

#endif
