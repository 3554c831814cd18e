// warplog-sparse as its users run it, on the back end BACKEND, against SciPy's results.
#include "support/shell.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SOLVE "warplog-sparse solve --json --backend " BACKEND
#define MULTIPLY "warplog-sparse multiply --json --backend " BACKEND
#define QUIET "WARPLOG_OUT=off "

static void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

static double number_in(const char *json, const char *key) {
    const char *at = strstr(json, key);
    assert_non_null(at);
    return at ? strtod(at + strlen(key) + 2, NULL) : NAN;
}

// The columns of expected.tsv.
enum { NAME, KIND, ROWS, COLS, NNZ, SUM, NORM, SCALE, SUM_T, NORM_T, SPD, PLAIN, JACOBI, COLUMNS };

static void write_probe(const char *path, int count) {
    FILE *file = fopen(path, "w");
    fprintf(file, "%%%%MatrixMarket matrix array real general\n%d 1\n", count);
    for (int j = 0; j < count; ++j) fprintf(file, "%g\n", 1 + j % 7 / 8.0);
    fclose(file);
}

static void check_vector(const char *path, double count, double sum, double norm, double scale) {
    char *text = read_file(path, NULL), *at = strchr(text, '\n');
    assert_true(strtod(at, &at) == count && strtod(at, &at) == 1);
    long double total = 0, squares = 0;
    for (int i = 0; i < count; ++i) {
        long double value = strtod(at, &at);
        total += value;
        squares += value * value;
    }
    free(text);
    assert_true(fabsl(total - sum) <= 1e-14 * scale &&
                fabsl(sqrtl(squares) - norm) <= 1e-14 * scale);
}

static void check_matrix(const char *folder, const char *name, const double *want) {
    write_probe("x.mtx", (int)want[COLS]);
    write_probe("xt.mtx", (int)want[ROWS]);
    // The runs overlap, since each takes a while to start a GPU.
    shell_result run = shell("export WARPLOG_OUT=off; A='%s/%s'; " MULTIPLY
                             " --transpose \"$A\" xt.mtx -o yt.mtx >t.json & "
                             "if [ %g = 1 ]; then " SOLVE " \"$A\" >0.json & " SOLVE
                             " --precondition jacobi \"$A\" >1.json & fi; " MULTIPLY
                             " \"$A\" x.mtx -o y.mtx; status=$?; wait; exit $status",
                             folder, name, want[SPD]);
    if (strstr(name, "complex")) {
        assert_int_equal(run.status, 2);
        assert_contains(run.err, ":1: complex values are not supported");
        return;
    }
    assert_string_equal(run.err, "");
    assert_contains(run.out, "\"backend\":\"" BACKEND "\"");
    assert_true(number_in(run.out, "rows") == want[ROWS] &&
                number_in(run.out, "cols") == want[COLS]);
    assert_true(number_in(run.out, "nnz") == want[NNZ]);
    check_vector("y.mtx", want[ROWS], want[SUM], want[NORM], want[SCALE]);
    check_vector("yt.mtx", want[COLS], want[SUM_T], want[NORM_T], want[SCALE]);
    for (int jacobi = 0; jacobi < 2 && want[SPD] == 1; ++jacobi) {
        const char *json = shell("cat %d.json", jacobi).out;
        assert_contains(json, "\"stop\":\"converged\"");
        assert_true(number_in(json, "residual") <= 1e-8);
        if (fabs(number_in(json, "\"iterations") - want[PLAIN + jacobi]) >
            0.1 * want[PLAIN + jacobi] + 2)
            fail_msg("%s: SciPy takes %g iterations, but %s", name, want[PLAIN + jacobi], json);
    }
}

static void public_matrices_give_scipys_results(void **state) {
    (void)state;
    const char *folder = getenv("WARPLOG_MATRICES");
    char path[4096];
    snprintf(path, sizeof path, "%s/expected.tsv", folder ? folder : "");
    if (access(path, R_OK) != 0) {
        print_message("WARPLOG_MATRICES names no folder with expected.tsv\n");
        skip();
    }
    char *table = read_file(path, NULL), *rest = strchr(table, '\n') + 1;
    int count = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line; ++count) {
        double want[COLUMNS];
        const char *name = strsep(&line, "\t");
        for (int i = KIND; i < COLUMNS; ++i) want[i] = strtod(strsep(&line, "\t"), NULL);
        check_matrix(folder, name, want);
    }
    free(table);
    assert_int_equal(count, 25);
}

#define BANNER "%%MatrixMarket matrix coordinate real general\n"

static void two_runs_differ_only_when_their_input_does(void **state) {
    (void)state;
    write_text("A.mtx", BANNER "2 2 2\n1 1 2\n2 2 4\n");
    write_text("b.mtx", "%%MatrixMarket matrix array real general\n2 1\n1\n3\n");
    write_text("c.mtx", "%%MatrixMarket matrix array real general\n2 1\n1\n3.0000000000000004\n");
    shell_result run = shell("WARPLOG_OUT=1.wlog " SOLVE
                             " --rhs b.mtx --precondition jacobi A.mtx -o x.mtx && cat x.mtx");
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "\"iterations\":1,");
    assert_contains(run.out, "2 1\n0.5\n0.75\n");
    assert_contains(shell("logdump 1.wlog").out, "cg.iteration");
    assert_int_equal(shell("logdump check 1.wlog").status, 0);
    shell("WARPLOG_OUT=2.wlog " SOLVE " --rhs b.mtx --precondition jacobi A.mtx & "
          "WARPLOG_OUT=3.wlog " SOLVE " --rhs c.mtx --precondition jacobi A.mtx; wait");
    assert_int_equal(shell("logdump diff 1.wlog 2.wlog").status, 0);
    run = shell("logdump diff 1.wlog 3.wlog");
    assert_int_equal(run.status, 1);
    assert_contains(run.out, "dense_read");
}

