// A site in C++. On the host it calls the library, as C does. In device code the compiler makes the
// description, and the frame writer is inlined, leaving no call and no stack frame.
#ifndef WARPLOG_DETAIL_SITE_CPP_H
#define WARPLOG_DETAIL_SITE_CPP_H

#include "capture.h"
#include "description.h"

#ifdef __CUDACC__
#include "frame_writer.h"
#include "unit.h"
#endif

extern "C++" {
namespace warplog {
namespace detail {

// What the preprocessor knows of a site.
struct site_text {
    warplog_site site;
    const char *arguments;
    const char *names; // one after another, each with a terminator
};

// The type as the compiler spells it, followed by a bracket.
template <class T>
WARPLOG_DETAIL_PURE const char *spelling() {
    const char *text = __PRETTY_FUNCTION__;
    while (*text != '=') text += 1;
    return text + 2;
}

template <size N>
struct field_list {
    warplog_field at[N + 1];
};

template <class... Field>
WARPLOG_DETAIL_PURE auto name_fields(const char *names, Field... fields) {
    field_list<sizeof...(Field)> list = {{fields...}};
    for (size i = 0; i != sizeof...(Field); ++i) {
        list.at[i].name = names;
        while (*names++) {
        }
    }
    return list;
}

WARPLOG_DETAIL_PURE warplog_site with_fields(warplog_site site, const warplog_field *fields,
                                             warplog_u32 count) {
    site.fields = fields;
    site.field_count = count;
    return site;
}

template <class Site, class... T>
struct described {
    static constexpr site_text text = Site::describe();
    static constexpr field_list<sizeof...(T)> fields =
        name_fields(text.names, field_of<T>::value...);
    static constexpr warplog_site site = with_fields(text.site, fields.at, sizeof...(T));
};

#ifdef __CUDACC__

template <warplog_u32 WORDS>
struct word_list {
    warplog_u32 at[WORDS];
};

template <warplog_u32 WORDS>
WARPLOG_DETAIL_PURE word_list<WORDS> description_words(const char *arguments,
                                                       const warplog_site *site) {
    unsigned char bytes[4 * WORDS] = {};
    warplog_describe_for_ring(bytes, arguments, site);
    word_list<WORDS> words = {};
    for (warplog_u32 i = 0; i < WORDS; ++i)
        words.at[i] = bytes[4 * i] | bytes[4 * i + 1] << 8 | bytes[4 * i + 2] << 16 |
                      (warplog_u32)bytes[4 * i + 3] << 24;
    return words;
}

template <class Described>
struct compiled {
    static constexpr warplog_description_writer measure =
        warplog_describe_for_ring(nullptr, Described::text.arguments, &Described::site);
    static constexpr warplog_u64 key = warplog_key_of(measure.hash);
    static constexpr warplog_u32 bytes = measure.bytes, words = warplog_words_of_bytes(bytes);
    static constexpr warplog_u32 level = Described::site.level, flags = Described::site.flags;
    static constexpr word_list<words> description =
        description_words<words>(Described::text.arguments, &Described::site);
};

template <class Compiled>
__device__ __forceinline__ warplog_ring_site ring_site() {
    static const __device__ word_list<Compiled::words> description = Compiled::description;
    return {Compiled::key, description.at, Compiled::bytes, Compiled::level, Compiled::flags};
}

template <class T, class Frame>
__device__ __forceinline__ void put_in_columns(Frame *frame, warplog_u32 column, const void *data) {
    warplog_u32 words[warplog_words_of_bytes(sizeof(T))] = {};
    memcpy(words, __builtin_assume_aligned(data, alignof(typename shape<T>::scalar)), sizeof(T));
#pragma unroll
    for (warplog_u32 i = 0; i < sizeof words / 4; ++i)
        warplog_frame_put_column(frame, column + i, words[i]);
}

// One field on its way into a frame. `Frame` is a warplog_frame, or a type with puts of its own.
template <class T>
struct field_writer {
    static constexpr bool spilled = warplog_field_is_spilled(&field_of<T>::value);
    static constexpr bool counted = warplog_field_has_run_time_count(&field_of<T>::value);
    static constexpr warplog_u32 columns = warplog_field_columns(&field_of<T>::value);
    static constexpr warplog_u32 step_bytes = warplog_field_step_bytes(&field_of<T>::value);
    static constexpr warplog_u32 steps = shape<T>::extent;
    static_assert(!same<typename bare<typename shape<T>::scalar>::type, long double>,
                  "device code has no long double: log a double");

    const void *data;
    warplog_spill spill;

    __device__ __forceinline__ field_writer(warplog_argument argument,
                                            [[maybe_unused]] warplog_u32 *spill_words)
        : data(argument.data), spill() {
        if constexpr (spilled)
            spill = warplog_spill_measure({data, counted ? argument.count : steps}, step_bytes,
                                          spill_words);
    }

    template <class Frame>
    __device__ __forceinline__ void put(Frame *frame, warplog_u32 *column) const {
        if constexpr (spilled)
            warplog_frame_put_spill(frame, *column, &spill);
        else
            put_in_columns<T>(frame, *column, data);
        *column += columns;
    }
};

template <class... T>
struct record_writer {
    static constexpr warplog_u32 columns = (0 + ... + field_writer<T>::columns);
    static constexpr bool one_frame = !(false || ... || field_writer<T>::spilled) &&
                                      warplog_frame_bytes(32 * columns) <= WARPLOG_FRAME_MAX_BYTES;

    // A constructor, because braces evaluate the arguments in order, as spilling needs.
    __device__ __forceinline__ record_writer(const warplog_ring *ring,
                                             const warplog_ring_site *site, warplog_u32 index,
                                             warplog_u32 pending, const warplog_u32 *spill_words,
                                             const field_writer<T> &...fields) {
        WARPLOG_ROLLED
        for (;;) {
            warplog_frame frame = one_frame ? warplog_frame_of(pending, columns)
                                            : warplog_frame_plan(pending, columns, *spill_words);
            pending &= ~frame.lanes;
            if (!one_frame && frame.rank >= frame.lane_count) continue;
            if (!warplog_frame_begin(&frame, ring, site, index)) return;
            [[maybe_unused]] warplog_u32 column = 0;
            (fields.put(&frame, &column), ...);
            warplog_frame_commit(&frame, index);
            return;
        }
    }
};

template <class Compiled, class... Holder>
__device__ __forceinline__ void write_from_warp(const Holder &...holders) {
    const warplog_ring_site site = ring_site<Compiled>();
    warplog_u32 index = 0, spill_words = 0;
    warplog_u32 lanes = warplog_admit(&warplog_detail_ring, &site, __activemask(), &index);
    if (lanes & warplog_own_lane())
        record_writer<typename Holder::type...>{
            &warplog_detail_ring,
            &site,
            index,
            warplog_own_set(lanes),
            &spill_words,
            field_writer<typename Holder::type>(holders.argument(), &spill_words)...};
}

// One lane writes for its warp, which spares it every vote and shuffle.
struct lone_writer {
    template <class... T>
    __device__ __forceinline__ lone_writer(const warplog_ring *ring, const warplog_ring_site *site,
                                           warplog_u64 time_ns, const warplog_u32 *spill_words,
                                           const field_writer<T> &...fields) {
        constexpr warplog_u32 columns = record_writer<T...>::columns;
        warplog_frame frame = {warplog_own_lane(), 1, 0, columns + *spill_words, columns, 0, 0, 0};
        warplog_u32 shard = warplog_shard_choice() & ring->last_shard;
        warplog_u32 bytes = warplog_frame_bytes(frame.payload_words), index = 0;
        warplog_u32 place = warplog_find_place_alone(ring, site, shard, bytes, &index);
        if (!warplog_frame_take_place(&frame, ring, shard, place)) return;
        warplog_u32 column = 0;
        (fields.put(&frame, &column), ...);
        warplog_frame_seal(&frame, warplog_frame_header_of(&frame, index, time_ns), frame.sum);
    }
};

template <class Compiled, class... Holder>
__device__ __forceinline__ void write_from_first_lane(warplog_u64 time_ns,
                                                      const Holder &...holders) {
    const warplog_ring_site site = ring_site<Compiled>();
    warplog_u32 spill_words = 0, lanes = __activemask();
    if (!(lanes & warplog_lanes_below()))
        lone_writer{&warplog_detail_ring, &site, time_ns, &spill_words,
                    field_writer<typename Holder::type>(holders.argument(), &spill_words)...};
    warplog_join_lanes(warplog_own_set(lanes));
}

#endif

template <class Site, class... Holder>
WARPLOG_DETAIL_INLINE void emit([[maybe_unused]] warplog_u64 time_ns, const Holder &...holders) {
    using description = described<Site, typename Holder::type...>;
#ifdef __CUDA_ARCH__
    if constexpr ((description::site.flags & WARPLOG_SITE_SPAN) != 0)
        write_from_first_lane<compiled<description>>(time_ns, holders...);
    else
        write_from_warp<compiled<description>>(holders...);
#else
    static void *prepared;
    const warplog_argument arguments[] = {holders.argument()..., {nullptr, time_ns}};
    warplog_detail_write(&description::site, description::text.arguments, &prepared, arguments);
#endif
}

template <int... I>
struct indices {};
template <int N, int... I>
struct count_to : count_to<N - 1, N - 1, I...> {};
template <int... I>
struct count_to<0, I...> : indices<I...> {};

template <class Site, int... I, class... T>
WARPLOG_DETAIL_INLINE void emit_printed(indices<I...>, T... values) {
    emit<Site>(0, capture_printed<Site, I>(values...)...);
}

template <class Site, class... T>
WARPLOG_DETAIL_INLINE void emit_printf(int, T... values) {
    constexpr bool fits = format_fits(Site::describe().site.message, printed_as<T>::value...);
    static_assert(fits, "WARPLOG_PRINTF: the format does not fit its values");
    emit_printed<Site>(count_to<sizeof...(T)>{}, values...);
}

} // namespace detail
} // namespace warplog
}

