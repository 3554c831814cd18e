#include "scalars.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct walk {
    scalar_visitor *visit;
    void *context;
    bool folds;
} walk;

static bool walk_array(const walk *w, const warplog_field *field, uint32_t dimension,
                       uint64_t count, uint64_t step_bytes, const route *at, uint64_t offset);

static bool walk_field(const walk *w, const warplog_field *field, uint64_t count,
                       const route *outer, uint64_t offset) {
    return walk_array(w, field, 0, count, warplog_field_step_bytes(field),
                      &(route){.outer = outer, .name = field->name}, offset + field->offset_bytes);
}

static bool walk_element(const walk *w, const warplog_type *type, const route *at,
                         uint64_t offset) {
    static const char *const components[] = {"x", "y", "z", "w"};
    for (uint32_t i = 0; i < type->member_count; ++i)
        if (!walk_field(w, &type->members[i], type->members[i].extent[0], at, offset)) return false;
    for (uint32_t i = 0; !type->member_count && i < type->components && i < 4; ++i) {
        route component = {.outer = at, .name = components[i]};
        scalar found = {type->components > 1 ? &component : at, type,
                        offset + i * warplog_scalar_bytes(type), false, 0};
        if (!w->visit(w->context, &found)) return false;
    }
    return true;
}

static bool walk_array(const walk *w, const warplog_field *field, uint32_t dimension,
                       uint64_t count, uint64_t step_bytes, const route *at, uint64_t offset) {
    if (dimension == field->rank) return walk_element(w, field->type, at, offset);
    bool last = dimension + 1 == field->rank || dimension + 1 >= WARPLOG_MAX_RANK;
    if (last && field->type->kind == WARPLOG_KIND_CHAR)
        return w->visit(w->context, &(scalar){at, field->type, offset, true, count});
    uint64_t inner = last ? 1 : field->extent[dimension + 1];
    for (uint64_t i = 0; i < (w->folds ? 1 : count); ++i) {
        route subscript = {at, NULL, w->folds ? FOLDED : i, count, step_bytes};
        if (!walk_array(w, field, dimension + 1, inner, step_bytes / inner, &subscript,
                        offset + i * step_bytes))
            return false;
    }
    return true;
}

bool walk_scalars(const warplog_field *field, uint64_t count, scalar_visitor *visit,
                  void *context) {
    if (!field->rank && !count) return true; // a struct too large to be stored
    return walk_field(&(walk){visit, context, false}, field, count, NULL, 0);
}

void put_path(warplog_text *text, const route *end, const char *label) {
    if (end->outer) put_path(text, end->outer, label);
    if (!end->name)
        put_format(text, end->index == FOLDED ? "[]" : "[%" PRIu64 "]", end->index);
    else
        put_format(text, "%s%s", end->outer ? "." : "", end->outer || !label ? end->name : label);
}

void put_scalar(warplog_text *text, const scalar *found, warplog_value value, warplog_style style) {
    const char *data = (const char *)value.data + found->offset_bytes;
    if (!found->is_text) {
        char *out = reserve(text, WARPLOG_SCALAR_TEXT_BYTES);
        text->length += (size_t)(warplog_write_scalar(out, found->type, data, style) - out);
    } else if (found->path->outer) {
        warplog_append_string(text, data, strnlen(data, found->text_bytes), style);
    } else {
        warplog_append_value(text, value, style);
    }
}

char *field_label(const warplog_site *site, uint32_t field) {
    int number = 1;
    for (uint32_t i = 0; i < field; ++i)
        number += strcmp(site->fields[i].name, site->fields[field].name) == 0;
    warplog_text label = {0};
    put_format(&label, number > 1 ? "%s#%d" : "%s", site->fields[field].name, number);
    return take_text(&label);
}

const warplog_field *member_from(const warplog_type *type, uint64_t offset_bytes) {
    const warplog_field *first = NULL;
    for (const warplog_field *each = type->members; each < type->members + type->member_count;
         ++each)
        if (each->offset_bytes >= offset_bytes &&
            (!first || each->offset_bytes < first->offset_bytes))
            first = each;
    return first;
}

typedef struct gathering {
    strand *strands;
    size_t count;
    uint32_t field;
    char *label;
} gathering;

// The field's own subscripts are no repeats: a column holds its elements end to end.
static bool is_inside_member(const route *at) {
    while (!at->name && at->outer) at = at->outer;
    return at->outer != NULL;
}

static bool gather_strand(void *context, const scalar *found) {
    if (found->is_text) return true;
    gathering *g = context;
    warplog_text name = {0};
    put_path(&name, found->path, g->label);
    strand *added = APPEND(g->strands, g->count);
    *added = (strand){take_text(&name), found->type, g->field, found->offset_bytes, 1, 0, NULL};
    for (const route *at = found->path; at; at = at->outer) {
        if (at->name || !is_inside_member(at)) continue;
        *APPEND(added->repeats, added->repeat_count) =
            (struct strand_repeat){at->count, at->stride_bytes};
        added->copies *= at->count;
    }
    return true;
}

strand *site_strands(const warplog_site *site) {
    gathering g = {0};
    for (; g.field < site->field_count; ++g.field) {
        g.label = field_label(site, g.field);
        walk_field(&(walk){gather_strand, &g, true}, &site->fields[g.field], 1, NULL, 0);
        free(g.label);
    }
    return grow(g.strands, g.count, sizeof *g.strands);
}

void free_strands(strand *strands) {
    for (strand *each = strands; each && each->name; ++each) free(each->name), free(each->repeats);
    free(strands);
}

static uint64_t offset_of_copy(const strand *of, uint64_t copy) {
    uint64_t offset = of->offset_bytes;
    for (size_t i = 0; i < of->repeat_count; copy /= of->repeats[i++].count)
        offset += copy % of->repeats[i].count * of->repeats[i].stride_bytes;
    return offset;
}

void visit_strand(const strand *of, const warplog_batch *batch, uint32_t first_row, uint32_t rows,
                  tile_visitor *visit, void *context) {
    const warplog_column *column = &batch->columns[of->field];
    const warplog_field *field = column->field;
    size_t stride = field->type->size_bytes;
    size_t elements = column->starts ? column->starts[first_row + rows] - column->starts[first_row]
                                     : (size_t)rows * fixed_steps(field);
    if (field->rank > 1) elements *= column->step_bytes / stride;
    const char *data = warplog_column_value(column, first_row).data;
    for (size_t done = 0; done < elements; done += STRAND_TILE)
        for (uint64_t copy = 0; copy < of->copies; ++copy) {
            double values[STRAND_TILE];
            size_t count = elements - done < STRAND_TILE ? elements - done : STRAND_TILE;
            const char *first = data + done * stride + offset_of_copy(of, copy);
            warplog_scalars_to_doubles(of->type, first, stride, count, values);
            visit(context, first, stride, count, values);
        }
}
