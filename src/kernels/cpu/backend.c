// The CPU back end's memory, threads and records.
#include "cpu.h"

#include "kernels/report.h"
#include "pages.h"

#include <pthread.h>
#include <stdlib.h>

enum { CPU_MAX_PARTS = 64, PART_WORK = 1 << 16 };

typedef struct cpu_state {
    warplog_u64 sequence;
    totals held;
    bool is_holding;
    double mailbox;
} cpu_state;

// OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
static bool is_forked;

static void note_fork(void) {
    is_forked = true;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

void cpu_run(part_function *function, const void *job, warplog_index count, warplog_index work,
             part *found) {
    int parts = (int)smaller(smaller(work / PART_WORK, count), CPU_MAX_PARTS);
    totals_clear(&found->all);
    found->number = 0;
    if (parts < 2) {
        function(job, 0, count, found);
        return;
    }
    part each[CPU_MAX_PARTS];
#pragma omp parallel for schedule(dynamic) if (!is_forked)
    for (int i = 0; i < parts; ++i) {
        part own = {.all = found->all, .number = (unsigned)i};
        function(job, count * i / parts, count * (i + 1) / parts, &own);
        each[i] = own;
    }
    for (int i = 0; i < parts; ++i) totals_merge(&found->all, &each[i].all);
    warplog_u64 key = found->all.as.of[0].first_bad;
    if (key != NO_BAD_KEY) memcpy(found->from, each[bad_part(key)].from, sizeof found->from);
}

bool cpu_is_traced(const trace *about) {
    return trace_is_on(about);
}

warplog_u64 cpu_next_sequence(const warplog_context *context) {
    return ((const cpu_state *)context->state)->sequence + 1;
}

void cpu_report(warplog_context *context, const trace *about, part *found, int from_count) {
    cpu_state *state = context->state;
    if (about->flags & TRACE_RESUME) {
        if (!state->is_holding) return; // the log opened in the middle of the operation
        totals_merge(&found->all, &state->held);
    }
    state->is_holding = about->flags & TRACE_HOLD;
    if (state->is_holding) {
        state->held = found->all;
        return;
    }
    if (about->flags & TRACE_MIRROR) trace_mirror(&found->all);
    trace record = *about;
    for (int slot = 0; slot <= record.input_count; ++slot)
        trace_set_health(&record, &found->all, slot);
    trace_write(&record, record.input_count, ++state->sequence, &found->all, found->from,
                from_count);
}

static warplog_status cpu_open(warplog_context *context) {
    context->scalars = calloc(1, sizeof *context->scalars);
    context->state = calloc(1, sizeof(cpu_state));
    if (context->scalars && context->state) return WARPLOG_OK;
    return warplog_fail(WARPLOG_NO_MEMORY, "no room for a context");
}

static void cpu_close(warplog_context *context) {
    free(context->scalars);
    free(context->state);
}

static warplog_status cpu_enter(warplog_context *context, const char *op, bool waits) {
    (void)context, (void)op, (void)waits;
    return WARPLOG_OK;
}

static warplog_status cpu_wait(warplog_context *context) {
    (void)context;
    return WARPLOG_OK;
}

static bool cpu_is_capturing(warplog_context *context) {
    (void)context;
    return false;
}

static warplog_status cpu_copy(warplog_context *context, region to, region from, warplog_index rows,
                               warplog_index width_bytes) {
    (void)context;
    for (warplog_index row = 0; row < rows && width_bytes; ++row)
        memmove(to.data + row * to.pitch_bytes, from.data + row * from.pitch_bytes,
                (size_t)width_bytes);
    return WARPLOG_OK;
}

static warplog_status cpu_zero(warplog_context *context, region to, warplog_index rows,
                               warplog_index width_bytes) {
    (void)context;
    for (warplog_index row = 0; row < rows && width_bytes; ++row)
        memset(to.data + row * to.pitch_bytes, 0, (size_t)width_bytes);
    return WARPLOG_OK;
}

static warplog_status cpu_mailbox(warplog_context *context, void **mailbox) {
    *mailbox = &((cpu_state *)context->state)->mailbox;
    return WARPLOG_OK;
}

const backend cpu_backend = {.kind = WARPLOG_BACKEND_CPU,
                             .space = WARPLOG_SPACE_HOST,
                             .open = cpu_open,
                             .close = cpu_close,
                             .enter = cpu_enter,
                             .wait = cpu_wait,
                             .is_capturing = cpu_is_capturing,
                             .allocate = cpu_allocate,
                             .release = free,
                             .copy = cpu_copy,
                             .zero = cpu_zero,
                             .mailbox = cpu_mailbox,
                             .map = cpu_map,
                             .reduce = cpu_reduce,
                             .axis_sums = cpu_axis_sums,
                             .transpose = cpu_transpose,
                             .each = cpu_each,
                             .assemble = cpu_assemble,
                             .scan = cpu_scan,
                             .spmv = cpu_spmv,
                             .cg = cpu_cg};
