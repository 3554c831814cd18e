// Reads `op` records by the names of their fields, so that those of any release will do.
#include "operation.h"

#include <math.h>
#include <stdlib.h>
#include <warplog/warplog.h>

#include "base/list.h"
#include "base/map.h"
#include "query/record_text.h"

typedef warplog_operand operand;
WARPLOG_DESCRIBE(operand, WARPLOG_OPERAND_MEMBERS);

// clang-format off
#define FIELDS(X)                                                                             \
    X(output) X(inputs) X(others) X(op) X(context) X(sequence) X(file) X(line) X(stream)      \
    X(flags) X(dimensions) X(operand_count) X(index) X(value) X(from) X(born_index)           \
    X(born_value) X(born_from) X(module) X(node) X(within) X(number) X(call)
// clang-format on
#define FIELD_NUMBER(name) FIELD_##name,
#define FIELD_NAME(name) #name,
enum { FIELDS(FIELD_NUMBER) FIELD_COUNT, OPERAND_FIELDS = FIELD_others + 1 };

struct operation_layout {
    int fields[FIELD_COUNT]; // -1 for one that the site lacks
    bool is_part;
    bool is_native[OPERAND_FIELDS];                                   // laid out as warplog_operand
    const warplog_field *members[OPERAND_FIELDS][WARPLOG_MAX_FIELDS]; // by warplog_operand's
};

static const warplog_type *native_type(void) {
    return WARPLOG_STRUCT_DESCRIPTOR(operand)->type;
}

// Every release has the members up to `digest`.
static bool find_members(operation_layout *layout, int field, const warplog_type *logged) {
    const warplog_type *native = native_type();
    layout->is_native[field] = logged->size_bytes == native->size_bytes;
    for (uint32_t i = 0; i < native->member_count; ++i) {
        const warplog_field *wanted = &native->members[i], *found = NULL;
        for (uint32_t j = 0; j < logged->member_count; ++j)
            if (strcmp(logged->members[j].name, wanted->name) == 0) found = &logged->members[j];
        if (found ? field_is_text(found) != field_is_text(wanted)
                  : wanted->offset_bytes <= offsetof(operand, digest))
            return false;
        layout->members[field][i] = found;
        layout->is_native[field] &= found && found->offset_bytes == wanted->offset_bytes &&
                                    found->type->kind == wanted->type->kind &&
                                    warplog_field_bytes(found) == warplog_field_bytes(wanted);
    }
    return true;
}

const operation_layout *operation_layout_of(warplog_source *log, const warplog_site *site,
                                            arena *memory) {
    static const char *const names[] = {FIELDS(FIELD_NAME)};
    bool is_part = strcmp(site->event, "op.operands") == 0;
    if (!is_part && strcmp(site->event, "op") != 0) return NULL;
    operation_layout layout = {.is_part = is_part};
    int *at = layout.fields;
    for (int i = 0; i < FIELD_COUNT; ++i) {
        at[i] = warplog_site_find(site, names[i]);
        if (i < OPERAND_FIELDS && at[i] >= 0 && !find_members(&layout, i, site->fields[at[i]].type))
            return NULL;
    }
    if (at[FIELD_context] < 0 || at[FIELD_sequence] < 0 ||
        (is_part ? at[FIELD_others] : at[FIELD_op] | at[FIELD_output]) < 0)
        return NULL;
    return source_needs(log, arena_copy(memory, &layout, sizeof layout));
}

const operation_layout **operation_layouts(warplog_source *log, arena *memory) {
    const operation_layout **layouts = source_per_site(log, memory, sizeof *layouts);
    if (!layouts) return NULL;
    EACH_SITE (site, log->reader)
        layouts[site->index] = operation_layout_of(log, site->site, memory);
    return log->failure.status ? NULL : layouts;
}

void plan_operations(void *context, const warplog_log_site *site, warplog_site_plan *plan) {
    plan->wanted = (*(const operation_layout ***)context)[site->index] != NULL;
}

bool has_all_operations(const warplog_source *log, const operation_layout *const *layouts) {
    warplog_totals totals = warplog_reader_totals(log->reader);
    bool takes_clean_ones = false;
    EACH_SITE (site, log->reader)
        takes_clean_ones |=
            layouts[site->index] && site->records && site->site->level < WARPLOG_LEVEL_WARN;
    bool is_filtered = false;
    EACH_FILE (file, log->reader) is_filtered |= warplog_file_value(file, "filter") != NULL;
    return (takes_clean_ones || !is_filtered) && !totals.lost && !totals.let_go &&
           !totals.damaged_bytes;
}

// ---- Reading ----

static warplog_value field_of(const operation_layout *layout, const warplog_record *record,
                              int field) {
    return layout->fields[field] < 0
               ? (warplog_value){0}
               : warplog_record_value(record, (uint32_t)layout->fields[field]);
}

