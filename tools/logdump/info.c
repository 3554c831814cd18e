#include "events.h"
#include "map.h"
#include "operation.h"
#include "scalars.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { VERIFY_MAX_BYTES = 256 << 20, FILES_IN_FULL = 8 };

// Of a run-time array, the size of one step.
static uint64_t size_of(const warplog_field *field) {
    return warplog_field_has_run_time_count(field) ? warplog_field_step_bytes(field)
                                                   : warplog_field_bytes(field);
}

// An event's fields, each name and type once, in an array that ends with NULL and is to be freed.
static const warplog_field **fields_of(const event *of) {
    const warplog_field **fields = NULL;
    size_t count = 0;
    map seen = MAP_OF(bool);
    warplog_text key = {0};
    for (size_t i = 0; i < of->site_count; ++i)
        for (uint32_t j = 0; j < of->sites[i]->site->field_count; ++j) {
            const warplog_field *field = &of->sites[i]->site->fields[j];
            key.length = 0;
            put_format(&key, "%s%c%s", field->name, 0, type_name(field));
            bool *listed = map_get(&seen, key.data, key.length);
            if (!*listed) *APPEND(fields, count) = field;
            *listed = true;
        }
    map_clear(&seen, NULL);
    free(key.data);
    return grow(fields, count, sizeof *fields);
}

// ---- JSON ----

static void put_field_json(warplog_text *text, const warplog_field *field, bool is_member) {
    const warplog_type *type = field->type;
    put_comma(text);
    put(text, "{");
    put_string_member(text, "name", field->name);
    put_string_member(text, "type", type_name(field));
    put_integer_member(text, "size", (int64_t)size_of(field));
    put_integer_member(text, "align", type->align_bytes);
    if (is_member) put_integer_member(text, "offset", field->offset_bytes);
    if (type->member_count) {
        uint64_t padding = type->size_bytes;
        put(text, ",\"members\":[");
        for (uint32_t i = 0; i < type->member_count; ++i) {
            put_field_json(text, &type->members[i], true);
            padding -= size_of(&type->members[i]);
        }
        put_format(text, "],\"padding\":%" PRIu64, padding);
    }
    put(text, "}");
}

static void put_event_json(warplog_text *text, const event_list *list, const event *of) {
    put_comma(text);
    put(text, "{");
    put_string_member(text, "event", of->name);
    put_format(text, ",\"count\":%" PRIu64 ",\"fields\":[", of->records);
    const warplog_field **fields = fields_of(of);
    for (size_t i = 0; fields[i]; ++i) put_field_json(text, fields[i], false);
    free(fields);
    put(text, "],\"sites\":[");
    for (size_t i = 0; i < of->site_count; ++i) {
        const warplog_site *site = of->sites[i]->site;
        put(text, i ? ",{" : "{");
        put_string_member(text, "file", site->file);
        put_integer_member(text, "line", site->line);
        put_string_member(text, "level", warplog_level_name(site->level));
        put_format(text, ",\"count\":%" PRIu64 "}", list->site_records[of->sites[i]->index]);
    }
    put(text, "]}");
}

static void put_notes_json(warplog_text *text, const warplog_file *file) {
    put(text, ",\"notes\":{");
    for (size_t i = 0; i < file->note_count; ++i)
        if (file->notes[i].kind == WARPLOG_NOTE_VALUE)
            put_string_member(text, file->notes[i].name, file->notes[i].text);
    put(text, "}");
}

static void put_file_json(warplog_text *text, const warplog_file *file) {
    put(text, file->index ? ",{" : "{");
    put_string_member(text, "path", file->path);
    put_integer_member(text, "bytes", (int64_t)file->bytes);
    put_integer_member(text, "format_version", file->format_version);
    put_integer_member(text, "rank", file->rank);
    put_integer_member(text, "pid", file->pid);
    put_integer_member(text, "opened_unix_ns", file->opened_unix_ns);
    put_integer_member(text, "first_ns", file->first_ns);
    put_integer_member(text, "last_ns", file->last_ns);
    put_totals_json(text, file->totals, file->state);
    put_string_member(text, "ending", file->ending);
    put_notes_json(text, file);
    put(text, "}");
}

