// Sparse matrix-vector products on the CPU, straight from the CSR arrays.
#include "cpu.h"

#include "kernels/structure_steps.h"

#include <warplog/warplog.h>

#include <stdint.h>

// A structure that was changed behind its owner's back must give NaN and an error, not a fault.
// Checking a chunk of rows as a whole costs less than checking each index, and warms the cache.
#define DEFINE_CHECK(index)                                                                     \
    VECTORIZED static bool sound_##index(const csr_arrays *a, warplog_index first, int count) { \
        const index *columns = a->columns, *offsets = (const index *)a->offsets + first;        \
        index falls = offsets[count] > (index)a->nnz, largest = 0;                              \
        for (int row = 0; row < count; ++row) falls |= offsets[row] > offsets[row + 1];         \
        if (falls) return false;                                                                \
        for (size_t k = offsets[0], end = offsets[count]; k < end; ++k)                         \
            largest = columns[k] > largest ? columns[k] : largest;                              \
        return largest < (index)a->cols || offsets[0] == offsets[count];                        \
    }
DEFINE_CHECK(uint32_t)
DEFINE_CHECK(uint64_t)

// The hardware's prefetcher does not run far enough ahead of one core.
enum { AHEAD = 256 };
#define FETCH_AHEAD(array, k) \
    __builtin_prefetch((const void *)((uintptr_t)((array) + (k)) + AHEAD * sizeof(double)))

