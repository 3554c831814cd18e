// Matches an operand's bad values with those that were seen in its memory before.
#include "sightings.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/operation.h"
#include "base/map.h"

enum {
    MOST_NEAR = 64,      // past this, one region takes the place of those that it covers
    CLEAN_KEPT = 1 << 16 // at least this many of the latest clean sightings
};

static bool find_near(sightings *known, const region_set *set, hull where, region_list *found) {
    return source_has(known->log, regions_meeting(set, where, found));
}

static uint64_t name_of(const view *seen) {
    return seen->is_nameless ? 0 : hash_bytes(seen->operand->name, strlen(seen->operand->name));
}

static uint64_t distinct(const view *seen, uint64_t count) {
    return count == WARPLOG_UNKNOWN_COUNT || !seen->where.is_exact ? count
                                                                   : count / seen->where.repeats;
}

// The latest region of a set that holds the address or, if that is 0, all of `where`; or `latest`.
static const region *latest_in(sightings *known, const region_set *set, const span *where,
                               uint64_t address, const region *latest) {
    find_near(known, set, address ? (hull){address, address + 1, 0, 0} : where->bounds,
              &known->near_clean);
    uint64_t time = latest ? latest->time : 0;
    for (size_t i = 0; i < known->near_clean.count; ++i) {
        const region *each = known->near_clean.items[i];
        if (each->time > time && (address ? span_index(&each->where, address) >= 0 &&
                                                each->where.element_bytes == where->element_bytes
                                          : span_covers(&each->where, where))) {
            latest = each;
            time = each->time;
        }
    }
    return latest;
}

static const region *latest_clean(sightings *known, const span *where, uint64_t address) {
    return latest_in(known, &known->clean, where, address, NULL);
}

clean_values last_clean(sightings *known, const view *seen, int64_t index) {
    const region *latest =
        latest_clean(known, &seen->where, index < 0 ? 0 : span_address(&seen->where, index));
    // An operation that works in place sees its memory clean, and then leaves it otherwise.
    for (bad_kind kind = 0; latest && kind < BAD_KINDS; ++kind) {
        find_near(known, &known->bad[kind], latest->where.bounds, &known->near);
        for (size_t i = 0; latest && i < known->near.count; ++i)
            if (known->near.items[i]->time > latest->time &&
                spans_are_same(&known->near.items[i]->where, &latest->where))
                latest = NULL;
    }
    return latest ? latest->as.clean : (clean_values){0};
}

void note_clean(sightings *known, const view *seen, warplog_mention by) {
    region *own = source_needs(known->log, regions_get(&known->clean, &seen->where));
    if (!own) return;
    known->clean_count += !own->time;
    own->time = ++known->time;
    own->as.clean = (clean_values){by, seen->operand->min, seen->operand->max};
    if (known->clean_count < CLEAN_KEPT) return;
    regions_remove_before(&known->clean, known->clean_since);
    known->clean_since = known->time;
    known->clean_count = 0;
}

// The index in `seen` of a region's first bad element.
static int64_t place_of_first(const region *of, const view *seen) {
    return of->as.bad.first < 0
               ? SPAN_UNKNOWN
               : span_index(&seen->where, span_address(&of->where, of->as.bad.first));
}

// What the region says of the bad element at `address`, which it may hold.
static attribution explain_element(const region *by, const view *seen, uint64_t address) {
    const bad_values *was = &by->as.bad;
    int64_t index = span_index(&by->where, address);
    bool is_renamed = was->name && !seen->is_nameless && was->name != name_of(seen);
    bool was_clean =
        index >= 0 && was->first >= 0 &&
        (index == was->first ? !was->first_holds : index < was->first || was->count == 1);
    // Under another name, memory that has changed is most likely another array's. To end an excuse
    // that way it must also start where the first did, as an allocator's next array does.
    bool is_other_array =
        is_renamed && was->has_changed &&
        (!was->origin.to->is_excused || by->where.bounds.low == seen->where.bounds.low);
    if (was_clean || is_other_array) return (attribution){0};
    bool was_bad = index >= 0 && (index == was->first || (was->is_full && was->is_intact));
    bool is_reused = is_renamed && by->where.bounds.low == seen->where.bounds.low;
    attribution origin = was->origin;
    origin.is_shown &= was_bad && !origin.is_mixed && !is_reused &&
                       by->where.element_bytes == seen->where.element_bytes;
    return origin;
}

