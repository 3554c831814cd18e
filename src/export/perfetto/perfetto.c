// The Trace Event JSON that Perfetto opens. A file is a process, with a track for each GPU, stream
// and host thread. An SM that ran spans is a process too, with a lane for each warp. Only scopes
// and spans last: any other record says when something ended, not how long it took.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/trace/launches.h"
#include "base/json.h"
#include "base/list.h"
#include "base/map.h"
#include "exact_integers.h"
#include "export/lines.h"
#include "file/reader/logfile.h"
#include "query/record_text.h"
#include "span_layout.h"

enum {
    FIRST_GPU_TRACK = 1 << 23, // past every thread id
    FIRST_STREAM_TRACK = 1 << 24,
    FIRST_TRACED_TRACK = 1 << 28, // and a traced stream's number
    FIRST_SPAN_TRACK = 1 << 30,   // and a lane's number
    FIRST_SM_PROCESS = 1 << 23,   // and the number of its first lane
    COMFORTABLE_RECORDS = 2000000
};

typedef struct trace {
    export_job *job;
    line_format records;
    const operation_layout **layouts;
    uint64_t *gpus_seen; // by file, a bit for each of the first 64
    map traced_streams;  // by file and number, under the log's lock
    span_layout spans;
    uint32_t *lane_processes;
} trace;

static char *write_microseconds(char *out, int64_t time_ns) {
    uint64_t size = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    char *point = write_number(time_ns < 0 ? WRITE_WORD(out, "-") : out, size / 1000);
    out = write_number(point, size % 1000 + 1000);
    *point = '.';
    return out;
}

static void put_duration(warplog_text *text, int64_t duration_ns) {
    char *out = room_for(text, NUMBERS_BYTES);
    if (out) written_to(text, write_microseconds(WRITE_WORD(out, ",\"dur\":"), duration_ns));
}

// The caller adds "args", and closes the event. A file's process is its index.
static void begin_event(warplog_text *text, char phase, const char *category, const char *name,
                        uint32_t process, uint64_t track, int64_t time_ns) {
    char *out = room_for(text, NUMBERS_BYTES);
    if (!out) return;
    out = WRITE_WORD(out, ",\n{\"ph\":\"");
    *out++ = phase;
    out = stpcpy(WRITE_WORD(out, "\",\"cat\":\""), category);
    out = write_number(WRITE_WORD(out, "\",\"pid\":"), process + 1);
    out = write_number(WRITE_WORD(out, ",\"tid\":"), track);
    written_to(text, WRITE_WORD(out, ",\"name\":"));
    put_json(text, name);
    if (!(out = room_for(text, NUMBERS_BYTES))) return;
    out = write_microseconds(WRITE_WORD(out, ",\"ts\":"), time_ns);
    written_to(text, phase == 'i' ? WRITE_WORD(out, ",\"s\":\"t\"") : out);
}

static void put_label(warplog_text *text, const char *kind, uint32_t process, uint64_t track,
                      warplog_text *name) {
    begin_event(text, 'M', "__metadata", kind, process, track, 0);
    put(text, ",\"args\":{");
    put_member(text, "name", warplog_text_terminate(name));
    put(text, "}}");
    name->length = 0;
}

static void put_counter(workspace *space, const warplog_group *group, const char *owner,
                        const char *name, double value) {
    if (!isfinite(value)) return;
    space->scratch.length = 0;
    put(&space->scratch, owner);
    put(&space->scratch, " ");
    put(&space->scratch, name);
    begin_event(&space->out, 'C', "counter", warplog_text_terminate(&space->scratch),
                group->batch->file->index, 0, group->time_ns);
    put(&space->out, ",\"args\":{\"value\":");
    put_double(&space->out, value, WARPLOG_STYLE_JSON);
    put(&space->out, "}}");
}

static void put_operand_counters(workspace *space, const warplog_group *group,
                                 const warplog_operation *op) {
    EACH_OPERAND_OF (each, op) {
        // An operator's other tensors have names such as "result", which say nothing.
        bool has_name = each->traits & (WARPLOG_TRAIT_WEIGHT | WARPLOG_TRAIT_LOSS);
        if (each->role == WARPLOG_READ || operand_is_unseen(each) || (is_operator(op) && !has_name))
            continue;
        put_counter(space, group, each->name, "norm", each->norm);
        put_counter(space, group, each->name, "not finite",
                    (double)(each->nan_count + each->inf_count));
    }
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
    uint64_t chosen = chosen_fields(t->job->options.fields, site);
    for (uint32_t i = 0; i < site->field_count; ++i) {
        const warplog_field *field = &site->fields[i];
        if (chosen >> i & 1 && !field->rank && field->type->components == 1 &&
            field->type->kind != WARPLOG_KIND_POINTER && field->type->kind != WARPLOG_KIND_STRUCT)
            put_counter(
                space, record->group, site->event, field->name,
                warplog_scalar_to_double(field->type, warplog_record_value(record, i).data));
    }
}

