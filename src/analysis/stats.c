// warplog_stats: a histogram of each number of each event, and spans' percentiles, in groups if
// asked.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"
#include "base/nearest.h"
#include "base/traps.h"
#include "durations.h"
#include "histogram.h"
#include "query/source.h"

enum { MAX_HISTOGRAMS = 1 << 22, KEY_BYTES = 256 };

typedef enum grouping { BY_NOTHING, BY_BLOCK, BY_LAUNCH, BY_RANK, BY_FIELD, BY_SCOPE } grouping;

// Sites of one event share a histogram where their parts agree in name and type.
typedef struct event_plan {
    const char *name;
    ARRAY_OF(const field_part *) series;
} event_plan;

typedef struct site_plan {
    event_plan *event; // NULL if the site is left out
    field_part *parts; // those that are counted; their `use` is the number of their series
    uint64_t fields;
    uint32_t key_field;
    scalar key; // for BY_FIELD; it has no type if the site lacks it
    const warplog_field *key_as;
    span_fields span;
} site_plan;

// Only the first `length` bytes count.
typedef struct group_key {
    const event_plan *event;
    const warplog_field *field; // one for each kind and size; NULL for no key
    uint64_t length;
    char bytes[KEY_BYTES];
} group_key;

typedef struct record_group {
    warplog_stats_group shown;
    const group_key *key;
    histogram *histograms;
    durations *spans; // NULL until it has one
} record_group;

typedef struct counter {
    warplog_stats_result shown;
    warplog_source *log;
    arena memory;
    grouping by;
    map events, key_fields;
    site_plan *sites;
    map *groups; // one table a thread
    unsigned threads;
    atomic_size_t histogram_count;
    warplog_field_stats described;
} counter;

static const warplog_type number_type = {"long long", WARPLOG_KIND_SIGNED, 8, 8, 1, 0, NULL};
static const warplog_field number_field = {.name = "", .type = &number_type};

// ---- Planning ----

static size_t series_of(counter *s, event_plan *event, const field_part *wanted) {
    for (size_t i = 0; i < event->series.count; ++i) {
        const field_part *known = event->series.items[i];
        if (strcmp(known->name, wanted->name) == 0 && known->type->kind == wanted->type->kind &&
            warplog_scalar_bytes(known->type) == warplog_scalar_bytes(wanted->type))
            return i;
    }
    source_has(s->log, ARRAY_ADD(&event->series, wanted));
    return event->series.count - 1;
}

typedef struct key_search {
    counter *s;
    site_plan *plan;
    nearest names;
    warplog_text path;
    size_t visits_left;
} key_search;

static bool look_for_key(void *context, const scalar *candidate) {
    key_search *search = context;
    search->path.length = 0;
    put_path(&search->path, candidate->path, NULL);
    nearest_offer(&search->names, warplog_text_terminate(&search->path));
    if (strcmp(warplog_text_terminate(&search->path), search->names.typed) != 0)
        return --search->visits_left;
    size_t shape[] = {candidate->type->kind, warplog_scalar_bytes(candidate->type),
                      candidate->is_text};
    struct {
        warplog_field field;
        warplog_type type;
    } *shared = source_needs(search->s->log, map_get(&search->s->key_fields, shape, sizeof shape));
    if (!shared) return false;
    shared->type = (warplog_type){candidate->type->name, shape[0], shape[1], 1, 1, 0, NULL};
    shared->field = (warplog_field){.name = "", .type = &shared->type, .rank = candidate->is_text};
    search->plan->key = *candidate;
    search->plan->key_as = &shared->field;
    return false;
}

static bool find_key(const warplog_site *site, site_plan *plan, key_search *search) {
    search->plan = plan;
    for (uint32_t i = 0; i < site->field_count && !plan->key.type; ++i) {
        const warplog_field *field = &site->fields[i];
        search->visits_left = 1024;
        plan->key_field = i;
        walk_scalars(field, fixed_steps(field) ? fixed_steps(field) : KEY_BYTES, look_for_key,
                     search);
    }
    return plan->key.type;
}