static bool exceeds(const view *seen, bad_kind kind, uint64_t count, uint64_t negative_count) {
    uint64_t own = distinct(seen, bad_count(seen->operand, kind));
    uint64_t negative = distinct(seen, seen->operand->negative_inf_count);
    bool has_signs = kind == BAD_INF && negative <= own && negative_count <= count;
    return seen->where.is_exact &&
           (own > count ||
            (has_signs && (negative > negative_count || own - negative > count - negative_count)));
}

explanation explain_values(sightings *known, const view *seen, bad_kind kind) {
    const warplog_operand *operand = seen->operand;
    int64_t first = first_bad(operand, kind);
    uint64_t address = first < 0 ? 0 : span_address(&seen->where, first);
    uint64_t count = 0, negative_count = 0;
    const region *latest = NULL, *holder = NULL, *same = NULL;
    bool has_others = false;
    find_near(known, &known->bad[kind], seen->where.bounds, &known->near);
    for (size_t i = 0; i < known->near.count; ++i) {
        region *each = known->near.items[i];
        bad_values *was = &each->as.bad;
        // Watches of other names at one address are of arrays that an allocator put there in turn.
        // Nor does a name that excused a watch excuse another array there.
        bool is_kept_apart =
            operand->role == WARPLOG_SEEN ||
            (was->origin.to->is_excused && spans_are_same(&each->where, &seen->where));
        if (is_kept_apart && !was->was_written && was->name != name_of(seen)) continue;
        int64_t place = place_of_first(each, seen);
        if (place >= 0 && place < first && operand->role != WARPLOG_UPDATED) {
            was->has_changed |= was->first_holds;
            was->first_holds = was->is_intact = false;
        }
        count += was->count;
        negative_count = was->negative_count > was->count || negative_count == UINT64_MAX
                             ? UINT64_MAX
                             : negative_count + was->negative_count;
        has_others |= latest && latest->as.bad.origin.to != was->origin.to;
        if (spans_are_same(&each->where, &seen->where)) same = each;
        if (!latest || each->time > latest->time) latest = each;
        if ((!holder || each->time > holder->time) &&
            (!address || span_index(&each->where, address) != SPAN_OUTSIDE))
            holder = each;
    }
    explanation found = {0};
    if (!latest) return found;
    if (same == holder && same && same->as.bad.is_intact &&
        same->as.bad.digest == operand->digest &&
        !exceeds(seen, kind, same->as.bad.count, same->as.bad.negative_count))
        return (explanation){same->as.bad.origin, same->as.bad.origin, false, true, false};
    found.is_altered = same == latest && same->as.bad.digest != operand->digest;
    found.nearest = (attribution){latest->as.bad.origin.to, false, true};
    const region *clean = holder && address ? latest_clean(known, &seen->where, address) : NULL;
    if (holder && (!clean || clean->time < holder->time))
        found.first = explain_element(holder, seen, address);
    found.has_more = exceeds(seen, kind, count, negative_count);
    found.first.is_mixed |=
        has_others || found.has_more || distinct(seen, bad_count(operand, kind)) > 1;
    found.is_current = found.first.to && !same && !found.has_more && known->near.count <= MOST_NEAR;
    return found;
}

// What a freed tensor held stays known until all of its memory is written, which may be never.
const region_list *known_near(sightings *known, const view *seen, bad_kind kind) {
    region_list *near = &known->near;
    find_near(known, &known->bad[kind], seen->where.bounds, near);
    if (!near->count) return near;
    const region *clean = latest_clean(known, &seen->where, 0), *cover = clean;
    for (bad_kind each = 0; each < BAD_KINDS; ++each)
        cover = latest_in(known, &known->bad[each], &seen->where, 0, cover);
    size_t kept = 0;
    for (size_t i = 0; i < near->count; ++i) {
        region *each = near->items[i];
        if (!cover || each->time >= cover->time ||
            (cover != clean && spans_are_same(&each->where, &cover->where)))
            near->items[kept++] = each;
    }
    near->count = kept;
    return near;
}

