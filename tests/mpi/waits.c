/* Every call that completes requests, on a mix of all kinds, with and without a truncated receive among them.
 *
 * Only under our PML can it share a job with the cases of threads: ob1's MPI_Waitall then hangs on a
 * failed request. */
#include "cases.h"
#include <stdlib.h>

/* The places in the array of requests. The receive for tag t, and its send, are at RECEIVES + t and SENDS + t. */
enum {
    RECEIVES = 0,
    SENDS = SIZES,
    NOTHING = 2 * SIZES,
    INACTIVE,
    NOBODY,
    COLLECTIVE,
    PERSISTENT,
    LAST_SEND,
    REQUESTS
};

enum call { WAIT, TEST, GET_STATUS, WAIT_ANY, TEST_ANY, WAIT_SOME, TEST_SOME, WAIT_ALL, TEST_ALL, CALLS };

struct mix {
    enum call call;
    int truncated; /* the place of the receive that is a byte short, or -1 */
    MPI_Request requests[REQUESTS];
    MPI_Status statuses[REQUESTS];
    int errors[REQUESTS];
    bool ended[REQUESTS];
};

static void note(struct mix *mix, int place, const MPI_Status *status, int error)
{
    REQUIRE(!mix->ended[place], "call %d ended request %d twice", mix->call, place);
    mix->ended[place] = true;
    mix->statuses[place] = *status;
    mix->errors[place] = class_of(error);
}

static void end_one(struct mix *mix, int place)
{
    MPI_Status status;
    int done = false, error = MPI_SUCCESS;
    while (mix->call == GET_STATUS && !done)
        MPI_Request_get_status(mix->requests[place], &done, MPI_STATUS_IGNORE);
    while (mix->call == TEST && !done)
        error = MPI_Test(&mix->requests[place], &done, &status);
    if (mix->call != TEST)
        error = MPI_Wait(&mix->requests[place], &status);
    note(mix, place, &status, error);
}

/* Returns false once no request is active. */
static bool end_any(struct mix *mix)
{
    MPI_Status status;
    int place, done = true;
    int error = mix->call == WAIT_ANY ? MPI_Waitany(REQUESTS, mix->requests, &place, &status)
                                      : MPI_Testany(REQUESTS, mix->requests, &place, &done, &status);
    if (place != MPI_UNDEFINED)
        note(mix, place, &status, error);
    return !done || place != MPI_UNDEFINED;
}

static int error_in(const MPI_Status *status, int result)
{
    REQUIRE(result == MPI_SUCCESS || result == MPI_ERR_IN_STATUS, "a call on many requests returned %d", result);
    return result == MPI_SUCCESS ? MPI_SUCCESS : status->MPI_ERROR;
}

/* Returns false once no request is active. */
static bool end_some(struct mix *mix)
{
    MPI_Status statuses[REQUESTS];
    int places[REQUESTS], count;
    int result =
        (mix->call == WAIT_SOME ? MPI_Waitsome : MPI_Testsome)(REQUESTS, mix->requests, &count, places, statuses);
    for (int i = 0; i < count; i++)
        note(mix, places[i], &statuses[i], error_in(&statuses[i], result));
    return count != MPI_UNDEFINED;
}

/* After an error the call may leave some requests pending. */
static void end_all(struct mix *mix)
{
    MPI_Status statuses[REQUESTS];
    int done = mix->call == WAIT_ALL, result = done ? MPI_Waitall(REQUESTS, mix->requests, statuses) : MPI_SUCCESS;
    while (!done)
        result = MPI_Testall(REQUESTS, mix->requests, &done, statuses);
    for (int place = 0; place < REQUESTS; place++) {
        int error = error_in(&statuses[place], result);
        if (error == MPI_ERR_PENDING)
            error = MPI_Wait(&mix->requests[place], &statuses[place]);
        note(mix, place, &statuses[place], error);
    }
}

static void end(struct mix *mix)
{
    if (mix->call >= WAIT_ALL)
        end_all(mix);
    else if (mix->call >= WAIT_ANY)
        while (mix->call >= WAIT_SOME ? end_some(mix) : end_any(mix))
            continue;
    else
        for (int place = 0; place < REQUESTS; place++)
            end_one(mix, place);
}

