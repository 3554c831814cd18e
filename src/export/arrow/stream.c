// Chooses a log's columns, and fills them from a cursor.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/detail/frame.h>

#include "array.h"
#include "export/columns.h"
#include "query/record_text.h"
#include "query/source.h"

enum {
    BATCH_ROWS = 1 << 14,
    BATCH_BYTES = 16 << 20, // for values of fixed size, and again for messages
    FETCH_GROUPS = 512,
    RUN_MAX_ROWS = 1024,
    RUN_MAX_GROUPS = 256, // so that they stay in the cache from column to column
    MAX_COLUMNS = 4096,
    MAX_ROW_BYTES = 512 << 10
};

// Every stream starts with the built-in columns up to the thread. The first four have
// dictionaries.
enum { ORIGIN_COLUMNS = COLUMN_THREAD + 1, DICTIONARIES = COLUMN_FUNCTION + 1 };

typedef struct site_columns {
    bool wanted;
    uint64_t fields;
    uint32_t entries[DICTIONARIES], line;
    uint16_t columns[WARPLOG_MAX_FIELDS];
} site_columns;

typedef struct arrow_stream {
    warplog_reader *reader;
    bool closes_reader;
    warplog_source *source; // to be closed, or NULL
    warplog_query query;    // the caller's
    arena memory;           // for copies of its scopes, and `sites`
    warplog_cursor *cursor;
    uint64_t known_damage_bytes;
    site_columns *sites;

    array_builder table; // a struct of the columns
    size_t column_room, row_bytes;
    map dictionaries[DICTIONARIES];
    map names, field_keys, scope_names; // the last two in the order of their columns
    size_t first_scope, message, cut;   // columns; the last two are 0 where there is none

    const warplog_group *const *groups; // from the cursor, and not yet in a batch
    size_t group_count;
    warplog_text text;
    kept_failure failure;
} arrow_stream;

// ---- The caller's callbacks ----

static void plan_site(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    arrow_stream *stream = context;
    if (stream->query.plan) stream->query.plan(stream->query.context, site, plan);
    stream->sites[site->index].wanted = plan->wanted;
    stream->sites[site->index].fields = plan->fields;
    if (site->site->flags & WARPLOG_SITE_PRINTF) plan->fields = UINT64_MAX;
}

static void filter_rows(void *context, unsigned worker, const warplog_batch *batch, uint8_t *keep) {
    const warplog_query *query = &((arrow_stream *)context)->query;
    query->filter(query->context, worker, batch, keep);
}

static void report_progress(void *context, uint64_t done_bytes, uint64_t total_bytes) {
    const warplog_query *query = &((arrow_stream *)context)->query;
    if (query->progress) query->progress(query->context, done_bytes, total_bytes);
}

static warplog_status open_cursor(arrow_stream *stream) {
    warplog_query query = stream->query;
    stream->sites = arena_zeroed(&stream->memory, warplog_reader_site_count(stream->reader),
                                 sizeof *stream->sites);
    warplog_scope_range *ranges =
        arena_copy(&stream->memory, query.scopes, query.scope_count * sizeof *ranges);
    if (!stream->sites || !ranges) return no_memory();
    for (size_t i = 0; i < query.scope_count; ++i) {
        const warplog_scope_range *range = &query.scopes[i];
        ranges[i].name = arena_copy(&stream->memory, range->name, strlen(range->name) + 1);
        if (!ranges[i].name) return no_memory();
    }
    query.scopes = ranges;
    query.context = stream;
    query.plan = plan_site;
    query.filter = query.filter ? filter_rows : NULL;
    query.progress = report_progress;
    return warplog_cursor_open(stream->reader, &query, &stream->cursor);
}

// ---- Choosing the columns ----

// Takes over `column`, whose name is given later.
static warplog_status add_column(arrow_stream *stream, array_builder *column) {
    array_builder *table = &stream->table;
    warplog_status status = WARPLOG_OK;
    stream->row_bytes += 4 + (column->shape == ARRAY_TEXT ? 0 : column->item_bytes);
    if (table->child_count == MAX_COLUMNS || stream->row_bytes > MAX_ROW_BYTES)
        status =
            warplog_fail(WARPLOG_UNSUPPORTED,
                         "the records need over %d columns or %d KiB a row: choose fewer events",
                         MAX_COLUMNS, MAX_ROW_BYTES >> 10);
    else if (array_reserve(&table->children, &stream->column_room, table->child_count + 1,
                           sizeof *column))
        table->children[table->child_count++] = *column;
    else
        status = no_memory();
    if (status) array_free(column);
    return status;
}

