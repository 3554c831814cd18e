// What a program adds to its log besides records: values, and the scopes of host threads.
#include <warplog/warplog.h>

static _Thread_local unsigned open_scopes;

warplog_status warplog_note(const char *key, const char *value) {
    if (!key || !*key || !value)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "warplog_note needs a key and a value");
    if (__builtin_strlen(key) + __builtin_strlen(value) > WARPLOG_SPILL_MAX_BYTES - 8)
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "the note \"%.40s\" is over 32 KiB", key);
    WARPLOG_DETAIL_NOTE(WARPLOG_MARK_VALUE, 0, 0, key, value);
    return WARPLOG_OK;
}

warplog_status warplog_scope_begin(const char *name, long long number) {
    if (!name || !*name) return warplog_fail(WARPLOG_BAD_ARGUMENT, "a scope needs a name");
    open_scopes += 1;
    WARPLOG_DETAIL_NOTE(WARPLOG_MARK_SCOPE_BEGIN, number, 0, name, "");
    return WARPLOG_OK;
}

warplog_status warplog_scope_end(void) {
    if (!open_scopes)
        return WARPLOG_ENABLED(WARPLOG_LEVEL_NOTE)
                   ? warplog_fail(WARPLOG_BAD_STATE, "this thread has no scope to end")
                   : WARPLOG_OK;
    open_scopes -= 1;
    WARPLOG_DETAIL_NOTE(WARPLOG_MARK_SCOPE_END, 0, 0, "", "");
    return WARPLOG_OK;
}
