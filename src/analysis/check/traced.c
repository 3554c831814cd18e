// A traced operand is a stretch of memory, which may hold other buffers too, and parts that were
// never written. So a launch answers only for the bad values that were not there before it.
#include "traced.h"

#include <stdlib.h>

#include "base/kernel_name.h"

enum { MOST_SPANS = 1 << 16 };

// An operand with its one dimension, as sightings take it. It has no name, since an argument's says
// nothing of the memory.
typedef struct sighted {
    warplog_operand health;
    warplog_dimension dimension;
    uint64_t context, sequence; // of the operation that saw it
} sighted;

typedef ARRAY_OF(hull) hull_list;

typedef struct judge {
    tracker *t;
    const step *s;
    traced_memory *memory;
    uint32_t flags;
    attribution taken[BAD_KINDS]; // what new values may be made of
    bool has_doubt;               // it may have read a bad value that nothing explains
    bool is_undecided;
} judge;

static uint64_t start_of(const warplog_operand *of) {
    return (uintptr_t)of->address;
}

static uint64_t address_of(const warplog_operand *of, int64_t index) {
    return start_of(of) + (uint64_t)(index < 0 ? 0 : index) * of->element_bytes;
}

// ---- What later operations show ----

static void survey_operation(checker *c, traced_memory *memory, const warplog_operation *op) {
    memory->surveyed += 1;
    for (size_t i = 0; i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        span where;
        if (!each->bytes) continue;
        span_of(each, &where);
        region *other = operand_is_floating(each)
                            ? NULL
                            : source_needs(c->log, regions_get(&memory->not_floats, &where));
        if (other) other->time = memory->surveyed;
        for (bad_kind kind = 0; kind < BAD_KINDS && op->flags & WARPLOG_OPERATION_FROM_HOST;
             ++kind) {
            if (!bad_count(each, kind)) continue;
            uint64_t address = address_of(each, first_bad(each, kind));
            uint64_t *context = map_get(&memory->uploaded, &address, sizeof address);
            if (source_needs(c->log, context)) *context = op->context;
        }
    }
}

void traced_survey(checker *c, traced_memory *memory) {
    for (size_t i = 0; i < c->file_count; ++i) {
        memory[i].spans.value_bytes = sizeof(sighted);
        memory[i].running.value_bytes = sizeof(hull_list);
        memory[i].uploaded.value_bytes = sizeof(uint64_t);
    }
    if (!log_is_traced(c->log)) return;
    arena scratch = {.page_bytes = 1 << 16};
    warplog_cursor *cursor = source_cursor(c->log, plan_operations, &c->layouts);
    for (warplog_record record; source_next(c->log, cursor, &record); arena_reuse(&scratch)) {
        const operation *op = source_needs(
            c->log, operation_read(c->layouts[record.batch->site_index], &record, &scratch));
        if (op && op->shown.flags & WARPLOG_OPERATION_TRACED)
            survey_operation(c, &memory[record.batch->file->index], &op->shown);
    }
    source_close_cursor(c->log, cursor);
    arena_free(&scratch);
}

typedef enum other_use { NO_OTHER_USE, REUSED, OTHER_BUFFER } other_use;

// Whether the element lies past the start of a buffer that is not known to hold floats, or else in
// memory that has been integers from the operand's start on. What a copy has just brought can only
// be the former, and only of a buffer that is yet to be used.
static other_use other_use_of(const judge *j, const warplog_operand *of, uint64_t address) {
    region_list *near = &j->memory->near;
    bool is_upload = j->flags & WARPLOG_OPERATION_FROM_HOST;
    other_use found = NO_OTHER_USE;
    source_has(j->t->c->log, regions_meeting(&j->memory->not_floats,
                                             (hull){start_of(of), address + 1, 0, 0}, near));
    for (size_t i = 0; i < near->count; ++i) {
        hull other = near->items[i]->where.bounds;
        bool is_inside = other.low > start_of(of) || operand_is_beyond(of);
        bool holds =
            other.high > address || (other.high - other.low == 1 && other.low > start_of(of));
        if (!holds || (is_upload && near->items[i]->time <= j->memory->followed)) continue;
        if (is_inside) return OTHER_BUFFER;
        if (!is_upload) found = REUSED;
    }
    return found;
}

