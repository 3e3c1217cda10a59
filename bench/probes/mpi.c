/* Point-to-point, collective and one-sided figures of whichever MPI runs it; two ranks.
 * Prints one "name value unit" line per figure, each the median of ROUNDS.
 * usage: mpi [mapped | sweep | middle | crowd | messages]
 * The last four give only their own figures: latency and rate by size; the bandwidth of 16 and 64 KiB; a barrier and
 * an allreduce, among any number of ranks; small messages in each pattern, and two exchanges. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5, WINDOW = 64, RUN = 500, LARGE = 1 << 20 };
static const double ROUND_SECONDS = 0.05;

static int rank;
static char *buffer;
static MPI_Win window;

static void pingpong(int size)
{
    if (rank == 0)
        MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void answer(void)
{
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD);
}

static void stream(int size)
{
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0)
            MPI_Isend(buffer, size, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(buffer, size, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    answer();
}

static void blocking_run(int size)
{
    for (int i = 0; i < RUN; i++) {
        if (rank == 0)
            MPI_Send(buffer, size, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer, size, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    answer();
}

/* As with a halo, each rank writes two blocks, swaps them for the other's, and reads those. */
static void exchange(int size)
{
    enum { BLOCKS = 2, LINE = 64 };
    static char step;
    char *incoming = buffer + BLOCKS * size;
    MPI_Request requests[2 * BLOCKS];
    memset(buffer, ++step, (size_t)BLOCKS * size);
    for (int i = 0; i < BLOCKS; i++)
        MPI_Irecv(incoming + i * size, size, MPI_BYTE, !rank, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < BLOCKS; i++)
        MPI_Isend(buffer + i * size, size, MPI_BYTE, !rank, i, MPI_COMM_WORLD, &requests[BLOCKS + i]);
    MPI_Waitall(2 * BLOCKS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < BLOCKS * size; i += LINE)
        if (incoming[i] != step)
            MPI_Abort(MPI_COMM_WORLD, 1);
}

static void put_flush(int size)
{
    if (rank != 0)
        return;
    MPI_Put(buffer, size, MPI_BYTE, 1, 0, size, MPI_BYTE, window);
    MPI_Win_flush(1, window);
}

static void put_stream(int size)
{
    if (rank != 0)
        return;
    for (int i = 0; i < WINDOW; i++)
        MPI_Put(buffer, size, MPI_BYTE, 1, (MPI_Aint)i * size, size, MPI_BYTE, window);
    MPI_Win_flush(1, window);
}

static void fetch_add(int size)
{
    int64_t one = 1, before;
    (void)size;
    if (rank != 0)
        return;
    MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 1, 0, MPI_SUM, window);
    MPI_Win_flush(1, window);
}

static void allreduce(int size)
{
    static double sums[LARGE / sizeof(double)];
    MPI_Allreduce(buffer, sums, size / (int)sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void barrier(int size)
{
    (void)size;
    MPI_Barrier(MPI_COMM_WORLD);
}

static double seconds_per_step(void (*step)(int), int size, long steps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (long i = 0; i < steps; i++)
        step(size);
    double seconds = (MPI_Wtime() - start) / (double)steps;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_step(void (*step)(int), int size)
{
    double rounds[ROUNDS];
    seconds_per_step(step, size, 2);
    long steps =
        1 + (long)(ROUND_SECONDS / seconds_per_step(step, size, size >= LARGE / 64 || step == blocking_run ? 1 : 200));
    for (int i = 0; i < ROUNDS; i++)
        rounds[i] = seconds_per_step(step, size, steps);
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    return rounds[ROUNDS / 2];
}

static void report(const char *name, double value, const char *unit)
{
    if (rank == 0)
        printf("%s %.6g %s\n", name, value, unit);
    fflush(stdout);
}

static void report_bandwidth(int size)
{
    char name[32];
    snprintf(name, sizeof name, "bandwidth_%d", size);
    report(name, (double)WINDOW * size / median_step(stream, size) / 1e9, "GB/s");
}

static void sweep(void)
{
    char name[32];
    for (int size = 1; size <= LARGE; size *= 4) {
        snprintf(name, sizeof name, "latency_%d", size);
        report(name, median_step(pingpong, size) / 2 * 1e6, "us");
        report_bandwidth(size);
    }
}

/* Returns whether the mode is one that stands alone. */
static int run_alone(const char *mode)
{
    if (strcmp(mode, "sweep") == 0) {
        sweep();
    } else if (strcmp(mode, "middle") == 0) {
        report_bandwidth(16 << 10);
        report_bandwidth(64 << 10);
    } else if (strcmp(mode, "crowd") == 0) {
        report("barrier", median_step(barrier, 0) * 1e6, "us");
        report("allreduce_8B", median_step(allreduce, 8) * 1e6, "us");
    } else if (strcmp(mode, "messages") == 0) {
        report("latency_8B", median_step(pingpong, 8) / 2 * 1e6, "us");
        report("isend_rate_8B", WINDOW / median_step(stream, 8) / 1e6, "M/s");
        report("send_rate_8B", RUN / median_step(blocking_run, 8) / 1e6, "M/s");
        report("allreduce_8B", median_step(allreduce, 8) * 1e6, "us");
        report("exchange_4KiB", median_step(exchange, 4 << 10) * 1e6, "us");
        report("exchange_64KiB", median_step(exchange, 64 << 10) * 1e6, "us");
    } else {
        return 0;
    }
    return 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    buffer = aligned_alloc(4096, LARGE);
    memset(buffer, 1, LARGE);

    if (argc > 1 && run_alone(argv[1])) {
        free(buffer);
        return MPI_Finalize();
    }
    report("latency_8B", median_step(pingpong, 8) / 2 * 1e6, "us");
    report("rate_8B", WINDOW / median_step(stream, 8) / 1e6, "M/s");
    report("bandwidth_1MiB", (double)WINDOW * LARGE / median_step(stream, LARGE) / 1e9, "GB/s");
    report("allreduce_8B", median_step(allreduce, 8) * 1e6, "us");
    report("allreduce_1MiB", median_step(allreduce, LARGE) * 1e6, "us");

    /* On one host MPI_Win_allocate maps the memory, which bypasses the transport. */
    void *base;
    if (argc > 1)
        MPI_Win_allocate(LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    else
        MPI_Win_create(buffer, LARGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    report("put_flush_8B", median_step(put_flush, 8) * 1e6, "us");
    report("put_rate_8B", WINDOW / median_step(put_stream, 8) / 1e6, "M/s");
    report("fetch_add", median_step(fetch_add, 8) * 1e6, "us");
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    free(buffer);
    return MPI_Finalize();
}
