// Compares the records that have been paired, and folds their differences by place.
#ifndef WARPLOG_DIFF_TALLY_H
#define WARPLOG_DIFF_TALLY_H

#include "alignment.h"
#include "analysis/gaps.h"
#include "compare.h"

typedef struct difference {
    warplog_difference shown;
    warplog_record records[2]; // copies, of the first
    bool by_occurrence;        // the two records were paired by counting
    record_order when;
    int64_t near_ns;
} difference;

// Of some of the records. Tallies add up to the same, however the records are shared among them.
typedef struct tally {
    const side *sides;
    warplog_source *log; // the first run's, which takes the failures of both
    comparer by;
    arena scratch;
    map differences;
    gap_list gaps;
    uint64_t compared, unpaired;
    char apart[CACHE_LINE_BYTES]; // from the next thread's
} tally;

// `memory` is for the gaps' texts, and may be NULL where none will be added.
tally tally_of(const side *sides, warplog_diff_options within, arena *memory);
void tally_free(tally *t);

// A pairing's calls.
void tally_pair(void *context, const warplog_group *first, const warplog_group *second);
void tally_unpaired(void *context, int run, const warplog_group *alone, int64_t near_ns);

// Afterwards `other` is only good for freeing.
void tally_add(tally *t, tally *other);

// Fills in `found`, which has the records.
void tally_explain(tally *t, warplog_difference *found, arena *memory);

#endif
