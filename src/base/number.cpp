// The calls of <charconv>, for C. libstdc++ has them for floating-point numbers from gcc 11 on.
#include "number.h"

#include <charconv>

#include "number_float.h"
#include "number_libc.h"

template <class T>
static char *write_shortest(char *out, T value) {
#ifdef __cpp_lib_to_chars
    return std::to_chars(out, out + NUMBER_TEXT_BYTES, value).ptr;
#else
    return number_libc::write(out, value);
#endif
}

char *number_write_float(char *out, float value) {
    char *end = write_everyday_float(out, value);
    return end ? end : write_shortest(out, value);
}

char *number_write_double(char *out, double value) {
    return write_shortest(out, value);
}

char *number_write_long_double(char *out, long double value) {
    return write_shortest(out, value);
}

char *number_write_rounded([[maybe_unused]] char *out, [[maybe_unused]] double value,
                           [[maybe_unused]] char letter, [[maybe_unused]] int precision) {
#ifdef __cpp_lib_to_chars
    if (letter != 'f' && letter != 'e' && letter != 'g') return nullptr;
    std::chars_format format = letter == 'f'   ? std::chars_format::fixed
                               : letter == 'e' ? std::chars_format::scientific
                                               : std::chars_format::general;
    std::to_chars_result result =
        std::to_chars(out, out + NUMBER_TEXT_BYTES, value, format, precision);
    if (result.ec == std::errc()) return result.ptr;
#endif
    return nullptr;
}

const char *number_read_double(const char *text, const char *end, double *value) {
#ifdef __cpp_lib_to_chars
    // That of gcc 11 takes subnormal numbers to be out of range.
    std::from_chars_result result = std::from_chars(text, end, *value);
    if (result.ec != std::errc::result_out_of_range) return result.ptr;
#endif
    return number_libc::read(text, end, value);
}
