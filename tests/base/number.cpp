// The number text of older compilers, and the fast text of floats, against the C++ library's own.
#include <base/number_libc.h>

#include <charconv>
#include <random>
#include <string>

#include <support/shell.h>

#if _GLIBCXX_RELEASE >= 12

template <class T>
static void compare_writing(T value) {
    char ours[NUMBER_TEXT_BYTES + 1], theirs[NUMBER_TEXT_BYTES + 1];
    *number_libc::write(ours, value) = '\0';
    *std::to_chars(theirs, theirs + NUMBER_TEXT_BYTES, value).ptr = '\0';
    assert_string_equal(ours, theirs);
}

template <class T>
static void it_writes_the_same_text(void **) {
    using limits = std::numeric_limits<T>;
    for (T value : {T(0), -T(0), limits::max(), limits::infinity(), limits::quiet_NaN()})
        compare_writing(value);
    int step = 1 + limits::max_exponent / 2048;
    for (int power = limits::min_exponent - limits::digits; power < limits::max_exponent;
         power += step) {
        compare_writing(std::ldexp(T(1), power));
        compare_writing(std::nextafter(std::ldexp(T(1), power), T(0)));
    }
    std::mt19937_64 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int i = 0; i < 20000; ++i) {
        compare_writing(-std::ldexp(T(random()), int(random() % 200) - 160));
        compare_writing(T(random() % 100000) * std::pow(T(10), T(random() % 30) - 15));
    }
}

static void compare_float(float value) {
    char ours[NUMBER_TEXT_BYTES + 1], theirs[NUMBER_TEXT_BYTES + 1];
    *number_write_float(ours, value) = '\0';
    *std::to_chars(theirs, theirs + NUMBER_TEXT_BYTES, value).ptr = '\0';
    assert_string_equal(ours, theirs);
}

// Short decimals change form, and short fractions of two lie half-way between two decimals.
static void floats_have_the_same_text(void **) {
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1021) {
        float value;
        std::memcpy(&value, &bits, sizeof value);
        compare_float(value);
    }
    for (int digits = 1; digits < 2000; ++digits)
        for (int power = -70; power < 30; ++power) {
            float decimal = float(digits * std::pow(10.0, power / 3));
            for (float value :
                 {decimal, std::nextafter(decimal, 0.0f), std::ldexp(float(digits), power),
                  std::ldexp(float(digits + (1 << 23)), power)})
                compare_float(value);
        }
}

static void it_reads_the_same_numbers(void **) {
    const std::string zeros(100, '0');
    for (const std::string &text : std::initializer_list<std::string>{"",
                                                                      " 1",
                                                                      "+1",
                                                                      "-",
                                                                      ".",
                                                                      "-.5,",
                                                                      "5.e3x",
                                                                      "1e",
                                                                      "1e+",
                                                                      "0x10",
                                                                      "1,5",
                                                                      "1-2",
                                                                      "1D3",
                                                                      "inf",
                                                                      "-Infinity",
                                                                      "infi",
                                                                      "nan(x_1)",
                                                                      "nan(",
                                                                      "1e309",
                                                                      "1e-400",
                                                                      "0e999",
                                                                      "-0",
                                                                      "5e-324",
                                                                      "2.2250738585072012e-308",
                                                                      "0." + zeros + "1",
                                                                      "1" + zeros + " 2"})
        for (size_t length = 0; length <= text.size(); ++length) {
            double ours = 7, theirs = 7;
            const char *start = text.data();
            std::from_chars_result result = std::from_chars(start, start + length, theirs);
            assert_ptr_equal(number_libc::read(start, start + length, &ours),
                             result.ec == std::errc::result_out_of_range ? nullptr : result.ptr);
            if (!std::isnan(ours) || !std::isnan(theirs)) assert_memory_equal(&ours, &theirs, 8);
        }
}

int main() {
    const CMUnitTest tests[] = {cmocka_unit_test(it_writes_the_same_text<float>),
                                cmocka_unit_test(it_writes_the_same_text<double>),
                                cmocka_unit_test(it_writes_the_same_text<long double>),
                                cmocka_unit_test(floats_have_the_same_text),
                                cmocka_unit_test(it_reads_the_same_numbers)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#else

int main() {
    puts("this C++ library has nothing to compare with");
    return EXIT_SKIPPED;
}

#endif
