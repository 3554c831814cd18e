#include "map.h"
#include "names.h"
#include "source.h"
#include "tally.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TALLIES = 1 << 22, KEY_BYTES = 256 };

typedef enum grouping { BY_NOTHING, BY_BLOCK, BY_LAUNCH, BY_RANK, BY_FIELD, BY_SCOPE } grouping;

// Sites of one event share a tally where their strands agree in name and type.
typedef struct event_plan {
    const char *name;
    const strand **series;
    size_t series_count;
} event_plan;

typedef struct site_plan {
    event_plan *event; // NULL if the site is left out
    strand *strands;
    size_t *series; // of each strand; SIZE_MAX if it is left out
    uint64_t fields;
    uint32_t key_field;
    scalar key; // for BY_FIELD; it has no type if the site lacks it
} site_plan;

// Only the first `length` bytes count.
typedef struct group_key {
    const event_plan *event;
    const warplog_type *type; // the first that the log has of its kind and size; NULL for no key
    uint32_t is_text, length;
    char bytes[KEY_BYTES];
} group_key;

typedef struct group {
    const group_key *key;
    uint64_t records;
    tally *tallies;
} group;

typedef struct statistics {
    source log;
    grouping by;
    const char *by_name;
    map events, key_types;
    site_plan *sites;
    map *groups; // one table a thread
    atomic_size_t tally_count;
} statistics;

static const warplog_type number_type = {"long long", WARPLOG_KIND_SIGNED, 8, 8, 1, 0, NULL};

// ---- Planning ----

static size_t series_of(event_plan *event, const strand *wanted) {
    for (size_t i = 0; i < event->series_count; ++i) {
        const strand *known = event->series[i];
        if (strcmp(known->name, wanted->name) == 0 && known->type->kind == wanted->type->kind &&
            warplog_scalar_bytes(known->type) == warplog_scalar_bytes(wanted->type))
            return i;
    }
    *APPEND(event->series, event->series_count) = wanted;
    return event->series_count - 1;
}

typedef struct key_search {
    nearest names;
    scalar found;
    size_t visits_left;
} key_search;

static bool look_for_key(void *context, const scalar *candidate) {
    key_search *search = context;
    warplog_text text = {0};
    put_path(&text, candidate->path, NULL);
    char *name = take_text(&text);
    nearest_offer(&search->names, name);
    if (strcmp(name, search->names.typed) == 0) search->found = *candidate;
    free(name);
    return !search->found.type && --search->visits_left;
}

static bool find_key(statistics *s, const warplog_site *site, site_plan *plan, key_search *search) {
    search->found.type = NULL;
    for (uint32_t i = 0; i < site->field_count && !search->found.type; ++i) {
        const warplog_field *field = &site->fields[i];
        search->visits_left = 1024;
        plan->key_field = i;
        walk_scalars(field, fixed_steps(field) ? fixed_steps(field) : KEY_BYTES, look_for_key,
                     search);
    }
    plan->key = search->found;
    if (!plan->key.type) return false;
    size_t shape[] = {plan->key.type->kind, warplog_scalar_bytes(plan->key.type)};
    const warplog_type **shared = map_get(&s->key_types, shape, sizeof shape);
    if (!*shared) *shared = plan->key.type;
    plan->key.type = *shared;
    return true;
}

static bool has_scope(statistics *s, nearest *names) {
    EACH_FILE (file, s->log.reader) {
        const warplog_scope *scopes = NULL;
        size_t count = 0;
        must(warplog_reader_scopes(s->log.reader, file->index, &scopes, &count));
        for (size_t i = 0; i < count; ++i) {
            if (strcmp(scopes[i].name, names->typed) == 0) return true;
            if (!i || strcmp(scopes[i].name, scopes[i - 1].name) != 0)
                nearest_offer(names, scopes[i].name);
        }
    }
    return false;
}

static void choose_grouping(statistics *s, const char *name) {
    static const char *const built_in[] = {
        [BY_BLOCK] = "block", [BY_LAUNCH] = "launch", [BY_RANK] = "rank"};
    s->by_name = strncmp(name, "fields.", strlen("fields.")) ? name : name + strlen("fields.");
    key_search search = {.names.typed = s->by_name};
    for (grouping by = BY_BLOCK; by <= BY_RANK; ++by) {
        nearest_offer(&search.names, built_in[by]);
        if (strcmp(name, built_in[by]) == 0) s->by = by;
    }
    EACH_SITE (site, s->log.reader) {
        if ((!s->by || s->by == BY_FIELD) && source_takes(&s->log, site) &&
            find_key(s, site->site, &s->sites[site->index], &search))
            s->by = BY_FIELD;
    }
    if (!s->by && has_scope(s, &search.names)) s->by = BY_SCOPE;
    s->log.query.with_scopes = s->by == BY_SCOPE;
    warplog_text hint = {0};
    put_nearest(&hint, &search.names);
    if (!s->by)
        fail("--by: the log has no single value or scope named '%s'%s", name, take_text(&hint));
    free(hint.data);
}

