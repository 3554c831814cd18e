// How a C++ site holds its values. Each holder has `type`, the field's type, and `argument()`.
#ifndef WARPLOG_DETAIL_CAPTURE_H
#define WARPLOG_DETAIL_CAPTURE_H

#include "argument.h"
#include "conversion.h"
#include "types_cpp.h"

#define WARPLOG_DETAIL_INLINE WARPLOG_HOST_DEVICE inline __attribute__((always_inline))

extern "C++" {
namespace warplog {
namespace detail {

template <class T>
struct held {
    using type = T;
    T value;
    WARPLOG_DETAIL_INLINE warplog_argument argument() const {
        return {&value, 0};
    }
};

template <class T>
struct referred {
    using type = T;
    const volatile void *data;
    warplog_u64 count;
    WARPLOG_DETAIL_INLINE warplog_argument argument() const {
        return {const_cast<const void *>(data), count};
    }
};

// Small values are copied: device code cannot refer to a host constant or to threadIdx.
template <class T>
constexpr bool is_small = sizeof(T) <= 64 && alignof(T) <= 16; // NOLINT(misc-redundant-expression)

template <class T, typename only_if<is_small<T> && !is_pointer<T>, int>::type = 0>
WARPLOG_DETAIL_INLINE held<T> capture(T value) {
    return {value};
}

template <class T, typename only_if<!is_small<T> && !shape<T>::rank, int>::type = 0>
WARPLOG_DETAIL_INLINE referred<T> capture(const T &value) {
    return {&value, 0};
}

// In clang these have types of their own, which cannot be copied.
#ifdef WARPLOG_DETAIL_CLANG_CUDA
#define WARPLOG_DETAIL_BUILTIN(name, type)                                \
    __device__ inline held<type> capture(const decltype(name) &builtin) { \
        return {{builtin.x, builtin.y, builtin.z}};                       \
    }
WARPLOG_DETAIL_BUILTIN(threadIdx, uint3)
WARPLOG_DETAIL_BUILTIN(blockIdx, uint3)
WARPLOG_DETAIL_BUILTIN(blockDim, dim3)
WARPLOG_DETAIL_BUILTIN(gridDim, dim3)
#endif

template <class T>
constexpr bool is_text = same<const T, const char>;

template <class T, size N>
WARPLOG_DETAIL_INLINE auto capture(T (&array)[N]) {
    if constexpr (is_text<T>)
        return referred<char[]>{array, WARPLOG_UNTIL_ZERO | N};
    else
        return referred<T[N]>{array, 0};
}

template <class T, size N>
WARPLOG_DETAIL_INLINE auto capture(T (&&array)[N]) {
    return capture(array);
}

template <class T>
WARPLOG_DETAIL_INLINE held<int> capture(T (&)[]) {
    static_assert(never<T>, "this array has no size: log it with WARPLOG_ARRAY(pointer, count)");
    return {};
}

template <class P, typename only_if<is_pointer<typename bare<P>::type>, int>::type = 0>
WARPLOG_DETAIL_INLINE auto capture(const P &pointer) {
    using plain = typename bare<P>::type;
    if constexpr (same<plain, char *> || same<plain, const char *>)
        return referred<char[]>{pointer, WARPLOG_ANY_LENGTH};
    else
        return held<plain>{pointer};
}

template <class T, class Count>
WARPLOG_DETAIL_INLINE referred<T[]> capture_array(T *pointer, Count count) {
    return {pointer, warplog_array_count((long long)count)};
}

// What printf needs to know of a value.
struct printed {
    int kind; // a warplog_kind
    size bytes;
    bool is_text;
};

template <class T>
constexpr bool points_at_bytes = false;
template <class T>
constexpr bool points_at_bytes<T *> =
    is_text<T> || same<const T, const signed char> || same<const T, const unsigned char>;

template <class T>
struct printed_as {
    // nvcc 12.1 to 12.6 turn this choice into an int, if it is made inside the braces.
    static constexpr int kind =
        row<T>::value.components == 1 ? row<T>::value.kind : WARPLOG_KIND_ABSENT;
    static constexpr printed value = {kind, sizeof(T), points_at_bytes<T>};
};

WARPLOG_DETAIL_PURE bool is_among(char letter, const char *letters) {
    for (; *letters; ++letters)
        if (*letters == letter) return true;
    return false;
}

WARPLOG_DETAIL_PURE bool conversion_fits(char letter, int length_bytes, printed value) {
    if (is_among(letter, "diouxXc"))
        return value.kind >= WARPLOG_KIND_BOOL && value.kind <= WARPLOG_KIND_UNSIGNED &&
               (length_bytes >= 8 ? value.bytes == 8 && letter != 'c' : value.bytes <= 4);
    if (is_among(letter, "fFeEgGaA"))
        return warplog_kind_is_floating(value.kind) && (length_bytes == 16) == (value.bytes == 16);
    if (length_bytes) return false;
    return letter == 's' ? value.is_text : letter == 'p' && value.kind == WARPLOG_KIND_POINTER;
}

template <class... Printed>
WARPLOG_DETAIL_PURE bool format_fits(const char *format, Printed... each) {
    const printed values[] = {each..., printed{}};
    const int count = sizeof...(each);
    int used = 0;
    for (warplog_conversion c = {}; warplog_next_conversion(format, &c);) {
        if (c.value < 0 && c.letter != '%') return false;
        const int taken[] = {c.width_value, c.precision_value, c.value};
        for (int i = 0; i < 3; ++i) {
            if (taken[i] < 0) continue;
            if (taken[i] >= count || !conversion_fits(i < 2 ? 'd' : c.letter,
                                                      i < 2 ? 0 : c.length_bytes, values[taken[i]]))
                return false;
            if (taken[i] >= used) used = taken[i] + 1;
        }
    }
    return used == count;
}

template <int INDEX, class First, class... Rest>
WARPLOG_DETAIL_INLINE auto nth(First first, [[maybe_unused]] Rest... rest) {
    if constexpr (INDEX == 0 || sizeof...(Rest) == 0)
        return first;
    else
        return (void)first, nth<INDEX - 1>(rest...);
}

// The conversion decides what is read: only a %s reads text, and no further than its precision.
template <class Site, int INDEX, class... T>
WARPLOG_DETAIL_INLINE auto capture_printed(T... values) {
    constexpr warplog_conversion c = warplog_text_conversion(Site::describe().site.message, INDEX);
    auto value = nth<INDEX>(values...);
    if constexpr (!c.letter || !points_at_bytes<decltype(value)>)
        return held<decltype(value)>{value};
    else if constexpr (c.precision_value < 0)
        return referred<char[]>{value, warplog_precision_count(c.precision)};
    else
        return referred<char[]>{value,
                                warplog_precision_count((int)nth<c.precision_value>(values...))};
}

} // namespace detail
} // namespace warplog
}

#endif
