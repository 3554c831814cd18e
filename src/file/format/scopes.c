// Pairs the marks of scopes, and finds the scopes around a record.
#include "scopes.h"

#include <stdlib.h>
#include <string.h>

#include "scope_index.h"

enum { SCOPE_BYTES = 80 };

// The scopes of one thread or stream, in order of beginning. They nest.
typedef struct scope_track {
    uint32_t *items;
    size_t count, room;
    uint32_t innermost_open;
    uint32_t stream; // its place in the set's
    int32_t device;
    int64_t last_ns; // of its marks
} scope_track;

static scope_track *find_or_add_track(scope_set *set, int32_t device, uint64_t owner) {
    uint64_t key[2] = {(uint64_t)device, owner};
    size_t known = set->tracks.count;
    set->tracks.value_bytes = sizeof(scope_track);
    scope_track *track = map_get(&set->tracks, key, sizeof key);
    if (set->tracks.count == known) return track;
    *track = (scope_track){
        .innermost_open = NO_SCOPE, .stream = NO_STREAM, .device = device, .last_ns = INT64_MIN};
    if (device == WARPLOG_HOST) return track;
    track->stream = (uint32_t)set->streams.count;
    return ARRAY_ADD(&set->streams, track) ? track : NULL;
}

warplog_status scopes_take(void *context, const log_note *note) {
    scope_set *set = context;
    size_t held_bytes = set->count * SCOPE_BYTES + set->tracks.held_bytes + set->names.held_bytes;
    if (held_bytes > set->most_bytes || set->count == NO_SCOPE)
        return warplog_fail(WARPLOG_UNSUPPORTED,
                            "the log claims over %zu scopes, too many for its size", set->count);
    uint64_t owner = note->device == WARPLOG_HOST ? note->thread : note->stream;
    scope_track *track = find_or_add_track(set, note->device, owner);
    if (!track) return no_memory();
    bool begins = note->kind == WARPLOG_NOTE_SCOPE_BEGIN;
    if (!begins && track->innermost_open == NO_SCOPE) return WARPLOG_OK;
    // Bisection needs marks in order, which a clock that was stepped back could upset.
    int64_t time_ns = note->time_ns + set->opened_ns;
    if (time_ns < track->last_ns) time_ns = track->last_ns;
    track->last_ns = time_ns;
    if (!begins) {
        scope_launches *marks = &set->launches.items[track->innermost_open];
        marks->end = note->launch;
        // Ids start again when the GPU is reset.
        if (marks->end && marks->end < marks->begin) *marks = (scope_launches){0, 0};
        set->items[track->innermost_open].end_ns = time_ns;
        track->innermost_open = set->parents.items[track->innermost_open];
        return WARPLOG_OK;
    }
    const void *name = map_get(&set->names, note->name, strlen(note->name));
    if (!name) return no_memory();
    uint32_t number = (uint32_t)set->count;
    warplog_scope scope = {
        map_key(&set->names, name, NULL), note->number, time_ns, INT64_MAX, owner, note->device, 0};
    if (!ARRAY_ADD(set, scope) || !ARRAY_ADD(&set->parents, track->innermost_open) ||
        !ARRAY_ADD(&set->launches, (scope_launches){note->launch, 0}) ||
        !ARRAY_ADD(&set->stream_of, track->stream) || !ARRAY_ADD(track, number))
        return no_memory();
    set->has_captured |= is_captured(set, number);
    track->innermost_open = number;
    return WARPLOG_OK;
}

// ---- Which scopes a record is in ----
//
// A kernel does not know its stream. But grid ids rise in the order of the host's launches, so a
// kernel in a stream's scope has an id between those of the marks, and runs between their times.
// A graph's kernels keep the ids of its instantiation, and its launch takes none.

// Kernels that were launched by a kernel have ids from here on, in no order with the host's.
#define FIRST_CHILD_LAUNCH (UINT64_C(1) << 47)

typedef enum launch_order { LAUNCHED_BEFORE, LAUNCHED_WITHIN, LAUNCHED_AFTER } launch_order;

static bool is_ordered(uint64_t launch) {
    return launch && launch < FIRST_CHILD_LAUNCH;
}

// Where ids cannot tell, time alone does.
static launch_order order_of_launch(scope_launches marks, uint64_t launch) {
    if (!marks.begin || !is_ordered(launch)) return LAUNCHED_WITHIN;
    if (launch < marks.begin) return LAUNCHED_BEFORE;
    return marks.end && launch > marks.end ? LAUNCHED_AFTER : LAUNCHED_WITHIN;
}

// A coarse clock can give a record the time of the next scope's beginning.
static bool has_begun(const scope_set *set, uint32_t scope, const warplog_group *group) {
    int64_t begin_ns = set->items[scope].begin_ns;
    if (begin_ns != group->time_ns) return begin_ns < group->time_ns;
    return order_of_launch(set->launches.items[scope], group->launch) != LAUNCHED_BEFORE;
}

