// The Trace Event JSON that Perfetto opens. A file is a process, with a track for each GPU, stream
// and host thread. A record says when something ended, not how long it took, so only scopes last.
#include "export.h"
#include "lines.h"
#include "map.h"
#include "operation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    FIRST_GPU_TRACK = 1 << 23, // past every thread id
    FIRST_STREAM_TRACK = 1 << 24,
    COMFORTABLE_RECORDS = 2000000
};

typedef struct trace {
    source *log;
    printer records;
    operation_layout **layouts;
    uint64_t *gpus_seen; // by file, a bit for each of the first 64
} trace;

static void put_microseconds(warplog_text *text, const char *key, int64_t time_ns) {
    uint64_t size = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    put_key(text, key);
    char *out = room_for(text, NUMBERS_BYTES);
    char *point = write_number(time_ns < 0 ? WRITE_WORD(out, "-") : out, size / 1000);
    written_to(text, write_number(point, size % 1000 + 1000));
    *point = '.';
}

// The caller adds "args", and closes the event.
static void begin_event(warplog_text *text, const char *phase, const char *category,
                        const char *name, uint32_t file, uint64_t track, int64_t time_ns) {
    char *out = WRITE_WORD(room_for(text, NUMBERS_BYTES), ",\n{\"ph\":\"");
    out = stpcpy(WRITE_WORD(stpcpy(out, phase), "\",\"cat\":\""), category);
    out = write_number(WRITE_WORD(out, "\",\"pid\":"), file + 1);
    written_to(text, write_number(WRITE_WORD(out, ",\"tid\":"), track));
    put_string_member(text, "name", name);
    put_microseconds(text, "ts", time_ns);
    if (*phase == 'i') put(text, ",\"s\":\"t\"");
}

static void put_label(warplog_text *text, const char *kind, uint32_t file, uint64_t track,
                      warplog_text *name) {
    begin_event(text, "M", "__metadata", kind, file, track, 0);
    put(text, ",\"args\":{");
    put_string_member(text, "name", warplog_text_terminate(name));
    put(text, "}}");
    name->length = 0;
}

static void put_counter(workspace *space, const warplog_group *group, const char *owner,
                        const char *name, double value) {
    if (!isfinite(value)) return;
    space->scratch.length = 0;
    put_format(&space->scratch, "%s %s", owner, name);
    begin_event(&space->out, "C", "counter", space->scratch.data, group->batch->file->index, 0,
                group->time_ns);
    put(&space->out, ",\"args\":{");
    put_double_member(&space->out, "value", value);
    put(&space->out, "}}");
}

// A grid's threads would overwrite each other's values, so only a lone writer's make counters.
static void put_field_counters(const trace *t, workspace *space, const warplog_record *record) {
    const warplog_site *site = record->batch->site;
    if (site->flags & (WARPLOG_SITE_PRINTF | WARPLOG_SITE_NOTE) || record->group->rows > 1) return;
    bool is_first_thread =
        !warplog_group_block(record->group) && !record->group->warp && !record->lane;
    if (record->batch->device != WARPLOG_HOST && !(site->flags & WARPLOG_SITE_SUMMARY) &&
        !is_first_thread)
        return;
    uint64_t chosen = source_fields(t->log, site);
    for (uint32_t i = 0; i < site->field_count; ++i) {
        const warplog_field *field = &site->fields[i];
        if (chosen >> i & 1 && !field->rank && field->type->components == 1 &&
            field->type->kind < WARPLOG_KIND_POINTER)
            put_counter(
                space, record->group, site->event, field->name,
                warplog_scalar_to_double(field->type, warplog_record_value(record, i).data));
    }
}

static void format_events(void *context, workspace *space, const warplog_group *group) {
    const trace *t = context;
    const warplog_batch *batch = group->batch;
    const operation_layout *layout = t->layouts[batch->site_index];
    bool on_host = batch->device == WARPLOG_HOST;
    uint64_t track = on_host ? group->block_x : FIRST_GPU_TRACK + (uint32_t)batch->device;
    if (!on_host)
        __atomic_fetch_or(&t->gpus_seen[batch->file->index], 1ull << (batch->device & 63),
                          __ATOMIC_RELAXED);
    EACH_RECORD (record, group) {
        operation op;
        if (layout) operation_read(layout, &record, &op);
        begin_event(&space->out, "i", layout ? "operation" : warplog_level_name(batch->site->level),
                    layout ? op.call.op : batch->site->event, batch->file->index, track,
                    group->time_ns);
        put_key(&space->out, "args");
        put_record_line(&space->out, &t->records, &record);
        put(&space->out, "}");
        if (!layout) {
            put_field_counters(t, space, &record);
            continue;
        }
        put_counter(space, group, op.output.name, "norm", op.output.norm);
        put_counter(space, group, op.output.name, "not finite",
                    (double)(op.output.nan_count + op.output.inf_count));
    }
}

