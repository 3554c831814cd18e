// Records as lines of text or JSON. What a site's lines share is written once, and copied.
#include "lines.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "operation_text.h"
#include "query/paths.h"
#include "query/record_text.h"

enum {
    ORIGIN_WIDTH = 20,
    MAX_NAME_WIDTH = 28,
};

typedef struct printed_field {
    warplog_text key;
    uint32_t index;
    bool is_number;
} printed_field;

// All that a site's lines share.
typedef struct printed_site {
    warplog_text head;
    printed_field *fields;
    size_t field_count;
    size_t fields_bytes; // the most that the keys and the numbers take
    const operation_layout *operation;
    bool has_summary;
    bool is_message;   // it is printf's text alone
    bool names_caller; // its place differs from record to record, so `head` is not used
} printed_site;

// ---- Pieces ----

static char *drop_zero_dimensions(const char *start, char *end) {
    while (end - start > 2 && end[-1] == '0' && end[-2] == ',') end -= 2;
    return end;
}

static char *write_block(char *out, const warplog_group *group) {
    return write_triple(out, group->block_x, group->block_y, group->block_z);
}

static void put_fields(warplog_text *text, const printed_site *site, const warplog_record *record,
                       warplog_style style) {
    char *out = room_for(text, site->fields_bytes);
    for (const printed_field *f = site->fields; out && f < site->fields + site->field_count; ++f) {
        const warplog_column *column = &record->batch->columns[f->index];
        out = write_text(out, &f->key);
        if (f->is_number) {
            const char *data = (const char *)column->data + record->row * column->step_bytes;
            out = warplog_write_scalar(out, column->field->type, data, style);
            continue;
        }
        written_to(text, out);
        warplog_append_value(text, warplog_column_value(column, record->row), style);
        out = room_for(text, site->fields_bytes);
    }
    if (out) written_to(text, out);
}

// ---- JSON ----

static void put_json_head(warplog_text *head, const warplog_site *site, code_place place) {
    put_member(head, "level", warplog_level_name(site->level));
    put_member(head, "event", site->event);
    put_member(head, "file", place.file);
    put_member(head, "line", place.line);
    if (*site->function)
        put_member(head, "function", site->function);
    else
        put_key(head, "function", "null");
    put_key(head, "rank", "");
}

static void put_cut_member(warplog_text *text, const printed_site *site,
                           const warplog_record *record) {
    bool any = false;
    for (const printed_field *f = site->fields; f < site->fields + site->field_count; ++f) {
        if (f->is_number) continue;
        warplog_value value = warplog_record_value(record, f->index);
        if (!warplog_value_is_cut(value)) continue;
        bool has_comma = f != site->fields;
        put(text, any ? "," : ",\"cut\":{");
        warplog_append(text, f->key.data + has_comma, f->key.length - has_comma);
        put_format(text, "%" PRIu64, value.true_count);
        any = true;
    }
    if (any) put(text, "}");
}

static void format_json(const printed_site *site, const warplog_text *head, workspace *space,
                        const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    bool on_host = batch->device == WARPLOG_HOST;
    warplog_text *text = &space->out, *prefix = &space->prefix;
    prefix->length = 0;
    char *out = room_for(prefix, head->length + NUMBERS_BYTES);
    if (!out) return;
    out = write_signed(WRITE_WORD(out, "{\"time_ns\":"), group->time_ns);
    out = write_number(write_text(out, head), batch->file->rank);
    if (on_host) {
        out = write_number(WRITE_WORD(out, ",\"device\":null,\"tid\":"), group->block_x);
    } else {
        out = write_number(WRITE_WORD(out, ",\"device\":"), (uint32_t)batch->device);
        out = write_number(WRITE_WORD(out, ",\"launch\":"), group->launch);
        out = WRITE_WORD(write_block(WRITE_WORD(out, ",\"block\":["), group), "]");
    }
    written_to(prefix, out);
    put_group_scopes(prefix, group, true);
    put_group_kernel(prefix, group, true);
    if (!room_for(prefix, COPY_SLACK_BYTES)) return;
    EACH_RECORD (record, group) {
        if (!(out = room_for(text, prefix->length + NUMBERS_BYTES))) return;
        out = write_text(out, prefix);
        if (!on_host)
            out = WRITE_WORD(write_thread(WRITE_WORD(out, ",\"thread\":["), &record), "]");
        if (*batch->site->message || batch->site->flags & WARPLOG_SITE_PRINTF) {
            written_to(text, WRITE_WORD(out, ",\"message\":"));
            space->scratch.length = 0;
            put_message(&space->scratch, &record);
            put_escaped(text, &space->scratch, WARPLOG_STYLE_JSON);
            if (!(out = room_for(text, NUMBERS_BYTES))) return;
        }
        written_to(text, WRITE_WORD(out, ",\"fields\":{"));
        put_fields(text, site, &record, WARPLOG_STYLE_JSON);
        if (text->failed) return;
        text->data[text->length++] = '}';
        put_cut_member(text, site, &record);
        if ((out = room_for(text, 2))) written_to(text, WRITE_WORD(out, "}\n"));
    }
}

