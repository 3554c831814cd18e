#include "operation.h"

#include <warplog/warplog.h>

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

const trace silent_trace = {.flags = TRACE_SILENT};

// Returns the length that is kept.
static unsigned short keep_end(char *to, size_t room, const char *text) {
    size_t length = strlen(text), cut = length < room ? 0 : length - (room - 1);
    memcpy(to, text + cut, length - cut + 1);
    if (cut) memset(to, '.', 3);
    return (unsigned short)(length - cut);
}

warplog_status operation_begin(operation *op, warplog_call call, const char *name, bool waits) {
    *op = (operation){.context = call.context, .about.line = call.line};
    op->about.op_length = keep_end(op->about.op, sizeof op->about.op, name);
    op->about.file_length =
        keep_end(op->about.file, sizeof op->about.file, call.file ? call.file : "");
    if (!call.context) return REFUSE(op, "the context is NULL");
    op->backend = call.context->backend;
    op->about.context = call.context->number;
    return op->backend->enter(call.context, name, waits);
}

static warplog_index span_bytes(const warplog_view *view) {
    if (is_constant(view) || !view->rows || !view->cols) return 0;
    return (view->rows - 1) * view->pitch_bytes + warplog_width_bytes(*view);
}

void operation_describe(operation *op, int slot, const warplog_view *view) {
    operand *to = &op->about.operands[slot];
    memcpy(to->name, view->name, sizeof to->name);
    strncpy(to->type, warplog_element_name(view->type), sizeof to->type - 1);
    to->address = view->data;
    to->bytes = (warplog_u64)span_bytes(view);
    to->rows = view->rows;
    to->cols = view->cols;
    if (slot > op->about.input_count) op->about.input_count = slot;
}

void operation_complain(const operation *op, warplog_status status, bool logs, const char *format,
                        ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    warplog_fail(status, "%s: %s", op->about.op, message);
    if (logs)
        WARPLOG_BOUNDED(WARPLOG_LEVEL_ERROR, "refused", WARPLOG_AS(op, op->about.op),
                        WARPLOG_AS(file, op->about.file), WARPLOG_AS(line, op->about.line),
                        WARPLOG_AS(reason, message));
}

static bool product_fits(warplog_index a, warplog_index b) {
    warplog_u64 product;
    return !__builtin_mul_overflow(a, b, &product) && product <= MAX_BYTES;
}

warplog_status check_size(const operation *op, const char *name, warplog_element type,
                          warplog_index rows, warplog_index cols) {
    warplog_index bytes = warplog_element_bytes(type);
    if (!bytes || (type != WARPLOG_BYTES(bytes) && strcmp(warplog_element_name(type), "raw") == 0))
        return REFUSE(op,
                      "%s has the element type %u; use WARPLOG_F64 and its like, or "
                      "WARPLOG_BYTES(size)",
                      name, type);
    if (rows < 0 || cols < 0)
        return REFUSE(op, "%s has a negative size, %lld x %lld", name, rows, cols);
    if (!product_fits(rows, bytes) || !product_fits(cols, bytes) ||
        !product_fits(rows, cols * bytes))
        return REFUSE(op,
                      "%s is too large: %lld x %lld elements of %lld bytes overflow the "
                      "address space",
                      name, rows, cols, bytes);
    return WARPLOG_OK;
}

bool is_aligned(const warplog_view *view) {
    uintptr_t bits = (uintptr_t)view->data | (view->rows > 1 ? (uintptr_t)view->pitch_bytes : 0);
    bool opaque = view->type == WARPLOG_BYTES(warplog_element_bytes(view->type));
    return opaque || (bits & (uintptr_t)(warplog_element_bytes(view->type) - 1)) == 0;
}

bool is_in_reach(const warplog_context *context, const warplog_view *view) {
    return !span_bytes(view) || view->space == WARPLOG_SPACE_SHARED ||
           (view->space == context->backend->space &&
            (view->space == WARPLOG_SPACE_HOST || view->device == context->device));
}

static warplog_status check_layout(const operation *op, const warplog_view *view) {
    const char *name = view->name;
    if (view->space == WARPLOG_SPACE_NONE && !name[0])
        return REFUSE(op, "an operand is no view; make one with warplog_wrap");
    if (view->space == WARPLOG_SPACE_NONE) return REFUSE(op, "a slice of %s lies outside it", name);
    TRY(check_size(op, name, view->type, view->rows, view->cols));
    if (view->rows > 1 && view->pitch_bytes < warplog_width_bytes(*view))
        return REFUSE(op,
                      "%s has a pitch of %lld, below its width of %lld bytes; a pitch is "
                      "counted in bytes, not in elements",
                      name, view->pitch_bytes, warplog_width_bytes(*view));
    if (view->rows > 1 && !product_fits(view->rows, view->pitch_bytes))
        return REFUSE(op,
                      "%s is too large: %lld rows at a pitch of %lld overflow the address "
                      "space",
                      name, view->rows, view->pitch_bytes);
    if (!view->data && span_bytes(view)) return REFUSE(op, "the data of %s is NULL", name);
    return WARPLOG_OK;
}

