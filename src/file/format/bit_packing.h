// The packed form of a column: the differences of its words, in as few bits as each block needs. It
// takes a little more room than zstd where they are noise, and a fraction of the time.
#ifndef WARPLOG_FORMAT_BIT_PACKING_H
#define WARPLOG_FORMAT_BIT_PACKING_H

#include "segment.h"

// There are at least two words. A failure shows in `pool` or `frames`.
void packed_put(warplog_text *pool, warplog_text *frames, const uint32_t *words, size_t count);

// False for unsound input. With no `words` it skips them.
bool packed_get(wlog_input *pool, wlog_input *frames, uint32_t *words, size_t count);

#endif
