// Following NaNs and infinities through a log's operations, in time order. follow.c decides whose
// each bad value is, and trails.c keeps the findings.
#ifndef WARPLOG_CHECK_TRACKER_H
#define WARPLOG_CHECK_TRACKER_H

#include "check.h"
#include "sightings.h"

enum { MOST_TRAILS = 1000 };

// What one file's operations have left behind.
typedef struct process_state {
    sightings known;
    warplog_mention previous;   // if it saw nothing wrong
    trail *latest[BAD_KINDS];   // of the previous operation's outputs and watched operands
    trail *returned[BAD_KINDS]; // of the latest result that went to a host variable
} process_state;

typedef struct tracker {
    checker *c;
    process_state *processes; // by file
    map calls, call_counts, trails, trail_ranks;
    trail excused, unlisted;
    uint64_t steps;
    bool has_all;          // the log lacks no operation
    bool counts_all;       // nor do the filters leave any out, so each run of a call has its number
    bool sees_each_launch; // the same, of a traced log, whose start may have been discarded
} tracker;

// The operation at hand.
typedef struct step {
    const warplog_record *record;
    const operation *op;
    process_state *process;
    warplog_mention self;
    uint64_t occurrence;
} step;

// A trail whose finding lists the operations that it meets.
typedef struct listed_trail {
    trail is;
    arena *memory;             // of what its finding points to
    uint64_t start;            // its call_key
    warplog_mention *lists[2]; // of `seen`, and of `spread`
    uint64_t mentioned_at;     // the tracker's step
    struct listed_trail *next; // that starts in the same launch
} listed_trail;

void trails_start(tracker *t);

// The operand's first value of a kind, with what the record says of it.
bad_element first_element(const operation *op, const warplog_operand *operand, bad_kind kind);

// Makes the step the start of a trail's finding.
void describe_start(tracker *t, const step *s, listed_trail *of, warplog_origin origin,
                    const view *seen, bad_kind kind, bad_element element);

// Counts a repeat in a rank.
void count_rank(tracker *t, const void *identity, warplog_finding *shown, uint32_t rank);

// Fills in a step's `self` and `occurrence`.
bool identify_step(tracker *t, step *s);

// Starts a finding, or counts a repeat of one. `element.index` may be -1. Never NULL.
trail *start_trail(tracker *t, const step *s, warplog_origin origin, const view *seen,
                   bad_kind kind, bad_element element);

// Whether this is where a trail starts, in another run of the call. If so it counts the repeat.
bool repeats_trail(tracker *t, const step *s, const trail *of, const warplog_operand *operand);

// Lists the operation as one that spread the trail's values or, unless it did, that saw some.
void mention_step(tracker *t, const step *s, trail *of, bool has_spread);
void mention_nan(const step *s, trail *of);
void mention_vanishing(const step *s, trail *of, bool overwritten);

// Tells the findings in a graph which of its replays they are from.
void number_replays(tracker *t);

// Takes back the findings of uploads that were all NaN, and were written over unread.
void withdraw_fills(tracker *t);

void trails_free(tracker *t);

#endif
