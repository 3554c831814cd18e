// Logged values as numbers and as text. Any thread may make these calls, and no data need be
// aligned.
#ifndef WARPLOG_VALUE_H
#define WARPLOG_VALUE_H

#include "reader.h"
#include "text.h"

WARPLOG_BEGIN_C

WARPLOG_DETAIL_STATIC bool warplog_value_is_null(warplog_value value) {
    return value.true_count == WARPLOG_NULL_COUNT;
}

WARPLOG_DETAIL_STATIC bool warplog_value_is_cut(warplog_value value) {
    return value.true_count > value.count && !warplog_value_is_null(value);
}

// ---- Scalars ----
//
// A scalar is one component of an element: `type` may be float3, and `scalar` the address of its y.

WARPLOG_DETAIL_STATIC size_t warplog_scalar_bytes(const warplog_type *type) {
    return type->size_bytes / type->components;
}

WARPLOG_DETAIL_STATIC bool warplog_type_is_floating(const warplog_type *type) {
    return warplog_kind_is_floating(type->kind);
}

// The member of a struct that lies first at or after an offset, or NULL. Members may be listed in
// any order, and the bytes between them are padding.
WARPLOG_API const warplog_field *warplog_member_from(const warplog_type *type,
                                                     uint64_t offset_bytes);

// The nearest double; NaN for a struct. A finite value past the range of double gives ±DBL_MAX.
WARPLOG_API double warplog_scalar_to_double(const warplog_type *type, const void *scalar);

// The same for `count` scalars that lie `stride_bytes` apart, in vectorised loops.
WARPLOG_API void warplog_scalars_to_doubles(const warplog_type *type, const void *first,
                                            size_t stride_bytes, size_t count, double *out);

// Holds any integer of up to 128 bits, signed or not: its magnitude is high * 2^64 + low.
typedef struct warplog_integer {
    uint64_t low, high;
    bool negative;
} warplog_integer;

// Reads a bool, a character, an integer or an address exactly. False for any other kind.
WARPLOG_API bool warplog_scalar_to_integer(const warplog_type *type, const void *scalar,
                                           warplog_integer *out);

// ---- Text ----

enum { WARPLOG_SCALAR_TEXT_BYTES = 56 };

// Writes a scalar into WARPLOG_SCALAR_TEXT_BYTES of room, with no terminator, and returns the end.
// Integers are exact. A float is the shortest text that reads back to it in its own type.
WARPLOG_API char *warplog_write_scalar(char *out, const warplog_type *type, const void *scalar,
                                       warplog_style style);

// Writes up to 20 digits in the same way.
WARPLOG_API char *warplog_write_unsigned(char *out, uint64_t number);

// Appends a whole value. Vectors and arrays are nested lists, structs name their members, and NULL
// text, or a struct too large to be stored, is null. A value that was cut ends with its true count,
// but for JSON, where it keeps its usual shape and the caller says so.
WARPLOG_API void warplog_append_value(warplog_text *text, warplog_value value, warplog_style style);

enum {
    WARPLOG_PRINTF_MAX_WIDTH = 4096,     // a larger width or number's precision counts as this
    WARPLOG_PRINTF_MAX_BYTES = 128 << 10 // a message ends in "..." at the directive that passes it
};

// Appends what glibc's printf would print in the C locale, unescaped. The format is untrusted: %n
// does nothing, a value that does not fit its conversion is written in its own way, and a missing
// one is "(missing)".
WARPLOG_API void warplog_append_printf(warplog_text *text, const char *format,
                                       const warplog_value *values, size_t value_count);

WARPLOG_END_C

#endif