static warplog_status add_plain_column(arrow_stream *stream, const char *name, const char *format,
                                       size_t bytes) {
    array_builder column = array_of_format(name, format, bytes);
    return add_column(stream, &column);
}

// Fields of one name and layout share a column, unless they are of one site.
static warplog_status place_field(arrow_stream *stream, const warplog_site *site, uint32_t index,
                                  site_columns *placed) {
    const warplog_field *field = &site->fields[index];
    size_t same_name = 0, known = stream->field_keys.count;
    for (uint32_t i = 0; i < index; ++i) same_name += !strcmp(site->fields[i].name, field->name);
    array_builder column = {0};
    warplog_text key = {.failed = !array_of_field(&column, field)};
    column.name = field->name;
    put_format(&key, "%s%c%zu %zu;", field->name, 0, same_name,
               column.shape == ARRAY_TEXT ? 0 : column.item_bytes);
    if (!key.failed) array_put_layout(&key, &column);
    const void *entry = key.failed ? NULL : map_get(&stream->field_keys, key.data, key.length);
    text_free(&key);
    if (entry) placed->columns[index] = (uint16_t)(ORIGIN_COLUMNS + map_number(entry));
    if (stream->field_keys.count > known) return add_column(stream, &column);
    array_free(&column);
    return entry ? WARPLOG_OK : no_memory();
}

static warplog_status place_site(arrow_stream *stream, const warplog_site *site,
                                 site_columns *placed) {
    const char *texts[DICTIONARIES] = {warplog_level_name(site->level), site->event,
                                       site_place(site).file, site->function};
    for (int i = 0; i < DICTIONARIES; ++i) {
        const void *entry = map_get(&stream->dictionaries[i], texts[i], strlen(texts[i]));
        if (!entry) return no_memory();
        placed->entries[i] = (uint32_t)map_number(entry);
    }
    placed->line = site_place(site).line;
    stream->message |= *site->message != 0;
    warplog_status status = WARPLOG_OK;
    for (uint32_t i = 0; i < site->field_count && !status; ++i) {
        if (!(placed->fields >> i & 1)) continue;
        stream->cut |= (size_t)warplog_field_is_spilled(&site->fields[i]);
        status = place_field(stream, site, i, placed);
    }
    return status;
}

static warplog_status place_scopes(arrow_stream *stream, size_t file) {
    const warplog_scope *scopes;
    size_t count;
    warplog_status status = warplog_reader_scopes(stream->reader, file, &scopes, &count);
    for (size_t i = 0; i < count && !status; ++i) {
        size_t known = stream->scope_names.count;
        if (!map_get(&stream->scope_names, scopes[i].name, strlen(scopes[i].name)))
            return no_memory();
        if (stream->scope_names.count > known)
            status = add_plain_column(stream, scopes[i].name, "l", 8);
    }
    return status;
}

// Gives a column the first free one of `prefix`NAME, and that with "#2", "#3" and so on.
static warplog_status name_column(arrow_stream *stream, array_builder *column, const char *prefix) {
    for (size_t copy = 1, known = stream->names.count;; ++copy) {
        warplog_text *name = &stream->text;
        name->length = 0;
        put_format(name, "%s%s", prefix, column->name);
        if (copy > 1) put_format(name, "#%zu", copy);
        const void *entry = name->failed ? NULL : map_get(&stream->names, name->data, name->length);
        if (!entry) return no_memory();
        if (stream->names.count == known) continue;
        column->name = map_key(&stream->names, entry, NULL);
        return WARPLOG_OK;
    }
}

// Fields go first, so that they keep their own names.
static warplog_status name_columns(arrow_stream *stream) {
    warplog_status status = WARPLOG_OK;
    size_t count = stream->table.child_count;
    size_t scopes_end = stream->first_scope + stream->scope_names.count;
    for (size_t turn = ORIGIN_COLUMNS; turn < ORIGIN_COLUMNS + count && !status; ++turn) {
        array_builder *column = &stream->table.children[turn % count];
        bool is_taken = map_find(&stream->names, column->name, strlen(column->name));
        status = name_column(stream, column,
                             turn < stream->first_scope ? ""
                             : turn < scopes_end        ? "scope."
                             : is_taken                 ? "warplog."
                                                        : "");
    }
    return status;
}

