// Random records of many shapes are written, and every way of reading is held to a plain list.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "reading.h"

static const warplog_type char_type = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
static const warplog_type short_type = {"short", WARPLOG_KIND_SIGNED, 2, 2, 1, 0, NULL};
static const warplog_type int_type = {"int", WARPLOG_KIND_SIGNED, 4, 4, 1, 0, NULL};
static const warplog_type uchar3_type = {"uchar3", WARPLOG_KIND_UNSIGNED, 3, 1, 3, 0, NULL};
static const warplog_type float3_type = {"float3", WARPLOG_KIND_FLOAT, 12, 4, 3, 0, NULL};
static const warplog_type double_type = {"double", WARPLOG_KIND_FLOAT, 8, 8, 1, 0, NULL};
static const warplog_field body_members[] = {{"mass", &double_type, 0, 0, {0}},
                                             {"trail", &float3_type, 8, 1, {22}}};
static const warplog_type body_type = {"body", WARPLOG_KIND_STRUCT, 272, 8, 1, 2, body_members};

// Each site's first field is the record's place in the list.
static const warplog_field narrow[] = {
    {"id", &int_type, 0, 0, {0}},   {"c", &char_type, 0, 0, {0}},
    {"s", &short_type, 0, 0, {0}},  {"rgb", &uchar3_type, 0, 0, {0}},
    {"d", &double_type, 0, 0, {0}}, {"m", &short_type, 0, 2, {3, 3}}};
static const warplog_field spilled[] = {
    {"id", &int_type, 0, 0, {0}},     {"text", &char_type, 0, 1, {0}},
    {"p", &float3_type, 0, 1, {0}},   {"after", &int_type, 0, 0, {0}},
    {"odd", &uchar3_type, 0, 1, {0}}, {"rows", &short_type, 0, 2, {0, 3}}};
static const warplog_field large[] = {{"id", &int_type, 0, 0, {0}},
                                      {"body", &body_type, 0, 0, {0}},
                                      {"table", &int_type, 0, 1, {70}}};
static const warplog_site sites[] = {
    {"a.narrow", "a.cu", "", 1, WARPLOG_LEVEL_DEBUG, 0, 6, narrow, ""},
    {"a.spilled", "a.cu", "", 2, WARPLOG_LEVEL_INFO, 0, 6, spilled, ""},
    {"large", "b.cu", "", 3, WARPLOG_LEVEL_WARN, 0, 3, large, ""}};

enum { FILES = 2, MAX_FIELDS = 6, MAX_VALUE_BYTES = 280, MAX_RECORDS = 120000, LATER_NS = 500 };

typedef struct listed_record {
    int id;
    const warplog_site *site;
    uint32_t file, lane;
    sample_origin origin;
} listed_record;

static listed_record list[MAX_RECORDS], sorted[MAX_RECORDS];
static int listed;

// Nearly all groups have one record, and some come so late that their times are below zero.
static bool are_lone;

// Each byte position has its own habit, so that every form of column and plane turns up.
static warplog_value value_of(int id, const warplog_site *site, uint32_t index,
                              unsigned char *bytes) {
    const warplog_field *field = &site->fields[index];
    uint64_t seed = (uint64_t)id * 8 + index;
    warplog_value value = {field, bytes, field->rank ? field->extent[0] : 1, 0};
    if (!value.count) value.count = random_below(&seed, 9);
    value.true_count = value.count;
    if (warplog_field_has_run_time_count(field) && id % 7 == 0) value.true_count += 1ull << 40;
    for (size_t i = 0; i < value.count * warplog_field_step_bytes(field); ++i) {
        uint64_t habits[] = {random_below(&seed, 256), 7, random_below(&seed, 5), (uint64_t)id / 64,
                             0};
        bytes[i] = (unsigned char)habits[(i + index) % 5];
    }
    if (index == 0) memcpy(bytes, &id, sizeof id);
    return value;
}

static void add_random_group(sample_log *log, uint32_t file, int64_t time_ns, uint64_t *seed) {
    static unsigned char bytes[32 * MAX_FIELDS][MAX_VALUE_BYTES];
    warplog_value values[32 * MAX_FIELDS];
    const warplog_site *site = &sites[random_below(seed, 16) / 7];
    sample_origin origin = {.time_ns = time_ns + (int64_t)random_below(seed, 3000),
                            .device = (int32_t)random_below(seed, 3) - 1,
                            .lanes = 1,
                            .block = {(uint32_t)random_below(seed, 5)}};
    if (origin.device != WARPLOG_HOST) {
        uint32_t masks[] = {UINT32_MAX, (uint32_t)random_below(seed, UINT32_MAX) + 1, 1u << 31};
        origin.lanes = masks[random_below(seed, 3)];
        if (are_lone && (site != sites + 1 || listed % 50)) origin.lanes = 1u << listed / 9000;
        origin.launch = (1ull << 40) + random_below(seed, 4);
        origin.block[1] = (uint32_t)random_below(seed, 3);
        origin.block[2] = (uint32_t)random_below(seed, 2);
        origin.warp = (uint32_t)random_below(seed, 4);
        origin.grid[0] = 5, origin.grid[1] = 3, origin.shape[0] = 10, origin.shape[1] = 3;
    }
    if (are_lone && listed % 16 == 0) origin.time_ns -= 30000;
    size_t count = 0;
    for (uint32_t lane = 0; lane < 32; ++lane) {
        if (!(origin.lanes >> lane & 1)) continue;
        for (uint32_t i = 0; i < site->field_count; ++i, ++count)
            values[count] = value_of(listed, site, i, bytes[count]);
        list[listed] = (listed_record){listed, site, file, lane, origin};
        list[listed++].origin.time_ns += file * LATER_NS;
    }
    sample_add(log, site, origin, values);
}

