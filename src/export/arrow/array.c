// Builds Arrow arrays from logged values, and exports them.
#include "array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warplog/detail/frame.h>

enum { WIDEN_AT_ONCE = 256 };

// ---- Shapes ----

array_builder array_of_format(const char *name, const char *format, size_t item_bytes) {
    array_builder array = {.shape = ARRAY_COPIED, .name = name, .item_bytes = item_bytes};
    if (!strcmp(format, "n")) array.shape = ARRAY_NULL;
    if (!strcmp(format, "b")) array.shape = ARRAY_BOOL;
    if (!strcmp(format, "u")) array.shape = ARRAY_TEXT;
    snprintf(array.format, sizeof array.format, "%s", format);
    return array;
}

static void shape_scalar(array_builder *array, const warplog_type *type) {
    size_t bytes = warplog_scalar_bytes(type);
    int power = __builtin_ctzll(bytes);
    bool is_signed = type->kind == WARPLOG_KIND_SIGNED || type->kind == WARPLOG_KIND_CHAR;
    char letter[2] = {(is_signed                        ? "csil?"
                       : warplog_type_is_floating(type) ? "fffg?"
                                                        : "CSIL?")[power]};
    const char *format = type->kind == WARPLOG_KIND_BOOL ? "b" : bytes == 16 ? "w:16" : letter;
    *array = array_of_format("item", format, bytes);
    array->type = type;
    if (warplog_type_is_floating(type) && bytes < sizeof(float)) array->shape = ARRAY_WIDENED;
}

static bool shape_parent(array_builder *array, array_shape shape, size_t item_bytes,
                         size_t children) {
    *array = array_of_format("item", shape == ARRAY_STRUCT ? "+s" : "+l", item_bytes);
    array->shape = shape;
    array->children = calloc(children, sizeof *array);
    array->child_count = array->children ? children : 0;
    return array->children != NULL;
}

static bool shape_fixed_list(array_builder *array, size_t item_bytes, uint32_t extent) {
    bool shaped = shape_parent(array, ARRAY_FIXED_LIST, item_bytes, 1);
    snprintf(array->format, sizeof array->format, "+w:%u", extent);
    return shaped;
}

// The shape of `field` from one of its dimensions inwards.
static bool shape_fixed(array_builder *array, const warplog_field *field, uint32_t dimension) {
    const warplog_type *type = field->type;
    size_t bytes = type->size_bytes;
    for (uint32_t i = dimension; i < field->rank; ++i) bytes *= field->extent[i];
    if (dimension + 1 == field->rank && type->kind == WARPLOG_KIND_CHAR) {
        *array = array_of_format("item", "u", bytes);
        return true;
    }
    if (dimension < field->rank)
        return shape_fixed_list(array, bytes, field->extent[dimension]) &&
               shape_fixed(array->children, field, dimension + 1);
    if (type->kind != WARPLOG_KIND_STRUCT) {
        if (type->components > 1 && !shape_fixed_list(array, bytes, type->components)) return false;
        shape_scalar(type->components > 1 ? array->children : array, type);
        return true;
    }
    if (!shape_parent(array, ARRAY_STRUCT, bytes, type->member_count)) return false;
    for (uint32_t i = 0; i < type->member_count; ++i) {
        if (!shape_fixed(&array->children[i], &type->members[i], 0)) return false;
        array->children[i].name = type->members[i].name;
        array->children[i].offset_bytes = type->members[i].offset_bytes;
    }
    return true;
}

bool array_of_field(array_builder *array, const warplog_field *field) {
    bool is_text = field->rank == 1 && field->type->kind == WARPLOG_KIND_CHAR;
    // What is too large for a record is always cut, and so has no fixed size.
    bool is_fixed = !warplog_field_has_run_time_count(field) &&
                    warplog_field_bytes(field) <= WARPLOG_SPILL_MAX_BYTES;
    if (is_text || is_fixed) return shape_fixed(array, field, 0);
    if (field->rank)
        return shape_parent(array, ARRAY_LIST, 0, 1) && shape_fixed(array->children, field, 1);
    *array = array_of_format("item", "n", 0);
    return true;
}

void array_free(array_builder *array) {
    for (size_t i = 0; i < array->child_count; ++i) array_free(&array->children[i]);
    free(array->children);
    text_free(&array->values);
    text_free(&array->ends);
    text_free(&array->valid);
}