#define WARPLOG_DETAIL_HOLD_warplog_value_form(value, count) ::warplog::detail::capture(value)
#define WARPLOG_DETAIL_HOLD_warplog_array_form(value, count) \
    ::warplog::detail::capture_array(value, count)
#define WARPLOG_DETAIL_HOLD_warplog_struct_form WARPLOG_DETAIL_HOLD_warplog_value_form
#define WARPLOG_DETAIL_HOLD_warplog_structs_form WARPLOG_DETAIL_HOLD_warplog_array_form
#define WARPLOG_DETAIL_HOLD(id, form, name, type, value, count) \
    , WARPLOG_DETAIL_HOLD_##form(value, count)
#define WARPLOG_DETAIL_PASS(id, form, name, type, value, count) , value
#define WARPLOG_DETAIL_NAME(id, form, name, type, value, count) name "\0"

// g++ lists typedefs among a function's template arguments, but not where it names a local type.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDA_ARCH__)
#define WARPLOG_DETAIL_FIND_SIGNATURE
#define WARPLOG_DETAIL_SIGNATURE ::warplog::detail::spelling<warplog_this_site>()
#else
#define WARPLOG_DETAIL_FIND_SIGNATURE constexpr const char *warplog_function = __PRETTY_FUNCTION__;
#define WARPLOG_DETAIL_SIGNATURE warplog_function
#endif

