// Host memory that comes in huge pages where it is large, which spares most faults and TLB misses.
#ifndef WARPLOG_KERNELS_CPU_PAGES_H
#define WARPLOG_KERNELS_CPU_PAGES_H

#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

// For `free`; NULL without memory.
static inline void *cpu_allocate(size_t bytes) {
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    void *memory;
    bool large = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    if (posix_memalign(&memory, large ? HUGE_PAGE_BYTES : 256, bytes) != 0) return NULL;
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

#endif
