// Decides, operator by operator, which flow each NaN and infinity belongs to. Every write of an
// operator is in the log, so memory that has not changed otherwise holds what its last writer left.
#include "operators.h"

#include <stdlib.h>

#include "follower.h"

enum { MOST_WAITING = 1 << 14 };

// The BEFORE records of one operator, until its own comes. Clocks may give the two in either order.
typedef struct earlier_look {
    arena memory;
    warplog_operation *op;
    trail *taken[BAD_KINDS];
    bool reads_unset, reads_positive_inf;
    bool has_ended;    // the operator's own record was ahead
    trail *came_first; // the flow that started there
} earlier_look;

static bool is_allowed(const follower *f, const warplog_operand *operand, bad_kind kind) {
    const char *colon = strrchr(f->op->name, ':');
    const char *names[] = {operand->name, f->op->name, colon ? colon + 1 : "", f->op->module};
    for (size_t i = 0; i < COUNT_OF(names); ++i)
        if (*names[i] && is_excused(f->t->c, kind == BAD_NAN, names[i])) return true;
    return false;
}

// Of two that are as strong, the earlier one.
static void take_stronger(attribution *into, attribution other) {
    int gain = strength_of(other.to) - strength_of(into->to);
    flow *a = flow_of(into->to), *b = flow_of(other.to);
    if (into->to == other.to)
        into->is_shown |= other.is_shown;
    else if (other.to &&
             (!into->to || gain > 0 || (!gain && a && b && b->started_at < a->started_at)))
        *into = other;
}

static void take(follower *f, bad_kind kind, attribution origin) {
    if (!origin.to) return;
    take_stronger(&f->taken[kind], origin);
    if (!f->met.count || f->met.items[f->met.count - 1].to != origin.to ||
        f->met.items[f->met.count - 1].is_shown != origin.is_shown)
        source_has(f->t->c->log, ARRAY_ADD(&f->met, origin));
}

// ---- What it read ----

static const region_list *in_flight_near(follower *f, const view *seen) {
    source_has(f->t->c->log, regions_meeting(&f->own->in_flight, seen->where.bounds, &f->near));
    return &f->near;
}

// The origin of an input's values of one kind, as far as earlier records explain them.
static attribution explain_input(follower *f, const view *seen, bad_kind kind, bool *is_noted) {
    explanation by =
        seen->operand->bytes ? explain_values(&f->s->process->known, seen, kind) : (explanation){0};
    attribution origin = by.first;
    trail *sent = f->sent[kind] ? f->sent[kind] : f->sent[!kind];
    // A collective may end by copying its result from memory of its own.
    view room;
    if (sent && has_flag(f, WARPLOG_OPERATION_OVERWRITES) && f->op->operands[0]->bytes &&
        in_flight_near(f, view_of(f->op->operands[0], true, &room))->count &&
        !(origin.is_shown && strength_of(origin.to) >= strength_of(sent)))
        return (attribution){sent, false, true};
    *is_noted = origin.to && !by.has_more && !by.is_altered;
    if (*is_noted) return (attribution){origin.to, true, false};
    if (sent && seen->operand->bytes && in_flight_near(f, seen)->count)
        return (attribution){sent, false, true};
    // Other code has written there. It is taken to pass on a fault that it was handed.
    flow *near = flow_of(by.nearest.to);
    bool is_passed_on = strength_of(by.nearest.to) >= FLOW_SCALED && !(near && near->is_gone);
    return is_passed_on && origin.to ? by.nearest : (attribution){0};
}