static int compare_records(const void *a, const void *b) {
    const listed_record *left = a, *right = b;
    if (left->origin.time_ns != right->origin.time_ns)
        return left->origin.time_ns < right->origin.time_ns ? -1 : 1;
    return left->id - right->id;
}

static warplog_reader *write_logs(uint64_t seed, int records, uint64_t groups_a_chunk) {
    const char *paths[FILES] = {"0.wlog", "1.wlog"};
    listed = 0;
    for (uint32_t file = 0; file < FILES; ++file) {
        wlog_identity identity = {file + 1, 9, 1000 + file * LATER_NS, file + 4, 77};
        sample_log *log = sample_open(paths[file], &identity, 0);
        for (int64_t time_ns = -100; listed < records * ((int)file + 1) / FILES; ++time_ns) {
            add_random_group(log, file, time_ns, &seed);
            if (!random_below(&seed, groups_a_chunk)) sample_settle(log);
        }
        sample_close(log);
    }
    memcpy(sorted, list, sizeof list);
    qsort(sorted, (size_t)listed, sizeof *sorted, compare_records);
    warplog_reader *reader;
    assert_int_equal(warplog_reader_open(paths, FILES, &reader), WARPLOG_OK);
    return reader;
}

static int id_of(const warplog_record *record) {
    return *(const int *)warplog_record_find(record, "id").data;
}

static bool is_as_listed(const warplog_record *record) {
    const listed_record *expected = &list[id_of(record)];
    const sample_origin *origin = &expected->origin;
    const warplog_group *group = record->group;
    uint32_t thread[3], linear = origin->warp * 32 + expected->lane;
    warplog_record_thread(record, thread);
    bool same = !strcmp(record->batch->site->event, expected->site->event) &&
                record->batch->file->rank == expected->file + 4 &&
                record->batch->device == origin->device && record->lane == expected->lane &&
                group->time_ns == origin->time_ns && group->launch == origin->launch &&
                group->block_x == origin->block[0] && group->block_y == origin->block[1] &&
                group->block_z == origin->block[2] && thread[0] == linear % 10 &&
                thread[1] == linear / 10 % 3 && thread[2] == linear / 30;
    for (uint32_t i = 0; i < expected->site->field_count; ++i) {
        unsigned char bytes[MAX_VALUE_BYTES];
        warplog_value wanted = value_of(expected->id, expected->site, i, bytes);
        warplog_value got = warplog_record_value(record, i);
        same = same && got.count == wanted.count && got.true_count == wanted.true_count &&
               (uintptr_t)got.data % got.field->type->align_bytes == 0 &&
               !memcmp(got.data, bytes, got.count * warplog_field_step_bytes(got.field));
    }
    return same;
}

static bool within(warplog_range range, int64_t number) {
    return !range.set || (number >= range.first && number <= range.last);
}

static int divisor;
static _Atomic int times_seen[MAX_RECORDS];

static bool matches(const warplog_query *query, const listed_record *record) {
    const sample_origin *origin = &record->origin;
    bool on_host = origin->device == WARPLOG_HOST;
    return (!query->events || record->site != &sites[2]) && record->site->level >= query->level &&
           within(query->rank, record->file + 4) && within(query->time_ns, origin->time_ns) &&
           !(on_host && (query->block.set || query->launch.set)) &&
           within(query->block, origin->block[0] + 5 * origin->block[1] + 15 * origin->block[2]) &&
           within(query->launch, (int64_t)origin->launch) &&
           within(query->thread, on_host ? origin->block[0] : origin->warp * 32 + record->lane) &&
           (!query->filter || record->id % divisor == 0);
}

static void filter_on_id(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    (void)context;
    (void)site;
    plan->filter_fields = 1;
}

static void keep_multiples(void *context, unsigned worker, const warplog_batch *batch,
                           uint8_t *keep) {
    (void)context;
    (void)worker;
    const int *ids = batch->columns[0].data;
    for (uint32_t row = 0; row < batch->rows; ++row)
        keep[row] &= ids[row] % divisor == 0 && !batch->columns[1].data;
}

