// A range of values over any number of steps, kept in bounded memory and drawn as SVG.
#ifndef WARPLOG_REPORT_CHART_H
#define WARPLOG_REPORT_CHART_H

#include "base/text.h"

enum { CHART_BUCKETS = 256 };

// Start it all zero.
typedef struct chart {
    struct bucket {
        double least, greatest;
        bool has_range, is_bad;
    } buckets[CHART_BUCKETS];
    int shift; // a bucket spans 2^shift steps
    uint64_t last_step;
    uint64_t mark_step; // 0 for none
} chart;

// These two take steps in any order. A range that is not finite only makes its step bad.
void chart_add(chart *to, uint64_t step, double least, double greatest);
void chart_add_bad(chart *to, uint64_t step);

typedef struct chart_style {
    int width, height;
    bool logarithmic;
    uint64_t last_step;
    const char *step_name;
    int64_t first_label; // what step 0 is called
} chart_style;

void put_chart(warplog_text *text, const chart *of, chart_style style);

#endif
