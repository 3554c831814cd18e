// The index of streams' scopes, against a plain walk through every scope of random marks.
#include <string.h>

#include "file/format/scopes.h"
#include "format/reading.h"

enum { MOST_STREAMS = 200, DEVICES = 2, MOST_SCOPES = 1500, NONE = -1 };

static const char *const names[] = {"epoch", "step", "job"};

typedef struct plain_scope {
    int stream, parent, name;
    int64_t number, begin_ns, end_ns;
    uint64_t first_id, last_id;
} plain_scope;

// Streams are numbered in the order of their first marks.
static struct {
    uint64_t seed, launches;
    uint64_t stream_count, tick_ns, numbers, lag_ns, ends_in_8, odd_ids_in_64;
    bool shares_outermost;
    struct {
        int innermost;
        int32_t device;
        int64_t clock_ns;
        bool is_captured;
    } streams[MOST_STREAMS];
    int streams_seen, count;
    int64_t now_ns;
    plain_scope scopes[MOST_SCOPES];
    scope_set set;
} model;

static uint64_t below(uint64_t bound) {
    return random_below(&model.seed, bound);
}

static void start_model(uint64_t seed) {
    memset(&model, 0, sizeof model);
    model.seed = seed;
    model.set.most_bytes = SIZE_MAX;
    model.stream_count = 1 + below(MOST_STREAMS);
    model.tick_ns = 2 + below(4);
    model.numbers = below(2) ? 1 + below(2) : 1000;
    model.lag_ns = below(2) ? 1 : 500;
    model.ends_in_8 = 2 + below(7);
    model.odd_ids_in_64 = below(2) ? 0 : 1u << below(7);
    model.shares_outermost = below(2);
    bool has_graphs = below(2);
    for (int i = 0; i < MOST_STREAMS; ++i) {
        model.streams[i].innermost = NONE;
        model.streams[i].device = below(4) == 0;
        model.streams[i].is_captured = has_graphs && below(4) == 0;
    }
}

// Odd ids are missing, or start again as after a reset of the GPU.
static uint64_t next_id(void) {
    model.launches += 1 + below(3);
    if (below(64) >= model.odd_ids_in_64) return model.launches;
    return below(2) ? 0 : 1 + below(model.launches);
}

static void add_mark(int stream, bool begins) {
    int64_t time_ns = model.now_ns + (int64_t)below(model.lag_ns);
    int *innermost = &model.streams[stream].innermost;
    bool is_shared = model.shares_outermost && *innermost == NONE && below(200);
    int name = is_shared ? 0 : (int)below(COUNT_OF(names));
    log_note note = {begins ? WARPLOG_NOTE_SCOPE_BEGIN : WARPLOG_NOTE_SCOPE_END,
                     .device = model.streams[stream].device,
                     .time_ns = time_ns,
                     .number = is_shared ? 0 : (int64_t)below(model.numbers),
                     .stream = (uint64_t)stream |
                               (model.streams[stream].is_captured ? WLOG_STREAM_IS_CAPTURED : 0),
                     .name = names[name],
                     .launch = next_id()};
    assert_int_equal(scopes_take(&model.set, &note), WARPLOG_OK);
    if (time_ns < model.streams[stream].clock_ns) time_ns = model.streams[stream].clock_ns;
    model.streams[stream].clock_ns = time_ns;
    if (begins) {
        model.scopes[model.count] = (plain_scope){stream,  *innermost, name,        note.number,
                                                  time_ns, INT64_MAX,  note.launch, 0};
        *innermost = model.count++;
        return;
    }
    plain_scope *scope = &model.scopes[*innermost];
    scope->end_ns = time_ns;
    scope->last_id = note.launch;
    if (note.launch && note.launch < scope->first_id) scope->first_id = scope->last_id = 0;
    *innermost = scope->parent;
}

static void add_random_marks(void) {
    model.now_ns += (int64_t)below(model.tick_ns);
    int stream = (int)below(model.stream_count);
    if (stream >= model.streams_seen) stream = model.streams_seen++;
    bool begins = model.streams[stream].innermost == NONE || below(8) >= model.ends_in_8;
    add_mark(stream, begins);
    if (!begins || below(8) >= model.ends_in_8) return;
    model.now_ns += (int64_t)below(model.tick_ns);
    add_mark(stream, false);
}

// ---- The rules, with no shortcut ----

// Negative for a launch before the scope, and positive for one after it.
static int compare_launch(int scope, uint64_t launch) {
    const plain_scope *own = &model.scopes[scope];
    if (!own->first_id || !launch || launch >> 47) return 0;
    return launch < own->first_id ? -1 : own->last_id && launch > own->last_id;
}

// Where ids are odd, scopes of one stream that begin at the record's very time may be in no order,
// and then the rules do not say which is the last to have begun.
static bool find_innermost(const warplog_group *group, int innermost[MOST_STREAMS]) {
    bool has_later[MOST_STREAMS] = {0};
    for (int i = 0; i < MOST_STREAMS; ++i) innermost[i] = NONE;
    for (int i = 0; i < model.count; ++i) {
        const plain_scope *scope = &model.scopes[i];
        if (model.streams[scope->stream].device != group->batch->device) continue;
        bool has_begun =
            scope->begin_ns < group->time_ns ||
            (scope->begin_ns == group->time_ns && compare_launch(i, group->launch) >= 0);
        if (has_begun && has_later[scope->stream]) return false;
        if (has_begun) innermost[scope->stream] = i;
        has_later[scope->stream] = !has_begun;
    }
    for (int *at = innermost; at < innermost + MOST_STREAMS; ++at)
        while (*at != NONE && model.scopes[*at].end_ns < group->time_ns)
            *at = model.scopes[*at].parent;
    return true;
}