static void prepare_site(statistics *s, const warplog_site *site, site_plan *plan) {
    if (s->by == BY_FIELD && !plan->key.type) return;
    plan->event = map_get(&s->events, site->event, strlen(site->event));
    plan->event->name = site->event;
    plan->strands = site_strands(site);
    uint64_t chosen = source_fields(&s->log, site);
    plan->fields = s->by == BY_FIELD ? 1ull << plan->key_field : 0;
    for (size_t count = 0; plan->strands[count].name;) {
        const strand *each = &plan->strands[count];
        bool wanted =
            (chosen >> each->field & 1 || list_matches(s->log.given->fields, each->name)) &&
            each->type->kind != WARPLOG_KIND_POINTER;
        plan->fields |= (uint64_t)wanted << each->field;
        *APPEND(plan->series, count) = wanted ? series_of(plan->event, each) : SIZE_MAX;
    }
}

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const site_plan *own = &((statistics *)context)->sites[site->index];
    plan->wanted = own->event;
    plan->fields = own->fields;
}

// ---- Counting ----

static size_t key_bytes(const group_key *key) {
    return offsetof(group_key, bytes) + key->length;
}

static group *group_of(statistics *s, map *groups, const group_key *key) {
    group *found = map_get(groups, key, key_bytes(key));
    if (found->key) return found;
    size_t count = key->event->series_count;
    if (atomic_fetch_add(&s->tally_count, count + 1) > MAX_TALLIES)
        fail("--by %s makes too many groups: narrow it with filters or --fields", s->by_name);
    found->key = map_key(groups, found, NULL);
    found->tallies = allocate(count, sizeof *found->tallies);
    for (size_t i = 0; i < count; ++i) found->tallies[i].type = key->event->series[i]->type;
    return found;
}

static void set_key(group_key *key, const warplog_type *type, const void *data, size_t bytes) {
    key->type = type;
    key->length = bytes < KEY_BYTES ? (uint32_t)bytes : KEY_BYTES;
    if (bytes) memcpy(key->bytes, data, key->length);
}

static void read_group_key(const statistics *s, const warplog_group *of, group_key *key) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    int64_t number = s->by == BY_RANK     ? of->batch->file->rank
                     : s->by == BY_LAUNCH ? (int64_t)of->launch
                                          : (int64_t)warplog_group_block(of);
    bool has_key = s->by == BY_RANK || (s->by != BY_SCOPE && of->batch->device != WARPLOG_HOST);
    for (size_t i = s->by == BY_SCOPE ? warplog_group_scopes(of, scopes) : 0; i-- && !has_key;)
        if ((has_key = strcmp(scopes[i]->name, s->by_name) == 0)) number = scopes[i]->number;
    set_key(key, has_key ? &number_type : NULL, &number, has_key ? sizeof number : 0);
}

static void read_field_key(const site_plan *plan, const warplog_batch *batch, uint32_t row,
                           group_key *key) {
    const warplog_column *column = &batch->columns[plan->key_field];
    warplog_value value = warplog_column_value(column, row);
    uint64_t stored = value.count * column->step_bytes, offset = plan->key.offset_bytes;
    key->is_text = plan->key.is_text;
    if (warplog_value_is_null(value) || offset >= stored + (key->is_text && !offset)) {
        set_key(key, NULL, NULL, 0);
        return;
    }
    const char *data = (const char *)value.data + offset;
    size_t room = stored - offset < plan->key.text_bytes ? stored - offset : plan->key.text_bytes;
    set_key(key, plan->key.type, data,
            !key->is_text ? warplog_scalar_bytes(plan->key.type)
            : room        ? strnlen(data, room)
                          : 0);
}

static void count_rows(const site_plan *plan, group *into, const warplog_batch *batch,
                       uint32_t first_row, uint32_t rows) {
    into->records += rows;
    for (size_t i = 0; plan->strands[i].name; ++i)
        if (plan->series[i] != SIZE_MAX)
            visit_strand(&plan->strands[i], batch, first_row, rows, tally_add,
                         &into->tallies[plan->series[i]]);
}

