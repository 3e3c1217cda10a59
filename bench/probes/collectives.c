/* Blocking collectives on any number of ranks, and the wait for an MPI_Iallreduce after computing. A size is that of
 * the vector, or of one rank's block. Prints one "name value us" line per figure. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST = 1 << 20, OVERLAPPED = 4 << 20, WARM_UPS = 16, TRIALS = 5 };
#define TRIAL_SECONDS 0.004
#define COMPUTING_SECONDS 0.04

enum kind { BARRIER, ALLREDUCE, BCAST, ALLGATHER, ALLTOALL };

static int rank, ranks, root;
static double *out, *in;

/* These are whole numbers, so their sums are exact in any order. */
static double value_of(int owner, long index)
{
    return (double)(index * ranks + owner + 1);
}

static double expected(enum kind kind, long length, long index)
{
    if (kind == ALLREDUCE)
        return (value_of(0, index) + value_of(ranks - 1, index)) * ranks / 2;
    return value_of((int)(index / length), index % length + (kind == ALLTOALL ? rank * length : 0));
}

static long result_length(enum kind kind, long length)
{
    return kind == ALLGATHER || kind == ALLTOALL ? length * ranks : length;
}

static void prepare(enum kind kind, int length)
{
    root = 0;
    for (long i = 0; i < result_length(kind, length); i++) {
        out[i] = value_of(rank, i);
        in[i] = kind == BCAST && rank == root ? out[i] : 0;
    }
}

static void check(enum kind kind, int length)
{
    for (long i = 0; i < result_length(kind, length); i++)
        if (in[i] != expected(kind, length, i))
            MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The ranks take turns as a broadcast's root, or one would run ahead of the others. */
static void step(enum kind kind, int length)
{
    switch (kind) {
    case BARRIER:
        MPI_Barrier(MPI_COMM_WORLD);
        break;
    case ALLREDUCE:
        MPI_Allreduce(out, in, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        break;
    case BCAST:
        MPI_Bcast(in, length, MPI_DOUBLE, root, MPI_COMM_WORLD);
        root = (root + 1) % ranks;
        break;
    case ALLGATHER:
        MPI_Allgather(out, length, MPI_DOUBLE, in, length, MPI_DOUBLE, MPI_COMM_WORLD);
        break;
    case ALLTOALL:
        MPI_Alltoall(out, length, MPI_DOUBLE, in, length, MPI_DOUBLE, MPI_COMM_WORLD);
        break;
    }
}

static double slowest(double seconds)
{
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static double time_of(enum kind kind, int length, long count)
{
    double start = MPI_Wtime();
    for (long i = 0; i < count; i++)
        step(kind, length);
    return slowest(MPI_Wtime() - start);
}

/* Prints the time of a call in the best trial. */
static void report(const char *name, enum kind kind, int bytes)
{
    int length = bytes / (int)sizeof(double);
    long count = 1;
    double best;
    prepare(kind, length);
    time_of(kind, length, 1);
    while ((best = time_of(kind, length, count)) < TRIAL_SECONDS)
        count *= 2;
    for (int trial = 1; trial < TRIALS; trial++) {
        double seconds = time_of(kind, length, count);
        best = seconds < best ? seconds : best;
    }
    check(kind, length);
    if (rank == 0)
        printf("%s %g us\n", name, best / (double)count * 1e6);
}

static double wait_after_computing(void)
{
    enum { LENGTH = OVERLAPPED / sizeof(double) };
    MPI_Request request;
    prepare(ALLREDUCE, LENGTH);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iallreduce(out, in, LENGTH, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    for (double end = MPI_Wtime() + COMPUTING_SECONDS; MPI_Wtime() < end;)
        continue;
    double start = MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double seconds = slowest(MPI_Wtime() - start);
    check(ALLREDUCE, LENGTH);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report_median_wait(void)
{
    double waits[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++)
        waits[trial] = wait_after_computing();
    qsort(waits, TRIALS, sizeof *waits, ascending);
    if (rank == 0)
        printf("iallreduce_4MiB_wait %g us\n", waits[TRIALS / 2] * 1e6);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t room = (size_t)ranks * LARGEST + OVERLAPPED;
    if (!(out = malloc(room)) || !(in = malloc(room)))
        abort();
    /* A component may set itself up only after a communicator's first few calls. */
    time_of(BARRIER, 0, WARM_UPS);
    report("barrier", BARRIER, 0);
    report("allreduce_8B", ALLREDUCE, 8);
    report("allreduce_16KiB", ALLREDUCE, 16 << 10);
    report("allreduce_1MiB", ALLREDUCE, LARGEST);
    report("bcast_8B", BCAST, 8);
    report("bcast_16KiB", BCAST, 16 << 10);
    report("bcast_1MiB", BCAST, LARGEST);
    report("allgather_8B", ALLGATHER, 8);
    report("allgather_16KiB", ALLGATHER, 16 << 10);
    report("allgather_1MiB", ALLGATHER, LARGEST);
    report("alltoall_8B", ALLTOALL, 8);
    report("alltoall_1KiB", ALLTOALL, 1 << 10);
    report("alltoall_16KiB", ALLTOALL, 16 << 10);
    report("alltoall_1MiB", ALLTOALL, LARGEST);
    report_median_wait();
    return MPI_Finalize();
}
