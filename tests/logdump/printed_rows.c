// cat joins the pieces of a line that a thread prints.
#include "logs.h"

#include <string.h>
#include <warplog/warplog.h>

#define PRINTF_SITE(format, count, fields) \
    { "printf", "a.cu", format, 1, WARPLOG_LEVEL_INFO, WARPLOG_SITE_PRINTF, count, fields, "" }

static const warplog_field number = {"n", &int_type, 0, 0, {0}};
static const warplog_site piece = PRINTF_SITE("%d,", 1, &number),
                          line_end = PRINTF_SITE("\n", 0, NULL);

static void each_thread_of_each_block_has_its_line(void **state) {
    (void)state;
    enum { BLOCKS = 40, PIECES = 300 };
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (int i = 0; i <= PIECES; ++i) {
        for (uint32_t block = 0; block < BLOCKS; ++block) {
            int numbers[32];
            warplog_value values[32];
            for (int lane = 0; lane < 32; ++lane) {
                numbers[lane] = (int)block * 32 + lane + i;
                values[lane] = (warplog_value){.data = &numbers[lane]};
            }
            sample_origin origin = {.time_ns = i * BLOCKS + block, .lanes = ~0u, .block = {block}};
            sample_add(log, i < PIECES ? &piece : &line_end, origin, values);
        }
        if (i % 100 == 0) sample_settle(log);
    }
    sample_close(log);
    expect(0, "for i in $(seq 0 %d); do echo $(seq -s, $i $((i + %d))),; done >wanted",
           32 * BLOCKS - 1, PIECES - 1);
    for (int threads = 1; threads <= 4; threads += 3)
        expect(0, "logdump -j%d a.wlog | awk '{ print $NF }' | cmp - wanted", threads);
    assert_string_equal(expect(0, "logdump --json --block 0 --thread 0 a.wlog | wc -l"), "301\n");
}

static void a_line_stands_where_its_first_piece_does(void **state) {
    (void)state;
    assert_int_equal(warplog_open(&(warplog_options){.out = "a.wlog"}), WARPLOG_OK);
    WARPLOG_PRINTF("whole\n");
    WARPLOG_PRINTF("one");
    WARPLOG_INFO("between", WARPLOG_AS(n, 1));
    WARPLOG_PRINTF(" %s\ntwo", "\033[2J");
    WARPLOG_PRINTF("%s", " more\n");
    WARPLOG_PRINTF("never ended");
    assert_int_equal(warplog_close(), WARPLOG_OK);
    assert_string_equal(expect(0, "logdump a.wlog | sed -E 's/.* t[0-9]+ +//'"),
                        "whole\none \\x1b[2J\nn=1\ntwo more\nnever ended\n");
    assert_string_equal(expect(0, "logdump --head 2 a.wlog | sed -E 's/.* t[0-9]+ +//'"),
                        "whole\none\n");
}

static void following_shows_a_line_that_a_hung_thread_never_ends(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (int i = 1; i <= 2; ++i)
        sample_add(log, &piece, (sample_origin){.time_ns = i}, &(warplog_value){.data = &i});
    sample_settle(log);
    assert_contains(shell("timeout 60 logdump --follow a.wlog | head -1").out, " 1,2,\n");
    sample_close(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_thread_of_each_block_has_its_line),
        scratch_test(a_line_stands_where_its_first_piece_does),
        scratch_test(following_shows_a_line_that_a_hung_thread_never_ends)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
