// Records as lines of text or JSON.
#ifndef LOGDUMP_LINES_H
#define LOGDUMP_LINES_H

#include "source.h"
#include "stream.h"

// Start it with the first four members. Its functions fit a stream, and the query needs scopes.
typedef struct printer {
    const source *log;
    bool json, colour;
    bool plain_printf; // a printf record is only its text, as the program would have printed it
    struct printed_site *sites;
    size_t site_count;
    int event_width, place_width;
} printer;

void printer_prepare(void *context);
void printer_format(void *context, workspace *space, const warplog_group *group);
void printer_free(printer *lines);

// One record, for the verbs that quote it. Its JSON has no line end.
void put_record_line(warplog_text *text, const printer *lines, const warplog_record *record);

// Parts of a record, for a message that is still to be escaped.
void put_values(warplog_text *text, const warplog_record *record);  // i=3 x=0.5
void put_message(warplog_text *text, const warplog_record *record); // printf's text, or a condition
void put_origin(warplog_text *text, const warplog_reader *reader, const warplog_record *record);
void put_scope_text(warplog_text *text, const warplog_group *group); // step=4 stage=1

void put_scope_member(warplog_text *text, const warplog_group *group);

#endif
