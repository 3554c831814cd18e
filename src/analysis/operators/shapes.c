// A product of 4-D tensors runs as a 3-D one, whose result is then reshaped. This reads the
// `op.shape` records that say so.
#include "operators.h"

#include "query/record_text.h"

static void plan_shapes(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    (void)context;
    plan->wanted = site_is_for_caller(site->site) && !strcmp(site->site->event, "op.shape");
}

typedef struct shape_search {
    checker *c;
    map wanted; // findings, by their file and their operator's number
} shape_search;

static void reshape(checker *c, warplog_finding *shown, warplog_value shape) {
    int64_t extents[WARPLOG_MAX_DIMENSIONS];
    if (!shape.count || shape.count > COUNT_OF(extents) ||
        warplog_field_step_bytes(shape.field) != sizeof *extents)
        return;
    memcpy(extents, shape.data, shape.count * sizeof *extents);
    uint64_t elements = 1;
    for (size_t i = 0; i < shape.count; ++i) elements *= (uint64_t)extents[i];
    if (elements != operand_elements(shown->operand)) return;
    const warplog_operand *reshaped =
        operand_reshaped(shown->operand, extents, shape.count, &c->memory);
    if (source_has(c->log, reshaped)) shown->operand = reshaped;
}

static void take_shapes(void *context, const warplog_batch *batch) {
    shape_search *search = context;
    for (uint32_t i = 0; i < batch->group_count; ++i)
        EACH_RECORD (record, &batch->groups[i]) {
            uint64_t key[] = {batch->file->index, (uint64_t)field_integer(&record, "number")};
            warplog_finding **shown = map_find(&search->wanted, key, sizeof key);
            if (shown) reshape(search->c, *shown, warplog_record_find(&record, "shape"));
        }
}

void find_shapes(checker *c) {
    shape_search search = {c, MAP_OF(warplog_finding *)};
    EACH_VALUE (finding, found, &c->findings) {
        const warplog_operation *op = found->shown.operation;
        if (!op || !is_operator(op) || found->shown.operand != op->operands[0] ||
            found->shown.operand->role != WARPLOG_WRITTEN)
            continue;
        uint64_t key[] = {found->shown.log->index, op->number};
        warplog_finding **shown = source_needs(c->log, map_get(&search.wanted, key, sizeof key));
        if (shown) *shown = &found->shown;
    }
    source_unfilter(c->log);
    if (search.wanted.count) source_scan_in_turn(c->log, plan_shapes, take_shapes, &search);
    source_restore(c->log);
    map_free(&search.wanted);
}
