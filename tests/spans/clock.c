// The collector's durations, for a simulated GPU whose timer ticks once in 1,024 ns.
#include <math.h>
#include <string.h>
#include <support/shell.h>
#include <warplog/detail/description.h>

#include "log/collector/span_clock.h"
#include "sites.h"

enum { TICK_NS = 1024 };

static const gpu_clocks at_open = {TICK_NS, 0.5f};

static collected_site *collected(const warplog_site *site) {
    unsigned char form[1024];
    collected_site *made;
    assert_int_equal(site_create(form, warplog_describe_for_ring(form, "", site).bytes, &made), 0);
    return made;
}

static uint64_t timer_at(double time_ns) {
    return (uint64_t)(time_ns / TICK_NS) * TICK_NS;
}

// `words` start with the timer's reading. Returns what the collector puts in its place.
static double refine(span_clock *rate, const warplog_site *site, uint64_t time_ns,
                     const uint32_t *words, size_t bytes) {
    struct {
        warplog_frame_header header;
        uint32_t words[12];
    } frame = {.header = {.lanes = 1, .launch_low = 1, .time_low = (uint32_t)time_ns}};
    memcpy(frame.words, words, bytes);
    collected_site *known = collected(site);
    span_clock_refine(rate, at_open, known, &frame.header);
    site_destroy(known);
    return frame.words[0];
}

static double duration_of(span_clock *rate, double cycle_ns, uint32_t clock, uint32_t cycles) {
    static const warplog_site site = SPAN_SITE("span");
    uint64_t ended = timer_at(clock * cycle_ns), began = timer_at((clock - cycles) * cycle_ns);
    const uint32_t words[] = {(uint32_t)(ended - began), 0, 7, cycles, 0, clock, 0};
    return refine(rate, &site, ended, words, sizeof words);
}

static void a_hundred_cycles_are_timed_wherever_the_tick_falls(void **state) {
    (void)state;
    span_clock rate = {0};
    for (uint32_t clock = 100; clock < 400000; clock += 331)
        assert_in_range(duration_of(&rate, 0.5, clock, 100), 49, 51);
}

static void short_spans_follow_a_clock_that_has_slowed(void **state) {
    (void)state;
    span_clock rate = {0};
    for (uint32_t clock = 100; clock < 1000000; clock += 331) {
        double duration_ns = duration_of(&rate, 0.8, clock, 100);
        if (clock > 100000) assert_in_range(duration_ns, 78, 82);
    }
}

static void a_long_span_is_within_a_tick_of_the_timer(void **state) {
    (void)state;
    for (uint32_t cycles = 10000; cycles < 100000000; cycles *= 3)
        assert_true(fabs(duration_of(&(span_clock){0}, 0.8, cycles + 777, cycles) - 0.8 * cycles) <
                    2.2 * TICK_NS);
}

static void a_warp_that_moved_to_another_sm_keeps_the_timers_reading(void **state) {
    (void)state;
    static const warplog_site site = SPAN_SITE("span");
    span_clock rate = {0};
    const uint32_t words[] = {1000 * TICK_NS, 0, 7, 5, ~0u, 100, 0};
    assert_in_range(refine(&rate, &site, 0, words, sizeof words), 999 * TICK_NS, 1001 * TICK_NS);
    assert_int_equal(duration_of(&rate, 0.5, 200, 100), 50);
}

static void a_sum_is_its_share_of_the_whole_loop(void **state) {
    (void)state;
    static const warplog_site site = SUM_SITE("sum");
    const uint32_t words[] = {800 * TICK_NS, 0, 9, 0, 7, 250000, 0, 1000000, 0};
    assert_int_equal(refine(&(span_clock){0}, &site, 0, words, sizeof words), 200 * TICK_NS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_cycles_are_timed_wherever_the_tick_falls),
        cmocka_unit_test(short_spans_follow_a_clock_that_has_slowed),
        cmocka_unit_test(a_long_span_is_within_a_tick_of_the_timer),
        cmocka_unit_test(a_warp_that_moved_to_another_sm_keeps_the_timers_reading),
        cmocka_unit_test(a_sum_is_its_share_of_the_whole_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
