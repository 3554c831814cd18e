// The command line, cat, info and recover.
#include "logs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_refused(const char *command, const char *part) {
    shell_result result = shell("%s", command);
    assert_int_equal(result.status, 2);
    assert_string_equal(result.out, "");
    assert_contains(result.err, part);
}

static void json_follows_the_contract(void **state) {
    (void)state;
    write_mixed("a.wlog");
    assert_string_equal(expect(0, "logdump cat --json --head 1 a.wlog"),
                        "{\"time_ns\":1520,\"level\":\"info\",\"event\":\"kinds\",\"file\":\"src/"
                        "mixed.cu\",\"line\":10,\"function\":null,\"rank\":0,"
                        "\"device\":0,\"launch\":7,\"block\":[2,1,0],\"scope\":{\"step\":40},"
                        "\"thread\":[3,4,0],\"fields\":{"
                        "\"size\":18446744073709551615,\"line\":-9223372036854775808,\"half\":0.1,"
                        "\"brain\":3.14,\"fp8\":448,"
                        "\"-zero\":-0.0,\"position\":[1,1e-45,\"nan\"],\"grid\":[[1,2],[3,4]]}}\n");
    const char *out = expect(0, "logdump a.wlog --json");
    assert_contains(out, "\"fields\":{\"bodies\":[]}}\n");
    assert_contains(
        out, "[{\"mass\":1.5,\"name\":\"io\",\"spin\":[1,2]}]},\"cut\":{\"bodies\":5000}}\n");
    assert_contains(out, "\"device\":null,\"tid\":77,\"message\":\"=1+1 "
                         "\\u001b[2J\\n\\\"<\\/script>\\ufffd and 007%\\n\"");
    assert_contains(out, "\"message\":\"n < 7\"");
    assert_contains(out, "{\"words\":null,\"n\":8}");
}

static void text_is_aligned_and_harmless(void **state) {
    (void)state;
    write_mixed("a.wlog");
    const char *out = expect(0, "logdump a.wlog");
    assert_int_equal(count_of(out, "\n"), 8);
    assert_contains(
        out, "  0.000001600 debug bodies mixed.cu:20  gpu0 #7 b2,1 t1,4    [step=40] bodies=[]\n");
    assert_contains(out, "  0.000003001 info  printf host.c:31    host t77             =1+1 "
                         "\\x1b[2J\\n\"</script>\\xff and 007%\n");
    out = expect(
        0, "for verb in cat 'info --types' 'stats --by words' last check 'export --format csv' "
           "report; do "
           "logdump $verb a.wlog; done; logdump a.wlog --event \"$(printf '\\033')\" 2>&1; true");
    assert_null(strpbrk(out, "\033\xff"));
}

static void filters_choose_records(void **state) {
    (void)state;
    static const struct {
        const char *options;
        size_t lines;
    } cases[] = {{"--block 1-2", 512},
                 {"--block 3- --thread 0-9", 10},
                 {"--launch 2", 0},
                 {"--rank 0", 1000},
                 {"--since 100ns --until 0.11us", 64},
                 {"--level=warn", 0},
                 {"-e 'st*' -w 'i % 100 == 3' -w 'i > 500'", 5},
                 {"--head 33", 33},
                 {"--head 0", 0},
                 {"--tail 40", 40},
                 {"--tail 0", 0},
                 {"--tail 5000", 1000}};
    write_steps("a.wlog", 1000);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i)
        assert_int_equal(count_of(expect(0, "logdump cat %s a.wlog", cases[i].options), "\n"),
                         cases[i].lines);
    assert_contains(expect(0, "logdump a.wlog --json --fields i --where 'i < 500' --tail 1"),
                    "\"fields\":{\"i\":499}}\n");
    write_mixed("b.wlog");
    assert_int_equal(count_of(expect(0, "logdump b.wlog --scope step=39-41"), "\n"), 4);
    assert_int_equal(
        count_of(expect(0, "logdump b.wlog --where 'bodies[1].mass > 2 || n == 8'"), "\n"), 2);
    assert_contains(
        expect(0, "logdump stats b.wlog -e bodies --fields 'bodies[].mass' | tr -s ' '"),
        "histogram\n bodies[].mass 3 1.5 9 4 0 0 ");
    assert_contains(expect(0, "logdump info --json a.wlog --block 0"), "{\"records\":256,");
}