static warplog_status choose_columns(arrow_stream *stream) {
    warplog_status status = WARPLOG_OK;
    array_builder *table = &stream->table;
    *table = array_of_format("", "+s", 0);
    table->shape = ARRAY_STRUCT;
    for (int i = 0; i < ORIGIN_COLUMNS && !status; ++i) {
        status = add_plain_column(stream, builtin_columns[i].name, builtin_columns[i].arrow,
                                  builtin_columns[i].arrow_bytes);
        if (!status && i < DICTIONARIES) table->children[i].dictionary = &stream->dictionaries[i];
    }
    for (size_t i = 0; i < warplog_reader_site_count(stream->reader) && !status; ++i)
        if (stream->sites[i].wanted)
            status =
                place_site(stream, warplog_reader_site(stream->reader, i)->site, &stream->sites[i]);
    stream->first_scope = table->child_count;
    for (size_t i = 0; i < warplog_reader_file_count(stream->reader) && !status; ++i)
        if (stream->query.with_scopes) status = place_scopes(stream, i);
    if (stream->message && !status) {
        stream->message = table->child_count;
        status = add_plain_column(stream, "message", "u", 0);
    }
    if (stream->cut && !status) {
        stream->cut = table->child_count;
        status = add_plain_column(stream, "cut", "b", 1);
    }
    return status ? status : name_columns(stream);
}

// ---- Filling them ----

static void add_scopes(arrow_stream *stream, const warplog_group *group, size_t row) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    for (size_t i = warplog_group_scopes(group, scopes); i--;) {
        const void *entry =
            map_find(&stream->scope_names, scopes[i]->name, strlen(scopes[i]->name));
        if (!entry) continue;
        array_builder *column = &stream->table.children[stream->first_scope + map_number(entry)];
        if (column->length > row) continue; // an inner scope has the same name
        array_fill_with_nulls(column, row);
        array_add(column, &scopes[i]->number, 0, group->rows);
    }
}

static void add_messages(arrow_stream *stream, const warplog_group *group, size_t row) {
    array_builder *column = &stream->table.children[stream->message];
    array_fill_with_nulls(column, row);
    EACH_RECORD (record, group) {
        stream->text.length = 0;
        put_message(&stream->text, &record);
        array_add_text(column, stream->text.data, stream->text.length);
    }
    column->values.failed |= stream->text.failed;
}

// The next groups that are of one site. One with a message stands alone, since that can be long.
static group_run next_run(const warplog_group *const *groups, size_t most) {
    const warplog_site *site = groups[0]->batch->site;
    size_t limit = *site->message ? 1 : most < RUN_MAX_GROUPS ? most : RUN_MAX_GROUPS;
    group_run run = {groups, 0, 0};
    while (run.count < limit && run.rows <= RUN_MAX_ROWS - 32 &&
           groups[run.count]->batch->site == site)
        run.rows += groups[run.count++]->rows;
    return run;
}

static void add_values(arrow_stream *stream, group_run run, size_t row) {
    const warplog_batch *batch = run.groups[0]->batch;
    const site_columns *site = &stream->sites[batch->site_index];
    uint8_t cut[RUN_MAX_ROWS];
    memset(cut, 0, run.rows);
    for (uint32_t i = 0; i < batch->site->field_count; ++i) {
        if (!(site->fields >> i & 1)) continue;
        array_builder *column = &stream->table.children[site->columns[i]];
        array_fill_with_nulls(column, row);
        array_add_rows(column, i, run, cut);
    }
    if (*batch->site->message) add_messages(stream, run.groups[0], row);
    if (stream->cut) array_add(&stream->table.children[stream->cut], cut, 1, run.rows);
    for (size_t i = 0; stream->scope_names.count && i < run.count; row += run.groups[i++]->rows)
        add_scopes(stream, run.groups[i], row);
}

// Writes one item or a whole warp's, so `to` needs room for 32.
static inline void repeat(void *to, size_t row, const void *item, size_t bytes, size_t rows) {
    for (size_t i = 0; i < (rows == 1 ? 1 : 32); ++i)
        memcpy((char *)to + (row + i) * bytes, item, bytes);
}

