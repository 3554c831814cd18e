// The speed of storing and reading records of an int and two random floats, against zstd
// on the same frames. Usage: bench_format [--json] [warps] [lanes]
#include <fcntl.h>
#include <format/sample_log.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <support/table.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <warplog/arrow.h>
#include <warplog/export.h>
#include <zstd.h>

// A collector's round takes a run of frames from each shard, and warps reach a shard out of turn.
enum { SHARDS = 128, ROUND_BYTES = 32 << 20, OUT_OF_TURN = 16, TICK_NS = 32, TRIES = 3 };
enum { MAX_BUILDERS = 8, FIRST_FIELD_COLUMN = 11, FPRINTF_LINES = 1 << 20 };

typedef struct workload {
    uint32_t lanes;
    size_t frame_bytes, frames, rounds;
    unsigned char *round;
    uint64_t round_sum; // of the bits of its values
} workload;

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double cpu_seconds(void) {
    return seconds_on(CLOCK_PROCESS_CPUTIME_ID);
}

static uint32_t fill_frame(warplog_frame_header *frame, uint32_t lanes, uint32_t warp,
                           uint32_t turn) {
    *frame = (warplog_frame_header){.lanes = UINT32_MAX >> (32 - lanes),
                                    .time_low = (turn + (sample_random(warp, 0) < 0.5f)) * TICK_NS,
                                    .launch_low = 1,
                                    .launch_grid_y = 1 << 16,
                                    .block_x = warp / 8,
                                    .grid_x = 1 << 16,
                                    .shape_warp = 255 | warp % 8 << 20};
    uint32_t *words = (uint32_t *)(frame + 1);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
        words[lane] = warp * 32 + lane;
        for (int field = 0; field < 2; ++field) {
            float value = sample_random(words[lane], field);
            memcpy(&words[(1 + field) * lanes + lane], &value, sizeof value);
        }
    }
    return 3 * lanes;
}

static workload make_workload(uint32_t lanes, uint64_t records) {
    workload work = {.lanes = lanes, .frame_bytes = warplog_frame_bytes(3 * lanes)};
    uint32_t run = (uint32_t)(ROUND_BYTES / SHARDS / work.frame_bytes / OUT_OF_TURN * OUT_OF_TURN);
    work.frames = (size_t)SHARDS * run;
    work.rounds = records / (work.frames * lanes) + 1;
    work.round = aligned_alloc(WARPLOG_FRAME_ALIGN_BYTES, ROUND_BYTES);
    table_require(work.round, "no memory");
    uint32_t turns[OUT_OF_TURN];
    for (uint32_t i = 0; i < work.frames; ++i) {
        uint32_t turn = i % run;
        for (uint32_t j = 0; i % OUT_OF_TURN == 0 && j < OUT_OF_TURN; ++j) {
            uint32_t other = (uint32_t)(sample_random(i + j, 1) * (float)(j + 1));
            turns[j] = turn + j;
            turns[j] = turns[other];
            turns[other] = turn + j;
        }
        warplog_frame_header *frame = (warplog_frame_header *)(work.round + i * work.frame_bytes);
        uint32_t words = fill_frame(frame, lanes, turns[i % OUT_OF_TURN] * SHARDS + i / run, turn);
        for (uint32_t j = 0; j < words; ++j) work.round_sum += ((const uint32_t *)(frame + 1))[j];
    }
    return work;
}

static double records_of(const workload *work) {
    return (double)(work->rounds * work->frames * work->lanes);
}

typedef struct storing {
    const workload *work;
    described_site *site;
    store *to;
} storing;

static void *build_rounds(void *argument) {
    const storing *job = argument;
    const workload *work = job->work;
    store_builder *builder = store_builder_create(job->to);
    table_require(builder, "no memory");
    for (size_t round = 0; round < work->rounds; ++round) {
        for (size_t i = 0; i < work->frames; ++i) {
            const warplog_frame_header *frame = (const void *)(work->round + i * work->frame_bytes);
            int64_t time_ns = (int64_t)round * 1000000 + frame->time_low;
            table_require(!store_builder_add(builder, job->site, 0, 0, time_ns, frame),
                          "cannot add");
        }
        table_require(!store_builder_flush(builder), "cannot flush");
    }
    store_builder_destroy(builder);
    return NULL;
}

