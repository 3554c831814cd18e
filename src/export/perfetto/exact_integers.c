// Looks for long runs of digits, which skips most bytes, and only then asks what a run is part of.
#include "exact_integers.h"

#include "base/number_forms.h"

enum { WIDE_DIGITS = 19 };

// Whether a run of digits is a whole value, unless it lies in a string, and is too wide.
static bool overflows_int64(const char *digits, size_t count) {
    if (count < WIDE_DIGITS) return false;
    bool is_negative = digits[-1] == '-';
    if (!strchr(":[,", digits[-1 - is_negative]) || !strchr(",]}", digits[count])) return false;
    return count > WIDE_DIGITS ||
           memcmp(digits, is_negative ? "9223372036854775808" : "9223372036854775807", count) > 0;
}

// Whether [at, end) has an odd number of the quotes that begin and end strings.
static bool has_odd_quotes(const char *at, const char *end) {
    unsigned char quotes = 0, has_escape = 0;
    for (const char *each = at; each < end; ++each) {
        quotes += *each == '"';
        has_escape |= *each == '\\';
    }
    for (; has_escape && at < end; ++at)
        if (*at == '\\') quotes -= *++at == '"';
    return quotes % 2;
}

static void quote(warplog_text *json, size_t begin, size_t end) {
    size_t rest = json->length - end;
    if (!text_extend(json, 2)) return;
    memmove(json->data + end + 2, json->data + end, rest);
    memmove(json->data + begin + 1, json->data + begin, end - begin);
    json->data[begin] = json->data[end + 1] = '"';
}

void quote_wide_integers(warplog_text *json, size_t start) {
    bool is_in_string = false; // at `start`, which moves on
    for (size_t at = start + WIDE_DIGITS; at < json->length && !json->failed; at += WIDE_DIGITS) {
        const char *data = json->data;
        if (!is_digit(data[at])) continue;
        size_t begin = at;
        while (is_digit(data[begin - 1])) begin -= 1;
        at = (size_t)(skip_digits(data + at, data + json->length) - data);
        if (!overflows_int64(data + begin, at - begin)) continue;
        is_in_string ^= has_odd_quotes(data + start, data + begin);
        if (!is_in_string) {
            quote(json, begin - (data[begin - 1] == '-'), at);
            at += 2;
        }
        start = at;
    }
}
