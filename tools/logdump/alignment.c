#include "alignment.h"

#include "names.h"
#include "stream.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/detail/conversion.h>

enum { CONTEXTS = WARPLOG_HOST - 1 }; // as a device

// A launch, a host thread or a context. Their numbers differ between runs, but their order does
// not.
typedef struct actor {
    uint32_t file;
    int32_t device;
    uint64_t number;
} actor;

typedef struct ordinal {
    actor who;
    uint64_t place;
    uint64_t first_sequence; // of a context, which may have counted operations in an earlier log
} ordinal;

static const char *const *key_fields_of(const warplog_site *site, bool is_operation) {
    static const char *const by_sequence[] = {"context", "sequence", "row", NULL};
    static const char *const by_context[] = {"context", NULL};
    if (warplog_site_find(site, "context") < 0) return NULL;
    if (is_operation || strcmp(site->event, "spmv.row") == 0) return by_sequence;
    bool is_ours = !strcmp(site->event, "cg.iteration") || !strcmp(site->event, "cg.stop") ||
                   !strcmp(site->event, "bad_structure");
    return is_ours ? by_context : NULL;
}

// Where and in which context the containers were called, and the text that a printf gives to %p.
static uint64_t ignored_fields(const warplog_site *site, bool is_ours) {
    uint64_t ignored = 0;
    for (uint32_t i = 0; i < site->field_count; ++i) {
        const warplog_field *field = &site->fields[i];
        bool is_place = is_ours && list_matches("file,line,context,sequence", field->name);
        bool is_address = site->flags & WARPLOG_SITE_PRINTF && field->rank &&
                          !warplog_text_conversion(site->message, (int)i).letter;
        ignored |= (uint64_t)(is_place || is_address) << i;
    }
    return ignored;
}

static void put_signature(warplog_text *key, const warplog_site *site, bool is_operation) {
    key->length = 0;
    put_format(key, "%s%c%s%c%d", site->event, 0, site->message, 0, is_operation);
    for (uint32_t i = 0; !is_operation && i < site->field_count; ++i)
        put_format(key, "%c%s", 0, site->fields[i].name);
}

static void put_place(warplog_text *key, const warplog_site *site, size_t run) {
    put_format(key, "%c%s:%u:%zu", 1, base_name(site->file), site->line, run);
}

static void identify_sites(side sides[2]) {
    map known = MAP_OF(uint32_t);
    warplog_text key = {0};
    for (size_t pass = 0; pass < 4; ++pass) {
        side *run = &sides[pass % 2];
        EACH_SITE (site, run->log.reader) {
            aligned_site *own = &run->sites[site->index];
            bool is_operation = run->layouts[site->index];
            put_signature(&key, site->site, is_operation);
            uint32_t *identity = map_get(&known, key.data, key.length);
            if (!*identity) *identity = (uint32_t)known.count;
            own->identity = *identity;
            own->key_fields = key_fields_of(site->site, is_operation);
            own->ignored = ignored_fields(site->site, own->key_fields);
            put_place(&key, site->site, pass < 2 ? pass : 3 - pass);
            if (pass < 2) map_get(&known, key.data, key.length);
            own->is_in_other_run = map_find(&known, key.data, key.length);
        }
    }
    map_clear(&known, NULL);
    free(key.data);
}

static actor actor_of(const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    return (actor){batch->file->index, batch->device,
                   batch->device == WARPLOG_HOST ? group->block_x : group->launch};
}

static void plan_actors(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan->wanted = !((side *)context)->sites[site->index].key_fields;
    plan->fields = 0;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // for the ordinals

static bool list_actors(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < batch->group_count; ++i) {
        actor who = actor_of(&batch->groups[i]);
        if (!i || who.number != actor_of(&batch->groups[i - 1]).number)
            ((ordinal *)map_get(&((side *)context)->ordinals, &who, sizeof who))->who = who;
    }
    pthread_mutex_unlock(&lock);
    return true;
}

static ordinal *context_of(side *run, const warplog_record *record) {
    actor who = {record->batch->file->index, CONTEXTS, (uint64_t)field_integer(record, "context")};
    ordinal *found = map_get(&run->ordinals, &who, sizeof who);
    found->who = who;
    return found;
}

static void plan_contexts(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    int sequence = warplog_site_find(site->site, "sequence");
    plan->wanted = ((side *)context)->sites[site->index].key_fields;
    if (plan->wanted)
        plan->fields = 1ull << warplog_site_find(site->site, "context") |
                       (sequence < 0 ? 0 : 1ull << sequence);
}

static bool list_contexts(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < batch->group_count; ++i)
        EACH_RECORD (record, &batch->groups[i]) {
            ordinal *own = context_of(context, &record);
            uint64_t sequence = (uint64_t)field_integer(&record, "sequence");
            if (sequence && (!own->first_sequence || sequence < own->first_sequence))
                own->first_sequence = sequence;
        }
    pthread_mutex_unlock(&lock);
    return true;
}

