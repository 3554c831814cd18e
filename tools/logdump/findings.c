#include "findings.h"

#include "names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { FINDINGS_PRINTED = 20 };

// How far apart the clocks of a cluster's hosts are taken to be at most.
static const int64_t clock_doubt_ns = 2000000000;

bool allows_inf(const diagnosis *result, const char *name) {
    return list_matches(result->log->given->allow_inf, name);
}

void add_detail(finding *found, warplog_text *words) {
    warplog_append_string(&found->details, words->data, words->length, WARPLOG_STYLE_BARE);
    put(&found->details, "\n");
    free(take_text(words));
}

void restart_finding(diagnosis *result, finding *found, const char *kind,
                     const warplog_record *record) {
    found->kind = kind;
    found->when = moment_of(record);
    found->message.length = found->details.length = found->members.length = 0;
    put_scope_member(&found->members, record->group);
    put_key(&found->members, "record");
    put_record_line(&found->members, &result->records, record);
    warplog_text words = {0};
    put(&words, "at ");
    put_origin(&words, result->log->reader, record);
    add_detail(found, &words);
}

static void add_crash(diagnosis *result, const warplog_file *file, int64_t time_ns,
                      const char *what, const char *cause) {
    warplog_text message = {0}, words = {0};
    put_format(&message, "%s: %s", what, cause);
    finding *found = map_get(&result->findings, message.data, message.length);
    moment when = {time_ns, UINT64_MAX, file->index, 0};
    if (found->count++ && compare_moments(found->when, when) < 0) {
        free(message.data);
        return;
    }
    free(found->message.data);
    found->kind = "crash", found->noun = "time", found->when = when, found->message = message;
    found->details.length = 0;
    put(&words, "at "), put_seconds(&words, time_ns);
    if (warplog_reader_file_count(result->log->reader) > 1)
        put_format(&words, ", rank %u", file->rank);
    put(&words, "; logdump last shows how far everyone got");
    add_detail(found, &words);
}

static void find_crashes(diagnosis *result) {
    warplog_range ranks = result->log->query.rank;
    EACH_FILE (file, result->log->reader) {
        if (ranks.set && (file->rank < ranks.first || file->rank > ranks.last)) continue;
        int64_t end_ns =
            *file->ending && file->ended_ns > file->last_ns ? file->ended_ns : file->last_ns;
        for (size_t i = 0; i < file->note_count; ++i)
            if (file->notes[i].kind == WARPLOG_NOTE_FAULT)
                add_crash(result, file, file->notes[i].time_ns, "the GPU faulted",
                          file->notes[i].text);
        if (file->crashed) add_crash(result, file, end_ns, "the program crashed", file->ending);
    }
}

static int compare_findings(const void *left, const void *right) {
    const finding *a = *(const finding *const *)left, *b = *(const finding *const *)right;
    ORDER_BY(compare_moments(a->when, b->when), 0);
    ORDER_BY(strcmp(a->kind, b->kind), 0);
    return strcmp(a->message.data, b->message.data);
}

bool precedes_on_other_host(const warplog_reader *reader, const finding *first, moment when,
                            uint64_t sequence) {
    const char *a = warplog_file_value(warplog_reader_file(reader, first->when.file), "host");
    const char *b = warplog_file_value(warplog_reader_file(reader, when.file), "host");
    return first->from_outside && sequence && sequence < first->sequence && a && b &&
           strcmp(a, b) != 0 && when.time_ns - first->when.time_ns < clock_doubt_ns;
}

static void order_findings(diagnosis *result) {
    void **values = map_values(&result->findings, NULL);
    for (void **each = values; *each; ++each) warplog_text_terminate(&((finding *)*each)->message);
    free(values);
    finding **ordered = result->ordered =
        (finding **)map_values(&result->findings, compare_findings);
    for (size_t i = 1; i < result->findings.count; ++i) {
        finding *cause = ordered[i];
        if (!precedes_on_other_host(result->log->reader, ordered[0], cause->when, cause->sequence))
            continue;
        memmove(ordered + 1, ordered, i * sizeof *ordered);
        ordered[0] = cause;
    }
}

void diagnose(diagnosis *result, source *log) {
    *result =
        (diagnosis){.log = log, .records = {.log = log, .json = true}, .findings = MAP_OF(finding)};
    log->query.with_scopes = true;
    printer_prepare(&result->records);
    find_bad_records(result);
    find_crashes(result);
    order_findings(result);
    bool has_gaps =
        put_gaps(&result->gaps, log->reader, "", true) || !warplog_reader_is_whole(log->reader);
    result->status = result->findings.count ? EXIT_FOUND : has_gaps ? EXIT_INCOMPLETE : 0;
}

static void release_finding(void *value) {
    finding *found = value;
    free(found->message.data), free(found->details.data), free(found->members.data);
}

void free_diagnosis(diagnosis *result) {
    map_clear(&result->findings, release_finding);
    printer_free(&result->records);
    free(result->ordered), free(result->gaps.data);
}

