// A chunk's summary, and the decoding of its parts.
#include "chunk.h"

#include <stdlib.h>
#include <string.h>

enum { POOL_MAX_BYTES = 2 * CHUNK_MAX_BYTES };

void chunk_put_summary(warplog_text *to, const chunk_parts *parts) {
    wlog_put_number(to, parts->count);
    for (size_t i = 0; i < parts->count; ++i) {
        const chunk_part *part = &parts->items[i];
        wlog_put_string(to, part->description, part->description_bytes);
        wlog_put_signed(to, part->device);
        wlog_put_number(to, part->groups);
        wlog_put_number(to, part->rows);
        wlog_put_number(to, part->spill_bytes);
        wlog_put_signed(to, part->first_ns);
        wlog_put_number(to, (uint64_t)(part->last_ns - part->first_ns));
        wlog_put_number(to, part->pool_bytes);
        wlog_put_number(to, part->frame_bytes);
    }
}

static bool get_part(wlog_input *from, chunk_part *part) {
    wlog_input description = wlog_get_string(from);
    part->description = description.at;
    part->description_bytes = (uint32_t)description.left;
    part->device = (int32_t)wlog_get_signed(from, INT32_MAX);
    part->groups = (uint32_t)wlog_get_number(from, CHUNK_MAX_BYTES);
    part->rows = (uint32_t)wlog_get_number(from, 32ull * part->groups);
    part->spill_bytes = (uint32_t)wlog_get_number(from, CHUNK_MAX_BYTES);
    part->first_ns = wlog_get_signed(from, TIME_MAX_NS);
    part->last_ns =
        part->first_ns + (int64_t)wlog_get_number(from, (uint64_t)(TIME_MAX_NS - part->first_ns));
    part->pool_bytes = (uint32_t)wlog_get_number(from, POOL_MAX_BYTES);
    part->frame_bytes = (uint32_t)wlog_get_number(from, SEGMENT_MAX_BYTES);
    return !from->failed && part->groups && part->rows >= part->groups &&
           part->device >= WARPLOG_HOST;
}

static uint64_t value_bytes(const chunk_part *part) {
    return 4ull * part->rows * part->site->described->columns + part->spill_bytes;
}

warplog_status chunk_get_summary(wlog_input from, site_table *sites, bool may_add,
                                 chunk_parts *parts) {
    parts->count = wlog_get_number(&from, CHUNK_MAX_BYTES / CHUNK_PART_BYTES);
    if (!array_reserve(&parts->items, &parts->room, parts->count, sizeof *parts->items))
        return no_memory();
    uint64_t plain_bytes = 0;
    uint32_t pool_offset = 0, frame_offset = 0;
    for (size_t i = 0; i < parts->count; ++i) {
        chunk_part *part = &parts->items[i];
        if (!get_part(&from, part)) return WARPLOG_BAD_FILE;
        part->site = site_table_find(sites, part->description, part->description_bytes);
        if (!part->site) {
            warplog_status status = may_add ? site_table_add(sites, part->description,
                                                             part->description_bytes, &part->site)
                                            : WARPLOG_BAD_FILE;
            if (status) return status;
        }
        part->pool_offset = pool_offset;
        part->frame_offset = frame_offset;
        pool_offset += part->pool_bytes;
        frame_offset += part->frame_bytes;
        plain_bytes += CHUNK_PART_BYTES + part->description_bytes +
                       4ull * GROUP_COLUMNS * part->groups + value_bytes(part);
        if (plain_bytes > CHUNK_MAX_BYTES || pool_offset > POOL_MAX_BYTES ||
            frame_offset > SEGMENT_MAX_BYTES)
            return WARPLOG_BAD_FILE;
    }
    return parts->count ? WARPLOG_OK : WARPLOG_BAD_FILE;
}

size_t chunk_part_weight(const chunk_part *part) {
    return CHUNK_PART_BYTES + 96 * (size_t)part->site->described->site.field_count +
           BATCH_GROUP_BYTES * (size_t)part->groups + value_bytes(part);
}

uint32_t chunk_spill_columns(const warplog_field *field) {
    uint32_t bytes = field->type->size_bytes;
    if (bytes == 1) return 0;
    return bytes % 4 == 0 && bytes <= WARPLOG_COLUMN_FIELD_MAX_BYTES ? bytes / 4 : 1;
}

