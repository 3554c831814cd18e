// The lives of flows, and which of them are findings.
#include "flows.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_MERGED = 64,
    FIRST_SWEEP = 256,
    // A scaler halves its scale for each skipped step. So many in a row, at one place, are no
    // longer its search for a scale. At its start it may have to come down from 2^32.
    MOST_SKIPS = 5,
    MOST_FIRST_SKIPS = 32
};

// An operator at one line.
typedef struct flow_place {
    flow *best;
    warplog_finding counts; // only `count` and `rank_count`
    flow *skipped;          // the first of those that a scaler has skipped since its last step
    uint64_t skips, last_skip;
    bool was_harmless; // a flow from here has vanished
} flow_place;

// ---- Starting ----

flow *flow_start(flow_set *all, const step *s, const training *of, flow_nature nature) {
    warplog_source *log = all->t->c->log;
    uint64_t key = operation_place(&s->op->shown);
    flow_place *place = source_needs(log, map_get(&all->places, &key, sizeof key));
    flow *own = place ? source_needs(log, calloc(1, sizeof *own)) : NULL;
    if (!own || !ARRAY_ADD(&all->live, own)) {
        source_has(log, false);
        free(own);
        return NULL;
    }
    own->listed = (listed_trail){{.found = &own->draft, .is_flow = true}, .memory = &own->memory};
    own->memory.page_bytes = 4096;
    own->place = place;
    own->of = of;
    own->nature = nature;
    own->start = s->self;
    own->call = s->op->shown.call;
    own->started_at = all->t->steps;
    own->rank = s->record->batch->file->rank;
    own->is_scaled = s->op->shown.flags & WARPLOG_OPERATION_SCALED;
    return own;
}

// What an updated operand held before is known only from its last writer.
static const warplog_operand *input_before(flow *own, const step *s, const warplog_operand *each) {
    view room;
    clean_values was = each->bytes ? last_clean(&s->process->known, view_of(each, true, &room), -1)
                                   : (clean_values){0};
    warplog_operand *copy = was.by.call ? operand_copy(each, &own->memory) : NULL;
    if (!copy) return NULL;
    copy->nan_count = copy->inf_count = copy->negative_inf_count = 0;
    copy->min = was.min;
    copy->max = was.max;
    return copy;
}

// Where the bad operand stands in its list, as "[7]"; or "". A weight goes by its own name, and is
// in the first list that the operator changes.
static void find_position(const warplog_operation *op, const warplog_operand *bad, char *position,
                          size_t room) {
    const char *own = strrchr(bad->name, '[');
    size_t earlier = 0;
    for (size_t i = 0; i < op->operand_count && op->operands[i] != bad; ++i)
        earlier += operand_is_output(op->operands[i]);
    if (bad->traits & WARPLOG_TRAIT_WEIGHT)
        snprintf(position, room, "[%zu]", earlier);
    else
        snprintf(position, room, "%s", own ? own : "");
}

// Of lists, as the optimizer's are, only the members that go with the bad one are of interest.
static bool goes_with(const warplog_operation *op, const warplog_operand *input,
                      const warplog_operand *bad, const char *position) {
    const char *other = strrchr(input->name, '[');
    bool is_weight = input->traits & WARPLOG_TRAIT_WEIGHT;
    if (!*position || input == bad || op->flags & WARPLOG_OPERATION_COMPILED ||
        !(other || is_weight))
        return true;
    return operand_elements(input) == operand_elements(bad) &&
           (is_weight ? !(bad->traits & WARPLOG_TRAIT_WEIGHT) : strcmp(position, other) == 0);
}

static bool is_listed(const warplog_finding *shown, const warplog_operand *input) {
    for (size_t i = 0; i < shown->input_count; ++i)
        if (shown->inputs[i]->role == WARPLOG_UPDATED &&
            shown->inputs[i]->address == input->address)
            return true;
    return false;
}

