/* Which receive gets which message: order, wildcards, probes, truncation, and the edges of size, rank and tag. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

enum { RUN = 2 * SIZES * SIZES };

/* The sizes of a run, in which every size follows every other. */
static int size_at(int index)
{
    return protocol_sizes[index % 2 ? index / 2 % SIZES : index / 2 / SIZES];
}

static void send_run(const struct ring *ring, const char *source, MPI_Request *requests)
{
    for (int i = 0; i < RUN; i++)
        (i % 3 ? MPI_Isend : MPI_Issend)(source + i, size_at(i), MPI_BYTE, ring->right, 7, ring->comm, &requests[i]);
}

/* The receives take turns among the four ways to name a source and a tag. */
static void keep_order(const struct ring *ring, bool expected)
{
    MPI_Request requests[2 * RUN];
    MPI_Status statuses[2 * RUN];
    char *source = filled(LARGE + RUN, 0), *targets[RUN];
    if (!expected) {
        send_run(ring, source, requests + RUN);
        MPI_Barrier(ring->comm);
    }
    for (int i = 0; i < RUN; i++) {
        targets[i] = allocate(size_at(i));
        MPI_Irecv(targets[i], size_at(i), MPI_BYTE, i / 3 % 2 ? MPI_ANY_SOURCE : ring->left,
                  i / 5 % 2 ? MPI_ANY_TAG : 7, ring->comm, &requests[i]);
    }
    if (expected) {
        MPI_Barrier(ring->comm);
        send_run(ring, source, requests + RUN);
    }
    MPI_Waitall(2 * RUN, requests, statuses);
    for (int i = 0; i < RUN; i++) {
        require_status(&statuses[i], ring->left, 7, size_at(i));
        REQUIRE(memcmp(targets[i], source + i, size_at(i)) == 0, "message %d of a run is wrong", i);
        free(targets[i]);
    }
    free(source);
}

/* Collectives send with negative tags, which a wildcard must not see. */
static void wait_beside_collectives(void)
{
    int word = -1, sum, done, one = 1;
    MPI_Request wild, collective;
    MPI_Status status;
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, world.comm, &collective);
    do {
        require_no_message(world.comm);
        MPI_Test(&collective, &done, MPI_STATUS_IGNORE);
    } while (!done);
    REQUIRE(sum == world.ranks, "the sum is %d", sum);

    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &wild);
    for (int i = 0; i < SIZES; i++) {
        char *buffer = filled(protocol_sizes[i], world.rank);
        MPI_Bcast(buffer, protocol_sizes[i], MPI_BYTE, i % world.ranks, world.comm);
        REQUIRE(is_filled(buffer, protocol_sizes[i], i % world.ranks), "a broadcast of %d bytes", protocol_sizes[i]);
        free(buffer);
    }
    MPI_Test(&wild, &done, MPI_STATUS_IGNORE);
    REQUIRE(!done, "a wildcard took a collective's message");
    MPI_Barrier(world.comm);
    MPI_Send(&world.rank, 1, MPI_INT, world.right, 3, world.comm);
    MPI_Wait(&wild, &status);
    require_status(&status, world.left, 3, sizeof word);
    REQUIRE(word == world.left, "the wildcard got %d", word);
}

enum probe { PROBE, IPROBE, MPROBE, IMPROBE, PROBES };

static void probe(enum probe kind, int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    if (kind == PROBE)
        MPI_Probe(source, tag, comm, status);
    else if (kind == MPROBE)
        MPI_Mprobe(source, tag, comm, message, status);
    for (int found = kind == PROBE || kind == MPROBE; !found;)
        if (kind == IPROBE)
            MPI_Iprobe(source, tag, comm, &found, status);
        else
            MPI_Improbe(source, tag, comm, &found, message, status);
}

/* Two messages have one tag. A plain probe sees the first again and again, and a matched probe takes it away. */
static void probe_two(const struct ring *ring, enum probe kind, int size)
{
    char *sent = filled(size + 1, ring->rank), *received = allocate(size);
    MPI_Request requests[3] = {[2] = MPI_REQUEST_NULL};
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(sent, size, MPI_BYTE, ring->right, 4, ring->comm, &requests[0]);
    MPI_Isend(sent, size + 1, MPI_BYTE, ring->right, 4, ring->comm, &requests[1]);
    probe(kind, MPI_ANY_SOURCE, MPI_ANY_TAG, ring->comm, &message, &status);
    require_status(&status, ring->left, 4, size);
    MPI_Probe(ring->left, 4, ring->comm, &status);
    require_status(&status, ring->left, 4, kind < MPROBE ? size : size + 1);

    if (kind < MPROBE)
        MPI_Recv(received, size, MPI_BYTE, ring->left, 4, ring->comm, &status);
    receive_filled(size + 1, ring->left, ring->left, 4, ring->comm);
    if (kind == MPROBE) {
        MPI_Mrecv(received, size, MPI_BYTE, &message, &status);
    } else if (kind == IMPROBE) {
        MPI_Imrecv(received, size, MPI_BYTE, &message, &requests[2]);
        MPI_Wait(&requests[2], &status);
    }
    REQUIRE(kind < MPROBE || message == MPI_MESSAGE_NULL, "a received message's handle is not null");
    require_status(&status, ring->left, 4, size);
    REQUIRE(is_filled(received, size, ring->left), "wrong bytes among %d after probe %d", size, kind);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    free(sent);
    free(received);
}

