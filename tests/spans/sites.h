// The sites that a GPU's spans have, for tests that stand in for one.
#ifndef WARPLOG_TESTS_SPANS_SITES_H
#define WARPLOG_TESTS_SPANS_SITES_H

#include <warplog/descriptor.h>

static const warplog_type wide = {"unsigned long long", WARPLOG_KIND_UNSIGNED, 8, 8, 1, 0, 0},
                          narrow = {"unsigned", WARPLOG_KIND_UNSIGNED, 4, 4, 1, 0, 0};
static const warplog_field span_members[] = {{"duration_ns", &wide, 0, 0, {0}},
                                             {"sm", &narrow, 0, 0, {0}},
                                             {"cycles", &wide, 0, 0, {0}},
                                             {"clock", &wide, 0, 0, {0}}},
                           sum_members[] = {{"duration_ns", &wide, 0, 0, {0}},
                                            {"count", &wide, 0, 0, {0}},
                                            {"sm", &narrow, 0, 0, {0}},
                                            {"cycles", &wide, 0, 0, {0}},
                                            {"elapsed_cycles", &wide, 0, 0, {0}}};

#define SPAN_SITE(event) \
    { event, "a.cu", "", 1, WARPLOG_LEVEL_INFO, WARPLOG_SITE_SPAN, 4, span_members, "" }
#define SUM_SITE(event)                                                                         \
    {                                                                                           \
        event, "a.cu", "", 1, WARPLOG_LEVEL_INFO, WARPLOG_SITE_SPAN | WARPLOG_SITE_SPAN_SUM, 5, \
            sum_members, ""                                                                     \
    }

#endif
