// Decides, operation by operation, which finding each NaN and infinity belongs to. The rules are
// those of "Evidence" in docs/logdump.md. No operation is known by its name.
#include <math.h>
#include <stdlib.h>

#include "analysis/operators/operators.h"
#include "analysis/solver.h"
#include "query/record_text.h"
#include "traced.h"

enum { HARMLESS_KEPT = 4096 };

// A bad value that an operation met in one of its operands.
typedef struct meeting {
    attribution origin;
    bad_kind kind;
    const warplog_operand *operand;
} meeting;

typedef struct early_part {
    int64_t number;
    const warplog_operation *holds;
} early_part;

// Operands that came ahead of their `op` record.
typedef struct early_operands {
    arena memory;
    ARRAY_OF(early_part) parts;
    size_t count;
} early_operands;

typedef struct follower {
    tracker t;
    step s;
    ARRAY_OF(meeting) met;
    attribution taken[BAD_KINDS]; // what the outputs may be made of
    trail *updated[BAD_KINDS];    // of an updated operand, which the other outputs may come from
    bool inputs_are_seen;
    bool lacks_start;                 // WARPLOG_KEEP has discarded the first operations
    uint64_t harmless[HARMLESS_KEPT]; // see was_harmless
    map early;
    map unsolved; // files and contexts whose next operation is a solver that failed or did nothing
    bool is_unsolved;      // the one at hand is
    traced_memory *traced; // by file
    struct operator_follower *operators;
    uint64_t incomplete; // operations with bad values, of which some operands are missing
} follower;

static bool is_allowed(const follower *f, const warplog_operand *operand, bad_kind kind) {
    return is_excused(f->t.c, kind == BAD_NAN, operand->name) ||
           is_excused(f->t.c, kind == BAD_NAN, f->s.op->shown.name);
}

static bool is_elementwise(const follower *f) {
    return f->s.op->shown.flags & WARPLOG_OPERATION_ELEMENTWISE;
}

#define EACH_OPERAND(operand, f) EACH_OPERAND_OF (operand, &(f)->s.op->shown)

// Starts one finding for the kinds that have no origin. It names the NaN if there is one.
static void start_unexplained(follower *f, const view *seen, warplog_origin how,
                              attribution origins[BAD_KINDS],
                              const bad_element elements[BAD_KINDS]) {
    trail *started = NULL;
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!bad_count(seen->operand, kind) || origins[kind].to) continue;
        if (!started) started = start_trail(&f->t, &f->s, how, seen, kind, elements[kind]);
        origins[kind].to = started;
        origins[kind].is_shown = true;
    }
}

// ---- What an operation met ----

// A value with no memory is meant if it only goes to outputs where such values are.
static bool fills_allowed(const follower *f, bad_kind kind) {
    bool fills = false;
    EACH_OPERAND(output, f) {
        if (!operand_is_output(output) || !bad_count(output, kind)) continue;
        if (!is_allowed(f, output, kind)) return false;
        fills = true;
    }
    return fills;
}

static attribution explain_scalar(const follower *f, bad_kind kind) {
    const process_state *process = f->s.process;
    trail *returned = process->returned[kind];
    if (fills_allowed(f, kind)) return (attribution){(trail *)&f->t.excused, true, false};
    // An excuse lasts for one operation only, since the value's way back is not seen.
    if (returned && returned->is_excused && returned != process->latest[kind]) returned = NULL;
    return (attribution){returned, false, false};
}

// The origin of an operand's values of one kind, as far as earlier operations explain them.
// `element` is the first that they do not, and `is_known` says that nothing needs noting.
static attribution explain(follower *f, const view *seen, bad_kind kind, bad_element *element,
                           bool *is_known) {
    const warplog_operand *operand = seen->operand;
    explanation by = {0};
    if (operand->bytes)
        by = explain_values(&f->s.process->known, seen, kind);
    else
        by.first = explain_scalar(f, kind);
    attribution origin = by.first;
    *element = first_element(f->s.op, operand, kind);
    *is_known = by.is_current;
    if (!(is_open(origin) && origin.is_shown) && is_allowed(f, operand, kind)) {
        *is_known = false;
        return (attribution){&f->t.excused, true, false};
    }
    if (origin.to == &f->t.excused && by.has_more) {
        *element = (bad_element){.index = -1};
        origin.to = NULL;
    }
    // What excused it may have been discarded, and the log then has a gap to say so.
    const warplog_check_result *given = &f->t.c->shown;
    if (!by.first.to && f->lacks_start && operand->role == WARPLOG_READ && operand->bytes &&
        (kind == BAD_NAN ? given->allow_nan : given->allow_inf) && !by.nearest.to &&
        !last_clean(&f->s.process->known, seen, element->index).by.call)
        return (attribution){&f->t.excused, false, false};
    // Watches in a row read best as one finding, but only their order is known.
    trail *before = f->s.process->latest[kind];
    if (!origin.to && operand->role == WARPLOG_SEEN && before && !before->is_excused)
        return (attribution){before, false, true};
    return origin;
}

