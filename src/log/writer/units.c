#include "units.h"

#include <stdlib.h>

typedef struct unit_entry {
    struct unit_entry *next;
    const warplog_unit *unit; // or else:
    CUmodule module;
    unsigned long long module_context_id;
    CUdeviceptr copies[MAX_CONTEXTS]; // 0 until filled
} unit_entry;

static unit_entry *entries;

static bool is_entry_of(const unit_entry *entry, const void *unit) {
    return (entry->unit ? (const void *)entry->unit : entry->module) == unit;
}

static bool is_passive(const unit_entry *entry) {
    return entry->unit && entry->unit->passive;
}

static warplog_status add(unit_entry entry) {
    entry.next = entries;
    unit_entry *added = malloc(sizeof *added);
    if (!added) return warplog_fail(WARPLOG_NO_MEMORY, "no memory to register a unit");
    *added = entry;
    entries = added;
    return WARPLOG_OK;
}

warplog_status units_add(const warplog_unit *unit) {
    return add((unit_entry){.unit = unit});
}

warplog_status units_add_module(CUmodule module, unsigned long long context_id) {
    units_remove(module);
    return add((unit_entry){.module = module, .module_context_id = context_id});
}

void units_remove(const void *unit) {
    for (unit_entry **link = &entries; *link; link = &(*link)->next) {
        unit_entry *entry = *link;
        if (!is_entry_of(entry, unit)) continue;
        *link = entry->next;
        free(entry);
        return;
    }
}

bool units_want_gpu(void) {
    for (const unit_entry *entry = entries; entry; entry = entry->next)
        if (!is_passive(entry)) return true;
    return false;
}

static CUresult copy_part(CUdeviceptr copy, const warplog_ring *ring, size_t first, size_t end,
                          CUstream stream) {
    CUresult result =
        driver.cuMemcpyHtoDAsync(copy + first, (const char *)ring + first, end - first, stream);
    return result ? result : driver.cuStreamSynchronize(stream);
}

// Returns NULL, or the cause of failure. The levels go last, for the sake of a running kernel.
static const char *fill(unit_entry *entry, const unit_context *context, const warplog_ring *ring) {
    CUdeviceptr copy = 0;
    CUresult result = CUDA_SUCCESS;
    if (entry->unit) {
        void *address;
        const char *cause = entry->unit->locate(&address);
        if (cause) return cause;
        copy = (CUdeviceptr)address;
    } else {
        result = driver.cuModuleGetGlobal(&copy, NULL, entry->module, "warplog_detail_ring");
    }
    if (!result) result = copy_part(copy, ring, sizeof ring->levels, sizeof *ring, context->stream);
    if (!result) result = copy_part(copy, ring, 0, sizeof ring->levels, context->stream);
    if (result) return driver_error_text(result);
    entry->copies[context->index] = copy;
    return NULL;
}

warplog_status units_fill(const unit_context *context, const warplog_ring *ring,
                          const char **filled) {
    warplog_status status = WARPLOG_OK;
    *filled = NULL;
    for (unit_entry *entry = entries; entry; entry = entry->next) {
        if (entry->copies[context->index] ||
            (entry->module && entry->module_context_id != context->id))
            continue;
        const char *name = entry->unit ? entry->unit->file : "a module";
        const char *cause = fill(entry, context, ring);
        if (cause) status = warplog_fail(WARPLOG_CUDA_FAILED, "%s: %s", name, cause);
        if (!cause && !is_passive(entry)) *filled = name;
    }
    return status;
}

void units_set_levels(const unit_context *context, warplog_u32 levels, const void *only) {
    const warplog_ring ring = {.levels = levels};
    for (const unit_entry *entry = entries; entry; entry = entry->next)
        if (entry->copies[context->index] && (!only || is_entry_of(entry, only)))
            copy_part(entry->copies[context->index], &ring, 0, sizeof levels, context->stream);
}

void units_forget(int index) {
    for (unit_entry *entry = entries; entry; entry = entry->next) entry->copies[index] = 0;
}
