// Finds a span's own fields among those of its site (docs/format.md).
#ifndef WARPLOG_BASE_SPAN_FIELDS_H
#define WARPLOG_BASE_SPAN_FIELDS_H

#include <stdbool.h>
#include <string.h>
#include <warplog/descriptor.h>

// Each is a field's index, or -1. A site that is no span has none.
typedef struct span_fields {
    int duration;
    int count; // of a sum
    int sm, cycles;
    int clock; // of a sum, `elapsed_cycles`
    bool is_sum;
    bool counts_cycles; // it has the last three
} span_fields;

static inline int span_field(const warplog_site *site, const char *name, warplog_u32 bytes) {
    for (warplog_u32 i = 0; site->flags & WARPLOG_SITE_SPAN && i < site->field_count; ++i) {
        const warplog_field *field = &site->fields[i];
        const warplog_type *type = field->type;
        if (strcmp(field->name, name) == 0 && !field->rank && type->components == 1 &&
            type->size_bytes == bytes &&
            (type->kind == WARPLOG_KIND_UNSIGNED || type->kind == WARPLOG_KIND_SIGNED))
            return (int)i;
    }
    return -1;
}

static inline span_fields span_fields_of(const warplog_site *site) {
    bool is_sum = site->flags & WARPLOG_SITE_SPAN_SUM;
    span_fields own = {.duration = span_field(site, "duration_ns", 8),
                       .count = is_sum ? span_field(site, "count", 8) : -1,
                       .sm = span_field(site, "sm", 4),
                       .cycles = span_field(site, "cycles", 8),
                       .clock = span_field(site, is_sum ? "elapsed_cycles" : "clock", 8),
                       .is_sum = is_sum};
    own.counts_cycles = own.duration >= 0 && own.sm >= 0 && own.cycles >= 0 && own.clock >= 0;
    return own;
}

#endif
