/* A message that nobody receives goes with its communicator, whenever it arrives, and its send ends. */
#include "cases.h"
#include <stdlib.h>
#include <unistd.h>

enum { STALE = 1, FRESH, GO };

static void exchange_fresh(MPI_Comm comm)
{
    struct ring ring = ring_of(comm);
    MPI_Status status;
    int word = ring.rank;
    MPI_Sendrecv_replace(&word, 1, MPI_INT, ring.right, FRESH, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    require_status(&status, ring.left, FRESH, sizeof word);
    require_no_message(comm);
}

static void leave_after_arrival(int size, request_send send)
{
    char *bytes = filled(size, 0);
    MPI_Comm old, later;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_dup(world.comm, &old);
    if (world.rank % 2)
        MPI_Probe(world.left, STALE, old, MPI_STATUS_IGNORE);
    else
        send(bytes, size, MPI_BYTE, world.right, STALE, old, &request);
    MPI_Comm_free(&old);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_dup(world.comm, &later);
    exchange_fresh(later);
    MPI_Comm_free(&later);
    free(bytes);
}

/* Each odd rank frees the communicator and makes one of its own. Only then does its left neighbour send. */
static void leave_after_free(int size, request_send send)
{
    char *bytes = filled(size, 0);
    MPI_Comm old, own, later;
    MPI_Request request;
    MPI_Comm_dup(world.comm, &old);
    if (world.rank % 2) {
        MPI_Comm_free(&old);
        MPI_Comm_dup(self.comm, &own);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, world.left, GO, NULL, 0, MPI_BYTE, world.left, GO, world.comm,
                     MPI_STATUS_IGNORE);
        exchange_fresh(own);
        MPI_Comm_free(&own);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, world.right, GO, world.comm, MPI_STATUS_IGNORE);
        send(bytes, size, MPI_BYTE, world.right, STALE, old, &request);
        MPI_Send(NULL, 0, MPI_BYTE, world.right, GO, world.comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_free(&old);
    }
    MPI_Comm_dup(world.comm, &later);
    exchange_fresh(later);
    MPI_Comm_free(&later);
    free(bytes);
}

/* Rank 0 sends last, across an intercommunicator that all others have freed. */
static void leave_across_groups(void)
{
    MPI_Comm group, inter, later;
    MPI_Comm_split(world.comm, world.rank % 2, 0, &group);
    MPI_Intercomm_create(group, 0, world.comm, 1 - world.rank % 2, 0, &inter);
    if (world.rank != 0)
        MPI_Comm_free(&inter);
    MPI_Barrier(world.comm);
    if (world.rank == 0) {
        for (int remote = 0; remote < world.ranks / 2; remote++)
            MPI_Ssend(NULL, 0, MPI_BYTE, remote, STALE, inter);
        MPI_Comm_free(&inter);
    }
    MPI_Comm_free(&group);
    MPI_Comm_dup(world.comm, &later);
    exchange_fresh(later);
    MPI_Comm_free(&later);
}

/* Messages that were kept would use up their sender's share of the receiver, and small sends would then wait. */
static void leave_more_than_fits(void)
{
    enum { LIVES = 40, SIZE = 40000 };
    static char bytes[SIZE];
    for (int life = 0; life < LIVES; life++) {
        MPI_Comm comm;
        MPI_Comm_dup(world.comm, &comm);
        if (world.rank % 2)
            MPI_Comm_free(&comm);
        MPI_Barrier(world.comm);
        if (world.rank % 2 == 0) {
            MPI_Send(bytes, SIZE, MPI_BYTE, world.right, STALE, comm);
            MPI_Comm_free(&comm);
        }
    }
}

/* The PML releases ids as it makes progress, and tests/mpi/run checks that it holds none at the end. It looks at one id
 * in every 64 progress calls, so each round makes that many. */
static void let_ids_go(void)
{
    for (int round = 0; round < 100; round++) {
        usleep(4000);
        for (int i = 0; i < 64; i++)
            require_no_message(world.comm);
        MPI_Barrier(world.comm);
    }
}

void test_leftovers(void)
{
    static const request_send sends[] = {MPI_Isend, MPI_Issend};
    for (int i = 0; i < SIZES; i++) {
        for (int mode = 0; mode < LENGTH(sends); mode++) {
            leave_after_arrival(protocol_sizes[i], sends[mode]);
            leave_after_free(protocol_sizes[i], sends[mode]);
        }
    }
    leave_across_groups();
    leave_more_than_fits();
    let_ids_go();
}

void test_threads_leftovers(void)
{
    test_leftovers();
}