void chunk_decoder_free(chunk_decoder *decoder) {
    segment_source_free(&decoder->source);
    free(decoder->parts.items);
    codec_decoder_free(&decoder->codec);
    text_free(&decoder->pool);
    text_free(&decoder->words);
    arena_free(&decoder->arena);
    *decoder = (chunk_decoder){0};
}

bool chunk_open(chunk_decoder *decoder, const segment_header *header, site_table *sites,
                bool may_add) {
    segment_source *source = &decoder->source;
    warplog_status status =
        chunk_get_summary(segment_summary(source), sites, may_add, &decoder->parts);
    if (status != WARPLOG_BAD_FILE) source->status = status;
    if (status) return false;
    const chunk_part *last = &decoder->parts.items[decoder->parts.count - 1];
    size_t frame_bytes = last->frame_offset + last->frame_bytes;
    size_t pool_bytes = last->pool_offset + last->pool_bytes;
    wlog_input data = wlog_input_of(source->stored.data + sizeof *header + header->summary_bytes,
                                    header->data_bytes);
    decoder->frames = wlog_input_of(wlog_get(&data, frame_bytes), frame_bytes);
    decoder->sequence = header->sequence;
    decoder->codec.zstd = source->zstd;
    size_t weight = 0;
    for (size_t i = 0; i < decoder->parts.count; ++i)
        weight += chunk_part_weight(&decoder->parts.items[i]);
    decoder->arena.page_bytes = 2 * weight;
    arena_reuse(&decoder->arena);
    bool sound = !data.failed && segment_decompress(source->zstd, &decoder->pool, data, pool_bytes);
    if (decoder->pool.failed) source->status = no_memory();
    return sound && decoder->pool.length == pool_bytes;
}

void *chunk_allocate(chunk_decoder *decoder, size_t bytes) {
    void *memory = arena_allocate(&decoder->arena, bytes);
    if (!memory) decoder->source.status = no_memory();
    return memory;
}

// Scratch that lasts until the next call.
static uint32_t *scratch_words(chunk_decoder *decoder, size_t count) {
    text_clear(&decoder->words);
    uint32_t *words = text_room(&decoder->words, count * sizeof *words);
    if (!words) decoder->source.status = no_memory();
    return words;
}

static bool get_column(chunk_decoder *decoder, uint32_t *words, size_t count) {
    bool sound = codec_get_column(&decoder->codec, words, count);
    if (decoder->codec.out_of_memory) decoder->source.status = no_memory();
    return sound;
}

decoded_part *chunk_get_groups(chunk_decoder *decoder, const chunk_part *part, int64_t opened_ns) {
    const warplog_site *site = &part->site->described->site;
    decoded_part *decoded = chunk_allocate(decoder, sizeof *decoded);
    warplog_column *columns = chunk_allocate(decoder, site->field_count * sizeof *columns);
    if (!decoded || !columns) return NULL;
    *decoded = (decoded_part){.batch = {.site = site,
                                        .site_index = part->site->listed.index,
                                        .device = part->device,
                                        .rows = part->rows,
                                        .group_count = part->groups,
                                        .columns = columns},
                              .groups = {.sequence = decoder->sequence, .opened_ns = opened_ns}};
    group_columns *groups = &decoded->groups;
    codec_decoder *codec = &decoder->codec;
    codec->pool = wlog_input_of(decoder->pool.data + part->pool_offset, part->pool_bytes);
    codec->frames = wlog_input_of(decoder->frames.at + part->frame_offset, part->frame_bytes);
    for (size_t i = 0; i < GROUP_COLUMNS; ++i) {
        if (codec_get_constant(codec, &groups->same[i])) continue;
        uint32_t *words = chunk_allocate(decoder, part->groups * sizeof *words);
        if (!words || !get_column(decoder, words, part->groups)) return NULL;
        groups->words[i] = words;
    }
    decoder->fields_pool = codec->pool;
    decoder->fields_frames = codec->frames;
    for (uint32_t i = 0; i < site->field_count; ++i)
        columns[i] = (warplog_column){.field = &site->fields[i]};
    bool is_sound =
        group_columns_are_sound(groups, part->groups, part->rows, part->first_ns, part->last_ns);
    return is_sound ? decoded : NULL;
}

bool chunk_expand_groups(chunk_decoder *decoder, decoded_part *part) {
    warplog_batch *batch = &part->batch;
    warplog_group *groups = chunk_allocate(decoder, batch->group_count * sizeof *groups);
    if (groups) group_columns_expand(&part->groups, 0, batch->group_count, batch, groups);
    batch->groups = groups;
    return groups;
}

