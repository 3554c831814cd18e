// CUTLASS's numbers and CuTe's tensors read back as their indices give them, from a kernel and from
// the host.
#include <warplog/cutlass.h>

#include <support/shell.h>

using namespace cute;

__host__ __device__ static void log_tensors(float *numbers, int three) {
    for (int i = 0; i < 512; ++i) numbers[i] = (float)i;
    cutlass::Array<half_t, 2> halves;
    halves.fill(half_t(1.5f));
    WARPLOG_INFO("numbers", WARPLOG_AS(a, half_t(0.25f)), WARPLOG_AS(b, bfloat16_t(-2.f)),
                 WARPLOG_AS(c, float_e4m3_t(3.f)), WARPLOG_AS(d, tfloat32_t(4.f)), halves);

#if __has_include(<cutlass/float_subbyte.h>)
    WARPLOG_INFO("fp4", WARPLOG_AS(e, float_e2m1_t(-1.5f)));
#endif

    Tensor columns = make_tensor(numbers, Shape<_2, _3>{});
    Tensor rows = make_tensor(numbers, Shape<_2, _3>{}, Stride<_10, _1>{});
    Tensor dynamic = make_tensor(numbers, make_shape(2, three), make_stride(10, 1));
    Tensor fragment = make_tensor<half_t>(Shape<Shape<_2, _2>, _1>{});
    for (int i = 0; i < 4; ++i) fragment(i) = half_t((float)i);
    WARPLOG_INFO("tensors", columns, rows, dynamic, fragment, WARPLOG_AS(slice, rows(1, _)),
                 WARPLOG_AS(shape, make_shape(_2{}, three)));
    WARPLOG_INFO("large", WARPLOG_AS(tile, make_tensor(numbers, Shape<_256, _2>{})));
}

__global__ static void log_from_device(int three) {
    __shared__ float numbers[512];
    log_tensors(numbers, three);
}

static void check_log() {
    assert_int_equal(warplog_close(), WARPLOG_OK);
    const char *json = shell("logdump cat --json run.wlog | tr -d '\"'").out;
    assert_contains(json, "{a:0.25,b:-2,c:3,d:4,halves:[1.5,1.5]}");
    assert_contains(json, "{columns:[[0,2,4],[1,3,5]],rows:[[0,1,2],[10,11,12]],"
                          "dynamic:[0,10,1,11,2,12],fragment:[[0],[1],[2],[3]],slice:[10,11,12],"
                          "shape:{0:2,1:3}}");
#if __has_include(<cutlass/float_subbyte.h>)
    assert_contains(json, "{e:-1.5}");
#endif
    assert_contains(json, "{tile:[[0,256],[1,257],");
    assert_contains(json, ",[255,511]]}");
}

static void open_log() {
    warplog_options options = {};
    options.out = "run.wlog";
    assert_int_equal(warplog_open(&options), WARPLOG_OK);
}

static void the_host_logs_them(void **) {
    float numbers[512];
    open_log();
    log_tensors(numbers, 3);
    check_log();
}

static void a_kernel_logs_them(void **) {
    if (!has_gpu()) skip();
    open_log();
    log_from_device<<<1, 1>>>(3);
    check_log();
}

int main() {
    const struct CMUnitTest tests[] = {scratch_test(the_host_logs_them),
                                       scratch_test(a_kernel_logs_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
