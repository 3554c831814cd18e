// logdump cat: prints the records.
#include <poll.h>
#include <unistd.h>

#include "verbs.h"

enum { FOLLOW_PAUSE_MS = 20 };

// Pauses, and says whether anyone still reads the output.
static bool pause_for_records(void) {
    return poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_PAUSE_MS) <= 0;
}

static int run_cat(const arguments *given) {
    warplog_export_options how = {.format = format_for(STDOUT_FILENO, given->json),
                                  .fields = given->fields,
                                  .context = &(int){STDOUT_FILENO},
                                  .write = write_to,
                                  .has_head = given->head,
                                  .has_tail = given->tail,
                                  .follow = given->follow};
    if (given->head) how.count = parse_count("head", given->head);
    if (given->tail) how.count = parse_count("tail", given->tail);
    warplog_source *log = open_source(given);
    warplog_printer *printer = NULL;
    must(warplog_printer_open(log, &how, &printer));
    bool ended = false;
    do must(warplog_printer_write(printer, &ended));
    while (!ended && pause_for_records());
    warplog_printer_close(printer);
    EACH_FILE (file, warplog_source_reader(log)) {
        if (file->crashed) remark("%s: the program crashed: %s", file->path, file->ending);
    }
    return finish_source(log);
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
                   "summed up, and the pieces of a line that a thread prints are joined; --json "
                   "and --fields give them in full.",
    .example = "logdump cat --event step --where 'isnan(x[i])' --head 10 run.wlog",
    .options = options,
    .run = run_cat};
