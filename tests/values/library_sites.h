// Sites with the types of C++'s libraries, and in templates. `SITES` marks its functions, and `lib`
// is the library's namespace.
#include <warplog/warplog.h>

#include <array>
#include <utility>

#include "library_types.h"

namespace shapes {

template <class T, int N>
struct vec {
    T v[N];
};
WARPLOG_DESCRIBE(vec, v);

template <bool OPEN, class T, template <class, int> class Point>
struct interval {
    Point<T, 1> ends[2];
    lib::array<short, 2> tags;
};
WARPLOG_DESCRIBE(interval, ends, tags);

struct unique {
    int id;
    SITES unique() : id(9) {}
    unique(const unique &) = delete;
};
WARPLOG_DESCRIBE(unique, id);

template <class T, int N>
struct solver {
    template <class U, class... Rest>
    SITES T step(U, size_t, Rest...) const {
        WARPLOG_INFO("member");
        return 0;
    }
    SITES bool operator<(int) const {
        WARPLOG_INFO("operator");
        return false;
    }
};

} // namespace shapes

template <class T, unsigned N, bool B>
SITES static void scale(size_t) {
    WARPLOG_INFO("template");
}

template <class A, int B>
SITES static int second_of() {
    return B;
}

template <class... A>
SITES static void say(A... values) {
    WARPLOG_PRINTF("pack %d %.1f %s\n", values...);
}

SITES static void log_functions() {
    WARPLOG_INFO("plain");
    scale<float, 4, true>(0);
    scale<double, 2, false>(0);
    shapes::solver<float, 3>().step(1, 2, 'c', 1.0);
    (void)(shapes::solver<float, 3>() < 1);
    say(1, 2.5, "three");
    WARPLOG_PRINTF("commas %d\n", second_of<float, 3>());
}

SITES static void log_library_types(int three) {
    lib::array<float, 3> array = {1, 2, 3};
    lib::array<lib::array<int, 2>, 2> nested = {{{1, 2}, {3, 4}}};
    lib::array<int, 100> large = {};
    large[99] = three;
    std::array<short, 2> standard = {5, 6};
    lib::array<char, 8> text = {'h', 'i'};
    WARPLOG_INFO("array", array, nested, standard, text, large);

    float tile[2][40];
    for (int i = 0; i < 80; ++i) tile[i / 40][i % 40] = (float)(i * three);
    WARPLOG_INFO("tile", tile, WARPLOG_AS(text, "between"), WARPLOG_AS(again, tile));

    lib::pair<char, double> pair = {1, 2.5};
    lib::pair<char, double> pairs[2] = {pair, pair};
    WARPLOG_INFO("pair", pair, WARPLOG_ARRAY(pairs, three - 2));

    lib::tuple<char, double, short> tuple = {1, 2.5, 3};
    lib::tuple<lib::tuple<int>, lib::array<float, 3>, lib::pair<char, double>> deep = {
        lib::tuple<int>(7), array, pair};
    lib::pair<int, lib::tuple<int>> holding = {1, lib::tuple<int>(2)};
    lib::tuple<char, double, short> tuples[2] = {tuple, {4, 5, 6}};
    WARPLOG_INFO("tuple", tuple, deep, holding, WARPLOG_AS(tied, lib::tie(three, array)));
    WARPLOG_INFO("tuples", tuples, WARPLOG_AS(last, WARPLOG_ARRAY(tuples + 1, three - 2)));

#if HAS_SPAN
    lib::span<const float> span(array.data(), three - 1);
    lib::span<float, 3> fixed(array.data(), 3);
    WARPLOG_INFO("span", span, fixed, WARPLOG_AS(empty, lib::span<int>()));
#endif

    WARPLOG_INFO("complex", WARPLOG_AS(z, lib::complex<double>(1, -2)));
#ifdef __CUDACC__
    WARPLOG_INFO("thrust", WARPLOG_AS(z, thrust::complex<float>(3, 4)));
#endif

    shapes::vec<float, 2> a = {{1, 2}};
    shapes::vec<double, 1> b = {{3}};
    shapes::interval<true, int, shapes::vec> c = {{{{4}}, {{5}}}, {6, 7}};
    shapes::unique d;
    WARPLOG_INFO("described", a, b, c, d);
}

#if HAS_FP4
SITES static void log_fp4(int three) {
    __nv_fp4_e2m1 all[16];
    for (int i = 0; i < 16; ++i) all[i].__x = (unsigned char)i;
    __nv_fp4x2_e2m1 two(float2{0.5f, -6}), packed[1024];
    __nv_fp4x4_e2m1 four(float4{1, 2, 3, 4});
    for (int i = 0; i < 1024; ++i) packed[i].__x = (unsigned char)(0x20 + i % 8);
    WARPLOG_INFO("fp4", all, two, four, WARPLOG_AS(some, WARPLOG_ARRAY(packed, three)), packed);
}
#endif

SITES static void log_everything(int three) {
    log_functions();
    log_library_types(three);
#if HAS_FP4
    log_fp4(three);
#endif
}