static inline void fill_origin(void *const to[ORIGIN_COLUMNS], const warplog_group *group,
                               size_t row, size_t rows) {
    uint32_t rank = group->batch->file->rank;
    int32_t device = group->batch->device;
    repeat(to[COLUMN_TIME], row, &(int64_t){group->time_ns}, 8, rows);
    repeat(to[COLUMN_RANK], row, &rank, 4, rows);
    repeat(to[COLUMN_DEVICE], row, &device, 4, rows);
    repeat(to[COLUMN_LAUNCH], row, &(uint64_t){group->launch}, 8, rows);
    repeat(to[COLUMN_BLOCK], row, &(uint64_t){warplog_group_block(group)}, 8, rows);
    uint32_t *thread = (uint32_t *)to[COLUMN_THREAD] + row;
    uint32_t first = device == WARPLOG_HOST ? group->block_x : group->warp * 32u;
    for (uint32_t left = group->lanes; left; left = rows == 1 ? 0 : left & (left - 1))
        *thread++ = first + (uint32_t)__builtin_ctz(left);
}

static inline void fill(uint32_t *to, uint32_t word, size_t count) {
    for (size_t i = 0; i < count; ++i) to[i] = word;
}

static void add_origins(const arrow_stream *stream, void *const to[ORIGIN_COLUMNS], group_run run,
                        size_t row) {
    const warplog_batch *batch = run.groups[0]->batch;
    for (int i = 0; i < DICTIONARIES; ++i)
        fill((uint32_t *)to[i] + row, stream->sites[batch->site_index].entries[i], run.rows);
    fill((uint32_t *)to[COLUMN_LINE] + row, stream->sites[batch->site_index].line, run.rows);
    // For all that the compiler knows, each store could change the caller's pointers.
    void *own[ORIGIN_COLUMNS];
    memcpy(own, to, sizeof own);
    for (size_t i = 0; i < run.count; ++i) {
        const warplog_group group = *run.groups[i];
        if (group.rows == 1)
            fill_origin(own, &group, row, 1);
        else
            fill_origin(own, &group, row, 32);
        row += group.rows;
    }
}

// Takes the rows that were written to the origin columns' room. The host's have no device, launch
// or block.
static void end_origins(arrow_stream *stream, size_t rows) {
    array_builder *columns = stream->table.children;
    for (int i = 0; i < ORIGIN_COLUMNS; ++i) columns[i].length = rows;
    const int32_t *devices = (const int32_t *)columns[COLUMN_DEVICE].values.data;
    int32_t signs = 0;
    for (size_t row = 0; row < rows; ++row) signs |= devices[row];
    for (size_t first = 0, end = 0; signs < 0 && end < rows; first = end) {
        while (first < rows && devices[first] != WARPLOG_HOST) first += 1;
        for (end = first; end < rows && devices[end] == WARPLOG_HOST;) end += 1;
        for (int i = COLUMN_DEVICE; i <= COLUMN_BLOCK && first < end; ++i)
            array_set_null(&columns[i], first, end - first);
    }
}

static int fail_stream(arrow_stream *stream, warplog_status status) {
    failure_keep(&stream->failure, status);
    return stream->failure.status == WARPLOG_NO_MEMORY ? ENOMEM : EIO;
}

static int end_stream(arrow_stream *stream) {
    warplog_status status = warplog_cursor_status(stream->cursor);
    uint64_t damaged_bytes = warplog_reader_totals(stream->reader).damaged_bytes;
    if (!status && damaged_bytes > stream->known_damage_bytes)
        status = warplog_fail(WARPLOG_BAD_FILE,
                              "%llu bytes of the log are damaged, and their records are missing; "
                              "logdump recover makes a copy of the rest",
                              (unsigned long long)damaged_bytes);
    return status ? fail_stream(stream, status) : 0;
}

static bool has_room(const arrow_stream *stream, size_t rows, size_t most_rows) {
    return rows < most_rows && stream->table.children[stream->message].values.length < BATCH_BYTES;
}

static bool fetch_groups(arrow_stream *stream, size_t most_rows) {
    if (!stream->group_count)
        stream->group_count =
            cursor_next_groups(stream->cursor, most_rows, FETCH_GROUPS, &stream->groups);
    return stream->group_count;
}

