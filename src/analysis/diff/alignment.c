// Gives the records of two runs keys that agree, though their ids, times and lines differ.
#include "alignment.h"

#include <warplog/detail/conversion.h>

#include "base/list.h"
#include "base/span_fields.h"
#include "query/record_text.h"

enum { CONTEXTS = WARPLOG_HOST - 1 }; // as a device
enum { CURSOR_THREADS = 8 };

// A launch, a host thread or a context. Their numbers differ between runs, but their order does
// not.
typedef struct logger_id {
    uint32_t file;
    int32_t device;
    uint64_t number;
} logger_id;

typedef struct ordinal {
    logger_id id;
    uint64_t place;
    uint64_t first_sequence; // of a context, which may have counted operations in an earlier log
} ordinal;

// ---- Sites ----

static void choose_fields(const warplog_site *site, aligned_site *own) {
    bool is_ours = site_is_for_caller(site);
    int *keys = own->key_fields, row = warplog_site_find(site, "row");
    keys[0] = is_ours ? warplog_site_find(site, "context") : -1;
    keys[1] = warplog_site_find(site, "sequence");
    keys[2] = keys[1] < 0 ? -1 : row < 0 ? warplog_site_find(site, "part") : row;
    own->flags_field =
        is_ours && !strcmp(site->event, "op") ? warplog_site_find(site, "flags") : -1;
    own->is_left_out = is_ours && list_matches("launch.end,launch.overlap,op.shape", site->event);
    span_fields span = span_fields_of(site);
    for (uint32_t i = 0; i < site->field_count; ++i) {
        const warplog_field *field = &site->fields[i];
        bool is_place =
            is_ours &&
            list_matches("file,line,context,sequence,stack,arguments,unexamined", field->name);
        // A printf's text that no %s takes is given to %p.
        bool is_address = site->flags & WARPLOG_SITE_PRINTF && field->rank &&
                          !warplog_text_conversion(site->message, (int)i).letter;
        int at = (int)i;
        bool is_timing =
            at == span.duration || at == span.sm || at == span.cycles || at == span.clock;
        own->ignored |= (uint64_t)(is_place || is_address || is_timing) << i;
    }
}

static void put_signature(warplog_text *key, const warplog_site *site, bool is_operation) {
    key->length = 0;
    put_format(key, "%s%c%s%c%d", site->event, 0, site->message, 0, is_operation);
    for (uint32_t i = 0; !is_operation && i < site->field_count; ++i)
        put_format(key, "%c%s", 0, site->fields[i].name);
}

// Sites of one signature share an identity. Their entry at a place says which runs have them there.
static void identify_sites(side *sides, arena *memory) {
    map known = MAP_OF(bool[2]);
    warplog_text key = {0};
    const bool **in_runs[2];
    for (int run = 0; run < 2; ++run) {
        side *own = &sides[run];
        in_runs[run] = source_per_site(sides->log, memory, sizeof *in_runs[run]);
        EACH_SITE (site, own->log->reader) {
            put_signature(&key, site->site, own->layouts[site->index]);
            const bool *signature = map_get(&known, key.data, key.length);
            put_format(&key, "%c%s:%u", 1, base_name(site->site->file), site->site->line);
            bool *place = map_get(&known, key.data, key.length);
            if (!signature || !place || !in_runs[run]) break;
            place[run] = true;
            in_runs[run][site->index] = place;
            own->sites[site->index].identity = (uint32_t)map_number(signature) + 1;
            choose_fields(site->site, &own->sites[site->index]);
        }
    }
    bool has_memory = source_has(sides->log, text_free(&key) && !known.failed);
    for (int run = 0; run < 2 && has_memory && in_runs[run]; ++run)
        EACH_SITE (site, sides[run].log->reader)
            sides[run].sites[site->index].is_in_other_run = in_runs[run][site->index][!run];
    map_free(&known);
}

// ---- Launches, threads and contexts ----

static logger_id logger_of(const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    return (logger_id){batch->file->index, batch->device,
                       batch->device == WARPLOG_HOST
                           ? (uint64_t)group->grid_x << 32 | group->block_x
                           : group->launch};
}

static ordinal *ordinal_of(side *run, logger_id id) {
    ordinal *found = source_needs(run->log, map_get(&run->ordinals, &id, sizeof id));
    if (found) found->id = id;
    return found;
}

