// Traits and descriptors in C++ and device code, from templates over the type table.
#ifndef WARPLOG_DETAIL_TYPES_CPP_H
#define WARPLOG_DETAIL_TYPES_CPP_H

// A missing file ends the compilation, where #error would be followed by pages of others.
#if __cplusplus < 201703L
#include "warplog needs C++17: compile with -std=c++17"
#endif

#include "preprocessor.h"
#include "type_table.h"

#ifdef __CUDACC_RTC__
#define WARPLOG_DETAIL_OFFSET(type, member) (warplog_u32) __INTADDR__(&((type *)0)->member)
#else
#pragma GCC system_header
#define WARPLOG_DETAIL_OFFSET(type, member) (warplog_u32) __builtin_offsetof(type, member)
#endif

extern "C++" {

#define WARPLOG_DETAIL_ROW_DECLARATION(id, type, name, kind, components) struct type;
WARPLOG_DETAIL_NARROW_ROWS(WARPLOG_DETAIL_ROW_DECLARATION)

namespace warplog {
namespace detail {

using size = decltype(sizeof 0);

template <bool CONDITION, class T = void>
struct only_if {};
template <class T>
struct only_if<true, T> {
    using type = T;
};
template <class A, class B>
constexpr bool same = false;
template <class A>
constexpr bool same<A, A> = true;

// Lets argument-dependent lookup find a struct's description in the struct's own namespace.
template <class T>
struct tag {};

template <class T>
struct bare {
    using type = T;
};
template <class T>
struct bare<const T> : bare<T> {};
template <class T>
struct bare<volatile T> : bare<T> {};
template <class T>
struct bare<const volatile T> : bare<T> {};
template <class T>
struct bare<T *__restrict__> : bare<T *> {};

template <class T>
struct shape {
    using scalar = T;
    using inner = T;
    static constexpr warplog_u32 rank = 0, extent = 1;
};
template <class T, size N>
struct shape<T[N]> {
    using scalar = typename shape<T>::scalar;
    using inner = T;
    static constexpr warplog_u32 rank = shape<T>::rank + 1, extent = N;
};
template <class T>
struct shape<T[]> : shape<T[1]> {
    static constexpr warplog_u32 extent = WARPLOG_RUN_TIME_COUNT;
};

template <class T>
constexpr bool is_pointer = false;
template <class T>
constexpr bool is_pointer<T *> = true;

template <class T, bool ABSENT = same<typename bare<T>::type, void>>
struct traits {
    static constexpr size align = alignof(T), bytes = sizeof(T);
    static constexpr size element_bytes = sizeof(typename shape<T>::scalar);
    static constexpr size elements = bytes / element_bytes;
};
template <class T>
struct traits<T, true> {
    static constexpr size align = 0, bytes = 0, element_bytes = 0, elements = 0;
};

// For unevaluated operands.
template <class T>
WARPLOG_HOST_DEVICE T value_of();

struct no_row {
    static constexpr warplog_type value = {"", WARPLOG_KIND_ABSENT, 1, 1, 1, 0, nullptr};
};

// A type that is in no table is tried as each of these in turn, from the last.
template <class T, class = void>
struct pair_row : no_row {};
template <class T, class = void>
struct complex_row : pair_row<T> {};
template <class T, class = void>
struct described_row : complex_row<T> {};

// A row's sizes are taken only when it is used, since its type may be incomplete until then.
template <class T, class = void>
struct row : described_row<T> {};

#define WARPLOG_DETAIL_ROW_SPECIALISATION(id, T, name, kind, components)                  \
    template <>                                                                           \
    struct row<T> {                                                                       \
        static constexpr warplog_type value = {name, kind, 0, 0, components, 0, nullptr}; \
    };
#ifdef __CUDACC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1222 // an older compiler does not know all of the next
#pragma nv_diag_suppress 1215, 1444, 20199, 20208, 20280
#endif
WARPLOG_DETAIL_TYPE_TABLE(WARPLOG_DETAIL_ROW_SPECIALISATION)
#ifdef __CUDACC__
#pragma nv_diagnostic pop
#endif

template <class T>
struct row<T *> {
    static constexpr warplog_type value = {"pointer", WARPLOG_KIND_POINTER, 0, 0, 1, 0, nullptr};
};
template <>
struct row<decltype(nullptr)> : row<void *> {};
template <>
struct row<wchar_t> : row<int> {};
template <>
struct row<char16_t> : row<unsigned short> {};
template <>
struct row<char32_t> : row<unsigned> {};
#ifdef __CUDA_FP16_H__
template <>
struct row<__half_raw> : row<__half> {};
template <>
struct row<__half2_raw> : row<__half2> {};
#endif
#ifdef __CUDA_BF16_H__
template <>
struct row<__nv_bfloat16_raw> : row<__nv_bfloat16> {};
template <>
struct row<__nv_bfloat162_raw> : row<__nv_bfloat162> {};
#endif
template <class T>
struct row<T, typename only_if<__is_enum(T)>::type> : row<__underlying_type(T)> {};
template <class T>
struct described_row<T, decltype((void)warplog_description_of(tag<T>{}))>
    : decltype(warplog_description_of(tag<T>{})) {};

// The complex numbers of the standard library, Thrust, libcu++ and PyTorch.
template <class T>
struct complex_row<T, typename only_if<sizeof(T) == 2 * sizeof(((const T *)0)->imag())>::type> {
    using part = typename T::value_type;
    static constexpr warplog_type value = {sizeof(part) == 2   ? "complex half"
                                           : sizeof(part) == 4 ? "complex float"
                                           : sizeof(part) == 8 ? "complex double"
                                                               : "complex long double",
                                           row<part>::value.kind,
                                           0,
                                           0,
                                           2,
                                           0,
                                           nullptr};
};

template <class T>
constexpr bool has_row = row<T>::value.kind != WARPLOG_KIND_ABSENT;

template <class T, bool HAS_ROW = has_row<T>>
struct element {
    static constexpr warplog_type value = {
        row<T>::value.name,   row<T>::value.kind,       sizeof(T),
        alignof(T),           row<T>::value.components, row<T>::value.member_count,
        row<T>::value.members};
};
template <class T>
struct element<T, false> : no_row {};

// The same bytes as built-in arrays, without qualifiers: float[3] for std::array<float, 3>.
template <class T, class = void>
struct unwrapped {
    using type = T;
};
template <class T>
using unwrap = typename unwrapped<typename bare<T>::type>::type;
template <class T, size N>
struct unwrapped<T[N]> {
    using type = unwrap<T>[N];
};
template <class T>
struct unwrapped<T[]> {
    using type = unwrap<T>[];
};
template <template <class, size> class Array, class T, size N>
struct unwrapped<Array<T, N>, typename only_if<sizeof(&Array<T, N>::fill) != 0 &&
                                               sizeof(Array<T, N>) == N * sizeof(T) &&
                                               !has_row<Array<T, N>>>::type> : unwrapped<T[N]> {};

template <class T>
using element_of = typename shape<unwrap<T>>::scalar;

template <class T>
struct field_of {
    using first = shape<unwrap<T>>;
    using second = shape<typename first::inner>;
    using third = shape<typename second::inner>;
    static constexpr warplog_field value = {
        "",
        &element<typename first::scalar>::value,
        0,
        first::rank,
        {first::extent, second::extent, third::extent, shape<typename third::inner>::extent}};
};

// Whether a T's bytes can be stored as they are.
template <class T>
constexpr bool is_storable = has_row<element_of<T>> &&shape<unwrap<T>>::rank <= WARPLOG_MAX_RANK;

template <class T>
struct checked_field_of : field_of<T> {
    static_assert(is_storable<T>, WARPLOG_DETAIL_NO_ROW("this type"));
};

WARPLOG_DETAIL_PURE warplog_field placed(warplog_field field, const char *name,
                                         warplog_u32 offset) {
    field.name = name;
    field.offset_bytes = offset;
    return field;
}

// The pairs of the standard library, libcu++ and Thrust.
template <class T>
struct pair_row<T, typename only_if<is_storable<typename T::first_type> &&
                                    is_storable<typename T::second_type> &&
                                    same<decltype(T::first), typename T::first_type> &&
                                    same<decltype(T::second), typename T::second_type>>::type> {
    static constexpr warplog_field members[] = {
        placed(field_of<decltype(T::first)>::value, "first", WARPLOG_DETAIL_OFFSET(T, first)),
        placed(field_of<decltype(T::second)>::value, "second", WARPLOG_DETAIL_OFFSET(T, second))};
    static constexpr warplog_type value = {"pair", WARPLOG_KIND_STRUCT, 0, 0, 1, 2, members};
};

} // namespace detail
} // namespace warplog
}

