// Checking a private copy of a frame. Nothing in a ring is trusted: it may be stale, half-written,
// or overwritten by the very bug that is being chased.
#ifndef WARPLOG_COLLECTOR_FRAME_H
#define WARPLOG_COLLECTOR_FRAME_H

#include "file/format/notes.h"
#include "sites/site.h"

typedef enum frame_verdict {
    FRAME_WHOLE,
    FRAME_CUT,   // it may be whole, but runs past the bytes at hand
    FRAME_ABSENT // not written, or not yet all of it
} frame_verdict;

// `stamp` is the one that a frame at this position would have.
frame_verdict frame_check(const warplog_frame_header *frame, size_t bytes, uint32_t stamp);

// Whether a whole frame has the layout of `site`. The functions below need that.
bool frame_fits(const warplog_frame_header *frame, const collected_site *site);

// Zeroes what the program never meant to log: padding, and what follows the end of a text.
void frame_scrub(warplog_frame_header *frame, const collected_site *site);

bool frame_has_non_finite(warplog_frame_header *frame, const collected_site *site);

// Reads one of the log's own notes, but for its time and device. False if it is none.
bool frame_read_note(const warplog_frame_header *frame, const collected_site *site, log_note *note,
                     char texts[WARPLOG_SPILL_MAX_BYTES + 2]);

#endif
