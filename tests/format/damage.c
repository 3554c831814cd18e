// Files that are cut, flipped, torn or foreign: what is intact is read, and the rest is owned up
// to.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "reading.h"

enum { CHUNKS = 4, CHUNK_RECORDS = 32, RECORDS = CHUNKS * CHUNK_RECORDS, HEADER_BYTES = 56 };

// Chunk i lies from starts[i] up to ends[i]; its settled segment follows.
static uint64_t starts[CHUNKS], ends[CHUNKS];

static char *write_small_log(size_t *bytes) {
    wlog_identity identity = {11, 22, 33, 5, 44};
    sample_log *log = sample_open("whole.wlog", &identity, 0);
    for (int i = 0; i < CHUNKS; ++i) {
        starts[i] = file_bytes("whole.wlog");
        sample_add_steps(log, i * CHUNK_RECORDS, CHUNK_RECORDS);
        sample_settle(log);
        ends[i] = file_bytes("whole.wlog") - HEADER_BYTES;
    }
    sample_note(log, (log_note){.kind = WARPLOG_NOTE_VALUE, .name = "key", .text = "value"});
    sample_close(log);
    return read_file("whole.wlog", bytes);
}

static void expect_log(const char *path, uint64_t records, warplog_state state) {
    warplog_reader *reader = open_log(path);
    assert_int_equal(read_steps(reader, NULL).count, records);
    assert_int_equal(warplog_reader_totals(reader).records, records);
    assert_int_equal(warplog_reader_state(reader), state);
    assert_int_equal(warplog_reader_is_whole(reader), state == WARPLOG_STATE_CLOSED);
    warplog_reader_close(reader);
}

static void expect_refusal(const char *path, warplog_status status, const char *cause) {
    warplog_reader *reader;
    assert_int_equal(warplog_reader_open(&path, 1, &reader), status);
    assert_null(reader);
    assert_contains(warplog_last_error(), path);
    assert_contains(warplog_last_error(), cause);
}

static void a_cut_at_any_byte_keeps_the_chunks_before_it(void **state) {
    (void)state;
    size_t bytes;
    free(write_small_log(&bytes));
    expect_log("whole.wlog", RECORDS, WARPLOG_STATE_CLOSED);
    while (bytes--) {
        assert_int_equal(truncate("whole.wlog", (off_t)bytes), 0);
        uint64_t records = 0;
        for (int i = 0; i < CHUNKS; ++i) records += ends[i] <= bytes ? CHUNK_RECORDS : 0;
        if (bytes < 12)
            expect_refusal("whole.wlog", WARPLOG_BAD_FILE, "no warplog file");
        else
            expect_log("whole.wlog", records, WARPLOG_STATE_TRUNCATED);
    }
}

static void flip_bit(const char *path, uint64_t bit) {
    int fd = open(path, O_RDWR);
    unsigned char byte = 0;
    assert_int_equal(pread(fd, &byte, 1, (off_t)(bit / 8)), 1);
    byte ^= 1 << bit % 8;
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)(bit / 8)), 1);
    close(fd);
}

static void any_flipped_bit_is_seen_and_costs_at_most_its_chunk(void **state) {
    (void)state;
    size_t bytes;
    free(write_small_log(&bytes));
    for (uint64_t bit = 0; bit < 8 * bytes; ++bit) {
        uint64_t records = RECORDS;
        for (int i = 0; i < CHUNKS; ++i)
            records -= starts[i] <= bit / 8 && bit / 8 < ends[i] ? CHUNK_RECORDS : 0;
        flip_bit("whole.wlog", bit);
        warplog_reader *reader = open_log("whole.wlog");
        assert_int_equal(warplog_reader_state(reader), WARPLOG_STATE_DAMAGED);
        assert_int_equal(warplog_reader_totals(reader).records, records);
        assert_int_equal(warplog_reader_file(reader, 0)->rank, 5);
        if (bit % 8 == bit / 8 % 8) assert_int_equal(read_steps(reader, NULL).count, records);
        warplog_reader_close(reader);
        flip_bit("whole.wlog", bit);
    }
}

