// Lets the macros of warplog.h log CUTLASS's numbers and arrays, and CuTe's tensors and shapes.
// Only this header needs CUTLASS, version 3 or later.
//
//     WARPLOG_INFO("tile", accumulators, WARPLOG_AS(a, sA(cute::_, 0, stage)), shape(sA));
//
// A tensor of a static shape is an array with a dimension for each mode, up to four: t(i, j) is
// t[i][j], whatever its strides. Any other is a flat array of t(0), t(1) and so on. Its elements
// must be readable where the site runs.
#ifndef WARPLOG_CUTLASS_H
#define WARPLOG_CUTLASS_H

#include "warplog.h"

#include <cute/tensor.hpp>
#include <cutlass/array.h>
#include <cutlass/numeric_types.h>

#include "detail/capture.h"

WARPLOG_ALIAS(cutlass::half_t, __half);
WARPLOG_ALIAS(cutlass::bfloat16_t, __nv_bfloat16);
WARPLOG_ALIAS(cutlass::float_e4m3_t, __nv_fp8_e4m3);
WARPLOG_ALIAS(cutlass::float_e5m2_t, __nv_fp8_e5m2);

namespace warplog {
namespace detail {

#if __has_include(<cutlass/float_subbyte.h>)
template <>
struct row<cutlass::float_e2m1_t> : row<__nv_fp4_e2m1> {};
#endif

template <>
struct adaptor<cutlass::tfloat32_t> : converts_to<cutlass::tfloat32_t, float> {};

template <auto VALUE>
struct adaptor<cute::C<VALUE>> : converts_to<cute::C<VALUE>, decltype(VALUE)> {};

template <class T, int N, bool IN_REGISTERS>
struct unwrapped<
    cutlass::Array<T, N, IN_REGISTERS>,
    typename only_if<cutlass::sizeof_bits<T>::value == 8 * sizeof(T) &&
                     sizeof(cutlass::Array<T, N, IN_REGISTERS>) == N * sizeof(T)>::type>
    : unwrapped<T[N]> {};

// Element[size<0>(shape)][size<1>(shape)]..., from the mode numbered MODE.
template <class Element, class Shape, int MODE = 0, bool IS_PAST = MODE == cute::rank_v<Shape>>
struct tensor_array {
    using inner = typename tensor_array<Element, Shape, MODE + 1>::type;
    using type = inner[decltype(cute::size<MODE>(Shape{}))::value];
};
template <class Element, class Shape, int MODE>
struct tensor_array<Element, Shape, MODE, true> {
    using type = Element;
};

// CuTe counts the first mode fastest, and an array the last.
template <class Array>
WARPLOG_DETAIL_PURE int tensor_index(int array_index) {
    using inner = typename shape<Array>::inner;
    if constexpr (shape<Array>::rank <= 1) {
        return array_index;
    } else {
        constexpr int STEP = sizeof(inner) / sizeof(typename shape<Array>::scalar);
        return array_index / STEP +
               (int)shape<Array>::extent * tensor_index<inner>(array_index % STEP);
    }
}

template <class Tensor, class Array>
struct tensor_elements {
    const Tensor &tensor;
    WARPLOG_DETAIL_INLINE bool is_null() const {
        return false;
    }
    WARPLOG_DETAIL_INLINE void copy(unsigned char *to, size index) const {
        const typename Tensor::value_type value = tensor(tensor_index<Array>((int)index));
        adapt(to, value);
    }
};

template <class Engine, class Layout>
WARPLOG_DETAIL_INLINE auto capture(const cute::Tensor<Engine, Layout> &tensor) {
    using Tensor = cute::Tensor<Engine, Layout>;
    using Shape = decltype(cute::shape(Layout{}));
    using Element = adapted<typename Tensor::value_type>;
    if constexpr (!is_storable<Element>) {
        return refused<HAS_NO_ROW>{};
    } else if constexpr (!cute::is_static<Shape>::value || cute::rank_v<Shape> > WARPLOG_MAX_RANK) {
        return gathered<Element[], tensor_elements<Tensor, Element[]>>{
            {tensor}, warplog_array_count((long long)cute::size(tensor))};
    } else {
        using Array = typename tensor_array<Element, Shape>::type;
        const tensor_elements<Tensor, Array> elements = {tensor};
        if constexpr (sizeof(Array) > COPY_MAX_BYTES) {
            return gathered<typename shape<Array>::inner[], tensor_elements<Tensor, Array>>{
                elements, shape<Array>::extent};
        } else {
            // Unrolled, so that a fragment stays in registers.
            copied<Array> copy = {};
            CUTE_UNROLL
            for (size i = 0; i < sizeof(Array) / sizeof(Element); ++i)
                elements.copy(copy.bytes + i * sizeof(Element), i);
            return copy;
        }
    }
}

} // namespace detail
} // namespace warplog

#endif
