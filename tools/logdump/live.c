#include "live.h"

#include "lines.h"

#include <stdlib.h>

struct live {
    source log;
    warplog_cursor *cursor;
    printer lines;
};

live *live_open_with(const char *path, const arguments *given) {
    live *follower = allocate(1, sizeof *follower);
    source *log = &follower->log;
    source_start(log, given);
    log->query.follow = log->query.with_scopes = log->query.with_notes = true;
    follower->lines = (printer){.log = log, .json = given->json, .plain_printf = true};
    if (warplog_reader_open(&path, 1, &log->reader) == WARPLOG_OK &&
        warplog_cursor_open(log->reader, &log->query, &follower->cursor) == WARPLOG_OK)
        return follower;
    live_close(follower);
    return NULL;
}

live *live_open(const char *path) {
    static const arguments unfiltered = {.verb = &cat_verb};
    return live_open_with(path, &unfiltered);
}

void live_print(live *follower, int fd) {
    follower->lines.colour = wants_colour(fd);
    stream to = {printer_prepare,       printer_format,        &follower->lines, fd,
                 follower->log.threads, .ignores_errors = true};
    stream_records(&to, follower->cursor);
}

void live_close(live *follower) {
    if (!follower) return;
    printer_free(&follower->lines);
    warplog_cursor_close(follower->cursor);
    source_close(&follower->log);
    free(follower);
}
