// One of the two runs that diff reads, and the keys by which their records are paired.
#ifndef WARPLOG_DIFF_ALIGNMENT_H
#define WARPLOG_DIFF_ALIGNMENT_H

#include "analysis/operation.h"
#include "pairing.h"

enum { KEY_FIELDS = 3 };

typedef struct aligned_site {
    uint32_t identity; // from 1, and the same in both runs; it survives edits that move lines
    // A library's records belong to no thread. They are keyed by these fields, or -1: the context,
    // the sequence, and what tells one operation's records apart.
    int key_fields[KEY_FIELDS];
    uint64_t ignored;     // fields that are not compared
    int flags_field;      // of an operation, or -1
    bool is_left_out;     // its records only keep the tracer's books
    bool is_in_other_run; // at the same file and line
} aligned_site;

static inline bool is_keyed(const aligned_site *site) {
    return site->key_fields[0] >= 0;
}

typedef struct side {
    warplog_source *log;
    const operation_layout **layouts;
    aligned_site *sites;
    map ordinals;   // of launches, host threads and contexts
    bool renumbers; // contexts and their operations count from the log's first
    bool has_ranks; // two single files are compared whatever their ranks
    bool has_gaps;  // known once its cursor has ended
    warplog_cursor *cursor;
} side;

// Prepares both sides, which have only their logs, and opens their cursors unless a log fails.
void align_sides(side *sides, arena *memory);

// Each thread has its own, which starts with no `recent`.
typedef struct key_finder {
    const side *run;
    void (*take)(void *context, const pairing_key *key, const warplog_group *group);
    void *context;
    const struct ordinal *recent;
} key_finder;

// Hands over the group with its key, or each of its records that is compared with its own.
void find_keys(key_finder *finder, const warplog_group *group);

#endif
