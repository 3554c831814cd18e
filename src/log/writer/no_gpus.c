// The GPU calls of a build without CUDA.
#include "gpus.h"

#include <warplog/detail/unit.h>

static const char *cuda_unit;

static warplog_status unsupported(const char *what) {
    return warplog_fail(WARPLOG_UNSUPPORTED, "%s cannot log: this warplog was built without CUDA",
                        what);
}

static warplog_status refuse_if_open(const char *what) {
    bool open = session_lock()->open;
    session_unlock();
    return open ? unsupported(what) : WARPLOG_OK;
}

void warplog_detail_add_unit(const warplog_unit *unit) {
    if (!unit->passive) __atomic_store_n(&cuda_unit, "CUDA code", __ATOMIC_RELAXED);
}

void warplog_detail_remove_unit(const warplog_unit *unit) {
    (void)unit;
}

void gpus_open(session *log) {
    const char *unit = __atomic_load_n(&cuda_unit, __ATOMIC_RELAXED);
    if (!unit || log->failure.status) return;
    failure_keep(&log->failure, unsupported(unit));
    link_note(&log->link, WARPLOG_NOTE_NOT_LOGGED, 0, "", log->failure.text);
}

void gpus_settle(session *log) {
    gpus_open(log);
}

void gpus_leave(session *log) {
    gpus_open(log);
}

void gpus_set_levels(session *log) {
    (void)log;
}

void gpus_close(void) {}

void gpus_forget_in_child(void) {}

warplog_status warplog_attach(void) {
    return WARPLOG_OK;
}

warplog_status warplog_stream_scope_begin(void *stream, const char *name, long long number) {
    (void)stream;
    (void)name;
    (void)number;
    return refuse_if_open("a stream's scope");
}

warplog_status warplog_detail_fixed_scope_begin(void *stream, const char *name, long long number) {
    return warplog_stream_scope_begin(stream, name, number);
}

warplog_status warplog_stream_scope_end(void *stream) {
    (void)stream;
    return refuse_if_open("a stream's scope");
}

warplog_status warplog_bind_module(void *module) {
    (void)module;
    return unsupported("a module");
}

warplog_status warplog_unbind_module(void *module) {
    (void)module;
    return WARPLOG_OK;
}

bool warplog_detail_has_gpu_sites(void) {
    return false;
}