// Whether another stream is at work there, through a pointer of its own, and so will report it.
static bool is_other_streams(const judge *j, const warplog_operand *of, uint64_t address) {
    uint64_t own = j->s->op->shown.context;
    const uint64_t *uploader = map_find(&j->memory->uploaded, &address, sizeof address);
    if (uploader && *uploader != own && !(j->flags & WARPLOG_OPERATION_FROM_HOST) &&
        !(j->flags & WARPLOG_OPERATION_BEFORE))
        return true;
    EACH_VALUE (const hull_list, list, &j->memory->running) {
        if (!memcmp(map_key(&j->memory->running, list, NULL), &own, sizeof own)) continue;
        for (const hull *each = list->items; each < list->items + list->count; ++each)
            if (each->low > start_of(of) && each->low <= address && address < each->high)
                return true;
    }
    return false;
}

// ---- Sightings ----

static sighted sighted_of(const judge *j, const warplog_operand *of) {
    sighted copy = {
        *of, {of->rows, of->element_bytes}, j->s->op->shown.context, j->s->op->shown.sequence};
    copy.health.name[0] = '\0';
    copy.health.rank = 1;
    copy.health.role = WARPLOG_READ;
    return copy;
}

static view span_view_of(const warplog_operand *of) {
    view seen = {.operand = of};
    span_of(of, &seen.where);
    return seen;
}

// `is_current` says that what is known of the memory needs no renewal.
static attribution explain(const judge *j, const sighted *held, bad_kind kind, bool *is_current) {
    view seen = span_view_of(&held->health);
    explanation by = explain_values(&j->s->process->known, &seen, kind);
    *is_current = by.is_current;
    return by.first.to == &j->t->excused && by.has_more ? (attribution){0} : by.first;
}

static void note(const judge *j, sighted now, bad_kind kind, attribution origin, bool has_written) {
    now.health.role = WARPLOG_UPDATED;
    view seen = span_view_of(&now.health);
    trail *ended = note_values(&j->s->process->known, &seen, kind, origin);
    if (ended && has_written && !operand_is_bad(&now.health)) mention_vanishing(j->s, ended, true);
}

static bool is_allowed(const judge *j, const warplog_operand *of, bad_kind kind) {
    const warplog_check_result *given = &j->t->c->shown;
    const char *list = kind == BAD_NAN ? given->allow_nan : given->allow_inf;
    const char *taker = strstr(of->name, " of "); // the kernel that took what a copy brought
    return list && (kernel_matches(list, j->s->op->shown.name) || list_matches(list, of->name) ||
                    (taker && kernel_matches(list, taker + strlen(" of "))));
}

static attribution start(const judge *j, const warplog_operand *of, bad_kind kind,
                         warplog_origin how, int64_t index) {
    view seen = span_view_of(of);
    trail *started = start_trail(j->t, j->s, how, &seen, kind, (bad_element){.index = index});
    return (attribution){started, true, false};
}

// An excuse counts only where the values were in a buffer that the launch was given.
static void take(judge *j, bad_kind kind, attribution origin, bool is_given) {
    origin.is_shown &= is_given;
    if (origin.to && (is_given || is_open(origin)))
        blend(&j->taken[kind], origin);
    else
        j->has_doubt = true;
}

// ---- Values that were there already ----

static attribution explain_newcomer(judge *j, const warplog_operand *of, bad_kind kind) {
    int64_t index = first_bad(of, kind);
    bool is_upload = j->flags & WARPLOG_OPERATION_FROM_HOST;
    if (is_allowed(j, of, kind) && !operand_is_beyond(of))
        return (attribution){&j->t->excused, true, false};
    if (operand_is_beyond(of) || is_other_streams(j, of, address_of(of, index)))
        return (attribution){0};
    if (!is_upload && j->flags & WARPLOG_OPERATION_MAY_BE_STALE) {
        j->is_undecided = true;
        return (attribution){0};
    }
    return start(j, of, kind, is_upload ? WARPLOG_ORIGIN_COPIED : WARPLOG_ORIGIN_FIRST_SEEN, index);
}

static void meet(judge *j, const warplog_operand *of) {
    sighted now = sighted_of(j, of);
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        bool is_current = false;
        attribution origin = {0};
        if (bad_count(of, kind)) {
            origin = explain(j, &now, kind, &is_current);
            other_use other =
                origin.to ? NO_OTHER_USE : other_use_of(j, of, address_of(of, first_bad(of, kind)));
            if (other) {
                j->has_doubt |= other == REUSED;
                j->is_undecided |= !operand_is_beyond(of);
                continue;
            }
            if (!origin.to) origin = explain_newcomer(j, of, kind);
            take(j, kind, origin, !operand_is_beyond(of));
            if (!origin.to) continue;
            origin.to->is_fill &= of->role != WARPLOG_READ || operand_is_beyond(of);
        }
        if (!is_current) note(j, now, kind, origin, false);
    }
}

