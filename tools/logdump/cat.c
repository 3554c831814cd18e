#include "lines.h"

#include <poll.h>
#include <unistd.h>

enum { FOLLOW_PAUSE_MS = 20 };

// Pauses, and says whether anyone still reads the output.
static bool pause_for_records(void) {
    return poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_PAUSE_MS) <= 0;
}

static int run_cat(const arguments *given) {
    if (given->head && given->tail) fail("--head and --tail exclude each other");
    source log;
    source_open(&log, given);
    log.query.with_scopes = log.query.with_notes = true;
    log.query.follow = given->follow;
    log.query.tail = given->tail ? parse_count("tail", given->tail) : 0;
    bool only_new = given->tail && !log.query.tail;
    if (only_new) log.query.tail = 1;
    printer lines = {.log = &log, .json = given->json, .colour = wants_colour(STDOUT_FILENO)};
    stream to = {printer_prepare,
                 printer_format,
                 &lines,
                 STDOUT_FILENO,
                 log.threads,
                 .limited = given->head,
                 .records_left = given->head ? parse_count("head", given->head) : 0};
    warplog_cursor *cursor = source_cursor(&log, plan_chosen_fields, &log);
    for (warplog_record skipped; only_new;) only_new = warplog_cursor_next(cursor, &skipped);
    do stream_records(&to, cursor);
    while (given->follow && !warplog_cursor_ended(cursor) && (!to.limited || to.records_left) &&
           pause_for_records());
    source_close_cursor(cursor);
    printer_free(&lines);
    EACH_FILE (file, log.reader) {
        if (file->crashed) remark("%s: the program crashed: %s", file->path, file->ending);
    }
    return source_finish(&log);
}

static const option options[] = {
    OPTION("follow", follow, NULL, .help = "Go on printing as a live log grows.", .letter = 'f'),
    OPTION("head", head, "N", .help = "Only the first N records."),
    OPTION("tail", tail, "N", .help = "Only the last N records."),
    FIELDS_OPTION,
    {0}};

const verb cat_verb = {
    .name = "cat",
    .operands = "FILE...",
    .summary = "Print the records, in time order",
    .description = "Prints a record a line, in time order: the seconds since the log opened, the "
                   "level, the event, the site, who logged it, the scopes and the values. 'gpu0 #7 "
                   "b2 t3' is thread 3 of block 2 in launch 7. The containers' operations are "
                   "summed up; --json and --fields give them in full.",
    .example = "logdump cat --event step --where 'isnan(x[i])' --head 10 run.wlog",
    .options = options,
    .run = run_cat};
