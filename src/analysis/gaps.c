// Gathers the gaps of a result.
#include "gaps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "file/reader/logfile.h"
#include "query/record_text.h"

static void keep_gap(void *context, const warplog_gap *gap) {
    gap_list *list = context;
    warplog_gap *kept = arena_copy(list->memory, gap, sizeof *gap);
    if (kept) kept->message = arena_copy(list->memory, gap->message, strlen(gap->message) + 1);
    source_has(list->log, kept && kept->message && ARRAY_ADD(&list->gaps, kept));
}

void gaps_add(gap_list *list, const warplog_file *file, const char *format, ...) {
    warplog_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    put_arguments(&message, format, arguments);
    va_end(arguments);
    keep_gap(list, &(warplog_gap){.file = file, .message = warplog_text_terminate(&message)});
    source_has(list->log, text_free(&message));
}

uint64_t count_cut_values(const warplog_column *column, uint32_t first_row, uint32_t rows) {
    uint64_t count = 0;
    for (uint32_t row = first_row; column->starts && row < first_row + rows; ++row)
        count += warplog_value_is_cut(warplog_column_value(column, row));
    return count;
}

static void add_cut(gap_list *list, struct cut_field added) {
    struct cut_field *cut =
        source_needs(list->log, map_get(&list->cuts, &added, offsetof(struct cut_field, count)));
    if (!cut) return;
    added.count += cut->count;
    *cut = added;
}

void gaps_count_cuts(gap_list *list, const warplog_batch *batch, uint32_t field, uint64_t count) {
    add_cut(list, (struct cut_field){batch->file, batch->site, batch->site_index, field, count});
}

void gaps_add_cuts(gap_list *list, const gap_list *other) {
    EACH_VALUE (const struct cut_field, cut, &other->cuts) add_cut(list, *cut);
}

static int compare_cuts(const void *left, const void *right) {
    const struct cut_field *a = left, *b = right;
    ORDER_BY(strcmp(a->file->path, b->file->path), 0);
    ORDER_BY(a->site_index, b->site_index);
    ORDER_BY(a->field, b->field);
    return 0;
}

void gaps_add_log(gap_list *list, warplog_reader *reader) {
    // A log is not known to be whole while the filters have kept chunks from being read.
    const warplog_query *filters = &list->log->filters;
    if (!list->log->failure.status &&
        (filters->events || filters->level || source_filters_records(list->log)))
        source_check(list->log, reader_check_chunks(reader));
    warplog_reader_gaps(reader, keep_gap, list);
    map_sort(&list->cuts, compare_cuts);
    EACH_VALUE (const struct cut_field, cut, &list->cuts) {
        code_place place = site_place(cut->site);
        gaps_add(list, cut->file,
                 "%s in event %s at %s:%u was cut in %" PRIu64 " record%s, so its end is not known",
                 cut->site->fields[cut->field].name, cut->site->event, base_name(place.file),
                 place.line, cut->count, plural(cut->count));
    }
    map_free(&list->cuts);
}

void gaps_free(gap_list *list) {
    free(list->gaps.items);
    map_free(&list->cuts);
}
