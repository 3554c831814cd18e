#include "events.h"

#include "map.h"

#include <stdlib.h>
#include <string.h>

static int compare_sites(const void *left, const void *right) {
    const warplog_log_site *a = *(const warplog_log_site *const *)left;
    const warplog_log_site *b = *(const warplog_log_site *const *)right;
    ORDER_BY(strcmp(a->site->event, b->site->event), 0);
    ORDER_BY(strcmp(a->site->file, b->site->file), 0);
    ORDER_BY(a->site->line, b->site->line);
    ORDER_BY(a->index, b->index);
    return 0;
}

event_list list_events(source *log) {
    event_list list = {.site_records = source_counts(log)};
    list.sites = allocate(warplog_reader_site_count(log->reader), sizeof *list.sites);
    size_t count = 0;
    EACH_SITE (site, log->reader) {
        if (list.site_records[site->index]) list.sites[count++] = site;
    }
    list.site_count = count;
    qsort(list.sites, count, sizeof *list.sites, compare_sites);
    event *last = NULL;
    for (size_t i = 0; i < count; ++i) {
        const char *name = list.sites[i]->site->event;
        if (!last || strcmp(last->name, name) != 0) {
            last = APPEND(list.events, list.count);
            *last = (event){.name = name, .sites = &list.sites[i]};
        }
        last->site_count += 1;
        last->records += list.site_records[list.sites[i]->index];
        list.records += list.site_records[list.sites[i]->index];
    }
    return list;
}

void free_events(event_list *list) {
    free(list->events), free(list->site_records), free(list->sites);
}

const char *type_name(const warplog_field *field) {
    static _Thread_local char name[256];
    warplog_format_type(name, sizeof name, field);
    return name;
}