// Replaces `removed` bytes at `at` with `added` zeros.
static void write_spliced(const char *log, size_t bytes, size_t at, size_t removed, size_t added) {
    char *spliced = calloc(bytes + added, 1);
    memcpy(spliced, log, at);
    memcpy(spliced + at + added, log + at + removed, bytes - at - removed);
    write_file("spliced.wlog", spliced, bytes - removed + added);
    free(spliced);
}

static void torn_files_lose_only_the_torn_chunk(void **state) {
    (void)state;
    size_t bytes;
    char *log = write_small_log(&bytes);
    const size_t changes[][2] = {{100, 0}, {0, 1}, {0, 40000}, {90, 90}};
    for (size_t i = 0; i < 4; ++i) {
        for (size_t at = starts[1] + 10; at < starts[1] + 200; at += 50) {
            write_spliced(log, bytes, at, changes[i][0], changes[i][1]);
            expect_log("spliced.wlog", RECORDS - CHUNK_RECORDS, WARPLOG_STATE_DAMAGED);
        }
    }
    write_spliced(log, bytes, 12, starts[0] - 12, starts[0] - 12);
    expect_log("spliced.wlog", RECORDS, WARPLOG_STATE_DAMAGED);
    write_spliced(log, bytes, bytes, 0, 3);
    expect_log("spliced.wlog", RECORDS, WARPLOG_STATE_DAMAGED);
    write_spliced(log, bytes, 0, 4, 4);
    expect_refusal("spliced.wlog", WARPLOG_BAD_FILE, "its start is gone");
    free(log);
}

// Each copy has a sound header in every segment, and more chunks than have been read so far.
static void another_log_inside_is_never_read(void **state) {
    (void)state;
    size_t bytes, other_bytes;
    char *log = write_small_log(&bytes);
    sample_log *other = sample_open("other.wlog", NULL, 0);
    for (int i = 0; i < 9; ++i, sample_settle(other)) sample_add_steps(other, 3200 + 32 * i, 32);
    sample_close(other);
    char *inside = read_file("other.wlog", &other_bytes);
    write_spliced(log, bytes, starts[2], 0, other_bytes + ends[1]);
    int fd = open("spliced.wlog", O_WRONLY);
    assert_int_equal(pwrite(fd, inside, other_bytes, (off_t)starts[2]), other_bytes);
    assert_int_equal(pwrite(fd, log, ends[1], (off_t)(starts[2] + other_bytes)), ends[1]);
    close(fd);
    expect_log("spliced.wlog", RECORDS, WARPLOG_STATE_DAMAGED);
    free(inside);
    free(log);
}

static void damage_in_a_large_file_shows_when_it_is_read(void **state) {
    (void)state;
    enum { MANY = 1600000 };
    sample_log *log = sample_open("large.wlog", NULL, 0);
    sample_add_steps(log, 0, MANY);
    sample_close(log);
    flip_bit("large.wlog", file_bytes("large.wlog") * 4);
    warplog_reader *reader = open_log("large.wlog");
    assert_true(warplog_reader_is_whole(reader));
    assert_int_equal(read_steps(reader, &(warplog_query){.tail = 5}).first, MANY - 5);
    assert_true(warplog_reader_is_whole(reader));
    uint64_t records = read_steps(reader, NULL).count;
    assert_in_range(records, MANY - 200000, MANY - 1);
    assert_int_equal(warplog_reader_state(reader), WARPLOG_STATE_DAMAGED);
    uint64_t damaged_bytes = warplog_reader_totals(reader).damaged_bytes;
    assert_int_equal(warplog_reader_verify(reader), WARPLOG_OK);
    assert_int_equal(warplog_reader_totals(reader).records, records);
    assert_int_equal(warplog_reader_totals(reader).damaged_bytes, damaged_bytes);
    warplog_reader_close(reader);
}