static void note_operand(follower *f, const view *seen, const attribution origins[BAD_KINDS],
                         const bool is_noted[BAD_KINDS]) {
    const warplog_operand *operand = seen->operand;
    if (!operand->bytes) return;
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (is_noted[kind]) continue;
        trail *ended = note_values(&f->s->process->known, seen, kind, origins[kind]);
        if (ended && has_flag(f, WARPLOG_OPERATION_OVERWRITES) && operand_is_output(operand))
            trail_vanish(f->s, ended, true);
    }
    if (operand_is_floating(operand) && !operand_is_bad(operand) &&
        (operand_is_output(operand) || has_flag(f, WARPLOG_OPERATION_BEFORE)))
        note_clean(&f->s->process->known, seen, f->s->self);
}

static void tell_reach(follower *f, const warplog_operand *operand, trail *of) {
    flow *own = flow_of(of);
    view room;
    if (own && own->is_stale)
        flow_describe(&f->flows, own, f->s, WARPLOG_ORIGIN_FIRST_SEEN,
                      view_of(operand, true, &room), operand->nan_count ? BAD_NAN : BAD_INF,
                      operand->nan_count ? operand->first_nan : operand->first_inf, NULL);
    if (operand->traits & WARPLOG_TRAIT_LOSS) {
        trail_reach(f->s, of, WARPLOG_OUTCOME_LOSS, NULL);
        trail_hold(&f->own->in_loss, of);
    }
    if (operand->traits & WARPLOG_TRAIT_GRADIENT)
        trail_reach(f->s, of, WARPLOG_OUTCOME_GRADIENTS, NULL);
    // A parameter may be set to a constant infinity on purpose, as a forbidden transition is.
    if (operand->traits & WARPLOG_TRAIT_WEIGHT && strength_of(of) > FLOW_MASK &&
        (operand_is_output(operand) || is_trained(f, operand)))
        trail_reach(f->s, of, WARPLOG_OUTCOME_WEIGHTS,
                    operand->traits & WARPLOG_TRAIT_NAMED ? operand->name : NULL);
}

static void read_scanned(follower *f, const view *seen) {
    const warplog_operand *operand = seen->operand;
    attribution origins[BAD_KINDS] = {{0}};
    bool is_noted[BAD_KINDS] = {false};
    if (operand->traits & WARPLOG_TRAIT_LOSS) trail_hold(&f->own->in_loss, NULL);
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!bad_count(operand, kind)) continue;
        origins[kind] = explain_input(f, seen, kind, &is_noted[kind]);
        if (!origins[kind].to && is_allowed(f, operand, kind))
            origins[kind] = (attribution){&f->t->excused, true, false};
    }
    attribution started = {0};
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!bad_count(operand, kind)) continue;
        if (!origins[kind].to && !started.to)
            started = start_flow(f, seen, kind, first_bad(operand, kind));
        if (!origins[kind].to) origins[kind] = started;
        take(f, kind, origins[kind]);
        tell_reach(f, operand, origins[kind].to);
    }
    f->reads_positive_inf |= operand->inf_count > operand->negative_inf_count;
    note_operand(f, seen, origins, is_noted);
}

static void read_known(follower *f, const view *seen) {
    for (bad_kind kind = 0; seen->operand->bytes && kind < BAD_KINDS; ++kind) {
        const region_list *near = known_near(&f->s->process->known, seen, kind);
        for (size_t i = 0; i < near->count; ++i) {
            const bad_values *was = &near->items[i]->as.bad;
            attribution origin = known_within(near->items[i], seen);
            take(f, kind, origin);
            f->reads_positive_inf |=
                origin.to && kind == BAD_INF && was->count > was->negative_count;
        }
    }
}

