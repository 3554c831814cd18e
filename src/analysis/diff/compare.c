// Whether operands and values agree, exactly or within a tolerance.
#include "compare.h"

#include <math.h>

static bool are_close(double a, double b, double scale, const warplog_diff_options *within) {
    if (!isfinite(a) || !isfinite(b)) return a == b || (isnan(a) && isnan(b));
    return fabs(a - b) <= within->absolute + within->relative * scale;
}

// ---- Operations ----

// The weights have random signs and sizes below 2, so elements that each keep to the tolerance move
// the sum by a few times the norm of their changes, where a change of order or sign moves it by
// about the operand's own norm.
static bool sums_differ(const warplog_operand *a, const warplog_operand *b,
                        const warplog_diff_options *within) {
    double root = sqrt((double)operand_elements(a)), norm = fmax(a->norm, b->norm);
    double changes = within->absolute * root + within->relative * norm;
    double rounding = a->element_bytes > 4 && b->element_bytes > 4 ? 1e-12 : 4e-5;
    return fabs(a->weighted_sum - b->weighted_sum) > fmin(2 * root, 10) * changes + rounding * norm;
}

static bool counts_differ(const warplog_operand *a, const warplog_operand *b) {
    bool has_signs = a->negative_inf_count != WARPLOG_UNKNOWN_COUNT &&
                     b->negative_inf_count != WARPLOG_UNKNOWN_COUNT;
    return a->nan_count != b->nan_count || a->inf_count != b->inf_count ||
           a->first_bad != b->first_bad ||
           (has_signs && (a->negative_inf_count != b->negative_inf_count ||
                          a->first_nan != b->first_nan || a->first_inf != b->first_inf));
}

static bool operands_differ(comparer *by, const warplog_operand *a, const warplog_operand *b) {
    const warplog_diff_options *within = &by->within;
    if (a->rows != b->rows || a->cols != b->cols) return true;
    if (a->digest == b->digest && (!operand_is_floating(a) || !counts_differ(a, b))) return false;
    if (!within->has_tolerance || !operand_is_floating(a)) return true;
    // An extreme near zero is as uncertain as the largest element.
    double largest = fmax(fmax(fabs(a->min), fabs(a->max)), fmax(fabs(b->min), fabs(b->max)));
    if (counts_differ(a, b) || !are_close(a->min, b->min, largest, within) ||
        !are_close(a->max, b->max, largest, within) ||
        !are_close(a->norm, b->norm, fmax(a->norm, b->norm), within))
        return true;
    if (!isnan(a->weighted_sum) && !isnan(b->weighted_sum)) return sums_differ(a, b, within);
    by->without_sums += operand_elements(a) > 1;
    return false;
}

// The second run's operand that goes with the first's, or NULL if it is not to be compared. A
// traced launch's are matched by name, since a struct may hold stray pointers. Memory beyond an
// argument's own may be another stream's to write.
static const warplog_operand *twin_of(const warplog_operation *a, size_t index,
                                      const warplog_operation *b) {
    const warplog_operand *own = a->operands[index];
    if (!(a->flags & WARPLOG_OPERATION_TRACED)) {
        const warplog_operand *other = b->operands[index];
        bool may_be_unset = (own->traits | other->traits) & WARPLOG_TRAIT_UNSET;
        return operand_is_unseen(own) || operand_is_unseen(other) || may_be_unset ? NULL : other;
    }
    bool is_shared = (a->flags | b->flags) & WARPLOG_OPERATION_SHARED;
    if (!strcmp(own->type, "raw") || operand_is_unchanged(own) ||
        (is_shared && operand_is_beyond(own)))
        return NULL;
    for (size_t i = 0; i < b->operand_count; ++i) {
        const warplog_operand *other = b->operands[i];
        if (!strcmp(other->name, own->name) && !operand_is_unchanged(other) &&
            (!is_shared || other->bytes == own->bytes))
            return other;
    }
    return NULL;
}