static void convert_member(const warplog_field *logged, const char *from,
                           const warplog_field *native, char *to) {
    size_t room = warplog_field_bytes(native);
    if (field_is_text(native)) {
        size_t length = strnlen(from, logged->extent[0]), kept = length < room ? length : room - 1;
        memcpy(to, from + length - kept, kept);
    } else if (warplog_type_is_floating(native->type)) {
        *(double *)to = warplog_scalar_to_double(logged->type, from);
    } else {
        memcpy(to, &(int64_t){value_integer((warplog_value){logged, from, 1, 1})}, room);
    }
}

static void read_operand(const operation_layout *layout, int field, const char *data, operand *to) {
    if (layout->is_native[field]) {
        memcpy(to, data, sizeof *to);
        to->name[sizeof to->name - 1] = to->type[sizeof to->type - 1] = 0;
        return;
    }
    *to = (operand){.negative_inf_count = WARPLOG_UNKNOWN_COUNT,
                    .first_nan = -1,
                    .first_inf = -1,
                    .weighted_sum = NAN,
                    .role = field == FIELD_inputs ? WARPLOG_READ : WARPLOG_WRITTEN};
    const warplog_type *native = native_type();
    for (uint32_t i = 0; i < native->member_count; ++i) {
        const warplog_field *logged = layout->members[field][i], *member = &native->members[i];
        if (logged)
            convert_member(logged, data + logged->offset_bytes, member,
                           (char *)to + member->offset_bytes);
    }
    if (!to->inf_count) to->first_nan = to->first_bad;
    if (!to->nan_count) to->first_inf = to->first_bad;
    if (!to->element_bytes)
        to->element_bytes = (uint32_t)strtoul(to->type + strcspn(to->type, "136"), NULL, 10) / 8;
}

const warplog_dimension *warplog_operand_dimensions(const warplog_operand *of) {
    return (const warplog_dimension *)(of + 1);
}

// An operand, with its dimensions behind it. It moves `listed` past those that are its own.
static operand *place_operand(const operand *read, warplog_value *listed, arena *memory) {
    bool has_own =
        read->rank && read->rank <= WARPLOG_MAX_DIMENSIONS && read->rank <= listed->count;
    unsigned short rank = has_own ? read->rank : read->cols == 1 ? 1 : 2;
    operand *placed = arena_allocate(memory, sizeof *placed + rank * sizeof(warplog_dimension));
    if (!placed) return NULL;
    *placed = *read;
    placed->rank = rank;
    warplog_dimension *dimensions = (warplog_dimension *)(placed + 1);
    if (has_own) {
        memcpy(dimensions, listed->data, rank * sizeof *dimensions);
        listed->data = (const char *)listed->data + rank * sizeof *dimensions;
        listed->count -= rank;
        return placed;
    }
    uint64_t width = (uint64_t)read->cols * read->element_bytes;
    uint64_t pitch = read->rows > 1 ? (read->bytes - width) / (uint64_t)(read->rows - 1) : width;
    if (read->rows == 1 && read->cols == 1) pitch = 0; // which tells a scalar from a vector of one
    dimensions[0] = (warplog_dimension){read->rows, (warplog_index)pitch};
    if (rank > 1) dimensions[1] = (warplog_dimension){read->cols, read->element_bytes};
    return placed;
}

// `field` is the index's, and those of the value and of the inputs follow it.
static bool read_element(const operation_layout *layout, const warplog_record *record, int field,
                         arena *memory, bad_element *to) {
    warplog_value value = field_of(layout, record, field + 1);
    warplog_value from = field_of(layout, record, field + 2);
    *to = (bad_element){.index = -1};
    if (!value.count) return true;
    to->index = value_integer(field_of(layout, record, field));
    to->value = warplog_scalar_to_double(value.field->type, value.data);
    if (!from.count) return true;
    double *made_from = arena_allocate(memory, from.count * sizeof *made_from);
    if (!made_from) return false;
    warplog_scalars_to_doubles(from.field->type, from.data, warplog_field_step_bytes(from.field),
                               from.count, made_from);
    to->from = made_from;
    to->from_count = from.count;
    return true;
}

// Records of release 0.1 say what an operation means only by its name.
static void infer_meaning(operation *op, operand *output) {
    const char *name = op->shown.name;
    if (strcmp(name, "watch") == 0) output->role = WARPLOG_SEEN;
    if (op->first.index >= 0)
        *(isnan(op->first.value) ? &output->first_nan : &output->first_inf) = op->first.index;
    if (!operand_is_bad(output)) return;
    op->hides_factors = list_matches("axpby,*_scaled,spmv", name);
    if (!list_matches("copy,fill,negate,add*,subtract*,multiply,divide*,min,max,scale,axpby", name))
        return;
    op->shown.flags = WARPLOG_OPERATION_ELEMENTWISE;
    bool is_born = op->first.from_count;
    for (size_t i = 0; i < op->first.from_count; ++i) is_born &= isfinite(op->first.from[i]) != 0;
    if (is_born) op->born = op->first;
}

