// One of the two runs that diff reads, and the keys by which their records are paired.
#ifndef LOGDUMP_ALIGNMENT_H
#define LOGDUMP_ALIGNMENT_H

#include "operation.h"
#include "pairing.h"
#include "source.h"

typedef struct aligned_site {
    uint32_t identity; // from 1, and the same in both runs; it survives edits that move lines
    const char *const *key_fields; // of the containers' records, which belong to no thread
    uint64_t ignored;              // fields that are not compared
    bool is_in_other_run;          // at the same file and line
} aligned_site;

typedef struct side {
    source log;
    operation_layout **layouts;
    aligned_site *sites;
    map ordinals;   // of launches, host threads and contexts
    bool renumbers; // contexts and their operations count from the log's first
    const struct ordinal *recent;
    warplog_cursor *cursor;
    const warplog_group *const *groups;
    size_t groups_left;
} side;

// Prepares both sides, whose logs are open.
void align_sides(side sides[2]);

// Offers the side's next group, or notes its end.
void advance_side(side *run, int number, pairing *p);

// Frees all but the log.
void finish_side(side *run);

#endif
