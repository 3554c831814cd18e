// The formats of `logdump export`. Each writes the events' records to `fd`.
#ifndef LOGDUMP_EXPORT_H
#define LOGDUMP_EXPORT_H

#include "events.h"

typedef void exporter(source *log, const event_list *list, int fd);
exporter export_csv, export_npy, export_perfetto;

// A field's column name: its label, after "fields." if that is among `taken`, which ends with NULL.
// It is to be freed.
char *column_name(const warplog_site *site, uint32_t field, const char *const *taken);

#endif