static void threads_change_nothing(void **state) {
    (void)state;
    write_steps("a.wlog", 300000);
    expect(0,
           "for verb in cat 'cat --json --head 270001' 'export --format csv' 'export --format npy' "
           "'stats --by block'; do "
           "logdump $verb -j1 a.wlog >one && logdump $verb -j5 a.wlog | cmp - one || exit; done");
}

static void mistakes_get_the_nearest_names(void **state) {
    (void)state;
    write_mixed("a.wlog");
    write_file("notes.txt", "some words, and no log at all\n", 30);
    assert_refused("logdump chekc a.wlog", "did you mean 'check'?");
    assert_refused("logdump cat --folow a.wlog", "did you mean 'follow'?");
    assert_refused("logdump stats --event bodys a.wlog", "did you mean 'bodies'?");
    assert_refused("logdump cat --fields halv a.wlog", "did you mean 'half'?");
    assert_refused("logdump check --where 'position.q > 1' a.wlog", "did you mean 'position.x'");
    assert_refused("logdump last --scope stpe=1 a.wlog", "did you mean 'step'?");
    assert_refused("logdump stats --by blok a.wlog", "did you mean 'block'?");
    assert_refused("logdump a.wlog --level loud", "trace, debug, info, warn or error");
    assert_refused("logdump a.wlog --since 5", "with a unit");
    assert_refused("logdump a.wlog --block 3-1", "rising range");
    assert_refused("logdump a.wlog --head", "needs N");
    assert_refused("logdump info", "needs FILE");
    assert_refused("logdump missing.wlog", "missing.wlog");
    assert_refused("logdump check notes.txt", "notes.txt");
    assert_refused("logdump", "Usage:");
}

static void every_verb_has_help_and_a_place_in_the_manual(void **state) {
    (void)state;
    expect(0, "logdump --manual >page; for verb in cat info stats check diff last export report "
              "recover run; do "
              "logdump $verb --help | grep -q \"^  logdump $verb \" && logdump --help | grep -q "
              "\"^  $verb \" && "
              "grep -q \"^.SS $verb \" page || exit; done");
    assert_contains(expect(0, "logdump --version"), warplog_version());
}

static void a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not(void **state) {
    (void)state;
    write_steps("a.wlog", 200000);
    shell_result result = shell("(logdump a.wlog; echo $? >&2) | head -1");
    assert_string_equal(result.err, "0\n");
    assert_refused("logdump a.wlog >/dev/full", "No space left");
}

static void losses_are_shown_and_exit_3(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 64);
    sample_note(log, (log_note){WARPLOG_NOTE_LOST, .time_ns = 5, .number = 9, .name = "step"});
    sample_close(log);
    assert_contains(expect(3, "logdump --json a.wlog"),
                    "\"fields\":{\"records\":9,\"event\":\"step\"}");
    assert_contains(expect(3, "logdump info --json a.wlog"), "{\"records\":64,\"lost\":9,");
    assert_contains(expect(3, "logdump stats a.wlog 2>&1"), "a.wlog: 9 records lost");
}

static void info_shows_layouts(void **state) {
    (void)state;
    write_mixed("a.wlog");
    const char *out = expect(0, "logdump info --types a.wlog | tr -s ' '");
    assert_contains(
        out, "bodies body[] 24 each 8\n name char[3] 3 1 0\n (padding) 5 3\n mass double 8 8 8\n");
    assert_contains(out, "filter debug,noisy=off\n");
    assert_contains(expect(0, "logdump info --json a.wlog"),
                    "{\"event\":\"text\",\"count\":2,\"fields\":[{\"name\":\"words\",\"type\":"
                    "\"text\",\"size\":1,\"align\":1},");
}