static void choose_grouping(counter *s, const char *name) {
    static const char *const built_in[] = {
        [BY_BLOCK] = "block", [BY_LAUNCH] = "launch", [BY_RANK] = "rank"};
    s->shown.by = strncmp(name, "fields.", strlen("fields.")) ? name : name + strlen("fields.");
    key_search search = {.s = s, .names.typed = s->shown.by};
    for (grouping by = BY_BLOCK; by <= BY_RANK; ++by) {
        nearest_offer(&search.names, built_in[by]);
        if (strcmp(name, built_in[by]) == 0) s->by = by;
    }
    EACH_SITE (site, s->log->reader) {
        if ((!s->by || s->by == BY_FIELD) && source_takes(s->log, site) &&
            find_key(site->site, &s->sites[site->index], &search))
            s->by = BY_FIELD;
    }
    source_has(s->log, text_free(&search.path));
    if (!s->by && source_has_scope(s->log, &search.names)) s->by = BY_SCOPE;
    s->log->query.with_scopes = s->by == BY_SCOPE;
    if (!s->by)
        source_check(s->log, warplog_fail(WARPLOG_BAD_ARGUMENT,
                                          "by: the log has no single value or scope named '%s'%s",
                                          name, nearest_hint(&search.names)));
}

static void prepare_site(counter *s, const warplog_site *site, const char *fields,
                         site_plan *plan) {
    if (s->by == BY_FIELD && !plan->key.type) return;
    plan->event = map_get(&s->events, site->event, strlen(site->event));
    if (!source_needs(s->log, plan->event) ||
        !source_has(s->log, list_parts(site, &s->memory, &plan->parts)))
        return;
    plan->event->name = site->event;
    uint64_t chosen = chosen_fields(fields, site);
    plan->fields = s->by == BY_FIELD ? 1ull << plan->key_field : 0;
    span_fields span = plan->span = span_fields_of(site);
    if (span.duration >= 0) plan->fields |= 1ull << span.duration;
    if (span.count >= 0) plan->fields |= 1ull << span.count;
    // A reading of an SM's clock has no meaning alone.
    if (span.clock >= 0 && !span.is_sum && !fields) chosen &= ~(1ull << span.clock);
    for (field_part **link = &plan->parts, *part; (part = *link);) {
        if (part->type->kind == WARPLOG_KIND_POINTER ||
            !(chosen >> part->field & 1 || list_matches(fields, part->name))) {
            *link = part->next;
            continue;
        }
        plan->fields |= 1ull << part->field;
        part->use = series_of(s, plan->event, part);
        link = &part->next;
    }
}

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const site_plan *own = &((counter *)context)->sites[site->index];
    plan->wanted = own->event;
    plan->fields = own->fields;
}

// ---- Counting ----

static size_t key_bytes(const group_key *key) {
    return offsetof(group_key, bytes) + key->length;
}

// NULL after a failure.
static record_group *group_of(counter *s, map *groups, const group_key *key) {
    record_group *found = source_needs(s->log, map_get(groups, key, key_bytes(key)));
    if (!found || found->histograms) return found;
    size_t count = key->event->series.count;
    if (atomic_fetch_add(&s->histogram_count, count + 1) > MAX_HISTOGRAMS) {
        source_check(s->log, warplog_fail(WARPLOG_BAD_ARGUMENT,
                                          "by %s makes too many groups: narrow it with filters or "
                                          "--fields",
                                          s->shown.by));
        return NULL;
    }
    found->key = map_key(groups, found, NULL);
    uint64_t steps = key->field && key->field->rank ? key->length : 1;
    found->shown = (warplog_stats_group){
        key->event->name, {key->field, found->key->bytes, steps, steps}, 0, count, NULL};
    found->histograms = source_needs(s->log, calloc(count ? count : 1, sizeof *found->histograms));
    if (!found->histograms) return NULL;
    for (size_t i = 0; i < count; ++i)
        found->histograms[i].type = key->event->series.items[i]->type;
    return found;
}