#define WARPLOG_DETAIL_ALIGNOF(...) (::warplog::detail::traits<__VA_ARGS__>::align + 0)
#define WARPLOG_DETAIL_SIZEOF(...) (::warplog::detail::traits<__VA_ARGS__>::bytes + 0)
#define WARPLOG_DETAIL_ESIZE(...) (::warplog::detail::traits<__VA_ARGS__>::element_bytes + 0)
#define WARPLOG_DETAIL_DIMEN(...) (::warplog::detail::traits<__VA_ARGS__>::elements + 0)
#define WARPLOG_DETAIL_SCALAR(...) typename ::warplog::detail::shape<__VA_ARGS__>::scalar
#define WARPLOG_DETAIL_BARE(...) typename ::warplog::detail::bare<__VA_ARGS__>::type
#define WARPLOG_DETAIL_ISPTR(...) (::warplog::detail::is_pointer<WARPLOG_DETAIL_BARE(__VA_ARGS__)>)
#define WARPLOG_DETAIL_ISARRAY(...) (::warplog::detail::shape<__VA_ARGS__>::rank > 0)
#define WARPLOG_DETAIL_ISUNSPEC(...) \
    (::warplog::detail::same<WARPLOG_DETAIL_BARE(__VA_ARGS__), void>)
#define WARPLOG_DETAIL_DESCRIPTOR(...) (&::warplog::detail::checked_field_of<__VA_ARGS__>::value)
#define WARPLOG_DETAIL_STRUCT_DESCRIPTOR WARPLOG_DETAIL_DESCRIPTOR

