#include "last.h"

#include "lines.h"
#include "map.h"
#include "operation.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MEMBERS_LISTED = 8,
    MEMBERS_KEPT = 256,
    RECORDS_QUOTED = 32,
    WARPS_A_PASS = 1 << 22,
    BLOCK_WEIGHT = 6 // a block takes the memory of this many warps
};

// A warp, a host thread (its id as `block`), or whoever speaks for whole grids (`warp` is GRID).
typedef struct member {
    uint32_t file;
    int32_t device;
    uint64_t launch, block, warp;
} member;

#define GRID UINT64_MAX

typedef struct mark {
    int64_t time_ns;
    uint64_t order;
    uint32_t site;
    uint8_t lane;
    bool is_set;
} mark;

// The last records of a block's warps; or, as warp 0, of a host thread or a GPU's grids.
typedef struct block {
    member who;
    mark *warps;
    size_t warp_count;
} block;

typedef struct position {
    member who;
    moment when;
} position;

typedef struct period {
    int64_t first_ns, last_ns;
    member launch; // with the greatest block and warp
    uint64_t groups;
    bool is_set, is_chosen;
} period;

// Those whose last record is from one site.
typedef struct crowd {
    const warplog_log_site *site;
    position *members; // the first MEMBERS_KEPT
    size_t count, kept;
    const char *noun;
    int64_t last_ns;
} crowd;

typedef struct survey {
    source *log;
    map launches, blocks;
    size_t earlier_launches;
    uint64_t warp_count, last_block; // at most, of the chosen launches
    uint64_t pass, blocks_a_pass;
    pthread_mutex_t lock;
} survey;

static bool has_warps(const warplog_batch *batch) {
    return batch->device != WARPLOG_HOST && !(batch->site->flags & WARPLOG_SITE_SUMMARY);
}

static member launch_of(const warplog_group *group) {
    return (member){group->batch->file->index, group->batch->device, group->launch, 0, 0};
}

static bool time_launches(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    survey *s = context;
    if (!has_warps(batch)) return true;
    pthread_mutex_lock(&s->lock);
    period *span = NULL;
    for (const warplog_group *g = batch->groups; g < batch->groups + batch->group_count; ++g) {
        member launch = launch_of(g);
        if (!span || span->launch.launch != g->launch)
            span = map_get(&s->launches, &launch, sizeof launch);
        if (!span->is_set) *span = (period){g->time_ns, g->time_ns, launch, 0, true, false};
        span->groups += 1;
        if (g->warp > span->launch.warp) span->launch.warp = g->warp;
        if (warplog_group_block(g) > span->launch.block)
            span->launch.block = warplog_group_block(g);
        if (g->time_ns < span->first_ns) span->first_ns = g->time_ns;
        if (g->time_ns > span->last_ns) span->last_ns = g->time_ns;
    }
    pthread_mutex_unlock(&s->lock);
    return true;
}

static int compare_periods(const void *left, const void *right) {
    const period *a = *(const period *const *)left, *b = *(const period *const *)right;
    ORDER_BY(a->launch.file, b->launch.file);
    ORDER_BY(a->launch.device, b->launch.device);
    ORDER_BY(b->last_ns, a->last_ns);
    ORDER_BY(b->launch.launch, a->launch.launch);
    return 0;
}

// On each GPU: the launch that logged last, and those that logged after it had begun to.
static void choose_launches(survey *s) {
    period **periods = (period **)map_values(&s->launches, compare_periods), *latest = periods[0];
    for (period **each = periods; *each; ++each) {
        period *span = *each;
        if (span->launch.file != latest->launch.file ||
            span->launch.device != latest->launch.device)
            latest = span;
        span->is_chosen =
            s->log->given->launch || span == latest || span->last_ns > latest->first_ns;
        s->earlier_launches += !span->is_chosen;
        if (!span->is_chosen) continue;
        uint64_t blocks =
            span->groups <= span->launch.block ? span->groups : span->launch.block + 1;
        s->warp_count += blocks * (span->launch.warp + 1 + BLOCK_WEIGHT);
        if (span->launch.block > s->last_block) s->last_block = span->launch.block;
    }
    free(periods);
}