static void read_inputs(follower *f) {
    view room;
    EACH_OPERAND_OF (operand, f->op) {
        f->reads_half |= strcmp(operand->type, "f16") == 0;
        if (operand->role == WARPLOG_WRITTEN || !operand_is_floating(operand)) continue;
        bool is_unset = operand->traits & WARPLOG_TRAIT_UNSET;
        f->reads_unset |= is_unset;
        f->sees_inputs &= !(is_unset && operand->role == WARPLOG_UPDATED);
        f->sees_inputs &= !operand_is_unseen(operand);
        view_of(operand, true, &room);
        if (operand->role != WARPLOG_UPDATED && !operand_is_unseen(operand))
            read_scanned(f, &room);
        else if (operand->role != WARPLOG_UPDATED || !has_flag(f, WARPLOG_OPERATION_COMPILED))
            read_known(f, &room);
    }
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        trail *returned = f->s->process->returned[kind];
        uint32_t given =
            kind == BAD_NAN ? WARPLOG_OPERATION_GIVEN_NAN : WARPLOG_OPERATION_GIVEN_INF;
        if (has_flag(f, given) && strength_of(returned) > FLOW_FAULT)
            take(f, kind, (attribution){returned, false, true});
    }
}

// ---- What it made ----

static attribution explain_output(follower *f, const view *made, bad_kind kind) {
    const warplog_operand *output = made->operand;
    attribution origin = f->taken[kind];
    int64_t index = first_bad(output, kind);
    bool is_from_inf = kind == BAD_NAN && explains_nan(f->taken[BAD_INF].to) &&
                       strength_of(f->taken[BAD_INF].to) > strength_of(origin.to);
    if (is_from_inf) {
        flow *own = flow_of(f->taken[BAD_INF].to);
        if (own && own->nature == FLOW_MASK) own->nature = FLOW_FAULT;
        if (f->taken[BAD_INF].is_shown) mention_nan(f->s, f->taken[BAD_INF].to);
        return f->taken[BAD_INF];
    }
    // What a NaN does to an operator may well be an infinity.
    if (!origin.to && kind == BAD_INF && strength_of(f->taken[BAD_NAN].to) > FLOW_FILLER)
        return (attribution){f->taken[BAD_NAN].to, false, true};
    // Values that are taken for harmless must not hide new ones.
    int strength = strength_of(origin.to);
    bool is_new = !origin.to;
    if (origin.to && kind == BAD_INF && strength <= FLOW_MASK && !explains_nan(origin.to))
        is_new = !f->reads_positive_inf && output->inf_count > output->negative_inf_count &&
                 !has_flag(f, WARPLOG_OPERATION_ELEMENTWISE);
    else if (origin.to && kind == BAD_NAN && strength <= FLOW_FAULT && strength != FLOW_SCALED)
        is_new = has_flag(f, WARPLOG_OPERATION_ELEMENTWISE) && output->role == WARPLOG_WRITTEN &&
                 !f->before && f->sees_inputs && exceeds_inputs(f->op, output, kind, false, &index);
    if (!is_new) return origin;
    if (is_allowed(f, output, kind)) return (attribution){&f->t->excused, true, false};
    return start_flow(f, made, kind, origin.to && kind == BAD_INF ? -1 : index);
}

static void note_in_flight(follower *f, const view *seen, bool is_in_flight) {
    if (!seen->operand->bytes) return;
    if (is_in_flight) {
        source_needs(f->t->c->log, regions_get(&f->own->in_flight, &seen->where));
    } else if (f->own->in_flight.root && seen->operand->role == WARPLOG_WRITTEN) {
        const region_list *near = in_flight_near(f, seen);
        for (size_t i = 0; i < near->count; ++i)
            if (span_covers(&seen->where, &near->items[i]->where))
                regions_remove(&f->own->in_flight, near->items[i]);
    }
}

static void put_out(follower *f, const view *made) {
    const warplog_operand *output = made->operand;
    attribution origins[BAD_KINDS] = {{0}};
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        if (!bad_count(output, kind)) continue;
        origins[kind] = explain_output(f, made, kind);
        tell_reach(f, output, origins[kind].to);
        if (!f->made || strength_of(origins[kind].to) > strength_of(f->made))
            f->made = origins[kind].to;
    }
    if (output->traits & WARPLOG_TRAIT_WEIGHT) f->own->trains.weights_written_at = f->t->steps;
    note_operand(f, made, origins, (const bool[BAD_KINDS]){false});
}