static void expect_zstd_stream(const char *path) {
    size_t bytes, room = 16 << 20;
    char *stored = read_file(path, &bytes), *plain = malloc(room);
    assert_false(ZSTD_isError(ZSTD_decompress(plain, room, stored, bytes)));
    free(plain);
    free(stored);
}

static void recover(const char *path, const char *copy) {
    warplog_reader *reader = open_log(path);
    int fd = open(copy, O_RDWR | O_CREAT | O_TRUNC, 0666);
    assert_int_equal(warplog_reader_recover(reader, 0, fd), WARPLOG_OK);
    assert_int_equal(warplog_reader_recover(reader, 0, fd), WARPLOG_BAD_ARGUMENT);
    assert_int_equal(close(fd), 0);
    warplog_reader_close(reader);
    expect_zstd_stream(copy);
}

static void a_recovered_copy_still_says_what_is_missing(void **state) {
    (void)state;
    size_t bytes;
    char *log = write_small_log(&bytes);
    recover("whole.wlog", "copy.wlog");
    expect_log("copy.wlog", RECORDS, WARPLOG_STATE_CLOSED);
    write_file("cut.wlog", log, ends[2] - 1);
    recover("cut.wlog", "copy.wlog");
    expect_log("copy.wlog", 2 * CHUNK_RECORDS, WARPLOG_STATE_TRUNCATED);
    flip_bit("whole.wlog", 8 * (ends[0] - 20));
    recover("whole.wlog", "copy.wlog");
    recover("copy.wlog", "again.wlog");
    expect_log("again.wlog", RECORDS - CHUNK_RECORDS, WARPLOG_STATE_DAMAGED);
    warplog_reader *reader = open_log("again.wlog");
    assert_int_equal(warplog_reader_totals(reader).damaged_bytes, ends[0] - starts[0]);
    assert_int_equal(read_steps(reader, &(warplog_query){.with_notes = true}).notes, 1);
    assert_string_equal(warplog_file_value(warplog_reader_file(reader, 0), "key"), "value");
    warplog_reader_close(reader);
    free(log);
}

enum { ROUNDS = 5, ROUND_RECORDS = 64 };

// In a scope "run", each warp of 32 records is in a scope "step" with its number. A step's end and
// the next one's beginning are stored together, so the last of each round stays open.
static char *write_scoped_log(size_t *bytes, uint64_t *record_byte) {
    sample_log *log = sample_open("whole.wlog", NULL, 0);
    sample_note(log, (log_note){.kind = WARPLOG_NOTE_SCOPE_BEGIN, .time_ns = -9, .name = "run"});
    for (int step = 0; step < ROUNDS * ROUND_RECORDS / 32; ++step) {
        if (step)
            sample_note(log, (log_note){.kind = WARPLOG_NOTE_SCOPE_END, .time_ns = 10 * step - 2});
        sample_note(
            log, (log_note){WARPLOG_NOTE_SCOPE_BEGIN, 0, 0, 10 * step - 1, step, 0, "step", "", 0});
        sample_add_steps(log, 32 * step, 32);
        if (step == 4) *record_byte = file_bytes("whole.wlog") + 400;
        if (step % 2) sample_settle(log);
    }
    sample_close(log);
    return read_file("whole.wlog", bytes);
}

typedef struct scoped_counts {
    uint64_t records, in_run, in_step;
} scoped_counts;

