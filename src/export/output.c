// Formats a cursor's records on several threads, and hands the bytes over in order.
#include "output.h"

#include <stdlib.h>

#include "base/threads.h"

enum { SHARE_ROWS = 2048, SHARES_A_THREAD = 32, GROUPS_A_THREAD = 4096, FLUSH_BYTES = 1 << 20 };

// The groups of one call of the cursor. Threads take shares of them, and write in the same order.
typedef struct export_round {
    export_job *job;
    workspace *spaces;
    const warplog_group *const *groups;
    size_t count, share, taken, written;
    warplog_group cut; // stands for the last group, unless its `rows` is 0
    pthread_mutex_t lock;
    pthread_cond_t turn;
} export_round;

bool free_workspace(workspace *space) {
    arena_free(&space->memory);
    bool has_memory = text_free(&space->out);
    has_memory &= text_free(&space->prefix);
    return text_free(&space->scratch) && has_memory;
}

warplog_text keep_text(warplog_source *log, arena *memory, warplog_text *text) {
    warplog_text kept = {.length = text->length};
    if (warplog_text_reserve(text, COPY_SLACK_BYTES))
        kept.data = arena_copy(memory, text->data, text->length + COPY_SLACK_BYTES);
    source_has(log, kept.data);
    text->length = 0;
    return kept;
}

bool export_text(export_job *job, warplog_text *text) {
    size_t length = text->length;
    text->length = 0;
    if (source_has(job->log, !text->failed) && length &&
        !job->options.write(job->options.context, text->data, length))
        source_check(job->log, warplog_fail(WARPLOG_IO_FAILED, "the export could not be written"));
    return !job->log->failure.status;
}

void export_warning(export_job *job, const char *format, ...) {
    warplog_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    put_arguments(&message, format, arguments);
    va_end(arguments);
    if (job->options.warn)
        job->options.warn(job->options.context, warplog_text_terminate(&message));
    source_has(job->log, text_free(&message));
}

void plan_chosen_fields(void *job, const warplog_log_site *site, warplog_site_plan *plan) {
    if (!(site->site->flags & WARPLOG_SITE_PRINTF))
        plan->fields = chosen_fields(((export_job *)job)->options.fields, site->site);
}

static void write_in_turn(export_round *work, workspace *space, size_t first, size_t end) {
    pthread_mutex_lock(&work->lock);
    while (work->written != first) pthread_cond_wait(&work->turn, &work->lock);
    pthread_mutex_unlock(&work->lock);
    space->out.failed |= space->prefix.failed || space->scratch.failed;
    if (work->job->finish) work->job->finish(work->job->context, &space->out);
    export_text(work->job, &space->out);
    pthread_mutex_lock(&work->lock);
    work->written = end;
    pthread_cond_broadcast(&work->turn);
    pthread_mutex_unlock(&work->lock);
}

static bool take_share(export_round *work, size_t *first, size_t *end) {
    pthread_mutex_lock(&work->lock);
    *first = work->taken;
    *end = work->taken = work->count - *first < work->share ? work->count : *first + work->share;
    pthread_mutex_unlock(&work->lock);
    return *end > *first;
}

static warplog_status format_shares(void *context, unsigned worker) {
    export_round *work = context;
    workspace *space = &work->spaces[worker];
    for (size_t first, end; take_share(work, &first, &end);)
        for (size_t i = first; i < end; ++i) {
            prefetch_records(work->groups, i, work->count);
            bool is_cut = work->cut.rows && i + 1 == work->count;
            work->job->format(work->job->context, space, is_cut ? &work->cut : work->groups[i]);
            if (i + 1 < end && space->out.length < FLUSH_BYTES) continue;
            write_in_turn(work, space, first, i + 1);
            first = i + 1;
        }
    return WARPLOG_OK;
}

static void apply_limit(export_job *to, export_round *work) {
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

void export_records(export_job *job, warplog_cursor *cursor) {
    unsigned threads = job->log->query.threads;
    workspace spaces[threads];
    thread_pool pool = {0};
    for (unsigned i = 0; i < threads; ++i) spaces[i] = (workspace){.memory.page_bytes = 1 << 16};
    while (!job->log->failure.status && (!job->is_limited || job->records_left)) {
        export_round work = {job, spaces, .lock = PTHREAD_MUTEX_INITIALIZER,
                             .turn = PTHREAD_COND_INITIALIZER};
        size_t rows = (size_t)SHARE_ROWS * SHARES_A_THREAD * threads;
        if (job->is_limited && job->records_left < rows) rows = job->records_left;
        work.count =
            cursor_next_groups(cursor, rows, (size_t)GROUPS_A_THREAD * threads, &work.groups);
        if (!work.count) break;
        if (job->is_limited) apply_limit(job, &work);
        if (job->prepare) job->prepare(job->context);
        // By the groups' mean size, since reading each one's would wait for its memory.
        work.share = work.count / (SHARES_A_THREAD * threads);
        if (work.share < SHARE_ROWS / 32) work.share = SHARE_ROWS / 32;
        // A round that is full by its groups has lone records, and each share waits for its turn.
        if (work.count == (size_t)GROUPS_A_THREAD * threads) work.share = GROUPS_A_THREAD / 8;
        size_t shares = (work.count - 1) / work.share + 1;
        if (!job->log->failure.status)
            thread_pool_run(&pool, shares < threads ? shares : threads, format_shares, &work);
    }
    thread_pool_end(&pool);
    for (unsigned i = 0; i < threads; ++i) free_workspace(&spaces[i]);
}

void export_all(export_job *job, site_planner *planner, void *context) {
    warplog_cursor *cursor = source_cursor(job->log, planner, context);
    export_records(job, cursor);
    source_close_cursor(job->log, cursor);
}
