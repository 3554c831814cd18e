// SpMV against cuSPARSE, and CG against one built on cuSPARSE and cuBLAS.
#include "matrices.cuh"

#include <algorithm>
#include <chrono>
#include <future>
#include <map>

namespace {

double wall_us(const std::function<void()> &call) {
    MUST(warplog_synchronize(gpu));
    auto start = std::chrono::steady_clock::now();
    call();
    MUST(warplog_synchronize(gpu));
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

// y = A x by cuSPARSE, preprocessed, with the faster of its two algorithms and launch modes.
class vendor_product {
  public:
    best_time time = {INFINITY, CALLED};

    vendor_product(warplog_csr *a, bool transposed, warplog_view x, warplog_view y)
        : stored(warplog_csr_view(a)), type(cuda_type(y.type)),
          operation(transposed ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE) {
        MUST(cusparseCreateDnVec(&in, x.rows, x.data, type));
        MUST(cusparseCreateDnVec(&out, y.rows, y.data, type));
        cusparseSpMVAlg_t best = CUSPARSE_SPMV_CSR_ALG1;
        for (cusparseSpMVAlg_t candidate : {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2}) {
            prepare(candidate);
            best_time own = time_best_us([this] { run(); });
            if (own.us < time.us) {
                time = own;
                best = candidate;
            }
        }
        prepare(best);
    }
    vendor_product(const vendor_product &) = delete;
    ~vendor_product() {
        release();
        cusparseDestroyDnVec(in);
        cusparseDestroyDnVec(out);
    }
    void run() {
        MUST(cusparseSpMV(sparse, operation, number(1), descriptor, in, number(0), out, type,
                          algorithm, room));
    }

  private:
    const void *number(int i) const {
        static const double wide[] = {0, 1};
        static const float narrow[] = {0, 1};
        return type == CUDA_R_64F ? static_cast<const void *>(&wide[i]) : &narrow[i];
    }
    void release() {
        if (descriptor) cusparseDestroySpMat(descriptor);
        cudaFree(room);
    }
    // A descriptor remembers its preprocessing, so each algorithm gets a new one.
    void prepare(cusparseSpMVAlg_t chosen) {
        release();
        algorithm = chosen;
        size_t bytes = 0;
        MUST(cusparseCreateCsr(&descriptor, stored.rows, stored.cols, stored.nnz,
                               stored.offsets.data, stored.columns.data, stored.values.data,
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                               type));
        MUST(cusparseSpMV_bufferSize(sparse, operation, number(1), descriptor, in, number(0), out,
                                     type, algorithm, &bytes));
        MUST(cudaMalloc(&room, bytes));
        MUST(cusparseSpMV_preprocess(sparse, operation, number(1), descriptor, in, number(0), out,
                                     type, algorithm, room));
    }

    warplog_sparse_view stored;
    cudaDataType type;
    cusparseOperation_t operation;
    cusparseSpMVAlg_t algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
    cusparseSpMatDescr_t descriptor = nullptr;
    cusparseDnVecDescr_t in = nullptr, out = nullptr;
    void *room = nullptr;
};

double product_bytes(const warplog_sparse_view &a) {
    double size = warplog_element_bytes(a.values.type);
    return a.nnz * (size + 4) + a.rows * (size + 4) + a.cols * size;
}

void multiply(warplog_sparse_view a, const vector &x, double beta, const vector &y) {
    MUST(warplog_spmv(gpu, 1, a, x.view, beta, y.view));
}

// The ratios to the vendor, of the large matrices, for each kind of work.
std::map<std::string, std::vector<double>> ratios;

struct benchmark {
    std::string work, matrix;
    bool is_large = true;

    std::string name() const {
        return work + " " + matrix;
    }
    void note(double ratio, const char *variant = "") const {
        if (is_large) ratios[work + variant].push_back(ratio);
    }
};

// The entries come by columns, as most files list them: the transpose is assembled.
void assemble_transpose(const matrix &from, warplog_csr **turned) {
    warplog_sparse_view a = warplog_csr_view(from.csr);
    warplog_csr_destroy(*turned);
    MUST(warplog_csr_from_triplets(gpu, "T", a.cols, a.rows, a.columns, from.row_indices.view,
                                   a.values, turned));
}

void bench_product(const benchmark &bench, const matrix &of, bool transposed) {
    std::string name = bench.name();
    warplog_sparse_view a = warplog_csr_view(of.csr);
    a.transposed = transposed;
    warplog_element type = a.values.type;
    warplog_index rows = transposed ? a.cols : a.rows;
    vector x("x", type, transposed ? a.rows : a.cols), y("y", type, rows),
        expected("expected", type, rows);
    double plan_us = INFINITY, slack = type == WARPLOG_F64 ? 1e-13 : 1e-5;
    for (int i = 0; i < 2; ++i) {
        warplog_csr_structure_changed(of.csr);
        plan_us = std::min(plan_us, wall_us([&] { MUST(warplog_csr_prepare(gpu, a)); }));
    }
    vendor_product theirs(of.csr, transposed, x.view, expected.view);
    launch_mode mode = theirs.time.mode;
    timing ours = time_both_us([&] { multiply(a, x, 0, y); }, mode);
    must_be_near(name, relative_error(y.view, expected.view), slack);
    print_rows(name, ours, "cuSPARSE", theirs.time.us, product_bytes(a));
    bench.note(theirs.time.us / ours.traced);
    table_print({(name + ", plan").c_str(), "us", plan_us, nullptr, 0, 0, true});
    timing adding = time_both_us([&] { multiply(a, x, 0.5, y); }, mode);
    table_print(
        {(name + ", with beta").c_str(), "us", adding.traced, "without", ours.traced, 0, true});
    if (!transposed) return;

    warplog_csr *turned = nullptr;
    double assembly_us = wall_us([&] { assemble_transpose(of, &turned); });
    double copy_us =
        time_both_us([&] { multiply(warplog_csr_view(turned), x, 0, y); }, mode).traced;
    must_be_near(name + ", as a copy", relative_error(y.view, expected.view), slack);
    warplog_csr_destroy(turned);
    table_print(
        {(name + ", as a copy").c_str(), "us", copy_us, "cuSPARSE", theirs.time.us, 0, true});
    table_print({(name + ", assembling it").c_str(), "us", assembly_us, nullptr, 0, 0, true});
    bench.note(theirs.time.us / copy_us, " as a copy");
}

struct cg_scalars {
    double rr, next_rr, pq, alpha, minus_alpha, beta, one;
};

__global__ void find_alpha(cg_scalars *s) {
    s->alpha = s->rr / s->pq;
    s->minus_alpha = -s->alpha;
    s->one = 1;
}

__global__ void find_beta(cg_scalars *s) {
    s->beta = s->next_rr / s->rr;
    s->rr = s->next_rr;
}

// Its scalars stay on the device, and it never stops to look at the residual. cuBLAS can update p
// in two calls, or with `uses_geam` in one.
void vendor_cg(vendor_product &product, int iterations, bool uses_geam, cg_scalars *s,
               const vector &b, const vector &x, const vector &r, const vector &p,
               const vector &q) {
    int n = (int)b.view.rows;
    double *rs = r.as<double>(), *ps = p.as<double>(), *qs = q.as<double>();
    MUST(cudaMemsetAsync(x.view.data, 0, n * sizeof(double), stream));
    MUST(cublasDcopy(blas, n, b.as<double>(), 1, rs, 1));
    MUST(cublasDcopy(blas, n, rs, 1, ps, 1));
    MUST(cublasDdot(blas, n, rs, 1, rs, 1, &s->rr));
    for (int i = 0; i < iterations; ++i) {
        product.run();
        MUST(cublasDdot(blas, n, ps, 1, qs, 1, &s->pq));
        find_alpha<<<1, 1, 0, stream>>>(s);
        MUST(cublasDaxpy(blas, n, &s->alpha, ps, 1, x.as<double>(), 1));
        MUST(cublasDaxpy(blas, n, &s->minus_alpha, qs, 1, rs, 1));
        MUST(cublasDdot(blas, n, rs, 1, rs, 1, &s->next_rr));
        find_beta<<<1, 1, 0, stream>>>(s);
        if (uses_geam) {
            MUST(cublasDgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, 1, &s->beta, ps, n, &s->one, rs, n,
                             ps, n));
        } else {
            MUST(cublasDscal(blas, n, &s->beta, ps, 1));
            MUST(cublasDaxpy(blas, n, &s->one, rs, 1, ps, 1));
        }
    }
}

// A whole solve, with its set-up and its true residual, divided by its iterations.
void bench_cg(const benchmark &bench, warplog_csr *csr) {
    std::string name = bench.name();
    warplog_sparse_view a = warplog_csr_view(csr);
    int iterations = bench.is_large ? 100 : 300;
    vector b("b", WARPLOG_F64, a.rows), x("x", WARPLOG_F64, a.rows),
        expected("expected", WARPLOG_F64, a.rows);
    vector r("r", WARPLOG_F64, a.rows), p("p", WARPLOG_F64, a.rows), q("q", WARPLOG_F64, a.rows);
    vector scalars("scalars", WARPLOG_F64, sizeof(cg_scalars) / sizeof(double));
    vendor_product product(csr, false, p.view, q.view);
    double theirs = INFINITY;
    for (bool uses_geam : {false, true}) {
        auto solve = [&] {
            vendor_cg(product, iterations, uses_geam, scalars.as<cg_scalars>(), b, expected, r, p,
                      q);
        };
        theirs = std::min(theirs, time_us(solve, IN_GRAPH));
    }
    warplog_cg_options options = {0, WARPLOG_PRECONDITION_NONE, -1, iterations};
    auto solve = [&] {
        MUST(warplog_zero(gpu, x.view));
        MUST(warplog_cg(gpu, a, b.view, x.view, &options, nullptr));
    };
    timing ours = time_both_us(solve, IN_GRAPH);
    warplog_cg_result result;
    MUST(warplog_cg_wait(gpu, &result));
    must_be_near(name + " iterations", result.iterations - iterations, 0);
    must_be_near(name, relative_error(x.view, expected.view), 1e-6);
    print_rows(name, {ours.traced / iterations, ours.untraced / iterations, IN_GRAPH}, "vendor CG",
               theirs / iterations, product_bytes(a) + 8.0 * sizeof(double) * a.rows);
    bench.note(theirs / ours.traced);
}

void print_means(const std::string &set) {
    for (auto &[work, all] : ratios) {
        double logs = 0;
        for (double ratio : all) logs += log(ratio);
        table_print({(work + " " + set + ", geometric mean of the large").c_str(), "x vendor",
                     exp(logs / all.size()), nullptr, 0, 0, false});
    }
    ratios.clear();
}

void bench_matrix(const matrix_recipe &recipe, const std::string &name, const structure &shape) {
    for (warplog_element type : {WARPLOG_F64, WARPLOG_F32}) {
        matrix a(shape, type);
        auto named = [&](const std::string &work) {
            return benchmark{work + " " + type_name(type), name, shape.columns.size() > 1000000};
        };
        if (is_wanted(named("spmv").name())) bench_product(named("spmv"), a, false);
        if (is_wanted(named("transposed").name())) bench_product(named("transposed"), a, true);
        if (type == WARPLOG_F64 && recipe.suits_cg && is_wanted(named("cg").name()))
            bench_cg(named("cg"), a.csr);
    }
}

bool is_matrix_wanted(const std::string &name) {
    for (const char *work :
         {"spmv f64 ", "spmv f32 ", "transposed f64 ", "transposed f32 ", "cg f64 "})
        if (is_wanted(work + name)) return true;
    return false;
}

} // namespace

void bench_sparse() {
    for (const matrix_set &set : matrix_sets()) {
        auto name_of = [&](const matrix_recipe &recipe) {
            return std::string(set.name) + " " + recipe.name;
        };
        // All of a set are made at once, and before any is timed.
        std::map<const matrix_recipe *, std::future<structure>> made;
        for (const matrix_recipe &recipe : set.recipes)
            if (is_matrix_wanted(name_of(recipe)))
                made[&recipe] = std::async(std::launch::async, recipe.make);
        for (auto &each : made) each.second.wait();
        for (auto &[recipe, shape] : made) bench_matrix(*recipe, name_of(*recipe), shape.get());
        print_means(set.name);
    }
}
