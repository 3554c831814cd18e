// The fields of each kind of note, and the table that folds notes together.
#include "notes.h"

#include <stdlib.h>
#include <string.h>

enum { NOTE_TABLE_MAX_BYTES = 32 << 20 };

// The member of log_note that a field holds.
typedef enum note_role {
    ROLE_NONE,
    ROLE_NAME,
    ROLE_TEXT,
    ROLE_COUNT,
    ROLE_NUMBER,
    ROLE_STREAM
} note_role;

enum { NOTE_MAX_FIELDS = 3 };

static const struct note_form {
    const char *event;
    uint32_t level;
    struct {
        const char *name;
        note_role role;
    } fields[NOTE_MAX_FIELDS];
} forms[NOTE_KINDS] = {
    [WARPLOG_NOTE_VALUE] = {"warplog.value",
                            WARPLOG_LEVEL_INFO,
                            {{"key", ROLE_NAME}, {"value", ROLE_TEXT}}},
    [WARPLOG_NOTE_SCOPE_BEGIN] = {"warplog.scope_begin",
                                  WARPLOG_LEVEL_INFO,
                                  {{"name", ROLE_NAME},
                                   {"number", ROLE_NUMBER},
                                   {"stream", ROLE_STREAM}}},
    [WARPLOG_NOTE_SCOPE_END] = {"warplog.scope_end", WARPLOG_LEVEL_INFO, {{"stream", ROLE_STREAM}}},
    [WARPLOG_NOTE_LOST] = {"warplog.lost",
                           WARPLOG_LEVEL_WARN,
                           {{"records", ROLE_COUNT}, {"event", ROLE_NAME}}},
    [WARPLOG_NOTE_SUPPRESSED] = {"warplog.suppressed",
                                 WARPLOG_LEVEL_INFO,
                                 {{"records", ROLE_COUNT},
                                  {"event", ROLE_NAME},
                                  {"site", ROLE_TEXT}}},
    [WARPLOG_NOTE_UNFINISHED] = {"warplog.unfinished", WARPLOG_LEVEL_WARN, {{"bytes", ROLE_COUNT}}},
    [WARPLOG_NOTE_STOPPED] = {"warplog.stopped", WARPLOG_LEVEL_INFO, {{"reason", ROLE_TEXT}}},
    [WARPLOG_NOTE_NOT_LOGGED] = {"warplog.not_logged", WARPLOG_LEVEL_WARN, {{"reason", ROLE_TEXT}}},
    [WARPLOG_NOTE_FAULT] = {"warplog.fault", WARPLOG_LEVEL_ERROR, {{"reason", ROLE_TEXT}}},
    [WARPLOG_NOTE_LET_GO] = {"warplog.let_go", WARPLOG_LEVEL_INFO, {{"records", ROLE_COUNT}}},
    [WARPLOG_NOTE_DAMAGED] = {"warplog.damaged", WARPLOG_LEVEL_WARN, {{"bytes", ROLE_COUNT}}},
    [WARPLOG_NOTE_DROPPED_NOTES] = {
        "warplog.dropped_notes", WARPLOG_LEVEL_WARN, {{"notes", ROLE_COUNT}}}};

static bool is_text(note_role role) {
    return role == ROLE_NAME || role == ROLE_TEXT;
}

static uint32_t get_fields(int kind, warplog_field fields[NOTE_MAX_FIELDS]) {
    static const warplog_type character = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
    static const warplog_type number = {"long long", WARPLOG_KIND_SIGNED, 8, 8, 1, 0, NULL};
    static const warplog_type count = {
        "unsigned long long", WARPLOG_KIND_UNSIGNED, 8, 8, 1, 0, NULL};
    uint32_t i = 0;
    for (; i < NOTE_MAX_FIELDS && forms[kind].fields[i].role; ++i) {
        note_role role = forms[kind].fields[i].role;
        fields[i] = (warplog_field){.name = forms[kind].fields[i].name, .type = &count};
        if (role == ROLE_NUMBER) fields[i].type = &number;
        if (is_text(role)) fields[i].type = &character;
        fields[i].rank = is_text(role);
    }
    return i;
}

warplog_status note_describe(int kind, described_site **site) {
    warplog_field fields[NOTE_MAX_FIELDS];
    warplog_site note = {.event = forms[kind].event,
                         .file = "",
                         .message = "",
                         .level = forms[kind].level,
                         .flags = WARPLOG_SITE_NOTE,
                         .field_count = get_fields(kind, fields),
                         .fields = fields};
    return description_of_site(&note, site);
}

