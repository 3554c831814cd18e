// A diff's result as text and JSON.
#include <inttypes.h>
#include <math.h>

#include "results.h"

#include "base/traps.h"

enum { DIFFERENCES_PRINTED = 5 };

static void put_shape(warplog_text *text, const char *before, const warplog_operand *of) {
    put_format(text, "%s%" PRId64 "x%" PRId64, before, (int64_t)of->rows, (int64_t)of->cols);
}

static void put_operands(warplog_text *text, const warplog_operand *a, const warplog_operand *b) {
    bool has_signs = a->negative_inf_count <= a->inf_count && b->negative_inf_count <= b->inf_count;
    const struct {
        const char *name;
        double a, b;
    } measures[] = {
        {"NaN count", (double)a->nan_count, (double)b->nan_count},
        {"Inf count", (double)a->inf_count, (double)b->inf_count},
        {"-Inf count", has_signs ? (double)a->negative_inf_count : 0,
         has_signs ? (double)b->negative_inf_count : 0},
        {"value", operand_elements(a) == 1 ? a->min : 0, operand_elements(a) == 1 ? b->min : 0},
        {"norm", a->norm, b->norm},
        {"max", a->max, b->max},
        {"min", a->min, b->min}};
    put_format(text, ": the %s %s differs, with ", a->role == WARPLOG_READ ? "input" : "output",
               a->name);
    if (a->rows != b->rows || a->cols != b->cols) {
        put_shape(text, "shape ", a);
        put_shape(text, " against ", b);
        return;
    }
    // Sums that differ by this much more than the norms do are no matter of rounding.
    bool is_reordered = fabs(a->weighted_sum - b->weighted_sum) > 1e-3 * a->norm &&
                        fabs(a->norm - b->norm) <= 1e-6 * a->norm && operand_elements(a) > 1 &&
                        a->nan_count == b->nan_count && a->inf_count == b->inf_count;
    for (size_t i = 0; i < COUNT_OF(measures) && !is_reordered; ++i) {
        if (measures[i].a == measures[i].b) continue;
        put_format(text, "%s ", measures[i].name);
        put_double(text, measures[i].a, WARPLOG_STYLE_TEXT);
        put(text, " against ");
        put_double(text, measures[i].b, WARPLOG_STYLE_TEXT);
        return;
    }
    put(text, is_reordered ? "the same norm but other elements, as after a change of order or sign"
                           : "the same range and norm but other bits");
}

static void put_values_apart(warplog_text *text, const warplog_difference *found) {
    put_format(text, ": %s %s", found->values[0].field->name,
               found->shapes_differ ? "has another shape, of length " : "is ");
    for (int run = 0; run < 2; ++run) {
        warplog_value value = found->values[run];
        if (run) put(text, " against ");
        if (found->shapes_differ)
            put_format(text, warplog_value_is_null(value) ? "null" : "%" PRIu64, value.true_count);
        else
            warplog_append_value(text, value, WARPLOG_STYLE_TEXT);
    }
}

// That were all compared.
static bool has_inputs(const warplog_operation *op) {
    if (!op) return false;
    bool is_traced = op->flags & WARPLOG_OPERATION_TRACED;
    if ((is_traced || is_operator(op)) &&
        op->flags & (WARPLOG_OPERATION_HAS_BEFORE | WARPLOG_OPERATION_OPAQUE))
        return false;
    EACH_OPERAND_OF (each, op) {
        if (each->traits & (WARPLOG_TRAIT_UNSEEN | WARPLOG_TRAIT_UNSET) ||
            (is_operator(op) && each->role == WARPLOG_UPDATED) ||
            (is_traced && operand_is_unchanged(each)))
            return false;
    }
    return op->operand_count > 1 && op->operands[1]->role == WARPLOG_READ;
}

static void put_difference_message(warplog_text *text, const warplog_difference *found) {
    const char *run = found->run ? "second" : "first";
    const warplog_record *record = found->records[found->run];
    if (found->operations[found->run]) {
        put_mention(text, "", mention_of(found->operations[found->run]), "");
    } else if (record) {
        code_place place = site_place(record->batch->site);
        put_format(text, "event %s", record->batch->site->event);
        put_place(text, place.file, place.line);
    }
    if (found->operands[0]) put_operands(text, found->operands[0], found->operands[1]);
    switch (found->kind) {
    case WARPLOG_DIFFERENT_OPERATION:
        put_mention(text, ": the second run has ", mention_of(found->operations[1]), "");
        break;
    case WARPLOG_DIFFERENT_OUTPUT:
        if (found->input) put_format(text, "; so does the input %s", found->input->name);
        if (!found->input && has_inputs(found->operations[0]) && has_inputs(found->operations[1]))
            put(text, found->operations[0] && is_operator(found->operations[0])
                          ? "; the input tensors agree"
                          : "; the inputs agree");
        break;
    case WARPLOG_DIFFERENT_INPUT:
        put(text, ", though the output agrees");
        break;
    case WARPLOG_DIFFERENT_VALUE:
        put_values_apart(text, found);
        break;
    case WARPLOG_DIFFERENT_SITE:
        put(text, ": the second run is");
        put_place(text, found->records[1]->batch->site->file, found->records[1]->batch->site->line);
        break;
    case WARPLOG_DIFFERENT_MISSING:
        put_format(text, ": only the %s run has it", run);
        break;
    case WARPLOG_DIFFERENT_ENDING:
        put_format(text, "only the %s run crashed or failed: %s", run, found->ending);
    }
}

