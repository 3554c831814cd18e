// Turning records into bytes on several threads, and writing those in the cursor's order.
#ifndef LOGDUMP_STREAM_H
#define LOGDUMP_STREAM_H

#include "output.h"

#include <string.h>

// A thread's buffers. A formatter appends to `out`, and may use the others as it likes.
typedef struct workspace {
    warplog_text out, prefix, scratch;
} workspace;

void free_workspace(workspace *space);

typedef struct stream {
    void (*prepare)(void *context); // runs alone, whenever the cursor may have met new sites
    void (*format)(void *context, workspace *space, const warplog_group *group);
    void *context;
    int fd;
    unsigned threads;
    bool limited;
    uint64_t records_left; // if `limited`; notes are free
    bool ignores_errors;
} stream;

// Writes what the cursor has now.
void stream_records(stream *to, warplog_cursor *cursor);

enum { NUMBERS_BYTES = 256 }; // more than a line's own numbers and punctuation take

// The inner loops of formatters write through a pointer, into room that they have reserved.
static inline char *room_for(warplog_text *text, size_t bytes) {
    return bytes < text->room - text->length ? text->data + text->length : reserve(text, bytes);
}

static inline void written_to(warplog_text *text, const char *end) {
    text->length = (size_t)(end - text->data);
}

#define WRITE_WORD(out, word) ((char *)__builtin_mempcpy(out, word, sizeof word - 1))

// Copies in whole blocks, which beats memcpy on short texts. Both ends need this much to spare.
enum { COPY_SLACK_BYTES = 32 };

static inline char *write_text(char *out, const warplog_text *text) {
    const char *data = text->data;
    size_t length = text->length, at = 0;
    do memcpy(out + at, data + at, COPY_SLACK_BYTES);
    while ((at += COPY_SLACK_BYTES) < length);
    return out + length;
}

static inline void seal_text(warplog_text *text) {
    room_for(text, COPY_SLACK_BYTES);
}

// Most coordinates have one digit.
static inline char *write_number(char *out, uint64_t number) {
    if (number > 9) return warplog_write_unsigned(out, number);
    *out = (char)('0' + number);
    return out + 1;
}

static inline char *write_signed(char *out, int64_t number) {
    *out = '-';
    return write_number(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static inline char *write_triple(char *out, uint32_t x, uint32_t y, uint32_t z) {
    out = WRITE_WORD(write_number(out, x), ",");
    return write_number(WRITE_WORD(write_number(out, y), ","), z);
}

static inline char *write_thread(char *out, const warplog_record *record) {
    uint32_t thread[3] = {record->group->warp * 32u + record->lane, 0, 0};
    if (thread[0] >= record->group->shape_x) warplog_record_thread(record, thread);
    return write_triple(out, thread[0], thread[1], thread[2]);
}

static inline warplog_record first_record(const warplog_group *group) {
    return (warplog_record){group->batch, group, group->first_row,
                            (uint32_t)__builtin_ctz(group->lanes)};
}

// Moves to the group's next record, or sets `group` to NULL.
static inline void next_record(warplog_record *record) {
    uint32_t later = record->group->lanes & (~1u << record->lane);
    record->row += 1;
    record->lane = later ? (uint32_t)__builtin_ctz(later) : 0;
    if (!later) record->group = NULL;
}

#define EACH_RECORD(record, of) \
    for (warplog_record record = first_record(of); record.group; next_record(&record))

// A group cut down to the records in `lanes`, which are the first of them or a single one.
warplog_group narrow_group(const warplog_group *group, uint32_t lanes);

#endif