operation *operation_read(const operation_layout *layout, const warplog_record *record,
                          arena *memory) {
#define FIELD(name) field_of(layout, record, FIELD_##name)
    size_t count = FIELD(output).count + FIELD(inputs).count + FIELD(others).count;
    operation *op = arena_zeroed(memory, 1, sizeof *op + (count + 1) * sizeof(operand *));
    if (!op) return NULL;
    operand **operands = (operand **)(op + 1), **next = operands;
    warplog_value dimensions = FIELD(dimensions);
    if (dimensions.count && warplog_field_step_bytes(dimensions.field) != sizeof(warplog_dimension))
        dimensions.count = 0;
    for (int field = 0; field < OPERAND_FIELDS; ++field) {
        warplog_value list = field_of(layout, record, field);
        for (size_t i = 0; i < list.count; ++i) {
            operand read;
            read_operand(layout, field,
                         (const char *)list.data + i * warplog_field_step_bytes(list.field), &read);
            if (!(*next++ = place_operand(&read, &dimensions, memory))) return NULL;
        }
    }
    if (!count) operands[0] = place_operand(&(operand){0}, &dimensions, memory);
    op->shown = (warplog_operation){layout->is_part ? "operands" : value_string(FIELD(op), memory),
                                    value_string(FIELD(file), memory),
                                    (uint32_t)value_integer(FIELD(line)),
                                    (uint32_t)value_integer(FIELD(flags)),
                                    (uint64_t)value_integer(FIELD(context)),
                                    (uint64_t)value_integer(FIELD(sequence)),
                                    (uint64_t)value_integer(FIELD(stream)),
                                    count ? count : 1,
                                    (const operand *const *)operands,
                                    .module = "",
                                    .node = "",
                                    .within = ""};
    if (is_operator(&op->shown)) {
        op->shown.module = value_string(FIELD(module), memory);
        op->shown.node = value_string(FIELD(node), memory);
        op->shown.within = value_string(FIELD(within), memory);
        op->shown.number = (uint64_t)value_integer(FIELD(number));
        op->shown.call = (uint64_t)value_integer(FIELD(call));
        if (!op->shown.module || !op->shown.node || !op->shown.within) return NULL;
    }
    op->operands_in_all = (size_t)value_integer(FIELD(operand_count));
    op->is_part = layout->is_part;
    if (!operands[0] || !op->shown.name || !op->shown.file ||
        !read_element(layout, record, FIELD_index, memory, &op->first) ||
        !read_element(layout, record, FIELD_born_index, memory, &op->born))
        return NULL;
    if (isnan(operands[0]->weighted_sum)) infer_meaning(op, operands[0]);
    return op;
}

warplog_operand *operand_copy(const warplog_operand *of, arena *memory) {
    return arena_copy(memory, of, sizeof *of + of->rank * sizeof(warplog_dimension));
}

warplog_operand *operand_reshaped(const warplog_operand *of, const int64_t *extents, size_t rank,
                                  arena *memory) {
    operand *copy = arena_allocate(memory, sizeof *of + rank * sizeof(warplog_dimension));
    if (!copy) return NULL;
    *copy = *of;
    copy->rank = (unsigned short)rank;
    uint64_t stride_bytes = of->element_bytes;
    for (size_t i = rank; i--; stride_bytes *= (uint64_t)extents[i])
        ((warplog_dimension *)(copy + 1))[i] =
            (warplog_dimension){extents[i], (warplog_index)stride_bytes};
    return copy;
}

warplog_operation *operation_copy(const warplog_operation *of, arena *memory) {
    warplog_operation *copy = arena_copy(memory, of, sizeof *of);
    const operand **operands = arena_allocate(memory, of->operand_count * sizeof *operands);
    if (!copy || !operands) return NULL;
    copy->operands = operands;
    for (size_t i = 0; i < of->operand_count; ++i)
        if (!(operands[i] = operand_copy(of->operands[i], memory))) return NULL;
    const char **texts[] = {&copy->name, &copy->file, &copy->module, &copy->node, &copy->within};
    for (size_t i = 0; i < COUNT_OF(texts); ++i) {
        const char *text = *texts[i];
        if (!(*texts[i] = *text ? arena_copy(memory, text, strlen(text) + 1) : "")) return NULL;
    }
    return copy;
}

static uint64_t add_name(uint64_t hash, const char *name) {
    return (hash << 7 | hash >> 57) * 0x9e3779b97f4a7c15 + hash_bytes(name, strlen(name));
}

uint64_t operation_place(const warplog_operation *of) {
    if (of->flags & WARPLOG_OPERATION_TRACED)
        return add_name(of->flags & WARPLOG_OPERATION_BEFORE, of->name);
    return add_name(add_name(add_name(of->line, of->name), of->file),
                    is_operator(of) ? of->within : of->operands[0]->name);
}

uint64_t operation_call(const warplog_operation *of) {
    uint64_t hash = operation_place(of) + of->context;
    if (of->flags & WARPLOG_OPERATION_TRACED) return hash; // its operands vary with what is known
    if (is_operator(of))
        return add_name(add_name(add_name(hash + of->flags, of->module), of->node),
                        of->operands[0]->name);
    for (size_t i = 1; i < of->operand_count; ++i) hash = add_name(hash, of->operands[i]->name);
    return hash;
}
