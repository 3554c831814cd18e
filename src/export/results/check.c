// A check's result as text and JSON.
#include <inttypes.h>

#include "base/list.h"
#include "base/map.h"
#include "base/traps.h"
#include "base/wlog.h"
#include "results.h"

enum { FINDINGS_PRINTED = 20 };

// Each has its key in the log, its name for the user, and its member in JSON.
static const char *const settings[][3] = {
    {"filter", "WARPLOG_FILTER", "filter"},    {"blocks", "WARPLOG_BLOCKS", "blocks"},
    {"limit", "WARPLOG_LIMIT", "limit"},       {"keep", "WARPLOG_KEEP", "keep"},
    {"stop_on", "WARPLOG_STOP_ON", "stop_on"}, {WLOG_KEY_STEPS, "--steps", "steps"}};

// Replaces `values` with those that a key has in the log's files, and gives them, or NULL.
static const char *setting_of(warplog_text *values, const warplog_reader *reader, const char *key) {
    map seen = {0};
    values->length = 0;
    EACH_FILE (file, reader) {
        const char *value = warplog_file_value(file, key);
        size_t known = seen.count;
        if (value && *value && map_get(&seen, value, strlen(value)) && seen.count > known)
            put_format(values, "%s%s", known ? " or " : "", value);
    }
    values->failed |= seen.failed;
    map_free(&seen);
    return values->length ? warplog_text_terminate(values) : NULL;
}

// It starts with a space, unless it is empty.
static const char *read_with(warplog_text *words, const warplog_check_result *result) {
    words->length = 0;
    put_filters(words, result->source);
    if (result->allow_inf) put_format(words, " --allow-inf %s", result->allow_inf);
    if (result->allow_nan) put_format(words, " --allow-nan %s", result->allow_nan);
    return warplog_text_terminate(words);
}

// ---- Text ----

void put_verdict(warplog_text *text, const warplog_check_result *result) {
    if (result->finding_count)
        put_count(text, result->finding_count, "finding");
    else
        put(text, "Nothing found");
    put_format(text, " in %" PRIu64 " record%s", result->records, plural(result->records));
    if (result->launches)
        put_format(text, ", with %" PRIu64 " launch%s", result->launches,
                   result->launches == 1 ? "" : "es");
    if (result->operations)
        put_format(text, "%s %" PRIu64 " operation%s", result->launches ? " and" : ", with",
                   result->operations, plural(result->operations));
    put(text, result->verdict == WARPLOG_INCOMPLETE ? ", but the log is not whole." : ".");
}

void put_conditions(warplog_text *text, const warplog_check_result *result) {
    if (result->opaque_operations)
        put_format(text, "Not examined: operands of unknown type, in %" PRIu64 " operation%s\n",
                   result->opaque_operations, plural(result->opaque_operations));
    if (result->unexamined_launches)
        put_format(
            text,
            "Not examined: memory of unknown type or bounds, or left out by choice, in %" PRIu64
            " of the launches\n",
            result->unexamined_launches);
    if (result->undecided_launches)
        put_format(text,
                   "Not judged: NaNs or infinities that may be left over or no floats, in %" PRIu64
                   " of the launches\n",
                   result->undecided_launches);
    if (result->undecided_operators)
        put_format(
            text,
            "Not judged: unused NaNs or infinities that may be left over or placeholders, in "
            "%" PRIu64 " operation%s\n",
            result->undecided_operators, plural(result->undecided_operators));
    if (result->skipped_steps) {
        put(text, "The gradient scaler skipped ");
        put_count(text, result->skipped_steps, "step");
        if (result->unrecovered_steps)
            put_format(text, "; the log ends with %" PRIu64 " of them", result->unrecovered_steps);
        put(text, result->unrecovered_steps ? "\n" : ", and recovered\n");
    }
    warplog_text words = {0};
    size_t start = text->length;
    for (size_t i = 0; i < COUNT_OF(settings); ++i) {
        const char *value = setting_of(&words, result->source->reader, settings[i][0]);
        if (value)
            put_safe_format(text, "%s %s=%s", text->length == start ? "Taken with" : "",
                            settings[i][1], value);
    }
    if (text->length > start) put(text, "\n");
    if (*read_with(&words, result)) {
        put_safe_format(text, "Read with%s", words.data);
        put(text, "\n");
    }
    text->failed |= !text_free(&words);
}

