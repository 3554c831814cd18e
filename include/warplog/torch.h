// warplog.h, with PyTorch's own element types loggable: at::Half, at::BFloat16 and the fp8 types,
// so that `scalar_t` can be logged in any dispatched kernel. It needs none of CUDA's half
// operators, which PyTorch's compiler flags turn off.
#ifndef WARPLOG_TORCH_H
#define WARPLOG_TORCH_H

#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e5m2.h>
#include <c10/util/Half.h>

#include "warplog.h"

namespace warplog::detail {
WARPLOG_DETAIL_ROW_SPECIALISATION(~, c10::Half, "half", WARPLOG_KIND_FLOAT, 1)
WARPLOG_DETAIL_ROW_SPECIALISATION(~, c10::BFloat16, "bfloat16", WARPLOG_KIND_BFLOAT16, 1)
WARPLOG_DETAIL_ROW_SPECIALISATION(~, c10::Float8_e4m3fn, "fp8_e4m3", WARPLOG_KIND_FP8_E4M3, 1)
WARPLOG_DETAIL_ROW_SPECIALISATION(~, c10::Float8_e5m2, "fp8_e5m2", WARPLOG_KIND_FP8_E5M2, 1)
} // namespace warplog::detail

#endif
