// A source: its filters as a query, its passes, and the failure that ends them.
#include "source.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "file/reader/logfile.h"

enum { DEFAULT_MAX_THREADS = 8, MAX_THREADS = 256 };

// ---- Opening ----

const char *source_text(warplog_source *log, arena *memory, const char *text) {
    return text ? source_needs(log, arena_copy(memory, text, strlen(text) + 1)) : NULL;
}

static unsigned default_threads(void) {
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) ? MAX_THREADS : CPU_COUNT(&cores);
    return count < DEFAULT_MAX_THREADS ? (unsigned)count : DEFAULT_MAX_THREADS;
}

static warplog_status take_filters(warplog_source *log, const warplog_query *query,
                                   const char *where) {
    warplog_query *own = &log->filters;
    warplog_status status = query_copy(own, query);
    if (status) return status;
    if (own->plan || own->filter)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "a source's query has no `plan` or `filter`");
    if (own->threads > MAX_THREADS)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "threads: %u is outside 1-%d", own->threads,
                            MAX_THREADS);
    if (!own->threads) own->threads = default_threads();
    own->events = source_text(log, &log->memory, own->events && *own->events ? own->events : NULL);
    own->kernels =
        source_text(log, &log->memory, own->kernels && *own->kernels ? own->kernels : NULL);
    own->functions =
        source_text(log, &log->memory, own->functions && *own->functions ? own->functions : NULL);
    log->where_text = source_text(log, &log->memory, where);
    warplog_scope_range *scopes =
        arena_copy(&log->memory, own->scopes, own->scope_count * sizeof *scopes);
    if (!scopes) return no_memory();
    for (size_t i = 0; i < own->scope_count; ++i)
        scopes[i].name = source_text(log, &log->memory, scopes[i].name);
    own->scopes = scopes;
    status = where ? warplog_where_parse(where, &log->where) : WARPLOG_OK;
    return status ? warplog_fail(status, "where: %s", warplog_last_error()) : source_end(log);
}

warplog_status warplog_source_open(const char *const *paths, size_t count,
                                   const warplog_query *query, const char *where,
                                   warplog_source **source) {
    warplog_source *log = *source = calloc(1, sizeof *log);
    if (!log) return no_memory();
    log->memory.page_bytes = 4096;
    pthread_mutex_init(&log->lock, NULL);
    warplog_status status = take_filters(log, query, where);
    if (!status && count) status = warplog_reader_open(paths, count, &log->reader);
    if (!status && count) {
        log->reader->is_for_some_ranks = log->filters.rank.set;
        return WARPLOG_OK;
    }
    warplog_source_close(log);
    *source = NULL;
    return status;
}

void warplog_source_close(warplog_source *source) {
    if (!source) return;
    warplog_where_free(source->where);
    warplog_reader_close(source->reader);
    arena_free(&source->memory);
    free(source);
}

warplog_reader *warplog_source_reader(const warplog_source *source) {
    return source->reader;
}

// ---- Failure ----

void source_begin(warplog_source *log) {
    log->failure.status = WARPLOG_OK;
    log->failure.is_claimed = false;
    source_restore(log);
}

warplog_status source_end(warplog_source *log) {
    return failure_report(&log->failure);
}

bool source_check(warplog_source *log, warplog_status status) {
    return !failure_keep(&log->failure, status) && !log->failure.status;
}

bool source_has(warplog_source *log, bool has_memory) {
    return source_check(log, has_memory ? WARPLOG_OK : no_memory());
}

void *source_per_site(warplog_source *log, arena *memory, size_t item_bytes) {
    return source_needs(log,
                        arena_zeroed(memory, warplog_reader_site_count(log->reader), item_bytes));
}

// ---- Filters ----

bool source_filters_records(const warplog_source *log) {
    const warplog_query *q = &log->filters;
    return log->where || q->block.set || q->thread.set || q->launch.set || q->rank.set ||
           q->time_ns.set || q->scope_count || q->kernels;
}

bool source_takes(const warplog_source *log, const warplog_log_site *site) {
    const warplog_query *query = &log->filters;
    warplog_site_plan plan = {query_takes_site(query, site->site), 0, 0};
    if (plan.wanted && log->where) warplog_where_plan(log->where, site, &plan);
    return plan.wanted && !(site->site->flags & WARPLOG_SITE_NOTE);
}

uint64_t chosen_fields(const char *fields, const warplog_site *site) {
    uint64_t chosen = 0;
    for (uint32_t i = 0; i < site->field_count; ++i)
        if (!fields || site->flags & WARPLOG_SITE_NOTE ||
            list_matches(fields, site->fields[i].name))
            chosen |= 1ull << i;
    return chosen;
}

static void put_range(warplog_text *text, const char *before, warplog_range range) {
    if (!range.set) return;
    put_format(text, "%s%" PRId64 "%s", before, range.first, range.last != range.first ? "-" : "");
    if (range.last != range.first && range.last != INT64_MAX)
        put_format(text, "%" PRId64, range.last);
}

