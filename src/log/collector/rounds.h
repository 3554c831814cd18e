// When to drain, and how much. A round looks at every ring, has the workers take a share of each
// shard, and settles the file.
#ifndef WARPLOG_COLLECTOR_ROUNDS_H
#define WARPLOG_COLLECTOR_ROUNDS_H

#include "collection.h"

// Runs a round if one is due, and returns how long to sleep before the next call.
int64_t rounds_tick(collection *all);

// Stores all that was reserved before the call. It gives an unfinished frame `patience_ns` to be
// finished, and returns false if one was not.
bool rounds_flush(collection *all, int64_t patience_ns);

// Stores the frames behind the holes of a ring whose writers are gone.
void rounds_sweep(collection *all, collected_ring *ring);

#endif
