// The parser of a site's untrusted description.
#include "description.h"

#include <stdlib.h>
#include <string.h>
#include <warplog/detail/description.h>

#include "encoding.h"

// A field and its type take at least this many bytes of a description.
enum { FIELD_MIN_BYTES = 9 };

enum { LAST_KIND = WARPLOG_KIND_FP4_E2M1 };

typedef struct parser {
    wlog_input input;
    warplog_field *fields; // the unused ones
    warplog_type *types;
    size_t fields_left;
    const char *fault;
} parser;

static void refuse(parser *p, const char *fault) {
    if (!p->fault) p->fault = fault;
    p->input.failed = true;
}

static uint32_t read_number(parser *p) {
    uint32_t number = (uint32_t)wlog_get_number(&p->input, UINT32_MAX);
    if (p->input.failed) refuse(p, "a number is cut short or too large");
    return number;
}

static const char *read_text(parser *p) {
    const unsigned char *text =
        wlog_get(&p->input, strnlen((const char *)p->input.at, p->input.left) + 1);
    if (!text) refuse(p, "a name is cut short");
    return text ? (const char *)text : "";
}

// The sizes in bytes that a scalar of each kind can have, ORed together.
static const uint32_t scalar_sizes[LAST_KIND + 1] = {
    [WARPLOG_KIND_BOOL] = 1,      [WARPLOG_KIND_CHAR] = 1,     [WARPLOG_KIND_SIGNED] = 31,
    [WARPLOG_KIND_UNSIGNED] = 31, [WARPLOG_KIND_FLOAT] = 30,   [WARPLOG_KIND_BFLOAT16] = 2,
    [WARPLOG_KIND_FP8_E4M3] = 1,  [WARPLOG_KIND_FP8_E5M2] = 1, [WARPLOG_KIND_FP8_E8M0] = 1,
    [WARPLOG_KIND_FLOAT80] = 16,  [WARPLOG_KIND_POINTER] = 8,  [WARPLOG_KIND_FP4_E2M1] = 1};

static bool is_power_of_two(uint32_t number) {
    return number && !(number & (number - 1));
}

static bool scalars_are_sound(const warplog_type *type) {
    uint32_t most = type->kind == WARPLOG_KIND_CHAR ? 1 : 4;
    if (type->member_count || type->components < 1 || type->components > most) return false;
    uint32_t size = type->size_bytes / type->components;
    return size * type->components == type->size_bytes && is_power_of_two(size) &&
           (scalar_sizes[type->kind] & size);
}

static bool members_are_sound(const warplog_type *type) {
    for (uint32_t i = 0; i < type->member_count; ++i) {
        const warplog_field *member = &type->members[i];
        uint64_t end = member->offset_bytes + warplog_field_bytes(member);
        if (warplog_field_has_run_time_count(member) || end > type->size_bytes) return false;
        for (const warplog_field *other = type->members; other < member; ++other)
            if (other->offset_bytes < end &&
                member->offset_bytes < other->offset_bytes + warplog_field_bytes(other))
                return false;
    }
    return type->components == 1 && type->member_count > 0;
}

static bool extents_are_sound(const warplog_field *field) {
    uint64_t bytes = field->type->size_bytes;
    for (uint32_t i = warplog_field_has_run_time_count(field); i < field->rank; ++i) {
        bytes *= field->extent[i];
        if (bytes == 0 || bytes > UINT32_MAX) return false;
    }
    return true;
}

static const warplog_field *read_fields(parser *p, uint32_t *count, int depth);

static void read_type(parser *p, warplog_type *type, int depth) {
    type->name = read_text(p);
    uint32_t kind = read_number(p);
    type->kind = kind <= LAST_KIND ? (warplog_kind)kind : WARPLOG_KIND_ABSENT;
    type->size_bytes = read_number(p);
    type->align_bytes = read_number(p);
    type->components = read_number(p);
    type->members = read_fields(p, &type->member_count, depth + 1);
    if (p->fault) return;
    if (!is_power_of_two(type->align_bytes)) refuse(p, "an alignment is no power of two");
    if (type->kind != WARPLOG_KIND_STRUCT && !scalars_are_sound(type))
        refuse(p, "a type's size does not fit its kind");
    if (type->kind == WARPLOG_KIND_STRUCT && !members_are_sound(type))
        refuse(p, "a struct's members overlap or lie outside it");
}

