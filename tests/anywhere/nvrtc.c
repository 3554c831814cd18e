// The header compiles under NVRTC on any machine. With a GPU, the module then logs.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <support/shell.h>
#include <warplog/warplog.h>

static const char source[] =
    "#include <warplog/warplog.h>\n"
    "struct pair { char low; double high[2]; };\n"
    "WARPLOG_DESCRIBE(pair, low, high);\n"
    "extern \"C\" __global__ void kernel(int n) {\n"
    "    pair p = {1, {2, 3}};\n"
    "    WARPLOG_SPAN_BEGIN(whole);\n"
    "    WARPLOG_INFO(\"compiled\", n, p, threadIdx, WARPLOG_AS(text, \"hello\"));\n"
    "    WARPLOG_PRINTF(\"n is %d\\n\", n);\n"
    "    WARPLOG_ASSERT(n > 0, n);\n"
    "    WARPLOG_SPAN_END(whole);\n"
    "}\n";

static char *compile(void) {
    char *include, *text;
    size_t bytes;
    nvrtcProgram program;
    assert_true(asprintf(&include, "-I%s/include", getenv("WARPLOG_SOURCE")) > 0);
    const char *options[] = {"--std=c++17", "-arch=compute_75", include};
    assert_int_equal(nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL),
                     NVRTC_SUCCESS);
    nvrtcResult result = nvrtcCompileProgram(program, 3, options);
    nvrtcGetProgramLogSize(program, &bytes);
    nvrtcGetProgramLog(program, text = malloc(bytes));
    assert_string_equal(text, "");
    assert_int_equal(result, NVRTC_SUCCESS);
    free(text);
    free(include);
    nvrtcGetPTXSize(program, &bytes);
    nvrtcGetPTX(program, text = malloc(bytes));
    nvrtcDestroyProgram(&program);
    return text;
}

static void the_header_compiles_without_a_warning(void **state) {
    (void)state;
    char *ptx = compile();
    assert_contains(ptx, "warplog_detail_ring[");
    assert_contains(ptx, "warplog_detail_ring_layout[");
    free(ptx);
}

#define DRIVER(name) (*(__typeof__(name) **)&(void *){dlsym(driver, #name)})

static void a_bound_module_logs_to_this_log_and_the_next(void **state) {
    (void)state;
    if (!has_gpu()) skip();
    CUmodule module;
    CUfunction kernel;
    char *ptx = compile();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    cudaFree(NULL);
    assert_int_equal(DRIVER(cuModuleLoadData)(&module, ptx), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuModuleGetFunction)(&kernel, module, "kernel"), CUDA_SUCCESS);
    free(ptx);
    for (int n = 1; n <= 2; ++n) {
        assert_int_equal(warplog_open(&(warplog_options){.out = "run.wlog"}), WARPLOG_OK);
        if (n == 1) assert_int_equal(warplog_bind_module(module), WARPLOG_OK);
        DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&n}, NULL);
        if (n == 2) assert_int_equal(warplog_unbind_module(module), WARPLOG_OK);
        assert_int_equal(warplog_close(), WARPLOG_OK);
        const char *json = shell("logdump cat --json run.wlog").out;
        assert_contains(
            json, "\"p\":{\"low\":1,\"high\":[2,3]},\"threadIdx\":[0,0,0],\"text\":\"hello\"");
        assert_contains(json,
                        CUDA_VERSION >= 12020 ? "\"function\":\"kernel\"" : "\"function\":null");
        assert_contains(json, "\"duration_ns\":");
        assert_contains(json, n == 1 ? "n is 1" : "n is 2");
    }
    assert_int_equal(DRIVER(cuModuleUnload)(module), CUDA_SUCCESS);
}

static void a_module_of_another_version_is_refused_and_named(void **state) {
    (void)state;
    if (!has_gpu()) skip();
    CUmodule module;
    char *ptx = compile();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    strchr(strstr(ptx, "warplog_detail_ring_layout["), '[')[1] += 1;
    cudaFree(NULL);
    assert_int_equal(DRIVER(cuModuleLoadData)(&module, ptx), CUDA_SUCCESS);
    free(ptx);
    assert_int_equal(warplog_open(&(warplog_options){.out = "run.wlog"}), WARPLOG_OK);
    assert_int_equal(warplog_bind_module(module), WARPLOG_CUDA_FAILED);
    assert_contains(warplog_last_error(), "compiled with another version");
    assert_int_equal(warplog_close(), WARPLOG_CUDA_FAILED);
    assert_int_equal(shell("logdump check run.wlog").status, 3);
    assert_int_equal(DRIVER(cuModuleUnload)(module), CUDA_SUCCESS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_header_compiles_without_a_warning),
        scratch_test(a_bound_module_logs_to_this_log_and_the_next),
        scratch_test(a_module_of_another_version_is_refused_and_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
