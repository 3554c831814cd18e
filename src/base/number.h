// Floating-point text through the C++ library, which is several times faster than snprintf and
// strtod, finds the shortest form, and ignores the locale.
#ifndef WARPLOG_BASE_NUMBER_H
#define WARPLOG_BASE_NUMBER_H

#ifdef __cplusplus
extern "C" {
#endif

enum { NUMBER_TEXT_BYTES = 48 };

// Write the shortest text that reads back to `value` into NUMBER_TEXT_BYTES of room, with no
// terminator, and return its end.
char *number_write_float(char *out, float value);
char *number_write_double(char *out, double value);
char *number_write_long_double(char *out, long double value);

// Writes a finite value as printf's %.*f, %.*e or %.*g does, by `letter`, in the same room. It
// gives NULL for another letter, where the text does not fit, or where the C++ library cannot do
// it.
char *number_write_rounded(char *out, double value, char letter, int precision);

// Reads a number from the start of [text, end) as std::from_chars does, and returns where it stops:
// `text` when there is no number, NULL when it is outside the range of a double.
const char *number_read_double(const char *text, const char *end, double *value);

#ifdef __cplusplus
}
#endif

#endif
