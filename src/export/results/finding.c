// A finding in words.
#include <inttypes.h>
#include <math.h>

#include "results.h"

const char *finding_kind_name(const warplog_finding *found) {
    static const char *const names[] = {"not_finite", "out_of_bounds", "bad_structure", "error",
                                        "solver",     "crash",         "hang"};
    return names[found->kind];
}

// ---- The message ----

const char *value_word(const warplog_finding *found) {
    return isnan(found->value) ? "NaN" : found->value < 0 ? "-Inf" : "Inf";
}

size_t split_index(const warplog_operand *of, int64_t index, uint64_t *along) {
    const warplog_dimension *dimensions = warplog_operand_dimensions(of);
    uint64_t step = operand_elements(of);
    size_t count = 0;
    for (; index >= 0 && operand_elements(of) > 1 && count < of->rank; ++count) {
        uint64_t extent = (uint64_t)dimensions[count].extent;
        if (!extent || !(step /= extent)) break;
        along[count] = (uint64_t)index / step % extent;
    }
    return count;
}

static void put_element(warplog_text *text, const warplog_operand *of, int64_t index) {
    uint64_t along[WARPLOG_MAX_DIMENSIONS];
    put(text, of->name);
    for (size_t i = 0, count = split_index(of, index, along); i < count; ++i)
        put_format(text, "[%" PRIu64 "]", along[i]);
}

const warplog_operand *input_of(const warplog_finding *found, size_t number) {
    const warplog_operation *op = found->operation;
    return number < found->from_count && number + 1 < op->operand_count ? op->operands[number + 1]
                                                                        : NULL;
}

static void put_bad_value(warplog_text *text, const warplog_finding *found) {
    if (found->origin == WARPLOG_ORIGIN_FIRST_SEEN) {
        put_format(text, "%s in ", value_word(found));
        put_element(text, found->operand, found->index);
        put_mention(text, " was first seen by ", mention_of(found->operation), "");
        if (!found->after.call) return;
        bool has_name = false;
        for (size_t i = 0; i < found->after.call->operand_count; ++i)
            has_name |= !strcmp(found->after.call->operands[i]->name, found->name);
        put(text, has_name ? "; it" : "; its memory, under another name,");
        put_mention(text, " was last seen clean by ", found->after, "");
        return;
    }
    put(text, value_word(found));
    put_mention(text, " born in ", mention_of(found->operation), ": ");
    put_element(text, found->operand, found->index);
    for (size_t i = 0; input_of(found, i); ++i) {
        put_format(text, "%s%s = ", i ? ", " : " from ", input_of(found, i)->name);
        put_double(text, found->from[i], WARPLOG_STYLE_TEXT);
    }
}

// Appends the form that follows the field's value in `forms`, or else that of the last row.
static void put_chosen_form(warplog_text *text, const warplog_record *record, const char *field,
                            const char *const forms[][2]) {
    while ((*forms)[0] && !value_is(warplog_record_find(record, field), (*forms)[0])) ++forms;
    put_form(text, (*forms)[1], record);
}

static const char *const structure_forms[][2] = {
    {"one_based", "its offsets start at 1, so it looks one-based"},
    {"first_offset", "its first offset is {value}, not 0"},
    {"falling_offset",
     "the offset {value} at position {index}, of row {row}, is out of order with {limit}"},
    {"last_offset", "its last offset is {value}, but it has {limit} nonzeros"},
    {"column", "row {row} has column {value} at position {index}, but there are {limit} columns"},
    {"row", "entry {index} has row {value}, but there are {limit} rows"},
    {NULL, "{problem}: {value} at position {index}"}};

static void put_error(warplog_text *text, const warplog_finding *found) {
    const warplog_site *site = found->record->batch->site;
    if (site_is_for_caller(site) && strcmp(site->event, "refused") == 0) {
        put_form(text, "{op} refused its operands at {file}:{line}: {reason}", found->record);
        return;
    }
    if (site_is_for_caller(site) && strcmp(site->event, "exception") == 0) {
        put_form(text, "{raised}, raised", found->record);
        put_place(text, found->file, found->line);
        return;
    }
    put_format(text, *site->message ? "%s failed" : "%s", site->event);
    put_place(text, found->file, found->line);
    if (*site->message) put(text, ": ");
    put_message(text, found->record);
}

