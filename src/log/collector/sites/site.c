// Names a site's fields, and finds the padding, texts and floats in their values.
#include "site.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/text.h"
#include "function_name.h"

// In a number, an apostrophe groups digits.
static bool is_in_number(const char *text, const char *at) {
    while (at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '_' || at[-1] == '\''))
        at -= 1;
    return isdigit((unsigned char)*at);
}

// Splits at the commas that the preprocessor split at, in place. Returns the number of parts.
static size_t split_arguments(char *text, const char **parts, size_t room) {
    size_t count = 0;
    int depth = 0;
    char quote = 0;
    for (char *start = text, *at = text;; ++at) {
        char c = *at;
        if (!c || (c == ',' && !depth && !quote)) {
            *at = 0;
            if (count < room) parts[count] = trim_spaces(start);
            count += 1;
            start = at + 1;
            if (!c) return count;
        } else if (quote) {
            if (c == quote) quote = 0;
            at += c == '\\' && at[1];
        } else if (c == '"' || (c == '\'' && !is_in_number(text, at))) {
            quote = c;
        } else {
            depth += (c == '(') - (c == ')');
        }
    }
}

// Gives each field a name, and one of its own: a repeated one gets "#2". Where a macro among the
// arguments stood for several values, the texts do not match the fields, which become "value1"...
static warplog_status name_fields(const warplog_site *unnamed, char *arguments,
                                  described_site **named) {
    const char *parts[1 + WARPLOG_MAX_FIELDS];
    warplog_field fields[WARPLOG_MAX_FIELDS];
    char *made[WARPLOG_MAX_FIELDS] = {0};
    warplog_site site = *unnamed;
    bool matches =
        split_arguments(arguments, parts, 1 + WARPLOG_MAX_FIELDS) == 1 + site.field_count;
    bool failed = false;
    for (uint32_t i = 0; i < site.field_count; ++i) {
        fields[i] = unnamed->fields[i];
        if (!*fields[i].name && matches) fields[i].name = parts[1 + i];
    }
    for (uint32_t i = site.field_count; i-- > 0 && !failed;) {
        unsigned earlier = 0;
        for (uint32_t j = 0; j < i; ++j) earlier += !strcmp(fields[j].name, fields[i].name);
        if (!*fields[i].name)
            failed = asprintf(&made[i], "value%u", i + 1) < 0;
        else if (earlier)
            failed = asprintf(&made[i], "%s#%u", fields[i].name, earlier + 1) < 0;
        if (failed) made[i] = NULL;
        if (made[i]) fields[i].name = made[i];
    }
    site.fields = fields;
    if (site.flags & WARPLOG_SITE_CHECK) site.message = parts[0];
    warplog_text function = {0};
    put_function_name(&function, site.function);
    site.function = warplog_text_terminate(&function);
    warplog_status status =
        failed || function.failed ? no_memory() : description_of_site(&site, named);
    text_free(&function);
    for (uint32_t i = 0; i < site.field_count; ++i) free(made[i]);
    return status;
}

static exponent_bits exponent_of(warplog_kind kind, uint32_t bytes) {
    switch (kind) {
    case WARPLOG_KIND_FLOAT:
        return bytes == 2 ? (exponent_bits){1, 0x7c, 0}
                          : (exponent_bits){bytes - 1, 0x7f,
                                            bytes == 4   ? 0x80
                                            : bytes == 8 ? 0xf0
                                                         : 0xff};
    case WARPLOG_KIND_BFLOAT16:
        return (exponent_bits){1, 0x7f, 0x80};
    case WARPLOG_KIND_FLOAT80:
        return (exponent_bits){9, 0x7f, 0xff};
    case WARPLOG_KIND_FP8_E4M3:
        return (exponent_bits){0, 0x7f, 0};
    case WARPLOG_KIND_FP8_E5M2:
        return (exponent_bits){0, 0x7c, 0};
    case WARPLOG_KIND_FP8_E8M0:
        return (exponent_bits){0, 0xff, 0};
    default:
        return (exponent_bits){0};
    }
}

