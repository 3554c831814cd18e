// One table for all events: a column for each name, empty where a record has no such value.
#include <stdlib.h>
#include <warplog/detail/frame.h>

#include "base/json.h"
#include "base/map.h"
#include "columns.h"
#include "output.h"
#include "query/paths.h"
#include "query/record_text.h"

enum {
    MAX_SPREAD = 256,    // a value with more scalars than this stays in one cell, as JSON
    MAX_COLUMNS = 16384, // what spreadsheets open
};

static const column_id own_columns[] = {COLUMN_TIME,   COLUMN_LEVEL,    COLUMN_EVENT, COLUMN_FILE,
                                        COLUMN_LINE,   COLUMN_FUNCTION, COLUMN_RANK,  COLUMN_DEVICE,
                                        COLUMN_LAUNCH, COLUMN_TID,      COLUMN_BLOCK, COLUMN_THREAD,
                                        COLUMN_SCOPE,  COLUMN_MESSAGE,  COLUMN_END};

typedef struct cell {
    size_t column;
    uint32_t field;
    bool is_whole; // the field's whole value; otherwise `part` of it
    scalar part;
    size_t row_bytes; // for a number that every row has; otherwise 0
} cell;

typedef struct csv_site {
    warplog_text head;
    ARRAY_OF(cell) cells; // by column
} csv_site;

typedef struct table {
    export_job *job;
    csv_site *sites;
    map columns; // by name, in their order
    warplog_text header, label, name;
} table;

// A spreadsheet takes a cell that starts like a formula for one, unless an apostrophe comes first.
static void put_cell(warplog_text *text, const char *data, size_t bytes) {
    size_t start = text->length, spaces = 0;
    while (spaces < bytes && (data[spaces] == ' ' || data[spaces] == '\n')) ++spaces;
    if (spaces < bytes && data[spaces] && strchr("=+-@\t", data[spaces])) put(text, "'");
    warplog_append_string(text, data, bytes, WARPLOG_STYLE_LINES);
    const char *written = warplog_text_terminate(text);
    if (text->failed) return;
    written += start;
    if (!strpbrk(written, ",;\"\n\t")) return;
    size_t quotes = 0;
    for (const char *at = written; *at; ++at) quotes += *at == '"';
    char *from = text_extend(text, quotes + 2), *to = text->data + text->length;
    if (!from) return;
    for (*--to = '"'; from > text->data + start;)
        if ((*--to = *--from) == '"') *--to = '"';
    *--to = '"';
}

// ---- Columns ----

typedef struct layout {
    table *all;
    csv_site *site;
    uint32_t field;
    size_t scalars;
    size_t row_bytes; // of the field, or 0 if rows differ
} layout;

static bool count_scalar(void *context, const scalar *found) {
    (void)found;
    return ++((layout *)context)->scalars <= MAX_SPREAD;
}

// A field such as "p.x" can be named as a part of another, and then gives way with a mark.
static bool is_taken(const layout *l, const warplog_text *name) {
    const void *column = map_find(&l->all->columns, name->data, name->length);
    for (size_t i = 0; column && i < l->site->cells.count; ++i)
        if (l->site->cells.items[i].column == map_number(column) + 1) return true;
    return false;
}

static bool add_cell(void *context, const scalar *found) {
    layout *l = context;
    table *all = l->all;
    warplog_text *name = &all->name;
    name->length = 0;
    put_path(name, found->path, warplog_text_terminate(&all->label));
    while (!name->failed && is_taken(l, name)) put(name, "#");
    size_t known = all->columns.count;
    const void *column = map_get(&all->columns, name->data, name->length);
    if (all->columns.count > MAX_COLUMNS)
        return source_check(all->job->log,
                            warplog_fail(WARPLOG_UNSUPPORTED,
                                         "over %d columns: choose some with --event or --fields",
                                         MAX_COLUMNS));
    if (all->columns.count > known) {
        put(&all->header, ",");
        put_cell(&all->header, name->data, name->length);
    }
    return source_has(all->job->log,
                      column &&
                          ARRAY_ADD(&l->site->cells,
                                    (cell){map_number(column) + 1, l->field, !found->type, *found,
                                           found->type && !found->is_text ? l->row_bytes : 0}));
}

static int compare_cells(const void *left, const void *right) {
    ORDER_BY(((const cell *)left)->column, ((const cell *)right)->column);
    return 0;
}

static void lay_out_site(table *all, const listed_site *listed) {
    const warplog_site *site = listed->shown.site;
    layout l = {.all = all, .site = &all->sites[listed->index]};
    warplog_text *head = &all->name;
    head->length = 0;
    put_format(head, ",%s,", warplog_level_name(site->level));
    put_cell(head, site->event, strlen(site->event));
    put(head, ",");
    put_cell(head, listed->shown.file, strlen(listed->shown.file));
    put_format(head, ",%u,", listed->shown.line);
    put_cell(head, site->function, strlen(site->function));
    put(head, ",");
    l.site->head = keep_text(all->job->log, &all->job->memory, head);
    for (uint64_t chosen = chosen_fields(all->job->options.fields, site); chosen;
         chosen &= chosen - 1) {
        l.field = (uint32_t)__builtin_ctzll(chosen);
        l.scalars = 0;
        const warplog_field *field = &site->fields[l.field];
        l.row_bytes = warplog_field_is_spilled(field) ? 0 : warplog_field_bytes(field);
        all->label.length = 0;
        put_column_name(&all->label, site, l.field, own_columns, true);
        if (!warplog_field_has_run_time_count(field) &&
            walk_scalars(field, fixed_steps(field), count_scalar, &l))
            walk_scalars(field, fixed_steps(field), add_cell, &l);
        else
            add_cell(&l, &(scalar){.path = &(path_step){.name = ""}});
    }
    if (l.site->cells.count)
        qsort(l.site->cells.items, l.site->cells.count, sizeof(cell), compare_cells);
}

