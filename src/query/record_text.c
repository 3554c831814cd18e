// Parts of a record as text.
#include "record_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/wlog.h"
#include "file/reader/launches.h"
#include "file/reader/records.h"

// Python's, as release 0.1 logged it.
static bool is_old_exception(const warplog_site *site) {
    return strcmp(site->event, "exception") == 0 && warplog_site_find(site, "at_line") >= 0 &&
           warplog_site_find(site, "raised") >= 0;
}

bool site_is_for_caller(const warplog_site *site) {
    // Logs of release 0.1 have no flag on these sites, which are known by an event and a field.
    static const char *const known[][2] = {{"op", "sequence"},           {"refused", "op"},
                                           {"bad_structure", "problem"}, {"cg.stop", "context"},
                                           {"cg.iteration", "context"},  {"spmv.row", "sequence"}};
    if (site->flags & WARPLOG_SITE_FOR_CALLER || is_old_exception(site)) return true;
    if (!(site->flags & (WARPLOG_SITE_SUMMARY | WARPLOG_SITE_BOUNDED))) return false;
    for (size_t i = 0; i < COUNT_OF(known); ++i)
        if (strcmp(site->event, known[i][0]) == 0) return warplog_site_find(site, known[i][1]) >= 0;
    return false;
}

code_place site_place(const warplog_site *site) {
    return site_is_for_caller(site) ? (code_place){"", 0} : (code_place){site->file, site->line};
}

code_place record_place(const warplog_record *record, arena *memory) {
    if (!site_is_for_caller(record->batch->site)) return site_place(record->batch->site);
    bool is_old = is_old_exception(record->batch->site);
    return (code_place){
        value_string(warplog_record_find(record, is_old ? "in_file" : "file"), memory),
        (uint32_t)field_integer(record, is_old ? "at_line" : "line")};
}

void put_place(warplog_text *text, const char *file, uint32_t line) {
    if (*file) put_format(text, " at %s:%u", base_name(file), line);
}

int64_t value_integer(warplog_value value) {
    warplog_integer integer = {0};
    if (value.count && value.data)
        warplog_scalar_to_integer(value.field->type, value.data, &integer);
    return (int64_t)(integer.negative ? -integer.low : integer.low);
}

static size_t string_bytes(warplog_value value) {
    return value.count && value.data && field_is_text(value.field)
               ? strnlen(value.data, value.count)
               : 0;
}

const char *value_string(warplog_value value, arena *memory) {
    size_t bytes = string_bytes(value);
    if (!bytes) return "";
    char *copy = arena_allocate(memory, bytes + 1);
    if (copy) *(char *)mempcpy(copy, value.data, bytes) = 0;
    return copy;
}

bool value_is(warplog_value value, const char *string) {
    size_t bytes = string_bytes(value);
    return bytes == strlen(string) && (!bytes || !memcmp(value.data, string, bytes));
}

double field_real(const warplog_record *record, const char *name) {
    warplog_value value = warplog_record_find(record, name);
    return value.count && value.data ? warplog_scalar_to_double(value.field->type, value.data) : 0;
}

void put_form(warplog_text *text, const char *form, const warplog_record *record) {
    for (const char *open; (open = strchr(form, '{')); form = strchr(open, '}') + 1) {
        char name[32] = "";
        memcpy(name, open + 1, strcspn(open + 1, "}"));
        warplog_append(text, form, (size_t)(open - form));
        warplog_value value = warplog_record_find(record, name);
        const char *start = value.data;
        size_t bytes = string_bytes(value);
        const char *slash = bytes && !strcmp(name, "file") ? memrchr(start, '/', bytes) : NULL;
        if (slash)
            warplog_append(text, slash + 1, bytes - (size_t)(slash + 1 - start));
        else if (bytes)
            warplog_append(text, start, bytes);
        else if (value.count && !field_is_text(value.field))
            warplog_append_value(text, value, WARPLOG_STYLE_BARE);
    }
    put(text, form);
}

void put_values(warplog_text *text, const warplog_record *record) {
    enum { MOST_STEPS = 16, MOST_CHARACTERS = 200 };
    for (uint32_t i = 0; i < record->batch->site->field_count; ++i) {
        warplog_value value = warplog_record_value(record, i);
        uint64_t most = value.field->type->kind == WARPLOG_KIND_CHAR ? MOST_CHARACTERS : MOST_STEPS;
        if (value.count > most) value.count = most;
        put_format(text, "%s%s=", i ? " " : "", value.field->name);
        warplog_append_value(text, value, WARPLOG_STYLE_TEXT);
    }
}

void put_message(warplog_text *text, const warplog_record *record) {
    const warplog_site *site = record->batch->site;
    if (!(site->flags & WARPLOG_SITE_PRINTF)) {
        put(text, site->message);
        return;
    }
    warplog_value values[WARPLOG_MAX_FIELDS];
    for (uint32_t i = 0; i < site->field_count; ++i) values[i] = warplog_record_value(record, i);
    warplog_append_printf(text, site->message, values, site->field_count);
}

