// Operations as text.
#include "operation_text.h"

#include <ctype.h>
#include <inttypes.h>

#include "analysis/trace/launches.h"
#include "base/json.h"
#include "query/record_text.h"

enum { NAMES_SHOWN = 6 };

// An operand that is updated stands on both sides, once on each. It gives how many there are.
static size_t put_names(warplog_text *text, const warplog_operation *of, bool outputs) {
    const char *shown[NAMES_SHOWN];
    size_t count = 0;
    for (size_t i = 0; i < of->operand_count; ++i) {
        const warplog_operand *each = of->operands[i];
        bool is_left_out = each->role != WARPLOG_UPDATED && operand_is_output(each) != outputs;
        for (size_t k = 0; each->role == WARPLOG_UPDATED && k < count && k < NAMES_SHOWN; ++k)
            is_left_out |= !strcmp(shown[k], each->name);
        if (is_left_out || count++ >= NAMES_SHOWN) continue;
        shown[count - 1] = each->name;
        put_format(text, "%s%s", count > 1 ? ", " : "", each->name);
    }
    if (count > NAMES_SHOWN) put_format(text, " and %zu more", count - NAMES_SHOWN);
    return count;
}

static void put_formula(warplog_text *text, const warplog_operation *of) {
    bool has_outputs = put_names(text, of, true);
    put_format(text, "%s%s(", has_outputs ? " = " : "", of->name);
    put_names(text, of, false);
    put(text, ")");
}

static void put_traced(warplog_text *text, const warplog_operation *of, uint64_t sequence) {
    bool is_copy = of->operands[0]->role == WARPLOG_WRITTEN;
    if (of->flags & WARPLOG_OPERATION_CAPTURED)
        put_format(text, "%s %" PRIu64 " of a graph", is_copy ? "copy" : "node", sequence);
    else
        put_format(text, "%s %" PRIu64 " on stream %" PRIu64, is_copy ? "copy" : "launch", sequence,
                   of->stream);
    if (!is_copy) put_format(text, ", %s", of->name);
}

static void put_shape(warplog_text *text, const warplog_record *record, const char *field) {
    uint32_t shape[3];
    launch_read_shape(record, field, shape);
    put_format(text,
               shape[2] > 1   ? "(%u, %u, %u)"
               : shape[1] > 1 ? "(%u, %u)"
                              : "%u",
               shape[0], shape[1], shape[2]);
}

void put_launch_shape(warplog_text *text, const warplog_record *record) {
    put(text, "<<<");
    put_shape(text, record, "grid");
    put(text, ", ");
    put_shape(text, record, "block");
    if (field_integer(record, "shared_bytes")) put_form(text, ", {shared_bytes}", record);
    put_form(text, ">>>({arguments})", record);
}

bool site_has_summary(const warplog_site *site) {
    return site_is_tracers(site, "launch") || site_is_tracers(site, "copy");
}

void put_tracer_summary(warplog_text *text, const warplog_record *record) {
    put_form(text, " {sequence} on stream {stream}: ", record);
    bool is_graph = field_integer(record, "replay");
    if (site_is_tracers(record->batch->site, "copy")) {
        put_form(text, "{bytes} bytes from the {from} to the {to}, {destination}", record);
    } else if (is_graph) {
        put_form(text,
                 field_integer(record, "graph") ? "graph {graph}, replay {replay}" : "a graph",
                 record);
    } else {
        put_form(text, "{name}", record);
        put_launch_shape(text, record);
    }
    if (!is_graph && field_integer(record, "graph"))
        put_form(text, ", captured in graph {graph}", record);
}

