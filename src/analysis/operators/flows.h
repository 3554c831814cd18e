// A flow is the bad values that one run of an operator made or first met, and all that is made of
// them. A healthy training run has thousands, so each is judged once no memory holds it, and a
// place in the source keeps only the one that stands for its finding.
#ifndef WARPLOG_ANALYSIS_FLOWS_H
#define WARPLOG_ANALYSIS_FLOWS_H

#include "analysis/check/tracker.h"

// What a flow is taken to be unless it does harm. Where several meet, the later ones count for
// more.
typedef enum flow_nature {
    FLOW_CONSTANT = 1, // an infinity that the program gave as a number
    FLOW_MASK,         // -Inf alone, or an infinity from outside
    FLOW_FILLER,       // it may be left over in memory, or is a NaN that was given as a number
    FLOW_SCALED,       // it may be the overflow of a scaled gradient
    FLOW_FAULT
} flow_nature;

// How one process trains.
typedef struct training {
    uint64_t taken_steps, skipped_steps, skipped_in_a_row; // by its gradient scaler
    bool will_skip;
    uint64_t weights_written_at; // the tracker's step
} training;

typedef struct flow {
    listed_trail listed;
    finding draft;
    arena memory;
    struct flow_place *place;
    const training *of;
    flow_nature nature;
    warplog_mention start;
    uint64_t call, started_at;
    uint32_t rank;
    bool is_scaled;
    bool is_gone;       // the last operator to read it put out nothing bad
    bool is_internal;   // it vanished within the call that made it, into PyTorch or a package
    bool is_computed;   // something was computed from it
    bool is_duplicate;  // it has turned out to be another flow's, from another device
    bool is_stale;      // its draft is from an earlier pass, whose log is closed
    bool is_settled;    // it has been judged, and lives on only if its place keeps it
    uint64_t caught_in; // from 1: the scaler's steps that were taken, when it skipped this one
    uint64_t skip;      // from 1: which of the skipped steps that was
    ARRAY_OF(struct flow *) merged; // into this one; each is kept alive, and shares its outcome
} flow;

typedef struct flow_set {
    tracker *t;
    ARRAY_OF(flow *) live;
    size_t next_sweep;
    map places;
    uint64_t undecided;
} flow_set;

static inline flow *flow_of(trail *of) {
    return of && of->is_flow ? (flow *)of : NULL;
}

static inline bool are_at_one_line(const warplog_operation *a, const warplog_operation *b) {
    return a->line == b->line && strcmp(a->file, b->file) == 0;
}

void flows_start(flow_set *all, tracker *t);

// NULL after a failure.
flow *flow_start(flow_set *all, const step *s, const training *of, flow_nature nature);

// Makes the step the flow's start, with what it read.
void flow_describe(flow_set *all, flow *own, const step *s, warplog_origin origin, const view *seen,
                   bad_kind kind, int64_t index, const warplog_operation *before);

// How much an origin counts where several meet; 0 for none or an excused one.
int strength_of(trail *of);

// Whether a NaN that an operator makes of these infinities is their doing.
bool explains_nan(trail *of);

// These tell a trail what became of it. `weight` may be NULL.
void trail_vanish(const step *s, trail *of, bool overwritten);
void trail_reach(const step *s, trail *of, warplog_outcome outcome, const char *weight);
void trail_catch(trail *of, const training *by);
void trail_merge(flow_set *all, trail *of, trail *into);

// Says that a flow which was taken to start on one device goes on from a trail on another.
void flow_continue(flow_set *all, trail *of, flow *as);

// Makes `kept` point to a trail, which then stays alive. Either may be NULL.
void trail_hold(trail **kept, trail *of);

// Judges and frees the flows that nothing holds, if enough have gathered.
void flows_sweep(flow_set *all);

void flows_resume(flow_set *all);
void flows_publish(flow_set *all);
void flows_free(flow_set *all);

#endif
