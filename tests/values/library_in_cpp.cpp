// The sites of library_sites.h, with the standard library.
#include <complex>
#include <tuple>
#if __cplusplus >= 202002L && __has_include(<span>)
#include <span>
#define HAS_SPAN 1
#else
#define HAS_SPAN 0
#endif

#define HAS_FP4 0
#define SITES
namespace lib = std;
#include "library_sites.h"

const bool has_span = HAS_SPAN, has_fp4 = false, has_thrust = false;

void log_library_samples(bool) {
    log_everything(3);
    WARPLOG_INFO("host", WARPLOG_AS(wide, 0.1L), WARPLOG_AS(tuple, std::make_tuple(1, 0.1L)));
}