// ---- Values that the launch made ----

// The index of a bad element that was not so before; -1 if there is one, but its place is not
// known.
static bool finds_new(const warplog_operand *before, const warplog_operand *after, bad_kind kind,
                      int64_t *index) {
    uint64_t had = bad_count(before, kind), has = bad_count(after, kind);
    bool is_first = has && (!had || first_bad(after, kind) < first_bad(before, kind));
    bool has_moved = has && had == 1 && first_bad(after, kind) != first_bad(before, kind);
    *index = is_first || has_moved ? first_bad(after, kind) : -1;
    bool has_other_sign =
        kind == BAD_INF && (after->negative_inf_count > before->negative_inf_count ||
                            has - after->negative_inf_count > had - before->negative_inf_count);
    return *index >= 0 || has > had || has_other_sign;
}

static attribution explain_made(judge *j, const warplog_operand *of, bad_kind kind, int64_t index) {
    attribution origin = j->taken[kind];
    if (!is_open(origin) && kind == BAD_NAN && is_open(j->taken[BAD_INF])) {
        origin = j->taken[BAD_INF];
        if (origin.is_shown) mention_nan(j->s, origin.to);
    }
    if (is_open(origin)) mention_step(j->t, j->s, origin.to, origin.is_shown);
    if (origin.to) origin.to->is_fill = false;
    if (origin.to) return origin;
    if (is_allowed(j, of, kind)) return (attribution){&j->t->excused, true, false};
    enum { UNSEEN_INPUTS = WARPLOG_OPERATION_OPAQUE | WARPLOG_OPERATION_BAD_SCALAR };
    bool is_born = !j->has_doubt && !(j->flags & UNSEEN_INPUTS);
    return start(j, of, kind, is_born ? WARPLOG_ORIGIN_BORN : WARPLOG_ORIGIN_WRITTEN, index);
}

typedef struct change {
    const warplog_operand *after;
    const sighted *before;
    attribution earlier[BAD_KINDS];
} change;

// The kernel may have read what it then wrote over.
static void meet_earlier(judge *j, change *of) {
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        const warplog_operand *before = &of->before->health;
        bool is_current;
        if (!bad_count(before, kind)) continue;
        of->earlier[kind] = explain(j, of->before, kind, &is_current);
        attribution origin = of->earlier[kind];
        origin.is_shown = false;
        if (origin.to ||
            other_use_of(j, of->after, address_of(before, first_bad(before, kind))) != OTHER_BUFFER)
            take(j, kind, origin, !operand_is_beyond(of->after));
    }
}

static void put_out(judge *j, const change *of) {
    const warplog_operand *after = of->after;
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        int64_t index;
        attribution origin = bad_count(after, kind) ? of->earlier[kind] : (attribution){0};
        bool is_new = finds_new(&of->before->health, after, kind, &index);
        uint64_t address = address_of(after, index);
        if (is_new && index >= 0 && is_other_streams(j, after, address)) continue;
        if (is_new && j->flags & WARPLOG_OPERATION_SHARED && index >= 0) {
            // Another stream's launch has made it, and ended, while this one ran.
            sighted now = sighted_of(j, after);
            bool is_current;
            if (!bad_count(&of->before->health, kind) && explain(j, &now, kind, &is_current).to)
                continue;
            if (operand_is_beyond(after) && other_use_of(j, after, address)) continue;
        }
        // Among values that were left over, those that it has read cannot be told by their number.
        bool may_inherit = !is_new && bad_count(after, kind) && !origin.to &&
                           !operand_is_beyond(after) && is_open(j->taken[kind]) &&
                           j->taken[kind].is_shown;
        if (may_inherit) origin = (attribution){j->taken[kind].to, false, true};
        if (is_new)
            origin = explain_made(j, after, kind, index);
        else if (is_open(origin) && !operand_is_beyond(after))
            mention_step(j->t, j->s, origin.to, false);
        j->is_undecided |= bad_count(after, kind) && !origin.to && !operand_is_beyond(after);
        if (is_new || !bad_count(after, kind) || (origin.to && !operand_is_beyond(after)))
            note(j, sighted_of(j, after), kind, origin, true);
    }
}

// A copy within the GPU makes nothing.
static void pass_on(judge *j, const warplog_operand *to) {
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        attribution origin = bad_count(to, kind) ? j->taken[kind] : (attribution){0};
        if (is_open(origin)) mention_step(j->t, j->s, origin.to, origin.is_shown);
        note(j, sighted_of(j, to), kind, origin, true);
    }
}

// ---- An operation ----