void array_put_layout(warplog_text *to, const array_builder *array) {
    int kind = array->type && warplog_type_is_floating(array->type) ? (int)array->type->kind : 0;
    put_format(to, "%s %d %zu;", array->format, kind, array->child_count);
    for (size_t i = 0; i < array->child_count; ++i) {
        const array_builder *child = &array->children[i];
        put_format(to, "%s%c%zu %zu;", child->name, 0, child->offset_bytes, child->item_bytes);
        array_put_layout(to, child);
    }
}

// ---- Items ----

// Arrow's text must be UTF-8, so what is not ASCII goes through the escaper.
static void put_utf8(warplog_text *to, const char *text, size_t bytes) {
    for (size_t start = 0, end = 0; start < bytes; start = end) {
        bool is_ascii = !(text[start] & 0x80);
        while (end < bytes && !(text[end] & 0x80) == is_ascii) end += 1;
        if (is_ascii)
            warplog_append(to, text + start, end - start);
        else
            warplog_append_string(to, text + start, end - start, WARPLOG_STYLE_BARE);
    }
}

static void end_item(array_builder *array) {
    int32_t ends[2] = {
        0, (int32_t)(array->shape == ARRAY_TEXT ? array->values.length : array->children->length)};
    bool is_first = !array->ends.length;
    warplog_append(&array->ends, ends + !is_first, (1 + is_first) * sizeof *ends);
    array->length += 1;
}

void array_add_text(array_builder *array, const char *text, size_t bytes) {
    put_utf8(&array->values, text, bytes);
    end_item(array);
}

static void add_copies(array_builder *array, const char *items, size_t stride_bytes, size_t count) {
    size_t bytes = array->shape == ARRAY_WIDENED ? sizeof(float) : array->item_bytes;
    char *to = text_extend(&array->values, count * bytes);
    if (!to) return;
    if (!items)
        memset(to, 0, count * bytes);
    else if (stride_bytes == bytes)
        memcpy(to, items, count * bytes);
    else
        for (size_t i = 0; i < count; ++i) memcpy(to + i * bytes, items + i * stride_bytes, bytes);
}

static void add_widened(array_builder *array, const char *items, size_t stride_bytes,
                        size_t count) {
    float *to = text_extend(&array->values, count * sizeof *to);
    for (size_t done = 0; to && done < count; done += WIDEN_AT_ONCE) {
        double wide[WIDEN_AT_ONCE];
        size_t now = count - done < WIDEN_AT_ONCE ? count - done : WIDEN_AT_ONCE;
        warplog_scalars_to_doubles(array->type, items + done * stride_bytes, stride_bytes, now,
                                   wide);
        for (size_t i = 0; i < now; ++i) to[done + i] = (float)wide[i];
    }
}

static void add_fixed_lists(array_builder *array, const char *items, size_t stride_bytes,
                            size_t count) {
    array_builder *child = array->children;
    size_t extent = array->item_bytes / child->item_bytes;
    if (!items || stride_bytes == array->item_bytes)
        array_add(child, items, child->item_bytes, count * extent);
    else
        for (size_t i = 0; i < count; ++i)
            array_add(child, items + i * stride_bytes, child->item_bytes, extent);
}

void array_add(array_builder *array, const void *items, size_t stride_bytes, size_t count) {
    const char *from = items;
    if (array->shape == ARRAY_TEXT || array->shape == ARRAY_LIST) {
        for (size_t i = 0; i < count; ++i) {
            const char *text = from ? from + i * stride_bytes : "";
            array_add_text(array, text, strnlen(text, array->item_bytes));
        }
        return;
    }
    array->length += count;
    if (array->shape == ARRAY_FIXED_LIST)
        add_fixed_lists(array, from, stride_bytes, count);
    else if (array->shape == ARRAY_STRUCT)
        for (array_builder *child = array->children; child < array->children + array->child_count;
             ++child)
            array_add(child, from ? from + child->offset_bytes : NULL, stride_bytes, count);
    else if (array->shape == ARRAY_WIDENED && from)
        add_widened(array, from, stride_bytes, count);
    else
        add_copies(array, from, stride_bytes, count);
}

