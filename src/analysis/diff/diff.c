// warplog_diff: has two runs' records paired and compared, and lists their differences.
#include <stdlib.h>

#include "base/traps.h"
#include "rounds.h"
#include "tally.h"

enum { DIFFERENCES_LISTED = 100 };

typedef struct differ {
    warplog_diff_result shown;
    warplog_source *log; // the first run's, which takes the failures of both
    side sides[2];
    arena memory;
    tally all;
} differ;

static void pair_all(differ *d, size_t shares) {
    tally tallies[MAX_SHARES];
    void *contexts[MAX_SHARES] = {0};
    for (size_t i = 0; i < shares; ++i) {
        tallies[i] = tally_of(d->sides, d->all.by.within, NULL);
        contexts[i] = &tallies[i];
    }
    pair_sides(d->sides, (pairing_calls){tally_pair, tally_unpaired}, contexts, shares);
    for (size_t i = 0; i < shares; ++i) {
        tally_add(&d->all, &tallies[i]);
        tally_free(&tallies[i]);
    }
    d->shown.compared = d->all.compared;
    d->shown.unpaired = d->all.unpaired;
}

static const warplog_file *crashed_file(const side *run) {
    EACH_FILE (file, run->log->reader) {
        if (file->crashed || file->exit_status > 0) return file;
    }
    return NULL;
}

static void compare_endings(differ *d) {
    for (int run = 0; run < 2; ++run) {
        const warplog_file *crashed = crashed_file(&d->sides[run]);
        if (!crashed || crashed_file(&d->sides[!run]) || d->sides[!run].has_gaps) continue;
        difference *found = source_needs(d->log, map_get(&d->all.differences, "", 1));
        if (!found) return;
        found->shown =
            (warplog_difference){WARPLOG_DIFFERENT_ENDING, 1, run, .ending = crashed->ending};
        found->near_ns = INT64_MAX;
    }
}

// An input that differs to no effect comes after all that has one.
static int compare_differences(const void *left, const void *right) {
    const difference *a = left, *b = right;
    ORDER_BY(a->shown.kind == WARPLOG_DIFFERENT_INPUT, b->shown.kind == WARPLOG_DIFFERENT_INPUT);
    ORDER_BY(a->near_ns, b->near_ns);
    ORDER_BY(a->shown.run, b->shown.run);
    return compare_orders(a->when, b->when);
}

// After records that are missing from the start or the middle of a log, a thread's later ones pair
// with the wrong twins. Their differences are then no evidence.
static void list_differences(differ *d) {
    bool misaligned = false;
    for (int run = 0; run < 2; ++run) {
        warplog_totals totals = warplog_reader_totals(d->sides[run].log->reader);
        misaligned |= totals.lost || totals.let_go || totals.damaged_bytes;
    }
    const warplog_difference **list = arena_allocate(&d->memory, DIFFERENCES_LISTED * sizeof *list);
    if (!source_needs(d->log, list)) return;
    d->shown.differences = list;
    map_sort(&d->all.differences, compare_differences);
    EACH_VALUE (difference, found, &d->all.differences) {
        if (misaligned && found->by_occurrence) {
            d->shown.unpaired += found->shown.count;
            d->shown.compared -= found->shown.count;
        } else if (d->shown.places++ < DIFFERENCES_LISTED) {
            tally_explain(&d->all, &found->shown, &d->memory);
            list[d->shown.difference_count++] = &found->shown;
        }
    }
}

// A name that only one run has is a difference, not a mistake.
static void verify_filters(differ *d) {
    warplog_source *second = d->sides[1].log;
    if (!source_verify(second, NULL, false) && second->failure.status == WARPLOG_BAD_ARGUMENT) {
        source_begin(second);
        source_verify(d->log, NULL, false);
    }
    if (d->log->filters.time_ns.set || second->filters.time_ns.set)
        source_check(d->log, warplog_fail(WARPLOG_BAD_ARGUMENT,
                                          "diff takes no --since or --until, as two runs never "
                                          "keep the same time; use --scope or --launch"));
}

static void run_diff(differ *d) {
    warplog_diff_result *shown = &d->shown;
    verify_filters(d);
    unsigned threads = d->log->query.threads;
    align_sides(d->sides, &d->memory);
    pair_all(d, threads < MAX_SHARES ? threads : MAX_SHARES);
    for (side *run = d->sides; run < d->sides + 2; ++run) {
        map_free(&run->ordinals);
        gaps_add_log(&d->all.gaps, run->log->reader);
    }
    if (!source_check(d->log, source_end(d->sides[1].log))) return;
    if (!shown->compared && !shown->unpaired && !d->all.differences.count &&
        source_filters_records(d->log))
        source_check(d->log,
                     warplog_fail(WARPLOG_BAD_ARGUMENT, "the filters leave no record to compare"));
    shown->without_sums = d->all.by.without_sums;
    compare_endings(d);
    list_differences(d);
    shown->gaps = d->all.gaps.gaps.items;
    shown->gap_count = d->all.gaps.gaps.count;
    shown->verdict = shown->places      ? WARPLOG_FOUND
                     : shown->gap_count ? WARPLOG_INCOMPLETE
                                        : WARPLOG_CLEAN;
}

warplog_status warplog_diff(warplog_source *first, warplog_source *second,
                            const warplog_diff_options *options, warplog_diff_result **result) {
    HOLD_TRAPS;
    *result = NULL;
    if (first == second)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "diff needs a source for each run");
    differ *d = malloc(sizeof *d);
    if (!d) return no_memory();
    *d = (differ){.shown.sources = {first, second},
                  .log = first,
                  .sides = {{.log = first}, {.log = second}},
                  .memory.page_bytes = 1 << 16};
    source_begin(first);
    source_begin(second);
    warplog_diff_options within;
    source_check(first, COPY_OPTIONS(&within, options, warplog_diff_options, absolute));
    d->all = tally_of(d->sides, within, &d->memory);
    run_diff(d);
    if (first->failure.status)
        warplog_diff_free(&d->shown);
    else
        *result = &d->shown;
    return source_end(first);
}

void warplog_diff_free(warplog_diff_result *result) {
    differ *d = (differ *)result;
    if (!d) return;
    tally_free(&d->all);
    arena_free(&d->memory);
    free(d);
}
