// Prints the snapshots and encounters of one system, within a span of its simulated time.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/reader.h>

#include "ensemble.h"

typedef struct question {
    long system;
    double from, to;
} question;

static bool is_asked_for(const question *asked, int system, double time) {
    return system == asked->system && time >= asked->from && time <= asked->to;
}

// Values come back in the layout that the program had, so the structs can be used as they are.
static void print_snapshot(const warplog_record *record, const question *asked) {
    const system_state *state = warplog_record_find(record, "state").data;
    if (!is_asked_for(asked, state->system, state->time)) return;
    warplog_value bodies = warplog_record_find(record, "bodies");
    printf("time %g: energy %.6e, %d bodies\n", state->time, state->energy, (int)bodies.count);
    for (const body *b = bodies.data; b < (const body *)bodies.data + bodies.count; ++b)
        printf("    mass %-6g at %7.3f %7.3f %7.3f\n", b->mass, b->position[0], b->position[1],
               b->position[2]);
}

#define FIELD(type, name) (*(const type *)warplog_record_find(record, name).data)

static void print_encounter(const warplog_record *record, const question *asked) {
    if (is_asked_for(asked, FIELD(int, "system"), FIELD(double, "time")))
        printf("time %g: bodies %d and %d come within %.3f\n", FIELD(double, "time"),
               FIELD(int, "j"), FIELD(int, "i"), FIELD(double, "apart"));
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: ensemble_query LOG SYSTEM FROM_TIME TO_TIME\n", stderr);
        return 2;
    }
    question asked = {strtol(argv[2], NULL, 10), strtod(argv[3], NULL), strtod(argv[4], NULL)};
    warplog_reader *log = NULL;
    warplog_cursor *cursor = NULL;
    warplog_status status = warplog_reader_open((const char *const *)argv + 1, 1, &log);
    if (!status)
        status =
            warplog_cursor_open(log, &(warplog_query){.events = "snapshot,encounter"}, &cursor);
    for (warplog_record record; !status && warplog_cursor_next(cursor, &record);)
        (strcmp(record.batch->site->event, "snapshot") ? print_encounter : print_snapshot)(&record,
                                                                                           &asked);
    if (!status) status = warplog_cursor_status(cursor);
    bool whole = !status && warplog_reader_is_whole(log);
    if (!whole) fprintf(stderr, "%s\n", status ? warplog_last_error() : "the log is not whole");
    warplog_cursor_close(cursor);
    warplog_reader_close(log);
    return status ? 2 : whole ? 0 : 3;
}