static bool place_members(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    survey *s = context;
    pthread_mutex_lock(&s->lock);
    const period *span = NULL;
    for (const warplog_group *g = batch->groups; g < batch->groups + batch->group_count; ++g) {
        member who = launch_of(g);
        if (has_warps(batch)) {
            if (!span || span->launch.launch != g->launch)
                span = map_find(&s->launches, &who, sizeof who);
            if (!span || !span->is_chosen) continue;
            who.block = warplog_group_block(g);
        } else if (batch->device == WARPLOG_HOST) {
            who.block = g->block_x;
        } else {
            who.launch = 0, who.warp = GRID;
        }
        if ((has_warps(batch) ? who.block / s->blocks_a_pass : 0) != s->pass) continue;
        block *own = map_get(&s->blocks, &who, sizeof who);
        size_t warp = has_warps(batch) ? g->warp : 0;
        while (own->warp_count <= warp) APPEND(own->warps, own->warp_count)->is_set = false;
        mark *last = &own->warps[warp];
        if (last->is_set &&
            (g->time_ns != last->time_ns ? g->time_ns < last->time_ns : g->order < last->order))
            continue;
        *last =
            (mark){g->time_ns, g->order, batch->site_index, (uint8_t)first_record(g).lane, true};
        own->who = who;
        own->who.launch = g->launch;
    }
    pthread_mutex_unlock(&s->lock);
    return true;
}

static const char *noun_of(const member *who) {
    return who->device == WARPLOG_HOST ? "host thread" : who->warp == GRID ? "grid" : "warp";
}

static int compare_blocks(const void *left, const void *right) {
    const member *a = &(*(const block *const *)left)->who,
                 *b = &(*(const block *const *)right)->who;
    ORDER_BY(a->file, b->file);
    ORDER_BY(a->device, b->device);
    ORDER_BY(a->launch, b->launch);
    ORDER_BY(a->block, b->block);
    return 0;
}

// Warps come before host threads, and then grids; among each, the fewest first.
static int compare_crowds(const void *left, const void *right) {
    const crowd *a = *(const crowd *const *)left, *b = *(const crowd *const *)right;
    ORDER_BY(strcmp(b->noun, a->noun), 0);
    ORDER_BY(a->count, b->count);
    ORDER_BY(a->last_ns, b->last_ns);
    ORDER_BY(a->site->index, b->site->index);
    return 0;
}

static void join_crowd(const survey *s, map *crowds, member who, const mark *last) {
    uint32_t key[] = {last->site, who.device == WARPLOG_HOST};
    crowd *own = map_get(crowds, key, sizeof key);
    if (!own->count++ || last->time_ns > own->last_ns) own->last_ns = last->time_ns;
    if (own->kept == MEMBERS_KEPT) return;
    own->site = warplog_reader_site(s->log->reader, last->site);
    own->noun = noun_of(&who);
    *APPEND(own->members, own->kept) =
        (position){who, {last->time_ns, last->order, who.file, last->lane}};
}

static void gather_crowds(survey *s, map *crowds) {
    block **blocks = (block **)map_values(&s->blocks, compare_blocks);
    for (block **each = blocks; *each; ++each) {
        member who = (*each)->who;
        for (size_t i = 0; i < (*each)->warp_count; ++i, ++who.warp)
            if ((*each)->warps[i].is_set) join_crowd(s, crowds, who, &(*each)->warps[i]);
        free((*each)->warps);
    }
    free(blocks);
    map_clear(&s->blocks, NULL);
}

static void quote(warplog_text *text, source *log, const printer *lines, moment when) {
    warplog_query whole = log->query;
    log->query.time_ns = (warplog_range){true, when.time_ns, when.time_ns};
    log->query.with_scopes = true;
    warplog_cursor *cursor = source_cursor(log, NULL, NULL);
    log->query = whole;
    for (warplog_record record; warplog_cursor_next(cursor, &record);) {
        if (compare_moments(moment_of(&record), when) != 0) continue;
        put(text, lines->json ? ",\"record\":" : "  ");
        put_record_line(text, lines, &record);
        break;
    }
    source_close_cursor(cursor);
}

static void put_crowd_json(warplog_text *text, const survey *s, const crowd *of) {
    put_string_member(text, "event", of->site->site->event);
    put_string_member(text, "file", of->site->site->file);
    put_integer_member(text, "line", of->site->site->line);
    put_string_member(text, "of", of->noun);
    put_integer_member(text, "count", (int64_t)of->count);
    put(text, ",\"members\":[");
    for (size_t i = 0; i < of->kept; ++i) {
        const member *who = &of->members[i].who;
        put_format(text, "%s{\"rank\":%u", i ? "," : "",
                   warplog_reader_file(s->log->reader, who->file)->rank);
        if (who->device == WARPLOG_HOST)
            put_format(text, ",\"device\":null,\"tid\":%" PRIu64, who->block);
        else
            put_format(text, ",\"device\":%d,\"launch\":%" PRIu64, who->device, who->launch);
        if (who->device != WARPLOG_HOST && who->warp != GRID)
            put_format(text, ",\"block\":%" PRIu64 ",\"warp\":%" PRIu64, who->block, who->warp);
        put_format(text, ",\"time_ns\":%" PRId64 "}", of->members[i].when.time_ns);
    }
    put(text, "]");
}

