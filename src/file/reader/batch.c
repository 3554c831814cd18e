// The one copier of a batch's rows: for filters, for sorting, and for keeping a single group.
#include "batch.h"

#include <stdlib.h>
#include <string.h>

static size_t padded(size_t bytes) {
    return (bytes + 15) / 16 * 16; // the alignment of the widest scalar
}

static size_t head_bytes(const warplog_batch *batch) {
    return padded(sizeof *batch + batch->site->field_count * sizeof(warplog_column));
}

// What copy_values writes for the spans, which hold `rows` in all.
static size_t value_bytes(const warplog_batch *batch, const row_span *spans, size_t span_count,
                          size_t rows) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < batch->site->field_count; ++i) {
        const warplog_column *column = &batch->columns[i];
        if (!column->starts) {
            bytes += column->data ? padded(rows * warplog_field_bytes(column->field)) : 0;
            continue;
        }
        size_t steps = 0;
        for (const row_span *span = spans; span < spans + span_count; ++span)
            steps += column->starts[span->first + span->rows] - column->starts[span->first];
        bytes += padded(rows * sizeof *column->true_counts) +
                 padded((rows + 1) * sizeof *column->starts) + padded(steps * column->step_bytes);
    }
    return bytes;
}

size_t batch_bytes(const warplog_batch *batch) {
    enum { ROUNDING_BYTES = 32 }; // by an arena, of the head and of the values
    return head_bytes(batch) + ROUNDING_BYTES +
           value_bytes(batch, &(row_span){0, batch->rows}, 1, batch->rows);
}

static inline void copy_spans(char *to, const char *from, const batch_draft *draft, size_t bytes) {
    const uint32_t *picks = draft->picks;
    size_t picked = picks ? draft->copy->rows : 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < picked; ++i) memcpy(to + i * bytes, from + picks[i] * bytes, bytes);
    const row_span *spans = draft->spans;
    for (size_t i = 0, count = draft->span_count; i < count; ++i) {
        const row_span *span = &spans[i];
        if (span->rows == 1) {
            memcpy(to, from + span->first * bytes, bytes);
            to += bytes;
        } else {
            to = mempcpy(to, from + span->first * bytes, span->rows * bytes);
        }
    }
}

// This and the next return what they copied, and move `*room` past it.
static void *copy_items(char **room, const void *from, const batch_draft *draft, size_t bytes) {
    char *to = *room;
    if (bytes == 4)
        copy_spans(to, from, draft, 4);
    else if (bytes == 8)
        copy_spans(to, from, draft, 8);
    else
        copy_spans(to, from, draft, bytes);
    *room += padded(draft->copy->rows * bytes);
    return to;
}

static warplog_column copy_counted(char **room, warplog_column column, const batch_draft *draft) {
    const uint64_t *true_counts = copy_items(room, column.true_counts, draft, sizeof *true_counts);
    uint32_t *starts = (uint32_t *)*room, *start = starts;
    char *data = *room + padded((draft->copy->rows + 1) * sizeof *starts);
    size_t step_bytes = column.step_bytes;
    *start = 0;
    for (const row_span *span = draft->spans, *end = span + draft->span_count; span < end; ++span) {
        const uint32_t *own = column.starts + span->first;
        memcpy(data + *start * step_bytes, (const char *)column.data + *own * step_bytes,
               (own[span->rows] - *own) * step_bytes);
        for (uint32_t row = 1; row <= span->rows; ++row) start[row] = *start + own[row] - *own;
        start += span->rows;
    }
    *room = data + padded(*start * step_bytes);
    return (warplog_column){column.field, data, step_bytes, starts, true_counts};
}

static void copy_values(const batch_draft *draft, char *room) {
    for (uint32_t i = 0; i < draft->copy->site->field_count; ++i) {
        warplog_column *column = (warplog_column *)&draft->copy->columns[i];
        if (column->starts)
            *column = copy_counted(&room, *column, draft);
        else if (column->data)
            column->data =
                copy_items(&room, column->data, draft, warplog_field_bytes(column->field));
    }
}