static void put_check_text(warplog_text *text, const warplog_check_result *result, bool colour) {
    warplog_text message = {0};
    for (size_t i = 0; i < result->finding_count && i < FINDINGS_PRINTED; ++i) {
        const warplog_finding *found = result->findings[i];
        put_format(text, colour ? "\033[1;31m%s:\033[0;1m " : "%s: ", finding_kind_name(found));
        warplog_append_finding(&message, result, found);
        put_escaped(text, &message, WARPLOG_STYLE_BARE);
        put(text, colour ? "\033[0m\n" : "\n");
        put_finding_details(text, "    ", result, found);
        put(text, "\n");
    }
    text_free(&message);
    if (result->finding_count > FINDINGS_PRINTED)
        put_format(text, "%zu later findings are left out here; --json lists them.\n",
                   result->finding_count - FINDINGS_PRINTED);
    if (result->unlisted)
        put_format(text, "%" PRIu64 " later operations had findings past the most that are kept.\n",
                   result->unlisted);
    put_verdict(text, result);
    put(text, "\n");
    put_gaps(text, result->gaps, result->gap_count, WARPLOG_FORMAT_TEXT);
    put_conditions(text, result);
}

// ---- JSON ----

// The caller closes the object.
static void open_mention(warplog_text *text, warplog_mention of) {
    put(text, "{");
    put_mention_members(text, of);
    put_member(text, "operand", of.call->operands[0]->name);
}

void put_mention_member(warplog_text *text, const char *key, warplog_mention of, const char *how) {
    if (!of.call) return;
    put_key(text, key, "");
    open_mention(text, of);
    put_member(text, "how", how);
    put(text, "}");
}

static void put_mentions(warplog_text *text, const char *key, const warplog_mentions *list) {
    put_format(text, ",\"%s_count\":%" PRIu64 ",\"%s\":[", key, list->count, key);
    for (size_t i = 0; i < list->listed_count; ++i) {
        put_item(text, "");
        open_mention(text, list->listed[i]);
        put_format(text, ",\"count\":%" PRIu64 "}", list->listed[i].count);
    }
    put(text, "]");
}

static void put_operation_finding(warplog_text *text, const warplog_finding *found) {
    const warplog_operand *operand = found->operand;
    bool is_born = found->origin == WARPLOG_ORIGIN_BORN;
    put_mention_members(text, mention_of(found->operation));
    put_member(text, "operand", found->name);
    put_member(text, "index", found->index);
    if (found->occurrence) put_member(text, "occurrence", found->occurrence);
    put_member(text, "origin",
               is_born                                   ? "operation"
               : found->origin == WARPLOG_ORIGIN_WRITTEN ? "written"
               : found->origin == WARPLOG_ORIGIN_COPIED  ? "copy"
                                                         : "outside");
    if (found->argument >= 0) put_member(text, "argument", found->argument);
    put_member(text, "value", found->value);
    if (is_operator(found->operation)) put_operator_members(text, found);
    put_outcome_members(text, found);
    is_born &= !is_operator(found->operation);
    if (is_born) put_key(text, "inputs", "[");
    for (size_t i = 0; input_of(found, i); ++i) {
        put_item(text, "{");
        put_member(text, "name", input_of(found, i)->name);
        put_member(text, "value", found->from[i]);
        put(text, "}");
    }
    if (is_born) put(text, "]");
    put_mention_member(text, "after", found->after, NULL);
    if (found->replay) put_member(text, "replay", found->replay);
    put_member(text, "nan_count", (uint64_t)operand->nan_count);
    put_member(text, "inf_count", (uint64_t)operand->inf_count);
    if (operand->negative_inf_count != WARPLOG_UNKNOWN_COUNT)
        put_member(text, "negative_inf_count", (uint64_t)operand->negative_inf_count);
    put_member(text, "ranks", found->rank_count);
    put_mention_member(text, "made_nan", found->made_nan, NULL);
    put_mentions(text, "spread", &found->spread);
    put_mentions(text, "seen", &found->seen);
    if (found->outcome > WARPLOG_OUTCOME_VANISHED) return;
    put_mention_member(text, "vanished", found->vanished,
                       found->overwritten ? "overwritten" : "swallowed");
}

static void put_record_finding(warplog_text *text, const warplog_finding *found) {
    static const char *const fields[] = {[WARPLOG_FINDING_OUT_OF_BOUNDS] = "index,size,axis",
                                         [WARPLOG_FINDING_BAD_STRUCTURE] =
                                             "op,problem,row,index,value,limit",
                                         [WARPLOG_FINDING_HANG] = NULL};
    const warplog_record *record = found->record;
    const char *names = fields[found->kind];
    if (found->origin) {
        put_member(text, "operand", found->name);
        if (found->index >= 0) put_member(text, "index", found->index);
        put_member(text, "value", found->field);
        put_member(text, "origin", "field");
    }
    if (found->kind == WARPLOG_FINDING_SOLVER) put_solver_members(text, record);
    if (names) put_member(text, "operand", warplog_record_find(record, "name"));
    for (char name[LIST_ITEM_BYTES]; list_next(&names, name);)
        put_member(text, name, warplog_record_find(record, name));
    if (found->launch_count) return;
    put_group_kernel(text, record->group, true);
    put_member(text, "event", record->batch->site->event);
    put_member(text, "file", found->file);
    put_member(text, "line", found->line);
}

