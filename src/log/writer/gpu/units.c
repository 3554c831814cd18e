// The list of units, and the filling of their copies of the ring.
#include "units.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

typedef struct unit_entry {
    struct unit_entry *next;
    const warplog_unit *unit; // or else:
    CUmodule module;
    atomic_bool removed;
    unsigned long long module_context_id;
    CUdeviceptr copies[MAX_CONTEXTS]; // 0 until it is loaded there
    bool is_filled[MAX_CONTEXTS];
    bool has_failed[MAX_CONTEXTS];
} unit_entry;

// Entries are added at the front and marked as removed with no lock. They are never unlinked, so
// any thread can walk the list; a module takes over the entry of a removed one.
static unit_entry *_Atomic entries;
static atomic_bool had_sites;

#define FOR_EACH_ENTRY(entry)                                     \
    for (unit_entry *entry = entries; entry; entry = entry->next) \
        if (!entry->removed)

static bool is_entry_of(const unit_entry *entry, const void *unit) {
    return (entry->unit ? (const void *)entry->unit : entry->module) == unit;
}

static bool is_passive(const unit_entry *entry) {
    return entry->unit && entry->unit->passive;
}

static const char *name_of(const unit_entry *entry) {
    return entry->unit ? entry->unit->file : "a module";
}

warplog_status units_add(const warplog_unit *unit) {
    unit_entry *added = calloc(1, sizeof *added);
    if (!added) return no_memory();
    added->unit = unit;
    added->removed = !unit;
    if (unit && !unit->passive) had_sites = true;
    added->next = entries;
    while (!atomic_compare_exchange_weak(&entries, &added->next, added)) {
    }
    return WARPLOG_OK;
}

warplog_status units_add_module(CUmodule module, unsigned long long context_id) {
    units_remove(module);
    for (warplog_status status = WARPLOG_OK; !status; status = units_add(NULL)) {
        for (unit_entry *entry = entries; entry; entry = entry->next) {
            if (!entry->removed || entry->unit) continue;
            entry->module = module;
            entry->module_context_id = context_id;
            memset(entry->copies, 0, sizeof entry->copies);
            memset(entry->is_filled, 0, sizeof entry->is_filled);
            memset(entry->has_failed, 0, sizeof entry->has_failed);
            entry->removed = false;
            return WARPLOG_OK;
        }
    }
    return WARPLOG_NO_MEMORY;
}

void units_remove(const void *unit) {
    FOR_EACH_ENTRY (entry)
        if (is_entry_of(entry, unit)) entry->removed = true;
}

bool units_want_gpu(void) {
    FOR_EACH_ENTRY (entry)
        if (!is_passive(entry)) return true;
    return false;
}

bool units_had_sites(void) {
    return had_sites;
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
        if (entry->unit->ring_layout != WARPLOG_RING_LAYOUT) return OF_ANOTHER_VERSION;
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
    entry->is_filled[context->index] = true;
    return NULL;
}

warplog_status units_fill(const unit_context *context, unsigned long long context_id,
                          const warplog_ring *ring, const char **filled) {
    warplog_status status = WARPLOG_OK;
    *filled = NULL;
    FOR_EACH_ENTRY (entry) {
        if (entry->is_filled[context->index] ||
            (entry->module && entry->module_context_id != context_id))
            continue;
        const char *name = name_of(entry);
        const char *cause = fill(entry, context, ring);
        entry->has_failed[context->index] = cause;
        if (cause) status = warplog_fail(WARPLOG_CUDA_FAILED, "%s: %s", name, cause);
        if (!cause && !is_passive(entry)) *filled = name;
    }
    return status;
}

bool units_need_loading(int index) {
    FOR_EACH_ENTRY (entry)
        if (entry->unit && !entry->copies[index]) return true;
    return false;
}

const char *units_unfilled(int index, const void *only) {
    FOR_EACH_ENTRY (entry)
        if (entry->has_failed[index] && (!only || is_entry_of(entry, only))) return name_of(entry);
    return NULL;
}

void units_set_levels(const unit_context *context, warplog_u32 levels, const void *only) {
    const warplog_ring ring = {.levels = levels};
    FOR_EACH_ENTRY (entry)
        if (entry->is_filled[context->index] && (!only || is_entry_of(entry, only)))
            copy_part(entry->copies[context->index], &ring, 0, sizeof levels, context->stream);
}

void units_mark_unfilled(int index) {
    FOR_EACH_ENTRY (entry) entry->is_filled[index] = entry->has_failed[index] = false;
}

void units_forget(int index) {
    units_mark_unfilled(index);
    FOR_EACH_ENTRY (entry) entry->copies[index] = 0;
}
