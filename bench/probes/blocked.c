/* The latency between two ranks under MPI_THREAD_MULTIPLE, alone and while 32 other threads of each are blocked.
 * Prints one "name value unit" line per figure. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { BLOCKED = 32, TAG_PING = 0, TAG_RELEASE, SETTLING_US = 200000, PATIENCE_SECONDS = 4 };
static const double SECONDS = 0.3;

static int rank;

static void *receive(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, !rank, TAG_RELEASE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *probe(void *unused)
{
    MPI_Message message;
    MPI_Mprobe(!rank, TAG_RELEASE, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(NULL, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    return unused;
}

/* The message is the time that has passed on rank 0, so that both ranks stop together. */
static double latency(void)
{
    double start = MPI_Wtime(), elapsed = 0, trips = 0;
    while (elapsed < SECONDS) {
        if (rank == 0) {
            elapsed = MPI_Wtime() - start;
            MPI_Send(&elapsed, 1, MPI_DOUBLE, 1, TAG_PING, MPI_COMM_WORLD);
        }
        MPI_Recv(&elapsed, 1, MPI_DOUBLE, !rank, TAG_PING, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1)
            MPI_Send(&elapsed, 1, MPI_DOUBLE, 0, TAG_PING, MPI_COMM_WORLD);
        trips++;
    }
    return (MPI_Wtime() - start) / trips / 2;
}

static void report(const char *name, int count, void *(*block)(void *))
{
    pthread_t threads[BLOCKED];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, block, NULL))
            MPI_Abort(MPI_COMM_WORLD, 1);
    usleep(SETTLING_US);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = latency();
    if (rank == 0)
        printf("%s %.6g us\n", name, seconds * 1e6);
    fflush(stdout);
    for (int i = 0; i < count; i++)
        MPI_Send(NULL, 0, MPI_BYTE, !rank, TAG_RELEASE, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (provided != MPI_THREAD_MULTIPLE)
        MPI_Abort(MPI_COMM_WORLD, 1);
    /* pml/ucx stalls beside blocked threads, and then gives no figure. */
    alarm(PATIENCE_SECONDS);
    report("alone", 0, NULL);
    report("beside_32_receives", BLOCKED, receive);
    report("beside_32_probes", BLOCKED, probe);
    return MPI_Finalize();
}
