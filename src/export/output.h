// An export under way: turning records into bytes on several threads, and handing those over in the
// cursor's order.
#ifndef WARPLOG_EXPORT_OUTPUT_H
#define WARPLOG_EXPORT_OUTPUT_H

#include <string.h>
#include <warplog/export.h>
#include <warplog/value.h>

#include "base/digits.h"
#include "query/source.h"

// A thread's buffers. A formatter appends to `out`, and may use the others as it likes.
typedef struct workspace {
    _Alignas(64) warplog_text out;
    warplog_text prefix, scratch;
    arena memory;
} workspace;

// It gives whether none of them lacked memory.
bool free_workspace(workspace *space);

typedef struct export_job {
    warplog_source *log; // takes a failure
    warplog_export_options options;
    arena memory;
    const listed_site *const *sites;

    void *context;
    void (*prepare)(void *context); // runs alone, whenever the cursor may have met new sites
    void (*format)(void *context, workspace *space, const warplog_group *group);
    void (*finish)(void *context, warplog_text *text); // may be NULL; changes each text, in order
    bool is_limited;
    uint64_t records_left; // if it is limited; notes are free
} export_job;

// The formats that are files.
void export_csv(export_job *job);
void export_npy(export_job *job);
void export_perfetto(export_job *job);

// Hands over a text, and empties it.
bool export_text(export_job *job, warplog_text *text);
void export_warning(export_job *job, const char *format, ...) PRINTF_LIKE(2);

// Formats what the cursor has now; the second, all of a cursor of its own.
void export_records(export_job *job, warplog_cursor *cursor);
void export_all(export_job *job, site_planner *planner, void *context);

// Takes the fields that the options choose. Its context is the job.
site_planner plan_chosen_fields;

enum { NUMBERS_BYTES = 256 }; // more than a line's own numbers and punctuation take

// The inner loops of formatters write through a pointer, into room that they have reserved. It is
// NULL without memory.
static inline char *room_for(warplog_text *text, size_t bytes) {
    return bytes < text->room - text->length ? text->data + text->length
                                             : warplog_text_reserve(text, bytes);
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

// Moves a text into `memory`, with room to spare for write_text, and empties it.
warplog_text keep_text(warplog_source *log, arena *memory, warplog_text *text);

// Most coordinates have one digit.
static inline char *write_number(char *out, uint64_t number) {
    if (number > 9) return write_unsigned(out, number);
    *out = (char)('0' + number);
    return out + 1;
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

#endif
