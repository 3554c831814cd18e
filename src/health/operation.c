// The public call: checks a user's tensors, decides their roles, and puts them in the record's
// order.
#include "overwritten.h"
#include "scan.h"

#include "base/memory.h"

#include <stdlib.h>
#include <warplog/detail/operators.h>

#define REFUSE(header, ...) \
    (header_complain(header, WARPLOG_BAD_ARGUMENT, true, __VA_ARGS__), WARPLOG_BAD_ARGUMENT)

static warplog_status check_shape(const op_header *header, const warplog_tensor *tensor) {
    const char *name = tensor->name;
    if (tensor->rank < 0 || tensor->rank > WARPLOG_MAX_DIMENSIONS)
        return REFUSE(header, "%s has %d dimensions; the most is %d", name, tensor->rank,
                      WARPLOG_MAX_DIMENSIONS);
    warplog_index bytes = warplog_element_bytes(tensor->copy ? tensor->copy_type : tensor->type);
    for (int i = 0; i < tensor->rank; ++i) {
        warplog_dimension along = tensor->dimensions[i];
        if (along.extent < 0)
            return REFUSE(header, "dimension %d of %s has the extent %lld", i, name, along.extent);
        if (along.extent <= 1) continue;
        if (!product_fits(bytes, along.extent) || along.stride_bytes < -(warplog_index)MAX_BYTES ||
            !product_fits(llabs(along.stride_bytes), along.extent))
            return REFUSE(header,
                          "%s is too large: dimension %d, of %lld elements %lld bytes apart, "
                          "overflows the address space",
                          name, i, along.extent, along.stride_bytes);
        bytes *= along.extent;
    }
    return WARPLOG_OK;
}

static warplog_status check_reach(const op_header *header, const op_queue *queue,
                                  const warplog_tensor *tensor) {
    const void *values = tensor->copy ? tensor->copy : tensor->data;
    const char *name = tensor->name;
    if (!values) return REFUSE(header, "the data of %s is NULL", name);
    int device = queue->device;
    warplog_space space = tensor->space ? tensor->space : locate_memory(values, &device);
    if (space == WARPLOG_SPACE_HOST && queue->is_on_gpu)
        return REFUSE(header, "%s is in host memory, so give WARPLOG_ON_CPU for the stream", name);
    if (space == WARPLOG_SPACE_DEVICE && !queue->is_on_gpu)
        return REFUSE(header, "%s is in device memory, so give its stream", name);
    if (space == WARPLOG_SPACE_DEVICE && device != queue->device)
        return REFUSE(header, "%s is on GPU %d, but GPU %d is current", name, device,
                      queue->device);
    return WARPLOG_OK;
}

static warplog_status check_tensor(const op_header *header, const op_queue *queue,
                                   warplog_tensor *tensor) {
    if (!tensor->name) tensor->name = "";
    warplog_element last =
        is_element_type(tensor->type) && tensor->copy ? tensor->copy_type : tensor->type;
    if (!is_element_type(last))
        return REFUSE(header, "%s has the element type %u; " ELEMENT_TYPE_ADVICE, tensor->name,
                      last);
    if ((unsigned)tensor->role > WARPLOG_UPDATED)
        return REFUSE(header, "%s has the role %d, which is no warplog_role", tensor->name,
                      (int)tensor->role);
    if ((unsigned)tensor->space > WARPLOG_SPACE_SHARED)
        return REFUSE(header, "%s is not in memory; its space is %d", tensor->name,
                      (int)tensor->space);
    TRY(check_shape(header, tensor));
    return tensor_count(tensor) ? check_reach(header, queue, tensor) : WARPLOG_OK;
}

// The output is the first that the user says was changed.
static void put_in_order(checked_tensor *all, size_t count, const warplog_tensor **order) {
    size_t output = 0, placed = 1;
    while (output < count && !is_changed(&all[output].tensor)) output += 1;
    if (output == count) output = 0;
    order[0] = &all[output].tensor;
    for (size_t i = 0; i < count; ++i) {
        if (all[i].is_overwritten) all[i].tensor.role = WARPLOG_UPDATED;
        if (i != output && all[i].tensor.role == WARPLOG_READ) order[placed++] = &all[i].tensor;
    }
    for (size_t i = 0; i < count; ++i)
        if (i != output && all[i].tensor.role != WARPLOG_READ) order[placed++] = &all[i].tensor;
}

