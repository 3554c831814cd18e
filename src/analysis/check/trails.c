// The findings of operations: where each trail starts, and the operations that it meets.
#include <math.h>

#include "tracker.h"

enum { MOST_MENTIONS = 12 };

void trails_start(tracker *t) {
    t->calls = MAP_OF(const warplog_operation *);
    t->call_counts = MAP_OF(uint64_t);
    t->trails = MAP_OF(listed_trail);
    t->excused.is_excused = true;
    const warplog_source *log = t->c->log;
    t->has_all =
        has_all_operations(log, t->c->layouts) && !warplog_reader_totals(log->reader).suppressed;
    t->counts_all =
        t->has_all && !source_filters_records(log) && log->filters.level < WARPLOG_LEVEL_WARN;
    warplog_totals totals = warplog_reader_totals(log->reader);
    t->sees_each_launch = !totals.lost && !totals.damaged_bytes && !totals.suppressed &&
                          !source_filters_records(log) && log->filters.level < WARPLOG_LEVEL_WARN;
    EACH_FILE (file, log->reader) t->sees_each_launch &= !warplog_file_value(file, "filter");
}

bool identify_step(tracker *t, step *s) {
    uint64_t key[] = {operation_call(&s->op->shown), s->record->batch->file->rank};
    const warplog_operation **call = map_get(&t->calls, key, sizeof *key);
    uint64_t *count = map_get(&t->call_counts, key, sizeof key);
    if (call && !*call) *call = operation_copy(&s->op->shown, &t->c->lasting);
    if (!call || !*call || !count) return source_has(t->c->log, false);
    s->self = (warplog_mention){*call, s->op->shown.sequence, 1};
    s->occurrence = ++*count;
    t->steps += 1;
    return true;
}

bad_element first_element(const operation *op, const warplog_operand *operand, bad_kind kind) {
    bool is_told = operand == op->shown.operands[0] && op->first.index >= 0 &&
                   (isnan(op->first.value) ? BAD_NAN : BAD_INF) == kind;
    return is_told ? op->first : (bad_element){.index = first_bad(operand, kind)};
}

// An infinity's sign is known from the element, or if all of them share it.
static void describe_value(warplog_finding *shown, bad_kind kind, bad_element element) {
    uint64_t negative = shown->operand->negative_inf_count;
    bool is_told = kind == BAD_INF && isinf(element.value);
    bool all_negative = negative == shown->operand->inf_count;
    shown->sign_is_known = kind == BAD_INF && (is_told || !negative || all_negative);
    shown->value = kind == BAD_NAN ? NAN
                   : is_told       ? element.value
                   : all_negative  ? -INFINITY
                                   : INFINITY;
}

void describe_start(tracker *t, const step *s, listed_trail *of, warplog_origin origin,
                    const view *seen, bad_kind kind, bad_element element) {
    checker *c = t->c;
    finding *found = of->is.found;
    const warplog_operation *op = operation_copy(&s->op->shown, of->memory);
    const double *from = arena_copy(of->memory, element.from, element.from_count * sizeof *from);
    if (!source_has(c->log, op && from) || !op ||
        !finding_keep(c, found, WARPLOG_FINDING_NOT_FINITE, s->record))
        return;
    size_t at = 0;
    while (s->op->shown.operands[at] != seen->operand) ++at;
    warplog_finding *shown = &found->shown;
    shown->origin = origin;
    shown->operation = op;
    shown->operand = op->operands[at];
    shown->name = shown->operand->name;
    shown->index = element.index;
    shown->from = from;
    shown->from_count = origin == WARPLOG_ORIGIN_BORN ? element.from_count : 0;
    bool is_tracers = op->flags & (WARPLOG_OPERATION_TRACED | WARPLOG_OPERATION_OPERATOR);
    shown->occurrence = t->counts_all && !is_tracers ? s->occurrence : 0;
    describe_value(shown, kind, element);
    if (origin == WARPLOG_ORIGIN_BORN || is_tracers) return;
    shown->previous = s->process->previous;
    warplog_mention after = seen->operand->bytes
                                ? last_clean(&s->process->known, seen, element.index).by
                                : (warplog_mention){0};
    // Where only watches look, another name at that address is another array's.
    bool is_same_array = seen->operand->role != WARPLOG_SEEN;
    for (size_t i = 0; after.call && i < after.call->operand_count; ++i)
        is_same_array |= after.call->operands[i]->role != WARPLOG_SEEN ||
                         !strcmp(after.call->operands[i]->name, shown->name);
    shown->after = is_same_array ? after : (warplog_mention){0};
}

// A watch's context only stands for its thread, and each worker has its own. A kernel's fault
// is the same on any stream.
static uint64_t call_key(const warplog_operation *call) {
    bool goes_by_place =
        call->operands[0]->role == WARPLOG_SEEN || call->flags & WARPLOG_OPERATION_TRACED;
    return goes_by_place ? operation_place(call) : (uintptr_t)call;
}

void count_rank(tracker *t, const void *identity, warplog_finding *shown, uint32_t rank) {
    uint64_t in_rank[] = {(uintptr_t)identity, rank};
    size_t known = t->trail_ranks.count;
    source_needs(t->c->log, map_get(&t->trail_ranks, in_rank, sizeof in_rank));
    shown->rank_count += t->trail_ranks.count > known;
    shown->count += 1;
}

static void count_repeat(tracker *t, const step *s, const trail *of) {
    count_rank(t, of, &of->found->shown, s->record->batch->file->rank);
}

