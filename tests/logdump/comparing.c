// diff and last, which both go by who logged a record.
#include "logs.h"

#include <math.h>
#include <string.h>

static const warplog_site before_spin = {"waiting", "hang.cu", "",   12, WARPLOG_LEVEL_INFO,
                                         0,         0,         NULL, ""};
static const warplog_site skipping = {"skipped", "hang.cu", "",   9, WARPLOG_LEVEL_INFO,
                                      0,         0,         NULL, ""};

typedef struct variant {
    bool shuffled;
    float nudge; // for one record
    int dropped; // the number of a record that is left out; 0 for none
} variant;

// Two launches in which 64 threads log three times each, and two host threads that log once.
static void write_run(const char *path, variant how) {
    sample_log *log = sample_open(path, NULL, 0);
    int64_t time_ns = 0;
    for (int launch = 0; launch < 2; ++launch)
        for (int turn = 0; turn < 192; ++turn) {
            int thread = how.shuffled ? turn / 3 * 37 % 64 : turn % 64,
                round = how.shuffled ? turn % 3 : turn / 64;
            int i = 1000 * launch + 10 * thread + round + 1;
            sample_origin origin = {time_ns += 1 + how.shuffled, .lanes = 1u << thread % 32,
                                    .launch = how.shuffled ? 50 + 7 * launch : launch,
                                    .block = {thread / 32}};
            if (i != how.dropped) add_step(log, origin, i, 1 + (i == 1422 ? how.nudge : 0));
        }
    for (int turn = 0; turn < 2; ++turn) {
        int thread = turn ^ how.shuffled;
        add_step(
            log,
            (sample_origin){++time_ns, WARPLOG_HOST, .block = {100 + 500 * how.shuffled + thread}},
            thread, NAN);
    }
    sample_close(log);
}

static void scheduling_is_no_difference(void **state) {
    (void)state;
    write_run("a.wlog", (variant){0});
    write_run("b.wlog", (variant){.shuffled = true});
    assert_string_equal(expect(0, "logdump diff a.wlog b.wlog"),
                        "No difference in 386 pairs of records.\n");
    expect(0, "logdump diff b.wlog a.wlog");
    expect(2, "logdump diff a.wlog");
}

static void one_bit_is_a_difference_unless_tolerated(void **state) {
    (void)state;
    write_run("a.wlog", (variant){0});
    write_run("b.wlog", (variant){.shuffled = true, .nudge = 0x1p-23f});
    assert_contains(expect(1, "logdump diff a.wlog b.wlog"),
                    "first: event step at step.cu:5: x is 1 against 1.0000001\n    at 0.000000 s, "
                    "GPU 0, launch 1, block 1, thread 10\n");
    expect(0, "logdump diff --rtol 1e-6 a.wlog b.wlog");
    expect(1, "logdump diff --rtol 1e-8 a.wlog b.wlog");
    expect(0, "logdump diff --block 0 a.wlog b.wlog");
}

static void a_record_of_one_run_only_is_named(void **state) {
    (void)state;
    write_run("a.wlog", (variant){0});
    write_run("b.wlog", (variant){.shuffled = true, .dropped = 53});
    const char *out = expect(1, "logdump diff --json a.wlog b.wlog");
    assert_contains(out, "only the first run has it\",\"count\":1,");
    assert_contains(out, "\"fields\":{\"i\":53,");
    assert_contains(expect(1, "logdump diff b.wlog a.wlog"), "only the second run has it");
}

