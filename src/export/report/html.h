// Users' text in a page, escaped and cut to a length.
#ifndef WARPLOG_REPORT_HTML_H
#define WARPLOG_REPORT_HTML_H

#include "base/text.h"

void put_html(warplog_text *text, const char *data, size_t bytes);
void put_html_between(warplog_text *text, const char *before, const char *untrusted,
                      const char *after);

// Puts `before` each line of a text, and frees that.
void put_html_lines(warplog_text *text, const char *before, warplog_text *lines);

#endif
