// The passes of conjugate gradients on the CPU.
#include "cpu.h"

#include "kernels/cg_passes.h"

typedef struct cg_work {
    const cg_job *job;
    const trace *about;
    const void *v;
    cg_pass pass;
    double alpha, beta, step;
} cg_work;

#define PRAGMA(text) _Pragma(#text)
#define EACH_ELEMENT(statement, ...) \
    PRAGMA(omp simd simdlen(8) reduction(+ : __VA_ARGS__)) for (warplog_index i = begin; i < end; ++i) statement

#define ITERATION_PASSES(d)                                                              \
    do {                                                                                 \
        if (work->pass == CG_RESTART) {                                                  \
            EACH_ELEMENT(CG_RESTART_ELEMENT(b[i], r[i], p[i], q[i], d), squares, other); \
        } else if (work->pass == CG_UPDATE) {                                            \
            EACH_ELEMENT(CG_UPDATE_ELEMENT(r[i], q[i], d), squares, other);              \
        } else {                                                                         \
            EACH_ELEMENT(CG_ADVANCE_ELEMENT(x[i], r[i], p[i], d), squares, other);       \
        }                                                                                \
    } while (0)

// A part's two results travel as the sum, and as the squares or the maximum of the first tally.
#define DEFINE_PARTS(type)                                                                        \
    VECTORIZED static void sweep_##type(const void *argument, warplog_index begin,                \
                                        warplog_index end, part *found) {                         \
        typedef type real;                                                                        \
        const cg_work *work = argument;                                                           \
        const cg_job *job = work->job;                                                            \
        real *b = job->b, *x = job->x, *r = job->r, *p = job->p, *q = job->q, *d = job->diagonal; \
        double alpha = work->alpha, beta = work->beta, step = work->step, squares = 0, other = 0; \
        if (work->pass == CG_CLEAR) {                                                             \
            for (warplog_index i = begin; i < end; ++i) CG_CLEAR_ELEMENT(x[i]);                   \
        } else if (work->pass == CG_PREPARE) {                                                    \
            real one = 1;                                                                         \
            for (warplog_index row = begin, rows = job->a.rows; row < end; ++row)                 \
                CG_PREPARE_ELEMENT(b[row], (*(d ? &d[row] : &one)));                              \
        } else if (d) {                                                                           \
            ITERATION_PASSES(d[i]);                                                               \
        } else {                                                                                  \
            ITERATION_PASSES(1);                                                                  \
        }                                                                                         \
        found->all.as.sum = squares;                                                              \
        found->all.as.of[0].squares = found->all.as.of[0].max = other;                            \
    }                                                                                             \
    VECTORIZED static void product_##type(const void *argument, warplog_index first,              \
                                          warplog_index last, part *found) {                      \
        const cg_work *work = argument;                                                           \
        for (warplog_index start = first; start < last; start += CHUNK) {                         \
            warplog_index begin = 0, end = smaller(CHUNK, last - start);                          \
            const type *v = (const type *)work->v + start;                                        \
            type *q = (type *)work->job->q + start;                                               \
            double sums[CHUNK], other = 0;                                                        \
            cpu_row_products(&work->job->a, work->v, start, (int)end, sums);                      \
            EACH_ELEMENT((q[i] = (type)sums[i], other += sums[i] * v[i]), other);                 \
            found->all.as.sum += other;                                                           \
        }                                                                                         \
    }
DEFINE_PARTS(float)
DEFINE_PARTS(double)

static double cg_product(cg_work *work, const void *v) {
    const csr_arrays *a = &work->job->a;
    part found;
    work->v = v;
    cpu_run(a->is_double ? product_double : product_float, work, a->rows, a->rows + a->nnz, &found);
    return found.all.as.sum;
}

static void remainder_part(const void *argument, warplog_index begin, warplog_index end,
                           part *found) {
    const cg_work *work = argument;
    const float *b = work->job->b;
    float *q = work->job->q;
    for (warplog_index start = begin; start < end; start += CHUNK) {
        double sums[CHUNK];
        int count = (int)smaller(CHUNK, end - start);
        cpu_row_products(&work->job->a, work->job->x, start, count, sums);
        for (int i = 0; i < count; ++i)
            q[start + i] = (float)(work->alpha * (b[start + i] - sums[i]));
    }
    (void)found;
}

static void cg_remainder(cg_work *work, double scale) {
    const csr_arrays *a = &work->job->a;
    part found;
    work->alpha = scale;
    cpu_run(remainder_part, work, a->rows, a->rows + a->nnz, &found);
}

static cg_sums cg_sweep(cg_work *work, cg_pass pass, double alpha, double beta, double step) {
    const csr_arrays *a = &work->job->a;
    part found;
    *work = (cg_work){work->job, work->about, NULL, pass, alpha, beta, step};
    cpu_run(a->is_double ? sweep_double : sweep_float, work, a->rows, a->rows, &found);
    const tally *other = &found.all.as.of[0];
    return (cg_sums){found.all.as.sum, pass == CG_PREPARE ? other->max : other->squares};
}

static void cg_log_iteration(cg_work *work, const warplog_cg_result *result, double alpha,
                             double beta) {
    cg_write_iteration(work->about->context, result->iterations, result->residual, alpha, beta);
}

#define CG_FUNCTION static
#define CG_KEPT
#include "kernels/cg_loop.h"

warplog_status cpu_cg(warplog_context *context, const trace *about, const cg_job *job) {
    cg_work work = {.job = job, .about = about};
    *job->result = cg_solve(&work, job, job->a.is_double);
    cg_write_stop(about, *job->result, job->tolerance);
    (void)context;
    return WARPLOG_OK;
}