// The track of a traced launch's stream, for a record from the GPU; otherwise `own`.
static uint64_t track_of(trace *t, const warplog_group *group, const operation *op, uint64_t own) {
    uint32_t key[] = {group->batch->file->index, op ? (uint32_t)op->shown.stream : 0};
    bool is_scan = op && op->shown.flags & WARPLOG_OPERATION_TRACED;
    if (!is_scan && (group->batch->device == WARPLOG_HOST || !warplog_group_kernel(group, &key[1])))
        return own;
    pthread_mutex_lock(&t->job->log->lock);
    map_get(&t->traced_streams, key, sizeof key);
    pthread_mutex_unlock(&t->job->log->lock);
    return FIRST_TRACED_TRACK + (uint64_t)key[1];
}

// The tracer's records go by their kernel's name.
static const char *name_of(workspace *space, const warplog_record *record, const operation *op) {
    const warplog_site *site = record->batch->site;
    const launch_entry *ended =
        site_is_tracers(site, "launch.end") ? launch_of_group(record->group) : NULL;
    if (op) return op->shown.name;
    if (ended && ended->name) return ended->name;
    warplog_value name = warplog_record_find(record, "name");
    const char *kept =
        site_is_tracers(site, "launch") && name.data ? value_string(name, &space->memory) : NULL;
    return kept ? kept : site->event;
}

// Closes the event. It may reuse the workspace's memory.
static void put_args(const trace *t, workspace *space, const warplog_record *record) {
    put(&space->out, ",\"args\":");
    size_t start = space->out.length;
    format_record(&t->records, space, record);
    quote_wide_integers(&space->out, start);
    put(&space->out, "}");
}

// False if the record is none.
static bool put_span(const trace *t, workspace *space, const warplog_record *record) {
    const placed_span *span = span_layout_find(&t->spans, record);
    if (!span) return false;
    begin_event(&space->out, span->is_sum ? 'i' : 'X', span->is_sum ? "sum" : "span",
                record->batch->site->event, t->lane_processes[span->lane],
                FIRST_SPAN_TRACK + span->lane, span->begin_ns);
    if (!span->is_sum) put_duration(&space->out, span->end_ns - span->begin_ns);
    put_args(t, space, record);
    return true;
}

static void format_events(void *context, workspace *space, const warplog_group *group) {
    trace *t = context;
    const warplog_batch *batch = group->batch;
    const operation_layout *layout = t->layouts[batch->site_index];
    bool on_host = batch->device == WARPLOG_HOST;
    uint64_t track = on_host ? group->block_x : FIRST_GPU_TRACK + (uint32_t)batch->device;
    if (!on_host && !(batch->site->flags & WARPLOG_SITE_SPAN))
        __atomic_fetch_or(&t->gpus_seen[batch->file->index], 1ull << (batch->device & 63),
                          __ATOMIC_RELAXED);
    EACH_RECORD (record, group) {
        if (put_span(t, space, &record)) continue;
        const operation *op = layout ? operation_read(layout, &record, &space->memory) : NULL;
        space->out.failed |= layout && !op;
        bool is_tracers = op ? op->shown.flags & WARPLOG_OPERATION_TRACED
                             : batch->site->flags & WARPLOG_SITE_FOR_CALLER &&
                                   list_matches("launch*,copy", batch->site->event);
        const char *category = op ? "operation" : warplog_level_name(batch->site->level);
        if (op && op->shown.flags & WARPLOG_OPERATION_BEFORE) category = "before";
        if (op && !is_tracers) put_operand_counters(space, group, &op->shown);
        if (!op && !is_tracers) put_field_counters(t, space, &record);
        begin_event(&space->out, 'i', category, name_of(space, &record, op), batch->file->index,
                    track_of(t, group, op, track), group->time_ns);
        put_args(t, space, &record);
        if (op || is_tracers) arena_reuse(&space->memory);
    }
}

static void write_scopes(const trace *t, const warplog_file *file, warplog_text *text) {
    warplog_source *log = t->job->log;
    const warplog_scope *scopes = NULL;
    size_t count = 0;
    source_check(log, warplog_reader_scopes(log->reader, file->index, &scopes, &count));
    warplog_range times = log->query.time_ns;
    int64_t end_of_log = file->ended_ns > file->last_ns ? file->ended_ns : file->last_ns;
    map streams = {0};
    warplog_text name = {0};
    for (size_t i = 0; i < count; ++i) {
        const warplog_scope *scope = &scopes[i];
        if (times.set && (scope->begin_ns > times.last || scope->end_ns < times.first)) continue;
        uint64_t owner[] = {scope->owner, (uint64_t)scope->device}, track = scope->owner;
        if (scope->device != WARPLOG_HOST) {
            size_t known = streams.count;
            const void *stream = source_needs(log, map_get(&streams, owner, sizeof owner));
            if (!stream) break;
            track = FIRST_STREAM_TRACK + map_number(stream) + 1;
            if (streams.count > known) {
                put_format(&name, "GPU %d, stream 0x%" PRIx64, scope->device, scope->owner);
                put_label(text, "thread_name", file->index, track, &name);
            }
        }
        int64_t end_ns = scope->end_ns == INT64_MAX ? end_of_log : scope->end_ns;
        begin_event(text, 'X', "scope", scope->name, file->index, track, scope->begin_ns);
        put_duration(text, end_ns > scope->begin_ns ? end_ns - scope->begin_ns : 0);
        put_format(text, ",\"args\":{\"number\":%" PRId64 "}}", scope->number);
        if (text->length > 1 << 16) export_text(t->job, text);
    }
    map_free(&streams);
    text->failed |= !text_free(&name);
}

