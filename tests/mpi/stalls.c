/* Programs that hang unless the PML helps: they send before they receive, take sends back, or wait behind a failure. */
#include "cases.h"
#include <stdlib.h>
#include <string.h>

static void send_before_receiving(int count, int size)
{
    char *buffer = allocate(size);
    for (int i = 0; i < count; i++) {
        fill(buffer, size, i);
        MPI_Send(buffer, size, MPI_BYTE, world.right, 0, world.comm);
    }
    for (int i = 0; i < count; i++)
        receive_filled(size, i, world.left, 0, world.comm);
    free(buffer);
}

static void wait_before_receiving(void)
{
    enum { COUNT = 6000 };
    static MPI_Request requests[COUNT];
    static int words[COUNT];
    for (int i = 0; i < COUNT; i++) {
        words[i] = i;
        MPI_Isend(&words[i], 1, MPI_INT, world.right, 0, world.comm, &requests[i]);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    memset(words, 0, sizeof words);
    for (int i = 0, word; i < COUNT; i++) {
        MPI_Recv(&word, 1, MPI_INT, world.left, 0, world.comm, MPI_STATUS_IGNORE);
        REQUIRE(word == i, "word %d came in place of %d", word, i);
    }
}

/* Each series is more than a receiver keeps. */
void test_send_first(void)
{
    send_before_receiving(6000, 8);
    send_before_receiving(200, 4000);
    send_before_receiving(20, 60000);
    wait_before_receiving();
}

/* On a loaded machine any wire looks long, and megabytes then go unasked. This many bytes never do. */
enum { VAST = 16 << 20 };

static bool is_cancelled_after_all(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

/* No receive is posted, and the message must wait for one. So the wait returns only if the cancellation succeeds. */
static void take_back(const struct ring *ring, request_send maker, int count, MPI_Datatype type)
{
    MPI_Aint extent;
    MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
    char *sent = filled(count * extent, 1);
    MPI_Request request;
    bool is_persistent = maker == MPI_Ssend_init;
    maker(sent, count, type, ring->right, 1, ring->comm, &request);
    if (is_persistent)
        MPI_Start(&request);
    REQUIRE(is_cancelled_after_all(&request), "an unmatched send of %d elements was not cancelled", count);
    MPI_Barrier(ring->comm);
    require_no_message(ring->comm);
    MPI_Barrier(ring->comm);
    if (is_persistent) {
        MPI_Status status;
        int cancelled;
        MPI_Start(&request);
        receive_filled(count, 1, ring->left, 1, ring->comm);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        REQUIRE(!cancelled, "a request that was started again still counts as cancelled");
        MPI_Request_free(&request);
    }
    free(sent);
}

static void cancel_too_late(const struct ring *ring, int size)
{
    char *sent = filled(size, 2), *received = allocate(size);
    MPI_Request send, receive;
    MPI_Irecv(received, size, MPI_BYTE, ring->left, 1, ring->comm, &receive);
    MPI_Barrier(ring->comm);
    MPI_Issend(sent, size, MPI_BYTE, ring->right, 1, ring->comm, &send);
    REQUIRE(!is_cancelled_after_all(&send), "a send of %d bytes was cancelled, though its receive was posted", size);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    REQUIRE(is_filled(received, size, 2), "wrong bytes among %d after a failed cancellation", size);
    free(sent);
    free(received);
}

void test_cancelled_sends(void)
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < 2; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(i ? self.comm : world.comm, &comm);
        const struct ring ring = ring_of(comm);
        take_back(&ring, MPI_Isend, VAST, MPI_BYTE);
        take_back(&ring, MPI_Isend, VAST / sizeof(int), spaced);
        take_back(&ring, MPI_Issend, 0, MPI_BYTE);
        for (int size = 0; size < SIZES; size++) {
            take_back(&ring, size % 2 ? MPI_Issend : MPI_Ssend_init, protocol_sizes[size], MPI_BYTE);
            cancel_too_late(&ring, protocol_sizes[size]);
        }
        MPI_Comm_free(&comm);
    }
    MPI_Type_free(&spaced);
}

/* The first request's message is sent only after the wait has returned. The second is too small for its own. */
static void fail_behind_a_pending_request(MPI_Comm comm, int size, bool has_failed_before)
{
    char *sent = filled(size, 3), room[4];
    int word = 0;
    MPI_Request requests[2], send;
    MPI_Status statuses[2];
    MPI_Irecv(&word, 1, MPI_INT, world.left, 1, comm, &requests[0]);
    MPI_Irecv(room, sizeof room, MPI_BYTE, world.left, 2, comm, &requests[1]);
    MPI_Isend(sent, size, MPI_BYTE, world.right, 2, comm, &send);
    for (int has_ended = !has_failed_before; !has_ended;)
        MPI_Request_get_status(requests[1], &has_ended, MPI_STATUS_IGNORE);
    int error = class_of(MPI_Waitall(2, requests, statuses));
    REQUIRE(error == MPI_ERR_IN_STATUS && statuses[0].MPI_ERROR == MPI_ERR_PENDING &&
                class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE,
            "the wait gave %d, with %d and %d in its statuses", error, statuses[0].MPI_ERROR, statuses[1].MPI_ERROR);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Send(&size, 1, MPI_INT, world.right, 1, comm);
    REQUIRE(MPI_Wait(&requests[0], MPI_STATUS_IGNORE) == MPI_SUCCESS && word == size, "the pending request was lost");
    if (requests[1] != MPI_REQUEST_NULL)
        MPI_Request_free(&requests[1]);
    free(sent);
}

void test_hidden_failure(void)
{
    MPI_Comm comm = forgiving_copy(world.comm);
    for (int i = 0; i < 2 * SIZES; i++)
        fail_behind_a_pending_request(comm, protocol_sizes[i / 2], i % 2);
    MPI_Comm_free(&comm);
}

void test_threads_hidden_failure(void)
{
    test_hidden_failure();
}

/* The bytes are looked at before any further call, since that might make progress. */
void test_own_messages(void)
{
    for (int i = 0; i < 2 * SIZES; i++) {
        int size = protocol_sizes[i / 2], has_ended;
        char *sent = filled(size, i), *received = allocate(size);
        MPI_Request send, receive;
        MPI_Message message;
        MPI_Status status;
        (i % 2 ? MPI_Issend : MPI_Isend)(sent, size, MPI_BYTE, 0, i, self.comm, &send);
        MPI_Mprobe(0, i, self.comm, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(received, size, MPI_BYTE, &message, &receive);
        REQUIRE(is_filled(received, size, i), "a matched message of %d bytes to oneself had not come at once", size);
        MPI_Test(&receive, &has_ended, &status);
        REQUIRE(has_ended, "the receive of a matched message of %d bytes to oneself had not ended", size);
        require_status(&status, 0, i, size);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        free(sent);
        free(received);
    }
}