// `all` has room for the call's tensors, and then for two pointers to each.
static warplog_status check_and_scan(const warplog_operation_call *call, const op_header *header,
                                     op_queue *queue, checked_tensor *all) {
    checked_tensor **sorted = (checked_tensor **)(all + call->count);
    const warplog_tensor **order = (const warplog_tensor **)(sorted + call->count);
    for (size_t i = 0; i < call->count; ++i) {
        if (sized_copy(&all[i].tensor, sizeof all->tensor, BYTES_THROUGH(warplog_tensor, copy),
                       (const char *)call->tensors + i * call->tensor_size, "warplog_tensor"))
            return REFUSE(header, "%s", warplog_last_error());
        TRY(check_tensor(header, queue, &all[i].tensor));
        sorted[i] = &all[i];
    }
    find_overwritten(sorted, call->count);
    put_in_order(all, call->count, order);
    return warplog_detail_scan(queue, header, order, call->count, NULL);
}

static warplog_status check_call(const warplog_operation_call *call, const op_header *header) {
    if (call->flags & ~(warplog_u32)WARPLOG_OPERATION_ELEMENTWISE)
        return REFUSE(header, "the flags are %#x; they may be 0 or WARPLOG_OPERATION_ELEMENTWISE",
                      call->flags);
    if (call->count > WARPLOG_MAX_OPERANDS)
        return REFUSE(header, "there are %zu tensors; the most is %d", call->count,
                      WARPLOG_MAX_OPERANDS);
    if (!call->tensors) return REFUSE(header, "the tensors are NULL");
    if (call->tensor_size < BYTES_THROUGH(warplog_tensor, copy))
        return REFUSE(header, "tensor_size is %zu; set it to sizeof(warplog_tensor)",
                      call->tensor_size);
    return WARPLOG_OK;
}

warplog_status warplog_log_operation_at(const warplog_operation_call *given) {
    // A record has an output, so an operation with no operands gets an empty one.
    static const warplog_tensor nothing = {.type = WARPLOG_BYTES(1), .rank = 1};
    warplog_operation_call call;
    if (!given) return warplog_fail(WARPLOG_BAD_ARGUMENT, "an operation's call is NULL");
    TRY(sized_copy(&call, sizeof call, BYTES_THROUGH(warplog_operation_call, count), given,
                   "warplog_operation_call"));
    if (!warplog_operations_are_logged(call.stream)) return WARPLOG_OK;
    if (call.count == 0) {
        call.tensors = &nothing;
        call.tensor_size = sizeof nothing;
        call.count = 1;
    }
    op_header header;
    op_queue *queue;
    header_begin(&header, call.name, call.file, call.line);
    header.flags = call.flags;
    TRY(check_call(&call, &header));
    checked_tensor *all = malloc(call.count * (sizeof *all + 2 * sizeof(void *)));
    warplog_status status = all ? queue_lock(call.stream, &queue) : no_memory();
    if (status == WARPLOG_OK) {
        header_set_queue(&header, queue);
        status = check_and_scan(&call, &header, queue, all);
        queue_unlock(queue);
    }
    // The log must not look whole where a caller ignores the status.
    if (status != WARPLOG_OK && status != WARPLOG_BAD_ARGUMENT)
        header_complain(&header, status, true, "%s", warplog_last_error());
    free(all);
    return status;
}

warplog_status warplog_detail_log_and_wait(const warplog_operation_call *call) {
    int device = 0;
    void *left = NULL;
    locate_memory(call->tensors->data, &device);
    TRY(gpu_enter(device, &left));
    warplog_status status = warplog_log_operation_at(call);
    if (!status) status = gpu_wait(call->stream);
    gpu_leave(left);
    return status;
}
