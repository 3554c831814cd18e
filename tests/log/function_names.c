// Each compiler's signatures come down to the name that the source would give.
#include <stdlib.h>
#include <string.h>
#include <support/shell.h>
#include <warplog/detail/description.h>

#include "log/collector/sites/function_name.h"

static void assert_name(const char *signature, const char *name) {
    warplog_text text = {0};
    put_function_name(&text, signature);
    assert_string_equal(warplog_text_terminate(&text), name);
    free(text.data);
}

static void signatures_give_names_with_template_arguments(void **state) {
    (void)state;
    assert_name("main", "main");
    assert_name("void k(const float *)", "k");
    assert_name("const char *ns::name(int)", "ns::name");
    assert_name("void (*choose(int))(float)", "choose");
    assert_name("void <unnamed>::k(T) [with T = std::pair<int, float>; unsigned int N = 4U]",
                "k<std::pair<int, float>, 4>");
    assert_name("T ns::V<T, N>::get(U) const [with U = int; T = float; int N = 3]",
                "ns::V<float, 3>::get<int>");
    assert_name("T ns::V<float, 3>::get(U) const [T = float, N = 3, U = int]",
                "ns::V<float, 3>::get<int>");
    assert_name("void (anonymous namespace)::say(A...) [A = <int, double>]", "say<int, double>");
    assert_name("ns::V<float, 3>::get<int>(int) const::warplog_this_site]",
                "ns::V<float, 3>::get<int>");
    assert_name("bool S::operator<(int) const", "S::operator<");
    assert_name("void S::operator()(int)", "S::operator()");
    assert_name("auto run(int)::(anonymous class)::operator()(auto) const [x:auto = int]", "run");
    assert_name("lambda [](int)->auto::operator()(int)->auto", "lambda");
    assert_name("ns::<lambda()>::warplog_this_site]", "lambda");
}

static void old_compilers_give_only_the_arguments_that_are_certain(void **state) {
    (void)state;
    assert_name("k(size_t) [with T = float; size_t = long unsigned int]::warplog_this_site]", "k");
    assert_name("V<A ...>::get(U) const [with U = int; A = {char, "
                "float}]::<lambda(int)>::warplog_this_site]",
                "V<char, float>::get");
    assert_name("{anonymous}::k<std::pair<int, int>, 4>::warplog_this_site]", "k");
    assert_name("V<T>::get<int>::<lambda(size_t)>::warplog_this_site]", "V<T>::get");
    assert_name("V<T>::operator< <int>::warplog_this_site]", "V<T>::operator<");
    assert_name("k<int>(int)::<lambda(V<int>)>::warplog_this_site]", "k<int>");
}

static void a_signature_that_was_cut_says_so(void **state) {
    (void)state;
    assert_name("void k(T) [with T = tuple<int, fl", "k<tuple<int, fl...");
    char endless[WARPLOG_FUNCTION_MAX_BYTES + 1] = "", name[sizeof endless] = "";
    memset(endless, '<', WARPLOG_FUNCTION_MAX_BYTES);
    memcpy(name, endless, sizeof name);
    memset(name + WARPLOG_FUNCTION_MAX_BYTES - 3, '.', 3);
    assert_name(endless, name);
}

// A program's description is not to be trusted. A sanitizer watches the reads.
static void any_part_of_a_signature_gives_a_bounded_name(void **state) {
    (void)state;
    const char whole[] =
        "decltype(a->b) (anonymous namespace)::V<T, N...>::operator()(void (*)(U)) "
        "[with U = <unnamed>::x; T = <>; N = <-1L, 2UL>; M = ]::<lambda()>::warplog_this_site]";
    for (size_t first = 0; first < sizeof whole; ++first)
        for (size_t length = 0; first + length < sizeof whole; ++length) {
            char *part = strndup(whole + first, length);
            warplog_text text = {0};
            put_function_name(&text, part);
            assert_true(!text.failed && text.length <= 2 * length + 3);
            free(text.data);
            free(part);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_give_names_with_template_arguments),
        cmocka_unit_test(old_compilers_give_only_the_arguments_that_are_certain),
        cmocka_unit_test(a_signature_that_was_cut_says_so),
        cmocka_unit_test(any_part_of_a_signature_gives_a_bounded_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