// Zeros at the end are left out.
static void put_index(warplog_text *text, const char *before, const uint32_t index[3]) {
    int count = index[2] ? 3 : index[1] ? 2 : 1;
    for (int i = 0; i < count; ++i) put_format(text, "%s%u", i ? "," : before, index[i]);
}

const char *ambiguous_path(const warplog_reader *reader, const warplog_file *of) {
    const char *path = of->path;
    size_t logs = 0;
    EACH_FILE (file, reader) {
        logs += !file->parent_id && file->rank == of->rank;
        if (of->parent_id && file->log_id == of->parent_id) path = file->path;
    }
    return logs > 1 ? path : NULL;
}

bool has_ranks(const warplog_reader *reader) {
    size_t roots = 0;
    for (size_t i = 0; i < warplog_reader_file_count(reader) && roots < 2; ++i)
        roots += !warplog_reader_file(reader, i)->parent_id;
    return roots > 1;
}

void put_process(warplog_text *text, const warplog_reader *reader, const warplog_file *file) {
    const char *path = ambiguous_path(reader, file);
    if (path) put_safe_format(text, " of %s", path);
    if (has_ranks(reader)) put_format(text, ", rank %u", file->rank);
    if (file->parent_id) put_format(text, ", process %u", file->pid);
}

// In a traced log, "launch" goes with the tracer's own numbers.
void put_grid(warplog_text *text, const char *before, const warplog_file *file, int32_t device,
              uint64_t id) {
    const char *word = warplog_file_value(file, WLOG_KEY_TRACED) ? "grid id" : "launch";
    put_format(text, "%sGPU %d, %s %" PRIu64, before, device, word, id);
}

void put_origin(warplog_text *text, const warplog_reader *reader, const warplog_record *record) {
    const warplog_batch *batch = record->batch;
    const warplog_group *group = record->group;
    put_seconds(text, group->time_ns);
    put_process(text, reader, batch->file);
    if (batch->device == WARPLOG_HOST)
        put_format(text, ", host thread %u", group->block_x);
    else
        put_grid(text, ", ", batch->file, batch->device, group->launch);
    if (batch->device != WARPLOG_HOST && !(batch->site->flags & WARPLOG_SITE_SUMMARY)) {
        uint32_t thread[3];
        warplog_record_thread(record, thread);
        put_index(text, ", block ", (uint32_t[]){group->block_x, group->block_y, group->block_z});
        put_index(text, ", thread ", thread);
    }
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    bool is_unknown;
    size_t count = group_scopes(group, scopes, &is_unknown);
    if (count) put(text, ", in ");
    put_scopes(text, scopes, count);
    if (is_unknown) put(text, ", scope unknown");
}

static void put_scope_number(warplog_text *text, const char *before, int64_t number) {
    static const warplog_type type = {"long", WARPLOG_KIND_SIGNED, sizeof number, 1, 1, 0, NULL};
    put(text, before);
    put_number(text, &type, &number, WARPLOG_STYLE_JSON);
}

void put_scopes(warplog_text *text, const warplog_scope *const *scopes, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        if (i) put(text, " ");
        put_safe(text, scopes[i]->name);
        put_scope_number(text, "=", scopes[i]->number);
    }
}

// Of scopes that share a name, the innermost is given.
void put_scopes_member(warplog_text *text, const warplog_scope *const *scopes, size_t count) {
    if (!count) return;
    put(text, ",\"scope\":{");
    for (size_t i = 0; i < count; ++i) {
        size_t inner = i + 1;
        while (inner < count && strcmp(scopes[inner]->name, scopes[i]->name) != 0) ++inner;
        if (inner < count) continue;
        put_item(text, "");
        put_json(text, scopes[i]->name);
        put_scope_number(text, ":", scopes[i]->number);
    }
    put(text, "}");
}

void put_group_scopes(warplog_text *text, const warplog_group *group, bool json) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    bool is_unknown;
    size_t count = group_scopes(group, scopes, &is_unknown);
    if (count) (json ? put_scopes_member : put_scopes)(text, scopes, count);
    if (!is_unknown) return;
    if (json)
        put(text, ",\"scope_unknown\":true");
    else
        put(text, count ? " scope unknown" : "scope unknown");
}

void put_group_kernel(warplog_text *text, const warplog_group *group, bool json) {
    const launch_entry *launch = launch_of_group(group);
    if (!launch || !launch->name || !launch->kernel) return;
    if (json) {
        put_member(text, "kernel", launch->kernel);
        put_member(text, "stream", launch->stream);
    } else {
        put_safe_format(text, "%s on stream %u", launch->name, launch->stream);
    }
}
