// Places where printf compiles as a statement. compiling.c takes this as C and as C++, with OpenMP.
#include <inttypes.h>
#include <warplog/warplog.h>

typedef struct point {
    double x;
} point;
WARPLOG_DESCRIBE(point, x);

#define DEBUG(format, ...) WARPLOG_PRINTF("%s: " format "\n", __func__, __VA_ARGS__)

void in_parallel(point *points, int n) {
#pragma omp parallel for default(none) shared(points, n)
    for (int i = 0; i < n; ++i) {
        WARPLOG_SPAN_BEGIN(lap);
        WARPLOG_PRINTF("%d %g\n", i, points[i].x);
        WARPLOG_ASSERT(i < n, "text", WARPLOG_STRUCT(point, points[i]));
        WARPLOG_SPAN_END(lap, i);
    }
}

inline int in_an_inline_function(int n) {
    WARPLOG_PRINTF("%d\n", n);
    return n;
}

void among_jumps(int64_t n) {
    switch (n) {
    case 1:
        WARPLOG_PRINTF("%" PRId64 "\n", n);
        goto end;
    default:
        DEBUG("%d", 2);
    }
    if (n)
        WARPLOG_PRINTF("");
    else
        WARPLOG_INFO(__func__);
end:
    WARPLOG_PRINTF("end\n");
}

#ifdef __cplusplus

constexpr int clamp(int i, int n) {
    if (i >= n) WARPLOG_PRINTF("%d is past the end\n", i);
    return i < n ? i : n - 1;
}
static_assert(clamp(1, 2) == 1);

template <class T>
struct parallel_template {
    static constexpr const char *event = "constant";
    void run(T n) {
#pragma omp parallel default(none) shared(n)
        WARPLOG_PRINTF("%d\n", n);
        [&](auto other) { WARPLOG_INFO(event, n, other); }(1);
    }
};
template struct parallel_template<int>;

#endif