// Whether each context's first operation in the log is the first that it ran while the log was
// open.
static bool has_first_operations(const side *run) {
    warplog_totals totals = warplog_reader_totals(run->log.reader);
    bool takes_all = false;
    EACH_SITE (site, run->log.reader)
        takes_all |=
            run->layouts[site->index] && site->records && site->site->level <= WARPLOG_LEVEL_INFO;
    return takes_all && !totals.lost && !totals.let_go && !totals.damaged_bytes;
}

static int compare_ordinals(const void *left, const void *right) {
    const actor *a = &(*(const ordinal *const *)left)->who,
                *b = &(*(const ordinal *const *)right)->who;
    ORDER_BY(a->file, b->file);
    ORDER_BY(a->device, b->device);
    ORDER_BY(a->number, b->number);
    return 0;
}

static void number_actors(side *run) {
    source_scan(&run->log, plan_actors, list_actors, run);
    // Whatever the filters, since they may take other operations from each run.
    warplog_query everything = {.context = run, .plan = plan_contexts};
    if (run->renumbers)
        must(warplog_reader_scan(run->log.reader, &everything, run->log.threads, list_contexts,
                                 run));
    ordinal **all = (ordinal **)map_values(&run->ordinals, compare_ordinals);
    for (size_t i = 1; i < run->ordinals.count; ++i)
        if (all[i]->who.file == all[i - 1]->who.file &&
            all[i]->who.device == all[i - 1]->who.device)
            all[i]->place = all[i - 1]->place + 1;
    free(all);
}

// A record that belongs to no thread is offered alone, as lane 0.
static void offer_records(side *run, int number, lineage key, const warplog_group *group,
                          pairing *p) {
    const aligned_site *site = &run->sites[group->batch->site_index];
    EACH_RECORD (record, group) {
        for (size_t i = 0; site->key_fields && site->key_fields[i]; ++i)
            key.parts[i] = (uint64_t)field_integer(&record, site->key_fields[i]);
        if (site->key_fields && run->renumbers) {
            const ordinal *own = context_of(run, &record);
            key.parts[0] = own->place;
            if (site->key_fields[1]) key.parts[1] -= own->first_sequence;
        }
        warplog_group alone = narrow_group(group, 1u << record.lane);
        alone.lanes = 1;
        pairing_offer(p, number, key, &alone);
    }
}

void advance_side(side *run, int number, pairing *p) {
    enum { ROWS_AT_ONCE = 4096 };
    if (!run->groups_left)
        run->groups_left = warplog_cursor_next_groups(run->cursor, ROWS_AT_ONCE, &run->groups);
    p->has_ended[number] = !run->groups_left;
    if (!run->groups_left) return;
    run->groups_left -= 1;
    const warplog_group *group = *run->groups++;
    const warplog_batch *batch = group->batch;
    const aligned_site *site = &run->sites[batch->site_index];
    // Two single files are compared whatever their ranks.
    lineage key = {.rank = run->log.given->file_count > 2 ? batch->file->rank : 0,
                   .identity = site->identity};
    if (!site->key_fields) {
        actor who = actor_of(group);
        if (!run->recent || memcmp(&run->recent->who, &who, sizeof who) != 0)
            run->recent = map_get(&run->ordinals, &who, sizeof who);
        key.parts[0] = (uint64_t)batch->device;
        key.parts[1] = run->recent->place;
    }
    if (site->key_fields || batch->device == WARPLOG_HOST ||
        batch->site->flags & WARPLOG_SITE_SUMMARY) {
        offer_records(run, number, key, group, p);
        return;
    }
    key.parts[2] = warplog_group_block(group);
    key.parts[3] = group->warp;
    pairing_offer(p, number, key, group);
}

void align_sides(side sides[2]) {
    for (side *run = sides; run < sides + 2; ++run) {
        run->layouts = operation_layouts(run->log.reader);
        run->sites = allocate(warplog_reader_site_count(run->log.reader), sizeof *run->sites);
        run->ordinals = MAP_OF(ordinal);
    }
    identify_sites(sides);
    sides[0].renumbers = sides[1].renumbers =
        has_first_operations(&sides[0]) && has_first_operations(&sides[1]);
    for (side *run = sides; run < sides + 2; ++run) number_actors(run);
    sides[1].log.query.progress = NULL;
    for (side *run = sides; run < sides + 2; ++run) {
        // The pairing is serial, and each thread of two cursors would take memory of its own.
        run->log.query.threads = 1;
        run->log.query.with_scopes = true;
        run->cursor = source_cursor(&run->log, NULL, NULL);
    }
}

void finish_side(side *run) {
    free_operation_layouts(run->layouts, run->log.reader);
    free(run->sites);
    map_clear(&run->ordinals, NULL);
}