static const warplog_field *read_fields(parser *p, uint32_t *count, int depth) {
    *count = read_number(p);
    if (*count > WARPLOG_MAX_FIELDS || *count > p->fields_left) refuse(p, "too many fields");
    if (*count && depth > WARPLOG_MAX_DEPTH) refuse(p, "structs are nested too deeply");
    if (p->fault || !*count) return NULL;
    warplog_field *fields = p->fields;
    p->fields += *count;
    p->fields_left -= *count;
    for (warplog_field *field = fields; field < fields + *count && !p->fault; ++field) {
        field->name = read_text(p);
        field->offset_bytes = read_number(p);
        field->rank = read_number(p);
        if (field->rank > WARPLOG_MAX_RANK) refuse(p, "an array has too many dimensions");
        for (uint32_t i = 0; i < field->rank && !p->fault; ++i) field->extent[i] = read_number(p);
        warplog_type *type = p->types++;
        field->type = type;
        read_type(p, type, depth);
        if (!p->fault && !extents_are_sound(field)) refuse(p, "an array is empty or too large");
        if (depth == 0 && field->offset_bytes) refuse(p, "a record's value has an offset");
    }
    return fields;
}

static void lay_out_columns(described_site *described) {
    for (uint32_t i = 0; i < described->site.field_count; ++i) {
        const warplog_field *field = &described->site.fields[i];
        described->first_column[i] = described->columns;
        described->columns += warplog_field_columns(field);
        described->spilled |= (uint64_t)warplog_field_is_spilled(field) << i;
    }
}

warplog_status description_parse(const void *description, size_t bytes, described_site **site) {
    *site = NULL;
    if (bytes > DESCRIPTION_MAX_BYTES)
        return warplog_fail(WARPLOG_BAD_FILE, "a site's description has %zu bytes, over %d", bytes,
                            DESCRIPTION_MAX_BYTES);
    size_t most = bytes / FIELD_MIN_BYTES;
    described_site *described = calloc(
        1, sizeof *described + most * (sizeof(warplog_field) + sizeof(warplog_type)) + bytes);
    if (!described) return no_memory();
    parser p = {.fields = (warplog_field *)(described + 1), .fields_left = most};
    p.types = (warplog_type *)(p.fields + most);
    described->description = memcpy(p.types + most, description, bytes);
    p.input = wlog_input_of(described->description, bytes);
    described->description_bytes = (uint32_t)bytes;

    described->site.event = read_text(&p);
    described->site.file = read_text(&p);
    described->site.message = read_text(&p);
    described->site.line = read_number(&p);
    described->site.level = read_number(&p);
    described->site.flags = read_number(&p);
    described->site.fields = read_fields(&p, &described->site.field_count, 0);
    bool has_function = described->site.flags & WARPLOG_SITE_HAS_FUNCTION;
    described->site.function = has_function ? read_text(&p) : "";
    if (described->site.level > WARPLOG_LEVEL_ERROR) refuse(&p, "the level is unknown");
    if (p.input.left) refuse(&p, "bytes are left over");
    if (p.fault) {
        free(described);
        return warplog_fail(WARPLOG_BAD_FILE, "a site's description is unsound: %s", p.fault);
    }
    lay_out_columns(described);
    *site = described;
    return WARPLOG_OK;
}

warplog_status description_of_site(const warplog_site *site, described_site **described) {
    warplog_description_writer measure = {0};
    warplog_describe_site(&measure, site);
    warplog_description_writer writer = {.out = malloc(measure.bytes)};
    *described = NULL;
    if (!writer.out) return no_memory();
    warplog_describe_site(&writer, site);
    warplog_status status = description_parse(writer.out, writer.bytes, described);
    free(writer.out);
    return status;
}