static scoped_counts expect_no_wrong_scope(const char *path) {
    scoped_counts counts = {0};
    warplog_reader *reader = open_log(path);
    warplog_cursor *cursor = open_cursor(reader, &(warplog_query){.with_scopes = true});
    for (warplog_record record; warplog_cursor_next(cursor, &record); ++counts.records) {
        const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
        for (size_t i = warplog_group_scopes(record.group, scopes); i--;) {
            bool is_step = !strcmp(scopes[i]->name, "step");
            *(is_step ? &counts.in_step : &counts.in_run) += 1;
            if (is_step) assert_int_equal(scopes[i]->number, record.group->time_ns / 10);
        }
    }
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    return counts;
}

static scoped_counts expect_same_scopes_when_recovered(const char *path) {
    scoped_counts counts = expect_no_wrong_scope(path);
    warplog_reader *reader = open_log(path);
    int fd = open("copy.wlog", O_RDWR | O_CREAT | O_TRUNC, 0666);
    assert_int_equal(warplog_reader_recover(reader, 0, fd), WARPLOG_OK);
    close(fd);
    warplog_reader_close(reader);
    scoped_counts copied = expect_no_wrong_scope("copy.wlog");
    assert_memory_equal(&copied, &counts, sizeof counts);
    return counts;
}

static void missing_marks_leave_a_scope_unknown_and_never_wrong(void **state) {
    (void)state;
    size_t bytes;
    uint64_t record_byte = 0;
    free(write_scoped_log(&bytes, &record_byte));
    for (uint64_t at = 12; at < bytes; at += 3) {
        flip_bit("whole.wlog", 8 * at);
        scoped_counts counts = expect_same_scopes_when_recovered("whole.wlog");
        assert_true(counts.in_step >= (ROUNDS - 1) * ROUND_RECORDS);
        flip_bit("whole.wlog", 8 * at);
    }
    flip_bit("whole.wlog", 8 * record_byte);
    assert_int_equal(expect_no_wrong_scope("whole.wlog").in_run, (ROUNDS - 1) * ROUND_RECORDS);
    flip_bit("whole.wlog", 8 * record_byte);
    for (size_t cut = bytes; cut > 12; cut -= 3) {
        assert_int_equal(truncate("whole.wlog", (off_t)cut), 0);
        scoped_counts counts = expect_same_scopes_when_recovered("whole.wlog");
        assert_true(counts.in_step + ROUND_RECORDS >= counts.records);
        assert_true(counts.in_run + ROUND_RECORDS >= counts.records);
    }
}

static void a_log_is_a_zstd_stream(void **state) {
    (void)state;
    sample_log *log = sample_open("a.wlog", NULL, 0);
    sample_add_steps(log, 0, 200000);
    sample_close(log);
    expect_zstd_stream("a.wlog");
}

static void foreign_and_newer_files_are_refused_by_name(void **state) {
    (void)state;
    expect_refusal("missing.wlog", WARPLOG_IO_FAILED, "No such file");
    expect_refusal(".", WARPLOG_BAD_FILE, "folder");
    write_file("text.wlog", "step 1: x = 0.5\n", 16);
    expect_refusal("text.wlog", WARPLOG_BAD_FILE, "no warplog file");
    size_t bytes;
    char *log = write_small_log(&bytes);
    for (char *at = log; (at = memmem(at, bytes - (size_t)(at - log), "wlog\2", 5));) at[4] = 3;
    write_file("newer.wlog", log, bytes);
    expect_refusal("newer.wlog", WARPLOG_UNSUPPORTED, "format version 3");
    free(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_cut_at_any_byte_keeps_the_chunks_before_it),
        scratch_test(any_flipped_bit_is_seen_and_costs_at_most_its_chunk),
        scratch_test(torn_files_lose_only_the_torn_chunk),
        scratch_test(another_log_inside_is_never_read),
        scratch_test(damage_in_a_large_file_shows_when_it_is_read),
        scratch_test(a_recovered_copy_still_says_what_is_missing),
        scratch_test(missing_marks_leave_a_scope_unknown_and_never_wrong),
        scratch_test(a_log_is_a_zstd_stream),
        scratch_test(foreign_and_newer_files_are_refused_by_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
