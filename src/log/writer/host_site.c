// Lays out a host site's fields when it first logs.
#include "host_site.h"

#include <sys/mman.h>
#include <warplog/detail/conversion.h>
#include <warplog/detail/description.h>

enum { PAGES_BYTES = 256 << 10 };

typedef struct site_pages {
    size_t used, bytes;
} site_pages;

void *host_allocate(size_t bytes) {
    static site_pages *newest;
    bytes = (bytes + 15) / 16 * 16;
    site_pages *pages = __atomic_load_n(&newest, __ATOMIC_ACQUIRE);
    size_t start = pages ? __atomic_fetch_add(&pages->used, bytes, __ATOMIC_RELAXED) : 0;
    if (pages && start + bytes <= pages->bytes) return (char *)pages + start;
    site_pages fresh = {sizeof fresh + bytes, PAGES_BYTES + bytes};
    pages = mmap(NULL, fresh.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    *pages = fresh;
    __atomic_store_n(&newest, pages, __ATOMIC_RELEASE);
    return pages + 1;
}

static host_field plan_field(const warplog_site *site, warplog_field *field, int index) {
    static const warplog_type character = {"char", WARPLOG_KIND_CHAR, 1, 1, 1, 0, NULL};
    host_field plan = {0};
    if ((site->flags & WARPLOG_SITE_PRINTF) && field->type->kind == WARPLOG_KIND_POINTER) {
        warplog_conversion conversion = warplog_text_conversion(site->message, index);
        plan.printed_as_text =
            conversion.letter && conversion.precision_value < (int)site->field_count;
        plan.precision = conversion.precision;
        plan.precision_field = conversion.precision_value;
        if (plan.printed_as_text)
            *field = (warplog_field){field->name, &character, 0, 1, {WARPLOG_RUN_TIME_COUNT}};
    }
    plan.spilled = warplog_field_is_spilled(field);
    plan.steps = plan.spilled ? (field->rank ? field->extent[0] : 1) : 0;
    plan.bytes =
        (warplog_u32)(plan.spilled ? warplog_field_step_bytes(field) : warplog_field_bytes(field));
    return plan;
}

host_site *host_site_prepare(const warplog_site *site, const char *argument_text, void **prepared) {
    warplog_field fields[WARPLOG_MAX_FIELDS];
    host_field plans[WARPLOG_MAX_FIELDS];
    // The sites of a program that was built with an earlier release end before `function`.
    warplog_site planned = {0};
    memcpy(&planned, site,
           site->flags & WARPLOG_SITE_HAS_FUNCTION ? sizeof *site
                                                   : offsetof(warplog_site, function));
    planned.fields = fields;
    host_site head = {.field_count = planned.field_count};
    for (warplog_u32 i = 0; i < planned.field_count; ++i) {
        fields[i] = site->fields[i];
        plans[i] = plan_field(site, &fields[i], (int)i);
        head.columns += warplog_field_columns(&fields[i]);
        head.spills |= plans[i].spilled;
    }
    warplog_description_writer measure = warplog_describe_for_ring(NULL, argument_text, &planned);

    size_t plan_bytes = site->field_count * sizeof *plans;
    host_site *made =
        host_allocate(sizeof head + plan_bytes + 4 * warplog_words_of_bytes(measure.bytes));
    if (!made) return NULL;
    void *description = made->fields + site->field_count;
    head.ring_site = (warplog_ring_site){warplog_key_of(measure.hash), description, measure.bytes,
                                         site->level, site->flags};
    *made = head;
    memcpy(made->fields, plans, plan_bytes);
    warplog_describe_for_ring(description, argument_text, &planned);

    void *winner = __sync_val_compare_and_swap(prepared, NULL, made);
    return winner ? winner : made;
}