// A value that may have been cut. One of a fixed size is then null.
static void add_counted(array_builder *array, warplog_value value, size_t step_bytes) {
    size_t bytes = value.count * step_bytes;
    bool has_any_size = array->shape == ARRAY_TEXT || array->shape == ARRAY_LIST;
    if (warplog_value_is_null(value) || (!has_any_size && (!bytes || bytes != array->item_bytes))) {
        array_fill_with_nulls(array, array->length + 1);
    } else if (array->shape == ARRAY_TEXT) {
        array_add_text(array, value.data,
                       value.field->extent[0] ? strnlen(value.data, bytes) : bytes);
    } else if (array->shape == ARRAY_LIST) {
        array_add(array->children, value.data, step_bytes, value.count);
        end_item(array);
    } else {
        array_add(array, value.data, bytes, 1);
    }
}

static inline void gather(char *to, uint32_t field, const warplog_group *const *groups,
                          size_t count, size_t bytes) {
    for (const warplog_group *const *end = groups + count; groups < end; ++groups) {
        const warplog_group *group = *groups;
        const char *from =
            (const char *)group->batch->columns[field].data + group->first_row * bytes;
        if (group->rows == 1)
            memcpy(to, from, bytes);
        else
            memcpy(to, from, group->rows * bytes);
        to += group->rows * bytes;
    }
}

static inline void gather_lone(char *restrict to, uint32_t field, group_run run, size_t bytes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < run.count; ++i) {
        const char *values = run.groups[i]->batch->columns[field].data;
        memcpy(to + i * bytes, values + run.groups[i]->first_row * bytes, bytes);
    }
}

static void add_fixed_rows(array_builder *array, uint32_t field, group_run run) {
    size_t bytes = array->item_bytes;
    warplog_text gathered = {0};
    bool is_copied = array->shape == ARRAY_COPIED;
    char *to = text_extend(is_copied ? &array->values : &gathered, run.rows * bytes);
    if (to && bytes == 4 && run.rows == run.count)
        gather_lone(to, field, run, 4);
    else if (to && bytes == 8 && run.rows == run.count)
        gather_lone(to, field, run, 8);
    else if (to && bytes == 4)
        gather(to, field, run.groups, run.count, 4);
    else if (to && bytes == 8)
        gather(to, field, run.groups, run.count, 8);
    else if (to)
        gather(to, field, run.groups, run.count, bytes);
    array->valid.failed |= !to;
    if (is_copied)
        array->length += run.rows;
    else
        array_add(array, to, bytes, run.rows);
    text_free(&gathered);
}

void array_add_rows(array_builder *array, uint32_t field, group_run run, uint8_t *cut) {
    if (!run.groups[0]->batch->columns[field].starts && array->shape != ARRAY_TEXT) {
        add_fixed_rows(array, field, run);
        return;
    }
    for (size_t i = 0; i < run.count; ++i) {
        const warplog_group *group = run.groups[i];
        const warplog_column *column = &group->batch->columns[field];
        for (uint32_t row = group->first_row; row < group->first_row + group->rows; ++row) {
            warplog_value value = warplog_column_value(column, row);
            *cut++ |= warplog_value_is_cut(value);
            add_counted(array, value, column->step_bytes);
        }
    }
}

static void set_validity(array_builder *array, size_t length, bool valid) {
    size_t count = length - array->valid.length;
    void *flags = text_extend(&array->valid, count);
    if (flags) memset(flags, valid, count);
}

void array_set_null(array_builder *array, size_t first, size_t count) {
    set_validity(array, first, true);
    set_validity(array, first + count, false);
}

void array_fill_with_nulls(array_builder *array, size_t length) {
    if (array->length == length) return;
    array_set_null(array, array->length, length - array->length);
    array_add(array, NULL, 0, length - array->length);
}

// ---- Exporting ----

// A consumer may have moved children out, which leaves them released.
static void release_schema(struct ArrowSchema *schema) {
    struct ArrowSchema *parts = schema->private_data;
    for (int64_t i = 0; parts && i <= schema->n_children; ++i)
        if (parts[i].release) parts[i].release(&parts[i]);
    free(parts);
    free(schema->children);
    free((char *)schema->format);
    free((char *)schema->name);
    schema->release = NULL;
}

