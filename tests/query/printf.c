// The renderer against glibc's own printf.
#include "support/shell.h"
#include "values.h"

#include <math.h>
#include <stdio.h>

static const char *render(const char *format, const warplog_value *values, size_t count) {
    static warplog_text text;
    text.length = 0;
    warplog_append_printf(&text, format, values, count);
    return warplog_text_terminate(&text);
}

#define RENDER(format, ...)                        \
    render(format, (warplog_value[]){__VA_ARGS__}, \
           sizeof((warplog_value[]){__VA_ARGS__}) / sizeof(warplog_value))
#define INT(number) SCALAR(SIGNED, int, number)

static void compare(warplog_value value, const char *format, ...) {
    static char expected[8192];
    va_list arguments, copy;
    va_start(arguments, format);
    va_copy(copy, arguments);
    int width = va_arg(copy, int), precision = va_arg(copy, int);
    vsnprintf(expected, sizeof expected, format, arguments);
    va_end(copy);
    va_end(arguments);
    const char *got = RENDER(format, INT(width), INT(precision), value);
    if (strcmp(got, expected) != 0) fail_msg("%s: '%s', not '%s'", format, got, expected);
}

static void random_directives_match_glibc(void **state) {
    (void)state;
    static const double specials[] = {0.0, -0.0, INFINITY, -NAN, 0.5, 1e-320, 2.5, 123456.789};
    uint64_t seed = 7;
    for (int i = 0; i < 20000; ++i) {
        char flags[8] = "", format[32];
        uint64_t choice = next_random(&seed), bits = next_random(&seed) >> (i % 2 ? i % 64 : 0);
        for (int flag = 0, used = 0; flag < 6; ++flag)
            if ((choice >> 2 * flag & 3) == 0) flags[used++] = "-+ #0'"[flag];
        int width = (int)(choice >> 16 & 63) - 30, precision = (int)(choice >> 24 & 31) - 12;
        char whole = "diuxXo"[(choice >> 32) % 6], real = "fFeEgGaA"[choice >> 40 & 7];
        double number = specials[i % 8];
        if (i % 3) memcpy(&number, &bits, sizeof number);
#define COMPARE(size, letter, kind, type, value)           \
    sprintf(format, "<%%%s*.*%s%c>", flags, size, letter); \
    compare(SCALAR(kind, type, (type)(value)), format, width, precision, (type)(value))
        COMPARE("", whole, SIGNED, int, bits);
        COMPARE("", whole, SIGNED, short, bits);
        COMPARE("", whole, UNSIGNED, unsigned char, bits);
        COMPARE("hh", whole, SIGNED, int, bits);
        COMPARE("h", whole, UNSIGNED, unsigned, bits);
        COMPARE("ll", whole, SIGNED, long long, bits);
        COMPARE("z", whole, UNSIGNED, size_t, bits);
        COMPARE("", 'c', CHAR, char, 'a' + i % 26);
        COMPARE("", 'p', POINTER, void *, i % 5 ? bits : 0);
        COMPARE("", real, FLOAT, double, number);
        COMPARE("", real, FLOAT, float, specials[i % 8]);
#ifdef __x86_64__
        COMPARE("L", real, FLOAT80, long double, number / 3.0L);
#endif
        sprintf(format, "%%%s*.*s", flags);
        compare(TEXT("some text"), format, width, precision, "some text");
        compare(COUNTED_TEXT(NULL, 0, UINT64_MAX), format, width, precision, (char *)NULL);
    }
}

static void other_directives_read_as_in_glibc(void **state) {
    (void)state;
    assert_string_equal(RENDER("%2$s %1$05d%% %1$x\n", INT(42), TEXT("a")), "a 00042% 2a\n");
    assert_string_equal(RENDER("%.2f", SCALAR(FLOAT, uint16_t, 0x3e00)), "1.50");
    assert_string_equal(RENDER("%lc", INT(0x20ac)), "\xe2\x82\xac");
    assert_string_equal(RENDER("%8p", TEXT("0x10")), "    0x10");
    assert_string_equal(RENDER("%1$s %1$.2s", COUNTED_TEXT("ab", 2, 9)), "ab... ab");
}

static void hostile_formats_are_harmless(void **state) {
    (void)state;
    assert_string_equal(RENDER("a%nb%s%99$d", SCALAR(POINTER, uint64_t, 8)),
                        "ab(missing)(missing)");
    assert_string_equal(RENDER("%s %d %f", INT(8), SCALAR(FLOAT, double, 0.5), TEXT("x")),
                        "8 0.5 x");
    assert_string_equal(RENDER("%m %y %", INT(1)), "%m %y %");
    assert_int_equal(strlen(RENDER("%99999999999d", INT(1))), WARPLOG_PRINTF_MAX_WIDTH);
    assert_int_equal(strlen(RENDER("%*.*d", INT(INT32_MIN), INT(INT32_MAX), INT(1))),
                     WARPLOG_PRINTF_MAX_WIDTH);
    static char format[8 * 1000 + 1];
    for (char *end = format; end < format + 8 * 1000;) end = stpcpy(end, "%1$4000d");
    assert_true(strlen(RENDER(format, INT(1))) < WARPLOG_PRINTF_MAX_BYTES + 5000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_directives_match_glibc),
                                       cmocka_unit_test(other_directives_read_as_in_glibc),
                                       cmocka_unit_test(hostile_formats_are_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
