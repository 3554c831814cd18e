// warplog_last: where each warp and host thread last logged.
#include <stdlib.h>
#include <string.h>
#include <warplog/analysis.h>

#include "base/traps.h"
#include "gaps.h"
#include "query/record_text.h"
#include "trace/launches.h"

enum {
    MEMBERS_KEPT = 256,
    RECORDS_QUOTED = 32,
    WARPS_A_PASS = 1 << 22,
    BLOCK_WEIGHT = 7 // a block takes the memory of this many warps
};

// A launch, a block of one, a host thread (its id as `block`), or all of a GPU's grids.
typedef struct logger_key {
    uint32_t file;
    int32_t device;
    uint64_t launch, block;
} logger_key;

#define ALL_GRIDS UINT64_MAX // as a block

typedef struct grid {
    logger_key key; // with the greatest block
    int64_t first_ns, last_ns;
    uint64_t groups;
    uint64_t kind; // the same for launches that logged as often at each site
    uint16_t last_warp;
    bool is_chosen, is_earlier;
} grid;

typedef struct last_record {
    int64_t time_ns;
    uint64_t order;
    uint32_t place; // its number among the places, from 1; 0 for none
    uint8_t lane;
} last_record;

// The last records of a block's warps; or, as warp 0, of a host thread or a GPU's grids.
typedef struct block {
    logger_key key;
    bool is_earlier;
    ARRAY_OF(last_record) warps;
} block;

typedef struct place {
    const warplog_site *site;
    code_place at;
} place;

typedef struct place_group {
    warplog_last_group shown;
    ARRAY_OF(warplog_position) members;
    warplog_record record;
    record_order first_member;
    int64_t last_ns;
} place_group;

typedef struct locator {
    warplog_last_result shown;
    warplog_source *log;
    arena memory, scratch;
    map launches, blocks, places, groups;
    gap_list gaps;
    launch_set traced;
    uint64_t warp_count, last_block; // at most, of the chosen launches
    int64_t first_ns;                // of those
    uint64_t pass, blocks_a_pass;
} locator;

static bool has_warps(const warplog_batch *batch) {
    return batch->device != WARPLOG_HOST && !(batch->site->flags & WARPLOG_SITE_SUMMARY);
}

static logger_key launch_of(const warplog_group *group) {
    return (logger_key){group->batch->file->index, group->batch->device, group->launch, 0};
}

// ---- Choosing launches ----

static void time_launches(void *context, const warplog_batch *batch) {
    locator *l = context;
    if (!has_warps(batch)) return;
    uint64_t site_hash = hash_bytes(&batch->site_index, sizeof batch->site_index);
    grid *own = NULL;
    for (const warplog_group *g = batch->groups; g < batch->groups + batch->group_count; ++g) {
        logger_key key = launch_of(g);
        if (!own || own->key.launch != g->launch)
            own = source_needs(l->log, map_get(&l->launches, &key, sizeof key));
        if (!own) return;
        if (!own->groups) *own = (grid){.key = key, .first_ns = g->time_ns, .last_ns = g->time_ns};
        own->groups += 1;
        own->kind += site_hash;
        if (g->warp > own->last_warp) own->last_warp = g->warp;
        if (warplog_group_block(g) > own->key.block) own->key.block = warplog_group_block(g);
        if (g->time_ns < own->first_ns) own->first_ns = g->time_ns;
        if (g->time_ns > own->last_ns) own->last_ns = g->time_ns;
    }
}

static int compare_launches(const void *left, const void *right) {
    const grid *a = left, *b = right;
    ORDER_BY(a->key.file, b->key.file);
    ORDER_BY(a->key.device, b->key.device);
    ORDER_BY(b->last_ns, a->last_ns);
    ORDER_BY(b->key.launch, a->key.launch);
    return 0;
}

// The log does not say when a launch ends, so one that hangs on a stream of its own is known only
// by logging otherwise than those after it.
static void choose_launches(locator *l) {
    map kinds = {0};
    const grid *latest = NULL;
    map_sort(&l->launches, compare_launches);
    EACH_VALUE (grid, own, &l->launches) {
        if (!latest || own->key.file != latest->key.file || own->key.device != latest->key.device)
            latest = own;
        size_t known = kinds.count;
        uint64_t kind[] = {own->key.file, (uint64_t)own->key.device, own->kind};
        if (warplog_reader_file(l->log->reader, own->key.file)->state != WARPLOG_STATE_CLOSED)
            source_needs(l->log, map_get(&kinds, kind, sizeof kind));
        own->is_earlier =
            !l->log->filters.launch.set && own != latest && own->last_ns <= latest->first_ns;
        own->is_chosen = !own->is_earlier || kinds.count > known;
        l->shown.earlier_launches += !own->is_chosen;
        if (!own->is_chosen) continue;
        if (own->first_ns < l->first_ns) l->first_ns = own->first_ns;
        uint64_t blocks = own->groups <= own->key.block ? own->groups : own->key.block + 1;
        l->warp_count += blocks * (own->last_warp + 1u + BLOCK_WEIGHT);
        if (own->key.block > l->last_block) l->last_block = own->key.block;
    }
    map_free(&kinds);
}

