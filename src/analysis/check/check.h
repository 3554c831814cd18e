// A check under way, for the passes that make its findings.
#ifndef WARPLOG_CHECK_CHECK_H
#define WARPLOG_CHECK_CHECK_H

#include "analysis/gaps.h"
#include "analysis/trace/launches.h"

typedef struct finding {
    warplog_finding shown;
    record_order when;
    warplog_record record; // the copy that `shown` points to
    uint32_t field;        // with `offset_bytes`, the scalar in it that is not finite
    uint64_t offset_bytes;
} finding;

typedef struct checker {
    warplog_check_result shown;
    warplog_source *log;
    size_t file_count;
    arena memory, lasting;     // the second outlasts warplog_check_continue
    struct follower *follower; // once an operation has met a value that is not finite
    const operation_layout **layouts;
    map findings;
    gap_list gaps;
    launch_set launches;
    int64_t hang_ns;
} checker;

// The finding of a key, which is all zero at first. NULL without memory.
finding *finding_of(checker *c, const void *key, size_t key_bytes);

// Lets a record stand for its finding.
bool finding_keep(checker *c, finding *found, warplog_finding_kind kind,
                  const warplog_record *record);

static inline bool is_harmless(const warplog_finding *found) {
    return found->outcome == WARPLOG_OUTCOME_VANISHED || found->outcome == WARPLOG_OUTCOME_LEFT;
}

// Whether the user has excused the NaNs, or else the infinities, of a name.
bool is_excused(const checker *c, bool is_nan, const char *name);

// Whether a NaN that was only seen may well have come from another rank's operation, which seems
// later only by its host's clock: that rank met one after fewer operations.
bool precedes_on_other_host(const finding *first, const warplog_file *log, int64_t time_ns,
                            uint64_t sequence);

// In records.c. It gives whether any operation met a value that is not finite.
bool check_records(checker *c);

// In follow.c and crashes.c.
void follow_operations(checker *c);
void free_follower(struct follower *f);
void find_crashes(checker *c);

// In launches.c. The second comes when the findings are listed.
void find_launches(checker *c);
void find_stacks(checker *c);

#endif