// Tells each flow that the operator read what came of it.
static void tell_met(follower *f, bool has_outputs) {
    for (size_t i = 0; i < f->met.count; ++i) {
        attribution met = f->met.items[i];
        flow *own = flow_of(met.to);
        if (f->made && has_flag(f, WARPLOG_OPERATION_UNSCALES))
            trail_catch(met.to, &f->own->trains);
        if (own && has_outputs) own->is_computed |= !has_flag(f, WARPLOG_OPERATION_MOVES);
        if (!f->made && has_outputs && met.is_shown) trail_vanish(f->s, met.to, false);
        if (!f->made) continue;
        if (!own || own->started_at != f->t->steps) mention_step(f->t, f->s, met.to, true);
        if (!own) continue;
        own->is_gone = false;
        if (met.to != f->taken[BAD_NAN].to && (met.to != f->taken[BAD_INF].to || !f->puts_out_inf))
            trail_merge(&f->flows, met.to, f->made);
    }
}

static void tell_scaler(follower *f) {
    training *trains = &f->own->trains;
    if (f->made && has_flag(f, WARPLOG_OPERATION_UNSCALES)) {
        trail_catch(f->made, trains);
        trains->will_skip = true;
    }
    if (!has_flag(f, WARPLOG_OPERATION_RESCALES)) return;
    trains->skipped_steps += trains->will_skip;
    trains->taken_steps += !trains->will_skip;
    trains->skipped_in_a_row = trains->will_skip ? trains->skipped_in_a_row + 1 : 0;
    trains->will_skip = false;
}

static void write_outputs(follower *f) {
    bool has_outputs = false, sends = has_flag(f, WARPLOG_OPERATION_SENDS);
    view room;
    EACH_OPERAND_OF (operand, f->op) {
        if (!operand_is_output(operand) && !sends) continue;
        note_in_flight(f, view_of(operand, true, &room), sends);
        if (sends) continue;
        has_outputs |= operand_is_floating(operand);
        f->puts_out_inf |= operand->inf_count > 0;
        put_out(f, &room);
    }
    tell_met(f, has_outputs);
    tell_scaler(f);
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) {
        trail *taken = f->taken[kind].to;
        if (sends && taken) trail_hold(&f->sent[kind], taken);
        if (has_flag(f, WARPLOG_OPERATION_RETURNS) && taken) f->s->process->returned[kind] = taken;
    }
}

// ---- Records that come before an operator's own ----

static void drop_look(follower *f, earlier_look *look) {
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind) trail_hold(&look->taken[kind], NULL);
    trail_hold(&look->came_first, NULL);
    arena_free(&look->memory);
    map_remove(&f->looks, look);
}

// An operator that raised an exception leaves its look for good.
static earlier_look *look_of(follower *f, bool adds) {
    uint64_t key[] = {f->s->record->batch->file->index, f->op->number};
    while (adds && f->looks.count >= MOST_WAITING && !map_find(&f->looks, key, sizeof key))
        for (size_t i = MOST_WAITING / 2; i--;) drop_look(f, f->looks.values[i]);
    return adds ? source_needs(f->t->c->log, map_get(&f->looks, key, sizeof key))
                : map_find(&f->looks, key, sizeof key);
}

static void keep_look(follower *f) {
    earlier_look *look = look_of(f, true);
    if (!look) return;
    attribution origin = f->taken[BAD_NAN];
    take_stronger(&origin, f->taken[BAD_INF]);
    if (look->has_ended) {
        if (look->came_first && origin.to)
            flow_continue(&f->flows, origin.to, flow_of(look->came_first));
        drop_look(f, look);
        return;
    }
    look->memory.page_bytes = 4096;
    if (!look->op) look->op = source_needs(f->t->c->log, operation_copy(f->op, &look->memory));
    for (bad_kind kind = 0; kind < BAD_KINDS; ++kind)
        if (f->taken[kind].to && strength_of(f->taken[kind].to) >= strength_of(look->taken[kind]))
            trail_hold(&look->taken[kind], f->taken[kind].to);
    look->reads_positive_inf |= f->reads_positive_inf;
    look->reads_unset |= f->reads_unset;
}

