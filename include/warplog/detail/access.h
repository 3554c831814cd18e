// The parts of WARPLOG_AT. An access that must not reach memory goes to a temporary instead, which
// lasts to the end of the caller's expression.
#ifndef WARPLOG_DETAIL_ACCESS_H
#define WARPLOG_DETAIL_ACCESS_H

typedef struct warplog_detail_place {
    warplog_view view;
    char *address;
    warplog_index index, size; // along `axis`
    int axis;
    bool outside;
} warplog_detail_place;

WARPLOG_INLINE warplog_detail_place warplog_detail_find(warplog_view view, warplog_index row,
                                                        warplog_index col, warplog_u64 bytes) {
    warplog_detail_place place = {view, 0, row, view.rows, 0, false};
#if !defined(WARPLOG_UNCHECKED) && !defined(WARPLOG_DISABLE)
    if (row >= 0 && row < view.rows) {
        place.index = col;
        place.size = warplog_width_bytes(view) / (warplog_index)bytes;
        place.axis = 1;
    }
    place.outside =
        view.space != WARPLOG_SPACE_CONSTANT && (place.index < 0 || place.index >= place.size);
#endif
    if (!place.outside && view.space != WARPLOG_SPACE_CONSTANT)
        place.address = (char *)view.data + row * view.pitch_bytes + col * (warplog_index)bytes;
    return place;
}

// `spare` is zeroed, and has the type that `type` describes.
WARPLOG_INLINE void *warplog_detail_choose(warplog_detail_place place, void *spare,
                                           warplog_element type) {
    if (place.outside) return spare;
    if (place.view.space != WARPLOG_SPACE_CONSTANT) return place.address;
    bool exact = place.view.type == WARPLOG_I64;
    if (type == WARPLOG_F32) *(float *)spare = (float)place.view.real;
    if (type == WARPLOG_F64) *(double *)spare = place.view.real;
    if (type == WARPLOG_I32) *(int *)spare = exact ? (int)place.view.integer : (int)place.view.real;
    if (type == WARPLOG_I64) {
        typedef long long __attribute__((may_alias)) any_i64;
        *(any_i64 *)spare = exact ? place.view.integer : (long long)place.view.real;
    }
    return spare;
}

#define WARPLOG_DETAIL_OUTSIDE(place, at)                                                    \
    WARPLOG_BOUNDED(WARPLOG_LEVEL_ERROR, "out_of_bounds", WARPLOG_AS(name, place.view.name), \
                    WARPLOG_AS(index, place.at), WARPLOG_AS(size, place.size),               \
                    WARPLOG_AS(axis, place.axis))

// The first index past the end has a site of its own, so that a flood of others cannot crowd it
// out.
#define WARPLOG_DETAIL_REPORT(place)              \
    if (__builtin_expect(place.outside, 0)) {     \
        if (place.index == place.size)            \
            WARPLOG_DETAIL_OUTSIDE(place, size);  \
        else                                      \
            WARPLOG_DETAIL_OUTSIDE(place, index); \
    }

#define WARPLOG_DETAIL_AT(T, number, ...) WARPLOG_DETAIL_AT_NAMED(T, number, __VA_ARGS__)

#ifdef __cplusplus

namespace warplog_detail_view {

template <class T>
struct spare {
    T value;
};
template <class T>
struct spare<const T> : spare<T> {};

template <class T, class Report>
WARPLOG_INLINE T &at(warplog_detail_place place, Report report, spare<T> &&other = spare<T>()) {
    report(place);
    return *static_cast<T *>(
        warplog_detail_choose(place, &other.value, WARPLOG_ELEMENT_OF(&other.value)));
}

} // namespace warplog_detail_view

#define WARPLOG_DETAIL_AT_NAMED(T, number, view, row, col, ...) \
    warplog_detail_view::at<T>(                                 \
        warplog_detail_find(view, row, col, sizeof(T)),         \
        [](const warplog_detail_place &warplog_place) { WARPLOG_DETAIL_REPORT(warplog_place) })

#else

#define WARPLOG_DETAIL_AT_NAMED(T, number, view, row, col, ...)                          \
    (*(T *)warplog_detail_choose(__extension__({                                         \
                                     warplog_detail_place warplog_place##number =        \
                                         warplog_detail_find(view, row, col, sizeof(T)); \
                                     WARPLOG_DETAIL_REPORT(warplog_place##number)        \
                                     warplog_place##number;                              \
                                 }),                                                     \
                                 &(__typeof__((void)0, *(T *)0)){0}, WARPLOG_ELEMENT_OF((T *)0)))

#endif

#endif
