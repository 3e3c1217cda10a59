/* Every send mode, in its blocking, immediate and persistent form, and the other ways to receive. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

enum { LARGEST = (4 << 20) + 3 };
static const int sizes[] = {0, 1, 8, 1000, 5000, 40000, 300000};
static char outgoing[LARGEST], incoming[LARGEST];

typedef int (*blocking_send)(const void *, int, MPI_Datatype, int, int, MPI_Comm);

static const struct mode {
    const char *name;
    blocking_send blocking;
    request_send immediate, persistent;
} modes[] = {
    {"standard", MPI_Send, MPI_Isend, MPI_Send_init},
    {"synchronous", MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {"buffered", MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    {"ready", MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

enum form { BLOCKING, IMMEDIATE, PERSISTENT, FORMS };

static void prepare(int size)
{
    fill(outgoing, size, world.rank + size);
    memset(incoming, 0, size);
}

static void verify(const MPI_Status *status, int size, const char *what)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    REQUIRE(count == size && status->MPI_SOURCE == world.left, "%s: %d bytes from rank %d, not %d from %d", what, count,
            status->MPI_SOURCE, size, world.left);
    REQUIRE(is_filled(incoming, size, world.left + size), "%s: wrong bytes among %d", what, size);
}

static void send_to_posted_receive(const struct mode *mode, enum form form, int size)
{
    MPI_Request receive, send;
    MPI_Status status;
    prepare(size);
    MPI_Irecv(incoming, LARGEST, MPI_BYTE, world.left, 0, world.comm, &receive);
    MPI_Barrier(world.comm);
    if (form == BLOCKING) {
        mode->blocking(outgoing, size, MPI_BYTE, world.right, 0, world.comm);
    } else {
        request_send begin = form == IMMEDIATE ? mode->immediate : mode->persistent;
        begin(outgoing, size, MPI_BYTE, world.right, 0, world.comm, &send);
        if (form == PERSISTENT)
            MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        if (form == PERSISTENT)
            MPI_Request_free(&send);
    }
    /* The send has completed, so overwriting its buffer must not change what arrives. */
    memset(outgoing, 0, size);
    MPI_Wait(&receive, &status);
    verify(&status, size, mode->name);
}

static void probe_unexpected(const struct mode *mode, int size)
{
    MPI_Request send;
    MPI_Message message;
    MPI_Status status;
    prepare(size);
    mode->immediate(outgoing, size, MPI_BYTE, world.right, 1, world.comm, &send);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, world.comm, &message, MPI_STATUS_IGNORE);
    if (mode->immediate == MPI_Issend) {
        int done;
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        REQUIRE(!done, "a synchronous send of %d bytes completed before its receive", size);
    }
    MPI_Barrier(world.comm);
    MPI_Mrecv(incoming, size, MPI_BYTE, &message, &status);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    verify(&status, size, mode->name);
}

static void exchange(int size)
{
    MPI_Status status;
    prepare(size);
    MPI_Sendrecv(outgoing, size, MPI_BYTE, world.right, 2, incoming, size, MPI_BYTE, world.left, 2, world.comm,
                 &status);
    verify(&status, size, "exchange");
}

/* Each size at which the protocol changes is a power of two less a header, or 96 KiB, so this tries every size
 * near those. */
static void cross_every_limit(void)
{
    for (int power = 128; power <= 1 << 16; power *= 2)
        for (int size = power - 72; size <= power + 1; size++)
            exchange(size);
    for (int size = (96 << 10) - 72; size <= (96 << 10) + 1; size++)
        exchange(size);
    exchange(LARGEST);
}

void test_modes(void)
{
    int room = 4 * LARGEST;
    void *attached = allocate(room);
    MPI_Buffer_attach(attached, room);
    for (const struct mode *mode = modes; mode < modes + LENGTH(modes); mode++) {
        for (int i = 0; i < LENGTH(sizes); i++) {
            for (enum form form = BLOCKING; form < FORMS; form++)
                send_to_posted_receive(mode, form, sizes[i]);
            if (mode->immediate != MPI_Irsend)
                probe_unexpected(mode, sizes[i]);
        }
    }
    MPI_Buffer_detach(&attached, &room);
    free(attached);
    cross_every_limit();
}