static void list_inputs(flow_set *all, flow *own, const step *s, const warplog_operation *before) {
    warplog_finding *shown = &own->draft.shown;
    const warplog_operation *op = shown->operation;
    size_t count = op->operand_count + (before ? before->operand_count : 0);
    const warplog_operand **inputs = arena_allocate(&own->memory, count * sizeof *inputs);
    if (!source_needs(all->t->c->log, inputs)) return;
    shown->inputs = inputs;
    char position[WARPLOG_NAME_BYTES];
    find_position(op, shown->operand, position, sizeof position);
    for (size_t i = 0; i < count; ++i) {
        bool is_own = i < op->operand_count;
        const warplog_operand *each =
            is_own ? op->operands[i] : before->operands[i - op->operand_count];
        if (!operand_is_floating(each) || operand_is_unseen(each) ||
            !goes_with(op, each, shown->operand, position))
            continue;
        if (!is_own)
            each = is_listed(shown, each) ? NULL : operand_copy(each, &own->memory);
        else if (each->role == WARPLOG_UPDATED && !(op->flags & WARPLOG_OPERATION_COMPILED))
            each = input_before(own, s, each);
        else if (each->role != WARPLOG_READ || each == shown->operand)
            continue;
        if (each) inputs[shown->input_count++] = each;
    }
}

void flow_describe(flow_set *all, flow *own, const step *s, warplog_origin origin, const view *seen,
                   bad_kind kind, int64_t index, const warplog_operation *before) {
    bad_element element = first_element(s->op, seen->operand, kind);
    if (index != element.index) element = (bad_element){.index = index};
    own->is_stale = false;
    describe_start(all->t, s, &own->listed, origin, seen, kind, element);
    if (own->draft.shown.operation) list_inputs(all, own, s, before);
}

// ---- What becomes of them ----

static bool did_harm(const finding *found) {
    return found->shown.outcome >= WARPLOG_OUTCOME_GRADIENTS;
}

int strength_of(trail *of) {
    if (!of || of->is_excused) return 0;
    flow *own = flow_of(of);
    if (of->found && did_harm(of->found)) return FLOW_FAULT + 2;
    if (!own) return FLOW_FAULT + 1;
    return (int)own->nature + (own->nature == FLOW_FAULT && !own->place->was_harmless);
}

// A mask that has served before is not to blame.
bool explains_nan(trail *of) {
    flow *own = flow_of(of);
    return strength_of(of) > FLOW_MASK ||
           (own && own->nature == FLOW_MASK && !own->place->was_harmless);
}

// What an optimizer makes in place stays in its state.
static bool is_in_same_call(const flow *own, const warplog_operation *now) {
    const warplog_finding *shown = &own->draft.shown;
    const warplog_operation *first = shown->operation;
    if (!first || shown->origin != WARPLOG_ORIGIN_BORN) return false;
    if (first->flags & WARPLOG_OPERATION_OPTIMIZER && shown->operand->role == WARPLOG_UPDATED)
        return false;
    return own->call == now->call ||
           (*first->within && *now->within && are_at_one_line(first, now));
}

void trail_vanish(const step *s, trail *of, bool overwritten) {
    mention_vanishing(s, of, overwritten);
    flow *own = flow_of(of);
    if (!own) return;
    own->is_gone = own->place->was_harmless = true;
    own->is_internal |= is_in_same_call(own, &s->op->shown);
}

// A product reads a weight transposed, as "weight.T".
static const char *copy_weight_name(trail *of, const char *name) {
    char *copy = arena_copy(((listed_trail *)of)->memory, name, strlen(name) + 1);
    char *dot = copy ? strrchr(copy, '.') : NULL;
    if (dot && strcmp(dot, ".T") == 0) *dot = 0;
    return copy;
}

// An outcome only rises, which also ends the calls where flows have merged in a circle.
static void reach(const step *s, trail *of, warplog_outcome outcome, const char *weight,
                  bool is_merged) {
    if (!of->found) return;
    warplog_finding *shown = &of->found->shown;
    flow *own = flow_of(of);
    if (weight && !shown->weight) shown->weight = copy_weight_name(of, weight);
    if (shown->outcome >= outcome ||
        (outcome == WARPLOG_OUTCOME_GRADIENTS && own && own->caught_in))
        return;
    shown->is_merged = is_merged && (shown->is_merged || !did_harm(of->found));
    shown->outcome = outcome;
    if (outcome == WARPLOG_OUTCOME_LOSS) shown->reached_loss = s->self;
    if (outcome == WARPLOG_OUTCOME_WEIGHTS) shown->reached_weights = s->self;
    for (size_t i = 0; own && i < own->merged.count; ++i)
        reach(s, &own->merged.items[i]->listed.is, outcome, weight, !own->is_duplicate);
}

