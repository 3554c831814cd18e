// Places a warp's spans by their cycles, packs an SM's blocks into slots, and gives spans that
// cross lanes of their own.
#include "span_layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/span_fields.h"
#include "base/wlog.h"

// With a file's bound on times, this keeps every sum in range.
#define LONGEST_NS (INT64_C(1) << 60)
#define LATEST_NS (INT64_C(1) << 62)

typedef struct layout_work {
    span_layout *layout;
    warplog_source *log;
    span_fields *fields; // by site
} layout_work;

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static void sort_spans(span_layout *layout, int (*compare)(const void *, const void *)) {
    qsort(layout->spans.items, layout->spans.count, sizeof(placed_span), compare);
}

// ---- Reading ----

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    span_fields own = ((layout_work *)context)->fields[site->index] = span_fields_of(site->site);
    const int wanted[] = {own.duration, own.sm, own.cycles, own.clock};
    plan->wanted &= own.duration >= 0;
    plan->fields = 0;
    for (size_t i = 0; i < COUNT_OF(wanted); ++i)
        if (wanted[i] >= 0) plan->fields |= 1ull << wanted[i];
}

static uint64_t number_of(const warplog_record *record, int field) {
    return ((const uint64_t *)record->batch->columns[field].data)[record->row];
}

static placed_span key_of(const warplog_record *record) {
    return (placed_span){.where.file = record->batch->file,
                         .time_ns = record->group->time_ns,
                         .order = record->group->order,
                         .row_lane = record->lane};
}

static placed_span span_of(const warplog_record *record, const span_fields *own) {
    const warplog_batch *batch = record->batch;
    bool on_host = batch->device == WARPLOG_HOST;
    uint64_t duration_ns = own->is_sum ? 0 : number_of(record, own->duration);
    placed_span span = key_of(record);
    span.is_sum = own->is_sum;
    span.where.device = batch->device;
    span.where.warp = on_host ? record->group->block_x : record->group->warp;
    if (own->sm >= 0 && !on_host)
        span.where.sm = ((const uint32_t *)batch->columns[own->sm].data)[record->row];
    span.launch = record->group->launch;
    span.block = on_host ? 0 : warplog_group_block(record->group);
    span.duration_ns = duration_ns < LONGEST_NS ? (int64_t)duration_ns : LONGEST_NS;
    span.begin_ns = span.time_ns - span.duration_ns;
    span.end_ns = span.time_ns;
    if (own->counts_cycles && !own->is_sum) {
        span.clock = number_of(record, own->clock);
        span.cycles = number_of(record, own->cycles);
    }
    if (span.cycles > span.clock) span.cycles = 0; // it began on another SM
    return span;
}

static void read_spans(void *context, const warplog_batch *batch) {
    layout_work *work = context;
    for (uint32_t i = 0; i < batch->group_count; ++i)
        EACH_RECORD (record, &batch->groups[i]) {
            source_has(work->log, ARRAY_ADD(&work->layout->spans,
                                            span_of(&record, &work->fields[batch->site_index])));
        }
}

static int compare_records(const void *left, const void *right) {
    const placed_span *a = left, *b = right;
    ORDER_BY(a->time_ns, b->time_ns);
    ORDER_BY(a->where.file->index, b->where.file->index);
    ORDER_BY(a->order, b->order);
    ORDER_BY(a->row_lane, b->row_lane);
    return 0;
}

// ---- Stays ----

static int compare_blocks(const placed_span *a, const placed_span *b) {
    ORDER_BY(a->where.file->index, b->where.file->index);
    ORDER_BY(a->where.device, b->where.device);
    ORDER_BY(a->launch, b->launch);
    ORDER_BY(a->block, b->block);
    return 0;
}

static int compare_in_blocks(const void *left, const void *right) {
    int order = compare_blocks(left, right);
    return order ? order : compare_records(left, right);
}

static int compare_in_warps(const void *left, const void *right) {
    const placed_span *a = left, *b = right;
    ORDER_BY(a->where.warp, b->where.warp);
    return compare_records(a, b);
}

// A graph's replays share their launch, so a block can stay on one SM after another. This leaves
// the spans in the order of their stays, warps and records.
static size_t number_stays(span_layout *layout) {
    placed_span *spans = layout->spans.items;
    size_t stays = 0;
    sort_spans(layout, compare_in_blocks);
    for (size_t first = 0, end = 0; first < layout->spans.count; first = end, ++stays) {
        while (end < layout->spans.count && !compare_blocks(&spans[first], &spans[end]) &&
               spans[first].where.sm == spans[end].where.sm)
            spans[end++].stay = stays;
        qsort(spans + first, end - first, sizeof *spans, compare_in_warps);
    }
    return stays;
}