static void note_operand(follower *f, const view *seen, const attribution origins[BAD_KINDS],
                         const bool is_known[BAD_KINDS]) {
    const warplog_operand *operand = seen->operand;
    sightings *known = &f->s.process->known;
    bool is_clean = operand_is_floating(operand) && !operand_is_bad(operand);
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!operand->bytes && operand_is_output(operand))
            f->s.process->returned[kind] = origins[kind].to;
        if (!operand->bytes || is_known[kind]) continue;
        trail *ended = note_values(known, seen, kind, origins[kind]);
        if (ended && is_clean && operand->role == WARPLOG_WRITTEN)
            mention_vanishing(&f->s, ended, true);
    }
    if (is_clean && operand->bytes) note_clean(known, seen, f->s.self);
}

static void add_meeting(follower *f, const warplog_operand *operand, bad_kind kind,
                        attribution origin) {
    source_has(f->t.c->log, ARRAY_ADD(&f->met, (meeting){origin, kind, operand}));
}

// An operand that the operation read or watched.
static void meet(follower *f, const view *seen, trail *latest[BAD_KINDS]) {
    const warplog_operand *operand = seen->operand;
    attribution origins[BAD_KINDS] = {{0}};
    bad_element elements[BAD_KINDS] = {{0}};
    bool is_known[BAD_KINDS] = {false};
    const trail *repeated = NULL;
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!bad_count(operand, kind)) continue;
        origins[kind] = explain(f, seen, kind, &elements[kind], &is_known[kind]);
        trail *to = origins[kind].to;
        if (!to || operand->role != WARPLOG_SEEN || to == repeated) continue;
        if (repeats_trail(&f->t, &f->s, to, operand))
            repeated = to;
        else
            add_meeting(f, operand, kind, (attribution){to, false, false});
    }
    start_unexplained(f, seen, WARPLOG_ORIGIN_FIRST_SEEN, origins, elements);
    note_operand(f, seen, origins, is_known);
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!origins[kind].to) continue;
        if (operand->role == WARPLOG_SEEN) {
            latest[kind] = origins[kind].to;
            continue;
        }
        add_meeting(f, operand, kind, origins[kind]);
        blend(&f->taken[kind], origins[kind]);
    }
}

// What an updated operand held before is not seen, so its values are at most those that were known
// to be there.
static attribution explain_updated(follower *f, const view *seen, bad_kind kind) {
    if (!seen->operand->bytes) return (attribution){0};
    explanation by = explain_values(&f->s.process->known, seen, kind);
    bool is_new = !by.first.to || by.has_more;
    attribution origin = by.first.to ? by.first : by.nearest;
    if (origin.to == &f->t.excused && is_new && is_elementwise(f)) return (attribution){0};
    return origin;
}

static void tell_meetings(follower *f) {
    bool has_outputs = false, puts_out[BAD_KINDS] = {false};
    EACH_OPERAND(output, f) {
        has_outputs |= operand_is_output(output) && operand_is_floating(output);
        for (bad_kind kind = 0; kind < BAD_KINDS && operand_is_output(output); ++kind)
            puts_out[kind] |= bad_count(output, kind) > 0;
    }
    // A solver that gives up leaves a finite guess, whatever it read.
    bool is_finite = has_outputs && !f->is_unsolved && !puts_out[BAD_NAN] && !puts_out[BAD_INF];
    for (size_t i = 0; i < f->met.count; ++i) {
        const meeting *met = &f->met.items[i];
        if (!met->origin.is_shown) continue;
        if (puts_out[BAD_NAN] || puts_out[met->kind])
            mention_step(&f->t, &f->s, met->origin.to, true);
        if (is_finite && f->inputs_are_seen) mention_vanishing(&f->s, met->origin.to, false);
    }
    for (size_t i = 0; i < f->met.count; ++i)
        if (!f->met.items[i].origin.is_shown)
            mention_step(&f->t, &f->s, f->met.items[i].origin.to, false);
}

