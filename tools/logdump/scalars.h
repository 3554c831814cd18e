// Walking a field down to its scalars and texts, each with a path such as bodies[2].position.x.
#ifndef LOGDUMP_SCALARS_H
#define LOGDUMP_SCALARS_H

#include "output.h"

typedef struct route {
    const struct route *outer; // NULL for the field itself
    const char *name;          // NULL for a subscript
    uint64_t index;            // of a subscript; FOLDED for all at once
    uint64_t count, stride_bytes;
} route;

#define FOLDED UINT64_MAX

typedef struct scalar {
    const route *path; // lasts for the visit
    const warplog_type *type;
    uint64_t offset_bytes;
    bool is_text;
    uint64_t text_bytes; // the room, of which fixed text may use less
} scalar;

// Returns false to end the walk, which then returns false too.
typedef bool scalar_visitor(void *context, const scalar *found);

// The steps of a value that is whole; 0 for a run-time count.
static inline uint64_t fixed_steps(const warplog_field *field) {
    return field->rank ? field->extent[0] : 1;
}

// Visits all that a value with `count` steps holds.
bool walk_scalars(const warplog_field *field, uint64_t count, scalar_visitor *visit, void *context);

// These two escape nothing. `label` stands for the field's name unless it is NULL.
void put_path(warplog_text *text, const route *end, const char *label);
void put_scalar(warplog_text *text, const scalar *found, warplog_value value, warplog_style style);

// A field's name, with "#2" after it if an earlier field has the same. It is to be freed.
char *field_label(const warplog_site *site, uint32_t field);

// The member that lies first at or after an offset, or NULL. Members may be listed in any order.
const warplog_field *member_from(const warplog_type *type, uint64_t offset_bytes);

// A number of a field with its arrays folded: bodies[].position.x.
typedef struct strand {
    char *name;
    const warplog_type *type;
    uint32_t field;
    uint64_t offset_bytes;
    uint64_t copies; // in one element of the field's type
    size_t repeat_count;
    struct strand_repeat {
        uint64_t count, stride_bytes;
    } * repeats;
} strand;

// The strands of all of a site's fields, in an array that ends with a NULL name.
strand *site_strands(const warplog_site *site);
void free_strands(strand *strands);

enum { STRAND_TILE = 512 };

// Up to STRAND_TILE of a strand's scalars, as they are stored and as doubles, which may be changed.
typedef void tile_visitor(void *context, const char *first, size_t stride_bytes, size_t count,
                          double *values);
void visit_strand(const strand *of, const warplog_batch *batch, uint32_t first_row, uint32_t rows,
                  tile_visitor *visit, void *context);

#endif
