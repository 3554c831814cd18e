// The sites of library_sites.h, compiled as C++ and as CUDA.
#ifndef WARPLOG_TESTS_LIBRARY_TYPES_H
#define WARPLOG_TESTS_LIBRARY_TYPES_H

#include <stdbool.h>
#include <warplog/warplog.h>

WARPLOG_BEGIN_C

// What the compiler's libraries have.
extern const bool has_span, has_fp4, has_thrust;

void log_library_samples(bool on_gpu);

WARPLOG_END_C

#endif
