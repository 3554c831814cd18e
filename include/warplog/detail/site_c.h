// A site in C: a constant description, and one call that hands the library its values' addresses.
#ifndef WARPLOG_DETAIL_SITE_C_H
#define WARPLOG_DETAIL_SITE_C_H

#include "argument.h"
#include "types_c.h"

#pragma GCC system_header

#ifdef WARPLOG_DETAIL_CLANG_OPENMP
#define WARPLOG_DETAIL_SITE_STORAGE
#define WARPLOG_DETAIL_SITE_ADDRESS WARPLOG_DETAIL_ADDRESS_BY_CALL
#else
#define WARPLOG_DETAIL_SITE_STORAGE static
#define WARPLOG_DETAIL_SITE_ADDRESS WARPLOG_DETAIL_ADDRESS
#endif

// It does no harm that each copy of an inline function has a site of its own.
// clang-format off
#ifdef __clang__
#define WARPLOG_DETAIL_ALLOW_STATICS                            \
    _Pragma("clang diagnostic push")                            \
    _Pragma("clang diagnostic ignored \"-Wstatic-in-inline\"")  \
    _Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"")
#define WARPLOG_DETAIL_END_ALLOWING _Pragma("clang diagnostic pop")
#else
#define WARPLOG_DETAIL_ALLOW_STATICS
#define WARPLOG_DETAIL_END_ALLOWING
#endif
// clang-format on

