// contexts_program's calls on the mock driver. This also stands in for the CUDA runtime, for the
// program's unit, and for the library's kernels.
#include <stdlib.h>
#include <warplog/detail/unit.h>

#include "base/clock.h"
#include "device.h"
#include "log/writer/gpu/current.h"
#include "log/writer/gpu/kernels.h"
#include "mock_driver.h"

static CUdevice chosen_device;

// As the runtime does at each call.
static CUcontext use_context(void) {
    CUcontext context = NULL;
    unsigned long long id;
    cuInit(0);
    if (!cuCtxGetId(NULL, &id)) cuCtxGetCurrent(&context);
    if (!context && !cuDevicePrimaryCtxRetain(&context, chosen_device)) cuCtxSetCurrent(context);
    return context;
}

// Code is loaded once in each context, whose id is kept in `loaded_in`.
static void load_lazily(unsigned long long *loaded_in) {
    unsigned long long id = 0;
    CUmodule module;
    cuCtxGetId(NULL, &id);
    if (*loaded_in != id) cuModuleLoadData(&module, "");
    *loaded_in = id;
}

static const char *locate_ring(void **address) {
    static warplog_ring ring;
    static unsigned long long loaded_in;
    load_lazily(&loaded_in);
    *address = &ring;
    return NULL;
}

static const char *locate_late_ring(void **address) {
    static unsigned long long loaded_in;
    load_lazily(&loaded_in);
    return locate_ring(address);
}

__attribute__((constructor)) static void add_unit(void) {
    static warplog_unit unit = {"mock.cu", locate_ring, 0, WARPLOG_RING_LAYOUT};
    unit.passive = getenv("MOCK_NO_SITES") != NULL;
    warplog_detail_add_unit(&unit);
}

warplog_status load_kernels(void) {
    static unsigned long long loaded_in;
    if (getenv("MOCK_OLD_DRIVER")) return warplog_fail(WARPLOG_UNSUPPORTED, "the driver is old");
    load_lazily(&loaded_in);
    return WARPLOG_OK;
}

warplog_status launch_tell_time(void *stream, void *told) {
    (void)stream;
    *(told_time *)told = (told_time){(warplog_u64)host_time_ns(), 32, 16000, 32000};
    return WARPLOG_OK;
}

void launch_work(unsigned ms) {
    if (use_context()) mock_launch(ms, false);
}

void launch_fault(void) {
    if (use_context()) mock_launch(0, true);
}

int synchronize(void) {
    use_context();
    return (int)cuCtxSynchronize();
}

void set_device(int device) {
    chosen_device = device;
    cuCtxSetCurrent(NULL);
    use_context();
}

void reset_device(void) {
    CUcontext context = use_context();
    if (context) cuCtxDestroy(context);
}

void create_context(void) {
    CUcontext context;
    cuInit(0);
    cuCtxCreate_v2(&context, 0, chosen_device);
}

void pop_context(void) {
    cuCtxSetCurrent(NULL);
}

void destroy_context(void) {
    reset_device();
    pop_context();
}

void begin_step(void) {}

void launch_holder(void) {
    launch_work(HOLD_MS);
}

bool release(void) {
    return mock_release();
}

warplog_status mark_scope(void) {
    bool can_mark;
    use_context();
    warplog_status status = attach_for_mark(&can_mark);
    return status || !can_mark ? status : load_kernels();
}

void load_library(void) {
    static const warplog_unit unit = {"late.cu", locate_late_ring, 0, WARPLOG_RING_LAYOUT};
    warplog_detail_add_unit(&unit);
}

void launch_from_library(void) {
    launch_work(0);
}

void begin_capture(void) {
    use_context();
    mock_capture(true);
}

bool end_capture(void) {
    return mock_capture(false);
}
