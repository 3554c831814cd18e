// A log's sites, gathered by event.
#ifndef LOGDUMP_EVENTS_H
#define LOGDUMP_EVENTS_H

#include "source.h"

typedef struct event {
    const char *name;
    uint64_t records;
    const warplog_log_site **sites; // by file and line
    size_t site_count;
} event;

typedef struct event_list {
    event *events; // by name
    size_t count;
    uint64_t *site_records;         // by site index
    const warplog_log_site **sites; // of all events
    size_t site_count;
    uint64_t records;
} event_list;

// The events of which some record meets the filters.
event_list list_events(source *log);
void free_events(event_list *list);

// As warplog_format_type gives it, unescaped. It lasts until the thread's next call.
const char *type_name(const warplog_field *field);

#endif
