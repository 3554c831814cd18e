// A NumPy structured array, whose fields hold the logged bytes as they are.
#include "export.h"
#include "scalars.h"
#include "stream.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum { HEADER_ALIGN_BYTES = 64 };

typedef struct origin {
    int64_t time_ns;
    uint64_t launch;
    uint32_t rank;
    int32_t device;
    uint32_t tid, block[3], thread[3], line;
} origin;

static const char *const origin_names[] = {"time_ns", "launch", "rank", "device", "tid",
                                           "block",   "thread", "line", NULL};
static const char origin_description[] =
    "('time_ns','<i8'),('launch','<u8'),('rank','<u4'),('device','<i4'),('tid','<u4'),"
    "('block','<u4',(3,)),('thread','<u4',(3,)),('line','<u4'),";

typedef struct column {
    char *name;
    const warplog_field *field;
    uint64_t steps; // the most that a record has, which all are padded to
    bool has_count; // a column with the true count follows
} column;

typedef struct array {
    source *log;
    column columns[WARPLOG_MAX_FIELDS];
    size_t count, row_bytes;
    int8_t (*fields)[WARPLOG_MAX_FIELDS]; // by site and column
    uint64_t rows;
    pthread_mutex_t lock;
} array;

// ---- The header ----

// A JSON string is a Python string too, but for its escaped slashes.
static void put_python_string(warplog_text *text, const char *name) {
    size_t start = text->length;
    put_json(text, name);
    warplog_text_terminate(text);
    for (char *at; (at = strstr(text->data + start, "<\\/")); text->length -= 1)
        memmove(at + 1, at + 2, strlen(at + 1));
}

static bool is_complex(const warplog_type *type) {
    return type->kind == WARPLOG_KIND_FLOAT && type->components == 2 &&
           strcasestr(type->name, "complex") && (type->size_bytes == 8 || type->size_bytes == 16);
}

// What NumPy has no type for stays as unsigned bits, or as plain bytes.
static void put_scalar_type(warplog_text *text, const warplog_type *type) {
    size_t bytes = is_complex(type) ? type->size_bytes : warplog_scalar_bytes(type);
    const char *letter = is_complex(type)                     ? "<c"
                         : type->kind == WARPLOG_KIND_FLOAT80 ? "<f"
                         : bytes == 16                        ? "|V"
                         : type->kind == WARPLOG_KIND_FLOAT   ? "<f"
                         : type->kind == WARPLOG_KIND_BOOL    ? "|b"
                         : type->kind <= WARPLOG_KIND_SIGNED  ? "<i"
                                                              : "<u";
    put_format(text, "'%s%zu'", letter, bytes);
}

static void put_description(warplog_text *text, const char *name, const warplog_field *field,
                            uint64_t steps);

static void put_struct_type(warplog_text *text, const warplog_type *type) {
    put(text, "[");
    for (uint64_t offset = 0; offset < type->size_bytes;) {
        const warplog_field *next = member_from(type, offset);
        uint64_t start = next ? next->offset_bytes : type->size_bytes;
        if (start > offset) put_format(text, "('','|V%" PRIu64 "'),", start - offset);
        if (next) put_description(text, next->name, next, next->extent[0]);
        offset = start + (next ? warplog_field_bytes(next) : 0);
    }
    put(text, "]");
}

static void put_description(warplog_text *text, const char *name, const warplog_field *field,
                            uint64_t steps) {
    const warplog_type *type = field->type;
    uint32_t rank = field->rank;
    put(text, "("), put_python_string(text, name), put(text, ",");
    if (type->kind == WARPLOG_KIND_CHAR && rank && rank <= WARPLOG_MAX_RANK) {
        rank -= 1;
        put_format(text, "'|S%" PRIu64 "'", rank ? field->extent[rank] : steps);
    } else {
        (type->member_count ? put_struct_type : put_scalar_type)(text, type);
    }
    bool is_vector = type->components > 1 && !is_complex(type);
    if (rank || is_vector) put(text, ",(");
    for (uint32_t i = 0; i < rank && i < WARPLOG_MAX_RANK; ++i)
        put_format(text, "%" PRIu64 ",", i ? field->extent[i] : steps);
    if (is_vector) put_format(text, "%u,", type->components);
    put(text, rank || is_vector ? "))," : "),");
}

