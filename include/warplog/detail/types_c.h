// Traits and descriptors in C, from _Generic and _Alignof over the type table.
#ifndef WARPLOG_DETAIL_TYPES_C_H
#define WARPLOG_DETAIL_TYPES_C_H

#include "preprocessor.h"
#include "type_table.h"

#pragma GCC system_header

#define WARPLOG_DETAIL_ROW_NUMBER(id, type, name, kind, components) warplog_row_##id,
enum { WARPLOG_DETAIL_TYPE_TABLE(WARPLOG_DETAIL_ROW_NUMBER) warplog_row_pointer, warplog_row_none };

// One alias a row, so that a site never names a deprecated type. Both sides of the comparison are
// given every qualifier, since gcc before 11 has no way to take one off.
#define WARPLOG_DETAIL_ROW_ALIAS(id, type, name, kind, components) \
    typedef type const volatile *warplog_row_type_##id;
WARPLOG_DETAIL_TYPE_TABLE(WARPLOG_DETAIL_ROW_ALIAS)

#define WARPLOG_DETAIL_ROW_TYPE(id, type, name, kind, components) \
    {name, kind, sizeof(type), _Alignof(type), components, 0, 0},
static const warplog_type warplog_rows[warplog_row_none + 1] __attribute__((unused)) = {
    WARPLOG_DETAIL_TYPE_TABLE(WARPLOG_DETAIL_ROW_TYPE)
        WARPLOG_DETAIL_ROW_TYPE(pointer, void *, "pointer", WARPLOG_KIND_POINTER, 1)};

// The two ways to one of these tables, or to a described struct: as a constant, and by a call.
#define WARPLOG_DETAIL_ADDRESS(table) ((const warplog_type *)&table)
#define WARPLOG_DETAIL_ADDRESS_BY_CALL(table) table##_address()
#define WARPLOG_DETAIL_ADDRESS_CALL(table)                            \
    WARPLOG_DETAIL_STATIC const warplog_type *table##_address(void) { \
        return WARPLOG_DETAIL_ADDRESS(table);                         \
    }
WARPLOG_DETAIL_ADDRESS_CALL(warplog_rows)

#define WARPLOG_DETAIL_SAME __builtin_types_compatible_p
#define WARPLOG_DETAIL_IF __builtin_choose_expr
#define WARPLOG_DETAIL_AN(T) (*(__typeof__(T) *)0)
#define WARPLOG_DETAIL_DECAYS_TO_POINTER(x) (__builtin_classify_type(x) == 5)
#define WARPLOG_DETAIL_DECAYS(T) \
    (!WARPLOG_DETAIL_SAME(T, __typeof__((void)0, WARPLOG_DETAIL_AN(T))))
// One dimension less; a type that is no array stays as it is.
#define WARPLOG_DETAIL_PEEL(T)                                                    \
    __typeof__(*WARPLOG_DETAIL_IF(WARPLOG_DETAIL_DECAYS(T), WARPLOG_DETAIL_AN(T), \
                                  (__typeof__(T) *)0))
#define WARPLOG_DETAIL_ELEMENT(T) \
    WARPLOG_DETAIL_PEEL(WARPLOG_DETAIL_PEEL(WARPLOG_DETAIL_PEEL(WARPLOG_DETAIL_PEEL(T))))
#define WARPLOG_DETAIL_SIZED(T) \
    __typeof__(*WARPLOG_DETAIL_IF(WARPLOG_DETAIL_ISUNSPEC(T), (char *)0, (__typeof__(T) *)0))

#define WARPLOG_DETAIL_ISUNSPEC(T) WARPLOG_DETAIL_SAME(T, void)
#define WARPLOG_DETAIL_ISARRAY(T) WARPLOG_DETAIL_DECAYS(WARPLOG_DETAIL_SIZED(T))
#define WARPLOG_DETAIL_ISPTR(T)                                                      \
    (WARPLOG_DETAIL_DECAYS_TO_POINTER(WARPLOG_DETAIL_AN(WARPLOG_DETAIL_SIZED(T))) && \
     !WARPLOG_DETAIL_ISARRAY(T))
