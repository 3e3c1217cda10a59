/* Sends that must arrive while their sender, or another receiver, makes no MPI call. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

enum { PENDING = 3000, LARGEST = 3000 };

/* This case must run first, and holds only on the local link, where a first message needs no welcome. */
void test_first_isend(void)
{
    int word = world.rank == 0 ? 42 : 0;
    if (world.rank == 0) {
        MPI_Request request;
        MPI_Isend(&word, 1, MPI_INT, 1, 0, world.comm, &request);
        mark("sent");
        stay_away_until("received", SLEEPING);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (world.rank == 1) {
        stay_away_until("sent", SLEEPING);
        MPI_Recv(&word, 1, MPI_INT, 0, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(word == 42, "the first message holds %d", word);
        mark("received");
    }
}

/* Message i begins at byte i of the source, so that each has different contents. */
static void pass_the_absent_rank(const char *source, int size)
{
    static MPI_Request requests[PENDING];
    char *target = allocate(size);
    if (world.rank == 0) {
        for (int i = 0; i < PENDING; i++)
            MPI_Isend(source + i, size, MPI_BYTE, 1, 0, world.comm, &requests[i]);
        MPI_Ssend(source, size, MPI_BYTE, 2, 0, world.comm);
        mark("passed");
        MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE);
    } else if (world.rank == 1) {
        stay_away_until("passed", SLEEPING);
    }
    for (int i = 0; i < (world.rank == 1 ? PENDING : world.rank == 2); i++) {
        MPI_Recv(target, size, MPI_BYTE, 0, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(memcmp(target, source + i, size) == 0, "wrong bytes in message %d, of %d bytes", i, size);
    }
    free(target);
    MPI_Barrier(world.comm);
}

/* More sends wait for rank 1 than the BTL has fragments, and must not hold up one to rank 2. */
void test_absent_rank(void)
{
    char *source = allocate(PENDING + LARGEST);
    REQUIRE(world.ranks > 2, "this case needs more than two ranks");
    fill(source, PENDING + LARGEST, 0);
    pass_the_absent_rank(source, 8);
    pass_the_absent_rank(source, LARGEST);
    free(source);
}
