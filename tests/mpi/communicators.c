/* Messages stay in their communicator and name its ranks, however it was made and whenever it is freed. */
#include "cases.h"
#include <stdlib.h>

static void keep_apart(void)
{
    enum { COMMS = 70 };
    MPI_Comm comms[COMMS];
    MPI_Request requests[COMMS];
    int words[COMMS];
    for (int i = 0; i < COMMS; i++) {
        words[i] = i;
        MPI_Comm_dup(world.comm, &comms[i]);
        MPI_Isend(&words[i], 1, MPI_INT, world.right, 0, comms[i], &requests[i]);
    }
    for (int i = COMMS - 1, word; i >= 0; i--) {
        MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        REQUIRE(word == i, "communicator %d got the message of %d", i, word);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Comm_free(&comms[i]);
    }
}

/* Each communicator takes the number of the one before, but orders the ranks in another way. */
static void reuse_numbers(void)
{
    for (int life = 0; life < 40; life++) {
        MPI_Comm comm;
        MPI_Status status;
        int key = (life % 2 ? world.ranks - world.rank : world.rank + life / 2) % world.ranks, word;
        MPI_Comm_split(world.comm, 0, key, &comm);
        struct ring ring = ring_of(comm);
        MPI_Sendrecv(&ring.rank, 1, MPI_INT, ring.right, life, &word, 1, MPI_INT, life % 3 ? ring.left : MPI_ANY_SOURCE,
                     MPI_ANY_TAG, comm, &status);
        require_status(&status, ring.left, life, sizeof word);
        REQUIRE(word == ring.left, "rank %d sent as rank %d", word, ring.left);
        MPI_Comm_free(&comm);
    }
}

/* The requests must keep the communicator alive, and with it its number, which the next one would otherwise take. */
static void free_before_the_end(int size)
{
    char *sent = filled(size, world.rank), *received = allocate(size);
    MPI_Comm first, second;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_dup(world.comm, &first);
    MPI_Recv_init(received, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, first, &requests[0]);
    MPI_Send_init(sent, size, MPI_BYTE, world.right, 1, first, &requests[1]);
    MPI_Start(&requests[0]);
    MPI_Comm_free(&first);
    MPI_Comm_dup(world.comm, &second);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, world.right, 2, NULL, 0, MPI_BYTE, world.left, 2, second, MPI_STATUS_IGNORE);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    require_status(statuses, world.left, 1, size);
    REQUIRE(is_filled(received, size, world.left), "wrong bytes among %d on a freed communicator", size);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Comm_free(&second);
    free(sent);
    free(received);
}

void talk_across(MPI_Comm inter)
{
    int rank, remotes, sum = -1;
    MPI_Comm_rank(inter, &rank);
    MPI_Comm_remote_size(inter, &remotes);
    MPI_Request *requests = allocate(sizeof(MPI_Request) * remotes);
    char *sent = filled(LARGE, rank);
    for (int tag = 0; tag < SIZES; tag++) {
        for (int remote = 0; remote < remotes; remote++)
            MPI_Isend(sent, protocol_sizes[tag], MPI_BYTE, remote, tag, inter, &requests[remote]);
        for (int i = 0; i < remotes; i++) {
            MPI_Status status;
            MPI_Probe(tag % 2 ? i : MPI_ANY_SOURCE, tag, inter, &status);
            receive_filled(protocol_sizes[tag], status.MPI_SOURCE, status.MPI_SOURCE, tag, inter);
        }
        MPI_Waitall(remotes, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, inter);
    REQUIRE(sum == remotes, "the other group counts %d, not %d", sum, remotes);
    free(requests);
    free(sent);
}

/* The last rank faces all the others, so that beyond two ranks the groups differ in size. */
static void cross_between_groups(void)
{
    MPI_Comm group, inter, copy, merged;
    int is_last = world.rank == world.ranks - 1, word = world.rank;
    MPI_Comm_split(world.comm, is_last, 0, &group);
    MPI_Intercomm_create(group, 0, world.comm, is_last ? 0 : world.ranks - 1, 0, &inter);
    talk_across(inter);
    MPI_Comm_dup(inter, &copy);
    talk_across(copy);
    MPI_Intercomm_merge(inter, !is_last, &merged);
    MPI_Bcast(&word, 1, MPI_INT, 0, merged);
    REQUIRE(word == world.ranks - 1, "the merged communicator begins with rank %d", word);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&group);
}

void test_communicators(void)
{
    keep_apart();
    reuse_numbers();
    for (int i = 0; i < SIZES; i++)
        free_before_the_end(protocol_sizes[i]);
    cross_between_groups();
}
