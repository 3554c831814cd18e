// Run-time descriptions of types, fields and logging sites. The macros make them from what the
// compiler knows, the file stores them, and the reader hands them back.
//
// The layouts of warplog_type and warplog_field are fixed for good.
#ifndef WARPLOG_DESCRIPTOR_H
#define WARPLOG_DESCRIPTOR_H

#include "detail/base.h"

#define WARPLOG_LEVEL_TRACE 0
#define WARPLOG_LEVEL_DEBUG 1
#define WARPLOG_LEVEL_INFO 2
#define WARPLOG_LEVEL_WARN 3
#define WARPLOG_LEVEL_ERROR 4
#define WARPLOG_LEVEL_OFF 5

WARPLOG_BEGIN_C

// How the bits of one scalar are to be read. The numbers are part of the file format.
typedef enum warplog_kind {
    WARPLOG_KIND_ABSENT = 0, // void; never in a file
    WARPLOG_KIND_BOOL = 1,
    WARPLOG_KIND_CHAR = 2,     // alone a signed number; the last dimension of an array is text
    WARPLOG_KIND_SIGNED = 3,   // 1, 2, 4, 8 or 16 bytes
    WARPLOG_KIND_UNSIGNED = 4, // the same
    WARPLOG_KIND_FLOAT = 5,    // IEEE 754 binary, of 2, 4, 8 or 16 bytes
    WARPLOG_KIND_BFLOAT16 = 6,
    WARPLOG_KIND_FP8_E4M3 = 7,
    WARPLOG_KIND_FP8_E5M2 = 8,
    WARPLOG_KIND_FP8_E8M0 = 9,
    WARPLOG_KIND_FLOAT80 = 10, // x86 long double: 10 bytes of value in 16
    WARPLOG_KIND_POINTER = 11, // an address of 8 bytes
    WARPLOG_KIND_STRUCT = 12,
    WARPLOG_KIND_FP4_E2M1 = 13 // in the low 4 bits of a byte
} warplog_kind;

enum {
    WARPLOG_MAX_FIELDS = 64, // values of a record, and members of a struct
    WARPLOG_BOUNDED_RECORDS = 32,
    WARPLOG_MAX_RANK = 4,      // dimensions of an array
    WARPLOG_MAX_DEPTH = 16,    // structs inside structs
    WARPLOG_RUN_TIME_COUNT = 0 // as extent[0]: each record has a count of its own
};

// An element type: a scalar, a vector of scalars, or a struct.
typedef struct warplog_type {
    const char *name; // as C spells it: "unsigned long", "float3", "body"
    warplog_kind kind;
    warplog_u32 size_bytes;
    warplog_u32 align_bytes;
    warplog_u32 components; // 3 for float3, 2 for a complex number, else 1; they have no gaps
    warplog_u32 member_count;
    const struct warplog_field *members;
} warplog_type;

// A record's value or a struct's member: one element, or a row-major array of them. Text is an
// array of WARPLOG_KIND_CHAR: with a fixed extent it ends at its first zero byte, if it has one.
typedef struct warplog_field {
    const char *name;
    const warplog_type *type;
    warplog_u32 offset_bytes; // within the struct; 0 for a record's value
    warplog_u32 rank;         // 0 for one element
    warplog_u32 extent[WARPLOG_MAX_RANK];
} warplog_field;

enum {
    WARPLOG_SITE_PRINTF = 1,  // `message` is a printf format for the fields
    WARPLOG_SITE_SUMMARY = 2, // speaks for a whole grid, whichever thread happens to write it
    WARPLOG_SITE_NOTE = 4,    // the log's own bookkeeping, not counted as records
    WARPLOG_SITE_CHECK = 8,   // `message` is a condition that was false
    // It is inside a library, and has no place of its own. The record's fields `file` and `line`,
    // if it has them, name the caller.
    WARPLOG_SITE_FOR_CALLER = 32,
    WARPLOG_SITE_BOUNDED = 16,      // keeps its first WARPLOG_BOUNDED_RECORDS, and counts the rest
    WARPLOG_SITE_HAS_FUNCTION = 64, // it has the member `function`
    // A record is a stretch of time that ended at its time_ns, and lasted its field `duration_ns`.
    WARPLOG_SITE_SPAN = 128,
    WARPLOG_SITE_SPAN_SUM = 256 // with WARPLOG_SITE_SPAN: it is the total of `count` stretches
};