static void write_header(const array *a, int fd) {
    warplog_text text = {0}, file = {0}, name = {0};
    put_format(&text, "{'descr':[%s", origin_description);
    for (const column *each = a->columns; each < a->columns + a->count; ++each) {
        put_description(&text, each->name, each->field, each->steps);
        if (!each->has_count) continue;
        name.length = 0;
        put_format(&name, "len(%s)", each->name);
        put(&text, "("), put_python_string(&text, name.data), put(&text, ",'<i8'),");
    }
    put_format(&text, "],'fortran_order':False,'shape':(%" PRIu64 ",)}", a->rows);
    // Version 1 is read everywhere; version 3 allows UTF-8 and a longer header.
    bool is_old = text.length < 60000;
    for (size_t i = 0; i < text.length; ++i) is_old &= !(text.data[i] & 0x80);
    size_t length_bytes = is_old ? 2 : 4;
    while ((8 + length_bytes + text.length + 1) % HEADER_ALIGN_BYTES) put(&text, " ");
    put(&text, "\n");
    put_format(&file, "\x93NUMPY%c%c", is_old ? 1 : 3, 0);
    warplog_append(&file, &text.length, length_bytes);
    put_text(&file, &text);
    flush(&file, fd);
    free(text.data), free(file.data), free(name.data);
}

// ---- Columns ----

static int find_column(const warplog_site *site, const column *wanted) {
    warplog_text own = {0}, other = {0};
    put_description(&own, wanted->name, wanted->field, wanted->field->extent[0]);
    int found = -1;
    for (uint32_t i = 0; i < site->field_count && found < 0; ++i) {
        const warplog_field *field = &site->fields[i];
        char *name = column_name(site, i, origin_names);
        other.length = 0;
        put_description(&other, name, field, field->extent[0]);
        if (field->type->kind == wanted->field->type->kind &&
            !strcmp(warplog_text_terminate(&own), warplog_text_terminate(&other)))
            found = (int)i;
        free(name);
    }
    free(own.data), free(other.data);
    return found;
}

static _Noreturn void refuse_events(const event_list *list) {
    warplog_text names = {0};
    for (size_t i = 0; i < list->count && i < 12; ++i)
        put_format(&names, "%s%s", i ? ", " : "", list->events[i].name);
    fail("an .npy file holds one event: choose it with --event from %s%s", take_text(&names),
         list->count > 12 ? ", ..." : "");
}

// Where an event's sites differ, the array has the fields that all of them share.
static void choose_columns(array *a, const event_list *list) {
    const warplog_site *first = list->sites[0]->site;
    for (uint64_t chosen = source_fields(a->log, first); chosen; chosen &= chosen - 1) {
        uint32_t index = (uint32_t)__builtin_ctzll(chosen);
        column *added = &a->columns[a->count];
        *added = (column){column_name(first, index, origin_names), &first->fields[index], 1, false};
        bool is_shared = true;
        for (size_t i = 0; i < list->site_count; ++i) {
            const warplog_log_site *site = list->sites[i];
            is_shared &=
                (a->fields[site->index][a->count] = (int8_t)find_column(site->site, added)) >= 0;
        }
        added->has_count = warplog_field_has_run_time_count(added->field) &&
                           added->field->type->kind != WARPLOG_KIND_CHAR;
        if (!is_shared) free(added->name);
        a->count += is_shared;
    }
    for (size_t i = 0; i < list->site_count; ++i) {
        const warplog_site *site = list->sites[i]->site;
        if ((size_t)__builtin_popcountll(source_fields(a->log, site)) == a->count) continue;
        if (!a->count)
            fail("the sites of '%s' share no field: choose some with --where or --level",
                 site->event);
        remark("warning: the sites of '%s' differ, so only the fields that all share are written",
               site->event);
        break;
    }
}