static void format_json_for_caller(const printed_site *site, workspace *space,
                                   const warplog_group *group) {
    EACH_RECORD (record, group) {
        code_place place = record_place(&record, &space->memory);
        warplog_group alone = narrow_group(group, 1u << record.lane);
        space->scratch.length = 0;
        space->scratch.failed |= !place.file;
        put_json_head(&space->scratch, group->batch->site, place);
        if (warplog_text_reserve(&space->scratch, COPY_SLACK_BYTES))
            format_json(site, &space->scratch, space, &alone);
        arena_reuse(&space->memory);
    }
}

// ---- Text ----

static char *pad(char *out, const char *until) {
    memset(out, ' ', COPY_SLACK_BYTES);
    return out < until ? out + (until - out) : out;
}

static char *write_seconds(char *out, int64_t time_ns) {
    uint64_t size = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    uint64_t seconds = size / 1000000000;
    out = pad(out, out + (seconds < 10) + (seconds < 100) - (time_ns < 0));
    if (time_ns < 0) *out++ = '-';
    char *point = write_number(out, seconds);
    out = write_number(point, size % 1000000000 + 1000000000);
    *point = '.';
    return out;
}

static void put_text_body(const printed_site *site, workspace *space,
                          const warplog_record *record) {
    warplog_text *words = &space->scratch;
    words->length = 0;
    if (site->operation) {
        const operation *op = operation_read(site->operation, record, &space->memory);
        words->failed |= !op;
        if (op) put_operation_summary(words, &op->shown);
        arena_reuse(&space->memory);
    } else if (site->has_summary) {
        put_tracer_summary(words, record);
    } else if (*record->batch->site->message) {
        put(words, " ");
        put_message(words, record);
        words->length -= words->length && words->data[words->length - 1] == '\n';
        if (site->field_count) put(words, " ");
    }
    if (words->length) put_escaped(&space->out, words, WARPLOG_STYLE_BARE);
    put_fields(&space->out, site, record, WARPLOG_STYLE_TEXT);
}