static bool count_seen(void *context, unsigned worker, const warplog_batch *batch) {
    (void)context;
    for (uint32_t row = 0; row < batch->rows; ++row) {
        warplog_record record = warplog_batch_record(batch, row);
        times_seen[id_of(&record)] += is_as_listed(&record) && worker < 3 ? 1 : 100;
    }
    return true;
}

static void check_scan(warplog_reader *reader, const warplog_query *query) {
    for (int i = 0; i < listed; ++i) times_seen[i] = 0;
    assert_int_equal(warplog_reader_scan(reader, query, 3, count_seen, NULL), WARPLOG_OK);
    for (int i = 0; i < listed; ++i) assert_int_equal(times_seen[i], matches(query, &list[i]));
}

static void expect_next(const warplog_query *query, int *at, const warplog_record *record) {
    while (*at < listed && !matches(query, &sorted[*at])) *at += 1;
    assert_true(*at < listed);
    assert_int_equal(id_of(record), sorted[(*at)++].id);
    assert_true(is_as_listed(record));
}

// Takes single records and groups by turns.
static void check_cursor(warplog_reader *reader, const warplog_query *query, uint64_t *seed) {
    int at = query->tail ? listed : 0;
    for (uint64_t found = 0; at > 0 && found < query->tail;) found += matches(query, &sorted[--at]);
    warplog_cursor *cursor = open_cursor(reader, query);
    while (!warplog_cursor_ended(cursor)) {
        warplog_record record;
        if (random_below(seed, 50)) {
            if (!warplog_cursor_next(cursor, &record)) continue;
            expect_next(query, &at, &record);
            warplog_record found = warplog_batch_record(record.batch, record.row);
            assert_true(found.group->order == record.group->order && found.lane == record.lane);
            continue;
        }
        const warplog_group *const *groups;
        size_t count = warplog_cursor_next_groups(cursor, random_below(seed, 2000), &groups);
        for (size_t i = 0; i < count; ++i) {
            record = (warplog_record){groups[i]->batch, groups[i], groups[i]->first_row, 0};
            for (; record.lane < 32; ++record.lane) {
                if (!(groups[i]->lanes >> record.lane & 1)) continue;
                expect_next(query, &at, &record);
                record.row += 1;
            }
        }
    }
    assert_int_equal(warplog_cursor_status(cursor), WARPLOG_OK);
    for (; at < listed; ++at) assert_false(matches(query, &sorted[at]));
    warplog_cursor_close(cursor);
}

static warplog_range random_range(uint64_t *seed, int64_t lowest, uint64_t span) {
    int64_t first = lowest + (int64_t)random_below(seed, span);
    return (warplog_range){!random_below(seed, 4), first,
                           first + (int64_t)random_below(seed, span)};
}

static warplog_query random_query(uint64_t *seed) {
    warplog_query query = {.plan = filter_on_id};
    query.events = random_below(seed, 3) ? NULL : "none,a.*";
    query.threads = (unsigned)random_below(seed, 4);
    query.level = (uint32_t)random_below(seed, 4);
    query.block = random_range(seed, 0, 30);
    query.thread = random_range(seed, 0, 70);
    query.launch = random_range(seed, INT64_C(1) << 40, 4);
    query.rank = random_range(seed, 4, 2);
    query.time_ns = random_range(seed, -100, 4000);
    query.filter = random_below(seed, 2) ? keep_multiples : NULL;
    query.tail = random_below(seed, 2) * random_below(seed, 3000);
    divisor = random_below(seed, 2) ? 2 : 97;
    return query;
}

static void check_log(uint64_t seed, int records, uint64_t groups_a_chunk, int queries) {
    warplog_reader *reader = write_logs(seed, records, groups_a_chunk);
    assert_int_equal(warplog_reader_totals(reader).records, listed);
    assert_int_equal(warplog_reader_site_count(reader), 3);
    warplog_query query = {0};
    for (int i = 0; i < queries; ++i, query = random_query(&seed)) {
        check_scan(reader, &query);
        check_cursor(reader, &query, &seed);
    }
    assert_true(warplog_reader_is_whole(reader));
    warplog_reader_close(reader);
    are_lone = false;
}

static void small_chunks_read_back(void **state) {
    (void)state;
    check_log(1, 6000, 3, 60);
}

static void middling_chunks_read_back(void **state) {
    (void)state;
    check_log(2, 20000, 100, 30);
}

static void full_chunks_read_back(void **state) {
    (void)state;
    check_log(3, MAX_RECORDS - 64, UINT32_MAX, 6);
}

static void lone_records_read_back(void **state) {
    (void)state;
    are_lone = true;
    check_log(4, MAX_RECORDS - 64, UINT32_MAX, 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(small_chunks_read_back), scratch_test(middling_chunks_read_back),
        scratch_test(full_chunks_read_back), scratch_test(lone_records_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