#define WARPLOG_DETAIL_ALIGNOF(T) (!WARPLOG_DETAIL_ISUNSPEC(T) * _Alignof(WARPLOG_DETAIL_SIZED(T)))
#define WARPLOG_DETAIL_SIZEOF(T) (!WARPLOG_DETAIL_ISUNSPEC(T) * sizeof(WARPLOG_DETAIL_SIZED(T)))
#define WARPLOG_DETAIL_ELEMENT_BYTES(T) sizeof(WARPLOG_DETAIL_ELEMENT(WARPLOG_DETAIL_SIZED(T)))
#define WARPLOG_DETAIL_ESIZE(T) (!WARPLOG_DETAIL_ISUNSPEC(T) * WARPLOG_DETAIL_ELEMENT_BYTES(T))
#define WARPLOG_DETAIL_DIMEN(T) (WARPLOG_DETAIL_SIZEOF(T) / WARPLOG_DETAIL_ELEMENT_BYTES(T))
#define WARPLOG_DETAIL_SCALAR(T)             \
    __typeof__(WARPLOG_DETAIL_IF(            \
        WARPLOG_DETAIL_ISUNSPEC(T), (void)0, \
        WARPLOG_DETAIL_AN(WARPLOG_DETAIL_ELEMENT(WARPLOG_DETAIL_SIZED(T)))))

// A bit-field's own type is in no table, so it goes by its size and sign.
#define WARPLOG_DETAIL_IS_INTEGER(T) (__builtin_classify_type(WARPLOG_DETAIL_AN(T)) == 1)
#define WARPLOG_DETAIL_IS_SIGNED(T) \
    ((__typeof__(WARPLOG_DETAIL_IF(WARPLOG_DETAIL_IS_INTEGER(T), WARPLOG_DETAIL_AN(T), 0)))-1 < 1)
#define WARPLOG_DETAIL_BIT_FIELD_ROW(T)           \
    ((sizeof(T) == 1   ? warplog_row_signed_char  \
      : sizeof(T) == 2 ? warplog_row_short        \
      : sizeof(T) == 4 ? warplog_row_int          \
                       : warplog_row_long_long) + \
     !WARPLOG_DETAIL_IS_SIGNED(T))
#define WARPLOG_DETAIL_ROW_CASE(id, type, name, kind, components) \
    warplog_row_type_##id : warplog_row_##id,
// clang-format off
#define WARPLOG_DETAIL_ROW_OF(T)                                                        \
    _Generic((__typeof__((void)0, WARPLOG_DETAIL_AN(T)) const volatile *)0,             \
        WARPLOG_DETAIL_TYPE_TABLE(WARPLOG_DETAIL_ROW_CASE)                              \
        default: WARPLOG_DETAIL_DECAYS_TO_POINTER(WARPLOG_DETAIL_AN(T)) ? warplog_row_pointer \
                 : WARPLOG_DETAIL_IS_INTEGER(T) ? WARPLOG_DETAIL_BIT_FIELD_ROW(T) : warplog_row_none)
// clang-format on