static bool has_form(const warplog_site *site, int kind) {
    warplog_field fields[NOTE_MAX_FIELDS];
    uint32_t count = get_fields(kind, fields);
    if (strcmp(site->event, forms[kind].event) != 0 || site->field_count < count) return false;
    for (uint32_t i = 0; i < count; ++i) {
        const warplog_field *found = &site->fields[i];
        if (found->type->kind != fields[i].type->kind || found->rank != fields[i].rank ||
            found->type->size_bytes != fields[i].type->size_bytes || found->extent[0])
            return false;
    }
    return true;
}

int note_kind_of(const described_site *site) {
    for (int kind = 1; kind < NOTE_KINDS && site->site.flags & WARPLOG_SITE_NOTE; ++kind)
        if (has_form(&site->site, kind)) return kind;
    return 0;
}

static const char *text_of(const log_note *note, note_role role) {
    const char *text = role == ROLE_NAME ? note->name : note->text;
    return text ? text : "";
}

void note_put_frame(warplog_text *frame, const log_note *note) {
    const struct note_form *form = &forms[note->kind];
    warplog_frame_header header = {.lanes = 1,
                                   .launch_low = (uint32_t)note->launch,
                                   .launch_grid_y = (uint16_t)(note->launch >> 32),
                                   .block_x = note->thread};
    text_clear(frame);
    warplog_append(frame, &header, sizeof header);
    uint32_t stored[NOTE_MAX_FIELDS] = {0};
    for (int i = 0; i < NOTE_MAX_FIELDS && form->fields[i].role; ++i) {
        note_role role = form->fields[i].role;
        uint64_t number = role == ROLE_STREAM ? note->stream : (uint64_t)note->number;
        if (is_text(role)) {
            number = strlen(text_of(note, role));
            stored[i] =
                number < WARPLOG_SPILL_MAX_BYTES ? (uint32_t)number : WARPLOG_SPILL_MAX_BYTES;
            warplog_append(frame, &stored[i], sizeof stored[i]);
        }
        warplog_append(frame, &number, sizeof number);
    }
    for (int i = 0; i < NOTE_MAX_FIELDS; ++i) {
        warplog_append(frame, text_of(note, form->fields[i].role), stored[i]);
        warplog_append(frame, "\0\0\0", -stored[i] % 4);
    }
}

typedef struct note_place {
    const warplog_group *group;
    int kind;
} note_place;

static int compare_places(const void *a, const void *b) {
    ORDER_BY(((const note_place *)a)->group->order, ((const note_place *)b)->group->order);
    return 0;
}

// `texts` has room for two of the longest.
static log_note get_note(note_place place, char *texts) {
    const warplog_group *group = place.group;
    log_note note = {.kind = place.kind,
                     .device = group->batch->device,
                     .thread = group->block_x,
                     .time_ns = group->time_ns,
                     .name = "",
                     .text = "",
                     .launch = group->launch};
    for (int i = 0; i < NOTE_MAX_FIELDS && forms[place.kind].fields[i].role; ++i) {
        note_role role = forms[place.kind].fields[i].role;
        warplog_value value = warplog_column_value(&group->batch->columns[i], group->first_row);
        if (!value.data) continue;
        if (!is_text(role)) {
            memcpy(role == ROLE_STREAM ? (void *)&note.stream : (void *)&note.number, value.data,
                   8);
            continue;
        }
        *(role == ROLE_NAME ? &note.name : &note.text) = memcpy(texts, value.data, value.count);
        texts[value.count] = 0;
        texts += value.count + 1;
    }
    return note;
}

bool notes_read(chunk_decoder *decoder, bool marks, note_taker *take, void *context) {
    size_t most = 0, count = 0;
    for (size_t i = 0; i < decoder->parts.count; ++i) most += decoder->parts.items[i].groups;
    arena_reuse(&decoder->arena);
    note_place *places = arena_allocate(&decoder->arena, most * sizeof *places);
    char *texts = arena_allocate(&decoder->arena, 2 * (WARPLOG_SPILL_MAX_BYTES + 1));
    if (!places || !texts) {
        decoder->source.status = no_memory();
        return false;
    }
    for (size_t i = 0; i < decoder->parts.count; ++i) {
        const chunk_part *part = &decoder->parts.items[i];
        int kind = part->site->note_kind;
        if (!kind || note_is_mark(kind) != marks) continue;
        decoded_part *decoded = chunk_get_groups(decoder, part, 0);
        if (!decoded || !chunk_expand_groups(decoder, decoded)) return false;
        warplog_batch *batch = &decoded->batch;
        if (!chunk_get_fields(decoder, part, batch, UINT64_MAX)) return false;
        for (uint32_t j = 0; j < batch->group_count; ++j)
            places[count++] = (note_place){&batch->groups[j], kind};
    }
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count && !decoder->source.status; ++i) {
        log_note note = get_note(places[i], texts);
        decoder->source.status = take(context, &note);
    }
    return !decoder->source.status;
}

