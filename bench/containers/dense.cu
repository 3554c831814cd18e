// Vector operations against cuBLAS, and 2D operations against a copy of as many bytes.
#include "harness.cuh"

namespace {

void against_blas(const std::string &name, double bytes, const std::function<void()> &theirs,
                  const std::function<void()> &ours) {
    best_time best = time_best_us(theirs);
    print_rows(name, time_both_us(ours, best.mode), "cuBLAS", best.us, bytes);
}

void bench_blas(warplog_element type, int shift) {
    std::string suffix = " " + type_name(type) + " 2^" + std::to_string(shift);
    if (!is_wanted("blas axpy dot norm" + suffix)) return;
    int n = 1 << shift;
    double bytes = (double)n * warplog_element_bytes(type),
           slack = type == WARPLOG_F64 ? 1e-12 : 1e-4;
    cudaDataType t = cuda_type(type);
    vector x("x", type, n), y("y", type, n), z("z", type, n), ours("ours", type, 1),
        theirs("theirs", type, 1);

    MUST(warplog_fill(gpu, 0.5, theirs.view));
    auto axpy = [&] {
        MUST(cublasAxpyEx(blas, n, theirs.view.data, t, x.view.data, t, 1, y.view.data, t, 1, t));
    };
    MUST(warplog_add_scaled(gpu, y.view, 0.5, x.view, z.view));
    axpy();
    must_be_near("axpy", relative_error(z.view, y.view), slack);
    against_blas("axpy" + suffix, 3 * bytes, axpy,
                 [&] { MUST(warplog_add_scaled(gpu, y.view, 0.5, x.view, y.view)); });

    auto dot = [&] {
        MUST(cublasDotEx(blas, n, x.view.data, t, 1, y.view.data, t, 1, theirs.view.data, t, t));
    };
    against_blas("dot" + suffix, 2 * bytes, dot,
                 [&] { MUST(warplog_dot(gpu, x.view, y.view, ours.view)); });
    must_be_near("dot", element(ours.view, 0) / element(theirs.view, 0) - 1, slack);

    auto norm = [&] { MUST(cublasNrm2Ex(blas, n, x.view.data, t, 1, theirs.view.data, t, t)); };
    against_blas("norm" + suffix, bytes, norm,
                 [&] { MUST(warplog_length(gpu, x.view, ours.view)); });
    must_be_near("norm", element(ours.view, 0) / element(theirs.view, 0) - 1, slack);
}

void against_copy(const std::string &name, double bytes, const std::function<void()> &call) {
    print_rows(name, time_both_us(call), "copy", bytes / copy_bytes_per_us, bytes);
}

double sum_of(warplog_view x) {
    double sum = 0;
    MUST(warplog_sum(gpu, x, &sum));
    return sum;
}

// Rows are `pad` elements apart, and start `pad` elements into their allocation.
void bench_2d(warplog_element type, const char *shape, warplog_index rows, warplog_index cols,
              int pad) {
    std::string suffix = " " + type_name(type) + " " + shape;
    if (!is_wanted("2d" + suffix)) return;
    warplog_index size = warplog_element_bytes(type), room = (rows + pad) * (cols + pad) + pad;
    vector a("a", type, room), b("b", type, room), c("c", type, room),
        sums("sums", type, rows + cols);
    auto shaped = [&](const vector &memory, warplog_index height, warplog_index width) {
        return warplog_wrap(memory.view.name, memory.as<char>() + pad * size, type, height, width,
                            (width + pad) * size);
    };
    warplog_view x = shaped(a, rows, cols), y = shaped(b, rows, cols), out = shaped(c, rows, cols);
    double bytes = (double)(rows * cols * size), total = sum_of(x);

    against_copy("add" + suffix, 3 * bytes, [&] { MUST(warplog_add(gpu, x, y, out)); });
    must_be_near("add", sum_of(out) / (total + sum_of(y)) - 1, 1e-6);
    against_copy("scale" + suffix, 2 * bytes, [&] { MUST(warplog_scale(gpu, 2, x, out)); });
    must_be_near("scale", sum_of(out) / total - 2, 1e-6);
    warplog_view per_row = warplog_slice(sums.view, 0, rows),
                 per_col = warplog_slice(sums.view, 0, cols);
    against_copy("row sums" + suffix, bytes + rows * size,
                 [&] { MUST(warplog_row_sums(gpu, x, per_row)); });
    must_be_near("row sums", element(per_row, 2) / sum_of(warplog_row_of(x, 2)) - 1, 1e-6);
    against_copy("column sums" + suffix, bytes + cols * size,
                 [&] { MUST(warplog_column_sums(gpu, x, per_col)); });
    must_be_near("column sums", element(per_col, 2) / sum_of(warplog_column_of(x, 2)) - 1, 1e-6);
    out = shaped(c, cols, rows);
    against_copy("transpose" + suffix, 2 * bytes, [&] { MUST(warplog_transpose(gpu, x, out)); });
    must_be_near("transpose", relative_error(warplog_row_of(out, 2), warplog_column_of(x, 2)), 0);
}

void bench_watch(warplog_element type) {
    std::string name = "watch " + type_name(type) + " 512 MiB";
    if (!is_wanted(name)) return;
    vector x("x", type, (1 << 29) / warplog_element_bytes(type));
    against_copy(name, 1 << 29, [&] { MUST(warplog_watch(gpu, x.view)); });
    if (type != WARPLOG_F32) return;
    MUST(warplog_fill(gpu, -INFINITY, warplog_slice(x.view, 0, x.view.rows / 2)));
    against_copy(name + ", half infinite", 1 << 29, [&] { MUST(warplog_watch(gpu, x.view)); });
}

} // namespace

void bench_dense() {
    for (warplog_element type : {WARPLOG_F64, WARPLOG_F32}) {
        for (int shift : {26, 22, 20, 17, 14, 6}) bench_blas(type, shift);
        bench_2d(type, "pitched", 10000, 10000, 112);
        bench_2d(type, "odd pitch", 10001, 9999, 1);
        bench_2d(type, "N x 3", 30000000, 3, 0);
    }
    for (warplog_element type : {WARPLOG_F64, WARPLOG_F32, WARPLOG_F16}) bench_watch(type);
}