static void verify(const struct mix *mix)
{
    bool skips_idle = mix->call >= WAIT_ANY && mix->call < WAIT_ALL;
    for (int place = 0; place < REQUESTS; place++) {
        bool idle = place == NOTHING || place == INACTIVE, stays = place == INACTIVE || place == PERSISTENT;
        REQUIRE(mix->ended[place] == !(idle && skips_idle), "call %d, request %d: ended is %d", mix->call, place,
                mix->ended[place]);
        REQUIRE(mix->errors[place] == (place == mix->truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS),
                "call %d, request %d: error %d", mix->call, place, mix->errors[place]);
        REQUIRE(place == mix->truncated || (mix->requests[place] != MPI_REQUEST_NULL) == stays,
                "call %d left the wrong handle at %d", mix->call, place);
        if (idle && !skips_idle)
            require_status(&mix->statuses[place], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        if (place < SENDS && place != mix->truncated)
            require_status(&mix->statuses[place], world.left, place, protocol_sizes[place]);
    }
    require_status(&mix->statuses[NOBODY], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    require_status(&mix->statuses[PERSISTENT], world.left, SIZES, 1);
}

static void try_call(MPI_Comm comm, enum call call, int truncated)
{
    struct mix mix = {.call = call, .truncated = truncated, .requests[NOTHING] = MPI_REQUEST_NULL};
    char *sent = filled(LARGE, world.rank), *received[SIZES], byte;
    for (int tag = 0; tag < SIZES; tag++) {
        int size = protocol_sizes[tag];
        received[tag] = allocate(size);
        MPI_Irecv(received[tag], size - (tag == truncated), MPI_BYTE, world.left, tag, comm,
                  &mix.requests[RECEIVES + tag]);
        MPI_Isend(sent, size, MPI_BYTE, world.right, tag, comm, &mix.requests[SENDS + tag]);
    }
    MPI_Send_init(sent, 1, MPI_BYTE, world.right, 0, comm, &mix.requests[INACTIVE]);
    MPI_Irecv(&byte, 1, MPI_BYTE, MPI_PROC_NULL, 0, comm, &mix.requests[NOBODY]);
    MPI_Ibarrier(comm, &mix.requests[COLLECTIVE]);
    MPI_Recv_init(&byte, 1, MPI_BYTE, world.left, SIZES, comm, &mix.requests[PERSISTENT]);
    MPI_Start(&mix.requests[PERSISTENT]);
    MPI_Issend(sent, 1, MPI_BYTE, world.right, SIZES, comm, &mix.requests[LAST_SEND]);

    end(&mix);
    verify(&mix);
    for (int tag = 0; tag < SIZES; tag++) {
        REQUIRE(tag == truncated || is_filled(received[tag], protocol_sizes[tag], world.left),
                "call %d: wrong bytes for tag %d", call, tag);
        free(received[tag]);
    }
    MPI_Request_free(&mix.requests[INACTIVE]);
    MPI_Request_free(&mix.requests[PERSISTENT]);
    free(sent);
}

/* No test may end a receive whose message has not been sent, nor MPI_Testall the send beside it. */
static void test_too_early(void)
{
    MPI_Request requests[2];
    int done[3], count, place;
    MPI_Irecv(NULL, 0, MPI_BYTE, world.left, 1, world.comm, &requests[0]);
    MPI_Isend(NULL, 0, MPI_BYTE, world.right, 2, world.comm, &requests[1]);
    MPI_Recv(NULL, 0, MPI_BYTE, world.left, 2, world.comm, MPI_STATUS_IGNORE);
    MPI_Test(requests, &done[0], MPI_STATUS_IGNORE);
    MPI_Testany(1, requests, &place, &done[1], MPI_STATUS_IGNORE);
    MPI_Testsome(1, requests, &count, &place, MPI_STATUSES_IGNORE);
    MPI_Testall(2, requests, &done[2], MPI_STATUSES_IGNORE);
    REQUIRE(!done[0] && !done[1] && !done[2] && count == 0 && requests[1] != MPI_REQUEST_NULL, "a test ended too much");
    MPI_Barrier(world.comm);
    MPI_Send(NULL, 0, MPI_BYTE, world.right, 1, world.comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

void test_waits(void)
{
    MPI_Comm comm = forgiving_copy(world.comm);
    for (enum call call = WAIT; call < CALLS; call++) {
        try_call(comm, call, -1);
        /* Open MPI's MPI_Testany drops the error of a request. */
        if (call == TEST_ANY)
            continue;
        try_call(comm, call, RECEIVES);
        try_call(comm, call, RECEIVES + SIZES - 1);
    }
    MPI_Comm_free(&comm);
    test_too_early();
}