#define DEFINE_PRODUCTS(real, index)                                                              \
    static bool rows_##real##_##index(const csr_arrays *a, const real *x, warplog_index first,    \
                                      int count, double *sums) {                                  \
        const index *columns = a->columns, *offsets = (const index *)a->offsets + first;          \
        const real *values = a->values;                                                           \
        if (!sound_##index(a, first, count)) {                                                    \
            for (int row = 0; row < count; ++row) sums[row] = NAN;                                \
            return false;                                                                         \
        }                                                                                         \
        for (size_t row = 0, k = offsets[0]; row < (size_t)count; ++row) {                        \
            size_t end = offsets[row + 1];                                                        \
            double even = 0, odd = 0;                                                             \
            FETCH_AHEAD(values, k);                                                               \
            for (; k + 1 < end; k += 2) {                                                         \
                even += (double)values[k] * x[columns[k]];                                        \
                odd += (double)values[k + 1] * x[columns[k + 1]];                                 \
            }                                                                                     \
            if (k < end) even += (double)values[k] * x[columns[k]];                               \
            sums[row] = even + odd;                                                               \
            k = end;                                                                              \
        }                                                                                         \
        return true;                                                                              \
    }                                                                                             \
    static bool columns_##real##_##index(const csr_arrays *a, const real *x, warplog_index first, \
                                         int count, double *sums) {                               \
        const index *columns = a->columns, *offsets = (const index *)a->offsets + first;          \
        const real *values = a->values;                                                           \
        if (!sound_##index(a, first, count)) return false;                                        \
        for (size_t row = 0, k = offsets[0]; row < (size_t)count; ++row) {                        \
            double factor = x[first + row];                                                       \
            FETCH_AHEAD(values, k);                                                               \
            for (size_t end = offsets[row + 1]; k < end; ++k)                                     \
                sums[columns[k]] += values[k] * factor;                                           \
        }                                                                                         \
        return true;                                                                              \
    }
DEFINE_PRODUCTS(float, uint32_t)
DEFINE_PRODUCTS(float, uint64_t)
DEFINE_PRODUCTS(double, uint32_t)
DEFINE_PRODUCTS(double, uint64_t)

#define FOR_TYPES(function, a, ...)                                               \
    ((a)->is_double ? ((a)->is_wide ? function##_double_uint64_t(a, __VA_ARGS__)  \
                                    : function##_double_uint32_t(a, __VA_ARGS__)) \
                    : ((a)->is_wide ? function##_float_uint64_t(a, __VA_ARGS__)   \
                                    : function##_float_uint32_t(a, __VA_ARGS__)))

bool cpu_row_products(const csr_arrays *a, const void *x, warplog_index first, int count,
                      double *sums) {
    return FOR_TYPES(rows, a, x, first, count, sums);
}

typedef struct spmv_work {
    const spmv_job *job;
    extent size;               // of y
    const double *column_sums; // the whole product, if it is transposed
    double alpha, beta;
    bool traced;
    warplog_u32 context;
    warplog_u64 sequence;
} spmv_work;

#define DEFINE_COMBINE(real)                                                                      \
    VECTORIZED static void combine_##real(double alpha, const double *sums, double beta,          \
                                          const real *old, real *out, int count) {                \
        if (old)                                                                                  \
            for (int i = 0; i < count; ++i) out[i] = (real)(alpha * sums[i] + beta * old[i]);     \
        else                                                                                      \
            _Pragma("omp simd") for (int i = 0; i < count; ++i) out[i] = (real)(alpha * sums[i]); \
    }
DEFINE_COMBINE(float)
DEFINE_COMBINE(double)

static void trace_rows(const spmv_work *work, const void *old, const void *out, warplog_index start,
                       int count, part *found) {
    bool is_double = work->job->a.is_double;
    if (old) chunk_tally(found, 3, work->size.type, old, start, count);
    int bad = chunk_tally(found, 0, work->size.type, out, start, count);
    if (bad >= 0) found->from[2] = old ? load_real(old, is_double, bad) : 0;
    for (int i = 0; i < count && WARPLOG_ENABLED(WARPLOG_LEVEL_TRACE); ++i)
        WARPLOG_SUMMARY(WARPLOG_LEVEL_TRACE, "spmv.row", WARPLOG_AS(context, work->context),
                        WARPLOG_AS(sequence, work->sequence), WARPLOG_AS(row, start + i),
                        WARPLOG_AS(value, load_real(out, is_double, i)));
}

static void spmv_part(const void *argument, warplog_index begin, warplog_index end, part *found) {
    const spmv_work *work = argument;
    const spmv_job *job = work->job;
    chunk row_sums, old_buffer, out_buffer;
    for (warplog_index start = begin; start < end; start += CHUNK) {
        int count = (int)smaller(CHUNK, end - start);
        const double *sums = job->transposed ? work->column_sums + start : row_sums.f64;
        if (!job->transposed && !cpu_row_products(&job->a, job->x, start, count, row_sums.f64))
            found->all.as.sum = NAN;
        const void *old =
            work->beta != 0 ? chunk_read(&job->y, &work->size, start, count, &old_buffer) : NULL;
        void *out = work->traced ? NULL : chunk_place(&job->y, &work->size, start, count);
        if (!out) out = &out_buffer;
        if (job->a.is_double)
            combine_double(work->alpha, sums, work->beta, old, out, count);
        else
            combine_float(work->alpha, sums, work->beta, old, out, count);
        if (work->traced) trace_rows(work, old, out, start, count, found);
        if (out == &out_buffer) chunk_write(&job->y, &work->size, start, count, &out_buffer);
    }
}

// Finds the first term of y[index] that is not finite.
static bool explain(const spmv_job *job, warplog_index index, double *from) {
    const csr_arrays *a = &job->a;
    warplog_index end = job->transposed ? a->rows : index + 1;
    from[0] = from[1] = 0;
    for (warplog_index row = job->transposed ? 0 : index; row < end; ++row) {
        for (warplog_index k = csr_offset(a, row); k < csr_offset(a, row + 1); ++k) {
            warplog_index col = csr_column(a, k);
            if (job->transposed ? col != index : !is_below(col, a->cols)) continue;
            from[0] = load_real(a->values, a->is_double, k);
            from[1] = load_real(job->x, a->is_double, job->transposed ? row : col);
            if (!(fabs(from[0] * from[1]) <= (a->is_double ? DBL_MAX : FLT_MAX))) return true;
        }
    }
    return !is_finite(from[2]);
}

warplog_status cpu_spmv(warplog_context *context, const trace *about, const spmv_job *job) {
    const csr_arrays *a = &job->a;
    warplog_element type = a->is_double ? WARPLOG_F64 : WARPLOG_F32;
    warplog_index rows = job->transposed ? a->cols : a->rows;
    spmv_work work = {.job = job,
                      .size = {rows, 1, type},
                      .alpha = region_element(&job->alpha, a->is_double, 0, 0),
                      .beta = region_element(&job->beta, a->is_double, 0, 0),
                      .traced = cpu_is_traced(about),
                      .context = about->context,
                      .sequence = cpu_next_sequence(context)};
    bool is_sound = true;
    if (job->transposed) {
        void *sums =
            a->is_double && work.beta == 0 && rows > 1 && job->y.pitch_bytes == sizeof(double)
                ? job->y.data
                : NULL;
        if (!sums)
            TRY(context_scratch(context, SCRATCH_PARTIALS, (size_t)rows * sizeof(double), &sums));
        memset(sums, 0, (size_t)rows * sizeof(double));
        for (warplog_index first = 0; first < a->rows; first += CHUNK)
            is_sound &=
                FOR_TYPES(columns, a, job->x, first, (int)smaller(CHUNK, a->rows - first), sums);
        work.column_sums = sums;
    }
    part found;
    cpu_run(spmv_part, &work, rows, job->transposed ? rows : rows + a->nnz, &found);
    if (!is_sound || isnan(found.all.as.sum))
        return warplog_fail(WARPLOG_BAD_ARGUMENT, "spmv: the structure of %s is no longer valid",
                            about->operands[1].name);
    if (!work.traced) return WARPLOG_OK;

    region values = region_at(a->values, 0), x = region_at(job->x, 0);
    cpu_survey(&found, 1, &values, &(extent){1, a->nnz, type});
    cpu_survey(&found, 2, &x, &(extent){1, job->transposed ? a->rows : a->cols, type});
    warplog_index bad = bad_index(found.all.as.of[0].first_bad);
    trace record = *about;
    record.input_count = work.beta != 0 ? 3 : 2;
    cpu_report(context, &record, &found, bad >= 0 && explain(job, bad, found.from) ? 3 : 0);
    return WARPLOG_OK;
}
