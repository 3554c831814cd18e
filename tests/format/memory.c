// Without memory, writing and reading a file either fail and say so, or give the whole answer.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <support/allocations.h>
#include <unistd.h>
#include <warplog/arrow.h>

#include "reading.h"
#include "varied_log.h"

static const char *const paths[] = {"whole.wlog", "cut.wlog", "damaged.wlog"};

// The second has no index, and scopes that its end cuts short. The third lacks a chunk.
static int write_logs(void **state) {
    if (scratch_enter(state)) return 1;
    write_varied_log(paths[0], 2, 0);
    write_varied_log(paths[1], 2, 0);
    size_t bytes;
    char *damaged = read_file(paths[0], &bytes);
    damaged[bytes / 2] ^= 1;
    write_file(paths[2], damaged, bytes);
    free(damaged);
    return truncate(paths[1], (off_t)file_bytes(paths[1]) - 100);
}

static void add_text(uint64_t *answer, const char *text) {
    answer_add(answer, text, strlen(text));
}

static void add_files(uint64_t *answer, const warplog_reader *reader) {
    for (size_t i = 0; i < warplog_reader_file_count(reader); ++i) {
        const warplog_file *file = warplog_reader_file(reader, i);
        answer_add(answer, &file->state, sizeof file->state);
        answer_add(answer, &file->totals, sizeof file->totals);
        add_text(answer, file->ending);
        for (size_t j = 0; j < file->note_count; ++j) add_text(answer, file->notes[j].text);
    }
}

static void add_record(uint64_t *answer, const warplog_record *record) {
    const warplog_scope *scopes[WARPLOG_MAX_SCOPES];
    for (size_t i = warplog_group_scopes(record->group, scopes); i--;)
        answer_add(answer, &scopes[i]->end_ns, sizeof scopes[i]->end_ns);
    for (uint32_t i = 0; i < record->batch->site->field_count; ++i) {
        warplog_value value = warplog_record_value(record, i);
        answer_add(answer, value.data, value.count * record->batch->columns[i].step_bytes);
    }
}

static void drop_odd_rows(void *context, unsigned worker, const warplog_batch *batch,
                          uint8_t *keep) {
    (void)context;
    (void)worker;
    for (uint32_t row = 1; row < batch->rows; row += 2) keep[row] = 0;
}

static const warplog_scope_range in_run = {"run", {0}};
static const warplog_query query = {.scopes = &in_run,
                                    .scope_count = 1,
                                    .with_scopes = true,
                                    .with_notes = true,
                                    .filter = drop_odd_rows,
                                    .threads = 2};

typedef warplog_status log_use(warplog_reader *reader, uint64_t *answer);

static warplog_status open_and_use(void *use, uint64_t *answer) {
    warplog_reader *reader;
    warplog_status status = warplog_reader_open(paths, 3, &reader);
    if (!status) status = (*(log_use **)use)(reader, answer);
    if (!status) add_files(answer, reader);
    warplog_reader_close(reader);
    return status;
}

static bool sum_records(void *sums, unsigned worker, const warplog_batch *batch) {
    for (uint32_t row = 0; row < batch->rows; ++row) {
        uint64_t own = 0;
        warplog_record record = warplog_batch_record(batch, row);
        add_record(&own, &record);
        ((uint64_t *)sums)[worker] += own;
    }
    return true;
}

static warplog_status scan(warplog_reader *reader, uint64_t *answer) {
    uint64_t sums[2] = {0};
    warplog_status status = warplog_reader_scan(reader, &query, 2, sum_records, sums);
    *answer = sums[0] + sums[1];
    return status;
}

static warplog_status read_query(warplog_reader *reader, const warplog_query *asked,
                                 uint64_t *answer) {
    warplog_cursor *cursor;
    warplog_status status = warplog_cursor_open(reader, asked, &cursor);
    for (warplog_record record; !status && warplog_cursor_next(cursor, &record);)
        add_record(answer, &record);
    if (!status) status = warplog_cursor_status(cursor);
    warplog_cursor_close(cursor);
    return status;
}

