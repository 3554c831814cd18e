// Kernels that log from awkward places. Each function launches, and none waits.
#ifndef WARPLOG_TESTS_ANYWHERE_KERNELS_H
#define WARPLOG_TESTS_ANYWHERE_KERNELS_H

#include <warplog/warplog.h>

WARPLOG_BEGIN_C

// A 3x2x2 grid of 5x3x3 blocks logs "place": its blockIdx, its threadIdx, and `n`, its number in
// the grid. Then, in a loop that diverges, "turn": `n` and each turn below n % 4.
void launch_places(void);

// 100 threads log "ragged": the first n * n % 700 of a counting array, and text of n % 5 bytes.
void launch_ragged(void);

// One record each of "template" (twice), "lambda" (10 times), "both" (from host and device),
// "alias" and "unset".
void launch_languages(void);

// One record of "tick".
void launch_tick(void *stream);

// One record of "linked" from each of two units that -rdc joins.
void launch_linked(void);

// In the library that is loaded late: "late", and what launch_linked logs if it is built with -rdc.
WARPLOG_API void launch_late(void);

WARPLOG_END_C

#endif
