// Each rank averages its own samples into bins, and an all-reduce adds up the averages. In step 7
// one of rank 2's bins is empty, so it divides 0 by 0, and from then on every rank has the NaN.
//
//     mpirun -n 4 mpi_average && logdump check run.*.wlog
#include <mpi.h>
#include <stdio.h>
#include <warplog/containers.h>
#include <warplog/warplog.h>

enum { BINS = 64, STEPS = 10 };

static void must(warplog_status status) {
    if (status == WARPLOG_OK) return;
    fprintf(stderr, "%s\n", warplog_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void take_samples(int rank, int step, double *sums, double *counts) {
    for (int bin = 0; bin < BINS; ++bin) {
        counts[bin] = rank == 2 && step == 7 && bin == 41 ? 0 : 1 + (bin + step + rank) % 5;
        sums[bin] = counts[bin] * (bin + 0.25 * rank);
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    must(warplog_open(&(warplog_options){.out = "run.wlog"})); // run.0.wlog, run.1.wlog, ...
    warplog_context *cpu;
    must(warplog_context_create(WARPLOG_BACKEND_CPU, &cpu));

    static double memory[5][BINS];
    warplog_view sums = warplog_wrap_vector("sums", &memory[0][0], BINS);
    warplog_view counts = warplog_wrap_vector("counts", &memory[1][0], BINS);
    warplog_view means = warplog_wrap_vector("means", &memory[2][0], BINS);
    warplog_view reduced = warplog_wrap_vector("reduced", &memory[3][0], BINS);
    warplog_view total = warplog_wrap_vector("total", &memory[4][0], BINS);
    for (int step = 0; step < STEPS; ++step) {
        must(warplog_scope_begin("step", step));
        take_samples(rank, step, sums.data, counts.data);
        must(warplog_divide(cpu, sums, counts, means));
        MPI_Allreduce(means.data, reduced.data, BINS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        must(warplog_add(cpu, total, reduced, total));
        must(warplog_scope_end());
    }

    warplog_context_destroy(cpu);
    must(warplog_close());
    return MPI_Finalize();
}
