// A round takes groups from both cursors, and goes through four steps, of which threads share all
// but the second: finding whose each group is, giving out turns, pairing, and settling.
#include "rounds.h"

#include <stdlib.h>

#include "base/threads.h"

enum { GROUPS_A_SHARE = 4096, GROUPS_A_TASK = 1024, GROUPS_A_THREAD = 256 };

typedef struct route {
    uint16_t shares; // a bit for each that has keys of the group
    uint8_t rows;    // that are offered
    uint8_t run;
} route;

// What a cursor last gave.
typedef struct supply {
    const warplog_group *const *groups;
    ARRAY_OF(route) routes;
    size_t next; // the first that has had no turn
    bool is_routed;
    uint64_t offered_rows;
} supply;

typedef struct rounds rounds;
typedef void round_task(rounds *r, size_t number);

struct rounds {
    side *sides;
    pairing_set pairings;
    supply supplies[2];
    bool has_ended[2];
    ARRAY_OF(route) turns;
    size_t firsts[2]; // each supply's group of the earliest turn

    thread_pool pool;
    round_task *task;
    size_t task_count;
    atomic_size_t next_task;
};

static bool has_failed(const rounds *r) {
    return r->sides[0].log->failure.status || r->sides[1].log->failure.status;
}

static warplog_status take_tasks(void *context, unsigned worker) {
    (void)worker;
    rounds *r = context;
    for (size_t number; (number = r->next_task++) < r->task_count;) r->task(r, number);
    return WARPLOG_OK;
}

// Waking a thread costs more than a few groups do.
static void run_tasks(rounds *r, round_task *task, size_t count, size_t groups) {
    size_t threads = groups / GROUPS_A_THREAD + 1;
    if (threads > count) threads = count;
    if (threads > r->pairings.count) threads = r->pairings.count;
    r->task = task;
    r->task_count = count;
    r->next_task = 0;
    thread_pool_run(&r->pool, threads, take_tasks, r);
}

// ---- Routing ----

// A block's warps are often neighbours in memory, and so stay together, but for the first blocks,
// which may be all that there are.
static size_t share_of(const rounds *r, const pairing_key *key) {
    enum { SPLIT_BLOCKS = 64 };
    uint64_t mixed = key->identity + key->rank + key->child;
    size_t parts = key->parts[KEY_BLOCK] < SPLIT_BLOCKS ? KEY_WARP + 1 : KEY_WARP;
    for (size_t i = 0; i < parts; ++i) mixed = (mixed + key->parts[i]) * 0x9e3779b97f4a7c15;
    return (mixed >> 32) * r->pairings.count >> 32;
}

typedef struct routing {
    const rounds *r;
    route found;
} routing;

static void add_to_route(void *context, const pairing_key *key, const warplog_group *group) {
    routing *own = context;
    own->found.shares |= (uint16_t)(1u << share_of(own->r, key));
    own->found.rows += (uint8_t)group->rows;
}

static size_t unrouted_groups(const supply *from) {
    return from->is_routed ? 0 : from->routes.count;
}

static size_t routing_tasks(const supply *from) {
    return (unrouted_groups(from) + GROUPS_A_TASK - 1) / GROUPS_A_TASK;
}

static void route_groups(rounds *r, size_t task) {
    enum { AHEAD = 16 };
    size_t of_first = routing_tasks(&r->supplies[0]);
    uint8_t run = task >= of_first;
    supply *from = &r->supplies[run];
    size_t first = (task - run * of_first) * GROUPS_A_TASK, end = first + GROUPS_A_TASK;
    if (end > from->routes.count) end = from->routes.count;
    routing own = {.r = r};
    key_finder finder = {&r->sides[run], add_to_route, &own, NULL};
    for (size_t i = first; i < end; ++i) {
        if (i + AHEAD < end) prefetch_group(from->groups[i + AHEAD]);
        own.found = (route){.run = run};
        find_keys(&finder, from->groups[i]);
        from->routes.items[i] = own.found;
    }
}

static void note_gap(void *has_gaps, const warplog_gap *gap) {
    (void)gap;
    *(bool *)has_gaps = true;
}

static void end_side(side *run) {
    source_close_cursor(run->log, run->cursor);
    run->cursor = NULL;
}

static void refill(rounds *r, int run) {
    supply *from = &r->supplies[run];
    side *own = &r->sides[run];
    size_t count = cursor_next_groups(own->cursor, SIZE_MAX, GROUPS_A_SHARE * r->pairings.count,
                                      &from->groups);
    from->next = from->routes.count = 0;
    from->is_routed = false;
    if (!source_has(own->log, ARRAY_LENGTHEN(&from->routes, count)) || count) return;
    r->has_ended[run] = true;
    end_side(own);
    warplog_reader_gaps(own->log->reader, note_gap, &own->has_gaps);
}

// ---- Turns ----