static uint64_t key_field(const side *run, const warplog_record *record, int which) {
    int field = run->sites[record->batch->site_index].key_fields[which];
    return field < 0 ? 0 : (uint64_t)value_integer(warplog_record_value(record, (uint32_t)field));
}

static logger_id context_of(const side *run, const warplog_record *record) {
    return (logger_id){record->batch->file->index, CONTEXTS, key_field(run, record, 0)};
}

static void plan_loggers(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan->wanted = !is_keyed(&((side *)context)->sites[site->index]);
    plan->fields = 0;
}

// A batch has few loggers, which are remembered so that the lock is seldom needed.
static bool list_loggers(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    enum { REMEMBERED = 61 };
    side *run = context;
    uint64_t listed[REMEMBERED], previous = 0;
    for (size_t i = 0; i < REMEMBERED; ++i) listed[i] = i + 1; // none belongs in its place
    for (uint32_t i = 0; i < batch->group_count; ++i) {
        logger_id id = logger_of(&batch->groups[i]);
        if (i && id.number == previous) continue;
        previous = id.number;
        if (listed[id.number % REMEMBERED] == id.number) continue;
        listed[id.number % REMEMBERED] = id.number;
        pthread_mutex_lock(&run->log->lock);
        ordinal_of(run, id);
        pthread_mutex_unlock(&run->log->lock);
    }
    return !run->log->failure.status;
}

static void plan_contexts(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const int *keys = ((side *)context)->sites[site->index].key_fields;
    plan->wanted = keys[0] >= 0;
    if (plan->wanted) plan->fields = 1ull << keys[0] | (keys[1] < 0 ? 0 : 1ull << keys[1]);
}

static void list_contexts(void *run, const warplog_batch *batch) {
    for (uint32_t i = 0; i < batch->group_count; ++i)
        EACH_RECORD (record, &batch->groups[i]) {
            ordinal *own = ordinal_of(run, context_of(run, &record));
            uint64_t sequence = key_field(run, &record, 1);
            if (own && sequence && (!own->first_sequence || sequence < own->first_sequence))
                own->first_sequence = sequence;
        }
}

static int compare_ordinals(const void *left, const void *right) {
    const logger_id *a = left, *b = right;
    ORDER_BY(a->file, b->file);
    ORDER_BY(a->device, b->device);
    ORDER_BY(((const ordinal *)left)->place, ((const ordinal *)right)->place);
    ORDER_BY(a->number, b->number);
    return 0;
}

// Threads pair in the order of their making, which their ids give until these wrap around. The
// order of their first records, in which the ordinals lie, shows where they did.
static void order_host_threads(map *ordinals) {
    enum { LEAST_WRAP = 16384 }; // half of the usual lowest pid_max
    int64_t wrap = LEAST_WRAP, lap = 0;
    EACH_VALUE (ordinal, each, ordinals)
        if (each->id.device == WARPLOG_HOST && (uint32_t)each->id.number / 2 > wrap)
            wrap = (uint32_t)each->id.number / 2;
    const ordinal *before = NULL;
    EACH_VALUE (ordinal, each, ordinals) {
        if (each->id.device != WARPLOG_HOST) continue;
        bool follows = before && before->id.file == each->id.file;
        int64_t id = (uint32_t)each->id.number,
                step = follows ? id - (uint32_t)before->id.number : 0;
        lap = follows ? lap + (step < -wrap) - (step > wrap && lap) : 0;
        each->place = (uint64_t)(lap << 32 | id);
        before = each;
    }
    map_sort(ordinals, compare_ordinals);
}

static void number_loggers(side *run) {
    source_scan(run->log, plan_loggers, list_loggers, run);
    // Whatever the filters, since they may take other operations from each run.
    source_unfilter(run->log);
    if (run->renumbers) source_scan_in_turn(run->log, plan_contexts, list_contexts, run);
    source_restore(run->log);
    map_sort(&run->ordinals, compare_ordinals);
    order_host_threads(&run->ordinals);
    const ordinal *before = NULL;
    EACH_VALUE (ordinal, own, &run->ordinals) {
        bool follows =
            before && own->id.file == before->id.file && own->id.device == before->id.device;
        own->place = follows ? before->place + 1 : 0;
        before = own;
    }
}

