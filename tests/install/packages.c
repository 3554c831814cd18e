// What CPack makes of the present build works wherever it is unpacked.
#include "user.h"

#define CPACK "cpack --config \"$WARPLOG_BUILD\"/CPackConfig.cmake -B \"$PWD\" -G "

static void assert_root_works(void) {
    assert_succeeds("cc \"$USER_FILES\"/watch.c -o watch $(PKG_CONFIG_PATH=$PWD/root/" LIB
                    "/pkgconfig pkg-config --cflags --libs warplog-containers)");
    assert_logs("./watch", "root/bin/logdump");
}

static void the_tarball_holds_a_tree_that_works(void **state) {
    (void)state;
    assert_succeeds(CPACK "TGZ && rm -rf root && mkdir root && "
                          "tar -xf warplog-" VERSION
                          "-linux-*.tar.gz -C root --strip-components=1");
    assert_root_works();
}

static void the_deb_names_its_needs_and_works(void **state) {
    (void)state;
    if (shell("command -v dpkg-shlibdeps && command -v file").status) skip();
    assert_succeeds(CPACK "DEB && dpkg-deb -R warplog_" VERSION "_*.deb deb && "
                          "rm -rf root && mv deb/usr root");
    assert_contains(shell("grep ^Depends: deb/DEBIAN/control").out, "libzstd1");
    assert_root_works();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tarball_holds_a_tree_that_works),
        cmocka_unit_test(the_deb_names_its_needs_and_works),
    };
    return cmocka_run_group_tests(tests, user_enter, scratch_leave);
}
