// The ranges of what PyTorch's operators wrote, by module and step.
#ifndef WARPLOG_REPORT_MODULES_H
#define WARPLOG_REPORT_MODULES_H

#include <warplog/analysis.h>

#include "base/map.h"
#include "base/text.h"

typedef struct module_ranges {
    map by_path; // the caller frees it
    int64_t first_step;
    uint64_t last_step, mark_step; // counted from the first
    bool has_mark, has_more;
} module_ranges;

module_ranges modules_start(void);

// Operators come in the order of time. False without memory.
bool modules_add(module_ranges *to, const warplog_operation *op, const warplog_group *group,
                 bool is_first_bad);

void put_modules(warplog_text *text, module_ranges *all);

#endif
