// The span, overlaps and reading order of strided tensors.
#include "tensor.h"

#include "tally.h"

#include <stdlib.h>

unsigned short keep_end(char *to, size_t room, const char *text) {
    if (!text) text = "";
    size_t length = strlen(text), cut = length < room ? 0 : length - (room - 1);
    memcpy(to, text + cut, length - cut + 1);
    if (cut) memset(to, '.', 3);
    return (unsigned short)(length - cut);
}

bool is_element_type(warplog_element type) {
    warplog_index bytes = warplog_element_bytes(type);
    return bytes &&
           (type == WARPLOG_BYTES(bytes) || strcmp(warplog_element_name(type), "raw") != 0);
}

warplog_index tensor_count(const warplog_tensor *tensor) {
    warplog_index count = 1;
    for (int i = 0; i < tensor->rank; ++i) count *= tensor->dimensions[i].extent;
    return count;
}

byte_span tensor_span(const warplog_tensor *tensor) {
    byte_span span = {(uintptr_t)tensor->data, (uintptr_t)tensor->data};
    if (!tensor->data || !tensor_count(tensor)) return span;
    span.end += (uintptr_t)warplog_element_bytes(tensor->type);
    for (int i = 0; i < tensor->rank; ++i) {
        warplog_index reach =
            (tensor->dimensions[i].extent - 1) * tensor->dimensions[i].stride_bytes;
        *(reach < 0 ? &span.start : &span.end) += (uintptr_t)reach;
    }
    return span;
}

void tensor_describe(const warplog_tensor *tensor, warplog_operand *to) {
    byte_span span = tensor_span(tensor);
    *to = (warplog_operand){.address = (const void *)span.start,
                            .bytes = span.end - span.start,
                            .rows = 1,
                            .cols = 1,
                            .element_bytes = (warplog_u32)warplog_element_bytes(tensor->type),
                            .role = (unsigned char)tensor->role,
                            .rank = (unsigned short)tensor->rank};
    for (int i = 0; i < tensor->rank; ++i)
        *(i > 0 && i == tensor->rank - 1 ? &to->cols : &to->rows) *= tensor->dimensions[i].extent;
    keep_end(to->name, sizeof to->name, tensor->name);
    keep_end(to->type, sizeof to->type,
             warplog_element_name(tensor->copy ? tensor->copy_type : tensor->type));
}

// Adds an axis whose stride is not negative to a list that is sorted by stride, with 0 last.
static void insert_axis(tensor_axis *axes, int *count, tensor_axis added) {
    int at = (*count)++;
    for (;
         at > 0 && (warplog_u64)axes[at - 1].stride_bytes - 1 > (warplog_u64)added.stride_bytes - 1;
         --at)
        axes[at] = axes[at - 1];
    axes[at] = added;
}

void tensor_lay_out(const warplog_tensor *tensor, tensor_layout *layout) {
    warplog_element type = tensor->copy ? tensor->copy_type : tensor->type;
    warplog_index bytes = warplog_element_bytes(type), count = tensor_count(tensor);
    warplog_index index_stride = is_floating(type) ? 1 : bytes;
    tensor_axis *axes = layout->axes;
    layout->data = tensor->copy ? tensor->copy : tensor->data;
    layout->first_index = 0;
    layout->type = is_floating(type) ? type : WARPLOG_BYTES(1);
    layout->rank = 1;
    axes[0] = (tensor_axis){count * index_stride, warplog_element_bytes(layout->type), 1};
    if (tensor->copy || count <= 1) return;

    int unjoined = 0;
    if (index_stride > 1) insert_axis(axes, &unjoined, (tensor_axis){bytes, 1, 1});
    for (int i = tensor->rank - 1; i >= 0; --i) {
        tensor_axis axis = {tensor->dimensions[i].extent, tensor->dimensions[i].stride_bytes,
                            index_stride};
        if (axis.extent == 1) continue;
        index_stride *= axis.extent;
        if (axis.stride_bytes < 0) {
            layout->data += (axis.extent - 1) * axis.stride_bytes;
            layout->first_index += (axis.extent - 1) * axis.index_stride;
            axis = (tensor_axis){axis.extent, -axis.stride_bytes, -axis.index_stride};
        }
        insert_axis(axes, &unjoined, axis);
    }
    for (int i = 1; i < unjoined; ++i) {
        tensor_axis *last = &axes[layout->rank - 1];
        if (axes[i].stride_bytes == last->extent * last->stride_bytes &&
            axes[i].index_stride == last->extent * last->index_stride)
            last->extent *= axes[i].extent;
        else
            axes[layout->rank++] = axes[i];
    }
}

// Two tensors share a byte if steps up from the lowest byte of one, and steps down from the highest
// of the other, can cover the distance between those two. Their axes are searched as one list.
typedef struct overlap_search {
    tensor_axis axes[2 * WARPLOG_MAX_DIMENSIONS];
    // Any distance up to `reach[0]` can be covered within elements, and none beyond `reach[i]`
    // without axis i or a later one.
    warplog_index reach[2 * WARPLOG_MAX_DIMENSIONS + 1];
    warplog_index steps_left;
} overlap_search;

static bool can_cover(overlap_search *search, int axis_count, warplog_index distance) {
    if (axis_count == 0) return distance <= search->reach[0];
    const tensor_axis *axis = &search->axes[axis_count - 1];
    warplog_index needed = distance - search->reach[axis_count - 1];
    for (warplog_index step = smaller(axis->extent - 1, distance / axis->stride_bytes);
         step >= 0 && step * axis->stride_bytes >= needed; --step)
        if (--search->steps_left < 0 ||
            can_cover(search, axis_count - 1, distance - step * axis->stride_bytes))
            return true;
    return false;
}

static warplog_index common_divisor(warplog_index a, warplog_index b) {
    return b ? common_divisor(b, a % b) : a;
}

bool tensors_overlap(const warplog_tensor *a, const warplog_tensor *b, warplog_index steps) {
    byte_span first = tensor_span(a), second = tensor_span(b);
    if (first.start == first.end || second.start == second.end || first.start >= second.end ||
        second.start >= first.end)
        return false;
    overlap_search search = {.steps_left = steps};
    int listed = 0, count = 0;
    for (int i = 0; i < a->rank + b->rank; ++i) {
        warplog_dimension along = i < a->rank ? a->dimensions[i] : b->dimensions[i - a->rank];
        if (along.extent > 1 && along.stride_bytes)
            insert_axis(search.axes, &listed,
                        (tensor_axis){along.extent, llabs(along.stride_bytes), 0});
    }
    search.reach[0] = warplog_element_bytes(a->type) + warplog_element_bytes(b->type) - 2;
    warplog_index divisor = 0;
    for (int i = 0; i < listed; ++i) {
        tensor_axis axis = search.axes[i];
        if (count && axis.stride_bytes == search.axes[count - 1].stride_bytes) {
            search.axes[count - 1].extent += axis.extent - 1;
        } else if (count || axis.stride_bytes > search.reach[0] + 1) {
            search.axes[count] = axis;
            search.reach[count + 1] = search.reach[count];
            count += 1;
            divisor = common_divisor(divisor, axis.stride_bytes);
        }
        search.reach[count] += (axis.extent - 1) * axis.stride_bytes;
    }
    warplog_index distance = (warplog_index)(second.end - 1 - first.start);
    return (!divisor || distance % divisor <= search.reach[0]) &&
           can_cover(&search, count, distance);
}