static void follow_with_look(follower *f) {
    earlier_look *look = look_of(f, false);
    if (look && look->has_ended) {
        drop_look(f, look);
        look = NULL;
    }
    f->sees_inputs &= look != NULL;
    if (look) {
        f->before = look->op;
        f->reads_positive_inf = look->reads_positive_inf;
        f->reads_unset = look->reads_unset;
        for (bad_kind kind = 0; kind < BAD_KINDS; ++kind)
            take(f, kind, (attribution){look->taken[kind], true, false});
    }
    read_inputs(f);
    write_outputs(f);
    if (look) {
        drop_look(f, look);
    } else if ((look = look_of(f, true))) {
        look->has_ended = true;
        trail_hold(&look->came_first, f->started ? &f->started->listed.is : NULL);
    }
}

// ---- The pass ----

static follower *start_follower(tracker *t) {
    checker *c = t->c;
    follower *f = source_needs(c->log, arena_zeroed(&c->lasting, 1, sizeof *f));
    process_operators *processes = arena_zeroed(&c->lasting, c->file_count, sizeof *processes);
    if (!f || !source_needs(c->log, processes)) return NULL;
    flows_start(&f->flows, t);
    f->processes = processes;
    f->looks = MAP_OF(earlier_look);
    f->t = t;
    return f;
}

void operators_follow(follower **kept, tracker *t, step *s) {
    follower *f = *kept = *kept ? *kept : start_follower(t);
    if (!f) return;
    f->s = s;
    f->op = &s->op->shown;
    f->own = &f->processes[s->record->batch->file->index];
    f->before = NULL;
    f->met.count = 0;
    memset(f->taken, 0, sizeof f->taken);
    f->made = NULL;
    f->started = NULL;
    f->reads_unset = f->reads_positive_inf = f->reads_half = f->puts_out_inf = false;
    f->sees_inputs =
        f->op->operand_count >= s->op->operands_in_all && !has_flag(f, WARPLOG_OPERATION_OPAQUE);
    if (has_flag(f, WARPLOG_OPERATION_HAS_BEFORE)) {
        follow_with_look(f);
    } else {
        read_inputs(f);
        (has_flag(f, WARPLOG_OPERATION_BEFORE) ? keep_look : write_outputs)(f);
    }
    memset(s->process->latest, 0, sizeof s->process->latest);
    s->process->previous = (warplog_mention){0};
    flows_sweep(&f->flows);
}

void operators_resume(follower *f) {
    if (f) flows_resume(&f->flows);
}

void operators_conclude(follower *f) {
    if (!f) return;
    warplog_check_result *shown = &f->t->c->shown;
    for (size_t i = 0; i < f->t->c->file_count; ++i) {
        const training *trains = &f->processes[i].trains;
        if (trains->skipped_steps + trains->will_skip < shown->skipped_steps) continue;
        shown->skipped_steps = trains->skipped_steps + trains->will_skip;
        shown->unrecovered_steps = trains->skipped_in_a_row + trains->will_skip;
    }
    flows_publish(&f->flows);
    find_shapes(f->t->c);
}

void operators_free(follower *f) {
    if (!f) return;
    EACH_VALUE (earlier_look, look, &f->looks) arena_free(&look->memory);
    map_free(&f->looks);
    for (size_t i = 0; i < f->t->c->file_count; ++i)
        regions_remove_before(&f->processes[i].in_flight, UINT64_MAX);
    free(f->near.items);
    free(f->met.items);
    flows_free(&f->flows);
}
