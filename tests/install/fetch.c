// Builds that start from the sources. They leave out CUDA and optimisation, to be quick.
#include "user.h"

static void a_c_project_fetches_from_git_and_gets_a_collector(void **state) {
    (void)state;
    assert_succeeds("sh \"$USER_FILES\"/publish.sh \"$WARPLOG_SOURCE\" origin && "
                    "cmake -S \"$USER_FILES\" -B build -DLANGUAGE=C -DURL=file://$PWD/origin "
                    "-DWARPLOG_CUDA=OFF");
    assert_succeeds("cmake --build build -j2 --target app");
    assert_logs("build/app", "build/_deps/warplog-build/bin/logdump");
    assert_string_equal(shell("grep -e CMOCKA -e ^CMAKE_BUILD_TYPE.*=. build/CMakeCache.txt").out,
                        "");
}

static void a_build_without_tests_never_looks_for_cmocka(void **state) {
    (void)state;
    assert_succeeds("cmake -S \"$WARPLOG_SOURCE\" -B plain -DBUILD_TESTING=OFF -DWARPLOG_CUDA=OFF");
    assert_string_equal(shell("grep CMOCKA plain/CMakeCache.txt").out, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_c_project_fetches_from_git_and_gets_a_collector),
        cmocka_unit_test(a_build_without_tests_never_looks_for_cmocka),
    };
    return cmocka_run_group_tests(tests, user_enter, scratch_leave);
}