// Declares the types n##0, which is T, to n##4, its element. `what` is for errors.
#define WARPLOG_DETAIL_SHAPE(n, what, T)                                              \
    typedef __typeof__(T) n##0;                                                       \
    typedef WARPLOG_DETAIL_PEEL(n##0) n##1;                                           \
    typedef WARPLOG_DETAIL_PEEL(n##1) n##2;                                           \
    typedef WARPLOG_DETAIL_PEEL(n##2) n##3;                                           \
    typedef WARPLOG_DETAIL_PEEL(n##3) n##4;                                           \
    _Static_assert(__builtin_constant_p(sizeof(n##0)), WARPLOG_DETAIL_NO_SIZE(what)); \
    _Static_assert(!WARPLOG_DETAIL_DECAYS(n##4), WARPLOG_DETAIL_TOO_DEEP(what));
#define WARPLOG_DETAIL_RANK(n)                                                                 \
    (WARPLOG_DETAIL_DECAYS(n##0) + WARPLOG_DETAIL_DECAYS(n##1) + WARPLOG_DETAIL_DECAYS(n##2) + \
     WARPLOG_DETAIL_DECAYS(n##3))
#define WARPLOG_DETAIL_EXTENT(outer, inner) (warplog_u32)((sizeof(outer)) / (sizeof(inner)))

// These two go after a shape, and are each followed by the macro that gives its warplog_type.
#define WARPLOG_DETAIL_NEED_ROW(n, what, type)     \
    enum { n##row = WARPLOG_DETAIL_ROW_OF(n##4) }; \
    _Static_assert((int)n##row != (int)warplog_row_none, WARPLOG_DETAIL_NO_ROW(what));
#define WARPLOG_DETAIL_TYPE_ROW(address, n, type) (address(warplog_rows) + n##row)
#define WARPLOG_DETAIL_NEED_STRUCT(n, what, type) \
    _Static_assert(WARPLOG_DETAIL_SAME(n##4, type), "WARPLOG_STRUCT: " what " is no " #type);
#define WARPLOG_DETAIL_TYPE_STRUCT(address, n, type) address(warplog_described_##type)

// The initialiser of a warplog_field of shape `n`.
#define WARPLOG_DETAIL_FIELD(n, name, type_address, offset, rank, counted)                        \
    {                                                                                             \
        name, type_address, offset, rank, {                                                       \
            (counted) ? 0 : WARPLOG_DETAIL_EXTENT(n##0, n##1), WARPLOG_DETAIL_EXTENT(n##1, n##2), \
                WARPLOG_DETAIL_EXTENT(n##2, n##3), WARPLOG_DETAIL_EXTENT(n##3, n##4)              \
        }                                                                                         \
    }

#define WARPLOG_DETAIL_DESCRIPTOR_BY(way, T)                                            \
    __extension__({                                                                     \
        WARPLOG_DETAIL_SHAPE(warplog_shape, #T, T)                                      \
        WARPLOG_DETAIL_NEED_##way(warplog_shape, #T,                                    \
                                  T) static const warplog_field warplog_descriptor =    \
            WARPLOG_DETAIL_FIELD(                                                       \
                warplog_shape, "",                                                      \
                WARPLOG_DETAIL_TYPE_##way(WARPLOG_DETAIL_ADDRESS, warplog_shape, T), 0, \
                WARPLOG_DETAIL_RANK(warplog_shape), 0);                                 \
        &warplog_descriptor;                                                            \
    })
#define WARPLOG_DETAIL_DESCRIPTOR(T) WARPLOG_DETAIL_DESCRIPTOR_BY(ROW, T)
#define WARPLOG_DETAIL_STRUCT_DESCRIPTOR(T) WARPLOG_DETAIL_DESCRIPTOR_BY(STRUCT, T)

#define WARPLOG_DETAIL_NEED_warplog_value_form WARPLOG_DETAIL_NEED_ROW
#define WARPLOG_DETAIL_NEED_warplog_array_form WARPLOG_DETAIL_NEED_ROW
#define WARPLOG_DETAIL_NEED_warplog_struct_form WARPLOG_DETAIL_NEED_STRUCT
#define WARPLOG_DETAIL_NEED_warplog_structs_form WARPLOG_DETAIL_NEED_STRUCT
#define WARPLOG_DETAIL_TYPE_warplog_value_form WARPLOG_DETAIL_TYPE_ROW
#define WARPLOG_DETAIL_TYPE_warplog_array_form WARPLOG_DETAIL_TYPE_ROW
#define WARPLOG_DETAIL_TYPE_warplog_struct_form WARPLOG_DETAIL_TYPE_STRUCT
#define WARPLOG_DETAIL_TYPE_warplog_structs_form WARPLOG_DETAIL_TYPE_STRUCT

#define WARPLOG_DETAIL_MEMBER_SHAPE(owner, id, x)                                            \
    WARPLOG_DETAIL_CALL_ON(WARPLOG_DETAIL_MEMBER_SHAPE_OF, warplog_##owner##_##id##_, owner, \
                           WARPLOG_DETAIL_PARTS("", x))
#define WARPLOG_DETAIL_MEMBER_SHAPE_OF(n, owner, form, name, type, member, count) \
    WARPLOG_DETAIL_SHAPE(n, #member, ((owner *)0)->member)                        \
    WARPLOG_DETAIL_NEED_##form(n, #member, type)
#define WARPLOG_DETAIL_MEMBER(owner, id, x)                                            \
    WARPLOG_DETAIL_CALL_ON(WARPLOG_DETAIL_MEMBER_OF, warplog_##owner##_##id##_, owner, \
                           WARPLOG_DETAIL_PARTS(#x, x))
#define WARPLOG_DETAIL_MEMBER_OF(n, owner, form, name, type, member, count)                    \
    WARPLOG_DETAIL_FIELD(n, name, WARPLOG_DETAIL_TYPE_##form(WARPLOG_DETAIL_ADDRESS, n, type), \
                         __builtin_offsetof(owner, member), WARPLOG_DETAIL_RANK(n), 0),
#define WARPLOG_DETAIL_DESCRIBE(owner, ...)                                                   \
    WARPLOG_DETAIL_EACH_WITH(WARPLOG_DETAIL_MEMBER_SHAPE, owner, ~, __VA_ARGS__)              \
    static const warplog_field warplog_members_##owner[] = {                                  \
        WARPLOG_DETAIL_EACH_WITH(WARPLOG_DETAIL_MEMBER, owner, ~, __VA_ARGS__)};              \
    static const warplog_type warplog_described_##owner = {#owner,                            \
                                                           WARPLOG_KIND_STRUCT,               \
                                                           sizeof(owner),                     \
                                                           _Alignof(owner),                   \
                                                           1,                                 \
                                                           WARPLOG_DETAIL_COUNT(__VA_ARGS__), \
                                                           warplog_members_##owner};          \
    WARPLOG_DETAIL_ADDRESS_CALL(warplog_described_##owner)                                    \
    _Static_assert(1, "")

#endif