static void format_text(const line_format *lines, const printed_site *site, workspace *space,
                        const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    bool on_host = batch->device == WARPLOG_HOST;
    bool has_thread =
        !on_host && !(batch->site->flags & (WARPLOG_SITE_SUMMARY | WARPLOG_SITE_NOTE));
    warplog_text *text = &space->out, *prefix = &space->prefix;
    prefix->length = 0;
    char *out = room_for(prefix, site->head.length + NUMBERS_BYTES);
    if (!out) return;
    out = write_text(write_seconds(out, group->time_ns), &site->head);
    if (warplog_reader_file_count(lines->log->reader) > 1)
        out = WRITE_WORD(pad(write_number(WRITE_WORD(out, "r"), batch->file->rank), out + 3), " ");
    size_t origin = (size_t)(out - prefix->data);
    out = on_host ? WRITE_WORD(out, "host")
                  : write_number(WRITE_WORD(out, "gpu"), (uint32_t)batch->device);
    if (!(batch->site->flags & WARPLOG_SITE_NOTE))
        out = on_host ? write_number(WRITE_WORD(out, " t"), group->block_x)
                      : write_number(WRITE_WORD(out, " #"), group->launch);
    if (has_thread) {
        out = WRITE_WORD(out, " b");
        out = WRITE_WORD(drop_zero_dimensions(out, write_block(out, group)), " t");
    }
    written_to(prefix, out);
    size_t scope = prefix->length;
    put_group_scopes(prefix, group, false);
    if (has_thread && warplog_group_kernel(group, NULL)) {
        if (prefix->length > scope) put(prefix, " ");
        put_group_kernel(prefix, group, false);
    }
    size_t scope_bytes = prefix->length - scope;
    if (!room_for(prefix, COPY_SLACK_BYTES)) return;
    prefix->length = scope;
    EACH_RECORD (record, group) {
        char *line = room_for(text, scope + scope_bytes + NUMBERS_BYTES);
        if (!line) return;
        out = write_text(line, prefix);
        if (has_thread) out = drop_zero_dimensions(out, write_thread(out, &record));
        out = pad(out, line + origin + ORIGIN_WIDTH);
        if (scope_bytes)
            out =
                WRITE_WORD(mempcpy(WRITE_WORD(out, " ["), prefix->data + scope, scope_bytes), "]");
        written_to(text, out);
        if (site->is_message && lines->has_pieces) {
            written_to(text, WRITE_WORD(out, " "));
            space->scratch.length = 0;
            put_message(&space->scratch, &record);
            put_piece(text, (size_t)(out + 1 - line), &record, &space->scratch);
            continue;
        }
        put_text_body(site, space, &record);
        if ((out = room_for(text, 1))) written_to(text, WRITE_WORD(out, "\n"));
    }
}

static void format_plain_printf(workspace *space, const warplog_group *group) {
    EACH_RECORD (record, group) {
        space->scratch.length = 0;
        put_message(&space->scratch, &record);
        put_escaped(&space->out, &space->scratch, WARPLOG_STYLE_LINES);
    }
}

void format_lines(void *context, workspace *space, const warplog_group *group) {
    const line_format *lines = context;
    const printed_site *site = lines->sites.items[group->batch->site_index];
    if (site->names_caller)
        format_json_for_caller(site, space, group);
    else if (lines->json)
        format_json(site, &site->head, space, group);
    else if (lines->plain_printf && group->batch->site->flags & WARPLOG_SITE_PRINTF)
        format_plain_printf(space, group);
    else
        format_text(lines, site, space, group);
}

void finish_lines(void *context, warplog_text *text) {
    line_format *lines = context;
    if (lines->has_pieces) printed_rows_join(&lines->rows, text);
}

void format_record(const line_format *lines, workspace *space, const warplog_record *record) {
    warplog_group alone = narrow_group(record->group, 1u << record->lane);
    size_t start = space->out.length;
    if (!lines->log->failure.status) format_lines((void *)lines, space, &alone);
    space->out.length -= lines->json && space->out.length > start;
}

void put_record_line(warplog_text *text, const line_format *lines, const warplog_record *record) {
    workspace space = {0};
    format_record(lines, &space, record);
    put_text(text, &space.out);
    text->failed |= !free_workspace(&space) || lines->log->failure.status;
}

// ---- What a site's lines share ----

static const char *place_text(warplog_text *text, const warplog_site *site) {
    code_place place = site_place(site);
    text->length = 0;
    if (*place.file) put_safe_format(text, "%s:%u", base_name(place.file), place.line);
    return warplog_text_terminate(text);
}

static void widen(int *width, const char *text) {
    int length = (int)strnlen(text, MAX_NAME_WIDTH);
    if (length > *width) *width = length;
}

static void put_text_head(warplog_text *head, const line_format *lines, const warplog_site *site) {
    static const char *const colours[] = {"2", "36", "32", "1;33", "1;31"};
    warplog_text event = {0}, place = {0};
    put_safe(&event, site->event);
    if (lines->colour) put_format(head, "\033[%sm", colours[site->level]);
    put_format(head,
               lines->colour ? " %-5s\033[0;1m %-*s\033[0;2m %-*s\033[0m " : " %-5s %-*s %-*s ",
               warplog_level_name(site->level), lines->event_width, warplog_text_terminate(&event),
               lines->place_width, place_text(&place, site));
    head->failed |= !text_free(&event);
    head->failed |= !text_free(&place);
}

