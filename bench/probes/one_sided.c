/* MPI's one-sided calls from rank 0 to rank 1, which waits in a barrier. Prints one "name value us" line per figure.
 * usage: one_sided allocate|create     says how the window is made
 *
 * A small call is timed as one of a burst that a flush ends, except where the name says "flushed". */
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TARGET = 1, BURST = 1000, CELLS = (1 << 20) / sizeof(double), TRIALS = 5 };
#define TRIAL_SECONDS 0.004

enum kind { PUT, GET, ACCUMULATE, FETCH_ADD, FETCH_ADD_FLUSHED, ACCUMULATE_ALL };

struct memory {
    double cells[CELLS];
    int64_t counter;
};

static MPI_Win window;
static struct memory image, fetched; /* what the target holds, and what the timed calls have brought back */
static double ones[CELLS];
static long steps; /* since the target was last filled */

/* A burst leaves gaps, so that no component can join its calls into one block. */
static MPI_Aint place_of(long call)
{
    return (MPI_Aint)(2 * call * sizeof(double));
}

static void call_once(enum kind kind, long call)
{
    static const int64_t one = 1;
    switch (kind) {
    case PUT:
        MPI_Put(ones, 1, MPI_DOUBLE, TARGET, place_of(call), 1, MPI_DOUBLE, window);
        break;
    case GET:
        MPI_Get(&fetched.cells[2 * call], 1, MPI_DOUBLE, TARGET, place_of(call), 1, MPI_DOUBLE, window);
        break;
    case ACCUMULATE:
        MPI_Accumulate(ones, 1, MPI_DOUBLE, TARGET, place_of(call), 1, MPI_DOUBLE, MPI_SUM, window);
        break;
    case FETCH_ADD:
        MPI_Fetch_and_op(ones, &fetched.cells[2 * call], MPI_DOUBLE, TARGET, place_of(call), MPI_SUM, window);
        break;
    case FETCH_ADD_FLUSHED:
        MPI_Fetch_and_op(&one, &fetched.counter, MPI_INT64_T, TARGET, offsetof(struct memory, counter), MPI_SUM,
                         window);
        break;
    case ACCUMULATE_ALL:
        MPI_Accumulate(ones, CELLS, MPI_DOUBLE, TARGET, 0, CELLS, MPI_DOUBLE, MPI_SUM, window);
        break;
    }
}

static long calls_in_step(enum kind kind)
{
    return kind == FETCH_ADD_FLUSHED || kind == ACCUMULATE_ALL ? 1 : BURST;
}

static double time_of(enum kind kind, long count)
{
    double start = MPI_Wtime();
    for (long i = 0; i < count; i++) {
        for (long call = 0; call < calls_in_step(kind); call++)
            call_once(kind, call);
        MPI_Win_flush(TARGET, window);
    }
    steps += count;
    return MPI_Wtime() - start;
}

static void fill_target(void)
{
    for (long i = 0; i < CELLS; i++) {
        image.cells[i] = (double)i;
        fetched.cells[i] = -1;
        ones[i] = 1;
    }
    image.counter = steps = 0;
    MPI_Put(&image, sizeof image, MPI_BYTE, TARGET, 0, sizeof image, MPI_BYTE, window);
    MPI_Win_flush(TARGET, window);
}

static bool cell_is_right(enum kind kind, long i)
{
    double before = (double)i, after = (double)(i + steps);
    bool is_in_burst = calls_in_step(kind) == BURST && i % 2 == 0 && i / 2 < BURST;
    if (!is_in_burst)
        return image.cells[i] == (kind == ACCUMULATE_ALL ? after : before);
    if (kind == PUT)
        return image.cells[i] == 1;
    if (kind == GET)
        return fetched.cells[i] == before;
    return image.cells[i] == after && (kind == ACCUMULATE || fetched.cells[i] == after - 1);
}

static bool results_are_right(enum kind kind)
{
    MPI_Get(&image, sizeof image, MPI_BYTE, TARGET, 0, sizeof image, MPI_BYTE, window);
    MPI_Win_flush(TARGET, window);
    for (long i = 0; i < CELLS; i++)
        if (!cell_is_right(kind, i))
            return false;
    return kind != FETCH_ADD_FLUSHED || (image.counter == steps && fetched.counter == steps - 1);
}

/* Prints the time of a call in the best trial. A component may get one kind wrong, or crash in a later one, and its
 * other figures still count. */
static void report(const char *name, enum kind kind)
{
    long count = 1;
    double best;
    fill_target();
    time_of(kind, 1);
    while ((best = time_of(kind, count)) < TRIAL_SECONDS)
        count *= 2;
    for (int trial = 1; trial < TRIALS; trial++) {
        double seconds = time_of(kind, count);
        best = seconds < best ? seconds : best;
    }
    if (results_are_right(kind))
        printf("%s %g us\n", name, best / (double)(count * calls_in_step(kind)) * 1e6);
    else
        fprintf(stderr, "%s gave a wrong result\n", name);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static struct memory own;
    void *base;
    int rank;
    if (argc != 2 || (strcmp(argv[1], "allocate") != 0 && strcmp(argv[1], "create") != 0)) {
        fputs("usage: one_sided allocate|create\n", stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "allocate") == 0)
        MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    else
        MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (rank == 0) {
        MPI_Win_lock_all(0, window);
        report("put_8B", PUT);
        report("get_8B", GET);
        report("accumulate_8B", ACCUMULATE);
        report("fetch_add_8B", FETCH_ADD);
        report("fetch_add_8B_flushed", FETCH_ADD_FLUSHED);
        report("accumulate_1MiB_flushed", ACCUMULATE_ALL);
        MPI_Win_unlock_all(window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
