// The verb `solve`, and how its result is printed.
#include "sparse.h"

#include "base/number.h"

#include <stdio.h>

warplog_status solve(run *job) {
    warplog_sparse_view a = warplog_csr_view(job->matrix);
    if (a.rows != a.cols)
        return warplog_fail(WARPLOG_BAD_FILE, "%s is %lld x %lld; solve needs a square matrix",
                            job->matrix_path, a.rows, a.cols);
    if (job->vector_path) {
        TRY(read_vector(job, "b", a.rows));
    } else {
        TRY(warplog_vector_create(job->context, "b", WARPLOG_F64, a.rows, &job->given));
        TRY(warplog_spmv(job->context, 1.0, a, warplog_constant(1), 0.0,
                         warplog_dense_view(job->given)));
    }
    TRY(warplog_vector_create(job->context, "x", WARPLOG_F64, a.rows, &job->made));
    TRY(warplog_cg(job->context, a, warplog_dense_view(job->given), warplog_dense_view(job->made),
                   &job->options, &job->result));
    return find_hint(job);
}

static void print_solve_json(const warplog_cg_result *result, const char *explanation) {
    char text[NUMBER_TEXT_BYTES + 1];
    *number_write_double(text, fabs(result->residual)) = '\0';
    const char *quote = isfinite(result->residual) ? "" : "\"";
    printf(",\"iterations\":%lld,\"residual\":%s%s%s,\"stop\":\"%s\"", result->iterations, quote,
           text, quote, warplog_cg_stop_name(result->stop));
    if (result->row >= 0) printf(",\"row\":%lld", result->row);
    if (result->x_iteration != result->iterations)
        printf(",\"x_iteration\":%lld", result->x_iteration);
    if (result->cause)
        printf(",\"cause\":\"%s\",\"explanation\":\"%s\"", warplog_cg_cause_name(result->cause),
               explanation);
}

void print_solve(const run *job) {
    const warplog_cg_result *result = &job->result;
    char explanation[WARPLOG_CG_EXPLANATION_BYTES];
    warplog_cg_explain(result, 1, explanation);
    if (job->json) {
        print_solve_json(result, explanation);
        if (*job->hint) printf(",\"hint\":\"%s\"", job->hint);
    } else {
        printf("\n%s after %lld iterations, relative residual %.3g",
               warplog_cg_stop_name(result->stop), result->iterations, fabs(result->residual));
        if (result->x_iteration != result->iterations)
            printf(" for the x of iteration %lld", result->x_iteration);
        if (result->x_iteration && result->residual > 1)
            printf(", which is higher than at the start, x = 0");
        if (*job->hint || result->cause) printf("\n%s", *job->hint ? job->hint : explanation);
    }
    if (result->row >= 0)
        fprintf(stderr,
                "warplog-sparse: %s: the diagonal entry of row %lld (index %lld) is %s; Jacobi "
                "needs a positive diagonal, and this is the first row that lacks one\n",
                job->matrix_path, result->row + 1, result->row,
                result->stop == WARPLOG_CG_INDEFINITE ? "negative" : "zero");
}