// ---- What it made ----

// Whether the output holds values of a kind that its inputs do not account for. If so, `element` is
// one of those, or has the index -1.
static bool makes_new(const follower *f, const warplog_operand *output, bad_kind kind,
                      bad_element *element) {
    bad_element born = f->s.op->born;
    if (output == f->s.op->shown.operands[0] && born.index >= 0 &&
        (isnan(born.value) ? BAD_NAN : BAD_INF) == kind) {
        *element = born;
        return true;
    }
    if (!is_elementwise(f) || !f->inputs_are_seen) return false;
    bool is_new = exceeds_inputs(&f->s.op->shown, output, kind,
                                 kind == BAD_INF || is_open(f->taken[BAD_INF]), &element->index);
    if (is_new && element->index < 0) *element = (bad_element){.index = -1};
    return is_new;
}

// An element-wise operation can drop some bad values and keep others. Where its inputs' are of
// several origins, only the place of the output's first shows whose that is.
static attribution inherit(const follower *f, const warplog_operand *output, bad_kind from,
                           bad_kind to) {
    attribution origin = f->taken[from];
    if (!origin.is_mixed || !is_elementwise(f)) return origin;
    uint64_t count = 0;
    for (size_t i = 0; i < f->met.count; ++i) {
        const meeting *met = &f->met.items[i];
        if (met->kind != from || met->operand->role != WARPLOG_READ) continue;
        count += bad_count(met->operand, from);
        if (is_open(met->origin) && !met->origin.is_mixed && first_bad(output, to) >= 0 &&
            first_bad(met->operand, from) == first_bad(output, to))
            return (attribution){met->origin.to, met->origin.is_shown, true};
    }
    origin.is_shown &= from == to && bad_count(output, to) >= count;
    return origin;
}

// Stands for a call with its inputs' values of one kind, by how many they are and where they start.
static uint64_t reading_of(const follower *f, bad_kind kind) {
    uint64_t parts[] = {(uintptr_t)f->s.self.call, kind, 0};
    EACH_OPERAND(input, f) {
        if (input->role != WARPLOG_READ) continue;
        uint64_t own[] = {parts[2], bad_count(input, kind), (uint64_t)first_bad(input, kind)};
        parts[2] = hash_bytes(own, sizeof own);
    }
    return hash_bytes(parts, sizeof parts);
}

// Whether an earlier run of the call read such excused values, and put none out: an unused corner.
static bool was_harmless(const follower *f, bad_kind kind) {
    uint64_t reading = reading_of(f, kind);
    return f->harmless[reading % HARMLESS_KEPT] == reading;
}

// The origin of an output's values of one kind. It has none if they start a finding, at `element`.
static attribution explain_output(follower *f, const view *made, bad_kind kind,
                                  bad_element *element) {
    const warplog_operand *output = made->operand;
    attribution origin = inherit(f, output, kind, kind);
    if (output->role == WARPLOG_UPDATED) {
        attribution own = explain_updated(f, made, kind);
        if (own.to) blend(&origin, own);
    } else if (!origin.to && f->updated[kind]) {
        origin = (attribution){f->updated[kind], false, true};
    }
    bool has_inf = kind == BAD_NAN && f->taken[BAD_INF].to;
    *element = first_element(f->s.op, output, kind);
    bad_element new_one = *element;
    bool is_new = makes_new(f, output, kind, &new_one);
    bool is_meant = is_allowed(f, output, kind);
    if (is_open(origin) && (!is_new || is_meant)) {
        origin.is_shown &= !is_new;
        origin.is_mixed |= is_new || has_inf;
        return origin;
    }
    if (has_inf && is_open(f->taken[BAD_INF]) && !is_new) {
        attribution from_inf = inherit(f, output, BAD_INF, BAD_NAN);
        from_inf.is_shown &= !origin.to;
        if (from_inf.is_shown) mention_nan(&f->s, from_inf.to);
        blend(&origin, from_inf);
        return origin;
    }
    trail *returned = f->s.process->returned[kind];
    if (f->s.op->hides_factors && returned && returned == f->s.process->latest[kind] &&
        !returned->is_excused) {
        mention_step(&f->t, &f->s, returned, false);
        return (attribution){returned, false, true};
    }
    if (is_meant) return (attribution){&f->t.excused, true, false};
    if (!is_new && origin.to && !was_harmless(f, kind)) return origin;
    if (!is_new && origin.to) f->inputs_are_seen = false; // it may have come from them all the same
    if (is_new && (origin.to || has_inf)) *element = new_one;
    return (attribution){.is_mixed = origin.to || has_inf};
}

