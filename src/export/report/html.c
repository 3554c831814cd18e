// Users' text in a page.
#include "html.h"

#include <string.h>

enum { TEXT_MAX_BYTES = 400 };

void put_html(warplog_text *text, const char *data, size_t bytes) {
    warplog_text safe = {0};
    warplog_append_string(&safe, data, bytes < TEXT_MAX_BYTES ? bytes : TEXT_MAX_BYTES,
                          WARPLOG_STYLE_BARE);
    for (const char *at = warplog_text_terminate(&safe); *at; ++at)
        put_format(text, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
    if (bytes > TEXT_MAX_BYTES) put(text, "&hellip;");
    text->failed |= !text_free(&safe);
}

void put_html_between(warplog_text *text, const char *before, const char *untrusted,
                      const char *after) {
    put(text, before);
    put_html(text, untrusted, strlen(untrusted));
    put(text, after);
}

void put_html_lines(warplog_text *text, const char *before, warplog_text *lines) {
    for (const char *line = warplog_text_terminate(lines); *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        put(text, before);
        put_html(text, line, length);
        line += length;
    }
    text->failed |= !text_free(lines);
}