static warplog_status read_in_order(warplog_reader *reader, uint64_t *answer) {
    return read_query(reader, &query, answer);
}

static warplog_status read_tail(warplog_reader *reader, uint64_t *answer) {
    return read_query(reader, &(warplog_query){.tail = 50, .follow = true}, answer);
}

// Lengths, nulls, and the bytes of texts and integers.
static void add_array(uint64_t *answer, const struct ArrowSchema *schema,
                      const struct ArrowArray *array) {
    add_text(answer, schema->name);
    add_text(answer, schema->format);
    answer_add(answer, &array->length, sizeof array->length);
    answer_add(answer, &array->null_count, sizeof array->null_count);
    if (*schema->format == 'u')
        answer_add(answer, array->buffers[2], ((const uint32_t *)array->buffers[1])[array->length]);
    if (*schema->format == 'i') answer_add(answer, array->buffers[1], 4 * (size_t)array->length);
    for (int64_t i = 0; i < array->n_children; ++i)
        add_array(answer, schema->children[i], array->children[i]);
    if (array->dictionary) add_array(answer, schema->dictionary, array->dictionary);
}

static warplog_status read_as_arrow(warplog_reader *reader, uint64_t *answer) {
    struct ArrowArrayStream stream;
    struct ArrowSchema schema = {0};
    warplog_status status = warplog_arrow_export(reader, &query, false, &stream);
    if (status) return status;
    int error = stream.get_schema(&stream, &schema);
    for (struct ArrowArray batch;
         !error && !(error = stream.get_next(&stream, &batch)) && batch.release;) {
        add_array(answer, &schema, &batch);
        batch.release(&batch);
    }
    if (error)
        status = warplog_fail(error == ENOMEM ? WARPLOG_NO_MEMORY : WARPLOG_IO_FAILED, "%s",
                              stream.get_last_error(&stream));
    if (schema.release) schema.release(&schema);
    stream.release(&stream);
    return status;
}

static int create_file(const char *path) {
    unlink(path);
    return open(path, O_RDWR | O_CREAT, 0600);
}

// Reads what an attempt has written. It passes on `status`, but only if a file whose writing failed
// does not pass for a finished one.
static warplog_status read_back(const char *path, warplog_status status, uint64_t *answer) {
    warplog_reader *reader;
    allocations_pause();
    warplog_status read = warplog_reader_open(&path, 1, &reader);
    if (!read) add_files(answer, reader);
    if (!read) read = read_query(reader, &(warplog_query){.with_scopes = true}, answer);
    if (status && !read && warplog_reader_state(reader) != WARPLOG_STATE_TRUNCATED)
        status = warplog_fail(WARPLOG_BAD_FILE, "the writing failed, but the file has an end");
    warplog_reader_close(reader);
    allocations_resume();
    return status ? status : read;
}

static warplog_status recover(warplog_reader *reader, uint64_t *answer) {
    int fd = create_file("copy.wlog");
    warplog_status status = warplog_reader_recover(reader, 1, fd);
    close(fd);
    return read_back("copy.wlog", status, answer);
}

static void reading(void **state) {
    assert_true(fail_each_allocation(open_and_use, *state, 0) > 100);
}

// Two chunks, of which the second comes after the cursor has caught up.
static warplog_status follow_a_live_log(void *unused, uint64_t *answer) {
    (void)unused;
    warplog_reader *reader = NULL;
    warplog_cursor *cursor = NULL;
    warplog_status status = WARPLOG_OK;
    allocations_pause();
    sample_log *log = sample_open("live.wlog", NULL, 0);
    for (uint64_t turn = 0; turn < 2 && !status; ++turn) {
        // So many streams get an index.
        for (uint64_t stream = 0; stream < 40; ++stream)
            sample_note(log,
                        (log_note){WARPLOG_NOTE_SCOPE_BEGIN, .stream = stream, .name = "turn"});
        sample_add_steps(log, 64 * turn, 64);
        sample_settle(log);
        allocations_resume();
        if (!turn) status = warplog_reader_open(&(const char *){"live.wlog"}, 1, &reader);
        if (!turn && !status)
            status = warplog_cursor_open(
                reader, &(warplog_query){.follow = true, .with_scopes = true}, &cursor);
        for (warplog_record record; !status && warplog_cursor_next(cursor, &record);)
            add_record(answer, &record);
        if (!status) status = warplog_cursor_status(cursor);
        allocations_pause();
    }
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
    sample_close(log);
    return status;
}