attribution known_within(const region *each, const view *seen) {
    const bad_values *was = &each->as.bad;
    int64_t place = place_of_first(each, seen);
    if (place == SPAN_OUTSIDE && was->count == 1) return (attribution){0};
    attribution origin = was->origin;
    origin.is_shown &= (place >= 0 && was->first_holds) ||
                       (was->is_intact && span_covers(&seen->where, &each->where));
    return origin;
}

bool exceeds_inputs(const warplog_operation *op, const warplog_operand *output, bad_kind kind,
                    bool counts_inf, int64_t *index) {
    uint64_t accounted = 0;
    bool first_is_new = *index >= 0;
    EACH_OPERAND_OF (input, op) {
        uint64_t count =
            (kind == BAD_NAN ? input->nan_count : 0) + (counts_inf ? input->inf_count : 0);
        if (input->role != WARPLOG_READ || !count) continue;
        if (operand_elements(input) != operand_elements(output)) return false;
        accounted += count;
        first_is_new &= input->first_bad > *index ||
                        (input->nan_count + input->inf_count == 1 && input->first_bad != *index);
    }
    if (!first_is_new && bad_count(output, kind) <= accounted) return false;
    if (!first_is_new) *index = -1;
    return true;
}

// Takes out what `seen` replaces, and doubts what it touches. With `keeps_own`, a region of the
// same span stays for its next use.
static trail *forget(sightings *known, const view *seen, bad_kind kind, bool keeps_own) {
    trail *ended = NULL;
    find_near(known, &known->bad[kind], seen->where.bounds, &known->near);
    for (size_t i = 0; i < known->near.count; ++i) {
        region *each = known->near.items[i];
        bad_values *was = &each->as.bad;
        // Read as another type, the same bits can be finite.
        if (!operand_is_output(seen->operand) && !spans_are_same(&seen->where, &each->where) &&
            each->where.element_bytes != seen->where.element_bytes)
            continue;
        int64_t place = place_of_first(each, seen);
        was->is_intact = false;
        was->first_holds &= place < 0;
        if (place == SPAN_UNKNOWN) was->first = -1;
        if (!span_covers(&seen->where, &each->where) && (place < 0 || was->count > 1)) continue;
        if (!--was->origin.to->regions && was->origin.is_shown) ended = was->origin.to;
        if (!keeps_own || !spans_are_same(&seen->where, &each->where))
            regions_remove(&known->bad[kind], each);
    }
    return ended;
}

trail *note_values(sightings *known, const view *seen, bad_kind kind, attribution origin) {
    const warplog_operand *operand = seen->operand;
    trail *ended = forget(known, seen, kind, origin.to);
    if (!origin.to) return ended;
    region *own = source_needs(known->log, regions_get(&known->bad[kind], &seen->where));
    if (!own) return NULL;
    own->time = ++known->time;
    own->as.bad = (bad_values){.origin = origin,
                               .count = distinct(seen, bad_count(operand, kind)),
                               .negative_count = distinct(seen, operand->negative_inf_count),
                               .digest = operand->digest,
                               .name = name_of(seen),
                               .first = first_bad(operand, kind),
                               .first_holds = true,
                               .is_intact = true,
                               .is_full = bad_count(operand, kind) == operand_elements(operand),
                               .was_written = operand->role != WARPLOG_SEEN};
    origin.to->regions += 1;
    return NULL;
}

void sightings_free(sightings *known) {
    for (int kind = 0; kind < BAD_KINDS; ++kind)
        regions_remove_before(&known->bad[kind], UINT64_MAX);
    regions_remove_before(&known->clean, UINT64_MAX);
    free(known->near.items);
    free(known->near_clean.items);
}