// Each run splits the lanes of one warp at random, as divergence does.
static void lanes_may_group_in_any_way(void **state) {
    (void)state;
    static const char *const paths[] = {"a.wlog", "b.wlog", "c.wlog"};
    uint32_t seed = 1;
    for (int run = 0; run < 3; ++run) {
        sample_log *log = sample_open(paths[run], NULL, 0);
        int done[32] = {0};
        for (int64_t time_ns = 0, left = 32 * 50; left; ++time_ns) {
            seed = seed * 1664525 + 1013904223;
            uint32_t lanes = time_ns % 3 ? ~0u : seed ^ seed >> 15, words[3 * 32] = {0}, count = 0;
            for (int lane = 0; lane < 32; ++lane) {
                if (done[lane] == 50) lanes &= ~(1u << lane);
                if (lanes >> lane & 1) words[count++] = 100 * lane + done[lane]++;
                if (lanes >> lane & 1 && run == 2 && words[count - 1] == 1730) words[count - 1] = 0;
            }
            if (lanes)
                sample_add_words(log, &sample_step_site, (sample_origin){time_ns, .lanes = lanes},
                                 words, 3 * count);
            left -= count;
        }
        sample_close(log);
    }
    assert_string_equal(expect(0, "logdump diff a.wlog b.wlog"),
                        "No difference in 1600 pairs of records.\n");
    assert_contains(expect(1, "logdump diff --json b.wlog c.wlog"),
                    "i is 1730 against 0\",\"count\":1,");
}

enum { BUSY_WARPS = 24000, CHANGED_EVERY = 1009, SPLIT_EVERY = 7, EXTRA_EVERY = 2003 };

// Each warp logs twice. The second run's warps come in another order and split at times, and some
// have a value changed. Each run has sites of its own, and the operations differ from the 40th on.
static void write_busy_run(const char *path, int run) {
    sample_log *log = sample_open(path, NULL, 0);
    for (uint32_t turn = 0; turn < 2 * BUSY_WARPS; ++turn) {
        uint32_t warp = (run ? turn / 6000 * 6000 + turn * 7 % 6000 : turn) % BUSY_WARPS;
        sample_origin origin = {turn / 3, .launch = 1 + 5 * run, .block = {warp / 8},
                                .warp = warp % 8};
        uint32_t rows = run && turn % SPLIT_EVERY == 0 ? 16 : 32;
        for (uint32_t first = 0; first < 32; first += rows) {
            uint32_t words[3 * 32] = {0};
            for (uint32_t i = 0; i < rows; ++i)
                words[i] = (turn / BUSY_WARPS * BUSY_WARPS + warp) * 32 + first + i;
            words[0] += run && !first && warp % CHANGED_EVERY == 500;
            origin.lanes = UINT32_MAX >> (32 - rows) << first;
            sample_add_words(log, &sample_step_site, origin, words, 3 * rows);
        }
        if (turn % EXTRA_EVERY == 1000 - 900 * (uint32_t)run)
            sample_add(log, run ? &skipping : &before_spin, origin, NULL);
        if (turn % 500) continue;
        origin.lanes = 1;
        test_operand y = clean_operand("y");
        y.digest += run && turn / 500 >= 40;
        add_operation(log, origin, "max", 1 + turn / 500, 11, OPERANDS(y, clean_operand("x")));
    }
    sample_close(log);
}

static void the_answer_is_the_same_on_any_number_of_threads(void **state) {
    (void)state;
    write_busy_run("a.wlog", 0);
    write_busy_run("b.wlog", 1);
    const char *out = expect(1, "logdump diff --json -j1 a.wlog b.wlog");
    const char *extra = strstr(out, "only the second run has it"),
               *value = strstr(out, "i is 16000 against 16001\",\"count\":48,"),
               *missing = strstr(out, "only the first run has it\",\"count\":768,"),
               *output = strstr(out, "the output y differs");
    assert_true(extra && extra < value && value < missing && missing < output);
    assert_contains(output, "\"count\":56,");
    assert_contains(out, "\"compared\":1536096,");
    expect(0, "for logs in 'a.wlog b.wlog' 'b.wlog a.wlog'; do "
              "logdump diff --json -j1 $logs > one; for threads in 2 3 8 20; do "
              "logdump diff --json -j$threads $logs | cmp - one || exit 1; done; done");
}

