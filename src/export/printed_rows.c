// A queue of text, in which a row that is still open stops the rest.
#include "printed_rows.h"

#include <stdlib.h>

#include "base/clock.h"

// Past this, the oldest row ends early, and its thread's next piece starts a new line.
enum { HELD_MAX_BYTES = 128 << 20 };

typedef struct thread_key {
    uint64_t launch, block;
    uint32_t file, thread;
    int32_t device;
    uint32_t host_number; // Linux gives a dead thread's id to another
} thread_key;

typedef struct piece_header {
    thread_key thread;
    size_t head_bytes, message_bytes;
} piece_header;

typedef struct held_text {
    struct held_text *next;
    struct held_text **entry; // in `open`, until the row ends
    int64_t begun_ns;
    size_t head_bytes; // of a row, whose rest is not yet escaped; 0 for lines that are ready
    size_t length, room;
    char *data;
} held_text;

// What an item takes beside its text, with its entry.
enum { ITEM_BYTES = sizeof(held_text) + 128 };

void put_piece(warplog_text *text, size_t head_bytes, const warplog_record *record,
               const warplog_text *message) {
    const warplog_group *group = record->group;
    bool on_host = record->batch->device == WARPLOG_HOST;
    piece_header header = {{group->launch, on_host ? group->block_x : warplog_group_block(group),
                            record->batch->file->index, group->warp * 32u + record->lane,
                            record->batch->device, on_host ? group->grid_x : 0},
                           head_bytes,
                           message->length};
    if (!text_extend(text, 1 + sizeof header)) return;
    char *head = text->data + text->length - 1 - sizeof header - head_bytes;
    memmove(head + 1 + sizeof header, head, head_bytes);
    *head = 0;
    memcpy(head + 1, &header, sizeof header);
    put_text(text, message);
}

static void append(printed_rows *rows, held_text *to, const char *data, size_t bytes) {
    size_t room = to->room;
    if (!bytes) return;
    if (!array_reserve(&to->data, &to->room, to->length + bytes, 1)) {
        rows->ready.failed = true;
        return;
    }
    memcpy(to->data + to->length, data, bytes);
    to->length += bytes;
    rows->held_bytes += to->room - room;
}

// NULL without memory.
static held_text *enqueue(printed_rows *rows) {
    held_text *item = calloc(1, sizeof *item);
    rows->ready.failed |= !item;
    if (!item) return NULL;
    *(rows->first ? &rows->last->next : &rows->first) = item;
    rows->held_bytes += ITEM_BYTES;
    return rows->last = item;
}

static void dequeue(printed_rows *rows) {
    held_text *item = rows->first;
    rows->first = item->next;
    rows->held_bytes -= ITEM_BYTES + item->room;
    free(item->data);
    free(item);
}

static void add_lines(printed_rows *rows, const char *data, size_t bytes) {
    if (!rows->first) {
        warplog_append(&rows->ready, data, bytes);
    } else if (bytes) {
        held_text *item = rows->last->head_bytes ? enqueue(rows) : rows->last;
        if (item) append(rows, item, data, bytes);
    }
}

static held_text *begin_row(printed_rows *rows, const char *head, size_t head_bytes) {
    held_text *row = enqueue(rows);
    if (!row) return NULL;
    append(rows, row, head, head_bytes);
    row->head_bytes = row->length;
    return row;
}

static void end_row(printed_rows *rows, held_text *row) {
    if (row->entry) map_remove(&rows->open, row->entry);
    row->entry = NULL;
}

static void add_piece(printed_rows *rows, const piece_header *piece, const char *head) {
    const char *message = head + piece->head_bytes, *end = message + piece->message_bytes;
    held_text **entry = map_find(&rows->open, &piece->thread, sizeof piece->thread);
    if (entry) {
        const char *line_end = memchr(message, '\n', piece->message_bytes);
        append(rows, *entry, message, (size_t)((line_end ? line_end : end) - message));
        if (!line_end) return;
        end_row(rows, *entry);
        message = line_end + 1;
        if (message == end) return;
    }
    // The whole lines of one call stay together, as they do where no row is in pieces.
    const char *last_end = memrchr(message, '\n', (size_t)(end - message));
    held_text *row = begin_row(rows, head, piece->head_bytes);
    if (row && last_end) {
        append(rows, row, message, (size_t)(last_end - message));
        message = last_end + 1;
        row = message == end ? NULL : begin_row(rows, head, piece->head_bytes);
    }
    if (!row) return;
    append(rows, row, message, (size_t)(end - message));
    rows->open.value_bytes = sizeof *entry;
    row->entry = map_get(&rows->open, &piece->thread, sizeof piece->thread);
    rows->ready.failed |= !row->entry;
    if (row->entry) *row->entry = row;
    row->begun_ns = host_time_ns();
}

// Moves the front of the queue to `ready`, as far as a row that was begun after `until_ns`.
static void release(printed_rows *rows, int64_t until_ns) {
    for (held_text *item; (item = rows->first); dequeue(rows)) {
        if (item->entry && item->begun_ns > until_ns && rows->held_bytes <= HELD_MAX_BYTES) return;
        end_row(rows, item);
        warplog_append(&rows->ready, item->data,
                       item->head_bytes ? item->head_bytes : item->length);
        if (!item->head_bytes) continue;
        warplog_append_string(&rows->ready, item->data + item->head_bytes,
                              item->length - item->head_bytes, WARPLOG_STYLE_BARE);
        put(&rows->ready, "\n");
    }
}

void printed_rows_join(printed_rows *rows, warplog_text *text) {
    if (text->failed || !text->length) return;
    const char *end = text->data + text->length;
    for (const char *at = text->data; at < end;) {
        size_t plain_bytes = strnlen(at, (size_t)(end - at));
        add_lines(rows, at, plain_bytes);
        at += plain_bytes;
        if (at == end) break;
        piece_header piece;
        memcpy(&piece, at + 1, sizeof piece);
        at += 1 + sizeof piece;
        add_piece(rows, &piece, at);
        at += piece.head_bytes + piece.message_bytes;
        release(rows, INT64_MIN);
    }
    text->length = 0;
    printed_rows_end(rows, INT64_MAX, text);
}

void printed_rows_end(printed_rows *rows, int64_t age_ns, warplog_text *text) {
    release(rows, host_time_ns() - age_ns);
    put_text(text, &rows->ready);
    rows->ready.length = 0;
}

void printed_rows_free(printed_rows *rows) {
    while (rows->first) dequeue(rows);
    map_free(&rows->open);
    text_free(&rows->ready);
}
