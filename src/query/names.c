// Refuses the names in a source's filters that its log lacks, with the nearest ones that it has.
#include <string.h>

#include "base/list.h"
#include "base/nearest.h"
#include "paths.h"
#include "source.h"

static bool refuse(warplog_source *log, const char *filter, const char *what, nearest *search) {
    return source_check(log, warplog_fail(WARPLOG_BAD_ARGUMENT, "%s: the log has no %s '%s'%s",
                                          filter, what, search->typed, nearest_hint(search)));
}

static bool verify_event(warplog_source *log, const char *glob) {
    if (strncmp(glob, "warplog.", strlen("warplog.")) == 0) return true;
    nearest search = {.typed = glob};
    EACH_SITE (site, log->reader) {
        if (name_matches(glob, site->site->event)) return true;
    }
    EACH_SITE (site, log->reader) {
        if (!(site->site->flags & WARPLOG_SITE_NOTE)) nearest_offer(&search, site->site->event);
    }
    return refuse(log, "event", "event", &search);
}

static bool verify_function(warplog_source *log, const char *glob) {
    nearest search = {.typed = glob};
    EACH_SITE (site, log->reader) {
        if (function_matches(glob, site->site->function)) return true;
        if (*site->site->function) nearest_offer(&search, site->site->function);
    }
    return refuse(log, "function", "site in a function", &search);
}

static bool meets_name(nearest *search, bool offers, const char *name) {
    if (offers) nearest_offer(search, name);
    return !offers && name_matches(search->typed, name);
}

// Whether a field of a chosen event matches; or, with `offers`, they all go to `search`.
static bool meets_field(warplog_source *log, nearest *search, bool offers, bool parts) {
    const warplog_query *query = &log->filters;
    arena memory = {.page_bytes = 1 << 14};
    bool found = false;
    EACH_SITE (each, log->reader) {
        const warplog_site *site = each->site;
        if (found || (offers && site->flags & WARPLOG_SITE_NOTE) || !query_takes_site(query, site))
            continue;
        for (uint32_t i = 0; i < site->field_count; ++i)
            found |= meets_name(search, offers, site->fields[i].name);
        field_part *part = NULL;
        source_has(log, !parts || list_parts(site, &memory, &part));
        for (; part; part = part->next) found |= meets_name(search, offers, part->name);
        arena_reuse(&memory);
    }
    arena_free(&memory);
    return found;
}

static bool refuse_field(warplog_source *log, const char *filter, const char *name, bool parts) {
    nearest search = {.typed = name};
    meets_field(log, &search, true, parts);
    bool narrowed = log->filters.events || log->filters.level || log->filters.functions;
    return refuse(log, filter, narrowed ? "chosen event with a field" : "field", &search);
}

static bool verify_condition(warplog_source *log) {
    const char *unknown = NULL;
    EACH_SITE (site, log->reader) source_takes(log, site);
    warplog_status status = warplog_where_verify(log->where, &unknown);
    if (status && unknown) return refuse_field(log, "where", unknown, true);
    return !status || source_check(log, warplog_fail(status, "where: %s", warplog_last_error()));
}

bool source_has_scope(warplog_source *log, nearest *search) {
    for (int offers = 0; offers < 2; ++offers)
        EACH_FILE (file, log->reader) {
            const warplog_scope *scopes = NULL;
            size_t count = 0;
            source_check(log, warplog_reader_scopes(log->reader, file->index, &scopes, &count));
            for (size_t i = 0; i < count; ++i) {
                if (strcmp(scopes[i].name, search->typed) == 0) return true;
                if (offers && (!i || scopes[i].name != scopes[i - 1].name))
                    nearest_offer(search, scopes[i].name);
            }
        }
    return false;
}

bool source_verify(warplog_source *log, const char *fields, bool parts) {
    char item[LIST_ITEM_BYTES];
    for (const char *events = log->filters.events; list_next(&events, item);)
        if (!verify_event(log, item)) return false;
    for (const char *functions = log->filters.functions; list_next(&functions, item);)
        if (!verify_function(log, item)) return false;
    while (list_next(&fields, item))
        if (!meets_field(log, &(nearest){.typed = item}, false, parts))
            return refuse_field(log, "fields", item, parts);
    if (log->where && !verify_condition(log)) return false;
    for (size_t i = 0; i < log->filters.scope_count; ++i) {
        nearest search = {.typed = log->filters.scopes[i].name};
        if (!source_has_scope(log, &search)) return refuse(log, "scope", "scope", &search);
    }
    return !log->failure.status;
}

warplog_status warplog_source_verify(warplog_source *source, const char *fields) {
    source_begin(source);
    source_verify(source, fields, false);
    return source_end(source);
}
