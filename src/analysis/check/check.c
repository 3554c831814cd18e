// warplog_check: runs the passes, orders their findings, and gives the verdict.
#include "check.h"

#include <stdlib.h>

#include "base/list.h"
#include "base/traps.h"
#include "query/record_text.h"

// How far apart the clocks of a cluster's hosts are taken to be at most.
static const int64_t clock_doubt_ns = 2000000000;

finding *finding_of(checker *c, const void *key, size_t key_bytes) {
    return source_needs(c->log, map_get(&c->findings, key, key_bytes));
}

bool finding_keep(checker *c, finding *found, warplog_finding_kind kind,
                  const warplog_record *record) {
    if (!source_keep(c->log, &found->record, record)) return false;
    found->when = order_of(record);
    found->shown.kind = kind;
    found->shown.log = record->batch->file;
    found->shown.time_ns = record->group->time_ns;
    found->shown.record = &found->record;
    return true;
}

bool is_excused(const checker *c, bool is_nan, const char *name) {
    return list_matches(is_nan ? c->shown.allow_nan : c->shown.allow_inf, name);
}

bool precedes_on_other_host(const finding *first, const warplog_file *log, int64_t time_ns,
                            uint64_t sequence) {
    if (!first->shown.operation || first->shown.origin != WARPLOG_ORIGIN_FIRST_SEEN ||
        log == first->shown.log)
        return false;
    const char *a = warplog_file_value(first->shown.log, "host"),
               *b = warplog_file_value(log, "host");
    return sequence < first->shown.operation->sequence && a && b && strcmp(a, b) != 0 &&
           time_ns - first->shown.time_ns < clock_doubt_ns;
}

static int compare_findings(const void *left, const void *right) {
    const finding *a = left, *b = right;
    ORDER_BY(is_harmless(&a->shown), is_harmless(&b->shown));
    ORDER_BY(compare_orders(a->when, b->when), 0);
    ORDER_BY(b->shown.kind, a->shown.kind);
    ORDER_BY(b->shown.origin, a->shown.origin); // what an operation met, before what it made
    if (a->shown.kind == WARPLOG_FINDING_CRASH) return strcmp(a->shown.cause, b->shown.cause);
    ORDER_BY(a->shown.name ? strcmp(a->shown.name, b->shown.name) : 0, 0);
    ORDER_BY(a->offset_bytes, b->offset_bytes);
    return 0;
}

static void list_findings(checker *c) {
    size_t count = c->findings.count;
    finding **list = arena_allocate(&c->memory, count * sizeof *list);
    if (!source_needs(c->log, list)) return;
    map_sort(&c->findings, compare_findings);
    for (size_t i = 0; i < count; ++i) {
        finding *found = list[i] = c->findings.values[i];
        warplog_finding *shown = &found->shown;
        code_place place =
            shown->record ? record_place(shown->record, &c->memory) : (code_place){"", 0};
        source_has(c->log, place.file);
        shown->file = place.file;
        shown->line = place.line;
        if (!shown->operation || is_harmless(shown) ||
            !precedes_on_other_host(list[0], shown->log, shown->time_ns,
                                    shown->operation->sequence))
            continue;
        memmove(list + 1, list, i * sizeof *list);
        list[0] = found;
    }
    c->shown.findings = (const warplog_finding *const *)list;
    c->shown.finding_count = count;
}

static void run_passes(checker *c) {
    warplog_source *log = c->log;
    log->query.with_scopes = true;
    c->layouts = operation_layouts(log, &c->memory);
    bool has_bad_operation = c->layouts && check_records(c);
    if (!log->failure.status && (has_bad_operation || c->follower)) follow_operations(c);
    if (!log->failure.status) find_crashes(c);
    if (!log->failure.status) find_launches(c);
    if (!log->failure.status) list_findings(c);
    if (!log->failure.status) find_stacks(c);
    gaps_add_log(&c->gaps, log->reader);
    c->shown.gaps = c->gaps.gaps.items;
    c->shown.gap_count = c->gaps.gaps.count;
    c->shown.verdict = c->findings.count    ? WARPLOG_FOUND
                       : c->shown.gap_count ? WARPLOG_INCOMPLETE
                                            : WARPLOG_CLEAN;
}

static void refuse_empty_verdict(checker *c) {
    warplog_source *log = c->log;
    if (c->findings.count || !source_verify(log, NULL, false)) return;
    if (!c->shown.verdict && !c->shown.records && source_filters_records(log))
        source_check(log,
                     warplog_fail(WARPLOG_BAD_ARGUMENT, "the filters leave no record to check"));
}

warplog_status warplog_check(warplog_source *source, const warplog_check_options *options,
                             warplog_check_result **result) {
    HOLD_TRAPS;
    warplog_check_options given;
    warplog_status status = COPY_OPTIONS(&given, options, warplog_check_options, hang_ns);
    *result = NULL;
    if (status) return status;
    checker *c = malloc(sizeof *c);
    if (!c) return no_memory();
    source_begin(source);
    *c = (checker){.log = source,
                   .file_count = warplog_reader_file_count(source->reader),
                   .memory.page_bytes = 1 << 16,
                   .lasting.page_bytes = 1 << 16,
                   .findings = MAP_OF(finding),
                   .gaps = GAP_LIST(source, &c->memory),
                   .launches = launch_set_of(source, &c->memory),
                   .hang_ns = given.hang_ns};
    c->shown =
        (warplog_check_result){.source = source,
                               .allow_inf = source_text(source, &c->lasting, given.allow_inf),
                               .allow_nan = source_text(source, &c->lasting, given.allow_nan)};
    run_passes(c);
    refuse_empty_verdict(c);
    if (source->failure.status)
        warplog_check_free(&c->shown);
    else
        *result = &c->shown;
    return source_end(source);
}

static void free_findings(checker *c) {
    EACH_VALUE (finding, found, &c->findings) free_record(&found->record);
    map_free(&c->findings);
    launch_set_free(&c->launches);
}

warplog_status warplog_check_continue(warplog_check_result *result, warplog_source *later) {
    HOLD_TRAPS;
    checker *c = (checker *)result;
    bool can_go_on = warplog_reader_file_count(later->reader) == c->file_count;
    EACH_VALUE (finding, found, &c->findings)
        can_go_on &= found->shown.kind != WARPLOG_FINDING_NOT_FINITE;
    if (!can_go_on)
        return warplog_fail(
            WARPLOG_BAD_STATE,
            "a check goes on only with the same files, and until it finds a NaN or an infinity");
    source_begin(later);
    free_findings(c);
    gaps_free(&c->gaps);
    arena_reuse(&c->memory);
    c->log = c->launches.log = later;
    c->gaps = GAP_LIST(later, &c->memory);
    *result = (warplog_check_result){
        .source = later, .allow_inf = result->allow_inf, .allow_nan = result->allow_nan};
    run_passes(c);
    return source_end(later);
}

void warplog_check_free(warplog_check_result *result) {
    checker *c = (checker *)result;
    if (!c) return;
    free_findings(c);
    gaps_free(&c->gaps);
    free_follower(c->follower);
    arena_free(&c->memory);
    arena_free(&c->lasting);
    free(c);
}