/* The error must leave the bytes beyond the buffer alone, and the sender and the next message unharmed. */
static void truncate_to(MPI_Comm comm, int size, int room, bool claims)
{
    char *sent = filled(size, world.rank), *received = allocate(size);
    MPI_Request send;
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(sent, size, MPI_BYTE, world.right, 6, comm, &send);
    if (claims) {
        MPI_Request receive;
        MPI_Mprobe(world.left, 6, comm, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(received, room, MPI_BYTE, &message, &receive);
        status.MPI_ERROR = MPI_Wait(&receive, &status);
    } else {
        status.MPI_ERROR = MPI_Recv(received, room, MPI_BYTE, MPI_ANY_SOURCE, 6, comm, &status);
    }
    REQUIRE(class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE && status.MPI_SOURCE == world.left && status.MPI_TAG == 6,
            "%d bytes into %d: error %d, source %d, tag %d", size, room, status.MPI_ERROR, status.MPI_SOURCE,
            status.MPI_TAG);
    REQUIRE(is_filled(received, room, world.left), "%d bytes into %d: the start is wrong", size, room);
    for (int i = room; i < size; i++)
        REQUIRE(!received[i], "%d bytes into %d: byte %d was written", size, room, i);
    REQUIRE(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS, "a truncated message failed its sender");
    free(sent);
    free(received);
}

static void send_nothing(void)
{
    MPI_Datatype empty;
    MPI_Request send;
    MPI_Status status;
    int word = 9;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(NULL, 0, MPI_INT, world.right, 0, &word, 1, MPI_INT, world.left, 0, world.comm, &status);
    require_status(&status, world.left, 0, 0);
    MPI_Issend(&word, 5, empty, world.right, 1, world.comm, &send);
    MPI_Recv(NULL, 0, MPI_INT, world.left, MPI_ANY_TAG, world.comm, &status);
    require_status(&status, world.left, 1, 0);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    REQUIRE(word == 9, "an empty message wrote %d", word);
    MPI_Type_free(&empty);
}

static void talk_to_nobody(void)
{
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status statuses[2];
    int word = 9;
    MPI_Sendrecv(&word, 1, MPI_INT, MPI_PROC_NULL, 0, &word, 1, MPI_INT, MPI_PROC_NULL, 0, world.comm, statuses);
    require_status(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    for (enum probe kind = PROBE; kind < PROBES; kind++) {
        probe(kind, MPI_PROC_NULL, 0, world.comm, &message, statuses);
        if (kind >= MPROBE)
            MPI_Mrecv(&word, 1, MPI_INT, &message, statuses);
        require_status(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    }
    MPI_Recv_init(&word, 1, MPI_INT, MPI_PROC_NULL, 0, world.comm, &requests[0]);
    MPI_Ssend_init(&word, 1, MPI_INT, MPI_PROC_NULL, 0, world.comm, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    REQUIRE(word == 9, "a message from nobody wrote %d", word);
}

/* Each tag lacks one bit of the highest, so a tag that loses any bit on the way meets the wrong receive. */
static void use_every_bit_of_a_tag(void)
{
    int *highest, found, tags[32], count = 0;
    MPI_Request requests[32];
    MPI_Comm_get_attr(world.comm, MPI_TAG_UB, &highest, &found);
    REQUIRE(found && *highest >= 32767, "MPI_TAG_UB is missing or too low");
    tags[count++] = *highest;
    for (int bit = 0; *highest >> bit; bit++)
        tags[count++] = *highest & ~(1 << bit);
    for (int i = 0; i < count; i++)
        MPI_Isend(&tags[i], 1, MPI_INT, world.right, tags[i], world.comm, &requests[i]);
    for (int i = count - 1, word; i >= 0; i--) {
        MPI_Status status;
        MPI_Recv(&word, 1, MPI_INT, world.left, i ? tags[i] : MPI_ANY_TAG, world.comm, &status);
        require_status(&status, world.left, tags[i], sizeof word);
        REQUIRE(word == tags[i], "tag %d matched tag %d", tags[i], word);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

void test_matching(void)
{
    for (int i = 0; i < 2; i++) {
        const struct ring *ring = i ? &self : &world;
        keep_order(ring, true);
        keep_order(ring, false);
        for (enum probe kind = PROBE; kind < PROBES; kind++) {
            probe_two(ring, kind, 0);
            for (int size = 0; size < SIZES; size++)
                probe_two(ring, kind, protocol_sizes[size]);
        }
    }
    wait_beside_collectives();
    send_nothing();
    talk_to_nobody();
    use_every_bit_of_a_tag();
}

void test_truncation(void)
{
    MPI_Comm comm = forgiving_copy(world.comm);
    for (int i = 0; i < SIZES; i++) {
        for (int claims = 0; claims < 2; claims++) {
            truncate_to(comm, protocol_sizes[i], 0, claims);
            truncate_to(comm, protocol_sizes[i], 5, claims);
            truncate_to(comm, protocol_sizes[i], protocol_sizes[i] - 1, claims);
        }
    }
    MPI_Comm_free(&comm);
}
