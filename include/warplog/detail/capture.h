// How a C++ site holds its values. Each holder has `type`, the field's type, and `argument()`.
#ifndef WARPLOG_DETAIL_CAPTURE_H
#define WARPLOG_DETAIL_CAPTURE_H

#include "adaptor.h"
#include "argument.h"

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

// A copy, in the type that an adaptor gives.
template <class Stored>
struct copied {
    using type = Stored;
    alignas(Stored) unsigned char bytes[sizeof(Stored)];
    WARPLOG_DETAIL_INLINE warplog_argument argument() const {
        return {bytes, 0};
    }
};

// A larger value is not copied as a whole, which would take a kernel's stack.
enum { COPY_MAX_BYTES = 1024 };

// An array with a run-time count, whose elements `Source::copy(bytes, index)` makes one at a time.
template <class Field, class Source>
struct gathering {};
template <class Field, class Source>
struct field_of<gathering<Field, Source>> : field_of<Field> {};
template <class T>
constexpr bool is_gathered = false;
template <class Field, class Source>
constexpr bool is_gathered<gathering<Field, Source>> = true;

#ifdef __CUDA_ARCH__
template <class Field, class Source>
struct gathered {
    using type = gathering<Field, Source>;
    Source source;
    warplog_u64 count;
    WARPLOG_DETAIL_INLINE warplog_argument argument() const {
        return {source.is_null() ? nullptr : &source, count};
    }
};
#else
template <class Field, class Source>
struct gathered {
    using type = gathering<Field, Source>;
    Source source;
    warplog_u64 count;
    mutable unsigned char bytes[WARPLOG_SPILL_MAX_BYTES];

    WARPLOG_DETAIL_INLINE gathered(const Source &from, warplog_u64 steps)
        : source(from), count(steps) {}
    WARPLOG_DETAIL_INLINE warplog_argument argument() const {
        constexpr size STEP_BYTES = sizeof(typename shape<Field>::inner);
        constexpr size MOST_STEPS = sizeof bytes / STEP_BYTES;
        if (source.is_null()) return {nullptr, count};
        size used = (count < MOST_STEPS ? count : MOST_STEPS) * STEP_BYTES;
        __builtin_memset(bytes, 0, used);
        for (size i = 0; i < used / sizeof(element_of<Field>); ++i)
            source.copy(bytes + i * sizeof(element_of<Field>), i);
        return {bytes, count};
    }
};
#endif

template <class T>
struct elements_at {
    const T *first;
    WARPLOG_DETAIL_INLINE bool is_null() const {
        return !first;
    }
    WARPLOG_DETAIL_INLINE void copy(unsigned char *to, size index) const {
        adapt(to, first[index]);
    }
};

// ---- What cannot be logged ----

enum fault {
    NO_FAULT,
    HAS_NO_ROW,
    HAS_NO_SIZE,
    IS_TOO_DEEP,
    // Those of printf. The last two are no value's.
    DOES_NOT_FIT,
    IS_LEFT_OVER,
    LACKS_VALUE,
    HAS_UNKNOWN_CONVERSION
};

struct objection {
    enum fault fault;
    int value; // counted from 0; the number of values for none
};

// `ID` is that of WARPLOG_DETAIL_EACH, or 0 for no argument.
template <fault FAULT, int ID>
struct verdict {
    static WARPLOG_DETAIL_PURE bool finds(fault sought, int id) {
        return sought == FAULT && id == ID;
    }
};

template <fault FAULT>
struct refused {
    using type = refused;
};

template <class T>
constexpr fault fault_of = field_of<T>::value.type->kind == WARPLOG_KIND_ABSENT ? HAS_NO_ROW
                           : field_of<T>::value.rank > WARPLOG_MAX_RANK         ? IS_TOO_DEEP
                                                                                : NO_FAULT;
template <fault FAULT>
constexpr fault fault_of<refused<FAULT>> = FAULT;