#define WARPLOG_DETAIL_SITE_TYPE(level, flags, event, message, text, ...)                       \
    WARPLOG_DETAIL_FIND_SIGNATURE                                                               \
    struct warplog_this_site {                                                                  \
        static WARPLOG_DETAIL_PURE ::warplog::detail::site_text describe() {                    \
            return {{event, WARPLOG_DETAIL_FILE(flags), message, WARPLOG_DETAIL_LINE(flags),    \
                     level, WARPLOG_DETAIL_FLAGS(flags), 0, nullptr, WARPLOG_DETAIL_SIGNATURE}, \
                    text,                                                                       \
                    "" WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_NAME, __VA_ARGS__)};                  \
        }                                                                                       \
    };

#define WARPLOG_DETAIL_EMIT_AT(time_ns, level, flags, event, text, ...)  \
    WARPLOG_DETAIL_SITE_TYPE(level, flags, event, "", text, __VA_ARGS__) \
    ::warplog::detail::emit<warplog_this_site>(                          \
        time_ns WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_HOLD, __VA_ARGS__));

#define WARPLOG_DETAIL_EMIT_PRINTF(text, ...)                                        \
    WARPLOG_DETAIL_SITE_TYPE(WARPLOG_LEVEL_INFO, WARPLOG_SITE_PRINTF, "printf",      \
                             "" WARPLOG_DETAIL_HEAD(__VA_ARGS__), text, __VA_ARGS__) \
    ::warplog::detail::emit_printf<warplog_this_site>(                               \
        0 WARPLOG_DETAIL_EACH(WARPLOG_DETAIL_PASS, __VA_ARGS__));

#endif