static void put_diff_text(warplog_text *text, const warplog_diff_result *result,
                          warplog_text *words) {
    for (size_t i = 0; i < result->difference_count && i < DIFFERENCES_PRINTED; ++i) {
        const warplog_difference *found = result->differences[i];
        put(words, i ? "later: " : "first: ");
        put_difference_message(words, found);
        put_escaped(text, words, WARPLOG_STYLE_BARE);
        if (found->records[found->run]) {
            put(text, "\n    at ");
            put_origin(words, result->sources[found->run]->reader, found->records[found->run]);
            put_escaped(text, words, WARPLOG_STYLE_BARE);
        }
        put_format(text, found->count > 1 ? "; %" PRIu64 " times in all\n" : "\n", found->count);
    }
    put_format(text, result->places ? "\nThe runs differ at %zu place%s" : "No difference",
               result->places, plural(result->places));
    put_format(text, " in %" PRIu64 " pair%s of records%s.\n", result->compared,
               plural(result->compared), result->gap_count ? ", but the logs are not whole" : "");
    if (result->without_sums)
        put_format(text,
                   "Compared only by range and norm: %" PRIu64 " operand%s. A log of release 0.1 "
                   "lacks the weighted sums that show a change of order or sign.\n",
                   result->without_sums, plural(result->without_sums));
    if (result->unpaired)
        put_format(
            text, "Not compared: %" PRIu64 " record%s whose twins the other log may have missed.\n",
            result->unpaired, plural(result->unpaired));
    put_gaps(text, result->gaps, result->gap_count, WARPLOG_FORMAT_TEXT);
}

static void put_operand_json(warplog_text *text, const char *key, const warplog_operand *of) {
    put_key(text, key, "{");
    put_member(text, "rows", of->rows);
    put_member(text, "cols", of->cols);
    put_member(text, "nan_count", (uint64_t)of->nan_count);
    put_member(text, "inf_count", (uint64_t)of->inf_count);
    put_member(text, "digest", (uint64_t)of->digest);
    put_member(text, "min", of->min);
    put_member(text, "max", of->max);
    put_member(text, "norm", of->norm);
    put(text, "}");
}

static void put_difference_members(warplog_text *text, const warplog_difference *found) {
    static const char *const runs[] = {"a", "b"};
    const warplog_site *site = found->records[found->run]->batch->site;
    if (found->operations[found->run]) {
        put_mention_members(text, mention_of(found->operations[found->run]));
    } else {
        put_member(text, "event", site->event);
        put_member(text, "file", site_place(site).file);
        put_member(text, "line", site_place(site).line);
    }
    const warplog_operation *op = found->operations[found->run];
    if (op && op->flags & WARPLOG_OPERATION_TRACED) {
        put_member(text, "kernel", op->name);
        put_member(text, "stream", op->stream);
    }
    if (found->operands[0]) put_member(text, "operand", found->operands[0]->name);
    if (found->values[0].field) put_member(text, "field", found->values[0].field->name);
    for (int run = 0; run < 2; ++run) {
        if (found->operands[run]) put_operand_json(text, runs[run], found->operands[run]);
        if (!found->shapes_differ) put_member(text, runs[run], found->values[run]);
    }
    if (found->input) put_member(text, "input", found->input->name);
    if (found->kind == WARPLOG_DIFFERENT_MISSING) put_member(text, "only_in", runs[found->run]);
}

static void put_diff_json(warplog_text *text, const warplog_diff_result *result,
                          warplog_text *words) {
    static const char *const kinds[] = {"",     "operation", "output", "value",
                                        "site", "missing",   "ending", "input"};
    line_format lines[] = {start_quoting(result->sources[0], WARPLOG_FORMAT_JSON),
                           start_quoting(result->sources[1], WARPLOG_FORMAT_JSON)};
    put(text, "{\"differences\":[");
    for (size_t i = 0; i < result->difference_count; ++i) {
        const warplog_difference *found = result->differences[i];
        put_item(text, "{");
        put_member(text, "kind", kinds[found->kind]);
        put_key(text, "message", "");
        put_difference_message(words, found);
        put_escaped(text, words, WARPLOG_STYLE_JSON);
        put_member(text, "count", found->count);
        if (found->records[found->run]) {
            put_group_scopes(text, found->records[found->run]->group, true);
            put_key(text, "record", "");
            put_record_line(text, &lines[found->run], found->records[found->run]);
            put_difference_members(text, found);
        }
        put(text, "}");
    }
    put(text, "]");
    put_member(text, "places", result->places);
    put_member(text, "compared", result->compared);
    put_member(text, "unpaired", result->unpaired);
    put_member(text, "without_sums", result->without_sums);
    put_gaps(text, result->gaps, result->gap_count, WARPLOG_FORMAT_JSON);
    put(text, "}\n");
    free_lines(&lines[0]);
    free_lines(&lines[1]);
}

void warplog_append_diff(warplog_text *text, const warplog_diff_result *result,
                         warplog_format format) {
    HOLD_TRAPS;
    warplog_text words = {0};
    (format == WARPLOG_FORMAT_JSON ? put_diff_json : put_diff_text)(text, result, &words);
    text_free(&words);
}