static void put_info_json(warplog_text *text, const warplog_reader *reader, const event_list *list,
                          bool verified) {
    warplog_totals totals = warplog_reader_totals(reader);
    totals.records = list->records;
    put(text, "{");
    put_totals_json(text, totals, warplog_reader_state(reader));
    put_format(text, ",\"verified\":%s,\"events\":[", verified ? "true" : "false");
    for (size_t i = 0; i < list->count; ++i) put_event_json(text, list, &list->events[i]);
    put(text, "],\"files\":[");
    EACH_FILE (file, reader) put_file_json(text, file);
    put(text, "]}\n");
}

// ---- Text ----

static void put_row(warplog_text *rows, const char *key, const char *value) {
    put_safe(rows, key);
    put(rows, "\t");
    put_safe(rows, value);
    put(rows, "\n");
}

static void put_note_row(warplog_text *rows, const warplog_file_note *note) {
    if (note->kind == WARPLOG_NOTE_VALUE) put_row(rows, note->name, note->text);
    if (note->kind == WARPLOG_NOTE_FAULT) put_row(rows, "GPU fault", note->text);
    if (note->kind == WARPLOG_NOTE_STOPPED) put_row(rows, "stopped", note->text);
    if (note->kind != WARPLOG_NOTE_LOST && note->kind != WARPLOG_NOTE_SUPPRESSED) return;
    put(rows, note->kind == WARPLOG_NOTE_LOST ? "lost\t" : "suppressed\t");
    put_count(rows, note->number, "record");
    put(rows, *note->name ? " of " : "");
    put_safe(rows, note->name);
    put(rows, "\n");
}

static void put_file_text(warplog_text *text, const warplog_file *file) {
    warplog_text rows = {0};
    put_row(&rows, "file", file->path);
    put_format(&rows, "state\t%s", warplog_state_name(file->state));
    if (*file->ending && strcmp(file->ending, "closed") != 0)
        put(&rows, ": "), put_safe(&rows, file->ending);
    put_format(&rows, "\nrecords\t%" PRIu64 " in ", file->totals.records);
    put_count(&rows, file->bytes, "byte");
    if (file->totals.records) {
        put(&rows, ", from "), put_seconds(&rows, file->first_ns);
        put(&rows, " to "), put_seconds(&rows, file->last_ns);
    }
    char date[64] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){file->opened_unix_ns / 1000000000}, &parts))
        strftime(date, sizeof date, "%F %T UTC", &parts);
    put_format(&rows, "\nopened\t%s by process %u, rank %u\n", date, file->pid, file->rank);
    if (file->totals.let_go)
        put_format(&rows, "let go\t%" PRIu64 " older records\n", file->totals.let_go);
    for (size_t i = 0; i < file->note_count; ++i) put_note_row(&rows, &file->notes[i]);
    put_table(text, &rows, "ll");
    put(text, "\n");
}

static void put_file_table(warplog_text *text, const warplog_reader *reader) {
    warplog_text rows = {0};
    put(&rows, "rank\trecords\tlost\tsuppressed\tstate\tfile\n");
    EACH_FILE (file, reader) {
        put_format(&rows, "%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t", file->rank,
                   file->totals.records, file->totals.lost, file->totals.suppressed);
        put_row(&rows, warplog_state_name(file->state), file->path);
    }
    put_table(text, &rows, "rrrrll");
    put(text, "\n");
}

