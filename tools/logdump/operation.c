#include "operation.h"

#include "source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum part_kind { PART_TEXT, PART_INTEGER, PART_REAL } part_kind;

#define PART(member, kind) \
    { #member, offsetof(operand, member), sizeof(((operand *)0)->member), kind }

static const struct {
    const char *name;
    size_t offset, bytes;
    part_kind kind;
} parts[] = {
    PART(name, PART_TEXT),         PART(type, PART_TEXT),         PART(address, PART_INTEGER),
    PART(bytes, PART_INTEGER),     PART(rows, PART_INTEGER),      PART(cols, PART_INTEGER),
    PART(nan_count, PART_INTEGER), PART(inf_count, PART_INTEGER), PART(digest, PART_INTEGER),
    PART(first_bad, PART_INTEGER), PART(min, PART_REAL),          PART(max, PART_REAL),
    PART(norm, PART_REAL)};

enum { PART_COUNT = sizeof parts / sizeof *parts };

static bool is_text(const warplog_field *field) {
    return field->rank == 1 && field->type->kind == WARPLOG_KIND_CHAR;
}

static bool find_members(const warplog_type *type, const warplog_field **members) {
    for (size_t part = 0; part < PART_COUNT; ++part) {
        for (uint32_t i = 0; i < type->member_count; ++i)
            if (strcmp(type->members[i].name, parts[part].name) == 0)
                members[part] = &type->members[i];
        if (!members[part] || is_text(members[part]) != (parts[part].kind == PART_TEXT))
            return false;
    }
    return true;
}

operation_layout *operation_layout_of(const warplog_site *site) {
    if (strcmp(site->event, "op") != 0) return NULL;
#define FIND(name) .name = warplog_site_find(site, #name)
    operation_layout found = {FIND(op),     FIND(context), FIND(sequence), FIND(file),  FIND(line),
                              FIND(output), FIND(inputs),  FIND(index),    FIND(value), FIND(from)};
    if ((found.op | found.context | found.sequence | found.file | found.line | found.output |
         found.inputs) < 0 ||
        !is_text(&site->fields[found.op]) || !is_text(&site->fields[found.file]) ||
        !find_members(site->fields[found.output].type, found.members[0]) ||
        !find_members(site->fields[found.inputs].type, found.members[1]))
        return NULL;
    return memcpy(allocate(1, sizeof found), &found, sizeof found);
}

operation_layout **operation_layouts(const warplog_reader *reader) {
    operation_layout **layouts = allocate(warplog_reader_site_count(reader), sizeof *layouts);
    EACH_SITE (site, reader) layouts[site->index] = operation_layout_of(site->site);
    return layouts;
}

void free_operation_layouts(operation_layout **layouts, const warplog_reader *reader) {
    EACH_SITE (site, reader) free(layouts[site->index]);
    free(layouts);
}

void plan_operations(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan->wanted = (*(operation_layout ***)context)[site->index] != NULL;
}

static uint64_t integer_at(const warplog_type *type, const void *data) {
    warplog_integer integer = {0};
    warplog_scalar_to_integer(type, data, &integer);
    return integer.negative ? -integer.low : integer.low;
}

static int64_t integer_of(warplog_value value) {
    return value.count && value.data ? (int64_t)integer_at(value.field->type, value.data) : 0;
}

// `out` is all zero.
static void copy_end(char *out, size_t room, const char *text, size_t stored) {
    size_t length = stored ? strnlen(text, stored) : 0, kept = length < room ? length : room - 1;
    if (kept) memcpy(out, text + length - kept, kept);
}

static void read_operand(const warplog_field *const *members, const char *data, operand *out) {
    for (size_t i = 0; i < PART_COUNT; ++i) {
        const char *from = data + members[i]->offset_bytes;
        void *to = (char *)out + parts[i].offset;
        if (parts[i].kind == PART_TEXT)
            copy_end(to, parts[i].bytes, from, members[i]->extent[0]);
        else if (parts[i].kind == PART_REAL)
            *(double *)to = warplog_scalar_to_double(members[i]->type, from);
        else
            *(uint64_t *)to = integer_at(members[i]->type, from);
    }
}

static size_t read_reals(warplog_value value, size_t most, double *out) {
    size_t count = value.count < most ? value.count : most;
    warplog_scalars_to_doubles(value.field->type, value.data, warplog_field_step_bytes(value.field),
                               count, out);
    return count;
}

void operation_read(const operation_layout *layout, const warplog_record *record, operation *out) {
#define VALUE(name) warplog_record_value(record, (uint32_t)layout->name)
    memset(out, 0, sizeof *out);
    warplog_value op = VALUE(op), file = VALUE(file), output = VALUE(output),
                  inputs = VALUE(inputs);
    copy_end(out->call.op, sizeof out->call.op, op.data, op.count);
    copy_end(out->call.file, sizeof out->call.file, file.data, file.count);
    out->call.line = (int32_t)integer_of(VALUE(line));
    out->context = (uint64_t)integer_of(VALUE(context));
    out->sequence = (uint64_t)integer_of(VALUE(sequence));
    if (output.count) read_operand(layout->members[0], output.data, &out->output);
    memcpy(out->call.output, out->output.name, sizeof out->call.output);
    out->input_count = inputs.count < OPERATION_MAX_INPUTS ? inputs.count : OPERATION_MAX_INPUTS;
    for (size_t i = 0; i < out->input_count; ++i)
        read_operand(layout->members[1],
                     (const char *)inputs.data + i * warplog_field_step_bytes(inputs.field),
                     &out->inputs[i]);
    out->index = out->output.first_bad;
    if ((layout->index | layout->value | layout->from) < 0) return;
    out->index = integer_of(VALUE(index));
    out->has_value = read_reals(VALUE(value), 1, &out->value);
    out->from_count = read_reals(VALUE(from), out->input_count, out->from);
}

bool operation_is_watch(const operation *of) {
    return strcmp(of->call.op, "watch") == 0;
}

void put_formula(warplog_text *text, const operation *of) {
    if (operation_is_watch(of)) {
        put_format(text, "watch(%s)", of->output.name);
        return;
    }
    put_format(text, "%s = %s(", of->output.name, of->call.op);
    for (size_t i = 0; i < of->input_count; ++i)
        put_format(text, "%s%s", i ? ", " : "", of->inputs[i].name);
    put(text, ")");
}

void put_operation(warplog_text *text, const operation *of) {
    put_format(text, "operation %" PRIu64, of->sequence);
    if (of->context > 1) put_format(text, " of context %" PRIu64, of->context);
    put(text, ", ");
    put_formula(text, of);
    put_format(text, ", at %s:%d", base_name(of->call.file), of->call.line);
}

void put_operation_members(warplog_text *text, const operation *of) {
    put_string_member(text, "op", of->call.op);
    put_integer_member(text, "context", (int64_t)of->context);
    put_integer_member(text, "sequence", (int64_t)of->sequence);
    put_string_member(text, "file", of->call.file);
    put_integer_member(text, "line", of->call.line);
}

int64_t field_integer(const warplog_record *record, const char *name) {
    return integer_of(warplog_record_find(record, name));
}

void put_field(warplog_text *text, const warplog_record *record, const char *name) {
    warplog_value value = warplog_record_find(record, name);
    if (!value.field || !value.count) return;
    if (is_text(value.field))
        warplog_append(text, value.data, strnlen(value.data, value.count));
    else
        warplog_append_value(text, value, WARPLOG_STYLE_BARE);
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