static bool share_block(const member *a, const member *b) {
    return a->file == b->file && a->device == b->device && a->launch == b->launch &&
           a->block == b->block;
}

static void put_crowd_text(warplog_text *text, const survey *s, const crowd *of) {
    put_count(text, of->count, of->noun);
    put(text, " at "), put_safe(text, of->site->site->event), put(text, ", "),
        put_safe(text, base_name(of->site->site->file));
    put_format(text, ":%u\n", of->site->site->line);
    size_t i = 0;
    for (size_t listed = 0; i < of->kept && listed < MEMBERS_LISTED; ++listed) {
        const member *who = &of->members[i++].who;
        uint64_t end = who->warp;
        while (i < of->kept && share_block(who, &of->members[i].who) &&
               of->members[i].who.warp == end + 1)
            ++i, ++end;
        put(text, "    ");
        if (warplog_reader_file_count(s->log->reader) > 1)
            put_format(text, "rank %u, ", warplog_reader_file(s->log->reader, who->file)->rank);
        if (who->device == WARPLOG_HOST)
            put_format(text, "thread %" PRIu64, who->block);
        else
            put_format(text, "GPU %d, launch %" PRIu64, who->device, who->launch);
        if (who->device != WARPLOG_HOST && who->warp != GRID)
            put_format(text,
                       end > who->warp ? ", block %" PRIu64 ", warps %" PRIu64 "-%" PRIu64
                                       : ", block %" PRIu64 ", warp %" PRIu64,
                       who->block, who->warp, end);
        put(text, "\n");
    }
    if (i < of->count) put_format(text, "    and %zu more\n", of->count - i);
}

void print_last_sites(source *log) {
    survey s = {log, MAP_OF(period), MAP_OF(block), .lock = PTHREAD_MUTEX_INITIALIZER};
    source_scan(log, plan_no_fields, time_launches, &s);
    choose_launches(&s);
    // A large grid is taken a range of blocks at a time, which bounds the memory.
    map by_site = MAP_OF(crowd);
    s.blocks_a_pass = s.last_block / (s.warp_count / WARPS_A_PASS + 1) + 1;
    for (; s.pass <= s.last_block / s.blocks_a_pass; ++s.pass) {
        source_scan(log, plan_no_fields, place_members, &s);
        gather_crowds(&s, &by_site);
    }
    crowd **crowds = (crowd **)map_values(&by_site, compare_crowds);
    size_t count = by_site.count;

    bool json = log->given->json;
    printer lines = {.log = log, .json = json};
    printer_prepare(&lines);
    warplog_text text = {0};
    if (json) put(&text, "{\"groups\":[");
    for (size_t i = 0; i < count; ++i) {
        put(&text, json ? (i ? ",{" : "{") : i ? "\n" : "");
        (json ? put_crowd_json : put_crowd_text)(&text, &s, crowds[i]);
        if (i < RECORDS_QUOTED) quote(&text, log, &lines, crowds[i]->members[0].when);
        if (json) put(&text, "}");
    }
    if (json) {
        put_format(&text, "],\"earlier_launches\":%zu", s.earlier_launches);
        put_string_member(&text, "state", warplog_state_name(warplog_reader_state(log->reader)));
    } else if (s.earlier_launches) {
        put_format(&text, "\nEarlier launches are left out (%zu); --launch chooses others.\n",
                   s.earlier_launches);
    }
    put(&text, json ? "}\n" : count ? "" : "No records.\n");
    print(&text);
    printer_free(&lines);
    for (size_t i = 0; i < count; ++i) free(crowds[i]->members);
    free(crowds);
    map_clear(&s.launches, NULL), map_clear(&by_site, NULL);
}

static int run_last(const arguments *given) {
    source log;
    source_open(&log, given);
    print_last_sites(&log);
    return source_finish(&log);
}

static const option options[] = {{0}};

const verb last_verb = {
    .name = "last",
    .operands = "FILE...",
    .summary = "Say where each warp and thread last logged",
    .description = "Groups the warps and host threads by the site of their last record, the odd "
                   "ones out first, and quotes a record of each group. It works on the live log of "
                   "a hung program. Unless --launch says otherwise, it looks at each GPU's last "
                   "launch and those that overlap it. It takes about 130 bytes for each launch in "
                   "the log, and reads a very large grid in several passes.",
    .example = "logdump last run.wlog",
    .options = options,
    .run = run_last};
