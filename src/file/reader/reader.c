// Several files as one log.
#include <stdlib.h>
#include <string.h>

#include "logfile.h"
#include "records.h"

// Files are verified as they are opened, while that takes only milliseconds in all.
enum { VERIFY_AT_OPEN_BYTES = 8 << 20 };
enum { MAX_FILES = 1 << CHUNK_ORDER_BITS }; // a merge packs the index beside a chunk's number

static warplog_state state_of(const log_file *file) {
    const log_contents *contents = &file->contents;
    if (file->shown.totals.damaged_bytes) return WARPLOG_STATE_DAMAGED;
    if (file->live) return WARPLOG_STATE_LIVE;
    if (!contents->ended || contents->end_flags & END_TRUNCATED) return WARPLOG_STATE_TRUNCATED;
    if (contents->ending && !strcmp(contents->ending, WLOG_ENDING_UNKNOWN))
        return WARPLOG_STATE_UNKNOWN;
    return contents->end_flags & END_CRASHED ? WARPLOG_STATE_CRASHED : WARPLOG_STATE_CLOSED;
}

static void set_clock(warplog_reader *reader) {
    if (reader->clock_is_set) return;
    for (size_t i = 0; i < reader->file_count; ++i) {
        const log_file *file = reader->files[i];
        if (!file->identified) continue;
        if (!reader->clock_is_set || file->identity.opened_unix_ns < reader->opened_unix_ns)
            reader->opened_unix_ns = file->identity.opened_unix_ns;
        reader->clock_is_set = true;
    }
}

static int64_t opened_ns_of(const log_file *file) {
    int64_t since_ns;
    if (!file->identified) return 0;
    if (__builtin_sub_overflow(file->identity.opened_unix_ns, file->reader->opened_unix_ns,
                               &since_ns) ||
        since_ns > TIME_MAX_NS || since_ns < -TIME_MAX_NS)
        return TIME_MAX_NS;
    return since_ns;
}

// Adds the file's records to its sites, and returns those that are no notes.
static site_tally tally_sites(const log_file *file) {
    const chunk_catalog *catalog = &file->contents.catalog;
    site_tally records = {0};
    for (size_t i = 0; i < catalog->tallies.count; ++i) {
        known_site *known = site_table_at(&file->reader->sites, i);
        warplog_log_site *listed = &known->listed;
        site_tally more = catalog->tallies.items[i];
        more.first_ns += file->shown.opened_ns;
        more.last_ns += file->shown.opened_ns;
        site_tally sum = {listed->records, listed->first_ns, listed->last_ns};
        site_tally_add(&sum, more);
        listed->records = sum.records;
        listed->first_ns = sum.first_ns;
        listed->last_ns = sum.last_ns;
        if (!(known->described->site.flags & WARPLOG_SITE_NOTE)) site_tally_add(&records, more);
    }
    return records;
}

static int32_t exit_status_in(const char *ending) {
    size_t start = strlen(WLOG_ENDING_EXIT);
    return strncmp(ending, WLOG_ENDING_EXIT, start)
               ? -1
               : (int32_t)(strtoul(ending + start, NULL, 10) & 255);
}

static void show_file(log_file *file) {
    warplog_file *shown = &file->shown;
    log_contents *contents = &file->contents;
    note_table *table = &contents->notes;
    shown->rank = file->identity.rank;
    shown->pid = file->identity.pid;
    shown->log_id = file->identity.log_id;
    shown->job_id = file->identity.job_id;
    shown->opened_unix_ns = file->identity.opened_unix_ns;
    shown->opened_ns = opened_ns_of(file);
    note_table_set_clock(table, shown->opened_ns);
    site_tally records = tally_sites(file);
    shown->first_ns = records.first_ns;
    shown->last_ns = records.last_ns;
    shown->totals =
        (warplog_totals){.records = records.records,
                         .lost = table->sums[WARPLOG_NOTE_LOST],
                         .suppressed = table->sums[WARPLOG_NOTE_SUPPRESSED],
                         .let_go = table->sums[WARPLOG_NOTE_LET_GO],
                         .unfinished_bytes = table->sums[WARPLOG_NOTE_UNFINISHED],
                         .damaged_bytes = table->sums[WARPLOG_NOTE_DAMAGED] +
                                          contents->damaged_bytes + contents->walk.skipped_bytes};
    shown->crashed = contents->end_flags & END_CRASHED;
    shown->ending = contents->ending ? contents->ending : "";
    shown->ended_ns = *shown->ending ? contents->ended_ns + shown->opened_ns : 0;
    shown->note_count = table->count;
    shown->notes = table->items;
    if (!shown->child) shown->parent_id = file_number(shown, WLOG_KEY_PARENT);
    shown->run_id = wlog_run_of(shown->log_id);
    shown->ranks = (uint32_t)file_number(shown, WLOG_KEY_RANKS);
    shown->exit_status = exit_status_in(shown->ending);
    shown->state = state_of(file);
}