// The second log is a process's second, so its operations' numbers go on.
static void the_first_output_that_differs_comes_first(void **state) {
    (void)state;
    for (int run = 0; run < 2; ++run) {
        sample_log *log = sample_open(run ? "b.wlog" : "a.wlog", NULL, 0);
        test_operand x = clean_operand("x"), y = clean_operand("y"), z = clean_operand("z");
        x.digest += run, z.digest += run, z.norm += run * 1e-12, y.address += 4096 * run;
        sample_origin origin = {.device = run ? WARPLOG_HOST : 0};
        add_operation(log, origin, "max", 1 + 7 * run, 11, OPERANDS(y, x));
        add_operation(log, origin, "add", 2 + 7 * run, 12, OPERANDS(z, x, y));
        sample_close(log);
    }
    assert_contains(expect(1, "logdump diff a.wlog b.wlog"),
                    "first: operation 2, z = add(x, y), at app.c:12: the output z differs, with "
                    "norm 3 against 3.000000000001; so does the input x\n");
    expect(0, "logdump diff --rtol 1e-9 a.wlog b.wlog");
}

static void the_odd_warp_of_a_live_log_comes_first(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 320);
    for (uint32_t warp = 0; warp < 16; ++warp) {
        sample_origin origin = {1000 + warp, .lanes = ~0u, .launch = 2, .block = {warp / 8},
                                .warp = warp % 8};
        sample_add(log, &skipping, origin, NULL);
        if (warp != 5) sample_add(log, &before_spin, origin, NULL);
    }
    sample_settle(log);
    const char *out = expect(0, "logdump last a.wlog");
    assert_ptr_equal(
        out, strstr(out, "1 warp at skipped, hang.cu:9\n    GPU 0, launch 2, block 0, warp 5\n"));
    assert_contains(out,
                    "15 warps at waiting, hang.cu:12\n    GPU 0, launch 2, block 0, warps 0-4\n");
    assert_contains(out, "whether they ended:\n\n10 warps at step, step.cu:5\n");
    assert_contains(expect(0, "logdump last --json --launch 1 a.wlog"),
                    "\"of\":\"warp\",\"count\":10,");
    sample_close(log);
    assert_contains(expect(0, "logdump last a.wlog"), "Earlier launches are left out (1)");
}

// Launches 1 and 2 end, and 3 hangs at the same sites while another stream runs 4 to 23.
static void a_launch_that_hangs_beside_a_busy_stream_is_shown(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (uint32_t launch = 1; launch <= 23; ++launch) {
        sample_add(log, &before_spin, (sample_origin){100 * launch, .launch = launch}, NULL);
        if (launch != 3)
            sample_add(log, &skipping, (sample_origin){100 * launch + 1, .launch = launch}, NULL);
    }
    sample_settle(log);
    const char *out = expect(0, "logdump last a.wlog");
    assert_contains(out, "1 warp at waiting, hang.cu:12\n    GPU 0, launch 3, block 0, warp 0\n");
    assert_contains(out, "Earlier launches are left out (21)");
    sample_close(log);
}

static void a_grid_that_takes_several_passes_is_counted_once(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (uint32_t block = 0; block < 120000; ++block)
        sample_add(log, block == 119999 ? &skipping : &before_spin,
                   (sample_origin){block, .block = {block}, .warp = 31}, NULL);
    sample_add(log, &skipping, (sample_origin){0, WARPLOG_HOST, .block = {1 << 20}}, NULL);
    sample_close(log);
    assert_string_equal(expect(0, "logdump last a.wlog | grep -o '^[0-9].* at'"),
                        "1 warp at\n119999 warps at\n1 host thread at\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(scheduling_is_no_difference),
        scratch_test(one_bit_is_a_difference_unless_tolerated),
        scratch_test(a_record_of_one_run_only_is_named),
        scratch_test(a_grid_that_takes_several_passes_is_counted_once),
        scratch_test(lanes_may_group_in_any_way),
        scratch_test(the_answer_is_the_same_on_any_number_of_threads),
        scratch_test(the_first_output_that_differs_comes_first),
        scratch_test(a_launch_that_hangs_beside_a_busy_stream_is_shown),
        scratch_test(the_odd_warp_of_a_live_log_comes_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