static uint32_t innermost_at(const scope_set *set, const scope_track *track,
                             const warplog_group *group) {
    int64_t time_ns = group->time_ns;
    if (time_ns > track->last_ns && track->innermost_open == NO_SCOPE) return NO_SCOPE;
    size_t low = 0, high = track->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (has_begun(set, track->items[middle], group))
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t i = low ? track->items[low - 1] : NO_SCOPE;
    while (i != NO_SCOPE && set->items[i].end_ns < time_ns) i = set->parents.items[i];
    return i;
}

// One group's search through the streams.
typedef struct group_search group_search;
struct group_search {
    stream_search streams;
    const warplog_group *group;
    // Turns a stream's innermost scope at the group's time into the one that counts, or NO_SCOPE.
    uint32_t (*choose)(const group_search *search, uint32_t innermost);
    const warplog_scope_range *range; // for choose_in_range
    uint32_t found;
    agreement *all;
};

static launch_order order_in(const group_search *search, uint32_t scope) {
    return order_of_launch(search->streams.set->launches.items[scope], search->group->launch);
}

// A kernel on another branch of the graph is in the scopes around the fork.
static uint32_t choose_in_graph(const group_search *search, uint32_t i) {
    const scope_set *set = search->streams.set;
    if (!is_captured(set, i)) return NO_SCOPE;
    while (i != NO_SCOPE && order_in(search, i) != LAUNCHED_WITHIN) i = set->parents.items[i];
    return i;
}

// A kernel that was launched before a scope began is in it only as part of a graph.
static uint32_t choose_for_replay(const group_search *search, uint32_t i) {
    return is_captured(search->streams.set, i) || order_in(search, i) == LAUNCHED_AFTER ? NO_SCOPE
                                                                                        : i;
}

// With no other sign of a graph, the kernel is taken for a graph's if the scope holds nothing else.
static uint32_t choose_for_launch(const group_search *search, uint32_t i) {
    bool is_sure = order_in(search, i) == LAUNCHED_WITHIN ||
                   holds_only_graphs(search->streams.set->launches.items[i]);
    return is_sure ? choose_for_replay(search, i) : NO_SCOPE;
}

static uint32_t choose_in_range(const group_search *search, uint32_t i) {
    const scope_set *set = search->streams.set;
    while (i != NO_SCOPE && (order_in(search, i) == LAUNCHED_AFTER ||
                             !scope_is_in_range(&set->items[i], search->range)))
        i = set->parents.items[i];
    return i;
}

// The search's box must overlap every scope that `choose` can give.
static group_search search_for(const scope_set *set, const warplog_group *group,
                               uint32_t (*choose)(const group_search *, uint32_t)) {
    int32_t device = group->batch->device;
    scope_box box = {{scope_kind(device, choose == choose_in_graph),
                      scope_kind(device, choose == choose_in_graph || choose == choose_in_range)},
                     {group->time_ns, group->time_ns},
                     {0, INT64_MAX}};
    if (is_ordered(group->launch)) {
        box.launches.low = (int64_t)group->launch;
        if (choose == choose_in_graph || choose == choose_for_launch)
            box.launches.high = box.launches.low;
    }
    return (group_search){
        {set, box, .end_stream = (uint32_t)set->streams.count}, group, choose, .found = NO_SCOPE};
}

static uint32_t chosen_on(const group_search *search, uint32_t stream) {
    const scope_set *set = search->streams.set;
    const scope_track *track = set->streams.items[stream];
    if (track->device != search->group->batch->device) return NO_SCOPE;
    uint32_t innermost = innermost_at(set, track, search->group);
    return innermost == NO_SCOPE ? NO_SCOPE : search->choose(search, innermost);
}

static void take_if_first(stream_search *streams, uint32_t stream) {
    group_search *search = (group_search *)streams;
    uint32_t scope = chosen_on(search, stream);
    if (scope == NO_SCOPE) return;
    search->found = scope;
    streams->end_stream = stream;
}

// Leaves the first stream that has a chosen scope in `end_stream`, and that scope in `found`.
static bool find_first(group_search *search) {
    search->streams.visit = take_if_first;
    scope_index_search(&search->streams);
    return search->found != NO_SCOPE;
}

static void agree_with(stream_search *streams, uint32_t stream) {
    group_search *search = (group_search *)streams;
    agreement *all = search->all;
    scope_list own;
    list_outwards(streams->set, chosen_on(search, stream), &own);
    if (!own.count) return;
    size_t kept = 0;
    for (size_t i = 0; i < all->common.count; ++i)
        if (has_equal(&own, all->common.items[i])) all->common.items[kept++] = all->common.items[i];
    all->is_disputed |= kept < all->common.count || kept < own.count;
    all->common.count = kept;
}

// The scopes are the first stream's. The others only strike some out, so their order is free.
static void find_agreement(group_search search, agreement *all) {
    if (!find_first(&search)) return;
    stream_search *streams = &search.streams;
    list_outwards(streams->set, search.found, &all->common);
    all->has_stream = true;
    streams->first_stream = streams->end_stream + 1;
    streams->end_stream = (uint32_t)streams->set->streams.count;
    streams->visit = agree_with;
    streams->so_far = search.all = all;
    scope_index_search(streams);
}