// Adds fetched groups to the batch, which has `*rows`. False without memory.
static bool add_groups(arrow_stream *stream, size_t *rows, size_t most_rows) {
    // The last group may run 31 rows over, and a group is written as 32.
    void *origins[ORIGIN_COLUMNS];
    size_t count = 0, room = *rows + 32 * stream->group_count;
    if (room > most_rows) room = most_rows;
    for (int i = 0; i < ORIGIN_COLUMNS; ++i) {
        warplog_text *values = &stream->table.children[i].values;
        size_t bytes = builtin_columns[i].arrow_bytes;
        if (!text_room(values, (room + 64) * bytes - values->length)) return false;
        origins[i] = values->data;
    }
    while (count < stream->group_count && has_room(stream, *rows, most_rows)) {
        group_run run = next_run(stream->groups + count, stream->group_count - count);
        add_values(stream, run, *rows);
        add_origins(stream, origins, run, *rows);
        count += run.count;
        *rows += run.rows;
    }
    for (int i = 0; i < ORIGIN_COLUMNS; ++i)
        stream->table.children[i].values.length = *rows * builtin_columns[i].arrow_bytes;
    stream->groups += count;
    stream->group_count -= count;
    return true;
}

static int get_next(struct ArrowArrayStream *self, struct ArrowArray *batch) {
    arrow_stream *stream = self->private_data;
    array_builder *table = &stream->table;
    *batch = (struct ArrowArray){0};
    if (stream->failure.status) return fail_stream(stream, WARPLOG_OK);
    size_t most_rows =
        BATCH_BYTES / stream->row_bytes < BATCH_ROWS ? BATCH_BYTES / stream->row_bytes : BATCH_ROWS;
    size_t rows = 0;
    while (has_room(stream, rows, most_rows) && fetch_groups(stream, most_rows - rows))
        if (!add_groups(stream, &rows, most_rows)) return fail_stream(stream, no_memory());
    if (!rows) return end_stream(stream);
    end_origins(stream, rows);
    for (size_t i = ORIGIN_COLUMNS; i < table->child_count; ++i)
        array_fill_with_nulls(&table->children[i], rows);
    table->length = rows;
    return array_export(table, batch) ? 0 : fail_stream(stream, no_memory());
}

static int get_schema(struct ArrowArrayStream *self, struct ArrowSchema *schema) {
    arrow_stream *stream = self->private_data;
    return array_export_schema(&stream->table, schema) ? 0 : fail_stream(stream, no_memory());
}

static const char *get_last_error(struct ArrowArrayStream *self) {
    const arrow_stream *stream = self->private_data;
    return stream->failure.status ? stream->failure.text : NULL;
}

static void release(struct ArrowArrayStream *self) {
    arrow_stream *stream = self->private_data;
    warplog_cursor_close(stream->cursor);
    if (stream->closes_reader) warplog_reader_close(stream->reader);
    warplog_source_close(stream->source);
    array_free(&stream->table);
    for (int i = 0; i < DICTIONARIES; ++i) map_free(&stream->dictionaries[i]);
    map_free(&stream->names);
    map_free(&stream->field_keys);
    map_free(&stream->scope_names);
    arena_free(&stream->memory);
    free(stream->text.data);
    free(stream);
    self->release = NULL;
}

warplog_status warplog_arrow_export(warplog_reader *reader, const warplog_query *query,
                                    bool closes_reader, struct ArrowArrayStream *stream) {
    *stream = (struct ArrowArrayStream){0};
    warplog_query copy;
    warplog_status status = query_copy(&copy, query);
    if (status) return status;
    if (copy.follow)
        return warplog_fail(WARPLOG_BAD_ARGUMENT,
                            "an Arrow stream cannot follow a log, whose columns could change");
    arrow_stream *own = calloc(1, sizeof *own);
    if (!own) return no_memory();
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, own};
    own->reader = reader;
    own->known_damage_bytes = warplog_reader_totals(reader).damaged_bytes;
    own->query = copy;
    status = open_cursor(own);
    if (!status) status = choose_columns(own);
    own->closes_reader = closes_reader && !status;
    if (status) release(stream);
    return status;
}

warplog_status warplog_arrow_export_source(warplog_source *source,
                                           struct ArrowArrayStream *stream) {
    *stream = (struct ArrowArrayStream){0};
    source_begin(source);
    if (source_verify(source, NULL, false))
        source_check(source, warplog_arrow_export(source->reader, &source->query, false, stream));
    if (stream->release) ((arrow_stream *)stream->private_data)->source = source;
    return source_end(source);
}
