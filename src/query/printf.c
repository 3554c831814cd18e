// Renders a logged printf. The C library sees only directives that are built here, from parts that
// have been checked.
#include "scalar.h"

#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <warplog/detail/conversion.h>

// The longest number with no width or precision is LDBL_MAX under %Lf.
enum { NUMBER_MAX_BYTES = LDBL_MAX_10_EXP + 64 };

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static int clamp(int amount) {
    return amount < WARPLOG_PRINTF_MAX_WIDTH ? amount : WARPLOG_PRINTF_MAX_WIDTH;
}

// The arguments after `size` are the width, the precision and the value.
static void append_directive(warplog_text *text, const warplog_conversion *c, const char *size,
                             ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char directive[16] = "%", *end = directive + 1;
    for (const char *flag = "-+ #0"; *flag; ++flag)
        if (c->flags & warplog_conversion_flag(*flag)) *end++ = *flag;
    *stpcpy(stpcpy(end, "*.*"), size) = c->letter;

    size_t room = NUMBER_MAX_BYTES + WARPLOG_PRINTF_MAX_WIDTH;
    char *out = warplog_text_reserve(text, room);
    if (!out) return;
    pthread_once(&once, make_c_locale);
    locale_t previous = uselocale(c_locale);
    va_list arguments;
    va_start(arguments, size);
    int written = vsnprintf(out, room, directive, arguments);
    va_end(arguments);
    uselocale(previous);
    if (written > 0) text->length += (size_t)written;
}

static void append_padded(warplog_text *text, const warplog_conversion *c, const char *data,
                          size_t bytes) {
    size_t width = (size_t)c->width > bytes ? (size_t)c->width : bytes;
    char *out = warplog_text_reserve(text, width);
    if (!out) return;
    memset(out, ' ', width);
    if (bytes) memcpy(c->flags & WARPLOG_FLAG_LEFT ? out : out + width - bytes, data, bytes);
    text->length += width;
}

static bool is_scalar(const warplog_value *value) {
    return value->field->rank == 0 && value->field->type->components == 1;
}

// The bits of an integer of up to 8 bytes, extended by its own sign as a call would promote it.
static bool read_bits(const warplog_value *value, uint64_t *bits) {
    warplog_integer integer;
    if (!is_scalar(value) || value->field->type->size_bytes > 8 ||
        !warplog_scalar_to_integer(value->field->type, value->data, &integer))
        return false;
    *bits = integer.negative ? -integer.low : integer.low;
    return true;
}

static bool render_integer(warplog_text *text, const warplog_conversion *c,
                           const warplog_value *value) {
    uint64_t bits = 0;
    if (!read_bits(value, &bits)) return false;
    int bytes = c->length_bytes ? c->length_bytes : value->field->type->size_bytes > 4 ? 8 : 4;
    int unused = bytes >= 8 ? 0 : 64 - 8 * bytes;
    bool is_signed = c->letter == 'd' || c->letter == 'i';
    bits = is_signed ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
    if (c->flags & ~WARPLOG_FLAG_LEFT || c->precision >= 0 || !(is_signed || c->letter == 'u')) {
        append_directive(text, c, "ll", c->width, clamp(c->precision), (unsigned long long)bits);
        return true;
    }
    char digits[WARPLOG_SCALAR_TEXT_BYTES] = "-";
    bool negative = is_signed && (int64_t)bits < 0;
    char *end = warplog_write_unsigned(digits + negative, negative ? -bits : bits);
    append_padded(text, c, digits, (size_t)(end - digits));
    return true;
}

static void append_double(warplog_text *text, const warplog_conversion *c, double value) {
    enum { DEFAULT_PRECISION = 6 };
    char digits[NUMBER_TEXT_BYTES], *end = NULL;
    if (!(c->flags & ~WARPLOG_FLAG_LEFT) && isfinite(value))
        end = number_write_rounded(digits, value, c->letter,
                                   c->precision < 0 ? DEFAULT_PRECISION : clamp(c->precision));
    if (end)
        append_padded(text, c, digits, (size_t)(end - digits));
    else
        append_directive(text, c, "", c->width, clamp(c->precision), value);
}

