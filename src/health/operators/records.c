// Decides which of an operator's tensors are scanned, when and where, and writes its records.
#include <warplog/detail/operators.h>

#include <stdlib.h>

#include "base/memory.h"
#include "health/scan.h"

// Inputs of up to so many bytes cost no more to scan than a second scan costs to start.
enum { GPU_SMALL_BYTES = 2 << 20, CPU_SMALL_BYTES = 64 << 10 };
enum { FEW_TENSORS = 16, LAST_PLACE = 2 };

// Where a tensor goes in a record, from 0 to LAST_PLACE; or -1 if it is left out.
typedef int placer(const warplog_operator_call *call, const warplog_operator_tensor *each);

static bool is_output(const warplog_operator_tensor *each) {
    return each->tensor.role == WARPLOG_WRITTEN || each->tensor.role == WARPLOG_UPDATED;
}

static bool holds_floats(const warplog_operator_tensor *each) {
    return is_floating(each->tensor.copy ? each->tensor.copy_type : each->tensor.type);
}

static warplog_memory_state state_of(const warplog_operator_tensor *each) {
    return each->memory ? *each->memory : WARPLOG_MEMORY_UNKNOWN;
}

static bool may_overflow(warplog_element from, warplog_element to) {
    bool is_wide = to == WARPLOG_F32 || to == WARPLOG_BF16;
    return from != to && to != WARPLOG_F64 && (from == WARPLOG_F64 || !is_wide);
}

// ---- One record ----

typedef struct record_plan {
    const warplog_tensor **tensors;
    unsigned char *traits;
    warplog_u32 count;
    warplog_index input_bytes;
    bool needs_inputs; // to explain a bad output, even of an operator that only moves values
    void *stream;
} record_plan;

static void add_tensor(record_plan *plan, const warplog_operator_tensor *each, warplog_u32 flags) {
    bool is_unset = state_of(each) == WARPLOG_MEMORY_UNSET && each->tensor.role != WARPLOG_WRITTEN;
    bool is_in_flight = flags & WARPLOG_OPERATION_SENDS && !(flags & WARPLOG_OPERATION_BEFORE);
    plan->tensors[plan->count] = &each->tensor;
    plan->traits[plan->count++] = each->traits | (is_unset ? WARPLOG_TRAIT_UNSET : 0) |
                                  (is_in_flight ? WARPLOG_TRAIT_UNSEEN : 0);
    plan->stream = each->device < 0 ? WARPLOG_ON_CPU : each->stream;
    if (each->tensor.role != WARPLOG_READ) return;
    plan->input_bytes += tensor_count(&each->tensor) * warplog_element_bytes(each->tensor.type);
    plan->needs_inputs |= may_overflow(each->tensor.type, plan->tensors[0]->type) ||
                          (holds_floats(each) && state_of(each) != WARPLOG_MEMORY_SEEN);
}

static scan_pass first_pass(const record_plan *plan, warplog_u32 flags, bool is_on_gpu) {
    if (flags & (WARPLOG_OPERATION_BEFORE | WARPLOG_OPERATION_SENDS | WARPLOG_OPERATION_RETURNS))
        return SCAN_ONCE;
    if (flags & WARPLOG_OPERATION_MOVES && !plan->needs_inputs &&
        !(flags & (WARPLOG_OPERATION_GIVEN_NAN | WARPLOG_OPERATION_GIVEN_INF)))
        return SCAN_OUTPUTS;
    bool is_large = plan->input_bytes > (is_on_gpu ? GPU_SMALL_BYTES : CPU_SMALL_BYTES);
    return is_large && plan->count <= RECORD_OPERANDS ? SCAN_IF_CLEAN : SCAN_ONCE;
}

static warplog_status scan_on_queue(const warplog_operator_call *call, op_header *header,
                                    const record_plan *plan, bool *is_clean) {
    operator_header more = {.number = call->number, .call = call->call};
    more.module_length = keep_end(more.module, sizeof more.module, call->module);
    more.node_length = keep_end(more.node, sizeof more.node, call->node);
    more.within_length = keep_end(more.within, sizeof more.within, call->within);
    op_queue *queue;
    TRY(queue_lock(plan->stream, &queue));
    header_set_queue(header, queue);
    scan_job job = {.header = header,
                    .tensors = plan->tensors,
                    .count = plan->count,
                    .more = &more,
                    .traits = plan->traits,
                    .pass = first_pass(plan, header->flags, queue->is_on_gpu)};
    warplog_status status = queue_scan(queue, job);
    if (!status && job.pass == SCAN_IF_CLEAN) {
        job.pass = SCAN_IF_BAD;
        status = queue_scan(queue, job);
    }
    if (!status && is_clean) status = queue_was_clean(queue, is_clean);
    queue_unlock(queue);
    return status;
}

static warplog_status scan_on_device(const warplog_operator_call *call, op_header *header,
                                     int device, const record_plan *plan, bool *is_clean) {
    void *left = NULL;
    if (device >= 0) TRY(gpu_enter(device, &left));
    warplog_detail_mark_step(device, plan->stream);
    warplog_status status = scan_on_queue(call, header, plan, is_clean);
    gpu_leave(left);
    return status;
}

