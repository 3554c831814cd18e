// Which of an operation's inputs share memory with an operand that it changed.
#ifndef WARPLOG_HEALTH_OVERWRITTEN_H
#define WARPLOG_HEALTH_OVERWRITTEN_H

#include "tensor.h"

typedef struct checked_tensor {
    warplog_tensor tensor;
    bool is_overwritten;
    byte_span span; // for find_overwritten alone
} checked_tensor;

static inline bool is_changed(const warplog_tensor *tensor) {
    return tensor->role == WARPLOG_WRITTEN || tensor->role == WARPLOG_UPDATED;
}

// Sets `is_overwritten` in each, and reorders the list.
void find_overwritten(checked_tensor **list, size_t count);

#endif