// ---- Times ----

typedef struct span_mark {
    uint64_t clock;
    placed_span *span;
    bool begins;
} span_mark;

// At one reading of the clock, ends come first, and an outer span's mark lies outside.
static int compare_marks(const void *left, const void *right) {
    const span_mark *a = left, *b = right;
    ORDER_BY(a->clock, b->clock);
    ORDER_BY(a->begins, b->begins);
    if (a->begins) ORDER_BY(b->span, a->span);
    ORDER_BY(a->span, b->span);
    return 0;
}

// A record's time is only as fine as the timer. So each mark follows the one before it by their
// cycles, as long as that keeps it within a tick of what the timer says.
static void place_marks(span_mark *marks, size_t count, int64_t tick_ns) {
    double total_ns = 0, total_cycles = 0;
    for (size_t i = 0; i < count; ++i) {
        total_ns += (double)marks[i].span->duration_ns;
        total_cycles += (double)marks[i].span->cycles;
    }
    qsort(marks, count, sizeof *marks, compare_marks);
    int64_t last_ns = marks[0].span->begin_ns;
    for (size_t i = 1; i < count; ++i) {
        placed_span *span = marks[i].span;
        int64_t time_ns = span->begin_ns + span->duration_ns;
        if (marks[i].begins) {
            double gap_ns = (double)(marks[i].clock - marks[i - 1].clock) * total_ns / total_cycles;
            time_ns = last_ns + (gap_ns < (double)LONGEST_NS ? (int64_t)gap_ns : LONGEST_NS);
            time_ns = least(greatest(time_ns, span->begin_ns - tick_ns), span->begin_ns + tick_ns);
        }
        last_ns = least(greatest(time_ns, last_ns), LATEST_NS);
        *(marks[i].begins ? &span->begin_ns : &span->end_ns) = last_ns;
    }
}

static int64_t tick_of(const span_lane *where) {
    char key[64];
    snprintf(key, sizeof key, WLOG_KEY_TIMER_TICK, where->device);
    const char *text = warplog_file_value(where->file, key);
    int64_t tick_ns = 0;
    return text && integer_read(&text, &tick_ns) ? least(greatest(tick_ns, 0), INT32_MAX) : 0;
}

// Takes each run of one warp's spans over which the clock does not start again.
static bool place_times(span_layout *layout) {
    ARRAY_OF(span_mark) marks = {0};
    bool has_memory = true;
    const placed_span *last = NULL;
    for (size_t i = 0; i < layout->spans.count && has_memory; ++i) {
        placed_span *span = &layout->spans.items[i];
        if (!span->cycles) continue;
        if (last && (span->stay != last->stay || span->where.warp != last->where.warp ||
                     span->clock < last->clock)) {
            place_marks(marks.items, marks.count, tick_of(&last->where));
            marks.count = 0;
        }
        has_memory = ARRAY_ADD(&marks, (span_mark){span->clock - span->cycles, span, true}) &&
                     ARRAY_ADD(&marks, (span_mark){span->clock, span, false});
        last = span;
    }
    if (last && has_memory) place_marks(marks.items, marks.count, tick_of(&last->where));
    free(marks.items);
    return has_memory;
}

// ---- Slots ----

typedef struct block_stay {
    span_lane where;
    int64_t begin_ns, end_ns;
    size_t number;
} block_stay;

static int compare_sms(const span_lane *a, const span_lane *b) {
    ORDER_BY(a->file->index, b->file->index);
    ORDER_BY(a->device, b->device);
    ORDER_BY(a->sm, b->sm);
    return 0;
}

static int compare_stays(const void *left, const void *right) {
    const block_stay *a = left, *b = right;
    ORDER_BY(compare_sms(&a->where, &b->where), 0);
    ORDER_BY(a->begin_ns, b->begin_ns);
    ORDER_BY(a->number, b->number);
    return 0;
}