static void damage_is_found_and_recovered(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (int i = 0; i < 3; ++i) sample_add_steps(log, i * 3200, 3200), sample_settle(log);
    sample_close(log);
    size_t bytes = 0;
    char *data = read_file("a.wlog", &bytes);
    data[bytes / 2] ^= 4;
    write_file("a.wlog", data, bytes);
    free(data);
    assert_contains(expect(3, "logdump info --json a.wlog"), "\"state\":\"damaged\"");
    assert_contains(expect(3, "logdump recover a.wlog -o b.wlog"), "6400 records");
    assert_int_equal(count_of(expect(3, "logdump b.wlog --event step"), "\n"), 6400);
    expect(3, "logdump export a.wlog -o a.npy");
    expect(0, "grep -aq '(6400,)' a.npy");
    assert_refused("logdump recover b.wlog -o a.wlog", "is a log");
    assert_refused("logdump export --format csv b.wlog -o b.wlog", "is a log");
}

// A file of this size is not verified as it opens.
static void a_filtered_verdict_sees_damage_that_the_filter_skips(void **state) {
    (void)state;
    write_steps("a.wlog", 2 << 20);
    expect(0, "cp a.wlog b.wlog && logdump check --until 1us a.wlog");
    size_t bytes = 0;
    char *data = read_file("a.wlog", &bytes);
    assert_true(bytes > 8 << 20);
    data[bytes / 2] ^= 4;
    write_file("a.wlog", data, bytes);
    free(data);
    assert_contains(expect(3, "logdump check --until 1us a.wlog"), "damaged");
    assert_contains(expect(3, "logdump diff --level error b.wlog a.wlog"), "damaged");
}

static void follow_prints_records_as_they_come(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    FILE *follower = popen("logdump cat --follow --json a.wlog", "re");
    char line[512];
    for (int i = 0; i < 3; ++i) {
        add_step(log, (sample_origin){.time_ns = i}, i, 0.5f);
        sample_settle(log);
        assert_non_null(fgets(line, sizeof line, follower));
        assert_int_equal(strtol(strstr(line, "\"i\":") + 4, NULL, 10), i);
    }
    sample_close(log);
    assert_null(fgets(line, sizeof line, follower));
    assert_int_equal(pclose(follower), 0);
}

static void ranks_merge_and_strangers_draw_a_warning(void **state) {
    (void)state;
    for (uint32_t rank = 0; rank < 3; ++rank) {
        char path[16];
        sprintf(path, "%u.wlog", rank);
        sample_log *log = sample_open(
            path, &(wlog_identity){rank + 1, 5 + rank / 2, 1000 - 100 * rank, rank, 1}, 0);
        add_step(log, (sample_origin){.time_ns = 10}, (int)rank, 0);
        sample_close(log);
    }
    assert_string_equal(expect(0, "logdump 0.wlog 1.wlog 2>&1 | grep -o 'warning\\|r[01] '"),
                        "r1 \nr0 \n");
    assert_contains(expect(0, "logdump ?.wlog 2>&1"), "unrelated runs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(json_follows_the_contract),
        scratch_test(text_is_aligned_and_harmless),
        scratch_test(filters_choose_records),
        scratch_test(threads_change_nothing),
        scratch_test(mistakes_get_the_nearest_names),
        scratch_test(every_verb_has_help_and_a_place_in_the_manual),
        scratch_test(a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not),
        scratch_test(losses_are_shown_and_exit_3),
        scratch_test(info_shows_layouts),
        scratch_test(damage_is_found_and_recovered),
        scratch_test(a_filtered_verdict_sees_damage_that_the_filter_skips),
        scratch_test(follow_prints_records_as_they_come),
        scratch_test(ranks_merge_and_strangers_draw_a_warning)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
