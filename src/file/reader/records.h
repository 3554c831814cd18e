// Going through a log's files, sites and records, for the library's own readers.
#ifndef WARPLOG_READER_RECORDS_H
#define WARPLOG_READER_RECORDS_H

#include <warplog/reader.h>

#include "base/kernel_name.h"
#include "base/memory.h"

#define EACH_SITE(site, reader)                                               \
    for (const warplog_log_site *site = warplog_reader_site(reader, 0); site; \
         site = warplog_reader_site(reader, site->index + 1))
#define EACH_FILE(file, reader)                                           \
    for (const warplog_file *file = warplog_reader_file(reader, 0); file; \
         file = warplog_reader_file(reader, file->index + 1))
#define EACH_RECORD(record, of) \
    for (warplog_record record = first_record(of); record.group; next_record(&record))

// Copies a caller's query, which may be NULL or of another release, by its size.
static inline warplog_status query_copy(warplog_query *own, const warplog_query *given) {
    return sized_copy(own, sizeof *own, BYTES_THROUGH(warplog_query, kernels), given,
                      "warplog_query");
}

// Whether a site's level, event and function are among those asked for.
static inline bool query_takes_site(const warplog_query *query, const warplog_site *site) {
    return site->level >= query->level &&
           (!query->events || !*query->events || list_matches(query->events, site->event)) &&
           (!query->functions || !*query->functions ||
            function_matches(query->functions, site->function));
}

static inline bool in_range(warplog_range range, int64_t number) {
    return !range.set || (range.first <= number && number <= range.last);
}

// Starts to load a group, which may lie across two cache lines.
static inline void prefetch_group(const warplog_group *group) {
    __builtin_prefetch(group);
    __builtin_prefetch(&group->rows);
}

// For a loop that is at `at` of `count` groups, since neighbours in time lie far apart in memory.
// gcc takes a function that only prefetches to do nothing, and drops calls that it has not inlined.
__attribute__((always_inline)) static inline void
prefetch_records(const warplog_group *const *groups, size_t at, size_t count) {
    enum { GROUPS_AHEAD = 8, MOST_COLUMNS = 8 };
    if (at + 2 * GROUPS_AHEAD >= count) return;
    prefetch_group(groups[at + 2 * GROUPS_AHEAD]);
    const warplog_group *group = groups[at + GROUPS_AHEAD];
    for (uint32_t i = 0; i < group->batch->site->field_count && i < MOST_COLUMNS; ++i) {
        const warplog_column *column = &group->batch->columns[i];
        if (!column->data || column->field->rank) continue;
        const char *data = (const char *)column->data + group->first_row * column->step_bytes;
        size_t bytes = group->rows * column->step_bytes;
        __builtin_prefetch(data);
        if (bytes > 64) __builtin_prefetch(data + 64);
        if (bytes > 128) __builtin_prefetch(data + 128);
        __builtin_prefetch(data + bytes - 1);
    }
}

static inline warplog_record first_record(const warplog_group *group) {
    return (warplog_record){group->batch, group, group->first_row,
                            (uint32_t)__builtin_ctz(group->lanes)};
}

// Moves to the group's next record, or sets `group` to NULL.
static inline void next_record(warplog_record *record) {
    uint32_t later = record->group->lanes & (~1u << record->lane);
    record->row += 1;
    record->lane = later ? (uint32_t)__builtin_ctz(later) : 0;
    if (!later) record->group = NULL;
}

// A group cut down to the records in `lanes`, which are the first of them or a single one.
static inline warplog_group narrow_group(const warplog_group *group, uint32_t lanes) {
    warplog_group part = *group;
    part.first_row += (uint32_t)__builtin_popcount(group->lanes & ((lanes & -lanes) - 1));
    part.lanes = lanes;
    part.rows = (uint16_t)__builtin_popcount(lanes);
    return part;
}

// As warplog_cursor_next_groups, for at most about `most_groups`. Many groups of one row are made
// just for the call, so a caller that takes few at a time finds them in the cache.
size_t cursor_next_groups(warplog_cursor *cursor, size_t rows, size_t most_groups,
                          const warplog_group *const **groups);

// As warplog_group_scopes and warplog_group_scope_is_unknown at once.
size_t group_scopes(const warplog_group *group, const warplog_scope *scopes[WARPLOG_MAX_SCOPES],
                    bool *is_unknown);

// A group as a batch of its own, in one allocation for free(); NULL without memory. It lasts as
// long as the reader.
warplog_group *group_copy(const warplog_group *group);

// A record's place in the log's order.
typedef struct record_order {
    int64_t time_ns;
    uint64_t order;
    uint32_t file, lane;
} record_order;

static inline record_order order_of(const warplog_record *record) {
    return (record_order){record->group->time_ns, record->group->order, record->batch->file->index,
                          record->lane};
}

static inline int compare_orders(record_order a, record_order b) {
    ORDER_BY(a.time_ns, b.time_ns);
    ORDER_BY(a.file, b.file);
    ORDER_BY(a.order, b.order);
    ORDER_BY(a.lane, b.lane);
    return 0;
}

#endif
