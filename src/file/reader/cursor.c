// Records in time order: from the start or the tail, and on through what live files gain.
#include <stdlib.h>

#include "merge.h"

enum { FETCH_AHEAD = 16, AHEAD_ROWS = 1024, AHEAD_MAX_GROUPS = 1 << 18 };

// How far one file's chunks have been handed to the merge.
typedef struct file_position {
    unsigned generation;
    uint64_t offset;
    uint64_t sequence;
} file_position;

struct warplog_cursor {
    log_selection selection;
    selected_chunks chunks;
    group_merge *merge;
    ARRAY_OF(file_position) positions;
    warplog_status status;
    bool ended;

    const warplog_group **ahead; // merged, and yielded up to `next`
    size_t next, count, room;
    uint32_t rows_to_skip; // of the first group of a tail
    warplog_group trimmed;
    const warplog_group *group; // of the record last yielded
    uint32_t row;
    uint32_t lanes_left; // of its group
};

// The number of the first chunk that the cursor has not had.
static size_t find_new_chunks(const log_file *file, const file_position *position) {
    if (position->generation == file->generation) return logfile_find_chunk(file, position->offset);
    // The carried notes at the start say what was discarded, which matters only if it was missed.
    const chunk_catalog *catalog = &file->contents.catalog;
    size_t first = 0;
    while (first < catalog->count && !catalog->items[first].sequence) first += 1;
    if (first < catalog->count && catalog->items[first].sequence > position->sequence + 1) return 0;
    while (first < catalog->count && catalog->items[first].sequence <= position->sequence)
        first += 1;
    return first;
}

static warplog_status list_new_chunks(warplog_cursor *cursor) {
    warplog_reader *reader = cursor->selection.reader;
    warplog_status status = WARPLOG_OK;
    cursor->chunks.count = cursor->chunks.bytes = 0;
    if (!ARRAY_LENGTHEN(&cursor->positions, reader->file_count)) return no_memory();
    for (size_t i = 0; i < reader->file_count && !status; ++i) {
        log_file *file = reader->files[i];
        const chunk_catalog *catalog = &file->contents.catalog;
        if (!catalog->count) continue;
        status =
            selection_list(&cursor->selection, file,
                           find_new_chunks(file, &cursor->positions.items[i]), &cursor->chunks);
        const chunk_entry *last = &catalog->items[catalog->count - 1];
        cursor->positions.items[i] =
            (file_position){file->generation, last->offset + 1, last->sequence};
    }
    return status;
}

static bool has_live_file(const warplog_reader *reader) {
    for (size_t i = 0; i < reader->file_count; ++i)
        if (reader->files[i]->live) return true;
    return false;
}

static warplog_status follow_files(warplog_cursor *cursor) {
    warplog_reader *reader = cursor->selection.reader;
    warplog_status status = WARPLOG_OK;
    bool was_live = has_live_file(reader);
    for (size_t i = 0; i < reader->file_count && !status; ++i)
        status = logfile_refresh(reader->files[i]);
    if (!status && was_live) status = reader_add_children(reader, has_live_file(reader));
    reader_sum_up(reader);
    if (!status) status = selection_update(&cursor->selection);
    if (!status) status = list_new_chunks(cursor);
    return status ? status : merge_start(cursor->merge, &cursor->chunks, false, NULL);
}

// Counts back from the end, and then starts the merge at the group where the count was reached.
static warplog_status start_at_tail(warplog_cursor *cursor) {
    uint64_t missing = cursor->selection.query.tail;
    merge_start(cursor->merge, &cursor->chunks, true, NULL);
    const warplog_group *groups[AHEAD_ROWS];
    for (size_t count; (count = merge_next(cursor->merge, groups, AHEAD_ROWS, missing));) {
        for (const warplog_group **group = groups; group < groups + count; ++group) {
            uint32_t rows = (*group)->batch->site->flags & WARPLOG_SITE_NOTE ? 0 : (*group)->rows;
            if (rows >= missing) {
                record_order floor = key_of_group(*group, 0);
                cursor->rows_to_skip = rows - (uint32_t)missing;
                return merge_start(cursor->merge, &cursor->chunks, false, &floor);
            }
            missing -= rows;
        }
    }
    return merge_start(cursor->merge, &cursor->chunks, false, NULL);
}

