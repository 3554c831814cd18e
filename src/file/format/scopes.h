// Scopes, paired up from their marks and looked up by time and launch.
#ifndef WARPLOG_FORMAT_SCOPES_H
#define WARPLOG_FORMAT_SCOPES_H

#include "notes.h"

// The grid ids of a scope's marks. Both are 0 where the log has none, and `end` until it has ended.
typedef struct scope_launches {
    uint64_t begin, end;
} scope_launches;

// Starts as all zeros but for the first two members.
typedef struct scope_set {
    int64_t opened_ns; // added to the marks' times
    size_t most_bytes;
    warplog_scope *items;
    size_t count, room;
    ARRAY_OF(uint32_t) parents;        // beside `items`
    ARRAY_OF(scope_launches) launches; // likewise
    ARRAY_OF(uint32_t) stream_of;      // likewise, a place in `streams`
    size_t first_uncut;                // all before it have ended
    bool was_cut;                      // scopes_cut has ended one
    bool has_captured;                 // some are nodes of graphs
    map names;
    map tracks;                             // from a device and a thread or stream
    ARRAY_OF(struct scope_track *) streams; // the tracks that are not a host thread's
    ARRAY_OF(struct tree_pair) trees;
    size_t indexed_count; // of the scopes that `trees` has seen
} scope_set;

note_taker scopes_take;

// For where marks are missing: ends each open scope before `time_ns`, which is a time of the file,
// or else at the latest mark of its thread or stream.
warplog_status scopes_cut(scope_set *set, int64_t time_ns);

// Brings the index up to date. The answers below are the same without it, but each takes a look at
// every stream.
warplog_status scopes_index(scope_set *set);
void scopes_drop_index(scope_set *set);

// As warplog_group_scopes and warplog_group_scope_is_unknown. Any number of threads can look at
// once.
size_t scopes_around(const scope_set *set, const warplog_group *group,
                     const warplog_scope *found[WARPLOG_MAX_SCOPES], bool *is_unknown);

bool scope_is_in_range(const warplog_scope *scope, const warplog_scope_range *range);

// For a group whose scope is unknown: whether it may be one of the range.
bool scopes_may_cover(const scope_set *set, const warplog_group *group,
                      const warplog_scope_range *range);

// Hands over the marks of the scopes that had not ended before `since_ns`.
warplog_status scopes_replay(const scope_set *set, int64_t since_ns, note_taker *take,
                             void *context);

void scopes_free(scope_set *set);

#endif
