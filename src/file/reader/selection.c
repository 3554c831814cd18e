// Finds the sites, chunks and rows that match a query.
#include "selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/kernel_name.h"
#include "base/list.h"
#include "base/vectorize.h"
#include "batch.h"

static bool overlaps(warplog_range range, int64_t first, int64_t last) {
    return !range.set || (range.first <= last && first <= range.last);
}

static warplog_site_plan plan_site(const warplog_query *query, const known_site *known) {
    const warplog_site *site = known->listed.site;
    warplog_site_plan plan = {false, UINT64_MAX, UINT64_MAX};
    plan.wanted = site && (query->with_notes || !(site->flags & WARPLOG_SITE_NOTE)) &&
                  query_takes_site(query, site);
    if (plan.wanted && query->plan) query->plan(query->context, &known->listed, &plan);
    return plan;
}

warplog_status selection_update(log_selection *selection) {
    warplog_reader *reader = selection->reader;
    const warplog_query *query = &selection->query;
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < reader->file_count && !status; ++i)
        if ((query->with_scopes || query->scope_count) &&
            in_range(query->rank, reader->files[i]->shown.rank))
            status = logfile_load_scopes(reader->files[i]);
    if (!status) status = launches_load(reader, query);
    for (size_t i = selection->plans.count; i < reader->sites.known.count && !status; ++i) {
        warplog_site_plan plan = plan_site(query, site_table_at(&reader->sites, i));
        if (!ARRAY_ADD(&selection->plans, plan)) return no_memory();
        if (plan.wanted) selection->sites |= site_bit((uint32_t)i);
    }
    return status;
}

warplog_status selection_start(log_selection *selection, warplog_reader *reader,
                               const warplog_query *query) {
    *selection = (log_selection){.reader = reader};
    warplog_status status = query_copy(&selection->query, query);
    return status ? status : selection_update(selection);
}

void selection_free(log_selection *selection) {
    free(selection->plans.items);
}

// The times outside which no record of the file can match.
static warplog_range narrow_times(const warplog_query *query, const log_file *file) {
    const scope_set *set = &file->contents.scopes;
    warplog_range times = query->time_ns;
    if (!times.set) times = (warplog_range){true, INT64_MIN, INT64_MAX};
    // A kernel may run long after the scope of its launch has ended.
    for (size_t i = 0; i < query->scope_count && !file->launches.grids.count; ++i) {
        int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
        for (size_t j = 0; j < set->count; ++j) {
            const warplog_scope *scope = &set->items[j];
            if (!scope_is_in_range(scope, &query->scopes[i])) continue;
            if (scope->begin_ns < first_ns) first_ns = scope->begin_ns;
            if (scope->end_ns > last_ns) last_ns = scope->end_ns;
        }
        if (first_ns > times.first) times.first = first_ns;
        if (last_ns < times.last) times.last = last_ns;
    }
    return times;
}

warplog_status selection_list(const log_selection *selection, log_file *file, size_t first,
                              selected_chunks *chunks) {
    const chunk_catalog *catalog = &file->contents.catalog;
    const warplog_file *only = selection->reader->only_file;
    if (first >= catalog->count || !in_range(selection->query.rank, file->shown.rank) ||
        (only && only != &file->shown))
        return WARPLOG_OK;
    warplog_range times = narrow_times(&selection->query, file);
    int64_t opened_ns = file->shown.opened_ns;
    for (size_t i = first; i < catalog->count; ++i) {
        const chunk_entry *entry = &catalog->items[i];
        if (!(entry->sites & selection->sites) ||
            !overlaps(times, entry->first_ns + opened_ns, entry->last_ns + opened_ns))
            continue;
        if (!ARRAY_ADD(chunks, (selected_chunk){file, *entry})) return no_memory();
        chunks->bytes += entry->bytes;
    }
    return WARPLOG_OK;
}

static bool is_in_scopes(const warplog_query *query, const warplog_group *group) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    log_file *file = (log_file *)group->batch->file;
    bool is_unknown, is_sure = true;
    size_t count = group_scopes(group, scopes, &is_unknown);
    for (size_t i = 0; i < query->scope_count; ++i) {
        size_t j = 0;
        while (j < count && !scope_is_in_range(scopes[j], &query->scopes[i])) j += 1;
        if (j < count) continue;
        if (!is_unknown || !scopes_may_cover(&file->contents.scopes, group, &query->scopes[i]))
            return false;
        is_sure = false;
    }
    if (!is_sure) atomic_store_explicit(&file->left_out_unknown_scopes, true, memory_order_relaxed);
    return is_sure;
}

static bool is_of_kernels(const char *kernels, const warplog_group *group) {
    const launch_entry *launch = launch_of_group(group);
    return launch && launch->name && kernel_matches(kernels, launch->name);
}

