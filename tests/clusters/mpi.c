// examples/mpi under Open MPI, on this machine alone.
#include <stdio.h>
#include <string.h>
#include <support/shell.h>

static int run_four_ranks(void) {
    shell_result run =
        shell("OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 mpirun -n 4 "
              "--oversubscribe --host localhost:4 --mca plm isolated --mca pml ob1 "
              "--mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo "
              "mpi_average");
    fputs(run.err, stderr);
    return run.status;
}

static void each_rank_writes_its_own_file(void **state) {
    (void)state;
    assert_string_equal(shell("echo *.wlog").out, "run.0.wlog run.1.wlog run.2.wlog run.3.wlog\n");
    shell_result info = shell("logdump info --json run.*.wlog");
    assert_contains(info.out, "\"records\":80,");
    assert_contains(info.out, "\"state\":\"closed\"");
    assert_string_equal(info.err, "");
}

static void every_rank_ends_with_the_nan(void **state) {
    (void)state;
    for (int rank = 0; rank < 4; ++rank) {
        shell_result checked = shell("logdump check run.%d.wlog", rank);
        assert_int_equal(checked.status, 1);
        assert_contains(checked.out, rank == 2 ? "means[41]" : "reduced[41]");
    }
}

static void check_names_the_rank_where_it_began(void **state) {
    (void)state;
    shell_result checked = shell("logdump check --json run.*.wlog");
    assert_int_equal(checked.status, 1);
    const char *first = strstr(checked.out, "\"message\":");
    const char expected[] = "\"message\":\"rank 2: NaN born in operation";
    assert_non_null(first);
    assert_memory_equal(first, expected, strlen(expected));
    assert_contains(first, "\"scope\":{\"step\":7}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_writes_its_own_file),
        cmocka_unit_test(every_rank_ends_with_the_nan),
        cmocka_unit_test(check_names_the_rank_where_it_began),
    };
    if (scratch_enter(NULL)) return 1;
    int status = EXIT_SKIPPED;
    if (shell("command -v mpi_average && mpirun --version | grep -i 'open.\\?\\(mpi\\|rte\\)'")
            .status)
        puts("skipped: it needs Open MPI, and the examples built");
    else
        status = run_four_ranks() || cmocka_run_group_tests(tests, NULL, NULL);
    scratch_leave(NULL);
    return status;
}
