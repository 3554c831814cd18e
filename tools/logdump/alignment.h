// One of the two runs that diff reads, and the keys by which their records are paired.
#ifndef LOGDUMP_ALIGNMENT_H
#define LOGDUMP_ALIGNMENT_H

#include "map.h"
#include "operation.h"
#include "source.h"

// Records with one key are paired in the order in which they come. It has no padding.
typedef struct lineage {
    uint32_t rank, identity;
    uint64_t parts[4];
} lineage;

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
    map ordinals; // of launches and of host threads
    const struct ordinal *recent;
    warplog_cursor *cursor;
    warplog_record record; // `group` is NULL at the end
    lineage key;
} side;

// Prepares both sides, whose logs are open, and moves them to their first records.
void align_sides(side sides[2]);
void advance_side(side *run);

// Frees all but the log.
void finish_side(side *run);

#endif
