/* The life of requests: restarting, buffering, freeing and cancelling them. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

enum { MODES = 4, STARTS = 3 };

static void restart_together(int size)
{
    static const request_send makers[MODES] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    char *sent = allocate((size_t)size * MODES), *received = allocate((size_t)size * MODES);
    MPI_Request requests[2 * MODES], *sends = requests + MODES;
    MPI_Status statuses[2 * MODES];
    /* All have one tag, so only the order of their starts pairs them. */
    for (int i = 0; i < MODES; i++) {
        MPI_Recv_init(received + size * i, size, MPI_BYTE, i % 2 ? MPI_ANY_SOURCE : world.left, i / 2 ? MPI_ANY_TAG : 5,
                      world.comm, &requests[i]);
        makers[i](sent + size * i, size, MPI_BYTE, world.right, 5, world.comm, &sends[i]);
    }
    MPI_Wait(&requests[0], &statuses[0]);
    require_status(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    for (int start = 0; start < STARTS; start++) {
        fill(sent, (size_t)size * MODES, world.rank + start);
        MPI_Startall(MODES, requests);
        MPI_Barrier(world.comm);
        MPI_Startall(MODES, sends);
        MPI_Waitall(2 * MODES, requests, statuses);
        REQUIRE(is_filled(received, (size_t)size * MODES, world.left + start), "start %d, %d bytes", start, size);
        for (int i = 0; i < MODES; i++)
            require_status(&statuses[i], world.left, 5, size);
    }
    for (int i = 0; i < 2 * MODES; i++) {
        REQUIRE(requests[i] != MPI_REQUEST_NULL, "a wait freed persistent request %d", i);
        MPI_Request_free(&requests[i]);
    }
    free(sent);
    free(received);
}

/* A buffered send ends before its receive is posted, so its request can start again while the first copy waits. */
static void buffer_ahead(int size)
{
    char *buffer = allocate(size);
    MPI_Request persistent, immediate;
    MPI_Bsend_init(buffer, size, MPI_BYTE, world.right, 0, world.comm, &persistent);
    for (int start = 0; start < STARTS; start++) {
        fill(buffer, size, start);
        MPI_Start(&persistent);
        MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&persistent);
    fill(buffer, size, STARTS);
    MPI_Ibsend(buffer, size, MPI_BYTE, world.right, 0, world.comm, &immediate);
    MPI_Wait(&immediate, MPI_STATUS_IGNORE);
    fill(buffer, size, STARTS + 1);
    MPI_Bsend(buffer, size, MPI_BYTE, world.right, 0, world.comm);
    memset(buffer, 0, size);
    MPI_Barrier(world.comm);
    for (int i = 0; i < STARTS + 2; i++)
        receive_filled(size, i, world.left, 0, world.comm);
    free(buffer);
}

/* Detaching must wait for the message, because the program may then overwrite the buffer. */
static void detach_early(int size)
{
    int room = size + MPI_BSEND_OVERHEAD;
    char *attached = allocate(room), *sent = filled(size, world.rank), *received = allocate(size);
    MPI_Request receive;
    MPI_Irecv(received, size, MPI_BYTE, world.left, 0, world.comm, &receive);
    MPI_Buffer_attach(attached, room);
    MPI_Bsend(sent, size, MPI_BYTE, world.right, 0, world.comm);
    MPI_Buffer_detach(&attached, &room);
    memset(attached, 0, room);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    REQUIRE(is_filled(received, size, world.left), "a buffered message of %d bytes changed after the detach", size);
    free(attached);
    free(sent);
    free(received);
}

static void overflow_the_buffer(void)
{
    static char attached[1000], sent[100000];
    void *detached;
    int room;
    MPI_Comm comm = forgiving_copy(world.comm);
    MPI_Buffer_attach(attached, sizeof attached);
    REQUIRE(MPI_Bsend(sent, sizeof sent, MPI_BYTE, world.right, 0, comm) != MPI_SUCCESS,
            "a buffered send went beyond its buffer");
    MPI_Buffer_detach(&detached, &room);
    MPI_Comm_free(&comm);
}

