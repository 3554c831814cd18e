// The one table of loggable element types. A row is X(id, type, name, kind, components); sizes and
// alignments come from the compiler. Enums, pointers and described structs have rules of their own.
//
// CUDA's types are in the table wherever its headers can be found, unless WARPLOG_NO_CUDA_TYPES is
// defined, as it must be by a program with a float4 of its own.
#ifndef WARPLOG_DETAIL_TYPE_TABLE_H
#define WARPLOG_DETAIL_TYPE_TABLE_H

#include "../descriptor.h"

#ifndef __CUDACC_RTC__
#pragma GCC system_header // CUDA's headers are not pedantic, and some rows are deprecated
#endif

#define WARPLOG_DETAIL_ROW(X, type, kind, components) \
    X(type, type, #type, WARPLOG_KIND_##kind, components)

#ifdef __cplusplus
#define WARPLOG_DETAIL_BOOL bool
#else
#define WARPLOG_DETAIL_BOOL _Bool
#endif

#define WARPLOG_DETAIL_PLAIN_ROWS(X)                                           \
    X(boolean, WARPLOG_DETAIL_BOOL, "bool", WARPLOG_KIND_BOOL, 1)              \
    WARPLOG_DETAIL_ROW(X, char, CHAR, 1)                                       \
    WARPLOG_DETAIL_INTEGER_ROWS(X, short, short)                               \
    WARPLOG_DETAIL_INTEGER_ROWS(X, int, int)                                   \
    WARPLOG_DETAIL_INTEGER_ROWS(X, long, long)                                 \
    WARPLOG_DETAIL_INTEGER_ROWS(X, long_long, long long)                       \
    X(signed_char, signed char, "signed char", WARPLOG_KIND_SIGNED, 1)         \
    X(unsigned_char, unsigned char, "unsigned char", WARPLOG_KIND_UNSIGNED, 1) \
    WARPLOG_DETAIL_ROW(X, float, FLOAT, 1)                                     \
    WARPLOG_DETAIL_ROW(X, double, FLOAT, 1)
#define WARPLOG_DETAIL_INTEGER_ROWS(X, id, type) \
    X(id, type, #type, WARPLOG_KIND_SIGNED, 1)   \
    X(unsigned_##id, unsigned type, "unsigned " #type, WARPLOG_KIND_UNSIGNED, 1)

#if defined(__SIZEOF_INT128__) || defined(__CUDACC_RTC_INT128__)
#define WARPLOG_DETAIL_WIDE_ROWS(X)                           \
    X(int128, __int128_t, "__int128", WARPLOG_KIND_SIGNED, 1) \
    X(unsigned_int128, __uint128_t, "unsigned __int128", WARPLOG_KIND_UNSIGNED, 1)
#else
#define WARPLOG_DETAIL_WIDE_ROWS(X)
#endif

// Types that device code lacks.
#ifdef __CUDACC_RTC__
#define WARPLOG_DETAIL_HOST_ROWS(X)
#else
#if __LDBL_MANT_DIG__ == 64
#define WARPLOG_DETAIL_LONG_DOUBLE_KIND WARPLOG_KIND_FLOAT80
#else
#define WARPLOG_DETAIL_LONG_DOUBLE_KIND WARPLOG_KIND_FLOAT
#endif
// On Arm, g++ before 13 defines the macro but lacks the type.
#if defined(__FLT16_MANT_DIG__) && !defined(__CUDACC__) && \
    (!defined(__cplusplus) || !defined(__aarch64__) || defined(__clang__) || __GNUC__ >= 13)
__extension__ typedef _Float16 warplog_float16;
#define WARPLOG_DETAIL_FLOAT16_ROW(X) X(float16, warplog_float16, "_Float16", WARPLOG_KIND_FLOAT, 1)
#else
#define WARPLOG_DETAIL_FLOAT16_ROW(X)
#endif
__extension__ typedef float _Complex warplog_complex_float;
__extension__ typedef double _Complex warplog_complex_double;
__extension__ typedef long double _Complex warplog_complex_long_double;
#define WARPLOG_DETAIL_HOST_ROWS(X)                                                    \
    WARPLOG_DETAIL_FLOAT16_ROW(X)                                                      \
    X(long_double, long double, "long double", WARPLOG_DETAIL_LONG_DOUBLE_KIND, 1)     \
    X(complex_float, warplog_complex_float, "complex float", WARPLOG_KIND_FLOAT, 2)    \
    X(complex_double, warplog_complex_double, "complex double", WARPLOG_KIND_FLOAT, 2) \
    X(complex_long_double, warplog_complex_long_double, "complex long double",         \
      WARPLOG_DETAIL_LONG_DOUBLE_KIND, 2)
#endif

#if defined(__CUDACC__)
#define WARPLOG_DETAIL_CUDA_TYPES
#elif !defined(WARPLOG_NO_CUDA_TYPES) && __has_include(<vector_types.h>) && __has_include(<cuda_bf16.h>)
#define WARPLOG_DETAIL_CUDA_TYPES
#include <vector_types.h>
#ifndef __cplusplus
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#endif

#ifdef WARPLOG_DETAIL_CUDA_TYPES

#define WARPLOG_DETAIL_FOUR_ROWS(X, stem, kind) \
    WARPLOG_DETAIL_ROW(X, stem##1, kind, 1)     \
    WARPLOG_DETAIL_ROW(X, stem##2, kind, 2)     \
    WARPLOG_DETAIL_ROW(X, stem##3, kind, 3)     \
    WARPLOG_DETAIL_ROW(X, stem##4, kind, 4)
// CUDA 13 adds these, and deprecates the plain ones of four 8-byte components.
#if defined(__VECTOR_TYPE_DEPRECATED__) || defined(__NV_SILENCE_DEPRECATION_BEGIN) || \
    __CUDACC_VER_MAJOR__ >= 13
#define WARPLOG_DETAIL_SIX_ROWS(X, stem, kind)  \
    WARPLOG_DETAIL_FOUR_ROWS(X, stem, kind)     \
    WARPLOG_DETAIL_ROW(X, stem##4_16a, kind, 4) \
    WARPLOG_DETAIL_ROW(X, stem##4_32a, kind, 4)
#else
#define WARPLOG_DETAIL_SIX_ROWS WARPLOG_DETAIL_FOUR_ROWS
#endif
#define WARPLOG_DETAIL_VECTOR_ROWS(X)               \
    WARPLOG_DETAIL_FOUR_ROWS(X, char, SIGNED)       \
    WARPLOG_DETAIL_FOUR_ROWS(X, uchar, UNSIGNED)    \
    WARPLOG_DETAIL_FOUR_ROWS(X, short, SIGNED)      \
    WARPLOG_DETAIL_FOUR_ROWS(X, ushort, UNSIGNED)   \
    WARPLOG_DETAIL_FOUR_ROWS(X, int, SIGNED)        \
    WARPLOG_DETAIL_FOUR_ROWS(X, uint, UNSIGNED)     \
    WARPLOG_DETAIL_FOUR_ROWS(X, float, FLOAT)       \
    WARPLOG_DETAIL_SIX_ROWS(X, long, SIGNED)        \
    WARPLOG_DETAIL_SIX_ROWS(X, ulong, UNSIGNED)     \
    WARPLOG_DETAIL_SIX_ROWS(X, longlong, SIGNED)    \
    WARPLOG_DETAIL_SIX_ROWS(X, ulonglong, UNSIGNED) \
    WARPLOG_DETAIL_SIX_ROWS(X, double, FLOAT)       \
    WARPLOG_DETAIL_ROW(X, dim3, UNSIGNED, 3)

// C sees only the raw forms of these. C++ needs only their names, which spares it their headers.
#ifdef __cplusplus
#define WARPLOG_DETAIL_RAW(type) type
#define WARPLOG_DETAIL_FP8_ROWS(X, form, kind)                                     \
    X(fp8_##form, __nv_fp8_##form, "fp8_" #form, WARPLOG_KIND_FP8_##kind, 1)       \
    X(fp8x2_##form, __nv_fp8x2_##form, "fp8x2_" #form, WARPLOG_KIND_FP8_##kind, 2) \
    X(fp8x4_##form, __nv_fp8x4_##form, "fp8x4_" #form, WARPLOG_KIND_FP8_##kind, 4)
#define WARPLOG_DETAIL_FP4_ROW(X) X(fp4_e2m1, __nv_fp4_e2m1, "fp4_e2m1", WARPLOG_KIND_FP4_E2M1, 1)
#else
#define WARPLOG_DETAIL_RAW(type) type##_raw
#define WARPLOG_DETAIL_FP8_ROWS(X, form, kind)
#define WARPLOG_DETAIL_FP4_ROW(X)
#endif
#define WARPLOG_DETAIL_NARROW_ROWS(X)                                                       \
    X(half, WARPLOG_DETAIL_RAW(__half), "half", WARPLOG_KIND_FLOAT, 1)                      \
    X(half2, WARPLOG_DETAIL_RAW(__half2), "half2", WARPLOG_KIND_FLOAT, 2)                   \
    X(bfloat16, WARPLOG_DETAIL_RAW(__nv_bfloat16), "bfloat16", WARPLOG_KIND_BFLOAT16, 1)    \
    X(bfloat162, WARPLOG_DETAIL_RAW(__nv_bfloat162), "bfloat162", WARPLOG_KIND_BFLOAT16, 2) \
    WARPLOG_DETAIL_FP8_ROWS(X, e4m3, E4M3)                                                  \
    WARPLOG_DETAIL_FP8_ROWS(X, e5m2, E5M2)                                                  \
    WARPLOG_DETAIL_FP8_ROWS(X, e8m0, E8M0)                                                  \
    WARPLOG_DETAIL_FP4_ROW(X)

#else
#define WARPLOG_DETAIL_VECTOR_ROWS(X)
#define WARPLOG_DETAIL_NARROW_ROWS(X)
#endif

#define WARPLOG_DETAIL_DEVICE_ROWS(X) \
    WARPLOG_DETAIL_PLAIN_ROWS(X)      \
    WARPLOG_DETAIL_WIDE_ROWS(X) WARPLOG_DETAIL_VECTOR_ROWS(X) WARPLOG_DETAIL_NARROW_ROWS(X)
#define WARPLOG_DETAIL_TYPE_TABLE(X) WARPLOG_DETAIL_DEVICE_ROWS(X) WARPLOG_DETAIL_HOST_ROWS(X)

// The errors for what cannot be logged. `what` is its text.
#ifdef __cplusplus
#define WARPLOG_DETAIL_NO_ROW(what)                                                            \
    "warplog cannot log " what ": describe a struct with WARPLOG_DESCRIBE, or log its parts, " \
    "or its elements with WARPLOG_ARRAY(pointer, count)"
#else
#define WARPLOG_DETAIL_NO_ROW(what)                                                         \
    "warplog cannot log " what ": describe a struct with WARPLOG_DESCRIBE and log it with " \
    "WARPLOG_STRUCT, or log its parts"
#endif
#define WARPLOG_DETAIL_NO_MEMBER_ROW(what)                                                       \
    "warplog cannot log the member " what ": describe a struct with WARPLOG_DESCRIBE, or leave " \
    "the member out and log it apart"
#define WARPLOG_DETAIL_NO_SIZE(what) \
    "warplog cannot log " what       \
    ", an array of no fixed size: log it with WARPLOG_ARRAY(pointer, count)"
#define WARPLOG_DETAIL_TOO_DEEP(what)                                                             \
    "warplog cannot log " what ": it takes arrays of up to 4 dimensions, so log a slice, or use " \
    "WARPLOG_ARRAY"

#endif
