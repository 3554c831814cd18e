#include "difference.h"

#include "scalars.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool are_close(double a, double b, double scale, tolerance within) {
    if (!isfinite(a) || !isfinite(b)) return a == b || (isnan(a) && isnan(b));
    return fabs(a - b) <= within.absolute + within.relative * scale;
}

// ---- Operations ----

static bool operands_differ(const operand *a, const operand *b, tolerance within) {
    if (a->rows != b->rows || a->cols != b->cols) return true;
    if (a->digest == b->digest) return false;
    if (!within.is_set || !strchr("fb", a->type[0])) return true;
    // An extreme near zero is as uncertain as the largest element.
    double largest = fmax(fmax(fabs(a->min), fabs(a->max)), fmax(fabs(b->min), fabs(b->max)));
    return a->nan_count != b->nan_count || a->inf_count != b->inf_count ||
           a->first_bad != b->first_bad || !are_close(a->min, b->min, largest, within) ||
           !are_close(a->max, b->max, largest, within) ||
           !are_close(a->norm, b->norm, fmax(a->norm, b->norm), within);
}

static void put_pair(warplog_text *text, const char *what, double a, double b) {
    put_format(text, "%s ", what), put_double(text, a, WARPLOG_STYLE_TEXT);
    put(text, " against "), put_double(text, b, WARPLOG_STYLE_TEXT);
}

static void put_operand_json(warplog_text *text, const char *key, const operand *of) {
    put_format(text,
               ",\"%s\":{\"rows\":%" PRIu64 ",\"cols\":%" PRIu64 ",\"nan_count\":%" PRIu64
               ",\"inf_count\":%" PRIu64 ",\"digest\":%" PRIu64,
               key, of->rows, of->cols, of->nan_count, of->inf_count, of->digest);
    put_double_member(text, "min", of->min);
    put_double_member(text, "max", of->max);
    put_double_member(text, "norm", of->norm);
    put(text, "}");
}

static void describe_operands(const account *told, const char *role, const operand *a,
                              const operand *b) {
    warplog_text *text = told->message;
    put_format(text, ": the %s %s differs, with ", role, a->name);
    if (a->rows != b->rows || a->cols != b->cols)
        put_format(text, "shape %" PRIu64 "x%" PRIu64 " against %" PRIu64 "x%" PRIu64, a->rows,
                   a->cols, b->rows, b->cols);
    else if (a->nan_count != b->nan_count)
        put_pair(text, "NaN count", (double)a->nan_count, (double)b->nan_count);
    else if (a->inf_count != b->inf_count)
        put_pair(text, "Inf count", (double)a->inf_count, (double)b->inf_count);
    else if (a->rows * a->cols == 1)
        put_pair(text, "value", a->min, b->min);
    else if (a->norm != b->norm)
        put_pair(text, "norm", a->norm, b->norm);
    else if (a->max != b->max)
        put_pair(text, "max", a->max, b->max);
    else if (a->min != b->min)
        put_pair(text, "min", a->min, b->min);
    else
        put(text, "the same range and norm but other bits");
    put_string_member(told->members, "operand", a->name);
    put_operand_json(told->members, "a", a);
    put_operand_json(told->members, "b", b);
}

difference_kind compare_operations(const operation *a, const operation *b, tolerance within,
                                   const account *told) {
    if (strcmp(a->call.op, b->call.op) != 0 || a->input_count != b->input_count) {
        if (told) put(told->message, ": the second run has "), put_operation(told->message, b);
        return DIFFERENT_OPERATION;
    }
    size_t input = 0;
    while (input < a->input_count && !operands_differ(&a->inputs[input], &b->inputs[input], within))
        ++input;
    bool has_other_input = input < a->input_count;
    if (!operands_differ(&a->output, &b->output, within)) {
        if (!has_other_input) return DIFFERENT_NOT;
        if (told) describe_operands(told, "input", &a->inputs[input], &b->inputs[input]);
        if (told) put(told->message, ", though the output agrees");
        return DIFFERENT_INPUT;
    }
    if (!told) return DIFFERENT_OUTPUT;
    describe_operands(told, "output", &a->output, &b->output);
    if (has_other_input) {
        put_format(told->message, "; so does the input %s", a->inputs[input].name);
        put_string_member(told->members, "input", a->inputs[input].name);
    } else if (a->input_count) {
        put(told->message, "; the inputs agree");
    }
    return DIFFERENT_OUTPUT;
}

// ---- Values ----

static size_t text_length(const scalar *at, warplog_value value) {
    bool counted = warplog_field_has_run_time_count(value.field) && value.field->rank == 1 &&
                   !value.field->type->member_count;
    return counted ? at->text_bytes
                   : strnlen((const char *)value.data + at->offset_bytes, at->text_bytes);
}

static bool scalars_differ(const scalar *a, warplog_value in_a, const scalar *b, warplog_value in_b,
                           tolerance within) {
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
    if (within.is_set || isnan(x) || isnan(y))
        return !are_close(x, y, fmax(fabs(x), fabs(y)), within);
    size_t bytes = warplog_scalar_bytes(a->type);
    if (a->type->kind != b->type->kind || bytes != warplog_scalar_bytes(b->type)) return x != y;
    return memcmp(left, right, a->type->kind == WARPLOG_KIND_FLOAT80 ? 10 : bytes) != 0;
}

// The second value's scalars are listed, and then met in a walk over the first's.
typedef struct comparison {
    warplog_value a, b;
    scalar *listed;
    size_t count, met;
    tolerance within;
    const account *told;
} comparison;

static bool list_scalar(void *context, const scalar *found) {
    comparison *c = context;
    *APPEND(c->listed, c->count) = *found;
    return true;
}

static void describe_scalars(const comparison *c, const scalar *a, scalar b) {
    const account *told = c->told;
    b.path = a->path;
    put(told->message, ": ");
    size_t start = told->message->length;
    put_path(told->message, a->path, NULL);
    put_string_member(told->members, "field", warplog_text_terminate(told->message) + start);
    put(told->message, " is "), put_scalar(told->message, a, c->a, WARPLOG_STYLE_TEXT);
    put(told->message, " against "), put_scalar(told->message, &b, c->b, WARPLOG_STYLE_TEXT);
    put_key(told->members, "a"), put_scalar(told->members, a, c->a, WARPLOG_STYLE_JSON);
    put_key(told->members, "b"), put_scalar(told->members, &b, c->b, WARPLOG_STYLE_JSON);
}

static bool meet_scalar(void *context, const scalar *a) {
    comparison *c = context;
    if (c->met++ >= c->count) return true;
    const scalar *b = &c->listed[c->met - 1];
    if (!scalars_differ(a, c->a, b, c->b, c->within)) return true;
    if (c->told) describe_scalars(c, a, *b);
    return false;
}

static void put_length(warplog_text *text, warplog_value value) {
    put_format(text, warplog_value_is_null(value) ? "null" : "%" PRIu64, value.true_count);
}

bool values_differ(warplog_value a, warplog_value b, tolerance within, const account *told) {
    comparison c = {.a = a, .b = b, .within = within, .told = told};
    walk_scalars(b.field, b.count, list_scalar, &c);
    bool agree = walk_scalars(a.field, a.count, meet_scalar, &c);
    free(c.listed);
    if (!agree) return true;
    if (c.met == c.count && a.true_count == b.true_count) return false;
    if (!told) return true;
    put_format(told->message, ": %s has another shape, of length ", a.field->name);
    put_length(told->message, a), put(told->message, " against "), put_length(told->message, b);
    put_string_member(told->members, "field", a.field->name);
    return true;
}
