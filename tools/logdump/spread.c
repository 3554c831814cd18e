// Follows NaNs and infinities through the containers' operations, by the memory that holds them:
// where each was born, what it passed through, and where it vanished.
#include "findings.h"
#include "operation.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TRAILS = 1000, MAX_STOPS = 12, MAX_STAINS = 256, CACHE_SLOTS = 1 << 15 };

// An operation, as the first that its call made and its own number.
typedef struct mention {
    const operation *like; // NULL for none
    uint64_t sequence;
} mention;

typedef struct trail {
    finding *found;
    const operation *start;
    struct stop {
        mention first;
        uint64_t count;
    } stops[MAX_STOPS];
    size_t stop_count;
    uint64_t spread_count;
    mention vanished;
    bool overwritten; // it vanished by being written over, not by being read to no effect
    uint32_t rank_count;
} trail;

// Memory that holds something not finite.
typedef struct stain {
    uint64_t address, bytes, name_hash, inf_count;
    int64_t first_bad;
    trail *source;
} stain;

typedef struct rank_state {
    stain *stains; // oldest first
    size_t stain_count;
    mention previous;
    trail *previous_trail; // of the previous operation's output
    bool previous_left_device, previous_was_watch;
} rank_state;

typedef struct tracker {
    operation_layout **layouts;
    diagnosis *result;
    rank_state *ranks;
    map calls, call_counts, trails, trail_ranks;
    trail excused; // stands for the infinities that --allow-inf allows
    struct {
        uint64_t key;
        mention by;
    } clean[CACHE_SLOTS]; // where a buffer was last seen clean
    struct {
        uint64_t key, count;
    } replays[CACHE_SLOTS];
} tracker;

// The operation at hand.
typedef struct step {
    const warplog_record *record;
    rank_state *rank;
    operation op;
    mention self;
    uint64_t occurrence, replay;
} step;

#define HASH(...) hash_bytes((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t name_hash(const operand *of) {
    return hash_bytes(of->name, strlen(of->name));
}

static operation recall(mention of) {
    operation op = *of.like;
    op.sequence = of.sequence;
    return op;
}

static void put_mention(warplog_text *text, mention of) {
    operation op = recall(of);
    put_operation(text, &op);
}

// Opens an object, which the caller closes.
static void put_mention_json(warplog_text *text, mention of) {
    operation op = recall(of);
    put(text, "{");
    put_operation_members(text, &op);
    put_string_member(text, "operand", op.output.name);
}

static void identify(tracker *t, step *s) {
    const warplog_batch *batch = s->record->batch;
    struct {
        call call;
        uint64_t context, inputs;
    } key = {s->op.call, s->op.context, 0};
    for (size_t i = 0; i < s->op.input_count; ++i)
        key.inputs = HASH(key.inputs, name_hash(&s->op.inputs[i]));
    operation *like = map_get(&t->calls, &key, sizeof key);
    if (!*like->call.op) *like = s->op;
    s->self = (mention){like, s->op.sequence};
    uint64_t own[] = {(uintptr_t)like, batch->file->index};
    s->occurrence = ++*(uint64_t *)map_get(&t->call_counts, own, sizeof own);
    // Only the replays of a graph share a launch.
    uint64_t launch = HASH(own[0], own[1], s->record->group->launch), slot = launch % CACHE_SLOTS;
    if (t->replays[slot].key != launch) t->replays[slot].count = 0;
    t->replays[slot].key = launch;
    s->replay = batch->device == WARPLOG_HOST ? 0 : ++t->replays[slot].count;
}

// ---- Stains ----

static bool overlaps(const stain *mark, const operand *of) {
    return of->bytes && mark->address < of->address + of->bytes &&
           of->address < mark->address + mark->bytes;
}

static bool is_inside(const stain *mark, const operand *of) {
    return of->bytes && mark->address >= of->address &&
           mark->address + mark->bytes <= of->address + of->bytes;
}