typedef struct latest_value {
    char *text; // NULL for any note but a value
    int64_t time_ns;
} latest_value;

static uint64_t saturating_sum(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

// The entry that the note folds into; NULL without memory.
static latest_value *find_entry(note_table *table, const log_note *note) {
    bool is_value = note->kind == WARPLOG_NOTE_VALUE;
    int32_t start[2] = {note->kind, is_value ? WARPLOG_HOST : note->device};
    warplog_text *key = &table->key;
    text_clear(key);
    warplog_append(key, start, sizeof start);
    warplog_append(key, note->name, strlen(note->name) + 1);
    if (!is_value) warplog_append(key, note->text, strlen(note->text));
    if (key->failed) return NULL;
    latest_value *value = map_find(&table->keys, key->data, key->length);
    if (value) return value;
    // A full table still counts: a note that is new to it is counted with no name.
    bool full = table->keys.held_bytes + table->count * sizeof *table->items > NOTE_TABLE_MAX_BYTES;
    if (full && (*note->name || *note->text || start[1] != WARPLOG_HOST)) {
        log_note nameless = {note->kind, WARPLOG_HOST, 0, note->time_ns, 0, 0, "", "", 0};
        return find_entry(table, &nameless);
    }
    table->keys.value_bytes = sizeof *value;
    if (!array_reserve(&table->items, &table->room, table->count + 1, sizeof *table->items) ||
        !(value = map_get(&table->keys, key->data, key->length)))
        return NULL;
    const char *name = (const char *)map_key(&table->keys, value, NULL) + sizeof start;
    table->items[table->count++] =
        (warplog_file_note){note->kind, start[1], INT64_MAX, 0, name, name + strlen(name) + 1};
    value->time_ns = INT64_MIN;
    return value;
}

warplog_status note_table_take(void *context, const log_note *note) {
    note_table *table = context;
    latest_value *value = find_entry(table, note);
    if (!value) return no_memory();
    warplog_file_note *entry = &table->items[map_number(value)];
    table->taken += 1;
    table->sums[note->kind] = saturating_sum(table->sums[note->kind], (uint64_t)note->number);
    entry->number = saturating_sum(entry->number, (uint64_t)note->number);
    if (note->time_ns + table->opened_ns < entry->time_ns)
        entry->time_ns = note->time_ns + table->opened_ns;
    if (note->kind != WARPLOG_NOTE_VALUE || note->time_ns < value->time_ns) return WARPLOG_OK;
    table->value_bytes -= strlen(entry->text);
    char *text = strdup(table->value_bytes > NOTE_TABLE_MAX_BYTES ? "" : note->text);
    if (!text) return no_memory();
    table->value_bytes += strlen(text);
    free(value->text);
    *value = (latest_value){text, note->time_ns};
    entry->text = text;
    return WARPLOG_OK;
}

void note_table_set_clock(note_table *table, int64_t opened_ns) {
    for (size_t i = 0; opened_ns != table->opened_ns && i < table->count; ++i)
        table->items[i].time_ns += opened_ns - table->opened_ns;
    table->opened_ns = opened_ns;
}

warplog_status note_table_replay(const note_table *table, note_taker *take, void *context) {
    warplog_status status = WARPLOG_OK;
    for (size_t i = 0; i < table->count && !status; ++i) {
        const warplog_file_note *entry = &table->items[i];
        const latest_value *value = table->keys.values[i];
        log_note note = {.kind = entry->kind,
                         .device = entry->device,
                         .time_ns =
                             value->text ? value->time_ns : entry->time_ns - table->opened_ns,
                         .number = (int64_t)entry->number,
                         .name = entry->name,
                         .text = entry->text};
        status = take(context, &note);
    }
    return status;
}

void note_table_free(note_table *table) {
    EACH_VALUE (latest_value, value, &table->keys) free(value->text);
    map_free(&table->keys);
    free(table->items);
    text_free(&table->key);
    *table = (note_table){0};
}
