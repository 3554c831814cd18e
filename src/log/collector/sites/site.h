// A site as the collector knows it: named, and with the layout of each field.
#ifndef WARPLOG_COLLECTOR_SITE_H
#define WARPLOG_COLLECTOR_SITE_H

#include "base/memory.h"
#include "base/span_fields.h"
#include "file/format/description.h"

typedef struct byte_run {
    uint32_t offset, bytes;
} byte_run;

// A float is not finite when all these bits of its top byte, and of the one below, are set.
typedef struct exponent_bits {
    uint32_t top_offset;
    uint8_t top, below;
} exponent_bits;

// The layout of a field's value, or of one step of it if the field is spilled.
typedef struct value_layout {
    uint32_t bytes;
    unsigned char *mask; // 0 at padding, and to the end of the last word; NULL if there is none
    ARRAY_OF(byte_run) texts; // fixed arrays of char
    ARRAY_OF(exponent_bits) floats;
    bool is_scrubbed_singly; // a mask over whole columns will not do
} value_layout;

typedef struct collected_site {
    described_site *described;
    span_fields span;
    uint64_t masked_columns; // a bit for each field that such a mask will do for
    bool has_single_scrubs;
    value_layout layouts[];
} collected_site;

// Parses a ring's untrusted form of a site: the text of the macro's arguments, then a description.
warplog_status site_create(const unsigned char *ring_form, size_t bytes, collected_site **site);
void site_destroy(collected_site *site); // takes NULL

#endif