warplog_status warplog_cursor_open(warplog_reader *reader, const warplog_query *query,
                                   warplog_cursor **cursor) {
    warplog_cursor *opened = calloc(1, sizeof *opened);
    *cursor = NULL;
    if (!opened) return no_memory();
    warplog_status status = selection_start(&opened->selection, reader, query);
    opened->selection.keeps_columns = true;
    opened->merge = merge_create(&opened->selection);
    if (!opened->merge || !ARRAY_LENGTHEN(&opened->positions, reader->file_count))
        status = no_memory();
    for (size_t i = 0; i < opened->positions.count; ++i)
        opened->positions.items[i].generation = reader->files[i]->generation;
    if (!status) status = list_new_chunks(opened);
    if (!status)
        status = opened->selection.query.tail
                     ? start_at_tail(opened)
                     : merge_start(opened->merge, &opened->chunks, false, NULL);
    if (status)
        warplog_cursor_close(opened);
    else
        *cursor = opened;
    return status;
}

void warplog_cursor_close(warplog_cursor *cursor) {
    if (!cursor) return;
    reader_sum_up(cursor->selection.reader);
    merge_destroy(cursor->merge);
    selection_free(&cursor->selection);
    free(cursor->chunks.items);
    free(cursor->positions.items);
    free(cursor->ahead);
    free(cursor);
}

// Makes `trimmed` the last `rows` rows of `group`, which may be `trimmed` itself.
static const warplog_group *trim(warplog_cursor *cursor, const warplog_group *group,
                                 uint32_t rows) {
    warplog_group *trimmed = &cursor->trimmed;
    for (*trimmed = *group; trimmed->rows > rows && trimmed->rows > 1; trimmed->rows -= 1) {
        trimmed->lanes &= trimmed->lanes - 1;
        trimmed->first_row += 1;
    }
    return trimmed;
}

static bool merge_ahead(warplog_cursor *cursor, size_t rows, size_t most_groups) {
    warplog_reader *reader = cursor->selection.reader;
    size_t room = rows < most_groups ? rows : most_groups;
    cursor->next = cursor->count = 0;
    if (!array_reserve(&cursor->ahead, &cursor->room, room, sizeof *cursor->ahead))
        cursor->status = no_memory();
    for (bool followed = false; !cursor->ended && !cursor->status; followed = true) {
        cursor->count = merge_next(cursor->merge, cursor->ahead, room, rows);
        if (reader->found_damage) reader_sum_up(reader);
        if (cursor->count) break;
        cursor->status = merge_status(cursor->merge);
        if (cursor->status || followed || !cursor->selection.query.follow) {
            reader_sum_up(reader);
            cursor->ended = !cursor->selection.query.follow || !has_live_file(reader);
            return false;
        }
        cursor->status = follow_files(cursor);
    }
    if (cursor->count && cursor->rows_to_skip)
        cursor->ahead[0] =
            trim(cursor, cursor->ahead[0], cursor->ahead[0]->rows - cursor->rows_to_skip);
    cursor->rows_to_skip = 0;
    return cursor->count > 0;
}

bool warplog_cursor_next(warplog_cursor *cursor, warplog_record *record) {
    uint32_t lanes = cursor->lanes_left, row = cursor->row + 1;
    const warplog_group *group = cursor->group;
    if (!lanes) {
        if (cursor->next == cursor->count && !merge_ahead(cursor, AHEAD_ROWS, AHEAD_ROWS))
            return false;
        if (cursor->next + FETCH_AHEAD < cursor->count)
            prefetch_group(cursor->ahead[cursor->next + FETCH_AHEAD]);
        cursor->group = group = cursor->ahead[cursor->next++];
        lanes = group->lanes;
        row = group->first_row;
    }
    cursor->row = row;
    cursor->lanes_left = lanes & (lanes - 1);
    *record = (warplog_record){group->batch, group, row, (uint32_t)__builtin_ctz(lanes)};
    return true;
}

size_t cursor_next_groups(warplog_cursor *cursor, size_t rows, size_t most_groups,
                          const warplog_group *const **groups) {
    *groups = NULL;
    if (cursor->lanes_left) {
        cursor->ahead[--cursor->next] =
            trim(cursor, cursor->group, (uint32_t)__builtin_popcount(cursor->lanes_left));
        cursor->lanes_left = 0;
    }
    if (cursor->next == cursor->count && !merge_ahead(cursor, rows ? rows : 1, most_groups))
        return 0;
    size_t count = cursor->count - cursor->next;
    *groups = cursor->ahead + cursor->next;
    cursor->next = cursor->count;
    return count;
}

size_t warplog_cursor_next_groups(warplog_cursor *cursor, size_t rows,
                                  const warplog_group *const **groups) {
    return cursor_next_groups(cursor, rows, AHEAD_MAX_GROUPS, groups);
}

bool warplog_cursor_ended(const warplog_cursor *cursor) {
    return cursor->ended || cursor->status;
}

warplog_status warplog_cursor_status(const warplog_cursor *cursor) {
    return cursor->status;
}
