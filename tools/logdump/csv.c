// One table for all events: a column for each name, empty where a record has no such value.
#include "export.h"
#include "lines.h"
#include "map.h"
#include "scalars.h"

#include <stdlib.h>

enum {
    MAX_SPREAD = 256,    // a value with more scalars than this stays in one cell, as JSON
    MAX_COLUMNS = 16384, // what spreadsheets open
};

static const char *const origin_columns[] = {
    "time_ns", "level",   "event",   "file",     "line",     "rank",     "device", "launch",  "tid",
    "block_x", "block_y", "block_z", "thread_x", "thread_y", "thread_z", "scope",  "message", NULL};

typedef struct cell {
    size_t column;
    uint32_t field;
    bool is_whole; // the field's whole value; otherwise `part` of it
    scalar part;
} cell;

typedef struct csv_site {
    warplog_text head;
    cell *cells; // by column
    size_t count;
} csv_site;

typedef struct table {
    csv_site *sites;
    map columns;
    warplog_text header;
} table;

// A spreadsheet takes a cell that starts like a formula for one, unless an apostrophe comes first.
static void put_cell(warplog_text *text, const char *data, size_t bytes) {
    size_t start = text->length, spaces = 0;
    while (spaces < bytes && (data[spaces] == ' ' || data[spaces] == '\n')) ++spaces;
    if (spaces < bytes && data[spaces] && strchr("=+-@\t", data[spaces])) put(text, "'");
    warplog_append_string(text, data, bytes, WARPLOG_STYLE_LINES);
    const char *written = warplog_text_terminate(text) + start;
    if (!strpbrk(written, ",;\"\n\t")) return;
    size_t quotes = 0;
    for (const char *at = written; *at; ++at) quotes += *at == '"';
    char *from = reserve(text, quotes + 2), *to = from + quotes + 2;
    written_to(text, to);
    for (*--to = '"'; from > text->data + start;)
        if ((*--to = *--from) == '"') *--to = '"';
    *--to = '"';
}

// ---- Columns ----

typedef struct layout {
    table *all;
    csv_site *site;
    uint32_t field;
    const char *label;
    size_t scalars;
} layout;

static void add_cell(layout *l, const char *name, cell added) {
    size_t *column = map_get(&l->all->columns, name, strlen(name));
    if (!*column) {
        *column = l->all->columns.count;
        if (*column > MAX_COLUMNS)
            fail("over %d columns: choose some with --event or --fields", MAX_COLUMNS);
        put(&l->all->header, ",");
        put_cell(&l->all->header, name, strlen(name));
    }
    added.column = *column;
    added.field = l->field;
    *APPEND(l->site->cells, l->site->count) = added;
}

static bool count_scalar(void *context, const scalar *found) {
    (void)found;
    return ++((layout *)context)->scalars <= MAX_SPREAD;
}

// A field such as "p.x" can be named as a part of another, and then gives way with a mark.
static bool is_taken(const layout *l, const char *name) {
    const size_t *column = map_find(&l->all->columns, name, strlen(name));
    for (size_t i = 0; column && i < l->site->count; ++i)
        if (l->site->cells[i].column == *column) return true;
    return false;
}

static bool add_scalar(void *context, const scalar *found) {
    layout *l = context;
    warplog_text name = {0};
    put_path(&name, found->path, l->label);
    while (is_taken(l, warplog_text_terminate(&name))) put(&name, "#");
    add_cell(l, name.data, (cell){.is_whole = !found->type, .part = *found});
    free(name.data);
    return true;
}

static int compare_cells(const void *left, const void *right) {
    ORDER_BY(((const cell *)left)->column, ((const cell *)right)->column);
    return 0;
}