void trail_reach(const step *s, trail *of, warplog_outcome outcome, const char *weight) {
    reach(s, of, outcome, weight, false);
}

void trail_catch(trail *of, const training *by) {
    flow *own = flow_of(of);
    if (!own || own->skip == by->skipped_steps + 1) return;
    own->caught_in = by->taken_steps + 1;
    own->skip = by->skipped_steps + 1;
    for (size_t i = 0; i < own->merged.count; ++i)
        trail_catch(&own->merged.items[i]->listed.is, by);
}

static void share_outcome(flow_set *all, flow *own, flow *other) {
    if (did_harm(&other->draft)) {
        own->draft.shown.outcome = other->draft.shown.outcome;
        own->draft.shown.is_merged = !other->is_duplicate;
        return;
    }
    for (size_t i = 0; i < other->merged.count; ++i)
        if (other->merged.items[i] == own) return;
    if (other->merged.count >= MOST_MERGED) return;
    bool is_added = ARRAY_ADD(&other->merged, own);
    own->listed.is.regions += is_added;
    source_has(all->t->c->log, is_added);
}

// One that has been harmless before is not taken to share in the harm.
void trail_merge(flow_set *all, trail *of, trail *into) {
    flow *own = flow_of(of), *other = flow_of(into);
    if (!own || !other || own == other) return;
    own->is_gone = strength_of(of) <= FLOW_FAULT;
    if (!own->is_gone && !did_harm(&own->draft)) share_outcome(all, own, other);
}

void flow_continue(flow_set *all, trail *of, flow *as) {
    flow *own = flow_of(of);
    as->is_duplicate = true;
    if (own && !did_harm(&own->draft)) share_outcome(all, own, as);
}

void trail_hold(trail **kept, trail *of) {
    if (of) of->regions += 1;
    if (*kept) (*kept)->regions -= 1;
    *kept = of;
}

// ---- Judging ----

typedef enum judgement { HEALTHY, UNDECIDED, SKIPPED, FINDING } judgement;

static bool has_recovered(const flow *own) {
    return own->of->taken_steps >= own->caught_in;
}

static judgement judge(const flow *own) {
    const warplog_finding *shown = &own->draft.shown;
    if (own->is_stale || own->is_duplicate || !shown->operation) return HEALTHY;
    if (did_harm(&own->draft)) return FINDING;
    if (own->caught_in && own->nature > FLOW_MASK) return has_recovered(own) ? HEALTHY : SKIPPED;
    // What came from outside and was left out before any use stood for a missing value.
    bool is_placeholder = shown->origin != WARPLOG_ORIGIN_BORN && !own->is_computed;
    if (own->is_gone && (own->is_internal || is_placeholder)) return HEALTHY;
    switch (own->nature) {
    case FLOW_CONSTANT:
    case FLOW_MASK:
        return shown->made_nan.call ? FINDING : HEALTHY;
    case FLOW_FILLER:
        if (own->is_gone) return HEALTHY;
        return own->is_computed || shown->seen.count ? FINDING : UNDECIDED;
    case FLOW_SCALED: // where the weights went on unharmed, some other scaler has caught it
        return own->is_scaled || own->of->weights_written_at > own->started_at ? HEALTHY : FINDING;
    default:
        return FINDING;
    }
}

static bool is_better(const flow *own, const flow *than) {
    if (!than) return true;
    bool harms = own->draft.shown.outcome >= WARPLOG_OUTCOME_SKIPPED;
    if (harms != (than->draft.shown.outcome >= WARPLOG_OUTCOME_SKIPPED)) return harms;
    return own->started_at < than->started_at;
}

static void keep(flow **kept, flow *own) {
    trail *held = *kept ? &(*kept)->listed.is : NULL;
    trail_hold(&held, own ? &own->listed.is : NULL);
    *kept = own;
}