static void mark_group(const warplog_query *query, const warplog_group *group, uint8_t *keep) {
    bool on_host = group->batch->device == WARPLOG_HOST;
    int64_t first_thread = on_host ? group->block_x : group->warp * 32;
    bool taken = in_range(query->time_ns, group->time_ns) &&
                 in_range(query->block, (int64_t)warplog_group_block(group)) &&
                 in_range(query->launch, (int64_t)group->launch) &&
                 (!query->kernels || is_of_kernels(query->kernels, group)) &&
                 overlaps(query->thread, first_thread, first_thread + (on_host ? 0 : 31)) &&
                 (!query->scope_count || is_in_scopes(query, group));
    keep += group->first_row;
    if (group->rows == 1)
        *keep = taken;
    else
        memset(keep, taken, group->rows);
    if (!taken || on_host || !query->thread.set) return;
    for (uint32_t left = group->lanes; left; left &= left - 1)
        *keep++ = in_range(query->thread, first_thread + __builtin_ctz(left));
}

VECTORIZED static uint32_t count_kept(const uint8_t *keep, size_t rows) {
    uint32_t count = 0;
    for (size_t row = 0; row < rows; ++row) count += keep[row] != 0;
    return count;
}

static bool takes_part(const log_selection *selection, const chunk_part *part, int64_t opened_ns) {
    const warplog_query *query = &selection->query;
    return part->site->number < selection->plans.count &&
           selection->plans.items[part->site->number].wanted &&
           overlaps(query->time_ns, part->first_ns + opened_ns, part->last_ns + opened_ns) &&
           (part->device != WARPLOG_HOST || (!query->block.set && !query->launch.set));
}

// NULL without memory.
static const warplog_batch *copy_kept(const log_selection *selection, chunk_decoder *decoder,
                                      decoded_part *part, const uint8_t *keep, uint32_t kept) {
    const warplog_batch *copy = batch_copy_kept(decoder, &part->batch, keep, kept);
    if (!copy || !selection->keeps_columns) return copy;
    uint32_t *words = chunk_allocate(decoder, sizeof *words * GROUP_COLUMNS * copy->group_count);
    if (!words) return NULL;
    group_columns_refill(&part->groups, copy->groups, copy->group_count, words);
    part->batch = *copy;
    return &part->batch;
}

// Sets `*matching` to the part's matching records, or NULL. It returns as the decoder's functions.
static bool read_part(const log_selection *selection, const log_file *file, const chunk_part *part,
                      chunk_decoder *decoder, unsigned worker, const warplog_batch **matching) {
    const warplog_query *query = &selection->query;
    const warplog_site_plan *plan = &selection->plans.items[part->site->number];
    *matching = NULL;
    int64_t opened_ns = file->shown.opened_ns;
    decoded_part *decoded = chunk_get_groups(decoder, part, opened_ns);
    if (!decoded) return false;
    warplog_batch *batch = &decoded->batch;
    batch->file = &file->shown;
    bool by_group = query->block.set || query->thread.set || query->launch.set ||
                    !in_range(query->time_ns, part->first_ns + opened_ns) ||
                    !in_range(query->time_ns, part->last_ns + opened_ns) || query->scope_count ||
                    query->kernels;
    if ((by_group || query->filter || !selection->keeps_columns) &&
        !chunk_expand_groups(decoder, decoded))
        return false;
    uint32_t kept = batch->rows;
    uint8_t *keep = NULL;
    if (by_group || query->filter) {
        keep = chunk_allocate(decoder, batch->rows);
        if (!keep) return false;
        memset(keep, 1, batch->rows);
    }
    if (by_group) {
        for (uint32_t i = 0; i < batch->group_count; ++i)
            mark_group(query, &batch->groups[i], keep);
        kept = count_kept(keep, batch->rows);
    }
    if (kept && query->filter) {
        if (!chunk_get_fields(decoder, part, batch, plan->filter_fields)) return false;
        query->filter(query->context, worker, batch, keep);
        kept = count_kept(keep, batch->rows);
    }
    if (!kept) return true;
    if (!chunk_get_fields(decoder, part, batch, plan->fields)) return false;
    *matching = kept == batch->rows ? batch : copy_kept(selection, decoder, decoded, keep, kept);
    if (!*matching) decoder->source.status = no_memory();
    return *matching != NULL;
}

bool selection_read(const log_selection *selection, const selected_chunk *chunk,
                    chunk_decoder *decoder, unsigned worker, warplog_visitor *visit,
                    void *context) {
    if (!logfile_open_chunk(chunk->file, &chunk->entry, decoder)) return !decoder->source.status;
    for (size_t i = 0; i < decoder->parts.count; ++i) {
        const chunk_part *part = &decoder->parts.items[i];
        const warplog_batch *batch;
        if (!takes_part(selection, part, chunk->file->shown.opened_ns)) continue;
        if (!read_part(selection, chunk->file, part, decoder, worker, &batch)) {
            if (decoder->source.status) return false;
            logfile_count_damage(chunk->file, &chunk->entry, chunk->entry.bytes);
        }
        if (batch && !visit(context, worker, batch)) return false;
    }
    return true;
}