static void put_sm_labels(const trace *t, const span_lane *lane, uint32_t process,
                          warplog_text *text, warplog_text *name) {
    if (warplog_reader_file_count(t->job->log->reader) > 1)
        put_format(name, "rank %u, ", lane->file->rank);
    put_format(name, "GPU %d, SM %u", lane->device, lane->sm);
    put_label(text, "process_name", process, 0, name);
    begin_event(text, 'M', "__metadata", "process_sort_index", process, 0, 0);
    put_format(text, ",\"args\":{\"sort_index\":%u}}", process);
}

static void write_span_lanes(trace *t, warplog_text *text) {
    const span_lane *lanes = t->spans.lanes.items;
    warplog_text name = {0};
    t->lane_processes = source_needs(
        t->job->log, arena_zeroed(&t->job->memory, t->spans.lanes.count, sizeof(uint32_t)));
    for (size_t i = 0; i < t->spans.lanes.count && t->lane_processes; ++i) {
        const span_lane *lane = &lanes[i];
        bool on_host = lane->device == WARPLOG_HOST;
        bool is_new = !i || !lanes_share_sm(lane - 1, lane);
        uint32_t process = on_host  ? lane->file->index
                           : is_new ? FIRST_SM_PROCESS + (uint32_t)i
                                    : t->lane_processes[i - 1];
        t->lane_processes[i] = process;
        if (is_new && !on_host) put_sm_labels(t, lane, process, text, &name);
        put_format(&name, on_host ? "spans of thread %u" : "warp %u", lane->warp);
        if (lane->slot) put_format(&name, ", block slot %u", lane->slot);
        if (lane->overlap) put_format(&name, ", overlap %u", lane->overlap);
        put_label(text, "thread_name", process, FIRST_SPAN_TRACK + i, &name);
        if (text->length > 1 << 16) export_text(t->job, text);
    }
    text->failed |= !text_free(&name);
}

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const trace *t = context;
    if (!t->layouts[site->index]) plan_chosen_fields(t->job, site, plan);
}

void export_perfetto(export_job *job) {
    warplog_source *log = job->log;
    uint64_t records = 0;
    for (size_t i = 0; job->sites[i]; ++i) records += job->sites[i]->shown.records;
    if (records > COMFORTABLE_RECORDS)
        export_warning(
            job, "%" PRIu64 " records may be more than the viewer can open; filters choose fewer",
            records);
    trace t = {.job = job,
               .records = line_format_of(log, WARPLOG_FORMAT_JSON, job->options.fields),
               .layouts = operation_layouts(log, &job->memory),
               .gpus_seen = arena_zeroed(&job->memory, warplog_reader_file_count(log->reader),
                                         sizeof *t.gpus_seen)};
    if (!source_needs(log, t.gpus_seen)) return;
    prepare_lines(&t.records);
    warplog_text text = {0}, name = {0};
    put(&text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
               "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"tid\":0,\"ts\":0,"
               "\"args\":{\"sort_index\":0}}");
    EACH_FILE (file, log->reader) {
        if (!in_range(log->query.rank, file->rank)) continue;
        put_format(&name, "rank %u, %s", file->rank, base_name(file->path));
        put_label(&text, "process_name", file->index, 0, &name);
        write_scopes(&t, file, &text);
    }
    span_layout_make(&t.spans, log);
    write_span_lanes(&t, &text);
    export_text(job, &text);
    log->query.with_scopes = log->query.with_notes = true;
    log->reader->ties_launches = true;
    job->context = &t;
    job->format = format_events;
    export_all(job, plan_site, &t);
    EACH_FILE (file, log->reader) {
        for (uint64_t seen = t.gpus_seen[file->index]; seen; seen &= seen - 1) {
            put_format(&name, "GPU %d", __builtin_ctzll(seen));
            put_label(&text, "thread_name", file->index, FIRST_GPU_TRACK + __builtin_ctzll(seen),
                      &name);
        }
    }
    EACH_VALUE (const void, stream, &t.traced_streams) {
        const uint32_t *key = map_key(&t.traced_streams, stream, NULL);
        put_format(&name, "stream %u", key[1]);
        put_label(&text, "thread_name", key[0], FIRST_TRACED_TRACK + (uint64_t)key[1], &name);
    }
    text.failed |= t.traced_streams.failed;
    map_free(&t.traced_streams);
    put(&text, "\n]}\n");
    text.failed |= !text_free(&name);
    export_text(job, &text);
    text_free(&text);
    free_lines(&t.records);
    span_layout_free(&t.spans);
}
