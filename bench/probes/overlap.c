/* How long a send or a receive of 4 MiB takes while the other rank, having begun its side, stays out of MPI for 40 ms.
 * Two ranks. Prints one "name value unit" line per figure, each the median of ROUNDS. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 4 << 20, AWAY_US = 40000, ROUNDS = 9 };

static int rank;
static char buffer[SIZE];

static void stay_away(bool computes)
{
    if (!computes)
        usleep(AWAY_US);
    for (double end = MPI_Wtime() + AWAY_US * 1e-6; computes && MPI_Wtime() < end;)
        continue;
}

/* Rank 0 stays and keeps the time. It begins a little later, so that the other rank has left MPI by then. */
static double time_transfer(bool sends, bool computes, char value)
{
    enum { HEAD_START_US = 100 };
    MPI_Request request;
    memset(buffer, sends ? value : 0, SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (double end = MPI_Wtime() + HEAD_START_US * 1e-6; rank == 0 && MPI_Wtime() < end;)
        continue;
    double start = MPI_Wtime();
    if (sends)
        MPI_Isend(buffer, SIZE, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(buffer, SIZE, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
    if (rank == 1)
        stay_away(computes);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    double seconds = MPI_Wtime() - start;
    if (buffer[0] != value || buffer[SIZE - 1] != value)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return seconds;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const char *name, int sender, bool computes)
{
    double rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++)
        rounds[i] = time_transfer(rank == sender, computes, (char)(i + 1));
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    if (rank == 0)
        printf("%s %.6g us\n", name, rounds[ROUNDS / 2] * 1e6);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    report("receive_sender_sleeps", 1, false);
    report("receive_sender_computes", 1, true);
    report("send_receiver_sleeps", 0, false);
    report("send_receiver_computes", 0, true);
    return MPI_Finalize();
}
