#include "stream.h"

#include <pthread.h>
#include <stdlib.h>

enum { SLICE_ROWS = 2048, SLICES_A_THREAD = 32, FLUSH_BYTES = 1 << 20 };

// The groups of one call of the cursor. Threads take slices of them, and write in the same order.
typedef struct round {
    const stream *to;
    const warplog_group *const *groups;
    size_t count, taken, written;
    warplog_group cut; // stands for the last group, unless its `rows` is 0
    pthread_mutex_t lock;
    pthread_cond_t turn;
} round;

typedef struct worker {
    _Alignas(64) workspace space;
    round *work;
    pthread_t thread;
} worker;

void free_workspace(workspace *space) {
    free(space->out.data), free(space->prefix.data), free(space->scratch.data);
}

warplog_group narrow_group(const warplog_group *group, uint32_t lanes) {
    warplog_group part = *group;
    part.first_row += (uint32_t)__builtin_popcount(group->lanes & ((lanes & -lanes) - 1));
    part.lanes = lanes;
    part.rows = (uint16_t)__builtin_popcount(lanes);
    return part;
}

static void write_in_turn(round *work, warplog_text *out, size_t first, size_t end) {
    pthread_mutex_lock(&work->lock);
    while (work->written != first) pthread_cond_wait(&work->turn, &work->lock);
    pthread_mutex_unlock(&work->lock);
    if (work->to->ignores_errors)
        try_flush(out, work->to->fd);
    else
        flush(out, work->to->fd);
    pthread_mutex_lock(&work->lock);
    work->written = end;
    pthread_cond_broadcast(&work->turn);
    pthread_mutex_unlock(&work->lock);
}

static bool take_slice(round *work, size_t *first, size_t *end) {
    pthread_mutex_lock(&work->lock);
    *first = work->taken;
    for (size_t rows = 0; work->taken < work->count && rows < SLICE_ROWS;)
        rows += work->groups[work->taken++]->rows;
    *end = work->taken;
    pthread_mutex_unlock(&work->lock);
    return *end > *first;
}

// Groups that are neighbours in time lie far apart in memory.
static void prefetch_ahead(const round *work, size_t at) {
    enum { GROUPS_AHEAD = 4, MOST_COLUMNS = 8 };
    if (at + 2 * GROUPS_AHEAD >= work->count) return;
    __builtin_prefetch(work->groups[at + 2 * GROUPS_AHEAD]);
    __builtin_prefetch(&work->groups[at + 2 * GROUPS_AHEAD]->rows);
    const warplog_group *group = work->groups[at + GROUPS_AHEAD];
    for (uint32_t i = 0; i < group->batch->site->field_count && i < MOST_COLUMNS; ++i) {
        const warplog_column *column = &group->batch->columns[i];
        if (!column->data || column->field->rank) continue;
        const char *data = (const char *)column->data + group->first_row * column->step_bytes;
        for (size_t line = 0; line < 3 && line * 64 < group->rows * column->step_bytes; ++line)
            __builtin_prefetch(data + line * 64);
    }
}

static void *format_slices(void *argument) {
    worker *self = argument;
    round *work = self->work;
    for (size_t first, end; take_slice(work, &first, &end);)
        for (size_t i = first; i < end; ++i) {
            prefetch_ahead(work, i);
            bool is_cut = work->cut.rows && i + 1 == work->count;
            work->to->format(work->to->context, &self->space,
                             is_cut ? &work->cut : work->groups[i]);
            if (i + 1 < end && self->space.out.length < FLUSH_BYTES) continue;
            write_in_turn(work, &self->space.out, first, i + 1);
            first = i + 1;
        }
    return NULL;
}

static void apply_limit(stream *to, round *work) {
    for (size_t i = 0; i < work->count; ++i) {
        const warplog_group *group = work->groups[i];
        if (group->batch->site->flags & WARPLOG_SITE_NOTE) continue;
        if (group->rows < to->records_left) {
            to->records_left -= group->rows;
            continue;
        }
        uint32_t later = group->lanes;
        for (; to->records_left; --to->records_left) later &= later - 1;
        work->cut = narrow_group(group, group->lanes & ~later);
        work->count = i + 1;
    }
}

void stream_records(stream *to, warplog_cursor *cursor) {
    worker workers[to->threads];
    memset(workers, 0, sizeof workers);
    while (!to->limited || to->records_left) {
        round work = {
            .to = to, .lock = PTHREAD_MUTEX_INITIALIZER, .turn = PTHREAD_COND_INITIALIZER};
        size_t rows = (size_t)SLICE_ROWS * SLICES_A_THREAD * to->threads;
        if (to->limited && to->records_left < rows) rows = to->records_left;
        work.count = warplog_cursor_next_groups(cursor, rows, &work.groups);
        if (!work.count) break;
        if (to->limited) apply_limit(to, &work);
        if (to->prepare) to->prepare(to->context);
        for (unsigned i = 0; i < to->threads; ++i) workers[i].work = &work;
        unsigned running = 1;
        while (running < to->threads && running * (SLICE_ROWS / 32) < work.count &&
               pthread_create(&workers[running].thread, NULL, format_slices, &workers[running]) ==
                   0)
            running += 1;
        format_slices(&workers[0]);
        while (--running) pthread_join(workers[running].thread, NULL);
    }
    for (unsigned i = 0; i < to->threads; ++i) free_workspace(&workers[i].space);
}
