// The collector learns sites from a ring that is held still in states which real writers pass
// through.
#include <stdlib.h>
#include <support/shell.h>
#include <warplog/detail/description.h>

#include "log/collector/sites/registry.h"

enum { INDEX = 5, ENTRY = 77 };

static struct {
    _Alignas(warplog_ring_control) unsigned char feedback[FEEDBACK_BYTES];
    warplog_ring_control control;
} memory;

// Returns the site's key.
static warplog_u64 describe_a_site(void) {
    const warplog_site site = {"event", "file", "", 1, WARPLOG_LEVEL_INFO, 0, 0, NULL, ""};
    warplog_description_writer written =
        warplog_describe_for_ring((unsigned char *)memory.control.descriptions, "\"event\"", &site);
    memory.control.progress.sites[INDEX] =
        (warplog_site_state){.entry = ENTRY, .bytes = written.bytes};
    return warplog_key_of(written.hash);
}

static bool is_learnt(warplog_u64 entry) {
    static registry sites = {.lock = PTHREAD_MUTEX_INITIALIZER};
    static collected_ring ring;
    ring.shared.data = memory.feedback;
    ring.feedback = (warplog_feedback *)memory.feedback;
    ring.sites[INDEX].known = NULL;
    memory.control.entries[ENTRY] = entry;
    return registry_find(&sites, &ring, 0, INDEX);
}

static void a_frame_may_arrive_before_its_entry_is_published(void **state) {
    (void)state;
    warplog_u64 key = describe_a_site();
    assert_true(is_learnt(key | INDEX << 2 | WARPLOG_ENTRY_ON));
    assert_true(is_learnt(key | WARPLOG_ENTRY_CLAIMED));
}

static void a_description_that_was_overwritten_is_not_believed(void **state) {
    (void)state;
    warplog_u64 key = describe_a_site();
    memory.control.descriptions[2] ^= 1;
    assert_false(is_learnt(key | INDEX << 2 | WARPLOG_ENTRY_ON));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_may_arrive_before_its_entry_is_published),
        cmocka_unit_test(a_description_that_was_overwritten_is_not_believed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