static trail *source_of(const rank_state *rank, const operand *of, bool by_name) {
    for (size_t i = rank->stain_count; i--;)
        if (overlaps(&rank->stains[i], of) &&
            (!by_name || rank->stains[i].name_hash == name_hash(of)))
            return rank->stains[i].source;
    return NULL;
}

// Removes the stains inside an operand, and gives the source of the last.
static trail *wipe(rank_state *rank, const operand *of) {
    trail *wiped = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < rank->stain_count; ++i) {
        if (is_inside(&rank->stains[i], of))
            wiped = rank->stains[i].source;
        else
            rank->stains[kept++] = rank->stains[i];
    }
    rank->stain_count = kept;
    return wiped;
}

static void add_stain(rank_state *rank, const operand *of, trail *from) {
    wipe(rank, of);
    if (!of->bytes) return;
    if (!rank->stains) rank->stains = allocate(MAX_STAINS, sizeof *rank->stains);
    if (rank->stain_count == MAX_STAINS)
        memmove(rank->stains, rank->stains + 1, --rank->stain_count * sizeof *rank->stains);
    rank->stains[rank->stain_count++] =
        (stain){of->address, of->bytes, name_hash(of), of->inf_count, of->first_bad, from};
}

static bool is_anywhere(const rank_state *rank, const trail *of) {
    for (size_t i = 0; i < rank->stain_count; ++i)
        if (rank->stains[i].source == of) return true;
    return false;
}

static uint64_t buffer_key(const step *s, const operand *of) {
    return HASH(s->record->batch->file->index, of->address, name_hash(of));
}

static trail *see_clean(tracker *t, const step *s, const operand *of) {
    uint64_t key = buffer_key(s, of);
    if (!of->bytes) return NULL;
    t->clean[key % CACHE_SLOTS].key = key;
    t->clean[key % CACHE_SLOTS].by = s->self;
    return wipe(s->rank, of);
}

// ---- Births ----

static const char *word_for(double value) {
    return isnan(value) ? "NaN" : value < 0 ? "-Inf" : "Inf";
}

static void put_element(warplog_text *text, const operand *of, int64_t index) {
    put(text, of->name);
    if (index < 0 || of->rows * of->cols <= 1 || !of->cols) return;
    if (of->cols == 1)
        put_format(text, "[%" PRId64 "]", index);
    else
        put_format(text, "[%" PRIu64 "][%" PRIu64 "]", (uint64_t)index / of->cols,
                   (uint64_t)index % of->cols);
}

static void add_census(finding *found, const operand *of) {
    warplog_text words = {0};
    put_format(&words, "%s holds ", of->name);
    if (of->nan_count) put_count(&words, of->nan_count, "NaN");
    if (of->inf_count)
        put_format(&words, "%s%" PRIu64 " Inf", of->nan_count ? " and " : "", of->inf_count);
    put(&words, " in "), put_count(&words, of->rows * of->cols, "element");
    add_detail(found, &words);
    put_integer_member(&found->members, "nan_count", (int64_t)of->nan_count);
    put_integer_member(&found->members, "inf_count", (int64_t)of->inf_count);
}

static void describe_birth(finding *found, const operation *op) {
    put_format(&found->message, "%s born in ", op->has_value ? word_for(op->value) : "NaN or Inf");
    put_operation(&found->message, op);
    put(&found->message, ": ");
    put_element(&found->message, &op->output, op->index);
    put_string_member(&found->members, "origin", "operation");
    put_double_member(&found->members, "value", op->value);
    put(&found->members, ",\"inputs\":[");
    for (size_t i = 0; i < op->from_count; ++i) {
        put_format(&found->message, "%s%s = ", i ? ", " : " from ", op->inputs[i].name);
        put_double(&found->message, op->from[i], WARPLOG_STYLE_TEXT);
        put(&found->members, i ? ",{" : "{");
        put_string_member(&found->members, "name", op->inputs[i].name);
        put_double_member(&found->members, "value", op->from[i]);
        put(&found->members, "}");
    }
    put(&found->members, "]");
}

