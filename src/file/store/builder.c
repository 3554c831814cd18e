// Gathers frames into columns, and encodes them as chunks.
#include <stdlib.h>
#include <string.h>

#include "base/prefetch.h"
#include "base/vectorize.h"
#include "storage.h"

enum {
    IDLE_MAX_BYTES = 16 << 20, // that emptied parts may hold on to
    WARP_LANES = 32,
    CACHE_LINE_WORDS = 16
};

// These words of a group are the same all through most parts, and writing them for each would cost
// a lone record dearly.
enum { STEADY_WORDS = 5 };
static const int steady_columns[STEADY_WORDS] = {GROUP_TIME_HIGH, GROUP_LAUNCH_LOW,
                                                 GROUP_LAUNCH_GRID_Y, GROUP_BLOCK_YZ, GROUP_GRID_X};

typedef struct steady_words {
    uint32_t words[STEADY_WORDS];
} steady_words;

// Columns of equal length, `room` words apart.
typedef struct word_table {
    uint32_t *words;
    size_t count, room;
    column_trials *trials;
} word_table;

typedef struct open_part {
    const described_site *site;
    int32_t device;
    struct open_part *other_device;
    struct open_part *next_in_chunk;
    word_table groups, rows;
    size_t lone_room;    // for records of one lane that need nothing but appending
    steady_words steady; // of the first group
    bool is_steady;      // all groups have those, and their columns are not filled in
    size_t spill_bytes;
    int spill_count;
    int64_t first_ns, last_ns;
    warplog_text spills[]; // one for each spilled field
} open_part;

struct store_builder {
    store *to;
    ARRAY_OF(open_part *) by_site;
    open_part *first, *last; // those with records
    size_t plain_bytes;
    uint32_t order;
    size_t held_bytes;
    codec_encoder codec;
    pending_segment chunk;
    warplog_text words, summary;
};

store_builder *store_builder_create(store *to) {
    store_builder *builder = calloc(1, sizeof *builder);
    if (!builder) return NULL;
    builder->to = to;
    if (codec_encoder_start(&builder->codec)) return builder;
    store_builder_destroy(builder);
    return NULL;
}

static int spilled_fields(const described_site *site) {
    return __builtin_popcountll(site->spilled);
}

static void free_parts(store_builder *builder) {
    for (size_t i = 0; i < builder->by_site.count; ++i) {
        for (open_part *part; (part = builder->by_site.items[i]); free(part)) {
            builder->by_site.items[i] = part->other_device;
            free(part->groups.words);
            free(part->groups.trials);
            free(part->rows.words);
            free(part->rows.trials);
            for (int j = 0; j < part->spill_count; ++j) text_free(&part->spills[j]);
        }
    }
    builder->held_bytes = 0;
}

void store_builder_destroy(store_builder *builder) {
    if (!builder) return;
    free_parts(builder);
    free(builder->by_site.items);
    codec_encoder_free(&builder->codec);
    pending_segment_free(&builder->chunk);
    text_free(&builder->words);
    text_free(&builder->summary);
    free(builder);
}

static inline open_part *find_part(store_builder *builder, const described_site *site,
                                   uint32_t site_id, int32_t device) {
    if (!ARRAY_LENGTHEN(&builder->by_site, (size_t)site_id + 1)) return NULL;
    open_part *part = builder->by_site.items[site_id];
    while (part && part->device != device) part = part->other_device;
    if (part) return part;
    part = calloc(1, sizeof *part + (size_t)spilled_fields(site) * sizeof(warplog_text));
    if (!part) return NULL;
    part->site = site;
    part->device = device;
    part->spill_count = spilled_fields(site);
    part->other_device = builder->by_site.items[site_id];
    return builder->by_site.items[site_id] = part;
}

// The room is an odd number of cache lines, so that many columns do not share one cache set.
static bool grow_table(store_builder *builder, word_table *table, size_t columns) {
    size_t room = (2 * table->room + WARP_LANES) | CACHE_LINE_WORDS;
    if (!table->trials) {
        table->trials = calloc(columns + 1, sizeof *table->trials);
        builder->held_bytes += columns * sizeof *table->trials;
    }
    uint32_t *words = table->trials ? malloc(columns * room * sizeof *words + 1) : NULL;
    if (!words) return false;
    for (size_t i = 0; table->count && i < columns; ++i)
        memcpy(words + i * room, table->words + i * table->room, table->count * sizeof *words);
    builder->held_bytes += columns * (room - table->room) * sizeof *words;
    free(table->words);
    table->words = words;
    table->room = room;
    return true;
}

