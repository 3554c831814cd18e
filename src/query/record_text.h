// Parts of a record as text: its place, fields, message, origin and scopes. Only the last two
// functions escape anything.
#ifndef WARPLOG_QUERY_RECORD_TEXT_H
#define WARPLOG_QUERY_RECORD_TEXT_H

#include <warplog/value.h>

#include "base/memory.h"

typedef struct code_place {
    const char *file; // "" for none
    uint32_t line;
} code_place;

// Whether a site is inside one of warplog's libraries, whose own lines mean nothing to a user.
bool site_is_for_caller(const warplog_site *site);

// A site's place, unless it is inside a library. For the record of such a site, the second gives
// its caller's, with the name in `memory`; `file` is NULL without memory.
code_place site_place(const warplog_site *site);
code_place record_place(const warplog_record *record, arena *memory);

// " at FILE:LINE" with the file's base name, or nothing.
void put_place(warplog_text *text, const char *file, uint32_t line);

static inline bool field_is_text(const warplog_field *field) {
    return field->rank == 1 && field->type->kind == WARPLOG_KIND_CHAR;
}

// A value as an integer, or 0; and as a string in `memory`, which is "" unless it is text.
int64_t value_integer(warplog_value value);
const char *value_string(warplog_value value, arena *memory);

bool value_is(warplog_value value, const char *string);

static inline int64_t field_integer(const warplog_record *record, const char *name) {
    return value_integer(warplog_record_find(record, name));
}

// 0 where the record has no such number.
double field_real(const warplog_record *record, const char *name);

// Appends `form`, in which {name} stands for a field of the record, and {file} for its base name.
void put_form(warplog_text *text, const char *form, const warplog_record *record);

void put_values(warplog_text *text, const warplog_record *record);  // i=3 x=0.5
void put_message(warplog_text *text, const warplog_record *record); // printf's text, or a condition

// Where a reader has several logs of one rank, the path of the file's own, or of its parent's for a
// child's. Otherwise NULL.
const char *ambiguous_path(const warplog_reader *reader, const warplog_file *of);

// " of run.wlog.old, rank 0, process 7", as far as each is needed.
void put_process(warplog_text *text, const warplog_reader *reader, const warplog_file *file);

// A child process has its parent's rank, even where the program makes it a rank of its own.
bool has_ranks(const warplog_reader *reader);

// "GPU 0, launch 7"
void put_grid(warplog_text *text, const char *before, const warplog_file *file, int32_t device,
              uint64_t id);

// "0.000002 s, GPU 0, launch 7, block 2,1, thread 3, in step=40"
void put_origin(warplog_text *text, const warplog_reader *reader, const warplog_record *record);

// "step=4 stage=1"; and the JSON member "scope", if there is any.
void put_scopes(warplog_text *text, const warplog_scope *const *scopes, size_t count);
void put_scopes_member(warplog_text *text, const warplog_scope *const *scopes, size_t count);

// The same for a group, followed if need be by "scope unknown" or the member "scope_unknown".
void put_group_scopes(warplog_text *text, const warplog_group *group, bool json);

// Of a traced log's group, where they are known: "blur on stream 1", or the members "kernel" and
// "stream".
void put_group_kernel(warplog_text *text, const warplog_group *group, bool json);

#endif