static void set_key(group_key *key, const warplog_field *field, const void *data, size_t bytes) {
    key->field = field;
    key->length = bytes < KEY_BYTES ? (uint32_t)bytes : KEY_BYTES;
    if (bytes) memcpy(key->bytes, data, key->length);
}

static void read_group_key(const counter *s, const warplog_group *of, group_key *key) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    int64_t number = s->by == BY_RANK     ? of->batch->file->rank
                     : s->by == BY_LAUNCH ? (int64_t)of->launch
                                          : (int64_t)warplog_group_block(of);
    bool has_key = s->by == BY_RANK || (s->by != BY_SCOPE && of->batch->device != WARPLOG_HOST);
    for (size_t i = s->by == BY_SCOPE ? warplog_group_scopes(of, scopes) : 0; i-- && !has_key;) {
        has_key = strcmp(scopes[i]->name, s->shown.by) == 0;
        number = scopes[i]->number;
    }
    set_key(key, has_key ? &number_field : NULL, &number, has_key ? sizeof number : 0);
}

static void read_field_key(const site_plan *plan, const warplog_batch *batch, uint32_t row,
                           group_key *key) {
    const warplog_column *column = &batch->columns[plan->key_field];
    warplog_value value = warplog_column_value(column, row);
    uint64_t stored = value.count * column->step_bytes, offset = plan->key.offset_bytes;
    if (warplog_value_is_null(value) || offset >= stored + (plan->key.is_text && !offset)) {
        set_key(key, NULL, NULL, 0);
        return;
    }
    const char *data = (const char *)value.data + offset;
    size_t room = stored - offset < plan->key.text_bytes ? stored - offset : plan->key.text_bytes;
    set_key(key, plan->key_as, data,
            !plan->key.is_text ? warplog_scalar_bytes(plan->key.type)
            : room             ? strnlen(data, room)
                               : 0);
}

// NULL after a failure.
static durations *spans_of(counter *s, record_group *group) {
    if (!group->spans) group->spans = source_needs(s->log, calloc(1, sizeof *group->spans));
    return group->spans;
}

static void count_rows(counter *s, const site_plan *plan, record_group *into,
                       const warplog_batch *batch, uint32_t first_row, uint32_t rows) {
    into->shown.records += rows;
    if (plan->span.duration >= 0 && spans_of(s, into))
        source_has(s->log, durations_add(into->spans, &plan->span, batch, first_row, rows));
    for (const field_part *part = plan->parts; part; part = part->next)
        visit_part(part, batch, first_row, rows, histogram_add, &into->histograms[part->use]);
}

static bool count_batch(void *context, unsigned worker, const warplog_batch *batch) {
    counter *s = context;
    const site_plan *plan = &s->sites[batch->site_index];
    group_key key = {.event = plan->event};
    record_group *current = NULL;
    uint32_t start = 0, steps = !s->by ? 1 : s->by == BY_FIELD ? batch->rows : batch->group_count;
    for (uint32_t i = 0; i < steps; ++i) {
        uint32_t row = s->by == BY_FIELD ? i : batch->groups[i].first_row;
        if (s->by == BY_FIELD)
            read_field_key(plan, batch, row, &key);
        else if (s->by)
            read_group_key(s, &batch->groups[i], &key);
        if (current && current->key->length == key.length &&
            !memcmp(current->key, &key, key_bytes(&key)))
            continue;
        if (current) count_rows(s, plan, current, batch, start, row - start);
        current = group_of(s, &s->groups[worker], &key);
        if (!current) return false;
        start = row;
    }
    if (current) count_rows(s, plan, current, batch, start, batch->rows - start);
    return true;
}

static void free_groups(map *groups) {
    EACH_VALUE (record_group, each, groups) {
        free(each->histograms);
        if (each->spans) map_free(&each->spans->counts);
        free(each->spans);
    }
    map_free(groups);
}