static void put_traced_summary(warplog_text *text, const warplog_operation *op) {
    put(text, op->flags & WARPLOG_OPERATION_BEFORE ? " before " : " after ");
    put_traced(text, op, op->sequence);
    for (size_t i = 0; i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        if (!operand_is_floating(each) || operand_is_unchanged(each)) continue;
        put_format(text, "; %s: min=%.4g max=%.4g", each->name, each->min, each->max);
        if (operand_is_bad(each))
            put_format(text, " nan=%" PRIu64 " inf=%" PRIu64 " first=%" PRId64,
                       (uint64_t)each->nan_count, (uint64_t)each->inf_count,
                       (int64_t)each->first_bad);
    }
}

const char *operator_phase(const warplog_operation *of) {
    return of->flags & WARPLOG_OPERATION_BACKWARD    ? "backward"
           : of->flags & WARPLOG_OPERATION_OPTIMIZER ? "optimizer"
                                                     : "forward";
}

static void put_operator(warplog_text *text, const warplog_operation *of) {
    put(text, of->name);
    if (*of->node) put_format(text, " of %s", of->node);
    if (*of->module)
        put_format(text, isdigit((unsigned char)*of->module) ? ", in module %s" : ", in %s",
                   of->module);
    if (*of->file) put_format(text, ", at %s:%u", base_name(of->file), of->line);
}

void put_mention(warplog_text *text, const char *before, warplog_mention of, const char *after) {
    if (is_operator(of.call)) {
        put(text, before);
        put_operator(text, of.call);
        put(text, after);
        return;
    }
    if (of.call->flags & WARPLOG_OPERATION_TRACED) {
        put(text, before);
        put_traced(text, of.call, of.sequence);
        put(text, after);
        return;
    }
    put_format(text, "%soperation %" PRIu64, before, of.sequence);
    if (of.call->context > 1) put_format(text, " of context %" PRIu64, of.call->context);
    put(text, ", ");
    put_formula(text, of.call);
    if (*of.call->file) put_format(text, ", at %s:%u", base_name(of.call->file), of.call->line);
    put(text, after);
}

void put_mention_members(warplog_text *text, warplog_mention of) {
    put_member(text, "op", of.call->name);
    put_member(text, "context", of.call->context);
    put_member(text, "sequence", of.sequence);
    if (of.call->flags & WARPLOG_OPERATION_TRACED) return;
    put_member(text, "file", of.call->file);
    put_member(text, "line", of.call->line);
    if (!is_operator(of.call)) return;
    put_member(text, "module", of.call->module);
    put_member(text, "phase", operator_phase(of.call));
    if (*of.call->node) put_member(text, "node", of.call->node);
    if (*of.call->within) put_member(text, "within", of.call->within);
}

void put_operation_summary(warplog_text *text, const warplog_operation *op) {
    if (op->flags & WARPLOG_OPERATION_TRACED) {
        put_traced_summary(text, op);
        return;
    }
    const warplog_operand *out = op->operands[0];
    put_format(text, " %" PRIu64 ": ", op->sequence);
    put_formula(text, op);
    if (op->flags & WARPLOG_OPERATION_BEFORE) put(text, ", before it ran");
    if (is_operator(op) && (operand_is_unseen(out) || !operand_is_floating(out)))
        put(text, operand_is_unseen(out) ? "  not scanned" : "");
    else if (operand_elements(out) == 1 && !operand_is_bad(out))
        put_format(text, "  value=%.6g", out->min);
    else
        put_format(text, "  min=%.4g max=%.4g norm=%.4g", out->min, out->max, out->norm);
    for (size_t i = 0; i < op->operand_count; ++i) {
        const warplog_operand *each = op->operands[i];
        if (operand_is_bad(each))
            put_format(text, "  %s %s: nan=%" PRIu64 " inf=%" PRIu64 " first=%" PRId64,
                       each->role == WARPLOG_READ ? "input" : "output", each->name,
                       (uint64_t)each->nan_count, (uint64_t)each->inf_count,
                       (int64_t)each->first_bad);
    }
    if (is_operator(op))
        put_format(text, "  %s%s%s", operator_phase(op), *op->module ? " in " : "", op->module);
    if (*op->file) put_format(text, "  (%s:%u)", base_name(op->file), op->line);
}
