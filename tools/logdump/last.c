#include "last.h"

#include "lines.h"
#include "map.h"
#include "operation.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { MEMBERS_LISTED = 8, MEMBERS_IN_JSON = 64, RECORDS_QUOTED = 32 };

// A warp, a host thread (its id as `block`), or whoever speaks for whole grids (`warp` is GRID).
typedef struct member {
    uint32_t file;
    int32_t device;
    uint64_t launch, block, warp;
} member;

#define GRID UINT64_MAX

typedef struct position {
    member who;
    moment when;
    uint32_t site;
    bool is_set;
} position;

typedef struct period {
    int64_t first_ns, last_ns;
    member launch;
    bool is_set, is_chosen;
} period;

// Those whose last record is from one site.
typedef struct crowd {
    const warplog_site *site;
    position **members;
    size_t count;
    const char *noun;
    int64_t last_ns;
} crowd;

typedef struct survey {
    source *log;
    map launches, positions;
    size_t earlier_launches;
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
        if (!span->is_set) *span = (period){g->time_ns, g->time_ns, launch, true, false};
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
            who.block = warplog_group_block(g), who.warp = g->warp;
        } else if (batch->device == WARPLOG_HOST) {
            who.block = g->block_x;
        } else {
            who.launch = 0, who.warp = GRID;
        }
        warplog_record record = first_record(g);
        position *last = map_get(&s->positions, &who, sizeof who);
        who.launch = g->launch;
        if (!last->is_set || compare_moments(moment_of(&record), last->when) > 0)
            *last = (position){who, moment_of(&record), batch->site_index, true};
    }
    pthread_mutex_unlock(&s->lock);
    return true;
}

static const char *noun_of(const member *who) {
    return who->device == WARPLOG_HOST ? "host thread" : who->warp == GRID ? "grid" : "warp";
}

static int compare_positions(const void *left, const void *right) {
    const position *a = *(const position *const *)left, *b = *(const position *const *)right;
    ORDER_BY(a->site, b->site);
    ORDER_BY(a->who.device == WARPLOG_HOST, b->who.device == WARPLOG_HOST);
    ORDER_BY(a->who.file, b->who.file);
    ORDER_BY(a->who.device, b->who.device);
    ORDER_BY(a->who.launch, b->who.launch);
    ORDER_BY(a->who.block, b->who.block);
    ORDER_BY(a->who.warp, b->who.warp);
    return 0;
}

// Warps come before host threads, and then grids; among each, the fewest first.
static int compare_crowds(const void *left, const void *right) {
    const crowd *a = left, *b = right;
    ORDER_BY(strcmp(b->noun, a->noun), 0);
    ORDER_BY(a->count, b->count);
    ORDER_BY(a->last_ns, b->last_ns);
    ORDER_BY(a->members[0]->site, b->members[0]->site);
    return 0;
}

static crowd *gather_crowds(const survey *s, position **positions, size_t *count) {
    crowd *crowds = NULL, *last = NULL;
    for (position **each = positions; *each; ++each) {
        const position *at = *each;
        if (!last || last->members[0]->site != at->site ||
            strcmp(last->noun, noun_of(&at->who)) != 0) {
            last = APPEND(crowds, *count);
            *last = (crowd){warplog_reader_site(s->log->reader, at->site)->site, each, 0,
                            noun_of(&at->who), at->when.time_ns};
        }
        last->count += 1;
        if (at->when.time_ns > last->last_ns) last->last_ns = at->when.time_ns;
    }
    if (crowds) qsort(crowds, *count, sizeof *crowds, compare_crowds);
    return crowds;
}

static void quote(warplog_text *text, source *log, const printer *lines, moment when) {
    warplog_record record;
    warplog_cursor *cursor = seek_record(log, when, &record);
    if (record.group) {
        put(text, lines->json ? ",\"record\":" : "  ");
        put_record_line(text, lines, &record);
    }
    source_close_cursor(cursor);
}

static void put_crowd_json(warplog_text *text, const survey *s, const crowd *of) {
    put_string_member(text, "event", of->site->event);
    put_string_member(text, "file", of->site->file);
    put_integer_member(text, "line", of->site->line);
    put_string_member(text, "of", of->noun);
    put_integer_member(text, "count", (int64_t)of->count);
    put(text, ",\"members\":[");
    for (size_t i = 0; i < of->count && i < MEMBERS_IN_JSON; ++i) {
        const member *who = &of->members[i]->who;
        put_format(text, "%s{\"rank\":%u", i ? "," : "",
                   warplog_reader_file(s->log->reader, who->file)->rank);
        if (who->device == WARPLOG_HOST)
            put_format(text, ",\"device\":null,\"tid\":%" PRIu64, who->block);
        else
            put_format(text, ",\"device\":%d,\"launch\":%" PRIu64, who->device, who->launch);
        if (who->device != WARPLOG_HOST && who->warp != GRID)
            put_format(text, ",\"block\":%" PRIu64 ",\"warp\":%" PRIu64, who->block, who->warp);
        put_format(text, ",\"time_ns\":%" PRId64 "}", of->members[i]->when.time_ns);
    }
    put(text, "]");
}

static bool share_block(const member *a, const member *b) {
    return a->file == b->file && a->device == b->device && a->launch == b->launch &&
           a->block == b->block;
}

static void put_crowd_text(warplog_text *text, const survey *s, const crowd *of) {
    put_count(text, of->count, of->noun);
    put(text, " at "), put_safe(text, of->site->event), put(text, ", "),
        put_safe(text, base_name(of->site->file));
    put_format(text, ":%u\n", of->site->line);
    size_t i = 0;
    for (size_t listed = 0; i < of->count && listed < MEMBERS_LISTED; ++listed) {
        const member *who = &of->members[i++]->who;
        uint64_t end = who->warp;
        while (i < of->count && share_block(who, &of->members[i]->who) &&
               of->members[i]->who.warp == end + 1)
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
    survey s = {log, MAP_OF(period), MAP_OF(position), 0, PTHREAD_MUTEX_INITIALIZER};
    source_scan(log, plan_no_fields, time_launches, &s);
    choose_launches(&s);
    source_scan(log, plan_no_fields, place_members, &s);
    position **positions = (position **)map_values(&s.positions, compare_positions);
    size_t count = 0;
    crowd *crowds = gather_crowds(&s, positions, &count);

    bool json = log->given->json;
    printer lines = {.log = log, .json = json};
    printer_prepare(&lines);
    warplog_text text = {0};
    if (json) put(&text, "{\"groups\":[");
    for (size_t i = 0; i < count; ++i) {
        put(&text, json ? (i ? ",{" : "{") : i ? "\n" : "");
        (json ? put_crowd_json : put_crowd_text)(&text, &s, &crowds[i]);
        if (i < RECORDS_QUOTED) quote(&text, log, &lines, crowds[i].members[0]->when);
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
    free(crowds), free(positions);
    map_clear(&s.launches, NULL), map_clear(&s.positions, NULL);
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
    .description =
        "Groups the warps and host threads by the site of their last record, the odd ones "
        "out first, and quotes a record of each group. It works on the live log of a hung "
        "program. Unless --launch says otherwise, it looks at each GPU's last launch and "
        "those that overlap it. It takes about 130 bytes for each launch, and for each "
        "warp that it looks at.",
    .example = "logdump last run.wlog",
    .options = options,
    .run = run_last};
