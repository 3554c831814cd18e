// A set of spans, each with what an operation saw there, in which those that may overlap another
// span are found in logarithmic time.
#ifndef WARPLOG_CHECK_REGIONS_H
#define WARPLOG_CHECK_REGIONS_H

#include "base/memory.h"
#include "span.h"

// The finding that some bad values belong to, and how surely.
typedef struct attribution {
    struct trail *to; // NULL for none
    bool is_shown;    // the log shows that they are its values, not only that they came after it
    bool is_mixed;    // some of them may be of another origin
} attribution;

// Of one kind of bad value.
typedef struct bad_values {
    attribution origin;
    uint64_t count, negative_count; // of distinct elements
    uint64_t digest, name;          // of the operand
    int64_t first;                  // its index, or -1 if that is not known
    bool first_holds;               // that element has not been seen otherwise since
    bool is_intact;                 // nor has any
    bool has_changed;               // in a way that no operation accounts for
    bool is_full, was_written;
} bad_values;

typedef struct clean_values {
    warplog_mention by;
    double min, max;
} clean_values;

typedef struct region {
    struct region *children[2];
    hull around;   // of it and all below it
    uint64_t time; // rises with each sighting
    union {
        bad_values bad;
        clean_values clean;
    } as;
    span where;
} region;

// Starts as all zeros.
typedef struct region_set {
    region *root;
} region_set;

typedef ARRAY_OF(region *) region_list;

// The region of this very span. A new one is zero but for its span. NULL without memory.
region *regions_get(region_set *set, const span *where);

// Replaces what `found` holds. False without memory.
bool regions_meeting(const region_set *set, hull where, region_list *found);

void regions_remove(region_set *set, region *gone);
void regions_remove_before(region_set *set, uint64_t time);

#endif
