// Logs that are larger than the reader's means: in files, in overlap, and in what they claim.
#include "file/format/segment.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reading.h"

static bool count_rows(void *context, unsigned worker, const warplog_batch *batch) {
    ((uint64_t *)context)[worker] += batch->rows;
    return true;
}

static void a_thousand_files_need_few_descriptors(void **state) {
    (void)state;
    enum { FILES = 1000 };
    static char names[FILES][16];
    const char *paths[FILES];
    for (uint32_t rank = 0; rank < FILES; ++rank) {
        snprintf(names[rank], sizeof names[rank], "%u.wlog", rank);
        paths[rank] = names[rank];
        sample_log *log = sample_open(paths[rank], &(wlog_identity){rank, 1, 0, rank, 1}, 0);
        sample_add_steps(log, rank * 32, 32);
        sample_add_steps(log, (FILES + rank) * 32, 32);
        sample_close(log);
    }
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, limit.rlim_max});
    warplog_reader *reader;
    assert_int_equal(warplog_reader_open(paths, FILES, &reader), WARPLOG_OK);
    assert_int_equal(warplog_reader_site_count(reader), 1);
    assert_int_equal(read_steps(reader, NULL).count, FILES * 64);
    uint64_t rows[3] = {0};
    assert_int_equal(warplog_reader_scan(reader, NULL, 3, count_rows, rows), WARPLOG_OK);
    assert_int_equal(rows[0] + rows[1] + rows[2], FILES * 64);
    warplog_reader_close(reader);
    setrlimit(RLIMIT_NOFILE, &limit);
}

// Decoded, the chunks take about 300 MB, and all cover the same time.
static void chunks_that_overlap_beyond_memory_come_in_order(void **state) {
    (void)state;
    enum { CHUNKS = 200, GROUPS = 180, WORDS = 64, COUNT = CHUNKS * GROUPS };
    static const warplog_type type = {"int", WARPLOG_KIND_SIGNED, 4, 4, 1, 0, NULL};
    static const warplog_field field = {"v", &type, 0, 1, {WORDS}};
    static const warplog_site site = {"wide", "w.cu", "", 1, WARPLOG_LEVEL_INFO, 0, 1, &field, ""};
    static uint32_t words[32 * WORDS];
    sample_log *log = sample_open("a.wlog", NULL, 0);
    for (uint32_t i = 0; i < COUNT; ++i) {
        uint32_t place = i % GROUPS / 2 * 2 * CHUNKS + i / GROUPS * 2 + i % 2;
        for (uint32_t lane = 0; lane < 32; ++lane) words[lane] = place * 32 + lane;
        sample_origin origin = {.time_ns = i % GROUPS / 2, .lanes = UINT32_MAX};
        sample_add_words(log, &site, origin, words, 32 * WORDS);
        if (i % GROUPS == GROUPS - 1) sample_settle(log);
    }
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    for (int first = 0; first < COUNT * 32; first += COUNT * 20 + 5) {
        warplog_cursor *cursor =
            open_cursor(reader, &(warplog_query){.threads = first ? 0 : 3,
                                                 .tail = first ? COUNT * 32 - first : 0});
        int next = first;
        for (warplog_record record; warplog_cursor_next(cursor, &record); ++next)
            assert_int_equal(*(const int *)warplog_record_value(&record, 0).data, next);
        assert_int_equal(next, COUNT * 32);
        warplog_cursor_close(cursor);
    }
    warplog_reader_close(reader);
}

static void a_cursor_with_threads_goes_on_after_a_fork(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__ // which starts no threads in such a child
    skip();
#endif
    enum { COUNT = 1600000 };
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, COUNT);
    sample_close(log);
    warplog_reader *reader = open_log("a.wlog");
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.threads = 3});
    warplog_record record;
    for (int i = 0; i < COUNT / 4; ++i) assert_true(warplog_cursor_next(cursor, &record));
    pid_t child = fork();
    int left = 0, status = -1;
    while (warplog_cursor_next(cursor, &record)) left += 1;
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    if (!child) _exit(left != COUNT / 4 * 3);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(left, COUNT / 4 * 3);
}

// Each verb must end with that `status`, in 256 MiB of address space and a little time.
static void expect_within_the_cap(const char *status) {
#ifndef __SANITIZE_ADDRESS__ // whose shadow memory fits no cap
    shell_result ran =
        shell("ulimit -v 262144; ulimit -t 20; for verb in cat info check stats last "
              "'diff a.wlog'; do logdump $verb --threads 8 a.wlog >/dev/null; "
              "case $? in %s) ;; *) echo $verb $?; esac; done",
              status);
    assert_string_equal(ran.out, "");
    assert_null(strstr(ran.err, "memory"));
#endif
    (void)status;
}