void warplog_append_finding(warplog_text *text, const warplog_check_result *result,
                            const warplog_finding *finding) {
    const warplog_record *record = finding->record;
    bool names_process = finding->operation || finding->launch_count;
    if (names_process && has_ranks(result->source->reader))
        put_format(text, "rank %u: ", finding->log->rank);
    else if (names_process && finding->log->parent_id)
        put_format(text, "process %u: ", finding->log->pid);
    if (put_traced_finding(text, finding)) return;
    switch (finding->kind) {
    case WARPLOG_FINDING_NOT_FINITE:
        if (!finding->operation) {
            put_format(text, "%s is %s in event %s", finding->name, value_word(finding),
                       record->batch->site->event);
            put_place(text, finding->file, finding->line);
            break;
        }
        put_bad_value(text, finding);
        if (finding->outcome == WARPLOG_OUTCOME_VANISHED) put(text, "; it vanished");
        break;
    case WARPLOG_FINDING_OUT_OF_BOUNDS:
        put_form(text,
                 field_integer(record, "axis")
                     ? "column {index} is outside {name}, which has {size} columns,"
                     : "index {index} is outside {name}, whose size is {size},",
                 record);
        put_place(text, finding->file, finding->line);
        break;
    case WARPLOG_FINDING_BAD_STRUCTURE:
        put_form(text, "{name} is malformed, in {op} at {file}:{line}: ", record);
        put_chosen_form(text, record, "problem", structure_forms);
        break;
    case WARPLOG_FINDING_SOLVER:
        put_solver_finding(text, finding);
        break;
    case WARPLOG_FINDING_ERROR:
        put_error(text, finding);
        break;
    case WARPLOG_FINDING_HANG:
        put(text, "a launch had not finished");
        break;
    case WARPLOG_FINDING_CRASH:
        if (finding->is_gpu_fault)
            put_format(text, "the GPU faulted: %s", finding->cause);
        else
            put_format(text, "%s %s: %s",
                       finding->log->parent_id ? "a child process" : "the program",
                       finding->log->crashed ? "crashed" : "failed", finding->cause);
    }
}

// ---- The details ----

void end_line(detail_lines *lines) {
    if (!lines->words.length) return;
    put(lines->text, lines->indent);
    put_escaped(lines->text, &lines->words, WARPLOG_STYLE_BARE);
    put(lines->text, "\n");
}

void add_mention(detail_lines *lines, const char *before, warplog_mention of, const char *after) {
    if (!of.call) return;
    put_mention(&lines->words, before, of, after);
    if (of.count > 1) put_format(&lines->words, " (%" PRIu64 " times)", of.count);
    end_line(lines);
}

static void add_mentions(detail_lines *lines, const char *before, const char *before_rest,
                         const warplog_mentions *list) {
    uint64_t rest = list->count;
    for (size_t i = 0; i < list->listed_count; rest -= list->listed[i++].count)
        add_mention(lines, before, list->listed[i], "");
    if (rest)
        put_format(&lines->words, "%s%" PRIu64 " more operation%s", before_rest, rest,
                   plural(rest));
    end_line(lines);
}

void put_bad_counts(warplog_text *text, const warplog_operand *of) {
    uint64_t negative = of->negative_inf_count <= of->inf_count ? of->negative_inf_count : 0;
    uint64_t counts[] = {of->nan_count, of->inf_count - negative, negative};
    const char *nouns[] = {of->nan_count == 1 ? "NaN" : "NaNs", "Inf", "-Inf"}, *before = "";
    for (size_t i = 0; i < COUNT_OF(counts); ++i) {
        if (!counts[i]) continue;
        put_format(text, "%s%" PRIu64 " %s", before, counts[i], nouns[i]);
        before = " and ";
    }
}