// Each builder stores the whole workload. One is timed by its processor, and more by the wall.
static double time_storing(const workload *work, int fd, long builders) {
    clockid_t clock = builders > 1 ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
    storing job = {.work = work};
    table_require(!description_of_site(&sample_step_site, &job.site), "cannot describe the site");
    double best = 0;
    for (int i = 0; i < TRIES; ++i) {
        table_require(!ftruncate(fd, 0), "cannot empty the file");
        double start = seconds_on(clock);
        table_require(!store_open(dup(fd), "bench.wlog", &(wlog_identity){.log_id = 1}, 0, &job.to),
                      "cannot open the store");
        if (builders > 1) store_start_queue(job.to);
        pthread_t threads[MAX_BUILDERS];
        for (long j = 0; j < builders; ++j)
            table_require(!pthread_create(&threads[j], NULL, build_rounds, &job),
                          "cannot start a thread");
        for (long j = 0; j < builders; ++j) pthread_join(threads[j], NULL);
        table_require(!store_finish(job.to, 0, false, "closed"), "cannot finish");
        store_destroy(job.to);
        best = fmax(best, (double)builders * records_of(work) / (seconds_on(clock) - start));
    }
    free(job.site);
    return best;
}

static uint64_t sum_rows(const warplog_batch *batch, uint32_t first, uint32_t rows) {
    uint64_t sum = 0;
    for (int field = 0; field < 3; ++field) {
        const uint32_t *words = (const uint32_t *)batch->columns[field].data + first;
        for (size_t row = 0; row < rows; ++row) sum += words[row];
    }
    return sum;
}

static bool sum_batch(void *sum, unsigned worker, const warplog_batch *batch) {
    (void)worker;
    *(uint64_t *)sum += sum_rows(batch, 0, batch->rows);
    return true;
}

static uint64_t read_by_scan(warplog_reader *reader) {
    uint64_t sum = 0;
    table_require(!warplog_reader_scan(reader, NULL, 1, sum_batch, &sum), "cannot scan");
    return sum;
}

static uint64_t read_by_cursor(warplog_reader *reader) {
    uint64_t sum = 0;
    warplog_cursor *cursor;
    table_require(!warplog_cursor_open(reader, NULL, &cursor), "cannot open a cursor");
    for (warplog_record record; warplog_cursor_next(cursor, &record);)
        sum += sum_rows(record.batch, record.row, 1);
    warplog_cursor_close(cursor);
    return sum;
}

static uint64_t read_by_arrow(warplog_reader *reader) {
    uint64_t sum = 0;
    struct ArrowArrayStream stream;
    table_require(!warplog_arrow_export(reader, NULL, false, &stream), "cannot export");
    for (struct ArrowArray batch; !stream.get_next(&stream, &batch) && batch.release;
         batch.release(&batch)) {
        for (int field = 0; field < 3; ++field) {
            const uint32_t *words = batch.children[FIRST_FIELD_COLUMN + field]->buffers[1];
            for (int64_t row = 0; row < batch.length; ++row) sum += words[row];
        }
    }
    stream.release(&stream);
    return sum;
}

static double time_reading(const workload *work, int fd, uint64_t (*read_all)(warplog_reader *)) {
    char name[32];
    const char *path = name;
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    double best = 0;
    for (int i = 0; i < TRIES; ++i) {
        double start = cpu_seconds();
        warplog_reader *reader;
        table_require(!warplog_reader_open(&path, 1, &reader), "cannot open the log");
        table_require(read_all(reader) == work->round_sum * work->rounds, "the values differ");
        warplog_reader_close(reader);
        double rate = records_of(work) / (cpu_seconds() - start);
        if (rate > best) best = rate;
    }
    return best;
}

static bool count_lines(void *lines, const void *data, size_t bytes) {
    const char *at = data, *end = at + bytes;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); ++at) *(double *)lines += 1;
    return true;
}

static bool discard(void *context, const void *data, size_t bytes) {
    (void)context;
    return data && bytes;
}

// The first export is for checking, and is not timed.
static double time_csv(const workload *work, int fd) {
    char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    double best = 0, lines = 0;
    for (int i = 0; i <= TRIES; ++i) {
        double start = cpu_seconds();
        warplog_source *log;
        warplog_export_options options = {
            .format = WARPLOG_FORMAT_CSV, .context = &lines, .write = i ? discard : count_lines};
        table_require(!warplog_source_open(&(const char *){name}, 1, &(warplog_query){.threads = 1},
                                           NULL, &log) &&
                          !warplog_export(log, &options),
                      "cannot export");
        warplog_source_close(log);
        if (i) best = fmax(best, records_of(work) / (cpu_seconds() - start));
    }
    table_require(lines == records_of(work) + 1, "the CSV lacks lines");
    return best;
}

