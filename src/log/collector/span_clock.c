// A span lasts its cycles times the length of a cycle, within what the timer's reading allows.
#include "span_clock.h"

enum {
    READING_NS = 128,    // the most that reading the timer adds to a span
    LEARNING_TICKS = 64, // so a cycle's length is learnt to within 2%
    LEARNING_NS = 16000,
    STALE_NS = 4000000, // after which an earlier span is not waited on for a partner
    RATE_RANGE = 16     // a GPU's fastest clock over its slowest, at most
};

typedef struct span_row {
    uint32_t *words; // the lane's word of the first column
    size_t lanes;
} span_row;

static uint64_t read_number(span_row row, uint32_t column) {
    return row.words[column * row.lanes] | (uint64_t)row.words[(column + 1) * row.lanes] << 32;
}

// False if the stretch is too short to tell. One that makes no sense, as when a warp was moved to
// another SM, is passed over.
static bool learn(span_clock *rate, gpu_clocks measured, uint64_t elapsed_ns, uint64_t cycles) {
    if (elapsed_ns < LEARNING_NS || elapsed_ns / LEARNING_TICKS < measured.tick_ns) return false;
    double cycle_ns = cycles ? (double)elapsed_ns / (double)cycles : 0;
    if (cycle_ns * RATE_RANGE > measured.cycle_ns && cycle_ns < measured.cycle_ns * RATE_RANGE)
        rate->cycle_ns = cycle_ns;
    return true;
}

static void learn_from_earlier(span_clock *rate, gpu_clocks measured, span_clock now) {
    uint64_t elapsed_ns = now.time_ns - rate->time_ns;
    bool is_fresh = now.launch == rate->launch && elapsed_ns < STALE_NS;
    if (is_fresh &&
        (now.sm != rate->sm || !learn(rate, measured, elapsed_ns, now.clock - rate->clock)))
        return;
    now.cycle_ns = rate->cycle_ns;
    *rate = now;
}

static double duration_of(const span_clock *rate, gpu_clocks measured, uint64_t timer_ns,
                          uint64_t cycles) {
    double counted = (double)cycles * (rate->cycle_ns > 0 ? rate->cycle_ns : measured.cycle_ns);
    double least = (double)timer_ns - measured.tick_ns - READING_NS;
    double most = (double)timer_ns + measured.tick_ns;
    return counted < least ? least : counted > most ? most : counted;
}

void span_clock_refine(span_clock *rate, gpu_clocks measured, const collected_site *site,
                       warplog_frame_header *frame) {
    const span_fields *own = &site->span;
    const uint32_t *columns = site->described->first_column;
    uint32_t *payload = (uint32_t *)(frame + 1);
    size_t lanes = (size_t)__builtin_popcount(frame->lanes);
    for (span_row row = {payload, lanes}; row.words < payload + lanes; ++row.words) {
        uint64_t timer_ns = read_number(row, columns[own->duration]);
        uint64_t cycles = read_number(row, columns[own->cycles]);
        uint64_t clock = read_number(row, columns[own->clock]);
        // A sum's timer runs over all of its loop, of which the stretches are a share.
        uint64_t timed_cycles = own->is_sum ? clock : cycles;
        if (!learn(rate, measured, timer_ns, timed_cycles) && !own->is_sum)
            learn_from_earlier(rate, measured,
                               (span_clock){0, frame->time_low | (uint64_t)frame->time_high << 32,
                                            clock, frame->launch_low,
                                            row.words[columns[own->sm] * lanes]});
        double duration = duration_of(rate, measured, timer_ns, timed_cycles);
        if (cycles < timed_cycles) duration *= (double)cycles / (double)timed_cycles;
        uint64_t duration_ns = duration < 0x1p63 ? (uint64_t)(duration + 0.5) : timer_ns;
        row.words[columns[own->duration] * lanes] = (uint32_t)duration_ns;
        row.words[(columns[own->duration] + 1) * lanes] = (uint32_t)(duration_ns >> 32);
    }
}
