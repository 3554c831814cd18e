// A warp's spans, against the clocks that the kernel reads for itself.
#include <initializer_list>
#include <math.h>
#include <stdlib.h>

#include "records.h"

static seen_span spans[MOST_SPANS], inner[MOST_SPANS];

static int open_log(const char *setting = nullptr, const char *value = nullptr) {
    warplog_options options = {};
    options.out = "run.wlog";
    if (setting) setenv(setting, value, 1);
    warplog_status status = warplog_open(&options);
    if (setting) unsetenv(setting);
    return status;
}

__device__ static void spin(long long cycles) {
    for (long long began = clock64(); clock64() - began < cycles;) {
    }
}

__global__ static void nest(int laps) {
    int value;
    asm("mov.u32 %0, %%smid;" : "=r"(value));
    WARPLOG_SPAN_BEGIN(outer);
    for (int i = 0; i < laps; ++i) {
        WARPLOG_SPAN_BEGIN(lap);
        spin(100);
        WARPLOG_SPAN_END(lap, WARPLOG_AS(value, i));
    }
    WARPLOG_SPAN_END(outer, value);
}

static void each_warp_writes_one_record_with_its_sm(void **) {
    for (const char *ring : {"device", "host"}) {
        assert_int_equal(open_log("WARPLOG_RING", ring), WARPLOG_OK);
        nest<<<1000, 70>>>(3);
        assert_int_equal(warplog_close(), WARPLOG_OK);
        assert_int_equal(read_spans("outer", spans), 3000);
        assert_int_equal(read_spans("lap", inner), 9000);
        int64_t inside_ns[1000][3] = {}, laps[1000][3] = {};
        for (int i = 0; i < 9000; ++i) {
            assert_int_equal(inner[i].value, laps[inner[i].block][inner[i].thread / 32]++);
            inside_ns[inner[i].block][inner[i].thread / 32] += inner[i].duration_ns;
        }
        for (int i = 0; i < 3000; ++i) {
            assert_int_equal(spans[i].thread % 32, 0);
            assert_int_equal(spans[i].sm, spans[i].value);
            assert_true(spans[i].duration_ns > inside_ns[spans[i].block][spans[i].thread / 32]);
        }
        const char *trace = shell("logdump export --format perfetto run.wlog >a.json && "
                                  "grep -c '\"ph\":\"X\"' a.json; grep -c overlap a.json")
                                .out;
        assert_string_equal(trace, "12000\n0\n");
    }
}

__device__ static long long timer_ns() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ static void short_and_long() {
    long long began = timer_ns();
    WARPLOG_SPAN_BEGIN(whole);
    for (int i = 0; i < 1000; ++i) {
        WARPLOG_SPAN_BEGIN(brief);
        spin(100);
        WARPLOG_SPAN_END(brief);
    }
    const long long value = timer_ns() - began;
    WARPLOG_SPAN_END(whole, value);
}

static void a_hundred_cycles_are_timed_more_finely_than_the_timer_ticks(void **) {
    assert_int_equal(open_log(), WARPLOG_OK);
    short_and_long<<<1, 32>>>();
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(read_spans("whole", spans), 1);
    assert_true(llabs(spans->duration_ns - spans->value) < 2500);
    double cycle_ns = (double)spans->value / (double)spans->cycles;
    assert_int_equal(read_spans("brief", inner), 1000);
    int fine = 0;
    for (int i = 0; i < 1000; ++i) {
        assert_true(inner[i].cycles >= 100);
        fine += fabs(inner[i].duration_ns / (inner[i].cycles * cycle_ns) - 1) < 0.05;
    }
    assert_in_range(fine, 950, 1000); // another process may take a turn on the GPU
}

__global__ static void sum_a_quarter() {
    WARPLOG_SPAN_SUM(quarter);
    for (int value = 100; value <= 200; value += 100) {
        WARPLOG_SPAN_BEGIN(whole);
        for (int i = 0; i < value; ++i) {
            WARPLOG_SPAN_SUM_BEGIN(quarter);
            spin(5000);
            WARPLOG_SPAN_SUM_END(quarter);
            spin(15000);
        }
        WARPLOG_SPAN_END(whole);
        WARPLOG_SPAN_SUM_WRITE(quarter, value);
    }
}