// ---- Rows ----

static void put_rare_cell(workspace *space, const cell *of, warplog_value value) {
    warplog_text *words = &space->scratch;
    const char *data = (const char *)value.data + of->part.offset_bytes;
    words->length = 0;
    if (warplog_value_is_null(value)) return;
    if (!of->is_whole) {
        size_t stored = value.count * warplog_field_step_bytes(value.field);
        if (of->part.offset_bytes >= stored) return;
        if (!of->part.is_text) {
            put_number(&space->out, of->part.type, data, WARPLOG_STYLE_TEXT);
            return;
        }
        stored -= of->part.offset_bytes;
        warplog_append(words, data,
                       strnlen(data, of->part.text_bytes < stored ? of->part.text_bytes : stored));
    } else if (field_is_text(value.field)) {
        warplog_append(words, data, value.count);
    } else {
        warplog_append_value(words, value, WARPLOG_STYLE_JSON);
    }
    if (of->is_whole && warplog_value_is_cut(value))
        put_format(words, "...(cut from %llu)", (unsigned long long)value.true_count);
    put_cell(&space->out, words->data, words->length);
}

static void put_cells(const table *all, workspace *space, const warplog_record *record) {
    const csv_site *site = &all->sites[record->batch->site_index];
    size_t room = all->columns.count + (site->cells.count + 1) * WARPLOG_SCALAR_TEXT_BYTES,
           column = 0;
    char *out = room_for(&space->out, room);
    for (size_t i = 0; out && i < site->cells.count; ++i) {
        const cell *each = &site->cells.items[i];
        const warplog_column *from = &record->batch->columns[each->field];
        for (*out++ = ','; ++column < each->column;) *out++ = ',';
        if (each->row_bytes) {
            const char *row = (const char *)from->data + record->row * each->row_bytes;
            out = warplog_write_scalar(out, each->part.type, row + each->part.offset_bytes,
                                       WARPLOG_STYLE_TEXT);
            continue;
        }
        written_to(&space->out, out);
        put_rare_cell(space, each, warplog_column_value(from, record->row));
        out = room_for(&space->out, room);
    }
    if (!out) return;
    for (; column < all->columns.count; ++column) *out++ = ',';
    written_to(&space->out, WRITE_WORD(out, "\n"));
}

// The cells that a group's records share, up to the thread's.
static char *write_origin(char *out, const warplog_text *head, const warplog_group *group) {
    const warplog_batch *batch = group->batch;
    out = write_text(write_signed(out, group->time_ns), head);
    out = WRITE_WORD(write_number(out, batch->file->rank), ",");
    if (batch->device == WARPLOG_HOST)
        return WRITE_WORD(write_number(WRITE_WORD(out, ",,"), group->block_x), ",,,,,,");
    out = WRITE_WORD(write_number(out, (uint32_t)batch->device), ",");
    out = WRITE_WORD(write_number(out, group->launch), ",,");
    return WRITE_WORD(write_triple(out, group->block_x, group->block_y, group->block_z), ",");
}

static void format_rows(void *context, workspace *space, const warplog_group *group) {
    const table *all = context;
    const warplog_batch *batch = group->batch;
    const warplog_text *head = &all->sites[batch->site_index].head;
    warplog_text *shared = &space->prefix, *words = &space->scratch;
    shared->length = words->length = 0;
    put_group_scopes(words, group, false);
    if (words->length) put_cell(shared, words->data, words->length);
    size_t scope_bytes = shared->length;
    char *out = room_for(shared, head->length + NUMBERS_BYTES);
    if (!out) return;
    // A lone record's origin is written in place: loading bytes that were just stored is slow.
    warplog_text origin = {.data = out};
    if (group->rows > 1) written_to(&origin, write_origin(out, head, group));
    EACH_RECORD (record, group) {
        if (!(out = room_for(&space->out, head->length + scope_bytes + NUMBERS_BYTES))) return;
        out = origin.length ? write_text(out, &origin) : write_origin(out, head, group);
        out = WRITE_WORD(batch->device == WARPLOG_HOST ? out : write_thread(out, &record), ",");
        if (scope_bytes) out = mempcpy(out, shared->data, scope_bytes);
        written_to(&space->out, WRITE_WORD(out, ","));
        if (*batch->site->message) {
            words->length = 0;
            put_message(words, &record);
            put_cell(&space->out, words->data, words->length);
        }
        put_cells(all, space, &record);
    }
}

void export_csv(export_job *job) {
    table all = {job, source_per_site(job->log, &job->memory, sizeof *all.sites), .columns = {0}};
    if (!all.sites) return;
    for (const column_id *id = own_columns; *id != COLUMN_END; ++id) {
        const builtin_column *column = &builtin_columns[*id];
        put_format(&all.header, "%s%s", id == own_columns ? "" : ",",
                   column->csv ? column->csv : column->name);
    }
    for (size_t i = 0; job->sites[i] && !job->log->failure.status; ++i)
        lay_out_site(&all, job->sites[i]);
    put(&all.header, "\n");
    all.header.failed |= all.label.failed || all.name.failed;
    export_text(job, &all.header);
    job->context = &all;
    job->format = format_rows;
    job->log->query.with_scopes = true;
    export_all(job, plan_chosen_fields, job);
    for (size_t i = 0; job->sites[i]; ++i) free(all.sites[job->sites[i]->index].cells.items);
    map_free(&all.columns);
    text_free(&all.header);
    text_free(&all.label);
    text_free(&all.name);
}
