// Pairs all records of two runs, on several threads, to the same effect as on one.
#ifndef WARPLOG_DIFF_ROUNDS_H
#define WARPLOG_DIFF_ROUNDS_H

#include "alignment.h"

enum { MAX_SHARES = 16 };

// The keys are split into `shares`, each with its own context, which one thread has at a time. A
// side's `has_gaps` is set before any of the other's groups is left. It closes the cursors.
void pair_sides(side *sides, pairing_calls calls, void *const *contexts, size_t shares);

#endif
