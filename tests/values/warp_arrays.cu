// The lanes of a warp help to copy each other's arrays. Each must still read back as its own lane
// had it, wherever it lies, however long it is, and whichever lanes take part.
#include <warplog/reader.h>
#include <warplog/warplog.h>

#include <support/shell.h>
#include <vector>

constexpr unsigned BLOCK = 128, THREADS = 8 * BLOCK;
constexpr unsigned NEAR_BYTES = 256, FAR_BYTES = 6000; // a warp's longest take several frames

enum memory { GLOBAL, SHARED, LOCAL, ANY_OF_THOSE };

struct trial {
    memory where;
    unsigned most_bytes, one_lane_in;
    bool aligned;
};

static __host__ __device__ unsigned scramble(unsigned a, unsigned b) {
    unsigned mixed = (a * 0x9e3779b1u + b) * 0x21f0aaadu;
    return (mixed ^ mixed >> 15) * 0x735a2d97u >> 8;
}

static __host__ __device__ bool takes_part(trial given, unsigned i) {
    return scramble(i, ~0u) % given.one_lane_in == 0;
}

static __host__ __device__ unsigned length_of(trial given, unsigned i, unsigned field) {
    return i % 11 == field ? 0 : scramble(i, ~1u - field) % (given.most_bytes - 3);
}

static __host__ __device__ unsigned start_of(trial given, unsigned i) {
    return given.aligned ? 0 : i % 4;
}

static __global__ void log_arrays(trial given, unsigned char *in_global) {
    __shared__ __align__(4) unsigned char in_shared[BLOCK][NEAR_BYTES];
    __align__(4) unsigned char in_local[NEAR_BYTES];
    unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    if (!takes_part(given, i)) return;
    unsigned where = given.where == ANY_OF_THOSE ? i / 7 % ANY_OF_THOSE : given.where;
    unsigned char *own = where == GLOBAL   ? in_global + i * FAR_BYTES
                         : where == SHARED ? in_shared[threadIdx.x]
                                           : in_local;
    for (unsigned at = 0; at < given.most_bytes; ++at) own[at] = (unsigned char)scramble(i, at);
    const unsigned char *first = own + start_of(given, i);
    WARPLOG_INFO("arrays", i, WARPLOG_ARRAY(first, length_of(given, i, 0)),
                 WARPLOG_ARRAY(own, length_of(given, i, 1)));
    for (unsigned at = 0; at < given.most_bytes; ++at) ((volatile unsigned char *)own)[at] = 0;
}

static void assert_bytes(warplog_value value, unsigned i, unsigned start, unsigned length) {
    assert_int_equal(value.count, length);
    assert_int_equal(value.true_count, length);
    unsigned wrong = 0;
    for (unsigned at = 0; at < length; ++at)
        wrong += ((const unsigned char *)value.data)[at] != (unsigned char)scramble(i, start + at);
    assert_int_equal(wrong, 0);
}

static void check_trials(const std::vector<trial> &trials) {
    const char *path = "run.wlog";
    warplog_options options = {};
    options.out = path;
    unsigned char *in_global;
    assert_int_equal(cudaMalloc(&in_global, THREADS * FAR_BYTES), cudaSuccess);
    assert_int_equal(warplog_open(&options), WARPLOG_OK);
    for (trial given : trials) log_arrays<<<THREADS / BLOCK, BLOCK>>>(given, in_global);
    assert_int_equal(warplog_close(), WARPLOG_OK);
    cudaFree(in_global);

    warplog_reader *reader;
    warplog_cursor *cursor;
    warplog_record record;
    assert_int_equal(warplog_reader_open(&path, 1, &reader), WARPLOG_OK);
    assert_true(warplog_reader_is_whole(reader));
    assert_int_equal(warplog_cursor_open(reader, nullptr, &cursor), WARPLOG_OK);
    for (trial given : trials) {
        std::vector<bool> awaited(THREADS);
        unsigned left = 0;
        for (unsigned i = 0; i < THREADS; ++i) left += awaited[i] = takes_part(given, i);
        for (; left; --left) {
            assert_true(warplog_cursor_next(cursor, &record));
            unsigned i = *(const unsigned *)warplog_record_value(&record, 0).data;
            assert_true(i < THREADS && awaited[i]);
            awaited[i] = false;
            assert_bytes(warplog_record_value(&record, 1), i, start_of(given, i),
                         length_of(given, i, 0));
            assert_bytes(warplog_record_value(&record, 2), i, 0, length_of(given, i, 1));
        }
    }
    assert_false(warplog_cursor_next(cursor, &record));
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
}

static void each_lane_logs_its_own_array(void **) {
    std::vector<trial> trials;
    for (unsigned one_lane_in : {1, 2, 16}) {
        for (bool aligned : {true, false}) {
            for (memory where : {GLOBAL, SHARED, LOCAL, ANY_OF_THOSE})
                for (unsigned most_bytes : {20u, 80u, NEAR_BYTES})
                    trials.push_back({where, most_bytes, one_lane_in, aligned});
            trials.push_back({GLOBAL, FAR_BYTES, one_lane_in, aligned});
        }
    }
    check_trials(trials);
}

struct table {
    unsigned length;
    unsigned char bytes[NEAR_BYTES];
};
static __constant__ table in_constant;

static __device__ __noinline__ void log_table(const table *given) {
    WARPLOG_INFO("table", WARPLOG_ARRAY(given->bytes, given->length));
}

static __global__ void log_tables(const __grid_constant__ table given) {
    log_table(&given);
    WARPLOG_INFO("table", WARPLOG_ARRAY(in_constant.bytes, in_constant.length));
}

static void arrays_may_lie_in_parameters_and_constant_memory(void **) {
    const char *path = "run.wlog";
    warplog_options options = {};
    options.out = path;
    table given = {NEAR_BYTES - 1, {}};
    for (unsigned at = 0; at < NEAR_BYTES; ++at) given.bytes[at] = (unsigned char)scramble(0, at);
    assert_int_equal(cudaMemcpyToSymbol(in_constant, &given, sizeof given), cudaSuccess);
    assert_int_equal(warplog_open(&options), WARPLOG_OK);
    log_tables<<<1, BLOCK>>>(given);
    assert_int_equal(warplog_close(), WARPLOG_OK);

    warplog_reader *reader;
    warplog_cursor *cursor;
    unsigned count = 0;
    assert_int_equal(warplog_reader_open(&path, 1, &reader), WARPLOG_OK);
    assert_int_equal(warplog_cursor_open(reader, nullptr, &cursor), WARPLOG_OK);
    for (warplog_record record; warplog_cursor_next(cursor, &record); ++count)
        assert_bytes(warplog_record_value(&record, 0), 0, 0, given.length);
    assert_int_equal(count, 2 * BLOCK);
    warplog_cursor_close(cursor);
    warplog_reader_close(reader);
}

int main() {
    const CMUnitTest tests[] = {scratch_test(each_lane_logs_its_own_array),
                                scratch_test(arrays_may_lie_in_parameters_and_constant_memory)};
    return has_gpu() ? cmocka_run_group_tests(tests, nullptr, nullptr) : EXIT_SKIPPED;
}