template <class... Fault>
WARPLOG_DETAIL_PURE objection first_objection(Fault... each) {
    const fault faults[] = {each..., NO_FAULT};
    int value = 0;
    while (value != sizeof...(each) && faults[value] == NO_FAULT) value += 1;
    return {faults[value], value};
}

// The preprocessor spells a literal with a quote at each end, but for a prefix.
template <size N>
WARPLOG_DETAIL_PURE bool spells_literal(const char (&text)[N]) {
    const char *start = text + (starts_with(text, "u8") ? 2 : 0);
    return N > 2 && text[N - 2] == '"' && start[*start == 'R'] == '"';
}

// Of an expression's type. The compiler's own error is left for text that only seems constant.
template <class T>
constexpr bool may_be_constant = same<T, const char *> || same<T, const char *const &>;
template <size N>
constexpr bool may_be_constant<const char (&)[N]> = true;

// ---- Choosing a holder ----

template <class T, class Count>
WARPLOG_DETAIL_INLINE auto capture_array([[maybe_unused]] T *pointer, Count count) {
    [[maybe_unused]] const warplog_u64 steps = warplog_array_count((long long)count);
    if constexpr (same<typename bare<T>::type, void>)
        return refused<HAS_NO_ROW>{};
    else if constexpr (adaptor_of<T>::is_needed)
        return gathered<adapted<T>[], elements_at<element_of<T>>> {
            {(const element_of<T> *)pointer}, steps
        };
    else
        return referred<T[]>{pointer, steps};
}

// The spans of the standard library and libcu++. Other types with data() and size() may be strided,
// or lie on another device.
template <class T, class = void>
constexpr bool is_span = false;
template <template <class, size> class Span, class T, size EXTENT>
constexpr bool
    is_span<Span<T, EXTENT>,
            typename only_if<sizeof(&Span<T, EXTENT>::size_bytes) != 0 &&
                             same<decltype(value_of<Span<T, EXTENT>>().data()), T *>>::type> =
        !has_row<Span<T, EXTENT>>;

WARPLOG_DETAIL_EITHER_SIDE
template <class T>
WARPLOG_DETAIL_INLINE auto capture_in_place([[maybe_unused]] const T &value) {
    using whole = shape<unwrap<T>>;
    if constexpr (is_span<T>) {
        need_member_calls<T>();
        return capture_array(value.data(), value.size());
    } else if constexpr (!is_storable<adapted<T>>) {
        return refused<fault_of<adapted<T>>>{};
    } else if constexpr (!adaptor_of<T>::is_needed) {
        return referred<T>{&value, 0};
    } else if constexpr (whole::rank != 0 && sizeof(adapted<T>) > COPY_MAX_BYTES) {
        return capture_array((const typename whole::inner *)&value, whole::extent);
    } else {
        copied<adapted<T>> copy = {};
        adapt(copy.bytes, value);
        return copy;
    }
}

// Small values are copied: device code cannot refer to a host constant or to threadIdx.
template <class T, bool IS_PLAIN = has_row<T> && !adaptor<T>::is_needed>
constexpr bool is_small = false;
template <class T>
constexpr bool is_small<T, true> = // NOLINTNEXTLINE(misc-redundant-expression)
    sizeof(T) <= 64 && alignof(T) <= 16 && __is_constructible(T, const T &);

template <class T, typename only_if<is_small<T> && !is_pointer<T>, int>::type = 0>
WARPLOG_DETAIL_INLINE held<T> capture(T value) {
    return {value};
}

template <class T,
          typename only_if<!is_small<typename bare<T>::type> && !shape<T>::rank, int>::type = 0>
WARPLOG_DETAIL_INLINE auto capture(const T &value) {
    return capture_in_place(value);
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
        return capture_in_place<T[N]>(array);
}

template <class T, size N>
WARPLOG_DETAIL_INLINE auto capture(T (&&array)[N]) {
    return capture(array);
}

template <class T>
WARPLOG_DETAIL_INLINE refused<HAS_NO_SIZE> capture(T (&)[]) {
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

} // namespace detail
} // namespace warplog
}

#endif