static bool may_miss_operations(const source *log) {
    warplog_totals totals = warplog_reader_totals(log->reader);
    return totals.lost || totals.let_go || totals.suppressed || totals.damaged_bytes ||
           has_record_filters(log->given);
}

static void describe_arrival(const tracker *t, finding *found, const step *s, const operand *bad) {
    uint64_t key = buffer_key(s, bad);
    bool watched = operation_is_watch(&s->op);
    bool was_seen = !watched && t->clean[key % CACHE_SLOTS].key == key;
    mention after = was_seen ? t->clean[key % CACHE_SLOTS].by : s->rank->previous;
    put_format(&found->message, "%s in ",
               bad->nan_count && bad->inf_count ? "NaN or Inf"
               : bad->nan_count                 ? "NaN"
                                                : "Inf");
    put_element(&found->message, bad, bad->first_bad);
    put(&found->message,
        watched ? " was first seen by "
        : may_miss_operations(t->result->log)
            ? " came from outside the containers or from an operation that is left out, before "
            : " came from outside the containers, before ");
    put_operation(&found->message, &s->op);
    put_string_member(&found->members, "origin", "outside");
    if (!after.like) return;
    put(&found->message, watched ? "; it was made after " : ", and after ");
    put_mention(&found->message, after);
    put_key(&found->members, "after");
    put_mention_json(&found->members, after);
    put(&found->members, "}");
}

static void describe_start(tracker *t, finding *found, const step *s, const operand *bad,
                           bool from_outside) {
    warplog_text words = {0};
    restart_finding(t->result, found, "not_finite", s->record);
    found->noun = "time", found->sequence = s->op.sequence, found->from_outside = from_outside;
    if (warplog_reader_file_count(t->result->log->reader) > 1)
        put_format(&found->message, "rank %u: ", s->record->batch->file->rank);
    put_operation_members(&found->members, &s->op);
    put_string_member(&found->members, "operand", bad->name);
    put_integer_member(&found->members, "index", from_outside ? bad->first_bad : s->op.index);
    put_integer_member(&found->members, "occurrence", (int64_t)s->occurrence);
    if (from_outside)
        describe_arrival(t, found, s, bad);
    else
        describe_birth(found, &s->op);
    if (s->replay > 1) {
        put_format(&words, "in replay %" PRIu64 " of its graph, counting from 1", s->replay);
        put_integer_member(&found->members, "replay", (int64_t)s->replay);
    } else if (s->occurrence > 1) {
        put_format(&words, "in run %" PRIu64 " of that call, counting from 1", s->occurrence);
    }
    if (words.length) add_detail(found, &words);
    add_census(found, bad);
}

static trail *start_trail(tracker *t, const step *s, const operand *bad, bool from_outside) {
    uint64_t key[] = {UINT64_MAX, (uintptr_t)s->self.like, name_hash(bad), from_outside};
    if (t->trails.count == MAX_TRAILS && !map_find(&t->trails, key, sizeof key)) {
        t->result->unlisted += 1;
        return &t->excused;
    }
    trail *started = map_get(&t->trails, key, sizeof key);
    started->start = s->self.like;
    finding *found = started->found = map_get(&t->result->findings, key, sizeof key);
    if (!found->count++ ||
        precedes_on_other_host(t->result->log->reader, found, moment_of(s->record), s->op.sequence))
        describe_start(t, found, s, bad, from_outside);
    uint64_t in_rank[] = {(uintptr_t)started, s->record->batch->file->index};
    started->rank_count += !map_find(&t->trail_ranks, in_rank, sizeof in_rank);
    map_get(&t->trail_ranks, in_rank, sizeof in_rank);
    return started;
}

// ---- Following ----