// Writes the record of the tensors on one device. Only the first tensor of place 0 stays there,
// since a record has one output, then its inputs, and then the rest.
static void record_device(const warplog_operator_call *call, warplog_u32 flags, int device,
                          placer *place_of, bool *is_clean) {
    const warplog_tensor *few_tensors[FEW_TENSORS];
    unsigned char few_traits[FEW_TENSORS];
    record_plan plan = {.tensors = few_tensors, .traits = few_traits};
    void *room = call->count > FEW_TENSORS ? malloc(call->count * (sizeof(void *) + 1)) : NULL;
    if (room) {
        plan.tensors = room;
        plan.traits = (unsigned char *)(plan.tensors + call->count);
    }
    bool has_room = room || call->count <= FEW_TENSORS;
    const warplog_operator_tensor *first = NULL, *end = call->tensors + call->count;
    for (int place = 0; has_room && place <= LAST_PLACE; ++place)
        for (const warplog_operator_tensor *each = call->tensors; each < end; ++each) {
            int own = each->device == device ? place_of(call, each) : -1;
            if (own == 0 && !first) first = each;
            if ((own == 0 && each != first ? LAST_PLACE : own) == place)
                add_tensor(&plan, each, flags);
        }
    op_header header;
    header_begin(&header, call->name, call->file, call->line);
    header.flags = flags | WARPLOG_OPERATION_OPERATOR;
    warplog_status status =
        has_room ? scan_on_device(call, &header, device, &plan, is_clean) : no_memory();
    if (status) header_complain(&header, status, true, "%s", warplog_last_error());
    free(room);
}

// Writes a record for each device that has a tensor of place 0.
static void record_devices(const warplog_operator_call *call, warplog_u32 flags, placer *place_of,
                           bool *is_clean) {
    bool done[256] = {false}; // PyTorch counts devices in a signed byte
    for (size_t i = 0; i < call->count; ++i) {
        int device = call->tensors[i].device;
        if (place_of(call, &call->tensors[i]) != 0 || done[(unsigned char)device]) continue;
        done[(unsigned char)device] = true;
        // What it read on its own device is in another record.
        bool is_apart = device != call->device && is_output(&call->tensors[i]);
        bool is_own_clean = true;
        record_device(call, flags | (is_apart ? WARPLOG_OPERATION_OPAQUE : 0), device, place_of,
                      is_clean ? &is_own_clean : NULL);
        if (is_clean) *is_clean &= is_own_clean;
    }
}

// ---- Before an operator ----

// A compiled region uses its inputs' memory again.
static bool is_read_before(const warplog_operator_call *call, const warplog_operator_tensor *each) {
    return each->device != call->device || call->flags & WARPLOG_OPERATION_COMPILED;
}

// What a tensor holds before it is updated is known only if its last writers are in the log.
static bool needs_look(const warplog_operator_call *call, const warplog_operator_tensor *each) {
    if (!holds_floats(each) || each->tensor.role == WARPLOG_WRITTEN) return false;
    if (each->tensor.role == WARPLOG_READ || call->flags & WARPLOG_OPERATION_COMPILED)
        return is_read_before(call, each);
    return state_of(each) == WARPLOG_MEMORY_UNKNOWN && !(call->flags & WARPLOG_OPERATION_SENDS);
}

static int place_all(const warplog_operator_call *call, const warplog_operator_tensor *each) {
    (void)call;
    (void)each;
    return 0;
}

// The tensors of a BEFORE record are all READ, so those after the first are its inputs.
void warplog_detail_operator_begin(warplog_operator_call *call) {
    warplog_operator_call before = *call;
    before.count = 0;
    for (size_t i = 0; i < call->count; ++i) before.count += needs_look(call, &call->tensors[i]);
    if (!before.count) return;
    warplog_operator_tensor *next = before.tensors = malloc(before.count * sizeof *next);
    call->flags |= next ? WARPLOG_OPERATION_HAS_BEFORE : WARPLOG_OPERATION_OPAQUE;
    if (!next) return;
    for (size_t i = 0; i < call->count; ++i) {
        if (!needs_look(call, &call->tensors[i])) continue;
        *next = call->tensors[i];
        next++->tensor.role = WARPLOG_READ;
    }
    warplog_u32 flags = (before.flags | WARPLOG_OPERATION_BEFORE) & ~WARPLOG_OPERATION_ELEMENTWISE;
    record_devices(&before, flags, place_all, NULL);
    free(before.tensors);
}

// ---- After it ----

static int place_after(const warplog_operator_call *call, const warplog_operator_tensor *each) {
    if (is_output(each)) return each->device == call->device || holds_floats(each) ? 0 : -1;
    if (is_read_before(call, each)) return -1;
    return call->flags & (WARPLOG_OPERATION_RETURNS | WARPLOG_OPERATION_SENDS) ? 0 : 1;
}

void warplog_detail_operator_end(const warplog_operator_call *call) {
    record_devices(call, call->flags, place_after, NULL);
    for (size_t i = 0; i < call->count; ++i) {
        const warplog_operator_tensor *each = &call->tensors[i];
        if (!each->memory) continue;
        if (call->flags & WARPLOG_OPERATION_SENDS)
            *each->memory = WARPLOG_MEMORY_UNKNOWN;
        else if (is_output(each) && each->fills_memory &&
                 (each->tensor.role == WARPLOG_WRITTEN || *each->memory != WARPLOG_MEMORY_UNSET))
            *each->memory =
                each->traits & WARPLOG_TRAIT_UNSET ? WARPLOG_MEMORY_UNSET : WARPLOG_MEMORY_SEEN;
    }
}

void warplog_detail_operator_look(const warplog_operator_call *call, bool *is_clean) {
    if (is_clean) *is_clean = true;
    record_devices(call, call->flags, place_all, is_clean);
}

void warplog_detail_operator_reshape(warplog_u64 number, const warplog_index *extents, int rank) {
    WHOLE_RECORD(WARPLOG_LEVEL_INFO, "op.shape", WARPLOG_AS(number, number),
                 WARPLOG_AS(shape, WARPLOG_ARRAY(extents, (unsigned char)rank)));
}
