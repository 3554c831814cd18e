#include "findings.h"

static int run_check(const arguments *given) {
    source log;
    diagnosis result;
    source_open(&log, given);
    diagnose(&result, &log);
    if (!result.status && !result.record_count && has_record_filters(given))
        fail("the filters leave no record to check");
    set_closed_pipe_status(result.status);
    print_diagnosis(&result);
    int status = result.status;
    free_diagnosis(&result);
    source_close(&log);
    return status;
}

static const option options[] = {ALLOW_INF_OPTION, {0}};

const verb check_verb = {
    .name = "check",
    .operands = "FILE...",
    .summary = "Say what went wrong first",
    .description =
        "Names the operation or site where a NaN or an infinity was born, what it spread "
        "through and where it vanished; also accesses out of bounds, malformed matrices, "
        "error records, solves that failed, and crashes. Findings come earliest first, "
        "with repeats folded. It exits with 1 if it finds any, with 0 only for a whole "
        "log, and otherwise with 3.",
    .example = "logdump check --allow-inf 'mask*' run.*.wlog",
    .options = options,
    .run = run_check};