static void count_finding(flow_set *all, flow *own) {
    warplog_finding *shown = &own->draft.shown;
    if (!did_harm(&own->draft))
        shown->outcome = own->caught_in                         ? WARPLOG_OUTCOME_SKIPPED
                         : own->is_gone && shown->vanished.call ? WARPLOG_OUTCOME_VANISHED
                                                                : WARPLOG_OUTCOME_LEFT;
    count_rank(all->t, own->place, &own->place->counts, own->rank);
    if (is_better(own, own->place->best)) keep(&own->place->best, own);
}

static void count_skip(flow *own) {
    flow_place *place = own->place;
    if (place->skipped && has_recovered(place->skipped)) keep(&place->skipped, NULL);
    if (!place->skipped) place->skips = place->last_skip = 0;
    place->skips += own->skip != place->last_skip;
    place->last_skip = own->skip;
    if (!place->skipped || own->started_at < place->skipped->started_at) keep(&place->skipped, own);
}

static void settle(flow_set *all, flow *own) {
    judgement verdict = judge(own);
    own->is_settled = true;
    if (verdict == FINDING) count_finding(all, own);
    if (verdict == SKIPPED) count_skip(own);
    all->undecided += verdict == UNDECIDED;
}

static void free_flow(flow *own) {
    free_record(&own->draft.record);
    arena_free(&own->memory);
    free(own->merged.items);
    free(own);
}

static bool is_in_use(const tracker *t, const flow *own) {
    const trail *is = &own->listed.is;
    for (size_t i = 0; !is->regions && i < t->c->file_count; ++i)
        for (bad_kind kind = 0; kind < BAD_KINDS; ++kind)
            if (t->processes[i].latest[kind] == is || t->processes[i].returned[kind] == is)
                return true;
    return is->regions;
}

void flows_sweep(flow_set *all) {
    if (all->live.count < all->next_sweep + FIRST_SWEEP) return;
    size_t kept = 0;
    for (size_t i = 0; i < all->live.count; ++i) {
        flow *own = all->live.items[i];
        if (!own->is_settled && !is_in_use(all->t, own)) {
            settle(all, own);
            while (own->merged.count) keep(&own->merged.items[--own->merged.count], NULL);
        }
        if (is_in_use(all->t, own))
            all->live.items[kept++] = own;
        else
            free_flow(own);
    }
    all->live.count = kept;
    all->next_sweep = 2 * kept;
}

// ---- Findings ----

static void publish_place(flow_set *all, flow_place *place) {
    checker *c = all->t->c;
    flow *skipped = place->skipped;
    if (skipped && !skipped->is_stale && !has_recovered(skipped) &&
        (skipped->nature == FLOW_FAULT ||
         place->skips >= (skipped->of->taken_steps ? MOST_SKIPS : MOST_FIRST_SKIPS))) {
        count_finding(all, skipped);
        place->counts.count += place->skips - 1;
    }
    if (!place->best) return;
    if (c->findings.count >= MOST_TRAILS && is_harmless(&place->best->draft.shown)) {
        c->shown.unlisted += place->counts.count;
        return;
    }
    finding *found = finding_of(c, &place, sizeof place);
    if (!found) return;
    found->shown = place->best->draft.shown;
    found->shown.count = place->counts.count;
    found->shown.rank_count = place->counts.rank_count;
    finding_keep(c, found, WARPLOG_FINDING_NOT_FINITE, &place->best->draft.record);
}

// A check goes on only while it has found nothing, so what this settles can be opened again.
void flows_publish(flow_set *all) {
    uint64_t undecided = all->undecided;
    for (size_t i = 0; i < all->live.count; ++i) {
        flow *own = all->live.items[i];
        if (own->is_settled) continue;
        settle(all, own);
        own->is_settled = false;
    }
    all->t->c->shown.undecided_operators = all->undecided;
    all->undecided = undecided;
    EACH_VALUE (flow_place, place, &all->places) publish_place(all, place);
}

void flows_resume(flow_set *all) {
    for (size_t i = 0; i < all->live.count; ++i) all->live.items[i]->is_stale = true;
    EACH_VALUE (flow_place, place, &all->places) keep(&place->skipped, NULL);
}

void flows_free(flow_set *all) {
    for (size_t i = 0; i < all->live.count; ++i) free_flow(all->live.items[i]);
    free(all->live.items);
    map_free(&all->places);
}

void flows_start(flow_set *all, tracker *t) {
    *all = (flow_set){.t = t, .places = MAP_OF(flow_place)};
}