bool array_export_schema(const array_builder *array, struct ArrowSchema *schema) {
    size_t count = array->child_count;
    warplog_text name = {0};
    put_utf8(&name, array->name, strlen(array->name) + 1);
    struct ArrowSchema *parts = calloc(count + 1, sizeof *parts); // the last is the dictionary
    *schema = (struct ArrowSchema){.format = strdup(array->format),
                                   .name = name.data,
                                   .flags = ARROW_FLAG_NULLABLE,
                                   .n_children = (int64_t)count,
                                   .children = calloc(count + 1, sizeof parts),
                                   .release = release_schema,
                                   .private_data = parts};
    bool whole = parts && schema->format && !name.failed && schema->children;
    for (size_t i = 0; i < count && whole; ++i)
        whole = array_export_schema(&array->children[i], schema->children[i] = &parts[i]);
    if (whole && array->dictionary) {
        array_builder texts = array_of_format("", "u", 0);
        whole = array_export_schema(&texts, schema->dictionary = &parts[count]);
    }
    if (!whole) release_schema(schema);
    return whole;
}

static void release_array(struct ArrowArray *array) {
    struct ArrowArray *parts = array->private_data;
    for (int64_t i = 0; parts && i <= array->n_children; ++i)
        if (parts[i].release) parts[i].release(&parts[i]);
    for (int64_t i = 0; array->buffers && i < array->n_buffers; ++i)
        free((void *)array->buffers[i]);
    free(parts);
    free(array->buffers);
    free(array->children);
    array->release = NULL;
}

// Turns a byte for each item into a bit, and returns how many are zero.
static size_t pack_bits(warplog_text *flags) {
    size_t zeros = 0;
    for (size_t start = 0; start < flags->length; start += 8) {
        unsigned bits = 0;
        for (size_t i = start; i < start + 8 && i < flags->length; ++i) {
            bits |= (unsigned)(flags->data[i] != 0) << (i - start);
            zeros += !flags->data[i];
        }
        flags->data[start / 8] = (char)bits;
    }
    return zeros;
}

// The next batch is likely to be as large, and room made now spares copying as it grows.
static bool hand_over(warplog_text *buffer, struct ArrowArray *to) {
    warplog_text next = {0};
    bool whole = text_room(buffer, 0) && text_room(&next, buffer->length + buffer->length / 64);
    to->buffers[to->n_buffers++] = buffer->data;
    *buffer = next;
    return whole;
}

static bool export_buffers(array_builder *array, struct ArrowArray *to) {
    bool whole = !array->valid.failed;
    bool has_ends = array->shape == ARRAY_TEXT || array->shape == ARRAY_LIST;
    if (array->shape == ARRAY_NULL) {
        text_clear(&array->valid);
        to->null_count = to->length;
        return true;
    }
    if (array->valid.length) {
        set_validity(array, array->length, true);
        to->null_count = (int64_t)pack_bits(&array->valid);
        whole = hand_over(&array->valid, to);
    }
    to->n_buffers = 1;
    if (has_ends && !array->length) warplog_append(&array->ends, &(int32_t){0}, sizeof(int32_t));
    if (has_ends) whole &= hand_over(&array->ends, to);
    if (array->shape == ARRAY_BOOL) pack_bits(&array->values);
    return array->child_count ? whole : hand_over(&array->values, to) && whole;
}

static bool export_dictionary(const map *dictionary, struct ArrowArray *exported) {
    array_builder texts = array_of_format("", "u", 0);
    for (size_t i = 0; i < dictionary->count; ++i) {
        const char *text = map_key(dictionary, dictionary->values[i], NULL);
        array_add_text(&texts, text, strlen(text));
    }
    bool whole = array_export(&texts, exported);
    array_free(&texts);
    return whole;
}

bool array_export(array_builder *array, struct ArrowArray *exported) {
    size_t count = array->child_count;
    struct ArrowArray *parts = calloc(count + 1, sizeof *parts); // the last is the dictionary
    *exported = (struct ArrowArray){.length = (int64_t)array->length,
                                    .n_children = (int64_t)count,
                                    .buffers = calloc(3, sizeof(void *)),
                                    .children = calloc(count + 1, sizeof parts),
                                    .release = release_array,
                                    .private_data = parts};
    bool whole =
        parts && exported->buffers && exported->children && export_buffers(array, exported);
    for (size_t i = 0; i < count && whole; ++i)
        whole = array_export(&array->children[i], exported->children[i] = &parts[i]);
    if (whole && array->dictionary)
        whole = export_dictionary(array->dictionary, exported->dictionary = &parts[count]);
    array->length = 0;
    if (!whole) release_array(exported);
    return whole;
}
