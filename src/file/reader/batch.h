// Copying chosen rows of a batch into a batch of their own.
#ifndef WARPLOG_READER_BATCH_H
#define WARPLOG_READER_BATCH_H

#include "file/format/chunk.h"
#include "records.h"

// Consecutive rows of a batch.
typedef struct row_span {
    uint32_t first, rows;
} row_span;

// A copy in the making. Its groups are added one by one, and its values are then copied at once.
typedef struct batch_draft {
    warplog_batch *copy; // its columns are the source's until batch_finish
    warplog_group *groups;
    row_span *spans; // where the copy's rows come from
    uint32_t span_count;
    const uint32_t *picks; // in place of spans, or NULL
} batch_draft;

// Starts a copy with no rows. `groups` and `spans` have room for all that will be added. False
// without memory.
bool batch_begin(batch_draft *draft, arena *memory, const warplog_batch *source,
                 warplog_group *groups, row_span *spans);

// Adds consecutive rows of the source, as at most one span. The caller sees to their group.
static inline void batch_add_rows(batch_draft *draft, uint32_t first, uint32_t rows) {
    draft->copy->rows += rows;
    // Single rows are copied faster one by one than in short spans of any length.
    row_span *next = draft->spans + draft->span_count;
    if (rows > 1 && draft->span_count && next[-1].first + next[-1].rows == first)
        next[-1].rows += rows;
    else
        draft->spans[draft->span_count++] = (row_span){first, rows};
}

// Makes these the copy's only rows, unless it has a field whose values differ in size.
bool batch_pick_rows(batch_draft *draft, const uint32_t *rows, size_t count);

// Copies the values of the rows that were added. False without memory.
bool batch_finish(const batch_draft *draft, arena *memory);

// A copy of the `kept` rows that `keep` marks, in the decoder's arena; NULL without memory.
warplog_batch *batch_copy_kept(chunk_decoder *decoder, const warplog_batch *batch,
                               const uint8_t *keep, uint32_t kept);

// About what a copy of all rows takes, without their groups.
size_t batch_bytes(const warplog_batch *batch);

#endif
