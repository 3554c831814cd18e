// The fixture of the tests of operations, with its oracle and its reader of records.
#include "fixture.h"

#include <warplog/reader.h>

#include <float.h>

typedef struct kept {
    struct kept *next;
    void *host, *placed;
} kept;

static kept *all_kept;
static uint64_t random_state;

static void keep(void *host, void *placed) {
    kept *item = malloc(sizeof *item);
    if (!item) abort();
    *item = (kept){all_kept, host, placed};
    all_kept = item;
}

char *host_memory(size_t bytes) {
    keep(calloc(bytes + 1, 1), NULL);
    return all_kept->host;
}

memory place(char *host, size_t bytes) {
    keep(NULL, place_copy(host, bytes));
    return (memory){host, all_kept->placed};
}

memory place_floats(const float *values, size_t count) {
    size_t bytes = count * sizeof *values;
    return place(memcpy(host_memory(bytes), values, bytes), bytes);
}

int fixture_enter(void **state) {
    random_state = 20240229;
    return scratch_enter(state) || warplog_open(&(warplog_options){.out = "run.wlog"});
}

int fixture_leave(void **state) {
    warplog_close();
    while (all_kept) {
        kept *item = all_kept;
        all_kept = item->next;
        free(item->host);
        if (item->placed) free_placed(item->placed);
        free(item);
    }
    return scratch_leave(state);
}

void check_ok(warplog_status status, const char *file, int line) {
    if (status == WARPLOG_OK) return;
    print_error("%s\n", warplog_last_error());
    _fail(file, line);
}

uint64_t random_bits(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state ^ random_state >> 32) * 0xd6e8feb86659fd93u;
}

warplog_index random_below(warplog_index limit) {
    return (warplog_index)(random_bits() >> 16) % limit;
}

// ---- The oracle, by the formulas of docs/operations.md ----