static void put_out(follower *f, const view *made, trail *latest[BAD_KINDS]) {
    attribution origins[BAD_KINDS] = {{0}};
    bad_element elements[BAD_KINDS] = {{0}};
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind)
        if (bad_count(made->operand, kind))
            origins[kind] = explain_output(f, made, kind, &elements[kind]);
    start_unexplained(f, made, f->inputs_are_seen ? WARPLOG_ORIGIN_BORN : WARPLOG_ORIGIN_FIRST_SEEN,
                      origins, elements);
    note_operand(f, made, origins, (const bool[BAD_KINDS]){false});
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind)
        if (origins[kind].to) latest[kind] = origins[kind].to;
}

// ---- The pass ----

static void follow(follower *f) {
    trail *latest[BAD_KINDS] = {0};
    bool is_clean = true;
    view room;
    f->met.count = 0;
    memset(f->taken, 0, sizeof f->taken);
    memset(f->updated, 0, sizeof f->updated);
    f->inputs_are_seen = f->s.op->shown.operand_count >= f->s.op->operands_in_all;
    f->incomplete += !f->inputs_are_seen && f->s.record->batch->site->level >= WARPLOG_LEVEL_WARN;
    EACH_OPERAND(operand, f) {
        is_clean &= !operand_is_bad(operand);
        f->inputs_are_seen &= operand->role != WARPLOG_UPDATED &&
                              !(operand->role == WARPLOG_READ && !strcmp(operand->type, "raw"));
        if (!operand_is_output(operand) && operand_is_floating(operand))
            meet(f, view_of(operand, false, &room), latest);
        for (bad_kind kind = 0; kind < BAD_KINDS && operand->role == WARPLOG_UPDATED; ++kind) {
            if (!bad_count(operand, kind)) continue;
            attribution origin = explain_updated(f, view_of(operand, false, &room), kind);
            if (origin.to) add_meeting(f, operand, kind, origin);
            if (is_open(origin)) f->updated[kind] = origin.to;
        }
    }
    tell_meetings(f);
    EACH_OPERAND(operand, f) {
        if (operand_is_output(operand)) put_out(f, view_of(operand, false, &room), latest);
    }
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (f->taken[kind].to != &f->t.excused || latest[kind] || is_elementwise(f)) continue;
        uint64_t reading = reading_of(f, kind);
        f->harmless[reading % HARMLESS_KEPT] = reading;
    }
    memcpy(f->s.process->latest, latest, sizeof latest);
    f->s.process->previous = is_clean ? f->s.self : (warplog_mention){0};
}

static void free_early(early_operands *early) {
    arena_free(&early->memory);
    free(early->parts.items);
}

static bool keep_part(early_operands *early, const warplog_operation *op, int64_t number) {
    early->memory.page_bytes = 1 << 16;
    const warplog_operation *kept = operation_copy(op, &early->memory);
    if (!kept || !ARRAY_ADD(&early->parts, (early_part){number, kept})) return false;
    early->count += op->operand_count;
    return true;
}

static int compare_parts(const void *left, const void *right) {
    ORDER_BY(((const early_part *)left)->number, ((const early_part *)right)->number);
    return 0;
}

// An operation's own operands go first. A GPU writes the parts in any order.
static bool join_parts(early_operands *early, warplog_operation *op) {
    size_t count = op->operand_count;
    const warplog_operand **all =
        arena_allocate(&early->memory, (count + early->count) * sizeof *all);
    if (!all) return false;
    memcpy(all, op->operands, count * sizeof *all);
    if (early->parts.count)
        qsort(early->parts.items, early->parts.count, sizeof(early_part), compare_parts);
    for (size_t i = 0; i < early->parts.count; ++i)
        EACH_OPERAND_OF (each, early->parts.items[i].holds) all[count++] = each;
    op->operands = all;
    op->operand_count = count;
    return true;
}

static void plan_steps(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan_operations(context, site, plan);
    plan->wanted |= site_is_solver_stop(site->site);
}