void reader_sum_up(warplog_reader *reader) {
    set_clock(reader);
    reader->found_damage = false;
    for (size_t i = 0; i < reader->sites.known.count; ++i)
        site_table_at(&reader->sites, i)->listed.records = 0;
    for (size_t i = 0; i < reader->file_count; ++i) show_file(reader->files[i]);
}

warplog_status reader_add_file(warplog_reader *reader, const char *path) {
    if (reader->file_count == MAX_FILES)
        return warplog_fail(WARPLOG_UNSUPPORTED, "%s: a log has at most %d files", path, MAX_FILES);
    if (!array_reserve(&reader->files, &reader->file_room, reader->file_count + 1,
                       sizeof *reader->files))
        return no_memory();
    log_file *file = malloc(sizeof *file);
    if (!file) return no_memory();
    uint32_t index = (uint32_t)reader->file_count++;
    reader->files[index] = file;
    *file = (log_file){.shown = {.path = strdup(path), .index = index}, .reader = reader, .fd = -1};
    warplog_status status = file->shown.path ? logfile_open(file) : no_memory();
    if (!status && !file->live &&
        reader->verified_bytes + file->shown.bytes <= VERIFY_AT_OPEN_BYTES) {
        reader->verified_bytes += file->shown.bytes;
        status = logfile_verify(file);
    }
    if (status) logfile_close(reader->files[--reader->file_count]);
    return status;
}

static warplog_status open_files(warplog_reader *reader, const char *const *paths, size_t count) {
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < count && !status; ++i) status = reader_add_file(reader, paths[i]);
    if (status) return status;
    reader_sum_up(reader);
    status = reader_gather_run(reader);
    reader->clock_is_set = false;
    reader_sum_up(reader);
    return status;
}

warplog_status warplog_reader_open(const char *const *paths, size_t count,
                                   warplog_reader **reader) {
    *reader = NULL;
    if (!count || count > MAX_FILES)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "a log has 1 to %d files, not %zu", MAX_FILES,
                            count);
    warplog_reader *opened = calloc(1, sizeof *opened);
    if (!opened) return no_memory();
    pthread_mutex_init(&opened->lock, NULL);
    warplog_status status = open_files(opened, paths, count);
    if (status)
        warplog_reader_close(opened);
    else
        *reader = opened;
    return status;
}

void warplog_reader_close(warplog_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; i < reader->file_count; ++i) logfile_close(reader->files[i]);
    free(reader->files);
    map_free(&reader->child_paths);
    for (size_t i = 0; i < reader->doubts.count; ++i) free(reader->doubts.items[i].message);
    free(reader->doubts.items);
    site_table_free(&reader->sites);
    chunk_decoder_free(&reader->decoder);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

const warplog_file *warplog_reader_file(const warplog_reader *reader, size_t index) {
    return index < reader->file_count ? &reader->files[index]->shown : NULL;
}

const warplog_log_site *warplog_reader_site(const warplog_reader *reader, size_t index) {
    return index < reader->sites.listed.count ? &reader->sites.listed.items[index]->listed : NULL;
}

size_t warplog_reader_file_count(const warplog_reader *reader) {
    return reader->file_count;
}

size_t warplog_reader_site_count(const warplog_reader *reader) {
    return reader->sites.listed.count;
}

