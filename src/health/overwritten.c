// Only tensors whose spans meet are compared. The columns of a matrix all do, but not their places
// within its pitch.
#include "overwritten.h"

#include "base/memory.h"

#include <stdlib.h>

// Enough to tell apart any views that slicing makes of one array.
enum { OVERLAP_STEPS = 1 << 14 };

// With no more pairs for each tensor, another sort would not pay.
enum { FEW_PAIRS = 8 };

static int compare_starts(const void *left, const void *right) {
    const checked_tensor *a = *(checked_tensor *const *)left, *b = *(checked_tensor *const *)right;
    ORDER_BY(a->span.start, b->span.start);
    return 0;
}

static uintptr_t longest_stride(const warplog_tensor *tensor) {
    warplog_index longest = 0;
    for (int i = 0; i < tensor->rank; ++i) {
        warplog_dimension along = tensor->dimensions[i];
        if (along.extent > 1 && llabs(along.stride_bytes) > longest)
            longest = llabs(along.stride_bytes);
    }
    return (uintptr_t)longest;
}

// Holds the remainders of all its addresses by `pitch`.
static byte_span span_within_pitch(warplog_tensor tensor, uintptr_t pitch) {
    for (warplog_dimension *along = tensor.dimensions; along < tensor.dimensions + tensor.rank;
         ++along)
        if (along->stride_bytes % (warplog_index)pitch == 0) along->stride_bytes = 0;
    byte_span span = tensor_span(&tensor);
    uintptr_t start = span.start % pitch, end = start + (span.end - span.start);
    return end <= pitch ? (byte_span){start, end} : (byte_span){0, pitch};
}

// By the spans of their addresses, or by those within a `pitch` that is not 0.
static void sort_by_spans(checked_tensor **list, size_t count, uintptr_t pitch) {
    for (size_t i = 0; i < count; ++i)
        list[i]->span =
            pitch ? span_within_pitch(list[i]->tensor, pitch) : tensor_span(&list[i]->tensor);
    qsort(list, count, sizeof *list, compare_starts);
}

static size_t count_meeting_pairs(checked_tensor *const *sorted, size_t count) {
    size_t pairs = 0;
    for (size_t i = 0; i < count; ++i) {
        size_t low = i + 1, high = count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (sorted[middle]->span.start < sorted[i]->span.end)
                low = middle + 1;
            else
                high = middle;
        }
        pairs += low - (i + 1);
    }
    return pairs;
}

static void note_overlap(checked_tensor *read, const checked_tensor *changed) {
    if (read->tensor.role == WARPLOG_READ && is_changed(&changed->tensor) && !read->is_overwritten)
        read->is_overwritten = tensors_overlap(&read->tensor, &changed->tensor, OVERLAP_STEPS);
}

// For tensors in the order of their addresses, with no gap between their spans.
static void compare_neighbours(checked_tensor **sorted, size_t count) {
    size_t pairs = count_meeting_pairs(sorted, count);
    if (pairs > FEW_PAIRS * count) {
        sort_by_spans(sorted, count, longest_stride(&sorted[count / 2]->tensor));
        if (count_meeting_pairs(sorted, count) > pairs) sort_by_spans(sorted, count, 0);
    }
    for (size_t i = 0; i < count; ++i) {
        for (size_t j = i + 1; j < count && sorted[j]->span.start < sorted[i]->span.end; ++j) {
            note_overlap(sorted[i], sorted[j]);
            note_overlap(sorted[j], sorted[i]);
        }
    }
}

void find_overwritten(checked_tensor **list, size_t count) {
    bool any_read = false, any_changed = false;
    for (size_t i = 0; i < count; ++i) {
        list[i]->is_overwritten = false;
        any_read |= list[i]->tensor.role == WARPLOG_READ;
        any_changed |= is_changed(&list[i]->tensor);
    }
    if (!any_read || !any_changed) return;
    sort_by_spans(list, count, 0);
    for (size_t first = 0, after = 0; first < count; first = after) {
        uintptr_t end = list[first]->span.end;
        for (after = first + 1; after < count && list[after]->span.start < end; ++after)
            if (list[after]->span.end > end) end = list[after]->span.end;
        compare_neighbours(list + first, after - first);
    }
}
