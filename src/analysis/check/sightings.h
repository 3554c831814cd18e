// What one process's operations have seen of its memory: where it holds NaNs and infinities, whose
// they are, and when the rest was last clean.
//
// Code that is not traced can change any memory at any time, so an earlier sighting explains a
// later one only as far as they agree. An element that is bad in the same way at both is taken to
// hold the same value.
#ifndef WARPLOG_CHECK_SIGHTINGS_H
#define WARPLOG_CHECK_SIGHTINGS_H

#include "query/source.h"
#include "regions.h"

typedef enum bad_kind { BAD_NAN, BAD_INF, BAD_KINDS } bad_kind;

static inline uint64_t bad_count(const warplog_operand *of, bad_kind kind) {
    return kind == BAD_NAN ? of->nan_count : of->inf_count;
}

static inline int64_t first_bad(const warplog_operand *of, bad_kind kind) {
    return kind == BAD_NAN ? of->first_nan : of->first_inf;
}

// All that became of one finding's values.
typedef struct trail {
    struct finding *found; // NULL for values that are excused, or whose finding is not listed
    bool is_excused;
    uint64_t regions; // that hold its values
    bool is_fill;     // they are whole uploads of NaNs, which no launch is known to have read
    bool is_flow;     // it starts at a PyTorch operator; see flows.h
} trail;

static inline bool is_open(attribution origin) {
    return origin.to && !origin.to->is_excused;
}

// Of two origins, one that is not excused counts for more, and then one that is shown.
static inline void blend(attribution *into, attribution other) {
    bool is_mixed = into->is_mixed || other.is_mixed || (into->to && into->to != other.to);
    if (!into->to || is_open(other) + is_open(other) + other.is_shown >
                         is_open(*into) + is_open(*into) + into->is_shown)
        *into = other;
    into->is_mixed = is_mixed;
}

// Starts as all zeros but for `log`, which takes a failure.
typedef struct sightings {
    warplog_source *log;
    region_set bad[BAD_KINDS], clean;
    region_list near, near_clean;
    uint64_t time, clean_count, clean_since;
} sightings;

// An operand that has memory.
typedef struct view {
    const warplog_operand *operand;
    span where;
    bool is_nameless; // its name is only that of an operator's argument
} view;

static inline const view *view_of(const warplog_operand *operand, bool is_nameless, view *room) {
    room->operand = operand;
    room->is_nameless = is_nameless;
    if (operand->bytes) span_of(operand, &room->where);
    return room;
}

typedef struct explanation {
    attribution first;   // of the operand's first such value
    attribution nearest; // of the latest sighting in or near its memory, for what that is worth
    bool has_more;       // than were known to be there
    bool is_current;     // what is known of that memory needs no renewal
    bool is_altered; // this very span was seen with other bits, and nothing has written it since
} explanation;

explanation explain_values(sightings *known, const view *seen, bad_kind kind);

// The regions that may lie in an operand, until the next call; and the origin of what one of them
// holds there. That is shown only if a bad element is known to be among the operand's.
const region_list *known_near(sightings *known, const view *seen, bad_kind kind);
attribution known_within(const region *each, const view *seen);

// Whether the output of an element-wise operation holds values of a kind that its inputs do not
// account for. If so, `index` stays where it is one of those, and is otherwise set to -1.
bool exceeds_inputs(const warplog_operation *op, const warplog_operand *output, bad_kind kind,
                    bool counts_inf, int64_t *index);

// Notes the operand's values of one kind. Without any, it gives the trail whose last known values
// were there, or NULL.
trail *note_values(sightings *known, const view *seen, bad_kind kind, attribution origin);

// Notes an operand that is all finite; and the last operation to see one that holds this element.
void note_clean(sightings *known, const view *seen, warplog_mention by);
clean_values last_clean(sightings *known, const view *seen, int64_t index);

void sightings_free(sightings *known);

#endif