static void find_in_streams(const scope_set *set, const warplog_group *group, bool is_in_graph,
                            agreement *streams) {
    find_agreement(search_for(set, group, is_in_graph ? choose_for_replay : choose_for_launch),
                   streams);
    if (streams->has_stream || is_in_graph) return;
    group_search replay = search_for(set, group, choose_for_replay);
    streams->is_disputed = find_first(&replay);
}

size_t scopes_around(const scope_set *set, const warplog_group *group,
                     const warplog_scope *found[WARPLOG_MAX_SCOPES], bool *is_unknown) {
    agreement inner, outer; // their lists are too long to clear for each group
    inner.common.count = outer.common.count = 0;
    inner.has_stream = inner.is_disputed = outer.has_stream = outer.is_disputed = false;
    if (group->batch->device == WARPLOG_HOST) {
        uint64_t key[2] = {(uint64_t)WARPLOG_HOST, group->block_x};
        const scope_track *track = map_find(&set->tracks, key, sizeof key);
        if (track) list_outwards(set, innermost_at(set, track, group), &inner.common);
    } else {
        if (set->has_captured) find_agreement(search_for(set, group, choose_in_graph), &inner);
        find_in_streams(set, group, inner.has_stream, &outer);
    }
    *is_unknown = inner.is_disputed || outer.is_disputed;
    size_t count = 0, room = WARPLOG_MAX_SCOPES - inner.common.count;
    for (size_t i = outer.common.count < room ? outer.common.count : room; i--;)
        found[count++] = outer.common.items[i];
    for (size_t i = inner.common.count; i--;) found[count++] = inner.common.items[i];
    return count;
}

bool scope_is_in_range(const warplog_scope *scope, const warplog_scope_range *range) {
    warplog_range numbers = range->numbers;
    return (!numbers.set || (numbers.first <= scope->number && scope->number <= numbers.last)) &&
           !strcmp(scope->name, range->name);
}

bool scopes_may_cover(const scope_set *set, const warplog_group *group,
                      const warplog_scope_range *range) {
    group_search search = search_for(set, group, choose_in_range);
    search.range = range;
    return find_first(&search);
}

// ---- Marks again ----

static log_note mark_of(const scope_set *set, uint32_t number, bool begins) {
    const warplog_scope *scope = &set->items[number];
    scope_launches marks = set->launches.items[number];
    bool on_host = scope->device == WARPLOG_HOST;
    return (log_note){.kind = begins ? WARPLOG_NOTE_SCOPE_BEGIN : WARPLOG_NOTE_SCOPE_END,
                      .device = scope->device,
                      .thread = on_host ? (uint32_t)scope->owner : 0,
                      .time_ns = (begins ? scope->begin_ns : scope->end_ns) - set->opened_ns,
                      .number = scope->number,
                      .stream = on_host ? 0 : scope->owner,
                      .name = scope->name,
                      .launch = begins ? marks.begin : marks.end};
}

warplog_status scopes_cut(scope_set *set, int64_t time_ns) {
    warplog_status status = WARPLOG_OK;
    for (; set->first_uncut < set->count && !status; ++set->first_uncut) {
        if (set->items[set->first_uncut].end_ns != INT64_MAX) continue;
        // Each of these ends its owner's innermost, until the outermost is gone.
        log_note end = mark_of(set, (uint32_t)set->first_uncut, true);
        end.kind = WARPLOG_NOTE_SCOPE_END;
        end.time_ns = time_ns - 1;
        end.launch = 0;
        while (!status && set->items[set->first_uncut].end_ns == INT64_MAX)
            status = scopes_take(set, &end);
        set->was_cut = true;
    }
    return status;
}

static warplog_status replay_track(const scope_set *set, const scope_track *track, int64_t since_ns,
                                   note_taker *take, void *context) {
    warplog_status status = WARPLOG_OK;
    uint32_t open = NO_SCOPE;
    for (size_t i = 0; i <= track->count && !status; ++i) {
        uint32_t next = i < track->count ? track->items[i] : NO_SCOPE;
        if (next != NO_SCOPE && set->items[next].end_ns < since_ns) continue;
        uint32_t stays_open = next != NO_SCOPE ? set->parents.items[next] : track->innermost_open;
        for (; open != stays_open && !status; open = set->parents.items[open]) {
            log_note end = mark_of(set, open, false);
            status = take(context, &end);
        }
        if (next == NO_SCOPE || status) break;
        log_note begin = mark_of(set, open = next, true);
        status = take(context, &begin);
    }
    return status;
}

warplog_status scopes_replay(const scope_set *set, int64_t since_ns, note_taker *take,
                             void *context) {
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < set->tracks.count && !status; ++i)
        status = replay_track(set, set->tracks.values[i], since_ns, take, context);
    return status;
}

void scopes_free(scope_set *set) {
    EACH_VALUE (scope_track, track, &set->tracks) free(track->items);
    map_free(&set->tracks);
    map_free(&set->names);
    free(set->items);
    free(set->parents.items);
    free(set->launches.items);
    free(set->streams.items);
    free(set->stream_of.items);
    scopes_drop_index(set);
    free(set->trees.items);
    *set = (scope_set){0};
}