// JSON has one number for a name, so one that two threads or streams had open apart is left out.
static void put_crash_scopes(warplog_text *text, const warplog_finding *crash) {
    const warplog_scope *certain[WARPLOG_MAX_SCOPES];
    size_t count = 0;
    for (size_t i = 0; i < crash->scope_count; ++i) {
        bool is_shared = false;
        for (size_t j = 0; j < crash->scope_count; ++j)
            for (size_t k = 0; k < j; ++k) {
                const warplog_scope *a = crash->scopes[j], *b = crash->scopes[k];
                is_shared |= a->device == b->device && a->owner != b->owner &&
                             a->number != b->number && !strcmp(a->name, b->name) &&
                             !strcmp(a->name, crash->scopes[i]->name);
            }
        if (!is_shared) certain[count++] = crash->scopes[i];
    }
    put_scopes_member(text, certain, count);
}

static void put_finding_json(warplog_text *text, const warplog_check_result *result,
                             const warplog_finding *found, const line_format *lines) {
    warplog_text message = {0};
    warplog_append_finding(&message, result, found);
    put_item(text, "{");
    put_member(text, "kind", finding_kind_name(found));
    put_member(text, "message", warplog_text_terminate(&message));
    put_member(text, "count", found->count);
    put_member(text, "time_ns", found->time_ns);
    put_member(text, "rank", found->log->rank);
    const char *path = ambiguous_path(result->source->reader, found->log);
    if (path) put_member(text, "log", path);
    put_crash_scopes(text, found);
    if (found->record) {
        put_group_scopes(text, found->record->group, true);
        put_key(text, "record", "");
        put_record_line(text, lines, found->record);
        (found->operation ? put_operation_finding : put_record_finding)(text, found);
    }
    if (found->launch_count == 1) {
        put_member(text, "file", found->file);
        put_member(text, "line", found->line);
        put_launch_members(text, found->launches[0]);
    }
    if (found->is_gpu_fault && found->launch_count)
        put_launch_list(text, "unfinished", found->launches, found->launch_count);
    put_mention_member(text, "previous", found->previous, NULL);
    put(text, "}");
    text->failed |= !text_free(&message);
}

static void put_check_json(warplog_text *text, const warplog_check_result *result) {
    const warplog_reader *reader = result->source->reader;
    line_format lines = start_quoting(result->source, WARPLOG_FORMAT_JSON);
    put(text, "{\"findings\":[");
    for (size_t i = 0; i < result->finding_count; ++i)
        put_finding_json(text, result, result->findings[i], &lines);
    put(text, "]");
    free_lines(&lines);
    warplog_totals totals = warplog_reader_totals(reader);
    warplog_append_totals(text, &totals, result->records, warplog_reader_state(reader));
    put_member(text, "operations", result->operations);
    put_member(text, "unlisted", result->unlisted);
    put_key(text, "coverage", "{");
    put_member(text, "records", result->records);
    put_member(text, "operations", result->operations);
    put_member(text, "of_unknown_type", result->opaque_operations);
    put_member(text, "launches", result->launches);
    put_member(text, "launches_not_examined", result->unexamined_launches);
    put_member(text, "launches_not_judged", result->undecided_launches);
    put_member(text, "operations_not_judged", result->undecided_operators);
    put_member(text, "skipped_steps", result->skipped_steps);
    put_member(text, "unrecovered_steps", result->unrecovered_steps);
    put(text, "}");
    put_gaps(text, result->gaps, result->gap_count, WARPLOG_FORMAT_JSON);
    put_key(text, "taken_with", "{");
    warplog_text words = {0};
    for (size_t i = 0; i < COUNT_OF(settings); ++i)
        put_member(text, settings[i][2], setting_of(&words, reader, settings[i][0]));
    put(text, "}");
    const char *reading = read_with(&words, result);
    put_member(text, "read_with", reading + (*reading != 0));
    put(text, "}\n");
    text->failed |= !text_free(&words);
}

void warplog_append_check(warplog_text *text, const warplog_check_result *result,
                          warplog_format format) {
    HOLD_TRAPS;
    if (format == WARPLOG_FORMAT_JSON)
        put_check_json(text, result);
    else
        put_check_text(text, result, format == WARPLOG_FORMAT_COLOURED_TEXT);
}