static sighted *span_entry(const judge *j, const warplog_operand *of, bool adds) {
    uint64_t key[] = {start_of(of), of->bytes, hash_bytes(of->type, strlen(of->type))};
    map *spans = &j->memory->spans;
    return adds ? source_needs(j->t->c->log, map_get(spans, key, sizeof key))
                : map_find(spans, key, sizeof key);
}

// Where operations may be missing, only the launch's own look beforehand is sure to be the latest.
static const sighted *seen_before(const judge *j, const warplog_operand *of) {
    if (of->role != WARPLOG_UPDATED || j->flags & WARPLOG_OPERATION_LATE) return NULL;
    const sighted *before = span_entry(j, of, false);
    const warplog_operation *op = &j->s->op->shown;
    bool is_own = before && before->context == op->context && before->sequence == op->sequence;
    return is_own || j->t->sees_each_launch ? before : NULL;
}

// Whatever it holds has been judged already.
static void meet_unchanged(judge *j, const warplog_operand *of) {
    const sighted *held = j->t->sees_each_launch ? span_entry(j, of, false) : NULL;
    j->has_doubt |= !held;
    for (bad_kind kind = 0; held && kind < BAD_KINDS; ++kind) {
        bool is_current;
        if (!bad_count(&held->health, kind)) continue;
        attribution origin = explain(j, held, kind, &is_current);
        uint64_t address = address_of(of, first_bad(&held->health, kind));
        if (origin.to || other_use_of(j, of, address) != OTHER_BUFFER)
            take(j, kind, origin, !operand_is_beyond(of));
    }
}

static void note_running(const judge *j) {
    const warplog_operation *op = &j->s->op->shown;
    map *running = &j->memory->running;
    bool has_begun = j->flags & WARPLOG_OPERATION_BEFORE;
    if (j->flags & WARPLOG_OPERATION_LATE) return;
    hull_list *own = has_begun ? map_get(running, &op->context, sizeof op->context)
                               : map_find(running, &op->context, sizeof op->context);
    if (!own) return;
    own->count = 0;
    for (size_t i = 0; has_begun && i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        hull bounds = {start_of(each), start_of(each) + each->bytes, 0, 0};
        if (!operand_is_beyond(each)) source_has(j->t->c->log, ARRAY_ADD(own, bounds));
    }
    if (has_begun) return;
    free(own->items);
    map_remove(running, own);
}

void traced_follow(tracker *t, const step *s, traced_memory *memory) {
    enum { MOST_CHANGES = 64 };
    const warplog_operation *op = &s->op->shown;
    judge j = {t, s, memory, .flags = op->flags};
    memory->followed += 1;
    change changes[MOST_CHANGES];
    size_t count = 0;
    if (memory->spans.count > MOST_SPANS && op->flags & WARPLOG_OPERATION_BEFORE)
        map_free(&memory->spans);
    for (size_t i = 0; i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        if (!each->bytes || !operand_is_floating(each)) continue;
        if (operand_is_unchanged(each)) {
            meet_unchanged(&j, each);
            continue;
        }
        const sighted *before = seen_before(&j, each);
        bool is_copied = each->role == WARPLOG_WRITTEN && !(op->flags & WARPLOG_OPERATION_LATE);
        bool has_changed = before && (before->health.digest != each->digest ||
                                      before->health.nan_count != each->nan_count);
        if ((is_copied || has_changed) && count < MOST_CHANGES)
            changes[count++] = (change){each, .before = before};
        else
            meet(&j, each);
    }
    for (size_t i = 0; i < count; ++i)
        if (changes[i].before) meet_earlier(&j, &changes[i]);
    for (size_t i = 0; i < count; ++i)
        if (changes[i].before)
            put_out(&j, &changes[i]);
        else
            pass_on(&j, changes[i].after);
    for (size_t i = 0; i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        sighted *entry = each->bytes && operand_is_floating(each) && !operand_is_unchanged(each)
                             ? span_entry(&j, each, true)
                             : NULL;
        if (entry) *entry = sighted_of(&j, each);
    }
    note_running(&j);
    t->c->shown.undecided_launches += j.is_undecided && !(op->flags & WARPLOG_OPERATION_BEFORE);
    s->process->previous = (warplog_mention){0};
}

void traced_free(traced_memory *memory) {
    EACH_VALUE (hull_list, list, &memory->running) free(list->items);
    map_free(&memory->running);
    map_free(&memory->spans);
    map_free(&memory->uploaded);
    regions_remove_before(&memory->not_floats, UINT64_MAX);
    free(memory->near.items);
}
