// The log that a verb reads, with the filters of the command line as its query.
#ifndef LOGDUMP_SOURCE_H
#define LOGDUMP_SOURCE_H

#include "options.h"

#include <warplog/where.h>

// Chooses the fields that a pass decodes, and may turn the site down.
typedef void site_planner(void *context, const warplog_log_site *site, warplog_site_plan *plan);
site_planner plan_no_fields;
site_planner plan_chosen_fields; // those of --fields; its context is the source

typedef struct source {
    const arguments *given;
    warplog_reader *reader;
    warplog_query query; // it points back here, so a source stays where it is
    unsigned threads;
    warplog_where *where;
    warplog_scope_range *scopes;
    site_planner *planner;
    void *planner_context;
    int64_t next_progress_ns;
} source;

// Opens the files of the command line, and fails on a name in it that the log does not have.
void source_open(source *log, const arguments *given);

// The same in two steps. The second gives a message to be freed, or NULL if all names are known.
void source_open_files(source *log, const arguments *given, char *const *paths, size_t count);
char *source_mistake(source *log);

// Only makes the query, and leaves `reader` NULL.
void source_start(source *log, const arguments *given);

void source_close(source *log);

// Says on standard error what the log lacks, closes it, and gives the exit status.
int source_finish(source *log);

// Whether the filters leave any chance for a site's records. Notes are not taken.
bool source_takes(const source *log, const warplog_log_site *site);

// The fields of a site that --fields selects, a bit for each.
uint64_t source_fields(const source *log, const warplog_site *site);

// Passes over the records that meet the query. `planner` may be NULL.
void source_scan(source *log, site_planner *planner, warplog_visitor *visit, void *context);
warplog_cursor *source_cursor(source *log, site_planner *planner, void *context);
void source_close_cursor(warplog_cursor *cursor);

// A record's place in the log's order.
typedef struct moment {
    int64_t time_ns;
    uint64_t order;
    uint32_t file, lane;
} moment;

moment moment_of(const warplog_record *record);
int compare_moments(moment a, moment b);

// The records of each site that meet the query, by site index, to be freed.
uint64_t *source_counts(source *log);

// Appends a line, starting with `indent`, for each reason why the log may not hold all that was
// logged, and returns their number. `by_choice` adds what the user asked to leave out, and that the
// log is still being written.
size_t put_gaps(warplog_text *text, const warplog_reader *reader, const char *indent,
                bool by_choice);

// Members "records", "lost" and the other totals, and "state".
void put_totals_json(warplog_text *text, warplog_totals totals, warplog_state state);

// What --json prints for a verb that writes a file.
void print_written(const char *path, uint64_t records, const warplog_reader *reader);

#define EACH_SITE(site, reader)                                               \
    for (const warplog_log_site *site = warplog_reader_site(reader, 0); site; \
         site = warplog_reader_site(reader, site->index + 1))
#define EACH_FILE(file, reader)                                           \
    for (const warplog_file *file = warplog_reader_file(reader, 0); file; \
         file = warplog_reader_file(reader, file->index + 1))

#endif
