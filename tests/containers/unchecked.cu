// With the check left out, WARPLOG_AT still reads, writes and takes constants.
#define WARPLOG_UNCHECKED
#include "fixture.h"

static __global__ void combine(warplog_view x, warplog_view factor, warplog_view y) {
    int i = threadIdx.x;
    WARPLOG_AT(float, y, i) = WARPLOG_AT(float, factor, i) * WARPLOG_AT(float, x, i);
}

void unchecked_access_is_a_plain_one(void **) {
    buffer x = make("x", WARPLOG_F32, 3, 1, PITCHED), y = make("y", WARPLOG_F32, 3, 1, PACKED);
    combine<<<1, 3>>>(x.view, warplog_constant(2), y.view);
    pull(y);
    for (int i = 0; i < 3; ++i) assert_same(get(y.host, i), 2 * get(x.host, i));
}
