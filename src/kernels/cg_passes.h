// What conjugate gradients does to each element, and the records that it writes.
#ifndef WARPLOG_KERNELS_CG_PASSES_H
#define WARPLOG_KERNELS_CG_PASSES_H

#include "trace.h"

#include <warplog/warplog.h>

typedef enum cg_pass { CG_CLEAR, CG_PREPARE, CG_RESTART, CG_UPDATE, CG_ADVANCE } cg_pass;

typedef struct cg_sums {
    double squares;
    double other; // r . z, or for CG_PREPARE the largest mark of a diagonal entry
} cg_sums;

// Each pass as a statement on the elements b, x, r, p, q and d, of the type `real`. Without Jacobi,
// d is 1. `row` is the element's index, and `rows` their count.
#define CG_CLEAR_ELEMENT(x) x = 0
#define CG_PREPARE_ELEMENT(b, d)                            \
    do {                                                    \
        squares += (alpha * b) * (alpha * b);               \
        double mark = 2.0 * (double)(rows - row) + (d < 0); \
        if (d <= 0 && mark > other) other = mark;           \
        d = 1 / d;                                          \
    } while (0)
#define CG_MEASURE(r, d) (squares += (double)r * r, other += (double)r * (real)(d * r))
#define CG_RESTART_ELEMENT(b, r, p, q, d) \
    (r = sizeof(real) == 4 ? q : (real)(alpha * b - alpha * q), p = d * r, CG_MEASURE(r, d))
#define CG_UPDATE_ELEMENT(r, q, d) (r -= (real)alpha * q, CG_MEASURE(r, d))
#define CG_ADVANCE_ELEMENT(x, r, p, d) (x += (real)(step * p), p = d * r + (real)beta * p)

WARPLOG_INLINE const char *cg_stop_name(warplog_cg_stop stop) {
    return stop == WARPLOG_CG_CONVERGED        ? "converged"
           : stop == WARPLOG_CG_MAX_ITERATIONS ? "max_iterations"
           : stop == WARPLOG_CG_INDEFINITE     ? "indefinite"
           : stop == WARPLOG_CG_BREAKDOWN      ? "breakdown"
                                               : "not_finite";
}

WARPLOG_INLINE void cg_write_iteration(warplog_u32 context, warplog_index iteration,
                                       double residual, double alpha, double beta) {
    WARPLOG_SUMMARY(WARPLOG_LEVEL_INFO, "cg.iteration", context, iteration, residual, alpha, beta);
}

#define CG_STOP_RECORD(level)                                                     \
    WARPLOG_SUMMARY(level, "cg.stop", WARPLOG_AS(context, about->context),        \
                    WARPLOG_AS(file, about->file), WARPLOG_AS(line, about->line), \
                    WARPLOG_AS(name, about->operands[1].name), stop,              \
                    WARPLOG_AS(iterations, result.iterations),                    \
                    WARPLOG_AS(residual, result.residual), tolerance, WARPLOG_AS(row, result.row))

WARPLOG_INLINE void cg_write_stop(const trace *about, warplog_cg_result result, double tolerance) {
    const char *stop = cg_stop_name(result.stop);
    if (result.stop == WARPLOG_CG_CONVERGED)
        CG_STOP_RECORD(WARPLOG_LEVEL_INFO);
    else
        CG_STOP_RECORD(WARPLOG_LEVEL_WARN);
}

#endif
