// Writes spans as a GPU with a coarse timer would, and has reading.py check stats and the timeline.
#include <stdlib.h>

#include "logdump/logs.h"
#include "sites.h"

enum { TICK_NS = 1024, CYCLES_A_NS = 2 };

static const warplog_site outer = SPAN_SITE("outer"), inner = SPAN_SITE("inner"),
                          crossing = SPAN_SITE("crossing"), sum = SUM_SITE("sum");

static void add_span(sample_log *log, const warplog_site *site, sample_origin origin, uint32_t sm,
                     uint64_t begin_ns, uint64_t end_ns) {
    uint64_t duration_ns = end_ns - begin_ns, cycles = CYCLES_A_NS * duration_ns;
    uint64_t clock = CYCLES_A_NS * end_ns;
    origin.time_ns = (int64_t)(end_ns / TICK_NS * TICK_NS);
    sample_add(log, site, origin,
               (warplog_value[]){
                   {.data = &duration_ns}, {.data = &sm}, {.data = &cycles}, {.data = &clock}});
}

// Three SMs each run two blocks of two warps at a time.
static void write_spans(void) {
    unsigned seed = 1;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_note(
        log,
        (log_note){.kind = WARPLOG_NOTE_VALUE, .name = "warplog.timer_tick_ns.0", .text = "1024"});
    for (uint32_t warp = 0; warp < 2 * 60; ++warp) {
        uint32_t block = warp / 2, sm = block % 3;
        sample_origin origin = {.block = {block}, .warp = warp % 2};
        uint64_t begin_ns = 10000 + block / 6 * 50000 + rand_r(&seed) % 2000, now_ns = begin_ns;
        for (int i = 0; i < 50; ++i) {
            uint64_t began_ns = now_ns + 5 + rand_r(&seed) % 100;
            now_ns = began_ns + 20 + rand_r(&seed) % 300;
            add_span(log, &inner, origin, sm, began_ns, now_ns);
        }
        add_span(log, &outer, origin, sm, begin_ns, now_ns + 5);
        if (block == 7) add_span(log, &crossing, origin, sm, now_ns - 5000, now_ns + 5000);
        uint64_t numbers[] = {1000 + warp, 50};
        origin.time_ns = (int64_t)now_ns + 6000;
        sample_add(log, &sum, origin,
                   (warplog_value[]){{.data = numbers},
                                     {.data = numbers + 1},
                                     {.data = &sm},
                                     {.data = numbers},
                                     {.data = numbers}});
        if (warp % 16 == 0) sample_settle(log);
    }
    sample_close(log);
}

static void check(const char *name) {
    if (!getenv("WARPLOG_SOURCE")) skip();
    write_spans();
    expect(0, "python3 \"$WARPLOG_SOURCE/tests/spans/reading.py\" %s", name);
}

static void stats_gives_the_count_total_median_and_99th_percentile(void **state) {
    (void)state;
    check("stats");
    assert_contains(
        expect(0, "logdump stats --event sum a.wlog"),
        "120 spans summing 6000: total 127.1 us, median 1.059 us, 99th percentile 1.118 us");
}

static void each_warp_has_a_lane_under_its_sm_in_which_spans_nest(void **state) {
    (void)state;
    check("timeline");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(stats_gives_the_count_total_median_and_99th_percentile),
        scratch_test(each_warp_has_a_lane_under_its_sm_in_which_spans_nest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