// `copy` has the source's head_bytes.
static batch_draft draft_of(warplog_batch *copy, const warplog_batch *source, warplog_group *groups,
                            row_span *spans) {
    *copy = *source;
    copy->columns =
        memcpy(copy + 1, source->columns, source->site->field_count * sizeof(warplog_column));
    copy->groups = groups;
    copy->group_count = copy->rows = 0;
    return (batch_draft){copy, groups, spans, 0, NULL};
}

bool batch_begin(batch_draft *draft, arena *memory, const warplog_batch *source,
                 warplog_group *groups, row_span *spans) {
    warplog_batch *copy = arena_allocate(memory, head_bytes(source));
    if (copy) *draft = draft_of(copy, source, groups, spans);
    return copy;
}

bool batch_pick_rows(batch_draft *draft, const uint32_t *rows, size_t count) {
    for (uint32_t i = 0; i < draft->copy->site->field_count; ++i)
        if (draft->copy->columns[i].starts) return false;
    draft->picks = rows;
    draft->copy->rows = (uint32_t)count;
    return true;
}

bool batch_finish(const batch_draft *draft, arena *memory) {
    char *room = arena_allocate(
        memory, value_bytes(draft->copy, draft->spans, draft->span_count, draft->copy->rows));
    if (room) copy_values(draft, room);
    return room;
}

// Adds a group, before its rows.
static inline void place_group(batch_draft *draft, const warplog_group *group) {
    warplog_batch *copy = draft->copy;
    warplog_group *added = &draft->groups[copy->group_count++];
    *added = *group;
    added->batch = copy;
    added->first_row = copy->rows;
}

static inline void add_group(batch_draft *draft, const warplog_group *group) {
    place_group(draft, group);
    batch_add_rows(draft, group->first_row, group->rows);
}

// Writing a span for each row and then stepping on, or not, has no branch to mispredict. It needs
// room for one span more.
static void add_kept_rows(batch_draft *draft, const warplog_group *group, const uint8_t *keep) {
    row_span *first = draft->spans + draft->span_count, *next = first;
    uint32_t lanes = 0, row = group->first_row;
    for (uint32_t left = group->lanes; left; left &= left - 1) {
        uint32_t is_kept = keep[row] != 0;
        *next = (row_span){row++, 1};
        next += is_kept;
        lanes |= left & -left & -is_kept;
    }
    if (!lanes) return;
    warplog_group kept = *group;
    kept.lanes = lanes;
    kept.rows = (uint16_t)(next - first);
    place_group(draft, &kept);
    draft->span_count += kept.rows;
    draft->copy->rows += kept.rows;
}

warplog_batch *batch_copy_kept(chunk_decoder *decoder, const warplog_batch *batch,
                               const uint8_t *keep, uint32_t kept) {
    static const uint8_t none[32];
    arena *memory = &decoder->arena;
    size_t most_groups = kept < batch->group_count ? kept : batch->group_count;
    warplog_group *groups = arena_allocate(memory, most_groups * sizeof *groups);
    row_span *spans = text_room(&decoder->words, (kept + 1) * sizeof *spans);
    batch_draft draft;
    if (!groups || !spans || !batch_begin(&draft, memory, batch, groups, spans)) return NULL;
    for (const warplog_group *group = batch->groups; draft.copy->rows < kept; ++group) {
        const uint8_t *own = keep + group->first_row;
        if (group->rows == sizeof none && !memcmp(own, none, sizeof none)) continue;
        if (group->rows > 1 && !memchr(own, 0, group->rows))
            add_group(&draft, group);
        else
            add_kept_rows(&draft, group, keep);
    }
    return batch_finish(&draft, memory) ? draft.copy : NULL;
}

warplog_group *group_copy(const warplog_group *group) {
    const warplog_batch *source = group->batch;
    row_span span = {group->first_row, group->rows};
    size_t values_offset = sizeof *group + head_bytes(source);
    warplog_group *copy = malloc(values_offset + value_bytes(source, &span, 1, span.rows));
    if (!copy) return NULL;
    batch_draft draft = draft_of((warplog_batch *)(copy + 1), source, copy, &span);
    add_group(&draft, group);
    copy_values(&draft, (char *)copy + values_offset);
    return copy;
}