static void add_stop(trail *of, const step *s) {
    size_t i = 0;
    while (i < of->stop_count && of->stops[i].first.like != s->self.like) ++i;
    of->spread_count += 1;
    if (i == MAX_STOPS) return;
    if (i == of->stop_count) of->stops[of->stop_count++].first = s->self;
    of->stops[i].count += 1;
}

static void vanish(trail *of, const step *s, bool overwritten) {
    if (of->vanished.like) return;
    of->vanished = s->self;
    of->overwritten = overwritten;
}

static bool is_allowed(const tracker *t, const operand *of) {
    return !of->nan_count && allows_inf(t->result, of->name);
}

// Whether a buffer's infinities are others than those that it was last seen with.
static bool has_other_infinities(const rank_state *rank, const operand *of) {
    for (const stain *mark = rank->stains; mark && mark < rank->stains + rank->stain_count; ++mark)
        if (mark->address == of->address && mark->bytes == of->bytes)
            return mark->inf_count != of->inf_count || mark->first_bad != of->first_bad;
    return false;
}

static bool is_among(const operation *op, const char *names) {
    char word[sizeof op->call.op + 2];
    snprintf(word, sizeof word, " %s ", op->call.op);
    return strstr(names, word);
}

// Whether an operation that goes element by element put out more infinities than it took in.
static bool adds_infinities(const operation *op) {
    uint64_t taken = 0;
    for (const operand *input = op->inputs; input < op->inputs + op->input_count; ++input) {
        if (input->inf_count && (input->rows != op->output.rows || input->cols != op->output.cols))
            return false;
        taken += input->inf_count;
    }
    return op->output.inf_count > taken && !is_among(op, " spmv cg ");
}

// The trail that a bad input belongs to, which may start here.
static trail *trace_input(tracker *t, const step *s, const operand *input) {
    trail *from = input->bytes                    ? source_of(s->rank, input, false)
                  : s->rank->previous_left_device ? s->rank->previous_trail
                                                  : NULL;
    if (from == &t->excused && (input->nan_count || has_other_infinities(s->rank, input)))
        from = NULL;
    if (from) return from;
    from = is_allowed(t, input) ? &t->excused : start_trail(t, s, input, true);
    add_stain(s->rank, input, from);
    return from;
}

// Watches in a row are taken for a chain, such as a model's layers, whose links are not logged.
static trail *trace_watched(tracker *t, const step *s) {
    const operand *watched = &s->op.output;
    if (is_allowed(t, watched)) return &t->excused;
    trail *from = source_of(s->rank, watched, s->rank->previous_was_watch);
    if (!from || from == &t->excused || from->start == s->self.like) from = s->rank->previous_trail;
    if (!from || from == &t->excused) return start_trail(t, s, watched, true);
    add_stop(from, s);
    return from;
}

static trail *trace_operation(tracker *t, const step *s) {
    const operand *output = &s->op.output;
    trail *from = NULL, *seen[OPERATION_MAX_INPUTS] = {0};
    for (size_t i = 0; i < s->op.input_count; ++i) {
        if (!operand_is_bad(&s->op.inputs[i])) {
            see_clean(t, s, &s->op.inputs[i]);
            continue;
        }
        trail *own = seen[i] = trace_input(t, s, &s->op.inputs[i]);
        if (!from || from == &t->excused) from = own;
        if (!operand_is_bad(output))
            vanish(own, s, false);
        else if (!i || (own != seen[0] && own != seen[i - 1]))
            add_stop(own, s);
    }
    if (!operand_is_bad(output)) return NULL;
    // A result that went to a host variable can come back as a factor, which has no operand.
    if (!from && s->rank->previous_left_device && s->rank->previous_trail != &t->excused &&
        is_among(&s->op, " axpby add_scaled subtract_scaled spmv ") &&
        (from = s->rank->previous_trail))
        add_stop(from, s);
    if (from && (from != &t->excused || (!output->nan_count && !adds_infinities(&s->op))))
        return from;
    if (is_allowed(t, output)) return &t->excused;
    step birth = *s;
    // The record holds the first bad element, which may be an excused one rather than the new one.
    for (size_t i = 0; from && !isnan(s->op.value) && i < s->op.from_count; ++i)
        if (isinf(s->op.from[i]))
            birth.op.has_value = false, birth.op.index = -1, birth.op.from_count = 0;
    return start_trail(t, &birth, output, false);
}

