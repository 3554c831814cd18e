// Each analysis and export gives its whole answer or WARPLOG_NO_MEMORY, whichever allocation fails.
#include <math.h>
#include <stdlib.h>
#include <warplog/containers.h>
#include <warplog/export.h>
#include <warplog/health.h>

#include "format/varied_log.h"
#include "support/allocations.h"
#include "support/shell.h"

typedef warplog_status analysis(warplog_source *logs[2], warplog_text *text, uint64_t *answer);

static void write_operations(const char *path, double zero) {
    static double x[2], y[2], many[200];
    static warplog_tensor tensors[200];
    warplog_context *cpu;
    x[0] = zero;
    x[1] = y[1] = 1;
    assert_int_equal(warplog_open(&(warplog_options){.out = path}), WARPLOG_OK);
    assert_int_equal(warplog_context_create(WARPLOG_BACKEND_CPU, &cpu), WARPLOG_OK);
    warplog_view in = warplog_wrap_vector("x", x, 2), out = warplog_wrap_vector("y", y, 2);
    warplog_scope_begin("step", 1);
    warplog_divide(cpu, in, in, out);
    warplog_watch(cpu, out);
    warplog_max(cpu, out, in, out);
    warplog_add(cpu, in, warplog_slice(in, 0, 1), out);
    many[150] = 1 / zero;
    for (int i = 0; i < 200; ++i) tensors[i] = WARPLOG_TENSOR("many", WARPLOG_READ, &many[i], 1);
    warplog_log_operation("foreach", WARPLOG_ON_CPU, 0, tensors, 200);
    for (int i = 0; i < 3; ++i) {
        WARPLOG_SPAN_BEGIN(piece);
        WARPLOG_PRINTF("%d ", i);
        WARPLOG_SPAN_END(piece);
    }
    warplog_scope_end();
    warplog_context_destroy(cpu);
    assert_int_equal(warplog_close(), WARPLOG_OK);
}

static warplog_status check_and_report(warplog_source *logs[2], warplog_text *text,
                                       uint64_t *answer) {
    (void)answer;
    warplog_check_result *result;
    warplog_status status =
        warplog_check(logs[0], &(warplog_check_options){.allow_inf = "mask"}, &result);
    if (status) return status;
    warplog_append_check(text, result, WARPLOG_FORMAT_TEXT);
    warplog_append_check(text, result, WARPLOG_FORMAT_JSON);
    status = warplog_append_report(text, result);
    warplog_check_free(result);
    return status;
}

static warplog_status diff(warplog_source *logs[2], warplog_text *text, uint64_t *answer) {
    (void)answer;
    warplog_diff_result *result;
    warplog_status status = warplog_diff(logs[0], logs[1], NULL, &result);
    if (status) return status;
    warplog_append_diff(text, result, WARPLOG_FORMAT_TEXT);
    warplog_append_diff(text, result, WARPLOG_FORMAT_JSON);
    warplog_diff_free(result);
    return WARPLOG_OK;
}

static warplog_status last_and_stats(warplog_source *logs[2], warplog_text *text,
                                     uint64_t *answer) {
    warplog_last_result *last;
    warplog_status status = warplog_last(logs[0], &last);
    if (status) return status;
    warplog_append_last(text, last, WARPLOG_FORMAT_TEXT);
    warplog_last_free(last);
    warplog_stats_result *stats;
    status = warplog_stats(logs[0], &(warplog_stats_options){.by = "step"}, &stats);
    for (size_t i = 0; !status && i < stats->group_count; ++i)
        for (size_t j = 0; j < stats->groups[i]->field_count; ++j)
            answer_add(answer, warplog_stats_field(stats, stats->groups[i], j)->counts,
                       sizeof(uint64_t[WARPLOG_HISTOGRAM_BINS]));
    warplog_stats_free(stats);
    return status;
}

static bool add_bytes(void *answer, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) answer_add(answer, (const char *)data + i, 1);
    return true;
}

static warplog_format format;

static warplog_status export(warplog_source *logs[2], warplog_text *text, uint64_t *answer) {
    (void)text;
    return warplog_export(logs[0], &(warplog_export_options){
                                       .format = format, .context = answer, .write = add_bytes});
}

typedef struct trial {
    analysis *run;
    const char *paths[2], *events, *where;
} trial;

static warplog_status attempt(void *context, uint64_t *answer) {
    const trial *t = context;
    warplog_source *logs[2] = {0};
    warplog_text text = {0};
    warplog_query query = {.events = t->events, .threads = 1};
    warplog_status status = WARPLOG_OK;
    for (int i = 0; i < 2 && !status && t->paths[i]; ++i)
        status = warplog_source_open(&t->paths[i], 1, &query, t->where, &logs[i]);
    if (!status) status = t->run(logs, &text, answer);
    if (!status && text.failed) status = warplog_fail(WARPLOG_NO_MEMORY, "out of memory");
    if (!status && text.length) answer_add(answer, text.data, text.length);
    free(text.data);
    warplog_source_close(logs[0]);
    warplog_source_close(logs[1]);
    return status;
}

static void try_all(trial t) {
    assert_true(fail_each_allocation(attempt, &t, 0) > 20);
}

static void any_allocation_can_fail(void **state) {
    (void)state;
    write_operations("a.wlog", 0);
    write_operations("b.wlog", 2);
    write_varied_log("c.wlog", 1, 0);
    write_tiny_log("d.wlog");
    assert_int_equal(shell("cp $WARPLOG_SOURCE/tests/analysis/golden/operators.wlog .").status, 0);
    try_all((trial){check_and_report, {"operators.wlog"}, NULL, NULL});
    try_all((trial){check_and_report, {"a.wlog"}, NULL, NULL});
    try_all((trial){check_and_report, {"a.wlog"}, "op*", "sequence > 0"});
    try_all((trial){check_and_report, {"c.wlog"}, NULL, NULL});
    try_all((trial){diff, {"a.wlog", "b.wlog"}, NULL, NULL});
    try_all((trial){diff, {"c.wlog", "d.wlog"}, NULL, NULL});
    try_all((trial){last_and_stats, {"a.wlog"}, NULL, NULL});
    try_all((trial){last_and_stats, {"c.wlog"}, NULL, NULL});
    for (format = WARPLOG_FORMAT_TEXT; format <= WARPLOG_FORMAT_PERFETTO; ++format) {
        try_all((trial){export, {"a.wlog"}, "op", NULL});
        if (format != WARPLOG_FORMAT_NPY)
            try_all((trial){export, {"a.wlog"}, "piece,printf", NULL});
        try_all((trial){export, {"c.wlog"}, format == WARPLOG_FORMAT_NPY ? "step" : NULL, NULL});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(any_allocation_can_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
