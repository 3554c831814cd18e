#include "lines.h"

#include "operation.h"
#include "scalars.h"

#include <inttypes.h>
#include <stdlib.h>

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
    operation_layout *operation;
} printed_site;

// ---- Pieces ----

void put_message(warplog_text *text, const warplog_record *record) {
    const warplog_site *site = record->batch->site;
    if (!(site->flags & WARPLOG_SITE_PRINTF)) {
        put(text, site->message);
        return;
    }
    warplog_value values[WARPLOG_MAX_FIELDS];
    for (uint32_t i = 0; i < site->field_count; ++i) values[i] = warplog_record_value(record, i);
    warplog_append_printf(text, site->message, values, site->field_count);
}

void put_values(warplog_text *text, const warplog_record *record) {
    enum { MOST_STEPS = 16, MOST_CHARACTERS = 200 };
    for (uint32_t i = 0; i < record->batch->site->field_count; ++i) {
        warplog_value value = warplog_record_value(record, i);
        uint64_t most = value.field->type->kind == WARPLOG_KIND_CHAR ? MOST_CHARACTERS : MOST_STEPS;
        if (value.count > most) value.count = most;
        put_format(text, "%s%s=", i ? " " : "", value.field->name);
        warplog_append_value(text, value, WARPLOG_STYLE_TEXT);
    }
}

void put_scope_text(warplog_text *text, const warplog_group *group) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    size_t count = warplog_group_scopes(group, scopes);
    for (size_t i = 0; i < count; ++i) {
        if (i) put(text, " ");
        put_safe(text, scopes[i]->name);
        char *out = WRITE_WORD(room_for(text, NUMBERS_BYTES), "=");
        written_to(text, write_signed(out, scopes[i]->number));
    }
}

// Of scopes that share a name, the innermost is given.
void put_scope_member(warplog_text *text, const warplog_group *group) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    size_t count = warplog_group_scopes(group, scopes);
    if (!count) return;
    put(text, ",\"scope\":{");
    for (size_t i = 0; i < count; ++i) {
        size_t inner = i + 1;
        while (inner < count && strcmp(scopes[inner]->name, scopes[i]->name) != 0) ++inner;
        if (inner < count) continue;
        put_key(text, scopes[i]->name);
        written_to(text, write_signed(room_for(text, NUMBERS_BYTES), scopes[i]->number));
    }
    put(text, "}");
}

static char *drop_zero_dimensions(const char *start, char *end) {
    while (end - start > 2 && end[-1] == '0' && end[-2] == ',') end -= 2;
    return end;
}

static char *write_block(char *out, const warplog_group *group) {
    return write_triple(out, group->block_x, group->block_y, group->block_z);
}

void put_origin(warplog_text *text, const warplog_reader *reader, const warplog_record *record) {
    const warplog_batch *batch = record->batch;
    const warplog_group *group = record->group;
    put_seconds(text, group->time_ns);
    if (warplog_reader_file_count(reader) > 1) put_format(text, ", rank %u", batch->file->rank);
    if (batch->device == WARPLOG_HOST) {
        put_format(text, ", host thread %u", group->block_x);
    } else {
        put_format(text, ", GPU %d, launch %" PRIu64, batch->device, group->launch);
        char *out = WRITE_WORD(room_for(text, NUMBERS_BYTES), ", block ");
        out = WRITE_WORD(drop_zero_dimensions(out, write_block(out, group)), ", thread ");
        out = drop_zero_dimensions(out, write_thread(out, record));
        if (!(batch->site->flags & WARPLOG_SITE_SUMMARY)) written_to(text, out);
    }
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    if (warplog_group_scopes(group, scopes)) put(text, ", in ");
    put_scope_text(text, group);
}

