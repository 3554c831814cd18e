// Builds frames from values, and hands them to a store.
#include "sample_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SITES = 4096, MAX_FRAME_WORDS = 1 << 16 };

struct sample_log {
    store *to;
    store_builder *builder;
    int program_fd;
    int64_t last_ns;
    uint32_t site_count;
    const warplog_site *sites[MAX_SITES];
    described_site *described[MAX_SITES];
    warplog_frame_header frame;
    uint32_t words[MAX_FRAME_WORDS];
};

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "sample log: %s (%s)\n", what, warplog_last_error());
    abort();
}

static int open_locked(const char *path, int lock) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    require(fd >= 0 && wlog_set_lock(fd, lock, true), "cannot open and lock the file");
    return fd;
}

sample_log *sample_open(const char *path, const wlog_identity *identity, uint64_t keep_bytes) {
    static uint64_t logs;
    wlog_identity own = {.log_id = 0x5eed0000 + ++logs,
                         .opened_unix_ns = INT64_C(1800000000000000000),
                         .pid = (uint32_t)getpid()};
    sample_log *log = calloc(1, sizeof *log);
    require(log, "no memory");
    unlink(path);
    log->program_fd = open_locked(path, WLOG_LOCK_PROGRAM);
    require(!store_open(open_locked(path, WLOG_LOCK_WRITER), path, identity ? identity : &own,
                        keep_bytes, &log->to),
            "cannot start");
    log->builder = store_builder_create(log->to);
    require(log->builder, "no memory");
    return log;
}

static uint32_t site_id_of(sample_log *log, const warplog_site *site) {
    for (uint32_t id = 0; id < log->site_count; ++id)
        if (log->sites[id] == site) return id;
    require(log->site_count < MAX_SITES, "too many sites");
    require(!description_of_site(site, &log->described[log->site_count]), "an unsound site");
    log->sites[log->site_count] = site;
    return log->site_count++;
}

static uint32_t or_else(uint32_t number, uint32_t fallback) {
    return number ? number : fallback;
}

void sample_add_words(sample_log *log, const warplog_site *site, sample_origin origin,
                      const void *words, size_t count) {
    require(count <= MAX_FRAME_WORDS, "the frame is too large");
    if (count) memmove(log->words, words, 4 * count);
    bool on_host = origin.device == WARPLOG_HOST;
    log->frame =
        (warplog_frame_header){.lanes = or_else(origin.lanes, 1), .block_x = origin.block[0]};
    if (!on_host) {
        log->frame.launch_low = (uint32_t)origin.launch;
        log->frame.launch_grid_y = (uint32_t)(origin.launch >> 32) | or_else(origin.grid[1], 1)
                                                                         << 16;
        log->frame.block_yz = origin.block[1] | origin.block[2] << 16;
        log->frame.grid_x = or_else(origin.grid[0], INT32_MAX);
        log->frame.shape_warp = (or_else(origin.shape[0], 256) - 1) |
                                (or_else(origin.shape[1], 1) - 1) << 10 | origin.warp << 20;
    }
    if (origin.time_ns > log->last_ns) log->last_ns = origin.time_ns;
    uint32_t id = site_id_of(log, site);
    require(!store_builder_add(log->builder, log->described[id], id, origin.device, origin.time_ns,
                               &log->frame),
            "cannot add a frame");
}