// Reads the columns of `count` items of `item_bytes` each into `items`, or skips them.
static bool get_items(chunk_decoder *decoder, unsigned char *items, size_t count,
                      size_t item_bytes) {
    if (item_bytes == 4) return get_column(decoder, (uint32_t *)items, count);
    uint32_t *words = items ? scratch_words(decoder, count) : NULL;
    if (items && !words) return false;
    for (size_t at = 0; at < item_bytes; at += 4) {
        if (!get_column(decoder, words, count)) return false;
        if (!items) continue;
        if (item_bytes - at >= 4)
            for (size_t i = 0; i < count; ++i) memcpy(items + i * item_bytes + at, &words[i], 4);
        else
            for (size_t byte = 0; at + byte < item_bytes; ++byte)
                for (size_t i = 0; i < count; ++i)
                    items[i * item_bytes + at + byte] = (unsigned char)(words[i] >> 8 * byte);
    }
    return true;
}

// Turns stored sizes, which `starts` holds from its second word on, into starts.
static bool sum_steps(const warplog_column *column, uint32_t *starts, const uint64_t *true_counts,
                      uint32_t rows, size_t bytes) {
    const warplog_field *field = column->field;
    uint64_t whole = field->rank ? field->extent[0] : 1; // 0 for a run-time count
    uint32_t step_bytes = (uint32_t)column->step_bytes;
    uint64_t sum = 0;
    starts[0] = 0;
    for (uint32_t row = 0; row < rows; ++row) {
        uint32_t stored = starts[row + 1], steps = stored / step_bytes;
        if (stored > WARPLOG_SPILL_MAX_BYTES || steps * step_bytes != stored ||
            steps > true_counts[row] || (whole && steps > whole))
            return false;
        starts[row + 1] = (uint32_t)(sum += steps);
    }
    return sum * step_bytes == bytes;
}

static bool get_spilled(chunk_decoder *decoder, warplog_column *column, uint32_t rows,
                        uint32_t *spill_left, bool wanted) {
    size_t bytes = wlog_get_number(&decoder->codec.pool, *spill_left);
    *spill_left -= (uint32_t)bytes;
    uint32_t *starts = wanted ? chunk_allocate(decoder, (rows + 1) * sizeof *starts) : NULL;
    uint64_t *true_counts = wanted ? chunk_allocate(decoder, rows * sizeof *true_counts) : NULL;
    unsigned char *data = wanted ? chunk_allocate(decoder, bytes + 3) : NULL;
    if (wanted && (!starts || !true_counts || !data)) return false;
    if (!get_column(decoder, wanted ? starts + 1 : NULL, rows) ||
        !get_items(decoder, (unsigned char *)true_counts, rows, sizeof *true_counts) ||
        (wanted && !sum_steps(column, starts, true_counts, rows, bytes)))
        return false;
    size_t columns = chunk_spill_columns(column->field);
    bool sound = columns ? get_items(decoder, data, (bytes + 3) / 4 / columns, 4 * columns)
                         : codec_get_plane(&decoder->codec, data, bytes);
    if (decoder->codec.out_of_memory) decoder->source.status = no_memory();
    if (wanted) {
        column->data = data;
        column->starts = starts;
        column->true_counts = true_counts;
    }
    return sound;
}

bool chunk_get_fields(chunk_decoder *decoder, const chunk_part *part, warplog_batch *batch,
                      uint64_t fields) {
    decoder->codec.pool = decoder->fields_pool;
    decoder->codec.frames = decoder->fields_frames;
    uint32_t spill_left = part->spill_bytes;
    for (uint32_t i = 0; i < batch->site->field_count && fields >> i; ++i) {
        warplog_column *column = (warplog_column *)&batch->columns[i];
        bool wanted = fields >> i & 1 && !column->data;
        if (wanted) column->step_bytes = warplog_field_step_bytes(column->field);
        if (part->site->described->spilled >> i & 1) {
            if (!get_spilled(decoder, column, batch->rows, &spill_left, wanted)) return false;
            continue;
        }
        size_t bytes = warplog_field_bytes(column->field);
        unsigned char *data = wanted ? chunk_allocate(decoder, bytes * batch->rows) : NULL;
        if ((wanted && !data) || !get_items(decoder, data, batch->rows, bytes)) return false;
        if (wanted) column->data = data;
    }
    return true;
}