static bool count_batch(void *context, unsigned worker, const warplog_batch *batch) {
    statistics *s = context;
    const site_plan *plan = &s->sites[batch->site_index];
    group_key key = {.event = plan->event};
    group *current = s->by ? NULL : group_of(s, &s->groups[worker], &key);
    uint32_t start = 0, steps = !s->by ? 0 : s->by == BY_FIELD ? batch->rows : batch->group_count;
    for (uint32_t i = 0; i < steps; ++i) {
        uint32_t row = s->by == BY_FIELD ? i : batch->groups[i].first_row;
        if (s->by == BY_FIELD)
            read_field_key(plan, batch, row, &key);
        else
            read_group_key(s, &batch->groups[i], &key);
        if (current && current->key->length == key.length &&
            !memcmp(current->key, &key, key_bytes(&key)))
            continue;
        if (current) count_rows(plan, current, batch, start, row - start);
        current = group_of(s, &s->groups[worker], &key);
        start = row;
    }
    if (current) count_rows(plan, current, batch, start, batch->rows - start);
    return true;
}

static void release_group(void *value) {
    free(((group *)value)->tallies);
}

static void merge_threads(statistics *s) {
    for (unsigned worker = 1; worker < s->log.threads; ++worker) {
        void **groups = map_values(&s->groups[worker], NULL);
        for (void **each = groups; *each; ++each) {
            group *other = *each;
            s->tally_count = 0;
            group *into = group_of(s, &s->groups[0], other->key);
            into->records += other->records;
            for (size_t i = 0; i < other->key->event->series_count; ++i)
                tally_merge(&into->tallies[i], &other->tallies[i]);
            free(other->tallies);
        }
        free(groups);
        map_clear(&s->groups[worker], NULL);
    }
}

// ---- Printing ----

static double key_number(const group_key *key) {
    double number =
        key->type && !key->is_text ? warplog_scalar_to_double(key->type, key->bytes) : NAN;
    return isnan(number) ? INFINITY : number;
}

static int compare_groups(const void *left, const void *right) {
    const group_key *a = (*(const group *const *)left)->key,
                    *b = (*(const group *const *)right)->key;
    if (a->event != b->event) return strcmp(a->event->name, b->event->name);
    ORDER_BY(key_number(a), key_number(b));
    ORDER_BY(memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length), 0);
    ORDER_BY(a->length, b->length);
    return 0;
}

static void put_stored(warplog_text *text, const warplog_type *type, const void *stored,
                       warplog_style style) {
    put_scalar(text, &(scalar){.type = type}, (warplog_value){.data = stored}, style);
}

static void put_group_key(warplog_text *text, const group_key *key, warplog_style style) {
    if (!key->type)
        put(text, style == WARPLOG_STYLE_JSON ? "null" : "(none)");
    else if (key->is_text)
        warplog_append_string(text, key->bytes, key->length, style);
    else
        put_stored(text, key->type, key->bytes, style);
}

static void put_tally_json(warplog_text *text, const char *name, const tally *of) {
    put_comma(text);
    put(text, "{");
    put_string_member(text, "name", name);
    put_format(text, ",\"count\":%" PRIu64 ",\"nan\":%" PRIu64 ",\"inf\":%" PRIu64,
               of->finite + of->nan + of->inf, of->nan, of->inf);
    if (!of->finite) {
        put(text, ",\"min\":null,\"max\":null,\"mean\":null,\"histogram\":null}");
        return;
    }
    put(text, ",\"min\":"), put_stored(text, of->type, of->least.stored, WARPLOG_STYLE_JSON);
    put(text, ",\"max\":"), put_stored(text, of->type, of->greatest.stored, WARPLOG_STYLE_JSON);
    put_double_member(text, "mean", (double)(of->sum / of->finite));
    put(text, ",\"histogram\":{\"edges\":[");
    for (size_t i = 0; i <= tally_bins_used(of); ++i)
        put_comma(text), put_double(text, tally_edge(of, i), WARPLOG_STYLE_JSON);
    put(text, "],\"counts\":[");
    for (size_t i = 0; i < tally_bins_used(of); ++i)
        put_comma(text), put_format(text, "%" PRIu64, of->bins[i]);
    put(text, "]}}");
}

static void put_group_json(warplog_text *text, const statistics *s, const group *of) {
    const event_plan *event = of->key->event;
    put(text, "{");
    put_string_member(text, "event", event->name);
    if (s->by) put(text, ",\"group\":"), put_group_key(text, of->key, WARPLOG_STYLE_JSON);
    put_format(text, ",\"count\":%" PRIu64 ",\"fields\":[", of->records);
    for (size_t i = 0; i < event->series_count; ++i)
        put_tally_json(text, event->series[i]->name, &of->tallies[i]);
    put(text, "]}");
}

