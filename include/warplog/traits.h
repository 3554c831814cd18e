// What warplog knows of a type. All but the descriptors are constant expressions, and agree in C,
// C++ and device code. Arrays can have up to four dimensions.
//
//   T             ALIGNOF  ESIZE  DIMEN  SIZEOF  SCALAR
//   float[2][3]   4        4      6      24      float
//   float4        16       16     1      16      float4
//   int *         8        8      1      8       int *
//   void          0        0      0      0       void     (the absent value)
#ifndef WARPLOG_TRAITS_H
#define WARPLOG_TRAITS_H

#ifdef __cplusplus
#include "detail/types_cpp.h"
#else
#include "detail/types_c.h"
#endif

#define WARPLOG_ALIGNOF(...) WARPLOG_DETAIL_ALIGNOF(__VA_ARGS__)
#define WARPLOG_ESIZE(...) WARPLOG_DETAIL_ESIZE(__VA_ARGS__)
#define WARPLOG_DIMEN(...) WARPLOG_DETAIL_DIMEN(__VA_ARGS__)
#define WARPLOG_SIZEOF(...) WARPLOG_DETAIL_SIZEOF(__VA_ARGS__)
#define WARPLOG_SCALAR(...) WARPLOG_DETAIL_SCALAR(__VA_ARGS__)
#define WARPLOG_ISPTR(...) WARPLOG_DETAIL_ISPTR(__VA_ARGS__)
#define WARPLOG_ISARRAY(...) WARPLOG_DETAIL_ISARRAY(__VA_ARGS__)
#define WARPLOG_ISUNSPEC(...) WARPLOG_DETAIL_ISUNSPEC(__VA_ARGS__)

// In a host function, a `const warplog_field *` (descriptor.h) for a loggable type, or for a struct
// that WARPLOG_DESCRIBE has described. warplog_format_type writes one as text.
#define WARPLOG_DESCRIPTOR(...) WARPLOG_DETAIL_DESCRIPTOR(__VA_ARGS__)
#define WARPLOG_STRUCT_DESCRIPTOR(type) WARPLOG_DETAIL_STRUCT_DESCRIPTOR(type)

#endif
