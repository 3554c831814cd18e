// The CPU back end's memory and records.
#include "cpu.h"

#include "base/traps.h"
#include "kernels/report.h"
#include "pages.h"

#include <stdlib.h>

bool cpu_is_traced(const op_record *about) {
    return is_traced(about);
}

void cpu_report(const op_record *about, const totals *found, bool knows_from) {
    HOLD_TRAPS;
    op_record record = *about;
    for (int slot = 0; slot <= record.input_count; ++slot) record_set_health(&record, found, slot);
    warplog_u64 sequence = ++*record.header.sequence;
    if (is_bad_record(&record, found))
        write_bad_record(&record, sequence, found, knows_from);
    else
        write_clean_op(&record.header, sequence, operands_of(&record), NULL);
}

// Its state is its mailbox.
static warplog_status cpu_open(warplog_context *context) {
    context->scalars = calloc(1, sizeof *context->scalars);
    context->state = calloc(1, sizeof(double));
    if (context->scalars && context->state) return warplog_detail_open_queue(&context->queue);
    return warplog_fail(WARPLOG_NO_MEMORY, "no room for a context");
}

static void cpu_close(warplog_context *context) {
    free(context->scalars);
    free(context->state);
}

static warplog_status cpu_enter(warplog_context *context, const char *op, bool waits) {
    (void)context;
    (void)op;
    (void)waits;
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
    *mailbox = context->state;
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
                             .prefix_sums = cpu_prefix_sums,
                             .spmv = cpu_spmv,
                             .cg = cpu_cg};
