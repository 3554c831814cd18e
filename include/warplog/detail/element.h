// Finds element types from pointers, and turns an operation's scalar arguments into views, with
// _Generic in C and with overloads in C++.
#ifndef WARPLOG_DETAIL_ELEMENT_H
#define WARPLOG_DETAIL_ELEMENT_H

#define WARPLOG_DETAIL_VIEW_TYPES(X) \
    X(float, WARPLOG_F32)            \
    X(double, WARPLOG_F64)           \
    X(int, WARPLOG_I32)              \
    X(long, WARPLOG_I64)             \
    X(long long, WARPLOG_I64)        \
    X(unsigned, WARPLOG_U32)         \
    X(unsigned long, WARPLOG_U64)    \
    X(unsigned long long, WARPLOG_U64)

WARPLOG_INLINE warplog_view warplog_detail_protect(warplog_view view, bool read_only) {
    view.read_only = read_only;
    return view;
}

WARPLOG_INLINE warplog_view warplog_detail_same(warplog_view view) {
    return view;
}

WARPLOG_INLINE warplog_view warplog_detail_double_result(double *result) {
    return warplog_wrap("result", result, WARPLOG_F64, 1, 1, sizeof *result);
}

WARPLOG_INLINE warplog_view warplog_detail_float_result(float *result) {
    return warplog_wrap("result", result, WARPLOG_F32, 1, 1, sizeof *result);
}

#ifdef __cplusplus

struct __half;
struct __nv_bfloat16;

namespace warplog_detail_view {

template <class T>
struct element {
    static constexpr warplog_element type = WARPLOG_BYTES(sizeof(T));
};
#define WARPLOG_DETAIL_VIEW_TYPE(T, tag)             \
    template <>                                      \
    struct element<T> {                              \
        static constexpr warplog_element type = tag; \
    };
WARPLOG_DETAIL_VIEW_TYPES(WARPLOG_DETAIL_VIEW_TYPE)
WARPLOG_DETAIL_VIEW_TYPE(__half, WARPLOG_F16)
WARPLOG_DETAIL_VIEW_TYPE(__nv_bfloat16, WARPLOG_BF16)

template <class T, bool Constant>
struct pointee : element<T> {
    static constexpr bool is_const = Constant;
};
template <class T>
WARPLOG_HOST_DEVICE pointee<T, false> pointee_of(T *);
template <class T>
WARPLOG_HOST_DEVICE pointee<T, true> pointee_of(const T *);

struct scalar {
    warplog_view view;
    WARPLOG_HOST_DEVICE scalar(const warplog_view &same) : view(same) {}
    WARPLOG_HOST_DEVICE scalar(double value) : view(warplog_constant(value)) {}
    WARPLOG_HOST_DEVICE scalar(int value) : view(warplog_constant_integer(value)) {}
    WARPLOG_HOST_DEVICE scalar(long value) : view(warplog_constant_integer(value)) {}
    WARPLOG_HOST_DEVICE scalar(long long value) : view(warplog_constant_integer(value)) {}
    WARPLOG_HOST_DEVICE scalar(unsigned value) : view(warplog_constant_unsigned(value)) {}
    WARPLOG_HOST_DEVICE scalar(unsigned long value) : view(warplog_constant_unsigned(value)) {}
    WARPLOG_HOST_DEVICE scalar(unsigned long long value) : view(warplog_constant_unsigned(value)) {}
};

struct result {
    warplog_view view;
    WARPLOG_HOST_DEVICE result(const warplog_view &same) : view(same) {}
    WARPLOG_HOST_DEVICE result(double *to) : view(warplog_detail_double_result(to)) {}
    WARPLOG_HOST_DEVICE result(float *to) : view(warplog_detail_float_result(to)) {}
};

} // namespace warplog_detail_view

#define WARPLOG_ELEMENT_OF(pointer) (decltype(warplog_detail_view::pointee_of(pointer))::type)
#define WARPLOG_DETAIL_POINTS_TO_CONST(pointer) \
    (decltype(warplog_detail_view::pointee_of(pointer))::is_const)
#define WARPLOG_DETAIL_SCALAR_VIEW(value) (warplog_detail_view::scalar(value).view)
#define WARPLOG_DETAIL_RESULT_VIEW(to) (warplog_detail_view::result(to).view)

#else

// clang-format off
#define WARPLOG_DETAIL_VIEW_TYPE(T, tag) T: tag,
#define WARPLOG_ELEMENT_OF(pointer) \
    _Generic(*(pointer), WARPLOG_DETAIL_VIEW_TYPES(WARPLOG_DETAIL_VIEW_TYPE) \
             default: WARPLOG_BYTES(sizeof *(pointer)))
// A conditional between a pointer and a void pointer keeps the qualifiers of both.
#define WARPLOG_DETAIL_POINTS_TO_CONST(pointer) \
    _Generic(1 ? (pointer) : (void *)(char *)0, const void *: true, default: false)
#define WARPLOG_DETAIL_SCALAR_VIEW(value) \
    _Generic((value), warplog_view: warplog_detail_same, long: warplog_constant_integer, \
             long long: warplog_constant_integer, unsigned long: warplog_constant_unsigned, \
             unsigned long long: warplog_constant_unsigned, default: warplog_constant)(value)
#define WARPLOG_DETAIL_RESULT_VIEW(to) \
    _Generic((to), double *: warplog_detail_double_result, float *: warplog_detail_float_result, \
             default: warplog_detail_same)(to)
// clang-format on

#endif

#endif