void align_sides(side *sides, arena *memory) {
    bool renumbers = true, has_ranks = false;
    for (side *run = sides; run < sides + 2; ++run) {
        run->ordinals = MAP_OF(ordinal);
        run->layouts = operation_layouts(run->log, memory);
        run->sites = source_per_site(run->log, memory, sizeof *run->sites);
        if (!run->layouts || !run->sites) return;
        renumbers &= has_all_operations(run->log, run->layouts);
        has_ranks |= warplog_reader_file_count(run->log->reader) > 1;
    }
    identify_sites(sides, memory);
    for (side *run = sides; run < sides + 2 && !sides->log->failure.status; ++run) {
        run->renumbers = renumbers;
        run->has_ranks = has_ranks;
        number_loggers(run);
        // Each thread of both cursors takes memory of its own.
        if (run->log->query.threads > CURSOR_THREADS) run->log->query.threads = CURSOR_THREADS;
        run->log->query.with_scopes = true;
        if (run != sides) run->log->query.progress = NULL;
        run->cursor = source_cursor(run->log, NULL, NULL);
    }
}

// ---- Keys ----

// Whether the tracer looks before a launch, or late at what a kernel wrote, can depend on timing.
static bool is_left_out(const aligned_site *site, const warplog_record *record) {
    if (site->flags_field < 0) return site->is_left_out;
    int64_t flags = value_integer(warplog_record_value(record, (uint32_t)site->flags_field));
    return flags & (WARPLOG_OPERATION_BEFORE | WARPLOG_OPERATION_LATE) &&
           !(flags & WARPLOG_OPERATION_FROM_HOST);
}

static bool is_of(const ordinal *known, logger_id id) {
    return known && memcmp(&known->id, &id, sizeof id) == 0;
}

// Where every launch logs, the ordinals lie as far apart as their ids. Hashing would miss the
// cache.
static const ordinal *guess_ordinal(const map *ordinals, const ordinal *near, logger_id id) {
    if (!near) return NULL;
    uint64_t number = map_number(near) + (id.number - near->id.number);
    return number < ordinals->count ? ordinals->values[number] : NULL;
}

// A logger that the first pass could not read counts as the first.
static const ordinal *find_ordinal(key_finder *finder, logger_id id) {
    static const ordinal unlisted;
    const map *ordinals = &finder->run->ordinals;
    if (is_of(finder->recent, id)) return finder->recent;
    const ordinal *guess = guess_ordinal(ordinals, finder->recent, id);
    finder->recent = is_of(guess, id) ? guess : map_find(ordinals, &id, sizeof id);
    return finder->recent ? finder->recent : &unlisted;
}

// A record that belongs to no warp is offered alone, as lane 0.
static void find_record_keys(key_finder *finder, pairing_key key, const warplog_group *group) {
    const side *run = finder->run;
    const aligned_site *site = &run->sites[group->batch->site_index];
    EACH_RECORD (record, group) {
        if (is_left_out(site, &record)) continue;
        for (int i = 0; is_keyed(site) && i < KEY_FIELDS; ++i)
            key.parts[i] = key_field(run, &record, i);
        if (is_keyed(site) && run->renumbers) {
            const ordinal *own = find_ordinal(finder, context_of(run, &record));
            key.parts[0] = own->place;
            if (site->key_fields[1] >= 0) key.parts[1] -= own->first_sequence;
        }
        warplog_group alone = narrow_group(group, 1u << record.lane);
        alone.lanes = 1;
        finder->take(finder->context, &key, &alone);
    }
}

void find_keys(key_finder *finder, const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    const aligned_site *site = &finder->run->sites[batch->site_index];
    pairing_key key = {.rank = finder->run->has_ranks ? batch->file->rank : 0,
                       .identity = site->identity,
                       .child = batch->file->child};
    if (!is_keyed(site)) {
        key.parts[KEY_DEVICE] = (uint64_t)batch->device;
        key.parts[KEY_LOGGER] = find_ordinal(finder, logger_of(group))->place;
    }
    if (is_keyed(site) || batch->device == WARPLOG_HOST ||
        batch->site->flags & WARPLOG_SITE_SUMMARY) {
        find_record_keys(finder, key, group);
        return;
    }
    key.parts[KEY_BLOCK] = warplog_group_block(group);
    key.parts[KEY_WARP] = group->warp;
    finder->take(finder->context, &key, group);
}