static void write_scopes(const trace *t, const warplog_file *file, warplog_text *text, int fd) {
    const warplog_scope *scopes = NULL;
    size_t count = 0;
    must(warplog_reader_scopes(t->log->reader, file->index, &scopes, &count));
    warplog_range times = t->log->query.time_ns;
    int64_t end_of_log = file->ended_ns > file->last_ns ? file->ended_ns : file->last_ns;
    map streams = MAP_OF(uint64_t);
    warplog_text name = {0};
    for (size_t i = 0; i < count; ++i) {
        const warplog_scope *scope = &scopes[i];
        if (scope->begin_ns > times.last || scope->end_ns < times.first) continue;
        uint64_t owner[] = {scope->owner, (uint64_t)scope->device}, track = scope->owner;
        if (scope->device != WARPLOG_HOST) {
            uint64_t *known = map_get(&streams, owner, sizeof owner);
            if (!*known) {
                *known = FIRST_STREAM_TRACK + streams.count;
                put_format(&name, "GPU %d, stream 0x%" PRIx64, scope->device, scope->owner);
                put_label(text, "thread_name", file->index, *known, &name);
            }
            track = *known;
        }
        int64_t end_ns = scope->end_ns == INT64_MAX ? end_of_log : scope->end_ns;
        begin_event(text, "X", "scope", scope->name, file->index, track, scope->begin_ns);
        put_microseconds(text, "dur", end_ns > scope->begin_ns ? end_ns - scope->begin_ns : 0);
        put_format(text, ",\"args\":{\"number\":%" PRId64 "}}", scope->number);
        if (text->length > 1 << 16) flush(text, fd);
    }
    map_clear(&streams, NULL);
    free(name.data);
}

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const trace *t = context;
    if (!t->layouts[site->index]) plan_chosen_fields(t->log, site, plan);
}

void export_perfetto(source *log, const event_list *list, int fd) {
    if (list->records > COMFORTABLE_RECORDS)
        remark("warning: %" PRIu64
               " records may be more than the viewer can open; filters choose fewer",
               list->records);
    trace t = {log,
               {.log = log, .json = true},
               operation_layouts(log->reader),
               allocate(warplog_reader_file_count(log->reader), sizeof *t.gpus_seen)};
    printer_prepare(&t.records);
    warplog_text text = {0}, name = {0};
    put(&text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
               "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"tid\":0,\"ts\":0,"
               "\"args\":{\"sort_index\":0}}");
    warplog_range ranks = log->query.rank;
    EACH_FILE (file, log->reader) {
        if (ranks.set && (file->rank < ranks.first || file->rank > ranks.last)) continue;
        put_format(&name, "rank %u, %s", file->rank, base_name(file->path));
        put_label(&text, "process_name", file->index, 0, &name);
        write_scopes(&t, file, &text, fd);
    }
    flush(&text, fd);
    log->query.with_scopes = log->query.with_notes = true;
    warplog_cursor *cursor = source_cursor(log, plan_site, &t);
    stream_records(
        &(stream){.format = format_events, .context = &t, .fd = fd, .threads = log->threads},
        cursor);
    source_close_cursor(cursor);
    EACH_FILE (file, log->reader) {
        for (uint64_t seen = t.gpus_seen[file->index]; seen; seen &= seen - 1) {
            put_format(&name, "GPU %d", __builtin_ctzll(seen));
            put_label(&text, "thread_name", file->index, FIRST_GPU_TRACK + __builtin_ctzll(seen),
                      &name);
        }
    }
    put(&text, "\n]}\n");
    flush(&text, fd);
    printer_free(&t.records);
    free_operation_layouts(t.layouts, log->reader);
    free(t.gpus_seen), free(text.data), free(name.data);
}
