/* What whole programs send, between two ranks: halos that are written before and read after, with and without gaps, and
 * a stream. With "sweep", half a round trip at each size. Prints one "name value us" line per figure. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST = 64 << 20, FACES = 2, STREAM = 32, TRIALS = 5 };
#define TRIAL_SECONDS 0.004

static int rank;
static double *out, *in;

/* A face has `runs` runs of `length` doubles, each `stride` after the last. */
struct shape {
    int runs, length, stride;
    MPI_Datatype type;
};

static size_t extent_of(const struct shape *shape)
{
    return (size_t)shape->runs * (size_t)shape->stride;
}

static void halo(const struct shape *shape)
{
    static double step;
    MPI_Request requests[2 * FACES];
    size_t extent = extent_of(shape);
    bool is_right = true;
    step++;
    for (double *run = out; run < out + FACES * extent; run += shape->stride)
        for (int i = 0; i < shape->length; i++)
            run[i] = step;
    for (int face = 0; face < FACES; face++)
        MPI_Irecv(in + face * extent, 1, shape->type, !rank, face, MPI_COMM_WORLD, &requests[face]);
    for (int face = 0; face < FACES; face++)
        MPI_Isend(out + face * extent, 1, shape->type, !rank, face, MPI_COMM_WORLD, &requests[FACES + face]);
    MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
    for (const double *run = in; run < in + FACES * extent; run += shape->stride)
        for (int i = 0; i < shape->length; i += 8)
            is_right &= run[i] == step;
    if (!is_right)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static void stream(const struct shape *shape)
{
    MPI_Request requests[STREAM];
    for (int i = 0; i < STREAM; i++)
        if (rank == 0)
            MPI_Isend(out, 1, shape->type, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(in + i * extent_of(shape), 1, shape->type, 0, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(STREAM, requests, MPI_STATUSES_IGNORE);
}

/* Here `length` counts bytes. */
static void round_trip(const struct shape *shape)
{
    for (int sender = 0; sender < 2; sender++)
        if (sender == rank)
            MPI_Send(out, shape->length, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(in, shape->length, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double time_of(void (*step)(const struct shape *), const struct shape *shape, long count)
{
    double seconds = -MPI_Wtime();
    for (long i = 0; i < count; i++)
        step(shape);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/* Gives the microseconds of a step in the best trial. */
static double measure(void (*step)(const struct shape *), const struct shape *shape)
{
    long count = 1;
    double best;
    time_of(step, shape, 1);
    while ((best = time_of(step, shape, count)) < TRIAL_SECONDS)
        count *= 2;
    for (int trial = 1; trial < TRIALS; trial++) {
        double seconds = time_of(step, shape, count);
        best = seconds < best ? seconds : best;
    }
    return best / (double)count * 1e6;
}

static void report(const char *name, void (*step)(const struct shape *), struct shape shape, int messages)
{
    MPI_Type_vector(shape.runs, shape.length, shape.stride, MPI_DOUBLE, &shape.type);
    MPI_Type_commit(&shape.type);
    double each = measure(step, &shape) / messages;
    if (rank == 0)
        printf("%s %g us\n", name, each);
    MPI_Type_free(&shape.type);
}

static struct shape contiguous(int bytes)
{
    return (struct shape){1, bytes / (int)sizeof(double), .stride = bytes / (int)sizeof(double)};
}

static void report_round_trip(int size)
{
    double each = measure(round_trip, &(struct shape){.length = size}) / 2;
    if (rank == 0)
        printf("MPI_%d %g us\n", size, each);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!(out = malloc(LARGEST)) || !(in = malloc(LARGEST)))
        abort();
    memset(out, 1, LARGEST);
    memset(in, 2, LARGEST);
    for (int size = 1; argc > 1 && size <= LARGEST; size *= 2) {
        report_round_trip(size);
        if (size >= 64 && size < LARGEST)
            report_round_trip(size + size / 8);
    }
    if (argc == 1) {
        report("halo_4KiB", halo, contiguous(4 << 10), 1);
        report("halo_64KiB", halo, contiguous(64 << 10), 1);
        report("halo_256KiB", halo, contiguous(256 << 10), 1);
        report("halo_1MiB", halo, contiguous(1 << 20), 1);
        report("stream_1MiB", stream, contiguous(1 << 20), STREAM);
        report("column_32KiB", halo, (struct shape){4096, 1, .stride = 64}, 1);
        report("rows_512KiB", halo, (struct shape){512, 128, .stride = 256}, 1);
    }
    return MPI_Finalize();
}
