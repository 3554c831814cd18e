// The columns that CSV, .npy and Arrow give every record, beside its fields.
#ifndef WARPLOG_EXPORT_COLUMNS_H
#define WARPLOG_EXPORT_COLUMNS_H

#include <warplog/export.h>

typedef enum column_id {
    COLUMN_LEVEL,
    COLUMN_EVENT,
    COLUMN_FILE,
    COLUMN_FUNCTION,
    COLUMN_TIME,
    COLUMN_LINE,
    COLUMN_RANK,
    COLUMN_DEVICE,
    COLUMN_LAUNCH,
    COLUMN_BLOCK,
    COLUMN_THREAD,
    COLUMN_TID,
    COLUMN_SCOPE,
    COLUMN_MESSAGE,
    COLUMN_END // ends a format's list of them
} column_id;

typedef struct builtin_column {
    const char *name;
    const char *csv;   // its headings, if they are not the name
    const char *numpy; // its type
    const char *arrow; // its format, or that of its dictionary's index
    size_t arrow_bytes;
} builtin_column;

extern const builtin_column builtin_columns[COLUMN_END];

// A field's column: its label, after "fields." if one of a format's own columns has that name.
void put_column_name(warplog_text *text, const warplog_site *site, uint32_t field,
                     const column_id *taken, bool by_csv_headings);

#endif