// A solver's stop record comes just before the record of its operation.
static void take_stop(follower *f, const warplog_record *record) {
    uint64_t key[] = {record->batch->file->index, (uint64_t)field_integer(record, "context")};
    if (site_is_for_caller(record->batch->site) &&
        !(solver_has_converged(record) && field_integer(record, "iterations")))
        source_needs(f->t.c->log, map_get(&f->unsolved, key, sizeof key));
}

static void take_record(follower *f, const warplog_record *record, arena *scratch) {
    warplog_source *log = f->t.c->log;
    const operation_layout *layout = f->t.c->layouts[record->batch->site_index];
    if (!layout) {
        take_stop(f, record);
        return;
    }
    operation *op = source_needs(log, operation_read(layout, record, scratch));
    if (!op) return;
    uint64_t key[] = {record->batch->file->index, op->shown.context, op->shown.sequence};
    early_operands *early = op->is_part ? source_needs(log, map_get(&f->early, key, sizeof key))
                                        : map_find(&f->early, key, sizeof key);
    if (early &&
        !source_has(log, op->is_part ? keep_part(early, &op->shown, field_integer(record, "part"))
                                     : join_parts(early, &op->shown)))
        return;
    if (op->is_part) return;
    void *unsolved = f->unsolved.count ? map_find(&f->unsolved, key, 2 * sizeof *key) : NULL;
    f->is_unsolved = unsolved;
    if (unsolved) map_remove(&f->unsolved, unsolved);
    f->s =
        (step){.record = record, .op = op, .process = &f->t.processes[record->batch->file->index]};
    bool is_known = identify_step(&f->t, &f->s);
    if (is_known && op->shown.flags & WARPLOG_OPERATION_TRACED)
        traced_follow(&f->t, &f->s, &f->traced[record->batch->file->index]);
    else if (is_known && is_operator(&op->shown))
        operators_follow(&f->operators, &f->t, &f->s);
    else if (is_known)
        follow(f);
    if (!early) return;
    free_early(early);
    map_remove(&f->early, early);
}

static follower *start_follower(checker *c) {
    follower *f = arena_zeroed(&c->lasting, 1, sizeof *f + c->file_count * sizeof(process_state));
    traced_memory *traced = arena_zeroed(&c->lasting, c->file_count, sizeof *traced);
    if (!source_needs(c->log, f) || !source_needs(c->log, traced)) return NULL;
    f->traced = traced;
    f->t = (tracker){.c = c, .processes = (process_state *)(f + 1)};
    f->early = MAP_OF(early_operands);
    trails_start(&f->t);
    return f;
}

void follow_operations(checker *c) {
    follower *f = c->follower = c->follower ? c->follower : start_follower(c);
    if (!f) return;
    for (size_t i = 0; i < c->file_count; ++i) f->t.processes[i].known.log = c->log;
    f->incomplete = 0;
    traced_survey(c, f->traced);
    operators_resume(f->operators);
    f->lacks_start = warplog_reader_totals(c->log->reader).let_go;
    arena scratch = {.page_bytes = 1 << 16};
    warplog_cursor *cursor = source_cursor(c->log, plan_steps, &c->layouts);
    for (warplog_record record; source_next(c->log, cursor, &record); arena_reuse(&scratch))
        take_record(f, &record, &scratch);
    source_close_cursor(c->log, cursor);
    arena_free(&scratch);
    EACH_VALUE (early_operands, early, &f->early) {
        bool is_bad = false;
        for (size_t i = 0; i < early->parts.count; ++i)
            EACH_OPERAND_OF (each, early->parts.items[i].holds) is_bad |= operand_is_bad(each);
        f->incomplete += is_bad;
    }
    if (f->incomplete)
        gaps_add(&c->gaps, NULL, "the log or the filters lack some operands of %llu operation%s",
                 (unsigned long long)f->incomplete, plural(f->incomplete));
    if (!c->log->failure.status) operators_conclude(f->operators);
    if (!c->log->failure.status) number_replays(&f->t);
    if (!c->log->failure.status) withdraw_fills(&f->t);
}

void free_follower(follower *f) {
    if (!f) return;
    for (size_t i = 0; i < f->t.c->file_count; ++i) {
        sightings_free(&f->t.processes[i].known);
        traced_free(&f->traced[i]);
    }
    EACH_VALUE (early_operands, early, &f->early) free_early(early);
    map_free(&f->early);
    map_free(&f->unsolved);
    free(f->met.items);
    operators_free(f->operators);
    trails_free(&f->t);
}
