// A host thread can be interrupted between any two stores of a frame's header.
#include <signal.h>
#include <support/shell.h>
#include <sys/mman.h>
#include <warplog/detail/primitives.h>

static char *pages;
static size_t page_bytes;
static warplog_frame_header when_stamped;

static warplog_u32 *frame(void) {
    return (warplog_u32 *)(pages + page_bytes) - 1;
}

static void look_and_let_through(int signal) {
    (void)signal;
    memcpy(&when_stamped, frame(), sizeof when_stamped);
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
}

// The stamp lies alone on a page that cannot be written, so its store stops the thread.
static void the_stamp_is_stored_after_all_else(void **state) {
    (void)state;
    page_bytes = (size_t)getpagesize();
    pages = mmap(NULL, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages, page_bytes, PROT_READ), 0);
    struct sigaction before,
        action = {.sa_handler = look_and_let_through, .sa_flags = SA_RESETHAND};
    assert_int_equal(sigaction(SIGSEGV, &action, &before), 0);
    warplog_frame_header header = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    warplog_store_header(frame(), &header);
    sigaction(SIGSEGV, &before, NULL);
    assert_memory_equal(frame(), &header, sizeof header);
    header.stamp = 0;
    assert_memory_equal(&when_stamped, &header, sizeof header);
    munmap(pages, 2 * page_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_stamp_is_stored_after_all_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