static void free_while_active(int size)
{
    static const request_send makers[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init};
    char *sent = filled(size, world.rank), *received = allocate(size);
    MPI_Request request;
    for (int i = 0; i < LENGTH(makers); i++) {
        makers[i](sent, size, MPI_BYTE, world.right, 0, world.comm, &request);
        if (makers[i] == MPI_Send_init || makers[i] == MPI_Ssend_init)
            MPI_Start(&request);
        MPI_Request_free(&request);
        REQUIRE(request == MPI_REQUEST_NULL, "a freed request is not null");
    }
    /* The freed receive must still take the first message, or the last would be left over. */
    MPI_Irecv(received, size, MPI_BYTE, world.left, 0, world.comm, &request);
    MPI_Request_free(&request);
    for (int i = 1; i < LENGTH(makers); i++)
        receive_filled(size, world.left, world.left, 0, world.comm);
    for (int found; !is_filled(received, size, world.left);)
        MPI_Iprobe(world.left, 0, world.comm, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(world.comm);
    require_no_message(world.comm);
    free(sent);
    free(received);
}

static bool cancel(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void cancel_receives(int size)
{
    char *sent = filled(size, world.rank), *received = allocate(size), *spare = allocate(size);
    MPI_Request exact, wild, persistent, send;
    MPI_Status status;
    MPI_Irecv(spare, size, MPI_BYTE, world.left, 1, world.comm, &exact);
    MPI_Irecv(spare, size, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &wild);
    MPI_Recv_init(received, size, MPI_BYTE, world.left, 1, world.comm, &persistent);
    MPI_Start(&persistent);
    REQUIRE(cancel(&persistent) && cancel(&exact) && cancel(&wild), "an unmatched receive was not cancelled");
    MPI_Start(&persistent);
    MPI_Barrier(world.comm);

    /* Once the second message is here the first has matched, and it is too late to cancel. */
    MPI_Isend(sent, size, MPI_BYTE, world.right, 1, world.comm, &send);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, world.right, 1, NULL, 0, MPI_BYTE, world.left, 1, world.comm, &status);
    REQUIRE(!cancel(&persistent), "a matched receive of %d bytes was cancelled", size);
    REQUIRE(is_filled(received, size, world.left) && !spare[0], "%d bytes went to a cancelled receive", size);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&persistent);
    MPI_Barrier(world.comm);
    free(sent);
    free(received);
    free(spare);
}

/* MPI lets a send's cancellation fail. The message must arrive exactly when it does. */
static void cancel_a_send(int size)
{
    char *sent = filled(size, world.rank), *received = allocate(size);
    MPI_Request send, receive;
    MPI_Irecv(received, size, MPI_BYTE, world.left, 1, world.comm, &receive);
    MPI_Isend(sent, size, MPI_BYTE, world.right, 1, world.comm, &send);
    int cancelled = cancel(&send);
    MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, world.right, 2, world.left, 2, world.comm, MPI_STATUS_IGNORE);
    if (cancelled) {
        REQUIRE(cancel(&receive), "a cancelled send of %d bytes arrived", size);
    } else {
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        REQUIRE(is_filled(received, size, world.left), "wrong bytes among %d after a failed cancellation", size);
    }
    free(sent);
    free(received);
}

void test_requests(void)
{
    int room = 16 * (LARGE + MPI_BSEND_OVERHEAD);
    void *attached = allocate(room);
    MPI_Buffer_attach(attached, room);
    for (int i = 0; i < SIZES; i++) {
        restart_together(protocol_sizes[i]);
        buffer_ahead(protocol_sizes[i]);
        free_while_active(protocol_sizes[i]);
        cancel_receives(protocol_sizes[i]);
        cancel_a_send(protocol_sizes[i]);
    }
    MPI_Buffer_detach(&attached, &room);
    free(attached);
    for (int i = 0; i < SIZES; i++)
        detach_early(protocol_sizes[i]);
    overflow_the_buffer();
}
