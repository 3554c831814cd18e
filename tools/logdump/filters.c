// Turns the command line's filters into a source.
#include "filters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/wlog.h"

static int64_t next_progress_ns;

static void note_progress(void *verb_name, uint64_t done_bytes, uint64_t total_bytes) {
    int64_t now_ns = host_time_ns();
    if (now_ns < next_progress_ns || !total_bytes) return;
    next_progress_ns = now_ns + 100000000;
    show_progress(verb_name, (int)(100.0 * (double)done_bytes / (double)total_bytes));
}

static warplog_query parse_filters(const arguments *given, arena *memory) {
    static const char *const levels[] = {"trace", "debug", "info", "warn", "error", NULL};
    uint64_t threads = given->threads ? parse_count("threads", given->threads) : 0;
    if (given->threads && (threads < 1 || threads > 256))
        fail("--threads: %s is outside 1-256", given->threads);
    size_t most_scopes = given->scope ? strlen(given->scope) : 0;
    warplog_scope_range *scopes = arena_allocate(memory, most_scopes * sizeof *scopes);
    need_memory(scopes);
    warplog_query query = {
        .size = sizeof query,
        .events = given->event,
        .level = given->level ? (uint32_t)parse_choice("level", given->level, levels) : 0,
        .block = parse_range("block", given->block),
        .thread = parse_range("thread", given->thread),
        .launch = parse_range("launch", given->launch),
        .rank = parse_range("rank", given->rank),
        .time_ns = {given->since || given->until,
                    given->since ? parse_duration_ns("since", given->since) : INT64_MIN,
                    given->until ? parse_duration_ns("until", given->until) : INT64_MAX},
        .kernels = given->verb == &trace_verb ? NULL : given->kernel,
        .functions = given->function,
        .scopes = scopes,
        .threads = (unsigned)threads,
        .context = (void *)given->verb->name,
        .progress = isatty(STDERR_FILENO) && !given->follow && !given->live ? note_progress : NULL};
    if (query.time_ns.first > query.time_ns.last) fail("--since is after --until");
    char item[LIST_ITEM_BYTES];
    for (const char *list = given->scope; list_next(&list, item);) {
        char *name = arena_copy(memory, item, strlen(item) + 1);
        need_memory(name);
        char *equals = strrchr(name, '=');
        if (equals) *equals++ = 0;
        scopes[query.scope_count++] =
            (warplog_scope_range){trim_spaces(name), parse_range("scope", equals)};
    }
    return query;
}

// The library names a filter without its dashes.
static const char *dashes_for(const char *message) {
    char name[16] = "";
    memcpy(name, message, strnlen(message, sizeof name - 1));
    name[strcspn(name, ":")] = 0;
    return list_matches("event,fields,where,scope,by,kernel", name) ? "--" : "";
}

warplog_source *try_source(const arguments *given, char *const *paths, size_t count) {
    arena memory = {0};
    warplog_query query = parse_filters(given, &memory);
    warplog_source *log = NULL;
    next_progress_ns = host_time_ns() + 500000000;
    warplog_status status =
        warplog_source_open((const char *const *)paths, count, &query, given->where, &log);
    if (status == WARPLOG_BAD_ARGUMENT)
        fail("%s%s", dashes_for(warplog_last_error()), warplog_last_error());
    arena_free(&memory);
    return log;
}

static bool lacks_part_of_run; // for a verb that gives a verdict

static void remark_on_files(void *unused, const warplog_gap *gap) {
    (void)unused;
    remark("%s", gap->message);
}

// A verb that gives a verdict lists these among its gaps.
static void take_gap_of_run(void *verb_name, const warplog_gap *gap) {
    if (gap->file || !gap->by_choice) return;
    if (list_matches("check,diff,report,run,trace", verb_name))
        lacks_part_of_run = true;
    else if (strcmp(verb_name, "last") != 0)
        remark("%s", gap->message);
}

// What -o writes is no more open to others than the logs that it is made of.
static void keep_output_private(char *const *paths, size_t count) {
    mode_t mask = umask(0);
    struct stat facts;
    for (size_t i = 0; i < count; ++i) {
        int failed = strcmp(paths[i], "-") ? stat(paths[i], &facts) : fstat(STDIN_FILENO, &facts);
        if (!failed && S_ISREG(facts.st_mode)) mask |= ~facts.st_mode & 077;
    }
    umask(mask);
}

// A job's ranks each add their number to the path that it was given.
static void hint_at_ranks(const char *path) {
    const char *extension = wlog_extension(path);
    int stem = (int)(extension - path);
    char first[PATH_MAX];
    struct stat own, of_rank;
    snprintf(first, sizeof first, "%.*s.0%s", stem, path, extension);
    if (stat(first, &of_rank) ||
        (!stat(path, &own) && nanoseconds_of(own.st_mtim) >= nanoseconds_of(of_rank.st_mtim)))
        return;
    remark("a job of ranks has written %s; to read them all, give %.*s.*%s", first, stem, path,
           extension);
}

warplog_source *open_files(const arguments *given, char *const *paths, size_t count) {
    if (count == 1 && !given->verb->takes_command) hint_at_ranks(paths[0]);
    warplog_source *log = try_source(given, paths, count);
    if (!log) fail("%s", warplog_last_error());
    if (given->output && !given->verb->takes_command) keep_output_private(paths, count);
    warplog_reader_remarks(warplog_source_reader(log), remark_on_files, NULL);
    warplog_reader_gaps(warplog_source_reader(log), take_gap_of_run, (void *)given->verb->name);
    return log;
}

static void remark_gaps(warplog_source *log) {
    warplog_text text = {0};
    warplog_append_gaps(&text, warplog_source_reader(log), "logdump: ");
    try_write(STDERR_FILENO, text.data, text.length);
    text_free(&text);
}

void must_read(warplog_source *log, warplog_status status) {
    if (!status) return;
    remark_gaps(log);
    fail("%s%s", dashes_for(warplog_last_error()), warplog_last_error());
}

warplog_source *open_source(const arguments *given) {
    warplog_source *log = open_files(given, given->files, given->file_count);
    warplog_status status = warplog_source_verify(log, given->fields);
    if (status && given->follow &&
        warplog_reader_state(warplog_source_reader(log)) == WARPLOG_STATE_LIVE)
        remark("so far, --%s", warplog_last_error());
    else
        must_read(log, status);
    return log;
}

int finish_source(warplog_source *log) {
    hide_progress();
    remark_gaps(log);
    bool is_whole = warplog_reader_is_whole(warplog_source_reader(log)) && !lacks_part_of_run;
    warplog_source_close(log);
    return is_whole ? 0 : WARPLOG_INCOMPLETE;
}

uint64_t count_records(const warplog_listed_site *const *sites) {
    uint64_t records = 0;
    for (; *sites; ++sites) records += (*sites)->records;
    return records;
}

void print_written(const char *path, warplog_source *log) {
    const warplog_listed_site *const *sites = NULL;
    must(warplog_source_sites(log, &sites));
    warplog_totals totals = warplog_reader_totals(warplog_source_reader(log));
    warplog_text text = {0};
    put(&text, "{");
    put_member(&text, "path", path);
    warplog_append_totals(&text, &totals, count_records(sites),
                          warplog_reader_state(warplog_source_reader(log)));
    put(&text, "}\n");
    print(&text);
}