void sample_add(sample_log *log, const warplog_site *site, sample_origin origin,
                const warplog_value *values) {
    const described_site *described = log->described[site_id_of(log, site)];
    size_t lanes = (size_t)__builtin_popcount(or_else(origin.lanes, 1));
    size_t count = described->columns * lanes;
    require(count <= MAX_FRAME_WORDS, "the frame is too large");
    for (size_t i = 0; i < lanes * site->field_count; ++i) {
        const warplog_field *field = &site->fields[i % site->field_count];
        warplog_value value = values[i];
        if (!warplog_field_has_run_time_count(field) && !value.count)
            value.count = field->rank ? field->extent[0] : 1;
        size_t bytes = value.count * warplog_field_step_bytes(field);
        uint32_t columns[WARPLOG_COLUMN_FIELD_MAX_BYTES / 4] = {0};
        if (warplog_field_is_spilled(field)) {
            size_t words = (bytes + 3) / 4;
            require(count + words <= MAX_FRAME_WORDS, "the frame is too large");
            memset(log->words + count, 0, 4 * words);
            if (bytes) memcpy(log->words + count, value.data, bytes);
            count += words;
            columns[0] = (uint32_t)bytes;
            memcpy(columns + 1, value.true_count ? &value.true_count : &value.count, 8);
        } else {
            memcpy(columns, value.data, bytes);
        }
        uint32_t first = described->first_column[i % site->field_count];
        for (uint32_t j = 0; j < warplog_field_columns(field); ++j)
            log->words[(first + j) * lanes + i / site->field_count] = columns[j];
    }
    sample_add_words(log, site, origin, log->words, count);
}

void sample_note(sample_log *log, log_note note) {
    if (!note.name) note.name = "";
    if (!note.text) note.text = "";
    require(!store_add_note(log->to, &note), "cannot add a note");
}

void sample_settle(sample_log *log) {
    require(!store_builder_flush(log->builder) && !store_settle(log->to), "cannot settle");
}

void sample_keep_all(sample_log *log) {
    store_keep_all(log->to);
}

void sample_release_program(sample_log *log) {
    if (log->program_fd >= 0) close(log->program_fd);
    log->program_fd = -1;
}

void sample_abandon(sample_log *log) {
    sample_settle(log);
    sample_release_program(log);
    store_builder_destroy(log->builder);
    store_destroy(log->to);
    for (uint32_t id = 0; id < log->site_count; ++id) free(log->described[id]);
    free(log);
}

static void finish(sample_log *log, bool crashed, const char *ending) {
    require(!store_builder_flush(log->builder) &&
                !store_finish(log->to, log->last_ns + 1, crashed, ending),
            "cannot finish");
    sample_abandon(log);
}

void sample_close(sample_log *log) {
    finish(log, false, "closed");
}

void sample_crash(sample_log *log, const char *ending) {
    finish(log, true, ending);
}

static const warplog_type int_type = {"int", WARPLOG_KIND_SIGNED, 4, 4, 1, 0, NULL};
static const warplog_type float_type = {"float", WARPLOG_KIND_FLOAT, 4, 4, 1, 0, NULL};
static const warplog_field step_fields[] = {
    {"i", &int_type, 0, 0, {0}}, {"x", &float_type, 0, 0, {0}}, {"y", &float_type, 0, 0, {0}}};
const warplog_site sample_step_site = {"step", "step.cu", "",          5, WARPLOG_LEVEL_INFO,
                                       0,      3,         step_fields, ""};

float sample_random(uint64_t record, int field) {
    uint64_t mixed = (2 * record + (uint64_t)field + 1) * 0x9e3779b97f4a7c15ull;
    mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93ull;
    mixed = (mixed ^ mixed >> 29) * 0xd6e8feb86659fd93ull;
    return (float)(int32_t)(mixed >> 40) * 0x1p-24f;
}

void sample_add_steps(sample_log *log, uint64_t first, uint64_t count) {
    for (uint64_t i = first; i < first + count; i += 32) {
        size_t lanes = first + count - i < 32 ? first + count - i : 32;
        uint32_t words[3 * 32];
        for (size_t lane = 0; lane < lanes; ++lane) {
            float x = sample_random(i + lane, 0), y = sample_random(i + lane, 1);
            words[lane] = (uint32_t)(i + lane);
            memcpy(&words[lanes + lane], &x, sizeof x);
            memcpy(&words[2 * lanes + lane], &y, sizeof y);
        }
        sample_origin origin = {.time_ns = (int64_t)(i / 32 * 10),
                                .lanes = (uint32_t)((UINT64_C(1) << lanes) - 1),
                                .launch = 1,
                                .block = {(uint32_t)(i / 256)},
                                .warp = i / 32 % 8};
        sample_add_words(log, &sample_step_site, origin, words, 3 * lanes);
    }
}