static void put_time(warplog_text *text, const char *before, int64_t time) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(units) && time % 1000 == 0; ++unit) time /= 1000;
    put_format(text, "%s%" PRId64 "%s", before, time, units[unit]);
}

void put_filters(warplog_text *text, const warplog_source *log) {
    const warplog_query *q = &log->filters;
    if (q->events) put_format(text, " --event %s", q->events);
    if (q->functions) put_format(text, " --function %s", q->functions);
    if (q->kernels) put_format(text, " --kernel %s", q->kernels);
    if (q->level) put_format(text, " --level %s", warplog_level_name(q->level));
    if (log->where) put_format(text, " --where %s", log->where_text);
    put_range(text, " --block ", q->block);
    put_range(text, " --thread ", q->thread);
    put_range(text, " --launch ", q->launch);
    for (size_t i = 0; i < q->scope_count; ++i) {
        put_format(text, "%s%s", i ? "," : " --scope ", q->scopes[i].name);
        put_range(text, "=", q->scopes[i].numbers);
    }
    put_range(text, " --rank ", q->rank);
    if (q->time_ns.set && q->time_ns.first != INT64_MIN)
        put_time(text, " --since ", q->time_ns.first);
    if (q->time_ns.set && q->time_ns.last != INT64_MAX)
        put_time(text, " --until ", q->time_ns.last);
}

// ---- Passes ----

void plan_no_fields(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    (void)context, (void)site;
    plan->fields = 0;
}

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    warplog_source *log = context;
    if (log->query.filter) warplog_where_plan(log->where, site, plan);
    if (log->planner && plan->wanted) log->planner(log->planner_context, site, plan);
}

static void filter_batch(void *context, unsigned worker, const warplog_batch *batch,
                         uint8_t *keep) {
    warplog_where_filter(((warplog_source *)context)->where, worker, batch, keep);
}

static void pass_on_progress(void *context, uint64_t done_bytes, uint64_t total_bytes) {
    const warplog_query *given = &((warplog_source *)context)->filters;
    if (given->progress) given->progress(given->context, done_bytes, total_bytes);
}

void source_restore(warplog_source *log) {
    log->query = log->filters;
    log->query.context = log;
    log->query.plan = plan_site;
    log->query.filter = log->where ? filter_batch : NULL;
    log->query.progress = pass_on_progress;
    log->planner = NULL;
}

void source_unfilter(warplog_source *log) {
    log->query = (warplog_query){.context = log, .plan = plan_site, .threads = log->query.threads};
}

// A condition whose planning lacked memory leaves records out.
static bool check_pass(warplog_source *log, warplog_status status) {
    const char *unknown = NULL;
    return source_check(log, status) &&
           source_has(log, !log->where ||
                               warplog_where_verify(log->where, &unknown) != WARPLOG_NO_MEMORY);
}

bool source_scan(warplog_source *log, site_planner *planner, warplog_visitor *visit,
                 void *context) {
    log->planner = planner;
    log->planner_context = context;
    return !log->failure.status &&
           check_pass(log, warplog_reader_scan(log->reader, &log->query, log->query.threads, visit,
                                               context));
}

typedef struct turns {
    warplog_source *log;
    void (*visit)(void *context, const warplog_batch *batch);
} turns;

static bool visit_in_turn(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    const turns *scan = context;
    pthread_mutex_lock(&scan->log->lock);
    scan->visit(scan->log->planner_context, batch);
    pthread_mutex_unlock(&scan->log->lock);
    return !scan->log->failure.status;
}

bool source_scan_in_turn(warplog_source *log, site_planner *planner,
                         void (*visit)(void *context, const warplog_batch *batch), void *context) {
    log->planner = planner;
    log->planner_context = context;
    return !log->failure.status &&
           check_pass(log, warplog_reader_scan(log->reader, &log->query, log->query.threads,
                                               visit_in_turn, &(turns){log, visit}));
}

warplog_cursor *source_cursor(warplog_source *log, site_planner *planner, void *context) {
    warplog_cursor *cursor = NULL;
    log->planner = planner;
    log->planner_context = context;
    if (!log->failure.status)
        source_check(log, warplog_cursor_open(log->reader, &log->query, &cursor));
    return cursor;
}

bool source_next(warplog_source *log, warplog_cursor *cursor, warplog_record *record) {
    return !log->failure.status && warplog_cursor_next(cursor, record);
}

bool source_check_cursor(warplog_source *log, const warplog_cursor *cursor) {
    return check_pass(log, warplog_cursor_status(cursor));
}

bool source_close_cursor(warplog_source *log, warplog_cursor *cursor) {
    if (cursor) source_check_cursor(log, cursor);
    warplog_cursor_close(cursor);
    return !log->failure.status;
}

bool source_keep(warplog_source *log, warplog_record *kept, const warplog_record *record) {
    warplog_group alone = narrow_group(record->group, 1u << record->lane);
    warplog_group *copy = source_needs(log, group_copy(&alone));
    if (!copy) return false;
    free_record(kept);
    *kept = first_record(copy);
    return true;
}

void free_record(warplog_record *kept) {
    free((void *)kept->group);
}
