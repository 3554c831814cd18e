// Turns a site into the bytes that stand for it in a ring and in a file (docs/format.md). Device
// sites run this in the compiler; host sites run it when they first log.
#ifndef WARPLOG_DETAIL_DESCRIPTION_H
#define WARPLOG_DETAIL_DESCRIPTION_H

#include "../descriptor.h"

// A template library's signatures run to tens of kilobytes, which would slow the compiler.
enum { WARPLOG_FUNCTION_MAX_BYTES = 2048 };

typedef struct warplog_description_writer {
    unsigned char *out; // null to measure only
    warplog_u32 bytes;
    warplog_u64 hash;
} warplog_description_writer;

WARPLOG_DETAIL_PURE void warplog_describe_byte(warplog_description_writer *to, warplog_u32 byte) {
    if (to->out) to->out[to->bytes] = (unsigned char)byte;
    to->bytes += 1;
    to->hash = (to->hash + byte + 1) * 0x9e3779b97f4a7c15ull;
    to->hash ^= to->hash >> 29;
}

WARPLOG_DETAIL_PURE void warplog_describe_number(warplog_description_writer *to,
                                                 warplog_u32 number) {
    for (; number > 127; number >>= 7) warplog_describe_byte(to, (number & 127) | 128);
    warplog_describe_byte(to, number);
}

WARPLOG_DETAIL_PURE void warplog_describe_cut_text(warplog_description_writer *to, const char *text,
                                                   warplog_u32 most_bytes) {
    for (; *text && most_bytes; ++text, --most_bytes)
        warplog_describe_byte(to, (unsigned char)*text);
    warplog_describe_byte(to, 0);
}

WARPLOG_DETAIL_PURE void warplog_describe_text(warplog_description_writer *to, const char *text) {
    warplog_describe_cut_text(to, text, ~0u);
}

WARPLOG_DETAIL_PURE void warplog_describe_fields(warplog_description_writer *to,
                                                 const warplog_field *fields, warplog_u32 count) {
    warplog_describe_number(to, count);
    for (warplog_u32 i = 0; i < count; ++i) {
        const warplog_field *field = &fields[i];
        warplog_describe_text(to, field->name);
        warplog_describe_number(to, field->offset_bytes);
        warplog_describe_number(to, field->rank);
        for (warplog_u32 j = 0; j < field->rank; ++j) warplog_describe_number(to, field->extent[j]);
        warplog_describe_text(to, field->type->name);
        warplog_describe_number(to, field->type->kind);
        warplog_describe_number(to, field->type->size_bytes);
        warplog_describe_number(to, field->type->align_bytes);
        warplog_describe_number(to, field->type->components);
        warplog_describe_fields(to, field->type->members, field->type->member_count);
    }
}

WARPLOG_DETAIL_PURE void warplog_describe_site(warplog_description_writer *to,
                                               const warplog_site *site) {
    warplog_describe_text(to, site->event);
    warplog_describe_text(to, site->file);
    warplog_describe_text(to, site->message);
    warplog_describe_number(to, site->line);
    warplog_describe_number(to, site->level);
    warplog_describe_number(to, site->flags);
    warplog_describe_fields(to, site->fields, site->field_count);
    if (site->flags & WARPLOG_SITE_HAS_FUNCTION)
        warplog_describe_cut_text(to, site->function, WARPLOG_FUNCTION_MAX_BYTES);
}

// A ring's form of a site starts with the text of the macro's arguments, from which the collector
// names the fields that have no name. Its `function` may be a compiler's whole signature, which the
// collector reduces to the name.
WARPLOG_DETAIL_PURE warplog_description_writer warplog_describe_for_ring(unsigned char *out,
                                                                         const char *arguments,
                                                                         const warplog_site *site) {
    warplog_description_writer to = {out, 0, 0};
    warplog_describe_text(&to, arguments);
    warplog_describe_site(&to, site);
    return to;
}

#endif