static void follow(tracker *t, const warplog_record *record) {
    step s = {.record = record, .rank = &t->ranks[record->batch->file->index]};
    operation_read(t->layouts[record->batch->site_index], record, &s.op);
    identify(t, &s);
    const operand *output = &s.op.output;
    bool watched = operation_is_watch(&s.op);
    trail *from = !watched                 ? trace_operation(t, &s)
                  : operand_is_bad(output) ? trace_watched(t, &s)
                                           : NULL;
    if (from) {
        add_stain(s.rank, output, from);
    } else {
        trail *wiped = see_clean(t, &s, output);
        if (wiped && !watched && !is_anywhere(s.rank, wiped)) vanish(wiped, &s, true);
    }
    s.rank->previous = s.self;
    s.rank->previous_trail = from;
    s.rank->previous_left_device = !output->bytes;
    s.rank->previous_was_watch = watched;
}

static void describe_trail(void *value) {
    trail *of = value;
    finding *found = of->found;
    warplog_text words = {0};
    uint64_t unlisted = of->spread_count;
    put_format(&found->members, ",\"ranks\":%u,\"spread_count\":%" PRIu64 ",\"spread\":[",
               of->rank_count, of->spread_count);
    if (of->rank_count > 1) {
        put_format(&words, "seen there in %u ranks", of->rank_count);
        add_detail(found, &words);
    }
    for (const struct stop *each = of->stops; each < of->stops + of->stop_count; ++each) {
        put(&words, "spread through ");
        put_mention(&words, each->first);
        if (each->count > 1) put_format(&words, " (%" PRIu64 " times)", each->count);
        add_detail(found, &words);
        put_comma(&found->members);
        put_mention_json(&found->members, each->first);
        put_format(&found->members, ",\"count\":%" PRIu64 "}", each->count);
        unlisted -= each->count;
    }
    put(&found->members, "]");
    if (unlisted) {
        put(&words, "and through "), put_count(&words, unlisted, "more operation");
        add_detail(found, &words);
    }
    if (!of->vanished.like) return;
    put(&words, "vanished in ");
    put_mention(&words, of->vanished);
    put(&words, of->overwritten ? ", which wrote over it" : ", whose output is finite");
    add_detail(found, &words);
    put_key(&found->members, "vanished");
    put_mention_json(&found->members, of->vanished);
    put_format(&found->members, ",\"how\":\"%s\"}", of->overwritten ? "overwritten" : "swallowed");
}

void follow_operations(diagnosis *result) {
    const warplog_reader *reader = result->log->reader;
    tracker *t = allocate(1, sizeof *t);
    t->layouts = operation_layouts(reader);
    t->result = result;
    t->ranks = allocate(warplog_reader_file_count(reader), sizeof *t->ranks);
    t->calls = MAP_OF(operation), t->call_counts = MAP_OF(uint64_t);
    t->trails = MAP_OF(trail), t->trail_ranks = MAP_OF(bool);
    warplog_cursor *cursor = source_cursor(result->log, plan_operations, t);
    for (warplog_record record; warplog_cursor_next(cursor, &record);) follow(t, &record);
    source_close_cursor(cursor);
    map_clear(&t->trails, describe_trail);
    map_clear(&t->calls, NULL), map_clear(&t->call_counts, NULL), map_clear(&t->trail_ranks, NULL);
    EACH_FILE (file, reader) free(t->ranks[file->index].stains);
    free_operation_layouts(t->layouts, reader);
    free(t->ranks), free(t);
}
