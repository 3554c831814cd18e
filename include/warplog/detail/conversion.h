// The grammar of printf formats. The compiler checks a format with it, the writer learns from it
// what to read, and the reader renders by it.
#ifndef WARPLOG_DETAIL_CONVERSION_H
#define WARPLOG_DETAIL_CONVERSION_H

#include "base.h"

enum {
    WARPLOG_FLAG_LEFT = 1,
    WARPLOG_FLAG_PLUS = 2,
    WARPLOG_FLAG_SPACE = 4,
    WARPLOG_FLAG_ALTERNATE = 8,
    WARPLOG_FLAG_ZERO = 16,
    WARPLOG_FLAG_GROUP = 32
};

// One % directive. Values are counted from 0; -1 stands for none.
typedef struct warplog_conversion {
    int start, end; // the directive is format[start, end)
    char letter;    // 0 where the format ends inside the directive
    int flags;
    int length_bytes; // 1 for hh, 2 for h, 8 for l, ll, j, z and t, 16 for L, else 0
    int width, width_value;
    int precision, precision_value;
    int value;
    int next_value; // the value that the next directive takes, unless it names one with $
} warplog_conversion;

// Reads digits, saturating at 10^9.
WARPLOG_DETAIL_PURE int warplog_conversion_number(const char *format, int *at) {
    int number = 0;
    for (; format[*at] >= '0' && format[*at] <= '9'; ++*at)
        number = number < 100000000 ? number * 10 + (format[*at] - '0') : 1000000000;
    return number;
}

// Reads "3$" if that comes next, and gives the value that it names, or else -1.
WARPLOG_DETAIL_PURE int warplog_conversion_position(const char *format, int *at) {
    int after = *at;
    int number = warplog_conversion_number(format, &after);
    if (number == 0 || format[after] != '$') return -1;
    *at = after + 1;
    return number - 1;
}

// Reads a width or a precision: digits into `number`, or a star's value into `value`.
WARPLOG_DETAIL_PURE void warplog_conversion_amount(const char *format, warplog_conversion *c,
                                                   int *number, int *value) {
    if (format[c->end] != '*') {
        *number = warplog_conversion_number(format, &c->end);
        return;
    }
    c->end += 1;
    *value = warplog_conversion_position(format, &c->end);
    if (*value < 0) *value = c->next_value++;
}

WARPLOG_DETAIL_PURE int warplog_conversion_flag(char c) {
    return c == '-'    ? WARPLOG_FLAG_LEFT
           : c == '+'  ? WARPLOG_FLAG_PLUS
           : c == ' '  ? WARPLOG_FLAG_SPACE
           : c == '#'  ? WARPLOG_FLAG_ALTERNATE
           : c == '0'  ? WARPLOG_FLAG_ZERO
           : c == '\'' ? WARPLOG_FLAG_GROUP
                       : 0;
}

// Moves `c`, all zero at first, to the next directive. At the end of the format it returns 0, with
// `start` and `end` there.
WARPLOG_DETAIL_PURE int warplog_next_conversion(const char *format, warplog_conversion *c) {
    while (format[c->end] && format[c->end] != '%') c->end += 1;
    c->start = c->end;
    if (!format[c->end]) return 0;
    c->end += 1;
    c->flags = c->length_bytes = c->width = 0;
    c->width_value = c->precision = c->precision_value = -1;
    c->value = warplog_conversion_position(format, &c->end);
    while (warplog_conversion_flag(format[c->end]))
        c->flags |= warplog_conversion_flag(format[c->end++]);
    warplog_conversion_amount(format, c, &c->width, &c->width_value);
    if (format[c->end] == '.') {
        c->end += 1;
        warplog_conversion_amount(format, c, &c->precision, &c->precision_value);
    }
    char size = format[c->end];
    if (size == 'h' || size == 'l' || size == 'j' || size == 'z' || size == 't' || size == 'L') {
        int doubled = (size == 'h' || size == 'l') && format[c->end + 1] == size;
        c->length_bytes = size == 'h' ? 2 - doubled : size == 'L' ? 16 : 8;
        c->end += 1 + doubled;
    }
    c->letter = format[c->end];
    if (c->letter) c->end += 1;
    if (c->letter == '%' || c->letter == 'm' || !c->letter)
        c->value = -1;
    else if (c->value < 0)
        c->value = c->next_value++;
    return 1;
}

// Finds the %s that prints `value`. Its `letter` is 0 if there is none.
WARPLOG_DETAIL_PURE warplog_conversion warplog_text_conversion(const char *format, int value) {
    warplog_conversion c = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    while (warplog_next_conversion(format, &c))
        if (c.value == value && c.letter == 's' && c.length_bytes == 0) return c;
    c.letter = 0;
    return c;
}

#endif