static void a_sum_counts_only_its_stretches_and_starts_again(void **) {
    assert_int_equal(open_log(), WARPLOG_OK);
    sum_a_quarter<<<1, 32>>>();
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(read_spans("whole", spans), 2);
    assert_int_equal(read_spans("quarter", inner), 2);
    for (int i = 0; i < 2; ++i) {
        assert_int_equal(inner[i].count, inner[i].value);
        assert_in_range(inner[i].cycles, 5000 * inner[i].count,
                        spans[i].cycles - 15000 * inner[i].count);
        double cycle_ns = (double)spans[i].duration_ns / spans[i].cycles;
        assert_true(fabs(inner[i].duration_ns / (inner[i].cycles * cycle_ns) - 1) < 0.05);
    }
}

__global__ static void diverge(const int *numbers) {
    const int value = threadIdx.x;
    WARPLOG_SPAN_BEGIN(branch);
    if (value % 32 == 5 || value % 32 == 9)
        WARPLOG_SPAN_END(branch, value, WARPLOG_ARRAY(numbers, 2), WARPLOG_AS(text, "abc"));
}

__device__ static int two_numbers[] = {7, 8};

static void the_first_active_lane_gives_the_values(void **) {
    int *numbers;
    assert_int_equal(cudaGetSymbolAddress((void **)&numbers, two_numbers), cudaSuccess);
    assert_int_equal(open_log(), WARPLOG_OK);
    diverge<<<1, 32>>>(numbers);
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_int_equal(read_spans("branch", spans), 1);
    assert_int_equal(spans->thread, 5);
    assert_contains(shell("logdump cat --json run.wlog").out,
                    "\"value\":5,\"numbers\":[7,8],\"text\":\"abc\"}");
}

static void spans_obey_the_filter_the_limit_and_the_blocks(void **) {
    const struct {
        const char *setting, *value;
        size_t laps, outers;
    } cases[] = {{"WARPLOG_FILTER", "info,lap=off", 0, 20},
                 {"WARPLOG_FILTER", "warn", 0, 0},
                 {"WARPLOG_LIMIT", "25", 25, 20},
                 {"WARPLOG_BLOCKS", "2-4", 18, 6}};
    for (const auto &each : cases) {
        assert_int_equal(open_log(each.setting, each.value), WARPLOG_OK);
        nest<<<10, 64>>>(3);
        assert_int_equal(warplog_close(), WARPLOG_OK);
        assert_int_equal(read_spans("lap", spans), each.laps);
        assert_int_equal(read_spans("outer", spans), each.outers);
    }
}

static void a_small_ring_keeps_or_counts_every_span(void **) {
    setenv("WARPLOG_RING_SIZE", "64K", 1);
    for (const char *when_full : {"wait", "drop"}) {
        assert_int_equal(open_log("WARPLOG_WHEN_FULL", when_full), WARPLOG_OK);
        nest<<<64, 256>>>(99);
        warplog_close();
        const char *path = "run.wlog";
        warplog_reader *reader;
        assert_int_equal(warplog_reader_open(&path, 1, &reader), WARPLOG_OK);
        warplog_totals totals = warplog_reader_totals(reader);
        warplog_reader_close(reader);
        assert_int_equal(totals.records + totals.lost, 64 * 8 * 100);
        assert_int_equal(totals.lost != 0, *when_full == 'd');
    }
    unsetenv("WARPLOG_RING_SIZE");
}

template <bool WITH_SPANS>
__global__ static void log_and_look(int *parted) {
    for (int i = 0; i < 50; ++i) {
        WARPLOG_SPAN_BEGIN(lap);
        if (WITH_SPANS)
            WARPLOG_SPAN_END(lap);
        else
            WARPLOG_INFO("lap", i);
        if (__activemask() != ~0u) *parted = 1;
    }
}

static void a_warp_stays_whole_though_one_lane_waits(void **) {
    int *parted;
    assert_int_equal(cudaMallocHost(&parted, 2 * sizeof *parted), cudaSuccess);
    parted[0] = parted[1] = 0;
    assert_int_equal(open_log("WARPLOG_RING_SIZE", "64K"), WARPLOG_OK);
    log_and_look<false><<<16, 256>>>(parted);
    log_and_look<true><<<16, 256>>>(parted + 1);
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_false(parted[0]);
    assert_false(parted[1]);
    cudaFreeHost(parted);
}

int main() {
    const struct CMUnitTest tests[] = {
        scratch_test(each_warp_writes_one_record_with_its_sm),
        scratch_test(a_hundred_cycles_are_timed_more_finely_than_the_timer_ticks),
        scratch_test(a_sum_counts_only_its_stretches_and_starts_again),
        scratch_test(the_first_active_lane_gives_the_values),
        scratch_test(spans_obey_the_filter_the_limit_and_the_blocks),
        scratch_test(a_warp_stays_whole_though_one_lane_waits),
        scratch_test(a_small_ring_keeps_or_counts_every_span)};
    return has_gpu() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