static void lay_out_site(table *all, const source *log, const warplog_log_site *each) {
    const warplog_site *site = each->site;
    layout l = {.all = all, .site = &all->sites[each->index]};
    warplog_text *head = &l.site->head;
    put_format(head, ",%s,", warplog_level_name(site->level));
    put_cell(head, site->event, strlen(site->event)), put(head, ",");
    put_cell(head, site->file, strlen(site->file));
    put_format(head, ",%u,", site->line);
    seal_text(head);
    for (uint64_t chosen = source_fields(log, site); chosen; chosen &= chosen - 1) {
        l.field = (uint32_t)__builtin_ctzll(chosen), l.scalars = 0;
        const warplog_field *field = &site->fields[l.field];
        char *label = column_name(site, l.field, origin_columns);
        l.label = label;
        if (!warplog_field_has_run_time_count(field) &&
            walk_scalars(field, fixed_steps(field), count_scalar, &l))
            walk_scalars(field, fixed_steps(field), add_scalar, &l);
        else
            add_scalar(&l, &(scalar){.path = &(route){.name = label}});
        free(label);
    }
    if (l.site->cells) qsort(l.site->cells, l.site->count, sizeof(cell), compare_cells);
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
            put_scalar(&space->out, &of->part, value, WARPLOG_STYLE_TEXT);
            return;
        }
        stored -= of->part.offset_bytes;
        warplog_append(words, data,
                       strnlen(data, of->part.text_bytes < stored ? of->part.text_bytes : stored));
    } else if (value.field->rank == 1 && value.field->type->kind == WARPLOG_KIND_CHAR) {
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
    size_t room = all->columns.count + (site->count + 1) * WARPLOG_SCALAR_TEXT_BYTES, column = 0;
    char *out = room_for(&space->out, room);
    for (const cell *each = site->cells; each && each < site->cells + site->count; ++each) {
        const warplog_column *from = &record->batch->columns[each->field];
        for (*out++ = ','; ++column < each->column;) *out++ = ',';
        warplog_value value = warplog_column_value(from, record->row);
        if (!from->starts && !each->is_whole && !each->part.is_text) {
            out = warplog_write_scalar(out, each->part.type,
                                       (const char *)value.data + each->part.offset_bytes,
                                       WARPLOG_STYLE_TEXT);
            continue;
        }
        written_to(&space->out, out);
        put_rare_cell(space, each, value);
        out = room_for(&space->out, room);
    }
    for (; column < all->columns.count; ++column) *out++ = ',';
    written_to(&space->out, WRITE_WORD(out, "\n"));
}

static void format_rows(void *context, workspace *space, const warplog_group *group) {
    const table *all = context;
    const warplog_batch *batch = group->batch;
    const warplog_text *head = &all->sites[batch->site_index].head;
    warplog_text *prefix = &space->prefix, *words = &space->scratch;
    bool on_host = batch->device == WARPLOG_HOST;
    prefix->length = words->length = 0;
    char *out = write_signed(room_for(prefix, head->length + NUMBERS_BYTES), group->time_ns);
    out = WRITE_WORD(write_number(write_text(out, head), batch->file->rank), ",");
    if (on_host) {
        out = WRITE_WORD(write_number(WRITE_WORD(out, ",,"), group->block_x), ",,,,,,");
    } else {
        out = write_number(WRITE_WORD(write_number(out, (uint32_t)batch->device), ","),
                           group->launch);
        out = WRITE_WORD(
            write_triple(WRITE_WORD(out, ",,"), group->block_x, group->block_y, group->block_z),
            ",");
    }
    written_to(prefix, out);
    size_t origin_bytes = prefix->length;
    put_scope_text(words, group);
    if (words->length) put_cell(prefix, words->data, words->length);
    size_t scope_bytes = prefix->length - origin_bytes;
    seal_text(prefix);
    prefix->length = origin_bytes;
    EACH_RECORD (record, group) {
        out = write_text(room_for(&space->out, origin_bytes + scope_bytes + NUMBERS_BYTES), prefix);
        out = WRITE_WORD(on_host ? out : write_thread(out, &record), ",");
        if (scope_bytes) out = mempcpy(out, prefix->data + origin_bytes, scope_bytes);
        written_to(&space->out, WRITE_WORD(out, ","));
        if (*batch->site->message) {
            words->length = 0;
            put_message(words, &record);
            put_cell(&space->out, words->data, words->length);
        }
        put_cells(all, space, &record);
    }
}

void export_csv(source *log, const event_list *list, int fd) {
    table all = {
        allocate(warplog_reader_site_count(log->reader), sizeof *all.sites), MAP_OF(size_t), {0}};
    for (size_t i = 0; origin_columns[i]; ++i)
        put_format(&all.header, "%s%s", i ? "," : "", origin_columns[i]);
    for (size_t i = 0; i < list->site_count; ++i) lay_out_site(&all, log, list->sites[i]);
    put(&all.header, "\n");
    flush(&all.header, fd);
    log->query.with_scopes = true;
    warplog_cursor *cursor = source_cursor(log, plan_chosen_fields, log);
    stream_records(
        &(stream){.format = format_rows, .context = &all, .fd = fd, .threads = log->threads},
        cursor);
    source_close_cursor(cursor);
    EACH_SITE (site, log->reader)
        free(all.sites[site->index].head.data), free(all.sites[site->index].cells);
    map_clear(&all.columns, NULL);
    free(all.sites), free(all.header.data);
}
