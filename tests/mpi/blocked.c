/* Threads that are blocked for long, beside one that is busy. */
#include "cases.h"
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BLOCKED = 32, TAG_BUSY = BLOCKED, ROUNDS = 20000 };

static void *block(void *id)
{
    int tag = *(int *)id, word = -1, index;
    MPI_Request request;
    if (tag % 4 == 0)
        MPI_Probe(world.left, tag, world.comm, MPI_STATUS_IGNORE);
    if (tag % 4 < 2)
        MPI_Recv(&word, 1, MPI_INT, world.left, tag, world.comm, MPI_STATUS_IGNORE);
    else
        MPI_Irecv(&word, 1, MPI_INT, world.left, tag, world.comm, &request);
    if (tag % 4 == 2)
        MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    else if (tag % 4 == 3)
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    REQUIRE(word == tag, "thread %d got %d", tag, word);
    return NULL;
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* The busy thread must find its own messages, and not sleep until a blocked one has. It sends to its own rank, so that
 * no other rank's pace can make it sleep. */
void test_threads_blocked(void)
{
    pthread_t threads[BLOCKED];
    int tags[BLOCKED];
    for (int i = 0; i < BLOCKED; i++) {
        tags[i] = i;
        REQUIRE(pthread_create(&threads[i], NULL, block, &tags[i]) == 0, "cannot start a thread");
    }
    usleep(200000);
    long before = count_sleeps();
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_BYTE, world.rank, TAG_BUSY, world.comm, &request);
        MPI_Ssend(NULL, 0, MPI_BYTE, world.rank, TAG_BUSY, world.comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    long sleeps = count_sleeps() - before;
    REQUIRE(sleeps < ROUNDS / 10, "the busy thread slept %ld times in %d rounds", sleeps, ROUNDS);
    MPI_Barrier(world.comm);
    for (int i = 0; i < BLOCKED; i++)
        MPI_Send(&tags[i], 1, MPI_INT, world.right, i, world.comm);
    for (int i = 0; i < BLOCKED; i++)
        pthread_join(threads[i], NULL);
}