static void plan_lengths(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    const array *a = context;
    plan->fields = 0;
    for (size_t i = 0; i < a->count; ++i)
        if (a->columns[i].field->rank || a->columns[i].field->type->member_count)
            plan->fields |= 1ull << a->fields[site->index][i];
}

static bool measure_batch(void *context, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    array *a = context;
    pthread_mutex_lock(&a->lock);
    a->rows += batch->rows;
    for (size_t i = 0; i < a->count; ++i) {
        const warplog_column *from = &batch->columns[a->fields[batch->site_index][i]];
        for (uint32_t row = 0; row < (from->starts ? batch->rows : 1); ++row) {
            warplog_value value = warplog_column_value(from, row);
            if (value.count > a->columns[i].steps) a->columns[i].steps = value.count;
            a->columns[i].has_count |= value.true_count != value.count;
        }
    }
    pthread_mutex_unlock(&a->lock);
    return true;
}

static void format_rows(void *context, workspace *space, const warplog_group *group) {
    const array *a = context;
    const warplog_batch *batch = group->batch;
    origin from = {.time_ns = group->time_ns,
                   .launch = group->launch,
                   .rank = batch->file->rank,
                   .device = batch->device,
                   .block = {0, group->block_y, group->block_z},
                   .line = batch->site->line};
    *(batch->device == WARPLOG_HOST ? &from.tid : from.block) = group->block_x;
    char *out = room_for(&space->out, a->row_bytes * group->rows);
    EACH_RECORD (record, group) {
        if (batch->device != WARPLOG_HOST) warplog_record_thread(&record, from.thread);
        out = __builtin_mempcpy(out, &from, sizeof from);
        for (size_t i = 0; i < a->count; ++i) {
            const warplog_column *values = &batch->columns[a->fields[batch->site_index][i]];
            warplog_value value = warplog_column_value(values, record.row);
            size_t room = a->columns[i].steps * values->step_bytes,
                   bytes = value.count * values->step_bytes;
            if (bytes > room) fail("the log changed while it was read");
            if (bytes) memcpy(out, value.data, bytes);
            if (bytes < room) memset(out + bytes, 0, room - bytes);
            out += room;
            if (a->columns[i].has_count)
                out = __builtin_mempcpy(out, &value.true_count, sizeof value.true_count);
        }
    }
    written_to(&space->out, out);
}

void export_npy(source *log, const event_list *list, int fd) {
    enum { ROW_MAX_BYTES = 4 << 20 };
    if (list->count > 1) refuse_events(list);
    array a = {.log = log, .row_bytes = sizeof(origin), .lock = PTHREAD_MUTEX_INITIALIZER};
    a.fields = allocate(warplog_reader_site_count(log->reader), sizeof *a.fields);
    if (list->count) choose_columns(&a, list);
    source_scan(log, plan_lengths, measure_batch, &a);
    for (const column *each = a.columns; each < a.columns + a.count; ++each)
        a.row_bytes += each->steps * warplog_field_step_bytes(each->field) + 8 * each->has_count;
    if (a.row_bytes > ROW_MAX_BYTES)
        fail("a row would take %zu bytes: choose fewer --fields", a.row_bytes);
    write_header(&a, fd);
    stream to = {.format = format_rows,
                 .context = &a,
                 .fd = fd,
                 .threads = log->threads,
                 .limited = true,
                 .records_left = a.rows};
    warplog_cursor *cursor = source_cursor(log, plan_chosen_fields, log);
    stream_records(&to, cursor);
    source_close_cursor(cursor);
    if (to.records_left)
        fail(
            "the log changed while it was read, or is damaged: export a copy from logdump recover");
    for (size_t i = 0; i < a.count; ++i) free(a.columns[i].name);
    free(a.fields);
}
