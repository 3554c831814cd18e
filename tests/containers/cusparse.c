// cuSPARSE multiplies through a matrix's descriptors as warplog does, also after a reshape.
#include "fixture.h"

#include <warplog/csr_cusparse.h>

#define assert_cusparse(call) assert_int_equal(call, CUSPARSE_STATUS_SUCCESS)

static void check_agreement(cusparseHandle_t handle, warplog_csr *csr) {
    warplog_sparse_view a = warplog_csr_view(csr);
    buffer x = make("x", WARPLOG_F64, a.cols, 1, PACKED),
           ours = make("ours", WARPLOG_F64, a.rows, 1, PACKED);
    buffer theirs = make("theirs", WARPLOG_F64, a.rows, 1, PACKED),
           room = make("room", WARPLOG_F64, 1 << 16, 1, PACKED);
    cusparseSpMatDescr_t generic = NULL;
    cusparseDnVecDescr_t in, out;
    const double one = 1, zero = 0;
    size_t bytes;
    assert_ok(warplog_csr_cusparse(csr, &generic));
    assert_cusparse(cusparseCreateDnVec(&in, a.cols, x.view.data, CUDA_R_64F));
    assert_cusparse(cusparseCreateDnVec(&out, a.rows, theirs.view.data, CUDA_R_64F));
    assert_cusparse(cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, generic,
                                            in, &zero, out, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                                            &bytes));
    assert_true(bytes <= sizeof(double) << 16);
    assert_cusparse(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, generic, in, &zero,
                                 out, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, room.view.data));
    assert_ok(warplog_spmv(context, 1, a, x.view, 0, ours.view));
    pull(ours), pull(theirs);
    for (warplog_index i = 0; i < a.rows; ++i)
        assert_near(get(theirs.host, i), get(ours.host, i), 1e-12);
    cusparseDestroyDnVec(in);
    cusparseDestroyDnVec(out);
}

static void descriptors_stay_right_after_a_reshape(void **state) {
    (void)state;
    cusparseHandle_t handle;
    cusparseMatDescr_t before = NULL, after = NULL;
    assert_cusparse(cusparseCreate(&handle));
    assert_cusparse(cusparseSetStream(handle, warplog_context_stream(context)));
    warplog_csr *a = make_laplacian(WARPLOG_F64, 12, false);
    assert_ok(warplog_csr_cusparse_legacy(a, &before));
    check_agreement(handle, a);
    assert_ok(warplog_csr_reserve(context, a, 5000));
    assert_ok(warplog_csr_reshape(context, a, 150, 160, warplog_csr_view(a).nnz));
    check_agreement(handle, a);
    assert_ok(warplog_csr_cusparse_legacy(a, &after));
    assert_ptr_equal(before, after);
    assert_int_equal(cusparseGetMatIndexBase(after), CUSPARSE_INDEX_BASE_ZERO);
    cusparseDestroy(handle);
}

int main(int count, char **arguments) {
    if (!fixture_start(WARPLOG_BACKEND_CUDA, count, arguments)) return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {fixture_test(descriptors_stay_right_after_a_reshape)};
    return fixture_stop(cmocka_run_group_tests(tests, NULL, NULL));
}
