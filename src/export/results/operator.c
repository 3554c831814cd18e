// What a finding at a PyTorch operator says beside the rest: its tensors, and its outcome.
#include <inttypes.h>

#include "results.h"

enum { INPUTS_PRINTED = 6 };

// A tensor of no dimensions is read as a single element with no stride.
static void put_extents(warplog_text *text, const warplog_operand *of, const char *comma) {
    bool is_scalar =
        of->rank == 1 && operand_elements(of) == 1 && !warplog_operand_dimensions(of)->stride_bytes;
    put(text, "[");
    for (unsigned i = 0; !is_scalar && i < of->rank; ++i)
        put_format(text, "%s%" PRId64, i ? comma : "",
                   (int64_t)warplog_operand_dimensions(of)[i].extent);
    put(text, "]");
}

static bool has_finite(const warplog_operand *of) {
    return of->nan_count + of->inf_count < operand_elements(of);
}

static void add_tensor(detail_lines *lines, const char *before, const warplog_operand *of,
                       bool is_earlier) {
    put_format(&lines->words, "%s%s %s %s ", before, of->name, is_earlier ? "was" : "is", of->type);
    put_extents(&lines->words, of, ", ");
    if (has_finite(of) && of->min == of->max)
        put_format(&lines->words, ", equal to %.5g", of->min);
    else if (has_finite(of))
        put_format(&lines->words, is_earlier ? ", within %.5g to %.5g" : ", from %.5g to %.5g",
                   of->min, of->max);
    if (operand_is_bad(of)) put(&lines->words, has_finite(of) ? " but for " : ", with ");
    put_bad_counts(&lines->words, of);
    end_line(lines);
}

void add_operator(detail_lines *lines, const warplog_finding *found) {
    const warplog_operation *op = found->operation;
    bool is_backward = op->flags & WARPLOG_OPERATION_BACKWARD;
    put_format(&lines->words,
               op->flags & WARPLOG_OPERATION_OPTIMIZER ? "in the %s" : "in the %s pass",
               operator_phase(op));
    if (*op->within) put_format(&lines->words, ", within %s", op->within);
    if (is_backward && op->flags & WARPLOG_OPERATION_FORWARD_LINE)
        put(&lines->words, "; the line is that of the forward call");
    end_line(lines);
    if (op->flags & WARPLOG_OPERATION_COMPILED)
        put(&lines->words, "python -m warplog --eager looks inside a compiled region");
    end_line(lines);
    add_tensor(lines, "", found->operand, false);
    for (size_t i = 0; i < found->input_count && i < INPUTS_PRINTED; ++i)
        add_tensor(lines, "the input ", found->inputs[i],
                   found->inputs[i]->role == WARPLOG_UPDATED);
    if (found->input_count > INPUTS_PRINTED)
        put_format(&lines->words, "and %zu more inputs", found->input_count - INPUTS_PRINTED);
    end_line(lines);
    if (op->flags & (WARPLOG_OPERATION_GIVEN_NAN | WARPLOG_OPERATION_GIVEN_INF))
        put_format(&lines->words, "it was given %s as a number",
                   op->flags & WARPLOG_OPERATION_GIVEN_NAN ? "a NaN" : "an infinity");
    end_line(lines);
    if (found->origin == WARPLOG_ORIGIN_BORN)
        add_mention(lines, "it read an infinity that began in ", found->related, "");
    else
        add_mention(lines, "a bad value was born earlier in ", found->related,
                    "; whether code that is not traced brought it here is not known");
}

void add_outcome(detail_lines *lines, const warplog_finding *found) {
    static const char *const words[] = {
        [WARPLOG_OUTCOME_LEFT] = "it was not seen to reach the loss or the weights, nor to vanish",
        [WARPLOG_OUTCOME_SKIPPED] =
            "the gradient scaler skipped the step, and has taken none since",
        [WARPLOG_OUTCOME_GRADIENTS] = "it reached the gradients",
        [WARPLOG_OUTCOME_LOSS] = "it reached the loss",
        [WARPLOG_OUTCOME_WEIGHTS] = "it reached the weights"};
    if (!words[found->outcome]) return;
    bool has_both = found->outcome == WARPLOG_OUTCOME_WEIGHTS && found->reached_loss.call;
    put(&lines->words,
        has_both ? "it reached the loss, and then the weights" : words[found->outcome]);
    if (found->weight) put_format(&lines->words, ", starting with %s", found->weight);
    if (found->is_merged) put(&lines->words, ", mixed with another finding's values");
    end_line(lines);
}

static void put_tensor_members(warplog_text *text, const warplog_operand *of) {
    put_member(text, "type", of->type);
    put_key(text, "shape", "");
    put_extents(text, of, ",");
    if (!has_finite(of)) return;
    put_member(text, "min", of->min);
    put_member(text, "max", of->max);
}

void put_operator_members(warplog_text *text, const warplog_finding *found) {
    uint64_t along[WARPLOG_MAX_DIMENSIONS];
    put_tensor_members(text, found->operand);
    put_key(text, "element", "[");
    for (size_t i = 0, count = split_index(found->operand, found->index, along); i < count; ++i)
        put_format(text, "%s%" PRIu64, i ? "," : "", along[i]);
    put(text, "]");
    put_key(text, "inputs", "[");
    for (size_t i = 0; i < found->input_count; ++i) {
        put_item(text, "{");
        put_member(text, "name", found->inputs[i]->name);
        put_tensor_members(text, found->inputs[i]);
        put_member(text, "nan_count", (uint64_t)found->inputs[i]->nan_count);
        put_member(text, "inf_count", (uint64_t)found->inputs[i]->inf_count);
        put(text, "}");
    }
    put(text, "]");
}

void put_outcome_members(warplog_text *text, const warplog_finding *found) {
    static const char *const names[] = {NULL,        "vanished", "left",   "skipped",
                                        "gradients", "loss",     "weights"};
    put_member(text, "outcome", names[found->outcome]);
    put_member(text, "weight", found->weight);
    if (found->is_merged) put_member(text, "merged", found->is_merged);
    put_mention_member(text, "related", found->related, NULL);
    put_mention_member(text, "reached_loss", found->reached_loss, NULL);
    put_mention_member(text, "reached_weights", found->reached_weights, NULL);
}