// Each stay takes the lowest of its SM's slots that is free by then.
static bool choose_slots(span_layout *layout, size_t count) {
    block_stay *stays = calloc(count, sizeof *stays);
    int64_t *free_from_ns = malloc(count * sizeof *free_from_ns);
    uint32_t *slots = malloc(count * sizeof *slots), used = 0;
    bool has_memory = stays && free_from_ns && slots;
    for (size_t i = 0; i < layout->spans.count && has_memory; ++i) {
        const placed_span *span = &layout->spans.items[i];
        block_stay *stay = &stays[span->stay];
        if (!stay->where.file)
            *stay = (block_stay){span->where, span->begin_ns, span->end_ns, span->stay};
        stay->begin_ns = least(stay->begin_ns, span->begin_ns);
        stay->end_ns = greatest(stay->end_ns, span->end_ns);
    }
    if (has_memory) qsort(stays, count, sizeof *stays, compare_stays);
    for (size_t i = 0; i < count && has_memory; ++i) {
        if (i && !lanes_share_sm(&stays[i - 1].where, &stays[i].where)) used = 0;
        uint32_t slot = 0;
        while (slot < used && free_from_ns[slot] > stays[i].begin_ns) slot += 1;
        used += slot == used;
        free_from_ns[slot] = stays[i].end_ns;
        slots[stays[i].number] = slot;
    }
    for (size_t i = 0; i < layout->spans.count && has_memory; ++i)
        layout->spans.items[i].where.slot = slots[layout->spans.items[i].stay];
    free(stays);
    free(free_from_ns);
    free(slots);
    return has_memory;
}

// ---- Lanes ----

static int compare_warps(const span_lane *a, const span_lane *b) {
    ORDER_BY(compare_sms(a, b), 0);
    ORDER_BY(a->slot, b->slot);
    ORDER_BY(a->warp, b->warp);
    return 0;
}

static int compare_outer_first(const void *left, const void *right) {
    const placed_span *a = left, *b = right;
    ORDER_BY(compare_warps(&a->where, &b->where), 0);
    ORDER_BY(a->begin_ns, b->begin_ns);
    ORDER_BY(b->end_ns, a->end_ns);
    return compare_records(b, a);
}

// Whether a span can follow, or lie inside, a lane's `innermost` span, which it then becomes. It
// begins later than its outer span, if only by 1 ns, so a viewer need not tell them by their order.
static bool nests_in(const placed_span **innermost, placed_span *span) {
    while (*innermost && (*innermost)->end_ns <= span->begin_ns) *innermost = (*innermost)->outer;
    if (*innermost && (*innermost)->end_ns < span->end_ns) return false;
    if (*innermost) span->begin_ns = greatest(span->begin_ns, (*innermost)->begin_ns + 1);
    span->end_ns = greatest(span->end_ns, span->begin_ns);
    span->outer = *innermost;
    *innermost = span;
    return true;
}

static bool choose_lanes(span_layout *layout) {
    ARRAY_OF(const placed_span *) innermost = {0}; // of each of the present warp's lanes
    bool has_memory = true;
    sort_spans(layout, compare_outer_first);
    for (size_t i = 0; i < layout->spans.count && has_memory; ++i) {
        placed_span *span = &layout->spans.items[i];
        if (i && compare_warps(&span[-1].where, &span->where)) innermost.count = 0;
        span_lane lane = span->where;
        while (!span->is_sum && lane.overlap < innermost.count &&
               !nests_in(&innermost.items[lane.overlap], span))
            lane.overlap += 1;
        if (lane.overlap == innermost.count)
            has_memory = ARRAY_ADD(&innermost, span) && ARRAY_ADD(&layout->lanes, lane);
        span->lane = layout->lanes.count - innermost.count + lane.overlap;
    }
    free(innermost.items);
    return has_memory;
}

void span_layout_make(span_layout *layout, warplog_source *log) {
    arena memory = {0};
    layout_work work = {layout, log, source_per_site(log, &memory, sizeof *work.fields)};
    *layout = (span_layout){0};
    if (work.fields && source_scan_in_turn(log, plan_site, read_spans, &work) &&
        layout->spans.count) {
        size_t stays = number_stays(layout);
        source_has(log, place_times(layout) && choose_slots(layout, stays) && choose_lanes(layout));
        sort_spans(layout, compare_records);
    }
    arena_free(&memory);
}

void span_layout_free(span_layout *layout) {
    free(layout->spans.items);
    free(layout->lanes.items);
}

const placed_span *span_layout_find(const span_layout *layout, const warplog_record *record) {
    if (!(record->batch->site->flags & WARPLOG_SITE_SPAN) || !layout->spans.count) return NULL;
    placed_span key = key_of(record);
    return bsearch(&key, layout->spans.items, layout->spans.count, sizeof key, compare_records);
}
