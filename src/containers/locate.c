// Finds out where a pointer leads. It asks the CUDA driver only if the program has loaded it: the
// runtime would start CUDA in programs that never use it.
#include <warplog/view.h>

#if WARPLOG_HAS_CUDA

#include <cuda.h>

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

typedef CUresult attribute_query(unsigned, CUpointer_attribute *, void **, CUdeviceptr);

static int is_driver(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "libcuda.so") != NULL;
}

static attribute_query *find_query(void) {
    static _Atomic(attribute_query *) known;
    attribute_query *query = known;
    if (query || !dl_iterate_phdr(is_driver, NULL)) return query;
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, "cuPointerGetAttributes") : NULL;
    memcpy(&query, &symbol, sizeof query);
    known = query;
    return query;
}

static void ask_driver(warplog_view *view) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0, managed = 0;
    int device = 0;
    void *answers[] = {&type, &managed, &device};
    attribute_query *query = find_query();
    if (!query || query(3, asked, answers, (CUdeviceptr)view->data) != CUDA_SUCCESS) return;
    if (managed || type == CU_MEMORYTYPE_HOST) {
        view->space = WARPLOG_SPACE_SHARED;
    } else if (type == CU_MEMORYTYPE_DEVICE) {
        view->space = WARPLOG_SPACE_DEVICE;
        view->device = (short)device;
    }
}

#endif

void warplog_locate(warplog_view *view) {
    view->space = WARPLOG_SPACE_HOST;
    view->device = 0;
#if WARPLOG_HAS_CUDA
    if (view->data) ask_driver(view);
#endif
}
