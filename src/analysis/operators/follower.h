// What is known of each process's operators so far, and of the one at hand.
#ifndef WARPLOG_ANALYSIS_FOLLOWER_H
#define WARPLOG_ANALYSIS_FOLLOWER_H

#include "flows.h"

typedef struct process_operators {
    training trains;
    trail *last_birth;    // of a fault
    trail *in_loss;       // what the latest loss held
    trail *inherited;     // the first that was already in the weights or the optimizer's state
    region_set in_flight; // memory that a collective or a copy writes unseen
} process_operators;

typedef struct operator_follower {
    flow_set flows;
    process_operators *processes; // by file
    map looks;
    region_list near;
    trail *sent[BAD_KINDS]; // the latest that went into a collective or such a copy, in any rank

    // Of the operator at hand.
    tracker *t;
    step *s;
    const warplog_operation *op, *before;
    process_operators *own;
    ARRAY_OF(attribution) met;
    attribution taken[BAD_KINDS]; // the strongest of each kind
    trail *made;                  // the strongest in its outputs
    flow *started;
    bool sees_inputs, reads_unset, reads_positive_inf, reads_half, puts_out_inf;
} follower;

static inline bool has_flag(const follower *f, uint32_t flag) {
    return f->op->flags & flag;
}

static inline bool is_trained(const follower *f, const warplog_operand *operand) {
    return operand->traits & WARPLOG_TRAIT_NAMED || has_flag(f, WARPLOG_OPERATION_OPTIMIZER);
}

// In starts.c. For values that nothing explains. All that one operator makes is one flow, which its
// worst output describes.
attribution start_flow(follower *f, const view *seen, bad_kind kind, int64_t index);

#endif