// Maps `bytes` of a field's elements at `offset`. False without memory.
static bool map_elements(value_layout *layout, const warplog_field *field, uint32_t offset,
                         uint32_t bytes) {
    const warplog_type *type = field->type;
    uint32_t step = type->size_bytes / type->components;
    bool is_text = type->kind == WARPLOG_KIND_CHAR && field->rank &&
                   field->extent[field->rank - 1] > 1 && field->extent[field->rank - 1] <= bytes;
    if (is_text) step = field->extent[field->rank - 1];
    exponent_bits exponent = exponent_of(type->kind, step);
    for (uint32_t at = offset; at < offset + bytes; at += step) {
        for (const warplog_field *member = type->members;
             member && member < type->members + type->member_count; ++member)
            if (!map_elements(layout, member, at + member->offset_bytes,
                              (uint32_t)warplog_field_bytes(member)))
                return false;
        if (type->kind != WARPLOG_KIND_STRUCT)
            memset(layout->mask + at, 0xff, type->kind == WARPLOG_KIND_FLOAT80 ? 10 : step);
        exponent_bits placed = {at + exponent.top_offset, exponent.top, exponent.below};
        if (is_text && !ARRAY_ADD(&layout->texts, (byte_run){at, step})) return false;
        if (exponent.top && !ARRAY_ADD(&layout->floats, placed)) return false;
    }
    return true;
}

static bool map_field(value_layout *layout, const warplog_field *field) {
    uint64_t bytes = warplog_field_is_spilled(field) ? warplog_field_step_bytes(field)
                                                     : warplog_field_bytes(field);
    layout->bytes = (uint32_t)bytes;
    if (bytes > WARPLOG_SPILL_MAX_BYTES) return true; // no such step is ever stored
    layout->mask = calloc(1, bytes + 3);
    if (!layout->mask || !map_elements(layout, field, 0, layout->bytes)) return false;
    if (!memchr(layout->mask, 0, bytes)) {
        free(layout->mask);
        layout->mask = NULL;
    }
    layout->is_scrubbed_singly =
        layout->texts.count || (layout->mask && warplog_field_is_spilled(field));
    return true;
}

// Takes over `described`.
static warplog_status map_site(described_site *described, collected_site **site) {
    collected_site *made =
        calloc(1, sizeof *made + described->site.field_count * sizeof *made->layouts);
    if (!made) {
        free(described);
        return no_memory();
    }
    made->described = described;
    made->span = span_fields_of(&described->site);
    for (uint32_t i = 0; i < described->site.field_count; ++i) {
        value_layout *layout = &made->layouts[i];
        if (!map_field(layout, &described->site.fields[i])) {
            site_destroy(made);
            return no_memory();
        }
        made->has_single_scrubs |= layout->is_scrubbed_singly;
        made->masked_columns |= (uint64_t)(layout->mask && !layout->is_scrubbed_singly) << i;
    }
    *site = made;
    return WARPLOG_OK;
}

warplog_status site_create(const unsigned char *ring_form, size_t bytes, collected_site **site) {
    *site = NULL;
    size_t text_bytes = strnlen((const char *)ring_form, bytes) + 1;
    if (text_bytes > bytes) return warplog_fail(WARPLOG_BAD_FILE, "a site has no description");
    char *arguments = strdup((const char *)ring_form);
    if (!arguments) return no_memory();
    described_site *unnamed, *named = NULL;
    warplog_status status = description_parse(ring_form + text_bytes, bytes - text_bytes, &unnamed);
    if (!status) status = name_fields(&unnamed->site, arguments, &named);
    free(unnamed);
    free(arguments);
    return named ? map_site(named, site) : status;
}

void site_destroy(collected_site *site) {
    if (!site) return;
    for (uint32_t i = 0; i < site->described->site.field_count; ++i) {
        free(site->layouts[i].mask);
        free(site->layouts[i].texts.items);
        free(site->layouts[i].floats.items);
    }
    free(site->described);
    free(site);
}