static inline steady_words steady_words_of(int64_t time_ns, const warplog_frame_header *frame) {
    return (steady_words){{(uint32_t)((uint64_t)time_ns >> 32), frame->launch_low,
                           frame->launch_grid_y, frame->block_yz, frame->grid_x}};
}

static inline bool ends_steadiness(const open_part *part, int64_t time_ns,
                                   const warplog_frame_header *frame) {
    const uint32_t *same = part->steady.words;
    return part->is_steady && (((uint32_t)((uint64_t)time_ns >> 32) ^ same[0]) |
                               (frame->launch_low ^ same[1]) | (frame->launch_grid_y ^ same[2]) |
                               (frame->block_yz ^ same[3]) | (frame->grid_x ^ same[4]));
}

static void end_steadiness(open_part *part) {
    for (size_t i = 0; i < STEADY_WORDS; ++i) {
        uint32_t *words = part->groups.words + steady_columns[i] * part->groups.room;
        for (size_t group = 0; group < part->groups.count; ++group)
            words[group] = part->steady.words[i];
    }
    part->is_steady = false;
}

static inline void add_group(open_part *part, uint32_t order, int64_t time_ns,
                             const warplog_frame_header *frame) {
    size_t room = part->groups.room;
    uint32_t *word = part->groups.words + part->groups.count++;
    word[GROUP_ORDER * room] = order;
    word[GROUP_LANES * room] = frame->lanes;
    word[GROUP_TIME_LOW * room] = (uint32_t)time_ns;
    word[GROUP_BLOCK_X * room] = frame->block_x;
    word[GROUP_SHAPE_WARP * room] = frame->shape_warp;
    for (size_t i = 0; !part->is_steady && i < STEADY_WORDS; ++i)
        word[steady_columns[i] * room] = steady_words_of(time_ns, frame).words[i];
    if (time_ns < part->first_ns) part->first_ns = time_ns;
    if (time_ns > part->last_ns) part->last_ns = time_ns;
}

static inline void add_rows(open_part *part, const uint32_t *from, size_t lanes) {
    size_t room = part->rows.room, columns = part->site->columns;
    uint32_t *to = part->rows.words + part->rows.count;
    part->rows.count += lanes;
    if (lanes == 1)
        for (size_t i = 0; i < columns; ++i) to[i * room] = from[i];
    else if (lanes == WARP_LANES)
        for (size_t i = 0; i < columns; ++i)
            memcpy(to + i * room, from + i * WARP_LANES, WARP_LANES * sizeof *to);
    else
        for (size_t i = 0; i < columns; ++i)
            memcpy(to + i * room, from + i * lanes, lanes * sizeof *to);
}

// A few words are quicker as two overlapping moves than as a call.
static inline void copy_words(unsigned char *to, const uint32_t *from, size_t words) {
    if (words > 8) {
        memcpy(to, from, 4 * words);
    } else if (words >= 4) {
        memcpy(to, from, 16);
        memcpy(to + 4 * (words - 4), from + words - 4, 16);
    } else if (words >= 2) {
        memcpy(to, from, 8);
        memcpy(to + 4 * (words - 2), from + words - 2, 8);
    } else if (words) {
        memcpy(to, from, 4);
    }
}