static void following(void **state) {
    (void)state;
    assert_true(fail_each_allocation(follow_a_live_log, NULL, 0) > 30);
}

static warplog_status read_lone_records(void *path, uint64_t *answer) {
    warplog_reader *reader;
    warplog_status status = warplog_reader_open(&(const char *){path}, 1, &reader);
    if (!status) status = read_query(reader, NULL, answer);
    warplog_reader_close(reader);
    return status;
}

static void groups_that_are_made_in_slices(void **state) {
    (void)state;
    write_packed_log("lone.wlog");
    assert_true(fail_each_allocation(read_lone_records, "lone.wlog", 0) > 30);
}

// A frame of one lane with an int and a text of 300 bytes.
static warplog_status add_frame(store_builder *builder, const described_site *site, uint32_t i) {
    struct {
        warplog_frame_header header;
        uint32_t i, bytes, count[2], text[75];
    } frame = {{.lanes = 1}, i, 300, {300}, {0}};
    for (uint32_t j = 0; j < 75; ++j) frame.text[j] = (i * 75 + j) * 0x9e3779b1u;
    return store_builder_add(builder, site, 0, 0, 10 * (int64_t)i, &frame.header);
}

static warplog_status fill_store(store *to, const described_site *site) {
    store_builder *builder = store_builder_create(to);
    warplog_status status = builder ? WARPLOG_OK : no_memory();
    for (uint32_t i = 0; i < 300 && !status; ++i) {
        log_note note = {.kind = i % 100 ? WARPLOG_NOTE_VALUE : WARPLOG_NOTE_SCOPE_BEGIN,
                         .time_ns = 10 * (int64_t)i,
                         .name = "step",
                         .text = "value"};
        status = add_frame(builder, site, i);
        if (!status && i % 50 == 0) status = store_add_note(to, &note);
        if (!status && i % 150 == 149) status = store_builder_flush(builder);
        if (!status && i % 150 == 149) status = store_settle_soon(to);
    }
    store_builder_destroy(builder);
    return status;
}

static warplog_status write_log(void *keep_bytes, uint64_t *answer) {
    static const warplog_type character = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
    const warplog_field fields[] = {sample_step_site.fields[0], {"text", &character, 0, 1, {0}}};
    const warplog_site site = {"step", "step.c", "", 1, WARPLOG_LEVEL_INFO, 0, 2, fields, ""};
    described_site *described;
    store *to = NULL;
    warplog_status status = description_of_site(&site, &described);
    if (status) return status;
    status = store_open(create_file("new.wlog"), "new.wlog", &(wlog_identity){.log_id = 1},
                        *(uint64_t *)keep_bytes, &to);
    if (!status) store_start_queue(to);
    if (!status) status = fill_store(to, described);
    if (!status) status = store_finish(to, 9000, false, "closed");
    store_destroy(to);
    free(described);
    return read_back("new.wlog", status, answer);
}

static void writing(void **state) {
    assert_true(fail_each_allocation(write_log, *state, 0) > 50);
    assert_string_equal(shell("ls new.*").out, "new.wlog\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"scanning", reading, .initial_state = &(log_use *){scan}},
        {"a_cursor", reading, .initial_state = &(log_use *){read_in_order}},
        {"a_tail", reading, .initial_state = &(log_use *){read_tail}},
        {"the_arrow_stream", reading, .initial_state = &(log_use *){read_as_arrow}},
        {"recovering", reading, .initial_state = &(log_use *){recover}},
        cmocka_unit_test(following),
        cmocka_unit_test(groups_that_are_made_in_slices),
        {"storing", writing, .initial_state = &(uint64_t){0}},
        {"keeping_the_newest", writing, .initial_state = &(uint64_t){16 << 10}}};
    return cmocka_run_group_tests(tests, write_logs, scratch_leave);
}