typedef struct verdict {
    int scopes[WARPLOG_MAX_SCOPES], count, streams;
    bool is_unknown;
} verdict;

static void add_stream(verdict *all, int innermost) {
    int own[WARPLOG_MAX_SCOPES], count = 0, kept = 0;
    for (int i = innermost; i != NONE && count < WARPLOG_MAX_SCOPES; i = model.scopes[i].parent)
        own[count++] = i;
    if (!count) return;
    if (!all->streams++) {
        memcpy(all->scopes, own, (size_t)count * sizeof *own);
        all->count = count;
        return;
    }
    for (int i = 0; i < all->count; ++i) {
        const plain_scope *scope = &model.scopes[all->scopes[i]];
        int j = 0;
        while (j < count && model.scopes[own[j]].name != scope->name) j += 1;
        if (j < count && model.scopes[own[j]].number == scope->number)
            all->scopes[kept++] = all->scopes[i];
    }
    all->is_unknown |= kept < all->count || kept < count;
    all->count = kept;
}

static verdict judge(const int innermost[MOST_STREAMS], uint64_t launch) {
    verdict graphs = {0}, streams = {0};
    for (int stream = 0; stream < MOST_STREAMS; ++stream) {
        int i = model.streams[stream].is_captured ? innermost[stream] : NONE;
        while (i != NONE && compare_launch(i, launch)) i = model.scopes[i].parent;
        add_stream(&graphs, i);
    }
    bool may_be_replayed = false;
    for (int stream = 0; stream < MOST_STREAMS; ++stream) {
        int i = innermost[stream];
        if (i == NONE || model.streams[stream].is_captured || compare_launch(i, launch) > 0)
            continue;
        may_be_replayed = true;
        if (!compare_launch(i, launch) || graphs.streams ||
            model.scopes[i].last_id == model.scopes[i].first_id + 1)
            add_stream(&streams, i);
    }
    for (int i = 0; i < streams.count && graphs.count < WARPLOG_MAX_SCOPES; ++i)
        graphs.scopes[graphs.count++] = streams.scopes[i];
    graphs.is_unknown |= streams.is_unknown || (may_be_replayed && !streams.streams);
    graphs.streams += streams.streams;
    return graphs;
}

static bool may_cover(const int innermost[MOST_STREAMS], uint64_t launch, int name, int64_t most) {
    for (int stream = 0; stream < MOST_STREAMS; ++stream)
        for (int i = innermost[stream]; i != NONE; i = model.scopes[i].parent)
            if (model.scopes[i].name == name && model.scopes[i].number <= most &&
                compare_launch(i, launch) <= 0)
                return true;
    return false;
}

// ---- Comparing ----

static struct { unsigned outside, alone, agreed, partly_known, unknown; } seen;

// Most records lie at or near a mark, in time and in launch.
static void compare_a_record(void) {
    const plain_scope *near = &model.scopes[below((uint64_t)model.count)];
    bool at_end = near->end_ns != INT64_MAX && below(2);
    warplog_batch batch = {.device = below(8) ? model.streams[near->stream].device
                                              : (int32_t)below(DEVICES + 1)};
    uint64_t launches[] = {(at_end ? near->last_id : near->first_id) + below(3) - 1,
                           near->first_id + 1, below(model.launches + 2), below(2) << 47};
    warplog_group group = {&batch, (at_end ? near->end_ns : near->begin_ns) + (int64_t)below(4) - 1,
                           .launch = launches[below(COUNT_OF(launches))]};
    int innermost[MOST_STREAMS];
    if (!find_innermost(&group, innermost)) return;
    verdict expected = judge(innermost, group.launch);

    const warplog_scope *found[WARPLOG_MAX_SCOPES];
    bool is_unknown;
    assert_int_equal(scopes_around(&model.set, &group, found, &is_unknown), expected.count);
    assert_int_equal(is_unknown, expected.is_unknown);
    for (int i = 0; i < expected.count; ++i)
        assert_int_equal(found[expected.count - 1 - i] - model.set.items, expected.scopes[i]);
    warplog_scope_range range = {names[near->name], {true, 0, near->number}};
    assert_int_equal(scopes_may_cover(&model.set, &group, &range),
                     may_cover(innermost, group.launch, near->name, near->number));

    seen.outside += !is_unknown && !expected.count;
    seen.alone += !is_unknown && expected.streams == 1;
    seen.agreed += !is_unknown && expected.streams > 2;
    seen.partly_known += is_unknown && expected.count;
    seen.unknown += is_unknown && !expected.count;
}

// The index is brought up to date after any number of marks, as when a live log is followed.
static void random_marks_give_the_answers_of_a_plain_walk(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 300; ++seed) {
        start_model(seed);
        uint64_t marks_a_load = 4u << below(9);
        while (model.count < MOST_SCOPES) {
            uint64_t marks = 1 + below(marks_a_load);
            for (uint64_t i = 0; i < marks && model.count < MOST_SCOPES; ++i) add_random_marks();
            compare_a_record();
            assert_int_equal(scopes_index(&model.set), WARPLOG_OK);
            assert_true(model.set.trees.count <= 11);
            for (uint64_t i = 0; i <= marks / 4; ++i) compare_a_record();
        }
        scopes_free(&model.set);
    }
    assert_true(seen.outside > 1000 && seen.alone > 1000 && seen.agreed > 1000 &&
                seen.partly_known > 1000 && seen.unknown > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_marks_give_the_answers_of_a_plain_walk)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