static inline bool add_spill(store_builder *builder, open_part *part, const uint32_t *columns,
                             size_t lanes) {
    const described_site *site = part->site;
    const uint32_t *sizes[WARPLOG_MAX_FIELDS];
    unsigned char *ends[WARPLOG_MAX_FIELDS];
    size_t fields = 0;
    for (uint64_t left = site->spilled; left; left &= left - 1, ++fields) {
        warplog_text *to = &part->spills[fields];
        uint32_t bytes = 0;
        sizes[fields] = columns + site->first_column[__builtin_ctzll(left)] * lanes;
        for (size_t lane = 0; lane < lanes; ++lane) bytes += sizes[fields][lane];
        builder->held_bytes -= to->room;
        ends[fields] = text_room(to, bytes + sizeof *columns);
        builder->held_bytes += to->room;
        if (!ends[fields]) return false;
        to->length += bytes;
        part->spill_bytes += bytes;
        builder->plain_bytes += bytes;
    }
    const uint32_t *from = columns + site->columns * lanes;
    for (size_t lane = 0; lane < lanes; ++lane) {
        for (size_t field = 0; field < fields; ++field) {
            uint32_t bytes = sizes[field][lane], words = warplog_words_of_bytes(bytes);
            copy_words(ends[field], from, words);
            ends[field] += bytes;
            from += words;
        }
    }
    return true;
}

static inline warplog_status end_frame(store_builder *builder, size_t value_words) {
    builder->plain_bytes += sizeof(uint32_t) * (GROUP_COLUMNS + value_words);
    return builder->plain_bytes < builder->to->chunk_bytes ? WARPLOG_OK
                                                           : store_builder_flush(builder);
}

VECTORIZED static warplog_status add_any_frame(store_builder *builder, const described_site *site,
                                               uint32_t site_id, int32_t device, int64_t time_ns,
                                               const warplog_frame_header *frame) {
    size_t lanes = (size_t)__builtin_popcount(frame->lanes);
    open_part *part = find_part(builder, site, site_id, device);
    if (!part ||
        (part->groups.count == part->groups.room &&
         !grow_table(builder, &part->groups, GROUP_COLUMNS)) ||
        (part->rows.count + WARP_LANES > part->rows.room &&
         !grow_table(builder, &part->rows, site->columns)))
        return store_fail(builder->to, no_memory());
    if (time_ns > TIME_MAX_NS) time_ns = TIME_MAX_NS;
    if (time_ns < -TIME_MAX_NS) time_ns = -TIME_MAX_NS;
    if (!part->groups.count) {
        part->first_ns = part->last_ns = time_ns;
        part->steady = steady_words_of(time_ns, frame);
        part->is_steady = true;
        part->next_in_chunk = NULL;
        *(builder->first ? &builder->last->next_in_chunk : &builder->first) = part;
        builder->last = part;
        builder->plain_bytes += CHUNK_PART_BYTES + site->description_bytes;
    }
    if (ends_steadiness(part, time_ns, frame)) end_steadiness(part);
    const uint32_t *columns = (const uint32_t *)(frame + 1);
    add_group(part, builder->order++, time_ns, frame);
    add_rows(part, columns, lanes);
    if (site->spilled && !add_spill(builder, part, columns, lanes))
        return store_fail(builder->to, no_memory());
    size_t group_room = part->groups.room - part->groups.count,
           row_room = part->rows.room - part->rows.count;
    part->lone_room = site->spilled ? 0 : group_room < row_room ? group_room : row_room;
    return end_frame(builder, site->columns * lanes);
}

// A lone record that only has to be appended takes a way with no calls, and so few instructions.
warplog_status store_builder_add(store_builder *builder, const described_site *site,
                                 uint32_t site_id, int32_t device, int64_t time_ns,
                                 const warplog_frame_header *frame) {
    open_part *part = site_id < builder->by_site.count ? builder->by_site.items[site_id] : NULL;
    while (part && part->device != device) part = part->other_device;
    if (frame->lanes & (frame->lanes - 1) || !part || !part->lone_room ||
        (uint64_t)time_ns + TIME_MAX_NS > 2 * (uint64_t)TIME_MAX_NS ||
        ends_steadiness(part, time_ns, frame))
        return add_any_frame(builder, site, site_id, device, time_ns, frame);
    part->lone_room -= 1;
    prefetch_stream(frame); // the collector's frames lie end to end
    add_group(part, builder->order++, time_ns, frame);
    add_rows(part, (const uint32_t *)(frame + 1), 1);
    return end_frame(builder, site->columns);
}

static void put_columns(codec_encoder *codec, const word_table *table, size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i)
        codec_put_column(codec, table->words + i * table->room, table->count, &table->trials[i]);
}