// ---- Finding last records ----

static void plan_places(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    (void)context;
    plan->fields = site_is_for_caller(site->site) ? chosen_fields("file,line", site->site) : 0;
}

// The number of a record's place, from 1; 0 without memory.
static uint32_t place_of(locator *l, const warplog_record *record) {
    code_place at = record_place(record, &l->scratch);
    if (!source_has(l->log, at.file) || !at.file) return 0;
    uint64_t key[] = {record->batch->site_index, at.line, hash_bytes(at.file, strlen(at.file))};
    place *own = source_needs(l->log, map_get(&l->places, key, sizeof key));
    if (own && !own->site)
        *own = (place){record->batch->site, {source_text(l->log, &l->memory, at.file), at.line}};
    arena_reuse(&l->scratch);
    return own ? (uint32_t)map_number(own) + 1 : 0;
}

static last_record *record_of_warp(locator *l, block *own, size_t warp) {
    return source_needs(l->log,
                        ARRAY_LENGTHEN(&own->warps, warp + 1) ? &own->warps.items[warp] : NULL);
}

static void find_last_records(void *context, const warplog_batch *batch) {
    locator *l = context;
    bool by_warp = has_warps(batch), has_one_place = !site_is_for_caller(batch->site);
    uint32_t place_number = 0;
    const grid *of = NULL;
    for (const warplog_group *g = batch->groups; g < batch->groups + batch->group_count; ++g) {
        if (by_warp && g->time_ns < l->first_ns) continue; // which spares looking its launch up
        logger_key key = launch_of(g);
        if (by_warp && (!of || of->key.launch != g->launch))
            of = map_find(&l->launches, &key, sizeof key);
        if (by_warp && (!of || !of->is_chosen)) continue;
        key.block = batch->device == WARPLOG_HOST ? g->block_x : warplog_group_block(g);
        if ((by_warp ? key.block / l->blocks_a_pass : 0) != l->pass) continue;
        if (!by_warp && batch->device != WARPLOG_HOST)
            key = (logger_key){key.file, key.device, 0, ALL_GRIDS};
        block *own = source_needs(l->log, map_get(&l->blocks, &key, sizeof key));
        last_record *last = own ? record_of_warp(l, own, by_warp ? g->warp : 0) : NULL;
        if (!last) return;
        if (last->place &&
            (g->time_ns != last->time_ns ? g->time_ns < last->time_ns : g->order < last->order))
            continue;
        warplog_record record = first_record(g);
        if (!place_number || !has_one_place) place_number = place_of(l, &record);
        *last = (last_record){g->time_ns, g->order, place_number, (uint8_t)record.lane};
        own->key = key;
        own->key.launch = g->launch;
        own->is_earlier = of && of->is_earlier;
    }
}

// ---- Grouping them ----

static int compare_blocks(const void *left, const void *right) {
    const logger_key *a = left, *b = right;
    ORDER_BY(a->file, b->file);
    ORDER_BY(a->device, b->device);
    ORDER_BY(a->launch, b->launch);
    ORDER_BY(a->block, b->block);
    return 0;
}

static void join_group(locator *l, const block *of, uint32_t warp) {
    const last_record *last = &of->warps.items[warp];
    warplog_logger logger = of->key.device == WARPLOG_HOST ? WARPLOG_LOGGER_HOST_THREAD
                            : of->key.block == ALL_GRIDS   ? WARPLOG_LOGGER_GRID
                                                           : WARPLOG_LOGGER_WARP;
    uint32_t key[] = {last->place, logger, of->is_earlier};
    place_group *own = source_needs(l->log, map_get(&l->groups, key, sizeof key));
    if (!own) return;
    if (!own->shown.count) {
        const place *at = l->places.values[last->place - 1];
        own->shown = (warplog_last_group){at->site, at->at.file, at->at.line, logger,
                                          .is_earlier = of->is_earlier};
        own->first_member = (record_order){last->time_ns, last->order, of->key.file, last->lane};
    }
    if (!own->shown.count++ || last->time_ns > own->last_ns) own->last_ns = last->time_ns;
    if (own->members.count == MEMBERS_KEPT) return;
    warplog_position member = {
        warplog_reader_file(l->log->reader, of->key.file), of->key.device, warp, of->key.launch,
        logger == WARPLOG_LOGGER_GRID ? 0 : of->key.block, last->time_ns};
    source_has(l->log, ARRAY_ADD(&own->members, member));
}