void put_verdict(warplog_text *text, const diagnosis *result) {
    if (result->findings.count)
        put_count(text, result->findings.count, "finding");
    else
        put(text, "Nothing found");
    put(text, " in ");
    put_count(text, result->record_count, "record");
    if (result->operation_count)
        put(text, ", with "), put_count(text, result->operation_count, "operation");
    put(text, result->status == EXIT_INCOMPLETE ? ", but the log is not whole." : ".");
}

static const struct {
    const char *key, *variable;
} conditions[] = {{"filter", "WARPLOG_FILTER"},   {"blocks", "WARPLOG_BLOCKS"},
                  {"limit", "WARPLOG_LIMIT"},     {"keep", "WARPLOG_KEEP"},
                  {"stop_on", "WARPLOG_STOP_ON"}, {0}};

// The values that a key has in the log's files, or NULL. It is to be freed.
static char *condition_of(const warplog_reader *reader, const char *key) {
    map seen = MAP_OF(bool);
    warplog_text values = {0};
    EACH_FILE (file, reader) {
        const char *value = warplog_file_value(file, key);
        if (!value || !*value || map_find(&seen, value, strlen(value))) continue;
        map_get(&seen, value, strlen(value));
        put_format(&values, "%s%s", values.length ? " or " : "", value);
    }
    map_clear(&seen, NULL);
    return values.data ? take_text(&values) : NULL;
}

static char *reading_conditions(const arguments *given) {
    warplog_text words = {0};
    put_filters(&words, given);
    if (given->allow_inf) put_format(&words, " --allow-inf %s", given->allow_inf);
    return take_text(&words);
}

void put_conditions(warplog_text *text, const diagnosis *result) {
    size_t start = text->length;
    for (size_t i = 0; conditions[i].key; ++i) {
        char *value = condition_of(result->log->reader, conditions[i].key);
        if (!value) continue;
        put_format(text, "%s %s=", text->length == start ? "Taken with" : "",
                   conditions[i].variable);
        put_safe(text, value);
        free(value);
    }
    if (text->length > start) put(text, "\n");
    char *reading = reading_conditions(result->log->given);
    if (*reading) put(text, "Read with"), put_safe(text, reading), put(text, "\n");
    free(reading);
}

static void put_diagnosis_json(warplog_text *text, const diagnosis *result) {
    const warplog_reader *reader = result->log->reader;
    put(text, "{\"findings\":[");
    for (finding **each = result->ordered; *each; ++each) {
        const finding *found = *each;
        put(text, each == result->ordered ? "{" : ",{");
        put_string_member(text, "kind", found->kind);
        put_string_member(text, "message", found->message.data);
        put_integer_member(text, "count", (int64_t)found->count);
        put_integer_member(text, "time_ns", found->when.time_ns);
        put_integer_member(text, "rank", warplog_reader_file(reader, found->when.file)->rank);
        put_text(text, &found->members);
        put(text, "}");
    }
    put(text, "]");
    warplog_totals totals = warplog_reader_totals(reader);
    totals.records = result->record_count;
    put_totals_json(text, totals, warplog_reader_state(reader));
    put_integer_member(text, "operations", (int64_t)result->operation_count);
    put_integer_member(text, "unlisted", (int64_t)result->unlisted);
    put_lines_member(text, "gaps", &result->gaps);
    put(text, ",\"taken_with\":{");
    for (size_t i = 0; conditions[i].key; ++i) {
        char *value = condition_of(reader, conditions[i].key);
        if (value) put_string_member(text, conditions[i].key, value);
        free(value);
    }
    put(text, "}");
    char *reading = reading_conditions(result->log->given);
    put_string_member(text, "read_with", reading + (*reading != 0));
    free(reading);
    put(text, "}\n");
}

static void put_diagnosis_text(warplog_text *text, const diagnosis *result) {
    bool colour = wants_colour(STDOUT_FILENO);
    size_t count = result->findings.count;
    for (size_t i = 0; i < count && i < FINDINGS_PRINTED; ++i) {
        const finding *found = result->ordered[i];
        put_format(text, colour ? "\033[1;31m%s:\033[0;1m " : "%s: ", found->kind);
        put_safe(text, found->message.data);
        put(text, colour ? "\033[0m\n" : "\n");
        put_lines(text, "    ", &found->details, "\n");
        if (found->count > 1)
            put(text, "    "), put_count(text, found->count, found->noun), put(text, " in all\n");
        put(text, "\n");
    }
    if (count > FINDINGS_PRINTED)
        put_format(text, "%zu later findings are left out here; --json lists them.\n",
                   count - FINDINGS_PRINTED);
    if (result->unlisted)
        put_format(text, "%" PRIu64 " later operations had findings past the most that are kept.\n",
                   result->unlisted);
    put_verdict(text, result);
    put(text, "\n");
    put_text(text, &result->gaps);
    put_conditions(text, result);
}

void print_diagnosis(const diagnosis *result) {
    warplog_text text = {0};
    (result->log->given->json ? put_diagnosis_json : put_diagnosis_text)(&text, result);
    print(&text);
}