// Evaluates a value into n##value, where an array is a pointer, and declares its shape. The detour
// is for bit-fields, which __typeof__ and __auto_type refuse.
#define WARPLOG_DETAIL_TAKE(n, x) __extension__ __auto_type n##value = ((void)0, (x));
#define WARPLOG_DETAIL_TAKE_ONE(n, x, unused)                                                \
    WARPLOG_DETAIL_TAKE(n, x)                                                                \
    WARPLOG_DETAIL_SHAPE(                                                                    \
        n, #x, WARPLOG_DETAIL_IF(WARPLOG_DETAIL_DECAYS_TO_POINTER(n##value), (x), n##value)) \
    enum {                                                                                   \
        n##counted = WARPLOG_DETAIL_SAME(__typeof__(n##value), char *) ||                    \
                     WARPLOG_DETAIL_SAME(__typeof__(n##value), const char *)                 \
    };                                                                                       \
    const warplog_u64 n##count =                                                             \
        WARPLOG_DETAIL_DECAYS(n##0) ? WARPLOG_UNTIL_ZERO | sizeof(n##0) : WARPLOG_ANY_LENGTH;
#define WARPLOG_DETAIL_TAKE_MANY(n, x, elements)          \
    WARPLOG_DETAIL_TAKE(n, x)                             \
    WARPLOG_DETAIL_SHAPE(n, #x, __typeof__(*n##value)[1]) \
    enum { n##counted = 1 };                              \
    const warplog_u64 n##count = warplog_array_count((long long)(elements));
#define WARPLOG_DETAIL_TAKE_warplog_value_form WARPLOG_DETAIL_TAKE_ONE
#define WARPLOG_DETAIL_TAKE_warplog_struct_form WARPLOG_DETAIL_TAKE_ONE
#define WARPLOG_DETAIL_TAKE_warplog_array_form WARPLOG_DETAIL_TAKE_MANY
#define WARPLOG_DETAIL_TAKE_warplog_structs_form WARPLOG_DETAIL_TAKE_MANY

#define WARPLOG_DETAIL_CAPTURE(id, form, name, type, value, count) \
    WARPLOG_DETAIL_TAKE_##form(warplog_##id##_, value, count)      \
        WARPLOG_DETAIL_NEED_##form(warplog_##id##_, #value, type)

// For printf every array and text is an address, until the library finds a %s for it.
#define WARPLOG_DETAIL_CAPTURE_DECAYED(id, form, name, type, x, count) \
    WARPLOG_DETAIL_TAKE_DECAYED(warplog_##id##_, x)
#define WARPLOG_DETAIL_TAKE_DECAYED(n, x) \
    WARPLOG_DETAIL_TAKE(n, x)             \
    WARPLOG_DETAIL_SHAPE(n, #x, n##value) \
    WARPLOG_DETAIL_NEED_ROW(n, #x, ~)     \
    enum { n##counted = 0, n##count = 0 };

#define WARPLOG_DETAIL_SITE_FIELD(id, form, name, type, value, count) \
    WARPLOG_DETAIL_SITE_FIELD_OF(                                     \
        warplog_##id##_, name,                                        \
        WARPLOG_DETAIL_TYPE_##form(WARPLOG_DETAIL_SITE_ADDRESS, warplog_##id##_, type))
#define WARPLOG_DETAIL_IS_TEXT_POINTER(n) (n##counted && !WARPLOG_DETAIL_DECAYS(n##0))
#define WARPLOG_DETAIL_SITE_FIELD_OF(n, name, type_address)                             \
    WARPLOG_DETAIL_FIELD(                                                               \
        n, name,                                                                        \
        WARPLOG_DETAIL_IF(WARPLOG_DETAIL_IS_TEXT_POINTER(n),                            \
                          WARPLOG_DETAIL_SITE_ADDRESS(warplog_rows) + warplog_row_char, \
                          type_address),                                                \
        0, WARPLOG_DETAIL_RANK(n) + WARPLOG_DETAIL_IS_TEXT_POINTER(n), n##counted),

#define WARPLOG_DETAIL_ARGUMENT(id, ...) WARPLOG_DETAIL_ARGUMENT_OF(warplog_##id##_)
#define WARPLOG_DETAIL_ARGUMENT_OF(n)                                                        \
    {(const void *)(warplog_u64)WARPLOG_DETAIL_IF(n##counted || WARPLOG_DETAIL_DECAYS(n##0), \
                                                  n##value, &n##value),                      \
     n##count},

// The fields end in a spare entry, because C has no empty arrays.
#define WARPLOG_DETAIL_WRITE(capture, time_ns, level, flags, event, message, text, ...) \
    WARPLOG_DETAIL_EACH(capture, __VA_ARGS__)                                           \
    WARPLOG_DETAIL_ALLOW_STATICS                                                        \
    WARPLOG_DETAIL_SITE_STORAGE const warplog_field warplog_fields[] = {                \
        WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_SITE_FIELD, __VA_ARGS__){0}};                \
    WARPLOG_DETAIL_SITE_STORAGE const warplog_site warplog_this_site = {                \
        event,                                                                          \
        WARPLOG_DETAIL_FILE(flags),                                                     \
        message,                                                                        \
        WARPLOG_DETAIL_LINE(flags),                                                     \
        level,                                                                          \
        WARPLOG_DETAIL_FLAGS(flags),                                                    \
        WARPLOG_DETAIL_COUNT(__VA_ARGS__) - 1,                                          \
        warplog_fields,                                                                 \
        __extension__ __func__};                                                        \
    static void *warplog_prepared;                                                      \
    WARPLOG_DETAIL_END_ALLOWING                                                         \
    const warplog_argument warplog_arguments[] = {                                      \
        WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_ARGUMENT, __VA_ARGS__){0, time_ns}};         \
    warplog_detail_write(&warplog_this_site, text, &warplog_prepared, warplog_arguments);

#define WARPLOG_DETAIL_IS_LITERAL(x) \
    (__builtin_constant_p(x) && WARPLOG_DETAIL_SAME(__typeof__(x), char[sizeof(x)]))
#define WARPLOG_DETAIL_MAY_BE_CONSTANT(x) \
    (__builtin_constant_p(x) || WARPLOG_DETAIL_DECAYS(__typeof__(x)))
#define WARPLOG_DETAIL_LITERAL(x) WARPLOG_DETAIL_IF(WARPLOG_DETAIL_IS_LITERAL(x), x, "")

#define WARPLOG_DETAIL_EMIT_AT(time_ns, level, flags, event, text, ...)                            \
    _Static_assert(WARPLOG_DETAIL_MAY_BE_CONSTANT(event), WARPLOG_DETAIL_NO_LITERAL_EVENT(event)); \
    WARPLOG_DETAIL_WRITE(WARPLOG_DETAIL_CAPTURE, time_ns, level, flags,                            \
                         WARPLOG_DETAIL_IF(WARPLOG_DETAIL_MAY_BE_CONSTANT(event), event, ""), "",  \
                         text, __VA_ARGS__)

// Never defined: it is named only in dead code, for the compiler's format check. gcc 15 makes none
// inside sizeof.
int warplog_detail_check_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

// clang-format off
#define WARPLOG_DETAIL_EMIT_PRINTF(text, ...)                                                  \
    _Static_assert(WARPLOG_DETAIL_IS_LITERAL(WARPLOG_DETAIL_HEAD(__VA_ARGS__)),                \
                   WARPLOG_DETAIL_NO_LITERAL_FORMAT(WARPLOG_DETAIL_HEAD(__VA_ARGS__)));        \
    _Pragma("GCC diagnostic push")                                                             \
    _Pragma("GCC diagnostic error \"-Wformat\"")                                               \
    _Pragma("GCC diagnostic ignored \"-Wformat-zero-length\"")                                 \
    if (0) warplog_detail_check_format(__VA_ARGS__);                                           \
    _Pragma("GCC diagnostic pop")                                                              \
    WARPLOG_DETAIL_WRITE(WARPLOG_DETAIL_CAPTURE_DECAYED, 0, WARPLOG_LEVEL_INFO,                \
                         WARPLOG_SITE_PRINTF, "printf",                                        \
                         WARPLOG_DETAIL_LITERAL(WARPLOG_DETAIL_HEAD(__VA_ARGS__)), text,       \
                         __VA_ARGS__)
// clang-format on

#endif