trail *start_trail(tracker *t, const step *s, warplog_origin origin, const view *seen,
                   bad_kind kind, bad_element element) {
    const char *name = seen->operand->name;
    // The members of a list, such as grad[0] and grad[1], share a finding.
    uint64_t key[] = {call_key(s->self.call), hash_bytes(name, strcspn(name, "[")), origin, kind};
    if (t->trails.count == MOST_TRAILS && !map_find(&t->trails, key, sizeof key)) {
        t->c->shown.unlisted += 1;
        return &t->unlisted;
    }
    listed_trail *started = source_needs(t->c->log, map_get(&t->trails, key, sizeof key));
    finding *found = started ? finding_of(t->c, key, sizeof key) : NULL;
    if (!found) return &t->unlisted;
    bool is_first = !started->is.found;
    started->is.found = found;
    started->memory = &t->c->memory;
    if (!found->shown.operation ||
        precedes_on_other_host(found, s->record->batch->file, s->record->group->time_ns,
                               s->self.sequence))
        describe_start(t, s, started, origin, seen, kind, element);
    if (!found->shown.operation) return &t->unlisted;
    bool is_fill = origin == WARPLOG_ORIGIN_COPIED && seen->operand->nan_count > 1 &&
                   seen->operand->nan_count == operand_elements(seen->operand);
    started->is.is_fill = is_fill && (started->is.is_fill || is_first);
    started->start = call_key(s->self.call);
    count_repeat(t, s, &started->is);
    return &started->is;
}

bool repeats_trail(tracker *t, const step *s, const trail *of, const warplog_operand *operand) {
    if (!of->found || ((const listed_trail *)of)->start != call_key(s->self.call) ||
        strcmp(of->found->shown.name, operand->name) != 0)
        return false;
    count_repeat(t, s, of);
    return true;
}

void mention_step(tracker *t, const step *s, trail *of, bool has_spread) {
    listed_trail *own = (listed_trail *)of;
    if (!of->found || own->mentioned_at == t->steps) return;
    own->mentioned_at = t->steps;
    warplog_mention **list = &own->lists[has_spread];
    if (!*list) *list = arena_zeroed(own->memory, MOST_MENTIONS, sizeof **list);
    if (!source_needs(t->c->log, *list)) return;
    warplog_mentions *shown = has_spread ? &of->found->shown.spread : &of->found->shown.seen;
    shown->listed = *list;
    shown->count += 1;
    size_t at = 0;
    while (at < shown->listed_count && (*list)[at].call != s->self.call) ++at;
    if (at < shown->listed_count)
        (*list)[at].count += 1;
    else if (at < MOST_MENTIONS)
        (*list)[shown->listed_count++] = s->self;
}

void mention_nan(const step *s, trail *of) {
    if (of->found && !of->found->shown.made_nan.call) of->found->shown.made_nan = s->self;
}

void mention_vanishing(const step *s, trail *of, bool overwritten) {
    if (!of->found || of->found->shown.vanished.call) return;
    of->found->shown.vanished = s->self;
    of->found->shown.overwritten = overwritten;
}

// Tests fill an output with NaNs, to show any element that the kernel leaves unwritten.
void withdraw_fills(tracker *t) {
    EACH_VALUE (trail, each, &t->trails) {
        if (!each->is_fill || each->regions || each->found->shown.spread.count) continue;
        free_record(&each->found->record);
        map_remove(&t->c->findings, each->found);
        each->found = NULL;
    }
}

// ---- Replays ----

typedef struct replays {
    const operation_layout **layouts;
    map launches; // the trails that start in each
} replays;

static void plan_replays(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan_operations(context, site, plan);
    plan->fields = 0;
}

static void launch_key(const warplog_group *group, uint64_t key[3]) {
    key[0] = group->batch->file->index;
    key[1] = (uint64_t)group->batch->device;
    key[2] = group->launch;
}

// Only the replays of a graph share a launch.
static void count_replays(void *context, const warplog_batch *batch) {
    for (uint32_t i = 0; i < batch->group_count; ++i) {
        uint64_t key[3];
        launch_key(&batch->groups[i], key);
        listed_trail **first = map_find(&((replays *)context)->launches, key, sizeof key);
        for (listed_trail *each = first ? *first : NULL; each; each = each->next)
            each->is.found->shown.replay +=
                batch->groups[i].time_ns <= each->is.found->shown.time_ns;
    }
}

void number_replays(tracker *t) {
    if (!t->has_all) return;
    warplog_source *log = t->c->log;
    replays count = {t->c->layouts, MAP_OF(listed_trail *)};
    source_unfilter(log);
    log->query.events = "op";
    log->query.time_ns = (warplog_range){true, INT64_MIN, INT64_MIN};
    EACH_VALUE (listed_trail, each, &t->trails) {
        const warplog_group *group = each->is.found->record.group;
        if (group->batch->device == WARPLOG_HOST) continue;
        uint64_t key[3];
        launch_key(group, key);
        listed_trail **first = source_needs(log, map_get(&count.launches, key, sizeof key));
        if (!first) continue;
        each->next = *first;
        *first = each;
        if (group->time_ns > log->query.time_ns.last) log->query.time_ns.last = group->time_ns;
    }
    if (count.launches.count) source_scan_in_turn(log, plan_replays, count_replays, &count);
    EACH_VALUE (const trail, each, &t->trails) {
        if (each->found->shown.replay == 1) each->found->shown.replay = 0;
    }
    map_free(&count.launches);
}

void trails_free(tracker *t) {
    map_free(&t->calls);
    map_free(&t->call_counts);
    map_free(&t->trails);
    map_free(&t->trail_ranks);
}
