// Counts pairs and differences, and keeps the first difference at each place.
#include "tally.h"

#include <stdlib.h>

tally tally_of(const side *sides, warplog_diff_options within, arena *memory) {
    return (tally){.sides = sides,
                   .log = sides->log,
                   .by = {.log = sides->log, .within = within},
                   .scratch.page_bytes = 1 << 17,
                   .differences = MAP_OF(difference),
                   .gaps = GAP_LIST(sides->log, memory)};
}

void tally_free(tally *t) {
    EACH_VALUE (difference, found, &t->differences) {
        free_record(&found->records[0]);
        free_record(&found->records[1]);
    }
    map_free(&t->differences);
    gaps_free(&t->gaps);
    free(t->by.scalars.items);
    arena_free(&t->scratch);
}

static const warplog_operation *operation_in(tally *t, int run, const warplog_record *record,
                                             arena *memory) {
    const operation_layout *layout = t->sides[run].layouts[record->batch->site_index];
    return layout ? source_needs(t->log, operation_read(layout, record, memory)) : NULL;
}

// A line that only one run has may just have moved.
static bool took_other_branch(const tally *t, const warplog_batch *a, const warplog_batch *b) {
    const aligned_site *own = &t->sides[0].sites[a->site_index],
                       *other = &t->sides[1].sites[b->site_index];
    return a->site->line != b->site->line && !is_keyed(own) &&
           (own->is_in_other_run || other->is_in_other_run);
}

static bool have_same_bytes(warplog_value a, warplog_value b, uint32_t rows) {
    size_t step = warplog_field_step_bytes(a.field);
    return a.count == b.count && a.true_count == b.true_count &&
           step == warplog_field_step_bytes(b.field) &&
           a.field->type->kind == b.field->type->kind &&
           (!a.count || !memcmp(a.data, b.data, rows * a.count * step));
}

// A value's name is not needed for counting, and so is not made in the scratch.
void tally_explain(tally *t, warplog_difference *found, arena *memory) {
    const warplog_record *a = found->records[0], *b = found->records[1];
    for (int run = 0; run < 2; ++run)
        if (found->records[run])
            found->operations[run] = operation_in(t, run, found->records[run], memory);
    if (!a || !b || t->log->failure.status) return;
    if (found->operations[0] && found->operations[1]) {
        found->kind = compare_operations(&t->by, found->operations[0], found->operations[1], found);
        return;
    }
    found->kind = took_other_branch(t, a->batch, b->batch) ? WARPLOG_DIFFERENT_SITE : 0;
    for (uint32_t i = 0; i < a->batch->site->field_count && !found->kind; ++i) {
        if (t->sides[0].sites[a->batch->site_index].ignored >> i & 1) continue;
        warplog_value x = warplog_record_value(a, i), y = warplog_record_value(b, i);
        if (!have_same_bytes(x, y, 1) &&
            values_differ(&t->by, x, y, found, memory == &t->scratch ? NULL : memory))
            found->kind = WARPLOG_DIFFERENT_VALUE;
        else if (warplog_value_is_cut(x))
            gaps_count_cuts(&t->gaps, a->batch, i, 1);
    }
}

static void count_difference(tally *t, const warplog_difference *met, int64_t near_ns) {
    const warplog_record *at = met->records[met->run];
    const warplog_operation *op = met->operations[met->run];
    uint64_t key[] = {met->kind, (uint64_t)met->run,
                      op ? operation_place(op) : at->batch->site_index};
    difference *found = source_needs(t->log, map_get(&t->differences, key, sizeof key));
    if (!found || (found->shown.count++ && compare_orders(found->when, order_of(at)) <= 0)) return;
    found->shown.kind = met->kind;
    found->shown.run = met->run;
    found->by_occurrence = !op && met->kind != WARPLOG_DIFFERENT_MISSING;
    found->when = order_of(at);
    found->near_ns = near_ns;
    for (int run = 0; run < 2; ++run)
        if (met->records[run]) source_keep(t->log, &found->records[run], met->records[run]);
}

static void take_records(tally *t, warplog_difference met, int64_t near_ns) {
    tally_explain(t, &met, &t->scratch);
    if (met.kind && !t->log->failure.status) count_difference(t, &met, near_ns);
    if (t->scratch.pages) arena_reuse(&t->scratch);
}

static bool are_plainly_equal(const tally *t, const warplog_group *a, const warplog_group *b) {
    if (t->sides[0].layouts[a->batch->site_index] || took_other_branch(t, a->batch, b->batch))
        return false;
    for (uint32_t i = 0; i < a->batch->site->field_count; ++i) {
        const warplog_column *x = &a->batch->columns[i], *y = &b->batch->columns[i];
        if (x->starts || y->starts ||
            !have_same_bytes(warplog_column_value(x, a->first_row),
                             warplog_column_value(y, b->first_row), a->rows))
            return false;
    }
    return true;
}

void tally_pair(void *context, const warplog_group *first, const warplog_group *second) {
    tally *t = context;
    t->compared += first->rows;
    if (are_plainly_equal(t, first, second)) return;
    for (warplog_record a = first_record(first), b = first_record(second); a.group && b.group;
         next_record(&a), next_record(&b))
        take_records(t, (warplog_difference){.records = {&a, &b}}, first->time_ns);
}

// What the other log may have lost is no difference.
void tally_unpaired(void *context, int run, const warplog_group *alone, int64_t near_ns) {
    tally *t = context;
    if (t->sides[!run].has_gaps) {
        t->unpaired += alone->rows;
        return;
    }
    warplog_difference met = {.kind = WARPLOG_DIFFERENT_MISSING, .run = run};
    EACH_RECORD (record, alone) {
        met.records[run] = &record;
        take_records(t, met, near_ns);
    }
}

void tally_add(tally *t, tally *other) {
    t->compared += other->compared;
    t->unpaired += other->unpaired;
    t->by.without_sums += other->by.without_sums;
    gaps_add_cuts(&t->gaps, &other->gaps);
    EACH_VALUE (difference, added, &other->differences) {
        size_t key_bytes;
        const void *key = map_key(&other->differences, added, &key_bytes);
        difference *found = source_needs(t->log, map_get(&t->differences, key, key_bytes));
        if (!found) return;
        uint64_t count = found->shown.count + added->shown.count;
        if (!found->shown.count || compare_orders(added->when, found->when) < 0) {
            difference later = *found;
            *found = *added;
            *added = later;
        }
        found->shown.count = count;
        for (int run = 0; run < 2; ++run)
            found->shown.records[run] = found->records[run].group ? &found->records[run] : NULL;
    }
}