// The run that has offered fewer records is behind, and goes next. So the order of all turns does
// not depend on where rounds end, which is where that run has no group at hand.
static void give_turns(rounds *r) {
    size_t next[2], count = 0, ends[2];
    uint64_t offered[2];
    for (int run = 0; run < 2; ++run) {
        const supply *from = &r->supplies[run];
        r->firsts[run] = next[run] = from->next;
        ends[run] = from->routes.count;
        offered[run] = r->has_ended[run] ? UINT64_MAX : from->offered_rows;
    }
    r->turns.count = 0;
    if (!source_has(r->sides->log, array_reserve(&r->turns.items, &r->turns.room, ends[0] + ends[1],
                                                 sizeof(route))))
        return;
    route *turns = r->turns.items;
    for (const route *first = r->supplies[0].routes.items, *second = r->supplies[1].routes.items;;
         ++count) {
        if (offered[0] <= offered[1] && next[0] < ends[0])
            offered[0] += (turns[count] = first[next[0]++]).rows;
        else if (offered[1] < offered[0] && next[1] < ends[1])
            offered[1] += (turns[count] = second[next[1]++]).rows;
        else
            break;
    }
    r->turns.count = count;
    for (int run = 0; run < 2; ++run) {
        r->supplies[run].next = next[run];
        r->supplies[run].offered_rows = offered[run];
    }
}

// ---- Pairing ----

typedef struct offering {
    rounds *r;
    size_t share;
    uint32_t turn;
} offering;

static void offer_if_own(void *context, const pairing_key *key, const warplog_group *group) {
    const offering *own = context;
    route taken = own->r->turns.items[own->turn];
    if (taken.shares == 1u << own->share || share_of(own->r, key) == own->share)
        pairing_offer(&own->r->pairings.items[own->share], taken.run, own->turn, key, group);
}

// A share's groups are listed some at a time, so that their memory can be asked for ahead.
static void offer_share(rounds *r, size_t share) {
    enum { AT_ONCE = 512 };
    offering own = {r, share, 0};
    key_finder finders[2] = {{&r->sides[0], offer_if_own, &own, NULL},
                             {&r->sides[1], offer_if_own, &own, NULL}};
    const route *routes = r->turns.items;
    size_t first = r->firsts[0], second = r->firsts[1];
    for (uint32_t turn = 0; turn < r->turns.count;) {
        const warplog_group *groups[AT_ONCE];
        uint32_t turns[AT_ONCE], places[AT_ONCE];
        size_t count = 0;
        for (; turn < r->turns.count && count < AT_ONCE; ++turn) {
            turns[count] = turn;
            places[count] = (uint32_t)(routes[turn].run ? second : first);
            first += !routes[turn].run;
            second += routes[turn].run;
            count += routes[turn].shares >> share & 1;
        }
        for (size_t i = 0; i < count; ++i)
            groups[i] = r->supplies[routes[turns[i]].run].groups[places[i]];
        for (size_t i = 0; i < count; ++i) {
            prefetch_records(groups, i, count);
            own.turn = turns[i];
            find_keys(&finders[routes[own.turn].run], groups[i]);
        }
    }
}

static void settle_share(rounds *r, size_t share) {
    pairing_settle(&r->pairings.items[share], &r->pairings);
}

static void finish_share(rounds *r, size_t share) {
    pairing_finish(&r->pairings.items[share]);
}

static void play_round(rounds *r) {
    supply *first = &r->supplies[0], *second = &r->supplies[1];
    size_t shares = r->pairings.count, unsettled = 0;
    run_tasks(r, route_groups, routing_tasks(first) + routing_tasks(second),
              unrouted_groups(first) + unrouted_groups(second));
    first->is_routed = second->is_routed = true;
    give_turns(r);
    run_tasks(r, offer_share, shares, r->turns.count);
    for (size_t i = 0; i < shares; ++i) unsettled += r->pairings.items[i].unsettled.count;
    run_tasks(r, settle_share, shares, unsettled);
    pairing_end_round(&r->pairings);
}

void pair_sides(side *sides, pairing_calls calls, void *const *contexts, size_t shares) {
    pairing pairings[MAX_SHARES];
    rounds r = {.sides = sides, .pairings = {pairings, shares, INT64_MIN}};
    for (size_t i = 0; i < shares; ++i) {
        pairings[i] = (pairing){
            .log = sides->log, .calls = calls, .context = contexts[i], .has_ended = r.has_ended};
        pairing_start(&pairings[i]);
    }
    while (!(r.has_ended[0] && r.has_ended[1]) && !has_failed(&r)) {
        for (int run = 0; run < 2; ++run)
            if (!r.has_ended[run] && r.supplies[run].next == r.supplies[run].routes.count)
                refill(&r, run);
        if (!has_failed(&r)) play_round(&r);
    }
    size_t waiting = 0;
    for (size_t i = 0; i < shares; ++i) waiting += pairings[i].queues.count;
    run_tasks(&r, finish_share, shares, waiting);
    thread_pool_end(&r.pool);
    for (int run = 0; run < 2; ++run) {
        end_side(&sides[run]);
        free(r.supplies[run].routes.items);
    }
    free(r.turns.items);
}
