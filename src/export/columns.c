// The one table of built-in columns.
#include "columns.h"

#include "base/list.h"
#include "base/text.h"
#include "query/paths.h"

const builtin_column builtin_columns[COLUMN_END] = {
    [COLUMN_LEVEL] = {"level", NULL, NULL, "i", 4},
    [COLUMN_EVENT] = {"event", NULL, NULL, "i", 4},
    [COLUMN_FILE] = {"file", NULL, NULL, "i", 4},
    [COLUMN_FUNCTION] = {"function", NULL, NULL, "i", 4},
    [COLUMN_TIME] = {"time_ns", NULL, "'<i8'", "l", 8},
    [COLUMN_LINE] = {"line", NULL, "'<u4'", "I", 4},
    [COLUMN_RANK] = {"rank", NULL, "'<u4'", "I", 4},
    [COLUMN_DEVICE] = {"device", NULL, "'<i4'", "i", 4},
    [COLUMN_LAUNCH] = {"launch", NULL, "'<u8'", "l", 8},
    [COLUMN_BLOCK] = {"block", "block_x,block_y,block_z", "'<u4',(3,)", "L", 8},
    [COLUMN_THREAD] = {"thread", "thread_x,thread_y,thread_z", "'<u4',(3,)", "I", 4},
    [COLUMN_TID] = {"tid", NULL, "'<u4'", NULL, 0},
    [COLUMN_SCOPE] = {"scope", NULL, NULL, NULL, 0},
    [COLUMN_MESSAGE] = {"message", NULL, NULL, NULL, 0}};

void put_column_name(warplog_text *text, const warplog_site *site, uint32_t field,
                     const column_id *taken, bool by_csv_headings) {
    bool is_taken = false;
    for (; *taken != COLUMN_END; ++taken) {
        const builtin_column *column = &builtin_columns[*taken];
        is_taken |= list_matches(by_csv_headings && column->csv ? column->csv : column->name,
                                 site->fields[field].name);
    }
    if (is_taken && warplog_site_find(site, site->fields[field].name) == (int)field)
        put(text, "fields.");
    put_field_label(text, site, field);
}
