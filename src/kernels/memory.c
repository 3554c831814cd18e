// Memory that either back end's operations work in.
#include "backend.h"

#include <stdint.h>
#include <stdlib.h>

warplog_status context_allocate(warplog_context *context, const char *name, size_t bytes,
                                void **memory) {
    *memory = bytes <= MAX_BYTES ? context->backend->allocate(bytes ? bytes : 1) : NULL;
    if (*memory) return WARPLOG_OK;
    warplog_fail(WARPLOG_NO_MEMORY, "no room for the %zu bytes of %s in %s memory", bytes, name,
                 context->backend->space == WARPLOG_SPACE_HOST ? "host" : "device");
    return WARPLOG_NO_MEMORY;
}

warplog_status context_scratch(warplog_context *context, scratch_use use, size_t bytes,
                               void **memory) {
    scratch_block *block = context->scratch[use];
    bool capturing = context->backend->is_capturing(context);
    if (!block || block->bytes < bytes) {
        // Blocks that must stay at least double, so that together they take under twice the newest.
        bool keep = block && (block->captured || capturing);
        if (keep && bytes < 2 * block->bytes) bytes = 2 * block->bytes;
        void *grown;
        TRY(context_allocate(context, "the workspace", bytes, &grown));
        if (block && !keep) {
            context->backend->release(block->memory);
        } else if (!(block = calloc(1, sizeof *block))) {
            context->backend->release(grown);
            return warplog_fail(WARPLOG_NO_MEMORY, "no room for the workspace");
        } else {
            block->older = context->scratch[use];
            context->scratch[use] = block;
        }
        block->memory = grown;
        block->bytes = bytes;
    }
    block->captured |= capturing;
    *memory = block->memory;
    return WARPLOG_OK;
}

void context_drop_scratch(warplog_context *context) {
    for (int use = 0; use < SCRATCH_USES; ++use) {
        while (context->scratch[use]) {
            scratch_block *block = context->scratch[use];
            context->scratch[use] = block->older;
            context->backend->release(block->memory);
            free(block);
        }
    }
}

warplog_status context_fetch(warplog_context *context, void *to, const void *from, size_t bytes) {
    TRY(context->backend->copy(context, region_at(to, 0), region_at(from, 0), 1,
                               (warplog_index)bytes));
    return context->backend->wait(context);
}

warplog_status context_sort_arrays(warplog_context *context, const char *name, warplog_index count,
                                   sort_arrays *arrays, void **memory) {
    size_t words = ((size_t)count + 32) / 32 * 32;
    TRY(context_allocate(context, name, 4 * words * sizeof(warplog_u64), memory));
    warplog_u64 *first = *memory;
    *arrays = (sort_arrays){first, first + words, first + 2 * words, first + 3 * words};
    return WARPLOG_OK;
}
