/* A large message must reach its end on one side while the other, having begun it, makes no MPI call. */
#include "cases.h"
#include <stdlib.h>

enum { SIZE = 4 << 20 };

/* The side that goes away begins first, so that it cannot have seen anything of the other's call. */
static void transfer(bool sender_is_away, enum pastime pastime, int seed)
{
    bool sends = world.rank % 2 == 0, is_away = sends == sender_is_away;
    char *buffer = sends ? filled(SIZE, seed) : allocate(SIZE);
    MPI_Request request;
    if (!is_away)
        end_scene("the first call", SLEEPING, true);
    if (sends)
        MPI_Isend(buffer, SIZE, MPI_BYTE, world.right, 0, world.comm, &request);
    else
        MPI_Irecv(buffer, SIZE, MPI_BYTE, world.left, 0, world.comm, &request);
    if (is_away)
        end_scene("the first call", SLEEPING, false);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    end_scene(sender_is_away ? "the end of a receive" : "the end of a send", pastime, is_away);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(is_filled(buffer, SIZE, seed), "wrong bytes in transfer %d", seed);
    free(buffer);
}

void test_overlap(void)
{
    transfer(true, SLEEPING, 1);
    transfer(false, SLEEPING, 2);
    transfer(true, COMPUTING, 3);
    transfer(false, COMPUTING, 4);
}