warplog_status check_view(const operation *op, const warplog_view *view, int needs) {
    const char *name = view->name;
    if (is_constant(view))
        return needs & ALLOW_CONSTANT ? WARPLOG_OK
                                      : REFUSE(op, "a constant stands where memory is needed");
    TRY(check_layout(op, view));
    if (needs & NEED_WRITABLE && view->read_only) return REFUSE(op, "%s is read-only", name);
    if (needs & NEED_REAL && !is_real(view->type))
        return REFUSE(op, "%s holds %s; it must hold f32 or f64", name,
                      warplog_element_name(view->type));
    if (needs & NEED_VECTOR && view->rows != 1 && view->cols != 1)
        return REFUSE(op, "%s is %lld x %lld; it must be a vector", name, view->rows, view->cols);
    if (needs & NEED_ALIGNED && !is_aligned(view))
        return REFUSE(op, "the address and the pitch (%lld) of %s must be multiples of %lld bytes",
                      view->pitch_bytes, name, warplog_element_bytes(view->type));
    if (!(needs & NEED_REACH) || is_in_reach(op->context, view)) return WARPLOG_OK;
    if (view->space == WARPLOG_SPACE_HOST)
        return REFUSE(op, "%s is in host memory, but the context is on a GPU", name);
    if (op->backend->space == WARPLOG_SPACE_HOST)
        return REFUSE(op, "%s is in device memory, but the context is on the CPU", name);
    return REFUSE(op, "%s is on GPU %d, but the context is on GPU %d", name, view->device,
                  op->context->device);
}

warplog_status check_scalar(const operation *op, const warplog_view *scalar) {
    TRY(check_view(op, scalar, AS_INPUT | ALLOW_CONSTANT));
    if (is_constant(scalar) || warplog_count(*scalar) == 1) return WARPLOG_OK;
    return REFUSE(op, "%s is %lld x %lld; a scalar has one element", scalar->name, scalar->rows,
                  scalar->cols);
}

warplog_status check_type(const operation *op, const warplog_view *view,
                          const warplog_view *model) {
    if (is_constant(view) || view->type == model->type) return WARPLOG_OK;
    return REFUSE(op, "%s holds %s of %lld bytes, but %s holds %s of %lld bytes", view->name,
                  warplog_element_name(view->type), warplog_element_bytes(view->type), model->name,
                  warplog_element_name(model->type), warplog_element_bytes(model->type));
}

warplog_status check_alike(const operation *op, const warplog_view *view,
                           const warplog_view *model) {
    TRY(check_type(op, view, model));
    if (is_constant(view) || (view->rows == model->rows && view->cols == model->cols))
        return WARPLOG_OK;
    return REFUSE(op, "%s is %lld x %lld, but %s is %lld x %lld", view->name, view->rows,
                  view->cols, model->name, model->rows, model->cols);
}

bool is_same_memory(const warplog_view *a, const warplog_view *b) {
    return a->data == b->data && a->type == b->type && a->rows == b->rows && a->cols == b->cols &&
           (a->rows <= 1 || a->pitch_bytes == b->pitch_bytes);
}

// Whether [start, start + bytes), counted from the view's data, meets one of its rows.
static bool meets_a_row(const warplog_view *view, warplog_index start, warplog_index bytes) {
    warplog_index width = warplog_width_bytes(*view);
    if (start + bytes <= 0 || start >= span_bytes(view)) return false;
    if (start < 0 || !has_gaps(view)) return true;
    warplog_index within = start % view->pitch_bytes;
    return within < width || within + bytes > view->pitch_bytes;
}

// Views that interleave, such as two columns of one matrix, do not overlap.
static bool overlaps(const warplog_view *a, const warplog_view *b) {
    if (!span_bytes(a) || !span_bytes(b)) return false;
    warplog_index start = (warplog_index)((uintptr_t)b->data - (uintptr_t)a->data);
    if (start < 0) {
        const warplog_view *lower = b;
        b = a, a = lower, start = -start;
    }
    if (start >= span_bytes(a)) return false;
    if (!has_gaps(b)) return meets_a_row(a, start, span_bytes(b));
    warplog_index rows = a->pitch_bytes == b->pitch_bytes ? 1 : b->rows;
    for (warplog_index row = 0; row < rows; ++row)
        if (meets_a_row(a, start + row * b->pitch_bytes, warplog_width_bytes(*b))) return true;
    return false;
}

warplog_status check_apart(const operation *op, const warplog_view *input, const warplog_view *out,
                           bool may_coincide) {
    if ((may_coincide && is_same_memory(input, out)) || !overlaps(input, out)) return WARPLOG_OK;
    return REFUSE(op, "%s overlaps %s%s", out->name, input->name,
                  may_coincide ? " without being the same elements" : "");
}

warplog_view as_vector(warplog_view view) {
    return view.cols == 1 ? view : warplog_row_of(view, 0);
}

region scalar_region(const warplog_view *scalar) {
    return (region){.data = scalar->data,
                    .f64 = scalar->real,
                    .f32 = (float)scalar->real,
                    .is_scalar = true,
                    .is_double = scalar->type == WARPLOG_F64};
}

region region_of(const warplog_view *view) {
    return is_constant(view) ? scalar_region(view)
                             : region_at(view->data, view->rows > 1 ? view->pitch_bytes : 0);
}

extent extent_of(const warplog_view *view, bool gaps) {
    return gaps ? (extent){view->rows, view->cols, view->type}
                : (extent){1, warplog_count(*view), view->type};
}

warplog_view host_view(const char *name, const void *data, warplog_element type, warplog_index rows,
                       warplog_index cols) {
    return warplog_named(name, (warplog_view){.data = (void *)data,
                                              .rows = rows,
                                              .cols = cols,
                                              .pitch_bytes = cols * warplog_element_bytes(type),
                                              .type = type,
                                              .space = WARPLOG_SPACE_HOST});
}

warplog_view context_view(const warplog_context *context, const char *name, const void *data,
                          warplog_element type, warplog_index rows, warplog_index cols) {
    warplog_view view = host_view(name, data, type, rows, cols);
    view.space = (unsigned char)context->backend->space;
    view.device = (short)context->device;
    return view;
}