static printed_site *prepare_fields(line_format *lines, const warplog_site *site,
                                    workspace *space) {
    printed_site *printed = arena_zeroed(
        &lines->memory, 1, sizeof *printed + site->field_count * sizeof(printed_field));
    if (!printed) return NULL;
    bool is_summed_up = !lines->json && !lines->fields;
    if (is_summed_up) printed->operation = operation_layout_of(lines->log, site, &lines->memory);
    bool in_message = is_summed_up && site->flags & WARPLOG_SITE_PRINTF;
    printed->is_message = in_message;
    size_t length = strlen(site->message);
    lines->has_pieces |=
        lines->joins_rows && in_message && length && site->message[length - 1] != '\n';
    printed->has_summary = is_summed_up && site_has_summary(site);
    uint64_t chosen = printed->operation || printed->has_summary || in_message
                          ? 0
                          : chosen_fields(lines->fields, site);
    printed->names_caller = lines->json && site_is_for_caller(site) &&
                            (site->flags & WARPLOG_SITE_FOR_CALLER || !lines->keeps_sites);
    printed->fields = (printed_field *)(printed + 1);
    printed->fields_bytes = NUMBERS_BYTES;
    for (; chosen; chosen &= chosen - 1) {
        uint32_t i = (uint32_t)__builtin_ctzll(chosen);
        const warplog_type *type = site->fields[i].type;
        put(&space->out, !lines->json ? " " : printed->field_count ? "," : "");
        space->scratch.length = 0;
        put_field_label(&space->scratch, site, i);
        put_escaped(&space->out, &space->scratch,
                    lines->json ? WARPLOG_STYLE_JSON : WARPLOG_STYLE_BARE);
        put(&space->out, lines->json ? ":" : "=");
        printed->fields_bytes += space->out.length + WARPLOG_SCALAR_TEXT_BYTES;
        printed->fields[printed->field_count++] =
            (printed_field){keep_text(lines->log, &lines->memory, &space->out), i,
                            !site->fields[i].rank && type->components == 1 && !type->member_count};
    }
    return printed;
}

void prepare_lines(void *context) {
    line_format *lines = context;
    const warplog_reader *reader = lines->log->reader;
    size_t first = lines->sites.count;
    workspace space = {0};
    for (const warplog_log_site *each; (each = warplog_reader_site(reader, lines->sites.count));) {
        printed_site *printed = prepare_fields(lines, each->site, &space);
        if (!source_has(lines->log, printed && ARRAY_ADD(&lines->sites, printed))) break;
        if (!source_takes(lines->log, each)) continue;
        widen(&lines->event_width, each->site->event);
        widen(&lines->place_width, place_text(&space.scratch, each->site));
    }
    for (size_t i = first; i < lines->sites.count; ++i) {
        const warplog_site *site = warplog_reader_site(reader, i)->site;
        if (lines->json)
            put_json_head(&space.out, site, (code_place){site->file, site->line});
        else
            put_text_head(&space.out, lines, site);
        lines->sites.items[i]->head = keep_text(lines->log, &lines->memory, &space.out);
    }
    source_has(lines->log, free_workspace(&space));
}

line_format line_format_of(warplog_source *log, warplog_format format, const char *fields) {
    return (line_format){.log = log,
                         .fields = fields,
                         .json = format == WARPLOG_FORMAT_JSON,
                         .colour = format == WARPLOG_FORMAT_COLOURED_TEXT,
                         .memory.page_bytes = 1 << 14};
}

line_format start_quoting(warplog_source *log, warplog_format format) {
    source_begin(log);
    line_format lines =
        line_format_of(log, format == WARPLOG_FORMAT_JSON ? format : WARPLOG_FORMAT_TEXT, NULL);
    prepare_lines(&lines);
    return lines;
}

void free_lines(line_format *lines) {
    free(lines->sites.items);
    printed_rows_free(&lines->rows);
    arena_free(&lines->memory);
}
