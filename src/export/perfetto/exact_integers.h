// Perfetto keeps an integer in 64 signed bits, and rounds one that does not fit.
#ifndef WARPLOG_EXPORT_EXACT_INTEGERS_H
#define WARPLOG_EXPORT_EXACT_INTEGERS_H

#include "base/text.h"

// Makes a string of each such integer in the JSON object that goes from `start` to the text's end.
void quote_wide_integers(warplog_text *json, size_t start);

#endif