static void put_site_table(warplog_text *text, const event_list *list) {
    warplog_text rows = {0};
    put(&rows, "records\tlevel\tevent\tsite\tfields\n");
    for (size_t i = 0; i < list->count; ++i)
        for (size_t j = 0; j < list->events[i].site_count; ++j) {
            const warplog_log_site *each = list->events[i].sites[j];
            const warplog_site *site = each->site;
            put_format(&rows, "%" PRIu64 "\t%s\t", list->site_records[each->index],
                       warplog_level_name(site->level));
            put_safe(&rows, site->event), put(&rows, "\t"), put_safe(&rows, base_name(site->file));
            put_format(&rows, ":%u", site->line);
            for (uint32_t k = 0; k < site->field_count; ++k)
                put(&rows, k ? ", " : "\t"), put_safe(&rows, site->fields[k].name);
            put(&rows, "\n");
        }
    put_table(text, &rows, "rllll");
}

static void put_layout(warplog_text *rows, const warplog_field *field, int depth) {
    const warplog_type *type = field->type;
    put_format(rows, "%*s", 2 * depth, "");
    put_safe(rows, field->name), put(rows, "\t"), put_safe(rows, type_name(field));
    put_format(rows, "\t%" PRIu64 "%s\t%u", size_of(field),
               warplog_field_has_run_time_count(field) ? " each" : "", type->align_bytes);
    put_format(rows, depth > 1 ? "\t%u\n" : "\n", field->offset_bytes);
    for (uint64_t offset = 0; type->member_count && offset < type->size_bytes;) {
        const warplog_field *next = member_from(type, offset);
        uint64_t start = next ? next->offset_bytes : type->size_bytes;
        if (start > offset)
            put_format(rows, "%*s(padding)\t\t%" PRIu64 "\t\t%" PRIu64 "\n", 2 * depth + 2, "",
                       start - offset, offset);
        if (next) put_layout(rows, next, depth + 1);
        offset = start + (next ? size_of(next) : 0);
    }
}

static void put_types(warplog_text *text, const event *of) {
    warplog_text rows = {0};
    put_safe(&rows, of->name);
    put(&rows, "\ttype\tsize\talign\toffset\n");
    const warplog_field **fields = fields_of(of);
    for (size_t i = 0; fields[i]; ++i) put_layout(&rows, fields[i], 1);
    free(fields);
    put(text, "\n");
    put_table(text, &rows, "llrrr");
}

static int run_info(const arguments *given) {
    source log;
    source_open(&log, given);
    uint64_t bytes = 0;
    EACH_FILE (file, log.reader) bytes += file->bytes;
    bool verified = given->verify || bytes <= VERIFY_MAX_BYTES;
    if (bytes > VERIFY_MAX_BYTES && verified) show_work("verifying");
    if (verified) must(warplog_reader_verify(log.reader));
    event_list list = list_events(&log);
    warplog_text text = {0};
    if (given->json) {
        put_info_json(&text, log.reader, &list, verified);
    } else {
        if (given->file_count > FILES_IN_FULL)
            put_file_table(&text, log.reader);
        else
            EACH_FILE (file, log.reader) put_file_text(&text, file);
        put_site_table(&text, &list);
        for (size_t i = 0; given->types && i < list.count; ++i) put_types(&text, &list.events[i]);
        if (!verified)
            put(&text, "\nThis is from the index. --verify reads it all to find damage.\n");
    }
    print(&text);
    free_events(&list);
    return source_finish(&log);
}

static const option options[] = {
    OPTION("types", types, NULL, .help = "Show each field's type, and each struct's layout."),
    OPTION("verify", verify, NULL, .help = "Verify every checksum, even past 256 MiB."),
    {0}};

const verb info_verb = {
    .name = "info",
    .operands = "FILE...",
    .summary = "Say what a log holds, and whether it is whole",
    .description =
        "Prints a log's state, its notes, what it lost, and its events with their counts "
        "and fields. Up to 256 MiB it verifies every checksum; a larger log is described "
        "from its index.",
    .example = "logdump info --types run.wlog",
    .options = options,
    .run = run_info};