static void put_spill(store_builder *builder, const warplog_field *field, warplog_text *spill) {
    size_t columns = chunk_spill_columns(field);
    if (!columns) {
        codec_put_plane(&builder->codec, (unsigned char *)spill->data, spill->length);
        return;
    }
    warplog_append(spill, "\0\0\0", -spill->length % 4);
    size_t count = spill->length / 4 / columns;
    const uint32_t *items = (const uint32_t *)spill->data;
    text_clear(&builder->words);
    uint32_t *words = text_room(&builder->words, columns > 1 ? count * sizeof *words : 0);
    builder->codec.pool.failed |= !words || spill->failed;
    for (size_t column = 0; words && column < columns; ++column) {
        for (size_t i = 0; columns > 1 && i < count; ++i) words[i] = items[i * columns + column];
        codec_put_column(&builder->codec, columns > 1 ? words : items, count, &(column_trials){0});
    }
}

// Encodes a part, and empties it.
static chunk_part put_part(store_builder *builder, open_part *part) {
    codec_encoder *codec = &builder->codec;
    const described_site *site = part->site;
    size_t pool_start = codec->pool.length, frames_start = codec->frames.length;
    // Full warps' records are bound by the writing of the file, and lone ones by their encoding.
    codec->may_pack = part->rows.count < 4 * part->groups.count;
    for (int column = 0, steady = 0; column < GROUP_COLUMNS; ++column) {
        if (part->is_steady && steady < STEADY_WORDS && steady_columns[steady] == column)
            codec_put_constant(codec, part->steady.words[steady++]);
        else
            put_columns(codec, &part->groups, (size_t)column, 1);
    }
    warplog_text *spill = part->spills;
    for (uint32_t i = 0; i < site->site.field_count; ++i) {
        const warplog_field *field = &site->site.fields[i];
        bool spilled = site->spilled >> i & 1;
        if (spilled) wlog_put_number(&codec->pool, spill->length);
        put_columns(codec, &part->rows, site->first_column[i], warplog_field_columns(field));
        if (!spilled) continue;
        put_spill(builder, field, spill);
        text_clear(spill++);
    }
    chunk_part summary = {.description = site->description,
                          .description_bytes = site->description_bytes,
                          .device = part->device,
                          .groups = (uint32_t)part->groups.count,
                          .rows = (uint32_t)part->rows.count,
                          .spill_bytes = (uint32_t)part->spill_bytes,
                          .first_ns = part->first_ns,
                          .last_ns = part->last_ns,
                          .pool_bytes = (uint32_t)(codec->pool.length - pool_start),
                          .frame_bytes = (uint32_t)(codec->frames.length - frames_start)};
    part->groups.count = part->rows.count = part->spill_bytes = part->lone_room = 0;
    return summary;
}

warplog_status store_builder_flush(store_builder *builder) {
    if (!builder->first) return WARPLOG_OK;
    codec_encoder *codec = &builder->codec;
    pending_segment *chunk = &builder->chunk;
    chunk_parts *parts = &chunk->parts;
    text_clear(&codec->pool);
    text_clear(&codec->frames);
    text_clear(&builder->summary);
    text_clear(&chunk->summary);
    parts->count = 0;
    for (open_part *part = builder->first; part; part = part->next_in_chunk) {
        chunk_part summary = put_part(builder, part);
        builder->summary.failed |= !ARRAY_ADD(parts, summary);
    }
    builder->first = builder->last = NULL;
    builder->plain_bytes = builder->order = 0;
    if (builder->held_bytes > IDLE_MAX_BYTES) free_parts(builder);

    chunk_put_summary(&builder->summary, parts);
    segment_compress(codec->matching, &chunk->summary, builder->summary.data,
                     builder->summary.length);
    segment_compress(codec->matching, &codec->frames, codec->pool.data, codec->pool.length);
    if (codec->pool.failed || codec->frames.failed || builder->summary.failed ||
        chunk->summary.failed)
        return store_fail(builder->to, no_memory());
    chunk->header = segment_describe(SEGMENT_CHUNK, &chunk->summary, &codec->frames);
    chunk->data = codec->frames;
    warplog_status status = store_submit(builder->to, chunk);
    codec->frames = chunk->data;
    chunk->data = (warplog_text){0};
    return status;
}