static void add_counts(detail_lines *lines, const warplog_operand *of) {
    put_format(&lines->words, operand_is_beyond(of) ? "the memory %s holds " : "%s holds ",
               of->name);
    put_bad_counts(&lines->words, of);
    put(&lines->words, " in ");
    put_count(&lines->words, operand_elements(of), "element");
    end_line(lines);
}

static void add_story(detail_lines *lines, const warplog_finding *found) {
    if (found->replay)
        put_format(&lines->words, "in replay %" PRIu64 " of its graph, counting from 1",
                   found->replay);
    else if (found->occurrence > 1)
        put_format(&lines->words, "in run %" PRIu64 " of that call, counting from 1",
                   found->occurrence);
    end_line(lines);
    if (found->previous.call != found->after.call ||
        found->previous.sequence != found->after.sequence)
        add_mention(lines, "just after ", found->previous, ", which saw nothing wrong");
    if (is_operator(found->operation))
        add_operator(lines, found);
    else
        add_counts(lines, found->operand);
    if (found->rank_count > 1)
        put_format(&lines->words, "seen there in %u ranks", found->rank_count);
    end_line(lines);
    add_mention(lines, "a NaN came out of ", found->made_nan, ", which read it");
    // A model has many operators, and the first few show where a value went.
    warplog_mentions spread = found->spread;
    if (is_operator(found->operation) && spread.listed_count > 3) spread.listed_count = 3;
    add_mentions(lines, "spread through ", "and through ", &spread);
    add_mentions(lines, "then seen by ", "and by ", &found->seen);
    add_outcome(lines, found);
    if (found->outcome > WARPLOG_OUTCOME_VANISHED) return;
    add_mention(lines, found->overwritten ? "gone after " : "vanished in ", found->vanished,
                found->overwritten ? ", which wrote over its memory" : ", whose output is finite");
}

static void add_crash(detail_lines *lines, const warplog_reader *reader,
                      const warplog_finding *found) {
    put_seconds(&lines->words, found->time_ns);
    put_process(&lines->words, reader, found->log);
    if (found->scope_count) put(&lines->words, ", in ");
    put_scopes(&lines->words, found->scopes, found->scope_count);
    put(&lines->words, "; logdump last shows how far everyone got");
    end_line(lines);
    if (!found->launch_count)
        add_mention(lines, "the last operation in the log is ", found->previous, "");
}

void put_finding_details(warplog_text *text, const char *indent, const warplog_check_result *result,
                         const warplog_finding *found) {
    const warplog_record *record = found->record;
    detail_lines lines = {.text = text, .indent = indent};
    put(&lines.words, "at ");
    if (record)
        put_origin(&lines.words, result->source->reader, record);
    else
        add_crash(&lines, result->source->reader, found);
    end_line(&lines);
    add_launches(&lines, result->source->reader, found);
    if (record && !found->launch_count && !found->operation &&
        warplog_group_kernel(record->group, NULL)) {
        put(&lines.words, "in ");
        put_group_kernel(&lines.words, record->group, false);
        end_line(&lines);
    }
    if (found->operation) {
        add_story(&lines, found);
    } else if (found->kind == WARPLOG_FINDING_SOLVER) {
        put_solver_progress(&lines.words, record);
        end_line(&lines);
        if (solver_unusable_row(record) >= 0)
            put_form(&lines.words,
                     "the first diagonal entry that Jacobi cannot use is that of row {row}, "
                     "counting from 0",
                     record);
    } else if (record && (found->origin || (found->kind == WARPLOG_FINDING_ERROR &&
                                            !site_is_for_caller(record->batch->site)))) {
        if (record->batch->site->field_count) put(&lines.words, "with ");
        put_values(&lines.words, record);
    }
    end_line(&lines);
    if (found->count > 1)
        put_format(&lines.words, "%" PRIu64 " %s in all", found->count,
                   found->origin == WARPLOG_ORIGIN_FIELD ? "values"
                   : found->count_is_low                 ? "logged times"
                                                         : "times");
    end_line(&lines);
    text->failed |= !text_free(&lines.words);
}