// A bin that holds anything is at least the lowest bar.
static void put_bars(warplog_text *text, const tally *of) {
    uint64_t tallest = 1;
    for (size_t i = 0; i < TALLY_BINS; ++i) tallest = of->bins[i] > tallest ? of->bins[i] : tallest;
    for (size_t i = 0; i < tally_bins_used(of); ++i)
        put_format(text, of->bins[i] ? "\xe2\x96%c" : " ",
                   0x80 + (int)ceil(8 * (double)of->bins[i] / (double)tallest));
}

static void put_group_text(warplog_text *text, const statistics *s, const group *of) {
    const event_plan *event = of->key->event;
    warplog_text rows = {0};
    put_safe(text, event->name);
    if (s->by) {
        put(text, ", "), put_safe(text, s->by_name), put(text, " ");
        put_group_key(text, of->key, WARPLOG_STYLE_TEXT);
    }
    put(text, ": "), put_count(text, of->records, "record"), put(text, "\n");
    if (event->series_count) put(&rows, "  field\tcount\tmin\tmax\tmean\tNaN\tInf\thistogram\n");
    for (size_t i = 0; i < event->series_count; ++i) {
        const tally *t = &of->tallies[i];
        put(&rows, "  "), put_safe(&rows, event->series[i]->name);
        put_format(&rows, "\t%" PRIu64 "\t", t->finite + t->nan + t->inf);
        if (t->finite) {
            put_stored(&rows, t->type, t->least.stored, WARPLOG_STYLE_TEXT), put(&rows, "\t");
            put_stored(&rows, t->type, t->greatest.stored, WARPLOG_STYLE_TEXT);
            put_format(&rows, "\t%.6Lg", t->sum / t->finite);
        } else {
            put(&rows, "-\t-\t-");
        }
        put_format(&rows, "\t%" PRIu64 "\t%" PRIu64 "%s", t->nan, t->inf, t->finite ? "\t" : "");
        put_bars(&rows, t);
        put(&rows, "\n");
    }
    put_table(text, &rows, "lrrrrrrl");
}

static void print_groups(const statistics *s, bool json) {
    void **groups = map_values(&s->groups[0], compare_groups);
    warplog_text text = {0};
    if (json) put(&text, "{");
    if (json && s->by) put_string_member(&text, "by", s->by_name);
    if (json) put_key(&text, "events"), put(&text, "[");
    for (size_t i = 0; groups[i]; ++i) {
        if (i) put(&text, json ? "," : "\n");
        (json ? put_group_json : put_group_text)(&text, s, groups[i]);
        if (text.length > 1 << 16) print(&text);
    }
    put(&text, json ? "]}\n" : groups[0] ? "" : "No records.\n");
    print(&text);
    free(groups);
}

static void release_event(void *value) {
    free(((event_plan *)value)->series);
}

static int run_stats(const arguments *given) {
    statistics s = {.events = MAP_OF(event_plan), .key_types = MAP_OF(const warplog_type *)};
    source_open(&s.log, given);
    s.sites = allocate(warplog_reader_site_count(s.log.reader), sizeof *s.sites);
    s.groups = allocate(s.log.threads, sizeof *s.groups);
    for (unsigned i = 0; i < s.log.threads; ++i) s.groups[i] = MAP_OF(group);
    if (given->by) choose_grouping(&s, given->by);
    EACH_SITE (site, s.log.reader) {
        if (source_takes(&s.log, site)) prepare_site(&s, site->site, &s.sites[site->index]);
    }
    source_scan(&s.log, plan_site, count_batch, &s);
    merge_threads(&s);
    print_groups(&s, given->json);

    EACH_SITE (site, s.log.reader)
        free_strands(s.sites[site->index].strands), free(s.sites[site->index].series);
    map_clear(&s.groups[0], release_group);
    map_clear(&s.events, release_event);
    map_clear(&s.key_types, NULL);
    free(s.sites), free(s.groups);
    return source_finish(&s.log);
}

static const option options[] = {
    OPTION("by", by, "NAME",
           .help =
               "Group by block, launch, rank, a field or a scope. A group takes about 250 bytes "
               "for each field and thread."),
    FIELDS_OPTION,
    {0}};

const verb stats_verb = {
    .name = "stats",
    .operands = "FILE...",
    .summary = "Sum up each field of each event",
    .description = "For each event and field, prints the count, the number of NaNs and infinities, "
                   "and the least, the greatest, the mean and a histogram of the finite values. An "
                   "array's elements are taken together; members and components stand apart.",
    .example = "logdump stats --event step --by launch run.wlog",
    .options = options,
    .run = run_stats,
    .takes_parts = true};