static void a_sound_log_is_read_within_the_cap(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 3000000);
    sample_close(log);
    expect_within_the_cap("0");
}

// Appends a chunk with sound checksums, whose one part claims the given counts.
static void put_part(warplog_text *file, const void *description, size_t description_bytes,
                     const uint64_t claims[7]) {
    static uint64_t sequence;
    warplog_text summary = {0}, stored = {0}, data = {0};
    wlog_put_number(&summary, 1);
    wlog_put_string(&summary, description, description_bytes);
    wlog_put_signed(&summary, 0);
    for (int i = 0; i < 7; ++i) wlog_put_number(&summary, claims[i]);
    ZSTD_CCtx *zstd = segment_compressor();
    segment_compress(zstd, &stored, summary.data, summary.length);
    segment_header header = segment_describe(SEGMENT_CHUNK, &stored, &data);
    segment_seal(&header, 1, ++sequence);
    warplog_append(file, &header, sizeof header);
    warplog_append(file, stored.data, stored.length);
    ZSTD_freeCCtx(zstd);
    text_free(&summary);
    text_free(&stored);
}

static void put_claim(warplog_text *file, const warplog_site *site, const uint64_t claims[7]) {
    described_site *described;
    assert_int_equal(description_of_site(site, &described), WARPLOG_OK);
    put_part(file, described->description, described->description_bytes, claims);
    free(described);
}

static void huge_claims_are_damage(void **state) {
    (void)state;
    for (int i = 0; i < 7; ++i) {
        for (int bits = 24; bits < 64; bits += 13) {
            uint64_t claims[7] = {1, 1};
            claims[i] = UINT64_C(1) << bits;
            warplog_text file = {0};
            put_claim(&file, &sample_step_site, claims);
            write_file("a.wlog", file.data, file.length);
            text_free(&file);
            warplog_reader *reader = open_log("a.wlog");
            assert_int_equal(read_steps(reader, NULL).count, 0);
            assert_int_equal(warplog_reader_state(reader), WARPLOG_STATE_DAMAGED);
            warplog_reader_close(reader);
            expect_within_the_cap("3");
        }
    }
}

static size_t sites_of_nested_structs(int depth) {
    static const char start[] = "event\0file\0\0\1\2\0\1", member[] = "m\0\0\0s\0\14\4\4\1\1",
                      leaf[] = "i\0\0\0int\0\3\4\4\1\0";
    warplog_text description = {0}, file = {0};
    warplog_append(&description, start, sizeof start - 1);
    while (depth--) warplog_append(&description, member, sizeof member - 1);
    warplog_append(&description, leaf, sizeof leaf - 1);
    put_part(&file, description.data, description.length, (uint64_t[7]){1, 1});
    write_file("a.wlog", file.data, file.length);
    text_free(&description);
    text_free(&file);
    warplog_reader *reader = open_log("a.wlog");
    size_t count = warplog_reader_site_count(reader);
    warplog_reader_close(reader);
    return count;
}

static void endless_nesting_is_damage(void **state) {
    (void)state;
    assert_int_equal(sites_of_nested_structs(10), 1);
    assert_int_equal(sites_of_nested_structs(20000), 0);
    expect_within_the_cap("3");
}

static void endless_descriptions_are_refused(void **state) {
    (void)state;
    static char event[200000];
    memset(event, 'e', sizeof event - 1);
    warplog_text file = {0};
    for (uint32_t line = 0; line < 200; ++line)
        put_claim(&file, &(warplog_site){event, "", "", line, 0, 0, 0, NULL, ""},
                  (uint64_t[7]){1, 1});
    const char *path = "a.wlog";
    write_file(path, file.data, file.length);
    text_free(&file);
    warplog_reader *reader;
    assert_int_equal(warplog_reader_open(&path, 1, &reader), WARPLOG_UNSUPPORTED);
    assert_contains(warplog_last_error(), "sites need over 96 MiB");
    expect_within_the_cap("2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_thousand_files_need_few_descriptors),
        scratch_test(chunks_that_overlap_beyond_memory_come_in_order),
        scratch_test(a_cursor_with_threads_goes_on_after_a_fork),
        scratch_test(a_sound_log_is_read_within_the_cap),
        scratch_test(endless_nesting_is_damage),
        scratch_test(huge_claims_are_damage),
        scratch_test(endless_descriptions_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
