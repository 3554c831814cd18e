// Decides what a new bad value is taken to be, and whether it was born where it is seen.
#include "follower.h"

static flow_nature nature_of(const follower *f, const warplog_operand *operand, bool is_born) {
    bool is_output = operand_is_output(operand), has_nan = operand->nan_count;
    if (is_output && !has_nan && has_flag(f, WARPLOG_OPERATION_GIVEN_INF)) return FLOW_CONSTANT;
    bool may_overflow = f->reads_half || !is_born || has_flag(f, WARPLOG_OPERATION_COMPILED);
    if (may_overflow && (has_flag(f, WARPLOG_OPERATION_BACKWARD) ||
                         (!is_born && has_flag(f, WARPLOG_OPERATION_UNSCALES))))
        return FLOW_SCALED;
    bool is_unset = operand->traits & WARPLOG_TRAIT_UNSET &&
                    (operand->role != WARPLOG_WRITTEN || !operand_is_bad(f->op->operands[0]));
    bool may_mask = operand->negative_inf_count == operand->inf_count &&
                    !has_flag(f, WARPLOG_OPERATION_PRODUCT);
    if (!has_nan && (!is_born || f->taken[BAD_INF].to || may_mask))
        return is_unset && operand->negative_inf_count < operand->inf_count ? FLOW_FILLER
                                                                            : FLOW_MASK;
    if (is_unset || (is_output && (f->reads_unset || has_flag(f, WARPLOG_OPERATION_GIVEN_NAN))))
        return FLOW_FILLER;
    return FLOW_FAULT;
}

// The log may begin after an updated tensor's last writer.
static bool was_seen_clean(const follower *f, const view *seen) {
    return seen->operand->role != WARPLOG_UPDATED || !seen->operand->bytes ||
           last_clean(&f->s->process->known, seen, -1).by.call;
}

// The finding that a new value is only another sign of: the slope of what made the loss bad, or
// more of a model that came spoiled.
static trail *same_bug(const follower *f, const warplog_operand *operand, bool is_born) {
    flow *in_loss = flow_of(f->own->in_loss), *inherited = flow_of(f->own->inherited);
    if (is_born && in_loss && in_loss->draft.shown.operation &&
        has_flag(f, WARPLOG_OPERATION_FORWARD_LINE) &&
        are_at_one_line(in_loss->draft.shown.operation, f->op))
        return f->own->in_loss;
    return !is_born && inherited && is_trained(f, operand) ? f->own->inherited : NULL;
}

static void describe(follower *f, flow *own, const view *seen, bad_kind kind, int64_t index,
                     bool is_born) {
    flow_describe(&f->flows, own, f->s, is_born ? WARPLOG_ORIGIN_BORN : WARPLOG_ORIGIN_FIRST_SEEN,
                  seen, kind, index, f->before);
    flow *related = flow_of(is_born ? f->taken[BAD_INF].to : f->own->last_birth);
    if (related && (is_born ? f->taken[BAD_INF].is_shown : !related->is_gone))
        own->draft.shown.related = related->start;
    if (own->nature != FLOW_FAULT) return;
    if (is_born) trail_hold(&f->own->last_birth, &own->listed.is);
    if (!is_born && is_trained(f, seen->operand)) trail_hold(&f->own->inherited, &own->listed.is);
}

attribution start_flow(follower *f, const view *seen, bad_kind kind, int64_t index) {
    bool is_output = operand_is_output(seen->operand), may_be_born = is_output && f->sees_inputs;
    bool is_born = may_be_born && was_seen_clean(f, seen);
    flow_nature nature = nature_of(f, seen->operand, may_be_born);
    trail *known = same_bug(f, seen->operand, is_born);
    if (known && (is_born || nature >= FLOW_SCALED)) return (attribution){known, false, true};
    flow *own = is_output ? f->started : NULL;
    bool is_new = !own || own->nature < nature;
    if (is_new) own = flow_start(&f->flows, f->s, &f->own->trains, nature);
    if (!own) return (attribution){&f->t->unlisted, false, false};
    if (is_new) describe(f, own, seen, kind, index, is_born);
    if (is_output) f->started = own;
    return (attribution){&own->listed.is, true, false};
}