// One place in a program that logs. A later release may add members at the end, which a site has
// only if a new flag says so.
typedef struct warplog_site {
    const char *event;
    const char *file;
    const char *message; // a printf format, a check's condition, or ""
    warplog_u32 line;
    warplog_u32 level;
    warplog_u32 flags;
    warplog_u32 field_count;
    const warplog_field *fields;
    const char *function; // "ns::scale<float, 4>". A reader gives "" where it is not known.
} warplog_site;

// What a log says of itself. As a record, a note has the event and fields given here. The
// numbers never change.
typedef enum warplog_note_kind {
    WARPLOG_NOTE_VALUE = 1,       // a key, such as "command", and its value. No record.
    WARPLOG_NOTE_SCOPE_BEGIN = 2, // These two show only as scopes.
    WARPLOG_NOTE_SCOPE_END = 3,
    WARPLOG_NOTE_LOST = 4,       // warplog.lost: records, event ("" if unknown)
    WARPLOG_NOTE_SUPPRESSED = 5, // warplog.suppressed: records, event, site ("FILE:LINE")
    WARPLOG_NOTE_UNFINISHED = 6, // warplog.unfinished: bytes
    WARPLOG_NOTE_STOPPED = 7,    // warplog.stopped: reason. WARPLOG_STOP_ON ended the log.
    WARPLOG_NOTE_NOT_LOGGED = 8, // warplog.not_logged: reason. A GPU or a unit could not log.
    WARPLOG_NOTE_FAULT = 9,      // warplog.fault: reason. The GPU reported it.
    WARPLOG_NOTE_LET_GO = 10,    // warplog.let_go: records. WARPLOG_KEEP discarded them.
    WARPLOG_NOTE_DAMAGED = 11,   // warplog.damaged: bytes. Only in a recovered copy.
    // warplog.dropped_notes: notes. Scopes and values that found a ring full.
    WARPLOG_NOTE_DROPPED_NOTES = 12
} warplog_note_kind;

enum { WARPLOG_HOST = -1 }; // the `device` of host threads

WARPLOG_DETAIL_PURE int warplog_kind_is_floating(int kind) {
    return (kind >= WARPLOG_KIND_FLOAT && kind <= WARPLOG_KIND_FLOAT80) ||
           kind == WARPLOG_KIND_FP4_E2M1;
}

WARPLOG_DETAIL_PURE int warplog_field_has_run_time_count(const warplog_field *field) {
    return field->rank > 0 && field->extent[0] == WARPLOG_RUN_TIME_COUNT;
}

// The bytes of one step along the first dimension; of the element itself at rank 0.
WARPLOG_DETAIL_PURE warplog_u64 warplog_field_step_bytes(const warplog_field *field) {
    warplog_u64 bytes = field->type->size_bytes;
    for (warplog_u32 i = 1; i < field->rank; ++i) bytes *= field->extent[i];
    return bytes;
}

// The bytes of the whole value; 0 where the count comes at run time.
WARPLOG_DETAIL_PURE warplog_u64 warplog_field_bytes(const warplog_field *field) {
    return warplog_field_step_bytes(field) * (field->rank ? field->extent[0] : 1);
}

#ifndef __CUDACC_RTC__

// Writes a field's type as "float3", "double[2][3]", "body[]" or "text", as snprintf would: cut to
// fit `room` bytes with its terminator, and returning the whole length.
WARPLOG_API int warplog_format_type(char *out, warplog_u64 room, const warplog_field *field);

// "trace", "debug", "info", "warn", "error" or "off"; NULL for any other number.
WARPLOG_API const char *warplog_level_name(warplog_u32 level);

#endif

WARPLOG_END_C

#endif