warplog_state warplog_reader_state(const warplog_reader *reader) {
    warplog_state worst = WARPLOG_STATE_CLOSED;
    for (size_t i = 0; i < reader->file_count; ++i)
        if (reader->files[i]->shown.state > worst) worst = reader->files[i]->shown.state;
    return worst;
}

warplog_totals warplog_reader_totals(const warplog_reader *reader) {
    warplog_totals sum = {0};
    for (size_t i = 0; i < reader->file_count; ++i) {
        const warplog_totals *more = &reader->files[i]->shown.totals;
        sum.records += more->records;
        sum.lost += more->lost;
        sum.suppressed += more->suppressed;
        sum.let_go += more->let_go;
        sum.unfinished_bytes += more->unfinished_bytes;
        sum.damaged_bytes += more->damaged_bytes;
    }
    return sum;
}

const char *warplog_state_name(warplog_state state) {
    static const char *const names[] = {"closed",  "live",      "unknown",
                                        "crashed", "truncated", "damaged"};
    return (unsigned)state <= WARPLOG_STATE_DAMAGED ? names[state] : NULL;
}

const char *warplog_file_value(const warplog_file *file, const char *key) {
    for (size_t i = 0; i < file->note_count; ++i)
        if (file->notes[i].kind == WARPLOG_NOTE_VALUE && !strcmp(file->notes[i].name, key))
            return file->notes[i].text;
    return NULL;
}

uint64_t file_number(const warplog_file *file, const char *key) {
    const char *text = warplog_file_value(file, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

warplog_status warplog_reader_verify(warplog_reader *reader) {
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < reader->file_count && !status; ++i)
        status = logfile_verify(reader->files[i]);
    reader_sum_up(reader);
    return status;
}

warplog_status reader_check_chunks(warplog_reader *reader) {
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < reader->file_count && !status; ++i)
        status = logfile_check_chunks(reader->files[i]);
    if (reader->found_damage) reader_sum_up(reader);
    return status;
}

warplog_status warplog_reader_scopes(warplog_reader *reader, size_t file,
                                     const warplog_scope **scopes, size_t *count) {
    *scopes = NULL;
    *count = 0;
    if (file >= reader->file_count)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "the log has no file %zu", file);
    warplog_status status = logfile_load_scopes(reader->files[file]);
    reader_sum_up(reader);
    *scopes = reader->files[file]->contents.scopes.items;
    *count = reader->files[file]->contents.scopes.count;
    return status;
}

size_t group_scopes(const warplog_group *group, const warplog_scope *scopes[WARPLOG_MAX_SCOPES],
                    bool *is_unknown) {
    const scope_set *set = &((const log_file *)group->batch->file)->contents.scopes;
    *is_unknown = false;
    if (!set->count) return 0;
    size_t count = scopes_around(set, group, scopes, is_unknown);
    const launch_entry *launch =
        group->batch->device == WARPLOG_HOST ? NULL : launch_of_group(group);
    if (!launch) return count;
    // The scopes of the thread that launched it go outside those of its stream.
    warplog_batch on_host = {.device = WARPLOG_HOST};
    warplog_group call = {&on_host, launch->time_ns, UINT64_MAX, .block_x = launch->thread,
                          .grid_x = launch->thread_number};
    const warplog_scope *outer[WARPLOG_MAX_SCOPES];
    bool unused;
    size_t added = scopes_around(set, &call, outer, &unused);
    if (added > WARPLOG_MAX_SCOPES - count) added = WARPLOG_MAX_SCOPES - count;
    memmove(scopes + added, scopes, count * sizeof *scopes);
    memcpy(scopes, outer, added * sizeof *scopes);
    return count + added;
}

size_t warplog_group_scopes(const warplog_group *group,
                            const warplog_scope *scopes[WARPLOG_MAX_SCOPES]) {
    bool is_unknown;
    return group_scopes(group, scopes, &is_unknown);
}

bool warplog_group_scope_is_unknown(const warplog_group *group) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    bool is_unknown;
    group_scopes(group, scopes, &is_unknown);
    return is_unknown;
}
