// The gaps that an analysis reports: its logs' own, and what it found that it could not examine.
#ifndef WARPLOG_ANALYSIS_GAPS_H
#define WARPLOG_ANALYSIS_GAPS_H

#include "base/map.h"
#include "query/source.h"

// Start it with GAP_LIST. A failure goes to the source.
typedef struct gap_list {
    warplog_source *log;
    arena *memory;
    ARRAY_OF(const warplog_gap *) gaps;
    map cuts;
} gap_list;

struct cut_field {
    const warplog_file *file;
    const warplog_site *site;
    uint32_t site_index, field;
    uint64_t count;
};

#define GAP_LIST(source, kept_in) \
    ((gap_list){.log = (source), .memory = (kept_in), .cuts = MAP_OF(struct cut_field)})

void gaps_add(gap_list *list, const warplog_file *file, const char *format, ...) PRINTF_LIKE(3);

// How many values of a field were cut, among `rows` rows.
uint64_t count_cut_values(const warplog_column *column, uint32_t first_row, uint32_t rows);
void gaps_count_cuts(gap_list *list, const warplog_batch *batch, uint32_t field, uint64_t count);

// Counts the cuts that another list has counted.
void gaps_add_cuts(gap_list *list, const gap_list *other);

// Adds a log's own gaps, and then the cuts that have been counted.
void gaps_add_log(gap_list *list, warplog_reader *reader);

void gaps_free(gap_list *list);

#endif