// The three values alone, with no time or origin. A float needs nine digits to read back.
static double time_fprintf(void) {
    FILE *sink = fopen("/dev/null", "w");
    table_require(sink, "cannot open /dev/null");
    double best = 0;
    for (int i = 0; i < TRIES; ++i) {
        double start = cpu_seconds();
        for (uint32_t line = 0; line < FPRINTF_LINES; ++line)
            fprintf(sink, "%u,%.9g,%.9g\n", line, sample_random(line, 0), sample_random(line, 1));
        best = fmax(best, FPRINTF_LINES / (cpu_seconds() - start));
    }
    fclose(sink);
    return best;
}

typedef struct figures {
    double store_rate, read_rate, bytes;
} figures;

// The frames as they are, through zstd at its fastest level that still codes bytes.
static figures measure_zstd(const workload *work) {
    size_t bytes = work->frames * work->frame_bytes, room = ZSTD_compressBound(bytes);
    unsigned char *stored = malloc(room), *plain = malloc(room);
    table_require(stored && plain, "no memory");
    double records = (double)(work->frames * work->lanes);
    figures best = {0};
    for (int i = 0; i < TRIES; ++i) {
        double start = cpu_seconds();
        size_t stored_bytes = ZSTD_compress(stored, room, work->round, bytes, 1);
        double middle = cpu_seconds();
        table_require(ZSTD_decompress(plain, bytes, stored, stored_bytes) == bytes, "zstd failed");
        double store_rate = records / (middle - start),
               read_rate = records / (cpu_seconds() - middle);
        if (store_rate > best.store_rate) best.store_rate = store_rate;
        if (read_rate > best.read_rate) best.read_rate = read_rate;
        best.bytes = (double)stored_bytes / records;
    }
    free(stored);
    free(plain);
    return best;
}

static void print_row(const char *what, const char *shape, const char *unit, double own,
                      double zstd) {
    char name[96];
    snprintf(name, sizeof name, "format: %s, %s", what, shape);
    bool is_size = !strcmp(unit, "B/record");
    double scale = is_size ? 1 : 1e-6;
    table_print(
        (table_row){name, unit, own * scale, zstd > 0 ? "zstd 1" : NULL, zstd * scale, 0, is_size});
}

static void measure(const char *shape, uint32_t lanes, uint64_t records) {
    workload work = make_workload(lanes, records);
    int fd = memfd_create("bench.wlog", MFD_CLOEXEC);
    table_require(fd >= 0, "cannot make a file in memory");
    long cores = sysconf(_SC_NPROCESSORS_ONLN),
         builders = cores < MAX_BUILDERS ? cores : MAX_BUILDERS;
    double shared_rate = time_storing(&work, fd, builders), rate = time_storing(&work, fd, 1);
    figures zstd = measure_zstd(&work);
    double bytes = (double)lseek(fd, 0, SEEK_END) / records_of(&work);
    char on_cores[48];
    snprintf(on_cores, sizeof on_cores, "store on %ld cores", builders);
    print_row("size", shape, "B/record", bytes, zstd.bytes);
    print_row("store on one core", shape, "M/s", rate, zstd.store_rate);
    print_row(on_cores, shape, "M/s", shared_rate, 0);
    print_row("scan", shape, "M/s", time_reading(&work, fd, read_by_scan), zstd.read_rate);
    print_row("cursor", shape, "M/s", time_reading(&work, fd, read_by_cursor), 0);
    print_row("Arrow stream", shape, "M/s", time_reading(&work, fd, read_by_arrow), 0);
    char name[64];
    snprintf(name, sizeof name, "format: CSV, %s", shape);
    table_print((table_row){name, "M/s", 1e-6 * time_csv(&work, fd), "fprintf of the values",
                            1e-6 * time_fprintf(), 0, false});
    close(fd);
    free(work.round);
}

int main(int argc, char **argv) {
    table_begin(argc, argv);
    if (table_wants("warps")) measure("32 lanes", 32, 20000000);
    if (table_wants("lanes")) measure("1 lane", 1, 4000000);
    return 0;
}
