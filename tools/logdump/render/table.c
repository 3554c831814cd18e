// Tables with aligned columns.
#include <string.h>

#include "render.h"

static size_t characters(const char *text, size_t bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes; ++i) count += (text[i] & 0xc0) != 0x80;
    return count;
}

static void put_blanks(warplog_text *text, size_t count) {
    char *room = text_extend(text, count);
    if (room) memset(room, ' ', count);
}

void put_table(warplog_text *text, warplog_text *rows, const char *sides) {
    enum { MAX_COLUMNS = 16, MAX_WIDTH = 60 };
    size_t widths[MAX_COLUMNS] = {0};
    for (int writing = 0; writing < 2; ++writing) {
        size_t column = 0;
        for (const char *cell = warplog_text_terminate(rows); *cell;) {
            size_t bytes = strcspn(cell, "\t\n"), width = characters(cell, bytes);
            bool last = cell[bytes] != '\t', right = sides[column] == 'r';
            if (width > widths[column] && width <= MAX_WIDTH) widths[column] = width;
            size_t gap = width < widths[column] ? widths[column] - width : 0;
            if (writing) {
                put_blanks(text, right ? gap : 0);
                warplog_append(text, cell, bytes);
                if (last)
                    put(text, "\n");
                else
                    put_blanks(text, 2 + (right ? 0 : gap));
            }
            column = last ? 0 : column + 1;
            cell += bytes + (cell[bytes] != 0);
        }
    }
    text->failed |= !text_free(rows);
}