warplog_difference_kind compare_operations(comparer *by, const warplog_operation *a,
                                           const warplog_operation *b, warplog_difference *found) {
    bool is_traced = a->flags & WARPLOG_OPERATION_TRACED;
    if (strcmp(a->name, b->name) != 0 || (!is_traced && a->operand_count != b->operand_count))
        return WARPLOG_DIFFERENT_OPERATION;
    size_t none = a->operand_count, first[2] = {none, none}; // output, and input
    for (size_t i = 0; i < a->operand_count; ++i) {
        size_t *own = &first[a->operands[i]->role == WARPLOG_READ];
        const warplog_operand *twin = *own == none ? twin_of(a, i, b) : NULL;
        if (twin && operands_differ(by, a->operands[i], twin)) *own = i;
    }
    size_t shown = first[first[0] == none];
    if (shown == none) return 0;
    found->operands[0] = a->operands[shown];
    found->operands[1] = twin_of(a, shown, b);
    if (first[0] == none) return WARPLOG_DIFFERENT_INPUT;
    found->input = first[1] == none ? NULL : a->operands[first[1]];
    return WARPLOG_DIFFERENT_OUTPUT;
}

// ---- Values ----

static size_t text_length(const scalar *at, warplog_value value) {
    bool counted = warplog_field_has_run_time_count(value.field) && value.field->rank == 1 &&
                   !value.field->type->member_count;
    return counted ? at->text_bytes
                   : strnlen((const char *)value.data + at->offset_bytes, at->text_bytes);
}

static bool scalars_differ(const scalar *a, warplog_value in_a, const scalar *b, warplog_value in_b,
                           const warplog_diff_options *within) {
    const char *left = (const char *)in_a.data + a->offset_bytes,
               *right = (const char *)in_b.data + b->offset_bytes;
    if (a->is_text || b->is_text) {
        size_t length = a->is_text ? text_length(a, in_a) : 0;
        return a->is_text != b->is_text || length != text_length(b, in_b) ||
               memcmp(left, right, length) != 0;
    }
    warplog_integer m, n;
    if (warplog_scalar_to_integer(a->type, left, &m) &&
        warplog_scalar_to_integer(b->type, right, &n))
        return a->type->kind == WARPLOG_KIND_POINTER
                   ? !m.low != !n.low
                   : m.low != n.low || m.high != n.high || m.negative != n.negative;
    double x = warplog_scalar_to_double(a->type, left),
           y = warplog_scalar_to_double(b->type, right);
    if (within->has_tolerance || isnan(x) || isnan(y))
        return !are_close(x, y, fmax(fabs(x), fabs(y)), within);
    size_t bytes = warplog_scalar_bytes(a->type);
    if (a->type->kind != b->type->kind || bytes != warplog_scalar_bytes(b->type)) return x != y;
    return memcmp(left, right, a->type->kind == WARPLOG_KIND_FLOAT80 ? 10 : bytes) != 0;
}

// The second value's scalars are listed, and then met in a walk over the first's.
typedef struct comparison {
    comparer *by;
    warplog_value a, b;
    size_t met;
    warplog_difference *found;
    arena *memory;
} comparison;

static bool list_scalar(void *context, const scalar *found) {
    comparer *by = context;
    return source_has(by->log, ARRAY_ADD(&by->scalars, *found));
}

static bool meet_scalar(void *context, const scalar *a) {
    comparison *c = context;
    if (c->met++ >= c->by->scalars.count) return true;
    scalar b = c->by->scalars.items[c->met - 1];
    if (!scalars_differ(a, c->a, &b, c->b, &c->by->within)) return true;
    if (!c->memory) return false;
    b.path = a->path;
    c->found->values[0] = scalar_value(a, c->a, c->memory);
    c->found->values[1] = scalar_value(&b, c->b, c->memory);
    source_has(c->by->log, c->found->values[0].field && c->found->values[1].field);
    return false;
}

bool values_differ(comparer *by, warplog_value a, warplog_value b, warplog_difference *found,
                   arena *memory) {
    comparison c = {by, a, b, 0, found, memory};
    by->scalars.count = 0;
    walk_scalars(b.field, b.count, list_scalar, by);
    if (!walk_scalars(a.field, a.count, meet_scalar, &c)) return true;
    if (c.met == by->scalars.count && a.true_count == b.true_count) return false;
    found->shapes_differ = true;
    found->values[0] = a;
    found->values[1] = b;
    return true;
}