static void group_blocks(locator *l) {
    map_sort(&l->blocks, compare_blocks);
    EACH_VALUE (block, own, &l->blocks) {
        for (uint32_t warp = 0; warp < own->warps.count; ++warp)
            if (own->warps.items[warp].place) join_group(l, own, warp);
        free(own->warps.items);
    }
    map_free(&l->blocks);
}

static int compare_groups(const void *left, const void *right) {
    const place_group *a = left, *b = right;
    ORDER_BY(a->shown.is_earlier, b->shown.is_earlier);
    ORDER_BY(a->shown.logger, b->shown.logger);
    ORDER_BY(a->shown.count, b->shown.count);
    ORDER_BY(a->last_ns, b->last_ns);
    return compare_orders(a->first_member, b->first_member);
}

static void quote(locator *l, place_group *of) {
    l->log->query.time_ns =
        (warplog_range){true, of->first_member.time_ns, of->first_member.time_ns};
    l->log->query.with_scopes = true;
    warplog_cursor *cursor = source_cursor(l->log, NULL, NULL);
    for (warplog_record record; !of->shown.record && source_next(l->log, cursor, &record);)
        if (compare_orders(order_of(&record), of->first_member) == 0 &&
            source_keep(l->log, &of->record, &record))
            of->shown.record = &of->record;
    source_close_cursor(l->log, cursor);
}

static void list_unfinished(locator *l) {
    if (log_is_traced(l->log)) launches_find_unfinished(&l->traced);
    l->shown.unfinished = l->traced.unfinished.items;
    l->shown.unfinished_count = l->traced.unfinished.count;
    for (size_t i = 0; i < l->shown.unfinished_count && i < STACKS_FOUND; ++i)
        launch_find_stack(&l->traced, (launch *)l->shown.unfinished[i]);
}

static void locate(locator *l) {
    list_unfinished(l);
    source_scan_in_turn(l->log, plan_no_fields, time_launches, l);
    choose_launches(l);
    // A large grid is taken a range of blocks at a time, which bounds the memory.
    l->blocks_a_pass = l->last_block / (l->warp_count / WARPS_A_PASS + 1) + 1;
    for (; l->pass <= l->last_block / l->blocks_a_pass && !l->log->failure.status; ++l->pass) {
        source_scan_in_turn(l->log, plan_places, find_last_records, l);
        group_blocks(l);
    }
    map_free(&l->launches);
    map_sort(&l->groups, compare_groups);
    EACH_VALUE (place_group, own, &l->groups) {
        own->shown.members = own->members.items;
        own->shown.member_count = own->members.count;
        if (map_number(own) < RECORDS_QUOTED) quote(l, own);
    }
    gaps_add_log(&l->gaps, l->log->reader);
    l->shown.groups = (const warplog_last_group *const *)l->groups.values;
    l->shown.group_count = l->groups.count;
    l->shown.gaps = l->gaps.gaps.items;
    l->shown.gap_count = l->gaps.gaps.count;
}

warplog_status warplog_last(warplog_source *source, warplog_last_result **result) {
    HOLD_TRAPS;
    *result = NULL;
    locator *l = malloc(sizeof *l);
    if (!l) return no_memory();
    *l = (locator){.shown.source = source,
                   .log = source,
                   .first_ns = INT64_MAX,
                   .memory.page_bytes = 4096,
                   .scratch.page_bytes = 4096,
                   .launches = MAP_OF(grid),
                   .blocks = MAP_OF(block),
                   .places = MAP_OF(place),
                   .groups = MAP_OF(place_group),
                   .gaps = GAP_LIST(source, &l->memory),
                   .traced = launch_set_of(source, &l->memory)};
    source_begin(source);
    locate(l);
    if (source->failure.status)
        warplog_last_free(&l->shown);
    else
        *result = &l->shown;
    return source_end(source);
}

void warplog_last_free(warplog_last_result *result) {
    locator *l = (locator *)result;
    if (!l) return;
    EACH_VALUE (place_group, own, &l->groups) {
        free(own->members.items);
        free_record(&own->record);
    }
    map_free(&l->groups);
    map_free(&l->places);
    launch_set_free(&l->traced);
    gaps_free(&l->gaps);
    arena_free(&l->memory);
    arena_free(&l->scratch);
    free(l);
}
