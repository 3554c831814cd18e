// Checks a printf format against its values in the C++ compiler, and holds each as the format asks.
#ifndef WARPLOG_DETAIL_FORMAT_CHECK_H
#define WARPLOG_DETAIL_FORMAT_CHECK_H

#include "capture.h"
#include "conversion.h"

extern "C++" {
namespace warplog {
namespace detail {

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
    // clang checks host code for the device too, where a long double has 8 bytes.
    static constexpr size bytes = same<T, long double> ? 16 : sizeof(T);
    static constexpr printed value = {kind, bytes, points_at_bytes<T>};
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

WARPLOG_DETAIL_PURE bool conversion_is_known(warplog_conversion c) {
    return is_among(c.letter, c.length_bytes ? "diouxXfFeEgGaA" : "diouxXfFeEgGaAcsp%");
}

// `format` is null if it is no literal, which has an error of its own.
template <class... Printed>
WARPLOG_DETAIL_PURE objection check_format(const char *format, Printed... each) {
    const printed values[] = {each..., printed{}};
    const int count = sizeof...(each);
    int used = format ? 0 : count;
    for (warplog_conversion c = {}; format && warplog_next_conversion(format, &c);) {
        if (!conversion_is_known(c)) return {HAS_UNKNOWN_CONVERSION, count};
        const int taken[] = {c.width_value, c.precision_value, c.value};
        for (int i = 0; i < 3; ++i) {
            if (taken[i] < 0) continue;
            if (taken[i] >= count) return {LACKS_VALUE, count};
            if (!conversion_fits(i < 2 ? 'd' : c.letter, i < 2 ? 0 : c.length_bytes,
                                 values[taken[i]]))
                return {DOES_NOT_FIT, taken[i]};
            if (taken[i] >= used) used = taken[i] + 1;
        }
    }
    return {used < count ? IS_LEFT_OVER : NO_FAULT, used};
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
    if constexpr (!is_pointer<decltype(value)>)
        return capture(value);
    else if constexpr (!c.letter || !points_at_bytes<decltype(value)>)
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
