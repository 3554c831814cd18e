// The scopes around one point of a thread or stream, and what several such lists have in common.
#ifndef WARPLOG_FORMAT_SCOPE_LIST_H
#define WARPLOG_FORMAT_SCOPE_LIST_H

#include "base/wlog.h"
#include "scopes.h"

#define NO_SCOPE UINT32_MAX
#define NO_STREAM UINT32_MAX

typedef struct scope_list {
    const warplog_scope *items[WARPLOG_MAX_SCOPES]; // innermost first
    size_t count;
} scope_list;

// What one or more streams, of which any may be the record's, agree on.
typedef struct agreement {
    scope_list common;
    bool has_stream, is_disputed;
} agreement;

static inline void list_outwards(const scope_set *set, uint32_t innermost, scope_list *list) {
    list->count = 0;
    for (uint32_t i = innermost; i != NO_SCOPE && list->count < WARPLOG_MAX_SCOPES;
         i = set->parents.items[i])
        list->items[list->count++] = &set->items[i];
}

// Of the list's scopes of one name, only the innermost counts.
static inline bool has_equal(const scope_list *list, const warplog_scope *scope) {
    for (size_t i = 0; i < list->count; ++i)
        if (list->items[i]->name == scope->name) return list->items[i]->number == scope->number;
    return false;
}

static inline bool is_captured(const scope_set *set, uint32_t scope) {
    return set->items[scope].owner & WLOG_STREAM_IS_CAPTURED;
}

// Whether no launch but of graphs, which takes no id, lies between the marks.
static inline bool holds_only_graphs(scope_launches marks) {
    return marks.end == marks.begin + 1;
}

#endif