#define WARPLOG_DETAIL_MEMBER(macro, id, x) \
    WARPLOG_DETAIL_CALL_ON(macro, WARPLOG_DETAIL_PARTS(#x, x))
#define WARPLOG_DETAIL_MEMBER_CHECK(form, name, type, member, count)               \
    static_assert(::warplog::detail::is_storable<decltype(warplog_owner::member)>, \
                  WARPLOG_DETAIL_NO_MEMBER_ROW(#member));
#define WARPLOG_DETAIL_MEMBER_FIELD(form, name, type, member, count)                               \
    ::warplog::detail::placed(::warplog::detail::field_of<decltype(warplog_owner::member)>::value, \
                              name, WARPLOG_DETAIL_OFFSET(warplog_owner, member)),

// `owner` names a type or a template. Either way, `owner(value)` has the value's own type only if
// that is `owner`, or an instance of it, whatever the template's parameters are.
#define WARPLOG_DETAIL_DESCRIBE(owner, ...)                                                  \
    extern "C++" {                                                                           \
    template <class warplog_owner>                                                           \
    struct warplog_described_##owner {                                                       \
        WARPLOG_DETAIL_EACH_WITH(WARPLOG_DETAIL_MEMBER, WARPLOG_DETAIL_MEMBER_CHECK, ~,      \
                                 __VA_ARGS__)                                                \
        static constexpr warplog_field warplog_members[] = {WARPLOG_DETAIL_EACH_WITH(        \
            WARPLOG_DETAIL_MEMBER, WARPLOG_DETAIL_MEMBER_FIELD, ~, __VA_ARGS__)};            \
        static constexpr warplog_type value = {                                              \
            #owner,         WARPLOG_KIND_STRUCT, 0, 0, 1, WARPLOG_DETAIL_COUNT(__VA_ARGS__), \
            warplog_members};                                                                \
    };                                                                                       \
    template <class warplog_owner, class = warplog_owner>                                    \
    struct warplog_describes_##owner {};                                                     \
    template <class warplog_owner>                                                           \
    struct warplog_describes_##owner<                                                        \
        warplog_owner, decltype(owner(::warplog::detail::value_of<warplog_owner>()))> {      \
        using type = warplog_described_##owner<warplog_owner>;                               \
    };                                                                                       \
    template <class warplog_owner>                                                           \
    WARPLOG_HOST_DEVICE typename warplog_describes_##owner<warplog_owner>::type              \
    warplog_description_of(::warplog::detail::tag<warplog_owner>) {                          \
        return {};                                                                           \
    }                                                                                        \
    }                                                                                        \
    static_assert(true, "")

#define WARPLOG_DETAIL_ALIAS(type, logged_as)                                                \
    template <>                                                                              \
    struct warplog::detail::row<type> : ::warplog::detail::row<logged_as> {                  \
        static_assert(sizeof(type) == sizeof(logged_as), "WARPLOG_ALIAS: the sizes differ"); \
    }

#endif