static void put_fields(warplog_text *text, const printed_site *site, const warplog_record *record,
                       warplog_style style) {
    char *out = room_for(text, site->fields_bytes);
    for (const printed_field *f = site->fields; f < site->fields + site->field_count; ++f) {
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
    written_to(text, out);
}

// ---- JSON ----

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

static void format_json(const printed_site *site, workspace *space, const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    bool on_host = batch->device == WARPLOG_HOST;
    warplog_text *text = &space->out, *prefix = &space->prefix;
    prefix->length = 0;
    char *out = WRITE_WORD(room_for(prefix, site->head.length + NUMBERS_BYTES), "{\"time_ns\":");
    out =
        write_number(write_text(write_signed(out, group->time_ns), &site->head), batch->file->rank);
    if (on_host) {
        out = write_number(WRITE_WORD(out, ",\"device\":null,\"tid\":"), group->block_x);
    } else {
        out = write_number(WRITE_WORD(out, ",\"device\":"), (uint32_t)batch->device);
        out = write_number(WRITE_WORD(out, ",\"launch\":"), group->launch);
        out = WRITE_WORD(write_block(WRITE_WORD(out, ",\"block\":["), group), "]");
    }
    written_to(prefix, out);
    put_scope_member(prefix, group);
    seal_text(prefix);
    EACH_RECORD (record, group) {
        out = write_text(room_for(text, prefix->length + NUMBERS_BYTES), prefix);
        if (!on_host)
            out = WRITE_WORD(write_thread(WRITE_WORD(out, ",\"thread\":["), &record), "]");
        if (*batch->site->message || batch->site->flags & WARPLOG_SITE_PRINTF) {
            written_to(text, WRITE_WORD(out, ",\"message\":"));
            space->scratch.length = 0;
            put_message(&space->scratch, &record);
            warplog_append_string(text, space->scratch.data, space->scratch.length,
                                  WARPLOG_STYLE_JSON);
            out = room_for(text, NUMBERS_BYTES);
        }
        written_to(text, WRITE_WORD(out, ",\"fields\":{"));
        put_fields(text, site, &record, WARPLOG_STYLE_JSON);
        text->data[text->length++] = '}';
        put_cut_member(text, site, &record);
        written_to(text, WRITE_WORD(room_for(text, 2), "}\n"));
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

static void put_operation_summary(warplog_text *text, const operation *op) {
    const operand *out = &op->output;
    put_format(text, " %" PRIu64 ": ", op->sequence);
    put_formula(text, op);
    if (out->rows * out->cols == 1 && !operand_is_bad(out))
        put_format(text, "  value=%.6g", out->min);
    else
        put_format(text, "  min=%.4g max=%.4g norm=%.4g", out->min, out->max, out->norm);
    for (size_t i = 0; i <= op->input_count; ++i) {
        const operand *each = i ? &op->inputs[i - 1] : out;
        if (operand_is_bad(each))
            put_format(text, "  %s %s: nan=%" PRIu64 " inf=%" PRIu64 " first=%" PRId64,
                       i ? "input" : "output", each->name, each->nan_count, each->inf_count,
                       each->first_bad);
    }
    put_format(text, "  (%s:%d)", base_name(op->call.file), op->call.line);
}

static void put_text_body(const printed_site *site, workspace *space,
                          const warplog_record *record) {
    warplog_text *words = &space->scratch;
    words->length = 0;
    if (site->operation) {
        operation op;
        operation_read(site->operation, record, &op);
        put_operation_summary(words, &op);
    } else if (*record->batch->site->message) {
        put(words, " ");
        put_message(words, record);
        words->length -= words->length && words->data[words->length - 1] == '\n';
        if (site->field_count) put(words, " ");
    }
    if (words->length)
        warplog_append_string(&space->out, words->data, words->length, WARPLOG_STYLE_BARE);
    put_fields(&space->out, site, record, WARPLOG_STYLE_TEXT);
}

static void format_text(const printer *lines, const printed_site *site, workspace *space,
                        const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    bool on_host = batch->device == WARPLOG_HOST;
    bool has_thread =
        !on_host && !(batch->site->flags & (WARPLOG_SITE_SUMMARY | WARPLOG_SITE_NOTE));
    warplog_text *text = &space->out, *prefix = &space->prefix;
    prefix->length = 0;
    char *out = room_for(prefix, site->head.length + NUMBERS_BYTES);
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
    put_scope_text(prefix, group);
    size_t scope_bytes = prefix->length - scope;
    seal_text(prefix);
    prefix->length = scope;
    EACH_RECORD (record, group) {
        char *line = room_for(text, scope + scope_bytes + NUMBERS_BYTES);
        out = write_text(line, prefix);
        if (has_thread) out = drop_zero_dimensions(out, write_thread(out, &record));
        out = pad(out, line + origin + ORIGIN_WIDTH);
        if (scope_bytes)
            out =
                WRITE_WORD(mempcpy(WRITE_WORD(out, " ["), prefix->data + scope, scope_bytes), "]");
        written_to(text, out);
        put_text_body(site, space, &record);
        written_to(text, WRITE_WORD(room_for(text, 1), "\n"));
    }
}

static void format_plain_printf(workspace *space, const warplog_group *group) {
    EACH_RECORD (record, group) {
        space->scratch.length = 0;
        put_message(&space->scratch, &record);
        warplog_append_string(&space->out, space->scratch.data, space->scratch.length,
                              WARPLOG_STYLE_LINES);
    }
}

void printer_format(void *context, workspace *space, const warplog_group *group) {
    const printer *lines = context;
    const printed_site *site = &lines->sites[group->batch->site_index];
    if (lines->json)
        format_json(site, space, group);
    else if (lines->plain_printf && group->batch->site->flags & WARPLOG_SITE_PRINTF)
        format_plain_printf(space, group);
    else
        format_text(lines, site, space, group);
}

void put_record_line(warplog_text *text, const printer *lines, const warplog_record *record) {
    workspace space = {0};
    warplog_group alone = narrow_group(record->group, 1u << record->lane);
    printer_format((void *)lines, &space, &alone);
    space.out.length -= lines->json;
    put_text(text, &space.out);
    free_workspace(&space);
}

// ---- What a site's lines share ----

static char *place_of(const warplog_site *site, bool is_operation) {
    warplog_text place = {0};
    if (*site->file && !is_operation) {
        put_safe(&place, base_name(site->file));
        put_format(&place, ":%u", site->line);
    }
    return take_text(&place);
}

static void widen(int *width, const char *text) {
    int length = (int)strnlen(text, MAX_NAME_WIDTH);
    if (length > *width) *width = length;
}

static void prepare_head(const printer *lines, const warplog_site *site, printed_site *printed) {
    static const char *const colours[] = {"2", "36", "32", "1;33", "1;31"};
    warplog_text *head = &printed->head, event = {0};
    if (lines->json) {
        put_string_member(head, "level", warplog_level_name(site->level));
        put_string_member(head, "event", site->event);
        put_string_member(head, "file", site->file);
        put_integer_member(head, "line", site->line);
        put_key(head, "rank");
    } else {
        char *place = place_of(site, printed->operation);
        put_safe(&event, site->event);
        if (lines->colour) put_format(head, "\033[%sm", colours[site->level]);
        put_format(head,
                   lines->colour ? " %-5s\033[0;1m %-*s\033[0;2m %-*s\033[0m " : " %-5s %-*s %-*s ",
                   warplog_level_name(site->level), lines->event_width,
                   warplog_text_terminate(&event), lines->place_width, place);
        free(place);
        free(event.data);
    }
    seal_text(head);
}

static void prepare_fields(const printer *lines, const warplog_site *site, printed_site *printed) {
    bool in_message =
        site->flags & WARPLOG_SITE_PRINTF && !lines->json && !lines->log->given->fields;
    uint64_t chosen = printed->operation || in_message ? 0 : source_fields(lines->log, site);
    printed->fields = allocate(site->field_count, sizeof *printed->fields);
    printed->fields_bytes = NUMBERS_BYTES;
    for (uint32_t i = 0; i < site->field_count; ++i) {
        if (!(chosen >> i & 1)) continue;
        const warplog_type *type = site->fields[i].type;
        printed_field *field = &printed->fields[printed->field_count++];
        char *label = field_label(site, i);
        if (!lines->json || field != printed->fields) put(&field->key, lines->json ? "," : " ");
        (lines->json ? put_json : put_safe)(&field->key, label);
        put(&field->key, lines->json ? ":" : "=");
        free(label);
        seal_text(&field->key);
        field->index = i;
        field->is_number = !site->fields[i].rank && type->components == 1 && !type->member_count;
        printed->fields_bytes += field->key.length + WARPLOG_SCALAR_TEXT_BYTES;
    }
}

void printer_prepare(void *context) {
    printer *lines = context;
    const warplog_reader *reader = lines->log->reader;
    size_t first = lines->site_count;
    for (const warplog_log_site *each; (each = warplog_reader_site(reader, lines->site_count));) {
        printed_site *printed = APPEND(lines->sites, lines->site_count);
        if (!lines->json && !lines->log->given->fields)
            printed->operation = operation_layout_of(each->site);
        prepare_fields(lines, each->site, printed);
        if (!source_takes(lines->log, each)) continue;
        char *place = place_of(each->site, printed->operation);
        widen(&lines->event_width, each->site->event);
        widen(&lines->place_width, place);
        free(place);
    }
    for (size_t i = first; i < lines->site_count; ++i)
        prepare_head(lines, warplog_reader_site(reader, i)->site, &lines->sites[i]);
}

void printer_free(printer *lines) {
    for (printed_site *site = lines->sites; site && site < lines->sites + lines->site_count;
         ++site) {
        for (size_t i = 0; i < site->field_count; ++i) free(site->fields[i].key.data);
        free(site->fields), free(site->head.data), free(site->operation);
    }
    free(lines->sites);
}