static void failures_have_their_status_and_cause(void **state) {
    (void)state;
    write_text("hollow.mtx", BANNER "2 2 3\n1 1 1\n1 2 1\n2 1 1\n");
    write_text("nan.mtx", BANNER "1 1 1\n1 1 nan\n");
    write_text("steep.mtx", BANNER "3 3 3\n1 1 1e-6\n2 2 1\n3 3 1e6\n");
    write_text("ones.csv", "1\n1\n1\n");
    write_text("inf.csv", "1\ninf\n1\n");
    write_text("wide.mtx", BANNER "1 2 0\n");
    write_text("bad.mtx", BANNER "2 2 1\n3 1 1\n");
    const struct {
        const char *command;
        int status;
        const char *text;
    } cases[] = {{SOLVE " --precondition jacobi hollow.mtx", 1, "row 2 (index 1) is zero"},
                 {SOLVE " --max-iterations 0 hollow.mtx", 1, "\"stop\":\"max_iterations\""},
                 {SOLVE " nan.mtx", 1, "\"residual\":\"nan\",\"stop\":\"not_finite\""},
                 {SOLVE " nan.mtx", 1, "\"hint\":\"entry (1, 1) of the matrix is NaN"},
                 {SOLVE " steep.mtx --rhs inf.csv", 1, "element 2 of b is infinite"},
                 {SOLVE " steep.mtx --rhs ones.csv --max-iterations 1", 1,
                  "from 1e-06 to 1e+06; --precondition jacobi may help"},
                 {SOLVE " bad.mtx", 2, "bad.mtx:3: row 3 is outside 1..2"},
                 {SOLVE " wide.mtx", 2, "needs a square matrix"},
                 {MULTIPLY " hollow.mtx nan.mtx -o y.mtx", 2, "needs a vector of 2"},
                 {MULTIPLY " hollow.mtx nan.mtx", 2, "-o Y.mtx"},
                 {SOLVE " --tolerance 1,5 hollow.mtx", 2, "--tolerance is '1,5'"},
                 {SOLVE " --transpose hollow.mtx", 2, "solve has no option --transpose"},
                 {"warplog-sparse slove", 2, "'slove' is no verb"},
                 {"warplog-sparse solve --help", 0, "example:"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
        shell_result run = shell(QUIET "%s 2>&1", cases[i].command);
        assert_contains(run.out, cases[i].text);
        assert_int_equal(run.status, cases[i].status);
    }
}

static void a_tolerance_below_rounding_is_named(void **state) {
    (void)state;
    enum { CELLS = 50 };
    FILE *a = fopen("A.mtx", "w");
    fprintf(a, "%s%d %d %d\n1 1 3\n", BANNER, CELLS, CELLS, 3 * CELLS - 2);
    for (int i = 2; i <= CELLS; ++i)
        fprintf(a, "%d %d 3\n%d %d -1\n%d %d -1\n", i, i, i, i - 1, i - 1, i);
    fclose(a);
    write_probe("b.mtx", CELLS);
    shell_result run = shell("WARPLOG_OUT=run.wlog " SOLVE " A.mtx --rhs b.mtx --tolerance 1e-19");
    assert_int_equal(run.status, 1);
    assert_contains(run.out, "at the level of rounding");
    assert_contains(shell("logdump check run.wlog").out, "at the level of rounding");
    assert_null(strstr(shell(QUIET SOLVE " A.mtx --max-iterations 2").out, "hint"));
}

// The residual of x = 0 can round to just above 1.
static void the_start_is_not_called_worse_than_itself(void **state) {
    (void)state;
    enum { CELLS = 11 };
    FILE *a = fopen("A.mtx", "w"), *b = fopen("b.csv", "w");
    fprintf(a, "%s%d %d %d\n1 1 1\n", BANNER, CELLS, CELLS, 3 * CELLS - 2);
    for (int i = 2; i <= CELLS; ++i)
        fprintf(a, "%d %d %d\n%d %d -1\n%d %d -1\n", i, i, i < CELLS ? 2 : 1, i, i - 1, i - 1, i);
    for (int i = 1; i <= CELLS; ++i) fprintf(b, "%.1f\n", i / 10.0);
    fclose(a);
    fclose(b);
    const char *out =
        shell(QUIET "warplog-sparse solve --backend " BACKEND " A.mtx --rhs b.csv").out;
    assert_contains(out, "singular");
    assert_null(strstr(out, "iteration 0, which is higher"));
}

static bool has_backend(void) {
    void *state = NULL;
    scratch_enter(&state);
    bool missing = strstr(shell(QUIET SOLVE " absent.mtx").err, "no GPU can be used");
    scratch_leave(&state);
    return !missing;
}

int main(void) {
    if (!has_backend()) {
        puts("skipped: no GPU can be used");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {scratch_test(public_matrices_give_scipys_results),
                                       scratch_test(two_runs_differ_only_when_their_input_does),
                                       scratch_test(failures_have_their_status_and_cause),
                                       scratch_test(a_tolerance_below_rounding_is_named),
                                       scratch_test(the_start_is_not_called_worse_than_itself)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