static bool render_float(warplog_text *text, const warplog_conversion *c,
                         const warplog_value *value) {
    const warplog_type *type = value->field->type;
    if (!is_scalar(value) || !warplog_type_is_floating(type)) return false;
    if (type->size_bytes == 16)
        append_directive(text, c, "L", c->width, clamp(c->precision),
                         scalar_to_long_double(type, value->data));
    else
        append_double(text, c, warplog_scalar_to_double(type, value->data));
    return true;
}

static bool render_character(warplog_text *text, const warplog_conversion *c,
                             const warplog_value *value) {
    uint64_t code = 0;
    if (!read_bits(value, &code)) return false;
    char bytes[4] = {(char)code};
    size_t length = 1;
    if (c->length_bytes == 8 && code >= 0x80) { // %lc, as UTF-8
        length = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
        for (size_t i = length - 1; i; --i, code >>= 6) bytes[i] = (char)(0x80 | (code & 0x3f));
        bytes[0] = (char)(0xff00 >> length | code);
    }
    append_padded(text, c, bytes, length);
    return true;
}

static bool render_text(warplog_text *text, const warplog_conversion *c,
                        const warplog_value *value) {
    if (value->field->rank != 1 || value->field->type->size_bytes != 1) return false;
    size_t most = c->precision < 0 || c->letter == 'p' ? SIZE_MAX : (size_t)c->precision;
    if (warplog_value_is_null(*value)) {
        const char *word = c->letter == 'p' ? "(nil)" : most >= 6 ? "(null)" : "";
        append_padded(text, c, word, strlen(word));
        return true;
    }
    size_t stored = value->count < most ? value->count : most;
    size_t bytes = stored ? strnlen(value->data, stored) : 0;
    append_padded(text, c, value->data, bytes);
    if (warplog_value_is_cut(*value) && bytes == value->count && bytes < most)
        warplog_append(text, "...", 3);
    return true;
}

static bool render_pointer(warplog_text *text, const warplog_conversion *c,
                           const warplog_value *value) {
    uint64_t bits = 0;
    if (!read_bits(value, &bits)) return render_text(text, c, value);
    append_directive(text, c, "", c->width, clamp(c->precision), (void *)(uintptr_t)bits);
    return true;
}

static bool render(warplog_text *text, const warplog_conversion *c, const warplog_value *value) {
    if (strchr("diuxXobB", c->letter)) return render_integer(text, c, value);
    if (strchr("fFeEgGaA", c->letter)) return render_float(text, c, value);
    if (c->letter == 'c') return render_character(text, c, value);
    if (c->letter == 's') return render_text(text, c, value);
    return render_pointer(text, c, value);
}

// The value of a star, or `absent` where there is none to use.
static int read_amount(const warplog_value *values, size_t count, int index, int absent) {
    uint64_t bits = 0;
    if (index < 0 || (size_t)index >= count || !read_bits(&values[index], &bits)) return absent;
    return (int32_t)bits == INT32_MIN ? -INT32_MAX : (int32_t)bits;
}

static void append_conversion(warplog_text *text, const char *format, warplog_conversion c,
                              const warplog_value *values, size_t count) {
    if (c.letter == 'n') return;
    if (c.letter == '%') {
        warplog_append(text, "%", 1);
    } else if (!c.letter || !strchr("diuxXobBfFeEgGaAcsp", c.letter)) {
        warplog_append(text, format + c.start, (size_t)(c.end - c.start));
    } else if ((size_t)c.value >= count) {
        warplog_append(text, "(missing)", 9);
    } else {
        c.width = read_amount(values, count, c.width_value, c.width);
        c.precision = read_amount(values, count, c.precision_value, c.precision);
        if (c.width < 0) c.flags |= WARPLOG_FLAG_LEFT;
        c.width = clamp(c.width < 0 ? -c.width : c.width);
        if (!render(text, &c, &values[c.value]))
            warplog_append_value(text, values[c.value], WARPLOG_STYLE_BARE);
    }
}

void warplog_append_printf(warplog_text *text, const char *format, const warplog_value *values,
                           size_t value_count) {
    size_t start = text->length;
    warplog_conversion c = {0};
    for (;;) {
        int literal = c.end, more = warplog_next_conversion(format, &c);
        warplog_append(text, format + literal, (size_t)(c.start - literal));
        if (!more) return;
        if (text->length - start > WARPLOG_PRINTF_MAX_BYTES) break;
        append_conversion(text, format, c, values, value_count);
    }
    warplog_append(text, "...", 3);
}