static long double decode(uint64_t bits, int exponent_bits, int fraction_bits) {
    uint64_t fraction = bits & ((1ull << fraction_bits) - 1);
    int top = (1 << exponent_bits) - 1, exponent = (int)(bits >> fraction_bits) & top;
    long double size =
        exponent == top ? (fraction ? NAN : INFINITY)
        : exponent ? ldexpl(fraction | 1ull << fraction_bits, exponent - top / 2 - fraction_bits)
                   : ldexpl(fraction, 1 - top / 2 - fraction_bits);
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static uint32_t salt_of(warplog_index index) {
    uint32_t seed = (uint32_t)index * 0x9e3779b2u + 0x85ebca6bu;
    return ((seed * seed) ^ (seed >> 15)) | 1;
}

typedef struct long_sums {
    long double min, max, squares, weighted;
} long_sums;

static void add_float(warplog_operand *to, long_sums *sums, warplog_element type, const char *at,
                      warplog_index index) {
    uint64_t bits = 0;
    uint32_t salt = salt_of(index);
    memcpy(&bits, at, to->element_bytes);
    to->digest += (bits & 0xffffffff) * salt + (bits >> 32) * (uint32_t)(salt * 0x2c1b3c6du);
    long double value = type == WARPLOG_F64   ? decode(bits, 11, 52)
                        : type == WARPLOG_F32 ? decode(bits, 8, 23)
                        : type == WARPLOG_F16 ? decode(bits, 5, 10)
                                              : decode(bits, 8, 7);
    if (isnan(value) && !to->nan_count++) to->first_nan = index;
    if (isinf(value) && !to->inf_count++) to->first_inf = index;
    to->negative_inf_count += value == -INFINITY;
    if (!isfinite(value) && to->first_bad < 0) to->first_bad = index;
    if (!isfinite(value)) return;
    if (value < sums->min) sums->min = value;
    if (value > sums->max) sums->max = value;
    sums->squares += value * value;
    sums->weighted += value * (salt >> 31 ? -1 : 1) * (1 + (salt & 0x7fffff) * 0x1p-23L);
}

warplog_operand expected_operand(const warplog_tensor *tensor, memory within) {
    warplog_index bytes = warplog_element_bytes(tensor->type), count = 1, low = 0, high = 0;
    warplog_operand expected = {.first_bad = -1,
                                .first_nan = -1,
                                .first_inf = -1,
                                .element_bytes = (uint32_t)bytes,
                                .role = (unsigned char)tensor->role,
                                .rank = (unsigned short)tensor->rank};
    strncpy(expected.name, tensor->name, sizeof expected.name - 1);
    strncpy(expected.type, warplog_element_name(tensor->type), sizeof expected.type - 1);
    expected.rows = 1;
    expected.cols = tensor->rank > 1 ? tensor->dimensions[tensor->rank - 1].extent : 1;
    for (int i = 0; i < tensor->rank; ++i) count *= tensor->dimensions[i].extent;
    for (int i = 0; i < tensor->rank - (tensor->rank > 1); ++i)
        expected.rows *= tensor->dimensions[i].extent;

    const char *origin = within.host + ((const char *)tensor->data - within.placed);
    long_sums sums = {INFINITY, -INFINITY, 0, 0};
    for (warplog_index index = 0; index < count; ++index) {
        warplog_index offset = 0, rest = index;
        for (int i = tensor->rank - 1; i >= 0; --i) {
            offset += rest % tensor->dimensions[i].extent * tensor->dimensions[i].stride_bytes;
            rest /= tensor->dimensions[i].extent;
        }
        if (offset < low) low = offset;
        if (offset + bytes > high) high = offset + bytes;
        if (strchr(expected.type, 'f'))
            add_float(&expected, &sums, tensor->type, origin + offset, index);
        else
            for (warplog_index k = 0; k < bytes; ++k)
                expected.digest +=
                    (uint64_t)(unsigned char)origin[offset + k] * salt_of(index * bytes + k);
    }
    expected.address = (const char *)tensor->data + low;
    expected.bytes = (uint64_t)(high - low);
    expected.min = sums.min <= sums.max ? (double)sums.min : 0;
    expected.max = sums.min <= sums.max ? (double)sums.max : 0;
    expected.norm = (double)fminl(sqrtl(sums.squares), DBL_MAX);
    expected.weighted_sum = (double)fmaxl(fminl(sums.weighted, DBL_MAX), -DBL_MAX);
    return expected;
}

#define SAME(member)                                                                        \
    if (found->member != expected->member)                                                  \
    fail_msg("%s: " #member " is %Lg, not %Lg", expected->name, (long double)found->member, \
             (long double)expected->member)
#define NEAR(member, slack)                                                           \
    if (!(fabs(found->member - expected->member) <= (slack)*expected->norm + 1e-322)) \
    fail_msg("%s: " #member " is %.17g, not %.17g", expected->name, found->member, expected->member)

void assert_operand(const warplog_operand *found, const warplog_operand *expected) {
    assert_string_equal(found->name, expected->name);
    assert_string_equal(found->type, expected->type);
    assert_ptr_equal(found->address, expected->address);
    SAME(bytes);
    SAME(rows);
    SAME(cols);
    SAME(element_bytes);
    SAME(role);
    SAME(rank);
    SAME(nan_count);
    SAME(inf_count);
    SAME(negative_inf_count);
    SAME(first_bad);
    SAME(first_nan);
    SAME(first_inf);
    SAME(min);
    SAME(max);
    SAME(digest);
    NEAR(norm, expected->element_bytes == 2 ? 1e-6 : 1e-12);
    NEAR(weighted_sum, expected->element_bytes == 8 ? 1e-13 : 1e-5);
}

// ---- The log ----

static size_t copy_field(const warplog_record *record, const char *name, void *to) {
    warplog_value value = warplog_record_find(record, name);
    if (!value.field) return 0;
    assert_int_equal(value.count, value.true_count);
    if (value.count) memcpy(to, value.data, value.count * warplog_field_step_bytes(value.field));
    return value.count;
}

enum { MOST_PARTS = 128, PART_OPERANDS = 256 };

typedef struct logged_part {
    uint32_t context;
    uint64_t sequence;
    size_t count, dimension_count;
    warplog_operand operands[PART_OPERANDS];
    warplog_dimension dimensions[PART_OPERANDS * WARPLOG_MAX_DIMENSIONS];
    bool is_bad;
} logged_part;

static void take_part(const warplog_record *record, logged_part *parts) {
    uint32_t number = MOST_PARTS;
    copy_field(record, "part", &number);
    assert_true(number < MOST_PARTS && parts[number].count == 0);
    logged_part *part = &parts[number];
    copy_field(record, "context", &part->context);
    copy_field(record, "sequence", &part->sequence);
    part->count = copy_field(record, "others", part->operands);
    part->dimension_count = copy_field(record, "dimensions", part->dimensions);
    part->is_bad = false;
    for (size_t i = 0; i < part->count; ++i) part->is_bad |= part->operands[i].first_bad >= 0;
    assert_int_equal(record->batch->site->level,
                     part->is_bad ? WARPLOG_LEVEL_WARN : WARPLOG_LEVEL_INFO);
}

// Its parts must all have come before it.
static void take_op(const warplog_record *record, logged_part *parts, logged_op *op) {
    op->level = (int)record->batch->site->level;
    copy_field(record, "op", op->op);
    copy_field(record, "file", op->file);
    copy_field(record, "line", &op->line);
    copy_field(record, "context", &op->context);
    copy_field(record, "sequence", &op->sequence);
    copy_field(record, "stream", &op->stream);
    copy_field(record, "flags", &op->flags);
    copy_field(record, "index", &op->index);
    copy_field(record, "value", &op->value);
    copy_field(record, "operand_count", &op->operand_count);
    op->operands = (warplog_operand *)host_memory(op->operand_count * sizeof *op->operands);
    op->dimensions = (warplog_dimension *)host_memory(
        op->operand_count * sizeof(warplog_dimension[WARPLOG_MAX_DIMENSIONS]));
    op->count = copy_field(record, "output", op->operands);
    op->input_count = copy_field(record, "inputs", op->operands + op->count);
    op->count += op->input_count;
    op->count += copy_field(record, "others", op->operands + op->count);
    op->dimension_count = copy_field(record, "dimensions", op->dimensions);
    for (logged_part *part = parts; op->count < op->operand_count; ++part) {
        assert_true(part->count && part->context == op->context && part->sequence == op->sequence);
        memcpy(op->operands + op->count, part->operands, part->count * sizeof *op->operands);
        memcpy(op->dimensions + op->dimension_count, part->dimensions,
               part->dimension_count * sizeof *op->dimensions);
        op->count += part->count;
        op->dimension_count += part->dimension_count;
        op->bad_parts += part->is_bad;
        part->count = 0;
    }
    assert_int_equal(op->count, op->operand_count);
}

const logged_op *logged_ops(size_t count) {
    assert_ok(warplog_close());
    const char *path = "run.wlog";
    logged_op *ops = (logged_op *)host_memory(count * sizeof *ops);
    logged_part *parts = (logged_part *)host_memory(MOST_PARTS * sizeof *parts);
    size_t found = 0;
    warplog_reader *log;
    warplog_cursor *cursor;
    warplog_record record;
    assert_ok(warplog_reader_open(&path, 1, &log));
    assert_ok(warplog_cursor_open(log, &(warplog_query){.events = "op,op.operands"}, &cursor));
    while (warplog_cursor_next(cursor, &record)) {
        const warplog_site *site = record.batch->site;
        assert_true(site->flags & WARPLOG_SITE_FOR_CALLER && !site->file[0] && !site->line);
        if (strcmp(site->event, "op") != 0)
            take_part(&record, parts);
        else if (found++ < count)
            take_op(&record, parts, &ops[found - 1]);
    }
    warplog_cursor_close(cursor);
    assert_true(warplog_reader_is_whole(log));
    warplog_reader_close(log);
    assert_int_equal(found, count);
    return ops;
}
