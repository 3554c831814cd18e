// A chunk's parts, each the records of one site and device, and their decoding into batches.
#ifndef WARPLOG_FORMAT_CHUNK_H
#define WARPLOG_FORMAT_CHUNK_H

#include "codec.h"
#include "group_columns.h"
#include "sites.h"

enum {
    CHUNK_MAX_BYTES = 4 << 20, // of descriptions, columns and spill, before encoding
    CHUNK_PART_BYTES = 256,    // what each part counts for besides
    BATCH_GROUP_BYTES = 80     // a decoded group, and its place in a merge
};

typedef struct chunk_part {
    const unsigned char *description;
    uint32_t description_bytes;
    known_site *site; // once it has been looked up
    int32_t device;
    uint32_t groups, rows, spill_bytes;
    int64_t first_ns, last_ns;
    uint32_t pool_bytes, frame_bytes;
    uint32_t pool_offset, frame_offset; // not stored
} chunk_part;

typedef ARRAY_OF(chunk_part) chunk_parts;

void chunk_put_summary(warplog_text *to, const chunk_parts *parts);

// WARPLOG_BAD_FILE if it is unsound. Sites that `sites` lacks are added if it `may_add`, and are
// unsound if not.
warplog_status chunk_get_summary(wlog_input from, site_table *sites, bool may_add,
                                 chunk_parts *parts);

// About the memory that a part takes as a batch.
size_t chunk_part_weight(const chunk_part *part);

// The columns that a spilled field's bytes are dealt into; 0 for one plane.
uint32_t chunk_spill_columns(const warplog_field *field);

// All that one thread needs to read chunks. Starts as all zeros. Its functions return false for
// unsound bytes, and after a failure of the system, which is kept in `source.status`.
typedef struct chunk_decoder {
    segment_source source;
    chunk_parts parts;
    codec_decoder codec;
    warplog_text pool;
    warplog_text words; // scratch for one call, whose length stays 0
    arena arena;        // holds the batches, until the caller reuses it
    uint64_t sequence;
    wlog_input frames;
    wlog_input fields_pool, fields_frames; // where the current part's fields start
} chunk_decoder;

void chunk_decoder_free(chunk_decoder *decoder);
void *chunk_allocate(chunk_decoder *decoder, size_t bytes); // in `arena`

// Takes up the chunk that `source` has opened with its data.
bool chunk_open(chunk_decoder *decoder, const segment_header *header, site_table *sites,
                bool may_add);

typedef struct decoded_part {
    warplog_batch batch;
    group_columns groups;
} decoded_part;

// A part with no field decoded, no file, and its groups only as columns. Their times are moved by
// `opened_ns`.
decoded_part *chunk_get_groups(chunk_decoder *decoder, const chunk_part *part, int64_t opened_ns);

// Gives the batch its groups.
bool chunk_expand_groups(chunk_decoder *decoder, decoded_part *part);

// Decodes more fields of the part whose groups were got last.
bool chunk_get_fields(chunk_decoder *decoder, const chunk_part *part, warplog_batch *batch,
                      uint64_t fields);

#endif