static void merge_thread(counter *s, map *groups) {
    EACH_VALUE (record_group, other, groups) {
        s->histogram_count = 0;
        record_group *into = group_of(s, &s->groups[0], other->key);
        if (!into) return;
        into->shown.records += other->shown.records;
        for (size_t i = 0; i < other->shown.field_count; ++i)
            histogram_merge(&into->histograms[i], &other->histograms[i]);
        if (other->spans && spans_of(s, into))
            source_has(s->log, durations_merge(into->spans, other->spans));
        free(other->histograms);
        other->histograms = NULL;
    }
    free_groups(groups);
}

static double key_number(const group_key *key) {
    bool is_number = key->field && !key->field->rank;
    double number = is_number ? warplog_scalar_to_double(key->field->type, key->bytes) : NAN;
    return isnan(number) ? INFINITY : number;
}

static int compare_groups(const void *left, const void *right) {
    const group_key *a = ((const record_group *)left)->key, *b = ((const record_group *)right)->key;
    if (a->event != b->event) return strcmp(a->event->name, b->event->name);
    ORDER_BY(key_number(a), key_number(b));
    ORDER_BY(memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length), 0);
    ORDER_BY(a->length, b->length);
    return 0;
}

static void count_all(counter *s, const warplog_stats_options *given) {
    warplog_source *log = s->log;
    s->sites = source_per_site(log, &s->memory, sizeof *s->sites);
    s->groups =
        source_needs(log, arena_allocate(&s->memory, log->query.threads * sizeof *s->groups));
    const char *by = source_text(log, &s->memory, given->by);
    if (!source_verify(log, given->fields, true) || !s->sites || !s->groups) return;
    for (; s->threads < log->query.threads; ++s->threads)
        s->groups[s->threads] = MAP_OF(record_group);
    if (by) choose_grouping(s, by);
    EACH_SITE (site, log->reader) {
        if (source_takes(log, site))
            prepare_site(s, site->site, given->fields, &s->sites[site->index]);
    }
    source_scan(log, plan_site, count_batch, s);
    for (unsigned i = 1; i < s->threads && !log->failure.status; ++i)
        merge_thread(s, &s->groups[i]);
    if (!log->failure.status) map_sort(&s->groups[0], compare_groups);
    EACH_VALUE (record_group, each, &s->groups[0]) {
        if (each->spans) durations_finish(each->spans);
        if (each->spans) each->shown.spans = &each->spans->shown;
    }
    s->shown.groups = (const warplog_stats_group *const *)s->groups[0].values;
    s->shown.group_count = s->groups[0].count;
}

warplog_status warplog_stats(warplog_source *source, const warplog_stats_options *options,
                             warplog_stats_result **result) {
    HOLD_TRAPS;
    warplog_stats_options given;
    warplog_status status = COPY_OPTIONS(&given, options, warplog_stats_options, fields);
    *result = NULL;
    if (status) return status;
    counter *s = malloc(sizeof *s);
    if (!s) return no_memory();
    *s = (counter){.log = source,
                   .memory.page_bytes = 1 << 16,
                   .events = MAP_OF(event_plan),
                   .key_fields.value_bytes = sizeof(warplog_field) + sizeof(warplog_type)};
    source_begin(source);
    count_all(s, &given);
    if (source->failure.status)
        warplog_stats_free(&s->shown);
    else
        *result = &s->shown;
    return source_end(source);
}

const warplog_field_stats *warplog_stats_field(warplog_stats_result *result,
                                               const warplog_stats_group *group, size_t field) {
    warplog_field_stats *out = &((counter *)result)->described;
    const record_group *own = (const record_group *)group;
    if (field >= group->field_count) return NULL;
    histogram_describe(&own->histograms[field], out);
    out->name = own->key->event->series.items[field]->name;
    return out;
}

void warplog_stats_free(warplog_stats_result *result) {
    counter *s = (counter *)result;
    if (!s) return;
    for (unsigned i = 0; i < s->threads; ++i) free_groups(&s->groups[i]);
    EACH_VALUE (event_plan, event, &s->events) free(event->series.items);
    map_free(&s->events);
    map_free(&s->key_fields);
    arena_free(&s->memory);
    free(s);
}
